/** A limit on an argument of one tool is worth nothing if the grant covers another tool that does the same without it. */

import type { Reason } from '../../util/errors.ts';
import { type Json, valueAt } from '../../util/json.ts';
import type { Chain } from '../grants/chain.ts';
import { argumentIn } from '../grants/covers.ts';
import { overlaps } from '../grants/resource.ts';
import type { Limits } from '../grants/statement.ts';
import type { ToolRequest } from './request.ts';
import { argumentsRead, type Tool } from './tool.ts';

type Path = readonly string[];

/** A limit of another tool, and the argument of this one that plays the same part and has no limit. */
export interface Gap {
  readonly limited: Tool;
  readonly name: string;
  readonly twin: Path;
}

const same = (a: Path | undefined, b: Path): boolean => a?.join('.') === b.join('.');

/** Any two that pay do the same, and so do any two that refund. Other tools do if they are of one service, with the same verbs. */
const doesTheSame = (limited: Tool, tool: Tool): boolean =>
  limited.spends
    ? tool.spends && !limited.money?.refund === !tool.money?.refund
    : limited.service === tool.service && limited.verbs.every((verb) => tool.verbs.includes(verb));

/** The argument of `tool` that has the place of `path` in `limited`: in its money, key or resources, or by its name. */
function twinOf(limited: Tool, path: Path, tool: Tool): Path | undefined {
  if (same(limited.money?.amount, path)) return tool.money?.amount;
  const place = limited.once?.key.findIndex((each) => same(each, path)) ?? -1;
  if (place >= 0 && tool.once && (tool.once.scope ?? tool.action) === (limited.once?.scope ?? limited.action))
    return tool.once.key[place];
  const templatesOf = ({ resources }: Tool) => resources.filter(({ kind }) => kind === 'template');
  for (const { reads, shape } of templatesOf(limited)) {
    const slot = reads.findIndex((each) => same(each, path));
    const twin = templatesOf(tool).find(
      (each) => each.reads.length === reads.length && each.shape && shape && overlaps(each.shape, shape),
    );
    if (slot >= 0 && twin) return twin.reads[slot];
  }
  const inSchema = (at: Path) => valueAt(tool.schema as Json, [...at, ...path.flatMap((key) => ['properties', key])]);
  const ofItem = tool.each ? [...tool.each.flatMap((key) => ['properties', key]), 'items'] : [];
  return argumentsRead(tool).some((use) => same(use.path, path)) || inSchema([]) || inSchema(ofItem) ? path : undefined;
}

/** The limits that a call of `tool` would get round. */
export function gapsOf(tool: Tool, { args = {} }: Limits = {}, find: (action: string) => Tool | undefined): Gap[] {
  return Object.entries(args).flatMap(([action, bounds]) => {
    const limited = action === tool.action ? undefined : find(action);
    if (!limited || !doesTheSame(limited, tool)) return [];
    return Object.keys(bounds).flatMap((name) => {
      const twin = twinOf(limited, name.split('.'), tool);
      return twin && !Object.hasOwn(args[tool.action] ?? {}, twin.join('.')) ? { limited, name, twin } : [];
    });
  });
}

/**
 * A grant with a gap is refused at issue, but a tool may be declared later. The limit then holds for that tool too,
 * and where it is on an amount in other units, nothing passes.
 */
export function evadedLimits(
  { links }: Chain,
  { tool, items }: ToolRequest,
  find: (action: string) => Tool | undefined,
): Reason[] {
  if (links.every(({ argumentChecks }) => argumentChecks.size === 0)) return [];
  return links.flatMap(({ id: grant, statement, argumentChecks }) =>
    gapsOf(tool, statement.limits, find).flatMap(({ limited, name, twin }): Reason[] => {
      const check = argumentChecks.get(limited.action)?.find(({ path }) => path.join('.') === name);
      const isComparable = !same(tool.money?.amount, twin) || tool.money?.unit === limited.money?.unit;
      const values = new Set(items.flatMap(({ views }) => views.map((view) => argumentIn(view, twin))));
      if (check && isComparable && [...values].every(check.passes)) return [];
      const detail = `${grant} limits ${name} of ${limited.action}, so it does not allow this value of ${twin.join('.')}`;
      return [{ code: 'ARGUMENT_NOT_ALLOWED', grant, detail }];
    }),
  );
}
