import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import Database from 'better-sqlite3';
import { inject, onTestFinished } from 'vitest';
import { Journal } from '../../src/store/journal.ts';
import { PostgresStore } from '../../src/store/postgres/postgres.ts';
import { NO_CHANGES } from '../../src/store/rows.ts';
import { SqliteStore } from '../../src/store/sqlite/sqlite.ts';
import { budget, guarded } from '../support/guarded.js';
import { createDatabase, hasPostgres, sql } from '../support/postgres.js';
import { ROOT } from '../support/project.js';
import { startProxy } from '../support/proxy.js';

export const STORES = hasPostgres ? ['SQLite', 'PostgreSQL'] : ['SQLite'];

export const PATIENT_MS = 30_000;

export const newDatabase = () => createDatabase(inject('cluster'));

/** The configuration's `store` for a new, empty one of this kind. */
export const newStore = (kind) => (kind === 'PostgreSQL' ? newDatabase() : undefined);

export const changed = (url, parts) => Object.assign(new URL(url), parts).href;

/** Opens the port itself, on the database at `url` or else on the project's SQLite file. */
export async function openStore(site, url, timeoutMs = PATIENT_MS) {
  const store = await (url ? PostgresStore.open(url, timeoutMs) : SqliteStore.open(site.path('.procura'), timeoutMs));
  onTestFinished(() => store.close());
  return store;
}

export const linesIn = async (store, ...range) => (await store.page(...range)).lines;

/** Commits these changes, through a journal that knows nothing yet unless one is given. */
export const commit = (store, changes, tenant = 'a') =>
  (store instanceof Journal ? store : new Journal(store)).transact(
    { tenant, reads: [], timeoutMs: PATIENT_MS },
    () => ({ ...NO_CHANGES, ...changes }),
  );

/** The bodies of a table's rows, from the tables and the journal together. */
export const bodiesIn = async (store, tenant, table) =>
  Array.from(await new Journal(store).read(tenant, [{ table, by: 'all' }]), ([, { body }]) => body);

/** A guarded project with a budget of 100. */
export const bankOn = (store, { timeout = '30s', ...options } = {}) =>
  guarded({ grant: { limits: budget('100.00') }, config: { store, limits: { store_timeout: timeout } }, ...options });

export function openSqlite(site) {
  const db = new Database(site.path('.procura/procura.db'));
  onTestFinished(() => db.close());
  return db;
}

/** The same database, reached through a network that the test can break. */
export async function proxied(url) {
  const proxy = await startProxy(Number(new URL(url).port));
  onTestFinished(() => proxy.close());
  return { proxy, url: changed(url, { port: proxy.port }) };
}

/** Gives a database a clock that the test can put forward. Call it before anything connects. */
export async function movableClock(url) {
  await sql(
    url,
    `CREATE TABLE public.clock AS SELECT interval '0' AS ahead;
    CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql
      AS 'SELECT pg_catalog.clock_timestamp() + ahead FROM public.clock';
    ALTER DATABASE ${new URL(url).pathname.slice(1)} SET search_path = public, pg_catalog`,
  );
  return (ms) => sql(url, "UPDATE public.clock SET ahead = ahead + $1 * interval '1 millisecond'", [ms]);
}

export const built = (path) => JSON.stringify(pathToFileURL(join(ROOT, 'dist', path)).href);
