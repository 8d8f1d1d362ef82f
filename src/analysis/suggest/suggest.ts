/** Drafts exceptions from the requests that people approved. It changes nothing. */
import type { Policy, Rule } from '../../core/policy/compile.ts';
import { decide } from '../../core/policy/decide.ts';
import { selects } from '../../core/policy/select.ts';
import { subjectOf } from '../../core/records/readable.ts';
import type { DecisionEntry } from '../../core/records/record.ts';
import type { Effect } from '../../core/request/resolver.ts';
import { type Config, projectOf } from '../../deployment/config/checked.ts';
import { loadPolicy } from '../../deployment/policy.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { Replayer } from '../../evidence/replay.ts';
import { getOrInsert } from '../../util/cache.ts';
import { objectSource } from '../../util/document.ts';
import { ProcuraError } from '../../util/errors.ts';
import { type Answered, answersSince } from './answers.ts';
import { conditionFor, type Exception, exceptionFor, nameFor, objectionTo } from './exception.ts';

export interface Suggestion {
  readonly rule: Exception & { name: string; actors?: string[] | undefined; when: string; effect: 'allow' };
  /** How many such requests a person approved in Procura. */
  readonly approved: number;
  /** How many a client says that a person approved at its own prompt. An agent could have forged these. */
  readonly claimed: number;
}

/** Approved requests for which nothing is drafted. */
export interface PassedOver {
  readonly why: string;
  requests: number;
  readonly example: string;
}

interface Group {
  readonly exception: Exception;
  readonly effect: Effect;
  readonly records: Map<DecisionEntry, 'approved' | 'claimed'>;
}

/** A rule of the policy's own with a shipped name takes that rule's place, and keeps its purpose. */
const GUARDED = [
  [/-secrets$/, 'it touches a secret'],
  [/-(settings|runs-later)$/, 'it changes settings, or what runs later'],
] as const;

const ANYONE = { exact: [], loose: [] };

/** The effects of each command together, and any other by itself. */
function byCommand(effects: Iterable<Effect>): Effect[][] {
  const groups = new Map<unknown, Effect[]>();
  for (const effect of effects) getOrInsert(groups, effect.command?.join('\0') ?? effect, () => []).push(effect);
  return [...groups.values()];
}

/** A push has one effect on its remote and one on its credential, and one line can name both. */
function joinedIfAlike(effects: readonly Effect[]): Effect[] {
  const joined = new Map<string, Effect>();
  for (const effect of effects) {
    const key = JSON.stringify([effect.verbs, effect.traits ?? []]);
    joined.set(key, { ...effect, resources: [...(joined.get(key)?.resources ?? []), ...effect.resources] });
  }
  return [...joined.values()];
}

/** The effects that the policy asks about today, or why no exception should lift them. */
function askedAbout(record: DecisionEntry, policy: Policy, replayer: Replayer): Effect[] | string {
  const rebuilt = replayer.rebuild(record, policy);
  if ('unreplayable' in rebuilt) return rebuilt.unreplayable;
  const { asks, askedAbout: effects, decision } = decide(rebuilt.input, rebuilt.call);
  if (decision.effect === 'deny') return 'the policy now denies it, or reads what its record lacks';
  if (asks.length === 0) return [];
  if (rebuilt.call.request.money.length > 0) return 'it moves money';
  const joined = byCommand(effects).flatMap(joinedIfAlike);
  const objection = joined.map(objectionTo).find(Boolean);
  if (objection) return objection;
  for (const { rule: name, approvers, quorum, passkey, excludePrincipal } of asks) {
    if (approvers || quorum > 1 || passkey || excludePrincipal) return 'a rule or a grant says who must approve it';
    const rule = policy.rules.find(({ stated }) => stated.name === name);
    if (!rule) return 'a grant or a service asks for it';
    const [, why] = GUARDED.find(([ending]) => ending.test(rule.stated.name)) ?? [];
    if (why) return why;
    if (!rule.stated.overridable || policy.default === 'deny') return `no exception can lift the rule "${name}"`;
  }
  return joined;
}

