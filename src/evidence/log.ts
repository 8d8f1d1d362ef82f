/**
 * The one reader of a tenant's log. It reads a log of any size, with lines of any size and gaps between them, in bounded
 * memory and without keeping calls waiting. The index says where to look, and each record is then held to the query itself.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { EvidenceRecord } from '../core/records/record.ts';
import { clausesOf, DECISION_KINDS, type Field, meets, type Terms } from '../core/records/terms.ts';
import {
  type Block,
  COUNTED,
  DIFFERENCES,
  type Prints,
  printsOf,
  RUNS,
  type Run,
  shardsOf,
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

export type Query<Type extends RecordType = RecordType> = Range & Selection<Type>;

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
  const [extent, clauses] = [await extentOf(log, query), clausesIn(query)];
  function* selected(lines: readonly string[]) {
    for (const line of lines) {
      const record = recordOf(line);
      const atMs = isTimed(query) ? Date.parse(record.time) : 0;
      if (atMs >= extent.sinceMs && atMs < extent.untilMs && meets(record, clauses)) yield record as RecordOf<Type>;
    }
  }
  const rare = clauses.filter(([field]) => RARE.includes(field));
  const pages =
    clauses.length > 0 || isTimed(query) || extent.backwards
      ? linesFound(log, extent, printsOf(rare.length > 0 ? rare : clauses), isTimed(query))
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

async function* linesFound(log: Log, extent: Extent, prints: Prints, byTime: boolean) {
  const byRuns = byTime || prints.length === 0;
  let window = FIRST_WINDOW;
  for await (const block of readBlocks(log, extent, [...shardsOf(prints), ...(byRuns ? [RUNS] : [])])) {
    let seqs = prints.length > 0 ? block.select(prints) : everyIn(block);
    if (byRuns && seqs.length > 0) seqs = byRun(block, block.runs(extent.sinceMs, extent.untilMs), seqs).flat();
    if (extent.backwards) seqs.reverse();
    for (let done = 0; done < seqs.length; await nextTurn()) {
      const { lines, taken } = await log.store.postings.lines(log.config.tenant, seqs.slice(done, done + window));
      done += taken;
      window = Math.min(2 * window, WINDOW);
      yield { lines, reached: (seqs[done - 1] as number) + (extent.backwards ? 0 : 1) };
    }
  }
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

/** Tells `count` of the decisions that are selected, some of one minute at a time. `sinceMs` must be a whole minute. */
export async function countDecisions(
  log: Log,
  query: Omit<Query, 'types' | 'untilMs'>,
  count: (atMs: number, what: keyof Counts, decisions: number) => void,
): Promise<void> {
  const extent = await extentOf(log, query);
  const narrowed = printsOf(clausesIn(query));
  const isWhole = narrowed.length === 0 && query.from === undefined && query.end === undefined;
  const counted = [...DECISION_KINDS.map((outcome) => ({ outcome })), { observed: 'true' }].map((terms) => [
    ...printsOf(clausesOf(terms)),
    ...narrowed,
  ]);
  for await (const block of readBlocks(log, extent, [RUNS, ...(isWhole ? [] : counted.flatMap(shardsOf))])) {
    const runs = block.runs(extent.sinceMs, extent.untilMs);
    for (const [index, what] of COUNTED.entries()) {
      const found = isWhole ? undefined : byRun(block, runs, block.select(counted[index] as Prints));
      for (const [at, run] of runs.entries()) {
        const decisions = found ? found[at]?.length : run[4 + index];
        if (decisions) count(run[2], what, decisions);
      }
    }
    if (!isWhole) await nextTurn();
  }
}

/** How a policy in shadow has differed, with the `seq` of those decisions. A difference comes once for each block. */
export async function* readDifferences(log: Log, range: Pick<Range, 'from' | 'end'>) {
  for await (const block of readBlocks(log, await extentOf(log, range), [DIFFERENCES])) yield* block.differences();
}
