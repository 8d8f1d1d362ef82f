import { expect, test } from 'vitest';
import { check } from '../../src/analysis/check/check.ts';
import { VERBS } from '../../src/core/grants/verbs.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { project, rootGrant } from '../support/project.js';
import { ruleFindings, SERVICES } from './setup.js';

/** The findings for a deny rule, in a project whose folder is granted unless `resources` says otherwise. */
function findingsOf(denied, resources) {
  const policy = { default: 'allow', rules: [{ name: 'r', resources: denied, effect: 'deny' }] };
  const { path, folder } = project({ 'procura.yaml': { policy, services: SERVICES }, 'private-notes/a': '' });
  const grants = [rootGrant({ resources: resources ?? [`file://${folder}/**`, 'mcp://bank/suppliers/s-1'] })];
  const found = check({ config: loadConfig(path('procura.yaml')), live: new Map(), grants });
  return found.map(({ severity, message }) => `${severity} ${message}`);
}

test.each([
  [['/private-notes/**'], /^error .*can never match.*write \.\/private-notes\/\*\*$/],
  ['/private-notes/**', /^error .*write \.\/private-notes\/\*\*$/],
  [['file:///private-notes/*.md'], /^error .*write \.\/private-notes\/\*\.md$/],
  [['*.pem', '/private-notes/**'], /^error .*write \.\/private-notes/],
  [['../elsewhere/**'], /^error .*can never match/],
  [['mcp://bank/suppliers/s-2'], /^error .*can never match.*mcp:\/\/bank\/suppliers\/s-1/],
  [['*.pem', '/no-such-place/**'], /^warning .*no granted resource is like \/no-such-place/],
])('no granted resource is like %j', (denied, finding) => {
  expect(findingsOf(denied)).toEqual([expect.stringMatching(finding)]);
});

test.each([
  [['./private-notes/**', '*.pem', 'file:///**/.env', 'private-notes/**', '../**', 'mcp://bank/suppliers/S-1']],
  [['/private-notes/**'], ['**']],
  [['/private-notes/**'], ['mcp://bank/**']],
  [['/srv/app/keys/**'], ['file:///srv/app']],
])('%j is no mistake under %j', (denied, resources) => {
  expect(findingsOf(denied, resources)).toEqual([]);
});

test('a grant that has only some of the verbs of a shell counts', () => {
  const services = { sh: { tools: { run: { verbs: ['execute'], resources: [{ command: 'line' }] } } } };
  const rules = [{ name: 'r', tools: ['sh/run'], resources: ['/b/secret/**'], effect: 'deny' }];
  const { path } = project({ 'procura.yaml': { policy: { default: 'allow', rules }, services } });
  const grants = [
    rootGrant({ aars_actions: VERBS, resources: ['file:///a/**'] }),
    rootGrant({ aars_actions: ['read', 'execute'], resources: ['file:///b/**'] }),
  ];
  const found = check({ config: loadConfig(path('procura.yaml')), live: new Map(), grants });
  expect(found.filter(({ severity }) => severity === 'error')).toEqual([]);
});

test('a threshold without a currency gets its fix, where a grant has several', () => {
  const findingsUnder = (when, tool, ...codes) => {
    const budgets = codes.map((currency) => ({ amount: '1', currency }));
    return ruleFindings([{ tools: [tool], when }], { grants: [rootGrant({ limits: { budgets } })] });
  };
  const [finding] = findingsUnder('money.total > 5000', 'bank/pay', 'EUR', 'KWD');
  const fix = /as in (.*)/.exec(finding)[1].replaceAll(': N', ': 5000');
  expect(fix).toBe('money.total > {"EUR": 5000, "KWD": 5000}[money.currency]');
  expect(findingsUnder(fix, 'bank/pay', 'EUR', 'KWD')).toEqual([]);
  expect(findingsUnder('money.total > 5000', 'bank/pay', 'EUR')).toEqual([]);
  expect(findingsUnder('money.total > 5000', 'bank/pay_batch', 'EUR', 'KWD')).toEqual([]);
});

test('an allow rule for the part of a call that an approval rule leaves is neither idle nor overridden', () => {
  const move = { tools: ['files/move'] };
  const asks = { ...move, verbs: ['delete'], effect: 'approval_required' };
  expect(ruleFindings([asks, { ...move, verbs: ['create'], effect: 'allow' }])).toEqual([]);
  expect(ruleFindings([asks, { ...move, effect: 'allow' }])).toEqual([]);
});
