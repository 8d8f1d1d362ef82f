import { hash } from 'node:crypto';
import type { QueryConfig } from 'pg';
import type { Commit, Probe, Question, TableRead } from '../driver.ts';
import type { Dialect } from '../migrations.ts';
import { limitOf, PAGE_BYTES, type Rewrite, type StoredRow } from '../rows.ts';
import { byKey, COLUMNS, NOW_MS } from './functions.ts';

/** Keys compare as bytes, so that no change to the system's collations can corrupt an index. */
export const DIALECT: Dialect = { prefix: 'procura.', key: 'text COLLATE "C"', integer: 'bigint', compact: '' };

/** The key of an advisory lock. Two names that shared one would only wait for each other. */
export const lockKey = (kind: 'tenant' | 'process' | 'schema', name = ''): bigint =>
  hash('sha256', `procura ${kind} ${name}`, 'buffer').readBigUInt64BE() >> 1n;

/**
 * Begins a transaction and takes a lock. Each later statement then sees all that earlier holders
 * committed. Every setting is local, so that a pooler in transaction mode keeps none of them.
 */
export function beginLocked(key: bigint, waitMs: number, idleMs: number): string {
  return `BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = ${Math.ceil(Math.max(waitMs, 1))};
    SET LOCAL lock_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(idleMs)};
    SELECT pg_advisory_xact_lock(${key}),
      CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`;
}

/** Collects a statement's values, so that no text from a user is ever part of its SQL. */
function parameters(tenant: string) {
  const values: unknown[] = [tenant];
  return { values, bind: (value: unknown, type: string) => `$${values.push(value)}::${type}` };
}

function grouped<Key, Value>(entries: Iterable<readonly [Key, Value]>): Map<Key, Value[]> {
  const groups = new Map<Key, Value[]>();
  for (const [key, value] of entries) if (!groups.get(key)?.push(value)) groups.set(key, [value]);
  return groups;
}

type Bind = ReturnType<typeof parameters>['bind'];

function rangeOf(read: TableRead, bind: Bind): [condition: string, order: string] {
  const key = 'key' in read && bind(read.key, 'text');
  if (read.by === 'prefix') return [`lookup >= ${key} AND lookup < ${key} || '~'`, 'ORDER BY lookup'];
  if (read.by === 'after') return [`id > ${key}`, 'ORDER BY id'];
  if (read.by === 'due') return [`due <= (SELECT ${NOW_MS})`, 'ORDER BY due'];
  return [read.by === 'open' ? 'lookup IS NOT NULL' : 'true', ''];
}

/** The size of a value is known without reading it, so a row past the end of a page costs next to nothing. */
function byRange(read: TableRead, bind: Bind): string {
  const [condition, order] = rangeOf(read, bind);
  const except = read.except ? `AND id <> ALL(${bind(read.except, 'text[]')})` : '';
  const all = `SELECT ${COLUMNS} FROM procura.${read.table} WHERE tenant = $1 AND ${condition} ${except} ${order}`;
  const limit = limitOf(read);
  if (limit === undefined) return all;
  return `SELECT ${COLUMNS} FROM (
      SELECT *, sum(octet_length(body)) OVER (ROWS UNBOUNDED PRECEDING) AS through FROM (${all} LIMIT ${limit}) AS few
    ) AS sized WHERE through - octet_length(body) < ${PAGE_BYTES}`;
}

/** One statement for the whole question. */
export function select({ tenant, after, reads, probes }: Question): QueryConfig & { rowMode: 'array' } {
  const { values, bind } = parameters(tenant);
  const asked = probes();
  const probed = <Field extends keyof Probe>(field: Field) => asked.map((probe) => probe[field]);
  const given = [
    bind(after, 'bigint'),
    bind(probed('tenant'), 'text[]'),
    bind(probed('seq'), 'bigint[]'),
    bind(probed('text'), 'text[]'),
  ];
  const parts = [`SELECT * FROM procura.head($1, ${given.join(', ')})`];
  const keyed: [reader: string, { key: string; number: number }][] = [];
  for (const [number, read] of reads.entries()) {
    if (read.by === 'id' || read.by === 'lookup')
      keyed.push([`${read.table}_by_${read.by}`, { key: read.key, number }]);
    else parts.push(`SELECT ${number}, * FROM (${byRange(read, bind)} OFFSET 0) AS found`);
  }
  for (const [reader, group] of grouped(keyed)) {
    const [keys, numbers] = [group.map(({ key }) => key), group.map(({ number }) => number)];
    parts.push(`SELECT * FROM procura.${reader}($1, ${bind(keys, 'text[]')}, ${bind(numbers, 'int[]')})`);
  }
  return { text: parts.join(' UNION ALL '), values, rowMode: 'array' };
}

