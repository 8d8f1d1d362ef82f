/** Puts a call to a policy's rules. */
import type { Reason } from '../../util/errors.ts';
import type { Item } from '../request/request.ts';
import type { Effect } from '../request/resolver.ts';
import { CallBindings } from './bindings.ts';
import { Meter } from './cel/meter.ts';
import type { Policy, Rule, RuleSet } from './compile.ts';
import type { Circumstances, RuntimeDecisionInput } from './contract.ts';
import { amountless, type Conditions, choosesCurrency, type Testable } from './currency.ts';
import { completeHistory, readingOf } from './history.ts';
import type { History } from './lookback.ts';
import { type Actors, actorIdsOf, admits, admitsCaller, restricts, selects, withoutOverridden } from './select.ts';

/** What the rules say of a call. */
export interface Ruling {
  readonly refusals: readonly Reason[];
  readonly matched: ReadonlySet<Rule>;
  /** Those that let it pass by an amount whose currency they do not read. Each asks for approval. */
  readonly doubted: ReadonlySet<Rule>;
  /** The effects that an approval rule matched. */
  readonly askedAbout: ReadonlySet<Effect>;
}

export const UNRULED: Ruling = { refusals: [], matched: new Set(), doubted: new Set(), askedAbout: new Set() };

export function applyRules(input: RuntimeDecisionInput, call: Circumstances, policy: Policy): Ruling {
  const evaluation = new Evaluation(call, policy);
  call.request.items.forEach((item, index) => {
    for (const effect of item.effects)
      for (const view of item.views) evaluation.add(new CallBindings(input, call, index, view, effect), effect, item);
  });
  return evaluation.ruling();
}

/** What the rules say of each effect by itself. A ruling is good until the next is asked for. */
export function* rulingsOf(input: RuntimeDecisionInput, call: Circumstances, policy: Policy) {
  const evaluation = new Evaluation(call, policy);
  for (const [index, item] of call.request.items.entries())
    for (const effect of item.effects)
      for (const view of item.views) {
        const bindings = new CallBindings(input, call, index, view, effect);
        evaluation.add(bindings, effect, item);
        yield { index, effect, bindings, ruling: evaluation.ruling() };
        evaluation.forget();
      }
}

const hasEffect = (effect: Rule['stated']['effect']) => (rule: Rule) => rule.stated.effect === effect;

const readsResources = ({ reads }: Rule): boolean => reads.some(([variable]) => variable === 'resources');

/** As `has(facts.supplier)` does. Any other use of the whole fact fails without it. */
const asksWhetherFound = ({ reads }: Rule, name: string): boolean =>
  reads.some(([variable, fact, field]) => variable === 'facts' && fact === name && field === undefined);

/** A shortcut counts no steps, so it is not for a rule whose runs share a meter. */
const answerOf = ({ shortcut, test }: Testable, bindings: CallBindings, meter: Meter | undefined) =>
  (meter ? undefined : shortcut?.(bindings)) ?? test(bindings, { meter });

/** Puts each effect of one call to the rules. */
class Evaluation {
  readonly #call: Circumstances;
  readonly #actors: Actors;
  readonly #policy: Policy;
  readonly #choosesCurrency: boolean;
  readonly #meters = new Map<Rule, Meter>();
  readonly #matched = new Set<Rule>();
  readonly #doubted = new Set<Rule>();
  readonly #askedAbout = new Set<Effect>();
  readonly #failed = new Set<Rule>();
  /** The facts that were not found, and whose presence no rule has asked about. */
  #notFound: readonly string[];
  #history: History | undefined;
  #isAdmitted = true;

  constructor(call: Circumstances, policy: Policy) {
    this.#call = call;
    this.#actors = actorIdsOf(call.chain);
    this.#policy = policy;
    this.#notFound = call.notFound;
    this.#choosesCurrency = choosesCurrency(call.chain, call.request.tool);
  }

