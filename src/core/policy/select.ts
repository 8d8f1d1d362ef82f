/** Whom and what a rule's selectors name. To restrict, any name or spelling will do; to let through, only the true one. */
import { getOrInsert } from '../../util/cache.ts';
import type { Chain } from '../grants/chain.ts';
import { exactId, looseId } from '../grants/party.ts';
import type { Resource } from '../grants/resource.ts';
import type { Verb } from '../grants/verbs.ts';
import { isCommand } from '../request/command.ts';
import type { Effect } from '../request/resolver.ts';
import type { Policy, Rule } from './compile.ts';
import type { Glob } from './glob.ts';

/** The actors of a chain, root first, in the two forms in which ids are compared. */
export interface Actors {
  readonly exact: readonly string[];
  readonly loose: readonly string[];
}

const actorsByChain = new WeakMap<Chain, Actors>();

export const actorIdsOf = (chain: Chain): Actors =>
  getOrInsert(actorsByChain, chain, () => {
    const ids = chain.links.map(({ statement }) => statement.actor.id);
    return { exact: ids.map(exactId), loose: ids.map(looseId) };
  });

/** Whether the rule applies to an effect. `all` are the resources of the effect's item. */
export function selects(rule: Rule, actors: Actors, effect: Effect, all: readonly Resource[]): boolean {
  const { stated, excepted, globs } = rule;
  if (stated.effect === 'allow')
    return admitsCaller(rule, actors, effect) && effect.resources.every((each) => admits(rule, each));
  // What restricts an agent restricts its sub-agents too, or it could delegate its way round the rule.
  const named = rule.actors?.loose;
  if ((named && !actors.loose.some((id) => named.has(id))) || !hasCommand(rule, effect, true)) return false;
  // The files of a shell command are not all ends of one move.
  const ends = effect.command ? effect.resources : all;
  const touched = (resources: readonly Resource[]) => globs?.some((glob) => reaches(glob, resources, ends)) ?? true;
  if (!touched(effect.resources)) return false;
  return (
    !excepted || touched(effect.resources.filter(({ segments }) => !excepted.some((glob) => glob.matches(segments))))
  );
}

const hasCommand = ({ commands }: Rule, { command }: Effect, restricts: boolean): boolean =>
  !commands || (command !== undefined && commands.some((named) => isCommand(named, command, restricts)));

export const admitsCaller = (rule: Rule, { exact }: Actors, effect: Effect): boolean =>
  hasCommand(rule, effect, false) &&
  (!rule.actors || exact.slice(rule.stated.effect === 'allow' ? -1 : 0).some((id) => rule.actors?.exact.has(id)));

export const admits = ({ admitted, excepted }: Rule, { segments }: Resource): boolean =>
  (admitted?.some((glob) => glob.matches(segments)) ?? true) && !excepted?.some((glob) => glob.matches(segments));

/** Whether a call touches what a glob protects: by any of its names, or by carrying off a folder above it. */
function reaches(glob: Glob, resources: readonly Resource[], all: readonly Resource[]): boolean {
  const isNamed = ({ segments, aliases }: Resource) =>
    glob.matches(segments) || aliases?.some((each) => glob.matches(each));
  if (resources.some(isNamed)) return true;
  const folder = all.find((resource) => resource.folder);
  if (!folder) return false;
  return all.some(
    (other) =>
      (other.folder && glob.leadsBelow(other.segments)) ||
      (other.segments[0] === 'file:' && glob.differsBelow(folder.segments, other.segments)),
  );
}

/** Whether a call is the worse off for matching the rule. */
export const restricts = ({ stated }: Rule): boolean =>
  stated.effect !== 'allow' || Boolean(stated.obligations?.length);

/** Under `default: allow`, an allow rule that names something has only one use. */
export const isException = ({ stated }: Rule, policy: Policy): boolean =>
  policy.default === 'allow' &&
  stated.effect === 'allow' &&
  !stated.obligations?.length &&
  Boolean(stated.commands ?? stated.resources ?? stated.tools);

/** A denial gives way only to an exception that names its files, so that none lets out a secret by the way. */
export const givesWay = ({ stated }: Rule, { stated: { resources } }: Rule): boolean =>
  stated.overridable === true &&
  (stated.effect !== 'deny' || resources?.some((pattern) => pattern.includes('**')) === false);

/** Of the rules that match one effect, those that no exception among them overrides. */
export function withoutOverridden(matching: readonly Rule[], policy: Policy): readonly Rule[] {
  const exceptions = matching.filter((rule) => isException(rule, policy));
  return exceptions.length === 0
    ? matching
    : matching.filter((rule) => !exceptions.some((each) => givesWay(rule, each)));
}

/**
 * The rules that meet every call of a tool that does this to a resource, whatever its arguments. It tells a search or a
 * sandbox what to keep away, and allows nothing.
 */
export function rulesOn(
  policy: Policy,
  tool: Parameters<Policy['rulesFor']>[0],
  actors: Actors,
  verb: Verb,
  resource: Resource,
): readonly Rule[] {
  const effect = { verbs: [verb], resources: [resource] };
  const { rules } = policy.rulesFor(tool, effect.verbs);
  const matching = rules.filter(
    (rule) => !rule.when && !rule.unless && selects(rule, actors, effect, effect.resources),
  );
  return withoutOverridden(matching, policy);
}
