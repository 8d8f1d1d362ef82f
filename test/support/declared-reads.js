/**
 * Fails a test in which a ledger operation used a row that it did not declare. Outside tests such a row is often there,
 * because another operation of the same commit asked for it, so the mistake would show only when the operation ran alone.
 */
import { afterEach, expect } from 'vitest';
import { Books } from '../../src/ledger/books.ts';
import { lookupOf } from '../../src/ledger/rows/tables.ts';

/** What the running test's operations have used without declaring it. */
export const undeclared = [];

/** The operation that is running, and the rows that it has written. */
let running;

function gives({ by, key }, table, id, row) {
  if (by === 'id') return key === id;
  const lookup = row && lookupOf(table, row);
  if (by === 'lookup') return lookup === key;
  if (by === 'prefix') return lookup?.startsWith(key);
  return by === 'open' ? lookup !== undefined : row !== undefined;
}

function check(table, what, isGiven) {
  if (running && !running.reads.some((read) => read.table === table && isGiven(read)))
    undeclared.push(new Error(`an operation used ${what} of ${table}, and did not declare it`).stack);
}

function checkRow(table, id, row) {
  if (running?.ids.has(`${table} ${id}`) === false)
    check(table, `the row ${id}`, (read) => gives(read, table, id, row));
  running?.ids.add(`${table} ${id}`);
}

const real = Object.fromEntries(['run', 'get', 'find', 'filter', 'put'].map((name) => [name, Books.prototype[name]]));

Object.assign(Books.prototype, {
  run(operation) {
    const ids = operation.reads.filter(({ by }) => by === 'id').map(({ table, key }) => `${table} ${key}`);
    running = { reads: operation.reads, ids: new Set(ids) };
    try {
      return real.run.call(this, operation);
    } finally {
      running = undefined;
    }
  },
  get(table, id) {
    const row = real.get.call(this, table, id);
    checkRow(table, id, row);
    return row;
  },
  find(table, key) {
    check(table, `the key ${key}`, (read) =>
      read.by === 'prefix' ? key.startsWith(read.key) : read.key === key || !read.key,
    );
    return real.find.call(this, table, key);
  },
  filter(table, passes) {
    check(table, 'a search', () => true);
    const rows = real.filter.call(this, table, passes);
    for (const row of rows) checkRow(table, row.id, row);
    return rows;
  },
  put(table, row) {
    running?.ids.add(`${table} ${row.id}`);
    real.put.call(this, table, row);
  },
});

afterEach(() => expect(undeclared.splice(0)).toEqual([]));
