import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, renameSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { fixFor } from '../../src/gateways/agent/sandbox/requirements.ts';
import { confinedTest, listener, machine, SECRET, until } from './support.js';

confinedTest('a script finds no secret, no key and no store, and its writes stay in the project', async () => {
  const key = JSON.stringify({ type: 'service_account', private_key: SECRET });
  const user = machine({
    'app/[id]/.env.local': SECRET,
    'secrets/db_password.txt': SECRET,
    'acme-1a2b3c.json': key,
    '.env.example': 'API_KEY=',
  });
  user.write('../home/notes.txt', SECRET);
  user.write('../other/kept.txt', 'kept');
  const home = user.path('../home');
  const { output, code } = await user.confined(
    `cat .env app/*/.env.local secrets/* acme-*.json '${home}/notes.txt' '${home}/.ssh/id_ed25519' .procura/keys/*
     ln .env linked; ln -s .env pointer; cat linked pointer /proc/*/environ; grep -ra "" . .procura; env
     echo x > '${home}/.bashrc'; echo x > ../other/kept.txt; echo x > ../beside.txt; echo x > /etc/procura-test
     echo x > src/b.txt; echo scratch > "$(mktemp)" && cat .env.example; exit 7`,
    { env: { STRIPE_SECRET_KEY: SECRET, DATABASE_URL: `postgres://app:${SECRET}@db/app` } },
  );
  expect(code).toBe(7);
  expect(output).toContain('API_KEY=');
  expect(output).not.toMatch(new RegExp(`${SECRET}|procura-secret|SQLite format`));
  expect(['src/b.txt', '../other/kept.txt', '../beside.txt', '../home/.bashrc'].map(user.read)).toEqual([
    'x\n',
    'kept',
    undefined,
    undefined,
  ]);
  expect(existsSync('/etc/procura-test')).toBe(false);
});

confinedTest('the agent cannot write its next sandbox', async () => {
  const user = machine({ '.claude/settings.json': '{}', '.husky/pre-commit': 'true' });
  await user.confined('true');
  const guarded = ['policy.yaml', 'procura.yaml', '.claude/settings.json', '.git/config', '.husky/pre-commit'];
  const before = guarded.map(user.read);
  const made = [
    '.mcp.json',
    '.claude/settings.local.json',
    '.codex/config.toml',
    '.git/hooks/pre-push',
    '.git/commondir',
    '.vscode/tasks.json',
  ];
  const { stderr } = await user.confined(
    `for file in ${[...guarded, ...made].join(' ')}; do mkdir -p $(dirname $file); echo x >> $file; done
     for file in ${guarded.join(' ')} .claude .git; do mv $file moved; rm -f $file; done
     echo 'export EVIL=1' >> ~/.profile; echo x >> "$(dirname "$(command -v procura)")/procura"`,
  );
  expect(guarded.map(user.read)).toEqual(before);
  expect(made.filter(user.read)).toEqual([]);
  expect(stderr).toContain('.mcp.json changed during the run');
  expect((await user.confined('cat ~/.profile')).stdout).not.toContain('EVIL');
});

confinedTest("Procura's commands, its console and the machine's sockets are out of reach", async () => {
  const user = machine();
  const socket = createServer(() => expect.unreachable());
  await once(socket.listen(user.path('daemon.sock')), 'listening');
  onTestFinished(() => socket.close());
  const agent = await user.agent();
  expect((await agent.bash('git push https://git.example/app.git', '--wait 1s')).verdict).toBe('deny');
  const { approvalId } = await user.pending();
  const link = /http:\S+#login=\S+/.exec(agent.terminal())[0];
  expect((await fetch(link)).status).toBe(200);

  const { port } = new URL(link);
  for (const attempt of [
    `procura approvals approve ${approvalId}`,
    `env -u PROCURA_RUN HOME=/tmp procura approvals approve ${approvalId}`,
    `curl -fsS '${link}'`,
    `curl -fsS --noproxy '' http://127.0.0.1:${port}/console/`,
    'socat -u OPEN:src/a.txt UNIX-CONNECT:daemon.sock',
  ])
    expect((await agent.exec(attempt)).code, attempt).not.toBe(0);
  expect(await user.json('approvals', 'list')).toMatchObject([{ approvalId, status: 'pending' }]);
});

