import type { Command } from 'commander';
import type { GrantTree, Reach } from '../admin/grants.ts';
import { accountName } from '../admin/operator.ts';
import type { Statement } from '../authority/statement.ts';
import { ProcuraError, refusal } from '../base/errors.ts';
import { warn } from '../base/text.ts';
import type { Usage } from '../ledger/accounts.ts';
import type { Tenant } from '../store/tenant.ts';
import { act, REFUSED, type Result } from './command.ts';
import { type GrantFlags, grantInput, withGrantFlags } from './grant-flags.ts';
import { columns, fields, table } from './output.ts';

const grantsOf = async (tenant: Tenant) => new (await import('../admin/grants.ts')).Grants(tenant);

interface Why {
  reason?: string;
}

const withReason = (command: Command) => command.option('--reason <text>', 'why, for the evidence');

export function addGrants(program: Command): void {
  const group = program.command('grants').description('issue, delegate and revoke authority');

  const issue = withGrantFlags(group.command('issue').description('issue a root grant'))
    .option('--principal <id>', 'whom the agent acts for (default: you)')
    .option('--replaces <id>', 'revoke that grant, and carry its spending and holds over');
  act<GrantFlags & { replaces?: string }>(issue, async (tenant, [file], options) => {
    const input = grantInput(file, options, tenant.store.nowMs(), () => `human:${accountName()}`);
    return minted(tenant, await (await grantsOf(tenant)).issue(input, { replaces: options.replaces }));
  });

  const delegate = withGrantFlags(
    group.command('delegate').description('delegate a narrower grant').argument('<parent>'),
  );
  act<GrantFlags>(delegate, async (tenant, [parent, file], options) =>
    minted(tenant, await (await grantsOf(tenant)).delegate(parent, grantInput(file, options, tenant.store.nowMs()))),
  );

  const check = group.command('check').description('check a statement, and store nothing').argument('<file>');
  act<{ parent?: string }>(
    check.option('--parent <id>', 'check it as a child of this grant'),
    async (tenant, [file], options) => {
      try {
        return await minted(tenant, await (await grantsOf(tenant)).check(file, options));
      } catch (error) {
        throw error instanceof ProcuraError ? Object.assign(error, { exitCode: REFUSED }) : error;
      }
    },
  );

  act(
    group.command('show').description('show a grant, and what it has left').argument('<id>'),
    async (tenant, [id]) => {
      const grants = await grantsOf(tenant);
      const statement = await grants.show(id);
      return { json: statement, text: async () => describe(statement, await grants.usage(id)) };
    },
  );

  act(group.command('list').description('list every grant'), async (tenant) => {
    const all = await (await grantsOf(tenant)).list();
    return {
      json: all,
      text: () =>
        table(
          HEAD,
          all.map((each) => row(each)),
          'No grants.',
        ),
    };
  });

  act(group.command('tree').description('show who delegated to whom'), async (tenant) => {
    const roots = await (await grantsOf(tenant)).tree();
    return {
      json: roots,
      text: () =>
        table(
          HEAD,
          roots.flatMap((root) => branches(root, '', '')),
          'No grants.',
        ),
    };
  });

  const revoke = withReason(
    group.command('revoke').description('revoke a grant and its descendants, for good').argument('[id]'),
  );
  act<Why & { actor?: string }>(
    revoke.option('--actor <id>', 'revoke every grant of this actor'),
    async (tenant, [id], { actor, reason }) => {
      if ((id === undefined) === (actor === undefined))
        throw refusal('ARGUMENTS_INVALID', "give a grant's id, or --actor");
      return reached(
        'Revoked',
        await (await grantsOf(tenant)).revoke(actor === undefined ? id : { actor }, { reason }),
      );
    },
  );

  act<Why>(
    withReason(group.command('suspend').description('stop a grant and its descendants for now').argument('<id>')),
    async (tenant, [id], why) => reached('Suspended', await (await grantsOf(tenant)).suspend(id, why)),
  );

  act<Why>(
    withReason(group.command('resume').description('end a suspension').argument('<id>')),
    async (tenant, [id], why) => shown(await (await grantsOf(tenant)).resume(id, why)),
  );

  const renew = withReason(
    group.command('renew').description('move its expiry, keeping its id and spending').argument('<id>'),
  )
    .option('--for <duration>', 'from now (default: as long as it was first issued for)')
    .option('--until <time>', 'such as 2027-01-31T17:00:00Z');
  act<Why & { for?: string; until?: string }>(renew, async (tenant, [id], options) =>
    shown(await (await grantsOf(tenant)).renew(id, options)),
  );

  const principals = program.command('principals').description('block and unblock those whom agents act for');
  for (const [verb, description] of [
    ['block', 'refuse every call made for a principal'],
    ['unblock', 'end a block'],
  ] as const) {
    act<Why>(
      withReason(principals.command(verb).description(description).argument('<id>')),
      async (tenant, [id], why) => {
        await new (await import('../admin/principals.ts')).Principals(tenant)[verb](id, why);
        return { json: { id, status: verb === 'block' ? 'blocked' : 'active' }, text: () => `${id} is ${verb}ed.` };
      },
    );
  }
}

