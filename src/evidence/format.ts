/** The lines of an export or a receipt, for the writer and the verifier alike. See docs/reference/evidence.md. */

import { erased } from '../core/records/line.ts';
import { digestOfText } from '../util/json.ts';
import { leafHash } from './merkle.ts';
import { type NoteSigner, signNote } from './note.ts';

/** How many records one proof of an export covers. It is a power of two, so each block is a subtree. */
export const BLOCK = 256;

export const leafOf = (line: string): Buffer => leafHash(erased(line));

/** No origin has a space, so a manifest cannot pass for a checkpoint. */
export const MANIFEST_TITLE = 'procura evidence v1\n';

/** What a file holds. It is signed, so that nothing can be added to the file or left out of it. */
export interface Manifest {
  /** The digest of the signed checkpoint. */
  readonly checkpoint: string;
  /** The keys that signed both notes, in the order of their signatures. */
  readonly keys: readonly string[];
  /** An export has none, and holds every record under the checkpoint. */
  readonly receipt?: { readonly decisionId: string; readonly records: readonly number[] } | undefined;
}

export const headerLine = (manifest: unknown, checkpoint: unknown): string => JSON.stringify({ manifest, checkpoint });

export function signHeader(checkpoint: string, signers: readonly NoteSigner[], receipt?: Manifest['receipt']): string {
  const manifest: Manifest = { checkpoint: digestOfText(checkpoint), keys: signers.map(({ text }) => text), receipt };
  return headerLine(signNote(`${MANIFEST_TITLE}${JSON.stringify(manifest)}\n`, signers), checkpoint);
}

const encoded = (hashes: readonly Buffer[]) => hashes.map((hash) => hash.toString('base64'));

/** Comes before its records, so that a reader who has never seen them can tell which one is wrong. */
export const proofLine = (leaves: readonly Buffer[], proof: readonly Buffer[]): string =>
  JSON.stringify({ leaves: encoded(leaves), proof: encoded(proof) });

export const POLICY_OPENING = '{"policy":';

/** A policy follows the first decision of a file that names it. */
export const policyLine = (text: string): string => `${POLICY_OPENING}${text}}`;
