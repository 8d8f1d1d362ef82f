/** What a PostgreSQL server's own settings and answers may do to a commit. */
import { describe, expect, onTestFinished, test } from 'vitest';
import { lockKey } from '../../src/store/postgres/statements.ts';
import { eventually } from '../support/guarded.js';
import { hasPostgres, sql, startCluster } from '../support/postgres.js';
import { project } from '../support/project.js';
import { commit, newDatabase, openStore } from './support.js';

const append = (store) => commit(store, { records: ['{}'] });
const configure = (url, setting) => sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET ${setting}`);

describe.skipIf(!hasPostgres)('a commit', () => {
  test("waits for its tenant's lock beyond the database's lock_timeout", async () => {
    const url = newDatabase();
    await (await openStore(project(), url)).close();
    await configure(url, "lock_timeout = '1ms'");
    const store = await openStore(project(), url);
    const holder = sql(url, `SELECT pg_advisory_xact_lock(${lockKey('tenant', 'a')}), pg_sleep(1.5)`);
    const asleep = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
    await Promise.race([holder, eventually(() => sql(url, asleep)).toHaveLength(1)]);
    await append(store);
    await holder;
    expect(await store.logSize('a')).toBe(1);
  });

  test('that a read-only server refuses is not in doubt', async () => {
    const url = newDatabase();
    await (await openStore(project(), url)).close();
    await configure(url, 'default_transaction_read_only = on');
    await expect(append(await openStore(project(), url))).rejects.toMatchObject({ inDoubt: false });
  });

  test.each([
    ['serialization_failure', false],
    ['statement_completion_unknown', true],
  ])('that meets a %s is in doubt: %s', async (condition, inDoubt) => {
    const url = newDatabase();
    const store = await openStore(project(), url);
    await sql(
      url,
      `CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ${condition}; END';
      CREATE TRIGGER fail BEFORE INSERT ON procura.evidence EXECUTE FUNCTION fail()`,
    );
    await expect(append(store)).rejects.toMatchObject({ inDoubt });
  });

  test('whose wait for a synchronous standby is cancelled is in doubt', async () => {
    const cluster = await startCluster({ fsync: 'off', synchronous_standby_names: 'absent' });
    onTestFinished(cluster.stop);
    await (await openStore(project(), `${cluster.url}?options=-c synchronous_commit=local`)).close();
    const ended = append(await openStore(project(), cluster.url)).catch((error) => error);
    const cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    await eventually(() => sql(cluster.url, cancel)).toHaveLength(1);
    expect(await ended).toMatchObject({ inDoubt: true, message: expect.stringContaining('no synchronous standby') });
  });
});
