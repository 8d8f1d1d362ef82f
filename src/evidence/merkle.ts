/** The Merkle tree of RFC 9162, section 2.1, with SHA-256. Sizes can pass 32 bits, so nothing here shifts. */
import { hash } from 'node:crypto';

export const HASH_BYTES = 32;

const LEAF = Buffer.of(0);
const NODE = Buffer.of(1);

export const leafHash = (line: string | Buffer): Buffer =>
  hash('sha256', typeof line === 'string' ? `\0${line}` : Buffer.concat([LEAF, line]), 'buffer');

const nodeHash = (left: Buffer, right: Buffer): Buffer => hash('sha256', Buffer.concat([NODE, left, right]), 'buffer');

/** The leaves from `start` up to, but without, `end`. */
export type Span = readonly [start: number, end: number];

/** The largest power of two that is at most `count`. */
export function floorPower(count: number): number {
  let power = 1;
  while (power * 2 <= count) power *= 2;
  return power;
}

export function rootOf(leaves: readonly Buffer[], [start, end]: Span = [0, leaves.length]): Buffer {
  if (end === start) return hash('sha256', '', 'buffer');
  if (end - start === 1) return leaves[start] as Buffer;
  const middle = start + floorPower(end - start - 1);
  return nodeHash(rootOf(leaves, [start, middle]), rootOf(leaves, [middle, end]));
}

/** The subtrees whose hashes prove one leaf, from the leaf upward. */
export function pathOf(index: number, size: number): Span[] {
  const path: Span[] = [];
  for (let [start, end] = [0, size]; end - start > 1; ) {
    const middle = start + floorPower(end - start - 1);
    path.push(index < middle ? [middle, end] : [start, middle]);
    if (index < middle) end = middle;
    else start = middle;
  }
  return path.reverse();
}

export const proofIn = (leaves: readonly Buffer[], index: number): Buffer[] =>
  pathOf(index, leaves.length).map((span) => rootOf(leaves, span));

export interface Head {
  readonly size: number;
  readonly root: Buffer;
}

export function verifyInclusion(leaf: Buffer, index: number, proof: readonly Buffer[], { size, root }: Head): boolean {
  if (!(index >= 0 && index < size) || [leaf, ...proof].some(({ length }) => length !== HASH_BYTES)) return false;
  const path = pathOf(index, size);
  if (path.length !== proof.length) return false;
  const climb = (below: Buffer, sibling: Buffer, step: number) =>
    (path[step] as Span)[0] > index ? nodeHash(below, sibling) : nodeHash(sibling, below);
  return proof.reduce(climb, leaf).equals(root);
}

/** How many levels the largest complete subtree has that ends with the last of `size` leaves. */
function lastLevels(size: number): number {
  let levels = 0;
  for (let rest = size; rest % 2 === 0; rest /= 2) levels++;
  return levels;
}

/** The proof that a tree extends its first `size` leaves, made from the inclusion proof of the last of those. */
export function consistencyProof(size: number, leaf: Buffer, inclusion: readonly Buffer[]): Buffer[] {
  const levels = lastLevels(size);
  const subtree = inclusion.slice(0, levels).reduce((below, sibling) => nodeHash(sibling, below), leaf);
  return [...(size === 2 ** levels ? [] : [subtree]), ...inclusion.slice(levels)];
}

/** Whether `later` begins with the leaves of `earlier`. The empty tree has no such proof. */
export function verifyConsistency(earlier: Head, later: Head, proof: readonly Buffer[]): boolean {
  if (!(earlier.size > 0 && earlier.size <= later.size)) return false;
  if (earlier.size === later.size) return proof.length === 0 && earlier.root.equals(later.root);
  const levels = lastLevels(earlier.size);
  const [subtree, ...siblings] = earlier.size === 2 ** levels ? [earlier.root, ...proof] : proof;
  const path = pathOf(earlier.size - 1, later.size).slice(levels);
  if (!subtree || siblings.length !== path.length || proof.some(({ length }) => length !== HASH_BYTES)) return false;
  let [before, after] = [subtree, subtree];
  for (const [step, sibling] of siblings.entries()) {
    if ((path[step] as Span)[0] >= earlier.size) after = nodeHash(after, sibling);
    else [before, after] = [nodeHash(sibling, before), nodeHash(sibling, after)];
  }
  return before.equals(earlier.root) && after.equals(later.root);
}

/** A tree as the hashes of its largest complete subtrees, which is all that it takes to extend it. */
export class CompactRange {
  size: number;
  /** From left to right: one for each bit that is set in `size`. */
  readonly hashes: Buffer[];

  constructor(size = 0, hashes: readonly Buffer[] = []) {
    this.size = size;
    this.hashes = [...hashes];
  }

  /** Adds a leaf, and tells `completed` of each subtree that it fills. */
  append(leaf: Buffer, completed?: (span: Span, hash: Buffer) => void): void {
    let node = leaf;
    this.size++;
    for (let width = 2; this.size % width === 0; width *= 2) {
      node = nodeHash(this.hashes.pop() as Buffer, node);
      completed?.([this.size - width, this.size], node);
    }
    this.hashes.push(node);
  }

  /** The hash of the subtree on the right edge that begins at `start`. From 0, that is the root. */
  rootFrom(start: number): Buffer {
    if (this.size === 0) return rootOf([]);
    const edge = this.hashes.slice(-bitsIn(this.size - start));
    return edge.reduceRight((right, left) => nodeHash(left, right));
  }

  /** Whether this is the range of the tree with that head. */
  matches({ size, root }: Head): boolean {
    const isWhole = this.hashes.length === bitsIn(size) && this.hashes.every(({ length }) => length === HASH_BYTES);
    return this.size === size && isWhole && this.rootFrom(0).equals(root);
  }
}

const bitsIn = (count: number): number => count.toString(2).replaceAll('0', '').length;
