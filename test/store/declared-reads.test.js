import { expect, test } from 'vitest';
import { Books, byId } from '../../src/ledger/books.ts';
import { renew } from '../../src/ledger/renew.ts';
import { undeclared } from '../support/declared-reads.js';

const NONCE = { id: 'n', decisionId: 'd', dueAtMs: 1 };

test.each([
  ['by its id', (books) => books.get('nonces', 'n')],
  ['in a search', (books) => books.filter('nonces', () => true)[0]],
])('an operation that finds a row %s, which only its neighbour declared, fails its test', (_, apply) => {
  const reads = [byId('nonces', 'n')];
  const books = new Books('acme', reads, {
    nowMs: 0,
    nextSeq: 0,
    rows: [['nonces', { id: NONCE.id, body: JSON.stringify(NONCE) }]],
  });
  expect(books.run({ reads, apply })).toEqual(NONCE);
  expect(undeclared).toEqual([]);
  expect(books.run({ reads: [byId('nonces', 'other')], apply })).toEqual(NONCE);
  expect(undeclared.splice(0)).toEqual([expect.stringContaining('used the row n of nonces')]);
});

test('the renewal of a child that a failover has just lost is refused with a code', () => {
  const renewal = renew({ id: 'child', path: ['root', 'child'] }, {}, { by: 'human:ops', as: 'operator' });
  const books = new Books('acme', renewal.reads, { nowMs: 0, nextSeq: 0, rows: [] });
  expect(() => books.run(renewal)).toThrow(expect.objectContaining({ reasonCodes: ['STORE_UNAVAILABLE'] }));
});
