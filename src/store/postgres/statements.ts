import { hash } from 'node:crypto';
import type { QueryConfig } from 'pg';
import type { Dialect } from '../migrations.ts';
import { type Changes, PAGE_BYTES, type Read, type StoredRow } from '../rows.ts';
import { DUE_BATCH, HISTORY, PROBED_LENGTH, type Probe } from '../store.ts';

/** Keys compare as bytes, so that no change to the system's collations can corrupt an index. */
export const DIALECT: Dialect = { prefix: 'procura.', key: 'text COLLATE "C"', integer: 'bigint', compact: '' };

const NOW_MS = 'floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint';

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

/**
 * One index probe for each key. Given `= ANY(keys)`, a planner whose statistics take the tenant for a small one,
 * as they do any new tenant, reads all of the tenant's rows. `OFFSET 0` keeps it from rewriting this as a join.
 */
const byKeys = (table: string, by: 'id' | 'lookup', keys: string, column: 'body' | 'ctid') =>
  `unnest(${keys}) AS wanted (key),
    LATERAL (SELECT ${column} FROM procura.${table} WHERE tenant = $1 AND ${by} = wanted.key OFFSET 0) AS found`;

const CONDITIONS = {
  open: 'AND lookup IS NOT NULL',
  all: '',
  due: `AND due <= (SELECT ${NOW_MS}) ORDER BY due LIMIT ${DUE_BATCH}`,
};

const RANGES = {
  prefix: "lookup >= wanted.key AND lookup < wanted.key || '~' ORDER BY lookup",
  after: 'id > wanted.key ORDER BY id',
};

/** The size of a value is known without reading it, so a row past the end of a page costs next to nothing. */
function byRanges(table: string, by: keyof typeof RANGES, keys: string, limit: number | undefined): string {
  const all = `SELECT body FROM procura.${table} WHERE tenant = $1 AND ${RANGES[by]}`;
  const page = `SELECT body FROM (
      SELECT body, sum(octet_length(body)) OVER (ROWS UNBOUNDED PRECEDING) AS through FROM (${all} LIMIT ${limit}) AS few
    ) AS sized WHERE through - octet_length(body) < ${PAGE_BYTES}`;
  return `unnest(${keys}) AS wanted (key), LATERAL (${limit === undefined ? all : page} OFFSET 0) AS found`;
}

/** What every read learns besides its rows. */
export type Head = [
  format: string,
  nowMs: number,
  nextSeq: number,
  history: string | null,
  isReadOnly: boolean,
  ...found: boolean[],
];

/** One statement for all reads. Its rows are (table, body), and one (null, the head as JSON). */
export function select(
  tenant: string,
  reads: readonly Read[],
  probes: readonly Probe[] = [],
): QueryConfig & { rowMode: 'array' } {
  const { values, bind } = parameters(tenant);
  const groups = grouped(
    reads.map((read) => [`${read.table} ${read.by} ${'limit' in read && read.limit}`, read] as const),
  );
  const parts = Array.from(groups.values(), (group) => {
    const read = group[0] as Read;
    const { table } = read;
    const wanted = group.map((each) => ('key' in each ? each.key : ''));
    switch (read.by) {
      case 'id':
      case 'lookup':
        return `(SELECT '${table}', body FROM ${byKeys(table, read.by, bind(wanted, 'text[]'), 'body')})`;
      case 'prefix':
      case 'after':
        return `(SELECT '${table}', body FROM ${byRanges(table, read.by, bind(wanted, 'text[]'), read.limit)})`;
      default:
        return `(SELECT '${table}', body FROM procura.${table} WHERE tenant = $1 ${CONDITIONS[read.by]})`;
    }
  });
  const head = [
    "(SELECT value FROM procura.settings WHERE id = 'format')",
    NOW_MS,
    '(SELECT coalesce(max(seq) + 1, 0) FROM procura.evidence WHERE tenant = $1)',
    `(SELECT value FROM procura.settings WHERE id = '${HISTORY}')`,
    "current_setting('transaction_read_only')::boolean",
    ...probes.map(
      (probe) => `EXISTS (SELECT FROM procura.evidence WHERE tenant = ${bind(probe.tenant, 'text')}
        AND seq = ${bind(probe.seq, 'bigint')} AND strpos(substr(body, 1, ${PROBED_LENGTH}), ${bind(probe.text, 'text')}) > 0)`,
    ),
  ];
  const text = [`SELECT NULL, json_build_array(${head.join(', ')})::text`, ...parts].join(' UNION ALL ');
  return { text, values, rowMode: 'array' };
}

/** One statement for all changes, or none if there are none. */
export function write(tenant: string, { puts, removals, records }: Changes, nextSeq: number): QueryConfig | undefined {
  const { values, bind } = parameters(tenant);
  // JSON has no raw line break, so bodies travel as one text, which needs no escaping.
  const lines = (bodies: readonly string[]) => `string_to_array(${bind(bodies.join('\n'), 'text')}, chr(10))`;
  const steps: string[] = [];
  for (const [table, ids] of grouped(removals)) {
    // No row moves while the tenant's lock is held, so its place stands for it.
    const places = `ARRAY(SELECT ctid FROM ${byKeys(table, 'id', bind(ids, 'text[]'), 'ctid')})`;
    steps.push(`DELETE FROM procura.${table} WHERE ctid = ANY(${places})`);
  }
  for (const [table, rows] of grouped(puts)) {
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
  if (records.length > 0) {
    steps.push(`INSERT INTO procura.evidence SELECT $1::text, ${bind(nextSeq, 'bigint')} + n - 1, body
      FROM unnest(${lines(records)}) WITH ORDINALITY AS line (body, n)`);
  }
  if (steps.length === 0) return undefined;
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
