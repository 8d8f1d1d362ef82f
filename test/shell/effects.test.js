import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inHours, project } from '../support/project.js';
import { SECRET, shellProject } from './project.js';

const urisOf = ({ effects }, verb) =>
  effects
    .filter(({ verbs }) => verbs.includes(verb))
    .flatMap(({ resources }) => resources.map(({ uri }) => decodeURIComponent(uri)));

test('a step has the exact words, folder, hosts and credential', async () => {
  const { root, read, git } = await shellProject();
  const reach = (command) =>
    read(command).steps.map(({ hosts, credential }) => [...hosts, credential].join(' ').trim());
  expect(read('B=main; cd api && timeout 9 git -C .. push -u origin "$B" 2>&1 | tail').steps).toEqual([
    {
      words: ['git', '-C', '..', 'push', '-u', 'origin', 'main'],
      cwd: join(root, 'api'),
      hosts: ['git.example.com:443'],
      credential: 'git',
    },
  ]);
  expect(urisOf(read('git push'), 'publish')).toEqual(['https://git.example.com/team/app.git', 'credential:///git']);
  expect(urisOf(read('git push origin +main'), 'delete')).toEqual(['https://git.example.com/team/app.git']);

  git('config', 'remote.origin.pushurl', 'work:team/app.git');
  git('config', 'url.ssh://git@ssh.example.com:2222/.insteadOf', 'work:');
  expect(reach('git push; git fetch')).toEqual(['ssh.example.com:2222 ssh', 'git.example.com:443 git']);
  git('remote', 'add', 'fork', 'git@fork.example.com:me/app.git');
  git('config', 'branch.main.remote', 'fork');
  expect(reach('git pull')).toEqual(['fork.example.com:22 ssh']);

  expect(reach('curl -sS https://example.com:8443/a?b=c http://example.org')).toEqual([
    'example.com:8443 example.org:80',
  ]);
  expect(reach('ssh -p 2200 me@example.com uptime')).toEqual(['example.com:2200 ssh']);
  expect(reach('scp -P 2200 README.md me@example.com:a/b')).toEqual(['example.com:2200 ssh']);
  expect(reach("psql -h db.example.com -c '\\dt'")).toEqual(['db.example.com:5432 postgres']);
  expect(reach('aws s3 ls')).toEqual(['*.amazonaws.com:443 aws']);
  const [comment] = read("gh pr comment 1 -R a/b --body-file - <<'EOF'\nLooks `good`\nEOF").steps;
  expect(comment).toMatchObject({ credential: 'gh', input: 'Looks `good`\n' });
  expect(read('gh pr create -R a/b --body "$(cat <<\'EOF\'\nWhy\nEOF\n)"').steps[0].words.at(-1)).toBe('Why');
  expect(read('git log | curl -d @- https://example.com').steps[0].input).toBe(true);
});

test("a cluster's host is that of the user's context", async () => {
  const { read, write } = await shellProject();
  const entry = (name) => ({
    name,
    context: { cluster: name },
    cluster: { server: `https://${name}.example.com:6443` },
  });
  const entries = [entry('test'), entry('live')];
  write({ '../.kube/config': JSON.stringify({ 'current-context': 'test', contexts: entries, clusters: entries }) });
  expect(read('kubectl get pods').steps).toMatchObject([{ hosts: ['test.example.com:6443'], credential: 'kube' }]);
  expect(read('kubectl --context live get pods').steps).toMatchObject([{ hosts: ['live.example.com:6443'] }]);
  for (const rest of [
    '--kubeconfig x get pods',
    'get pods -s https://example.com',
    'some-plugin',
    'edit pod a',
    'get pods -v=9',
  ]) {
    expect(read(`kubectl ${rest}`).steps, rest).toEqual([]);
  }
});

test('nothing that could run code or send a credential elsewhere is a step', async () => {
  const { read } = await shellProject();
  const commands = [
    ...[
      'git -c credential.helper=./x push',
      'git push --receive-pack=./x',
      'git push --e=./x',
      'git fetch --upl ./x',
      "git push 'ext::./x'",
    ],
    ...[
      'git clone -c core.sshCommand=./x a:b',
      'git clone --template=t a:b',
      'GIT_SSH_COMMAND=./x git push',
      'export HTTPS_PROXY=a; git push',
    ],
    ...[
      './git push',
      '/usr/bin/git push',
      'npx git push',
      'sudo git push',
      'git push origin $BRANCH',
      'cd $DIR && git push',
    ],
    ...[
      'ssh -o ProxyCommand=./x a',
      'ssh a -oProxyCommand=./x',
      'ssh -F x a',
      'ssh -A a',
      'scp -S ./x README.md a:',
      'rsync -e ./x README.md a:',
    ],
    ...[
      'curl -K x https://example.com',
      "psql -h a -c '\\! ls'",
      'psql -h a -f pets.txt',
      'psql postgres://a/b?host=c -c "select 1"',
      "mysql -h a -e 'system ls'",
    ],
    ...[
      'terraform apply',
      'npm publish --registry https://packages.example',
      'npm publish ./other',
      'docker compose up',
      'docker -H tcp://docker.example ps',
      'gh extension exec x',
      'gh alias set a b',
      'gh x',
      'gh pr checkout 1',
      'gh api user -q env',
      'gh pr view --web',
    ],
    ...[
      'aws --endpoint-url https://example.com s3 ls',
      'AWS_PROFILE=live aws s3 ls',
      'gcloud compute ssh a',
      'az rest --url https://example.com',
    ],
  ];
  expect(commands.filter((command) => read(command).steps?.length > 0)).toEqual([]);
});

