import type { Command } from 'commander';
import { mayBeSameParty } from '../../core/grants/party.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Blockable } from '../../ledger/force.ts';
import { refusal } from '../../util/errors.ts';
import { act, namedTenant, REFUSED, type ReasonFlag, type Work, withReason } from '../command.ts';
import { actToEnd } from '../ending.ts';

const GROUPS = [
  ['principal', 'those whom agents act for', 'refuse every call made for a principal'],
  ['actor', 'agents, whatever grant or token they get', 'refuse every call of an agent and of its sub-agents'],
] as const;

/** A block is done by then, and must not wait for all the grants that an agent has made. */
const MAX_SEARCHED = 1000;

async function isUnknown(tenant: Tenant, role: Blockable, id: string): Promise<boolean> {
  const { isFullPage } = await import('../../ledger/books.ts');
  const grants = await tenant.rows({ table: 'grants', by: 'after', key: '', limit: MAX_SEARCHED });
  return !isFullPage(grants, MAX_SEARCHED) && !grants.some(({ statement }) => mayBeSameParty(statement[role].id, id));
}

/** The deployment's other tenants, unless the command names the one that it is for. */
async function othersOf(tenant: Tenant, command: Command): Promise<Tenant[]> {
  if (namedTenant(command) !== undefined) return [];
  const { Register } = await import('../../deployment/register.ts');
  const { config, store } = tenant;
  const register = await new Register(config, tenant).read();
  const ids = [
    ...register.names().map((name) => register.idOf(name)),
    ...(config.tenants ? await store.tenants() : []),
  ];
  return [...new Set(ids)].filter((id) => id !== config.tenant).map((id) => tenant.sibling(id));
}

/** Two tenants may give one id to different parties, so a block reaches the others only when it is told to. */
const setBlock =
  (command: Command, role: Blockable, verb: 'block' | 'unblock'): Work<ReasonFlag & { allTenants?: boolean }> =>
  async (tenant, [id], { allTenants, reason }) => {
    if (allTenants && namedTenant(command) !== undefined)
      throw refusal('ARGUMENTS_INVALID', 'give --tenant or --all-tenants, not both');
    const { Blocks } = await import('../../engine/admin/blocks.ts');
    const { PLATFORM } = await import('../../deployment/config/platform.ts');
    const { blockId } = await import('../../ledger/force.ts');
    const platform = tenant.sibling(PLATFORM);
    await new Blocks(allTenants ? platform : tenant, role)[verb](id, { reason });
    const json = { id, status: verb === 'block' ? 'blocked' : 'active' };
    if (allTenants) {
      const reach =
        verb === 'block' ? 'every tenant, and in any that is added' : 'every tenant that has no block of its own';
      return { json, text: () => `${id} is ${verb}ed in ${reach}.` };
    }
    if (verb === 'unblock' && (await platform.row('blocks', blockId(role, id)))) {
      const text = () => `${id} is STILL blocked, as in every tenant. Repeat with --all-tenants.`;
      return { json: { id, status: 'blocked' }, text, exitCode: REFUSED };
    }
    const others = await othersOf(tenant, command);
    const worksIn: string[] = [];
    for (const each of [tenant, ...others]) if (!(await isUnknown(each, role, id))) worksIn.push(each.config.tenant);
    const missed = verb === 'unblock' ? [] : worksIn.filter((name) => name !== tenant.config.tenant);
    const done = `${id} is ${verb}ed${others.length > 0 ? ` in the tenant ${tenant.config.tenant}` : ''}.`;
    const left = `${id} is NOT blocked by this in ${missed.join(', ')}, where it has grants. Repeat with --tenant NAME or --all-tenants.`;
    return {
      json: { ...json, ...(missed.length > 0 && { notBlockedIn: missed }) },
      text: () => (missed.length > 0 ? `${done}\n${left}` : done),
      warnings: worksIn.length > 0 ? [] : [`${id} is the ${role} of no grant. Compare it with "procura grants list".`],
      exitCode: missed.length > 0 ? REFUSED : 0,
    };
  };

export function addBlocks(program: Command): void {
  for (const [role, whom, blocking] of GROUPS) {
    const group = program.command(`${role}s`).description(`block and unblock ${whom}`);
    const add = (verb: string, description: string) =>
      withReason(group.command(verb).description(description).argument('<id>')).option(
        '--all-tenants',
        'in every tenant, present and future',
      );
    const [block, unblock] = [add('block', blocking), add('unblock', 'end a block')];
    actToEnd(block, 'blocked', 'its authority', setBlock(block, role, 'block'));
    act(unblock, setBlock(unblock, role, 'unblock'));
  }
}
