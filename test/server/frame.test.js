import { execFileSync } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ask, listen, newKey, post, SERVICES, STATEMENT, served, statementAt, tenantOf } from '../identity/support.js';
import { project, rootGrant } from '../support/project.js';
import { serve, serveProcess } from '../support/served.js';

const METADATA = '/.well-known/oauth-authorization-server';
const SOON = { timeout: 30_000 };

/** Sends what `fetch` would not: any Host, and any target. */
async function send(url, { body, ...options }) {
  const request = (url.startsWith('https') ? https : http).request(url, { agent: false, ...options });
  const [response] = await once(request.end(body), 'response');
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

test('every route that is not public authenticates before it looks at the request', async () => {
  const routes = [];
  const watch = ({ fastify }) => fastify.addHook('onRoute', (route) => void routes.push(route));
  subscribe('fastify.initialization', watch);
  const { url } = await served().finally(() => unsubscribe('fastify.initialization', watch));
  const isPublic =
    /^\/(\.well-known\/.*|healthz|readyz|metrics|v1\/openapi\.json|oauth\/(authorize|register)|t\/:entrance)$/;
  const isWayIn =
    /^\/console(\/(\*|assets\/:file|oidc\/\w+(\/:tenant)?|oauth\/callback|api\/(login|session|logout)))?$/;
  const isOpen = ({ method, url }) =>
    isPublic.test(url) || isWayIn.test(url) || `${method} ${url}` === 'GET /console/api/consent';
  const guarded = routes.filter((route) => !isOpen(route));
  expect(guarded.map((route) => route.url)).toEqual(expect.arrayContaining([STATEMENT, '/oauth/token', '/v1/decide']));

  for (const route of guarded) {
    const path = `${route.url.replace(/:\w+|\*/g, 'unknown')}?limit=x`;
    for (const method of [route.method].flat()) {
      for (const credential of [{}, { authorization: 'Bearer not.a.token' }]) {
        const headers = { 'content-type': 'application/json', 'content-length': 2, ...credential };
        // At the root only a token says that a path is an API's.
        const refusal = route.url === '/*' && !credential.authorization ? 404 : 401;
        // A provider signs its body, and expects 400 if that is wrong.
        const status = route.url.startsWith('/webhooks/') ? 400 : refusal;
        expect((await send(url, { method, path, headers, body: '{[' })).status, `${method} ${path}`).toBe(status);
      }
    }
  }
});

test("a token is for one service, is no operator's key, and reserves nothing once its grant is revoked", async () => {
  const { url, token, grants, operatorKey } = await served();
  const [bank, key] = [await token('root', 'bank'), await operatorKey('human:ops')];
  const list = async (credential) =>
    (await send(url, { path: '/v1/grants', headers: { authorization: `Bearer ${credential}` } })).status;
  expect([await list(key), await list(bank)]).toEqual([200, 401]);
  expect((await ask(url, 'reserve', key)).status).toBe(401);
  expect((await ask(url, 'reserve', await token('root', 'mail'))).status).toBe(401);
  expect((await ask(url, 'reserve', bank)).status).toBe(200);
  await grants.revoke('root');
  expect(await ask(url, 'reserve', bank)).toMatchObject({ status: 403, body: { outcome: 'denied' } });
});

test('only known hosts and origins are answered', async () => {
  const { url } = await served({ serve: { hosts: ['procura.internal'], origins: ['https://app.example'] } });
  const cases = [
    [{ host: 'localhost' }, 200],
    [{ host: 'Procura.Internal:80' }, 200],
    [{ host: 'rebound.example' }, 403],
    [{ host: '127.0.0.1.rebound.example' }, 403],
    [{ host: '127.999.0.1' }, 403],
    [{ origin: url }, 200],
    [{ origin: 'https://app.example' }, 200],
    [{ origin: 'https://app.example.test' }, 403],
    [{ origin: 'null' }, 403],
  ];
  for (const [headers, status] of cases)
    expect((await send(url, { path: METADATA, headers })).status, JSON.stringify(headers)).toBe(status);
  const claimed = await send(url, {
    path: METADATA,
    headers: { host: '127.0.0.1:1', 'x-forwarded-host': 'other.example' },
  });
  expect(JSON.parse(claimed.text).issuer).toBe(url);
  expect((await send(url, { path: url + METADATA })).status).toBe(400);
  expect(
    await send(url, { method: 'OPTIONS', path: STATEMENT, headers: { origin: 'https://app.example' } }),
  ).toMatchObject({
    status: 204,
    headers: { 'access-control-allow-origin': 'https://app.example' },
  });
});

test("a caller over its rate is told to slow down, and uses up nobody else's", async () => {
  const { url, token, grants } = await served({ serve: { rate: 1 } });
  await grants.issue(rootGrant({ authority_id: 'other', actor: 'agent:other' }));
  for (const credential of [await token('root', 'bank'), 'not.a.token']) {
    const answers = await Promise.all(Array.from({ length: 30 }, () => statementAt(url, credential)));
    expect(answers.find(({ status }) => status === 429)?.headers.get('retry-after')).toBe('1');
  }
  expect((await statementAt(url, await token('other', 'bank'))).status).toBe(200);
});

test('a body that is too large is refused unread, and after its sender is known', async () => {
  const { url, token } = await served({ limits: { request_bytes: 1024 } });
  const announce = async (path, credential) =>
    (
      await send(url, {
        method: 'POST',
        path,
        headers: { 'content-type': 'application/json', 'content-length': 300_000, ...credential },
      })
    ).status;
  expect(await announce('/v1/decide', { authorization: `Bearer ${await token('root', 'bank')}` })).toBe(413);
  expect(await announce('/v1/decide')).toBe(401);
  expect(await announce('/oauth/token')).toBe(413);
});

test('with serve.tls it speaks HTTPS, and does not start with a key that is not one', async () => {
  const files = project({ 'procura.yaml': { serve: { tls: { cert: 'cert.pem', key: 'key.pem' } } } });
  const command = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem';
  const names = '-subj /CN=procura -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', `${command} ${names}`.split(' '), { cwd: files.folder, stdio: 'ignore' });
  const { url } = await serve(files);
  expect(url).toMatch(/^https:/);
  const answer = await send(url, { path: METADATA, ca: readFileSync(files.path('cert.pem')) });
  expect(JSON.parse(answer.text).issuer).toBe(url);

  files.write('key.pem', (await newKey()).pem);
  await expect(serve(files)).rejects.toMatchObject({ reasonCodes: ['CONFIGURATION_INVALID'] });
});

