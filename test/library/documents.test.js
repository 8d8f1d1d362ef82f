import { expect, test } from 'vitest';
import { grantSource } from '../../src/engine/admin/draft.ts';
import { textSource } from '../../src/util/document.ts';
import { project } from '../support/project.js';

const read = (text, file = 'policy.yaml') => textSource(text, file, 'GRANT_INVALID');

test('a lone CR ends a line, and so ends a comment', () => {
  const source = read('default: allow\n# note\rrules:\r  - name: a\r');
  expect(source.value).toEqual({ default: 'allow', rules: [{ name: 'a' }] });
  expect(source.locate(['rules', 0, 'name'])).toBe('policy.yaml:4');
});

test.each([
  ['policy.yaml', 'a: 1\ndefault:\u00a0allow\nrules: []\n', /:2: .*non-breaking space/],
  ['policy.yaml', 'rules:\n\u00a0\u00a0- name: a\n', /:2: .*non-breaking space/],
  ['policy.yaml', '```yaml\ndefault: allow\n```\n', /:1: .*Markdown/],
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

const lines = (length, line) => Array.from({ length }, (_, index) => `${line(index)}\n`).join('');

test.each([
  [`- &a0 []\n${lines(60, (n) => `- &a${n + 1} [*a${n}, *a${n}]`)}`, /aliases stand for more than 4 MiB/],
  [`- &a0 {}\n${lines(60, (n) => `- &a${n + 1} { <<: [*a${n}, *a${n}] }`)}`, /aliases stand for more than 4 MiB/],
  [lines(5001, (n) => `- [&a${n} x, *a${n}]`), /:5001: .*more than 10000 anchors and aliases/],
  ['a: 1\nb: &b [*b]', /:2: the alias \*b is inside its own anchor/],
  [`${'['.repeat(257)}${']'.repeat(257)}`, /nested more than 256 deep/],
  [`${'['.repeat(5000)}${']'.repeat(5000)}`, /nested more than 256 deep/],
  [`- &a0 []\n${lines(300, (n) => `- &a${n + 1} [*a${n}]`)}`, /nested more than 256 deep/],
  ['a: 1\nb: {{ name }}', /:2: a key must be text/],
  ['a: 1\n!!binary G1sySg==: 2', /:2: a key must be text/],
  [`${'- '.repeat(20_000)}a\nb: 1`, /nested more than 256 deep/],
  ['1: a\n"1": b', /:2: Map keys must be unique/],
  ['a:\n  b: 1\n  b: 2', /:3: Map keys must be unique/],
])('a document past a bound is refused with the cause (%#)', (text, cause) => {
  expect(() => read(text)).toThrow(cause);
});

test('a document may use one anchor often, and merge twice', () => {
  const text = `- &a { a: 1 }\n- &b { b: 1 }\n${lines(500, () => '- { <<: *a, <<: *b }')}`;
  expect(read(text).value.slice(2)).toEqual(Array(500).fill({ a: 1, b: 1 }));
});

test('a grant is refused for its size before it is parsed, and for its depth before it is checked', () => {
  expect(() => grantSource(project().write('grant.yaml', ']\n'.repeat(600_000)))).toThrow(/larger than 1 MiB/);
  const metadata = JSON.parse(`${'{"a":'.repeat(2000)}1${'}'.repeat(2000)}`);
  expect(() => grantSource({ metadata })).toThrow(/nested more than 256 deep/);
});
