import type { PolicyOutcome } from '../core/policy/change.ts';
import type { DecisionKind } from '../core/records/terms.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { unexpired } from '../engine/releases/bundle.ts';
import type { InForce, Placed } from '../engine/releases/in-force.ts';
import { countDecisions, logSize } from '../evidence/log.ts';
import { formatInstant } from '../util/time.ts';
import { differencesIn, latestShadow, type Span } from './shadow.ts';

export type ReleaseStatus = Awaited<ReturnType<typeof releaseStatusOf>>;
export type BundleStatus = ReleaseStatus['serving'][number];
export type Rates = ReleaseStatus['after'];

const asOutcome = (kind: DecisionKind): PolicyOutcome => (kind === 'outage' ? 'failure' : kind);

export async function releaseStatusOf(tenant: Tenant, { release, serving, shadow }: InForce) {
  const known = 'revision' in release ? release : undefined;
  const { seq = 0, previousSeq = 0 } = known ?? {};
  const described = ({ bundle, ...placement }: Placed) => {
    const usable = unexpired(bundle, tenant.store.nowMs());
    const expiresAt = 'policy' in bundle ? formatInstant(bundle.expiresAtMs) : undefined;
    return { ...placement, expiresAt, problem: 'policy' in usable ? undefined : usable[0] };
  };
  const size = await logSize(tenant);
  const differences = shadow ? await differencesIn(tenant, (await latestShadow(tenant, size)).spans) : [];
  return {
    revision: known?.revision ?? null,
    releasedAt: known ? formatInstant(known.atMs) : null,
    /** Why no release is in force. */
    problem: 'revision' in release ? undefined : release[0],
    serving: serving.map(described),
    shadow: shadow && described(shadow),
    canRollBack: (known?.earlier.length ?? 0) > 0,
    /** Where the shadow has differed. */
    differences: differences.map(({ change: kind, tool, from, to, decisions, example }) => ({
      kind,
      tool,
      from: asOutcome(from),
      to: asOutcome(to),
      decisions,
      example,
    })),
    /** Under the release before, and under this one. */
    before: await ratesIn(tenant, { from: previousSeq, end: seq }),
    after: await ratesIn(tenant, { from: seq, end: size }),
  };
}

/** How many decisions of each kind a stretch of the log has, of all tools or of some. */
export async function countsIn(tenant: Tenant, span: Span & { readonly tool?: readonly string[] | undefined }) {
  const counts: Record<DecisionKind, number> = { allow: 0, approval: 0, deny: 0, outage: 0 };
  await countDecisions(tenant, span, (_, what, decisions) => {
    if (what !== 'observed') counts[what] += decisions;
  });
  return counts;
}

/** A call has `failed` if the policy, a fact or another dependency did. Rates are null without decisions. */
async function ratesIn(tenant: Tenant, span: Span) {
  const { allow, approval, deny: denied, outage: failed } = await countsIn(tenant, span);
  const decisions = allow + approval + denied + failed;
  const rate = (count: number) => (decisions > 0 ? count / decisions : null);
  return { decisions, denied, failed, denialRate: rate(denied), failureRate: rate(failed) };
}
