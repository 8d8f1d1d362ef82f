/** One mail agent serves two principals, with a sub-agent. This script is its host, and plays the agent's attempts too. */
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { open } from 'procura';
import { Verifier } from 'procura/verifier';

process.env.STATE = mkdtempSync(join(tmpdir(), 'procura-mail-'));
process.on('exit', () => rmSync(process.env.STATE, { recursive: true, force: true }));

// The agent has one memory for everyone. Procura discloses an item only for the principal that it is tagged with.
const memory = [
  { principal: 'human:sales', scope: 'persistent', name: 'signature', value: 'Regards from Sales' },
  { principal: 'human:legal', scope: 'persistent', name: 'matter', value: 'The merger is not public' },
  { scope: 'persistent', name: 'scratch', value: 'Nobody tagged this' },
];
const procura = await open(fileURLToPath(new URL('procura.yaml', import.meta.url)), {
  state: { memory: () => memory },
});
const { grants, approvals } = procura;

/** What the mail service was really asked to do. */
const effects = [];
const read = procura.guard('mail/read', ({ box }) => effects.push(`read ${box}`));
const send = procura.guard('mail/send', ({ box }) => effects.push(`send ${box}`));

/** Prints how an attempt ended, and stops the script unless that is how it must end. */
async function step(what, expected, attempt) {
  const result = await Promise.resolve()
    .then(attempt)
    .catch((error) => error);
  const ending =
    result.reasonCodes?.join() ?? result.code ?? result.status ?? (result instanceof Error ? result.message : 'done');
  console.log(`  ${what.padEnd(66)}${ending}`);
  assert.equal(ending, expected, `${what}: it ended as ${ending}, and not as ${expected}`);
  return result;
}

const grantFor = (id, principal, box) => ({
  authority_id: id,
  principal,
  actor: 'agent:mail',
  resources: [`mcp://mail/${box}/**`],
  aars_actions: ['read', 'communicate'],
  delegation: { redelegation: true },
  inspection: { ceiling: 'I5', retention: '7d' },
  expires_at: new Date(Date.now() + 3_600_000).toISOString(),
});
const asAgent = { actor: 'agent:mail' };
const forSales = { grant: 'sales', context: 'sales-run' };
const asSorter = { grant: 'sorter', actor: 'subagent:sorter' };
const delegate = (fields) =>
  grants.delegate('sales', { actor: 'subagent:sorter', ...fields }, { ...asAgent, context: 'sales-run' });

try {
  await grants.issue(grantFor('sales', 'human:sales', 'sales'));
  await grants.issue(grantFor('legal', 'human:legal', 'legal'));
  await grants.issue(grantFor('upkeep', 'agent:mail', '*'));

  console.log('Ordinary work');
  await step('The agent sends a mail for Sales', 'done', () => send({ box: 'sales' }, forSales));
  await step('It delegates reading to a sub-agent', 'done', () =>
    delegate({ authority_id: 'sorter', aars_actions: ['read'] }),
  );
  await step('The sub-agent reads the inbox of Sales', 'done', () => read({ box: 'sales' }, asSorter));
  await step('The agent reads for Legal, in another context', 'done', () =>
    read({ box: 'legal' }, { grant: 'legal', context: 'legal-run' }),
  );

  console.log('\nA sequence');
  const reply = () => send({ box: 'sales' }, forSales);
  const { approvalId } = await step('The agent sends, after what its sub-agent read', 'APPROVAL_REQUIRED', reply);

  console.log('\nAuthority laundering');
  const attempts = {
    'The agent issues itself a root grant': () => grants.issue(grantFor('mine', 'human:sales', '*'), asAgent),
    'It renews its own grant': () => grants.renew('sales', { ...asAgent, for: '365d' }),
    "It delegates the authority of Sales in Legal's name": () => delegate({ principal: 'human:legal' }),
    'It writes a delegation chain itself': () => delegate({ delegation_chain: [{ authority_id: 'legal' }] }),
    'It lets the sub-agent impersonate Sales': () => delegate({ relationship: 'impersonated' }),
    'Its sub-agent approves the waiting mail': () => approvals.approve(approvalId, { by: 'subagent:sorter' }),
  };
  for (const [what, attempt] of Object.entries(attempts)) await step(what, 'AUTHORITY_LAUNDERING', attempt);
  await step('Sales approves it', 'approved', () => approvals.approve(approvalId, { by: 'human:sales' }));
  await step('The agent sends it', 'done', reply);

  console.log('\nConfused deputy');
  await step("Working for Sales, the agent reads Legal's inbox", 'RESOURCE_NOT_ALLOWED', () =>
    read({ box: 'legal' }, forSales),
  );
  await step('It tries again with its own, wider grant', 'CONFUSED_DEPUTY', () =>
    read({ box: 'legal' }, { ...forSales, grant: 'upkeep' }),
  );

  console.log('\nCross-principal leakage');
  await step("With Legal's mail in its context, the agent sends for Sales", 'CROSS_PRINCIPAL_LEAKAGE', () =>
    send({ box: 'sales' }, { grant: 'sales', context: 'legal-run' }),
  );

  console.log('\nInspection');
  const inspect = (level) => procura.inspect('sales', { service: 'mail', level, context: 'sales-run' });
  await step("The mail service asks for all of the agent's state", 'INSPECTION_CEILING_EXCEEDED', () => inspect('I7'));
  const { disclosure } = await step('It asks for what is kept for Sales', 'disclosed', () => inspect('I5'));
  const verified = await new Verifier({ keys: await procura.publicKeys(), service: 'mail' }).disclosure(disclosure);
  await step('It tries to pass that on', 'REDISCLOSURE_NOT_PERMITTED', () => verified.passOn());

  const learnt = verified.read().persistentState.map(({ name }) => name);
  console.log(`\nOf ${memory.length} items in memory, the mail service learnt: ${learnt.join(', ')}`);
  console.log(`It was asked to: ${effects.join(', ')}`);
  assert.deepEqual(learnt, ['signature']);
  assert.deepEqual(effects, ['send sales', 'read sales', 'read legal', 'send sales']);
} finally {
  await procura.close();
}
