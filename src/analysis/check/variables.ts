import currencies from 'currency-codes';
import { VERBS } from '../../core/grants/verbs.ts';
import { TRAITS } from '../../core/request/resolver.ts';
import { type Tool, touchesSecret } from '../../core/request/tool.ts';
import { dotted, ITEM, Shape, walk } from '../../resolve/shape.ts';
import { getOrInsert } from '../../util/cache.ts';
import type { JsonObject } from '../../util/json.ts';
import { suggest } from '../../util/text.ts';
import { nearestArgument, type Target } from './target.ts';

/** What a path of a condition holds in the calls of one tool. */
export type Reading =
  | { readonly shape: Shape; readonly isCertain: boolean; readonly optional: readonly (readonly string[])[] }
  /** The first `depth` steps of the path are there, and the next is not. */
  | { readonly depth: number; readonly problem: string };

const text = { type: 'string' };
const number = { type: 'number' };
const record = (properties: JsonObject) => ({ type: 'object', properties, required: Object.keys(properties) });
const list = (items: JsonObject) => ({ type: 'array', items });

const MONEY = record({ amount: number, total: number, currency: { enum: currencies.codes() } });

/** The facts of a tool as a schema: an object that has the declared `fields` and no others. */
function factSchema(fields: readonly (readonly string[])[] | undefined): JsonObject {
  if (!fields || fields.some((path) => path.length === 0)) return {};
  const below = (key: string) => fields.filter(([first]) => first === key).map((path) => path.slice(1));
  return { properties: Object.fromEntries(fields.map(([key = '']) => [key, factSchema(below(key))])) };
}

/** The variables of a condition, as they are bound for one tool. */
export class Variables {
  readonly target: Target;
  readonly #others: Shape;
  readonly #readings = new Map<string, Reading>();

  /** `labels` are those of all declared tools. */
  constructor(target: Target, labels: readonly string[]) {
    const { money, facts } = target.tool;
    this.target = target;
    this.#others = Shape.of(
      record({
        args: { type: 'object' },
        money: money ? MONEY : { type: 'null' },
        facts: record(
          Object.fromEntries(Object.entries(facts).map(([name, { fields }]) => [name, factSchema(fields)])),
        ),
        principal: record({ id: text, type: text, tenantId: text, status: { enum: ['active', 'blocked'] } }),
        actor: record({ id: text, type: text, version: text }),
        verbs: list({ enum: VERBS }),
        resources: list(text),
        traits: list({ enum: TRAITS }),
        confined: { type: 'boolean' },
        purpose: text,
        depth: number,
        seen: list({ enum: labels }),
        hints: { type: 'object' },
        claims: { type: 'object' },
        now: { type: 'time' },
      }),
    );
  }

  read(path: readonly string[]): Reading {
    return getOrInsert(this.#readings, path.join('\0'), () => this.#find(path));
  }

  #find(path: readonly string[]): Reading {
    const { layers, tool } = this.target;
    const [variable, ...below] = path;
    const lacks = (depth: number, why: string) => ({ depth, problem: `reads ${dotted(path)}, ${why}` });
    if (variable === 'facts' && below[0] && !Object.hasOwn(tool.facts, below[0])) {
      const declared = Object.keys(tool.facts);
      const fix = declared.length > 0 ? suggest(below[0], declared) : 'Declare it under facts.';
      return lacks(1, `but no such fact is declared. ${fix}`);
    }
    const isArgument = variable === 'args' && below.length > 0;
    const [roots, keys] = isArgument ? [layers, below] : [[this.#others], path];
    const steps = walk(roots, keys);
    const shape = steps[keys.length - 1];
    if (shape) {
      const optional = steps.flatMap((step, index) => (step.presence === 'optional' ? [path.slice(0, index + 2)] : []));
      const isCertain = steps.every(({ presence }) => presence === 'required');
      return { shape, isCertain, optional: isArgument ? optional : [] };
    }
    const nearest = nearestArgument(roots, keys, steps);
    if (isArgument) return lacks(steps.length + 1, `but the schema has no such argument. ${nearest}`);
    if (variable === 'facts') return lacks(steps.length, `which is outside the fact's fields. ${nearest}`);
    if (variable === 'money' && !tool.money) return lacks(1, 'but no money is declared.');
    return lacks(steps.length, `which does not exist. ${nearest}`);
  }
}

/** Whether a path below `args` reads a secret. Counting or listing what holds one does not. */
export function readsSecret(tool: Tool, path: readonly string[], isWhole: boolean): boolean {
  const keys = path.filter((key) => key !== ITEM);
  const { each } = tool;
  const isInItem = each && keys.length > each.length && each.every((key, index) => key === keys[index]);
  const own = isInItem ? keys.slice(each.length) : keys;
  if (isWhole) return touchesSecret(tool, own);
  return tool.secret.some((secret) => secret.every((key, index) => key === own[index]));
}
