import { getOrInsert } from '../../util/cache.ts';
import { conform, type Source } from '../../util/document.ts';
import { messageOf, type Reason, refusal } from '../../util/errors.ts';
import { canonical, type Digest, digest, digestOfText } from '../../util/json.ts';
import { exactId, looseId } from '../grants/party.ts';
import type { Verb } from '../grants/verbs.ts';
import type { ToolRequest } from '../request/request.ts';
import { type Condition, compileCondition } from './condition.ts';
import { Glob } from './glob.ts';
import type { Lookback } from './lookback.ts';
import { policyDocument, type RuleDocument, ruleDocument } from './rules.ts';
import { starterRules } from './starter.ts';

export interface Rule {
  /** Its place in the policy's list, which matters to messages alone. */
  readonly index: number;
  /** It comes from `starter`, so the policy's own text does not have it. */
  readonly isShipped: boolean;
  readonly stated: RuleDocument;
  readonly digest: Digest;
  readonly globs: readonly Glob[] | undefined;
  /** Under `default: deny`, what it lets through. Unlike `globs`, these never ignore letter case. */
  readonly admitted: readonly Glob[] | undefined;
  readonly excepted: readonly Glob[] | undefined;
  readonly commands: readonly (readonly string[])[] | undefined;
  /** Its actors, in the two forms in which ids are compared. */
  readonly actors: { readonly exact: ReadonlySet<string>; readonly loose: ReadonlySet<string> } | undefined;
  readonly when: Condition | undefined;
  readonly unless: Condition | undefined;
  /** Each path that its conditions read, starting with the variable. */
  readonly reads: readonly (readonly string[])[];
  readonly lookbacks: readonly Lookback[];
}

/** The rules that can apply to one tool's effects with some verbs, and what they read between them. */
export interface RuleSet {
  readonly rules: readonly Rule[];
  /** Allow rules for only some of its verbs. Under `default: deny` they count where an approval rule has the others. */
  readonly partial: readonly Rule[];
  readonly readsSeen: boolean;
  readonly looksBack: boolean;
  /** Paths below `args`. The empty path is all of them. */
  readonly argumentsRead: readonly (readonly string[])[];
  readonly claimsRead: readonly (readonly string[])[];
}

export interface Policy {
  readonly digest: Digest;
  /** The canonical JSON that the digest covers, which is what the store keeps. */
  readonly text: string;
  readonly default: 'allow' | 'deny';
  readonly rules: readonly Rule[];
  /** If it is made of several policies, each of which a call must pass. `rules` and `rulesFor` then give those of all. */
  readonly layers?: readonly Policy[];
  /** `verbs` are by default all the tool's. */
  rulesFor(
    tool: { readonly action: string; readonly verbs: readonly Verb[]; readonly isFromServer?: boolean | undefined },
    verbs?: readonly Verb[],
  ): RuleSet;
}

/**
 * Checks and compiles a policy, or throws POLICY_BUNDLE_INVALID with the place. `spellings` gives the
 * patterns that a resource pattern stands for on this machine; the stored text has those, so it reads the same anywhere.
 */
export function compilePolicy(
  source: Source,
  spellings: (pattern: string) => string[] = (pattern) => [pattern],
): Policy {
  const document = conform(source, policyDocument, 'POLICY_BUNDLE_INVALID');
  const own = (source.value as { rules?: object[] | null }).rules ?? [];
  // A rule of the policy's own takes the place of a shipped one with its name.
  const shipped = [...new Set(document.starter)]
    .flatMap(starterRules)
    .filter(({ name }) => !document.rules.some((rule) => rule.name === name));
  const written = [...own, ...shipped];
  const globs = new Map<string, Glob>();
  const spelled = new Map<string, string[]>();
  const names = new Set<string>();
  const conditions = new Map<string, Condition>();

  const rules = [...document.rules, ...shipped.map((rule) => ruleDocument.parse(rule))].map((given, index): Rule => {
    const at = <T>(field: string, build: () => T): T => {
      try {
        return build();
      } catch (error) {
        const place = source.locate(['rules', index, field]);
        throw refusal('POLICY_BUNDLE_INVALID', `${place}: rule "${given.name}": ${field} ${messageOf(error)}`);
      }
    };
    const condition = (field: 'when' | 'unless') =>
      at(field, () => {
        const text = given[field];
        if (text === undefined) return undefined;
        const compiled = conditions.get(text) ?? compileCondition(text);
        conditions.set(text, compiled);
        if (given.effect !== 'approval_required' && compiled.reads.some(([variable]) => variable === 'hints')) {
          throw new RangeError('reads hints, which only a rule with the effect approval_required may do');
        }
        return compiled;
      });
    at('name', () => {
      if (names.has(given.name)) throw new RangeError('is used by an earlier rule too');
      names.add(given.name);
    });
    const patternsAt = (field: 'resources' | 'except') =>
      at(
        field,
        () =>
          given[field] && [
            ...new Set(given[field].flatMap((text) => getOrInsert(spelled, text, () => spellings(text)))),
          ],
      );
    const stated = { ...given, resources: patternsAt('resources'), except: patternsAt('except') };
    const [when, unless] = [condition('when'), condition('unless')];
    const globsAt = (field: 'resources' | 'except', loose: boolean) =>
      at(field, () =>
        stated[field]?.map((text) => getOrInsert(globs, `${loose} ${text}`, () => new Glob(text, loose))),
      );
    return {
      index,
      isShipped: index >= own.length,
      stated,
      digest: digest({ ...stated, description: undefined }),
      globs: globsAt('resources', given.effect !== 'allow'),
      admitted: globsAt(
        'resources',
        given.effect === 'deny' || (given.effect !== 'allow' && document.default === 'allow'),
      ),
      excepted: globsAt('except', false),
      commands: given.commands?.map((command) => command.split(/\s+/)),
      actors: given.actors && { exact: new Set(given.actors.map(exactId)), loose: new Set(given.actors.map(looseId)) },
      when,
      unless,
      reads: [...(when?.reads ?? []), ...(unless?.reads ?? [])],
      lookbacks: [...(when?.lookbacks ?? []), ...(unless?.lookbacks ?? [])],
    };
  });

  const text = canonical({
    version: 1,
    default: document.default,
    rules: rules.map(({ index, stated: { resources, except } }) => ({ ...written[index], resources, except })),
  });
  const rulesFor = indexByTool(rules, document.default);
  return { digest: digestOfText(text), text, default: document.default, rules, rulesFor };
}

