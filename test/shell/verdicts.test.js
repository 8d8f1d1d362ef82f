import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SECRET, shellProject } from './project.js';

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

const having = (verdicts, ...commands) => commands.map((command) => [command, verdicts]);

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
    ...having(
      'pass pass',
      'grep -r TODO .',
      'grep -rn "def main" .',
      'grep -rE "foo|bar_baz" .',
      'grep -rl . .',
      'rg --hidden TODO',
      'find . -name "*.js" | xargs grep x',
    ),
    ...having(
      'pass ask',
      'grep -r secret .',
      'grep -r . .',
      'grep -rv TODO .',
      'grep -rE "TODO|[a-z]{40}" .',
      'grep -ri PROCURA',
      'grep -r "x\\?" .',
      'rg -uu ""',
      'cp -r . /tmp/copy-of-it',
      'find . -type f -exec cat {} +',
    ),
  ];
  expect(await wrongOf(await shellProject({ files: {} }), rows)).toEqual([]);
});

test('git does not print a secret that was committed, which no sandbox hides', async () => {
  const project = await shellProject({ committed: { 'api/prod.env': 'A=1\n' } });
  const blob = String(project.git('rev-parse', 'HEAD:api/prod.env')).trim();
  const rows = [
    ...having(
      'ask ask',
      'git show',
      'git log -p',
      'git log -p -1',
      'git grep A HEAD',
      'git archive HEAD',
      'git reflog -p',
      'git stash list -p',
      'git status -v',
      `git show ${blob}`,
      `git cat-file -p ${blob}`,
    ),
    ...having('pass ask', 'git grep A', 'cat $(git ls-files)', 'rg A api', 'grep -r A $(ls)'),
    ...having(
      'pass pass',
      'git diff',
      'git show --stat',
      'git log -p -- src',
      'git grep A -- "*.js"',
      'git show unmerged',
      'git show HEAD:src/a.js',
      'cat $(git ls-files src)',
    ),
  ];
  expect(await wrongOf(project, rows)).toEqual([]);
  project.write({ 'api/prod.env': 'A=2\n' });
  expect(await project.verdict('git diff', false)).toBe('ask');
});

test('git does not put other rules in force unasked', async () => {
  const project = await shellProject();
  project.git('commit', '-qam', 'Edit');
  project.git('checkout', '-qb', 'lawless');
  project.git('rm', '-q', '--cached', 'policy.yaml');
  project.git('commit', '-qm', 'Untrack the policy');
  project.git('checkout', '-qf', 'main');
  const rows = [
    ...having('ask ask', 'git switch lawless', 'git merge lawless', 'git reset --hard lawless'),
    ...having('deny deny', 'git checkout lawless -- policy.yaml'),
    ...having('pass pass', 'git switch merged', 'git stash -u'),
  ];
  expect(await wrongOf(project, rows)).toEqual([]);
});

test('two branches do not vouch for each other, and a file is no subcommand', async () => {
  const project = await shellProject({ committed: { switch: 'a\n' }, files: { switch: 'b\n' } });
  project.git('branch', 'backup', 'unmerged');
  const rows = [
    ...having('pass pass', 'git branch -D backup', 'git branch -D merged backup', 'git switch merged'),
    ...having('ask ask', 'git branch -D unmerged backup', 'git branch -D backup && git branch -D unmerged'),
    ...having('ask ask', 'git checkout -- switch'),
  ];
  expect(await wrongOf(project, rows)).toEqual([]);
});

test('a write through a link is judged where it arrives', async () => {
  const project = await shellProject();
  symlinkSync('package.json', join(project.root, 'manifest'));
  symlinkSync('loop', join(project.root, 'loop'));
  symlinkSync('../pets.txt', join(project.root, 'web/package.json'));
  const rows = having('ask ask', "echo '{}' >> manifest", 'echo x >> loop', 'echo x >> web/package.json');
  expect(await wrongOf(project, rows)).toEqual([]);
});

test('what a secret holds sways no verdict', async () => {
  const rows = [SECRET, 'something-else'].map((text) => [`grep -rl ${text} . | xargs sed -i s/a/b/`, 'pass ask']);
  expect(await wrongOf(await shellProject(), rows)).toEqual([]);
});

test('what reverts a clean project passes, and a stash is work', async () => {
  const project = await shellProject();
  project.git('stash', '-q');
  const rows = [
    ...having(
      'pass pass',
      'git reset --hard',
      'git checkout .',
      'git restore .',
      'git checkout -f merged',
      'git stash pop',
    ),
    ...having('ask ask', 'git stash drop', 'git stash clear'),
  ];
  expect(await wrongOf(project, rows)).toEqual([]);
});

test('an exception allows that command alone, and a rule can name any program', async () => {
  const rules = [
    { name: 'tests', commands: ['npm test'], effect: 'allow' },
    { name: 'never', commands: ['git push --force', 'sleep', 'npx'], effect: 'deny' },
  ];
  const rows = [
    ...having('pass pass', 'npm test', 'CI=1 timeout 90 npm test -- -t x 2>&1 | tail', 'bash -lc "npm test"'),
    ...having(
      'pass ask',
      'npm test; npm run build',
      'NODE_OPTIONS="-r ./x.js" npm test',
      'sudo npm test',
      './npm test',
    ),
    ...having('ask ask', 'npm test > ~/.bashrc', 'npm test $(git push)', 'git push -u origin main'),
    ...having(
      'deny deny',
      'npm test; cat .env',
      'npm test .env',
      'env A=1 /usr/bin/git -C api push origin main --force',
      'git push -uf origin main',
      'git push origin +main',
      'git push --forc',
      'ls; sleep 1',
      'npx cat a',
    ),
  ];
  expect(await wrongOf(await shellProject({ rules }), rows)).toEqual([]);
});
