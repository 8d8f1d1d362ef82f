import type { ReasonCode } from '../../util/errors.ts';
import { isList, isObject, type Json, type JsonObject, someText, valueAt } from '../../util/json.ts';
import { toAmount } from '../../util/money.ts';
import { toStated } from '../../util/quantity.ts';
import type { Authentication } from '../grants/assurance.ts';
import type { Chain } from '../grants/chain.ts';
import { resourceAt } from '../grants/resource.ts';
import { ruleSetsOf } from '../policy/compile.ts';
import { type Circumstances, type RuntimeDecisionInput, SEMANTICS } from '../policy/contract.ts';
import { moneyArgsOf } from '../policy/currency.ts';
import { unauthorised, type Verdict } from '../policy/decide.ts';
import type { Reading } from '../policy/lookback.ts';
import { type Item, recordedEffects, replaceSecrets, type ToolRequest } from '../request/request.ts';
import { abridge, BRIEF_BYTES, bareUrl, bounded, cutTo, fits, fitsIn, isUrl, withBareUrls } from './abridge.ts';
import type { DecisionEntry, RecordedItem } from './record.ts';

export const REDACTED = '[secret]';

type Paths = readonly (readonly string[])[];

const unlessEmpty = <T>(list: readonly T[]): readonly T[] | undefined => (list.length > 0 ? list : undefined);

const unlessBlank = (object: JsonObject | undefined) => (object && Object.keys(object).length > 0 ? object : undefined);

/** The chain is in force and the caller's own, and does not reach this call. */
const OUT_OF_SCOPE: readonly ReasonCode[] = [
  'ACTION_NOT_ALLOWED',
  'RESOURCE_NOT_ALLOWED',
  'PURPOSE_NOT_ALLOWED',
  'ARGUMENT_NOT_ALLOWED',
  'INSPECTION_CEILING_EXCEEDED',
];

/** How many currencies the brief form of a batch lists. */
const MAX_TOTALS = 16;

/**
 * What the evidence keeps of a decision: enough to decide it again, no argument that nothing read, and no more than
 * its bounds. With `observe`, a call that is out of its grant's scope may still run.
 */
export function recordedInputs(
  input: RuntimeDecisionInput,
  call: Circumstances,
  verdict: Verdict,
  observe: boolean,
): Partial<DecisionEntry> {
  const whole = wholeInputs(input, call, verdict);
  if (verdict.decision.effect !== 'deny') return bounded(whole);
  if (fitsIn(whole, BRIEF_BYTES)) return whole;
  const lacking = unauthorised(input.agent.id, call, Date.parse(input.context.now));
  const isOutOfScope = lacking.every(({ code }) => OUT_OF_SCOPE.includes(code));
  if (lacking.length === 0 || (observe && isOutOfScope)) return bounded(whole);

  // No rule was asked, so a replay needs no hint, and no argument but those that the chain's limits were held against.
  const { request, chain } = call;
  const limited = isOutOfScope ? limitedArguments(chain, request.tool.action) : [];
  const keyed = recordedArguments(request, [...limited, ...(request.tool.once?.key ?? [])]);
  const needed = { ...whole, ...(fits(keyed.args, BRIEF_BYTES) ? keyed : recordedArguments(request, limited)) };
  const brief = cutTo({ ...needed, hints: undefined }, BRIEF_BYTES);
  return brief.items === whole.items ? brief : { ...brief, items: totalledItems(request) };
}

/** A call in a few items, however many it has: one for its sum in each currency, and its resources in the first. */
function totalledItems({ resources, money }: ToolRequest): RecordedItem[] {
  const [first, ...others] = money.slice(0, MAX_TOTALS).map(toAmount);
  const uris = resources.map(({ uri }) => uri);
  return [
    { resources: abridge(uris, BRIEF_BYTES / 2), money: first },
    ...others.map((total) => ({ resources: [], money: total })),
  ];
}

function recordedArguments(request: ToolRequest, paths: Paths): Pick<DecisionEntry, 'args' | 'masked'> {
  const args = argumentsAt(request, paths);
  const hasSecrets = request.tool.secret.length > 0;
  const masked = someText(args, (text) => (text === REDACTED && hasSecrets) || bareUrl(text) !== text);
  return { args: unlessBlank(masked ? (withBareUrls(args) as JsonObject) : args), masked: masked || undefined };
}

