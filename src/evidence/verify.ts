/**
 * Verifies an export or a receipt with nothing but a key. Each line is checked against what earlier lines
 * proved, before anything in it is believed, so the first line that fails is the first that is wrong.
 */

import { isUtf8 } from 'node:buffer';
import {
  type Consent,
  checkAssertion,
  type PublicCredential,
  type RecordedAssertion,
  subjectOf,
} from '../core/records/passkey.ts';
import {
  type ChangeEntry,
  type DecisionEntry,
  type EvidenceRecord,
  isDecision,
  type TransitionEntry,
} from '../core/records/record.ts';
import { messageOf } from '../util/errors.ts';
import { digestOfText, parseExact } from '../util/json.ts';
import { earlierNote, Flaw, type Header, linesOfFile, membersOf, openHeader, trustedKeys } from './file.ts';
import { BLOCK, leafOf, POLICY_OPENING, policyLine, proofLine } from './format.ts';
import {
  consistencyProof,
  HASH_BYTES,
  type Head,
  proofIn,
  rootOf,
  verifyConsistency,
  verifyInclusion,
} from './merkle.ts';
import { type Checkpoint, fromBase64, type NoteKey, openCheckpoint } from './note.ts';
import type { ReplayAudit, ReplayReport } from './replay.ts';

export interface VerifyOptions {
  /** The verifier key, or a file that holds it. */
  key: string;
  /** An earlier checkpoint, or a file that is one, an export or a receipt. The log must extend it. */
  checkpoint?: string | undefined;
  /** Decides each recorded call again. */
  replay?: boolean | undefined;
}

export interface Verification {
  readonly verified: boolean;
  /** How many records were found to be as they were signed. */
  readonly records: number;
  readonly origin?: string;
  /** The size of the earlier checkpoint that the log extends. */
  readonly extends?: number | undefined;
  /** How many approvals were confirmed with a passkey, if any. Each assertion was checked. */
  readonly passkeys?: number | undefined;
  /** What a receipt proves. */
  readonly call?: CallSummary | undefined;
  readonly replay?: ReplayReport | undefined;
  /** Why it is not verified. `line` counts from 1, and `record` is a `seq`. */
  readonly problem?: string | undefined;
  readonly line?: number;
  readonly record?: number | undefined;
}

type Copied = 'decisionId' | 'tool' | 'effect' | 'reasonCodes' | 'principal' | 'actor' | 'chain' | 'policyDigest';

/** What the records of a receipt say of their call. */
export interface CallSummary extends Record<Copied, unknown> {
  readonly time: string;
  readonly approvedBy: readonly string[];
  /** The last state of its reservation when the receipt was made. A refused call has none. */
  readonly outcome: TransitionEntry['state'] | undefined;
}

export async function verifyFile(file: string, { key, checkpoint, replay }: VerifyOptions): Promise<Verification> {
  const keys = trustedKeys(key);
  const verifier = new FileVerifier(
    linesOfFile(file),
    replay ? new (await import('./replay.ts')).ReplayAudit() : undefined,
  );
  try {
    return await verifier.verify(keys, checkpoint === undefined ? undefined : await earlierNote(checkpoint));
  } catch (error) {
    if (!(error instanceof Flaw)) throw error;
    const [line, { records }] = [Math.max(verifier.line, 1), verifier];
    return { verified: false, records, problem: `line ${line}: ${error.message}`, line, record: error.record };
  } finally {
    await verifier.lines.return(undefined);
  }
}

const REWRITTEN = 'the history was rewritten';

class FileVerifier {
  line = 0;
  records = 0;
  readonly lines: AsyncGenerator<Buffer, undefined>;
  readonly #replays: ReplayAudit | undefined;
  readonly #policies = new Set<string>();
  readonly #passkeys = new PasskeyAudit();

  constructor(lines: AsyncGenerator<Buffer, undefined>, replays: ReplayAudit | undefined) {
    this.lines = lines;
    this.#replays = replays;
  }

