/** The workload as a Procura deployment. */
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfig } from '../../dist/deployment/config/config.js';
import { openTenant } from '../../dist/deployment/tenant.js';
import { Engine } from '../../dist/engine/engine.js';
import { Procura } from '../../dist/engine/procura.js';
import { sized } from './size.js';
import {
  ALLOWED,
  CAP,
  expectStatus,
  PAYEES,
  PURPOSE,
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
export function writeConfig(scope, { ruleCount, format = JSON, pay, service, limits, ...settings } = {}) {
  const folder = scope.folder();
  const write = (name, value) => writeFileSync(join(folder, name), format.stringify(JSON.parse(JSON.stringify(value))));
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
    // Nobody answers the approvals that a long run asks for.
    limits: { pending_approvals: 1_000_000, ...limits },
    ...settings,
  });
  return join(folder, 'procura.yaml');
}

/** What the library's `open` does, but keeping hold of the engine. */
export async function attach(scope, configFile) {
  const facts = { supplier: ({ supplier }) => supplierRecord(supplier) };
  const engine = new Engine(await openTenant(loadConfig(configFile)), { facts });
  const procura = new Procura(engine);
  scope.defer(() => procura.close());
  return { configFile, engine, procura };
}

/** Issues a grant for each id, each delegated from the one before. No run can use up their budgets. */
export async function issueChain({ grants }, ids, resourcesOfLast) {
  for (const [depth, id] of ids.entries()) {
    const below = ids.length - 1 - depth;
    const amount = `${900 - depth}000000000.00`;
    const link = {
      authority_id: id,
      actor: { type: 'agent', id: `agent:${id}` },
      limits: { budgets: [{ currency: 'EUR', amount, ...(depth === 0 && { per: '7d' }) }] },
      delegation: { redelegation: below > 0, max_depth: below },
      ...(below === 0 && resourcesOfLast && { resources: resourcesOfLast }),
    };
    await (depth > 0
      ? grants.delegate(ids[depth - 1], link)
      : grants.issue({
          ...link,
          principal: { type: 'human', id: 'human:controller' },
          resources: ['mcp://bank/suppliers/*'],
          aars_actions: ['read', 'transact'],
          purposes: [PURPOSE],
          expires_at: new Date(Date.now() + 86_400_000).toISOString(),
        }));
  }
}

/** A new deployment with a chain of three grants. */
export async function deploy(scope, options) {
  const deployment = await attach(scope, writeConfig(scope, options));
  await issueChain(deployment.procura, ['treasury', 'payables', GRANT]);
  return deployment;
}

/** Returns a function that makes the next guarded call, with a nonce, and checks its outcome. The tool does no work. */
export function payer({ procura }, mix) {
  const pay = procura.guard(TOOL, ({ invoice }) => invoice);
  const next = payments(mix);
  return async () => {
    const payment = next();
    const { status, value, decisionId } = await pay(payment.args, { grant: GRANT, nonce: randomUUID() });
    if (status === 'unavailable') {
      const { value: record } = await procura.evidence.log({ decision: decisionId }).next();
      throw new Error(`Procura was unavailable: ${record?.reasons ?? 'the store did not answer in time'}`);
    }
    expectStatus(status, payment);
    if (status === 'done' && value !== payment.args.invoice) throw new Error('the tool did not get this payment');
  };
}

const KEYS = sized(50_000, 500);
const SLICES = 100;

/** A deployment as one in use is: with spending in each slice of its rolling budget, and many business keys. */
export async function deployInUse(scope, options) {
  const deployment = await deploy(scope, options);
  const { tenant } = deployment.engine;
  const [account] = await tenant.rows({ table: 'accounts', by: 'id', key: 'treasury' });
  const [windowMs] = account.windowsMs;
  const startMs = Date.now() - windowMs;
  const spent = Array.from({ length: SLICES }, (_, slice) => [
    startMs + (slice * windowMs) / SLICES,
    `${slice + 1}0000000`,
  ]);
  const body = JSON.stringify({ ...account, meters: { EUR: { held: '0', spent } } });
  const puts = [['accounts', { id: account.id, lookup: null, due: null, body }]];
  await tenant.journal.transact({ tenant: TENANT, reads: [], timeoutMs: 5000 }, () => ({
    puts,
    removals: [],
    records: [],
  }));

  const pay = payer(deployment, ALLOWED);
  let paid = 0;
  const caller = async () => {
    while (paid++ < KEYS) await pay();
  };
  await Promise.all(Array.from({ length: 64 }, caller));
  await deployment.procura.evidence.checkpoint();
  return deployment;
}
