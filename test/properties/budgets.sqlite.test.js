import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { spentAfter, UNUSED, withSpent } from '../../src/ledger/meter.ts';
import { budget, DELEGABLE, guarded, PAY } from '../support/guarded.js';
import { rootGrant } from '../support/project.js';

const sum = (payments) => payments.reduce((total, { amount }) => total + amount, 0);

test('money never leaves a window early, and at most a hundredth of the longest window late', () => {
  const moves = fc.array(fc.tuple(fc.oneof(fc.nat(20), fc.nat(3000)), fc.integer({ min: 1, max: 99 })), {
    maxLength: 150,
    size: 'max',
  });
  const property = fc.property(fc.subarray([300, 1000, 7001]), moves, (windows, steps) => {
    const payments = [];
    let meter = UNUSED;
    let now = 1e6;
    const within = (ms) => sum(payments.filter(({ at }) => at > now - ms));
    for (const [wait, amount] of steps) {
      now += wait;
      for (const ms of [...windows, Infinity]) {
        const counted = Number(spentAfter(meter, now - ms));
        if (counted < within(ms) || counted > within(ms * 1.01 + 1)) return false;
      }
      meter = withSpent(meter, amount, { windowsMs: windows }, now);
      payments.push({ at: now, amount });
    }
    return true;
  });
  expect(fc.check(property, { seed: 4, numRuns: 300 }).counterexample).toBeNull();
});

test('across a tree, a payment runs just when spent plus held stays within every limit', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const { procura, pay } = await guarded({ grant: null, tools: { pay: { ...PAY, errors: { 'no-effect': [400] } } } });
  const MINUTE = 60_000;
  const LIMITS = { root: [100, 10], a: [60, 10], aa: [40, Infinity], b: [100, 10] };
  const CHAINS = { root: ['root'], a: ['root', 'a'], aa: ['root', 'a', 'aa'], b: ['root', 'b'] };
  const move = fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({
        grant: fc.constantFrom(...Object.keys(CHAINS)),
        amount: fc.integer({ min: 1, max: 45 }),
        status: fc.constantFrom(200, 200, 400, 500),
      }),
    },
    { weight: 1, arbitrary: fc.record({ minutes: fc.integer({ min: 1, max: 10 }) }) },
    { weight: 1, arbitrary: fc.record({ reconcile: fc.constantFrom('commit', 'release') }) },
  );
  let trees = 0;

  const property = fc.asyncProperty(fc.array(move, { minLength: 25, maxLength: 25 }), async (moves) => {
    const tree = ++trees;
    for (const [name, [amount, minutes]] of Object.entries(LIMITS)) {
      const draft = {
        ...DELEGABLE,
        authority_id: name + tree,
        actor: name,
        limits: budget(amount, minutes < Infinity ? `${minutes}m` : undefined),
      };
      const parent = CHAINS[name].at(-2);
      await (parent
        ? procura.grants.delegate(parent + tree, { ...draft, delegation: { redelegation: true } })
        : procura.grants.issue(rootGrant(draft)));
    }
    // A hold has no time yet, so it is in every window.
    let payments = [];
    const used = (name) =>
      sum(
        payments.filter(
          ({ grant, at = Infinity }) => CHAINS[grant].includes(name) && at > Date.now() - LIMITS[name][1] * MINUTE,
        ),
      );

    for (const { minutes, reconcile, grant, amount, status } of moves) {
      const hold = payments.find(({ at }) => at === undefined);
      if (minutes) vi.setSystemTime(Date.now() + minutes * MINUTE);
      if (reconcile && hold) {
        await procura.holds[reconcile](hold.id, { reason: 'checked' });
        hold.at = Date.now();
        if (reconcile === 'release') payments = payments.filter((each) => each !== hold);
      }
      if (!grant) continue;
      const fits = CHAINS[grant].every((name) => used(name) + amount <= LIMITS[name][0]);
      let ran = false;
      const { decisionId } = await pay({ amount }, { grant: grant + tree }, () => {
        ran = true;
        if (status !== 200) throw Object.assign(new Error('refused'), { status });
      });
      expect(ran).toBe(fits);
      if (ran && status !== 400)
        payments.push({ id: decisionId, grant, amount, at: status === 200 ? Date.now() : undefined });
    }
  });
  await fc.assert(property, { seed: 5, numRuns: 30 });
});
