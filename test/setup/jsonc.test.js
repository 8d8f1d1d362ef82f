import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkedTree, parsed, put } from '../../src/cli/setup/jsonc.ts';

const gap = fc.constantFrom('', ' ', '\n  ', '\r\n\t', ' /* note, } */ ', ' // note, }\n', ' // note\u2028,\u00a0\n');
const key = fc.constantFrom('a', 'b', 'c', 'd');
const member = fc.tuple(key, gap, gap, gap, gap).map(([name, ...gaps]) => ({
  name,
  text: `${gaps[0]}"${name}":${gaps[1]}[${gaps[2]}1]${gaps[3]}`,
}));
const object = fc
  .tuple(fc.uniqueArray(member, { selector: ({ name }) => name, minLength: 1 }), fc.boolean(), gap)
  .map(([members, trails, last]) => `{${members.map(({ text }) => text).join(',')}${trails ? ',' : ''}${last}}`);

test('setting or removing a member changes that member alone, and keeps every comment', () => {
  const property = fc.property(object, key, fc.constantFrom('2', undefined), (text, name, source) => {
    const changed = put(text, [name], source);
    checkedTree('changed', changed);
    expect({ ...parsed(changed) }).toEqual({ ...parsed(text), [name]: source && 2 });
    expect(changed.split('note').length).toBe(text.split('note').length);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