  async verify(trusted: readonly NoteKey[], note: string | undefined): Promise<Verification> {
    const first = await this.#next();
    if (!first) throw new Flaw('the file is empty');
    const header = openHeader(first, trusted);
    const { checkpoint, receipt } = header;
    const earlier = note === undefined ? undefined : earlierOf(note, header, trusted);
    const call = receipt && summaryOf(receipt.decisionId, await this.#receipt(checkpoint, receipt.records));
    if (!receipt) await this.#export(checkpoint, earlier);
    if (await this.#next()) throw new Flaw('this line was added after the last one that was signed');

    const replay = this.#replays?.report;
    const differing = replay?.findings.find(({ differs }) => differs);
    const problem = differing && `record ${differing.record} ${differing.problem}`;
    const { records } = this;
    const { origin } = checkpoint;
    return {
      verified: !problem,
      records,
      origin,
      extends: earlier?.size,
      passkeys: this.#passkeys.count || undefined,
      call,
      replay,
      problem,
      record: differing?.record,
    };
  }

  async #next(): Promise<Buffer | undefined> {
    this.line++;
    return (await this.lines.next()).value;
  }

  /** The blocks are subtrees, so their roots are the leaves of a smaller tree with the same root. */
  async #export(checkpoint: Checkpoint, earlier: Checkpoint | undefined): Promise<void> {
    const { size, root } = checkpoint;
    const blocks = { size: Math.ceil(size / BLOCK), root };
    for (let start = 0; start < size; start += BLOCK) {
      const { leaves, proof } = await this.#proof(start, Math.min(BLOCK, size - start), start / BLOCK, blocks);
      for (let at = 0; at < leaves.length; at++) await this.#record(start + at, leaves[at] as Buffer);
      const last = (earlier?.size ?? 0) - 1 - start;
      const leaf = leaves[last];
      if (!earlier || !leaf || earlier.size === size) continue;
      const consistency = consistencyProof(earlier.size, leaf, [...proofIn(leaves, last), ...proof]);
      if (!verifyConsistency(earlier, checkpoint, consistency))
        throw new Flaw(`${REWRITTEN}: the first ${earlier.size} records are not those of the earlier checkpoint`);
    }
  }

  async #receipt(checkpoint: Checkpoint, seqs: readonly number[]): Promise<EvidenceRecord[]> {
    const records: EvidenceRecord[] = [];
    for (const seq of seqs) {
      const { leaves } = await this.#proof(seq, 1, seq, checkpoint);
      records.push(await this.#record(seq, leaves[0] as Buffer));
    }
    return records;
  }

  /** Reads the hashes of the `count` records from `seq` on, whose root is the leaf `index` of `tree`. */
  async #proof(seq: number, count: number, index: number, tree: Head) {
    const line = await this.#next();
    if (!line) throw new Flaw(`the file is cut off before record ${seq}`, seq);
    const members = membersOf(line);
    const [leaves, proof] = [hashesIn(members.leaves), hashesIn(members.proof)];
    const isExact = leaves.length === count && line.equals(Buffer.from(proofLine(leaves, proof)));
    if (isExact && verifyInclusion(rootOf(leaves), index, proof, tree)) return { leaves, proof };
    throw new Flaw(`the proof that comes before record ${seq} was edited, dropped or moved`, seq);
  }

  async #record(seq: number, leaf: Buffer): Promise<EvidenceRecord> {
    const line = await this.#next();
    if (!line) throw new Flaw(`the file is cut off before record ${seq}`, seq);
    if (!isLeaf(line, leaf)) throw new Flaw(`record ${seq} ${await this.#whatBecameOf(seq, leaf, line)}`, seq);
    // Only a replay reads the numbers that a double would change.
    const record: EvidenceRecord = this.#replays ? parseExact(line.toString()) : JSON.parse(line.toString());
    if (record.erased || record.noteErased)
      throw new Flaw(`record ${seq} was erased, and no erasure accounts for that`, seq);
    this.records++;
    await this.#passkeys.take(record);
    const digest = isDecision(record) && record.policyDigest;
    if (digest && !this.#policies.has(digest)) await this.#policy(digest, seq);
    this.#replays?.take(record);
    return record;
  }

  async #whatBecameOf(seq: number, leaf: Buffer, line: Buffer): Promise<string> {
    const { seq: found, leaves } = membersOf(line);
    const { value: following } = await this.lines.next();
    if (following && isLeaf(following, leaf)) return 'is out of order: another line has been put before it';
    if (typeof found === 'number' && found !== seq) return `was dropped or moved: record ${found} is in its place`;
    if (leaves) return 'was dropped or moved';
    return following || found === seq ? 'was edited' : 'was edited or cut off';
  }

  async #policy(digest: string, seq: number): Promise<void> {
    const line = await this.#next();
    const text = line?.toString('utf8', POLICY_OPENING.length, line.length - 1) ?? '';
    if (digestOfText(text) !== digest || !line?.equals(Buffer.from(policyLine(text))))
      throw new Flaw(`the policy that follows record ${seq} was edited, dropped or moved`);
    this.#policies.add(digest);
    this.#replays?.learn(digest, text);
  }
}

