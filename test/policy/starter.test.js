import { expect, test } from 'vitest';
import { codingCalls, verdicts } from '../support/coding-calls.js';

const allow = (name, selectors) => ({ name, ...selectors, effect: 'allow' });

async function expectVerdicts(act, expected) {
  expect(await verdicts(act, Object.keys(expected))).toEqual(expected);
}

test('the stored policy has the shipped rules themselves, and its decisions replay from an export alone', async () => {
  const { files, tenant, read, write, shell } = await codingCalls();
  await expectVerdicts(read, { '.env': 'deny', '.env.example': 'pass', 'src/a.js': 'pass' });
  await expectVerdicts(write, { '.husky/pre-commit': 'ask', 'policy.yaml': 'deny', 'src/a.js': 'pass' });
  await shell('npm test');
  await shell('npm test', { confined: true });

  const { policyDigest } = JSON.parse((await files.cli(['log', '--json', '--effect', 'deny'])).stdout.split('\n')[0]);
  const stored = JSON.parse((await tenant.row('policies', policyDigest)).text);
  expect(stored.starter).toBeUndefined();
  expect(stored.rules.find(({ name }) => name === 'agent-secrets')).toMatchObject({
    tools: ['agent/*'],
    effect: 'deny',
    overridable: true,
    resources: expect.arrayContaining([expect.stringContaining('.env')]),
  });

  files.write('key.pub', (await files.cli(['evidence', 'key'])).stdout);
  await files.cli(['evidence', 'export', 'out.jsonl']);
  const verified = await files.cli(['evidence', 'verify', 'out.jsonl', '--key', 'key.pub', '--replay', '--json']);
  expect(verified.json.replay).toMatchObject({ same: 8, different: 0, unreplayable: 0 });
});

test('a rule with a shipped name takes the place of that rule, and of no other', async () => {
  const rules = [{ name: 'agent-secrets', resources: ['*.vault'], effect: 'deny' }];
  const { read, write } = await codingCalls({ rules });
  await expectVerdicts(read, { '.env': 'pass', 'a.vault': 'deny' });
  await expectVerdicts(write, { '.husky/pre-commit': 'ask' });
});

test('commands selects by program and subcommand, and an exception is for that command alone', async () => {
  const rules = [
    allow('tests', { commands: ['npm test'] }),
    { name: 'no-deploy', commands: ['make deploy'], effect: 'deny' },
  ];
  const { shell } = await codingCalls({ rules });
  await expectVerdicts(shell, {
    'npm test': 'pass',
    'npm test --silent': 'pass',
    'npm run build': 'ask',
    'npm test; cat .env': 'deny',
    'npm test && make': 'ask',
    'timeout 5 make deploy': 'deny',
    './npm test': 'ask',
    'make deploy': 'deny',
    'make -j 4 deploy': 'deny',
    '/usr/bin/make deploy': 'deny',
    'make deployment': 'ask',
  });
});

test('except takes its files out of a rule', async () => {
  const rules = [{ name: 'data', resources: ['./data/**'], except: ['*.md'], effect: 'deny' }];
  const { read } = await codingCalls({ rules });
  await expectVerdicts(read, { 'data/a.csv': 'deny', 'data/README.md': 'pass', 'data/README.MD': 'deny' });
});

test("an exception lifts only what is overridable, and a secret only by the file's name", async () => {
  const rules = [
    allow('all-reads', { tools: ['agent/read'] }),
    allow('folder', { resources: ['./secrets/**', './private/**'] }),
    allow('named', { resources: ['./.env.test', './private/a.txt', './soft/a.txt'] }),
    { name: 'mine', resources: ['./private/**'], effect: 'deny' },
    { name: 'asks', resources: ['./asked/**'], effect: 'approval_required' },
    { name: 'soft', resources: ['./soft/**'], effect: 'deny', overridable: true },
  ];
  const { read, home } = await codingCalls({ rules });
  await expectVerdicts(read, {
    [home.path('notes.txt')]: 'pass',
    '.env': 'deny',
    '.env.test': 'pass',
    'secrets/db.txt': 'deny',
    'private/a.txt': 'deny',
    'asked/a.txt': 'ask',
    'soft/a.txt': 'pass',
    'soft/b.txt': 'deny',
  });
});

test('rules read confined and traits', async () => {
  const rules = [{ name: 'stay', when: '"outside" in traits && !confined', effect: 'deny' }];
  const { read, shell, home } = await codingCalls({ rules });
  const outside = home.path('notes.txt');
  const found = [
    await read(outside),
    await read(outside, { confined: true }),
    await read('a.txt'),
    await shell('npm test'),
    await shell('npm test', { confined: true }),
  ];
  expect(found.map(({ verdict }) => verdict)).toEqual(['deny', 'ask', 'pass', 'ask', 'pass']);
});

test('an approval for a run covers that command, in that session, for its sub-agents too', async () => {
  const { shell, approvals } = await codingCalls();
  const { approvalId } = await shell('npm test', { subagent: 'first' });
  expect(await approvals.show(approvalId)).toMatchObject({
    offers: ['once', 'run', 'always'],
    scope: expect.arrayContaining(['command:///npm%20test']),
  });
  await approvals.approve(approvalId, { standing: { run: true } });
  const found = [
    await shell('npm test', { subagent: 'first' }),
    await shell('npm test', { subagent: 'second' }),
    await shell('npm test'),
    await shell('npm test', { run: 'run-2' }),
    await shell('npm run build'),
  ];
  expect(found.map(({ verdict }) => verdict)).toEqual(['pass', 'pass', 'pass', 'ask', 'ask']);
});

test('what stands for a command is the part that was asked about, wherever it appears', async () => {
  const { shell, approvals } = await codingCalls();
  const { approvalId } = await shell('echo start && npm test | tail -5');
  const { standing } = await approvals.approve(approvalId, { standing: { run: true } });
  expect(standing.resources).toEqual(['command:///npm%20test']);
  await expectVerdicts(shell, {
    'ls; CI=1 npm test > out.txt': 'pass',
    'npm test --prefix other': 'ask',
    'npm test && make': 'ask',
    'npm test; cat .env': 'deny',
  });
});

test('an approval for always outlasts the run, ends when it is revoked, and needs each rule to permit it', async () => {
  const rules = [{ name: 'brief', commands: ['make'], effect: 'approval_required', approval: { standing: '1h' } }];
  const { shell, write, approvals } = await codingCalls({ rules });
  const always = { standing: { always: true } };
  const { approvalId } = await shell('npm test');
  expect((await approvals.approve(approvalId, always)).standing.always).toBe(true);
  expect((await shell('npm test', { run: 'run-2' })).verdict).toBe('pass');
  await approvals.revoke(approvalId);
  expect((await shell('npm test', { run: 'run-2' })).verdict).toBe('ask');

  for (const [asked, offers] of [
    [await shell('make'), ['once', 'run']],
    [await write('.husky/pre-commit'), ['once']],
  ]) {
    expect((await approvals.show(asked.approvalId)).offers).toEqual(offers);
    await expect(approvals.approve(asked.approvalId, always)).rejects.toMatchObject({
      reasonCodes: ['STANDING_NOT_ALLOWED'],
    });
  }
});