/** What is asked about each command of a request, since whoever refused it may have meant any of them. */
function refusedIn(record: DecisionEntry, policy: Policy, replayer: Replayer): Effect[][] {
  const rebuilt = replayer.rebuild({ ...record, abridged: undefined }, policy);
  return 'unreplayable' in rebuilt ? [] : byCommand(decide(rebuilt.input, rebuilt.call).askedAbout);
}

/** Undefined if a resource cannot be written as a pattern. */
function compiled(exception: Exception, folder: string): Rule | undefined {
  const document = { default: 'allow', rules: [{ name: 'draft', ...exception, effect: 'allow' }] };
  try {
    return loadPolicy(objectSource(document, 'the draft'), folder).rules[0];
  } catch (error) {
    if (error instanceof ProcuraError) return undefined;
    throw error;
  }
}

/** `folder` is where the policy's paths start. What was approved most often comes first. */
export async function suggestExceptions(tenant: Tenant, policy: Policy, folder: string, sinceMs = -Infinity) {
  const replayer = new Replayer();
  return exceptionsFor(await answersSince(tenant, sinceMs, replayer), replayer, {
    config: tenant.config,
    policy,
    folder,
  });
}

/** The replayer must know the grants of these requests. */
export function exceptionsFor(
  answered: readonly Answered[],
  replayer: Replayer,
  { config, policy, folder }: { config: Config; policy: Policy; folder: string },
) {
  const groups = new Map<string, Group>();
  const refused = new Map<string, Effect[][]>();
  const passedOver = new Map<string, PassedOver>();
  const passOver = (why: string, { items = [] }: DecisionEntry) =>
    getOrInsert(passedOver, why, () => ({ why, requests: 0, example: subjectOf(items, projectOf(config)) })).requests++;

  for (const { record, answer } of answered) {
    if (answer === 'refused') {
      getOrInsert(refused, record.tool, () => []).push(...refusedIn(record, policy, replayer));
      continue;
    }
    const effects = askedAbout(record, policy, replayer);
    if (typeof effects === 'string') passOver(effects, record);
    for (const effect of typeof effects === 'string' ? [] : effects) {
      const exception = exceptionFor(record.tool, effect, folder);
      const key = JSON.stringify([exception, effect.traits ?? []]);
      getOrInsert(groups, key, () => ({ exception, effect, records: new Map() })).records.set(record, answer);
    }
  }

  const taken = new Set(policy.rules.map(({ stated }) => stated.name));
  const suggestions: Suggestion[] = [];
  for (const { exception, effect, records } of [...groups.values()].sort((a, b) => b.records.size - a.records.size)) {
    const asked = [...records.keys()];
    const rule = compiled(exception, folder);
    const lifts = (each: Effect) =>
      rule !== undefined &&
      each.verbs.every((verb) => exception.verbs.includes(verb)) &&
      selects(rule, ANYONE, each, each.resources);
    const why = !lifts(effect)
      ? 'no rule can name just that'
      : refused.get(exception.tools[0] as string)?.some((effects) => effects.every(lifts)) &&
        'a request like it was rejected or revoked';
    if (why) {
      for (const record of asked) passOver(why, record);
      continue;
    }
    const name = nameFor(exception, taken);
    taken.add(name);
    // What stands for a coding agent stands for its sub-agents too. Elsewhere agents are told apart.
    const actors = config.hasCodingAgent ? undefined : [...new Set(asked.flatMap(({ actor }) => actor ?? []))];
    const when = conditionFor(
      effect,
      asked.every(({ confined }) => confined),
    );
    const approved = [...records.values()].filter((answer) => answer === 'approved').length;
    suggestions.push({
      rule: { name, ...exception, actors, when, effect: 'allow' },
      approved,
      claimed: records.size - approved,
    });
  }
  return { suggestions, passedOver: [...passedOver.values()] };
}
