/** `/mcp/SERVICE` at the level of HTTP: sessions, headers, processes and their bounds. */
import { expect, inject, onTestFinished, test } from 'vitest';
import { createDatabase, hasPostgres } from '../support/postgres.js';
import { rootGrant } from '../support/project.js';
import { startProxy } from '../support/proxy.js';
import { credentials } from '../support/served.js';
import { expectSameDecisions, SETTING } from './cases.js';
import { eventually, invoice, linesOf, offered, PAY, scriptedBank, serviceOf, statusOf } from './support.js';
import { begin, HANDSHAKE, messagesOf, NEWER, OLDER, post, served, stateless } from './web.js';

const ECHO = { echo: { verbs: ['read'] } };
const DISCOVERED = { 'server/discover': { supportedVersions: [NEWER], capabilities: { tools: {} } } };
const callOf = (name, args, id = 1) => ({ id, method: 'tools/call', params: { name, arguments: args } });
const replyOf = async (response) => (await messagesOf(response)).at(-1);
const status = async (response) => (await response).status;
const ping = (endpoint) => status(post(endpoint, { id: 'ping', method: 'ping' }));

async function bank(setting) {
  const site = await served(await scriptedBank(setting));
  const pids = () => linesOf(site.path('pids')).map(Number);
  const isRunning = (pid) => {
    try {
      return process.kill(pid, 0);
    } catch {
      return false;
    }
  };
  /** Makes a call that never ends, and waits until the server has it. */
  async function hang(endpoint) {
    const before = site.calls().length;
    post(endpoint, callOf('echo', { mode: 'hang' })).catch(() => {});
    await eventually(() => expect(site.calls()).toHaveLength(before + 1));
  }
  return { ...site, hang, running: () => pids().map(isRunning) };
}

test.for([OLDER, NEWER])('the table of cases, over HTTP from a %s client', async (version) => {
  const site = await bank(SETTING);
  const endpoint = version === OLDER ? await begin(await site.at()) : await site.at();
  const send = async (name, args, { nonce, purpose }) => {
    const params = { name, arguments: args, _meta: { 'procura/nonce': nonce, 'procura/purpose': purpose } };
    const method = 'tools/call';
    return statusOf(
      await replyOf(
        version === OLDER ? post(endpoint, { id: 1, method, params }) : stateless(endpoint, method, params),
      ),
    );
  };
  await expectSameDecisions({ ...site, send });
});

test('a session and its process belong to one grant and context, and a revoked grant gets nothing', async () => {
  const site = await bank();
  await site.procura.grants.issue(
    rootGrant({ authority_id: 'other', principal: { type: 'human', id: 'human:other' } }),
  );
  const [own, other] = [await site.at(), await site.at('bank', 'other')];
  expect(await status(post({ ...own, token: 'none' }, '{not json'))).toBe(401);
  expect(await status(post({ ...own, token: (await site.at('elsewhere')).token }, HANDSHAKE))).toBe(401);
  expect(await status(post(own, HANDSHAKE, { headers: { origin: 'https://elsewhere.example' } }))).toBe(403);
  expect(await status(post(own, '[]'))).toBe(400);
  expect(await ping(own)).toBe(400);
  expect(site.running()).toEqual([]);

  const mine = await begin(own);
  const inAnotherContext = await site.at('bank', 'root', { context: 'another' });
  for (const { token } of [other, inAnotherContext]) {
    expect(await ping({ ...mine, token })).toBe(404);
    expect(await status(post({ ...mine, token }, undefined, { method: 'DELETE' }))).toBe(404);
  }
  for (const endpoint of [own, own, other, inAnotherContext]) await replyOf(stateless(endpoint, 'tools/list'));
  expect(site.running()).toEqual([true, true, true, true]);

  await site.procura.grants.revoke('root');
  expect(statusOf(await replyOf(post(mine, callOf('echo', {}))))).toBe('denied');
  expect(statusOf(await replyOf(stateless(own, 'tools/call', { name: 'echo' })))).toBe('denied');
  expect(site.calls()).toEqual([]);

  expect(await status(post(mine, undefined, { method: 'DELETE' }))).toBe(200);
  expect(await ping(mine)).toBe(404);
  await eventually(() => expect(site.running()).toEqual([false, true, true, true]));
  await site.server.close();
  expect(site.running()).toEqual([false, false, false, false]);
});

