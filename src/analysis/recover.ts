/** A record keeps a call's money, resources and command, and not the arguments that they came from. This works back. */
import { ANY, decodeSegment, splitUri } from '../core/grants/resource.ts';
import type { DecisionEntry, RecordedItem } from '../core/records/record.ts';
import type { Resolver, Scope } from '../core/request/resolver.ts';
import { isFact, type Tool } from '../core/request/tool.ts';
import { pathOfSegments } from '../resolve/paths.ts';
import { walk } from '../resolve/shape.ts';
import { type Json, type JsonObject, listOr, objectOr, valueAt } from '../util/json.ts';
import { decimalsOf, toMoney } from '../util/money.ts';
import type { Target } from './check/target.ts';

type Path = readonly string[];
type Found = (readonly [Path, Json])[];

const withMember = (root: Json | undefined, [key, ...rest]: Path, value: Json): Json =>
  key === undefined ? value : { ...objectOr(root), [key]: withMember(valueAt(root, [key]), rest, value) };

const filled = (own: JsonObject, found: Found): JsonObject =>
  found.reduce((args, [path, value]) => objectOr(withMember(args, path, valueAt(args, path) ?? value)), own);

/** The arguments on record, with those that can be worked out. The caller may have spelled one of those otherwise. */
export function recoveredArguments(
  { args = {}, items = [] }: DecisionEntry,
  { tool, item: shape }: Target,
): JsonObject {
  const typed = ([path, value]: Found[number]) => {
    const isNumber = walk([shape], path)[path.length - 1]?.canBe('string') === false;
    return [path, isNumber && Number.isFinite(Number(value)) ? Number(value) : value] as const;
  };
  const recovered = (own: JsonObject, item: RecordedItem) =>
    filled(
      own,
      [...tool.resources.flatMap((each, at) => behind(each, at, item, tool)), ...moneyIn(item, tool)].map(typed),
    );
  if (!items[0]) return args;
  if (!tool.each) return recovered(args, items[0]);
  const kept = listOr(valueAt(args, tool.each));
  return objectOr(
    withMember(
      args,
      tool.each,
      items.map((item, at) => recovered(objectOr(kept[at]), item)),
    ),
  );
}

function moneyIn({ money }: RecordedItem, tool: Tool): Found {
  if (!money || !tool.money || tool.money.rest) return [];
  const { amount, currency, unit } = tool.money;
  const decimals = decimalsOf(money.currency);
  const scale = 10 ** ((tool.exponents?.[money.currency] ?? decimals) - decimals);
  const found: Found = [[amount, unit === 'major' ? money.amount : Math.round(toMoney(money).minor * scale)]];
  if (!('const' in currency)) found.push([currency, money.currency]);
  return found.filter(([path]) => !isFact(tool, path));
}

function behind(resolver: Resolver, at: number, { resources, summary }: RecordedItem, tool: Tool): Found {
  const { kind, reads, shape, picks } = resolver;
  const [argument] = reads;
  if (kind === 'command') return argument && summary && !summary.includes('…[cut: ') ? [[argument, summary]] : [];
  const uri = resources.length === tool.resources.length ? resources[at] : undefined;
  if (!argument || uri === undefined || picks) return [];
  const segments = splitUri(uri)?.map(decodeSegment) ?? [];
  if (kind === 'url') return [[argument, uri]];
  if (kind === 'path')
    return shape?.parts[0] === 'file:' && segments[0] === 'file:' ? [[argument, pathOfSegments(segments)]] : [];
  if (kind !== 'template') return [];

  const values = segments.filter((_, place) => shape?.parts[place] === ANY);
  const found = reads.map((path, place) => [path, values[place] ?? ''] as const);
  try {
    // A segment can hold more than its argument.
    const { effects } = resolver.resolve(filled({}, found), { tool, count() {} } as Partial<Scope> as Scope);
    return effects[0]?.resources[0]?.uri === uri ? found : [];
  } catch {
    return [];
  }
}