  add(bindings: CallBindings, effect: Effect, item: Item): void {
    for (const layer of this.#policy.layers ?? [this.#policy]) this.#addTo(layer, bindings, effect, item);
  }

  #addTo(policy: Policy, bindings: CallBindings, effect: Effect, item: Item): void {
    const set = policy.rulesFor(this.#call.request.tool, effect.verbs);
    const matching: Rule[] = [];
    for (const rule of set.rules) {
      if (!selects(rule, this.#actors, effect, item.resources)) continue;
      if (this.#notFound.length > 0) this.#notFound = this.#notFound.filter((name) => !asksWhetherFound(rule, name));
      const holds = this.#holds(rule, bindings);
      if (holds === undefined) this.#failed.add(rule);
      else if (holds) matching.push(rule);
      else if (restricts(rule) && this.#turnsOnAmount(rule, bindings)) this.#doubted.add(rule);
    }
    for (const rule of withoutOverridden(matching, policy)) {
      this.#matched.add(rule);
      if (rule.stated.effect === 'approval_required') this.#askedAbout.add(effect);
    }
    if (policy.default === 'allow') return;
    // A server's request needs an allow rule only once one names it.
    if (this.#call.request.tool.isFromServer && !set.rules.some(hasEffect('allow'))) return;

    const allowing = matching.filter(hasEffect('allow'));
    if (allowing.length === 0) {
      this.#isAdmitted &&= this.#admitsByParts(set, matching.filter(hasEffect('approval_required')), bindings, effect);
    } else if (allowing.every((rule) => this.#turnsOnAmount(rule, bindings))) {
      for (const rule of allowing) this.#doubted.add(rule);
    }
  }

  /**
   * An approval rule matches an effect by any part of it, and lets through only that part. So each verb on each resource
   * needs one that names it, or else an allow rule that would have let it through alone.
   */
  #admitsByParts(
    { rules, partial }: RuleSet,
    asking: readonly Rule[],
    bindings: CallBindings,
    effect: Effect,
  ): boolean {
    const { verbs, resources } = effect;
    if (asking.length === 0) return false;
    const candidates = [...asking, ...rules.filter(hasEffect('allow')), ...partial].filter(
      (rule) =>
        admitsCaller(rule, this.#actors, effect) &&
        resources.some((resource) => admits(rule, resource)) &&
        (readsResources(rule) || asking.includes(rule) || this.#holds(rule, bindings)),
    );
    return resources.every((resource) => {
      const alone = bindings.narrowedTo(resource);
      const admitting = candidates.filter(
        (rule) => admits(rule, resource) && (!readsResources(rule) || this.#holds(rule, alone, rule, true)),
      );
      for (const rule of admitting) this.#matched.add(rule);
      return verbs.every((verb) => admitting.some(({ stated }) => stated.verbs?.includes(verb) ?? true));
    });
  }

  /** Undefined if a condition cannot be evaluated. A rule that is run many times has one meter for them all. */
  #holds(rule: Rule, given: CallBindings, { when, unless }: Conditions = rule, isRepeated = false) {
    const bindings = rule.lookbacks.length > 0 ? given.withHistory((item) => this.#valuesFor(rule, item)) : given;
    const meter = isRepeated || this.#call.request.items.length > 1 ? this.#meterOf(rule) : undefined;
    const holds = when ? answerOf(when, bindings, meter) : true;
    const isExcepted = holds && unless ? answerOf(unless, bindings, meter) : false;
    return holds === undefined || isExcepted === undefined ? undefined : holds && !isExcepted;
  }

  #valuesFor(rule: Rule, item: number) {
    this.#history ??= completeHistory(this.#call);
    const readings = rule.lookbacks.flatMap((lookback) => readingOf(this.#history?.[item], rule, lookback) ?? []);
    return Object.fromEntries(readings.map(({ of, value }) => [of, value]));
  }

  #meterOf(rule: Rule): Meter {
    const meter = this.#meters.get(rule) ?? new Meter();
    this.#meters.set(rule, meter);
    return meter;
  }

  /** Whether the rule could answer otherwise for the same worth in another of the chain's currencies. */
  #turnsOnAmount(rule: Rule, bindings: CallBindings): boolean {
    const blind = this.#choosesCurrency && amountless(rule, this.#call.request.tool);
    if (!blind || this.#holds(rule, bindings, blind) !== undefined) return false;
    // An exception that holds settles it, whatever `when` would be.
    return this.#holds(rule, bindings, { when: undefined, unless: blind.unless }) !== false;
  }

  /** Its meters run on. */
  forget(): void {
    for (const found of [this.#matched, this.#doubted, this.#askedAbout, this.#failed]) found.clear();
    this.#isAdmitted = true;
  }

  ruling(): Ruling {
    const refusals: Reason[] = [];
    const notFound = new Set(this.#notFound);
    for (const { stated, reads } of this.#failed) {
      // To try again would not help, so this is a denial and no failure.
      const absent = this.#call.notFound.find((name) => reads.some((path) => path[0] === 'facts' && path[1] === name));
      if (absent !== undefined) {
        notFound.add(absent);
        continue;
      }
      // The library's own message can quote an argument, so it is left out.
      const read = reads.map((path) => path.join('.')).join(', ');
      const detail = `the rule "${stated.name}" could not be evaluated: a value is missing, of another type or too large (it reads ${read})`;
      refusals.push({ code: 'POLICY_ERROR', rule: stated.name, detail });
    }
    for (const { stated } of this.#matched) {
      if (stated.effect !== 'deny') continue;
      refusals.push({ code: 'POLICY_DENIED', rule: stated.name, detail: `the rule "${stated.name}" denies it` });
    }
    for (const name of refusals.length === 0 ? notFound : [])
      refusals.push({ code: 'FACT_NOT_FOUND', detail: `the fact "${name}" was not found` });
    if (!this.#isAdmitted && refusals.length === 0) {
      const what = this.#matched.size > 0 ? 'all of it' : 'it';
      refusals.push({ code: 'POLICY_DENIED', detail: `no rule allows ${what}, and the policy's default is deny` });
    }
    return { refusals, matched: this.#matched, doubted: this.#doubted, askedAbout: this.#askedAbout };
  }
}
