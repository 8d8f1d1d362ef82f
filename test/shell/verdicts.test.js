import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { shellProject } from './project.js';

const folder = new URL('./verdicts/', import.meta.url);

/** A line such as `== pass ask` gives the verdicts, confined and with hooks alone, of the commands below it. `⏎` is a line's end. */
function rowsOf(file) {
  let verdicts;
  return readFileSync(new URL(file, folder), 'utf8')
    .split('\n')
    .flatMap((line) => {
      if (line.startsWith('== ')) verdicts = line.slice(3);
      return /^(== |# |$)/.test(line) ? [] : [[line.replaceAll('⏎', '\n'), verdicts]];
    });
}

async function wrongOf({ verdict }, rows) {
  const wrong = [];
  for (const [command, expected] of rows) {
    const found = `${await verdict(command, true)} ${await verdict(command, false)}`;
    if (found !== expected) wrong.push(`${command}: ${found}, not ${expected}`);
  }
  return wrong;
}

test.each(readdirSync(folder))('the commands of %s have their verdicts', { timeout: 120_000 }, async (file) => {
  const rows = rowsOf(file);
  expect(rows.length).toBeGreaterThan(20);
  expect(await wrongOf(await shellProject(), rows)).toEqual([]);
});

test("in a project without secrets, only what could print or copy Procura's key asks", async () => {
  const rows = [
    ...[
      'grep -r TODO .',
      'grep -rn "def main" .',
      'grep -rE "foo|bar_baz" .',
      'grep -rl . .',
      'rg --hidden TODO',
      'cat $FILE',
      'find . -name "*.js" | xargs grep x',
    ].map((command) => [command, 'pass pass']),
    ...[
      'grep -r secret .',
      'grep -r . .',
      'grep -rv TODO .',
      'grep -rE "TODO|[a-z]{40}" .',
      'grep -ri PROCURA',
      'grep -r "x\\?" .',
      'rg -uu ""',
      'cp -r . /tmp/copy-of-it',
      'find . -type f -exec cat {} +',
    ].map((command) => [command, 'pass ask']),
  ];
  expect(await wrongOf(await shellProject({ files: {} }), rows)).toEqual([]);
});

test('git does not print a secret that was committed', async () => {
  const project = await shellProject({ committed: { 'api/prod.env': 'A=1\n' } });
  const rows = [
    ...['git show', 'git log -p', 'git grep A', 'git archive HEAD', 'cat $(git ls-files)', 'rg A api'].map(
      (command) => [command, 'pass ask'],
    ),
    ...[
      'git diff',
      'git show --stat',
      'git log -p -- src',
      'git grep A -- "*.js"',
      'git show HEAD:src/a.js',
      'cat $(git ls-files src)',
    ].map((command) => [command, 'pass pass']),
  ];
  expect(await wrongOf(project, rows)).toEqual([]);
  project.write({ 'api/prod.env': 'A=2\n' });
  expect(await project.verdict('git diff', false)).toBe('ask');
});

test('what reverts a clean project passes, and a stash is work', async () => {
  const project = await shellProject();
  project.git('stash', '-q');
  const rows = [
    ...['git reset --hard', 'git checkout .', 'git restore .', 'git checkout -f merged', 'git stash pop'].map(
      (command) => [command, 'pass pass'],
    ),
    ...['git stash drop', 'git stash clear'].map((command) => [command, 'ask ask']),
  ];
  expect(await wrongOf(project, rows)).toEqual([]);
});

test('an exception allows that command alone, and a rule can name any program', async () => {
  const rules = [
    { name: 'tests', commands: ['npm test'], effect: 'allow' },
    { name: 'never', commands: ['git push --force', 'sleep', 'npx'], effect: 'deny' },
  ];
  const rows = [
    ...['npm test', 'CI=1 timeout 90 npm test -- -t x 2>&1 | tail', 'bash -lc "npm test"'].map((command) => [
      command,
      'pass pass',
    ]),
    ...['npm test; npm run build', 'NODE_OPTIONS="-r ./x.js" npm test', 'sudo npm test', './npm test'].map(
      (command) => [command, 'pass ask'],
    ),
    ...['npm test > ~/.bashrc', 'npm test $(git push)'].map((command) => [command, 'ask ask']),
    ...[
      'npm test; cat .env',
      'npm test .env',
      'env A=1 /usr/bin/git -C api push origin main --force',
      'ls; sleep 1',
      'npx cat a',
    ].map((command) => [command, 'deny deny']),
  ];
  expect(await wrongOf(await shellProject({ rules }), rows)).toEqual([]);
});
