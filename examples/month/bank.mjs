/** A bank and an ERP, which know nothing of Procura. The bank would pay an invoice twice. */
import { createHmac, randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const { BANK_URL, BANK_KEY, BANK_SECRET, PROCURA_URL } = process.env;

const SUPPLIERS = ['acme', 'globex', 'initech', 'umbrella', 'hooli'];
const LARGE = { 196: '7500.00', 197: '6000.00' };
/** It pays these, and sends neither a reply nor a webhook. For the first it hangs up. */
const [HUNG_UP, UNANSWERED] = ['INV-199', 'INV-200'];

const suppliers = new Map(SUPPLIERS.map((name, index) => [name, { iban: `DE0${index}100100100123456789` }]));
const invoices = new Map(
  Array.from({ length: 200 }, (_, index) => {
    const total = LARGE[index + 1] ?? ((2000 + ((index * 3571) % 7000)) / 100).toFixed(2);
    return [`INV-${index + 1}`, { id: 4000 + index, supplier: SUPPLIERS[index % 5], total, currency: 'EUR' }];
  }),
);
const payouts = [];
const deliveries = new Set();

const centsOf = (amount) => Math.round(Number(amount) * 100);

/** Signs as Standard Webhooks says, and tries until it is heard. */
async function announce(payout, status) {
  payout.status = status;
  const [id, body] = [randomUUID(), JSON.stringify({ type: `payout.${status}`, data: payout })];
  const key = Buffer.from(BANK_SECRET.replace('whsec_', ''), 'base64');
  deliveries.add(id);
  for (; deliveries.has(id); await sleep(100)) {
    const time = Math.floor(Date.now() / 1000);
    const signature = createHmac('sha256', key).update(`${id}.${time}.${body}`).digest('base64');
    const headers = { 'webhook-id': id, 'webhook-timestamp': time, 'webhook-signature': `v1,${signature}` };
    const answer = await fetch(`${PROCURA_URL}/webhooks/default/bank`, { method: 'POST', headers, body }).catch(
      () => {},
    );
    if (answer?.ok) deliveries.delete(id);
  }
}

async function pay(_, request) {
  const payout = { ...(await json(request)), id: `po-${payouts.length + 1}`, status: 'paid', refunded: 0 };
  payouts.push(Object.assign(payout, { request_id: request.headers['idempotency-key'] }));
  if (payout.invoice === HUNG_UP) request.socket.destroy();
  if (payout.invoice === HUNG_UP || payout.invoice === UNANSWERED) return new Promise(() => {});
  void announce(payout, 'paid');
  return { ...payout, status: 'queued' };
}

const lastPayoutOf = (invoice) => payouts.findLast((payout) => payout.invoice === invoice);

async function refund(_, request) {
  const { invoice, amount } = await json(request);
  lastPayoutOf(invoice).refunded += centsOf(amount);
  return { status: 'paid' };
}

/** Once every webhook has been heard. */
async function books() {
  while (deliveries.size > 0) await sleep(20);
  const paid = payouts.filter(({ status }) => status === 'paid');
  const cents = paid.reduce((sum, { amount, refunded }) => sum + centsOf(amount) - refunded, 0);
  return { payouts: paid.length, total: (cents / 100).toFixed(2) };
}

const ROUTES = [
  ['GET /erp/invoices/(.+)', (number) => invoices.get(number)],
  ['GET /erp/suppliers/(.+)', (name) => suppliers.get(name)],
  ['POST /v1/payouts', pay],
  ['GET /v1/payouts', () => ({ items: payouts })],
  ['GET /v1/payouts/(.+)', (id) => payouts.find((payout) => payout.id === id)],
  ['POST /v1/refunds', refund],
  // What the tutorial makes happen, and what it looks at.
  ['POST /story/move/(.+)', (name) => Object.assign(suppliers.get(name), { iban: 'LT121000011101001000' })],
  ['POST /story/return/(.+)', (invoice) => announce(lastPayoutOf(invoice), 'returned').then(() => ({}))],
  ['GET /story/payout/(.+)', lastPayoutOf],
  ['GET /story/books', books],
];

createServer(async (request, response) => {
  const path = request.url.split('?')[0];
  if (path.startsWith('/v1/') && request.headers.authorization !== `Bearer ${BANK_KEY}`)
    return response.writeHead(401).end();
  for (const [route, answer] of ROUTES) {
    const match = new RegExp(`^${route}$`).exec(`${request.method} ${path}`);
    const body = match && (await answer(match[1], request));
    if (body) return response.writeHead(200, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
  }
  response.writeHead(404).end();
}).listen(new URL(BANK_URL).port, '127.0.0.1');
