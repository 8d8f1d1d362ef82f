/**
 * Gets the blocks of a log's index, whole: what the store lacks of one is made from the lines, and offered to the store.
 * So no answer depends on how far the index has got, or on being able to write it.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type EvidenceRecord, isDecision } from '../../core/records/record.ts';
import { businessKeysOf } from '../../core/records/terms.ts';
import type { Addition, StoredBlock } from '../../store/postings.ts';
import { type Store, StoreError } from '../../store/store.ts';
import { refusal } from '../../util/errors.ts';
import { parseExact } from '../../util/json.ts';
import { BLOCK_RECORDS, Block, Entries, WORDS } from './block.ts';

/** How many lines one query takes. SQLite answers within the event loop's turn, so a call may wait for that many. */
export const WINDOW = 1000;
/** A reader that has to read this many lines which the index lacks leaves them indexed. */
const LONG_TAIL = 1024;
/** What is gathered before it is written takes memory in whichever process indexes, such as a gateway. */
const MAX_TERMS = 10_000;
/** Many searches end in their first block, so the number that one query takes starts small. */
const [FIRST_BLOCKS, MAX_BLOCKS] = [8, 128];
/** A block's words can take a megabyte or more. */
const MAX_BLOCKS_OF_WORDS = 2;

/** One tenant's log. */
export interface Log {
  readonly store: Store;
  readonly config: { readonly tenant: string };
}

/** The records from `from` up to `end`, whose time is from `sinceMs` up to `untilMs`. */
export interface Extent {
  readonly from: number;
  readonly end: number;
  readonly sinceMs: number;
  readonly untilMs: number;
  readonly backwards?: boolean | undefined;
}

export const ALWAYS = { sinceMs: Number.MIN_SAFE_INTEGER, untilMs: Number.MAX_SAFE_INTEGER };

const blockOf = (seq: number): number => Math.floor(seq / BLOCK_RECORDS);

/** With these shards, of which a block may lack the entries that are outside the extent. */
export async function* readBlocks(log: Log, extent: Extent, wanted: readonly number[]): AsyncGenerator<Block> {
  const shards = [...new Set(wanted)];
  let isWritable = true;
  const offer = (addition: Addition) =>
    log.store.postings.add(log.config.tenant, addition).catch((error: unknown) => {
      if (!(error instanceof StoreError)) throw error;
      isWritable = false;
      return false;
    });
  for await (const stored of storedBlocks(log, extent, shards)) {
    const start = stored.block * BLOCK_RECORDS;
    const [from, end] = [Math.max(start, extent.from), Math.min(start + BLOCK_RECORDS, extent.end)];
    const lacking = Math.max(from, start + stored.covered);
    let keeps = isWritable && end - lacking >= LONG_TAIL;
    for await (const addition of additions(log, keeps ? stored : { ...stored, covered: lacking - start }, end)) {
      keeps &&= await offer(addition);
      for (const shard of shards)
        stored.shards.set(shard, (stored.shards.get(shard) ?? '') + (addition.shards.get(shard) ?? ''));
    }
    if (stored.shards.size > 0) yield new Block(stored.shards, start, from, end);
  }
}

/**
 * Indexes all that was committed before it began, or less if `mustStop` says so, which hears how far it has got. A block
 * that another process is writing at the same time is left to that one.
 */
export async function extendIndex(log: Log, mustStop: (reached: number) => boolean = () => false): Promise<void> {
  const { store, config } = log;
  const size = await store.logSize(config.tenant);
  for await (const stored of storedBlocks(log, { from: 0, end: size, ...ALWAYS }, [])) {
    const start = stored.block * BLOCK_RECORDS;
    const end = Math.min(start + BLOCK_RECORDS, size);
    if (start + stored.covered >= end) continue;
    // The list of blocks may be minutes old.
    const { value: current = stored } = await storedBlocks(log, { from: start, end, ...ALWAYS }, []).next();
    for await (const addition of additions(log, current, end)) {
      const isKept = await store.postings.add(config.tenant, addition);
      if (mustStop(start + addition.covered)) return;
      if (!isKept) break;
    }
  }
}

