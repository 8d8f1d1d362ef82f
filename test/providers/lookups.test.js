import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { nextDue } from '../../src/engine/providers/rounds.ts';
import { byId } from '../../src/ledger/books.ts';
import { upstream } from '../api/support.js';
import { eventually, invoice, scriptedBank, statusOf } from '../mcp/support.js';
import { budget, ending, guarded, moneyOf, PAY } from '../support/guarded.js';
import { records } from '../support/project.js';
import { provider } from '../support/provider.js';
import { credentials } from '../support/served.js';
import { servedWith } from './support.js';

const OUTCOME = { field: 'status', reference: 'id', done: 'paid', pending: 'queued', failed: 'refused' };
const looking = (lookup, more, tool) => ({ pay: { ...PAY, ...tool, outcome: { ...OUTCOME, lookup, ...more } } });
const says = (status, id) => () => ({ status, id });
const lost = () => Promise.reject(new Error('lost'));
const NOT_FOUND = { not_found: { after: '1ms' } };
const checked = async ({ holds }, id) => (await holds.check(id)).map(({ state }) => state);

test('"not found" frees only a call that was never accepted and cannot be on its way, and later word corrects it', async () => {
  const answers = new Map();
  const find = ({ args }) => answers.get(args.invoice);
  const tools = looking({ function: 'find', ...NOT_FOUND }, {}, { timeout: '200ms' });
  tools.unsure = { ...PAY, outcome: { ...OUTCOME, lookup: { function: 'find' } } };
  const { procura, pay, call, effects } = await guarded({ tools, host: { lookups: { find } } });
  const keys = [];
  const noting = (_, { idempotencyKey }) => keys.push(idempotencyKey) && lost();
  await pay({ invoice: 'gone' }, {}, noting);
  await pay({ invoice: 'accepted' }, {}, says('queued', 'p-1'));
  await pay({ invoice: 'no-return' }, {}, lost);
  await call('unsure', { supplier: 's-2', invoice: 'unsure', amount: '10.00', currency: 'EUR' }, {}, lost);
  await pay({ invoice: 'running' }, {}, () => new Promise(() => {}));
  for (const each of ['gone', 'accepted', 'unsure', 'running']) answers.set(each, null);
  expect((await checked(procura)).sort()).toEqual(['released', 'unknown', 'unknown', 'unknown', 'unknown']);
  expect(effects).toHaveLength(5);
  expect((await records(procura)).at(-1)).toMatchObject({ state: 'released', source: 'lookup' });

  await procura.payments.report({ tool: 'bank/pay', state: 'done', source: 'webhook', idempotencyKey: keys[0] });
  expect(await ending(pay({ invoice: 'gone' }))).toBe('DUPLICATE_REQUEST');
  const { decisionId } = await pay({ invoice: 'again' }, {}, noting);
  answers.set('again', null);
  await eventually(async () => expect(await checked(procura, decisionId)).toEqual(['released']));
  await pay({ invoice: 'again' }, {}, noting);
  expect(keys[2]).toBe(keys[1]);
  await expect(procura.holds.check(decisionId)).rejects.toMatchObject({ reasonCodes: ['HOLD_NOT_FOUND'] });
});

