/**
 * The one reader of a tenant's log. It reads a log of any size, with lines of any size and gaps between them, in bounded
 * memory and without keeping calls waiting. The index says where to look, and each record is then held to the query itself.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { EvidenceRecord } from '../core/records/record.ts';
import { clausesOf, DECISION_KINDS, type Field, kindOf, meets, type Terms } from '../core/records/terms.ts';
import { mentions, partsOf } from '../core/records/words.ts';
import {
  type Block,
  COUNTED,
  DIFFERENCES,
  minuteOf,
  PAYERS,
  type Prints,
  printsOf,
  RUNS,
  type Run,
  shardsOf,
  WORDS,
} from '../deployment/log-index/block.ts';
import { ALWAYS, type Extent, type Log, readBlocks, WINDOW } from '../deployment/log-index/blocks.ts';
import { parseExact } from '../util/json.ts';

/** Many readers stop at the first record or the first screen. */
const FIRST_WINDOW = 64;

/** So few records have one value of these that it is quicker to test them than to look up any other field. */
const RARE: readonly Field[] = ['decisionId', 'approvalId'];

type RecordType = EvidenceRecord['type'];
/** The members of `EvidenceRecord` that can have one of these types. */
type RecordOf<Type, Each = EvidenceRecord> = Each extends { type: infer Own }
  ? Type extends Own
    ? Each
    : never
  : never;

export const DECISIONS = ['decision', 'evaluation'] as const;
/** The records that hold a grant's statement. */
export const STATEMENTS = ['grant.issued', 'grant.delegated', 'grant.renewed'] as const;

/** The records from `from` up to, but without, `end`, and likewise for their times. The default is all that are committed. */
type Range = { readonly [Bound in keyof Extent]?: Extent[Bound] | undefined };

/** A record is selected if it meets all that are given. */
export type Selection<Type extends RecordType = RecordType> = Omit<Terms, 'type'> & {
  readonly types?: readonly Type[];
};

export type Query<Type extends RecordType = RecordType> = Range &
  Selection<Type> & {
    /** Only decisions that have each of its words, whole or in part. */
    readonly find?: string | undefined;
  };

export type Counts = Record<(typeof COUNTED)[number], number>;

export const logSize = ({ store, config }: Log): Promise<number> => store.logSize(config.tenant);

export const recordOf = (line: string) => parseExact(line) as unknown as EvidenceRecord;

const clausesIn = (selection: Selection) => clausesOf({ ...selection, type: selection.types });

async function extentOf(log: Log, range: Range): Promise<Extent> {
  const { from = 0, end = await logSize(log), sinceMs = ALWAYS.sinceMs, untilMs = ALWAYS.untilMs, backwards } = range;
  return { from, end, sinceMs, untilMs, backwards };
}

const isTimed = ({ sinceMs, untilMs }: Range): boolean => sinceMs !== undefined || untilMs !== undefined;

/** @example for await (const record of readRecords(tenant, { types: DECISIONS, grant, backwards: true })) */
export async function* readRecords<Type extends RecordType>(log: Log, query: Query<Type>) {
  for await (const { records } of readPages(log, query)) yield* records;
}

/** The same, a page at a time, with its size and how far the reading has got. Each record is parsed only when it is asked for. */
export async function* readPages<Type extends RecordType>(log: Log, query: Query<Type>) {
  const [extent, clauses, parts] = [await extentOf(log, query), clausesIn(query), partsOf(query.find)];
  function* selected(lines: readonly string[]) {
    for (const line of lines) {
      const record = recordOf(line);
      const atMs = isTimed(query) ? Date.parse(record.time) : 0;
      if (!(atMs >= extent.sinceMs && atMs < extent.untilMs && meets(record, clauses))) continue;
      if (parts.length === 0 || mentions(record, parts)) yield record as RecordOf<Type>;
    }
  }
  const rare = clauses.filter(([field]) => RARE.includes(field));
  const pages =
    clauses.length > 0 || parts.length > 0 || isTimed(query) || extent.backwards
      ? linesFound(log, extent, printsOf(rare.length > 0 ? rare : clauses), parts, isTimed(query))
      : readLines(log, extent);
  for await (const { lines, reached } of pages)
    yield { records: selected(lines), reached, bytes: lines.reduce((sum, { length }) => sum + length, 0) };
}

