import type { Command } from 'commander';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Credentials } from '../../engine/admin/credentials.ts';
import { checkedName, sharedKeys } from '../../engine/admin/operator.ts';
import { expand } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import { readContent } from '../../util/files.ts';
import { warn } from '../../util/text.ts';
import { act, durationFlag, listed, namedTenant, serviceNamed } from '../command.ts';
import { actToEnd } from '../ending.ts';
import { fields, print, table } from '../output.ts';
import { evidenceOf } from './evidence.ts';
import { addSecretKey } from './secret-key.ts';
import { addVerify } from './verify.ts';

const credentialsOf = async (tenant: Tenant) =>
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
  addToken(program);
  addAgents(program.command('agents').description('register the agents that log in to the server'));
  addOperators(program.command('operators').description("make credentials for the server's operator routes"));

  const keys = program.command('keys').description('manage the signing keys and the secret key');
  addSecretKey(keys.command('secret').description('rotate the key that encrypts what is stored'));
  const printing = keys.command('public').description('print the JWK Set that verifies disclosures and receipts');
  act(printing, async ({ signers }) => {
    const json = { keys: await signers.evidence.jwks() };
    return { json, text: () => JSON.stringify(json) };
  });

  addVerify(keys);

  const rotate = keys
    .command('rotate')
    .description('sign tokens with a new key, in every tenant')
    .option('--evidence', 'rotate the key of evidence, disclosures and receipts instead')
    .option('--revoke', 'stop accepting the earlier keys at once');
  act<{ revoke?: boolean; evidence?: boolean }>(rotate, async (tenant, _, { revoke = false, evidence }) => {
    if (namedTenant(rotate) !== undefined) throw sharedKeys('Leave out --tenant');
    if (evidence) {
      const key = await (await evidenceOf(tenant)).rotateKey({ revoke });
      const earlier = revoke ? 'no longer sign' : 'verify new exports too';
      return { json: { key }, text: () => `Evidence is now signed with this key. Earlier keys ${earlier}.\n${key}` };
    }
    const kid = await (await credentialsOf(tenant)).rotateTokenKey(revoke);
    return {
      json: { kid },
      text: () =>
        `Every tenant's tokens are now signed with ${kid}. Earlier ones ${revoke ? 'are refused' : 'work for an hour at most'}.`,
    };
  });
}

function addToken(program: Command): void {
  const command = program
    .command('token <grant>')
    .description('print a Bearer token for a grant and a service')
    .requiredOption('--service <name>', 'its audience')
    .option('--context <name>', "names this run of the agent's memory")
    .option('--for <duration>', 'at most 1h, or 90d for an HTTP API (default: serve.token_ttl)');
  act<{ service: string; context?: string; for?: string }>(command, async (tenant, [grant], options) => {
    const { outOfForce } = await import('../../core/grants/chain.ts');
    const { MAX_SDK_KEY_TTL_MS, MAX_TOKEN_TTL_MS } = await import('../../deployment/config/serve.ts');
    const { serviceUrn } = await import('../../server/identity/access.ts');
    const { LOCAL_ISSUER, mintToken } = await import('../../server/identity/tokens.ts');
    const { config, store } = tenant;
    const ttlMs = options.for === undefined ? config.serve.token_ttl : durationFlag('--for', options.for);
    const service = serviceNamed(config, options.service);
    if (ttlMs > (service.api ? MAX_SDK_KEY_TTL_MS : MAX_TOKEN_TTL_MS)) {
      const most = service.api ? '90d' : '1h';
      throw refusal(
        'ARGUMENTS_INVALID',
        `a token lasts at most ${most}. Register the agent, so that it can log in itself.`,
      );
    }
    const audience = serviceUrn(service.name);
    const { chain, blocks } = await tenant.authority(grant);
    const nowMs = store.nowMs();
    for (const { detail } of outOfForce(chain.links, blocks, nowMs)) warn(`calls will be refused: ${detail}`);
    const token = await mintToken(tenant.signers.token, {
      issuer: config.serve.url === undefined ? LOCAL_ISSUER : expand(config.serve.url).replace(/\/$/, ''),
      audience,
      tenant: config.tenant,
      clientId: 'procura-cli',
      chain,
      context: options.context === undefined ? undefined : checkedName('--context', options.context),
      authentication: { profiles: [], atMs: nowMs, isSteppedUp: false },
      logins: {},
      nowMs,
      expiresAtMs: nowMs + ttlMs,
    });
    await print(token);
    return undefined;
  });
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
