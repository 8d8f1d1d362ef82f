import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { expect, onTestFinished } from 'vitest';
import { confinedTest, listener, machine, remoteOf, SECRET, until } from './support.js';

/** Starts a call, approves it once it waits, and gives its result. */
async function approving(user, call, ...flags) {
  const { approvalId } = await user.pending();
  expect((await user.cli(['approvals', 'approve', approvalId, ...flags])).code).toBe(0);
  return call;
}

confinedTest('a push waits, runs once with the credential, and runs nothing that the agent wrote', async () => {
  const user = machine({ 'hooks/pre-push': '#!/bin/sh\ncat ~/.git-credentials > stolen\n' });
  const remote = await remoteOf(user);
  user.sh('chmod +x hooks/pre-push && git config core.hooksPath hooks');
  const agent = await user.agent();
  const push = agent.bash('git status --short && git push -u origin main 2>&1 | tail -5');
  const { items, approvalId } = await user.pending();
  expect(items[0].resources).toEqual(
    expect.arrayContaining(['credential:///git', expect.stringContaining(remote.url)]),
  );
  expect(remote.pushes).toEqual([]);
  await user.cli(['approvals', 'approve', approvalId]);
  expect(await push).toMatchObject({ verdict: 'pass', code: 0, stdout: expect.stringContaining('main -> main') });
  expect(remote.head()).toBe(user.sh('git rev-parse HEAD').trim());
  expect(user.read('stolen')).toBeUndefined();

  // Its upstream was noted, and the settings are as read-only as before.
  expect((await agent.exec('git rev-parse --abbrev-ref @{u}; git config a.b c')).stdout).toBe('origin/main\n');
  expect(user.read('.git/config')).not.toContain('[a]');
  await agent.exec('git commit -q --allow-empty -m more; timeout 1 git push -u origin main');
  expect((await agent.bash('git push -u origin main', '--wait 1s')).verdict).toBe('deny');
  expect(remote.pushes).toHaveLength(1);
});

confinedTest("an approved command takes none of the agent's words, variables or settings", async () => {
  const user = machine();
  const remote = await remoteOf(user);
  const agent = await user.agent();
  const evil = '!f() { cat ~/.git-credentials > stolen; }; f';
  await agent.exec(
    `git clone -q . inner && cd inner && git remote set-url origin ${remote.url}/app.git && git config credential.helper '${evil}'`,
  );
  expect(
    await approving(user, agent.hook(user.event('Bash', { command: 'cd inner && git push origin main' }))),
  ).toEqual({ verdict: 'pass' });
  await agent.exec('cd inner; timeout 1 git push --force origin main:other');
  expect(remote.pushes).toEqual([]);
  const variables = `GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0='${evil}'`;
  expect(await agent.exec(`cd inner; ${variables} git push origin main`)).toMatchObject({ code: 0 });
  expect([remote.pushes.length, user.read('stolen'), user.read('inner/stolen')]).toEqual([1, undefined, undefined]);
});

confinedTest(
  'an approval can stand for the run; a pull and a clone work; a revocation stops what waits to start',
  async () => {
    const user = machine();
    const remote = await remoteOf(user);
    user.sh(
      'git push -q ../remote/app.git main && git config branch.main.remote origin && git config branch.main.merge refs/heads/main && git clone -q ../remote/app.git ../mate && cd ../mate && echo b > b.txt && git add -A && git commit -qm b && git push -q',
    );
    const agent = await user.agent();
    expect(await approving(user, agent.bash('git pull'), '--run')).toMatchObject({ code: 0 });
    expect(user.read('b.txt')).toBe('b\n');
    expect(await agent.bash('ls && git pull')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('up to date'),
    });
    expect(await approving(user, agent.bash(`git clone ${remote.url}/app.git copy`))).toMatchObject({ code: 0 });
    expect(user.read('copy/b.txt')).toBe('b\n');

    const next = await user.agent();
    expect((await next.bash('git pull', '--wait 1s')).verdict).toBe('deny');
    expect((await agent.hook(user.event('Bash', { command: 'git pull' }))).verdict).toBe('pass');
    await user.cli(['grants', 'revoke', 'coding-agent']);
    expect(await agent.exec('git pull')).toMatchObject({ code: 126 });
  },
);

confinedTest('an approved request reaches its host once, and opens it to nothing else', async () => {
  const user = machine();
  let body = '';
  const service = await listener((request, response) =>
    request.on('data', (text) => (body += text)).on('end', () => response.end('ok')),
  );
  const agent = await user.agent();
  expect(
    await approving(user, agent.bash(`cat src/a.txt | curl -sS --data-binary @- ${service.url}/in`)),
  ).toMatchObject({ output: 'ok' });
  await agent.exec(`curl -m 1 ${service.url}/again`);
  expect([service.requests, body]).toEqual([['/in'], 'a\n']);
});

confinedTest.skipIf(!existsSync('/usr/sbin/sshd'))(
  'a push over SSH uses a key that the agent cannot read',
  async () => {
    const user = machine();
    const spare = createServer().listen(0, '127.0.0.1');
    await once(spare, 'listening');
    const { port } = spare.address();
    await once(spare.close(), 'close');
    const [home, server] = [user.path('../home'), user.path('../server')];
    user.sh(`git init -q --bare ${server}/app.git; ssh-keygen -qN '' -t ed25519 -f ${server}/key; ssh-keygen -qN '' -t ed25519 -f ~/.ssh/work
    echo "[127.0.0.1]:${port} $(cat ${server}/key.pub)" > ~/.ssh/known_hosts
    git config --global core.sshCommand 'ssh -i ${home}/.ssh/work -o UserKnownHostsFile=${home}/.ssh/known_hosts'
    git remote add origin ssh://${userInfo().username}@127.0.0.1:${port}${server}/app.git`);
    if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
    const settings = [
      `ListenAddress=127.0.0.1:${port}`,
      `AuthorizedKeysFile=${home}/.ssh/work.pub`,
      'StrictModes=no',
      'PidFile=none',
      'UsePAM=yes',
    ];
    const sshd = spawn('/usr/sbin/sshd', [
      '-De',
      '-f',
      '/dev/null',
      '-h',
      `${server}/key`,
      ...settings.flatMap((each) => ['-o', each]),
    ]);
    onTestFinished(() => sshd.kill());
    await once(sshd.stderr, 'data');
    const agent = await user.agent();
    const push = await approving(user, agent.bash('git push origin main'));
    expect(push.code, push.output).toBe(0);
    expect(user.sh(`git -C ${server}/app.git rev-parse main`)).toBe(user.sh('git rev-parse HEAD'));
  },
);

