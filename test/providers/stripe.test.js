import { expect, test } from 'vitest';
import { eventually } from '../mcp/support.js';
import { records, rootGrant } from '../support/project.js';
import { STRIPE_KEY, STRIPE_SECRET, startStripe, stripeClient } from '../support/stripe.js';
import { servedWith } from './support.js';

const HEADERS = { authorization: `Bearer ${STRIPE_KEY}` };
const euros = (amount, invoice, more) => ({ amount: amount * 100, currency: 'eur', metadata: { invoice }, ...more });
const refusal = (call) =>
  call.then(
    () => 'ran',
    ({ statusCode }) => statusCode,
  );

async function served(service, options) {
  const stripe = await startStripe({ pageSize: 2 });
  const webhook = { scheme: 'stripe', secret: ['whsec_next', STRIPE_SECRET] };
  const all = await servedWith(stripe, { profile: 'stripe', headers: HEADERS, webhook, ...service }, options);
  const sdk = stripeClient(all.server.url, all.token);
  const losing = async (what, call) => {
    stripe.lose = what;
    expect(await refusal(call())).toBeGreaterThan(400);
  };
  const check = async () => (await all.procura.holds.check()).map(({ state }) => state);
  return { ...all, stripe, sdk, losing, check };
}

test('a payout is held until it is paid, and one that fails later can be paid again', async () => {
  const { stripe, sdk, books, verified } = await served();
  const { id } = await sdk.payouts.create(euros(100, 'i-1'));
  expect(await books()).toEqual([0, 100]);
  expect(await refusal(sdk.payouts.create(euros(100, 'i-1')))).toBe(409);
  const paid = stripe.settle(id, 'paid');
  for (const event of [paid, stripe.events[0], paid])
    expect(await stripe.deliver(event)).toMatchObject({ status: 200 });
  expect(await books()).toEqual([100, 0]);

  const failed = stripe.settle(id, 'failed');
  await stripe.deliver(failed, { secret: 'whsec_next' });
  expect(await books()).toEqual([0, 0]);
  const again = await sdk.payouts.create(euros(100, 'i-1'));
  for (const event of [paid, failed]) await stripe.deliver(event);
  expect(await books()).toEqual([0, 100]);
  await sdk.payouts.cancel(again.id);
  await stripe.flush();
  expect(await books()).toEqual([0, 0]);

  stripe.beforeReply = () => stripe.deliver(stripe.settle(stripe.all('payout').at(-1).id, 'paid'));
  const early = await sdk.payouts.create({ amount: 700, currency: 'eur' });
  expect(await books()).toEqual([7, 0]);
  stripe.settle((await sdk.payouts.reverse(early.id)).id, 'paid');
  await stripe.flush();
  stripe.balance = 0;
  expect(await refusal(sdk.payouts.create(euros(1, 'i-2')))).toBe(400);
  expect(await books()).toEqual([0, 0]);
  expect(stripe.all('payout').map(({ status }) => status)).toEqual(['failed', 'canceled', 'paid', 'paid']);
  await verified();
});

test('only a fresh, signed event of the right object, account and mode counts', async () => {
  const { stripe, sdk, books, procura, server, losing } = await served();
  const { id } = await sdk.payouts.create(euros(10, 'i-1'));
  await losing('request', () => sdk.payouts.create(euros(20, 'i-2')));
  const failed = stripe.settle(id, 'failed');
  const like = (fields, more) => ({ ...failed, data: { object: { ...failed.data.object, ...fields } }, ...more });
  const before = (await records(procura)).length;
  const seconds = Math.floor(Date.now() / 1000);

  const refused = await Promise.all([
    stripe.deliver(failed, { secret: 'whsec_other' }),
    stripe.deliver(failed, { timestamp: seconds - 400 }),
    stripe.deliver(failed, { timestamp: seconds + 400 }),
    stripe.deliver(failed, { url: `${server.url}/webhooks/other/bank` }),
    stripe.deliver(failed, { url: `${server.url}/webhooks/default/other` }),
    stripe.post(JSON.stringify(failed)),
    stripe.post(JSON.stringify(failed), { 'stripe-signature': `t=${seconds},v1=` }),
    stripe.deliver(like({ description: 'x'.repeat(600_000) })),
  ]);
  expect(refused.map(({ status }) => status)).toEqual([400, 400, 400, 400, 400, 400, 400, 413]);

  const lost = { id: 'po_foreign', amount: 2000, metadata: { invoice: 'i-2' } };
  for (const event of [
    like({}, { livemode: true }),
    like({}, { account: 'acct_other' }),
    like({ object: 'topup' }),
    like({ status: 'new_word' }),
    like({ ...lost, id: 'po_a' }, { account: 'acct_other' }),
    like({ ...lost, id: 'po_b', amount: 2001 }),
    like({ ...lost, id: 'po_c', status: 'paid' }, { type: 'payout.created', request: { idempotency_key: 'theirs' } }),
    { object: 'v2.core.event', type: 'v2.core.event_destination.ping' },
  ])
    expect(await stripe.deliver(event)).toEqual({ status: 200, text: '{"received":true}' });
  expect(await books()).toEqual([0, 30]);
  expect(await records(procura)).toHaveLength(before);
  await stripe.deliver(like({ ...lost, status: 'paid' }));
  await stripe.deliver(failed);
  expect(await books()).toEqual([20, 0]);
});

