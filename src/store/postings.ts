/**
 * Where a store keeps the log's index. That is in numbered blocks, each with numbered shards of text that only grow.
 * It is written beside the journal, and under no tenant's lock.
 */

export interface StoredBlock {
  readonly block: number;
  /** How often it has been cleared. */
  readonly cleared: number;
  /** How many of its places in the log it covers, from the first on. */
  readonly covered: number;
  readonly shards: Map<number, string>;
}

export interface BlockRead {
  readonly first: number;
  readonly last: number;
  readonly shards: readonly number[];
  /** A block with no time from `sinceMs` up to `untilMs` comes without shards. */
  readonly sinceMs: number;
  readonly untilMs: number;
}

/** What a stretch of lines adds to its block. */
export interface Addition {
  /** As it was before the lines were read. */
  readonly to: Omit<StoredBlock, 'shards'>;
  readonly covered: number;
  readonly earliestMs: number | null;
  readonly latestMs: number | null;
  /** Text without line breaks, for the end of each shard. */
  readonly shards: ReadonlyMap<number, string>;
  /** Lines that the store must still have, each by its number and its opening. */
  readonly restsOn: readonly (readonly [seq: number, opening: string])[];
}

export interface Postings {
  /** The blocks that the store has from `first` to `last`, all as of one moment. */
  read(tenant: string, read: BlockRead): Promise<StoredBlock[]>;

  /** Resolves to false, and keeps nothing, if the block has changed or a line that it rests on has gone. */
  add(tenant: string, addition: Addition): Promise<boolean>;

  /** Empties these blocks, and refuses whatever was read for them before. */
  clear(tenant: string, blocks: readonly number[]): Promise<void>;

  /** The lines that have these numbers, in this order, until a page is full. That has dealt with `taken` numbers. */
  lines(tenant: string, seqs: readonly number[]): Promise<{ lines: string[]; taken: number }>;
}

/** A block joined with one of its shards, if it has any. */
export type BlockRow = [block: number, cleared: number, covered: number, shard: number | null, body: string];

export function blocksIn(rows: Iterable<BlockRow>): StoredBlock[] {
  const blocks = new Map<number, StoredBlock>();
  for (const [block, cleared, covered, shard, body] of rows) {
    if (!blocks.has(block)) blocks.set(block, { block, cleared, covered, shards: new Map() });
    if (shard !== null) blocks.get(block)?.shards.set(shard, body);
  }
  return [...blocks.values()];
}
