import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as merkle from '../../src/evidence/merkle.ts';

const vectors = process.env.PROCURA_VECTORS;
const bytes = (text) => Buffer.from(text ?? '', 'base64');

const VERIFIERS = {
  inclusion: ({ leafHash, leafIdx, treeSize, root }, proof) =>
    merkle.verifyInclusion(bytes(leafHash), leafIdx, proof, { size: treeSize, root: bytes(root) }),
  consistency: ({ size1, size2, root1, root2 }, proof) =>
    merkle.verifyConsistency({ size: size1, root: bytes(root1) }, { size: size2, root: bytes(root2) }, proof),
};

test.skipIf(!vectors).for(Object.keys(VERIFIERS))('the published %s vectors pass', (kind) => {
  const folder = join(vectors, 'merkle', kind);
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.json'));
  const wrong = files.filter((name) => {
    const vector = JSON.parse(readFileSync(join(folder, name), 'utf8'));
    return VERIFIERS[kind](vector, (vector.proof ?? []).map(bytes)) === vector.wantErr;
  });
  expect(files.length).toBeGreaterThan(90);
  expect(wrong).toEqual([]);
});

test('in every small tree, the compact range and each proof agree with the recursive definition', () => {
  const leaves = [];
  const heads = [];
  const range = new merkle.CompactRange();
  for (let size = 1; size <= 34; size++) {
    leaves.push(merkle.leafHash(`line ${size}`));
    range.append(leaves.at(-1), (span, hash) => expect(hash).toEqual(merkle.rootOf(leaves, span)));
    const head = { size, root: merkle.rootOf(leaves) };
    expect(range.matches(head)).toBe(true);
    for (const [index, earlier] of heads.entries()) {
      const proof = merkle.proofIn(leaves, index);
      const consistency = merkle.consistencyProof(earlier.size, leaves[index], proof);
      expect(merkle.verifyInclusion(leaves[index], index, proof, head)).toBe(true);
      expect(merkle.verifyConsistency(earlier, head, consistency)).toBe(true);
      expect(merkle.verifyConsistency({ ...earlier, root: head.root }, head, consistency)).toBe(false);
    }
    heads.push(head);
  }
});
