/** What waits for a server that has stopped taking messages is bounded. */
import { expect, onTestFinished, test } from 'vitest';
import { bridged } from '../../src/gateways/mcp/bridge/bridge.ts';
import { childProcess } from '../../src/gateways/mcp/upstream/child.ts';
import { overHttp } from '../../src/gateways/mcp/upstream/url.ts';
import { eventually } from './support.js';
import { listen } from './web.js';

const progress = (message = '') =>
  JSON.stringify({ jsonrpc: '2.0', method: 'notifications/progress', params: { message } });

test('a process that does not read is sent no more, and its calls provably never leave', () => {
  const failures = [];
  const service = { name: 'deaf', command: process.execPath, args: ['-e', 'setInterval(() => {}, 1000)'], env: {} };
  const transport = childProcess(service, '.')({ onFailure: (...failure) => failures.push(failure), onClose() {} });
  onTestFinished(() => transport.close());
  const text = 'x'.repeat(8 * 1024 * 1024);
  for (let count = 0; count < 17; count++) transport.send(progress(text));
  for (let count = 0; count < 15; count++) transport.request({ id: 1, method: 'ping', params: { text } });
  transport.request({ id: 2, method: 'ping' });
  expect(failures).toEqual([[2, { why: 'is not reading its input', neverLeft: true }]]);
});

test('notifications to a server on HTTP that hangs take a bounded number of connections', async () => {
  const waiting = [];
  const { url, seen } = await listen((_, response) => waiting.push(response));
  const failures = [];
  const events = { onFailure: (id) => failures.push(id), onClose() {} };
  const transport = overHttp({ name: 'hung', url, headers: {} }, { tenant: 'default' })(events);
  onTestFinished(() => transport.close());
  for (let count = 0; count < 400; count++) transport.send(progress());
  await eventually(() => expect(seen.length).toBeGreaterThanOrEqual(256));
  transport.request({ id: 1, method: 'ping' });
  await eventually(() => {
    for (const response of waiting.splice(0)) response.writeHead(202).end();
    expect(failures).toEqual([1]);
  });
  expect(seen).toHaveLength(257);
});

test('few notifications wait for a handshake', async () => {
  const sent = [];
  let server;
  const connect = (events) => {
    server = events;
    return { request() {}, send: (text) => sent.push(text) };
  };
  const transport = bridged(connect, { name: 'slow' })({ onMessage() {} });
  transport.request({ id: 0, method: 'initialize', params: {} });
  for (let count = 0; count < 100; count++) transport.send(progress());
  server.onMessage({ value: { id: 0, result: {} } });
  await eventually(() => expect(sent).toHaveLength(16));
});
