/** Writes the files that `verify.ts` checks: an export of the whole log, and the receipt of one call. */
import { randomUUID } from 'node:crypto';
import { open, realpath, rename, rm, stat } from 'node:fs/promises';
import type { RecordedAssertion } from '../core/records/passkey.ts';
import { type DecisionEntry, isDecision } from '../core/records/record.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { boundedCache, getOrInsert } from '../util/cache.ts';
import { errorCode, messageOf, refusal } from '../util/errors.ts';
import { digestOfText } from '../util/json.ts';
import { isName } from '../util/text.ts';
import { altered, signCheckpoint, signersOf, signLogForReading, subtreeId, type Tree } from './checkpoint.ts';
import { BLOCK, leafOf, type Manifest, policyLine, proofLine, signHeader } from './format.ts';
import { readLines, readRecords, recordOf, STATEMENTS } from './log.ts';
import { pathOf, proofIn, rootOf, type Span, verifyInclusion } from './merkle.ts';
import type { NoteSigner } from './note.ts';

export interface Exported {
  readonly file: string;
  readonly records: number;
  readonly checkpoint: string;
}

/** Writes the whole log, one page at a time. */
export async function exportLog(tenant: Tenant, file: string): Promise<Exported> {
  const log = await SignedLog.open(tenant);
  try {
    await writeWhole(file, chunksOf(log));
  } catch (error) {
    if (!errorCode(error)) throw error;
    const why = errorCode(error) === 'ENOENT' ? 'its folder does not exist' : messageOf(error);
    throw refusal('ARGUMENTS_INVALID', `${file} cannot be written: ${why}`);
  }
  return { file, records: log.size, checkpoint: log.checkpoint };
}

async function* chunksOf(log: SignedLog): AsyncGenerator<string> {
  yield `${log.header()}\n`;
  for (let index = 0; index < log.blocks; index++) {
    const { leaves, proof, pages } = await log.block(index);
    yield `${proofLine(leaves, proof)}\n`;
    for await (const lines of pages(0, leaves.length)) yield [...(await log.withPolicies(lines)), ''].join('\n');
  }
}

/** An export that fails leaves no half of a file, and spares an earlier one. A pipe or a device is written as it is. */
async function writeWhole(file: string, chunks: AsyncIterable<string>): Promise<void> {
  const existing = await stat(file).catch(() => undefined);
  const isFile = existing?.isFile() ?? true;
  const target = existing && isFile ? await realpath(file) : file;
  const draft = isFile ? `${target}.${randomUUID()}` : file;
  const handle = await open(draft, 'w', 0o600);
  try {
    for await (const chunk of chunks) await handle.writeFile(chunk);
    if (isFile) await handle.sync();
    await handle.close();
    if (isFile) await rename(draft, target);
  } finally {
    await handle.close();
    if (isFile) await rm(draft, { force: true });
  }
}

/** The lines of a file that proves one call. They are JSON strings, so they survive any tool that keeps JSON's values. */
export interface Receipt {
  readonly receipt: readonly string[];
}

export async function receiptOf(tenant: Tenant, decisionId: string): Promise<Receipt> {
  const log = await SignedLog.open(tenant);
  const records = await recordsOfCall(tenant, decisionId, log.size);
  const receipt = [log.header({ decisionId, records })];
  for (const index of new Set(records.map((seq) => Math.floor(seq / BLOCK)))) {
    const { leaves, proof, pages } = await log.block(index);
    for (const at of records.map((seq) => seq - index * BLOCK).filter((each) => each >= 0 && each < BLOCK)) {
      receipt.push(proofLine(leaves.slice(at, at + 1), [...proofIn(leaves, at), ...proof]));
      for await (const lines of pages(at, at + 1)) receipt.push(...(await log.withPolicies(lines)));
    }
  }
  return { receipt };
}

/** The `seq` of the call's own records, of its approval's and their passkeys', and of the statements that it was decided under. */
async function recordsOfCall(tenant: Tenant, id: string, size: number): Promise<number[]> {
  const found: number[] = [];
  let decision: (DecisionEntry & { seq: number }) | undefined;
  for await (const record of readRecords(tenant, { decisionId: id, end: isName(id) ? size : 0 })) {
    found.push(record.seq);
    if (isDecision(record)) decision = record;
  }
  if (!decision) throw refusal('DECISION_NOT_FOUND', `there is no decision${isName(id) ? ` ${id}` : ' of that id'}`);

  const { approvalId, grantDigests = [], chain = [], seq } = decision;
  const from = (await tenant.row('grants', chain[0]))?.issuedAtSeq ?? seq;
  // A renewal can repeat a statement, and the last one says how long it was good for.
  const statements = new Map<unknown, number>();
  for await (const record of readRecords(tenant, { types: STATEMENTS, grant: chain, from, end: seq }))
    if (grantDigests.includes(record.digest as string)) statements.set(record.digest, record.seq);
  for await (const record of approvalId ? readRecords(tenant, { approvalId, from, end: size }) : []) {
    if (!record.type.startsWith('approval.')) continue;
    found.push(record.seq);
    if ('passkey' in record && record.passkey) found.push((record.passkey as RecordedAssertion).added);
  }
  return [...new Set([...found, ...statements.values()])].sort((a, b) => a - b);
}