test('an answer counts only if it is clear, and about this attempt', async () => {
  const api = await upstream();
  const url = `${api.url}/find?supplier={args.supplier}&invoice={args.invoice}`;
  const tools = looking({ url, headers: { 'x-key': 'k' }, timeout: '100ms', ...NOT_FOUND }, { done: ['paid', 200] });
  const { procura, pay } = await guarded({ tools });
  const answer = (status, body) => {
    api.handle = (_, response) => status && response.writeHead(status, { location: '/' }).end(JSON.stringify(body));
    return checked(procura);
  };
  await pay({ invoice: 'a&b=1' }, {}, says('refused', 'p-1'));
  await pay({ invoice: 'a&b=1' }, {}, lost);
  for (const [status, body] of [
    [500, { status: 'paid' }],
    [302, { status: 'paid' }],
    [401, {}],
    [0],
    [200],
    [200, { status: 'new-word' }],
    [200, { status: 'refused', id: 'p-1' }],
    [200, { status: 'refused' }],
    [200, { status: 'paid', amount: '99.00' }],
  ])
    expect(await answer(status, body), JSON.stringify([status, body])).toEqual(['unknown']);
  expect(await answer(200, { status: 'queued', id: 'p-2', amount: '10.00' })).toEqual(['pending']);
  expect(await answer(404)).toEqual(['unknown']);
  expect(await answer(200, { status: 'paid', id: 'p-3' })).toEqual(['unknown']);
  expect(await answer(200, { status: 'paid', id: 'p-2' })).toEqual(['committed']);
  await pay({}, {}, lost);
  await eventually(async () => expect(await answer(404)).toEqual(['released']));
  expect(api.received[0]).toMatchObject({ url: '/find?supplier=s-1&invoice=a%26b%3D1', headers: { 'x-key': 'k' } });
  expect(new Set(api.received.map(({ method }) => method))).toEqual(new Set(['GET']));
});

test('a list that cannot be read to its end, or has two candidates, settles nothing', async () => {
  const api = await upstream();
  const lookup = {
    url: `${api.url}/all`,
    list: 'items',
    where: { bill: '{args.invoice}' },
    more: 'more',
    ...NOT_FOUND,
  };
  const { procura, pay } = await guarded({ tools: looking(lookup) });
  const answer = (page) => {
    api.handle = (_, response) => response.end(JSON.stringify(page));
    return checked(procura);
  };
  await pay({ invoice: 'i' }, {}, lost);
  const item = (id, status, bill = 'i') => ({ id, status, bill });
  for (const page of [{}, { items: [], more: true }, { items: [item('a', 'paid'), item('b', 'queued')] }])
    expect(await answer(page)).toEqual(['unknown']);
  const items = [item('a', 'refused'), item('b', 'paid'), item('c', 'paid', 'other')];
  expect(await answer({ items })).toEqual(['committed']);
});

test('of several processes one asks, and only one that can', async () => {
  const asked = [];
  const answer = { status: 'paid' };
  const find = ({ decisionId }) => asked.push(decisionId) && answer;
  const tools = looking({ function: 'find' }, { lookup_after: '1h' });
  const { procura, pay, worker, site } = await guarded({ tools, grant: { limits: budget('100.00') } });
  const held = [await pay({}, {}, lost), await pay({}, {}, says('queued', 'p-1'))];
  // Each is then due once, however slowly the test runs.
  const { tenant } = await credentials(site);
  const age = (books, id) =>
    books.put('reservations', { ...books.need('reservations', id), sinceMs: books.nowMs - 4e6 });
  for (const { decisionId: id } of held)
    await tenant.commit({ reads: [byId('reservations', id)], apply: (books) => age(books, id) });
  expect(await procura.holds.check(held[0].decisionId)).toMatchObject([
    { detail: expect.stringContaining('no function') },
  ]);
  await Promise.all([1, 2, 3].map(() => worker({ lookups: { find } })));
  await eventually(async () => expect(await moneyOf(procura)).toMatchObject({ spent: '20.00', held: '0.00' }));
  expect(asked.sort()).toEqual(held.map(({ decisionId }) => decisionId).sort());
});

test("an MCP gateway asks about its server's payment by itself", async () => {
  const api = await upstream();
  api.handle = (_, response) => response.end('{"status":"paid","id":"p-1"}');
  const tools = looking({ url: `${api.url}/{idempotency_key}` }, { lookup_after: '10ms' });
  const { connect, procura, calls } = await scriptedBank({ tools, grant: { limits: budget('100.00') } });
  const client = await connect();
  expect(statusOf(await client.call('pay', invoice('i-1', { currency: 'EUR' })))).toBe('outcome_unknown');
  await eventually(async () => expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '0.00' }));
  expect(calls()).toHaveLength(1);
});

test('closing stops a lookup that hangs', async () => {
  const signals = [];
  const hang = (_, { signal }) => signals.push(signal) && new Promise(() => {});
  const tools = looking({ function: 'hang' }, { lookup_after: '1ms' });
  const { procura, pay } = await guarded({ tools, host: { lookups: { hang } } });
  await pay({}, {}, lost);
  await eventually(() => expect(signals).toHaveLength(1));
  await procura.close();
  expect(signals[0].aborted).toBe(true);
});

