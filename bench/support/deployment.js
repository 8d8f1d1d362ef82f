/** The workload as a Procura deployment. */
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfig } from '../../dist/config/config.js';
import { Runtime } from '../../dist/enforce/runtime.js';
import { Procura } from '../../dist/procura.js';
import { openTenant } from '../../dist/store/tenant.js';
import {
  CAP,
  expectStatus,
  PAYEES,
  payments,
  SCHEMA,
  supplierRecord,
  TENANT,
  THRESHOLD,
  TOOL,
  toolsFor,
} from './workload.js';

/** The last of the three grants. Calls are made under it. */
export const GRANT = 'clerk';

const rulesOf = (tool) =>
  [
    { name: 'tenant', when: `principal.tenantId == "${TENANT}"`, effect: 'allow' },
    { name: 'cap', when: `money.amount > ${CAP}`, effect: 'deny' },
    { name: 'payees', unless: `args.supplier in ${JSON.stringify(PAYEES)}`, effect: 'deny' },
    { name: 'status', when: 'facts.supplier.status != "active"', effect: 'deny' },
    { name: 'threshold', when: `money.amount > ${THRESHOLD}`, effect: 'approval_required' },
  ].map((rule) => ({ ...rule, name: `${tool}/${rule.name}`, tools: [tool] }));

/** Writes a configuration and its policy, and returns the configuration's path. `pay` and `service` add to those. */
export function writeConfig(scope, { ruleCount, pay, service, ...settings } = {}) {
  const folder = scope.folder();
  const write = (name, value) => writeFileSync(join(folder, name), JSON.stringify(value));
  const declaration = {
    verbs: ['transact'],
    resources: ['mcp://bank/suppliers/{supplier}'],
    money: { amount: 'amount', currency: 'currency' },
    once: ['supplier', 'invoice'],
    facts: { supplier: { function: 'supplier' } },
    schema: SCHEMA,
    ...pay,
  };
  write('policy.yaml', { default: 'deny', rules: toolsFor(ruleCount).flatMap(rulesOf) });
  write('procura.yaml', {
    tenant: TENANT,
    policy: 'policy.yaml',
    services: { bank: { ...service, tools: { pay: declaration } } },
    ...settings,
  });
  return join(folder, 'procura.yaml');
}

/** What the library's `open` does, but keeping hold of the runtime. */
export async function attach(scope, configFile) {
  const facts = { supplier: ({ supplier }) => supplierRecord(supplier) };
  const runtime = new Runtime(await openTenant(loadConfig(configFile)), { facts });
  const procura = new Procura(runtime);
  scope.defer(() => procura.close());
  return { configFile, runtime, procura };
}

/** A new deployment with a chain of three grants. No run can use up their budgets. */
export async function deploy(scope, options) {
  const deployment = await attach(scope, writeConfig(scope, options));
  const { grants } = deployment.procura;
  const link = (id, max_depth, budget) => ({
    authority_id: id,
    actor: { type: 'agent', id: `agent:${id}` },
    limits: { budgets: [{ currency: 'EUR', ...budget }] },
    delegation: { redelegation: max_depth > 0, max_depth },
  });
  await grants.issue({
    ...link('treasury', 2, { amount: '900000000000.00', per: '7d' }),
    principal: { type: 'human', id: 'human:controller' },
    resources: ['mcp://bank/suppliers/*'],
    aars_actions: ['read', 'transact'],
    purposes: ['pay-invoices'],
    expires_at: new Date(Date.now() + 86_400_000).toISOString(),
  });
  await grants.delegate('treasury', link('payables', 1, { amount: '800000000000.00' }));
  await grants.delegate('payables', link(GRANT, 0, { amount: '700000000000.00' }));
  return deployment;
}

/** Returns a function that makes the next guarded call, with a nonce, and checks its outcome. The tool does no work. */
export function payer({ procura }, mix) {
  const pay = procura.guard(TOOL, ({ invoice }) => invoice);
  const next = payments(mix);
  return async () => {
    const payment = next();
    const { status, value } = await pay(payment.args, { grant: GRANT, nonce: randomUUID() });
    expectStatus(status, payment);
    if (status === 'done' && value !== payment.args.invoice) throw new Error('the tool did not get this payment');
  };
}
