import { afterEach, describe, expect, test, vi } from 'vitest';
import { DAY_MS, HOUR_MS } from '../../src/util/time.ts';
import { ASK, budget, codeOf, ending, moneyOf } from '../support/guarded.js';
import { hasPostgres } from '../support/postgres.js';
import { inHours, records, rootGrant } from '../support/project.js';
import { bankOn, bodiesIn, linesIn, movableClock, newDatabase, newStore, openStore, STORES } from './support.js';

const stepWallClock = (ms) => vi.setSystemTime(Date.now() + ms);

afterEach(() => vi.useRealTimers());

describe.skipIf(!hasPostgres).each([
  ['ahead', DAY_MS],
  ['behind', -DAY_MS],
])('a replica whose clock is a day %s', (_, errorMs) => {
  /** Sets the project up by the true time, and then opens it by the wrong one. */
  async function skewed(options) {
    const url = newDatabase();
    const pass = await movableClock(url);
    const bank = await bankOn(url, options);
    await bank.procura.grants.issue(rootGrant({ authority_id: 'later', not_before: inHours(2) }));
    stepWallClock(errorMs);
    return { ...(await bank.worker()), pass };
  }

  test("starts and ends grants by the store's clock", async () => {
    const { pay, pass } = await skewed();
    const both = async () => [await ending(pay()), await ending(pay({}, { grant: 'later' }))];
    expect(await both()).toEqual(['done', 'GRANT_NOT_YET_VALID']);
    await pass(3 * HOUR_MS);
    expect(await both()).toEqual(['done', 'done']);
    await pass(6 * HOUR_MS);
    expect(await both()).toEqual(['GRANT_EXPIRED', 'GRANT_EXPIRED']);
  });

  test('neither frees a rolling budget early nor dates its spending back', async () => {
    const { procura, pay, pass } = await skewed({ grant: { limits: budget('10.00', '2h') } });
    expect([await ending(pay()), await ending(pay())]).toEqual(['done', 'BUDGET_EXCEEDED']);
    vi.useRealTimers();
    expect(await ending(pay())).toBe('BUDGET_EXCEEDED');
    stepWallClock(errorMs);
    expect(await moneyOf(procura)).toMatchObject({ remaining: '0.00' });
    await pass(3 * HOUR_MS);
    expect(await ending(pay())).toBe('done');
  });

  test("lets an approval last its time by the store's clock", async () => {
    const { procura, pay, pass } = await skewed({ rules: [{ ...ASK, approval: { ttl: '1h' } }] });
    for (const invoice of ['soon', 'late']) await procura.approvals.approve((await pay({ invoice })).approvalId);
    expect(await ending(pay({ invoice: 'soon' }))).toBe('done');
    await pass(2 * HOUR_MS);
    expect(await ending(pay({ invoice: 'late' }))).toBe('APPROVAL_REQUIRED');
  });

  test("gives rules and evidence the store's time", async () => {
    const [from, to] = [inHours(-1), inHours(1)];
    const rule = { name: 'hours', unless: `now > timestamp("${from}") && now < timestamp("${to}")`, effect: 'deny' };
    const { procura, pay, pass } = await skewed({ rules: [rule] });
    expect(await ending(pay())).toBe('done');
    expect((await records(procura)).filter(({ time }) => time < from || time > to)).toEqual([]);
    await pass(2 * HOUR_MS);
    expect(await ending(pay())).toBe('POLICY_DENIED');
  });
});

test.each(STORES)('%s drops old nonces and approvals, and keeps evidence, business keys and holds', async (kind) => {
  const url = newStore(kind);
  const pass = url ? await movableClock(url) : stepWallClock;
  const { site, procura, pay } = await bankOn(url, {
    rules: [{ ...ASK, when: 'args.invoice == "asked"' }],
    grant: { expires_at: inHours(24 * 100) },
  });
  const store = await openStore(site, url);
  const count = async (table) => (await bodiesIn(store, 'default', table)).length;
  /** A process prunes when it starts. */
  const countsAfter = async (days) => {
    await pass(days * DAY_MS);
    await site.open();
    return { nonces: await count('nonces'), approvals: await count('approvals'), keys: await count('keys') };
  };
  await pay({ invoice: 'paid' }, { nonce: 'n' });
  await pay({ invoice: 'held' }, {}, () => Promise.reject(new Error('no reply')));
  const { approvalId } = await pay({ invoice: 'asked' });
  const evidence = await linesIn(store, 'default', 0, 100);

  expect(await countsAfter(6)).toEqual({ nonces: 1, approvals: 1, keys: 2 });
  expect(await procura.approvals.show(approvalId)).toMatchObject({ status: 'expired' });
  expect(await countsAfter(2)).toEqual({ nonces: 0, approvals: 1, keys: 2 });
  expect(await countsAfter(30)).toEqual({ nonces: 0, approvals: 0, keys: 2 });
  expect(await codeOf(procura.approvals.show(approvalId))).toBe('APPROVAL_NOT_FOUND');
  expect(await linesIn(store, 'default', 0, evidence.length)).toEqual(evidence);
  expect(await procura.holds.list()).toMatchObject([{ args: { invoice: 'held' } }]);
  expect(await ending(pay({ invoice: 'paid' }))).toBe('DUPLICATE_REQUEST');
});