/** A log as of one checkpoint, for writing one file. Whatever it takes from the store is held to that checkpoint first. */
export class SignedLog {
  readonly size: number;
  readonly blocks: number;
  /** Signed by every key that is still accepted, so that whoever holds an older one can go on using it. */
  readonly checkpoint: string;
  readonly #tenant: Tenant;
  readonly #tree: Tree;
  readonly #signers: readonly NoteSigner[];
  readonly #subtrees = boundedCache<Promise<Buffer>>(256);
  readonly #policies = new Set<string>();

  private constructor(tenant: Tenant, tree: Tree, signers: readonly NoteSigner[]) {
    this.size = tree.range.size;
    this.blocks = Math.ceil(tree.range.size / BLOCK);
    this.checkpoint = signCheckpoint(tenant, tree.range, signers);
    this.#tenant = tenant;
    this.#tree = tree;
    this.#signers = signers;
  }

  /** First signs all that is committed. */
  static async open(tenant: Tenant): Promise<SignedLog> {
    const tree = await signLogForReading(tenant);
    return new SignedLog(tenant, tree, signersOf(tenant, await tenant.signers.evidence.accepted()));
  }

  header(receipt?: Manifest['receipt']): string {
    return signHeader(this.checkpoint, this.#signers, receipt);
  }

  /** A block that is larger than a page is read twice, because its proof comes before its lines. */
  async block(index: number) {
    const tenant = this.#tenant;
    const [start, end] = [index * BLOCK, Math.min((index + 1) * BLOCK, this.size)];
    const changed = () =>
      altered(`in the store, records ${start} to ${end - 1} or their hashes have changed since they were signed`);
    const leaves: Buffer[] = [];
    let whole: string[] | undefined;
    for await (const { lines } of readLines(tenant, { from: start, end })) {
      leaves.push(...lines.map(leafOf));
      if (lines.length === end - start) whole = lines;
    }
    // From the block's own root up to the checkpoint's.
    const proof = await Promise.all(
      pathOf(index, this.blocks).map(([first, last]) => this.#hashOf([first * BLOCK, last * BLOCK])),
    );
    if (!verifyInclusion(rootOf(leaves), index, proof, { size: this.blocks, root: this.#tree.range.rootFrom(0) }))
      throw changed();

    /** The lines of these places in the block, a page at a time. */
    async function* pages(from: number, to: number): AsyncGenerator<readonly string[]> {
      if (whole) return yield whole.slice(from, to);
      let at = from;
      for await (const { lines } of readLines(tenant, { from: start + from, end: start + to })) {
        if (!lines.every((line) => leaves[at++]?.equals(leafOf(line)))) throw changed();
        yield lines;
      }
      if (at !== to) throw changed();
    }
    return { leaves, proof, pages };
  }

  async #hashOf(span: Span): Promise<Buffer> {
    const { range, unstored } = this.#tree;
    if (span[1] >= this.size) return range.rootFrom(span[0]);
    const id = subtreeId(span);
    return getOrInsert(this.#subtrees, id, async () =>
      Buffer.from(unstored.get(id) ?? (await this.#tenant.row('subtrees', id))?.hash ?? '', 'base64'),
    );
  }

  /** These lines, each followed by its policy if it is the first to name that. */
  async withPolicies(lines: readonly string[]): Promise<string[]> {
    const written: string[] = [];
    for (const line of lines) {
      written.push(line);
      const record = recordOf(line);
      const digest = isDecision(record) && record.policyDigest;
      if (!digest || this.#policies.has(digest)) continue;
      this.#policies.add(digest);
      const { text = '' } = (await this.#tenant.row('policies', digest)) ?? {};
      if (digestOfText(text) !== digest) throw altered(`in the store, the policy ${digest} is missing or has changed`);
      written.push(policyLine(text));
    }
    return written;
  }
}