/** Only well-formed bytes, because others could decode to the same text. */
const isLeaf = (line: Buffer, leaf: Buffer): boolean => isUtf8(line) && leafOf(line.toString()).equals(leaf);

/** All of them, or none if one is not a hash. */
function hashesIn(list: unknown): Buffer[] {
  const hashes = Array.isArray(list) ? list.map(fromBase64) : [];
  return hashes.every((hash) => hash?.length === HASH_BYTES) ? (hashes as Buffer[]) : [];
}

/** Opens the earlier checkpoint, and settles what the two heads alone can tell. */
function earlierOf(note: string, { checkpoint, keys, receipt }: Header, trusted: readonly NoteKey[]): Checkpoint {
  const earlier = openCheckpoint(note, [...trusted, ...keys]);
  if (earlier?.origin !== checkpoint.origin) throw new Flaw("the earlier checkpoint is not signed by this log's keys");
  const { size } = checkpoint;
  if (earlier.size === size && !earlier.root.equals(checkpoint.root))
    throw new Flaw(`${REWRITTEN}: the ${size} records are not those of the earlier checkpoint`);
  if (earlier.size !== size && receipt)
    throw new Flaw('a receipt cannot show that its log extends another checkpoint. Verify an export against it.');
  if (earlier.size > size) {
    const counts = `the earlier checkpoint has ${earlier.size} records, and this file ${size}`;
    throw new Flaw(`${REWRITTEN}, or this file is the older of the two: ${counts}`, size);
  }
  return earlier;
}

function summaryOf(decisionId: string, records: readonly EvidenceRecord[]): CallSummary {
  const decision = records.find(isDecision) as DecisionEntry & EvidenceRecord;
  const { time, tool, effect, reasonCodes, principal, actor, chain, policyDigest } = decision;
  const approvals = records.filter(({ type }) => type === 'approval.approved') as ChangeEntry[];
  const approvedBy = approvals.map(({ by }) => by as string);
  const outcome = records.findLast((record) => record.type === 'transition')?.state;
  return { decisionId, time, tool, effect, reasonCodes, principal, actor, chain, policyDigest, approvedBy, outcome };
}

/** Checks each approval's assertion against the key that the log shows its approver to have had. */
class PasskeyAudit {
  /** How many assertions were found good. */
  count = 0;
  readonly #enrolled = new Map<unknown, PublicCredential & { person: string }>();

  /** Give it the records in the order of the log. */
  async take(record: EvidenceRecord): Promise<void> {
    if (record.type === 'passkey.added')
      this.#enrolled.set(record.passkeyId, record as unknown as PublicCredential & { person: string });
    else if (record.type === 'passkey.removed') this.#enrolled.delete(record.passkeyId);
    else if (record.type === 'approval.approved' && record.passkey) await this.#check(record);
  }

  async #check(record: ChangeEntry & EvidenceRecord): Promise<void> {
    const assertion = record.passkey as RecordedAssertion;
    const credential = this.#enrolled.get(assertion.id);
    try {
      if (assertion.v !== 1) throw new Error('a newer Procura wrote it');
      if (!credential || credential.person !== record.by) throw new Error(`it was not enrolled for ${record.by}`);
      await checkAssertion(assertion, credential, assertion.origin, subjectOf(record as unknown as Consent));
      this.count++;
    } catch (error) {
      throw new Flaw(`the passkey of record ${record.seq} does not confirm it: ${messageOf(error)}`, record.seq);
    }
  }
}