test('a lost reply is reconciled by an event or by a lookup, on its own account, and is never sent again', async () => {
  const { stripe, sdk, books, procura, losing, check, site, verified } = await served();
  await losing('reply', () => sdk.transfers.create({ amount: 100, currency: 'eur', destination: 'acct_1' }));
  await stripe.flush();
  expect(await books()).toEqual([1, 0]);

  const connected = { stripeAccount: 'acct_1' };
  await losing('reply', () => sdk.payouts.create({ amount: 200, currency: 'eur' }, connected));
  for (const invoice of ['a', 'b', 'c']) await sdk.payouts.create(euros(10, invoice), connected);
  await losing('request', () => sdk.payouts.create(euros(40, 'never')));
  stripe.settle(stripe.all('payout')[0].id, 'paid');
  stripe.settle(stripe.all('payout')[1].id, 'failed');
  const { json } = await site.cli(['holds', 'check', '--json']);
  expect(json.map(({ state }) => state)).toEqual(['committed', 'released', 'pending', 'pending', 'unknown']);
  expect(json[4].detail).toContain('may be on its way');
  expect(await books()).toEqual([3, 60]);

  stripe.showsEvents = false;
  await losing('reply', () => sdk.transfers.create(euros(5, 'i-9', { destination: 'acct_2' })));
  expect(await check()).toEqual(['pending', 'pending', 'unknown', 'committed']);
  expect(stripe.requests.filter(({ method }) => method === 'POST')).toHaveLength(6);
  expect((await records(procura)).filter(({ source }) => source === 'lookup').length).toBeGreaterThan(2);
  await verified();
});

test('a declaration of your own hears of a lost reply too, and a context names an account', async () => {
  const outcome = { field: 'status', reference: 'id', done: 'paid', pending: 'pending' };
  const money = { amount: 'amount', currency: 'currency', unit: 'minor' };
  const own = await served({ tools: { pay: { route: 'POST /v1/payouts', verbs: 'transact', money, outcome } } });
  await own.losing('reply', () => own.sdk.payouts.create(euros(1)));
  own.stripe.settle(own.stripe.all('payout')[0].id, 'paid');
  await own.stripe.flush();
  expect(await own.books()).toEqual([1, 0]);

  const { stripe, sdk, books } = await served();
  const { id } = await sdk.payouts.create(euros(2), { stripeContext: 'acct_platform/acct_1' });
  await stripe.deliver({ ...stripe.settle(id, 'failed'), account: 'acct_2' });
  await stripe.deliver({ ...stripe.settle(id, 'paid'), account: 'acct_1' });
  expect(await books()).toEqual([2, 0]);
});

test('the server asks by itself, under a business key that the operator chose', async () => {
  const overrides = { create_payout: { once: 'metadata.bill', outcome: { lookup_after: '20ms' } } };
  const { stripe, sdk, books, losing } = await served({ overrides, webhook: undefined });
  expect(await refusal(sdk.payouts.create(euros(1, 'i-1')))).toBe(400);
  await losing('reply', () => sdk.payouts.create(euros(1, undefined, { metadata: { bill: 'b-1' } })));
  stripe.settle(stripe.all('payout')[0].id, 'paid');
  await eventually(async () => expect(await books()).toEqual([1, 0]));
  expect(await refusal(sdk.payouts.create(euros(1, 'i-2', { metadata: { bill: 'b-1' } })))).toBe(409);
  expect(stripe.all('payout')).toHaveLength(1);
});

