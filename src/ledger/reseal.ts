import { byId, type Operation } from './books.ts';
import type { Table, Tables } from './rows/tables.ts';

/** The members of a row that are encrypted. */
export const sealedIn = (row: object): [string, string][] =>
  Object.entries(row).filter(([name, value]) => name.startsWith('sealed') && typeof value === 'string');

/** Encrypts them anew, in the rows as they are under the lock. */
export const resealRows = (
  table: Table,
  rows: readonly { id: string }[],
  reseal: (sealed: string) => string,
): Operation<void> => ({
  reads: rows.map(({ id }) => byId(table, id)),
  apply(books) {
    for (const row of rows.flatMap(({ id }) => books.get(table, id) ?? [])) {
      const members = sealedIn(row).map(([name, sealed]) => [name, reseal(sealed)]);
      books.put(table, { ...row, ...Object.fromEntries(members) } as Tables[Table]);
    }
  },
});
