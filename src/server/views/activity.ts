import * as z from 'zod';
import { isSameParty } from '../../core/grants/party.ts';
import { type ChangeEntry, type EvidenceRecord, resourcesOf } from '../../core/records/record.ts';
import { momentOf } from '../../evidence/filter.ts';
import type { Decision, LogIndex, Search } from '../../evidence/log-index.ts';
import { type DecisionKind, kindOf, type What, type Who, whatOf, whoOf } from '../../evidence/segment.ts';
import { strict } from '../../util/fields.ts';
import { totalsOf } from '../../util/money.ts';
import { DAY_MS, formatInstant, HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import { briefCommand, firstResources } from './fields.ts';
import { seesPrincipal, type Viewer } from './viewer.ts';

const PAGE = 50;

const RANGES = {
  '1h': { bucketMs: MINUTE_MS, count: 60 },
  '24h': { bucketMs: 30 * MINUTE_MS, count: 48 },
  '7d': { bucketMs: 3 * HOUR_MS, count: 56 },
  '30d': { bucketMs: DAY_MS / 2, count: 60 },
};

const text = z.string().optional();
const seq = z.coerce.number().int().min(0).optional();

const filter = {
  kind: z.enum(['allow', 'approval', 'deny', 'outage']).optional(),
  /** True for only the calls that observe mode let through, and false for only the others. */
  observed: z.stringbool({ truthy: ['true'], falsy: ['false'] }).optional(),
  ...{ tool: text, actor: text, principal: text },
  /** This grant, and those delegated from it. */
  grant: text,
};

export const activityQuery = strict({
  ...filter,
  /** A time with a zone, a date in UTC, or a duration back from now. */
  since: text,
  until: text,
  /** A decision's whole id. */
  decision: text,
  /** The `older` of the page before. */
  before: seq,
  /** The `newer` of an earlier answer, to get only what has come since. */
  from: seq,
  limit: z.coerce.number().int().min(1).max(200).optional(),
});

export const chartQuery = strict({ ...filter, range: z.enum(['1h', '24h', '7d', '30d']).default('24h') });
export const inspectionsQuery = strict({ grant: text, before: seq });

type ActivityQuery = z.output<typeof activityQuery>;

export type Range = keyof typeof RANGES;
export type Counts = Record<DecisionKind, number>;
export type DecisionRow = ReturnType<typeof rowOf>;
export type ActivityPage = Awaited<ReturnType<typeof activity>>;
export type Chart = Awaited<ReturnType<typeof chart>>;
export type Inspection = ReturnType<typeof inspectionOf>;
export type InspectionPage = Awaited<ReturnType<typeof inspections>>;

export const noCounts = (): Counts => ({ allow: 0, approval: 0, deny: 0, outage: 0 });

const fits = <T>(wanted: T | undefined, value: T) => wanted === undefined || wanted === value;

const whoFilter =
  (viewer: Viewer, { actor, principal, grant }: ActivityQuery) =>
  (who: Who): boolean =>
    seesPrincipal(viewer, who.principal) &&
    (principal === undefined || isSameParty(principal, who.principal ?? '')) &&
    fits(actor, who.actor) &&
    (grant === undefined || who.chain.includes(grant));

const whatFilter =
  ({ kind, tool, observed }: ActivityQuery) =>
  (what: What): boolean =>
    what.type === 'decision' && fits(kind, what.kind) && fits(tool, what.tool) && fits(observed, what.isObserved);

export function rowOf(record: Decision) {
  const { seq, time, decisionId, tool, principal, actor, grant, reasonCodes, approvalId, observed } = record;
  const { rules = [], items = [] } = record;
  return {
    ...{ seq, time, decisionId, tool, principal, actor, grant, reasonCodes, rules, approvalId },
    kind: kindOf(record),
    /** It answered a question about a call, and nothing was to run. */
    evaluation: record.type === 'evaluation' || undefined,
    /** Observe mode let it through. This is what it would have been. */
    observed: observed && { kind: kindOf(observed), reasonCodes: observed.reasonCodes },
    money: totalsOf(items),
    command: briefCommand(items),
    ...firstResources(resourcesOf(items)),
  };
}

/** Newest first. `older` is null at the end, and a search that is cut short gives it with a short page. */
export async function activity(log: LogIndex, viewer: Viewer, query: ActivityQuery) {
  const nowMs = log.tenant.store.nowMs();
  const [sinceMs, untilMs] = [momentOf('since', query.since, nowMs), momentOf('until', query.until, nowMs)];
  const from = Math.max(query.from ?? 0, sinceMs === undefined ? 0 : await log.seqAt(sinceMs));
  const before = Math.min(query.before ?? log.size, untilMs === undefined ? log.size : await log.seqAt(untilMs));
  const [what, who] = [whatFilter(query), whoFilter(viewer, query)];
  // What is shown is held to the filter itself, so that who sees what never rests on the index.
  const shown = (record: EvidenceRecord | undefined): DecisionRow | undefined => {
    if (!record || record.seq < from || record.seq >= before) return undefined;
    return who(whoOf(record as Decision)) && what(whatOf(record)) ? rowOf(record as Decision) : undefined;
  };
  if (query.decision !== undefined) {
    const row = shown(await log.decision(query.decision.trim()));
    return { decisions: row ? [row] : [], older: null, newer: log.size };
  }
  const { rows, older } = await log.page({ from, before, what, who }, query.limit ?? PAGE, shown);
  return { decisions: rows, older, newer: log.size };
}

/** Oldest first, and the last bucket is still filling. It is `complete` if the whole range has been summarised. */
export async function chart(log: LogIndex, viewer: Viewer, filter: ActivityQuery, range: Range) {
  const { bucketMs, count } = RANGES[range];
  const startMs = (Math.floor(log.tenant.store.nowMs() / bucketMs) + 1 - count) * bucketMs;
  const buckets = Array.from({ length: count }, (_, index) => ({
    start: formatInstant(startMs + index * bucketMs),
    ...noCounts(),
  }));
  const totals = noCounts();
  let observed = 0;
  const search: Search = { from: await log.seqAt(startMs), what: whatFilter(filter), who: whoFilter(viewer, filter) };
  const rest = await log.walk(search, (segment, entry) => {
    const what = segment.what.at(entry);
    // The database's clock can be a little ahead of what this process takes it to be.
    const bucket = buckets[Math.min(count - 1, Math.floor(((segment.timesMs[entry] as number) - startMs) / bucketMs))];
    if (!bucket || what.type !== 'decision') return;
    bucket[what.kind]++;
    totals[what.kind]++;
    if (what.isObserved) observed++;
  });
  return { range, bucketMs, buckets, totals, observed, complete: rest === null };
}

/** Who asked to see into the agents that the viewer may see, newest first. */
export async function inspections(log: LogIndex, viewer: Viewer, { grant, before }: z.output<typeof inspectionsQuery>) {
  const who = whoFilter(viewer, { grant });
  const shown = (record: EvidenceRecord) => (who(whoOf(record as ChangeEntry)) ? inspectionOf(record) : undefined);
  const { rows, older } = await log.page({ before, who, what: ({ type }) => type === 'inspection' }, PAGE, shown);
  return { inspections: rows, older };
}

/** The members of an inspection's record. `by` is the credential that asked for the `service`. */
type Demanded = Record<'service' | 'level' | 'ceiling' | 'form' | 'principal' | 'actor' | 'grant', string> &
  Partial<{ by: string; purpose: string; reasonCodes: readonly string[] }>;

function inspectionOf(record: EvidenceRecord) {
  const { seq, time, service, by, level, ceiling, form, purpose, principal, actor, grant, reasonCodes } =
    record as unknown as Pick<EvidenceRecord, 'seq' | 'time'> & Demanded;
  return {
    ...{ seq, time, service, by, level, ceiling, form, purpose, principal, actor, grant },
    granted: record.type === 'inspection.granted',
    reasonCodes: reasonCodes ?? [],
  };
}
