import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { eventually } from '../mcp/support.js';
import { project, records } from '../support/project.js';
import { apiBank, TOOLS, upstream } from './support.js';

const answering = (status, headers, body) => (_, response) => response.writeHead(status, headers).end(body);
const statesOf = async (procura) => (await records(procura)).flatMap(({ state }) => state ?? []);

test("a reply passes through byte for byte, without the headers that are not the API's to set", async () => {
  const { api, call, procura } = await apiBank();
  const body = '{ "id": 12345678901234567890123, "rate": 1.10 }';
  const dropped = { 'set-cookie': 'a=b', 'x-hop': '1', 'access-control-allow-origin': '*' };
  const replaced = { connection: 'x-hop', 'procura-outcome': 'denied', 'cache-control': 'public' };
  api.handle = answering(201, { etag: '"1"', ...dropped, ...replaced }, body);
  const reply = await call('GET', '/payments');
  expect(reply).toMatchObject({ status: 201, text: body, outcome: 'done' });
  expect(reply.headers).toMatchObject({ etag: '"1"', 'cache-control': 'no-store' });
  for (const name of [...Object.keys(dropped), 'content-type']) expect(reply.headers).not.toHaveProperty(name);
  expect((await records(procura)).at(-1).decisionId).toBe(reply.headers['procura-decision-id']);
});

test.each([
  [{ 'no-effect': [422, 307] }, { 422: 'failed', 307: 'failed', 500: 'outcome_unknown', 303: 'outcome_unknown' }],
  ['no-effect', { 422: 'failed', 500: 'outcome_unknown', 303: 'outcome_unknown' }],
])('with errors: %j, a payment is freed only if it had no effect', async (errors, outcomes) => {
  const { api, pay, call } = await apiBank({ tools: { ...TOOLS, pay: { ...TOOLS.pay, errors } } });
  for (const [status, outcome] of Object.entries(outcomes)) {
    api.received.length = 0;
    api.handle = answering(Number(status), { location: '/elsewhere' }, 'its own words');
    const expected = { status: Number(status), outcome, text: 'its own words', headers: { location: '/elsewhere' } };
    expect(await pay(`i-${status}`)).toMatchObject(expected);
    expect((await pay(`i-${status}`)).outcome).toBe(outcome === 'failed' ? 'failed' : 'duplicate');
    expect(api.received, status).toHaveLength(outcome === 'failed' ? 2 : 1);
  }
  api.handle = answering(302, { location: '/elsewhere' });
  expect(await call('GET', '/payments')).toMatchObject({ status: 302, outcome: 'done' });
  expect(api.received.at(-1).url).toBe('/payments');
});

test('an API that quotes its key does not hand it to the agent, however the reply is cut or packed', async () => {
  const [key, account] = ['sk_live_4eC39Hq/LyjWDarjtT1zdp7dc', 'acct_1Nv0FGQ9RKHgCVdK'];
  const headers = { authorization: `Bearer ${key}`, 'stripe-account': account };
  const { api, call } = await apiBank({ service: { headers } });
  const [text, stars] = [`{"error":"bad key ${key} of ${account}","hint":"sk_li"} sk_li`, '*'.repeat(key.length)];
  const packed = { 'content-type': 'application/json', 'content-encoding': 'gzip' };
  for (const handle of [
    answering(401, { 'x-got': key, 'content-length': text.length }, text),
    answering(200, { 'x-got': key, ...packed }, gzipSync(text)),
    async (_, response) => {
      response.writeHead(200, { 'x-got': key, 'content-type': 'text/event-stream' });
      for (const piece of text.match(/.{1,7}/g))
        await new Promise((sent) => response.write(piece, () => setTimeout(sent, 15)));
      response.end();
    },
  ]) {
    api.handle = handle;
    expect(await call('GET', '/payments')).toMatchObject({
      text: text.replace(key, stars),
      headers: { 'x-got': stars },
    });
  }
  expect(api.received.at(-1).headers).toMatchObject(headers);
});

test('a lost reply is a hold, under the key that the API was given', async () => {
  const { api, pay, procura } = await apiBank();
  api.handle = (_, response) => response.destroy();
  expect(await pay('i-1')).toMatchObject({ status: 504, outcome: 'outcome_unknown' });
  expect(await pay('i-1')).toMatchObject({ status: 409, outcome: 'duplicate' });
  expect(api.received).toHaveLength(1);
  expect(await procura.holds.list()).toMatchObject([{ idempotencyKey: api.received[0].headers['idempotency-key'] }]);
});

test.each(['a timeout', 'the caller has hung up'])('a reply that comes after %s settles its hold', async (cause) => {
  const { api, pay, procura } = await apiBank({ service: cause === 'a timeout' ? { timeout: '1s' } : {} });
  const controller = new AbortController();
  const arrived = new Promise((resolve) => {
    api.handle = (_, response) => resolve(response);
  });
  const paying = pay('i-1', {}, {}, controller.signal).catch(() => ({ status: 'gone' }));
  const response = await arrived;
  if (cause !== 'a timeout') controller.abort();
  expect((await paying).status).toBe(cause === 'a timeout' ? 504 : 'gone');
  await eventually(async () => expect(await procura.holds.list()).toHaveLength(1));
  response.end('{}');
  await eventually(async () => expect((await statesOf(procura)).at(-1)).toBe('committed'));
  expect(await procura.holds.list()).toEqual([]);
  expect(api.received).toHaveLength(1);
});

