import { once } from 'node:events';
import { renameSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Committer } from '../../src/deployment/committer.ts';
import { Journal } from '../../src/store/journal.ts';
import { StoreError } from '../../src/store/store.ts';
import { captureStderr, ending, eventually, moneyOf, refusalOf, statesOf } from '../support/guarded.js';
import { hasPostgres, sql, startCluster } from '../support/postgres.js';
import { project, records } from '../support/project.js';
import { bankOn, changed, newDatabase, openSqlite, openStore, PATIENT_MS, proxied } from './support.js';

const PASSWORD = 'marker-password';

/** Pays once, fails the store, sees calls refused, mends it, and sees the same process pay again. */
async function survives(store, { fail, mend }) {
  const stderr = captureStderr();
  const { site, procura, pay, effects } = await bankOn(store, { timeout: '1500ms' });
  expect(await ending(pay())).toBe('done');
  await fail(site);
  const outcomes = await Promise.all([pay({ invoice: 'again' }), pay(), pay()]);
  expect(outcomes).toMatchObject(Array(3).fill({ status: 'unavailable', reasonCodes: ['STORE_UNAVAILABLE'] }));
  expect(effects).toHaveLength(1);
  for (const { decisionId } of outcomes) expect(stderr()).toMatch(new RegExp(`not recorded: .*${decisionId}`));
  expect(stderr() + JSON.stringify(outcomes)).not.toContain(PASSWORD);

  await mend(site);
  await eventually(() => ending(pay({ invoice: 'again' }))).toBe('done');
  expect(effects).toHaveLength(2);
  await eventually(() => moneyOf(procura)).toMatchObject({ spent: '20.00', held: '0.00' });
}

describe('SQLite', () => {
  test('locked by another program', () => {
    let db;
    return survives(undefined, {
      fail: (site) => {
        db = openSqlite(site).exec('BEGIN IMMEDIATE');
      },
      mend: () => db.exec('ROLLBACK'),
    });
  });

  test('moved away and back', () =>
    survives(undefined, {
      fail: ({ path }) => renameSync(path('.procura'), path('away')),
      mend: ({ path }) => renameSync(path('away'), path('.procura')),
    }));

  test('removed and made anew: the old process neither writes to the old file nor reports from it', async () => {
    captureStderr();
    const { site, procura, pay, effects } = await bankOn(undefined);
    rmSync(site.path('.procura'), { recursive: true });
    await site.open();
    expect(await ending(pay())).toBe('STORE_UNAVAILABLE');
    expect((await refusalOf(procura.grants.usage('root'))).message).toMatch(/was removed or replaced/);
    expect(effects).toEqual([]);
  });
});

