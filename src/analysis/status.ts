import { CHANGE_KINDS, type ChangeKind, outcomeOf, type PolicyOutcome } from '../core/policy/change.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { unexpired } from '../engine/releases/bundle.ts';
import type { InForce, Placed } from '../engine/releases/in-force.ts';
import { DECISIONS, logSize, readRecords } from '../evidence/log.ts';
import { getOrInsert } from '../util/cache.ts';
import { formatInstant } from '../util/time.ts';
import { type Span, shadowSpans } from './shadow.ts';

/** The most records that are read of each release. */
const WINDOW = 100_000;

export type ReleaseStatus = Awaited<ReturnType<typeof releaseStatusOf>>;
export type BundleStatus = ReleaseStatus['serving'][number];
export type Rates = ReleaseStatus['after'];

interface Difference {
  readonly kind: ChangeKind;
  readonly tool: string;
  readonly from: PolicyOutcome;
  readonly to: PolicyOutcome;
  decisions: number;
  readonly example: string;
}

export async function releaseStatusOf(tenant: Tenant, { release, serving, shadow }: InForce) {
  const known = 'revision' in release ? release : undefined;
  const { seq = 0, previousSeq = 0 } = known ?? {};
  const described = ({ bundle, ...placement }: Placed) => {
    const usable = unexpired(bundle, tenant.store.nowMs());
    const expiresAt = 'policy' in bundle ? formatInstant(bundle.expiresAtMs) : undefined;
    return { ...placement, expiresAt, problem: 'policy' in usable ? undefined : usable[0] };
  };
  const size = await logSize(tenant);
  return {
    revision: known?.revision ?? null,
    releasedAt: known ? formatInstant(known.atMs) : null,
    /** Why no release is in force. */
    problem: 'revision' in release ? undefined : release[0],
    serving: serving.map(described),
    shadow: shadow && described(shadow),
    canRollBack: (known?.earlier.length ?? 0) > 0,
    /** Where the shadow has differed. */
    differences: await differencesIn(tenant, await shadowSpans(tenant, known, size)),
    /** Under the release before, and under this one. */
    before: await ratesIn(tenant, { from: previousSeq, end: seq }),
    after: await ratesIn(tenant, { from: seq, end: size }),
  };
}

const decisionsIn = (tenant: Tenant, { from, end }: Span) =>
  readRecords(tenant, { types: DECISIONS, from: Math.max(from, end - WINDOW), end });

/** A call has `failed` if the policy, a fact or another dependency did. Rates are null without decisions. */
async function ratesIn(tenant: Tenant, span: Span) {
  const counts = { allow: 0, approval: 0, deny: 0, failure: 0 };
  for await (const record of decisionsIn(tenant, span)) counts[outcomeOf(record)]++;
  const { allow, approval, deny: denied, failure: failed } = counts;
  const decisions = allow + approval + denied + failed;
  const rate = (count: number) => (decisions > 0 ? count / decisions : null);
  return { decisions, denied, failed, denialRate: rate(denied), failureRate: rate(failed) };
}

async function differencesIn(tenant: Tenant, spans: readonly Span[]): Promise<Difference[]> {
  const differences = new Map<string, Difference>();
  for (const span of spans) {
    for await (const record of decisionsIn(tenant, span)) {
      const { tool, shadow, decided = record, decisionId: example } = record;
      if (!shadow) continue;
      const change = { kind: shadow.change as ChangeKind, tool, from: outcomeOf(decided), to: outcomeOf(shadow) };
      getOrInsert(differences, JSON.stringify(change), () => ({ ...change, decisions: 0, example })).decisions++;
    }
  }
  return [...differences.values()].sort((a, b) => CHANGE_KINDS.indexOf(a.kind) - CHANGE_KINDS.indexOf(b.kind));
}
