import { exactId, looseId } from '../../core/grants/party.ts';
import type { Policy, Rule } from '../../core/policy/compile.ts';
import { restricts } from '../../core/policy/select.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { Source } from '../../util/document.ts';
import { type Json, valueAt } from '../../util/json.ts';
import { suggest } from '../../util/text.ts';
import { checkApprovers } from './approvers.ts';
import { constantOf, formulaOf } from './clauses.ts';
import { checkConditions } from './conditions.ts';
import { idleAllowance, unknownStarters } from './exceptions.ts';
import { error, type Finding, listed, type Place, type Subject, warning } from './finding.ts';
import { Granted } from './granted.ts';
import { type Candidate, Overrides } from './overrides.ts';
import { couldProduce, type Selection, Selector, takesCommand } from './selection.ts';
import { unsupplied } from './sources.ts';
import { anyGatewayRequest, type Target } from './target.ts';
import { Variables } from './variables.ts';

/** A policy with its text, and the folder that its paths start from. */
export interface Written {
  readonly policy: Policy;
  readonly source: Source;
  readonly folder: string;
}

/** Holds each rule against the declared tools, the grants and the other rules. */
export function checkRules(
  { policy, source, folder }: Written,
  subject: Subject,
  targets: readonly Target[],
): Finding[] {
  const selector = new Selector(subject.config, targets, policy);
  const granted = new Granted(subject.grants, folder);
  const labels = [...new Set(targets.flatMap(({ tool }) => tool.labels))];
  const variables = new Map(targets.map((target) => [target, new Variables(target, labels)]));
  const gateway = new Variables(anyGatewayRequest(), labels);
  const ids = [...new Set(subject.grants.map(({ actor }) => actor.id))];
  const actors = { ids, exact: new Set(ids.map(exactId)), loose: new Set(ids.map(looseId)) };
  const placeOf =
    ({ index }: Rule): Place =>
    (...field) =>
      source.locate(['rules', index, ...field]);

  const all = policy.rules.map((rule): Candidate => ({ ...selector.select(rule), formula: formulaOf(rule) }));
  const shipped = all.filter(({ rule }) => rule.isShipped);
  const checked = all
    .filter(({ rule }) => !rule.isShipped)
    .map((candidate) => {
      const { rule } = candidate;
      const at = placeOf(rule);
      const unknown = [...unknownTools(rule, selector, at)];
      const findings = [
        ...(unknown.length > 0 ? unknown : unreachable(candidate, at)),
        ...contradiction(candidate, at),
      ];
      if (findings.every(({ severity }) => severity === 'warning')) {
        const written = valueAt(source.value as Json, ['rules', String(rule.index), 'resources']) ?? [];
        findings.push(...granted.outside(candidate, [written].flat() as string[], at));
      }
      if (policy.default === 'deny' || restricts(rule)) findings.push(...granted.blindToCurrency(candidate, at));
      if (candidate.formula.length > 0 && (rule.when || rule.unless)) {
        const tools = candidate.targets.map((target) => variables.get(target) as Variables);
        findings.push(...checkConditions(candidate, tools, gateway, at));
      }
      findings.push(...unknownActors(rule, actors, subject.config, at), ...unsupplied(candidate, subject.config, at));
      findings.push(...checkApprovers(rule.stated.approval ?? {}, subject.config, at('approval', 'approvers')));
      return { candidate, findings, isBroken: findings.some(({ severity }) => severity === 'error') };
    });

  const sound = [...checked.filter(({ isBroken }) => !isBroken).map(({ candidate }) => candidate), ...shipped];
  const overrides = new Overrides(sound, policy);
  const overridable = sound.filter(({ rule }) => rule.stated.overridable);
  const ofRules = checked.flatMap(({ candidate, findings, isBroken }) => {
    const { name, effect } = candidate.rule.stated;
    const at = placeOf(candidate.rule);
    const stronger = isBroken ? undefined : overrides.of(candidate)?.rule;
    if (stronger) {
      const by = `"${stronger.stated.name}" (${stronger.isShipped ? 'from starter' : placeOf(stronger)()})`;
      const why = `which matches whenever this rule does, and ${stronger.stated.effect} beats ${effect}`;
      const fix = stronger.isShipped ? 'Make an exception that names the file' : 'Give that rule an unless';
      findings.push(error(at(), `is always overridden by ${by}, ${why}. ${fix}, or remove this one.`));
    } else if (policy.default === 'allow' && !restricts(candidate.rule)) {
      findings.push(...idleAllowance(candidate, overridable, policy, at));
    }
    return findings.map((finding) => ({ ...finding, message: `rule "${name}": ${finding.message}` }));
  });
  return [...unknownStarters(source, subject.config), ...ofRules];
}

