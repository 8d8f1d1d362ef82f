import Database from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OTHER_DIALECTS, PLANS, READS, UNREADABLE, WRITES } from './statements.js';
import { described, resolver } from './support.js';

const resolve = await resolver();
const onPostgres = await resolver({ dialect: 'postgresql' });
const effectsOf = (sql) => described(resolve(sql));

test.each([
  ['reads', [...READS, ...PLANS]],
  ['writes', WRITES],
  ['what cannot be read', UNREADABLE],
])('the effects of %s', (_, rows) => {
  expect(rows.map(([sql]) => [sql, effectsOf(sql)])).toEqual(rows);
});

test('every effect but a read lies outside the project', () => {
  for (const [sql] of [...READS, ...WRITES, ...UNREADABLE])
    for (const { verbs, traits = [] } of resolve(sql).effects)
      expect(traits.includes('outside'), sql).toBe(verbs.join() !== 'read');
});

test('text that another database reads otherwise is unreadable, unless the dialect is stated', () => {
  for (const sql of Object.values(OTHER_DIALECTS).flat()) {
    expect(effectsOf(sql), sql).toMatch(/^\?/);
    expect(described(onPostgres(sql)), sql).toMatch(/^(read jobs)?$/);
  }
});

test('the everyday statements of MySQL and SQLite are read, unless the dialect is PostgreSQL', () => {
  const rows = [
    ['DESCRIBE Orders;', 'read orders'],
    ['show full columns from `shop`.`order`', 'read shop.order'],
    ["SHOW TABLES LIKE 'a%'", ''],
    ["PRAGMA table_info('users')", 'read users'],
    ["SELECT `id`, 'a `b` ?' FROM `users` WHERE id = ? LIMIT 5, 10", 'read users'],
    ['SELECT YEAR(d), IFNULL(a, 0) FROM jobs WHERE d > DATE_SUB(NOW(), INTERVAL 7 DAY)', 'read jobs'],
    ["EXPLAIN QUERY PLAN SELECT strftime('%Y', d) FROM jobs", 'read jobs'],
    ['SELECT 1; DELETE FROM `jobs`', 'delete jobs'],
    ['SELECT `sleep`(9) FROM `jobs`', '?, read jobs'],
    ['DESCRIBE jobs; DELETE FROM jobs', '?'],
    ['DESCRIBE ANALYZE DELETE FROM jobs', '?'],
    ['PRAGMA journal_mode(off)', '?'],
    ['SELECT * FROM `users`"u"', '?'],
    ["SELECT * FROM `jobs` INTO OUTFILE 'x'", '?'],
    ['SELECT * FROM `jobs` /*! , users */', '?'],
    ["SELECT `a`, '\\', '; DELETE FROM jobs; -- '", '?'],
  ];
  expect(rows.map(([sql]) => [sql, effectsOf(sql)])).toEqual(rows);
  for (const [sql] of rows) expect(described(onPostgres(sql)), sql).toMatch(/^\?/);
  expect(resolve('DESCRIBE jobs').summary).toBe('DESCRIBE jobs');
});

/** Whether SQLite empties the table. */
function deletesInSqlite(sql) {
  const database = new Database(':memory:').exec('CREATE TABLE jobs (id); INSERT INTO jobs VALUES (1)');
  try {
    database.exec(sql);
  } catch {}
  const left = database.prepare('SELECT count(*) FROM jobs').pluck().get();
  database.close();
  return left === 0;
}

test('what SQLite takes for a deletion is never a read', () => {
  expect(OTHER_DIALECTS.sqlite.filter((sql) => !deletesInSqlite(sql))).toEqual([]);
  const pieces = [
    "'",
    '"',
    '\\',
    '/*',
    '*/',
    '--',
    '\n',
    '\r',
    '$a$',
    '[',
    ']',
    '@a(',
    ')',
    '#',
    '`',
    ' ',
    ',',
    'e',
    '1',
  ];
  const noise = fc.array(fc.constantFrom(...pieces), { maxLength: 4 }).map((list) => list.join(''));
  fc.assert(
    fc.property(noise, noise, (before, after) => {
      const sql = `SELECT 1 ${before}; DELETE FROM jobs; ${after}`;
      return effectsOf(sql) !== '' || !deletesInSqlite(sql);
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test('a name without a schema is looked for in each schema of the search path', async () => {
  const inTwo = await resolver({ search_path: ['app', 'public'] });
  expect(described(inTwo('SELECT * FROM users, audit.events'))).toBe('read app.users, read audit.events, read users');
});

test('each text of a list is parsed by itself', () => {
  expect(effectsOf(['SELECT 1 --', 'DELETE FROM jobs'])).toBe('delete jobs');
  expect(effectsOf(["SELECT '", "DELETE FROM jobs --'"])).toBe('?, delete jobs');
});

test('a summary has no literal and no comment', () => {
  const summaries = [
    "UPDATE users /* hunter2 */ SET pin = 4711,\n  é = 'hunter2', b = $$hunter2$$, c = E'hunter2' WHERE id = $1",
    "ALTER ROLE x PASSWORD 'hunter2'",
    'CREATE USER x IDENTIFIED BY "hunter2"',
  ].map((sql) => resolve(sql).summary);
  expect(summaries).toEqual([
    'UPDATE users SET pin = ?, é = ?, b = ?, c = ? WHERE id = $1',
    'ALTER ROLE x PASSWORD ? (unreadable: what this kind of statement does is not in its text)',
    'CREATE USER x IDENTIFIED BY … (unreadable: PostgreSQL does not parse it)',
  ]);
});

test('past its limits a text is unreadable, and the next is read as ever', () => {
  for (const sql of [
    `SELECT ${'('.repeat(50_000)}1${')'.repeat(50_000)}`,
    `SELECT 1${'+1'.repeat(100_000)}`,
    `SELECT 1${'+1'.repeat(2000)}`,
    `SELECT ${'(SELECT '.repeat(2000)}1${')'.repeat(2000)}`,
    `SELECT 1 ${'/*'.repeat(60_000)}${'*/'.repeat(60_000)}`,
    `SELECT '${'x'.repeat(300_000)}'`,
  ]) {
    expect(effectsOf(sql)).toBe('?');
    expect(effectsOf('DELETE FROM jobs')).toBe('delete jobs');
  }
  expect(effectsOf(`SELECT ${'(SELECT '.repeat(100)}1 FROM users${')'.repeat(100)}`)).toBe('read users');
  expect(effectsOf(`INSERT INTO jobs VALUES ${"(1, 'a'), ".repeat(20_000)}(1, 'a')`)).toBe('create jobs');
});
