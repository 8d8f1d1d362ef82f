import { copyFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { Journal } from '../../src/store/journal.ts';
import { NO_CHANGES } from '../../src/store/rows.ts';
import { SqliteStore } from '../../src/store/sqlite/sqlite.ts';
import { ending, eventually, moneyOf, statesOf } from '../support/guarded.js';
import { sql } from '../support/postgres.js';
import { project } from '../support/project.js';
import { bankOn, commit, newStore, openSqlite, openStore, PATIENT_MS, STORES } from './support.js';

const table = 'keys';
const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
const ids = fc.constantFrom(...'abcdefghij', '\uffff', '💸');
const limit = fc.option(fc.integer({ min: 1, max: 4 }), { nil: undefined });
const reads = fc.oneof(
  fc.record({ by: fc.constant('id'), key: ids }),
  fc.record({ by: fc.constant('lookup'), key: fc.constantFrom('xa', 'yb') }),
  fc.record({ by: fc.constant('prefix'), key: fc.constantFrom('', 'x'), limit }),
  fc.record({ by: fc.constant('after'), key: fc.oneof(fc.constant(''), ids), limit }),
  fc.record({ by: fc.constantFrom('open', 'all', 'due') }),
);
const changes = fc.uniqueArray(
  fc.record({
    id: ids,
    isRemoved: fc.boolean(),
    group: fc.constantFrom(null, 'x', 'y'),
    due: fc.constantFrom(null, 1, 2 ** 50),
  }),
  { selector: ({ id }) => id, maxLength: 6 },
);
const steps = fc.array(fc.record({ who: fc.nat(2), read: reads, isLocked: fc.boolean(), changes }), {
  minLength: 30,
  maxLength: 40,
});

/** What a read gives of these rows, by the plainest reading of its terms. */
function expected(rows, { by, key, limit }) {
  const passes = {
    id: ({ id }) => id === key,
    lookup: ({ lookup }) => lookup === key,
    prefix: ({ lookup }) => lookup?.startsWith(key),
    after: ({ id }) => byBytes(id, key) > 0,
    open: ({ lookup }) => lookup !== null,
    all: () => true,
    due: ({ due }) => due === 1,
  }[by];
  const column = by === 'prefix' ? 'lookup' : 'id';
  const found = [...rows.values()].filter(passes).sort((a, b) => byBytes(a[column], b[column]));
  return found.slice(0, limit).map(({ body }) => body);
}

const row = (id, body) => [table, { id, lookup: null, due: null, body }];
const bodyOf = async (journal, key) => (await journal.read('a', [{ table, by: 'id', key }]))[0]?.[1].body;

describe.each(STORES)('the journal on %s', (kind) => {
  test('gives three processes, which fold at different sizes, what one plain table would', async () => {
    const [site, url] = [project(), newStore(kind)];
    const journals = [];
    for (const rows of [6, 11, 4096]) journals.push(new Journal(await openStore(site, url), { bytes: 2 ** 20, rows }));
    let count = 0;
    const property = fc.asyncProperty(steps, async (all) => {
      const [tenant, model] = [`t${count++}`, new Map()];
      for (const { who, read, isLocked, changes } of all) {
        const wanted = expected(model, read);
        const asked = [{ table, ...read }];
        let found = isLocked ? undefined : await journals[who].read(tenant, asked);
        const puts = changes
          .filter(({ isRemoved }) => !isRemoved)
          .map(({ id, group, due }) => [
            table,
            { id, lookup: group && group + id.replace(/[^a-z]+/, (c) => c.length), due, body: `${id} ${count++}` },
          ]);
        const removals = changes.filter(({ isRemoved }) => isRemoved).map(({ id }) => [table, id]);
        await journals[who].transact({ tenant, reads: isLocked ? asked : [], timeoutMs: PATIENT_MS }, ({ rows }) => {
          if (isLocked) found = rows;
          return { ...NO_CHANGES, puts, removals };
        });
        const bodies = found.map(([, { body }]) => body);
        const isOrdered = read.by === 'prefix' || read.by === 'after';
        expect(isOrdered ? bodies : bodies.sort()).toEqual(isOrdered ? wanted : wanted.sort());
        for (const [, id] of removals) model.delete(id);
        for (const [, each] of puts) model.set(each.id, each);
      }
    });
    await fc.assert(property, { seed: 17, numRuns: 15 });
  });

  test('forgets what it knew of a history that was lost, though another of the same length took its place', async () => {
    const [site, url] = [project(), newStore(kind)];
    const store = await openStore(site, url);
    const journal = new Journal(store);
    await commit(journal, { puts: [row('k', 'first')] });
    await commit(journal, { puts: [row('k', 'lost'), row('only', 'lost')] });
    if (url) await sql(url, 'DELETE FROM procura.journal WHERE position = 2');
    else openSqlite(site).exec('DELETE FROM journal WHERE position = 2');
    await commit(store, { puts: [row('k', 'true')] });
    expect([await bodyOf(journal, 'k'), await bodyOf(journal, 'only')]).toEqual(['true', undefined]);
  });

  test('is empty after a fold, and never grows past its limit', async () => {
    const [site, url] = [project(), newStore(kind)];
    const journal = new Journal(await openStore(site, url), { bytes: 1000, rows: 4096 });
    const query = 'SELECT sum(length(body)) AS bytes FROM';
    const size = async () =>
      Number(
        (url ? await sql(url, `${query} procura.journal`) : openSqlite(site).prepare(`${query} journal`).all())[0]
          .bytes,
      );
    for (let turn = 0; turn < 30; turn++) {
      await commit(journal, { puts: [row('k', String(turn).repeat(100))] });
      expect(await size()).toBeLessThan(1300);
    }
    await journal.fold('a', PATIENT_MS);
    expect(await size()).toBe('[]'.length);
    expect(await bodyOf(journal, 'k')).toBe('29'.repeat(100));
  });
});

describe('on SQLite', () => {
  /** Holds back every flush until the test lets it go. */
  function slowDisk() {
    const { flush } = SqliteStore.prototype;
    const disk = { waiting: 0 };
    const isLetGo = new Promise((resolve) => {
      disk.letGo = resolve;
    });
    const spy = vi.spyOn(SqliteStore.prototype, 'flush').mockImplementation(async function () {
      disk.waiting++;
      await isLetGo;
      spy.mockRestore();
      return flush.call(this);
    });
    return disk;
  }

  test('no call leaves, and no revocation returns, before its commit is flushed', async () => {
    const { procura, pay, effects } = await bankOn();
    const disk = slowDisk();
    const paying = pay();
    await eventually(() => disk.waiting).toBe(1);
    const returned = vi.fn();
    const revoking = procura.grants.revoke('root').then(returned);
    await eventually(() => disk.waiting).toBe(2);
    expect([effects, returned.mock.calls]).toEqual([[], []]);
    disk.letGo();
    expect(await ending(paying)).toBe('done');
    await revoking;
  });

  test('a power cut that takes the settlement of a paid call leaves a hold', async () => {
    const { site, pay } = await bankOn();
    const files = ['procura.db', 'procura.db-wal', 'procura.db.witness'];
    const after = project();
    let disk;
    const { decisionId } = await pay({ invoice: 'i-1' }, {}, () => {
      disk = slowDisk();
      after.write('.procura/.gitignore', '');
      for (const file of files.slice(0, 2)) copyFileSync(site.path('.procura', file), after.path('.procura', file));
    });
    // The caller has its answer, and the disk has none of the settlement.
    for (const file of ['procura.yaml', 'policy.yaml', `.procura/${files[2]}`, '.procura/keys/secret.key']) {
      after.write(file, '');
      copyFileSync(site.path(file), after.path(file));
    }
    disk.letGo();
    const procura = await after.open();
    expect(await statesOf(procura, decisionId)).toEqual(['dispatched', 'unknown']);
    expect(await moneyOf(procura)).toMatchObject({ held: '10.00', spent: '0.00' });
    const again = procura.guard('bank/pay', () => 'paid twice');
    const args = { supplier: 's-1', invoice: 'i-1', amount: '10.00', currency: 'EUR' };
    expect(await ending(again(args, { grant: 'root' }))).toBe('DUPLICATE_REQUEST');
  });
});
