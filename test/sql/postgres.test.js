/** Holds the verdicts against a real PostgreSQL. */
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { OPERATORS, PURE_FUNCTIONS, ROW_FUNCTIONS } from '../../src/resolve/sql/builtins.ts';
import { createDatabase, hasPostgres, sql } from '../support/postgres.js';
import { PLANS, READS, UNREADABLE, WRITES } from './statements.js';
import { resolver } from './support.js';

const resolve = await resolver();

describe.skipIf(!hasPostgres)('PostgreSQL', () => {
  const role = `reader_${randomUUID().slice(0, 8)}`;
  let url;
  let client;
  beforeAll(async () => {
    url = createDatabase(inject('cluster'));
    client = new pg.Client(url);
    await client.connect();
    await client.query(`
      CREATE ROLE ${role}; CREATE SCHEMA audit; GRANT USAGE ON SCHEMA audit TO ${role};
      CREATE TABLE jobs (id int PRIMARY KEY, name text, data jsonb); CREATE TABLE users (id int, name text);
      CREATE TABLE "Mixed" (id int); CREATE TABLE audit.events (id int); CREATE SEQUENCE s;
      CREATE FUNCTION tidy() RETURNS int LANGUAGE sql AS 'DELETE FROM jobs RETURNING 1';
      INSERT INTO jobs VALUES (1, 'a'); INSERT INTO users VALUES (1, 'a')`);
  });
  afterAll(() => client?.end());

  const tablesOf = (text) =>
    resolve(text)
      .resources.map(({ segments }) => segments.slice(3))
      .filter(([schema]) => schema === 'public' || schema === 'audit')
      .map((names) => names.map(pg.escapeIdentifier).join('.'));

  /** Runs a statement in a READ ONLY transaction with rights on these tables alone, and gives the error's code. */
  async function failureOf(text, tables, rights = 'SELECT') {
    await client.query('RESET ROLE; DEALLOCATE ALL');
    await client.query(`REVOKE ALL ON ALL TABLES IN SCHEMA public, audit FROM ${role}`);
    if (tables.length > 0) await client.query(`GRANT ${rights} ON ${tables} TO ${role}`);
    await client.query(`SET ROLE ${role}; SET default_transaction_read_only = on; BEGIN READ ONLY`);
    const code = await client.query(text).then(
      () => undefined,
      (error) => error.code,
    );
    await client.query('ROLLBACK');
    await client.query('RESET ROLE; RESET default_transaction_read_only');
    await client.query('SELECT 1');
    return code;
  }
  const [NO_RIGHT, READ_ONLY] = ['42501', '25006'];

  test('a read runs read-only with SELECT on the tables that were named, and needs each of them', async () => {
    for (const [text] of READS) {
      const tables = tablesOf(text);
      expect(await failureOf(text, tables), text).toBeUndefined();
      for (const table of tables)
        expect(
          await failureOf(
            text,
            tables.filter((each) => each !== table),
          ),
          `${text} without ${table}`,
        ).toBe(NO_RIGHT);
    }
  });

  test('EXPLAIN without ANALYZE runs read-only', async () => {
    for (const [text] of PLANS) expect(await failureOf(text, ['jobs', 'users'], 'ALL'), text).toBeUndefined();
  });

  test('a reader cannot run what is called a write to a table', async () => {
    const onTables = WRITES.filter(
      ([text, effects]) => /(create|update|delete) /.test(effects) && !/^VACUUM/.test(text),
    );
    for (const [text] of onTables)
      expect([NO_RIGHT, READ_ONLY], text).toContain(await failureOf(text, ['jobs', 'users', 'audit.events']));
  });

  test('attribute notation does call a function', async () => {
    const calls = UNREADABLE.filter(([text]) => /\.(nextval|pg_read_file)/.test(text) && !text.includes('jsonb_each'));
    expect(calls).toHaveLength(5);
    for (const [text] of calls) expect([NO_RIGHT, READ_ONLY], text).toContain(await failureOf(text, []));
  });

  test('the pure functions are built in, open to all, and volatile only through the clock, chance or a size', async () => {
    const found = await sql(
      url,
      `SELECT proname AS name, bool_or(provolatile = 'v') AS volatile,
         bool_or(prosecdef OR NOT has_function_privilege('public', oid, 'EXECUTE')) AS guarded,
         bool_and(prorettype IN ('record'::regtype, 'anyelement'::regtype)) AS row
       FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND proname = ANY($1) GROUP BY 1`,
      [[...PURE_FUNCTIONS]],
    );
    const named = (list) => list.map(({ name }) => name);
    const SINCE_16 =
      /^(any_value|array_(reverse|sort)|casefold|date_(add|subtract)|random_normal|to_(bin|oct)|uuidv\d)$/;
    expect([...PURE_FUNCTIONS].filter((name) => !named(found).includes(name) && !SINCE_16.test(name))).toEqual([]);
    expect(named(found.filter(({ guarded }) => guarded))).toEqual([]);
    const MAY_VARY =
      /^(clock_timestamp|timeofday|random\w*|gen_random_uuid|uuidv\d|pg_\w+_size|pg_(blocking_pids|is_in_recovery|partition_tree))$/;
    expect(named(found.filter(({ volatile, name }) => volatile && !MAY_VARY.test(name)))).toEqual([]);
    expect(named(found.filter(({ row, name }) => ROW_FUNCTIONS.has(name) && !row))).toEqual([]);
  });

  test('no listed operator is volatile', async () => {
    const text =
      "SELECT oprname FROM pg_operator JOIN pg_proc p ON p.oid = oprcode WHERE provolatile = 'v' AND oprname = ANY($1)";
    expect(await sql(url, text, [[...OPERATORS]])).toEqual([]);
  });
});