/** One statement for the whole commit. */
export function write(tenant: string, { records, rewrites = [], entry, fold }: Commit, nextSeq: number): QueryConfig {
  const { values, bind } = parameters(tenant);
  // JSON has no raw line break, so bodies travel as one text, which needs no escaping.
  const lines = (bodies: readonly string[]) => `string_to_array(${bind(bodies.join('\n'), 'text')}, chr(10))`;
  const steps = fold ? ['DELETE FROM procura.journal WHERE tenant = $1'] : [];
  for (const [table, changed] of fold ?? []) {
    const ids = [...changed.keys()].sort();
    const removed = ids.filter((id) => !changed.get(id));
    const rows = ids.flatMap((id): StoredRow | [] => changed.get(id) ?? []);
    if (removed.length > 0) {
      // No row moves while the tenant's lock is held, so its place stands for it.
      const wanted = `unnest(${bind(removed, 'text[]')}) AS wanted (key)`;
      const places = `ARRAY(SELECT ctid FROM ${wanted}, ${byKey(table, 'id', 'ctid')})`;
      steps.push(`DELETE FROM procura.${table} WHERE ctid = ANY(${places})`);
    }
    if (rows.length === 0) continue;
    const all = <Column extends keyof StoredRow>(column: Column) => rows.map((row) => row[column]);
    const columns = [
      bind(all('id'), 'text[]'),
      bind(all('lookup'), 'text[]'),
      bind(all('due'), 'bigint[]'),
      lines(all('body')),
    ];
    steps.push(`INSERT INTO procura.${table} SELECT $1::text, * FROM unnest(${columns.join(', ')})
      ON CONFLICT (tenant, id) DO UPDATE SET lookup = excluded.lookup, due = excluded.due, body = excluded.body`);
  }
  const seqsOf = (some: readonly Rewrite[]) =>
    bind(
      some.map(([seq]) => seq),
      'bigint[]',
    );
  const placeOf = 'LATERAL (SELECT ctid FROM procura.evidence WHERE tenant = $1 AND seq = given.seq OFFSET 0) AS found';
  const deleted = rewrites.filter(([, line]) => line === undefined);
  if (deleted.length > 0)
    steps.push(`DELETE FROM procura.evidence
      WHERE ctid = ANY(ARRAY(SELECT ctid FROM unnest(${seqsOf(deleted)}) AS given (seq), ${placeOf}))`);
  const replaced = rewrites.filter(([, line]) => line !== undefined);
  if (replaced.length > 0) {
    const [seqs, bodies] = [seqsOf(replaced), lines(replaced.map(([, line]) => line as string))];
    steps.push(`UPDATE procura.evidence SET body = (SELECT ${bodies})[array_position(${seqs}, seq)]
      WHERE ctid = ANY(ARRAY(SELECT ctid FROM unnest(${seqs}) AS given (seq), ${placeOf}))`);
  }
  if (entry) {
    const columns = [bind(entry.position, 'bigint'), bind(entry.stamp, 'text'), bind(entry.body, 'text')];
    steps.push(`INSERT INTO procura.journal VALUES ($1, ${columns.join(', ')})`);
  }
  if (records.length > 0) {
    steps.push(`INSERT INTO procura.evidence SELECT $1::text, ${bind(nextSeq, 'bigint')} + n - 1, body
      FROM unnest(${lines(records)}) WITH ORDINALITY AS line (body, n)`);
  }
  return { text: `WITH ${steps.map((step, index) => `step${index} AS (${step})`).join(', ')} SELECT`, values };
}

/**
 * Ends a session that has sat on a lock while waiting for its client. The server's own timeout does that for
 * an idle session, but not for one whose client stopped in the middle of a message.
 */
export const evictStalled = (key: bigint, olderThanMs: number): QueryConfig => ({
  text: `SELECT pg_terminate_backend(pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
    WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1
      AND datname = current_database() AND wait_event_type = 'Client'
      AND xact_start < clock_timestamp() - $2 * interval '1 millisecond'`,
  values: [String(key), olderThanMs],
});