function wholeInputs(input: RuntimeDecisionInput, call: Circumstances, verdict: Verdict): Partial<DecisionEntry> {
  const { request, chain, policy, facts, hints } = call;
  const { tool } = request;
  const ruled = ruleSetsOf(policy, request).flatMap(({ argumentsRead }) => argumentsRead);
  const read = [...ruled, ...limitedArguments(chain, request.tool.action), ...(tool.once?.key ?? [])];
  if (tool.once?.part) read.push(tool.once.part);
  const { args, masked } = recordedArguments(request, read);
  const inactive = chain.links.filter(({ state }) => state !== 'active');
  return {
    grantDigests: chain.links.map((link) => link.digest),
    requestDigest: call.requestDigest,
    inputDigest: verdict.decision.inputDigest,
    stateVersion: input.context.stateVersion,
    decidedAt: input.context.now,
    semantics: SEMANTICS,
    agentVersion: input.agent.version,
    ...(call.authentication && recordedLogin(call.authentication, call)),
    confined: call.isConfined || undefined,
    fromServer: tool.isFromServer || undefined,
    riskClass: input.context.riskClass,
    verbs: request.verbs,
    purpose: call.purpose,
    items: recordedItems(call),
    args,
    masked,
    keyArgs: tool.once?.key.map((path) => path.join('.')),
    each: tool.each?.join('.'),
    moneyArgs: moneyArgsOf(chain, tool),
    standings: inactive.length > 0 ? Object.fromEntries(inactive.map(({ id, state }) => [id, state])) : undefined,
    principalBlocked: input.principal.status !== 'active' || undefined,
    actorBlocked: call.blocks.some(({ code }) => code === 'ACTOR_BLOCKED') || undefined,
    factsMissing: (tool.hasFacts && facts.length === 0) || undefined,
    factsNotFound: unlessEmpty(call.notFound),
    uses: request.uses?.map(toStated),
    rates: unlessEmpty(ratesOf(chain, request)),
    hints: unlessBlank(hints),
    inspection: request.tool.inspection && { ...request.tool.inspection, alternative: verdict.alternative },
    rules: unlessEmpty(verdict.rules),
    obligations: unlessEmpty(verdict.decision.obligations),
  };
}

function recordedLogin({ claims = {}, ...authentication }: Authentication, { policy, request }: Circumstances) {
  const read = ruleSetsOf(policy, request).flatMap(({ claimsRead }) => claimsRead);
  return { authentication, claims: unlessBlank(keep(claims, read) as JsonObject) };
}

function ratesOf({ links }: Chain, { money, uses = [] }: ToolRequest): NonNullable<DecisionEntry['rates']> {
  const isCharged = (code: string) =>
    money.some(({ currency }) => currency === code) || uses.some(({ unit }) => unit === code);
  const found = [];
  for (const { id: grant, caps = [] } of links)
    for (const { stated } of caps)
      for (const from in stated.rates)
        if (isCharged(from)) found.push({ grant, from, to: stated.currency, rate: stated.rates[from] as string });
  return found;
}

/** Whether a value of a record that is `masked` could be one that was changed. */
export const mayBeMasked = (value: Json): boolean => someText(value, (text) => text === REDACTED || isUrl(text));

export const limitedArguments = ({ links }: Chain, action: string): Paths =>
  links.flatMap((link) => link.argumentChecks.get(action)?.map(({ path }) => path) ?? []);

export const recordedItems = ({ request, facts, history }: Circumstances): RecordedItem[] =>
  request.items.map((item, index) => recordedItem(item, request, facts[index], history[index]));

function recordedItem(
  item: Item,
  request: ToolRequest,
  facts?: JsonObject,
  history: readonly Reading[] = [],
): RecordedItem {
  const { resources, money, summary } = item;
  return {
    summary: summary && abridge(summary, BRIEF_BYTES),
    resources: resources.map(({ uri }) => uri),
    effects: recordedEffects(item, request),
    aliases: unlessEmpty(resources.flatMap(({ aliases = [] }) => aliases.map((each) => resourceAt(each).uri))),
    folders: unlessEmpty(resources.filter(({ folder }) => folder).map(({ uri }) => uri)),
    forbidden: unlessEmpty(resources.filter(({ forbidden }) => forbidden).map(({ uri }) => uri)),
    money: money && toAmount(money),
    facts: unlessBlank(facts),
    history: unlessEmpty(history),
  };
}

/** The arguments at `paths` and no others, in the shape of the call. In a batch the paths apply to each item too. */
export function argumentsAt({ tool, args }: ToolRequest, paths: Paths): JsonObject {
  if (paths.length === 0) return {};
  const { each } = tool;
  const all = each ? [...paths, ...paths.map((path) => [...each, ...path])] : paths;
  return keep(
    replaceSecrets(tool, args, () => REDACTED),
    all,
  ) as JsonObject;
}

function keep(value: Json, paths: Paths): Json {
  if (paths.some((path) => path.length === 0)) return value;
  if (isList(value))
    return paths.some(([key]) => /^\d+$/.test(key ?? '')) ? value : value.map((item) => keep(item, paths));
  if (!isObject(value)) return value;
  const kept = new Map<string, Json>();
  for (const [key = ''] of paths) {
    const member = kept.has(key) ? undefined : valueAt(value, [key]);
    if (member === undefined) continue;
    const inner = paths.filter(([first]) => first === key).map((path) => path.slice(1));
    kept.set(key, keep(member, inner));
  }
  return Object.fromEntries(kept);
}
