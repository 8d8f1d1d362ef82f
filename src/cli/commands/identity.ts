import type { Command } from 'commander';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Credentials } from '../../engine/admin/credentials.ts';
import { refusal } from '../../util/errors.ts';
import { readContent } from '../../util/files.ts';
import { act, durationFlag, listed } from '../command.ts';
import { actToEnd } from '../ending.ts';
import { fields, table } from '../output.ts';

export const credentialsOf = async (tenant: Tenant) =>
  new (await import('../../engine/admin/credentials.ts')).Credentials(tenant);

const AGENT_LABELS = ['Agent', 'Version', 'Client id', 'Key', 'Names contexts'];

const cellsOf = (agent: Awaited<ReturnType<Credentials['addAgent']>>) => [
  agent.id,
  agent.version,
  agent.clientId,
  agent.keyId,
  agent.namesContexts ? 'yes' : 'no',
];

export function addIdentity(program: Command): void {
  addAgents(program.command('agents').description('register the agents that log in to the server'));
  addOperators(program.command('operators').description("make credentials for the server's operator routes"));
}

function addAgents(group: Command): void {
  const add = group
    .command('add <id>')
    .description('register an agent, or give it a new version or key')
    .requiredOption('--key <file>', 'its public key, as PEM or JWK')
    .option('--version <version>', 'which rules can read as actor.version', 'unversioned')
    .option('--names-contexts', 'it is a host that keeps its runs apart, so it may name a context when it logs in');
  act<{ key: string; version: string; namesContexts?: boolean }>(add, async (tenant, [id], flags) => {
    const { key, version, namesContexts } = flags;
    const text = readContent(key);
    if (typeof text !== 'string') throw refusal('ARGUMENTS_INVALID', text.why);
    const agent = await (await credentialsOf(tenant)).addAgent(id, version, text, { namesContexts });
    const cells = cellsOf(agent);
    return { json: agent, text: () => fields(AGENT_LABELS.map((label, index) => [label, cells[index]])) };
  });
  act(group.command('list').description('list them'), async (tenant) => {
    const agents = await (await credentialsOf(tenant)).agents();
    const head = AGENT_LABELS.map((label) => label.toUpperCase());
    return { json: agents, text: () => table(head, agents.map(cellsOf), 'No agents.') };
  });
  addRemove(group, 'agent', 'end its logins and tokens; its grants stay');
}

function addOperators(group: Command): void {
  const add = group
    .command('add <id>')
    .description('print a new credential, in place of any that the operator had')
    .option('--role <roles>', 'operator (the default), approver, auditor, enforcer or verifier', listed)
    .option('--service <name>', 'the service that a verifier speaks for')
    .option('--for <duration>', 'how long it lasts', '90d');
  act<{ role?: string[]; service?: string; for: string }>(add, async (tenant, [id], options) => {
    const { role = ['operator'], service } = options;
    const forMs = durationFlag('--for', options.for);
    const operator = await (await credentialsOf(tenant)).addOperator(id, role, forMs, { service });
    return { json: operator, text: () => operator.key };
  });
  act(group.command('list').description('list them'), async (tenant) => {
    const operators = await (await credentialsOf(tenant)).operators();
    const rows = operators.map(({ id, roles, expiresAt }) => [id, roles.join(','), expiresAt]);
    return { json: operators, text: () => table(['OPERATOR', 'ROLES', 'EXPIRES'], rows, 'No operators.') };
  });
  addRemove(group, 'operator', 'end its credential');
}

function addRemove(group: Command, kind: 'agent' | 'operator', description: string): void {
  const command = group.command('remove').description(description).argument('<id>');
  actToEnd(command, 'removed', 'the credential', async (tenant, [id]) => {
    await (await credentialsOf(tenant)).remove(kind, id);
    return { json: { id }, text: () => `Removed ${id}.` };
  });
}
