import { seqOf } from '../core/records/line.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { byId } from '../ledger/books.ts';
import { type Publication, publish, publishedBy, WAYS } from '../ledger/log/pruning.ts';
import type { Published } from '../ledger/rows/upkeep.ts';
import { StoreError } from '../store/store.ts';
import { boundedCache, getOrInsert } from '../util/cache.ts';
import { altered, signCheckpoint, signersOf, signLogForReading, subtreeId, type Tree } from './checkpoint.ts';
import { BLOCK, type Contents, leafOf, signHeader } from './format.ts';
import { readLines } from './log.ts';
import { floorPower, pathOf, rootOf, type Span, verifyInclusion } from './merkle.ts';
import type { NoteSigner } from './note.ts';

const MISSING = Buffer.alloc(0);

/** What the store has of one block, by place. The lines are left out if they take more than a page. */
interface Block {
  readonly leaves: readonly (Buffer | undefined)[];
  readonly lines: readonly (string | undefined)[] | undefined;
}

/** A log as of one checkpoint, for writing one file. Whatever it takes from the store is held to that checkpoint first. */
export class SignedLog {
  readonly size: number;
  /** Signed by every key that is still accepted, so that whoever holds an older one can go on using it. */
  readonly checkpoint: string;
  readonly tenant: Tenant;
  readonly #tree: Tree;
  readonly #signers: readonly NoteSigner[];
  readonly #subtrees = boundedCache<Promise<Buffer>>(4 * BLOCK);
  readonly #blocks = boundedCache<Promise<Block>>(4);

  private constructor(tenant: Tenant, tree: Tree, signers: readonly NoteSigner[]) {
    this.size = tree.range.size;
    this.checkpoint = signCheckpoint(tenant, tree.range, signers);
    this.tenant = tenant;
    this.#tree = tree;
    this.#signers = signers;
  }

  /** First signs all that is committed. `way` is how the checkpoint will be handed out, if it will. */
  static async open(tenant: Tenant, way?: Publication): Promise<SignedLog> {
    const tree = await signLogForReading(tenant);
    if (way)
      await tenant.commit(publish(way, tree.range.size)).catch((error: unknown) => {
        if (!(error instanceof StoreError)) throw error;
      });
    return new SignedLog(tenant, tree, signersOf(tenant, await tenant.signers.evidence.accepted()));
  }

  header(contents: Contents): string {
    return signHeader(this.checkpoint, this.#signers, contents);
  }

  /** The last record of each earlier checkpoint that someone may hold. */
  async published(): Promise<number[]> {
    const rows = (await this.tenant.rows(...WAYS.map(publishedBy))) as Published[];
    const sizes = new Set(rows.flatMap((row) => row.sizes).filter((size) => size > 0 && size < this.size));
    return Array.from(sizes, (size) => size - 1).sort((a, b) => a - b);
  }

  /** The subtrees whose hashes prove a run, from its own root up to the checkpoint's. */
  pathOf([start, end]: Span): Span[] {
    const width = end - start;
    const path = pathOf(start / width, Math.ceil(this.size / width));
    return path.map(([first, last]) => [first * width, Math.min(last * width, this.size)]);
  }

  /** The leaves of a run and their proof. Undefined if the store's do not lead to the checkpoint. */
  async tryToProve(run: Span): Promise<{ leaves: Buffer[]; proof: Buffer[] } | undefined> {
    const [start, end] = run;
    const { leaves: own } = await this.#blockOf(start);
    const seqs = Array.from({ length: Math.min(end, this.size) - start }, (_, at) => start + at);
    const stored = await this.#stored(seqs.filter((seq) => !own[seq % BLOCK]).map((seq) => [seq, seq + 1]));
    const leaves = seqs.map((seq) => own[seq % BLOCK] ?? stored.shift() ?? MISSING);
    const proof: Buffer[] = [];
    for (const span of this.pathOf(run)) proof.push(await this.hashOf(span));
    const head = { size: Math.ceil(this.size / (end - start)), root: this.#tree.range.rootFrom(0) };
    return verifyInclusion(rootOf(leaves), start / (end - start), proof, head) ? { leaves, proof } : undefined;
  }

  async prove(run: Span): Promise<{ leaves: Buffer[]; proof: Buffer[] }> {
    return (await this.tryToProve(run)) ?? Promise.reject(this.changed(run[0]));
  }

  /** The lines that have these proved leaves, a page at a time. A block that is larger than a page is read again. */
  async *linesOf(start: number, leaves: readonly Buffer[]): AsyncGenerator<readonly string[]> {
    const whole = (await this.#blockOf(start)).lines?.slice(start % BLOCK, (start % BLOCK) + leaves.length);
    if (whole?.filter(Boolean).length === leaves.length) return yield whole as string[];
    let at = 0;
    for await (const { lines } of readLines(this.tenant, { from: start, end: start + leaves.length })) {
      if (!lines.every((line) => leaves[at++]?.equals(leafOf(line)))) throw this.changed(start);
      yield lines;
    }
    if (at !== leaves.length) throw this.changed(start);
  }

  changed(seq: number): Error {
    const start = seq - (seq % BLOCK);
    const records = `records ${start} to ${Math.min(start + BLOCK, this.size) - 1}`;
    return altered(`in the store, ${records} or their hashes have changed since they were signed`);
  }

  /** The hash of a subtree, or of the first records of the log. Nothing vouches for it. */
  hashOf(span: Span): Promise<Buffer> {
    return getOrInsert(this.#subtrees, subtreeId(span), async () => {
      const [start, end] = span;
      const width = end - start;
      if (end === this.size && start % (2 * floorPower(width)) === 0) return this.#tree.range.rootFrom(start);
      const isComplete = width === floorPower(width);
      if (isComplete) {
        const own = width < BLOCK ? (await this.#blockOf(start)).leaves : [];
        const leaves = own.slice(start % BLOCK, (start % BLOCK) + width).filter((leaf) => leaf !== undefined);
        if (leaves.length === width) return rootOf(leaves);
        // The store has each subtree of a block or more, and those of archived records that later proofs need.
        const [stored] = await this.#stored([span]);
        if (stored || leaves.length === 0) return stored ?? MISSING;
      }
      const middle = start + floorPower(width - 1);
      return rootOf([await this.hashOf([start, middle]), await this.hashOf([middle, end])]);
    });
  }

  async #stored(spans: readonly Span[]): Promise<(Buffer | undefined)[]> {
    const ids = spans.map(subtreeId);
    const rows = ids.length > 0 ? await this.tenant.rows(...ids.map((id) => byId('subtrees', id))) : [];
    const hashes = new Map(rows.map(({ id, hash }) => [id, hash]));
    return ids
      .map((id) => this.#tree.unstored.get(id) ?? hashes.get(id))
      .map((hash) => (hash === undefined ? undefined : Buffer.from(hash, 'base64')));
  }

  #blockOf(seq: number): Promise<Block> {
    const from = seq - (seq % BLOCK);
    return getOrInsert(this.#blocks, String(from), async () => {
      const leaves: Buffer[] = [];
      const pages: string[][] = [];
      for await (const { lines } of readLines(this.tenant, { from, end: Math.min(from + BLOCK, this.size) })) {
        const page: string[] = [];
        for (const line of lines) {
          const place = seqOf(line) - from;
          if (!(place >= 0 && place < BLOCK)) throw this.changed(from);
          [leaves[place], page[place]] = [leafOf(line), line];
        }
        if (lines.length > 0) pages.push(pages.length === 0 ? page : []);
      }
      return { leaves, lines: pages.length === 1 ? pages[0] : undefined };
    });
  }
}
