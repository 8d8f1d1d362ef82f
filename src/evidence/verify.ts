/**
 * Verifies an export or a receipt with nothing but a key. Each line is checked against what earlier lines
 * proved, before anything in it is believed, so the first line that fails is the first that is wrong.
 */

import { isUtf8 } from 'node:buffer';
import { statedLeaf } from '../core/records/line.ts';
import { type EvidenceRecord, isDecision } from '../core/records/record.ts';
import { digestOfText, parseExact } from '../util/json.ts';
import { Erasures } from './erasures.ts';
import { earlierNote, Flaw, type Header, linesOfFile, membersOf, openHeader, trustedKeys } from './file.ts';
import {
  BLOCK,
  ERASURE_OPENING,
  isSelection,
  leafOf,
  type Manifest,
  type Part,
  POLICY_OPENING,
  proofLine,
  RunsDigest,
  wrapped,
} from './format.ts';
import {
  consistencyProof,
  HASH_BYTES,
  proofIn,
  rootOf,
  type Span,
  verifyConsistency,
  verifyInclusion,
} from './merkle.ts';
import { type Checkpoint, fromBase64, type NoteKey, openCheckpoint } from './note.ts';
import { PasskeyAudit } from './passkey-audit.ts';
import type { ReplayAudit, ReplayReport } from './replay.ts';
import { type CallSummary, completenessOf, summaryOf } from './summary.ts';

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
  /** Which records it is about, if it is an archive or an export of less than the whole log. */
  readonly part?: Part | undefined;
  /** In words: what it is proved to be complete in, and what rests on its signer's word. */
  readonly completeness?: string;
  /** How many of its records have lost data to an erasure, if any. A signed record accounts for each. */
  readonly erased?: number | undefined;
  /** How many of those have version 1. What is left of them rests on that record, and not on the tree. */
  readonly restated?: number | undefined;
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

/** It is given each record that is proved, though the file may yet fail. */
type Reader = (record: EvidenceRecord) => void;

