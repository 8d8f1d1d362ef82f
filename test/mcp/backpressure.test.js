/** What waits for a client that has stopped reading is bounded, and its calls are settled all the same. */
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Upstream } from '../../src/gateways/mcp/upstream/upstream.ts';
import { ROOT, records } from '../support/project.js';
import { eventually, invoice, outcomeOf, scriptedBank, statusOf } from './support.js';
import { begin, served } from './web.js';

const MIB = 1024 * 1024;
const flooding = (config) => scriptedBank({ service: { args: [join(ROOT, 'test/mcp/servers/flood.js')] }, config });
const SMALL_ROOM = { limits: { bytes_in_flight: 12 * MIB } };

const succeeded = async (procura) => (await records(procura)).filter(({ cause }) => cause === 'succeeded').length;

/** How many messages the server has got rid of, once it gets rid of no more. */
async function writtenAtRest({ path }, atLeast) {
  for (let before = 0; ; await sleep(300)) {
    const count = statSync(path('written')).size;
    if (count >= atLeast && count === before) return count;
    before = count;
  }
}

test('a server that logs is held back while its client does not read, and nothing is lost', async () => {
  const bank = await flooding();
  const client = await bank.connect();
  client.child.stdout.pause();
  const calling = client.call('echo', { logs: 600, answersFirst: true });
  expect(await writtenAtRest(bank, 128)).toBeLessThan(200);
  client.child.stdout.resume();
  await calling;
  await eventually(() => expect(client.messages.filter(({ method }) => method)).toHaveLength(600));
});

test('a payment whose reply is behind logs is settled though its client never reads, and the gateway still stops', async () => {
  const bank = await flooding();
  const client = await bank.connect();
  client.child.stdout.pause();
  client.send({ id: 'a', method: 'tools/call', params: { name: 'pay', arguments: invoice('i-1', { logs: 600 }) } });
  await eventually(async () => expect(await succeeded(bank.procura)).toBe(1));
  client.child.stdout.resume();
  expect(statusOf(await client.reply('a'))).toBe('done');
  expect(client.messages.length).toBeLessThan(200);

  client.child.stdout.pause();
  client.send({ id: 'b', method: 'tools/call', params: { name: 'echo', arguments: { bytes: 4 * MIB } } });
  await eventually(async () => expect(await succeeded(bank.procura)).toBe(2));
  client.child.kill();
  expect(await client.exited).toBe(0);
  client.child.stdout.destroy();
});

test('over HTTP, unread replies take no more than their room, and each call is told that it ran', async () => {
  const bank = await flooding(SMALL_ROOM);
  const { url, token, session } = await begin(await (await served(bank)).at());
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json', 'mcp-session-id': session };
  const calls = Array.from({ length: 12 }, (_, id) => {
    const params = { name: 'pay', arguments: invoice(`i-${id}`, { bytes: 8 * MIB }) };
    const body = JSON.stringify({ jsonrpc: '2.0', id: id + 1, method: 'tools/call', params });
    return once(request(url, { method: 'POST', headers, agent: false }).end(body), 'response');
  });
  await eventually(async () => expect(await succeeded(bank.procura)).toBe(12));
  const bodies = await Promise.all(calls.map(async (call) => text((await call)[0])));
  const dropped = bodies.filter((body) => body.length < MIB);
  expect(dropped.length).toBeGreaterThanOrEqual(4);
  for (const body of dropped) expect(outcomeOf(JSON.parse(/\{.*/.exec(body)[0])).status).toBe('done');
  expect(await bank.procura.holds.list()).toEqual([]);
});

test('calls that wait at a server take no more than their room, and small ones still pass', async () => {
  const bank = await scriptedBank({ config: { limits: { bytes_in_flight: 3 * MIB } } });
  const client = await bank.connect();
  const args = { mode: 'park', text: 'x'.repeat(MIB) };
  const parked = [1, 2, 3].map(() => client.call('echo', args));
  expect(statusOf(await client.call('echo', args))).toBe('unavailable');
  expect(statusOf(await client.call('echo', {}))).toBe('done');
  await eventually(() => expect(bank.calls()).toHaveLength(4));
  await client.request('ping');
  expect((await Promise.all(parked)).map(statusOf)).toEqual(['done', 'done', 'done']);
  expect(statusOf(await client.call('echo', { text: args.text }))).toBe('done');
});

test('of requests that were cancelled and get no reply, few large ones are kept, and their ids stay taken', async () => {
  const ids = [];
  const upstream = new Upstream('deaf', () => ({ request: ({ id }) => ids.push(id), cancel() {} }), 1000);
  const forgotten = [];
  for (let id = 0; id < 5; id++) {
    const sent = upstream.request({ id, method: 'tools/call', params: {}, weight: 8 * MIB });
    void sent.reply.then(() => forgotten.push(id));
    sent.cancel();
  }
  await sleep(0);
  expect(forgotten).toEqual([0, 1, 2]);
  upstream.request({ id: 0, method: 'ping' });
  expect(ids.at(-1)).not.toBe(0);
});