test('in a session a disconnect is not a cancellation, and a stream ends with its token', async () => {
  const site = await bank({ grant: { limits: { budgets: [{ amount: '100', currency: 'EUR' }] } } });
  const session = await begin(await site.at());
  const leaving = new AbortController();
  const paying = post(session, callOf('pay', invoice('i-1', { mode: 'park' })), { signal: leaving.signal });
  await eventually(() => expect(site.calls()).toHaveLength(1));
  leaving.abort();
  await expect(paying).rejects.toThrow();
  await ping(session);
  await eventually(async () => expect((await site.procura.grants.usage('root'))[0].budgets[0].spent).toBe('10.00'));
  expect(site.received('notifications/cancelled')).toEqual([]);

  const stream = await eventually(async () => {
    const { token } = await site.at('bank', 'root', { expiresAtMs: Date.now() + 2500 });
    const response = await post({ ...session, token }, undefined, { method: 'GET' });
    expect(response.status).toBe(200);
    return response;
  });
  expect(await messagesOf(stream)).toEqual([]);
});

test('stateless requests are held to their headers, kept apart, and cancelled by closing', async () => {
  const inputSchema = { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } };
  const results = { ...DISCOVERED, 'tools/list': { cacheScope: 'public' } };
  const site = await bank({ tools: ECHO, script: { tools: [offered('echo', { inputSchema })], results } });
  const endpoint = await site.at();
  const echo = (args, options, _meta) =>
    stateless(endpoint, 'tools/call', { name: 'echo', arguments: args, _meta }, options);
  const refusalOf = async (response) => [await status(response), (await replyOf(response)).error?.code];
  for (const headers of [
    { 'mcp-name': 'pay' },
    { 'mcp-method': 'ping' },
    { 'mcp-protocol-version': OLDER },
    { 'mcp-param-region': 'eu' },
  ])
    expect(await refusalOf(echo({}, { headers }))).toEqual([400, -32020]);
  expect(await refusalOf(echo({ region: 'eu' }))).toEqual([400, -32020]);
  const future = [
    { headers: { 'mcp-protocol-version': '2099-01-01' } },
    { 'io.modelcontextprotocol/protocolVersion': '2099-01-01' },
  ];
  expect(await refusalOf(echo({}, ...future))).toEqual([400, -32022]);
  for (const method of ['no/such', 'initialize'])
    expect(await refusalOf(stateless(endpoint, method))).toEqual([404, -32601]);
  expect(await status(post(endpoint, undefined, { method: 'GET' }))).toBe(405);
  expect(site.calls()).toEqual([]);
  expect((await replyOf(stateless(endpoint, 'tools/list'))).result.cacheScope).toBe('private');

  const counting = [2, 3].map((steps) =>
    messagesOf(echo({ mode: 'progress', steps, everyMs: 50 }, {}, { progressToken: 't' })),
  );
  const seen = (await Promise.all(counting)).map((messages) =>
    messages.map(({ id, params }) => id ?? params.progressToken),
  );
  expect(seen).toEqual([
    ['t', 't', 1],
    ['t', 't', 't', 1],
  ]);

  const leaving = new AbortController();
  echo({ mode: 'hang' }, { signal: leaving.signal }).catch(() => {});
  await eventually(() => expect(site.calls()).toHaveLength(3));
  leaving.abort();
  await eventually(() => expect(site.received('notifications/cancelled')).toHaveLength(1));
  expect(site.running()).toEqual([true]);
});

test('the longest idle server makes room, and a hung service leaves places for another', async () => {
  const services = { bank: serviceOf('scripted', { tools: ECHO }), shop: serviceOf('scripted', { tools: ECHO }) };
  const site = await bank({ config: { services, serve: { max_servers: 3, drain: '1s' } } });
  const endpoint = await site.at();
  const [first, second] = [await begin(endpoint), await begin(endpoint)];
  await ping(first);
  const third = await begin(endpoint);
  expect(site.running()).toEqual([true, false, true]);

  for (const session of [first, third]) await site.hang(session);
  expect([await status(post(endpoint, HANDSHAKE)), await ping(second)]).toEqual([503, 503]);
  const shop = await begin(await site.at('shop'));
  expect((await replyOf(post(shop, { id: 1, method: 'tools/list' }))).result).toBeDefined();
});

