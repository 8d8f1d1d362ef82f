import { rmSync } from 'node:fs';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Releases } from '../../src/analysis/releases.ts';
import { policyOfText } from '../../src/core/policy/layers.ts';
import { signBundle } from '../../src/engine/releases/bundle.ts';
import { createSigningKey, readSigningKey } from '../../src/engine/releases/keys.ts';
import { RELEASE_READ } from '../../src/ledger/release.ts';
import { captureStderr } from '../support/guarded.js';
import { records } from '../support/project.js';
import { above, allowing, OPERATOR, signedBank } from './support.js';

const DENY = { default: 'deny' };

const refusedWith = (code) => ({ reasonCodes: [code] });

beforeEach(() => void captureStderr());

/** Stops the clock, so that a process looks at the store only when the test moves it or step 6 makes it. */
function stopClock() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  return (ms) => vi.setSystemTime(Date.now() + ms);
}

const write = (tenant, change) => tenant.commit({ reads: [], apply: change });

test('a bundle serves its tools or risk classes, widens, and is rolled back step by step', async () => {
  const { releases, sign, call, pay, procura } = await signedBank();
  const effects = async () => [(await call('balance')).effect, (await pay(10)).effect];
  expect(await pay(10)).toMatchObject({ ...refusedWith('POLICY_BUNDLE_MISSING'), policyDigest: null });
  const first = await sign(allowing());
  await expect(releases.release({ tools: ['bank/pay'] }, OPERATOR)).rejects.toMatchObject(
    refusedWith('RELEASE_NOT_ALLOWED'),
  );
  await releases.release({}, OPERATOR);

  const second = await sign(DENY);
  expect(await effects()).toEqual(['allow', 'allow']);
  await expect(releases.release({ tools: ['bank/pya'] }, OPERATOR)).rejects.toThrow('Did you mean "bank/pay"');
  await releases.release({ riskClasses: ['A2'] }, OPERATOR);
  expect([(await call('balance')).policyDigest, (await pay(10)).policyDigest]).toEqual([
    second.policyDigest,
    first.policyDigest,
  ]);
  await releases.release({ tools: ['bank/*'] }, OPERATOR);
  expect(await effects()).toEqual(['deny', 'deny']);

  const logged = await records(procura);
  await expect(releases.rollBack(OPERATOR, 2)).rejects.toMatchObject(refusedWith('RELEASE_NOT_ALLOWED'));
  expect(await releases.rollBack(OPERATOR, 3)).toMatchObject({ revision: 4 });
  expect(await effects()).toEqual(['deny', 'allow']);
  await releases.rollBack(OPERATOR);
  expect(await effects()).toEqual(['allow', 'allow']);
  await expect(releases.rollBack(OPERATOR)).rejects.toMatchObject(refusedWith('RELEASE_NOT_ALLOWED'));
  for (const version of [1, 2])
    await expect(releases.release({ version }, OPERATOR)).rejects.toMatchObject(refusedWith('POLICY_BUNDLE_STALE'));

  const log = await records(procura);
  expect(log.slice(0, logged.length)).toEqual(logged);
  expect(log.filter(({ revision }) => revision).map(({ type, by }) => `${type} ${by}`)).toEqual([
    ...Array(3).fill('policy.released os:operator'),
    ...Array(2).fill('policy.rolled_back os:operator'),
  ]);
});

test('no call is reserved under a release that was replaced, even before the process looks again', async () => {
  stopClock();
  const { ship, pay, ran } = await signedBank();
  await ship(allowing());
  await pay(10);
  await ship(DENY);
  expect(await pay(10)).toMatchObject(refusedWith('POLICY_DENIED'));
  expect(ran).toEqual(['pay']);
});

test('a shadow is recorded where it differs, and neither decides nor fails a call', async () => {
  const pass = stopClock();
  const { ship, pay, call, releases, tenant, ran } = await signedBank();
  await ship(allowing(above(1000)));
  const tainted = {
    name: 'tainted',
    verbs: ['transact'],
    when: '"private" in seen && money.amount < 50',
    effect: 'deny',
  };
  const broken = { name: 'broken', verbs: ['read'], when: 'args.absent > 1', effect: 'deny' };
  const { policyDigest } = await ship(allowing(tainted, broken), { shadow: true });

  expect(await pay(10)).not.toHaveProperty('shadow');
  expect(await pay(2000)).toMatchObject({ effect: 'deny', shadow: { version: 2, policyDigest, effect: 'allow' } });
  expect(await call('balance')).toMatchObject({ effect: 'allow', shadow: refusedWith('POLICY_ERROR') });
  expect(await pay(10)).toMatchObject({ effect: 'allow', shadow: { change: 'stricter', rules: ['tainted'] } });
  expect((await releases.status()).differences).toMatchObject([
    { kind: 'newly_allowed', tool: 'bank/pay', decisions: 1 },
    { tool: 'bank/balance', to: 'failure' },
    { tool: 'bank/pay', to: 'deny' },
  ]);

  await write(tenant, (books) => books.remove('bundles', '2'));
  pass(200);
  expect((await pay(10)).effect).toBe('allow');
  expect((await releases.status()).shadow.problem.code).toBe('POLICY_BUNDLE_MISSING');
  expect(ran).toEqual(['pay', 'balance', 'pay', 'pay']);
});

