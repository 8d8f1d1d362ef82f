/** A served bank, a company's provider, and a stand-in for the consent page that speaks its contract over real HTTP. */
import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { Browser } from '../console/login-support.js';
import { startProvider } from '../console/oidc.js';
import { answerOf, on } from '../identity/support.js';
import { quickProject } from '../support/project.js';
import { serve } from '../support/served.js';

export const CALLBACK = 'http://127.0.0.1:9/callback';

const ACCOUNTS = {
  ada: { groups: ['finance'], email: 'ada@acme.example' },
  bob: { groups: ['finance', 'globex-finance'] },
  eve: { groups: ['sales'] },
};

export const PAYING = {
  description: 'Pay suppliers',
  groups: ['finance', '{tenant}-finance'],
  for: '7d',
  grant: {
    aars_actions: ['read', 'transact'],
    resources: ['mcp://bank/**'],
    limits: { budgets: [{ amount: '500.00', currency: 'EUR' }] },
  },
};

export async function listen(handle, onConnection = () => {}) {
  const server = createServer(handle).on('connection', onConnection).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** An MCP server. `ran` has the calls that reached it. */
async function bank() {
  const ran = [];
  const tools = ['balance', 'pay'].map((name) => ({ name, inputSchema: { type: 'object' } }));
  const url = await listen(async (request, response) => {
    const { id, method, params } = JSON.parse((await text(request)) || '{}');
    if (id === undefined) return response.writeHead(request.method === 'POST' ? 202 : 405).end();
    if (method === 'tools/call') ran.push([params.name, params.arguments.amount].join(' ').trim());
    const result = {
      initialize: {
        protocolVersion: '2025-11-25',
        capabilities: { tools: {} },
        serverInfo: { name: 'b', version: '1' },
      },
      'tools/list': { tools },
      'tools/call': { content: [{ type: 'text', text: 'done' }] },
    }[method];
    const answer = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
  });
  const pay = { verbs: ['transact'], money: { amount: 'amount', currency: 'currency' } };
  return { ran, service: { url, tools: { balance: { verbs: ['read'] }, pay } } };
}

export async function newProvider(accounts = ACCOUNTS, options) {
  const provider = await startProvider(accounts, options);
  onTestFinished(provider.close);
  return provider;
}

export async function company({ store = 'SQLite', config, files, provider: given } = {}) {
  const [provider, { ran, service }] = await Promise.all([given ?? newProvider(), bank()]);
  const site = quickProject({
    'procura.yaml': {
      ...{ version: 1, tenant: 'acme', explain: true, services: { bank: service }, ...on(store) },
      ...{ console: { oidc: provider.oidc }, templates: { paying: PAYING }, ...config },
    },
    ...files,
  });
  const origin = (await serve(site)).url;
  provider.admit(origin);
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  const resource = `${origin}/mcp/bank`;
  const post = (path, fields, headers, at = origin) =>
    answerOf(fetch(`${at}/oauth/${path}`, { method: 'POST', headers, body: new URLSearchParams(fields) }));
  const register = (metadata) =>
    answerOf(fetch(`${origin}/oauth/register`, { method: 'POST', body: JSON.stringify(metadata) }));
  const { client_id } = (await register({ client_name: 'Desk', redirect_uris: [CALLBACK] })).body;

  /** An authorization request, and the token request that goes with its code. */
  function request(fields = {}) {
    const code_verifier = randomBytes(32).toString('base64url');
    const common = { client_id, redirect_uri: CALLBACK, resource, ...fields };
    const pkce = { code_challenge: hash('sha256', code_verifier, 'base64url'), code_challenge_method: 'S256' };
    return {
      url: `${origin}/oauth/authorize?${new URLSearchParams({ response_type: 'code', state: 's', ...pkce, ...common })}`,
      redeem: (back, more, headers, at) => {
        const code = new URL(back).searchParams.get('code');
        return post(
          'token',
          { grant_type: 'authorization_code', code, code_verifier, ...common, ...more },
          headers,
          at,
        );
      },
    };
  }

  /** Follows an authorization URL as the page does. With `account`, it logs in first. */
  async function open(url, account, browser = new Browser(origin)) {
    const page = (await browser.fetch(url)).headers.get('location');
    const api = page.replace('/console/', '/console/api/');
    if (account) await logIn(browser, account, { next: page, at: (await browser.send(api)).body.entrance ?? '' });
    const question = (await browser.send(api)).body;
    const send = (terms, offer = question.offers[0]) => {
      const all = { template: offer.template, terms: offer.terms, verbs: offer.verbs.map(({ verb }) => verb) };
      return browser.send(api, { ...all, ...terms }, { 'procura-tenant': offer.tenant });
    };
    return { browser, api, question, send, allow: async (terms) => (await send(terms)).body.url };
  }

  /** The whole way, to the token endpoint's answer. */
  async function tokensOf(account, fields, terms) {
    const { url, redeem } = request(fields);
    const { allow, browser } = await open(url, account);
    return { browser, ...(await redeem(await allow(terms))).body };
  }

  const refresh = ({ refresh_token }, more, at) =>
    post('token', { grant_type: 'refresh_token', refresh_token, client_id, ...more }, undefined, at);
  const statement = ({ access_token }) =>
    answerOf(fetch(`${origin}/ai/agent-authority.json`, { headers: { authorization: `Bearer ${access_token}` } }));
  return {
    site,
    origin,
    provider,
    ran,
    resource,
    client_id,
    post,
    register,
    request,
    open,
    tokensOf,
    refresh,
    statement,
  };
}

async function logIn(browser, account, query) {
  let url = new URL(`/console/oidc/start?${new URLSearchParams(query)}`, browser.origin);
  while (!url.hash) {
    const form = url.pathname.startsWith('/interaction/') && { method: 'POST', body: new URLSearchParams({ account }) };
    url = new URL((await browser.fetch(url, form || {})).headers.get('location'), url);
  }
  const secret = new URLSearchParams(url.hash.slice(1)).get('login');
  if (secret) await browser.redeem(secret);
}

/** A tool's text, or why its call was refused. */
export async function call(client, name, amount) {
  const { content, isError } = await client.callTool({ name, arguments: amount ? { amount, currency: 'EUR' } : {} });
  return isError ? /[A-Z]+(_[A-Z]+)+/.exec(JSON.stringify(content))?.[0] : content[0].text;
}