test('a tenant cannot take every place or use another’s session, and its servers start anew when its file changes', async () => {
  const site = await bank({ config: { tenants: 'tenants/*.yaml', serve: { max_servers: 2, drain: '1s' } } });
  site.write('tenants/acme.yaml', '');
  await (await site.open({ tenant: 'acme' })).grants.issue(rootGrant());
  const own = await begin(await site.at());
  await site.hang(own);
  expect(await status(post(await site.at(), HANDSHAKE))).toBe(503);

  const token = await (await credentials(site, 'acme')).token('root', 'bank');
  expect(await ping({ ...own, token })).toBe(404);
  const acme = await begin({ url: own.url, token });
  site.write('tenants/acme.yaml', { services: { bank: { env: { KEY: 'new' } } } });
  await eventually(async () => expect([await ping(acme), site.running()]).toEqual([200, [true, false, true]]));
});

test('an idle server ends', async () => {
  const site = await bank({ tools: { pay: PAY }, config: { serve: { idle: '1s' } } });
  await replyOf(post(await site.at(), HANDSHAKE));
  await eventually(() => expect(site.running()).toEqual([false]));
});

test('a shutdown ends streams and starts no call, but a call that waits for input may finish', async () => {
  const site = await bank({ script: { results: DISCOVERED } });
  const endpoint = await site.at();
  const stream = await stateless(endpoint, 'subscriptions/listen', { notifications: { toolsListChanged: true } });
  const params = { name: 'echo', arguments: { mode: 'round' } };
  const { requestState } = (await replyOf(stateless(endpoint, 'tools/call', params))).result;
  const closing = site.server.close();
  expect((await replyOf(stream)).result.resultType).toBe('complete');
  expect(await status(stateless(endpoint, 'tools/call', { name: 'echo', inputResponses: {} }))).toBe(503);

  const leaving = new AbortController();
  stateless(endpoint, 'tools/call', { ...params, requestState }, { signal: leaving.signal }).catch(() => {});
  await eventually(() => expect(site.calls()).toHaveLength(2));
  leaving.abort();
  await closing;
  expect(site.running()).toEqual([false]);
});

test('a newer client reaches an older server that exits unless the handshake comes first', async () => {
  const strict = `require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method } = JSON.parse(line);
    if (method === 'server/discover') process.exit(1);
    const result = { protocolVersion: '${OLDER}', capabilities: {}, instructions: 'strict' };
    if (method === 'initialize') console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
  })`;
  const site = await bank({ service: { args: ['-e', strict] } });
  const { result } = await replyOf(stateless(await site.at(), 'server/discover'));
  expect(result).toMatchObject({ supportedVersions: [NEWER], instructions: 'strict', ttlMs: 0 });
});

test('input for an older server’s question cannot be brought by another call', async () => {
  const site = await bank();
  const endpoint = await site.at();
  const _meta = { 'io.modelcontextprotocol/clientCapabilities': { elicitation: {} } };
  const params = { name: 'echo', arguments: { mode: 'ask', method: 'elicitation/create', params: {} }, _meta };
  const { requestState, inputRequests } = (await replyOf(stateless(endpoint, 'tools/call', params))).result;
  const input = (action) => ({ requestState, inputResponses: { [Object.keys(inputRequests)[0]]: { action } } });
  const another = { ...params, arguments: {}, ...input('accept') };
  expect(statusOf(await replyOf(stateless(endpoint, 'tools/call', another)))).toBe('unavailable');
  const { result } = await replyOf(stateless(endpoint, 'tools/call', { ...params, ...input('decline') }));
  expect(result.structuredContent.result).toEqual({ action: 'decline' });
  expect(site.calls()).toHaveLength(1);
});

test.skipIf(!hasPostgres)('an outage of the store is a 503, and nothing runs', async () => {
  const store = new URL(createDatabase(inject('cluster')));
  const proxy = await startProxy(Number(store.port));
  onTestFinished(() => proxy.close());
  store.port = proxy.port;
  const site = await bank({ config: { store: store.href } });
  const session = await begin(await site.at());
  proxy.blackhole();
  const response = await post(session, callOf('echo', {}));
  expect([response.status, (await response.json()).outcome]).toEqual([503, 'unavailable']);
  expect(site.calls()).toEqual([]);
  proxy.restore();
});
