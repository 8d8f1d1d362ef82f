/**
 * Keeps what the built version stores, for later versions to open: `node test/released/make.js NAME`.
 * Run it once for each release that changes a stored format. A folder that it has made is never changed again.
 */
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import Database from 'better-sqlite3';
import { stringify } from 'yaml';
import { open } from '../../dist/index.js';
import { keyPair } from '../support/keys.js';
import { createDatabase, program, startCluster } from '../support/postgres.js';
import { contentsOf, PENDING, payment } from './contents.js';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
/** Whatever can expire must outlast the project. */
const LONG = '30000d';
const by = 'human:operator';

const pay = {
  verbs: ['transact'],
  resources: ['mcp://bank/suppliers/{supplier}'],
  money: { amount: 'amount', currency: 'currency' },
  once: ['supplier', 'invoice'],
  secret: ['memo'],
};
const large = { name: 'large', when: 'money.amount > 1000', effect: 'approval_required', approval: { ttl: LONG } };

async function issueGrants({ grants, principals }) {
  const root = (id, principal) => ({
    authority_id: id,
    principal,
    actor: `agent:${id}`,
    resources: ['mcp://bank/**'],
    aars_actions: ['transact'],
    limits: { budgets: ['7d', undefined].map((per) => ({ amount: '10000.00', currency: 'EUR', per })) },
    delegation: { redelegation: true, max_depth: 1 },
    expires_at: '2100-01-01T00:00:00Z',
  });
  await grants.issue(root('payables', 'human:controller'), { by });
  await grants.issue(root('blocked', 'human:leaver'), { by });
  for (const id of ['clerk', 'suspended', 'revoked'])
    await grants.delegate('payables', { authority_id: id, actor: `agent:${id}` }, { by });
  await grants.suspend('suspended', { by });
  await grants.revoke('revoked', { by });
  await principals.block('human:leaver', { by });
}

function workplace(target, store) {
  const folder = mkdtempSync(join(tmpdir(), 'procura-'));
  const cli = (...args) => JSON.parse(execFileSync(process.execPath, [CLI, ...args, '--json'], { cwd: folder }));
  const keep = (name, content) => writeFileSync(join(target, name), content);
  mkdirSync(target, { recursive: true });
  return {
    ...{ folder, cli, keep },
    write: (name, value) => writeFileSync(join(folder, name), stringify(value)),
    /** While a process has the store open, its journal is not yet folded into the tables. */
    keepStore() {
      cpSync(join(folder, '.procura/keys'), join(target, 'keys'), { recursive: true });
      if (store) return keep('dump.sql.gz', gzipSync(execFileSync(program('pg_dump'), ['--no-owner', store])));
      new Database(join(folder, '.procura/procura.db')).exec(`VACUUM INTO '${folder}/copy.db'`).close();
      keep('procura.db.gz', gzipSync(readFileSync(join(folder, 'copy.db'))));
    },
  };
}

/** Fills a deployment in a new folder, and writes into `target` what it must give back. */
async function fill(target, store) {
  const { folder, write, cli, keep, keepStore } = workplace(target, store);
  const config = { version: 1, tenant: 'acme', policy: 'policy.yaml', services: { bank: { tools: { pay } } } };
  config.bundles = { keys: [cli('policy', 'keygen', 'signing.key').publicKey] };
  write('procura.yaml', { ...config, store });
  write('policy.yaml', { default: 'allow', rules: [large] });
  write('policy.test.yaml', {
    fixtures: [{ name: 'large', tool: 'bank/pay', args: PENDING, expect: 'approval' }],
  });
  cli('policy', 'sign', '--key', 'signing.key', '--for', LONG, '--acknowledge', cli('policy', 'diff').digest);
  cli('policy', 'release');
  const { publicKey } = keyPair('ec', { namedCurve: 'P-256' });
  writeFileSync(join(folder, 'agent.pem'), publicKey.export({ type: 'spki', format: 'pem' }));
  const agent = cli('agents', 'add', 'agent:clerk', '--key', 'agent.pem');
  const operator = cli('operators', 'add', by, '--for', LONG);

  const procura = await open(join(folder, 'procura.yaml'));
  await issueGrants(procura);
  const call = (args, tool = () => {}) => procura.guard('bank/pay', tool)(args, { grant: 'clerk', context: 'run-1' });
  const paid = await call(payment('paid', '100.00'));
  await call(payment('lost', '200.00'), () => Promise.reject(new Error('the connection was reset')));
  await call(payment('too-large', '20000.00'));
  await procura.approvals.approve((await call(payment('approved', '2000.00'))).approvalId, { by: 'human:controller' });
  await call(PENDING);

  keep('receipt.json', `${JSON.stringify(await procura.evidence.receipt(paid.decisionId))}\n`);
  await procura.evidence.export(join(target, 'export.jsonl'));
  keep('contents.json', `${JSON.stringify({ ...(await contentsOf(procura)), agent, operator })}\n`);
  await procura.close();
  keep('procura.yaml', stringify(config));
  for (const name of ['policy.yaml', 'policy.test.yaml']) cpSync(join(folder, name), join(target, name));
  keepStore();
  rmSync(folder, { recursive: true });
}

