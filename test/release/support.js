import { onTestFinished } from 'vitest';
import { fixturesFor, readPolicy } from '../../src/analysis/fixture.ts';
import { Releases } from '../../src/analysis/releases.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { createSigningKey, readSigningKey } from '../../src/engine/releases/keys.ts';
import { quickProject, records, rootGrant } from '../support/project.js';

export const OPERATOR = { by: 'os:operator', as: 'operator' };

export const TOOLS = {
  balance: { verbs: ['read'], labels: ['private'] },
  pay: {
    verbs: ['transact'],
    resources: ['mcp://bank/suppliers/{supplier}'],
    money: { amount: 'amount', currency: 'currency' },
  },
};

export const payment = (amount) => ({ supplier: 's-1', amount: String(amount), currency: 'EUR' });

export const allowing = (...rules) => ({ default: 'allow', rules });

export const above = (amount, effect = 'deny', more = {}) => ({
  name: 'large',
  tools: ['bank/pay'],
  when: `money.amount > ${amount}`,
  effect,
  ...more,
});

/** Passes under any policy. */
export const NEUTRAL = { name: 'invalid', tool: 'bank/pay', expect: 'deny', code: 'ARGUMENTS_INVALID' };

/** A deployment that requires signed bundles, with a library process that calls and an operator that releases. */
export async function signedBank({ config = {}, host } = {}) {
  const site = quickProject({ 'policy.test.yaml': { fixtures: [NEUTRAL] } });
  const publicKey = createSigningKey(site.path('signing.key'));
  const document = {
    policy: 'policy.yaml',
    bundles: { keys: [publicKey] },
    services: { bank: { tools: TOOLS } },
    ...config,
  };
  site.write('procura.yaml', document);
  const procura = await site.open(host);
  await procura.grants.issue(rootGrant());
  const tenant = await openTenant(loadConfig(site.path('procura.yaml')));
  onTestFinished(() => tenant.store.close());
  const releases = new Releases(tenant);
  const key = readSigningKey(site.path('signing.key'));

  function trySigning(policy, options = {}) {
    site.write('policy.yaml', policy);
    const usual = { key, fixtures: fixturesFor(tenant.config), acknowledged: [], validForMs: 3_600_000 };
    return releases.sign(readPolicy(tenant.config), { ...usual, ...options }, OPERATOR);
  }
  async function sign(policy, options) {
    const first = await trySigning(policy, options);
    return first.refused ? trySigning(policy, { ...options, acknowledged: [first.diff.digest] }) : first;
  }
  const ran = [];
  /** Makes a call, and gives its record. */
  async function call(tool, args = {}, caller = procura) {
    const { decisionId } = await caller.guard(`bank/${tool}`, () => ran.push(tool))(args, { grant: 'root' });
    return (await records(procura)).find((each) => each.decisionId === decisionId);
  }
  return {
    ...{ site, document, procura, tenant, releases, key, trySigning, sign, call, ran },
    pay: (amount, caller) => call('pay', payment(amount), caller),
    async ship(policy, options = {}) {
      const signed = await sign(policy, options.signing);
      await releases.release(options, OPERATOR);
      return signed;
    },
  };
}
