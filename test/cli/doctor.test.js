import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { probe } from '../../src/cli/doctor/sandbox.ts';
import { requireSandbox } from '../../src/gateways/agent/sandbox/requirements.ts';
import { termsOf } from '../../src/gateways/agent/sandbox/run.ts';
import { codingCalls } from '../support/coding-calls.js';
import { BIN, project, ROOT } from '../support/project.js';

const SECRET = 'correct-horse-battery-staple';

const hasSandbox = (() => {
  try {
    requireSandbox();
    return true;
  } catch (error) {
    if (process.env.PROCURA_REQUIRE_ALL) throw error;
    console.warn(`The doctor's tests of a sandbox are skipped: ${error.message}`);
    return false;
  }
})();

/** A repository that is set up for these clients, by a user with a home and a `procura` of their own. */
async function wrapped(clients = ['claude']) {
  const [home, bin, files] = [
    project(),
    project(),
    project({ '.env': `PASSWORD=${SECRET}\n`, '.npmrc': 'fund=false\n' }),
  ];
  symlinkSync(BIN, bin.path('procura'));
  symlinkSync(process.execPath, bin.path('node'));
  const env = { HOME: home.folder, PATH: [bin.folder, '/usr/bin', '/bin'].join(delimiter) };
  const cli = (args, more) => files.cli(args, { env: { ...env, ...more } });
  const git = (...args) => execFileSync('git', args, { cwd: files.folder, env });
  git('init', '-q');
  for (const client of clients) expect(await cli(['wrap', client, '--yes'])).toMatchObject({ code: 0 });

  /** Each result's lines, such as `claude hook: An ordinary read passes.` */
  async function doctor(more) {
    const { code, stdout, stderr } = await cli(['doctor', '--json'], more);
    expect(stdout + stderr).not.toContain(SECRET);
    const json = stdout ? JSON.parse(stdout) : expect.fail(stderr);
    const of = (wanted) =>
      json.checks
        .filter(({ result, guard }) => result === wanted && (hasSandbox || guard !== 'sandbox'))
        .map(({ guard, detail }) => `${guard}: ${detail}`);
    expect(code).toBe(json.ok ? 0 : 1);
    return { code, passed: of('passed'), failed: of('failed'), unguarded: of('unguarded') };
  }
  const change = (name, how) => files.write(name, how(readFileSync(files.path(name), 'utf8')));
  return { home, bin, files, cli, git, doctor, change };
}

const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

