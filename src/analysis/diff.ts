import type { Verb } from '../core/grants/verbs.ts';
import {
  type AnswerUnder,
  CHANGE_KINDS,
  type ChangeKind,
  changesBetween,
  isLooser,
  outcomeOf,
  type PolicyOutcome,
} from '../core/policy/change.ts';
import type { Policy } from '../core/policy/compile.ts';
import { policyOfText } from '../core/policy/layers.ts';
import { type DecisionEntry, isDecision } from '../core/records/record.ts';
import { findTool } from '../deployment/config/config.ts';
import type { Tenant } from '../deployment/tenant.ts';
import type { Classified } from '../engine/releases/in-force.ts';
import { DECISIONS, logSize, readPages, STATEMENTS } from '../evidence/log.ts';
import { type DecidedRecord, isDecided, whyUndecided } from '../evidence/rebuild.ts';
import { hasSameSemantics, Replayer, reachedRules, recordedVerdict } from '../evidence/replay.ts';
import { boundedCache, getOrInsert } from '../util/cache.ts';
import type { Reason } from '../util/errors.ts';
import { digest } from '../util/json.ts';
import type { Fixture } from './fixture.ts';
import { decideFixture, loadResolversFor } from './test.ts';

const MAX_EXAMPLES = 3;
const MAX_CAUSES = 100;
const MAX_POLICIES = 64;
const MAX_COMPARISONS = 10_000;

/** From this class up, any changed outcome is material. */
const SENSITIVE_CLASS = 'A5';

const NO_POLICY: readonly Reason[] = [{ code: 'POLICY_BUNDLE_MISSING', detail: 'no policy is in force' }];

/** The policy in force, which can differ from tool to tool. */
export interface Current {
  /** Names all of it. */
  readonly policies: readonly { readonly policyDigest: string }[];
  policyFor(tool: Classified): Policy | undefined;
}

/** The calls of one tool that change in one way. */
export interface Group {
  readonly kind: ChangeKind;
  readonly tool: string;
  readonly riskClass: string;
  readonly from: PolicyOutcome;
  readonly to: PolicyOutcome;
  readonly material: boolean;
  fixtures: number;
  decisions: number;
  /** The rules that match under either policy. */
  readonly rules: string[];
  /** A few fixtures' names and decisions' ids. */
  readonly examples: string[];
}

export type Diff = Awaited<ReturnType<typeof diffPolicies>>;

type Source = 'fixtures' | 'decisions';

export type Progress = (records: number, total: number) => void;

