/**
 * Stands in for a customer: its login provider, a CRM that speaks MCP and needs each person's own account, and a bank.
 * Its login page asks for no password, so it is for loopback alone.
 */
import { createHash, randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';

const issuer = process.env.ACME_URL;
const GROUPS = { ada: ['sales'], bob: [] };

const { privateKey, publicKey } = await generateKeyPair('RS256');
const keys = [{ ...(await exportJWK(publicKey)), kid: 'acme', alg: 'RS256' }];
const codes = new Map();
const accounts = new Map();

const json = (body, status = 200, headers = {}) => [
  status,
  { 'content-type': 'application/json', ...headers },
  JSON.stringify(body),
];

const metadata = () =>
  json({
    issuer,
    authorization_endpoint: `${issuer}/authorize`,
    token_endpoint: `${issuer}/token`,
    jwks_uri: `${issuer}/keys`,
    response_types_supported: ['code'],
    code_challenge_methods_supported: ['S256'],
    token_endpoint_auth_methods_supported: ['none'],
  });

const LOGIN = `<!doctype html><html lang="en"><title>Acme</title><h1>Log in at Acme</h1>
<form method="post"><label>Account <input name="account" placeholder="ada"></label> <button>Log in</button></form>`;

function logIn({ query, body }) {
  const [code, back] = [randomUUID(), new URL(query.get('redirect_uri'))];
  codes.set(code, { ...Object.fromEntries(query), account: new URLSearchParams(body).get('account') });
  back.search = new URLSearchParams({ code, state: query.get('state') });
  return [303, { location: back.href }];
}

async function token({ body }) {
  const form = new URLSearchParams(body);
  const { account, client_id, nonce, code_challenge } = codes.get(form.get('code')) ?? {};
  codes.delete(form.get('code'));
  const proof = createHash('sha256')
    .update(form.get('code_verifier') ?? '')
    .digest('base64url');
  if (!Object.hasOwn(GROUPS, account) || proof !== code_challenge) return json({ error: 'invalid_grant' }, 400);
  const access_token = randomUUID();
  accounts.set(`Bearer ${access_token}`, account);
  const claims = new SignJWT({ iss: issuer, aud: client_id, sub: account, nonce, groups: GROUPS[account] });
  claims.setProtectedHeader({ alg: 'RS256', kid: 'acme' }).setIssuedAt().setExpirationTime('5m');
  return json({ access_token, token_type: 'Bearer', ...(nonce && { id_token: await claims.sign(privateKey) }) });
}

function crm({ headers, body }) {
  const account = accounts.get(headers.authorization);
  const challenge = `Bearer resource_metadata="${issuer}/.well-known/oauth-protected-resource/mcp"`;
  if (!account) return json({ error: 'invalid_token' }, 401, { 'www-authenticate': challenge });
  const { id, method } = JSON.parse(body);
  if (id === undefined) return [202];
  const result = {
    initialize: {
      protocolVersion: '2025-11-25',
      capabilities: { tools: {} },
      serverInfo: { name: 'crm', version: '1' },
    },
    'tools/list': { tools: ['list_deals', 'delete_deal'].map((name) => ({ name, inputSchema: { type: 'object' } })) },
    'tools/call': { content: [{ type: 'text', text: `The CRM answers ${account}.` }] },
  }[method];
  return json({
    jsonrpc: '2.0',
    id,
    ...(result ? { result } : { error: { code: -32601, message: 'No such method' } }),
  });
}

const ROUTES = {
  'GET /.well-known/openid-configuration': metadata,
  'GET /.well-known/oauth-authorization-server': metadata,
  'GET /keys': () => json({ keys }),
  'GET /authorize': () => [200, { 'content-type': 'text/html' }, LOGIN],
  'POST /authorize': logIn,
  'POST /token': token,
  'GET /.well-known/oauth-protected-resource/mcp': () =>
    json({ resource: `${issuer}/mcp`, authorization_servers: [issuer] }),
  'POST /mcp': crm,
  'GET /mcp': () => [405],
  'POST /payments': () => json({ status: 'paid' }),
};

createServer(async (request, response) => {
  const { pathname, searchParams: query } = new URL(request.url, issuer);
  const answer = ROUTES[`${request.method} ${pathname}`] ?? (() => [404]);
  const [status, headers, body] = await answer({ query, headers: request.headers, body: await text(request) });
  response.writeHead(status, headers).end(body);
}).listen(new URL(issuer).port, '127.0.0.1');