test('a hold is asked about each time that its age has doubled, and in the end hourly', () => {
  const seconds = [];
  for (let atMs = 0; seconds.length < 12; seconds.push(atMs / 1000 - 5)) atMs = nextDue(5000, 10_000, atMs);
  expect(seconds).toEqual([10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120, 8720, 12_320]);
});

test('Standard Webhooks settle by the paths that the service gives', async () => {
  const secret = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;
  const bank = await provider(() => [202, { id: 'p-1', status: 'queued' }]);
  const webhook = { scheme: 'standard', secret, reference: 'data.payment_id', field: 'type', idempotency_key: 'key' };
  const events = ['payment.sent', 'payment.returned'];
  const outcome = { ...OUTCOME, events, done: ['paid', events[0]], failed: events[1] };
  const { procura, books } = await servedWith(bank, { webhook, tools: { pay: { ...PAY, outcome } } });
  const send = async (message, { key = secret, at = new Date(), signed = JSON.stringify(message) } = {}) => {
    const signature = `v1,AAAA ${new Webhook(key).sign('msg_1', at, signed)}`;
    const headers = {
      'webhook-id': 'msg_1',
      'webhook-timestamp': `${Math.floor(at / 1000)}`,
      'webhook-signature': signature,
    };
    return (await bank.post(JSON.stringify(message), headers)).status;
  };
  const pay = (number, act) => procura.guard('bank/pay', act)(invoice(number, { currency: 'EUR' }), { grant: 'root' });
  await pay('i-1', says('queued', 'p-1'));
  await pay('i-2', lost);
  const sent = { type: events[0], data: { payment_id: 'p-1' } };
  const wrong = [{ key: `whsec_${'A'.repeat(32)}` }, { at: new Date(Date.now() - 400_000) }, { signed: '{}' }];
  for (const how of wrong) expect(await send(sent, how)).toBe(400);
  expect(await send({ ...sent, type: 'paid' })).toBe(200);
  expect(await books()).toEqual([0, 20]);
  await send(sent);
  await send({ ...sent, data: { payment_id: 'p-2' }, key: (await procura.holds.list())[0].idempotencyKey });
  expect(await books()).toEqual([20, 0]);
  await send({ type: events[1], data: { payment_id: 'p-2' } });
  expect(await books()).toEqual([10, 0]);
});

test.each([
  [{ tools: looking({ url: 'https://bank.example/{invoice}' }) }, 'write {args.NAME}'],
  [{ tools: looking({ url: 'https://bank.example/all?from={since}' }) }, 'must name the call'],
  [{ tools: looking({ url: 'https://{args.host}/{reference}' }) }, 'fixed host'],
  [{ tools: looking({ url: '/payments/{reference}' }) }, 'needs a service with an api'],
  [{ tools: looking({ url: 'https://bank.example/{args.pin}' }, {}, { secret: 'pin' }) }, 'would expose the secret'],
  [
    {
      tools: { get: { verbs: ['read'], facts: { a: { url: 'https://erp.example/{id}', otherwise: { url: '/a' } } } } },
    },
    'needs a service with an api',
  ],
  [{ webhook: { scheme: 'adyen', secret: '' } }, 'HMAC key'],
  [{ webhook: { scheme: 'stripe', secret: 'sk_test_1' } }, 'signing secret'],
  [{ overrides: { pay: {} } }, 'the service has none'],
  [{ api: 'https://bank.example', profile: 'stripe', overrides: { create_payot: {} } }, 'create_payout'],
  [
    { api: 'https://bank.example', profile: 'stripe', overrides: { create_payout: { onse: 'a' } } },
    'unknown key "onse"',
  ],
  [{ profile: 'stripe' }, 'is for an HTTP API'],
])('a mistake in the configuration is named: %#', (bank, problem) => {
  expect(() => [...loadConfig({ services: { bank } }).services.get('bank').tools]).toThrow(problem);
});
