import * as z from 'zod';
import { isSameParty } from '../../core/grants/party.ts';
import { type EvidenceRecord, resourcesOf } from '../../core/records/record.ts';
import { type DecisionKind, kindOf } from '../../core/records/terms.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { momentOf } from '../../evidence/filter.ts';
import { countDecisions, DECISIONS, logSize, type Selection } from '../../evidence/log.ts';
import { strict } from '../../util/fields.ts';
import { totalsOf } from '../../util/money.ts';
import { DAY_MS, formatInstant, HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import { briefCommand, firstResources } from './fields.ts';
import { type Decision, newest } from './records.ts';
import { oversees, type Viewer } from './viewer.ts';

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

/** Whoever oversees nothing finds only the records of which they are the principal. */
function selectionOf(viewer: Viewer, { kind, observed, tool, actor, principal, grant }: ActivityQuery): Selection {
  const own = isSameParty(principal ?? viewer.id, viewer.id) ? viewer.id : [];
  return {
    ...{ tool, actor, under: grant, outcome: kind, observed: observed?.toString() },
    principal: oversees(viewer) ? principal : own,
  };
}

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

/** Newest first. `older` is null at the end. */
export async function activity(tenant: Tenant, viewer: Viewer, query: ActivityQuery) {
  const nowMs = tenant.store.nowMs();
  const [sinceMs, untilMs] = [momentOf('since', query.since, nowMs), momentOf('until', query.until, nowMs)];
  const size = await logSize(tenant);
  const range = { from: query.from, end: Math.min(query.before ?? size, size), sinceMs, untilMs };
  const selection = { ...selectionOf(viewer, query), types: DECISIONS, decisionId: query.decision?.trim() };
  const shown = (record: EvidenceRecord) => rowOf(record as Decision);
  const { rows, older } = await newest(tenant, { ...range, ...selection }, query.limit ?? PAGE, shown);
  return { decisions: rows, older, newer: size };
}

/** Oldest first, and the last bucket is still filling. */
export async function chart(tenant: Tenant, viewer: Viewer, filter: ActivityQuery, range: Range) {
  const { bucketMs, count } = RANGES[range];
  const startMs = (Math.floor(tenant.store.nowMs() / bucketMs) + 1 - count) * bucketMs;
  const buckets = Array.from({ length: count }, (_, index) => ({
    start: formatInstant(startMs + index * bucketMs),
    ...noCounts(),
  }));
  const totals = noCounts();
  let observed = 0;
  await countDecisions(tenant, { ...selectionOf(viewer, filter), sinceMs: startMs }, (atMs, what, decisions) => {
    // The database's clock can be a little ahead of what this process takes it to be.
    const bucket = buckets[Math.min(count - 1, Math.floor((atMs - startMs) / bucketMs))] as Counts;
    if (what === 'observed') observed += decisions;
    else for (const counts of [bucket, totals]) counts[what] += decisions;
  });
  return { range, bucketMs, buckets, totals, observed };
}

/** Who asked to see into the agents that the viewer may see, newest first. */
export async function inspections(
  tenant: Tenant,
  viewer: Viewer,
  { grant, before }: z.output<typeof inspectionsQuery>,
) {
  const types = ['inspection.granted', 'inspection.refused'] as const;
  const end = Math.min(before ?? Infinity, await logSize(tenant));
  const { rows, older } = await newest(tenant, { ...selectionOf(viewer, { grant }), types, end }, PAGE, inspectionOf);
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
