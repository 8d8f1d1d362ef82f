/** Holds `starter` against the services, and each exception against the rules that it could lift. */
import type { Policy, Rule } from '../../core/policy/compile.ts';
import { givesWay, isException } from '../../core/policy/select.ts';
import { AGENT_SERVICE } from '../../deployment/config/coding-agent.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { Source } from '../../util/document.ts';
import { type Json, valueAt } from '../../util/json.ts';
import { suggest } from '../../util/text.ts';
import { error, type Finding, type Place, warning } from './finding.ts';
import type { Selection } from './selection.ts';

/** The rules for a misspelt name would guard nothing, and the service that was meant would have none. */
export function* unknownStarters(source: Source, { services }: Config): Generator<Finding> {
  const names = [valueAt(source.value as Json, ['starter']) ?? []].flat() as string[];
  for (const [index, name] of names.entries()) {
    if (services.has(name)) continue;
    const fix =
      name === AGENT_SERVICE ? 'Write coding_agent: true in the configuration.' : suggest(name, [...services.keys()]);
    yield error(source.locate(['starter', index]), `starter names ${name}, which is no service. ${fix}`);
  }
}

/** Under `default: allow`, an allow rule without obligations can only lift others. */
export function* idleAllowance(
  { rule, targets, patterns }: Selection,
  overridable: readonly Selection[],
  policy: Policy,
  at: Place,
): Generator<Finding> {
  const near = overridable.filter(({ scope }) => targets.some((target) => scope.targets.has(target)));
  if (overridable.length > 0 && targets.length === 0) return;
  if (near.length === 0 || !isException(rule, policy)) {
    const fix = near.length > 0 ? 'To make an exception, name commands, resources or tools' : 'Write default: deny';
    yield warning(at('effect'), `does nothing, because the default is allow. ${fix}, or remove it.`);
    return;
  }
  const places = patterns.map(({ parts, deep }) => [...parts.map((part) => part ?? 'x'), ...(deep ? ['x'] : [])]);
  const isIn = (globs: Rule['globs'], place: string[]) => globs?.some((glob) => glob.matches(place));
  const kept = near.find(
    ({ rule: other }) =>
      !givesWay(other, rule) && places.some((place) => isIn(other.globs, place) && !isIn(other.excepted, place)),
  );
  if (kept) {
    const why = 'a denial gives way only to an exception without **. Name each file.';
    yield warning(at('resources'), `does not lift "${kept.rule.stated.name}", because ${why}`);
  }
}
