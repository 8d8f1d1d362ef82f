/** Requirements of the MCP specification that the official clients and servers do not exercise between them. */
import { expect, test } from 'vitest';
import { mended } from '../../src/gateways/mcp/catalogue/definition.ts';
import { headerFlawOf } from '../../src/gateways/mcp/http/headers.ts';
import { eventually, gateway, invoice, linesOf, offered, rawClient, scriptedBank, statusOf } from './support.js';
import { begin, HANDSHAKE, listen, messagesOf, NEWER, OLDER, post, served, stateless, webClient } from './web.js';

const VERSION = 'io.modelcontextprotocol/protocolVersion';
const CAPABILITIES = 'io.modelcontextprotocol/clientCapabilities';
const _meta = { [VERSION]: NEWER, [CAPABILITIES]: {} };
const DISCOVERED = { 'server/discover': { supportedVersions: [NEWER], capabilities: { tools: {} } } };
const readers = (names) => Object.fromEntries(names.map((name) => [name, { verbs: ['read'] }]));
const replyOf = async (response) => (await messagesOf(response)).at(-1);

test('the token of a revoked grant starts no server and no stream', async () => {
  const bank = await served(await scriptedBank());
  const endpoint = await bank.at();
  const session = await begin(endpoint);
  await bank.procura.grants.revoke('root');
  for (const { status, headers } of [
    await post(endpoint, HANDSHAKE),
    await post(session, undefined, { method: 'GET' }),
    await stateless(endpoint, 'server/discover'),
    await stateless(endpoint, 'subscriptions/listen', { notifications: {} }),
  ])
    expect([status, headers.get('www-authenticate')]).toEqual([401, expect.stringContaining('invalid_token')]);
  expect(linesOf(bank.path('pids'))).toHaveLength(1);
});

test('a malformed tool is mended or left out, and the official client takes the list', async () => {
  const usable = [
    offered('sound'),
    { name: 'bare' },
    { name: 'untyped', inputSchema: { properties: { any: true, none: false } } },
    offered('nulls', { description: null, annotations: { readOnlyHint: 'yes' }, outputSchema: null, _meta: 1 }),
    offered('blanks', { inputSchema: { type: 'object', properties: [], required: null } }),
    offered('dangling', { outputSchema: { type: 'object', properties: { a: { $ref: '#/$defs/gone' } } } }),
    offered('list', { outputSchema: { type: 'array' } }),
  ];
  const broken = [offered('text', { inputSchema: 'none' }), offered('scalar', { inputSchema: { type: 'string' } })];
  const names = (tools) => tools.map(({ name }) => name);
  const pages = { first: { tools: [null, { name: 7 }, ...broken, ...usable] } };
  const bank = await served(await scriptedBank({ tools: readers(names([...broken, ...usable])), script: { pages } }));
  const client = await webClient(OLDER, await bank.at());
  expect(names((await client.listTools()).tools)).toEqual(names(usable));
  const call = async (name, args) => statusOf(await client.callTool({ name, arguments: args }));
  for (const name of names(usable)) expect(await call(name, { any: 1 }), name).toBe('done');
  for (const name of names(broken)) expect(await call(name, {})).toBe('denied');
  expect(await call('untyped', { none: 1 })).toBe('invalid');
  expect(bank.calls()).toHaveLength(usable.length);
});

test('a sound definition passes as it is', () => {
  const properties = { a: { $ref: '#/$defs/a%20b~1c' }, b: { $ref: '#/allOf/0' }, c: { $ref: '#' } };
  const outputSchema = { type: 'object', properties, allOf: [{}], $defs: { 'a b/c': {} } };
  const definition = offered('sound', { outputSchema, annotations: { readOnlyHint: true }, unknown: null });
  expect(mended(definition)).toBe(definition);
});

