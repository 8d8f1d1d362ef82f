import fc from 'fast-check';
import { expect, test } from 'vitest';
import { erased, lineOf } from '../../src/core/records/line.ts';

const tricky = fc.constantFrom('salt', 'noteSalt', 'erased', ',"salt":"', '","noteSalt":"', '\\', '"}', '\ud800', 'a');
const members = fc.dictionary(tricky, fc.oneof(tricky, fc.dictionary(tricky, tricky)));

test('whatever an agent names or sends, erasing takes its data and nothing else, and keeps the leaf', () => {
  const property = fc.property(members, members, tricky, tricky, (standings, args, actor, note) => {
    const lasting = { type: 'approval.approved', standings, actor };
    const line = lineOf('acme', '"seq":7', { args, note, ...lasting, digest: 'd' });
    const [head, hash] = [{ v: 2, tenant: 'acme', seq: 7, ...lasting }, expect.stringMatching(/^sha256:/)];
    const data = { salt: expect.any(String), args, digest: 'd' };
    expect(JSON.parse(line)).toEqual({ ...head, noteSalt: expect.any(String), note, ...data });
    expect(JSON.parse(erased(line, 'note'))).toEqual({ ...head, noteErased: hash, ...data });
    expect(JSON.parse(erased(line))).toEqual({ ...head, noteErased: hash, erased: hash });
    expect([erased(erased(line)), erased(erased(line, 'note'))]).toEqual([erased(line), erased(line)]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('the same values never leave the same digest', () => {
  const left = () => erased(lineOf('acme', '"seq":7', { type: 'decision', args: { pin: 1 } }));
  expect(left()).not.toBe(left());
});
