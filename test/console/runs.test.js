import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { recordRun } from '../../src/engine/entries/hooked.ts';
import { erasePerson } from '../../src/evidence/erase.ts';
import { ruleDraft } from '../../src/server/views/draft.ts';
import { runList } from '../../src/server/views/runs.ts';
import { timeline } from '../../src/server/views/timeline.ts';
import { codingCalls } from '../support/coding-calls.js';

const AUDITOR = { id: 'human:auditor', roles: ['auditor'] };

async function setUp(options) {
  const coding = await codingCalls(options);
  const { engine, tenant } = coding;
  await recordRun(engine, { run: 'run-1', client: 'codex' });
  const draft = ({ decisionId }, viewer = AUDITOR) => ruleDraft(tenant, viewer, engine.policies.source, decisionId);
  return { ...coding, draft };
}

test('a run is paged, shown only to whom it concerns, and loses its details in an erasure', async () => {
  const { files, tenant, engine, call, shell, read, draft } = await setUp();
  await Promise.all(Array.from({ length: 101 }, (_, index) => read(`file-${index}`)));
  await shell('ls', { run: 'run-2' });
  await call('read', {});
  const asked = await shell('make');
  const shown = (query, viewer = AUDITOR, of = tenant) => timeline(of, viewer, 'run-1', query);

  const [first, last] = [await shown({}), await shown({ page: 9 })];
  expect(first).toMatchObject({ page: 1, pages: 2, counts: { entry: 103, read: 101, refusal: 1, prompt: 1 } });
  expect([first.entries.length, last.entries.map(({ state }) => state)]).toEqual([100, ['done', 'refused', 'asked']]);
  expect(await shown({ at: last.entries[0].seq })).toEqual(last);
  expect((await shown({ kind: 'refusal' })).entries).toEqual([last.entries[1]]);
  const { stdout } = await files.cli(['log', '--run', 'run-2']);
  expect(stdout).toMatch(/^[^\n]*\$ ls [^\n]*\n$/);

  const owner = { id: (await tenant.grant('coding-agent')).statement.principal.id, roles: [] };
  const stranger = { id: 'human:stranger', roles: [] };
  expect([await shown({}, owner), (await draft(asked, owner)).spared]).toEqual([first, 1]);
  for (const [viewer, of] of [
    [stranger, tenant],
    [AUDITOR, tenant.sibling('other')],
  ]) {
    expect((await runList(of, viewer, { limit: 20 })).runs).toEqual([]);
    await expect(shown({}, viewer, of)).rejects.toThrow('there is no run');
    await expect(ruleDraft(of, viewer, engine.policies.source, asked.decisionId)).rejects.toThrow('no decision');
  }

  expect(first.start).toMatchObject({ client: 'Codex', project: files.folder });
  await erasePerson(tenant, owner.id, { by: 'human:operator', as: 'operator' });
  const erased = await shown({ page: 2 });
  expect([erased.counts.read, erased.entries.map(({ isErased }) => isErased)]).toEqual([0, [true, true, true]]);
  expect(JSON.stringify([erased, await runList(tenant, AUDITOR, { limit: 20 })])).not.toContain(files.folder);
  expect(await draft(asked)).toEqual({ why: 'its data was erased' });
});

test('a draft names the other prompts that it would have lifted, and first those that were refused', async () => {
  const { approvals, call, shell, draft } = await setUp();
  const fetch = (url) => call('fetch', { url });
  await approvals.reject((await fetch('https://docs.example.com/upload')).approvalId);
  await fetch('https://docs.example.com/b');
  await fetch('https://other.example.com/');
  expect(await draft(await fetch('https://docs.example.com/a'))).toMatchObject({
    rules: [{ resources: ['https://docs.example.com/**'] }],
    ...{ spared: 3, tried: 4 },
    others: [
      { resources: ['https://docs.example.com/upload'], wasRefused: true },
      { resources: ['https://docs.example.com/b'], wasRefused: false },
    ],
  });

  const both = await draft(await shell('make a && make "\u202e\n- { effect: allow }"'));
  expect(parse(both.yaml).rules.map(({ resources }) => resources.length)).toEqual([1, 1]);
  expect(both.yaml).toMatch(/^[ -~\n]+$/);
  expect(await draft(await shell('ls'))).toEqual({ why: 'it asked nobody' });
});

const HEAD = 'default: allow\nstarter: [agent]\n';

test.each([
  ['has no rules', 'policy.yaml', HEAD],
  ['has more after its rules', 'policy.yaml', `rules:\r\n- { name: a, tools: [x/y], effect: deny }\r\n${HEAD}`],
  ['has them in brackets', 'policy.yaml', `${HEAD}rules: []\n`],
  ['is in the configuration', 'procura.yaml', 'policy:\n  default: allow\n  starter: [agent]\ncoding_agent: true\n'],
])('a draft fits where it says, in a policy that %s', async (_, name, text) => {
  const { files, shell, draft } = await setUp({ files: { [name]: text } });
  const { file, afterLine, yaml, rules } = await draft(await shell('npm test'));
  const lines = readFileSync(files.path(file), 'utf8').split('\n');
  const after = parse(afterLine ? lines.toSpliced(afterLine, 0, yaml).join('\n') : text.replace('[]', `[${yaml}]`));
  expect([file, (after.policy ?? after).rules.at(-1)]).toEqual([name, rules[0]]);
});
