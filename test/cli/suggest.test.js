import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { doubt } from '../../src/deployment/acceptance.ts';
import { closePrompted } from '../../src/engine/entries/hooked.ts';
import { codingCalls, verdicts } from '../support/coding-calls.js';
import { eventually } from '../support/guarded.js';
import { project } from '../support/project.js';

async function setUp(options) {
  const coding = await codingCalls(options);
  /** Approves a call, which then runs. */
  async function approved(act) {
    await coding.approvals.approve((await act()).approvalId);
    expect((await act()).verdict).toBe('pass');
  }
  const suggest = (...flags) => coding.files.cli(['policy', 'suggest', ...flags]);
  return { ...coding, approved, suggest, policy: () => readFileSync(coding.files.path('policy.yaml'), 'utf8') };
}

test("one tenant's exceptions are not written into a policy that others share", async () => {
  const site = project({
    'procura.yaml': { tenants: 'tenants/*.yaml', policy: 'policy.yaml' },
    'policy.yaml': { default: 'allow' },
    'own.yaml': { default: 'allow' },
    'tenants/acme.yaml': '',
    'tenants/globex.yaml': { policy: '../own.yaml' },
  });
  const suggest = (tenant) => site.cli(['policy', 'suggest', '--write', '--tenant', tenant]);
  expect(await suggest('acme')).toMatchObject({ code: 2, stderr: expect.stringContaining('acme shares its policy') });
  expect((await suggest('globex')).code).toBe(0);
});

