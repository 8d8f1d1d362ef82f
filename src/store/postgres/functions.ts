/**
 * The reads of every call, as functions. Planning them costs more than running them. The server keeps a function's plans,
 * which it cannot do for a prepared statement behind a pooler. Each migration replaces them.
 */
import { HISTORY, PROBED_LENGTH } from '../store.ts';

export const NOW_MS = 'floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint';

/** A row for the read with this number. For an entry of the journal, `id` is its stamp and `due` its position. */
export type Selected = [read: number, id: string, lookup: string | null, due: string | null, body: string];

export const [HEAD, ENTRY] = [-2, -1];

/** What every question learns besides its rows. */
export type Head = [
  format: string,
  nowMs: number,
  nextSeq: number,
  history: string | null,
  isReadOnly: boolean,
  found: boolean[],
];

/** Being STABLE, it sees what the statement around it sees. Its plans must suit a table that was empty when they were made. */
const define = (signature: string, body: string) => `
  CREATE OR REPLACE FUNCTION procura.${signature} RETURNS TABLE (n int, k text, l text, d bigint, b text)
  LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
  AS $$ BEGIN ${body} END $$;`;

const head = define(
  'head(owner text, known bigint, probed text[], seqs bigint[], stamps text[])',
  `RETURN QUERY SELECT ${HEAD}, NULL::text, NULL::text, NULL::bigint, json_build_array(
      (SELECT value FROM procura.settings WHERE id = 'format'),
      ${NOW_MS},
      (SELECT coalesce(max(seq) + 1, 0) FROM procura.evidence WHERE tenant = owner),
      (SELECT value FROM procura.settings WHERE id = '${HISTORY}'),
      current_setting('transaction_read_only')::boolean,
      ARRAY(SELECT coalesce((
          SELECT seq > probe.at OR strpos(substr(body, 1, ${PROBED_LENGTH}), probe.stamp) > 0 FROM procura.evidence
          WHERE tenant = probe.name AND seq >= probe.at ORDER BY seq LIMIT 1
        ), false) FROM unnest(probed, seqs, stamps) WITH ORDINALITY AS probe (name, at, stamp, place) ORDER BY place)
    )::text
    UNION ALL SELECT ${ENTRY}, stamp, NULL, position, CASE WHEN position > known THEN body ELSE '' END
    FROM procura.journal WHERE tenant = owner AND position >= known;`,
);

/**
 * One index probe for each key. Given `= ANY(keys)`, a planner whose statistics take the tenant for a small one,
 * as they do any new tenant, reads all of the tenant's rows. `OFFSET 0` keeps it from rewriting this as a join.
 */
export const byKey = (table: string, by: string, columns: string): string =>
  `LATERAL (SELECT ${columns} FROM procura.${table} WHERE tenant = $1 AND ${by} = wanted.key OFFSET 0) AS stored`;

export const COLUMNS = 'id, lookup, due, body';

export const functionsFor = (tables: readonly string[]): string =>
  [
    head,
    ...tables.flatMap((table) =>
      ['id', 'lookup'].map((by) =>
        define(
          `${table}_by_${by}(text, text[], int[])`,
          `RETURN QUERY SELECT number, ${COLUMNS} FROM unnest($2, $3) AS wanted (key, number), ${byKey(table, by, COLUMNS)};`,
        ),
      ),
    ),
  ].join('');