/** One that has been lived in: archived, erased, with money that came back, new keys, and a tenant in the store. */
async function fillPruned(target, store) {
  const { folder, write, cli, keep, keepStore } = workplace(target, store);
  const outcome = { field: 'status', reference: 'id', done: ['paid'], pending: ['queued'] };
  const refund = {
    verbs: pay.verbs,
    resources: pay.resources,
    money: { ...pay.money, refund: true, payment: 'payment' },
  };
  const summed = { ...large, name: 'summed', tools: ['bank/pay'], when: `sum("${LONG}", "supplier") > 1000` };
  const policy = { default: 'allow', rules: [summed] };
  const config = {
    version: 1,
    tenant: 'acme',
    policy,
    services: { bank: { tools: { pay: { ...pay, outcome }, refund } } },
  };
  write('procura.yaml', { ...config, store });
  write('globex.yaml', { policy: { default: 'deny', rules: [] } });
  cli('tenants', 'add', 'globex', 'globex.yaml');
  const procura = await open(join(folder, 'procura.yaml'));
  const { grants, principals, actors, payments, evidence } = procura;
  await issueGrants(procura);
  const paid = (invoice, status = 'paid', grant = 'clerk') =>
    procura.guard('bank/pay', () => ({ status, id: `po-${invoice}` }))(payment(invoice, '100.00'), { grant });
  const key = await evidence.key();
  await paid('archived');
  await sleep(5);
  await evidence.archive(join(folder, 'archive.jsonl'), { before: new Date(), by });
  cpSync(join(folder, 'archive.jsonl'), join(target, 'archive.jsonl'));
  await principals.unblock('human:leaver', { by });
  await paid('erased', 'paid', 'blocked');
  await evidence.erase({ principal: 'human:leaver', by });
  await evidence.rotateKey({ by });
  cli('keys', 'secret', 'new');
  cli('keys', 'secret', 'rotate');
  const since = new Date();
  await paid('queued', 'queued');
  await payments.reverse((await paid('reversed')).decisionId, { by, reason: 'It came back.' });
  await paid('refunded');
  const back = { supplier: 's-1', payment: 'po-refunded', amount: '40.00', currency: 'EUR' };
  await procura.guard('bank/refund', () => {})(back, { grant: 'clerk' });
  await grants.renew('payables', { until: '2101-01-01T00:00:00Z', by });
  await actors.block('agent:suspended', { by });
  await evidence.export(join(target, 'period.jsonl'), { since });
  await evidence.export(join(target, 'agent.jsonl'), { actor: 'agent:clerk' });
  const contents = { ...(await contentsOf(procura)), firstKey: key, payments: (await payments.list()).payments };
  keep('contents.json', `${JSON.stringify(contents)}\n`);
  keep('procura.yaml', stringify(config));
  keepStore();
  await procura.close();
  rmSync(folder, { recursive: true });
}

const [name] = process.argv.slice(2);
if (!name) throw new Error('Name the release, as in: node test/released/make.js 0.1');
const release = fileURLToPath(new URL(name, import.meta.url));
mkdirSync(release);
await fill(join(release, 'sqlite'));
await fillPruned(join(release, 'sqlite/pruned'));
const cluster = await startCluster();
try {
  await fill(join(release, 'postgres'), createDatabase(cluster.url));
  await fillPruned(join(release, 'postgres/pruned'), createDatabase(cluster.url));
} finally {
  await cluster.stop();
}