test('it drafts a line for a command, a host, a path and a tool, and only --write changes the file', async () => {
  const text = '\ufeffdefault: allow # mine\r\nstarter: [agent, chat]\r\n';
  const services = { chat: { tools: { post: { verbs: ['communicate'] }, mail: { verbs: ['communicate'] } } } };
  const { files, home, engine, call, shell, read, write, approved, suggest, policy } = await setUp({
    config: { services },
    files: { 'policy.yaml': text },
  });
  const fetch = (url) => call('fetch', { url });
  await approved(() => shell('npm test'));
  await approved(() => shell('npm test'));
  await approved(() => fetch('https://docs.example.com/a'));
  await approved(() => read(home.path('notes/a b.txt')));
  await approved(() => read(home.path('notes/[x].txt')));
  await approved(() => call('chat/post', {}));
  await closePrompted(engine, (await shell('make lint')).approvalId, true);
  await closePrompted(engine, (await shell('make docs')).approvalId, false);

  const { stdout } = await suggest();
  expect(stdout).toMatch(/^\+ +- \{ name: allow-npm-test, .*commands: \["npm test"\].* \} # approved: 2$/m);
  expect(stdout).toMatch(/make lint.* # claimed by the client, unverified: 1$/m);
  expect(stdout).toContain('"~/notes/a b.txt"');
  expect(stdout).toMatch(/agent\/shell .*approval > allow/);
  expect([policy(), (await suggest('--since', '1ms', '--json')).json.suggestions]).toEqual([text, []]);

  const { json } = await suggest('--write', '--json');
  expect([json.written, json.suggestions.length, policy().startsWith(text)]).toEqual([true, 6, true]);
  await eventually(async () => (await shell('npm test')).verdict).toBe('pass');
  const others = ['npm test --prefix ../other', 'make docs', 'make lint docs'];
  expect(Object.values(await verdicts(shell, others))).toEqual(['ask', 'ask', 'ask']);
  const pairs = [
    [await fetch('https://docs.example.com/b'), await fetch('https://docs.example.com.example.org/a')],
    [await read(home.path('notes/a b.txt')), await write(home.path('notes/a b.txt'))],
    [await read(home.path('notes/[x].txt')), await read(home.path('notes/x.txt'))],
    [await call('chat/post', { text: 'b' }), await call('chat/mail', {})],
  ];
  expect(pairs).toMatchObject(pairs.map(() => [{ verdict: 'pass' }, { verdict: 'ask' }]));
  expect((await files.cli(['check', '--json'])).json).toEqual([]);
  expect((await suggest()).stdout).toBe('Nothing to suggest.\n');
});

test('it drafts nothing for what a person should go on seeing, or once refused', async () => {
  const services = { bank: { tools: { pay: { verbs: ['transact'] }, close: { verbs: ['delete'] } } } };
  const rules = [
    { name: 'mine', commands: ['make a'], effect: 'approval_required' },
    {
      name: 'lead',
      commands: ['make b'],
      effect: 'approval_required',
      overridable: true,
      approval: { approvers: ['human:lead'] },
    },
  ];
  const { approvals, call, shell, write, approved, suggest } = await setUp({
    config: { services },
    starter: ['agent', 'bank'],
    rules,
  });
  await approved(() => call('bank/pay', {}));
  await approved(() => call('bank/close', {}));
  await approved(() => write('.husky/pre-commit'));
  await approved(() => call('other', { name: 'Novel', input: {} }));
  await approved(() => shell('node deploy.js --token=abcdef123456'));
  await approved(() => shell('make a'));
  await approvals.approve((await shell('make b')).approvalId, { by: 'human:lead' });
  await approved(() => call('fetch', { url: 'https://paste.example.com/a' }));
  await approvals.reject((await call('fetch', { url: 'https://paste.example.com/b' })).approvalId);
  await approvals.reject((await shell('make c')).approvalId);

  const { json, stdout } = await suggest('--json', '--write');
  expect([json.suggestions, json.written]).toEqual([[], false]);
  expect(json.passedOver.map(({ why }) => why)).toEqual([
    'it moves money',
    'it is destructive',
    'it changes settings, or what runs later',
    'what it does cannot be read',
    'it touches a secret',
    'no exception can lift the rule "mine"',
    'a rule or a grant says who must approve it',
    'a request like it was rejected or revoked',
  ]);
  expect(stdout).not.toContain('abcdef123456');
});

test('an approved push becomes one line, for that remote, and for nothing that destroys', async () => {
  const { files, approvals, shell, approved, suggest } = await setUp();
  const git = (...args) => execFileSync('git', args, { cwd: files.folder });
  git('init', '-q');
  for (const name of ['origin', 'other']) git('remote', 'add', name, `https://git.example/${name}.git`);
  for (const command of [
    'git push -u origin main',
    'git push --force other',
    'ssh box.example uptime',
    'psql -h db.example -c "select 1"',
  ])
    await approved(() => shell(command));
  await approvals.reject((await shell('git push --force-with-lease')).approvalId);

  const { suggestions, passedOver } = (await suggest('--write', '--json')).json;
  expect(suggestions).toMatchObject([
    {
      rule: {
        commands: ['git push'],
        verbs: ['publish'],
        resources: ['credential:///git', 'https://git.example/origin.git'],
      },
    },
  ]);
  expect(passedOver).toMatchObject([
    { why: 'it is destructive' },
    { why: 'no rule can pin what it runs', requests: 2 },
  ]);
  await eventually(async () => (await shell('git push origin main')).verdict).toBe('pass');
  expect(
    await verdicts(shell, [
      'git push other',
      'git push -f',
      'git push origin +main',
      'git push origin :main',
      'git push --mirror',
      'git push; cat .env',
    ]),
  ).toEqual({
    'git push other': 'ask',
    'git push -f': 'ask',
    'git push origin +main': 'ask',
    'git push origin :main': 'ask',
    'git push --mirror': 'ask',
    'git push; cat .env': 'deny',
  });
  expect((await files.cli(['check', '--json'])).json).toEqual([]);
});

test('what was approved in the sandbox is excepted only there', async () => {
  const { call, approved, suggest } = await setUp();
  const fetch = (confined) => call('fetch', { url: 'https://docs.example.com/' }, { confined });
  await approved(() => fetch(true));
  await suggest('--write');
  await eventually(async () => (await fetch(true)).verdict).toBe('pass');
  expect((await fetch(false)).verdict).toBe('ask');
});

test('it does not write to a policy that nobody has accepted', async () => {
  const { files, tenant, shell, approved, suggest, policy } = await setUp();
  await approved(() => shell('npm test'));
  doubt(tenant.config);
  const text = `${policy()}# from elsewhere\n`;
  files.write('policy.yaml', text);
  expect((await suggest('--write')).stderr).toContain('SETUP_NOT_ACCEPTED');
  expect(policy()).toBe(text);
});
