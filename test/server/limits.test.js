/** What one caller can make a server spend. */
import { once } from 'node:events';
import { request } from 'node:http';
import { connect as connectSocket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Grants } from '../../src/engine/admin/grants.ts';
import { countValues, parseJson } from '../../src/util/json.ts';
import { apiBank, clientOf, send, TOOLS } from '../api/support.js';
import { eventually, scriptedBank, serviceOf, statusOf } from '../mcp/support.js';
import { begin, messagesOf, post } from '../mcp/web.js';
import { records, rootGrant } from '../support/project.js';
import { credentials } from '../support/served.js';

const MIB = 1024 * 1024;
const echo = { verbs: ['read'] };
const many = (count) => `{"a":[${'{},'.repeat(count - 1)}{}]}`;
const textOf = (bytes) => `{"a":"${'x'.repeat(bytes)}"}`;
const refusals = async (procura) =>
  (await records(procura))
    .filter(({ effect }) => effect === 'deny')
    .map(({ tool, reasonCodes }) => [tool, ...reasonCodes]);

/** A server with every way in. Each of `ways` sends the text of some arguments, and gives the outcome. */
async function everyWay(config) {
  const bank = await apiBank({
    tools: { ...TOOLS, echo: { ...echo, route: 'POST /echo' } },
    services: { peer: serviceOf('scripted', { tools: { echo } }) },
    grant: { resources: ['mcp://bank/**', 'mcp://peer/**'] },
    config,
  });
  const { site, server, admin, token, call } = bank;
  site.write('script.json', JSON.stringify({ tools: [{ name: 'echo', inputSchema: { type: 'object' } }] }));
  const session = await begin({ url: `${server.url}/mcp/peer`, token: await admin.token('root', 'peer') });
  const to = (path, body) => send(server.url, 'POST', path, { body, headers: { authorization: `Bearer ${token}` } });
  const ways = [
    async (args) => (await call('POST', '/echo', args)).outcome,
    async (args) => {
      const { outcome, status } = JSON.parse((await to('/v1/reserve', `{"tool":"bank/echo","args":${args}}`)).text);
      return outcome ?? status;
    },
    async (args) => {
      const message = `{"method":"tools/call","params":{"name":"echo","arguments":${args}},"jsonrpc":"2.0","id":1}`;
      return statusOf((await messagesOf(post(session, message))).at(-1));
    },
  ];
  const outcomesOf = async (args) => {
    const outcomes = [];
    for (const way of ways) outcomes.push(await way(args));
    return outcomes;
  };
  return { ...bank, to, outcomesOf };
}

/** The longest text that `JSON.parse` is given from now on. */
function watchParsing() {
  const parse = vi.spyOn(JSON, 'parse');
  onTestFinished(() => parse.mockRestore());
  return () => Math.max(...parse.mock.calls.map(([text]) => String(text).length));
}

test('values are counted exactly, and the limit is met exactly', () => {
  const count = (value) =>
    1 + (typeof value === 'object' && value ? Object.values(value).reduce((sum, each) => sum + count(each), 0) : 0);
  const holds = (value, indent) => {
    const text = JSON.stringify([value], null, indent);
    expect(countValues(text, Infinity)).toBe(count([value]));
    expect(parseJson(text, Infinity, count([value]))).toHaveLength(1);
    expect(() => parseJson(text, Infinity, count([value]) - 1)).toThrow(/more than \d+ values/);
  };
  fc.assert(fc.property(fc.jsonValue(), fc.nat(1), holds), { seed: 1, numRuns: 300 });
  for (const junk of [':', ']', '"":']) expect(countValues(junk.repeat(100_000), 10)).toBe(11);
});

test('too many values are refused on the record before any is built, while a batch and a long text pass', async () => {
  const { outcomesOf, procura, api } = await everyWay();
  const longest = watchParsing();
  expect(await outcomesOf(many(2_600_000))).toEqual(['invalid', 'invalid', 'invalid']);
  expect(longest()).toBeLessThan(MIB);
  expect(await refusals(procura)).toEqual(
    ['bank/echo', 'bank/echo', 'peer/echo'].map((tool) => [tool, 'REQUEST_TOO_LARGE']),
  );
  expect(api.received).toEqual([]);

  const item = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`field${index}`, index]));
  for (const args of [JSON.stringify({ items: Array(10_000).fill(item) }), textOf(8_000_000)])
    expect(await outcomesOf(args)).toEqual(['done', 'reserved', 'done']);
});

test('the library and stdio have the same limit', async () => {
  const bank = await scriptedBank({ config: { limits: { request_values: 100 } } });
  const client = await bank.connect();
  const guarded = bank.procura.guard('bank/echo', () => {});
  for (const [count, status] of [
    [98, 'done'],
    [99, 'invalid'],
    [100_000, 'invalid'],
  ]) {
    const args = JSON.parse(many(count));
    expect([(await guarded(args, { grant: 'root' })).status, statusOf(await client.call('echo', args))]).toEqual([
      status,
      status,
    ]);
  }
  expect(bank.calls()).toHaveLength(1);
});

test("AuthZEN has it too, and a batch's defaults count for each question", async () => {
  const { to } = await everyWay();
  const parties = '"subject":{"type":"agent","id":"agent:worker"},"resource":{"type":"a-b","id":"1"}';
  const ask = async (values, questions) => {
    const body = `{${parties},"action":{"name":"echo","properties":${many(values)}},"evaluations":[${Array(questions).fill('{}')}]}`;
    return (await to('/access/v1/evaluations', body)).status;
  };
  expect([await ask(300_000, 1), await ask(10_000, 100), await ask(100, 100)]).toEqual([400, 413, 200]);
});

