/** Which part of a call met which rule or limit, and with what values. It explains a verdict, and decides nothing. */
import { getOrInsert } from '../../util/cache.ts';
import type { Reason, ReasonCode } from '../../util/errors.ts';
import { type Json, stringify } from '../../util/json.ts';
import { argumentIn, uncovered } from '../grants/covers.ts';
import { abridge } from '../records/abridge.ts';
import { REDACTED } from '../records/decision.ts';
import { type Item, requestOf } from '../request/request.ts';
import type { Effect } from '../request/resolver.ts';
import { touchesSecret } from '../request/tool.ts';
import { rulingsOf } from './apply.ts';
import type { CallBindings } from './bindings.ts';
import type { Policy, Rule } from './compile.ts';
import type { Circumstances, RuntimeDecisionInput } from './contract.ts';
import { completeHistory, readingOf } from './history.ts';
import type { Reading } from './lookback.ts';

const MAX_PARTS = 10;
const MAX_CAUSES = 50;
const MAX_VALUE_BYTES = 1024;

export interface Value {
  /** As a condition names it, such as `args.amount`; or `command`, `resource` or `verbs` for what a selector met. */
  readonly name: string;
  /** As JSON. Absent if the call had no such value. */
  readonly text?: string | undefined;
}

/** An item of a batch, or one effect of a command. */
export interface Part {
  /** Counted from 1, in a batch of several. */
  readonly item?: number | undefined;
  readonly values: readonly Value[];
}

export interface Cause {
  /** Absent for a rule that allows. */
  readonly code?: ReasonCode | undefined;
  readonly rule?: { readonly name: string; readonly digest: string } | undefined;
  /** For what is no rule: a grant, a fact, or the policy's default. */
  readonly detail?: string | undefined;
  /** The first few of `count`. */
  readonly parts: Part[];
  count: number;
}

/** What was said of the whole call. */
interface Said {
  readonly rules: readonly string[];
  readonly reasonCodes: readonly string[];
}

type Finding = Pick<Cause, 'code' | 'detail'> & { rule?: Rule | undefined; index: number; values(): Value[] };

const CODES = { allow: undefined, deny: 'POLICY_DENIED', approval_required: 'APPROVAL_REQUIRED' } as const;

const nameOf = ({ stated: { name }, digest }: Rule) => ({ name, digest });

/** For a rule that matched, where it is not known what met it. */
export const ruleAsCause = (rule: Rule): Cause => ({
  ...{ code: CODES[rule.stated.effect], rule: nameOf(rule) },
  ...{ parts: [], count: 0 },
});

/** What stopped the call comes first. Nothing is listed that `said` does not bear out. */
export function causesOf(input: RuntimeDecisionInput, call: Circumstances, said: Said): Cause[] {
  const { request, policy } = call;
  const isRuled = 'rulesFor' in policy && (said.rules.length > 0 || said.reasonCodes.some(isOfPolicy));
  const causes = new Map<Rule | string | undefined, Cause>();
  const counted = new Set<string>();
  const isStopping = ({ code }: Pick<Cause, 'code'>) => code !== undefined && said.reasonCodes.includes(code);
  const findings = [inChain(call, said), inFacts(call), isRuled ? inRules(input, call, policy) : []];
  for (const each of findings)
    for (const { code, detail, rule, index, values } of each) {
      const isBorneOut = rule && code !== 'POLICY_ERROR' ? said.rules.includes(rule.stated.name) : isStopping({ code });
      if (!isBorneOut || (causes.size === MAX_CAUSES && !causes.has(rule ?? detail))) continue;
      const named = rule && nameOf(rule);
      const cause = getOrInsert(causes, rule ?? detail, () => ({ code, rule: named, detail, parts: [], count: 0 }));
      const isBatch = request.items.length > 1;
      const key = stringify([named?.name ?? detail ?? null, isBatch ? index : values()]);
      if (counted.has(key)) continue;
      counted.add(key);
      if (++cause.count <= MAX_PARTS) cause.parts.push({ item: isBatch ? index + 1 : undefined, values: values() });
    }
  return [...causes.values()].sort((a, b) => Number(isStopping(b)) - Number(isStopping(a)));
}

