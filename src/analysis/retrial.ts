/** Decides a recorded call again, with changes. Where the verdict would rest on what nobody knows, it gives none. */
import { purposeOf } from '../core/grants/chain.ts';
import { argumentIn } from '../core/grants/covers.ts';
import { causesOf } from '../core/policy/causes.ts';
import { type Loaded, ruleSetsOf } from '../core/policy/compile.ts';
import type { Circumstances, RuntimeDecisionInput } from '../core/policy/contract.ts';
import { decide, unauthorised } from '../core/policy/decide.ts';
import { additionsOf, historyOf, type Question, questionsOf, readingOf } from '../core/policy/history.ts';
import { limitedArguments, mayBeMasked } from '../core/records/decision.ts';
import type { DecisionEntry, EvidenceRecord } from '../core/records/record.ts';
import type { ToolRequest } from '../core/request/request.ts';
import { argumentsRead, type Tool } from '../core/request/tool.ts';
import type { Config } from '../deployment/config/config.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { worksiteOf } from '../deployment/worksite.ts';
import { readRecords, STATEMENTS } from '../evidence/log.ts';
import { isDecided, recordedRequest } from '../evidence/rebuild.ts';
import { hasSameSemantics, Replayer, reachedRules } from '../evidence/replay.ts';
import { withFacts } from '../resolve/business.ts';
import { validate } from '../resolve/validate.ts';
import { ProcuraError } from '../util/errors.ts';
import { canonical, isList, isObject, type Json, type JsonObject, listOr, objectOr, valueAt } from '../util/json.ts';
import { decimalsOf } from '../util/money.ts';
import type { Target } from './check/target.ts';
import { recoveredArguments } from './recover.ts';
import { givenFacts } from './trial.ts';
import { storedPolicy } from './versions.ts';

type Path = readonly string[];
type Decision = DecisionEntry & Pick<EvidenceRecord, 'seq' | 'time'>;

export interface Changes {
  readonly args: JsonObject;
  readonly facts: readonly JsonObject[] | undefined;
  readonly hints: JsonObject;
  readonly purpose: string | undefined;
  readonly isConfined: boolean;
  /** Whoever asks says that the call has no other arguments. */
  readonly isWhole: boolean;
}

/** What stands in the way of a verdict. */
export interface Open {
  /** Arguments and hints that can be given. */
  readonly needs?: readonly string[];
  readonly needsFacts?: boolean;
  /** What only a new call has. */
  readonly lacks?: readonly string[];
  /** Why the arguments at hand are no valid call. */
  readonly invalid?: string;
}

interface Then {
  readonly input: RuntimeDecisionInput;
  readonly call: Circumstances;
}

const isSame = (a: unknown, b: unknown) => canonical({ value: a }) === canonical({ value: b });
const isScalar = (value: Json | undefined) => value !== undefined && !isObject(value) && !isList(value);
const isAmong = (paths: readonly Path[], path: Path) => paths.some((each) => each.every((key, at) => key === path[at]));
const namesOf = (paths: readonly Path[]) => [...new Set(paths.map((path) => path.join('.') || 'all arguments'))];

export class Retrial {
  readonly record: Decision;
  /** Those on record, and those that were worked out. */
  readonly args: JsonObject;
  /** What `decide` was given, or why that is not known. */
  readonly past: Then | { readonly unreplayable: string };
  readonly #config: Config;
  readonly #target: Target | undefined;
  /** The arguments that the record would have, if the call had them. */
  readonly #kept: readonly Path[];

  static async of(tenant: Tenant, record: Decision, target: Target | undefined) {
    const policy = await storedPolicy(tenant, record.policyDigest);
    const replayer = new Replayer();
    if (record.chain)
      for await (const each of readRecords(tenant, { types: STATEMENTS, grant: record.chain, end: record.seq }))
        replayer.take(each);
    const past = policy ? replayer.rebuild(record, policy) : { unreplayable: 'no policy was asked about it' };
    return new Retrial(tenant.config, record, target, past);
  }