/** Call it once the lines with these numbers have been rewritten. Nothing of what they were is left in the index. */
export function forgetLines({ store, config }: Log, seqs: Iterable<number>): Promise<void> {
  return store.postings.clear(config.tenant, [...new Set(Array.from(seqs, blockOf))]);
}

/** The same, once lines from `from` up to `end` have been deleted. Those that remain are indexed again. */
export async function forgetRange({ store, config }: Log, from: number, end: number): Promise<void> {
  for (let block = blockOf(from); block * BLOCK_RECORDS < end; block++)
    await store.postings.clear(config.tenant, [block]);
}

/** Every block of the extent, as the store has it or else empty. */
async function* storedBlocks({ store, config }: Log, extent: Extent, shards: readonly number[]) {
  const { sinceMs, untilMs, backwards } = extent;
  if (extent.from >= extent.end) return;
  let [low, high] = [blockOf(extent.from), blockOf(extent.end - 1)];
  for (let count = FIRST_BLOCKS; low <= high; count = MAX_BLOCKS) {
    const length = Math.min(shards.includes(WORDS[0] as number) ? MAX_BLOCKS_OF_WORDS : count, high - low + 1);
    const first = backwards ? high - length + 1 : low;
    const read = await store.postings.read(config.tenant, {
      first,
      last: first + length - 1,
      shards,
      sinceMs,
      untilMs,
    });
    const known = new Map(read.map((each) => [each.block, each]));
    for (let done = 0; done < length; done++) {
      const block = backwards ? high-- : low++;
      yield known.get(block) ?? { block, cleared: 0, covered: 0, shards: new Map<number, string>() };
    }
  }
}

/**
 * What the lines up to `end` add to a block. A store that goes back in time loses lines from the end, so while it has the
 * last line of each page, it has all that was read. And a missing line was archived only if one was seen beyond it.
 */
async function* additions({ store, config }: Log, stored: StoredBlock, end: number): AsyncGenerator<Addition> {
  const start = stored.block * BLOCK_RECORDS;
  let to: Addition['to'] = stored;
  let next = start + stored.covered;
  for (let isDone = next >= end; !isDone; ) {
    const entries = new Entries();
    const restsOn: [number, string][] = [];
    while (!isDone && entries.terms < MAX_TERMS) {
      // One line is enough to show that all of a block has been archived.
      const limit = next === start && stored.cleared > 0 ? 1 : Math.min(WINDOW, end - next);
      const { lines } = await store.page(config.tenant, next, Number.MAX_SAFE_INTEGER, limit);
      for (const [index, line] of lines.entries()) {
        const record = indexed(line, next);
        if (record.seq < end) entries.add(record.seq - start, record);
        next = Math.min(record.seq + 1, end);
        if (next === end || index === lines.length - 1) restsOn.push([record.seq, openingOf(line)]);
        if (next === end) break;
      }
      isDone = next === end || lines.length === 0;
      await nextTurn();
    }
    if (restsOn.length === 0) return;
    yield { to, covered: next - start, ...entries.times, shards: entries.shards(), restsOn };
    to = { ...to, covered: next - start };
  }
}

/** It has the record's number and time, and a decision's id. */
const openingOf = (line: string): string => /^.{0,200}/su.exec(line)?.[0] ?? '';

/** Only a business key needs every digit of a number, and few have numbers. */
function indexed(line: string, expected: number): EvidenceRecord {
  const record: EvidenceRecord = JSON.parse(line);
  if (!(record.seq >= expected))
    throw refusal('EVIDENCE_ALTERED', `in the store, the line after record ${expected - 1} is out of its place`);
  const hasNumber =
    isDecision(record) && businessKeysOf(record).some((key) => key.some((part) => typeof part === 'number'));
  return hasNumber ? (parseExact(line) as unknown as EvidenceRecord) : record;
}