const isOfPolicy = (code: string): boolean => code === 'POLICY_DENIED' || code === 'POLICY_ERROR';

const shown = (name: string, value: Json | undefined): Value => ({
  name,
  text: value === undefined ? undefined : stringify(abridge(value, MAX_VALUE_BYTES)),
});

function shownAt({ request }: Circumstances, path: readonly string[], value: Json | undefined): Value {
  const isSecret = path[0] === 'args' && value !== undefined && touchesSecret(request.tool, path.slice(1));
  return shown(path.join('.'), isSecret ? REDACTED : value);
}

function* inChain(call: Circumstances, { reasonCodes }: Said): Generator<Finding> {
  if (!reasonCodes.some((code) => code.endsWith('_NOT_ALLOWED'))) return;
  const { chain, request, purpose } = call;
  const limited = (item: Item, { code, grant }: Reason) =>
    (chain.links.find(({ id }) => id === grant)?.argumentChecks.get(request.tool.action) ?? []).flatMap(
      ({ path, passes }) =>
        item.views
          .map((view) => argumentIn(view, path))
          .filter((value) => code === 'ARGUMENT_NOT_ALLOWED' && !passes(value))
          .map((value) => shownAt(call, ['args', ...path], value)),
    );
  for (const [index, item] of request.items.entries())
    for (const reason of uncovered(chain, requestOf(request.tool, request.args, [item]), purpose))
      yield { ...reason, rule: undefined, index, values: () => limited(item, reason) };
}

function* inFacts({ facts, notFound }: Circumstances): Generator<Finding> {
  for (const name of notFound)
    for (const [index, own] of facts.entries())
      if (!Object.hasOwn(own, name))
        yield { code: 'FACT_NOT_FOUND', detail: `the fact "${name}" was not found`, index, values: () => [] };
}

function* inRules(input: RuntimeDecisionInput, call: Circumstances, policy: Policy): Generator<Finding> {
  const history = completeHistory(call);
  for (const { index, effect, bindings, ruling } of rulingsOf(input, call, policy)) {
    const of = (rule: Rule, code: ReasonCode | undefined): Finding => ({
      ...{ rule, code, index },
      values: () => [...selected(rule, effect), ...read(rule, call, bindings, history[index])],
    });
    for (const rule of ruling.doubted) yield of(rule, 'APPROVAL_REQUIRED');
    for (const rule of ruling.matched) yield of(rule, CODES[rule.stated.effect]);
    for (const { code, rule: name } of ruling.refusals) {
      const failed = code === 'POLICY_ERROR' && policy.rules.find(({ stated }) => stated.name === name);
      if (failed) yield of(failed, code);
      if (code === 'POLICY_DENIED' && name === undefined)
        yield { code, index, detail: UNALLOWED, values: () => selected(undefined, effect) };
    }
  }
}

const UNALLOWED = "no rule allows this, and the policy's default is deny";

/** What the rule's selectors met. Without a rule, all that one could select by. */
function selected(rule: Rule | undefined, { verbs, resources, command }: Effect): Value[] {
  const named = resources.filter(({ segments, aliases = [] }) =>
    rule?.globs?.some((glob) => [segments, ...aliases].some((each) => glob.matches(each))),
  );
  const met = named.length > 0 ? named : !rule || rule.globs ? resources : [];
  return [
    ...(command ? [shown('command', command.join(' '))] : []),
    ...(!rule || (rule.stated.verbs && rule.reads.length === 0) ? [shown('verbs', verbs)] : []),
    ...met.slice(0, MAX_PARTS).map(({ uri }) => shown('resource', uri)),
  ];
}

const read = (rule: Rule, call: Circumstances, bindings: CallBindings, history?: readonly Reading[]): Value[] => [
  ...new Map(rule.reads.map((path) => [path.join('.'), shownAt(call, path, bindings.jsonAt(path))])).values(),
  ...rule.lookbacks.map((lookback) => shown(lookback.text, readingOf(history, rule, lookback)?.value)),
];
