import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { lockKey } from '../../src/store/postgres/statements.ts';
import { captureStderr, ending, eventually } from '../support/guarded.js';
import { hasPostgres, sql } from '../support/postgres.js';
import { bankOn, newDatabase } from './support.js';

test.skipIf(!hasPostgres)('a call that is tried again notices commits that were lost while it waited', async () => {
  captureStderr();
  const url = newDatabase();
  const { site, pay, effects } = await bankOn(url);
  const other = await openTenant(loadConfig(site.path('procura.yaml')));
  onTestFinished(() => other.store.close());
  const holder = new pg.Client(url);
  await holder.connect();
  onTestFinished(() => holder.end());
  await holder.query(`BEGIN; SELECT pg_advisory_xact_lock(${lockKey('tenant', 'default')})`);

  const paying = pay();
  const waiters = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
  await eventually(() => sql(url, `SELECT pid ${waiters}`)).toHaveLength(1);
  // Another process hears that a commit went through, and the server that had it then goes away.
  other.history.witness.advance([{ epoch: 0, tenant: 'default', seq: 99, atMs: Date.now() }], []);
  await sql(url, `SELECT pg_terminate_backend(pid, 5000) ${waiters}`);
  await holder.query('ROLLBACK');
  expect([await ending(paying), effects]).toEqual(['STORE_ROLLED_BACK', []]);
});