test('a tool on HTTP whose x-mcp-header breaks the rules is left out', async () => {
  const header = (name, type = 'string') => ({ type, 'x-mcp-header': name });
  const schema = (properties) => ({ type: 'object', properties });
  const sound = schema({
    a: header('A'),
    b: schema({ c: header('C', 'integer') }),
    'x-mcp-header': { default: header('') },
  });
  expect(headerFlawOf(sound)).toBeUndefined();
  for (const properties of [
    { a: header('') },
    { a: header('A\r\nB') },
    { a: header('Region'), b: header('REGION') },
    { a: header('A', 'number') },
    { a: { type: 'array', items: header('A') } },
    { a: { anyOf: [schema({ b: header('B') })] } },
  ])
    expect(headerFlawOf(schema(properties))).toContain('x-mcp-header');

  const tools = [offered('bad', { inputSchema: schema({ a: header('') }) }), offered('good', { inputSchema: sound })];
  const { url } = await listen(async (request, response) => {
    const { id, method } = JSON.parse(Buffer.concat(await request.toArray()));
    const result = DISCOVERED[method] ?? { tools };
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  });
  const service = { command: undefined, args: undefined, url };
  const bank = await served(await scriptedBank({ tools: readers(['bad', 'good']), service }));
  expect((await replyOf(stateless(await bank.at(), 'tools/list'))).result.tools).toEqual([tools[1]]);
});

test.for([
  ['leads on', { first: { tools: [], nextCursor: '' }, '': { tools: [offered('echo')] } }],
  ['comes back', Object.fromEntries(['first', ''].map((at) => [at, { tools: [offered('echo')], nextCursor: '' }]))],
])('a tool is found when an empty cursor %s', async ([, pages]) => {
  const bank = await served(await scriptedBank({ script: { pages } }));
  expect(statusOf(await (await webClient(OLDER, await bank.at())).callTool({ name: 'echo' }))).toBe('done');
});

test('on stdio a request needs a whole envelope of a known version, and every page of a list is private', async () => {
  const results = { ...DISCOVERED, 'tools/list': { cacheScope: 'public' } };
  const bank = await scriptedBank({ script: { results } });
  const client = rawClient(bank, gateway('bank'));
  const errorOf = async (meta) => (await client.call('pay', invoice('i-1'), { _meta: meta })).error;
  expect(await errorOf({ [VERSION]: NEWER })).toMatchObject({ code: -32602 });
  expect(await errorOf({ ..._meta, [VERSION]: '2099-01-01' })).toMatchObject({
    code: -32022,
    data: { requested: '2099-01-01', supported: expect.arrayContaining([NEWER, OLDER]) },
  });
  expect(bank.calls()).toEqual([]);
  for (const cursor of [undefined, '2'])
    expect((await client.request('tools/list', { _meta, cursor })).result.cacheScope).toBe('private');
  const { error } = await client.request('resources/read', { _meta, uri: 'notes://closed' });
  expect(error.code).toBeGreaterThan(-32000);

  await client.call('pay', invoice('i-1', { mode: 'raw', result: '{"resultType":"queued"}' }), { _meta });
  expect(await bank.procura.holds.list()).toHaveLength(1);
});

test('over HTTP half an envelope is 400, and a newer client gets no retired code and no mode that it lacks', async () => {
  const bank = await served(await scriptedBank());
  const endpoint = await bank.at();
  const echo = (args, meta) => stateless(endpoint, 'tools/call', { name: 'echo', arguments: args, _meta: meta });
  for (const key of [VERSION, CAPABILITIES]) {
    const response = await echo({}, { [key]: undefined });
    expect([response.status, (await replyOf(response)).error.code]).toEqual([400, -32602]);
  }
  const { error } = await replyOf(echo({ mode: 'error', code: -32042, message: 'Open the page' }));
  expect(error).toEqual({ code: -31000, message: 'Open the page' });

  const ask = { mode: 'ask', method: 'elicitation/create', params: { mode: 'url', url: 'https://bank.example' } };
  const resultOf = async (elicitation) => (await replyOf(echo(ask, { [CAPABILITIES]: { elicitation } }))).result;
  expect((await resultOf({})).structuredContent.error.code).toBe(-32601);
  const { inputRequests, requestState } = await resultOf({ url: {} });
  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'accept' } };
  const answered = stateless(endpoint, 'tools/call', { name: 'echo', arguments: ask, requestState, inputResponses });
  expect((await replyOf(answered)).result.structuredContent.result).toEqual({ action: 'accept' });
});

test('a handshake that times out is not cancelled at the server', async () => {
  const bank = await scriptedBank({ service: { timeout: '200ms' }, script: { ignores: 'initialize' } });
  const client = rawClient(bank, gateway('bank'));
  expect((await client.request('initialize', HANDSHAKE.params)).error.message).toContain('did not answer');
  await eventually(() => expect(bank.received('initialize')).toHaveLength(1));
  await client.close();
  expect(bank.received('notifications/cancelled')).toEqual([]);
});