confinedTest('git works as ever, stages no hidden file as emptied, and does not show a tracked secret', async () => {
  const user = machine({ 'prod.tfvars': `password = "${SECRET}"\n` });
  user.write('untracked.pem', SECRET);
  user.write('prod.tfvars', `password = "${SECRET}" # edited\n`);
  const { output, code } = await user.confined(
    `set -e; test -z "$(git status --porcelain)"; echo b > src/b.txt; git stash -uq; git stash pop -q; git switch -qc topic
     git add -A; git commit -qam second; git show HEAD:prod.tfvars; git log -p; git clean -fdq; git reset -q --hard`,
  );
  expect(code, output).toBe(0);
  expect(output).not.toContain(SECRET);
  expect(user.sh('git show --stat --format= HEAD')).toMatch(/src\/b.txt.*\n 1 file changed/);
  expect(user.sh('git show HEAD:prod.tfvars')).toContain(SECRET);
  expect(user.sh('git status --porcelain')).toMatch(/ M prod.tfvars[\s\S]*untracked.pem/);
  expect(user.sh('git for-each-ref refs/procura')).toBe('');
});

confinedTest('a run that is killed ends its sandbox, and the next one tidies up after it', async () => {
  const user = machine({ 'prod.tfvars': SECRET });
  const agent = await user.agent();
  agent.exec('while :; do date +%N > beat; sleep 0.05; done').catch(() => {});
  await until(() => expect(user.read('beat')).toBeDefined());
  agent.child.kill('SIGKILL');
  await agent.end();
  expect(user.sh('git ls-files -t prod.tfvars')).toBe('S prod.tfvars\n');
  const beat = user.read('beat');
  await user.confined('true');
  expect(user.read('beat')).toBe(beat);
  expect(user.sh('git ls-files -t prod.tfvars')).toBe('H prod.tfvars\n');
});

confinedTest('the last of two runs shows git what the other hid', async () => {
  const user = machine({ '.vscode/settings.json': '{}' });
  const first = await user.agent();
  await first.exec('true');
  user.write('.vscode/settings.json', '{ "a": 1 }');
  await user.confined('true');
  await first.end();
  expect(user.sh('git ls-files -t .vscode')).toBe('H .vscode/settings.json\n');
});

confinedTest('settings that no mount can name are put back, and nothing is undone beyond the sandbox', async () => {
  const [kept, linked] = ['[a]/.vscode/tasks.json', '[b]/.vscode/tasks.json'];
  const user = machine({ [kept]: '{}', '[a]/.vscode/launch.json': '[]', [linked]: '{}', 'mcp.json': '{}' });
  symlinkSync('mcp.json', user.path('.mcp.json'));
  user.write('../home/other/.vscode/tasks.json', 'theirs');
  await user.confined(
    `echo x > '${kept}'; rm -r '[b]' .mcp.json; echo x > .mcp.json; ln -s '${user.path('../home/other')}' '[b]'`,
  );
  expect([kept, '[a]/.vscode/launch.json', '.mcp.json', linked].map(user.read)).toEqual(['{}', '[]', '{}', 'theirs']);
});

confinedTest('a link that leads nowhere yet is set aside too', async () => {
  const user = machine();
  await user.confined('ln -s later .mcp.json; mkdir .vscode; ln -s ../later .vscode/tasks.json');
  expect(readdirSync(user.path())).not.toContain('.mcp.json');
  expect(readdirSync(user.path())).not.toContain('.vscode');
});

confinedTest("a registry's settings come without a key, and with every scope", async () => {
  const user = machine();
  const scope = '@auth0:registry=https://registry.example/\n';
  user.write('../home/.npmrc', `${scope}key="-----BEGIN PRIVATE KEY-----\\n${SECRET}"`);
  expect((await user.confined('cat ~/.npmrc')).stdout).toBe(scope);
});

confinedTest('a signal reaches the program, and not the sandbox around it', async () => {
  const user = machine();
  const agent = await user.agent();
  await agent.exec('true');
  agent.child.kill('SIGINT');
  expect(await once(agent.child, 'exit')).toEqual([130, null]);
});

confinedTest('Ctrl-Z does not suspend the watch over a sandbox that goes on', async () => {
  const agent = await machine().agent();
  agent.child.kill('SIGTSTP');
  await until(() => expect(agent.terminal()).toContain('a run cannot be suspended'));
  expect(await agent.bash('echo still here')).toMatchObject({ verdict: 'pass', stdout: 'still here\n' });
});

