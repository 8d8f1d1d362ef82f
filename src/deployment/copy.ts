import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type pg from 'pg';
import { Journal } from '../store/journal.ts';
import { Client } from '../store/postgres/client.ts';
import { clientConfig } from '../store/postgres/connections.ts';
import { PostgresStore } from '../store/postgres/postgres.ts';
import { SqliteStore } from '../store/sqlite/sqlite.ts';
import { DATABASE_FILE, StoreError } from '../store/store.ts';
import { messageOf, ProcuraError, refusal } from '../util/errors.ts';
import type { Config } from './config/config.ts';

const CHUNK_ROWS = 2000;
const CHUNK_BYTES = 4 * 1024 * 1024;

/**
 * Moves the SQLite store, with every tenant, into an empty PostgreSQL store, and returns how many rows each table had.
 * The source is retired before the copy is committed, so at no moment can both take a call and spend one budget twice.
 */
export async function copyToPostgres({ state, limits }: Config, url: string): Promise<Record<string, number>> {
  if (!existsSync(join(state, DATABASE_FILE)))
    throw refusal('CONFIGURATION_INVALID', `there is no SQLite store in ${state}`);
  await (await PostgresStore.open(url, limits.storeTimeoutMs)).close();
  const source = await SqliteStore.open(state, limits.storeTimeoutMs, { evenIfRetired: true });
  const target = new Client(clientConfig(url, limits.storeTimeoutMs)).on('error', () => {});
  let isRetired = false;
  try {
    if (source.isReadOnly) throw new Error(`${state} is read-only, so its store could not be retired`);
    // A journal would be copied as well, but its rows would be missing from the counts. A retired store takes no fold.
    const journal = new Journal(source);
    for (const tenant of await source.tenants()) await journal.fold(tenant, limits.storeTimeoutMs).catch(() => {});
    await target.connect();
    await target.query(
      "BEGIN; SET LOCAL synchronous_commit = on; SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '10s'",
    );
    const counts = await source.retire(String(await settingOf(target, 'id')), async (tables, isRepeat) => {
      await target.query(`LOCK TABLE ${tables.map(({ name }) => `procura.${name}`).join(', ')} IN EXCLUSIVE MODE`);
      // An earlier run may have committed without hearing so.
      const earlier = isRepeat && (await settingOf(target, 'copied'));
      if (earlier) return JSON.parse(earlier) as Record<string, number>;
      const copied: Record<string, number> = {};
      for (const { name } of tables) await requireEmpty(target, name);
      // A process that merely opened the empty store has left settings there, which are not true of this one.
      await target.query("DELETE FROM procura.settings WHERE id NOT IN ('format', 'id')");
      for (const { name, rows } of tables) copied[name] = await copyTable(target, name, rows());
      await copyTable(target, 'settings', [{ id: 'copied', value: JSON.stringify(copied) }]);
      return copied;
    });
    isRetired = true;
    await target.query('COMMIT');
    return counts;
  } catch (error) {
    if (error instanceof ProcuraError) throw error;
    throw new StoreError(
      `${messageOf(error)}. ${isRetired ? 'The SQLite store is retired: run this again' : 'Nothing was moved'}`,
    );
  } finally {
    await Promise.all([target.end(), source.close()]);
  }
}

async function settingOf(target: pg.Client, id: string): Promise<string | undefined> {
  return (await target.query('SELECT value FROM procura.settings WHERE id = $1', [id])).rows[0]?.value;
}

async function requireEmpty(target: pg.Client, table: string): Promise<void> {
  if (table === 'settings' || (await target.query(`SELECT FROM procura.${table} LIMIT 1`)).rowCount === 0) return;
  throw refusal('CONFIGURATION_INVALID', `the PostgreSQL store already has ${table}. Copy into an empty database.`);
}

async function copyTable(target: pg.Client, table: string, rows: Iterable<object>): Promise<number> {
  let chunk: string[] = [];
  let bytes = 0;
  let count = 0;
  const flush = async () => {
    const text = `INSERT INTO procura.${table} SELECT * FROM json_populate_recordset(NULL::procura.${table}, $1)`;
    count += (await target.query(text, [`[${chunk.join(',')}]`])).rowCount ?? 0;
    [chunk, bytes] = [[], 0];
  };
  for (const row of rows) {
    const json = JSON.stringify(row);
    bytes += json.length;
    if (chunk.push(json) >= CHUNK_ROWS || bytes >= CHUNK_BYTES) await flush();
  }
  await flush();
  return count;
}
