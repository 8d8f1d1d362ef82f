/** How a declaration asks a provider what became of a call. */
import * as z from 'zod';
import { argumentPath, durationMs, listOf, name, reading, strict } from '../../util/fields.ts';
import type { JsonObject } from '../../util/json.ts';
import { type FactContext, sourceUrl, stringMap } from './source.ts';
import { isVariable, type Piece, parsePieces, type Variable } from './template.ts';

/** What a lookup's function is told of a hold. */
export interface HeldCall {
  decisionId: string;
  idempotencyKey: string;
  /** What its provider calls it, if a reply has said. */
  reference: string | undefined;
  /** Those of its business key. */
  args: JsonObject;
  /** A time before it was sent. */
  since: string;
}

/** Gives the payment as a reply would show it, or null if the provider has none. */
export type LookupFunction = (call: HeldCall, context: FactContext) => unknown;

const TIMES = ['since', 'since_unix', 'now', 'now_unix'];

/** Each of these names one attempt, where arguments can only name the business event. */
const IDS = ['reference', 'idempotency_key'];

function checked(pieces: Piece[]): Piece[] {
  for (const { path } of pieces.filter(isVariable)) {
    const [first = '', ...rest] = path;
    if (first === 'args' ? rest.length === 0 : rest.length > 0 || ![...IDS, ...TIMES].includes(first))
      throw new RangeError(`has {${path.join('.')}}; write {args.NAME} or one of: ${[...IDS, ...TIMES].join(', ')}`);
  }
  return pieces;
}

export const stateValues = listOf(z.union([z.int(), z.string(), z.boolean()]));

const common = {
  field: argumentPath.optional(),
  reference: argumentPath.optional(),
  done: stateValues.optional(),
  pending: stateValues.optional(),
  failed: stateValues.optional(),
  not_found: strict({ after: durationMs, until: durationMs.optional() }).optional(),
  timeout: durationMs.optional(),
};

const byUrl = strict({
  url: sourceUrl.transform(reading(checked)),
  headers: stringMap.optional(),
  list: z.union([argumentPath, z.literal(true).transform((): string[] => [])]).optional(),
  where: z.record(z.string(), z.string().transform(reading((text) => checked(parsePieces(text))))).optional(),
  at: argumentPath.optional(),
  more: argumentPath.optional(),
  cursor: name.optional(),
  ...common,
}).superRefine((way, context) => {
  const refuse = (message: string, key: string) => context.addIssue({ code: 'custom', message, path: [key] });
  for (const key of ['more', 'cursor'] as const) if (way[key] && !way.list) refuse('belongs only to a list', key);
  if (way.cursor && !way.more) refuse('needs more, which says whether there is a next page', 'cursor');
  if (variablesOf(way).every(({ path }) => TIMES.includes(path[0] as string)))
    refuse('must name the call, here or in where: by {reference}, {idempotency_key} or {args.NAME}', 'url');
});

const lookupFunction = z.custom<LookupFunction>((value) => typeof value === 'function');

export const lookup = z.preprocess(
  (value) => (typeof value === 'function' ? { function: value } : value),
  z.union([byUrl, strict({ function: z.union([name, lookupFunction]), ...common })]),
);

export type Lookup = z.output<typeof lookup>;

export type UrlLookup = Extract<Lookup, { url: unknown }>;

export function variablesOf({
  url,
  where = {},
}: {
  url: Piece[];
  where?: Record<string, Piece[]> | undefined;
}): Variable[] {
  return [url, ...Object.values(where)].flat().filter(isVariable);
}

/** Whether what it finds can only be the attempt that it asked about. */
export const isExact = (way: UrlLookup): boolean =>
  variablesOf(way).some(({ path }) => IDS.includes(path[0] as string));

/** The arguments that these read, which a hold must therefore keep. */
export const argumentsOf = (ways: readonly Lookup[] = []): (readonly string[])[] =>
  ways
    .flatMap((way) => ('url' in way ? variablesOf(way) : []))
    .flatMap(({ path }) => (path[0] === 'args' ? [path.slice(1)] : []));
