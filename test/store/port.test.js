import { describe, expect, test } from 'vitest';
import { TABLES } from '../../src/ledger/rows/tables.ts';
import { Journal } from '../../src/store/journal.ts';
import { DUE_BATCH, NO_CHANGES } from '../../src/store/rows.ts';
import { eventually } from '../support/guarded.js';
import { sql } from '../support/postgres.js';
import { project } from '../support/project.js';
import { linesIn, newStore, openStore, PATIENT_MS, STORES, commit as write } from './support.js';

const put = (table, id, fields) => [table, { id, lookup: null, due: null, body: id, ...fields }];
const bodies = async (journal, read, tenant = 'a') =>
  Array.from(await journal.read(tenant, [read]), ([, { body }]) => body).sort();

const AWKWARD = [
  ...[
    "'; DROP TABLE keys; --",
    '"',
    '\\',
    '\\u0000',
    '\\x00',
    '$1',
    '?',
    '%_',
    'NULL',
    '{a,"b"}',
    ',',
    ' a ',
    'a',
    'A',
  ],
  ...['1', '01', '1.0', '\u00e9', 'e\u0301', '𝔭💸', '\uffff', '語'.repeat(256)],
];

const FOLDS = { 'the journal': undefined, 'the tables': { bytes: 0, rows: 0 } };

