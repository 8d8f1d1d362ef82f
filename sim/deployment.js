/** The campaign's deployment, with a label to read and a policy that changes. And the parts of a build that a process runs. */
import { readFileSync } from 'node:fs';
import { configuration } from '../faults/deployment.js';
import { DISK } from './platform.js';

export const STATE = `${DISK}/state`;
export const APPROVAL_TTL_MS = 600_000;
/** The strict policy denies this supplier. */
export const CONTESTED = 's-2';

const { policy, services, ...settings } = configuration(STATE);

const peek = { verbs: ['transact'], resources: ['mcp://bank/suppliers/{supplier}'], labels: ['private'] };

/** What the payouts of one run may come to. */
export const SUM_CENTS = 6000;

const { once: _, ...paying } = services.bank.tools.pay;
const outcome = { field: 'state', reference: 'id', pending: ['pending'] };
const payout = { ...paying, once: { key: ['run', 'part'], scope: 'payouts', exact: true }, outcome };
const refund = { ...paying, money: { ...paying.money, refund: true, payment: 'payout' } };

const RULES = [
  ...policy.rules.map((rule) =>
    rule.effect === 'approval_required' ? { ...rule, approval: { ttl: `${APPROVAL_TTL_MS}ms` } } : rule,
  ),
  { name: 'leak', tools: ['bank/notify'], when: '"private" in seen', effect: 'deny' },
  { name: 'split', tools: ['bank/payout'], when: `sum("3650d", "run") > ${SUM_CENTS / 100}`, effect: 'deny' },
];

const MODULES = [
  'deployment/config/config',
  'deployment/deployment',
  'deployment/policy',
  'deployment/tenant',
  'engine/admin/payments',
  'engine/admin/resume',
  'engine/background',
  'engine/engine',
  'engine/pipeline',
  'engine/procura',
  'store/history',
  'store/journal',
  'store/sqlite/sqlite',
  'store/store',
];

/** With what the module imports on first use. That takes real time, which a world does not have. */
async function loadWhole(url) {
  for (const [, path] of readFileSync(url, 'utf8').matchAll(/\bimport\(['"](\.[^'"]+)['"]\)/g))
    await import(new URL(path, url));
  return import(url);
}

/** `library` is the URL of a build's `index.js`. */
export async function loadBuild(library) {
  const build = {};
  for (const name of MODULES) Object.assign(build, await loadWhole(new URL(`${name}.js`, library)));

  const policyOf = (rules) => build.policySource({ ...policy, rules }, STATE).current();
  const tools = { ...services.bank.tools, peek, payout, refund };
  return {
    ...build,
    config: build.loadConfig({ ...settings, seen: { window: '30d' }, services: { bank: { ...services.bank, tools } } }),
    policies: {
      usual: policyOf(RULES),
      strict: policyOf([
        ...RULES,
        { name: 'contested', resources: [`mcp://bank/suppliers/${CONTESTED}`], effect: 'deny' },
      ]),
      missing: [{ code: 'POLICY_BUNDLE_MISSING', detail: 'its file was removed' }],
    },
  };
}
