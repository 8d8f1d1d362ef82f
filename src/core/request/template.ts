import { ENV_REFERENCE } from '../../util/env.ts';
import { messageOf, refusal } from '../../util/errors.ts';
import { isOversizeNumber, type Json, type JsonObject, valueAt } from '../../util/json.ts';
import { isDotSegment } from '../grants/resource.ts';

/** `{supplier}`, `{+path}` or `{owner:lower}`. */
export interface Variable {
  readonly path: readonly string[];
  readonly spans: boolean;
  readonly lower: boolean;
  readonly upper?: boolean;
}

export type Piece = string | Variable;

export const isVariable = (piece: Piece): piece is Variable => typeof piece !== 'string';

/** Splits text around its variables. A `${NAME}` of the environment stays in the text. */
export function parsePieces(text: string): Piece[] {
  return text.split(/(?<!\$)\{([^{}]*)\}/).flatMap((part, index): Piece[] => {
    if (index % 2 === 0) {
      if (/[{}]/.test(part.replace(ENV_REFERENCE, ''))) throw new RangeError('has a brace without its pair');
      return part === '' ? [] : [part];
    }
    const [, plus, path, letters] = /^(\+)?([^.:+\s]+(?:\.[^.:\s]+)*)(:lower|:upper)?$/.exec(part) ?? [];
    if (!path) throw new RangeError(`has {${part}}; write {name}, {+name} or {name:lower}`);
    return [{ path: path.split('.'), spans: Boolean(plus), lower: letters === ':lower', upper: letters === ':upper' }];
  });
}

export const invalidArgument = (path: readonly string[], cause: string) =>
  refusal('ARGUMENTS_INVALID', `the argument "${path.join('.')}" ${cause}`);

const ROUTE = /(route|endpoint|ur[il])$/i;

/**
 * The segments that one value fills. The path of a URL or a route may begin with a slash. Any other may be a file's, which
 * a slash would take out of the folder that the template names.
 */
export function filledBy(variable: Variable, value: Json | undefined, isInUrl = false): string[] {
  const { path, spans, lower, upper } = variable;
  if (typeof value !== 'string' && typeof value !== 'number' && !isOversizeNumber(value)) {
    throw invalidArgument(path, value === undefined ? 'is missing' : 'must be text or a number');
  }
  const text = lower ? value.toString().toLowerCase() : upper ? value.toString().toUpperCase() : value.toString();
  if (text.length > 4096) throw invalidArgument(path, 'is longer than 4096 characters');
  const isRooted = text.startsWith('/') && mayBeRooted(variable, isInUrl);
  if (isRooted && text === '/') return [];
  const segments = spans ? text.slice(isRooted ? 1 : 0).split('/') : [text];
  if (segments.some((segment) => segment === '' || isDotSegment(segment))) {
    throw invalidArgument(path, 'makes an empty, . or .. segment');
  }
  return segments;
}

/** Whether its value may start with a slash, or be only that and fill no segment. */
export const mayBeRooted = ({ path, spans }: Variable, isInUrl: boolean): boolean =>
  spans && (isInUrl || ROUTE.test(path.at(-1) ?? ''));

/** A URL with each value encoded, so that none can add a segment, a parameter or a fragment. */
export function fillUrl(pieces: readonly Piece[], args: JsonObject, literal: (text: string) => string): string {
  const fill = (variable: Variable) =>
    filledBy(variable, valueAt(args, variable.path), true).map(encodeURIComponent).join('/');
  return pieces.map((piece) => (isVariable(piece) ? fill(piece) : literal(piece))).join('');
}

/** Reads an argument, and names it if that fails. */
export function readArgument<T>(path: readonly string[], read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw invalidArgument(path, error instanceof RangeError ? messageOf(error) : 'cannot be resolved');
  }
}
