import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PaymentList } from '../../src/evidence/payments/list.ts';
import { scopeOf } from '../../src/evidence/payments/scope.ts';
import { exportsSource } from '../../src/evidence/payments/sources.ts';
import { DELEGABLE, gate, guarded, PAY, PAY_BATCH } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';

const OUTCOME = { field: 'status', reference: 'id', done: ['paid'], pending: ['queued'], failed: ['refused'] };
const REFUND = { verbs: ['transact'], money: { ...PAY.money, refund: true }, outcome: OUTCOME };
const tools = {
  pay: { ...PAY, outcome: OUTCOME },
  pay_batch: { ...PAY_BATCH, outcome: OUTCOME },
  refund: REFUND,
  recall: { ...REFUND, money: { ...REFUND.money, payment: 'payout' } },
  think: { verbs: ['read'], uses: { USD: { most: { tokens: 0.000013 }, used: { tokens: 0.000013 } } } },
};

const ZONE = 'Europe/Berlin';
const budgetsAt = (rate) => [
  { amount: '900000.00', currency: 'EUR', per: 'day', time_zone: ZONE, rates: { USD: rate, JPY: '0.0061' } },
  { amount: '900000.00', currency: 'USD', per: 'day', time_zone: ZONE },
];
const dayOf = (ms) => new Date(ms).toLocaleDateString('sv', { timeZone: ZONE });
const cents = (amount = 0) => Math.round(Number(amount) * 100);

const reply = fc.constantFrom('paid', 'paid', 'queued', 'refused', 'lost', 'late');
const [pick, size] = [fc.nat(7), fc.integer({ min: 1, max: 5000 })];
const step = (kind, more) => fc.record({ kind: fc.constant(kind), ...more });
const move = fc.oneof(
  {
    weight: 4,
    arbitrary: step('pay', { reply, size, currency: fc.constantFrom('EUR', 'USD', 'JPY'), isChild: fc.boolean() }),
  },
  { weight: 2, arbitrary: step('batch', { reply, size }) },
  step('think', { reply, size }),
  { weight: 4, arbitrary: step('refund', { reply, pick, size: fc.integer({ min: 1, max: 4 }), byKey: fc.boolean() }) },
  { weight: 2, arbitrary: step('reconcile', { pick, verb: fc.constantFrom('commit', 'release') }) },
  { weight: 2, arbitrary: step('report', { pick, state: fc.constantFrom('done', 'failed', 'pending') }) },
  { weight: 2, arbitrary: step('answer', { pick, reply: fc.constantFrom('paid', 'refused') }) },
  { weight: 2, arbitrary: step('reverse', { pick, item: fc.constantFrom(0, 1, 2) }) },
  step('wait', { until: fc.constantFrom('an hour', 'the last moment', 'the next day') }),
);

