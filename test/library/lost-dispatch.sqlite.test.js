import { expect, test } from 'vitest';
import { bodiesIn, commit, openStore } from '../store/support.js';
import { budget, ending, guarded, moneyOf } from '../support/guarded.js';

test('a payment whose mark of dispatch the store has lost is still spent, and is not made again', async () => {
  const { site, procura, pay, effects } = await guarded({ grant: { limits: budget('30.00') } });
  const loseTheMark = async () => {
    const store = await openStore(site);
    const row = { ...JSON.parse(await bodiesIn(store, 'default', 'reservations')), state: 'reserved' };
    const stored = { id: row.id, lookup: null, due: null, body: JSON.stringify(row) };
    await commit(store, { puts: [['reservations', stored]] }, 'default');
  };
  expect(await ending(pay({ invoice: 'i-1' }, {}, loseTheMark))).toBe('done');
  expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '0.00' });
  expect(await ending(pay({ invoice: 'i-1' }))).toBe('DUPLICATE_REQUEST');
  expect(effects).toHaveLength(1);
});
