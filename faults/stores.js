/** Each store: how the processes reach it, and how it can fail. A fault resolves to false if it hit nothing. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { sql, startCluster } from '../test/support/postgres.js';
import { startProxy } from '../test/support/proxy.js';

const COMMIT_WITHIN_MS = 5000;

async function sqlite(state) {
  async function holdWriteLock({ forMs }) {
    const database = new Database(join(state, 'procura.db'), { timeout: 0 });
    try {
      while (!database.inTransaction) {
        try {
          database.exec('BEGIN IMMEDIATE');
        } catch (error) {
          if (!error.code.startsWith('SQLITE_BUSY')) throw error;
          await sleep(1);
        }
      }
      await sleep(forMs);
    } finally {
      database.close();
    }
  }
  const probe = new Database(':memory:');
  const version = `SQLite ${probe.prepare('SELECT sqlite_version()').pluck().get()}`;
  probe.close();
  return { version, urls: [], faults: { 'hold-write-lock': holdWriteLock }, stop() {} };
}

async function postgres(_state, replicas) {
  const cluster = await startCluster();
  const url = await cluster.createDatabase();
  const proxies = await Promise.all(Array.from({ length: replicas }, () => startProxy(cluster.port)));
  const cutAtCommit =
    (when) =>
    async ({ index }) => {
      const timer = setTimeout(proxies[index].restore, COMMIT_WITHIN_MS);
      const hasCut = await proxies[index].cutAtCommit(when);
      clearTimeout(timer);
      return hasCut;
    };
  return {
    version: `PostgreSQL ${(await sql(url, 'SHOW server_version'))[0].server_version.split(' ')[0]}`,
    url,
    urls: proxies.map(({ port }) => url.replace(`:${cluster.port}/`, `:${port}/`)),
    faults: {
      async 'crash-database'() {
        await cluster.crash();
        await cluster.start();
      },
      'cut-before-commit': cutAtCommit('before'),
      'cut-after-commit': cutAtCommit('after'),
      async 'black-hole'({ index, forMs }) {
        proxies[index].blackhole();
        await sleep(forMs);
        proxies[index].restore();
      },
      // The others take it for dead and reconcile its calls. Then it wakes, and goes on with them.
      'pause-and-cut': ({ index, replica, forMs }) =>
        replica.pause(() => {
          proxies[index].cutAll();
          return sleep(forMs);
        }),
    },
    async stop() {
      await Promise.all(proxies.map((proxy) => proxy.close()));
      await cluster.stop();
    },
  };
}

export const STORES = { sqlite, postgres };