function* unknownTools({ stated }: Rule, selector: Selector, at: Place): Generator<Finding> {
  for (const [index, tool] of (stated.tools ?? []).entries()) {
    if (selector.knows(tool)) continue;
    // `bank/*` is near to every short name, and is seldom what was meant.
    const alike = selector.names.filter((name) => name.endsWith('/*') === tool.endsWith('*'));
    yield error(at('tools', index), `tools names ${tool}, which is not declared. ${suggest(tool, alike)}`);
  }
}

function* unreachable({ rule, scope, targets, gateway }: Selection, at: Place): Generator<Finding> {
  const { tools, verbs, resources = [], commands, effect } = rule.stated;
  if (gateway.some(({ action }) => tools?.includes(action))) return;
  // A rule that can still meet a gateway's request for a resource or a prompt may be meant for that.
  const [report, never] = gateway.length > 0 ? [warning, 'matches no tool call'] : [error, 'can never match'];
  const inScope = [...scope.targets];
  if (inScope.length === 0) {
    const which = tools ? `none of ${listed(tools)}` : 'no declared tool';
    const has = `has ${effect === 'allow' ? 'all its verbs' : 'a verb'} among ${verbs?.join(', ')}`;
    const why = verbs
      ? `${which} ${has}. Correct the verbs, here or in the declaration.`
      : 'it selects no declared tool.';
    yield report(at(verbs ? 'verbs' : 'tools'), `${never}: ${why}`);
    return;
  }
  if (commands && !inScope.some(takesCommand)) {
    const fix = 'Select agent/shell, or give a tool the resource { command: ARGUMENT }.';
    yield error(at('commands'), `can never match: no tool that it selects takes a command. ${fix}`);
    return;
  }
  const idle = resources.filter(
    (_, index) => !inScope.some((target) => target.resources.some((each) => couldProduce(rule, index, each))),
  );
  if (idle.length === 0 && targets.length > 0) return;
  const shapes = listed([...new Set(inScope.flatMap((target) => target.resources.map(describeResource)))]);
  const why =
    idle.length > 0
      ? `no tool that it selects has a resource like ${listed(idle)}`
      : 'an allow rule has to match every resource of a call';
  if (targets.length > 0) yield warning(at('resources'), `${why}. Their resources are: ${shapes}.`);
  else yield report(at('resources'), `${never}: ${why}. Their resources are: ${shapes}.`);
}

function describeResource({ pattern }: Target['resources'][number]): string {
  if (!pattern) return 'URLs';
  const [scheme, ...rest] = pattern.parts.map((part) => part ?? '*');
  return `${scheme}//${[...rest, ...(pattern.deep ? ['**'] : [])].join('/')}`;
}

function* contradiction({ rule: { when, unless }, formula }: Candidate, at: Place): Generator<Finding> {
  if (formula.length > 0) return;
  const never = (field: string, why: string) =>
    error(at(field), `can never match: ${why}. Correct it, or remove the rule.`);
  if (constantOf(when) === false) yield never('when', 'when is always false');
  else if (constantOf(unless) === true) yield never('unless', 'unless is always true');
  else if (!unless) yield never('when', 'when contradicts itself');
  else yield never('unless', when ? 'unless holds whenever when does' : 'unless is always true');
}

function* unknownActors(
  { stated }: Rule,
  { ids, exact, loose }: { ids: string[] } & NonNullable<Rule['actors']>,
  { hasCodingAgent }: Config,
  at: Place,
): Generator<Finding> {
  for (const [index, actor] of (stated.actors ?? []).entries()) {
    // A sub-agent gets its grant when it first runs.
    if (hasCodingAgent && actor.startsWith('subagent:')) continue;
    if (ids.length === 0 || (stated.effect === 'allow' ? exact.has(exactId(actor)) : loose.has(looseId(actor))))
      continue;
    yield warning(at('actors', index), `actors names ${actor}, which no grant has. ${suggest(actor, ids)}`);
  }
}