test("whatever becomes of payments, a day's totals are its budgets', and each payment is in one day", async () => {
  // The clocks go forward in the second night.
  vi.useFakeTimers({ toFake: ['Date'], now: Date.parse('2027-03-26T12:00:00Z') });
  onTestFinished(() => vi.useRealTimers());
  const { procura, call, site } = await guarded({ tools, grant: null });
  const issue = async (id, rate, replaces) => {
    const fields = { authority_id: id, limits: { budgets: budgetsAt(rate) }, expires_at: '2030-01-01T00:00:00Z' };
    await procura.grants.issue(rootGrant({ ...fields, ...DELEGABLE }), { replaces });
    await procura.grants.delegate(id, { authority_id: `${id}-child`, actor: 'subagent:child' });
    return id;
  };
  let root = await issue('first', '0.9137');
  const [calls, late, days] = [[], [], new Set()];
  const recent = (list, back) => list.at(-1 - (back % Math.max(1, list.length)));

  async function send(tool, args, reply, parts = [], grant = root) {
    const [id, pause, cancel] = [`ref-${calls.length}`, gate(), new AbortController()];
    const act = async () => {
      if (reply === 'lost') throw new Error('lost');
      if (reply === 'late') late.push(pause) && queueMicrotask(() => cancel.abort());
      return { id, tokens: 777, status: reply === 'late' ? await pause.wait() : reply };
    };
    const { decisionId } = await call(tool, args, { grant, signal: cancel.signal }, act);
    calls.push({ tool: `bank/${tool}`, id, decisionId, parts });
  }

  const major = (minor, currency) => (currency === 'JPY' ? String(minor) : (minor / 100).toFixed(2));
  const key = (part) => ({ supplier: `s${calls.length}${part}`, invoice: `n${calls.length}${part}` });
  const MOVES = {
    pay({ reply, size, currency, isChild }) {
      const part = { ...key(''), currency, minor: size * 4 };
      const args = { ...key(''), currency, amount: major(part.minor, currency) };
      return send('pay', args, reply, [part], isChild ? `${root}-child` : root);
    },
    batch({ reply, size }) {
      const parts = ['a', 'b'].map((name, at) => ({ ...key(name), currency: 'EUR', minor: 4 * (size + at) }));
      const payments = parts.map(({ supplier, invoice, minor }) => ({
        payee: { id: supplier },
        invoice,
        cents: minor,
      }));
      return send('pay_batch', { payments }, reply, parts);
    },
    think: ({ reply, size }) => send('think', { tokens: size }, reply),
    refund({ reply, pick, size, byKey }) {
      const paid = recent(
        calls.filter(({ parts }) => parts.length > 0),
        pick,
      );
      if (!paid) return;
      const { supplier, invoice, currency, minor } = paid.parts.at(-1);
      const money = { currency, amount: major((minor / 4) * size, currency) };
      return byKey
        ? send('refund', { supplier, invoice, ...money }, reply)
        : send('recall', { payout: paid.id, ...money }, reply);
    },
    async reconcile({ pick, verb }) {
      const hold = recent(
        (await procura.holds.list()).sort((a, b) => order(a) - order(b)),
        pick,
      );
      if (hold) await procura.holds[verb](hold.holdId, { reason: 'checked' });
    },
    report({ pick, state }) {
      const { tool, decisionId } = recent(calls, pick) ?? {};
      return tool && procura.payments.report({ tool, decisionId, state, source: 'webhook' });
    },
    async answer({ pick, reply }) {
      late.splice(pick % Math.max(1, late.length), 1)[0]?.open(reply);
      // Commits are in order, so this one waits for the late reply's.
      await new Promise(setImmediate);
      await procura.actors.unblock('agent:nobody');
    },
    reverse: ({ pick, item }) =>
      procura.payments
        .reverse(recent(calls, pick)?.decisionId ?? 'none', {
          reason: 'returned',
          items: item && recent(calls, pick)?.parts.length > 1 ? [item] : 'all',
        })
        .catch(({ reasonCodes }) => expect(reasonCodes).toEqual(['PAYMENT_NOT_FOUND'])),
    async wait({ until }) {
      const midnightMs = Date.parse((await procura.grants.usage(root))[0].budgets[0].refillsAt);
      vi.setSystemTime({ 'an hour': Date.now() + 3_600_000, 'the last moment': midnightMs - 1 }[until] ?? midnightMs);
    },
  };
  const order = ({ decisionId }) => calls.findIndex((each) => each.decisionId === decisionId);

  async function compare(grant) {
    const today = dayOf(Date.now());
    days.add(today);
    const { totals, incomplete } = await procura.payments.totals({ since: today, until: today, grant });
    const listed = ['EUR', 'USD'].map((code) => {
      const { spent, held, heldEarlier } = totals.findLast(({ currency }) => currency === code) ?? {};
      return [cents(spent), cents(held) + cents(heldEarlier)];
    });
    const { budgets } = (await procura.grants.usage(grant)).at(-1);
    expect(listed).toEqual(budgets.map(({ spent, held }) => [cents(spent), cents(held)]));
    expect(incomplete).toEqual([]);
  }

  for (const [at, each] of fc.sample(move, { numRuns: 400, seed: 18 }).entries()) {
    if (at === 200) root = await issue('second', '0.9501', root);
    await MOVES[each.kind](each);
    if (at % 5 === 4 || each.kind === 'wait') await compare(at % 20 === 4 ? `${root}-child` : root);
    days.add(dayOf(Date.now()));
  }

  const all = await procura.payments.list();
  expect(new Set(all.payments.map(({ state }) => state)).size).toBe(7);
  expect((await records(procura)).filter(({ only }) => only).length).toBeGreaterThan(1);
  const daily = [];
  for (const day of days) daily.push(...(await procura.payments.list({ since: day, until: day })).payments);
  expect(daily).toEqual(all.payments);
  expect(daily).toHaveLength(calls.reduce((sum, { tool, parts }) => sum + parts.length + (tool === 'bank/think'), 0));

  await procura.evidence.export(site.path('export.jsonl'));
  const source = await exportsSource([site.path('export.jsonl')], await procura.evidence.key());
  const period = { since: [...days][2], until: [...days].at(-3), grant: root };
  const audited = new PaymentList(source, await scopeOf(source, period, Date.now()));
  const rows = [];
  for await (const { payments } of audited.payments()) rows.push(...payments);
  const stored = await procura.payments.list(period);
  const brief = ({ decisionId, state, spent, held }) => [decisionId, state, Number(spent), Number(held)];
  expect(rows.map(brief)).toEqual(stored.payments.map(brief));
  expect((await audited.summary()).totals.map(({ heldEarlier }) => Number(heldEarlier))).toEqual(
    stored.totals.map(({ heldEarlier }) => heldEarlier),
  );
});