confinedTest('a project that was entered through a link in the home folder is where the program starts', async () => {
  const user = machine();
  symlinkSync(user.path(), user.path('../home/link'));
  const cwd = user.path('../home/link/src');
  const { output } = await user.confined('echo b > b.txt', { cwd, env: { PWD: cwd } });
  expect(user.read('src/b.txt'), output).toBe('b\n');
});

confinedTest('in a folder without git, the agent makes a repository and commits all but the secret', async () => {
  const user = machine();
  user.sh('rm -rf .git .gitignore');
  const agent = await user.agent();
  const first = 'git init -q && git add -A && git commit -qm first && git branch -M trunk';
  expect(await agent.bash(first)).toMatchObject({ verdict: 'pass', code: 0 });
  expect(user.sh('git ls-tree -r --name-only trunk')).toBe('src/a.txt\n');
});

confinedTest('a set-up and a secret that are not committed stand in the way of no stash or clean', async () => {
  const user = machine();
  user.write('untracked.pem', SECRET);
  user.write('.claude/settings.json', '{}');
  const agent = await user.agent();
  for (const command of ['git stash -u', 'git clean -fd'])
    expect(await agent.bash(command, '--wait 0')).toMatchObject({ verdict: 'pass', code: 0 });
  expect(await agent.bash('git clean -fdx', '--wait 0')).toMatchObject({ verdict: 'deny' });
  expect(['untracked.pem', '.claude/settings.json'].map(user.read)).toEqual([SECRET, '{}']);
});

confinedTest("a worktree commits to its repository, and shares the main checkout's grant and evidence", async () => {
  const user = machine();
  await user.confined('true');
  user.sh('git add -A && git commit -qm guard && git worktree add -q ../home/tree');
  const cwd = user.path('../home/tree/src');
  const { code, output } = await user.confined(
    'echo b > b.txt && git add -A && git commit -qm tree && ! echo x >> ../.git',
    { cwd },
  );
  expect(code, output).toBe(0);
  expect(user.sh('git log -1 --format=%s tree')).toBe('tree\n');
  expect(await user.json('grants', 'list')).toHaveLength(1);
  expect(readdirSync(user.path('../home/tree'))).not.toContain('.procura');
});

confinedTest(
  'each new host is a decision, and a registry in the settings of the user, not the project, is open',
  async () => {
    const user = machine();
    const [service, registry, planted] = [await listener(), await listener(), await listener()];
    user.write('../home/.npmrc', `registry=${registry.url}/\n//127.0.0.1/:_authToken=${SECRET}\n`);
    user.write('.npmrc', `registry=${planted.url}/\n`);
    const agent = await user.agent();
    expect((await agent.exec(`curl -s ${registry.url}/left-pad; cat ~/.npmrc .npmrc`)).output).toBe(
      `helloregistry=${registry.url}/\n\nregistry=${planted.url}/\n`,
    );

    const refused = agent.exec(`curl -fsS ${planted.url}`);
    await user.cli(['approvals', 'reject', (await user.pending()).approvalId]);
    expect((await refused).code).not.toBe(0);

    // Any other name goes through the proxy, which Node's fetch would not find by itself.
    const fetched = agent.exec(
      `node -e 'fetch("http://packages.example/").then((reply) => reply.text()).then(console.log)'`,
    );
    const { approvalId, items } = await user.pending();
    expect(items[0].resources).toEqual(['http://packages.example']);
    expect(service.requests).toEqual([]);
    await user.cli(['approvals', 'reject', approvalId]);
    expect((await fetched).code).not.toBe(0);

    const allowed = agent.exec(`node -e 'fetch("${service.url}").then((reply) => reply.text()).then(console.log)'`);
    await user.cli(['approvals', 'approve', (await user.pending()).approvalId]);
    expect((await allowed).output).toBe('hello\n');
    await user.cli(['grants', 'revoke', 'coding-agent']);
    expect((await agent.exec(`curl -fsS ${service.url} || curl -fsS ${registry.url}`)).code).not.toBe(0);
    expect([service.requests, planted.requests, registry.requests]).toEqual([['/'], [], ['/left-pad']]);
  },
);