test("a shadow's differences outlast other releases and rollbacks, and take in no other shadow's", async () => {
  const { ship, pay, releases } = await signedBank();
  const differences = async () => (await releases.status()).differences.map(({ to, decisions }) => [to, decisions]);
  await ship(allowing());
  await ship(allowing(above(100)), { shadow: true });
  for (const amount of [101, 102, 103]) await pay(amount);
  await ship(allowing(), { tools: ['bank/balance'] });
  expect(await differences()).toEqual([['deny', 3]]);

  await ship(DENY, { shadow: true });
  await pay(1);
  expect(await differences()).toEqual([['deny', 1]]);
  await releases.rollBack(OPERATOR);
  await pay(104);
  expect(await differences()).toEqual([['deny', 4]]);
});

test('the status gives the rates before and after the latest release', async () => {
  const { ship, pay, call, releases } = await signedBank();
  await ship(allowing(above(1000)));
  for (const amount of [1, 2, 3, 2000]) await pay(amount);
  await ship(allowing(above(1), { name: 'broken', verbs: ['read'], when: 'args.absent > 1', effect: 'deny' }));
  for (const amount of [1, 2, 3]) await pay(amount);
  await call('balance');
  expect(await releases.status()).toMatchObject({
    revision: 2,
    serving: [{ version: 2, problem: undefined }],
    before: { decisions: 4, denialRate: 0.25, failureRate: 0 },
    after: { decisions: 4, denialRate: 0.5, failureRate: 0.25 },
  });
});

test('a missing, altered, untrusted or older bundle or release refuses calls, each with its code', async () => {
  const pass = stopClock();
  const { site, tenant, key, ship, pay, ran } = await signedBank();
  await ship(allowing());
  const [olderRelease] = await tenant.rows(RELEASE_READ);
  await ship(allowing(above(1000)));
  const [release] = await tenant.rows(RELEASE_READ);
  const [older, bundle] = [await tenant.row('bundles', '1'), await tenant.row('bundles', '2')];
  createSigningKey(site.path('other.key'));
  const contents = {
    tenant: 'default',
    version: 2,
    expiresAtMs: Date.now() + 60_000,
    policy: policyOfText('{"default":"allow"}'),
  };
  const asBundle = (jws) => (books) => books.put('bundles', { ...bundle, jws });

  const cases = [
    ['MISSING', (books) => books.remove('bundles', '2')],
    ['MISSING', (books) => books.remove('releases', release.id)],
    ['INVALID', asBundle(bundle.jws.split('.').with(1, older.jws.split('.')[1]).join('.'))],
    ['INVALID', asBundle(await signBundle({ ...contents, tenant: 'other' }, key))],
    ['INVALID', asBundle(await signBundle(contents, key))],
    ['INVALID', (books) => books.put('releases', { ...olderRelease, revision: 3 })],
    ['UNTRUSTED', asBundle(await signBundle(contents, readSigningKey(site.path('other.key'))))],
    ['STALE', asBundle(older.jws)],
    ['STALE', (books) => books.put('releases', olderRelease)],
  ];
  for (const [code, change] of cases) {
    await write(tenant, (books) => [books.put('bundles', bundle), books.put('releases', release)]);
    pass(200);
    expect(await pay(2000)).toMatchObject(refusedWith('POLICY_DENIED'));
    await write(tenant, change);
    pass(200);
    expect(await pay(2000)).toMatchObject(refusedWith(`POLICY_BUNDLE_${code}`));
  }
  expect(await pay(2000, await site.open())).toMatchObject(refusedWith('POLICY_BUNDLE_STALE'));
  await expect(new Releases(tenant).release({ shadow: true }, OPERATOR)).rejects.toMatchObject(
    refusedWith('RELEASE_NOT_ALLOWED'),
  );
  expect(ran).toEqual([]);

  // A machine that has seen no later release finds one in the log.
  rmSync(site.path('.procura/releases'), { recursive: true });
  expect(await pay(2000, await site.open())).toMatchObject(refusedWith('POLICY_BUNDLE_STALE'));

  await ship(allowing(above(1000)));
  expect(await pay(2000)).toMatchObject(refusedWith('POLICY_DENIED'));
});

test('an expired bundle refuses calls, is renewed without a review, and is not rolled back to', async () => {
  const pass = stopClock();
  const { ship, pay, trySigning, releases } = await signedBank();
  await ship(allowing(), { signing: { validForMs: 60_000 } });
  expect((await pay(10)).effect).toBe('allow');
  pass(61_000);
  expect(await pay(10)).toMatchObject(refusedWith('POLICY_BUNDLE_EXPIRED'));
  expect(await trySigning(allowing())).toMatchObject({ version: 2 });
  await releases.release({}, OPERATOR);
  expect((await pay(10)).effect).toBe('allow');
  await expect(releases.rollBack(OPERATOR)).rejects.toMatchObject(refusedWith('POLICY_BUNDLE_EXPIRED'));
});
