/**
 * A person's MCP client, on the official SDK. It keeps its tokens in desk.json.
 *
 *   node desk.mjs URL login
 *   node desk.mjs URL TOOL
 */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client';

const [url, command] = process.argv.slice(2);
const saved = existsSync('desk.json') ? JSON.parse(readFileSync('desk.json', 'utf8')) : {};
const keeps = (name) => (value) =>
  writeFileSync('desk.json', JSON.stringify(Object.assign(saved, { [name]: value })), { mode: 0o600 });

const callback = createServer((_, response) => response.end('Connected. You can close this page.'));
await once(callback.listen(0, '127.0.0.1').unref(), 'listening');
const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;

const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: 'Desk',
    redirect_uris: [redirectUrl],
    grant_types: ['authorization_code', 'refresh_token'],
  },
  state: randomUUID,
  clientInformation: () => saved.client,
  saveClientInformation: keeps('client'),
  tokens: () => saved.tokens,
  saveTokens: keeps('tokens'),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: keeps('verifier'),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: keeps('discovery'),
  invalidateCredentials: () => keeps('tokens')(undefined),
  redirectToAuthorization: keeps('page'),
};

const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
const client = new Client({ name: 'desk', version: '1.0.0' });
try {
  await client.connect(transport);
  const { content } = command === 'login' ? { content: [] } : await client.callTool({ name: command, arguments: {} });
  for (const { text } of content) console.log(text);
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
  if (command === 'login') await logIn();
  else console.log('Refused. Log in first.');
}
await client.close();

async function logIn() {
  const returned = once(callback.ref(), 'request');
  const browser = spawn(process.env.BROWSER, [String(saved.page)], { stdio: 'inherit' });
  browser.on('error', () => console.log(`Open ${saved.page}`)).unref();
  const [request] = await returned;
  await transport.finishAuth(new URL(request.url, redirectUrl).searchParams);
  callback.close().closeIdleConnections();
  console.log('Logged in.');
}
