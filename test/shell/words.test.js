import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shellProject } from './project.js';

const PIECES = [
  ...['a', 'src/', '.js', '.', '-', ',', '=', 'é', '\\ ', '\\*', '\\{', '\\\\', '\\$A', '\\\n', '/'],
  ...["''", '""', "'a b'", "'*'", '"{a,b}"', '"\\"\\a"', "$'\\x41\\t'", '"~"'],
  ...[
    '${A}',
    '"$A"',
    '${B}',
    '"${B}"',
    '${E}',
    '"$E"',
    '${G}',
    '"$G"',
    '${A%.*}',
    '${A##*/}',
    '${A/.js/.ts}',
    '${B// /-}',
    '${E:-z}',
    '"${L[@]}"',
    '${HOME}',
  ],
  ...['$(echo x y)', '"$(echo "x  y")"', '`echo z`', '$(basename a/b.c .c)'],
  ...['{a,b}', '{,x}', '{1..3}', '{08..10}', '{c..a}', '{a,{b,"c d"}}', '{a}', '{}', '{${E},x}'],
  ...['*', '?', '[a-c]', '[!a]', '[[:upper:]]', '.e*', '*/'],
];

const SET = `A=src/a.js; B=' p  q '; E=; G='src/*.js'; L=(1 '2 3');`;

test('words become the arguments that bash makes of them', async () => {
  const { root, read } = await shellProject();
  const word = fc
    .tuple(fc.constantFrom('', '', '', '~/'), fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 4 }))
    .map(([start, pieces]) => start + pieces.join(''))
    // The system's folders are large and change, `**` is read as zsh reads it, and old versions of bash find `..` by `.?`.
    .filter((text) => !/^[^a-z~]*\/|\*\*|\.["']*[?*[]|\.\./.test(text.replace(/\{\w+\.\.\w+\}|\$\{A%\.\*\}/g, 'a')));
  const words = fc.sample(word, { seed: 15, numRuns: 1500 });
  const script = `${SET} ${words.map((each) => `printf '%s\\0' : ${each} :; printf '\\1'`).join('\n')}`;
  const printed = execFileSync('bash', {
    cwd: root,
    input: script,
    encoding: 'utf8',
    env: { ...process.env, LC_ALL: 'C.UTF-8' },
  });
  const expected = printed.split('\x01').map((line) => line.split('\0').slice(1, -2));
  // A step keeps the exact words, and what follows ssh's host means nothing here.
  const wrong = words.flatMap((each, index) => {
    const found = read(`${SET} ssh example.com : ${each} :`).steps[0]?.words.slice(3, -1);
    return JSON.stringify(found) === JSON.stringify(expected[index]) ? [] : [{ each, found, bash: expected[index] }];
  });
  expect(wrong.slice(0, 12)).toEqual([]);
}, 60_000);
