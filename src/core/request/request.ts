/** A call as grants and rules judge it. `resolve/validate.ts` makes one from the arguments. */

import { refusal } from '../../util/errors.ts';
import { canonical, type Digest, isList, type Json, type JsonObject, valueAt, withValueAt } from '../../util/json.ts';
import type { Money } from '../../util/money.ts';
import type { Quantity } from '../../util/quantity.ts';
import type { View } from '../grants/covers.ts';
import type { Resource } from '../grants/resource.ts';
import type { Verb } from '../grants/verbs.ts';
import type { ProgramStep } from './command.ts';
import type { Effect } from './resolver.ts';
import type { Tool } from './tool.ts';

/** A plain call, or one item of a batch. */
export interface Item {
  readonly args: JsonObject;
  /**
   * An item is read together with the rest of its call. Where both have the same name it is read
   * both ways, so that neither value can hide the other from a limit or a rule.
   */
  readonly views: readonly View[];
  /** Rules judge each by itself. */
  readonly effects: readonly Effect[];
  /** Those of all its effects. */
  readonly resources: readonly Resource[];
  readonly money: Money | undefined;
  /** The digest of its business key. */
  readonly key: Digest | undefined;
  /** Present if that key may be paid in parts. */
  readonly instalment?: Instalment | undefined;
  /** What its resolvers say that a person should read of it. */
  readonly summary?: string | undefined;
  /** What an approval that stands must name besides its resources. */
  readonly forms?: readonly Resource[] | undefined;
  readonly steps?: readonly ProgramStep[] | undefined;
}

export interface Instalment {
  /** What all of them together may come to, in minor units. */
  readonly upTo: number;
  /** What tells it from the others, if the tool has such an argument. */
  readonly part: string | undefined;
}

/** An argument that does not fit its server's schema as it was sent, but does as it was meant. */
export interface Sloppy {
  readonly name: string;
  readonly why: string;
}

export interface ToolRequest {
  readonly tool: Tool;
  /** Frozen, and exactly what the tool will receive. */
  readonly args: JsonObject;
  readonly items: readonly Item[];
  /** The verbs and the resources of all items, once each and sorted. */
  readonly verbs: readonly Verb[];
  readonly resources: readonly Resource[];
  /** The sum for each currency. */
  readonly money: readonly Money[];
  /** The most that it can use, if its tool declares any. */
  readonly uses?: readonly Quantity[];
  /** Absent if there are none. */
  readonly sloppy?: readonly Sloppy[];
}

export const requestOf = (tool: Tool, args: JsonObject, items: readonly Item[]): ToolRequest => ({
  tool,
  args,
  items,
  verbs: verbsOf(tool, items),
  resources: resourcesOf(items),
  money: sumOf(items),
});

function verbsOf(tool: Tool, items: readonly Item[]): readonly Verb[] {
  if (items.every((item) => isUniform(item, tool.verbs))) return tool.verbs;
  return [...new Set(items.flatMap(({ effects }) => effects.flatMap(({ verbs }) => verbs)))].sort();
}

/** Whether the item does all these verbs, and no others, to all its resources. */
const isUniform = ({ effects }: Item, verbs: readonly Verb[]): boolean =>
  effects.length === 1 && (effects[0]?.verbs === verbs || effects[0]?.verbs.join() === verbs.join());

export const isPlain = ({ traits, command }: Effect): boolean => !traits?.length && !command;

const stated = ({ verbs, resources }: Effect) => ({ verbs, resources: resources.map(({ uri }) => uri) });

/** An item's effects, for a record. Undefined where the call's verbs and the item's resources say as much. */
export const recordedEffects = (item: Item, { verbs }: ToolRequest) =>
  isUniform(item, verbs) && item.effects.every(isPlain)
    ? undefined
    : item.effects.map((effect) => ({ ...effect, ...stated(effect) }));

/** The traits of each effect, if any has one. Like facts, they tell of the world and not of the request. */
export function traitsOf({ items }: ToolRequest): Json | undefined {
  const hasAny = items.some(({ effects }) => effects.some(({ traits }) => traits?.length));
  return hasAny ? items.map(({ effects }) => effects.map(({ traits = [] }) => traits)) : undefined;
}

function resourcesOf(items: readonly Item[]): readonly Resource[] {
  const all = items.length === 1 ? (items[0] as Item).resources : items.flatMap((item) => item.resources);
  if (all.length === 1) return all;
  const byUri = new Map<string, Resource>();
  for (const resource of all) if (!byUri.get(resource.uri)?.forbidden) byUri.set(resource.uri, resource);
  return [...byUri.values()].sort((a, b) => (a.uri < b.uri ? -1 : 1));
}

function sumOf(items: readonly Item[]): Money[] {
  const sums = new Map<string, number>();
  for (const { money } of items) if (money) sums.set(money.currency, (sums.get(money.currency) ?? 0) + money.minor);
  const totals: Money[] = [];
  for (const [currency, minor] of sums) {
    if (minor >= 1e15) throw refusal('ARGUMENTS_INVALID', `the amounts in ${currency} add up to more than 15 digits`);
    totals.push({ currency, minor });
  }
  return totals;
}

/** The ways to read an item of a batch together with the rest of its call. */
export function viewsOf(item: JsonObject, call: JsonObject): View[] {
  const view = [item, call];
  return Object.keys(item).some((key) => Object.hasOwn(call, key)) ? [view, view.toReversed()] : [view];
}

/** The request as its digest covers it. `conceal` turns a secret into what stands for it. */
export function digestedForm(request: ToolRequest, purpose: string | undefined, conceal: (text: string) => string) {
  const { tool, args, items, money, resources, verbs } = request;
  const effects = items.map((item) =>
    item.effects.every((each) => each.verbs === verbs || each.verbs.join() === verbs.join())
      ? undefined
      : item.effects.map(stated),
  );
  return {
    args: replaceSecrets(tool, args, (secret) => conceal(canonical(secret))),
    effects: effects.some(Boolean) ? effects : undefined,
    money,
    purpose,
    resources: resources.map(({ uri }) => uri),
    service: tool.service,
    tool: tool.name,
    verbs,
  };
}

/** The arguments with each secret replaced: in the call, in each item of a batch, and in each item of any list on the way. */
export function replaceSecrets({ secret, each }: Tool, args: JsonObject, replace: (secret: Json) => Json): JsonObject {
  if (secret.length === 0) return args;
  const within = (value: Json, [key, ...rest]: readonly string[]): Json => {
    if (key === undefined) return replace(value);
    if (isList(value) && !/^\d+$/.test(key)) return value.map((item) => within(item, [key, ...rest]));
    const member = valueAt(value, [key]);
    return member === undefined ? value : withValueAt(value, [key], within(member, rest));
  };
  const paths = each ? [...secret, ...secret.map((path) => [...each, ...path])] : secret;
  return paths.reduce<Json>(within, args) as JsonObject;
}
