/** A resource with variables, such as `mcp://bank/suppliers/{supplier}`. */

import * as z from 'zod';
import {
  ANY,
  decodeSegment,
  isWeb,
  type Pattern,
  resourceAt,
  type Segments,
  splitUri,
  webHost,
} from '../../core/grants/resource.ts';
import { MAX_RESOURCES, type Resolver, tooManyResources } from '../../core/request/resolver.ts';
import {
  filledBy,
  invalidArgument,
  isVariable,
  mayBeRooted,
  type Piece,
  parsePieces,
  readArgument,
  type Variable,
} from '../../core/request/template.ts';
import { refusal } from '../../util/errors.ts';
import { reading } from '../../util/fields.ts';
import { isList, type JsonObject, valueAt } from '../../util/json.ts';

export const template = z.string().transform(
  reading((text): Resolver => {
    const parsed = parseTemplate(text);
    const reads = parsed.variables.map(({ path }) => path);
    return {
      kind: 'template',
      reads,
      shape: parsed.shape,
      ifMissing: 'refuse',
      resolve(args, { tool, count }) {
        const resources = fillTemplate(parsed, args).map((segments) => {
          const resource = readArgument(reads[0] ?? [], () => resourceAt(segments));
          count(resource.uri);
          return resource;
        });
        return { effects: [{ verbs: tool.verbs, resources }], rewrites: [] };
      },
    };
  }),
);

export interface Template {
  readonly segments: readonly (readonly Piece[])[];
  readonly variables: readonly Variable[];
  /** Matches all that it can produce. */
  readonly shape: Pattern;
}

/** Throws a RangeError that names the cause. */
export function parseTemplate(text: string): Template {
  // As RFC 6570 writes it, a route follows its host with no slash between.
  const parts: string[] | undefined = splitUri(text.replace(/^([^/]+\/\/[^/{}]+)(?=\{\+)/, '$1/'));
  if (!parts) throw new RangeError('must be a URI, such as "mcp://bank/suppliers/{supplier}", or { path } or { url }');
  if (parts[0] === 'file:') throw new RangeError('is a file; write { path: ARGUMENT }, which follows links');
  if (/[*$]/.test(text)) throw new RangeError('names one resource for each call, so it cannot hold * or $');
  const segments = parts.map((part) =>
    parsePieces(part).map((piece) => (isVariable(piece) ? piece : decodeSegment(piece))),
  );
  const spanning = segments.findIndex((pieces) => pieces.some((piece) => isVariable(piece) && piece.spans));
  if (segments.some((pieces) => pieces.length > 1 && pieces.some((piece) => isVariable(piece) && piece.spans))) {
    throw new RangeError('has a {+name} that shares its segment with other text');
  }
  const mayBeEmpty = segments[spanning]?.some((piece) => isVariable(piece) && mayBeRooted(piece, isWeb(parts[0])));
  const fixed = segments.slice(0, spanning < 0 ? undefined : spanning + (mayBeEmpty ? 0 : 1));
  const shape = fixed.map((pieces, index) => {
    if (pieces.some(isVariable)) return ANY;
    return index === 1 && isWeb(parts[0]) ? webHost(parts[0] as string, pieces.join('')) : pieces.join('');
  });
  return { segments, variables: segments.flat().filter(isVariable), shape: { parts: shape, deep: spanning >= 0 } };
}

/** One resource, or one for each item where an argument is a list. */
export function fillTemplate({ segments, variables }: Template, args: JsonObject): Segments[] {
  const isInUrl = isWeb(segments[0]?.join(''));
  let choices: string[][][] = [[]];
  for (const variable of variables) {
    const value = valueAt(args, variable.path);
    const values = isList(value) ? value : [value];
    if (values.length === 0) throw invalidArgument(variable.path, 'is an empty list');
    if (choices.length * values.length > MAX_RESOURCES) throw tooManyResources();
    const longer: typeof choices = [];
    for (const chosen of choices)
      for (const each of values) longer.push([...chosen, filledBy(variable, each, isInUrl)]);
    choices = longer;
  }
  return choices.map((chosen) => {
    const filled: string[] = [];
    let next = 0;
    for (const pieces of segments) {
      const [first] = pieces;
      if (first && isVariable(first) && first.spans) filled.push(...(chosen[next++] as string[]));
      else
        filled.push(
          pieces.reduce<string>((text, piece) => text + (isVariable(piece) ? chosen[next++]?.[0] : piece), ''),
        );
    }
    return isWeb(filled[0]) ? withWebHost(filled) : filled;
  });
}

function withWebHost([scheme = '', host = '', ...path]: string[]): Segments {
  if (/[/\\?#@]/.test(host) || !URL.canParse(`${scheme}//${host}`)) {
    throw refusal('ARGUMENTS_INVALID', 'an argument that names a host is not a valid host');
  }
  return [scheme, webHost(scheme, host), ...path];
}
