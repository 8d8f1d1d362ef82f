import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { post } from '../../src/ledger/accounts.ts';
import { byId } from '../../src/ledger/books.ts';
import { keepPayment } from '../../src/ledger/payments.ts';
import { budget, captureStderr, codeOf, DELEGABLE, ending, guarded, moneyOf } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';

const lose = () => Promise.reject(new Error('no answer'));

/** Under `root` and its `child`, 10.00 is spent and 10.00 is on hold. `change` commits an operation on their rows. */
async function withHold() {
  const world = await guarded({ grant: { limits: budget('100.00'), ...DELEGABLE } });
  const { procura, pay, site } = world;
  await procura.grants.delegate('root', { authority_id: 'child', actor: { type: 'agent', id: 'agent:child' } });
  await pay({}, { grant: 'child' });
  const { decisionId } = await pay({}, { grant: 'child' }, lose);
  const tenant = await openTenant(loadConfig(site.path('procura.yaml')));
  onTestFinished(() => tenant.store.close());
  const reads = [
    byId('reservations', decisionId),
    ...['root', 'child'].flatMap((id) => [byId('accounts', id), byId('standings', id)]),
  ];
  const change = (apply, isUrgent = false) =>
    tenant.commit({ reads, isUrgent, apply: (books) => apply(books, books.get('reservations', decisionId)) });
  return { ...world, change, rows: () => tenant.rows(...reads) };
}

function meter(books, id, change) {
  const account = books.need('accounts', id);
  books.put('accounts', { ...account, meters: { EUR: { ...account.meters.EUR, ...change } } });
}

function close(books, hold, holds = 0) {
  books.remove('reservations', hold.id);
  books.put('accounts', { ...books.need('accounts', 'root'), holds });
}

const MISTAKES = {
  'money is freed, and its hold stays': (books, hold) => post(books, hold, { held: -1 }),
  'a hold goes, and its money stays': close,
  'money is spent, and no payment is kept': (books, hold) => {
    close(books, hold);
    post(books, hold, { held: -1, spends: true });
  },
  'a payment is made of a hold that stays': (books, hold) => {
    post(books, hold, { spends: true });
    keepPayment(books, hold);
  },
  'a parent is left out': (books, hold) => {
    close(books, hold);
    keepPayment(books, hold);
    post(books, { ...hold, accounts: ['child'] }, { held: -1, spends: true });
  },
  'a parent spends what its child frees': (books, hold) => {
    close(books, hold);
    post(books, { ...hold, accounts: ['root'] }, { held: -1, spends: true });
    post(books, { ...hold, accounts: ['child'] }, { held: -1 });
  },
  'money is spent twice': (books, hold) => {
    close(books, hold);
    keepPayment(books, hold);
    post(books, hold, { held: -1, spends: true });
    post(books, hold, { spends: true });
  },
  'a hold goes, and still counts as one': (books, hold) => {
    close(books, hold, 1);
    post(books, hold, { held: -1 });
  },
  'spending falls': (books) => meter(books, 'child', { spent: [] }),
  'an account is removed': (books) => books.remove('accounts', 'child'),
  'a call is counted with no reservation': (books, hold) => post(books, hold, { calls: 1 }),
  'a reservation takes no money': (books, hold) => books.put('reservations', { ...hold, id: 'x', state: 'reserved' }),
  'a hold changes its amount': (books, hold) =>
    books.put('reservations', { ...hold, money: [{ currency: 'EUR', minor: 1 }] }),
  'a hold is dispatched again': (books, hold) => books.put('reservations', { ...hold, state: 'dispatched' }),
  'a revoked grant comes back': (books) =>
    books.put('standings', { ...books.need('standings', 'child'), state: 'active' }),
};

test('an operation that breaks an invariant is refused, and nothing of it is kept', async () => {
  const { procura, change, rows } = await withHold();
  await procura.grants.revoke('child');
  const before = [await rows(), await records(procura)];
  for (const [mistake, apply] of Object.entries(MISTAKES)) {
    const recorded = (books, hold) => {
      books.record({ type: 'store.resumed' });
      apply(books, hold);
    };
    expect(await codeOf(change(recorded)), mistake).toBe('LEDGER_INCONSISTENT');
  }
  expect([await rows(), await records(procura)]).toEqual(before);

  await change((books, hold) => {
    close(books, hold);
    post(books, hold, { held: -1, spends: true });
    keepPayment(books, hold);
  });
  expect(await moneyOf(procura)).toMatchObject({ spent: '20.00', held: '0.00' });
});

test('a damaged account stops the calls under its grant, and neither other calls nor the end of authority', async () => {
  const { procura, pay, change, effects, worker } = await withHold();
  const stderr = captureStderr();
  await change((books, hold) => {
    meter(books, 'root', { held: '0', spent: [] });
    books.put('reservations', { ...hold, state: 'reserved', expiresAtMs: 0 });
  }, true);

  const refused = await pay({}, { grant: 'child' });
  expect(refused).toMatchObject({ status: 'unavailable', reasonCodes: ['LEDGER_INCONSISTENT'] });
  expect((await records(procura)).at(-1)).toMatchObject({ decisionId: refused.decisionId, effect: 'deny' });
  expect(effects).toHaveLength(2);

  const restarted = await worker();
  expect(stderr()).toContain('root would hold less than no EUR');
  await restarted.procura.grants.issue(rootGrant({ authority_id: 'other' }));
  expect(await ending(pay({}, { grant: 'other' }))).toBe('done');
  expect((await restarted.procura.grants.revoke('root')).grants).toEqual(['root', 'child']);
});
