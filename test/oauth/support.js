/** A hosted MCP server that needs OAuth: the official SDK's server on one loopback port, and `oidc-provider` on another. */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { InvalidTokenError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { requireBearerAuth } from '@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';
import { eventually, gateway, outcomeOf, rawClient } from '../mcp/support.js';
import { keyPair } from '../support/keys.js';
import { BIN, project, rootGrant } from '../support/project.js';

const PAGE = `<!doctype html><html lang="en"><title>Provider</title><form method="post">
<label>Account <input name="account"></label><button>Log in</button></form></html>`;

const TEXT = { type: 'object', properties: { text: { type: 'string' } } };
const TOOLS = [
  { name: 'list_notes', description: 'Lists the notes.', inputSchema: TEXT, annotations: { readOnlyHint: true } },
  { name: 'delete_note', description: 'Deletes a note.', inputSchema: TEXT },
];

let signingKey;

export async function listening(handle, host = '127.0.0.1') {
  const server = createServer(handle).listen(0, host);
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, origin: `http://${host}:${server.address().port}` };
}

/** Refresh tokens rotate, and one that is used twice ends its login. Any account but `nobody` may log in. */
export async function authorizationServer({ clients = [], registers = true } = {}) {
  const { server, origin } = await listening();
  const issuer = { url: origin, lifeSeconds: 600, refreshes: 0, tokens: [], beforeToken: () => {} };
  signingKey ??= keyPair('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });
  const provider = new Provider(origin, {
    clients,
    jwks: { keys: [signingKey] },
    cookies: { keys: [randomUUID()] },
    scopes: ['openid', 'offline_access', 'notes', 'admin'],
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: registers },
      revocation: { enabled: true },
      resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: 'notes admin' }) },
    },
    pkce: { required: () => true },
    rotateRefreshToken: true,
    clockTolerance: 0,
    ttl: { AccessToken: () => issuer.lifeSeconds, Grant: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  });
  provider.use(async (context, next) => {
    if (context.path !== '/token') return next();
    await issuer.beforeToken();
    await next();
    if (context.oidc.params?.grant_type === 'refresh_token') issuer.refreshes++;
    issuer.tokens.push(...[context.body.access_token, context.body.refresh_token].filter(Boolean));
  });
  const handle = provider.callback();
  server.on('request', async (request, response) => {
    if (!request.url.startsWith('/interaction/')) return handle(request, response);
    if (request.method === 'GET') return response.writeHead(200, { 'content-type': 'text/html' }).end(PAGE);
    const accountId = new URLSearchParams((await request.toArray()).join('')).get('account');
    if (accountId === 'nobody') return provider.interactionFinished(request, response, { error: 'access_denied' });
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, params.scope);
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  });
  /** Ends every token of a kind, `AccessToken` or `RefreshToken`, behind Procura's back. */
  const end = (kind) => Promise.all(issuer.tokens.map(async (each) => (await provider[kind].find(each))?.destroy()));
  return Object.assign(issuer, { provider, end });
}

/**
 * Serves `/mcp`, and `/sse` with `/messages`, on an Express app. `calls` has each call that ran, with its account. A tool
 * answers "notes of ACCOUNT", or with the caller's token if its `text` is "token". `guard` is the check of tokens.
 */
export function serveNotes(app, guard = [], toolsOf = () => TOOLS) {
  const [calls, sessions] = [[], new Map()];
  const build = () => {
    const server = new Server({ name: 'notes', version: '1' }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, (_, { authInfo }) => ({ tools: toolsOf(authInfo?.account) }));
    server.setRequestHandler(CallToolRequestSchema, ({ params }, { authInfo: { account, token } = {} }) => {
      calls.push({ tool: params.name, account });
      return { content: [{ type: 'text', text: params.arguments?.text === 'token' ? token : `notes of ${account}` }] };
    });
    return server;
  };
  app.all('/mcp', guard, async (request, response) => {
    const id = request.headers['mcp-session-id'];
    if (id) return sessions.get(id)?.handleRequest(request, response, request.body) ?? response.status(404).end();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (made) => sessions.set(made, transport),
    });
    await build().connect(transport);
    return transport.handleRequest(request, response, request.body);
  });
  app.get('/sse', guard, (_, response) => {
    const transport = new SSEServerTransport('/messages', response);
    sessions.set(transport.sessionId, transport);
    return build().connect(transport);
  });
  app.post('/messages', guard, (request, response) =>
    sessions.get(request.query.sessionId).handlePostMessage(request, response, request.body),
  );
  return { calls, sessions };
}

