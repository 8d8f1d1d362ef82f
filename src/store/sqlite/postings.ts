import type { Database, Statement } from 'better-sqlite3';
import { getOrInsert } from '../../util/cache.ts';
import { type Addition, type BlockRead, type BlockRow, blocksIn, type Postings } from '../postings.ts';
import { PAGE_BYTES } from '../rows.ts';

const SQL = {
  read: `SELECT b.block, cleared, covered, shard, body FROM index_blocks b
    LEFT JOIN index_shards s ON latest >= @sinceMs AND earliest < @untilMs
      AND s.tenant = b.tenant AND s.block = b.block AND shard IN (SELECT value FROM json_each(@shards))
    WHERE b.tenant = @tenant AND b.block BETWEEN @first AND @last`,
  state: 'SELECT cleared, covered FROM index_blocks WHERE tenant = ? AND block = ?',
  cover: `INSERT INTO index_blocks VALUES (?, ?, 0, ?, ?, ?) ON CONFLICT DO UPDATE SET covered = excluded.covered,
    earliest = coalesce(min(earliest, excluded.earliest), earliest, excluded.earliest),
    latest = coalesce(max(latest, excluded.latest), latest, excluded.latest)`,
  append: 'INSERT INTO index_shards VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET body = body || excluded.body',
  uncover: `INSERT INTO index_blocks VALUES (?, ?, 1, 0, NULL, NULL)
    ON CONFLICT DO UPDATE SET cleared = cleared + 1, covered = 0, earliest = NULL, latest = NULL`,
  empty: 'DELETE FROM index_shards WHERE tenant = ? AND block = ?',
  line: 'SELECT body FROM evidence WHERE tenant = ? AND seq = ?',
};

type InTransaction = <T>(begin: 'BEGIN' | 'BEGIN IMMEDIATE', work: () => T) => Promise<T>;

export class SqlitePostings implements Postings {
  readonly #db: Database;
  readonly #inTransaction: InTransaction;
  readonly #statements = new Map<string, Statement>();

  constructor(db: Database, inTransaction: InTransaction) {
    this.#db = db;
    this.#inTransaction = inTransaction;
  }

  #sql(name: keyof typeof SQL): Statement {
    return getOrInsert(this.#statements, name, () => {
      const statement = this.#db.prepare(SQL[name]);
      return statement.reader ? statement.raw() : statement;
    });
  }

  #line(tenant: string, seq: number): string | undefined {
    return (this.#sql('line').get(tenant, seq) as [string] | undefined)?.[0];
  }

  read(tenant: string, read: BlockRead) {
    const values = { ...read, tenant, shards: JSON.stringify(read.shards) };
    return this.#inTransaction('BEGIN', () => blocksIn(this.#sql('read').all(values) as BlockRow[]));
  }

  add(tenant: string, { to, covered, earliestMs, latestMs, shards, restsOn }: Addition) {
    return this.#inTransaction('BEGIN IMMEDIATE', () => {
      const [cleared, known] = (this.#sql('state').get(tenant, to.block) as number[] | undefined) ?? [0, 0];
      if (cleared !== to.cleared || known !== to.covered) return false;
      if (!restsOn.every(([seq, opening]) => this.#line(tenant, seq)?.startsWith(opening))) return false;
      this.#sql('cover').run(tenant, to.block, covered, earliestMs, latestMs);
      for (const [shard, text] of shards) this.#sql('append').run(tenant, to.block, shard, text);
      return true;
    });
  }

  clear(tenant: string, blocks: readonly number[]) {
    return this.#inTransaction('BEGIN IMMEDIATE', () => {
      for (const block of blocks) for (const step of ['uncover', 'empty'] as const) this.#sql(step).run(tenant, block);
    });
  }

  lines(tenant: string, seqs: readonly number[]) {
    return this.#inTransaction('BEGIN', () => {
      const lines: string[] = [];
      let taken = 0;
      for (let bytes = 0; taken < seqs.length && bytes < PAGE_BYTES; taken++) {
        const line = this.#line(tenant, seqs[taken] as number);
        if (line === undefined) continue;
        lines.push(line);
        bytes += Buffer.byteLength(line);
      }
      return { lines, taken };
    });
  }
}