/** Decides each fixture and each recorded call under both policies. Its memory does not grow with the log. */
export async function diffPolicies(
  tenant: Tenant,
  current: Current,
  candidate: Policy,
  fixtures: readonly Fixture[],
  onProgress?: Progress,
) {
  const groups = new Map<string, Group>();
  function count(tool: Classified, before: AnswerUnder, after: AnswerUnder, source: Source, example: string): void {
    const { action, riskClass } = tool;
    for (const kind of changesBetween(before, after)) {
      const change = { kind, tool: action, riskClass, from: outcomeOf(before[0]), to: outcomeOf(after[0]) };
      const material = isLooser(kind) || riskClass >= SENSITIVE_CLASS;
      const empty = { ...change, material, fixtures: 0, decisions: 0, rules: [], examples: [] };
      const group = getOrInsert(groups, keyOf(change), () => empty);
      group[source]++;
      if (group.examples.length < MAX_EXAMPLES) group.examples.push(example);
      for (const rule of [...before[0].rules, ...after[0].rules])
        if (!group.rules.includes(rule)) group.rules.push(rule);
    }
  }

  await loadResolversFor(fixtures, tenant.config);
  const nowMs = tenant.store.nowMs();
  for (const fixture of fixtures) {
    const tool = findTool(tenant.config, fixture.tool);
    if (!tool) continue;
    const under = (policy?: Policy): AnswerUnder => [
      decideFixture(fixture, tenant.config, policy ?? NO_POLICY, nowMs),
      policy,
    ];
    count(tool, under(current.policyFor(tool)), under(candidate), 'fixtures', fixture.name);
  }

  const replayer = new Replayer();
  const recordedPolicy = recordedPolicies(tenant);
  const hasSameRules = sameRulesAs(candidate);
  const causes = new Map<string, number>();
  const unknownTools = new Set<string>();
  let [decisions, unknown] = [0, 0];

  /** Returns why it cannot, if it cannot. */
  function compare(record: DecisionEntry, recorded: Policy | undefined): string | undefined {
    if (!isDecided(record)) return whyUndecided(record);
    if (!recorded) return 'its policy is not in the store';
    const tool = { action: record.tool, riskClass: record.riskClass };
    // Before the first release, the candidate is held against what happened.
    const inForce = current.policyFor(tool) ?? recorded;
    // Both sides are held to today's meanings, or a change of those would pass for the candidate's.
    const isAsRecorded = (policy: Policy) =>
      policy.digest === recorded.digest && (record.policyDigest === null || hasSameSemantics(record));
    const under = (policy: Policy) =>
      isAsRecorded(policy) ? recordedVerdict(record) : replayer.replay(record, recorded, policy);
    const before = under(inForce);
    if ('unreplayable' in before) return before.unreplayable;
    const after = candidate.digest === inForce.digest ? before : under(candidate);
    if ('unreplayable' in after) return after.unreplayable;
    count(tool, [before, inForce], [after, candidate], 'decisions', record.decisionId);
    decisions++;
    return undefined;
  }

  function mayChange(record: DecidedRecord, recorded: Policy | undefined): boolean {
    const inForce = current.policyFor({ action: record.tool, riskClass: record.riskClass }) ?? recorded;
    return !inForce || !hasSameRules(inForce, record);
  }

  const total = await logSize(tenant);
  for await (const { records, reached } of readPages(tenant, { types: [...STATEMENTS, ...DECISIONS], end: total })) {
    for (const record of records) {
      replayer.take(record);
      if (!isDecision(record)) continue;
      const recorded = await recordedPolicy(record.policyDigest);
      const why = compare(record, recorded);
      if (why === undefined) continue;
      if (isDecided(record) && reachedRules(record) && mayChange(record, recorded)) {
        unknown++;
        unknownTools.add(record.tool);
      }
      const cause = causes.has(why) || causes.size < MAX_CAUSES ? why : 'other causes';
      causes.set(cause, (causes.get(cause) ?? 0) + 1);
    }
    if (reached < total) onProgress?.(reached, total);
  }
  onProgress?.(total, total);

  const changes = [...groups].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, group]) => group);
  const policies = { current: current.policies, candidate: candidate.digest };
  return {
    ...policies,
    fixtures: fixtures.length,
    /** Those that were replayed. */
    decisions,
    changes,
    unreplayable: Array.from(causes, ([why, decisions]) => ({ why, decisions })),
    /** How many of those the candidate may decide otherwise. Any is material. */
    unknown,
    material: unknown > 0 || changes.some(({ material }) => material),
    /** It covers no count, so more calls of the same kinds leave it as it is. */
    digest: digest({ ...policies, changes: changes.map(keyOf), unknown: [...unknownTools].sort() }),
  };
}

const keyOf = ({ kind, tool, riskClass, from, to }: Pick<Group, 'kind' | 'tool' | 'riskClass' | 'from' | 'to'>) =>
  `${CHANGE_KINDS.indexOf(kind)} ${tool} ${riskClass} ${from} ${to}`;

/** Tells where a policy has the very rules of the candidate, so that no call needs replaying to see that it is decided alike. */
function sameRulesAs(candidate: Policy): (policy: Policy, record: DecidedRecord) => boolean {
  const known = boundedCache<{ isSame: boolean }>(MAX_COMPARISONS);
  return (policy, { tool: action, verbs, items, abridged }) => {
    // Items that were cut may have lost their effects, so there the rules of all the call's verbs are compared.
    const effects = abridged?.includes('items') ? [{ verbs }] : items.flatMap((item) => item.effects ?? { verbs });
    const verbLists = [...new Set(effects.map((each) => each.verbs.join()))];
    const rulesOf = (each: Policy) => {
      const sets = verbLists.map((list) => each.rulesFor({ action, verbs: list.split(',') as Verb[] }));
      const digests = sets.flatMap(({ rules, partial }) => [...rules, ...partial].map((rule) => rule.digest));
      return [each.default, ...digests.sort()].join();
    };
    const key = JSON.stringify([policy.digest, action, verbLists]);
    return getOrInsert(known, key, () => ({ isSame: rulesOf(policy) === rulesOf(candidate) })).isSame;
  };
}

/** Finds the policies that decisions name. */
function recordedPolicies(tenant: Tenant): (policyDigest: string | null) => Policy | Promise<Policy | undefined> {
  const known = boundedCache<Promise<Policy | undefined>>(MAX_POLICIES);
  // Stands in where none was in force. It reads no argument, and is never taken for a real one.
  const none: Policy = { ...policyOfText('{"default":"deny"}'), digest: 'sha256:' };
  const read = async (policyDigest: string) => {
    const row = await tenant.row('policies', policyDigest);
    const policy = row && policyOfText(row.text);
    return policy?.digest === policyDigest ? policy : undefined;
  };
  return (policyDigest) => (policyDigest === null ? none : getOrInsert(known, policyDigest, () => read(policyDigest)));
}