/** An Express app on loopback. `seen` has each request, and `intercept` may answer one in the app's place. */
export async function expressApp() {
  const app = createMcpExpressApp();
  const web = { app, seen: [], intercept: () => false };
  app.use((request, response, next) => {
    web.seen.push({ method: request.method, path: request.path, headers: request.headers });
    if (!web.intercept(request, response)) next();
  });
  return Object.assign(web, await listening(app));
}

/** `url` is where it is reached by Streamable HTTP, and `sseUrl` by SSE. `metadata` may be changed before a login. */
export async function hostedServer({ toolsOf, ...options } = {}) {
  const [web, issuer] = await Promise.all([expressApp(), authorizationServer(options)]);
  const metadata = { resource: web.origin, authorization_servers: [issuer.url], scopes_supported: ['notes'] };
  web.app.get('/about', (_, response) => response.json(metadata));
  async function verifyAccessToken(token) {
    const found = await issuer.provider.AccessToken.find(token);
    if (found?.aud !== web.origin) throw new InvalidTokenError('The token is not good');
    return {
      token,
      clientId: found.clientId,
      scopes: [...found.scopes],
      expiresAt: found.exp,
      account: found.accountId,
    };
  }
  const guard = requireBearerAuth({ verifier: { verifyAccessToken }, resourceMetadataUrl: `${web.origin}/about` });
  const served = serveNotes(web.app, guard, toolsOf);
  return Object.assign(web, served, { issuer, metadata, url: `${web.origin}/mcp`, sseUrl: `${web.origin}/sse` });
}

/** Does what a person's browser does with an authorization URL. It stops short of an address that `stopsAt` accepts. */
export async function authorize(start, account = 'owner', stopsAt = () => false) {
  const cookies = new Map();
  let [url, init] = [start, {}];
  while (!stopsAt(url)) {
    const headers = { cookie: Array.from(cookies, (pair) => pair.join('=')).join('; ') };
    const response = await fetch(url, { ...init, headers, redirect: 'manual' });
    for (const line of response.headers.getSetCookie()) cookies.set(...line.split(';')[0].split('='));
    const [text, location] = [await response.text(), response.headers.get('location')];
    if (!location && text !== PAGE) return { url, status: response.status, text };
    init = location ? {} : { method: 'POST', body: new URLSearchParams({ account }) };
    url = new URL(location ?? url, url).href;
  }
  return { url };
}

/** Starts `procura login`. `url` resolves to what it prints, and `ended` to its exit code and output. */
export function startLogin(folder, args, env) {
  const child = spawn(process.execPath, [BIN, 'login', ...args], { cwd: folder, env: { ...process.env, ...env } });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, output }));
  onTestFinished(() => void child.kill());
  const url = eventually(() => {
    const [found] = /(?<=^ {2})http\S+(?=\n)/m.exec(output) ?? [];
    if (!found && child.exitCode === null) throw new Error(`no URL was printed: ${output}`);
    return found;
  });
  return { url, ended };
}

/** Runs `procura login ARGS` in a folder, and logs in as `account` where it says. */
export async function login(folder, args, { account, env } = {}) {
  const { url, ended } = startLogin(folder, args, env);
  const page = (await url) && (await authorize(await url, account));
  if (page && !page.text.startsWith('The account')) throw new Error(`the login ended at ${page.url}: ${page.text}`);
  return { ...(await ended), url: await url };
}

export const NOTES = { list_notes: { verbs: ['read'] }, delete_note: { verbs: ['delete'], once: ['text'] } };

/** A project whose service `notes` is at `url`, with the grants `owner` and `other` for the people of those names. */
export async function notesProject(url, service = { oauth: true }, more = {}) {
  const config = { explain: true, policy: { default: 'allow' }, ...more };
  const site = project({ 'procura.yaml': { ...config, services: { notes: { url, tools: NOTES, ...service } } } });
  const procura = await site.open();
  for (const name of ['owner', 'other']) {
    const terms = { principal: `human:${name}`, resources: ['mcp://notes/**'], aars_actions: ['read', 'delete'] };
    await procura.grants.issue(rootGrant({ authority_id: name, ...terms }));
  }
  return {
    ...site,
    procura,
    connect: (grant = 'owner') => rawClient(site, gateway('notes', grant)).handshake(),
    login: (account = 'owner', ...flags) =>
      login(site.folder, ['notes', '--principal', `human:${account}`, ...flags], { account }),
  };
}

export const NONE = 'ACCOUNT_NOT_CONNECTED';
export const textOf = (reply) => reply.result.content[0].text;

/** The reason code of a refusal, or what the tool said. */
export const told = async (client, tool = 'list_notes') => {
  const reply = await client.call(tool, { text: randomUUID() });
  return outcomeOf(reply)?.reasonCodes?.[0] ?? textOf(reply);
};