/** Pages of lines as they were written, for those who hash or export them. */
export async function* readLines(log: Log, range: Pick<Range, 'from' | 'end'>) {
  const { from, end } = await extentOf(log, range);
  for (let seq = from; seq < end; await nextTurn()) {
    const { lines, next = end } = await log.store.page(log.config.tenant, seq, end, WINDOW);
    seq = next;
    yield { lines, reached: seq };
  }
}

async function* linesFound(log: Log, extent: Extent, prints: Prints, parts: readonly string[], byTime: boolean) {
  const byRuns = byTime || prints.length === 0;
  const linesAt = pager(log);
  const shards = [...shardsOf(prints), ...(byRuns ? [RUNS] : []), ...(parts.length > 0 ? WORDS : [])];
  for await (const block of readBlocks(log, extent, shards)) {
    let seqs = prints.length > 0 ? block.select(prints) : everyIn(block);
    if (parts.length > 0) {
      seqs = among(seqs, Object.values(block.search(parts)).flat());
      await nextTurn();
    }
    if (byRuns && seqs.length > 0) seqs = byRun(block, block.runs(extent.sinceMs, extent.untilMs), seqs).flat();
    if (extent.backwards) seqs.reverse();
    for await (const { lines, last } of linesAt(seqs)) yield { lines, reached: last + (extent.backwards ? 0 : 1) };
  }
}

/** Reads the lines at some `seqs`, in that order. Its pages grow from one reading to the next. */
function pager({ store, config }: Log) {
  let window = FIRST_WINDOW;
  return async function* (seqs: readonly number[]) {
    for (let done = 0; done < seqs.length; await nextTurn()) {
      const { lines, taken } = await store.postings.lines(config.tenant, seqs.slice(done, done + window));
      done += taken;
      window = Math.min(2 * window, WINDOW);
      yield { lines, last: seqs[done - 1] as number };
    }
  };
}

function among(seqs: readonly number[], others: readonly number[]): number[] {
  const wanted = new Set(others);
  return seqs.filter((seq) => wanted.has(seq));
}

const everyIn = ({ from, end }: Block): number[] => Array.from({ length: end - from }, (_, index) => from + index);

/** For each run, those of the ascending `seqs` that lie in it. */
function byRun({ start }: Block, runs: readonly Run[], seqs: readonly number[]): number[][] {
  let at = 0;
  const upTo = (end: number) => {
    const from = at;
    while ((seqs[at] ?? Infinity) < end) at++;
    return seqs.slice(from, at);
  };
  return runs.map(([place, length]) => {
    upTo(start + place);
    return upTo(start + place + length);
  });
}

/** For each block of the index, a way to get the `seq` of the records in it that meet one of these selections. No record is read. */
export async function* readSeqs<Name extends string>(log: Log, range: Range, selections: Record<Name, Selection>) {
  const entries = Object.entries<Selection>(selections).map(
    ([name, each]) => [name, printsOf(clausesIn(each))] as const,
  );
  const prints = new Map(entries);
  const shards = [...prints.values()].flatMap(shardsOf);
  for await (const block of readBlocks(log, await extentOf(log, range), shards)) {
    yield (name: Name) => block.select(prints.get(name) as Prints);
    await nextTurn();
  }
}

type Counter = (atMs: number, what: keyof Counts, decisions: number) => void;

