/** What facts and lookups share: each asks a URL or a function of the host. */
import * as z from 'zod';
import { reading, textOrNumber } from '../../util/fields.ts';
import { isVariable, type Piece, parsePieces } from './template.ts';

/** What a function that looks something up is told besides. */
export interface FactContext {
  tool: string;
  tenant: string;
  /** Aborts when the lookup has taken too long. */
  signal: AbortSignal;
}

export const stringMap = z.record(z.string(), z.union([textOrNumber, z.boolean().transform(String)]));

/** Whether it is a path below the `api` of its tool's service. */
export const isOwnUrl = ([first]: readonly Piece[]): boolean => typeof first === 'string' && first.startsWith('/');

export const sourceUrl = z.string().transform(
  reading((text) => {
    const pieces = parsePieces(text);
    const [first = ''] = pieces;
    // The host comes before the first variable, so an argument can never choose who is asked.
    const start = pieces.length === 1 ? /^(https?:\/\/|\$\{)/ : /^(https?:\/\/[^/?]+|\$\{\w+\}[^/?]*)[/?]/;
    if (isOwnUrl(pieces) || (!isVariable(first) && start.test(first))) return pieces;
    throw new RangeError("must be an http or https URL with a fixed host, or a path below the service's api");
  }),
);