test("a revoked token's large body is not parsed, and its refusal is recorded", async () => {
  const { outcomesOf, procura } = await everyWay();
  await procura.grants.revoke('root');
  const longest = watchParsing();
  expect(await outcomesOf(textOf(16_000_000))).toEqual(['denied', 'denied', 'denied']);
  expect(longest()).toBeLessThan(MIB);
  expect(await refusals(procura)).toEqual(
    ['bank/echo', 'bank/echo', 'peer/echo'].map((tool) => [tool, 'GRANT_REVOKED']),
  );
});

test("a tenant's bytes in flight are limited, however they come, and nobody else's are taken", async () => {
  const { site, server, api, call, token } = await everyWay({ limits: { bytes_in_flight: 2 * MIB } });
  const other = await credentials(site, 'other');
  await new Grants(other.tenant).issue(rootGrant());
  const waiting = [];
  api.handle = ({ body }, response) => (body.includes('wait') ? waiting.push(response) : response.end());
  const held = call('POST', '/echo', { wait: 'x'.repeat(1.5 * MIB) });
  await eventually(() => expect(waiting).toHaveLength(1));

  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json', 'content-length': MIB };
  const unsent = request(`${server.url}/api/bank/echo`, { method: 'POST', headers, agent: false }).on(
    'error',
    () => {},
  );
  unsent.flushHeaders();
  expect((await once(unsent, 'response'))[0].statusCode).toBe(503);
  unsent.destroy();
  const chunked = { 'content-length': undefined, 'transfer-encoding': 'chunked' };
  const statuses = [
    await call('POST', '/echo', textOf(0.7 * MIB), chunked),
    await call('POST', '/echo', many(20_000)),
    await call('POST', '/echo', gzipSync(textOf(100 * MIB)), { 'content-encoding': 'gzip' }),
    await call('POST', '/echo', textOf(1000), chunked),
    await clientOf(server.url, 'bank', await other.token('root', 'bank'))('POST', '/echo', textOf(MIB)),
  ].map(({ status }) => status);
  expect(statuses).toEqual([503, 503, 400, 200, 200]);

  waiting[0].end();
  await held;
  await eventually(async () => expect((await call('POST', '/echo', textOf(4 * MIB))).status).toBe(200));
});

test('a body in very many tiny chunks is refused', async () => {
  const { server, token } = await apiBank();
  const { port, host } = new URL(server.url);
  const socket = connectSocket(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => socket.destroy());
  const head = `POST /v1/decide HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${token}\r\nTransfer-Encoding: chunked`;
  socket.write(`${head}\r\nContent-Type: application/json\r\n\r\n${'1\r\n \r\n'.repeat(17_000)}0\r\n\r\n`);
  expect(String((await once(socket, 'data'))[0])).toMatch(/^HTTP\/1.1 413/);
});

test('requests that were pipelined on a lost connection give their places back', async () => {
  const { server, api, call, token } = await apiBank({ config: { serve: { max_in_flight: 3 } } });
  api.handle = () => {};
  const { port, host } = new URL(server.url);
  const socket = connectSocket(port, '127.0.0.1');
  socket.write(`GET /api/bank/payments HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${token}\r\n\r\n`.repeat(3));
  await eventually(() => expect(api.received).toHaveLength(3));
  socket.destroy();
  const waiting = [];
  api.handle = (_, response) => waiting.push(response) === 3 && waiting.map((each) => each.end());
  const persist = () => eventually(async () => expect((await call('GET', '/payments')).status).toBe(200));
  await Promise.all([persist(), persist(), persist()]);
});

test('replies that nobody reads stay with the API once their room is full, and are settled and whole', async () => {
  const { server, api, token, procura } = await apiBank({
    config: { limits: { bytes_in_flight: MIB, request_bytes: 32 * MIB } },
  });
  const body = Buffer.alloc(32 * MIB, 'x');
  let sent = 0;
  api.handle = (_, response) => response.end(body, () => sent++);
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const responses = [];
  for (let index = 0; index < 8; index++) {
    const paying = request(`${server.url}/api/bank/suppliers/s-1/payments`, { method: 'POST', headers, agent: false });
    responses.push(...(await once(paying.end(JSON.stringify({ invoice: `i-${index}`, amount: '1' })), 'response')));
  }
  expect(sent).toBeLessThanOrEqual(2);
  expect((await records(procura)).filter(({ cause }) => cause === 'succeeded')).toHaveLength(8);
  for (const response of responses) expect((await buffer(response)).equals(body)).toBe(true);
});

test("an API's error that leaves a hold says so, and invites no retry", async () => {
  const { api, pay, call, procura } = await apiBank();
  api.handle = (_, response) => response.writeHead(503, { 'retry-after': '1', 'x-should-retry': 'true' }).end('again');
  const { status, text, headers } = await pay('i-1');
  expect([status, text, headers['retry-after'], headers['x-should-retry']]).toEqual([503, 'again', undefined, 'false']);
  expect(headers['procura-message']).toMatch(/outcome is unknown\. Do not repeat it/);
  expect(await procura.holds.list()).toMatchObject([{ idempotencyKey: api.received[0].headers['idempotency-key'] }]);
  expect((await call('GET', '/payments')).headers['retry-after']).toBe('1');
});
