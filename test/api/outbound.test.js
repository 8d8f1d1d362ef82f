import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { outboundOf, wasNotSent } from '../../src/deployment/outbound.ts';

async function setUp(handle, fields = {}) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers);
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const config = loadConfig({ services: { bank: { api: url, ...fields } } });
  const outbound = outboundOf(config.services.get('bank'), config, undefined);
  onTestFinished(() => outbound.close().then(() => server.close()));
  const send = (more) => outbound.request({ method: 'GET', url: `${url}/x?key=MARKER`, ...more }).catch((e) => e);
  return { server, seen, send };
}

test("the service's headers win, and a redirect is not followed", async () => {
  const redirect = (_, response) => response.writeHead(307, { location: '/y' }).end();
  const { seen, send } = await setUp(redirect, { headers: { Authorization: 'ours' } });
  const reply = await send({ headers: { authorization: 'theirs', 'Procura-Assertion': 'theirs', accept: undefined } });
  expect(reply.statusCode).toBe(307);
  expect(seen).toEqual([
    {
      authorization: 'ours',
      'user-agent': expect.stringMatching(/^procura\/\d/),
      host: expect.any(String),
      connection: 'keep-alive',
    },
  ]);
});

test('a request that was cut off or abandoned may have left, and is not sent again', async () => {
  const cut = await setUp((request) => request.socket.destroy());
  const controller = new AbortController();
  const hung = await setUp(() => controller.abort());
  for (const error of [await cut.send(), await hung.send({ signal: controller.signal })]) {
    expect(error.message).toMatch(/^the service bank did not answer/);
    expect(wasNotSent(error)).toBe(false);
  }
  expect([cut.seen.length, hung.seen.length]).toEqual([1, 1]);
});

test.each([
  ['an unset variable', { headers: { authorization: '${PROCURA_TEST_UNSET}' } }],
  ['a header that cannot be sent', { headers: { authorization: 'MARKER\n' } }],
  ['a missing certificate', { tls: { ca: 'missing.pem' } }],
  ['a refused connection', undefined],
])('after %s the request never left, and the error quotes nothing', async (_, fields) => {
  const { server, seen, send } = await setUp((_, response) => response.end(), fields);
  if (!fields) await once(server.close(), 'close');
  const error = await send();
  expect(wasNotSent(error)).toBe(true);
  expect(`${error.stack} ${JSON.stringify(error)} ${error.cause}`).not.toMatch(/MARKER|127\.0\.0\.1/);
  expect(seen).toEqual([]);
});