describe.each(STORES.flatMap((kind) => Object.keys(FOLDS).map((where) => [kind, where])))(
  'on %s, with rows in %s',
  (kind, where) => {
    async function fresh() {
      const [site, url] = [project(), newStore(kind)];
      const another = async () => new Journal(await openStore(site, url), FOLDS[where]);
      const store = await openStore(site, url);
      return { store, journal: new Journal(store, FOLDS[where]), another, url };
    }

    test('every table keeps, replaces and removes rows', async () => {
      const { journal } = await fresh();
      await write(journal, { puts: TABLES.flatMap((table) => [put(table, 'kept'), put(table, 'gone')]) });
      await write(journal, {
        puts: TABLES.map((table) => put(table, 'kept', { body: table })),
        removals: TABLES.flatMap((table) => ['gone', 'never there'].map((id) => [table, id])),
      });
      const reads = TABLES.map((table) => ({ table, by: 'all' }));
      expect((await journal.read('a', reads)).map(([table, { body }]) => [table, body]).sort()).toEqual(
        TABLES.map((table) => [table, table]).sort(),
      );
    });

    test('rows are found by id and by second key, until that is taken away', async () => {
      const { journal } = await fresh();
      const table = 'approvals';
      const puts = Object.entries({ 1: 'x', 2: 'x', 3: 'y', 4: null }).map(([id, lookup]) =>
        put(table, id, { lookup }),
      );
      await write(journal, { puts });
      expect(await bodies(journal, { table, by: 'id', key: '4' })).toEqual(['4']);
      expect(await bodies(journal, { table, by: 'id', key: 'x' })).toEqual([]);
      expect(await bodies(journal, { table, by: 'lookup', key: 'x' })).toEqual(['1', '2']);
      await write(journal, { puts: [put(table, '1')] });
      expect(await bodies(journal, { table, by: 'open' })).toEqual(['2', '3']);
    });

    test('a read of what is due gives one batch of the oldest', async () => {
      const { journal } = await fresh();
      const past = Array.from({ length: DUE_BATCH + 1 }, (_, due) => put('nonces', `n${due}`, { due })).reverse();
      await write(journal, { puts: [...past, put('nonces', 'later', { due: 2 ** 50 }), put('nonces', 'never')] });
      const first = await bodies(journal, { table: 'nonces', by: 'due' });
      expect(first).toHaveLength(DUE_BATCH);
      await write(journal, { removals: first.map((id) => ['nonces', id]) });
      expect(await bodies(journal, { table: 'nonces', by: 'due' })).toEqual([`n${DUE_BATCH}`]);
    });

    test('awkward text comes back as it went in, and no two keys are taken for one', async () => {
      const { store, journal } = await fresh();
      const bodyOf = (text) => JSON.stringify({ text, more: '\0\n\r\u2028\ud800' });
      const records = AWKWARD.map(bodyOf);
      await write(journal, { puts: AWKWARD.map((id) => put('keys', id, { lookup: id, body: bodyOf(id) })), records });
      for (const key of AWKWARD) {
        for (const by of ['id', 'lookup'])
          expect(await bodies(journal, { table: 'keys', by, key })).toEqual([bodyOf(key)]);
      }
      expect(await linesIn(store, 'a', 0, 100)).toEqual(records);
      await write(journal, { removals: AWKWARD.slice(1).map((id) => ['keys', id]) });
      expect(await bodies(journal, { table: 'keys', by: 'all' })).toEqual([records[0]]);
    });

    test('tenants share no row and no numbering', async () => {
      const { store, journal } = await fresh();
      for (const tenant of ['a', 'A']) {
        await write(
          journal,
          { puts: [put('keys', 'k', { lookup: 'k', due: 1, body: tenant })], records: [tenant] },
          tenant,
        );
      }
      await write(journal, { removals: [['keys', 'k']] }, 'b');
      for (const tenant of ['a', 'A']) {
        for (const by of ['id', 'lookup', 'open', 'all', 'due']) {
          const read = { table: 'keys', by, ...(['id', 'lookup'].includes(by) && { key: 'k' }) };
          expect(await bodies(journal, read, tenant)).toEqual([tenant]);
        }
        expect(await linesIn(store, tenant, 0, 1)).toEqual([tenant]);
        expect(await linesIn(store, tenant, 1, 2)).toEqual([]);
      }
    });

    test('a transaction that fails part of the way changes nothing, and is not in doubt', async () => {
      const { store, journal } = await fresh();
      await write(journal, { puts: [put('keys', 'old')] });
      const puts = [put('keys', 'new'), put('nonces', 'broken\0')];
      const failure = { reasonCodes: ['STORE_UNAVAILABLE'], inDoubt: false };
      await expect(write(journal, { puts, removals: [['keys', 'old']], records: ['x'] })).rejects.toMatchObject(
        failure,
      );
      await expect(write(journal, { puts: puts.slice(0, 1), records: [Symbol.iterator] })).rejects.toMatchObject(
        failure,
      );
      const throwing = () => {
        throw new Error('a bug');
      };
      await expect(journal.transact({ tenant: 'a', reads: [], timeoutMs: PATIENT_MS }, throwing)).rejects.toMatchObject(
        failure,
      );
      await write(journal, { records: ['next'] });
      expect(await bodies(journal, { table: 'keys', by: 'all' })).toEqual(['old']);
      expect(await linesIn(store, 'a', 0, 9)).toEqual(['next']);
    });

    test("a tenant's transactions have one order, that of its evidence, and a reader sees none in part", async () => {
      const { store, journal, another, url } = await fresh();
      // The lock must work whatever the database's defaults are.
      if (url) {
        const name = new URL(url).pathname.slice(1);
        await sql(url, `ALTER DATABASE ${name} SET default_transaction_isolation = 'repeatable read'`);
      }
      const writers = [await another(), await another()];
      const reads = ['accounts', 'keys'].map((table) => ({ table, by: 'id', key: 'count' }));
      const increment = ({ rows, nextSeq }) => {
        const count = Number([...rows][0]?.[1].body ?? 0);
        const puts = reads.map(({ table }) => put(table, 'count', { body: String(count + 1) }));
        return { ...NO_CHANGES, puts, records: [`${count} ${nextSeq}`] };
      };
      const turns = [...Array(60).keys()];
      await Promise.all(
        turns.map(async (turn) => {
          await writers[turn % 2].transact({ tenant: 'a', reads, timeoutMs: PATIENT_MS }, increment);
          const [[, one], [, other]] = await journal.read('a', reads);
          expect(one.body).toBe(other.body);
        }),
      );
      expect(await linesIn(store, 'a', 0, 100)).toEqual(turns.map((turn) => `${turn} ${turn}`));
      expect(await linesIn(store, 'a', 9, 11)).toEqual(['9 9', '10 10']);
    });
  },
);

describe.each(STORES)('on %s', (kind) => {
  async function fresh() {
    const [site, url] = [project(), newStore(kind)];
    return { store: await openStore(site, url), another: () => openStore(site, url) };
  }

  test('the first value of a setting stays', async () => {
    const { store, another } = await fresh();
    const other = await another();
    expect(await store.setting('colour')).toBeUndefined();
    const [one, two] = await Promise.all([store.setting('colour', 'red'), other.setting('colour', 'blue')]);
    expect([two, await other.setting('colour', 'green')]).toEqual([one, one]);
  });

  test('a process is present until it closes its store, which then refuses work', async () => {
    const { store, another } = await fresh();
    const other = await another();
    const ids = [await store.register(), await other.register()];
    expect(await store.departed([...ids, 'stranger'])).toEqual(['stranger']);
    await other.close();
    await eventually(() => store.departed(ids)).toEqual([ids[1]]);
    expect(other.isClosed).toBe(true);
    await expect(write(other, {})).rejects.toMatchObject({ reasonCodes: ['STORE_UNAVAILABLE'] });
  });
});