test('on SIGTERM it refuses new requests, finishes the one under way, and exits with 0', async () => {
  const waiting = [];
  const erp = await listen((_, response) => waiting.push(response));
  const pay = { ...SERVICES.bank.tools.pay, facts: { books: { url: erp.url, timeout: '1m' } } };
  const files = project({ 'procura.yaml': { services: { bank: { tools: { pay } } } } });
  const { url, child, exited } = await serveProcess(files);
  const { grants, token } = await tenantOf(files, url);
  await grants.issue(rootGrant());
  const underWay = ask(url, 'decide', await token('root', 'bank'));
  await expect.poll(() => waiting.length, SOON).toBe(1);

  child.kill('SIGTERM');
  await expect.poll(async () => (await post(`${url}/oauth/token`, {})).status, SOON).toBe(503);
  waiting[0].end('{}');
  expect((await underWay).status).toBe(200);
  expect(await exited).toEqual([0, null]);
});

/** An API that answers only when it is told to, and a configuration that guards it. */
async function slowBank() {
  const received = [];
  const { url: api } = await listen((_, response) => received.push(response));
  const pay = { verbs: ['transact'], once: ['invoice'], route: 'POST /invoices/{invoice}' };
  const payAt = (url, token, invoice) =>
    send(url, { method: 'POST', path: `/api/bank/invoices/${invoice}`, headers: { authorization: `Bearer ${token}` } });
  return { received, payAt, services: { ...SERVICES, bank: { api, tools: { pay } } } };
}

test('nothing reaches the tool beyond max_in_flight, for another audience, or under a revoked grant', async () => {
  const { received, payAt, services } = await slowBank();
  const { url, token, grants } = await served({ services, serve: { max_in_flight: 1 } });
  const bank = await token('root', 'bank');
  const first = payAt(url, bank, 'a');
  await expect.poll(() => received.length, SOON).toBe(1);
  expect((await payAt(url, bank, 'b')).status).toBe(503);
  received[0].end('{}');
  expect((await first).status).toBe(200);

  expect((await payAt(url, await token('root', 'mail'), 'c')).status).toBe(401);
  await grants.revoke('root');
  expect((await payAt(url, bank, 'd')).status).toBe(403);
  expect(received).toHaveLength(1);
});

test('a call that outlasts the drain is answered as unknown, and held', async () => {
  const { received, payAt, services } = await slowBank();
  const files = project({ 'procura.yaml': { services, serve: { drain: '50ms' } } });
  const { url, close } = await serve(files);
  const { grants, token } = await tenantOf(files, url);
  await grants.issue(rootGrant());
  const underWay = payAt(url, await token('root', 'bank'), 'a');
  await expect.poll(() => received.length, SOON).toBe(1);
  await close();
  expect(JSON.parse((await underWay).text)).toMatchObject({ outcome: 'outcome_unknown' });
  expect(await (await files.open()).holds.list()).toHaveLength(1);
});