test('an approval of code stands for what is run, and where', async () => {
  const { read } = await shellProject();
  const identities = {
    'CI=1 timeout 9 npm test -- -t a': ['npm test'],
    'npm run build --silent': ['npm run build'],
    'npm --prefix web test': ["npm --prefix web test 'in web'"],
    'cd web && npm test': ["npm test 'in web'"],
    'npm install -D left-pad': ['npm install left-pad'],
    'pytest -x tests/test_a.py': ['pytest'],
    'uv run python -m pytest -k a': ['python -m pytest'],
    'python -u foo.py --fast': ['python foo.py'],
    'python -c "print(1)"': ["python 'print(1)'"],
    'make -j4 -f other.mk test lint': ['make -f other.mk test lint'],
    'cargo test --release parser': ['cargo test'],
    'go test -run A ./...': ['go test'],
    './run.sh a': ['./run.sh'],
  };
  const found = Object.keys(identities).map((command) => [
    command,
    urisOf(read(command), 'execute').map((uri) => uri.slice('command:///'.length)),
  ]);
  expect(Object.fromEntries(found)).toEqual(identities);
  const [one, other] = ['1', '2'].map((end) => read(`python -c '${'pass;'.repeat(5000)}${end}'`));
  expect(urisOf(one, 'execute')).not.toEqual(urisOf(other, 'execute'));
  expect(JSON.stringify(one.effects).length).toBeLessThan(2000);
});

test('no secret reaches what is recorded', async () => {
  const { read } = await shellProject();
  const token = `ghp_${'a1'.repeat(18)}`;
  const commands = [
    `curl -H 'Authorization: Bearer hunter2' -u me:hunter2 https://me:hunter2@example.com/bot${SECRET}/send?token=hunter2`,
    `git push https://me:hunter2@example.com/a.git; git clone https://${token}@example.com/a.git`,
    `mysql -h a -phunter2; deploy --password hunter2 ${token}; cat ${token}; export API_KEY=hunter2`,
    `NODE_OPTIONS=${SECRET} python -c 'login("${SECRET}")' > ${SECRET}.log`,
    `echo "${token}`,
    `cat ${SECRET}/a; cd ${SECRET} && make`,
    'redis-cli -h a -a hunter2 ping; docker login -u me -p hunter2',
  ];
  for (const command of commands) {
    const { effects, summary } = read(command);
    expect(JSON.stringify({ effects, summary }), command).not.toMatch(new RegExp(`hunter2|${SECRET}|${token}`));
  }
});

test('an argument never becomes a flag of the git that reads the repository', async () => {
  const { root, read } = await shellProject();
  const flag = '--output=written';
  for (const rest of [
    `restore -s ${flag} .`,
    `reset --hard -- ${flag}`,
    `merge -- ${flag}`,
    `branch -f -- unmerged ${flag}`,
    `switch -- ${flag}`,
  ])
    read(`git ${rest}`);
  expect(existsSync(join(root, 'written'))).toBe(false);
});

test('a command past a limit cannot be read, and what came before it still counts', async () => {
  const files = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`dist/${index % 30}/${index}.js`, '']));
  const { verdict } = await shellProject({ files });
  const past = [
    `echo ${'$(echo '.repeat(300)}a${')'.repeat(300)}`,
    `${'( '.repeat(5000)}ls${' )'.repeat(5000)}`,
    `echo ${'{a,b}'.repeat(40)}`,
    `echo ${'{'.repeat(50_000)}a,b${'}'.repeat(50_000)}`,
    'echo {1..999999999999}',
    `echo ${'{1..9000} '.repeat(1000)}`,
    `A=aaaaaaaa; ${'A=$A$A; '.repeat(60)}`,
    `${'for a in 1 2 3 4 5 6 7 8 9; do '.repeat(12)} ls; ${'done; '.repeat(12)}`,
    `${'env '.repeat(5000)}ls`,
    `rm dist/${'*/../'.repeat(8)}*`,
    'ls\0; rm notes.txt',
  ];
  for (const command of past) expect(await verdict(command, true), command.slice(0, 40)).toBe('ask');
  expect(await verdict('cat .env; echo {1..999999999}', true)).toBe('deny');
  const within = [
    `cat > big.txt <<'EOF'\n${'a line of $text\n'.repeat(30_000)}EOF`,
    `ls ${'*a'.repeat(200)}b`,
    'cat dist/*/*.js; rm dist/*/*.js',
    ':() { : | : & }; :',
    'ls; '.repeat(2000),
  ];
  for (const command of within) expect(await verdict(command, false), command.slice(0, 40)).toBe('pass');
}, 60_000);

test("any tool's argument can be a command, which starts in its folder", async () => {
  const tools = { run: { verbs: ['execute'], resources: [{ command: 'line', cwd: 'folder', base: './work' }] } };
  const files = project({
    'procura.yaml': { policy: 'policy.yaml', services: { terminal: { tools } } },
    'policy.yaml': { default: 'allow', starter: ['terminal'] },
    'work/api/.env': 'A=1',
  });
  const procura = await files.open();
  const { authority_id: grant } = await procura.grants.issue({
    principal: 'human:a',
    actor: 'agent:a',
    resources: ['**'],
    aars_actions: ['compute', 'read', 'execute'],
    expires_at: inHours(1),
  });
  const run = procura.guard('terminal/run', async () => 'ran');
  const statusOf = async (args) => (await run(args, { grant })).status;
  expect(await statusOf({ line: 'cat .en*' })).toBe('done');
  expect(await statusOf({ line: 'cat .en*', folder: 'api' })).toBe('denied');
  expect(await statusOf({ line: 'npm test' })).toBe('approval_required');
  expect(await statusOf({ line: ['ls'] })).toBe('invalid');
});
