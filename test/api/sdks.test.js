import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { constants, createGzip, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { eventually } from '../mcp/support.js';
import { project, records } from '../support/project.js';
import { serve } from '../support/served.js';
import { apiBank, upstream } from './support.js';

const require = createRequire(import.meta.url);
const JSON_TYPE = { 'content-type': 'application/json' };
const json =
  (value, status = 200, headers = {}) =>
  (_, response) =>
    response.writeHead(status, { ...JSON_TYPE, ...headers }).end(JSON.stringify(value));
const decisionsOf = async (procura) => (await records(procura)).filter(({ type }) => type === 'decision');

const PAYOUT = {
  verbs: ['transact'],
  route: 'POST /v1/payouts',
  money: { amount: 'amount', currency: 'currency', unit: 'minor' },
  once: 'metadata.invoice',
  errors: 'no-effect',
};
const payout = (invoice, amount = 1000) => ({ amount, currency: 'eur', metadata: { invoice } });

function stripeAt({ url }, key, options) {
  const { hostname: host, port } = new URL(url);
  return new (require('stripe'))(key, { host, port, protocol: 'http', ...options });
}

test("Stripe's SDK pays, lists and uploads, shows each refusal, and retries none", async () => {
  const files = await upstream();
  const { api, server, token, procura } = await apiBank({
    service: { headers: { authorization: 'Bearer sk_ours' } },
    tools: {
      payout: PAYOUT,
      list: { verbs: ['read'], route: 'GET /v1/payouts' },
      upload: { verbs: ['read'], route: 'POST /v1/files', http: { api: files.url, body: 'multipart' } },
    },
    rules: [
      { name: 'large', tools: ['bank/payout'], when: 'args.amount > 5000', effect: 'approval_required' },
      { name: 'account', when: '"Stripe-Account" in args && args["Stripe-Account"] != "acct_1"', effect: 'deny' },
    ],
  });
  const stripe = stripeAt(server, token);
  api.handle = json({ id: 'po_1' });
  expect(
    await stripe.payouts.create({ ...payout('i-1'), expand: ['destination'] }, { stripeAccount: 'acct_1' }),
  ).toEqual({ id: 'po_1' });
  expect(api.received).toMatchObject([
    {
      url: '/v1/payouts',
      body: 'amount=1000&currency=eur&metadata%5Binvoice%5D=i-1&expand%5B0%5D=destination',
      headers: {
        authorization: 'Bearer sk_ours',
        'content-type': 'application/x-www-form-urlencoded',
        'stripe-account': 'acct_1',
        'stripe-version': stripe.getApiField('version'),
      },
    },
  ]);

  api.handle = (request, response) => {
    const isFirst = !request.url.includes('starting_after');
    json({ object: 'list', data: [{ id: isFirst ? 'po_1' : 'po_2' }], has_more: isFirst })(request, response);
  };
  expect(await stripe.payouts.list({ created: { gte: 1 } }).autoPagingToArray({ limit: 9 })).toHaveLength(2);
  expect(api.received.at(-1).url).toBe('/v1/payouts?created%5Bgte%5D=1&starting_after=po_1');

  await stripe.files.create({
    purpose: 'dispute_evidence',
    file: { data: Buffer.from('a\nb'), name: 'a.txt', type: 'text/plain' },
  });
  const [{ body, headers }] = files.received;
  const form = await new Response(body, { headers }).formData();
  expect([form.get('purpose'), form.get('file').name, await form.get('file').text()]).toEqual([
    'dispute_evidence',
    'a.txt',
    'a\nb',
  ]);

  const before = (await decisionsOf(procura)).length;
  const refusals = [
    [() => stripe.payouts.create(payout('i-2'), { stripeAccount: 'acct_2' }), 'denied', /was denied/],
    [() => stripe.payouts.create(payout('i-2', 5001)), 'approval_required', /needs a person's approval/],
    [() => stripe.payouts.create(payout('i-1')), 'duplicate', /repeats an earlier one/],
    [() => stripe.payouts.create(payout('i-2', -1)), 'invalid', /"amount"/],
    [() => stripe.customers.list(), 'denied', /was denied/],
    [() => stripe.payouts.create(payout('i-3')), 'outcome_unknown', /on hold/],
  ];
  api.handle = (_, response) => response.destroy();
  for (const [call, code, message] of refusals)
    await expect(call(), code).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  expect(await decisionsOf(procura)).toHaveLength(before + refusals.length);
  await expect(stripeAt(server, 'sk_test_1').payouts.list()).rejects.toMatchObject({ statusCode: 404 });
  await expect(stripeAt(server, `${token}x`).payouts.list()).rejects.toMatchObject({
    type: 'StripeAuthenticationError',
  });
  expect(api.received).toHaveLength(4);
});

test('a retry gets the first answer: under way, on another replica, and for no other request, caller or grant', async () => {
  const { api, site, server, token, admin, procura } = await apiBank({ tools: { payout: PAYOUT } });
  const arrived = new Promise((resolve) => {
    api.handle = (_, response) => resolve(response);
  });
  const once = { idempotencyKey: 'k-1' };
  // The SDK gives up on the first request, and its own retry comes while the API still works.
  const impatient = stripeAt(server, token, { timeout: 200, maxNetworkRetries: 5 });
  const sent = [];
  impatient.on('request', (request) => sent.push(request));
  const paying = impatient.payouts.create(payout('i-1'), once);
  const response = await arrived;
  const replica = await serve(site);
  const stripe = stripeAt(replica, token);
  const waiting = stripe.payouts.create(payout('i-1'), once);
  await expect(stripe.payouts.create(payout('i-2'), once)).rejects.toMatchObject({ code: 'duplicate' });
  await eventually(() => expect(sent.length).toBeGreaterThan(1));
  json({ id: 'po_MARKER' })(undefined, response);
  expect(await Promise.all([paying, waiting])).toEqual([{ id: 'po_MARKER' }, { id: 'po_MARKER' }]);

  await server.close();
  const { lastResponse } = await stripe.payouts.create(payout('i-1'), once);
  const decisions = await decisionsOf(procura);
  expect(lastResponse.headers).toMatchObject({
    'idempotent-replayed': 'true',
    'procura-decision-id': decisions[0].decisionId,
  });
  expect(decisions.at(-1).reasonCodes).toEqual(['REPLAY_DETECTED']);
  expect(await procura.holds.list()).toEqual([]);
  const kept = async () => (await admin.tenant.rows({ table: 'marks', by: 'all' })).filter(({ sealed }) => sealed);
  expect(await kept()).toMatchObject([{ dueAtMs: expect.any(Number) }]);
  expect(Buffer.from((await kept())[0].sealed, 'base64url').toString()).not.toContain('done');

  const elsewhere = stripeAt(replica, await admin.token('root', 'bank', { context: 'other' }));
  await expect(elsewhere.payouts.create(payout('i-1'), once)).rejects.toMatchObject({ code: 'duplicate' });
  await procura.grants.suspend('root');
  await expect(stripe.payouts.create(payout('i-1'), once)).rejects.toMatchObject({ code: 'denied' });
  await procura.grants.resume('root');
  const { erasePerson } = await import('../../src/evidence/erase.ts');
  await erasePerson(admin.tenant, 'human:owner', { by: 'human:dpo', as: 'operator' });
  expect(await kept()).toEqual([]);
  await expect(stripe.payouts.create(payout('i-1'), once)).rejects.toMatchObject({ code: 'duplicate' });
  expect(api.received).toHaveLength(1);
});

test('under one key, calls at once run once, a decline is repeated, and an error that may pass is tried again', async () => {
  const { api, call } = await apiBank({ tools: { payout: PAYOUT } });
  const pay = (key) => call('POST', '/v1/payouts', payout(key), { 'idempotency-key': key });
  api.handle = json({ id: 'po_1' });
  expect((await Promise.all([1, 2, 3, 4].map(() => pay('a')))).map(({ text }) => text)).toEqual(
    Array(4).fill('{"id":"po_1"}'),
  );
  for (const [key, status, size, again] of [
    ['declined', 402, 1, 402],
    ['busy', 429, 1, 200],
    ['held', 500, 1, 500],
    ['large', 200, 300_000, 409],
  ]) {
    api.handle = json('x'.repeat(size), status);
    expect((await pay(key)).status).toBe(status);
    api.handle = json({});
    expect((await pay(key)).status, key).toBe(again);
  }
  expect(api.received).toHaveLength(6);
});

test('Octokit reads paths with slashes, and pages through the gateway', async () => {
  const read = (route, http) => ({ verbs: ['read'], route, http });
  const { api, server, token, call } = await apiBank({
    tools: {
      issues: read('GET /repos/{owner}/{repo}/issues'),
      content: read('GET /repos/{owner}/{repo}/contents/{+path}'),
      remove: read('DELETE /repos/{owner}/{repo}/contents/{+path}', { body: 'json' }),
      branch: read('GET /repos/{owner}/{repo}/branches/{+branch}'),
      protection: read('GET /repos/{owner}/{repo}/branches/{+branch}/protection'),
      asset: read('POST /repos/{owner}/{repo}/releases/{id}/assets?name', { body: 'bytes' }),
    },
    rules: [{ name: 'no', tools: ['bank/protection'], effect: 'deny' }],
  });
  const { Octokit } = await import('@octokit/rest');
  const repo = { owner: 'o', repo: 'r' };
  const log = { debug() {}, info() {}, warn() {}, error() {} };
  for (const baseUrl of [server.url, `${server.url}/api/bank`]) {
    const octokit = new Octokit({ baseUrl, auth: token, log });
    api.received.length = 0;
    api.handle = (request, response) => {
      const link = `<${api.url}/repositories/7/issues?page=2>; rel="next", <https://docs.example/a>; rel="help"`;
      json([request.url], 200, request.url.includes('page') ? {} : { link })(request, response);
    };
    expect(await octokit.paginate(octokit.issues.listForRepo, repo)).toEqual([
      '/repos/o/r/issues',
      '/repos/o/r/issues?page=2',
    ]);
    await octokit.repos.getBranch({ ...repo, branch: 'feature/x' });
    await octokit.repos.deleteFile({ ...repo, path: 'src/a.ts', message: 'm', sha: '1' });
    await octokit.request('POST /repos/o/r/releases/1/assets?name=a', {
      data: 'raw',
      headers: { 'content-type': 'text/plain' },
    });
    expect(api.received.slice(2).map(({ url, body }) => url + body)).toEqual([
      '/repos/o/r/branches/feature%2Fx',
      '/repos/o/r/contents/src%2Fa.ts{"message":"m","sha":"1"}',
      '/repos/o/r/releases/1/assets?name=araw',
    ]);
    await expect(octokit.repos.getBranchProtection({ ...repo, branch: 'a/b' })).rejects.toThrow(/^The call was denied/);
    await expect(octokit.repos.getBranch({ ...repo, branch: 'a/protection' })).rejects.toThrow(/that of another tool/);
    expect(JSON.stringify(api.received)).not.toContain(token);
  }

  const at = `${api.url}/repos/o/r/issues`;
  api.handle = json({ url: at, _links: { next: { href: `${at}?page=2` } }, name: 'é' }, 201, { location: at });
  const own = `${server.url}/api/bank/repos/o/r/issues`;
  for (const authorization of [`token ${token}`, `Basic ${btoa(`${token}:`)}`, `Basic ${btoa(`user:${token}`)}`]) {
    const { text, headers } = await call('GET', '/repos/o/r/contents/src/a.ts', undefined, { authorization });
    expect([headers.location, JSON.parse(text)]).toEqual([
      own,
      { url: at, _links: { next: { href: `${own}?page=2` } }, name: 'é' },
    ]);
  }
  expect(api.received.at(-1).url).toBe('/repos/o/r/contents/src/a.ts');
});

test.skipIf(spawnSync('openssl', ['version']).status !== 0)(
  "Adyen's SDK pays over TLS, and a compressed reply is read",
  async () => {
    const { folder, path } = project();
    const command =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=p';
    execFileSync('openssl', [...command.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], {
      cwd: folder,
      stdio: 'ignore',
    });
    const { api, server, token } = await apiBank({
      config: { serve: { tls: { cert: path('cert.pem'), key: path('key.pem') } } },
      service: { headers: { 'X-API-Key': 'ours' } },
      tools: {
        pay: {
          verbs: ['transact'],
          route: 'POST /payments',
          money: { amount: 'amount.value', currency: 'amount.currency', unit: 'minor' },
          once: 'reference',
          outcome: { field: 'resultCode', done: ['Authorised'], failed: ['Refused'] },
        },
      },
    });
    const { Client, Config, HttpURLConnectionClient } = require('@adyen/api-library');
    const { PaymentsApi } = require('@adyen/api-library/lib/src/services/checkout/paymentsApi');
    const trusting = new HttpURLConnectionClient({ ca: readFileSync(path('cert.pem')) });
    const adyen = new PaymentsApi(new Client(new Config({ apiKey: token, environment: 'TEST' }), trusting));
    adyen.baseUrl = `${server.url}/api/bank`;
    const pay = (options) =>
      adyen.payments({ amount: { value: 1000, currency: 'EUR' }, reference: 'i-1', merchantAccount: 'm' }, options);

    const refused = gzipSync('{"resultCode":"Refused"}');
    api.handle = (_, response) => response.writeHead(200, { ...JSON_TYPE, 'content-encoding': 'gzip' }).end(refused);
    expect(await pay()).toMatchObject({ resultCode: 'Refused' });
    api.handle = json({ resultCode: 'Authorised', pspReference: 'P1' });
    for (const _ of ['first', 'retry'])
      expect(await pay({ idempotencyKey: 'k' })).toMatchObject({ pspReference: 'P1' });
    await expect(pay()).rejects.toMatchObject({
      errorCode: 'duplicate',
      message: expect.stringContaining('repeats an earlier one'),
    });
    expect(api.received.map(({ headers }) => headers['x-api-key'])).toEqual(['ours', 'ours']);
  },
);

test("Anthropic's SDK gets each event as it comes, and the stream's usage is what is spent", async () => {
  const used = { 'usage.output_tokens': 1, 'message.usage.input_tokens': 1 };
  const { api, server, token, procura } = await apiBank({
    tools: { ask: { verbs: ['read'], route: 'POST /v1/messages', uses: { tokens: { most: 'max_tokens', used } } } },
    grant: { limits: { quotas: [{ amount: 250, unit: 'tokens' }] } },
  });
  const anthropic = new (require('@anthropic-ai/sdk').Anthropic)({
    baseURL: `${server.url}/api/bank`,
    apiKey: token,
    authToken: null,
  });
  const ask = () => anthropic.messages.create({ model: 'm', max_tokens: 100, messages: [], stream: true });
  const event = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
  const spent = async () => (await records(procura)).filter(({ used }) => used).map(({ used }) => used);
  let out;
  const streaming = (headers, through) => (_, response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream', ...headers });
    out = through ?? response;
    through?.pipe(response);
    out.write(event('message_start', { message: { usage: { input_tokens: 3 } }, usage: { output_tokens: 1 } }));
  };
  const gzip = createGzip({ flush: constants.Z_SYNC_FLUSH });
  for (const handle of [streaming(), streaming({ 'content-encoding': 'gzip' }, gzip)]) {
    api.handle = handle;
    for await (const { type } of await ask())
      if (type === 'message_start') out.end(event('message_delta', { usage: { output_tokens: 7 } }));
  }
  expect(api.received[0].headers).toHaveProperty('anthropic-version');
  expect(await spent()).toMatchObject(Array(2).fill([{ unit: 'tokens', amount: '10' }]));

  // One who leaves before the end is charged the most, and the API is not left running.
  api.handle = streaming();
  for (const _ of [1, 2]) {
    for await (const _event of await ask()) break;
    await eventually(() => expect(out.destroyed).toBe(true));
  }
  await expect(ask()).rejects.toThrow(/^403 .*The call was denied/);
  expect(api.received).toHaveLength(4);
});