  private constructor(config: Config, record: Decision, target: Target | undefined, past: Retrial['past']) {
    this.record = record;
    this.past = past;
    this.#config = config;
    this.#target = target;
    this.args = record.abridged ? {} : target ? recoveredArguments(record, target) : (record.args ?? {});
    const call = 'call' in past ? past.call : undefined;
    const wasRuled = call && reachedRules(record) && hasSameSemantics(record);
    this.#kept = [
      ...(wasRuled ? ruleSetsOf(call.policy, call.request).flatMap(({ argumentsRead }) => argumentsRead) : []),
      ...(call ? limitedArguments(call.chain, record.tool) : []),
    ];
  }

  get facts(): readonly JsonObject[] | undefined {
    const { items = [], factsNotFound, abridged } = this.record;
    const hasAny = !abridged && (factsNotFound || items.some(({ facts }) => facts));
    return hasAny ? items.map(({ facts = {} }) => facts) : undefined;
  }

  /** A value that was worked out serves to derive the call again, but a rule might tell it from the one that was sent. */
  #unknown(paths: readonly Path[], { args, isWhole }: Changes, mustBeExact: boolean): string[] {
    if (isWhole) return [];
    const each = this.#target?.tool.each ?? this.record.each?.split('.');
    const itemsIn = (all: JsonObject) => (each ? listOr(valueAt(all, each)) : [all]);
    const isKnown = (path: Path, item: number) => {
      const [given, offered, recorded] = [args, this.args, this.record.args ?? {}].map((all) =>
        argumentIn([objectOr(itemsIn(all)[item]), all], path),
      );
      if (given !== undefined && !isSame(given, offered) && (offered === undefined || isScalar(offered))) return true;
      if (this.record.masked && mayBeMasked(given ?? null)) return false;
      return isAmong(this.#kept, path) || isScalar(mustBeExact ? recorded : offered);
    };
    return namesOf(paths.filter((path) => !itemsIn(args).every((_, item) => isKnown(path, item))));
  }

  /** Step 1, unless nothing that it reads has changed: then the record has what it found, at the time. */
  requestUnder(policy: Loaded, changes: Changes, isNew: boolean): { request: ToolRequest } | Open {
    const [record, tool] = [this.record, this.#target?.tool];
    const isUnchanged =
      isSame(changes.args, this.args) &&
      changes.isConfined === (record.confined === true) &&
      (!tool?.restsOnFacts || isSame(changes.facts, this.facts));
    if (!isNew && isUnchanged && 'call' in this.past && isDecided(record) && !(tool?.restsOnFacts && !this.facts))
      return { request: recordedRequest({ ...record, args: changes.args }, this.past.call.request.tool) };
    if (!tool) return { invalid: 'the tool is not declared, so the call can be replayed only as it was' };

    const needs = this.#unknown(readBy(tool), changes, false);
    if (needs.length > 0) return { needs };
    const site = worksiteOf(this.#config, policy, tool, record.actor ? [record.actor] : []);
    const hides = changes.isConfined ? (path: string) => site.isSecret(path) : undefined;
    const schemas = [this.#target?.live?.inputSchema].filter(isObject);
    try {
      const request = validate(tool, changes.args, schemas, this.#config, site.workspace({ hides }));
      const facts = tool.restsOnFacts && changes.facts && givenFacts(request, changes.facts).values;
      return { request: facts ? withFacts(request, facts) : request };
    } catch (error) {
      if (error instanceof ProcuraError) return { invalid: error.message };
      throw error;
    }
  }

  /** The arguments that rules and limits would read, and that are neither on record nor given. */
  needsOf(call: Pick<Circumstances, 'policy' | 'request' | 'chain'>, changes: Changes, asksRules = true): string[] {
    const ruled = asksRules ? ruleSetsOf(call.policy, call.request).flatMap(({ argumentsRead }) => argumentsRead) : [];
    return this.#unknown([...limitedArguments(call.chain, this.record.tool), ...ruled], changes, true);
  }

  /** Step 5 at the time of the call, with its grants as they were. */
  under(policy: Loaded, changes: Changes, { input, call: past }: Then) {
    const derived = this.requestUnder(policy, changes, false);
    if (!('request' in derived)) return derived;
    const { request } = derived;
    const [{ hints, isConfined }, purpose] = [changes, purposeOf(changes.purpose, past.chain)];
    const declared = { ...request, tool: this.#target?.tool ?? request.tool };
    const given = changes.facts && givenFacts(declared, changes.facts);
    const notFound = isSame(changes.facts, this.facts) ? past.notFound : (given?.notFound ?? []);
    const call = { ...past, request, policy, hints, purpose, isConfined, notFound, facts: given?.values ?? [] };

    const asksRules = unauthorised(input.agent.id, call, Date.parse(input.context.now)).length === 0;
    const { history, unsummed } = carried(past, call);
    const needs = [...this.needsOf(call, changes, asksRules), ...(asksRules ? this.#hintsLacking(call) : [])];
    const needsFacts = asksRules && !given && (request.tool.hasFacts || this.facts !== undefined);
    const lacks = asksRules && !needsFacts ? [...unsummed, ...claimsLacking(past, call)] : [];
    if (needs.length > 0 || needsFacts || lacks.length > 0) return { needs, needsFacts, lacks };

    const { decision, reasons, rules } = decide(input, { ...call, history });
    return { ...decision, reasons, rules, causes: causesOf(input, { ...call, history }, { ...decision, rules }) };
  }

  /** A scorer is asked only for the hints that the rules of the time read. */
  #hintsLacking({ policy, request, hints }: Circumstances): string[] {
    const { policyDigest, reasonCodes } = this.record;
    const isAsThen = 'rulesFor' in policy && policy.digest === policyDigest && isSame(request.args, this.args);
    if (isAsThen && !reasonCodes.includes('HINT_UNAVAILABLE')) return [];
    const reads = ruleSetsOf(policy, request).flatMap(({ rules }) => rules.flatMap((rule) => rule.reads));
    const isLacking = ([variable, name = '']: Path) =>
      variable === 'hints' && this.#config.hints.has(name) && !Object.hasOwn(hints, name);
    return namesOf(reads.filter(isLacking));
  }
}

/** The arguments from which step 1 derives what is judged. */
const readBy = (tool: Tool): Path[] => [
  ...argumentsRead(tool).flatMap(({ field, path }) => (field[0] === 'outcome' ? [] : [path])),
  ...Object.keys(tool.only_reads ?? {}).map((name) => name.split('.')),
];

function claimsLacking(past: Circumstances, call: Circumstances): string[] {
  const readBy = ({ policy, request }: Circumstances) => ruleSetsOf(policy, request).flatMap((set) => set.claimsRead);
  const unkept = past.authentication ? readBy(call).filter((path) => !isAmong(readBy(past), path)) : [];
  return namesOf(unkept.map((path) => ['claims', ...path]));
}

/** Each sum as the record has it, with the changed call in the place of the recorded one. */
function carried(past: Circumstances, call: Circumstances) {
  const keyOf = ({ facts }: Circumstances, { group, lookback, item }: Question) =>
    canonical([group, lookback.text, lookback.kind === 'changed' ? (facts[item] ?? {}) : {}]);
  const asked = questionsOf(past);
  const additions = additionsOf(asked);
  const before = new Map<string, number | boolean | undefined>();
  for (const question of asked) {
    const { item, rule, lookback, group } = question;
    const { value } = readingOf(past.history[item], rule, lookback) ?? {};
    const money = lookback.kind === 'sum' ? past.request.items[item]?.money : undefined;
    const scale = money ? 10 ** decimalsOf(money.currency) : 1;
    before.set(
      keyOf(past, question),
      typeof value === 'number' ? Math.round(value * scale) - (additions.get(group) ?? 0) : value,
    );
  }
  const questions = questionsOf(call);
  const unknown = questions.filter((question) => before.get(keyOf(call, question)) === undefined);
  return {
    history: historyOf(call, questions, (question) => before.get(keyOf(call, question)) ?? 0),
    unsummed: [...new Set(unknown.map(({ lookback }) => lookback.text))],
  };
}
