import * as z from 'zod';
import { isSameParty } from '../../core/grants/party.ts';
import { abridge } from '../../core/records/abridge.ts';
import { type EvidenceRecord, resourcesOf } from '../../core/records/record.ts';
import { type DecisionKind, keyParts, kindOf } from '../../core/records/terms.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { archivedUntil } from '../../evidence/archived.ts';
import { momentOf } from '../../evidence/filter.ts';
import { countDecisions, DECISIONS, logSize, readRecords, type Selection } from '../../evidence/log.ts';
import { refusal } from '../../util/errors.ts';
import { strict } from '../../util/fields.ts';
import { totalsOf } from '../../util/money.ts';
import { DAY_MS, formatInstant, HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import { type Fate, fatesOf } from './fates.ts';
import { briefCommand, firstResources } from './fields.ts';
import { type Decision, newest } from './records.ts';
import { oversees, type Viewer } from './viewer.ts';

const PAGE = 50;
const MAX_KEY_BYTES = 1024;

const MAX_BUCKETS = 61;
const BUCKETS_MS = [1, 5, 30, 180, 720]
  .map((minutes) => minutes * MINUTE_MS)
  .concat([1, 7, 30, 365].map((days) => days * DAY_MS));

const text = z.string().optional();
const seq = z.coerce.number().int().min(0).optional();

const filter = {
  kind: z.enum(['allow', 'approval', 'deny', 'outage']).optional(),
  /** True for only the calls that observe mode let through, and false for only the others. */
  observed: z.stringbool({ truthy: ['true'], falsy: ['false'] }).optional(),
  ...{ tool: text, actor: text, principal: text },
  /** This grant, and those delegated from it. */
  grant: text,
  /** Words to find, whole or in part. */
  q: text,
  /** A time with a zone, or a duration back from now. */
  since: text,
  until: text,
};

export const activityQuery = strict({
  ...filter,
  /** The `older` of the page before. */
  before: seq,
  /** The `newer` of an earlier answer, to get only what has come since. */
  from: seq,
  limit: z.coerce.number().int().min(1).max(200).optional(),
});

export const chartQuery = strict({
  ...filter,
  /** The minutes by which the viewer's clock is behind UTC, so that a bar begins on their hour or day. */
  offset: z.coerce.number().int().min(-1440).max(1440).optional(),
});
export const inspectionsQuery = strict({ grant: text, before: seq });

type ActivityQuery = z.output<typeof activityQuery>;

export type Counts = Record<DecisionKind, number>;
export type DecisionRow = ReturnType<typeof rowOf> & Fate;
export type ActivityPage = Awaited<ReturnType<typeof activity>>;
export type Chart = Awaited<ReturnType<typeof chart>>;
export type Inspection = ReturnType<typeof inspectionOf>;
export type InspectionPage = Awaited<ReturnType<typeof inspections>>;

const noCounts = (): Counts => ({ allow: 0, approval: 0, deny: 0, outage: 0 });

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
    run: record.run,
    /** It answered a question about a call, and nothing was to run. */
    evaluation: record.type === 'evaluation' || undefined,
    /** Observe mode let it through. This is what it would have been. */
    observed: observed && { kind: kindOf(observed), reasonCodes: observed.reasonCodes },
    money: totalsOf(items),
    isRefund: record.refunds !== undefined || undefined,
    itemCount: items.length,
    /** The values of its business key, or of a batch's first. */
    key: abridge(keyParts(record).slice(0, record.keyArgs?.length), MAX_KEY_BYTES),
    command: briefCommand(items),
    ...firstResources(resourcesOf(items)),
  };
}

/** The list and the chart both take their decisions from this, so neither can leave out a filter. */
function queryOf(viewer: Viewer, query: ActivityQuery, nowMs: number) {
  const [sinceMs, untilMs] = [momentOf('since', query.since, nowMs), momentOf('until', query.until, nowMs)];
  if ((sinceMs ?? -Infinity) >= (untilMs ?? Infinity))
    throw refusal('ARGUMENTS_INVALID', 'The period ends before it begins.');
  return { ...selectionOf(viewer, query), find: query.q, sinceMs, untilMs };
}

/** Newest first. `older` is null at the end, and `archivedUpTo` then says if some of the period has left the store. */
export async function activity(tenant: Tenant, viewer: Viewer, query: ActivityQuery) {
  const end = Math.min(query.before ?? Infinity, await logSize(tenant));
  const selected = { ...queryOf(viewer, query, tenant.store.nowMs()), types: DECISIONS, from: query.from, end };
  const { rows, older } = await newest(tenant, selected, query.limit ?? PAGE, (record) => record as Decision);
  const fates = await fatesOf(tenant, rows);
  const isAtEnd = older === null && query.from === undefined;
  return {
    decisions: rows.map((record, index) => ({ ...rowOf(record), ...fates[index] })),
    ...{ older, newer: end },
    archivedUpTo: isAtEnd ? await archivedUntil(tenant, selected.sinceMs) : undefined,
  };
}

/** Oldest first. With no start it has all that the store has, and at least an hour. */
export async function chart(tenant: Tenant, viewer: Viewer, { offset = 0, ...query }: z.output<typeof chartQuery>) {
  const nowMs = tenant.store.nowMs();
  const selected = queryOf(viewer, query, nowMs);
  const { value: first } = selected.sinceMs === undefined ? await readRecords(tenant, { types: DECISIONS }).next() : {};
  const lastMs = selected.untilMs === undefined ? nowMs : selected.untilMs - 1;
  const firstMs = Math.min(
    selected.sinceMs ?? Math.min(lastMs - HOUR_MS, first ? Date.parse(first.time) : lastMs),
    lastMs,
  );
  const bucketMs = BUCKETS_MS.find((each) => lastMs - firstMs < each * MAX_BUCKETS) ?? lastMs - firstMs;
  const indexOf = (atMs: number) => Math.floor((atMs - offset * MINUTE_MS) / bucketMs);
  const [least, most] = [indexOf(firstMs), indexOf(lastMs)];
  const buckets = Array.from({ length: most - least + 1 }, (_, index) => ({
    start: formatInstant((least + index) * bucketMs + offset * MINUTE_MS),
    ...noCounts(),
  }));
  const totals = noCounts();
  let observed = 0;
  await countDecisions(tenant, selected, (atMs, what, decisions) => {
    // A clock can go back, and the database's can be a little ahead of what this process takes it to be.
    const bucket = buckets[Math.min(most, Math.max(least, indexOf(atMs))) - least] as Counts;
    if (what === 'observed') observed += decisions;
    else for (const counts of [bucket, totals]) counts[what] += decisions;
  });
  return { bucketMs, buckets, totals, observed };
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
