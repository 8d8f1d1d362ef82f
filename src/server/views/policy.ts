import { toolsOf } from '../../analysis/check/target.ts';
import { type Span, shadowSpans } from '../../analysis/shadow.ts';
import { CHANGE_KINDS, type ChangeKind, isLooser } from '../../core/policy/change.ts';
import type { ChangeEntry, EvidenceRecord } from '../../core/records/record.ts';
import type { ShadowDifference } from '../../core/records/terms.ts';
import type { PolicySource } from '../../deployment/policy.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { unexpired } from '../../engine/releases/bundle.ts';
import { type InForce, isInScope, type Placed, ReleaseReader } from '../../engine/releases/in-force.ts';
import { countDecisions, logSize, readDifferences } from '../../evidence/log.ts';
import type { Release } from '../../ledger/release.ts';
import { getOrInsert } from '../../util/cache.ts';
import type { Reason } from '../../util/errors.ts';
import { formatInstant } from '../../util/time.ts';
import { noCounts } from './activity.ts';
import { findDecision, newest } from './records.ts';
import { textOf } from './rules.ts';

const EVENTS = ['policy.signed', 'policy.released', 'policy.rolled_back'] as const;
const MAX_HISTORY = 50;
const MAX_DIFFERENCES = 200;

export type PolicyView = Awaited<ReturnType<typeof policyView>>;
export type Bundle = ReturnType<typeof bundlesOf>['serving'][number];
export type PolicyEvent = ReturnType<typeof eventOf>;

/** A reader remembers the bundles that it has verified and compiled. */
const readers = new WeakMap<Tenant, ReleaseReader>();

const problemOf = ([first]: readonly Reason[]) => first && { code: first.code, detail: first.detail };

/** Newest first. A call takes the first whose scope it is in. */
function bundlesOf({ config, store }: Tenant, { serving, shadow }: Pick<InForce, 'serving' | 'shadow'>) {
  const described = (placed: Placed, rivals: readonly Placed[]) => {
    const { version, tools, riskClasses, bundle } = placed;
    const usable = unexpired(bundle, store.nowMs());
    return {
      ...{ version, tools, riskClasses },
      /** The declared tools whose calls it decides, or in shadow is tried on. */
      serves: toolsOf(config)
        .filter((tool) => rivals.find((each) => isInScope(each, tool)) === placed)
        .map(({ action }) => action),
      expiresAt: 'policy' in bundle ? formatInstant(bundle.expiresAtMs) : undefined,
      policy: 'policy' in bundle ? textOf(bundle.policy) : undefined,
      problem: 'policy' in usable ? undefined : problemOf(usable),
    };
  };
  return { serving: serving.map((each) => described(each, serving)), shadow: shadow && described(shadow, [shadow]) };
}

async function countsIn(tenant: Tenant, from: number, end: number) {
  const counts = noCounts();
  await countDecisions(tenant, { from, end }, (_, what, decisions) => {
    if (what !== 'observed') counts[what] += decisions;
  });
  return counts;
}

/** Groups the decisions on which the shadow differed, the group with the latest first. */
async function differencesIn(tenant: Tenant, spans: readonly Span[]) {
  const groups = new Map<string, ShadowDifference & { looser: boolean; decisions: number; seq: number }>();
  for (const span of spans) {
    for await (const { difference, seqs } of readDifferences(tenant, span)) {
      const looser = isLooser(difference.change as ChangeKind);
      const group = getOrInsert(groups, JSON.stringify(difference), () => ({
        ...difference,
        looser,
        decisions: 0,
        seq: 0,
      }));
      group.decisions += seqs.length;
      group.seq = seqs.at(-1) as number;
    }
  }
  return [...groups.values()].sort((a, b) => b.seq - a.seq);
}

function eventOf(record: EvidenceRecord) {
  const { time, by, reason } = record as ChangeEntry & EvidenceRecord;
  const { revision, version, serving, shadow } = record as unknown as Partial<Release> & { version: number };
  return {
    ...{ time, revision, by, reason },
    type: record.type.slice('policy.'.length) as 'signed' | 'released' | 'rolled_back',
    /** What was signed, or what served afterwards. */
    versions: serving?.map((each) => each.version) ?? [version],
    shadow: shadow?.version,
  };
}

/** `source` is what decides this tenant's calls in this process. */
export async function policyView(tenant: Tenant, source: PolicySource) {
  const common = { tenant: tenant.config.tenant, observe: tenant.config.observe };
  if (!tenant.config.bundleKeys) {
    const loaded = await source.current();
    const [policy, problem] = 'rulesFor' in loaded ? [textOf(loaded)] : [undefined, problemOf(loaded)];
    return { ...common, mode: 'plain' as const, policy, problem };
  }

  const reader = getOrInsert(readers, tenant, () => new ReleaseReader(tenant));
  const inForce = await reader.read();
  const release = 'revision' in inForce.release ? inForce.release : undefined;
  const { seq = 0, previousSeq = 0, earlier: [restored] = [] } = release ?? {};
  const size = await logSize(tenant);
  const groups = await differencesIn(tenant, await shadowSpans(tenant, release, size));
  const rank = ({ change }: { change: string }) => CHANGE_KINDS.indexOf(change as ChangeKind);
  const differences = [];
  for (const { seq, ...group } of groups.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_DIFFERENCES))
    differences.push({ ...group, example: (await findDecision(tenant, { seq }))?.decisionId ?? '' });
  return {
    ...common,
    mode: 'bundles' as const,
    problem: 'revision' in inForce.release ? undefined : problemOf(inForce.release),
    revision: release?.revision ?? null,
    releasedAt: release ? formatInstant(release.atMs) : null,
    ...bundlesOf(tenant, inForce),
    /** Where the shadow has differed, what is looser first, each with the latest such decision. */
    differences,
    /** Decisions under the release before, and under this one. */
    before: await countsIn(tenant, previousSeq, seq),
    after: await countsIn(tenant, seq, size),
    /** What a rollback would restore. */
    rollback: restored ? bundlesOf(tenant, await reader.bundlesOf(restored)) : null,
    history: (await newest(tenant, { types: EVENTS }, MAX_HISTORY, eventOf)).rows,
  };
}