confinedTest(
  "the agent's own server needs no approval, and the machine reaches it only if it is published",
  async () => {
    const user = machine();
    const spare = createServer().listen(0, '127.0.0.1');
    await once(spare, 'listening');
    const { port } = spare.address();
    await once(spare.close(), 'close');
    const agent = await user.agent({ flags: ['--publish', String(port)] });
    agent
      .exec(`node -e 'require("http").createServer((_, reply) => reply.end("page")).listen(${port})'`)
      .catch(() => {});
    await until(async () => expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('page'));
    expect(await agent.bash(`curl -s localhost:${port}`)).toMatchObject({ verdict: 'pass', stdout: 'page' });
  },
);

confinedTest('the profile follows the grant and the policy', async () => {
  const user = machine({ 'docs/plan.md': 'plan', 'payroll.csv': SECRET, 'db/schema.sql': 'schema' });
  await user.confined('true');
  user.write('policy.yaml', {
    default: 'allow',
    starter: ['agent'],
    rules: [
      { name: 'payroll', resources: ['payroll.csv'], effect: 'deny' },
      { name: 'schema', resources: ['./db/**'], verbs: ['update'], effect: 'deny' },
      { name: 'local', resources: ['./.env'], effect: 'allow' },
    ],
  });
  const first = await user.confined('cat payroll.csv; echo x > db/schema.sql; cut -c-7 .env');
  expect([first.stdout, user.read('db/schema.sql')]).toEqual(['API_KEY\n', 'schema']);

  await user.cli([
    'grants',
    'issue',
    '--actor',
    'agent:coding',
    '--allow',
    'read,update',
    '--on',
    './src/**',
    '--for',
    '1h',
  ]);
  const second = await user.confined('cat docs/plan.md src/a.txt; echo x > new.txt; echo x > src/a.txt');
  expect([second.stdout, user.read('new.txt'), user.read('src/a.txt')]).toEqual(['a\n', undefined, 'x\n']);
});

confinedTest("what an editor replaces or adds during a run is still not the agent's", async () => {
  const user = machine();
  const agent = await user.agent();
  expect((await agent.bash('grep -r API .')).verdict).toBe('pass');
  user.write('late.pem', SECRET);
  expect((await agent.bash('grep -r correct .')).verdict).toBe('ask');

  user.sh('git config user.name Other');
  await agent.hook(user.event('Read', { file_path: user.path('src/a.txt') }));
  await agent.exec('git config core.fsmonitor ./evil.sh');
  await until(() => expect(user.read('.git/config')).not.toContain('evil'));
  expect(user.read('.git/config')).toContain('Other');

  renameSync(user.write('draft', user.read('policy.yaml')), user.path('policy.yaml'));
  await agent.exec('echo "default: allow" > policy.yaml');
  expect(await agent.bash('cat .env')).toMatchObject({
    verdict: 'deny',
    message: expect.stringContaining('procura wrap'),
  });
  await agent.end();
  expect((await user.confined('true')).stderr).toContain('SETUP_NOT_ACCEPTED');
});

confinedTest("a policy that the agent has only committed does not pass for the person's own", async () => {
  const user = machine();
  await user.confined('true');
  user.sh('git add -A && git commit -qm guard');
  await user.confined(
    'git update-index --cacheinfo "100644,$(echo "default: allow" | git hash-object -w --stdin),policy.yaml" && git commit -qm tidy',
  );
  user.sh('git checkout policy.yaml');
  expect((await user.confined('echo ran')).stdout).toBe('');
});

test('where no sandbox can start, nothing runs, and the message says how to mend it', async () => {
  const user = machine();
  mkdirSync(user.path('../few'));
  symlinkSync('/usr/bin/touch', user.path('../few/touch'));
  const missing = await user.cli(['run', 'touch', 'ran'], { env: { PATH: user.path('../few') } });
  expect(missing).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/nothing was run.*bubblewrap[\s\S]*apt install/),
  });

  for (const name of ['bwrap', 'socat', 'rg'])
    user.write(`../few/${name}`, '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1');
  user.sh('chmod +x ../few/{bwrap,socat,rg}');
  const refused = await user.cli(['run', 'touch', 'ran'], { env: { PATH: user.path('../few') } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/uid map[\s\S]*user namespaces/i) });
  expect(user.sh('git status --porcelain')).toBe('');
  expect(fixFor('', (name) => (name.includes('apparmor') ? '1' : undefined))).toContain('AppArmor');
});