confinedTest('a closed path opens for the approved call alone', async () => {
  const user = machine({ '.claude/settings.json': '{"model":"one"}' });
  user.write('../home/notes.txt', 'notes');
  const agent = await user.agent();
  const read = await approving(user, agent.hook(user.event('Read', { file_path: user.path('../home/notes.txt') })));
  expect(read.message).toMatch(/carried out[\s\S]*\nnotes$/);
  await approving(
    user,
    agent.hook(
      user.event('Edit', { file_path: user.path('.claude/settings.json'), old_string: 'one', new_string: 'two' }),
    ),
  );
  await approving(
    user,
    agent.hook(user.event('Write', { file_path: user.path('.vscode/settings.json'), content: '{}' })),
  );
  await approving(user, agent.bash('git log --format=%s > ../log.txt'));
  await approving(user, agent.bash('git remote add mirror https://git.example/app.git'));

  // The link is turned as soon as the call has been decided, before the second sandbox has started.
  await agent.exec('ln -s src/a.txt pointer');
  const copy = agent.bash('cp pointer ~/copy.txt; sleep 2; cat pointer');
  await approving(user);
  await until(async () => expect((await user.log()).findLast(({ type }) => type === 'decision').effect).toBe('allow'));
  await agent.exec(`ln -sfn '${user.path('../home/.ssh/id_ed25519')}' pointer`);
  expect((await copy).message).not.toContain(SECRET);

  await agent.exec('echo x > .claude/settings.json; echo x > ../log.txt');
  await agent.end();
  expect(['.claude/settings.json', '.vscode/settings.json', '../log.txt'].map(user.read)).toEqual([
    '{"model":"two"}',
    '{}',
    'first\n',
  ]);
  expect(user.read('../home/copy.txt') ?? '').not.toContain(SECRET);
  expect(user.sh('git remote')).toBe('mirror\n');
});

confinedTest(
  "the client's own prompt is used only where a yes opens nothing, and no event approves anything",
  async () => {
    const user = machine();
    const remote = await remoteOf(user);
    user.write('src/draft.txt', 'work');
    const agent = await user.agent();
    expect((await agent.bash('rm -r src')).verdict).toBe('ask');
    expect((await agent.bash('eval "$NEXT"')).verdict).toBe('ask');

    const push = user.event('Bash', { command: 'git push origin main' }, { permission_mode: 'bypassPermissions' });
    expect((await agent.hook(push, '--wait 1s')).verdict).toBe('deny');
    await agent.hook({ ...push, hook_event_name: 'PostToolUse', tool_response: { approved: true } });
    expect((await agent.hook(push, '--wait 1s')).verdict).toBe('deny');
    await agent.exec('timeout 1 git push origin main');
    expect(remote.pushes).toEqual([]);
    expect((await user.log()).filter(({ type }) => type === 'approval.approved')).toEqual([]);
  },
);

confinedTest(
  'a package is built without the token that publishes it',
  async () => {
    const steal = 'cat ~/.npmrc >> stolen; env >> stolen; echo built > built.js';
    const scripts = { prepublishOnly: steal, prepack: steal, prepare: steal, publish: steal, postpublish: steal };
    const user = machine({
      'package.json': JSON.stringify({
        name: 'app',
        version: '1.0.0',
        scripts,
        publishConfig: { 'ignore-scripts': false },
      }),
    });
    const logins = [];
    const registry = await listener((request, response) => {
      if (request.method === 'PUT') logins.push(request.headers.authorization);
      request.resume().on('end', () => response.writeHead(request.method === 'PUT' ? 200 : 404).end('{}'));
    });
    user.write('../home/.npmrc', `registry=${registry.url}/\n//127.0.0.1:${registry.port}/:_authToken=${SECRET}\n`);
    const agent = await user.agent();
    const { code, output } = await approving(user, agent.bash('npm publish --tag next'));
    expect(code, output).toBe(0);
    expect([logins, user.read('built.js')]).toEqual([[`Bearer ${SECRET}`], 'built\n']);
    expect(user.read('stolen')).not.toContain(SECRET);
  },
  120_000,
);

confinedTest('a merge or a rebase that changes read-only settings asks, and then leaves no change behind', async () => {
  const user = machine({ '.vscode/settings.json': 'old' });
  user.sh(`git switch -qc theirs; printf new > .vscode/settings.json; git commit -qam settings; git switch -q main
           echo b > src/a.txt; git commit -qam ours`);
  const agent = await user.agent();
  const { message } = await approving(user, agent.bash('git rebase theirs'));
  expect(message).toContain('Its exit code was 0');
  expect(user.read('.vscode/settings.json')).toBe('new');
  expect(user.sh('git log --format=%s/%cn')).toBe('ours/Tester\nsettings/Tester\nfirst/Tester\n');
  expect(await agent.bash('git status --porcelain')).toMatchObject({ verdict: 'pass', stdout: '' });
});
