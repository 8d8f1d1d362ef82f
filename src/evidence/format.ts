/** The lines of an export or a receipt, for the writer and the verifier alike. See docs/reference/evidence.md. */

import { createHash } from 'node:crypto';
import { erased, statedLeaf } from '../core/records/line.ts';
import { digestOfText } from '../util/json.ts';
import { leafHash, type Span } from './merkle.ts';
import { type NoteSigner, signNote } from './note.ts';

/** How many records one proof of an export covers. It is a power of two, so each block is a subtree. */
export const BLOCK = 256;

/** The same before and after an erasure. */
export function leafOf(line: string): Buffer {
  const stated = statedLeaf(line);
  return stated ? Buffer.from(stated, 'base64') : leafHash(erased(line));
}

/** No origin has a space, so a manifest cannot pass for a checkpoint. */
export const MANIFEST_TITLE = 'procura evidence v1\n';

/** What a file holds. It is signed, so that nothing can be added to the file or left out of it. */
export interface Manifest {
  /** The digest of the signed checkpoint. */
  readonly checkpoint: string;
  /** The keys that signed both notes, in the order of their signatures. */
  readonly keys: readonly string[];
  /** With neither of these two, the file holds every record under the checkpoint. */
  readonly receipt?: { readonly decisionId: string; readonly records: readonly number[] } | undefined;
  readonly part?: (Part & { readonly records: number; readonly runs: string }) | undefined;
  /** The `seq` of the erasures that account for its records. They come first, the latest before the others. */
  readonly erasures?: readonly number[] | undefined;
  /** Then come the leaves of these records, with which an earlier checkpoint may end. */
  readonly earlier?: readonly Span[] | undefined;
}

/** A grant stands for those delegated from it too, and `outcome` and `find` are as in a filter of the log. */
export const SELECTORS = ['actor', 'principal', 'grant', 'tool', 'outcome', 'find'] as const;

export type Selectors = { readonly [Name in (typeof SELECTORS)[number]]?: string | undefined };

export const isSelection = (part: Selectors): boolean => SELECTORS.some((name) => part[name] !== undefined);

/** Such as `the actor agent:a`. */
export const selectorsIn = (part: Selectors): string[] =>
  SELECTORS.flatMap((name) =>
    part[name] === undefined ? [] : `the ${name === 'find' ? 'search for' : name} ${part[name]}`,
  );

/** Which records a file is about. Beside them, it holds the statements and passkeys that they need. */
export interface Part extends Selectors {
  /** Those from `from` up to, but without, `end` that meet all of its selectors. */
  readonly from: number;
  readonly end: number;
  /** The times by which those two were chosen. */
  readonly since?: string | undefined;
  readonly until?: string | undefined;
  /** The records before this one were asked for too, but had been archived. */
  readonly archived?: number | undefined;
  /** It also holds every other record that the list of their payments is made from. */
  readonly hasPayments?: true | undefined;
  /** It was written to take its records out of the store. */
  readonly isArchive?: true | undefined;
}

export type Contents = Omit<Manifest, 'checkpoint' | 'keys'>;

/** Cuts a span into runs: complete subtrees, of a block at most, each of which has one proof. */
export function* runsOf([from, end]: Span): Generator<Span> {
  for (let [start, width] = [from, BLOCK]; start < end; [start, width] = [start + width, BLOCK]) {
    while (start % width !== 0 || start + width > end) width /= 2;
    yield [start, start + width];
  }
}

/** Counts the runs of a part, and makes the digest that its manifest has of them. */
export class RunsDigest {
  records = 0;
  readonly #hash = createHash('sha256');

  add([start, end]: Span): void {
    this.records += end - start;
    this.#hash.update(`${start}-${end}\n`);
  }

  digest(): string {
    return `sha256:${this.#hash.digest('hex')}`;
  }
}

export const headerLine = (manifest: unknown, checkpoint: unknown): string => JSON.stringify({ manifest, checkpoint });

export function signHeader(checkpoint: string, signers: readonly NoteSigner[], contents: Contents): string {
  const manifest: Manifest = {
    checkpoint: digestOfText(checkpoint),
    keys: signers.map(({ text }) => text),
    ...contents,
  };
  return headerLine(signNote(`${MANIFEST_TITLE}${JSON.stringify(manifest)}\n`, signers), checkpoint);
}

const encoded = (hashes: readonly Buffer[]) => hashes.map((hash) => hash.toString('base64'));

/** Comes before its records, so that a reader who has never seen them can tell which one is wrong. */
export const proofLine = (leaves: readonly Buffer[], proof: readonly Buffer[], at?: number): string =>
  JSON.stringify({ leaves: encoded(leaves), proof: encoded(proof), at });

export const ERASURE_OPENING = '{"erasure":';

export const POLICY_OPENING = '{"policy":';

/** A policy follows the first decision of a file that names it. An erasure is wrapped too, as it is out of its order. */
export const wrapped = (opening: string, text: string): string => `${opening}${text}}`;