/** A deny or approval rule applies if any verb of the call matches; an allow rule needs all. */
export function coversVerbs({ verbs: listed, effect }: RuleDocument, verbs: readonly Verb[]): boolean {
  return !listed || verbs[effect === 'allow' ? 'every' : 'some']((verb) => listed.includes(verb));
}

export const toolSelectors = (action: string): string[] => [action, `${action.slice(0, action.indexOf('/'))}/*`];

/** Each path below a variable that some of the rules read. */
export function pathsReadBy(rules: readonly Rule[], below: 'args' | 'claims'): (readonly string[])[] {
  const paths = rules.flatMap(({ reads }) => reads).filter(([variable]) => variable === below);
  return [...new Map(paths.map((path) => [path.join('\0'), path.slice(1)])).values()];
}

/** The rule sets of a request's effects, once each. Without a policy there are none. */
export function ruleSetsOf(policy: Loaded, { tool, items }: ToolRequest): RuleSet[] {
  if (!('rulesFor' in policy)) return [];
  const sets = new Set<RuleSet>();
  for (const { effects } of items) for (const { verbs } of effects) sets.add(policy.rulesFor(tool, verbs));
  return [...sets];
}

export const readsSeen = (policy: Loaded, { tool, items }: ToolRequest): boolean =>
  'rulesFor' in policy &&
  items.some(({ effects }) => effects.some(({ verbs }) => policy.rulesFor(tool, verbs).readsSeen));

function indexByTool(rules: readonly Rule[], fallback: Policy['default']): Policy['rulesFor'] {
  const bySelector = new Map<string | undefined, Rule[]>();
  for (const rule of rules) {
    for (const selector of rule.stated.tools ?? [undefined]) {
      if (!bySelector.get(selector)?.push(rule)) bySelector.set(selector, [rule]);
    }
  }
  const byTool = new WeakMap<object, Map<string, RuleSet>>();
  return (tool, verbs = tool.verbs) => {
    const sets = byTool.get(tool) ?? new Map<string, RuleSet>();
    const key = verbs === tool.verbs ? '' : verbs.join();
    let set = sets.get(key);
    if (!set) {
      const selected = new Set(
        (tool.isFromServer ? [tool.action] : [undefined, ...toolSelectors(tool.action)]).flatMap(
          (each) => bySelector.get(each) ?? [],
        ),
      );
      const named = [...selected].sort((a, b) => a.index - b.index);
      const rules = named.filter(({ stated }) => coversVerbs(stated, verbs));
      const isShared = fallback === 'deny' && rules.some(({ stated }) => stated.effect === 'approval_required');
      const partial = (isShared ? named : []).filter(
        ({ stated }) => !coversVerbs(stated, verbs) && verbs.some((verb) => stated.verbs?.includes(verb)),
      );
      const all = [...rules, ...partial];
      set = {
        rules,
        partial,
        readsSeen: all.some(({ reads }) => reads.some(([variable]) => variable === 'seen')),
        looksBack: all.some(({ lookbacks }) => lookbacks.length > 0),
        argumentsRead: pathsReadBy(all, 'args'),
        claimsRead: pathsReadBy(all, 'claims'),
      };
      byTool.set(tool, sets.set(key, set));
    }
    return set;
  };
}

/** The policy in force, or why there is none. */
export type Loaded = Policy | readonly Reason[];
