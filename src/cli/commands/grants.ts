import type { Command } from 'commander';
import { expiryNotice } from '../../core/grants/chain.ts';
import type { Statement } from '../../core/grants/statement.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Reach } from '../../engine/admin/grants.ts';
import { accountName } from '../../engine/admin/operator.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { shellWord, warn } from '../../util/text.ts';
import { act, REFUSED, type ReasonFlag, type Result, withReason } from '../command.ts';
import { actToEnd } from '../ending.ts';
import { columns } from '../output.ts';
import { describeGrant, describeList, describeTree, expiring } from '../print/grants.ts';
import { type GrantFlags, grantInput, withGrantFlags } from './grant-flags.ts';

const grantsOf = async (tenant: Tenant) => new (await import('../../engine/admin/grants.ts')).Grants(tenant);

export function addGrants(program: Command): void {
  const group = program.command('grants').description('issue, delegate and revoke authority');

  const issue = withGrantFlags(group.command('issue').description('issue a root grant'))
    .option('--principal <id>', 'whom the agent acts for (default: you)')
    .option('--replaces <id>', 'revoke that grant, and carry its spending and holds over');
  act<GrantFlags & { replaces?: string }>(issue, async (tenant, [file], options) => {
    const input = grantInput(file, options, tenant.store.nowMs(), () => `human:${accountName()}`);
    return minted(tenant, await (await grantsOf(tenant)).issue(input, { replaces: options.replaces }));
  });

  const delegate = withGrantFlags(group.command('delegate <parent>').description('delegate a narrower grant'));
  act<GrantFlags>(delegate, async (tenant, [parent, file], options) =>
    minted(tenant, await (await grantsOf(tenant)).delegate(parent, grantInput(file, options, tenant.store.nowMs()))),
  );

  const check = group.command('check <file>').description('check a statement, and store nothing');
  check.option('--parent <id>', 'check it as a child of this grant');
  act<{ parent?: string }>(check, async (tenant, [file], options) => {
    try {
      return await minted(tenant, await (await grantsOf(tenant)).check(file, options));
    } catch (error) {
      throw error instanceof ProcuraError ? Object.assign(error, { exitCode: REFUSED }) : error;
    }
  });

  act(group.command('show <id>').description('show a grant, and what it has left'), async (tenant, [id]) => {
    const grants = await grantsOf(tenant);
    const statement = await grants.show(id);
    const { chain, blocks } = await tenant.authority(id);
    const links = statement.revocation?.status === 'active' ? chain.links : [];
    return {
      json: statement,
      text: async () => describeGrant(statement, blocks, await grants.usage(id)),
      warnings: links.flatMap((link) => expiryNotice(link, tenant.store.nowMs()) ?? []),
    };
  });

  act(group.command('list').description('list every grant'), async (tenant) => {
    const all = await (await grantsOf(tenant)).list();
    return { json: all, text: () => describeList(tenant, all), warnings: await noticesOf(tenant, all) };
  });

  act(group.command('tree').description('show who delegated to whom'), async (tenant) => {
    const grants = await grantsOf(tenant);
    const roots = await grants.tree();
    return {
      json: roots,
      text: () => describeTree(tenant, roots),
      warnings: await noticesOf(tenant, await grants.list()),
    };
  });

  const revoke = group.command('revoke [id]').description('revoke a grant and its descendants, for good');
  withReason(revoke).option('--actor <id>', 'revoke every grant of this actor');
  actToEnd<ReasonFlag & { actor?: string }>(revoke, 'revoked', 'the grant', async (tenant, [id], { actor, reason }) => {
    if ((id === undefined) === (actor === undefined))
      throw refusal('ARGUMENTS_INVALID', "give a grant's id, or --actor");
    const reach = await (await grantsOf(tenant)).revoke(actor === undefined ? id : { actor }, { reason });
    const next = `It can still be given a new grant, by an operator or by another agent. To keep it out: procura actors block ${shellWord(actor ?? '')}`;
    return reached('Revoked', reach, actor ? next : await successorNote(tenant, id));
  });

  const suspend = group.command('suspend <id>').description('stop a grant and its descendants for now');
  actToEnd<ReasonFlag>(withReason(suspend), 'suspended', 'the grant', async (tenant, [id], why) =>
    reached('Suspended', await (await grantsOf(tenant)).suspend(id, why)),
  );

  const resume = group.command('resume <id>').description('end a suspension');
  act<ReasonFlag>(withReason(resume), async (tenant, [id], why) =>
    shown(tenant, await (await grantsOf(tenant)).resume(id, why)),
  );

  const renew = group.command('renew <id>').description('move its expiry, keeping its id, spending and approvals');
  withReason(renew)
    .option('--for <duration>', 'from now (default: as long as it was first issued for)')
    .option('--until <time>', 'such as 2027-01-31T17:00:00Z')
    .option('--shorten', 'let it end sooner than it does now');
  act<ReasonFlag & { for?: string; until?: string; shorten?: boolean }>(renew, async (tenant, [id], options) =>
    shown(tenant, await (await grantsOf(tenant)).renew(id, options)),
  );
}

const shown = (tenant: Tenant, statement: Statement): Result => ({
  json: statement,
  text: async () => describeGrant(statement, (await tenant.authority(statement.authority_id)).blocks),
});

const MAX_NOTICES = 5;

async function noticesOf(tenant: Tenant, statements: readonly Statement[]): Promise<string[]> {
  const notices = (await expiring(tenant, statements)).map(({ notice }) => notice);
  const more = notices.splice(MAX_NOTICES).length;
  return more > 0 ? [...notices, `${more} more will expire soon. "procura check" names them all.`] : notices;
}

async function minted({ config, store }: Tenant, statement: Statement): Promise<Result> {
  if (Date.parse(statement.expires_at) <= store.nowMs())
    warn(`the grant expired at ${statement.expires_at}, so its calls will be refused`);
  const { checkGrant } = await import('../../analysis/check/check.ts');
  for (const { message } of checkGrant(statement, { config, live: new Map() })) warn(message);
  return { json: statement, text: () => describeGrant(statement) };
}

function reached(verb: string, reach: Reach, next?: string): Result {
  const { grants, inFlight, cancelledApprovals, partial } = reach;
  const lines = [`${verb} ${grants.join(', ')}.`];
  if (cancelledApprovals.length > 0) lines.push(`Cancelled the approvals ${cancelledApprovals.join(', ')}.`);
  if (inFlight.length > 0) {
    lines.push('These calls had already left, and may still take effect:');
    lines.push(columns(inFlight.map(({ decisionId, tool, grant, state }) => ['', decisionId, tool, grant, state])));
  }
  if (partial)
    lines.push('It reached more than is listed here. "procura holds list" has every call whose outcome is unknown.');
  if (next) lines.push(next);
  return { json: { ...reach, next }, text: () => lines.join('\n') };
}

/** A person who revokes the coding agent's first grant by its familiar id must not think that its present one has ended. */
async function successorNote(tenant: Tenant, id: string): Promise<string | undefined> {
  const { codingGrant } = await import('../../engine/admin/coding-grants.ts');
  const { CODING_ACTOR } = await import('../../deployment/config/coding-agent.ts');
  const grants = await grantsOf(tenant);
  const { actor, parent_authority_id: parent } = await grants.show(id);
  if (actor.id !== CODING_ACTOR || parent !== undefined) return undefined;
  const present = await grants.show(await codingGrant(tenant));
  if (present.revocation?.status !== 'active') return undefined;
  return `The agent STILL WORKS, under ${present.authority_id}. To stop it: procura grants revoke --actor ${CODING_ACTOR}`;
}