test('a body that is too large or breaks off is withheld, and the status still settles the call', async () => {
  const { api, pay, procura } = await apiBank({ config: { limits: { reply_bytes: 1024 } } });
  api.handle = answering(200, {}, 'x'.repeat(1025));
  expect(await pay('i-1')).toMatchObject({ status: 502, outcome: 'done' });
  api.handle = (_, response) => response.write('{', () => response.socket.end());
  expect(await pay('i-2')).toMatchObject({ status: 502, outcome: 'done' });
  expect((await statesOf(procura)).filter((state) => state === 'committed')).toHaveLength(2);
});

test('a download passes as it comes, beyond the size of a request and up to that of a reply', async () => {
  const { api, server, token } = await apiBank({ config: { limits: { request_bytes: 1024, reply_bytes: 8192 } } });
  for (const size of [8191, 8192]) {
    let sending;
    api.handle = (_, response) => {
      sending = response.writeHead(200, { 'content-type': 'text/csv' });
      sending.write('a');
    };
    const response = await fetch(`${server.url}/payments`, { headers: { 'x-api-key': token } });
    expect(response.headers.get('procura-outcome')).toBe('done');
    sending.end('b'.repeat(size));
    expect(
      await response.text().then(
        ({ length }) => length,
        () => 'cut',
      ),
    ).toBe(size < 8192 ? 8192 : 'cut');
  }
});

test('a hung service fills only its own places, and a shutdown leaves its calls on hold', async () => {
  const other = await upstream();
  const { api, pay, client, server, procura } = await apiBank({
    services: { other: { api: other.url, tools: { list: TOOLS.list } } },
    config: { serve: { max_in_flight: 2, drain: '1s' } },
    grant: { resources: ['mcp://bank/**', 'mcp://other/**'] },
  });
  api.handle = () => {};
  const hung = [pay('i-1'), pay('i-2')];
  await eventually(() => expect(api.received).toHaveLength(2));
  expect((await pay('i-3')).status).toBe(503);
  expect((await (await client('other'))('GET', '/payments')).outcome).toBe('done');
  await server.close();
  expect((await Promise.all(hung)).map(({ outcome }) => outcome)).toEqual(['outcome_unknown', 'outcome_unknown']);
  expect(await procura.holds.list()).toHaveLength(2);
});

test.skipIf(spawnSync('openssl', ['version']).status !== 0)('mutual TLS admits only the gateway', async () => {
  const { path } = project();
  const certificate = (name) => {
    const [key, cert] = [path(`${name}.key`), path(`${name}.pem`)];
    const fixed = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...fixed.split(' '), '-subj', `/CN=${name}`, '-keyout', key, '-out', cert], {
      stdio: 'ignore',
    });
    return { key, cert };
  };
  const [bank, gateway] = [certificate('bank'), certificate('gateway')];
  const [key, cert, ca] = [bank.key, bank.cert, gateway.cert].map((file) => readFileSync(file));
  const api = await upstream({ key, cert, ca, requestCert: true });
  const withTls = (tls) => ({ api: api.url, tls, tools: TOOLS });
  const { pay, client, procura } = await apiBank({
    service: withTls({ ca: bank.cert, ...gateway }),
    services: { anonymous: withTls({ ca: bank.cert }), wary: withTls({ ca: gateway.cert, ...gateway }) },
    grant: { resources: ['mcp://bank/**', 'mcp://anonymous/**'] },
  });
  expect((await (await client('anonymous'))('GET', '/payments')).status).toBeGreaterThan(500);
  const payment = ['POST', '/suppliers/s-1/payments', { invoice: 'i-1', amount: '1' }];
  expect((await (await client('wary'))(...payment)).outcome).toBe('unavailable');
  expect(await procura.holds.list()).toEqual([]);
  expect(api.received).toEqual([]);
  expect((await pay('i-1')).outcome).toBe('done');
  expect(api.received).toHaveLength(1);
});

test('replies without a body, and headers that are not ASCII, pass through', async () => {
  const { api, call } = await apiBank({ tools: { ...TOOLS, peek: { verbs: ['read'], route: 'HEAD /payments' } } });
  const name = Buffer.from('€é').toString('latin1');
  api.handle = answering(204, { 'x-name': name, link: ['<a>', '<b>'] });
  const headers = { 'x-name': name, link: '<a>, <b>' };
  expect(await call('GET', '/payments')).toMatchObject({ status: 204, headers });
  api.handle = answering(200, { 'content-length': 42 });
  expect(await call('HEAD', '/payments')).toMatchObject({ status: 200, headers: { 'content-length': '42' } });
});
