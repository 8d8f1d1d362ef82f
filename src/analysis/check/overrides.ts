import { contains, overlaps, type Pattern } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import { type Policy, toolSelectors } from '../../core/policy/compile.ts';
import { givesWay, isException } from '../../core/policy/select.ts';
import { isCommand } from '../../core/request/command.ts';
import { getOrInsert } from '../../util/cache.ts';
import { type Clause, type Formula, implies } from './clauses.ts';
import { matchesEveryCall, patternOf, type Selection } from './selection.ts';

/** A rule that can match. */
export interface Candidate extends Selection {
  readonly formula: Formula;
}

/** The text of a glob up to its first wild segment. */
const stemOf = (text: string): string => text.replace(/[^/]*[*?[{\\].*/s, '').replace(/(?<!\/)\/$/, '');

/** A pattern for all that a glob matches, and perhaps more. */
const around = (text: string): Pattern | undefined =>
  patternOf(text) ?? patternOf(`${stemOf(text).replace(/\/$/, '')}/**`);

/**
 * Finds, for each rule, a stronger one that matches whenever it does. Comparing all pairs would take minutes for a
 * large policy, so each rule is filed under something that any rule which it covers must have too.
 */
export class Overrides {
  readonly #filed = new Map<string, Candidate[]>();
  readonly #deniesByDefault: boolean;
  readonly #exceptions: readonly Candidate[];

  constructor(candidates: readonly Candidate[], policy: Policy) {
    this.#deniesByDefault = policy.default === 'deny';
    this.#exceptions = candidates.filter(({ rule }) => isException(rule, policy));
    for (const candidate of candidates) {
      const { effect, tools = ['*'] } = candidate.rule.stated;
      if (effect === 'allow') continue;
      for (const mark of marksNeededBy(candidate)) {
        for (const selector of tools) this.#file(`${effect}\n${selector}\n${mark}`, candidate);
      }
    }
  }

  /** Of a run of rules that differ in a threshold, only the widest has to be kept. */
  #file(key: string, candidate: Candidate): void {
    const filed = getOrInsert(this.#filed, key, () => []);
    const last = filed.at(-1);
    const replaces = (outer: Candidate, inner: Candidate) => !outer.rule.stated.overridable && covers(outer, inner);
    if (last && replaces(last, candidate)) return;
    if (last && replaces(candidate, last)) filed.pop();
    filed.push(candidate);
  }

  of(weaker: Candidate): Candidate | undefined {
    const { effect, obligations = [] } = weaker.rule.stated;
    const [target] = weaker.targets;
    if (effect === 'deny' || !target) return undefined;
    // An approved call still meets the obligations of the allow rules that matched it.
    const effects = effect === 'allow' && obligations.length === 0 ? ['deny', 'approval_required'] : ['deny'];
    const marks = marksOf(weaker);
    const overrides = (each: Candidate) =>
      covers(each, weaker) &&
      (!this.#deniesByDefault || each.rule.stated.effect === 'deny' || admitsAll(each, weaker)) &&
      !this.#mayBeLifted(each, weaker);
    for (const stronger of effects) {
      for (const selector of ['*', ...toolSelectors(target.tool.action)]) {
        for (const mark of marks) {
          const found = this.#filed.get(`${stronger}\n${selector}\n${mark}`)?.find(overrides);
          if (found) return found;
        }
      }
    }
    return undefined;
  }

  /** Whether an exception may lift the stronger rule for some call that the weaker one matches. */
  #mayBeLifted({ rule }: Candidate, weaker: Candidate): boolean {
    if (!rule.stated.overridable) return false;
    return this.#exceptions.some((exception) => givesWay(rule, exception.rule) && mayShareResources(exception, weaker));
  }
}

function mayShareResources(...pair: [Candidate, Candidate]): boolean {
  const [ones = [], others = []] = pair.map(({ rule }) => rule.stated.resources?.map(around) ?? [undefined]);
  return ones.some((one) => others.some((other) => !one || !other || overlaps(one, other)));
}

const valueMarks = (term: string, values: Iterable<unknown>): string[] =>
  Array.from(values, (value) => `${term}=${value}`);

const programsOf = ({ commands = [] }: Candidate['rule']) => commands.map(([program]) => program);

/** A rule that this one covers has at least one of these marks. */
function marksNeededBy({ rule, formula, targets, patterns }: Candidate): Set<string> {
  const { actors, resources } = rule.stated;
  if (actors) return new Set(valueMarks('actors', actors));
  if (rule.commands) return new Set(valueMarks('commands', programsOf(rule)));
  const ofClause = (clause: Clause): string[] => {
    const listing = [...clause].filter(([, { only }]) => only);
    const [term, range] = listing.find(([, { only }]) => !only?.has(true) && !only?.has(false)) ?? listing[0] ?? [];
    return term === undefined ? [clause.keys().next().value ?? ''] : valueMarks(term, range?.only ?? []);
  };
  const coversSomeTool = targets.some((target) => matchesEveryCall({ rule, patterns }, target));
  if (resources && !coversSomeTool) return new Set(valueMarks('resources', resources.map(stemOf)));
  return new Set(formula.flatMap(ofClause));
}

function marksOf({ rule, formula: [clause] }: Candidate): string[] {
  const { actors = [], resources: [resource] = [] } = rule.stated;
  const stem = resource === undefined ? [] : stemOf(resource).split('/');
  const stems = stem.flatMap((_, index) => ['', '/'].map((end) => stem.slice(0, index + 1).join('/') + end));
  return [
    '',
    ...valueMarks('actors', actors.slice(0, 1)),
    ...valueMarks('commands', programsOf(rule).slice(0, 1)),
    ...valueMarks('resources', ['', ...stems]),
    ...[...(clause ?? [])].flatMap(([term, { only }]) => [term, ...valueMarks(term, only ?? [])]),
  ];
}

/** Whether a deny or approval rule matches every call that another rule does. */
function covers(outer: Candidate, inner: Candidate): boolean {
  const { actors } = outer.rule.stated;
  return (
    implies(inner.formula, outer.formula) &&
    (!actors || (inner.rule.stated.actors?.every((actor) => actors.includes(actor)) ?? false)) &&
    (outer.scope === inner.scope ||
      (inner.targets.every((target) => outer.scope.targets.has(target)) &&
        inner.gateway.every((request) => outer.scope.gateway.includes(request)))) &&
    coversResources(outer, inner) &&
    coversCommands(outer, inner) &&
    coversFoundVerbs(outer, inner) &&
    exceptsNothingOf(outer, inner)
  );
}

const coversCommands = ({ rule: { commands } }: Candidate, { rule }: Candidate): boolean =>
  !commands || (rule.commands?.every((words) => commands.some((named) => isCommand(named, words, false))) ?? false);

/** A call of a shell or an editor has only some of its tool's verbs, so to share the tool is not enough. */
function coversFoundVerbs(
  {
    rule: {
      stated: { verbs },
    },
  }: Candidate,
  { rule, targets }: Candidate,
): boolean {
  if (!verbs || !targets.some(({ tool }) => tool.resources.some(({ finds }) => finds))) return true;
  return rule.stated.verbs?.every((verb) => verbs.includes(verb)) ?? false;
}

function exceptsNothingOf({ rule: outer }: Candidate, { rule: { stated } }: Candidate): boolean {
  const places = stated.resources?.map(around);
  return (outer.excepted ?? []).every(
    (glob, index) =>
      stated.except?.includes(outer.stated.except?.[index] as string) ||
      places?.every((place) => place && !glob.couldMatch(place)),
  );
}

/** Under `default: deny`, whether an approval rule leaves no verb or resource for an allow rule to let through. */
function admitsAll(outer: Candidate, inner: Candidate): boolean {
  const lists = ({ rule }: Candidate, verb: Verb) => rule.stated.verbs?.includes(verb) ?? true;
  return (
    inner.targets.every(({ tool }) => tool.verbs.every((verb) => lists(outer, verb) || !lists(inner, verb))) &&
    coversResources(outer, inner, true)
  );
}

function coversResources(outer: Candidate, inner: Candidate, needsAll = false): boolean {
  const { resources } = outer.rule.stated;
  if (!resources) return true;
  const isCovered = (text: string) => {
    if (resources.includes(text)) return true;
    const wide = around(text);
    if (!wide) return false;
    if (outer.patterns.some((pattern) => contains(pattern, wide))) return true;
    // A rule that restricts also matches the folders above what it names, so this holds only for one that allows.
    const isOneName = inner.rule.stated.effect === 'allow' && !wide.deep && !wide.parts.includes(null);
    return isOneName && (outer.rule.globs?.some((glob) => glob.couldMatch(wide)) ?? false);
  };
  return (
    inner.rule.stated.resources?.every(isCovered) ||
    (inner.gateway.length === 0 && inner.targets.every((target) => matchesEveryCall(outer, target, needsAll)))
  );
}
