/** What several kinds of resource share: for which calls an entry counts, and how a text holds a list. */
import * as z from 'zod';
import { verbList } from '../../core/request/declaration.ts';
import type { Resolver } from '../../core/request/resolver.ts';
import { invalidArgument } from '../../core/request/template.ts';
import { listOf, textOrNumber } from '../../util/fields.ts';
import { isList, isObject, type Json, type JsonObject, valueAt } from '../../util/json.ts';

const values = z.record(z.string(), listOf(z.union([textOrNumber, z.boolean().transform(String)]))).optional();

export const entryOptions = { verbs: verbList.optional(), when: values, unless: values };

export const listOptions = { split: z.boolean().optional(), pick: z.string().optional() };

type Options<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

export const sortedVerbs = (verbs: Resolver['verbs']): Resolver['verbs'] => verbs && [...new Set(verbs)].sort();

/** The resolver for those calls alone whose arguments have the values under `when`, and not those under `unless`. */
export function conditional(resolver: Resolver, { when, unless }: Options<typeof entryOptions>): Resolver {
  if (!when && !unless) return resolver;
  const holds = (wanted: Record<string, string[]>, args: JsonObject) =>
    Object.entries(wanted).every(([name, texts]) => {
      // Servers take a method's name in any letter case.
      const value = valueAt(args, name.split('.'));
      return typeof value !== 'object' && texts.some((text) => text.toLowerCase() === String(value).toLowerCase());
    });
  const applies = (args: JsonObject) => holds(when ?? {}, args) && !(unless && holds(unless, args));
  return {
    ...resolver,
    ifMissing: 'skip',
    resolve: (args, scope) => (applies(args) ? resolver.resolve(args, scope) : { effects: [], rewrites: [] }),
    learn: (memory, args, reply) => applies(args) && resolver.learn?.(memory, args, reply),
  };
}

/**
 * The items of an argument. With `pick` it is JSON, maybe as text, and they are that member of each object in it.
 * With `split`, a text is a list in JSON or with commas.
 */
export function itemsOf(args: JsonObject, argument: readonly string[], options: Options<typeof listOptions>): Json[] {
  const { split, pick } = options;
  const listed = (value: Json | undefined) =>
    (isList(value) ? value : [value]).filter((each): each is Json => each != null && each !== '');
  const parsed = (value: Json): Json[] => {
    try {
      return listed(typeof value === 'string' ? JSON.parse(value) : value);
    } catch {
      throw invalidArgument(argument, 'is not JSON');
    }
  };
  let items = listed(valueAt(args, argument));
  if (pick) items = items.flatMap(parsed).flatMap((each) => (isObject(each) ? listed(valueAt(each, [pick])) : []));
  if (!split) return items;
  return items.flatMap((each) => {
    if (typeof each !== 'string') return [each];
    return /^\s*["[]/.test(each) ? parsed(each) : listed(each.split(',').map((part) => part.trim()));
  });
}
