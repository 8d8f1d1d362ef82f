import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { project } from '../support/project.js';
import { blocks } from './markdown.js';

const RULES = blocks('docs/guides/recipes.md', 'yaml').flatMap((text) => parse(text));

const at = (path, verbs) => ({ path, base: '.', verbs });
const money = { amount: 'amount', currency: 'currency' };
const services = {
  files: {
    tools: {
      read: { verbs: ['read'], resources: [at('path')] },
      remove: { verbs: ['delete'], resources: [at('path')] },
      copy: { verbs: ['read', 'create'], resources: [at('from', ['read']), at('to', ['create'])] },
    },
  },
  bank: {
    tools: {
      pay: { verbs: ['transact'], money, facts: { supplier: { url: 'https://erp.example/supplier' } } },
      batch: { verbs: ['transact'], money, each: 'payments' },
    },
  },
  db: { tools: { query: { verbs: ['read'], resources: [{ sql: 'sql' }] } } },
  github: { profile: 'github' },
  atlassian: { profile: 'atlassian' },
  slack: { profile: 'slack' },
  mail: { tools: { inbox: { verbs: ['read'], labels: ['private'] }, send: { verbs: ['communicate'] } } },
};

const file = (tool, args) => ({ tool: `files/${tool}`, args });
const pay = ({ amount = '10', currency = 'EUR', status = 'active', ...rest } = {}) => ({
  tool: 'bank/pay',
  args: { amount, currency },
  facts: { supplier: { status } },
  ...rest,
});
const query = (sql) => ({ tool: 'db/query', args: { sql } });
const issues = (repo) => ({ tool: 'github/list_issues', args: { owner: 'Acme', repo } });
const issue = (issue_key) => ({ tool: 'atlassian/jira_get_issue', args: { issue_key } });
const post = (channel_id) => ({ tool: 'slack/conversations_add_message', args: { channel_id } });
const half = { amount: '3000', currency: 'EUR' };

/** For each recipe: its answer, the calls that get it, and the nearest calls that it lets through. */
const CASES = {
  'no-secrets': [
    'deny',
    ['.env', 'a/.env', 'a/b.pem'].map((path) => file('read', { path })),
    [file('read', { path: 'env' })],
  ],
  'read-only': [
    'deny',
    [file('copy', { from: 'a', to: 'vendor/a' }), file('remove', { path: 'vendor/a' })],
    [file('copy', { from: 'vendor/a', to: 'a' }), file('read', { path: 'vendor/a' })],
  ],
  'no-users': ['deny', ['TABLE users', 'SELECT 1 FROM jobs, auth.Users'].map(query), [query('TABLE jobs')]],
  'sql-writes': ['approval', ['DELETE FROM jobs', 'NOTIFY a', 'SELECT tidy()'].map(query), [query('TABLE jobs')]],
  'one-repo': ['deny', [issues('other'), { tool: 'github/list_gists' }], [issues('App')]],
  'this-project': ['deny', [issue('HR-1'), issue('10023')], [issue('eng-1')]],
  'not-general': ['deny', [post('#general'), post('C024BE91L')], [post('#random')]],
  'large-payments': [
    'approval',
    [
      pay({ amount: '5001' }),
      pay({ amount: '1501', currency: 'KWD' }),
      { tool: 'bank/batch', args: { payments: [half, half] } },
    ],
    [pay({ amount: '5000' })],
  ],
  'active-suppliers': ['deny', [pay({ status: 'blocked' }), pay({ status: 7 })], [pay()]],
  'send-after-reading': ['approval', [{ tool: 'mail/send', seen: ['private'] }], [{ tool: 'mail/send' }]],
  'office-hours': [
    'approval',
    [pay({ time: '2027-01-04T06:59:00Z' }), pay({ time: '2027-01-04T17:00:00Z' })],
    [pay({ time: '2027-01-04T07:00:00Z' })],
  ],
  deleting: ['approval', [file('remove', { path: 'a' })], [file('read', { path: 'a' })]],
  'no-delegated-payments': [
    'deny',
    [pay({ grant: [{ delegation: { redelegation: true } }, { actor: 'subagent:clerk' }] })],
    [pay()],
  ],
};

test('every recipe has its cases', () => {
  expect(RULES.map(({ name }) => name)).toEqual(Object.keys(CASES));
});

test.each(RULES)('the recipe $name passes the check, and stops only what it says', async (rule) => {
  const [answer, stopped, allowed] = CASES[rule.name];
  const fixtures = [
    ...stopped.map((call) => ({ ...call, expect: answer, rule: rule.name })),
    ...allowed.map((call) => ({ ...call, expect: 'allow' })),
  ].map((fixture, index) => ({ name: `call-${index}`, ...fixture }));
  const { cli } = project({
    'procura.yaml': { policy: 'policy.yaml', services },
    'policy.yaml': { default: 'allow', rules: [rule] },
    'policy.test.yaml': { fixtures },
  });
  const tested = await cli(['policy', 'test', '--json']);
  expect(tested.json, tested.stdout).toMatchObject({ passed: fixtures.length, failed: 0 });
  expect((await cli(['check', '--json'])).json).toEqual([]);
});