describe.skipIf(!hasPostgres)('PostgreSQL', () => {
  test('crashed, with nothing lost even where commits are asynchronous by default', async () => {
    const cluster = await startCluster({ synchronous_commit: 'off', wal_writer_delay: '10s' });
    onTestFinished(cluster.stop);
    await survives(changed(cluster.url, { password: PASSWORD }), { fail: cluster.crash, mend: cluster.start });
  });

  test('behind a black hole', async () => {
    const { proxy, url } = await proxied(changed(newDatabase(), { password: PASSWORD }));
    await survives(url, { fail: proxy.blackhole, mend: proxy.restore });
  });

  test('behind a black hole, a process can still close, and a command gives up', async () => {
    const { proxy, url } = await proxied(changed(newDatabase(), { password: PASSWORD }));
    const { site, procura, pay } = await bankOn(url, { timeout: '1500ms' });
    expect(await ending(pay())).toBe('done');
    proxy.blackhole();
    await procura.close();
    const { code, stdout, stderr, json } = await site.cli(['holds', 'list', '--json']);
    expect([code, json.reasonCodes]).toEqual([1, ['STORE_UNAVAILABLE']]);
    expect(stdout + stderr).not.toContain(PASSWORD);
  });

  test('cut connections cost no call, and the process makes itself present again', async () => {
    const direct = newDatabase();
    const { proxy, url } = await proxied(direct);
    const { pay } = await bankOn(url);
    const presence = () =>
      sql(
        direct,
        `SELECT pid, backend_xmin FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND datname = current_database()`,
      );
    expect(await ending(pay())).toBe('done');
    const [{ pid }] = await presence();
    proxy.cutAll();
    expect(await ending(pay())).toBe('done');
    // With a snapshot, its open transaction would hold back vacuum.
    await eventually(presence).toEqual([{ pid: expect.toSatisfy((each) => each !== pid), backend_xmin: null }]);
  });

  describe.each(['before', 'after'])('a connection that is cut %s the commit', (when) => {
    async function bank() {
      captureStderr();
      const { proxy, url } = await proxied(newDatabase());
      return { proxy, ...(await bankOn(url)) };
    }

    test('of a reservation sends nothing, and frees the money, the nonce and the key', async () => {
      const { proxy, procura, pay, effects } = await bank();
      const whole = () => pay({ invoice: 'i', amount: '100.00' }, { nonce: 'n' });
      const cut = proxy.cutAtCommit(when);
      const { decisionId, reasonCodes } = await whole();
      expect([await cut, reasonCodes, effects]).toEqual([true, ['STORE_UNAVAILABLE'], []]);
      await eventually(() => statesOf(procura, decisionId)).toEqual(when === 'after' ? ['dispatched', 'released'] : []);
      expect([await ending(whole()), await ending(whole())]).toEqual(['done', 'REPLAY_DETECTED,DUPLICATE_REQUEST']);
      expect(effects).toHaveLength(1);
      expect(await moneyOf(procura)).toMatchObject({ spent: '100.00', held: '0.00' });
    });

    test('of a settlement spends the money once', async () => {
      const { proxy, procura, pay, effects } = await bank();
      let cut;
      const { decisionId, status } = await pay({ invoice: 'i' }, {}, () => {
        cut = proxy.cutAtCommit(when);
      });
      expect([await cut, status]).toEqual([true, 'done']);
      expect(await ending(pay({ invoice: 'i' }))).toBe('DUPLICATE_REQUEST');
      await eventually(() => statesOf(procura, decisionId)).toEqual(['dispatched', 'committed']);
      expect(effects).toHaveLength(1);
      expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '0.00' });
    });
  });

  test("a pooler's report that it lost the server does not pass for a refusal of the commit", async () => {
    captureStderr();
    const { proxy, url } = await proxied(newDatabase());
    const { procura, pay, effects } = await bankOn(await pooled(url));
    proxy.cutAtCommit('after');
    expect(await ending(pay())).toBe('STORE_UNAVAILABLE');
    await eventually(() => moneyOf(procura)).toMatchObject({ spent: '0.00', held: '0.00' });
    expect((await records(procura)).filter(({ type }) => type === 'decision')).toHaveLength(1);
    expect(effects).toEqual([]);
  });
});

/** Stands in for PgBouncer, which answers the oldest open statement with an error of its own when the server goes away. */
async function pooled(url) {
  const fields = Buffer.from('SFATAL\0C08P01\0Mserver conn crashed?\0\0');
  const farewell = Buffer.concat([Buffer.from([0x45, 0, 0, 0, fields.length + 4]), fields]);
  const listener = createServer((client) => {
    const server = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
    client.on('error', () => {}).on('close', () => server.destroy());
    client.pipe(server).pipe(client, { end: false });
    server.on('close', () => client.end(farewell));
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => listener.close());
  return changed(url, { port: listener.address().port });
}

test('the queue of a stalled store is bounded, and is served when the store comes back', async () => {
  const site = project();
  const committer = new Committer(new Journal(await openStore(site)), 'a', PATIENT_MS);
  const db = openSqlite(site).exec('BEGIN IMMEDIATE');
  const operation = { reads: [], apply: () => 'ran' };
  const results = Array.from({ length: 20_001 }, () => committer.run(operation).catch(({ message }) => message));
  expect(await results.pop()).toMatch(/too many operations are waiting/);
  db.exec('ROLLBACK');
  expect(new Set(await Promise.all(results))).toEqual(new Set(['ran']));
});

test('what waits behind a failed batch is refused with it, and is not in doubt', async () => {
  let tries = 0;
  const transact = async ({ timeoutMs }) => {
    tries++;
    await sleep(timeoutMs);
    throw new StoreError('it did not answer in time', true);
  };
  const committer = new Committer({ transact }, 'a', 500);
  const errors = await Promise.all(Array.from({ length: 1000 }, () => refusalOf(committer.run({ reads: [] }))));
  expect([tries, errors[0].inDoubt, errors.at(-1).inDoubt]).toEqual([1, true, false]);
});