test('reversals and refunds go back to the budget that paid, and any other refund is spending', async () => {
  const { stripe, sdk, books, losing, check, verified } = await served();
  const transfer = await sdk.transfers.create(euros(100, 'i-1', { destination: 'acct_1' }));
  await sdk.transfers.createReversal(transfer.id, { amount: 1000 });
  await losing('reply', () => sdk.transfers.createReversal(transfer.id, { amount: 2000 }));
  expect(await books()).toEqual([90, 0]);
  expect(await check()).toEqual(['committed']);
  expect(await sdk.transfers.createReversal(transfer.id)).toMatchObject({ amount: 7000 });
  expect(await books()).toEqual([0, 0]);

  const card = { confirm: true, payment_method: 'pm_card_visa' };
  const own = await sdk.paymentIntents.create(euros(50, 'o-1', card));
  await sdk.refunds.create({ charge: own.latest_charge, amount: 2000 });
  expect(await books()).toEqual([30, 0]);
  const refundRest = () => sdk.refunds.create({ payment_intent: own.id }, { idempotencyKey: 'rest' });
  const rest = await refundRest();
  expect(await refundRest()).toEqual(rest);
  expect(await books()).toEqual([0, 0]);
  await stripe.deliver(stripe.settle(rest.id, 'failed'));
  expect(await books()).toEqual([30, 0]);

  const foreign = await stripeClient(stripe.url, STRIPE_KEY).paymentIntents.create(euros(2000, 'o-2', card));
  expect(await refusal(sdk.refunds.create({ payment_intent: foreign.id }))).toBe(403);
  expect(await refusal(sdk.refunds.create({ payment_intent: own.id, charge: foreign.latest_charge }))).toBe(400);
  expect(await refusal(sdk.refunds.create({ payment_intent: 'pi_none', amount: 1 }))).toBe(403);
  await stripe.deliver(stripe.settle((await sdk.payouts.create(euros(3, foreign.id))).id, 'paid'));
  await sdk.refunds.create({ payment_intent: foreign.id, amount: 200 });
  expect(await books()).toEqual([35, 0]);
  expect(stripe.all('refund')).toHaveLength(3);

  const declined = sdk.paymentIntents.create(euros(8, 'o-3', { ...card, payment_method: 'pm_card_chargeDeclined' }));
  await expect(declined).rejects.toMatchObject({ type: 'StripeCardError' });
  await sdk.paymentIntents.confirm(stripe.all('payment_intent').at(-1).id, { payment_method: 'pm_card_visa' });
  expect(await check()).toEqual(['committed']);
  expect(await books()).toEqual([43, 0]);
  await verified();
});

test("the profile counts in Stripe's units, names whoever is paid, and reads lists", async () => {
  const { stripe, sdk, procura, admin, server } = await served();
  await sdk.payouts.create({ amount: 100_000, currency: 'isk' });
  expect(await refusal(sdk.payouts.create({ amount: 100, currency: 'isk' }))).toBe(403);
  await procura.grants.issue(rootGrant({ authority_id: 'one', resources: ['mcp://bank/transfers/to/acct_1'] }));
  const { transfers } = stripeClient(server.url, await admin.token('one', 'bank'));
  for (const invoice of ['a', 'b', 'c']) await transfers.create(euros(1, invoice, { destination: 'acct_1' }));
  expect(await refusal(transfers.create(euros(1, 'd', { destination: 'acct_2' })))).toBe(403);
  expect(await refusal(transfers.create(euros(1, 'd', { destination: 'acct_1' }), { stripeAccount: 'acct_3' }))).toBe(
    403,
  );
  const listed = sdk.transfers.list({ created: { gte: 1 }, expand: ['data.destination'] });
  expect(await listed.autoPagingToArray({ limit: 10 })).toHaveLength(3);
  expect(stripe.all('transfer')).toHaveLength(3);
});

test("a tenant with an account of its own takes only its own secret's events", async () => {
  const files = {
    'tenants/own.yaml': { services: { bank: { webhook: { scheme: 'stripe', secret: 'whsec_own' } } } },
    'tenants/moved.yaml': { services: { bank: { api: 'http://localhost:1' } } },
    'tenants/unset.yaml': { services: { bank: { webhook: { scheme: 'stripe', secret: '${NO_SUCH_SECRET}' } } } },
  };
  const { stripe, sdk, books, server } = await served({}, { config: { tenants: 'tenants/*.yaml' }, files });
  const paid = stripe.settle((await sdk.payouts.create(euros(1, 'i-1'))).id, 'paid');
  const to = async (tenant, secret) =>
    (await stripe.deliver(paid, { secret, url: `${server.url}/webhooks/${tenant}/bank` })).status;
  const statuses = [
    to('own', 'whsec_own'),
    to('own'),
    to('moved'),
    to('none'),
    to('default', 'whsec_own'),
    to('unset'),
  ];
  expect(await Promise.all(statuses)).toEqual([200, 400, 400, 400, 400, 503]);
  expect(await books()).toEqual([0, 1]);
});