/** Tells `count` of the decisions that are selected, some of one minute at a time. */
export async function countDecisions(log: Log, query: Omit<Query, 'types'>, count: Counter): Promise<void> {
  const [extent, narrowed, parts] = [await extentOf(log, query), printsOf(clausesIn(query)), partsOf(query.find)];
  const { sinceMs, untilMs } = extent;
  const isWhole = narrowed.length + parts.length === 0 && query.from === undefined && query.end === undefined;
  const counted = [...DECISION_KINDS.map((outcome) => ({ outcome })), { observed: 'true' }].map((terms) => [
    ...printsOf(clausesOf(terms)),
    ...narrowed,
  ]);
  const isWithin = ([, , earliestMs, spanMs]: Run) => earliestMs >= sinceMs && earliestMs + spanMs < untilMs;

  async function countSelected(block: Block, runs: readonly Run[]): Promise<void> {
    const mentioning = parts.length > 0 ? await seqsMentioning(log, block, parts) : undefined;
    for (const [index, what] of COUNTED.entries()) {
      const selected = block.select(counted[index] as Prints);
      const found = byRun(block, runs, mentioning ? among(selected, mentioning) : selected);
      for (const [at, { length }] of found.entries()) if (length > 0) count(earliestOf(runs[at] as Run), what, length);
    }
    await nextTurn();
  }

  const shards = [RUNS, ...(isWhole ? [] : counted.flatMap(shardsOf)), ...(parts.length > 0 ? WORDS : [])];
  for await (const block of readBlocks(log, extent, shards)) {
    const touched = block.runs(sinceMs, untilMs);
    const runs = touched.filter(isWithin);
    if (isWhole) countAll(runs, count);
    else await countSelected(block, runs);
    for (const run of touched.filter((each) => !isWithin(each)))
      await countOneByOne(log, { ...query, ...spanOf(block, run) }, count);
  }
}

const earliestOf = ([, , earliestMs]: Run): number => earliestMs;

/** A busy minute has many runs, which are told as one. */
function countAll(runs: readonly Run[], count: Counter): void {
  for (let from = 0, end = 0; from < runs.length; from = end) {
    const atMs = earliestOf(runs[from] as Run);
    while (end < runs.length && minuteOf(earliestOf(runs[end] as Run)) === minuteOf(atMs)) end++;
    COUNTED.forEach((what, index) => {
      let decisions = 0;
      for (let at = from; at < end; at++) decisions += (runs[at] as Run)[4 + index] as number;
      if (decisions > 0) count(atMs, what, decisions);
    });
  }
}

const spanOf = ({ start, from, end }: Block, [place, length]: Run) => ({
  from: Math.max(from, start + place),
  end: Math.min(end, start + place + length),
});

/** Only its records can tell which of a run lie in the period, if that begins or ends within it. */
async function countOneByOne(log: Log, query: Omit<Query, 'types'>, count: Counter): Promise<void> {
  for await (const record of readRecords(log, { ...query, types: DECISIONS })) {
    count(Date.parse(record.time), kindOf(record), 1);
    if (record.observed) count(Date.parse(record.time), 'observed', 1);
  }
}

async function seqsMentioning(log: Log, block: Block, parts: readonly string[]): Promise<number[]> {
  const { sure, unsure } = block.search(parts);
  for await (const { lines } of pager(log)(unsure))
    for (const record of lines.map(recordOf)) if (mentions(record, parts)) sure.push(record.seq);
  return sure;
}

/** The tools that have moved money. A tool comes once for each block. */
export async function* readPayers(log: Log, range: Pick<Range, 'end'>) {
  for await (const block of readBlocks(log, await extentOf(log, range), [PAYERS])) yield* block.payers();
}

/** How a policy in shadow has differed, with the `seq` of those decisions. A difference comes once for each block. */
export async function* readDifferences(log: Log, range: Pick<Range, 'from' | 'end'>) {
  for await (const block of readBlocks(log, await extentOf(log, range), [DIFFERENCES])) yield* block.differences();
}
