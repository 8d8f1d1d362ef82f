/** `{ uri: TEMPLATES }`: a template with options, for arguments that may be absent or that must be taken apart. */
import * as z from 'zod';
import { decodeSegment, isDotSegment, type Pattern, resourceAt } from '../../core/grants/resource.ts';
import type { Resolver } from '../../core/request/resolver.ts';
import { invalidArgument, readArgument } from '../../core/request/template.ts';
import { argumentPath, listOf, reading, strict } from '../../util/fields.ts';
import { isList, type Json, type JsonObject, valueAt } from '../../util/json.ts';
import { conditional, entryOptions, itemsOf, listOptions, sortedVerbs } from './options.ts';
import { fillTemplate, parseTemplate } from './template.ts';

/** A longer text matches no pattern, which bounds the work of one that backtracks. */
const MAX_MATCHED_LENGTH = 1024;

const oneTemplate = z.string().transform(reading(parseTemplate));

const entry = strict({
  uri: listOf(oneTemplate).refine((templates) => templates.length > 0, 'must have at least one template'),
  of: argumentPath.optional(),
  match: z
    .string()
    .transform(reading((text) => new RegExp(`^(?:${text})$`, 's')))
    .optional(),
  otherwise: oneTemplate.optional(),
  optional: z.boolean().optional(),
  ...listOptions,
  ...entryOptions,
}).refine(({ of, match }) => (of === undefined) === (match === undefined), 'needs of and match together');

const isGiven = (value: Json | undefined): boolean =>
  value != null && value !== '' && !(isList(value) && value.length === 0);

/** Matches all that any of the patterns does. */
function around([first, ...others]: readonly Pattern[]): Pattern {
  const { parts } = first as Pattern;
  if (others.length === 0) return first as Pattern;
  const differs = parts.findIndex((part, index) => others.some((other) => other.parts[index] !== part));
  return { parts: parts.slice(0, differs < 0 ? undefined : differs), deep: true };
}

export const uri = entry.transform((stated): Resolver => {
  const { uri: templates, of, match, otherwise, optional } = stated;
  const all = otherwise ? [...templates, otherwise] : templates;
  const groups = Array.from(match?.source.matchAll(/\(\?<(\w+)>/g) ?? [], ([, name]) => name as string);
  const named = all.flatMap(({ variables }) => variables.map(({ path }) => path));
  const reads = [...(of ? [of] : []), ...named.filter(([first = '']) => !groups.includes(first))];
  const verbs = sortedVerbs(stated.verbs);

  /** For each item, what the templates are filled from. Undefined where it does not match. */
  const readings = (args: JsonObject): (JsonObject | undefined)[] => {
    if (!of || !match) return [args];
    const items = itemsOf(args, of, stated);
    return (items.length > 0 ? items : ['']).map((item) => {
      const text = typeof item === 'object' ? undefined : String(item);
      const found = text !== undefined && text.length <= MAX_MATCHED_LENGTH && match.exec(text);
      if (!found) return undefined;
      // A group that took no part still hides an argument of its name.
      const kept = reads.map(([first = '']) => [first, valueAt(args, [first])]);
      return { ...Object.fromEntries(kept), ...found.groups };
    });
  };

  const resolver: Resolver = {
    kind: 'uri',
    reads,
    verbs,
    shape: around(all.map(({ shape }) => shape)),
    ifMissing: optional ? 'skip' : all.some(({ variables }) => variables.length === 0) ? 'default' : 'refuse',
    resolve(args, { tool, count }) {
      const resources = readings(args).flatMap((values) => {
        const fits = templates.find(({ variables }) => variables.every(({ path }) => isGiven(valueAt(values, path))));
        const template = (values && fits) ?? otherwise;
        if (!template && optional) return [];
        if (!template) throw invalidArgument(reads[0] ?? [], 'is missing, or not in a form that names a resource');
        return fillTemplate(template, values && fits ? values : args).map((segments) => {
          // Servers put such a value into a URL, where it could lead to another repository or project.
          if (
            segments.some((segment) =>
              decodeSegment(segment)
                .split(/[/\\?#]/)
                .some(isDotSegment),
            )
          )
            throw invalidArgument(reads.at(-1) ?? [], 'makes a . or .. segment');
          const resource = readArgument(reads[0] ?? [], () => resourceAt(segments));
          count(resource.uri);
          return resource;
        });
      });
      return { effects: resources.length > 0 ? [{ verbs: verbs ?? tool.verbs, resources }] : [], rewrites: [] };
    },
  };
  return conditional(resolver, stated);
});
