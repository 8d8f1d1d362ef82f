import type { QueryConfig, QueryResult } from 'pg';
import { STORE_VERSION } from '../migrations.ts';
import { type Addition, type BlockRead, type BlockRow, blocksIn, type Postings } from '../postings.ts';
import { PAGE_BYTES } from '../rows.ts';
import { type Connections, together } from './connections.ts';

// `OFFSET 0` keeps each look-up one probe of an index, whatever the planner takes the tenant's size to be.

const READ = `SELECT block, cleared, covered, shard, body FROM procura.index_blocks b LEFT JOIN LATERAL (
    SELECT shard, body FROM unnest($4::int[]) AS wanted (shard), LATERAL (
      SELECT body FROM procura.index_shards s WHERE tenant = $1 AND s.block = b.block AND s.shard = wanted.shard OFFSET 0
    ) AS one WHERE latest >= $5::bigint AND earliest < $6::bigint OFFSET 0
  ) AS found ON true WHERE tenant = $1 AND block BETWEEN $2 AND $3`;

const ADD = `WITH claimed AS (
    INSERT INTO procura.index_blocks AS b SELECT $1::text, $2::int, 0, $5::int, $6::bigint, $7::bigint
    WHERE (SELECT value FROM procura.settings WHERE id = 'format') = '${STORE_VERSION}'
      AND ($3::int + $4::int = 0 OR EXISTS (SELECT FROM procura.index_blocks WHERE tenant = $1 AND block = $2))
      AND NOT EXISTS (
        SELECT FROM unnest($8::bigint[], $9::text[]) AS line (seq, opening) WHERE NOT EXISTS (
          SELECT FROM procura.evidence e WHERE tenant = $1 AND e.seq = line.seq AND starts_with(body, opening) OFFSET 0
        )
      )
    ON CONFLICT (tenant, block) DO UPDATE SET covered = excluded.covered,
      earliest = least(b.earliest, excluded.earliest), latest = greatest(b.latest, excluded.latest)
    WHERE b.cleared = $3 AND b.covered = $4 RETURNING block
  ), appended AS (
    INSERT INTO procura.index_shards AS s SELECT $1, block, shard, body
    FROM claimed, unnest($10::int[], string_to_array($11, chr(10))) AS added (shard, body)
    ON CONFLICT (tenant, block, shard) DO UPDATE SET body = s.body || excluded.body
  ) SELECT FROM claimed`;

const UNCOVER = `INSERT INTO procura.index_blocks AS b SELECT $1::text, unnest($2::int[]), 1, 0
  ON CONFLICT (tenant, block) DO UPDATE SET cleared = b.cleared + 1, covered = 0, earliest = NULL, latest = NULL`;

const EMPTY = 'DELETE FROM procura.index_shards WHERE tenant = $1 AND block = ANY($2::int[])';

const LINES = `SELECT place, body, through FROM (
    SELECT place, body, sum(octet_length(body)) OVER (ORDER BY place) AS through
    FROM unnest($2::bigint[]) WITH ORDINALITY AS wanted (seq, place),
      LATERAL (SELECT body FROM procura.evidence e WHERE tenant = $1 AND e.seq = wanted.seq OFFSET 0) AS found
  ) AS lines WHERE through - octet_length(body) < ${PAGE_BYTES} ORDER BY place`;

export class PostgresPostings implements Postings {
  readonly #connections: Connections;
  readonly #timeoutMs: number;

  constructor(connections: Connections, timeoutMs: number) {
    this.#connections = connections;
    this.#timeoutMs = timeoutMs;
  }

  #query(text: string, values: unknown[]): Promise<QueryResult> {
    const query = { text, values, rowMode: 'array' } as QueryConfig;
    return this.#connections.use(this.#timeoutMs, ({ client }) => client.query(query));
  }

  async read(tenant: string, { first, last, shards, sinceMs, untilMs }: BlockRead) {
    return blocksIn((await this.#query(READ, [tenant, first, last, shards, sinceMs, untilMs])).rows as BlockRow[]);
  }

  async add(tenant: string, { to, covered, earliestMs, latestMs, shards, restsOn }: Addition) {
    const { rowCount } = await this.#query(ADD, [
      ...[tenant, to.block, to.cleared, to.covered, covered, earliestMs, latestMs],
      ...[restsOn.map(([seq]) => seq), restsOn.map(([, opening]) => opening)],
      ...[[...shards.keys()], [...shards.values()].join('\n')],
    ]);
    return rowCount === 1;
  }

  /** The first statement waits for any addition that is under way, so the second sees what that added. */
  async clear(tenant: string, blocks: readonly number[]) {
    await this.#connections.use(this.#timeoutMs, ({ client }) =>
      together(client, () => [
        client.query('BEGIN ISOLATION LEVEL READ COMMITTED'),
        client.query(UNCOVER, [tenant, blocks]),
        client.query(EMPTY, [tenant, blocks]),
        client.query('COMMIT'),
      ]),
    );
  }

  async lines(tenant: string, seqs: readonly number[]) {
    const rows: [place: string, body: string, through: string][] = (await this.#query(LINES, [tenant, seqs])).rows;
    const [place, , through] = rows.at(-1) ?? [];
    return { lines: rows.map(([, body]) => body), taken: Number(through) >= PAGE_BYTES ? Number(place) : seqs.length };
  }
}
