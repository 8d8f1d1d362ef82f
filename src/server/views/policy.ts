import { sep } from 'node:path';
import { toolsOf } from '../../analysis/check/target.ts';
import { differencesIn, latestShadow } from '../../analysis/shadow.ts';
import { countsIn } from '../../analysis/status.ts';
import { readerOf } from '../../analysis/versions.ts';
import { isLooser } from '../../core/policy/change.ts';
import type { ChangeEntry, EvidenceRecord } from '../../core/records/record.ts';
import type { PolicySource } from '../../deployment/policy.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { unexpired } from '../../engine/releases/bundle.ts';
import { type InForce, isInScope, type Placed } from '../../engine/releases/in-force.ts';
import { logSize } from '../../evidence/log.ts';
import type { Placement, Release } from '../../ledger/release.ts';
import type { Reason } from '../../util/errors.ts';
import { formatInstant } from '../../util/time.ts';
import { newest } from './records.ts';

const EVENTS = ['policy.signed', 'policy.released', 'policy.rolled_back'] as const;
const MAX_HISTORY = 200;
const MAX_PROBLEMS = 20;

export type PolicyView = Awaited<ReturnType<typeof policyView>>;
export type Bundle = ReturnType<typeof bundlesOf>['serving'][number];
export type Placing = ReturnType<typeof placingOf>;
export type PolicyEvent = ReturnType<typeof eventOf>;

const placingOf = ({ version, tools, riskClasses }: Placement) => ({ version, tools, riskClasses });

/** Newest first. A call takes the first whose scope it is in. */
function bundlesOf({ config, store }: Tenant, { serving, shadow }: Pick<InForce, 'serving' | 'shadow'>) {
  const described = (placed: Placed, rivals: readonly Placed[]) => {
    const { bundle } = placed;
    const usable = unexpired(bundle, store.nowMs());
    return {
      ...placingOf(placed),
      digest: placed.policyDigest,
      /** The declared tools whose calls it decides, or in shadow is tried on. */
      serves: toolsOf(config)
        .filter((tool) => rivals.find((each) => isInScope(each, tool)) === placed)
        .map(({ action }) => action),
      expiresAt: 'policy' in bundle ? formatInstant(bundle.expiresAtMs) : undefined,
      problem: 'policy' in usable ? undefined : usable[0]?.detail,
    };
  };
  return { serving: serving.map((each) => described(each, serving)), shadow: shadow && described(shadow, [shadow]) };
}

/** What became of the shadow. One that was rolled back still has its say, until a version as new is in force. */
async function shadowingOf(tenant: Tenant, { serving, shadow }: ReturnType<typeof bundlesOf>, size: number) {
  const { version, spans } = await latestShadow(tenant, size);
  if (version === undefined || (!shadow && serving.some((each) => each.version >= version))) return null;
  const differences = await differencesIn(tenant, spans);
  const tool = (shadow?.tools ?? shadow?.riskClasses) ? shadow.serves : undefined;
  let hasCalls = differences.length > 0;
  for (const span of spans) hasCalls ||= Object.values(await countsIn(tenant, { ...span, tool })).some(Boolean);
  return { version, hasCalls, differences: differences.map((each) => ({ ...each, looser: isLooser(each.change) })) };
}

function eventOf(record: EvidenceRecord) {
  const { seq, time, by, reason } = record as ChangeEntry & EvidenceRecord;
  const { version, serving, shadow } = record as unknown as Partial<Release> & { version?: number };
  return {
    ...{ seq, time, by, reason },
    type: record.type.slice('policy.'.length) as 'signed' | 'released' | 'rolled_back',
    /** What was signed. */
    version,
    /** What was in force afterwards. */
    serving: serving?.map(placingOf) ?? [],
    shadow: shadow && placingOf(shadow),
  };
}

/** `source` is what decides this tenant's calls in this process. */
export async function policyView(tenant: Tenant, source: PolicySource) {
  const { config } = tenant;
  const problemsOf = (reasons: readonly Reason[]) =>
    reasons.slice(0, MAX_PROBLEMS).map(({ detail }) => detail.replaceAll(config.folder + sep, ''));
  if (!config.bundleKeys) {
    const loaded = await source.current();
    const [digest, problems] = 'rulesFor' in loaded ? [loaded.digest, []] : [undefined, problemsOf(loaded)];
    return { mode: 'plain' as const, digest, problems };
  }

  const reader = readerOf(tenant);
  const inForce = await reader.read();
  const release = 'revision' in inForce.release ? inForce.release : undefined;
  const { seq = 0, previousSeq = 0, earlier: [restored] = [] } = release ?? {};
  const size = await logSize(tenant);
  const bundles = bundlesOf(tenant, inForce);
  return {
    mode: 'bundles' as const,
    problems: 'revision' in inForce.release ? [] : problemsOf(inForce.release),
    revision: release?.revision ?? null,
    ...bundles,
    shadowing: await shadowingOf(tenant, bundles, size),
    /** Decisions under the release before, and under this one. */
    before: await countsIn(tenant, { from: previousSeq, end: seq }),
    after: await countsIn(tenant, { from: seq, end: size }),
    /** What a rollback would restore. */
    rollback: restored ? bundlesOf(tenant, await reader.bundlesOf(restored)) : null,
    history: (await newest(tenant, { types: EVENTS }, MAX_HISTORY, eventOf)).rows,
  };
}
