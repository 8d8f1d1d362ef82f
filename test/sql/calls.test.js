import { expect, test } from 'vitest';
import { VERBS } from '../../src/core/grants/verbs.ts';
import { ending, endings, guarded } from '../support/guarded.js';
import { records } from '../support/project.js';

const tools = { query: { verbs: ['read'], resources: [{ sql: 'sql' }] } };

async function database(policy) {
  const made = await guarded({
    tools,
    grant: { aars_actions: VERBS },
    files: { 'policy.yaml': { default: 'allow', starter: ['bank'], ...policy } },
  });
  const query = (sql) => made.call('query', { sql });
  return { ...made, query, all: (...list) => endings(list.map(query)) };
}

const [ASKS, DENIED] = ['APPROVAL_REQUIRED', 'POLICY_DENIED'];

// This comes first: only the first call of a process waits for the parser.
test('a call that waits for the parser is judged and sent as it was made', async () => {
  const { call, effects } = await database();
  const args = { sql: 'SELECT 1' };
  const outcome = call('query', args);
  args.sql = 'DELETE FROM jobs';
  expect([await ending(outcome), effects]).toEqual(['done', [{ sql: 'SELECT 1' }]]);
});

test('under the starter rules, reads run and all else asks', async () => {
  const { all, effects } = await database();
  expect(await all('TABLE jobs', 'TABLE key', 'TABLE env')).toEqual(['done', 'done', 'done']);
  const others = ['INSERT INTO jobs VALUES (1)', 'LISTEN a', 'SELECT tidy()', 'TABLE pg_stats', 'nonsense'];
  expect(await all(...others)).toEqual(others.map(() => ASKS));
  expect(effects).toHaveLength(3);
});

test.each(['users', 'public.users', '**/users', 'mcp://bank/tables/users', 'mcp://bank/tables/public/users'])(
  'a rule that denies %s meets every spelling',
  async (pattern) => {
    const { all } = await database({ rules: [{ name: 'no', resources: [pattern], effect: 'deny' }] });
    const spellings = ['TABLE users', 'TABLE PUBLIC."users"', 'TABLE app.public.USERS', 'SELECT f() FROM users'];
    expect(await all(...spellings, 'TABLE users_2')).toEqual([...spellings.map(() => DENIED), 'done']);
  },
);

test('a rule for another schema allows no name without one', async () => {
  const rules = [{ name: 'reports', resources: ['mcp://bank/tables/reports/**'], effect: 'allow' }];
  const { all } = await database({ default: 'deny', starter: [], rules });
  expect(await all('TABLE reports.users', 'TABLE users', 'TABLE "reports.users"')).toEqual(['done', DENIED, DENIED]);
});

test('an approval stands for the same statement with other values, and an unreadable one for its very text', async () => {
  const { all, query, procura } = await database();
  for (const sql of ['DELETE FROM jobs WHERE id = 1', 'SELECT tidy(1)'])
    await procura.approvals.approve((await query(sql)).approvalId, { standing: { for: '1h' } });
  expect(await all('DELETE FROM jobs\nWHERE id = 2 -- next', 'SELECT tidy(1)')).toEqual(['done', 'done']);
  const wider = ['DELETE FROM jobs', 'DROP TABLE jobs', 'UPDATE jobs SET id = 1', 'SELECT tidy(2)'];
  expect(await all(...wider)).toEqual(wider.map(() => ASKS));
});

test('the log has the statement without its values, and replays', async () => {
  const rules = [{ name: 'no', verbs: ['create'], resources: ['public.users'], effect: 'deny' }];
  const { all, procura, site } = await database({ rules });
  await all("SELECT * FROM users WHERE name = 'hunter2'");
  expect(await all('INSERT INTO jobs TABLE users', 'INSERT INTO users TABLE jobs')).toEqual([ASKS, DENIED]);
  const log = JSON.stringify(await records(procura));
  expect(log).toContain('SELECT * FROM users WHERE name = ?');
  expect(log).not.toContain('hunter2');
  site.write('evidence.pub', (await site.cli(['evidence', 'key'])).stdout);
  await site.cli(['evidence', 'export', 'all.jsonl']);
  const { code, stdout, stderr } = await site.cli([
    'evidence',
    'verify',
    'all.jsonl',
    '--key',
    'evidence.pub',
    '--replay',
  ]);
  expect(code, stdout + stderr).toBe(0);
});

test('an approver sees all the code of a statement, and no password is kept', async () => {
  const { query, procura } = await database();
  const { approvalId } = await query("ALTER ROLE x PASSWORD 'hunter2'; UPDATE jobs SET token=tidy()");
  const shown = await procura.approvals.show(approvalId);
  expect(shown.items[0].summary).toContain('PASSWORD ?; UPDATE jobs SET token = tidy()');
  await procura.approvals.reject(approvalId);
  expect(JSON.stringify(await procura.approvals.show(approvalId))).not.toContain('hunter2');
});

test('the commands that resolve a statement load the parser', async () => {
  const { site } = await database();
  const sql = 'DELETE FROM jobs';
  site.write('policy.test.yaml', {
    fixtures: [{ name: 'asks', tool: 'bank/query', args: { sql }, expect: 'approval' }],
  });
  const [tested, explained, checked] = await Promise.all([
    site.cli(['policy', 'test', '--fixtures', 'policy.test.yaml', '--json']),
    site.cli(['explain', 'bank/query', '--args', JSON.stringify({ sql }), '--grant', 'root', '--json']),
    site.cli(['check']),
  ]);
  expect(tested.json).toMatchObject({ passed: 1, failed: 0 });
  expect(explained.json.rules).toEqual(['bank-outside', 'bank-destructive']);
  expect(checked.code, checked.stdout).toBe(0);
});