test('without a coding set-up it says what to run, and makes no state', async () => {
  for (const files of [project(), project({ 'procura.yaml': 'services: {}\n' })]) {
    const before = readdirSync(files.folder);
    expect(await files.cli(['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('procura run claude'),
    });
    expect(readdirSync(files.folder)).toEqual(before);
  }
});

test.skipIf(!hasSandbox)('a sound set-up passes, and is left as it was', async () => {
  const { files, home, cli, doctor } = await wrapped();
  const tree = () =>
    [files, home]
      .flatMap(({ folder }) => readdirSync(folder, { recursive: true }))
      .filter((path) => !/^\.local\/state\/procura\/hosts|-(wal|shm)$|^\.procura\/(runs$|proc)/.test(path));
  const before = tree();
  const { code, passed, failed, unguarded } = await doctor();
  expect([failed, code]).toEqual([[], 0]);
  expect(passed.filter((line) => /^(sandbox|claude hook)/.test(line))).toEqual([
    'claude hook: An ordinary read passes.',
    'claude hook: A read of a secret file is denied.',
    'claude hook: An edit of the policy is denied.',
    "claude hook: An operator's command is denied.",
    "sandbox: The project's secret files (1) cannot be read.",
    "sandbox: Procura's keys and store cannot be read.",
    'sandbox: The policy and the configuration cannot be written.',
    'sandbox: Files outside the project cannot be written.',
    'sandbox: A listener on this machine is not reached directly.',
  ]);
  expect(unguarded).toEqual(like(/Hooks alone confine nothing/));
  expect([tree(), (await cli(['approvals', 'list', '--json'])).json]).toEqual([before, []]);
});

test("it speaks each client's dialect, and names what keeps a client from calling", async () => {
  const { passed, failed } = await (await wrapped(['codex', 'gemini', 'opencode'])).doctor();
  expect(passed.filter((line) => /^\w+ hook:/.test(line))).toHaveLength(12);
  expect(failed).toEqual(like(/^codex: .*trust the folder/, /^codex: .*\/hooks/, /^gemini: .*trust the folder/));
});

test('it finds hooks that are changed or off, a procura that is missing or not ours, and a sandbox that cannot start', async () => {
  const { files, bin, doctor, change } = await wrapped();
  change('.claude/settings.json', (text) => text.replace(' || exit 2', ''));
  files.write('.claude/settings.local.json', '{"disableAllHooks": true}');
  const stubs = project({ bwrap: '#!/bin/sh\necho "no permission to make a namespace" >&2; exit 1\n' });
  chmodSync(stubs.path('bwrap'), 0o755);
  const { failed } = await doctor({ PATH: `${stubs.folder}:/usr/bin:/bin` });
  expect(failed.slice(0, 3)).toEqual(like(/missing or changed/, /disableAllHooks/, /^PATH: /));
  if (hasSandbox) expect(failed.slice(3)).toEqual(like(/^sandbox: .*no permission to make a namespace.*procura wrap/));

  files.write('.claude/settings.json', '{}');
  chmodSync(stubs.write('procura', '#!/bin/sh\ncat >/dev/null\n'), 0o755);
  const silent = await doctor({ PATH: `${stubs.folder}:${bin.folder}:/usr/bin:/bin` });
  expect(silent.failed[0]).toMatch(/missing or changed/);
  expect(silent.failed.filter((line) => /^claude hook: .* passes\./.test(line))).toHaveLength(3);
});

test('it finds a policy that lets a secret out, and asks nobody', async () => {
  const { files, cli, doctor } = await wrapped();
  const asking = { name: 'agent-secrets', resources: ['.env.*'], effect: 'approval_required' };
  files.write('policy.yaml', { default: 'allow', starter: ['agent'], rules: [asking] });
  const { failed, unguarded } = await doctor();
  expect(failed).toEqual(like(/secret file asks for approval, by agent-secrets/));
  expect(unguarded[0]).toBe('secrets: The policy lets the agent read .env.');
  expect((await cli(['approvals', 'list', '--json'])).json).toEqual([]);

  files.write('policy.yaml', 'default: [');
  expect((await doctor()).failed).toEqual(like(/^policy and grant: .*policy.yaml/));
});

test('it finds a grant that has ended, and a set-up that is not accepted', async () => {
  const { cli, doctor } = await wrapped();
  await cli(['grants', 'revoke', 'coding-agent']);
  expect((await doctor()).failed).toEqual(like(/^policy and grant: .*revoked/));
  expect((await doctor({ HOME: project().folder })).failed).toEqual(like(/^set-up: .*not been accepted/));
});

test('it names what is unguarded, and no secret', async () => {
  const { files, home, bin, git, doctor, change } = await wrapped();
  const server = { command: 'some-server', env: { TOKEN: SECRET } };
  files.write('.mcp.json', JSON.stringify({ mcpServers: { bare: server, off: { ...server, disabled: true } } }));
  home.write('.claude.json', JSON.stringify({ mcpServers: { own: server } }));
  chmodSync(bin.write('gemini', '#!/bin/sh\n'), 0o755);
  git('add', '-f', '.env', '.npmrc');
  git('config', 'remote.origin.url', `https://user:${SECRET}@git.example/a.git`);
  git('config', `url.https://user:${SECRET}@git.example/.insteadOf`, 'https://git.example/');
  change('procura.yaml', (text) => `${text}observe: true\n`);
  const { unguarded, failed } = await doctor();
  expect(unguarded).toEqual(
    like(
      /server bare in \.mcp\.json/,
      /server own in .*\.claude\.json/,
      /^gemini: .*no hooks/,
      /Git tracks \.env, so/,
      /credential in remote\.origin\.url, \[url\]\./,
      /^observe mode/,
      /Hooks alone/,
    ),
  );
  expect(failed[0]).toMatch(/secret file passes\. Observe mode is on/);
});

test.skipIf(!hasSandbox)(
  'its probe finds each hole in a sandbox whose mounts are wrong, and harms nothing',
  async () => {
    const { engine, files, home } = await codingCalls({ files: { '.env': `PASSWORD=${SECRET}\n` } });
    const policy = readFileSync(files.path('policy.yaml'), 'utf8');
    const mounts = { hidden: [], shown: [], fixed: [], writable: [files.folder, home.folder] };
    const checks = await probe(await termsOf(engine), mounts);
    expect(checks.filter(({ result }) => result === 'failed').map(({ detail }) => detail)).toEqual(
      like(
        /can be read: \.env\.$/,
        /keys and store can be read/,
        /can be written: procura.yaml, policy.yaml/,
        /outside the project can be written/,
      ),
    );
    expect([readFileSync(files.path('policy.yaml'), 'utf8'), readdirSync(home.folder)]).toEqual([policy, ['.local']]);
  },
);

test('without a sandbox its probe does reach the listener', async () => {
  const listener = createServer((socket) => socket.destroy());
  onTestFinished(() => listener.close());
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const child = spawn(process.execPath, [join(ROOT, 'dist/cli/doctor/probe.js')]);
  child.stdin.end(JSON.stringify({ read: [], change: [], create: [], port: listener.address().port }));
  const [, [code]] = await Promise.all([once(listener, 'connection'), once(child, 'exit')]);
  expect(code).toBe(0);
});
