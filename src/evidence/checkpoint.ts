/** Extends a tenant's tree over its new records, and signs it. Calls never wait for this. */

import { seqOf } from '../core/records/line.ts';
import type { SigningKey } from '../deployment/signer.ts';
import type { Tenant } from '../deployment/tenant.ts';
import type { Operation } from '../ledger/books.ts';
import { advance, LATEST } from '../ledger/log/checkpoint.ts';
import type { Tables } from '../ledger/rows/tables.ts';
import { StoreError } from '../store/store.ts';
import { type ProcuraError, refusal } from '../util/errors.ts';
import { undisturbed } from './archived.ts';
import { BLOCK, leafOf } from './format.ts';
import { logSize, readLines } from './log.ts';
import { CompactRange, type Span } from './merkle.ts';
import { checkpointText, type NoteSigner, noteKey, openCheckpoint, signNote } from './note.ts';

/** Lines to hash before the progress is committed. */
const COMMIT_EVERY = 16_384;

export const subtreeId = ([start, end]: Span): string => `${start}-${end}`;

export const altered = (what: string): ProcuraError =>
  refusal('EVIDENCE_ALTERED', `${what}.\nKeep the store as it is, and compare it with a backup or an earlier export.`);

/** Names one tenant's log in one deployment, and its keys too. */
const originOf = ({ keys, config }: Tenant): string =>
  `procura/${keys.fingerprint.slice(0, 24)}/${encodeURIComponent(config.tenant)}`;

export const signersOf = (tenant: Tenant, keys: readonly SigningKey[]): NoteSigner[] =>
  keys.map(({ publicKey, privateKey }) => ({ ...noteKey(originOf(tenant), publicKey), privateKey }));

export const signCheckpoint = (tenant: Tenant, range: CompactRange, signers: readonly NoteSigner[]): string =>
  signNote(checkpointText({ origin: originOf(tenant), size: range.size, root: range.rootFrom(0) }), signers);

type Subtree = Tables['subtrees'];

export interface Tree {
  readonly range: CompactRange;
  /** By id, the hashes of the subtrees that the store would not take. */
  readonly unstored: ReadonlyMap<string, string>;
}

/** Signs all that was committed before it began, or less if `mustStop` says so, and stores the checkpoint. */
export async function signLog(tenant: Tenant, mustStop: () => boolean): Promise<void> {
  await undisturbed(tenant, () => extend(tenant, (keeping) => tenant.commit(keeping), mustStop));
}

/** The same for an export, which must not depend on storing anything: the store may be read-only or full. */
export async function signLogForReading(tenant: Tenant): Promise<Tree> {
  const unstored = new Map<string, string>();
  let isWritable = true;
  const range = await extend(tenant, async (keeping, subtrees) => {
    // A later checkpoint must never be stored without the subtrees of an earlier one.
    isWritable &&= await tenant
      .commit(keeping)
      .catch((error) => (error instanceof StoreError ? false : Promise.reject(error)));
    if (!isWritable) for (const { id, hash } of subtrees) unstored.set(id, hash);
    return true;
  });
  return { range, unstored };
}

async function extend(
  tenant: Tenant,
  /** Resolves to whether to go on. */
  save: (keeping: Operation<boolean>, subtrees: readonly Subtree[]) => Promise<boolean>,
  mustStop = () => false,
): Promise<CompactRange> {
  const epoch = await tenant.history.epoch();
  const stored = await tenant.row('checkpoints', LATEST);
  // The keys are read second, so they include the one that signed that row.
  const signers = signersOf(tenant, await tenant.signers.evidence.all());
  const range = stored ? trusted(stored, signers) : new CompactRange();
  const end = await logSize(tenant);
  // A signature must not outlast its records.
  await tenant.history.flush();
  let signedSize = range.size;
  let subtrees: Subtree[] = [];
  const keep = (span: Span, hash: Buffer) => {
    if (span[1] - span[0] >= BLOCK) subtrees.push({ id: subtreeId(span), hash: hash.toString('base64') });
  };
  const lost = () => altered(`the store has lost record ${range.size}`);

  for await (const { lines, reached } of readLines(tenant, { from: range.size, end })) {
    for (const line of lines) {
      if (seqOf(line) !== range.size) throw lost();
      range.append(leafOf(line), keep);
    }
    if (range.size < reached) throw lost();
    const isLast = reached === end || mustStop();
    if (!isLast && range.size - signedSize < COMMIT_EVERY) continue;
    const note = signCheckpoint(tenant, range, signers.slice(-1));
    const hashes = range.hashes.map((hash) => hash.toString('base64'));
    const goesOn = await save(advance({ id: LATEST, size: range.size, hashes, note }, subtrees, epoch), subtrees);
    if (isLast || !goesOn) break;
    [signedSize, subtrees] = [range.size, []];
  }
  return range;
}

/** Whoever can write the store must not get a signature on a tree of their own making. */
function trusted({ size, hashes, note }: Tables['checkpoints'], keys: readonly NoteSigner[]): CompactRange {
  const range = new CompactRange(
    size,
    hashes.map((hash) => Buffer.from(hash, 'base64')),
  );
  const checkpoint = openCheckpoint(note, keys);
  if (checkpoint && range.matches(checkpoint)) return range;
  throw altered("the store's tree is not the one that was last signed");
}
