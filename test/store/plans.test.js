import Database from 'better-sqlite3';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { TABLES } from '../../src/ledger/rows/tables.ts';
import { statementsFor } from '../../src/store/sqlite/statements.ts';
import { guarded } from '../support/guarded.js';
import { hasPostgres } from '../support/postgres.js';
import { project } from '../support/project.js';
import { newDatabase, openStore } from './support.js';

test("on SQLite, no read by a key goes through all of a tenant's rows", async () => {
  const { site } = await guarded();
  const database = new Database(site.path('.procura/procura.db'), { readonly: true });
  for (const table of TABLES) {
    for (const by of ['id', 'lookup', 'prefix', 'after', 'open', 'due']) {
      const sql = statementsFor(table)[by];
      const [{ detail }] = database.prepare(`EXPLAIN QUERY PLAN ${sql}`).all(sql.match(/\?/g));
      expect(detail, `${table} by ${by}`).toMatch(/^SEARCH .*\(tenant=\? AND /);
    }
  }
  database.close();
});

test.skipIf(!hasPostgres)('on PostgreSQL, a plan that was made for an empty table still goes by the key', async () => {
  const url = newDatabase();
  await openStore(project(), url);
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  const plans = [];
  client.on('notice', ({ message }) => plans.push(message));
  await client.query(`LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0;
    SET auto_explain.log_nested_statements = on; SET auto_explain.log_level = notice`);
  for (const before of ['SELECT', 'VACUUM ANALYZE']) {
    await client.query(before);
    for (const by of ['id', 'lookup']) {
      plans.length = 0;
      await client.query(`SELECT * FROM procura.keys_by_${by}('a', '{k}', '{0}')`);
      expect(plans[0]).toMatch(new RegExp(`Index Cond: .*tenant = .* AND \\(${by} = `));
    }
  }
});
