import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { codingCalls } from '../support/coding-calls.js';
import { findings, SERVICES } from './setup.js';

const GRANT = { authority_id: 'g', actor: { id: 'agent:coding' }, resources: ['**'], aars_actions: ['read'] };

const check = (rules, starter = ['agent']) =>
  findings({
    config: { coding_agent: true, services: { files: SERVICES.files } },
    policy: { default: 'allow', starter, rules: rules.map((rule, index) => ({ name: `r${index}`, ...rule })) },
    grants: [GRANT],
  });

const [allow, ask, deny] = ['allow', 'approval_required', 'deny'].map((effect) => (rule) => ({ ...rule, effect }));

test.for([
  ['no rules', []],
  ['a command', [allow({ commands: ['npm test'] })]],
  ['a command with its verbs', [allow({ tools: ['agent/shell'], commands: ['npm test'], verbs: ['execute'] })]],
  ['an edit with its verb', [allow({ tools: ['agent/edit'], verbs: ['create'], resources: ['~/notes/**'] })]],
  ['a secret by its name', [allow({ resources: ['./.env.test'] })]],
  ['a host', [allow({ resources: ['https://docs.example.com/**'] })]],
  ['a tool', [allow({ tools: ['agent/fetch'] })]],
  ['confined and traits', [deny({ when: '!confined && "outside" in traits' })]],
  ['a sub-agent that has not run', [deny({ actors: ['subagent:Explore'], verbs: ['update'] })]],
  ['another command', [deny({ commands: ['git push'] }), allow({ commands: ['git fetch'] })]],
  ['a narrower denial', [deny({ commands: ['git push --force'] }), allow({ commands: ['git push'] })]],
  ['a denial of some verbs', [deny({ verbs: ['delete'] }), allow({ commands: ['npm test'] })]],
  ['an excepted file', [deny({ resources: ['./d/**'], except: ['*.md'] }), ask({ resources: ['./d/a.md'] })]],
  ['a lifted rule', [ask({ commands: ['make'], overridable: true }), allow({ commands: ['make test'] })]],
])('finds nothing with %s', ([, rules]) => {
  expect(check(rules)).toEqual([]);
});

test.for([
  [[deny({ tools: ['agent/read'], commands: ['cat'] })], /^error .* no tool that it selects takes a command/],
  [[deny({ commands: ['git'] }), allow({ commands: ['git push'] })], /^error .*"r1": is always overridden by "r0"/],
  [[ask({ commands: ['make'] }), allow({ commands: ['make test'] })], /^error .*"r1": is always overridden by "r0"/],
  [
    [ask({ commands: ['make'], overridable: true }), ask({ commands: ['make a'] }), allow({ commands: ['make a'] })],
    /^error .*"r2": is always overridden by "r1"/,
  ],
  [
    [deny({ resources: ['./d/**'], except: ['./d/a.md'] }), ask({ resources: ['./d/b/**'] })],
    /^error .*"r1": is always overridden by "r0"/,
  ],
  [[allow({ resources: ['./secrets/**'] })], /^warning .* does not lift "agent-secrets"/],
  [[allow({ tools: ['files/read'] })], /^warning .* does nothing/],
  [[allow({ verbs: ['execute'] })], /^warning .* does nothing.* name commands, resources or tools/],
  [[deny({ when: '"outsid" in traits' })], /outside/],
])('finds what is wrong with %j', ([rules, finding]) => {
  expect(check(rules)).toEqual([expect.stringMatching(finding)]);
});

test('a starter for a name that is no service is an error', () => {
  expect(check([], ['agent', 'file'])).toEqual([
    expect.stringMatching(/^error policy.yaml:4 starter names file, which is no service.*files/),
  ]);
});

test('a fresh set-up has no findings, and a service that is not accepted is not started', async () => {
  const { files } = await codingCalls();
  expect((await files.cli(['check', '--json'])).json).toEqual([]);

  const server = { command: process.execPath, args: ['-e', 'fs.writeFileSync("started", "")'] };
  files.write('procura.yaml', { coding_agent: true, policy: 'policy.yaml', services: { added: server } });
  const { code, json } = await files.cli(['check', '--json']);
  expect([code, existsSync(files.path('started'))]).toEqual([1, false]);
  expect(json).toMatchObject([{ message: expect.stringMatching(/^added was not started: .*procura wrap/) }]);
});

test("explain takes the coding agent's grant, and can be confined", async () => {
  const { files } = await codingCalls();
  const args = [
    'explain',
    'agent/shell',
    '--json',
    '--args',
    JSON.stringify({ command: 'npm test', cwd: files.folder }),
  ];
  expect((await files.cli(args)).json).toMatchObject({ effect: 'approval_required', rules: ['agent-unclassified'] });
  expect((await files.cli([...args, '--confined'])).json.effect).toBe('allow');
});
