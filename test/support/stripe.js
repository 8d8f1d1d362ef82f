import Stripe from 'stripe';
import { provider } from './provider.js';

export const STRIPE_KEY = 'sk_test_standin';
export const STRIPE_SECRET = 'whsec_standin';

const PREFIXES = {
  payout: 'po',
  transfer: 'tr',
  transfer_reversal: 'trr',
  payment_intent: 'pi',
  charge: 'ch',
  refund: 're',
};
const DECLINED = 'pm_card_chargeDeclined';

const now = () => Math.floor(Date.now() / 1000);
const error = (status, type, message) => [status, { error: { type, message } }];
const listOf = (data, url, has_more = false) => ({ object: 'list', data, has_more, url });

function formOf(body) {
  const form = { metadata: {} };
  for (const [name, value] of new URLSearchParams(body)) {
    const [, key] = /^metadata\[(.+)\]$/.exec(name) ?? [];
    if (key) form.metadata[key] = value;
    else form[name] = name === 'amount' ? Number(value) : value;
  }
  return form;
}

/**
 * A stand-in for Stripe that keeps its books. Events wait in `events` until `deliver` signs and sends one, or `flush` all
 * that are new. `settle(id, status)` is the bank's word on a payout, and gives its event.
 */
export async function startStripe({ pageSize = 100 } = {}) {
  const objects = new Map();
  const accounts = new Map();
  const events = [];
  let flushed = 0;

  function emit(type, object, request) {
    const account = accounts.get(object.id);
    const idempotency_key = request?.headers['idempotency-key'] ?? null;
    events.push({
      ...{
        id: `evt_${events.length + 1}`,
        object: 'event',
        type,
        created: now(),
        livemode: false,
        pending_webhooks: 1,
      },
      ...(account && { account }),
      data: { object: structuredClone(object) },
      request: { id: request ? `req_${events.length + 1}` : null, idempotency_key },
    });
    return events.at(-1);
  }

  function make(object, request, fields) {
    const made = { id: `${PREFIXES[object]}_${objects.size + 1}`, object, created: now(), ...fields };
    objects.set(made.id, made);
    accounts.set(made.id, request.headers['stripe-account']);
    if (object !== 'transfer_reversal' && object !== 'charge') emit(`${object}.created`, made, request);
    return made;
  }

  function change(object, status, request) {
    object.status = status;
    return emit(
      `${object.object}.${object.object === 'refund' && status !== 'failed' ? 'updated' : status}`,
      object,
      request,
    );
  }

  const payout = (request, fields) =>
    make('payout', request, {
      ...{ status: 'pending', arrival_date: now(), automatic: false, livemode: false, method: 'standard' },
      ...{ reconciliation_status: 'not_applicable', source_type: 'card', type: 'bank_account', ...fields },
    });

  function confirm(intent, { payment_method }, request) {
    if (payment_method === DECLINED) return error(402, 'card_error', 'Your card was declined.');
    const { id, amount, currency } = intent;
    intent.latest_charge = make('charge', request, {
      ...{ amount, currency, payment_intent: id, amount_captured: amount, amount_refunded: 0, status: 'succeeded' },
      ...{
        captured: true,
        paid: true,
        refunded: false,
        disputed: false,
        livemode: false,
        billing_details: {},
        metadata: {},
      },
    }).id;
    change(intent, 'succeeded', request);
    return [200, intent];
  }

  const cancel = (request, _, found) => {
    if (['paid', 'succeeded', 'failed'].includes(found.status)) return error(400, 'invalid_request_error', 'Too late.');
    change(found, 'canceled', request);
    return [200, found];
  };

  const POST = {
    payouts: (request, { amount, currency, destination = 'ba_default', metadata }) =>
      amount > stripe.balance
        ? error(400, 'invalid_request_error', 'You have insufficient funds.')
        : [200, payout(request, { amount, currency, destination, metadata })],
    'payouts/cancel': cancel,
    'payouts/reverse': (request, { metadata }, { id, amount, currency }) => [
      200,
      payout(request, { amount: -amount, currency, original_payout: id, metadata }),
    ],
    transfers: (request, { amount, currency, destination, metadata }) => [
      200,
      make('transfer', request, {
        ...{ amount, currency, destination, metadata, amount_reversed: 0, reversed: false, livemode: false },
        reversals: listOf([], '/v1/transfers/reversals'),
      }),
    ],
    'transfers/reversals'(request, form, transfer) {
      const { amount = transfer.amount - transfer.amount_reversed, metadata } = form;
      const { id, currency } = transfer;
      const reversal = make('transfer_reversal', request, { amount, currency, metadata, transfer: id });
      transfer.amount_reversed += amount;
      transfer.reversed = transfer.amount_reversed === transfer.amount;
      transfer.reversals.data.unshift(reversal);
      emit('transfer.reversed', transfer, request);
      return [200, reversal];
    },
    payment_intents(request, form) {
      const { amount, currency, metadata } = form;
      const intent = make('payment_intent', request, {
        ...{ amount, currency, metadata, status: 'requires_payment_method', latest_charge: null, livemode: false },
        ...{ capture_method: 'automatic', confirmation_method: 'automatic', payment_method_types: ['card'] },
      });
      return form.confirm === 'true' ? confirm(intent, form, request) : [200, intent];
    },
    'payment_intents/confirm': (request, form, intent) => confirm(intent, form, request),
    'payment_intents/cancel': cancel,
    refunds(request, form) {
      const charge = objects.get(form.charge ?? objects.get(form.payment_intent).latest_charge);
      const { id, currency, payment_intent } = charge;
      const { amount = charge.amount_captured - charge.amount_refunded, metadata } = form;
      charge.amount_refunded += amount;
      return [
        200,
        make('refund', request, { amount, currency, metadata, charge: id, payment_intent, status: 'succeeded' }),
      ];
    },
  };

  function list(kind, { path, query, headers }) {
    const all = kind === 'events' ? events : [...objects.values()].filter(({ object }) => `${object}s` === kind);
    const shown = all
      .filter((each) => (kind === 'events' ? each.account : accounts.get(each.id)) === headers['stripe-account'])
      .filter((each) => ['type', 'destination'].every((name) => !query.has(name) || each[name] === query.get(name)))
      .filter(({ created }) => created >= Number(query.get('created[gte]')))
      .toReversed();
    const rest = shown.slice(shown.findIndex(({ id }) => id === query.get('starting_after')) + 1);
    const size = Math.min(Number(query.get('limit') ?? 10), pageSize);
    return [200, listOf(rest.slice(0, size), path, rest.length > size)];
  }

  const stripe = await provider((request) => {
    const { method, path, query, headers, body } = request;
    if (headers.authorization !== `Bearer ${STRIPE_KEY}`)
      return error(401, 'invalid_request_error', 'Invalid API Key.');
    const [kind, id, action] = path.split('/').slice(2);
    if (kind === 'events' && !stripe.showsEvents)
      return error(403, 'invalid_request_error', 'The key lacks a permission.');
    const found = accounts.get(id) === headers['stripe-account'] ? objects.get(id) : undefined;
    const missing = error(404, 'invalid_request_error', 'No such object.');
    if (id && `${found?.object}s` !== kind) return missing;
    if (method === 'POST') return POST[id ? `${kind}/${action}` : kind]?.(request, formOf(body), found) ?? missing;
    if (!id) return list(kind, request);
    const expanded = query.getAll('expand[]').map((name) => [name, objects.get(found[name]) ?? null]);
    return [200, { ...found, ...Object.fromEntries(expanded) }];
  });

  return Object.assign(stripe, {
    balance: Infinity,
    showsEvents: true,
    events,
    all: (kind) => [...objects.values()].filter(({ object }) => object === kind),
    settle: (id, status) => change(objects.get(id), status),
    deliver(event, { secret = STRIPE_SECRET, timestamp, url } = {}) {
      const payload = JSON.stringify(event, null, 2);
      const signature = Stripe.webhooks.generateTestHeaderString({ payload, secret, timestamp });
      return stripe.post(payload, { 'stripe-signature': signature }, url);
    },
    async flush() {
      while (flushed < events.length) {
        const { status } = await stripe.deliver(events[flushed++]);
        if (status !== 200) throw new Error(`an event was answered with ${status}`);
      }
    },
  });
}

/** Stripe's own SDK, with only its address and its key changed. */
export function stripeClient(url, key, options) {
  const { hostname: host, port } = new URL(url);
  return new Stripe(key, { host, port, protocol: 'http', maxNetworkRetries: 0, telemetry: false, ...options });
}
