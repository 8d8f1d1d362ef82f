/** JSON-RPC batches, which only MCP 2025-03-26 has. */
import { expect, test } from 'vitest';
import { gateway, rawClient, scriptedBank, statusOf } from './support.js';
import { begin, post, served } from './web.js';

const HANDSHAKE = { id: 0, method: 'initialize', params: { protocolVersion: '2025-03-26', capabilities: {} } };
const INITIALIZED = { method: 'notifications/initialized' };
const call = (id, name, args = {}) => ({ id, method: 'tools/call', params: { name, arguments: args } });
const batch = (...messages) => JSON.stringify(messages.map((each) => ({ jsonrpc: '2.0', ...each })));

const MIXED = batch(
  call(1, 'echo', { n: 1 }),
  call(2, 'hidden'),
  { id: 3, method: 7 },
  { ...HANDSHAKE, id: 4 },
  call(5, 'echo', { mode: 'hang' }),
  { method: 'notifications/cancelled', params: { requestId: 5 } },
  { id: 6, method: 'ping' },
);
const ANSWERS = { 1: 'done', 2: 'denied', 3: -32600, 4: -32600, 6: 'done' };
const byId = (answers) => Object.fromEntries(answers.map((each) => [each.id, each.error?.code ?? statusOf(each)]));

test('over stdio, each message is judged alone, and the answers come as one list', async () => {
  const bank = await scriptedBank();
  const client = rawClient(bank, gateway('bank'));
  await client.request('initialize', HANDSHAKE.params);
  client.write(batch(INITIALIZED));
  client.write(MIXED);
  expect(byId(await client.next(Array.isArray))).toEqual(ANSWERS);
  expect(bank.calls()).toEqual([{ n: 1 }]);

  client.write('[]');
  client.write(batch(...Array.from({ length: 257 }, (_, id) => call(id, 'echo'))));
  await client.request('ping');
  expect(client.messages.slice(2, -1).map(({ error }) => error.code)).toEqual([-32600, -32600]);
  expect(await client.close()).toBe(0);
});

test("a server's batch reaches the client as single messages, each judged alone", async () => {
  const client = await (await scriptedBank()).connect();
  const log = { method: 'notifications/message', params: { level: 'info', data: 'a' } };
  await client.call('echo', { mode: 'raw', lines: [batch(log, { id: 'r', method: 'roots/list' }, log)] });
  await client.request('ping');
  expect(client.messages.flatMap(({ method }) => method ?? [])).toEqual([log.method, log.method]);
});

test('over HTTP, a session of that version takes them, and no other does', async () => {
  const bank = await served(await scriptedBank());
  const endpoint = await bank.at();
  const session = (await post(endpoint, HANDSHAKE)).headers.get('mcp-session-id');
  expect((await post({ ...endpoint, session }, batch(INITIALIZED))).status).toBe(202);
  expect(byId(await (await post({ ...endpoint, session }, MIXED)).json())).toEqual(ANSWERS);

  for (const other of [endpoint, await begin(endpoint)]) expect((await post(other, MIXED)).status).toBe(400);
  expect(bank.calls()).toEqual([{ n: 1 }]);
});
