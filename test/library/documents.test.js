import { expect, test } from 'vitest';
import { textSource } from '../../src/base/document.ts';

const read = (text, file = 'policy.yaml') => textSource(text, file, 'GRANT_INVALID');

test('a lone CR ends a line, and so ends a comment', () => {
  const source = read('default: allow\n# note\rrules:\r  - name: a\r');
  expect(source.value).toEqual({ default: 'allow', rules: [{ name: 'a' }] });
  expect(source.locate(['rules', 0, 'name'])).toBe('policy.yaml:4');
});

test.each([
  ['policy.yaml', 'a: 1\ndefault:\u00a0allow\nrules: []\n', /:2: .*non-breaking space/],
  ['policy.yaml', 'rules:\n\u00a0\u00a0- name: a\n', /:2: .*non-breaking space/],
  ['grant.json', '{\n"a":\u00a0"b"\n}', /:2: .*non-breaking space/],
  ['grant.json', '{\n  // note\n  "a": 1\n}', /:2: JSON has no comments/],
  ['grant.json', '{\n  "a": 1 // note\n}', /:2: JSON has no comments/],
  ['grant.json', '/* note */\n{ "a": 1 }', /:1: JSON has no comments/],
])('a slip in %s is named: %j', (file, text, cause) => {
  expect(() => read(text, file)).toThrow(cause);
});

test('the same characters are kept where they are meant', () => {
  expect(read('a: 5\u00a0000\nb: "\u00a0"\nc: /**\n').value).toEqual({ a: '5\u00a0000', b: '\u00a0', c: '/**' });
  expect(read('{ "a": " // b" }', 'grant.json').value).toEqual({ a: ' // b' });
});