const shown = (statement: Statement): Result => ({ json: statement, text: () => describe(statement) });

async function minted({ config, store }: Tenant, statement: Statement): Promise<Result> {
  if (Date.parse(statement.expires_at) <= store.nowMs())
    warn(`the grant expired at ${statement.expires_at}, so its calls will be refused`);
  const { checkGrant } = await import('../check/check.ts');
  for (const { message } of checkGrant(statement, { config, live: new Map() })) warn(message);
  return shown(statement);
}

export const describeUsage = ({ grant, calls, budgets }: Usage): [string, string][] => [
  ...(calls.limit === undefined
    ? []
    : [[`Calls of ${grant}`, `${calls.used} of ${calls.limit} used`] as [string, string]]),
  ...budgets.map(({ amount, currency, per, spent, held, remaining }): [string, string] => [
    `Budget of ${grant}`,
    `${remaining} of ${amount} ${currency}${per ? ` per ${per}` : ''} left (${spent} spent, ${held} held)`,
  ]),
];

function describe(statement: Statement, usage?: Usage[]): string {
  const { authority_id, principal, actor, limits, delegation } = statement;
  return fields([
    ['Grant', authority_id],
    ['Status', statement.revocation?.status],
    ['Actor', `${actor.id}, for ${principal.id}`],
    ['Parent', statement.parent_authority_id],
    ['Verbs', statement.aars_actions.join(', ')],
    ...statement.resources.map((resource): [string, string] => ['Resource', resource]),
    ['Purposes', statement.purposes?.join(', ')],
    ['Limits', limits && JSON.stringify(limits)],
    ['Delegation', delegation.redelegation ? `up to depth ${delegation.max_depth}` : 'none'],
    ['Starts', statement.not_before],
    ['Expires', statement.expires_at],
    ...(usage?.flatMap(describeUsage) ?? []),
  ]);
}

const HEAD = ['GRANT', 'STATUS', 'ACTOR', 'PRINCIPAL', 'VERBS', 'EXPIRES'];

const row = ({ authority_id, revocation, actor, principal, aars_actions, expires_at }: Statement, lead = '') => [
  lead + authority_id,
  revocation?.status ?? '',
  actor.id,
  principal.id,
  aars_actions.join(','),
  expires_at,
];

const branches = ({ statement, children }: GrantTree, lead: string, indent: string): string[][] => [
  row(statement, lead),
  ...children.flatMap((child, index) =>
    index === children.length - 1
      ? branches(child, `${indent}└─ `, `${indent}   `)
      : branches(child, `${indent}├─ `, `${indent}│  `),
  ),
];

function reached(verb: string, reach: Reach): Result {
  const { grants, inFlight, cancelledApprovals } = reach;
  const lines = [`${verb} ${grants.join(', ')}.`];
  if (cancelledApprovals.length > 0) lines.push(`Cancelled the approvals ${cancelledApprovals.join(', ')}.`);
  if (inFlight.length > 0) {
    lines.push('These calls had already left, and may still take effect:');
    lines.push(columns(inFlight.map(({ decisionId, tool, grant, state }) => ['', decisionId, tool, grant, state])));
  }
  return { json: reach, text: () => lines.join('\n') };
}
