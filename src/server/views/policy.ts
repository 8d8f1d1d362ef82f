import { toolsOf } from '../../analysis/check/target.ts';
import { CHANGE_KINDS, type ChangeKind, isLooser } from '../../core/policy/change.ts';
import type { ChangeEntry, EvidenceRecord } from '../../core/records/record.ts';
import type { PolicySource } from '../../deployment/policy.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { unexpired } from '../../engine/releases/bundle.ts';
import { type InForce, isInScope, type Placed, ReleaseReader } from '../../engine/releases/in-force.ts';
import type { Decision, LogIndex } from '../../evidence/log-index.ts';
import type { DecisionKind } from '../../evidence/segment.ts';
import type { Release } from '../../ledger/release.ts';
import { getOrInsert } from '../../util/cache.ts';
import type { Reason } from '../../util/errors.ts';
import { formatInstant } from '../../util/time.ts';
import { noCounts } from './activity.ts';
import { textOf } from './rules.ts';

const MAX_HISTORY = 50;
const MAX_DIFFERENCES = 200;

export type PolicyView = Awaited<ReturnType<typeof policyView>>;
export type Bundle = ReturnType<typeof bundlesOf>['serving'][number];
export type PolicyEvent = ReturnType<typeof eventOf>;

type Difference = { change: string; looser: boolean; tool: string; from: DecisionKind; to: DecisionKind };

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

/** Counts the decisions in a stretch of the log, and groups those on which the shadow differed. */
async function survey(log: LogIndex, from: number, before: number) {
  const counts = noCounts();
  const groups = new Map<string, Difference & { decisions: number; seq: number }>();
  await log.walk({ from, before, what: ({ type }) => type === 'decision' }, (segment, entry) => {
    const what = segment.what.at(entry);
    if (what.type !== 'decision') return;
    counts[what.kind]++;
    const { shadow, tool } = what;
    if (!shadow) return;
    const key = `${shadow.change} ${shadow.from} ${shadow.to} ${tool}`;
    const looser = isLooser(shadow.change as ChangeKind);
    const seq = segment.seqs[entry] as number;
    getOrInsert(groups, key, () => ({ ...shadow, tool, looser, decisions: 0, seq })).decisions++;
  });
  return { counts, groups: [...groups.values()] };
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
export async function policyView(log: LogIndex, source: PolicySource) {
  const { tenant } = log;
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
  const { counts: after, groups } = await survey(log, seq, log.size);
  const rank = ({ change }: { change: string }) => CHANGE_KINDS.indexOf(change as ChangeKind);
  const differences = [];
  for (const { seq, ...group } of groups.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_DIFFERENCES))
    differences.push({ ...group, example: ((await log.record(seq)) as Decision).decisionId });
  return {
    ...common,
    mode: 'bundles' as const,
    problem: 'revision' in inForce.release ? undefined : problemOf(inForce.release),
    revision: release?.revision ?? null,
    releasedAt: release ? formatInstant(release.atMs) : null,
    ...bundlesOf(tenant, inForce),
    /** Where the shadow has differed since this release, what is looser first, each with the latest such decision. */
    differences,
    /** Decisions under the release before, and under this one. */
    before: (await survey(log, previousSeq, seq)).counts,
    after,
    /** What a rollback would restore. */
    rollback: restored ? bundlesOf(tenant, await reader.bundlesOf(restored)) : null,
    history: (await log.page({ what: ({ type }) => type === 'policy' }, MAX_HISTORY, eventOf)).rows,
  };
}