export async function verifyFile(
  file: string,
  { key, checkpoint, replay }: VerifyOptions,
  reader?: Reader,
): Promise<Verification> {
  const keys = trustedKeys(key);
  const verifier = new FileVerifier(
    linesOfFile(file),
    replay ? new (await import('./replay.ts')).ReplayAudit() : undefined,
    reader,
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
  readonly #reader: Reader | undefined;
  readonly #policies = new Set<string>();
  readonly #passkeys = new PasskeyAudit();
  readonly #erasures = new Erasures();
  #erased = 0;
  #restated = 0;
  #hasSalts = false;
  #checkpoint!: Checkpoint;
  /** The earlier checkpoint, until the log has been shown to extend it. */
  #unmet: Checkpoint | undefined;

  constructor(lines: AsyncGenerator<Buffer, undefined>, replays: ReplayAudit | undefined, reader: Reader | undefined) {
    this.lines = lines;
    this.#replays = replays;
    this.#reader = reader;
  }

  async verify(trusted: readonly NoteKey[], note: string | undefined): Promise<Verification> {
    const first = await this.#next();
    if (!first) throw new Flaw('the file is empty');
    const header = openHeader(first, trusted);
    const { checkpoint, receipt, part } = header;
    const earlier = note === undefined ? undefined : earlierOf(note, header, trusted);
    this.#checkpoint = checkpoint;
    if (earlier && earlier.size > 0 && earlier.size < checkpoint.size) this.#unmet = earlier;

    for (const seq of header.erasures ?? []) await this.#erasure(seq);
    for (const run of header.earlier ?? []) await this.#proof(run);
    const call = receipt && summaryOf(receipt.decisionId, await this.#receipt(receipt.records));
    if (!receipt) await (part ? this.#part(part) : this.#whole());
    if (await this.#next()) throw new Flaw('this line was added after the last one that was signed');

    const replay = this.#replays?.report;
    const differing = replay?.findings.find(({ differs }) => differs);
    const problem = differing ? `record ${differing.record} ${differing.problem}` : this.#unmet && unmet(this.#unmet);
    const { records: _, runs: __, ...about } = part ?? {};
    return {
      verified: !problem,
      records: this.records,
      origin: checkpoint.origin,
      part: part && (about as Part),
      completeness: completenessOf(header),
      erased: this.#erased || undefined,
      restated: this.#restated || undefined,
      extends: this.#unmet ? undefined : earlier?.size,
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

  async #before(seq: number): Promise<Buffer> {
    const line = await this.#next();
    if (!line) throw new Flaw(`the file is cut off before record ${seq}`, seq);
    return line;
  }

  async #whole(): Promise<void> {
    for (let start = 0; start < this.#checkpoint.size; start += BLOCK)
      await this.#records(start, await this.#proof([start, start + BLOCK]));
  }

  /** Here each proof says where its run starts. The tree shows a gap in a range, and the manifest any other. */
  async #part({ from, end, records, runs, ...selectors }: NonNullable<Manifest['part']>): Promise<void> {
    const taken = new RunsDigest();
    let reached = 0;
    const requireNoGap = (start: number) => {
      const due = Math.max(reached, from);
      if (!isSelection(selectors) && due < Math.min(start, end))
        throw new Flaw(`record ${due} was dropped or moved`, due);
    };
    while (taken.records < records) {
      const line = await this.#before(reached);
      const { at, leaves } = membersOf(line);
      const [start, width] = [typeof at === 'number' ? at : -1, Array.isArray(leaves) ? leaves.length : 0];
      if (!(start >= reached && width <= BLOCK && BLOCK % width === 0 && start % width === 0))
        throw new Flaw('a proof was edited, dropped or moved');
      const proved = this.#proved(line, [start, start + width], start);
      requireNoGap(start);
      await this.#records(start, proved);
      reached = start + width;
      taken.add([start, reached]);
    }
    requireNoGap(end);
    if (taken.digest() !== runs) throw new Flaw('these are not the records that were signed as this part');
  }

  async #receipt(seqs: readonly number[]): Promise<EvidenceRecord[]> {
    const records: EvidenceRecord[] = [];
    for (const seq of seqs) {
      const [leaf] = await this.#proof([seq, seq + 1]);
      records.push(await this.#record(seq, leaf as Buffer));
    }
    return records;
  }

  async #erasure(seq: number): Promise<void> {
    const [leaf] = await this.#proof([seq, seq + 1]);
    const text = unwrapped(ERASURE_OPENING, await this.#before(seq));
    const record = leafOf(text).equals(leaf as Buffer) && this.#erasures.open(seq, text);
    if (!record) throw new Flaw(`the erasure in record ${seq} was edited, dropped or moved`, seq);
    this.#erasures.take(record);
  }

  async #proof(run: Span): Promise<Buffer[]> {
    return this.#proved(await this.#before(run[0]), run);
  }

  /** The leaves of a run. Runs of one width are subtrees, so their roots are the leaves of a smaller tree with the same root. */
  #proved(line: Buffer, [start, end]: Span, at?: number): Buffer[] {
    const { size, root } = this.#checkpoint;
    const members = membersOf(line);
    const [leaves, proof] = [hashesIn(members.leaves), hashesIn(members.proof)];
    const isExact =
      leaves.length === Math.min(end, size) - start && line.equals(Buffer.from(proofLine(leaves, proof, at)));
    const width = end - start;
    if (!isExact || !verifyInclusion(rootOf(leaves), start / width, proof, { size: Math.ceil(size / width), root }))
      throw new Flaw(`the proof that comes before record ${start} was edited, dropped or moved`, start);

    const earlier = this.#unmet;
    const last = (earlier?.size ?? 0) - 1 - start;
    if (!earlier || !leaves[last]) return leaves;
    const consistency = consistencyProof(earlier.size, leaves[last], [...proofIn(leaves, last), ...proof]);
    if (!verifyConsistency(earlier, this.#checkpoint, consistency))
      throw new Flaw(`${REWRITTEN}: the first ${earlier.size} records are not those of the earlier checkpoint`);
    this.#unmet = undefined;
    return leaves;
  }

  async #records(start: number, leaves: readonly Buffer[]): Promise<void> {
    for (const [at, leaf] of leaves.entries()) await this.#record(start + at, leaf);
  }

  async #record(seq: number, leaf: Buffer): Promise<EvidenceRecord> {
    const line = await this.#before(seq);
    const text = textOf(line);
    if (!leafOf(text).equals(leaf)) throw new Flaw(`record ${seq} ${await this.#whatBecameOf(seq, leaf, line)}`, seq);
    // Only those two read the numbers that a double would change.
    const record = this.#erasures.open(seq, text, (this.#replays ?? this.#reader) && parseExact);
    if (!record) throw new Flaw(`record ${seq} was edited: it lacks data, and no erasure accounts for that`, seq);
    this.records++;
    if (record.erased || record.noteErased) this.#erased++;
    // Otherwise a signer could restate any record that it liked, by calling it an old one.
    if (statedLeaf(text) && this.#hasSalts)
      throw new Flaw(`record ${seq} was edited: its version is out of place`, seq);
    if (statedLeaf(text)) this.#restated++;
    this.#hasSalts ||= record.v > 1;
    await this.#passkeys.take(record);
    const digest = isDecision(record) && record.policyDigest;
    if (digest && !this.#policies.has(digest)) await this.#policy(digest, seq);
    this.#replays?.take(record);
    this.#reader?.(record);
    return record;
  }

  async #whatBecameOf(seq: number, leaf: Buffer, line: Buffer): Promise<string> {
    const { seq: found, leaves } = membersOf(line);
    const { value: following } = await this.lines.next();
    if (following && leafOf(textOf(following)).equals(leaf))
      return 'is out of order: another line has been put before it';
    if (typeof found === 'number' && found !== seq) return `was dropped or moved: record ${found} is in its place`;
    if (leaves) return 'was dropped or moved';
    return following || found === seq ? 'was edited' : 'was edited or cut off';
  }

  async #policy(digest: string, seq: number): Promise<void> {
    const text = unwrapped(POLICY_OPENING, await this.#next());
    if (digestOfText(text) !== digest)
      throw new Flaw(`the policy that follows record ${seq} was edited, dropped or moved`);
    this.#policies.add(digest);
    this.#replays?.learn(digest, text);
  }
}

/** Empty unless the bytes are well-formed, because others could decode to the same text. */
const textOf = (line: Buffer | undefined): string => (line && isUtf8(line) ? line.toString() : '');

function unwrapped(opening: string, line: Buffer | undefined): string {
  const whole = textOf(line);
  const text = whole.slice(opening.length, -1);
  return whole === wrapped(opening, text) ? text : '';
}

const unmet = ({ size }: Checkpoint): string =>
  `it is intact, but cannot show that its log extends the earlier checkpoint, as it has no hash of record ${size - 1}.\n` +
  'Verify the archive or export that holds that record against the checkpoint, and this file against that one.';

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
