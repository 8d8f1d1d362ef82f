import type { Command } from 'commander';
import type { Approval } from '../admin/approvals.ts';
import { stringify } from '../base/canonical.ts';
import type { Tenant } from '../store/tenant.ts';
import { act } from './command.ts';
import { amounts, fields, table } from './output.ts';

const approvalsOf = async (tenant: Tenant) => new (await import('../admin/approvals.ts')).Approvals(tenant);

const LONG_VALUE = 200;

export function addApprovals(program: Command): void {
  const group = program.command('approvals').description('answer calls that wait for a person');

  act(group.command('list').description('list the pending ones'), async (tenant) => {
    const pending = await (await approvalsOf(tenant)).list();
    const rows = pending.map(({ approvalId, tool, actor, items, asks, expiresAt }) => [
      approvalId,
      tool,
      actor,
      items.length > 1 ? `${items.length} items` : amounts(items.flatMap(({ money }) => money ?? [])),
      askers(asks),
      expiresAt,
    ]);
    return {
      json: pending,
      text: () =>
        table(['APPROVAL', 'TOOL', 'ACTOR', 'AMOUNT', 'ASKED BY', 'EXPIRES'], rows, 'Nothing waits for approval.'),
    };
  });

  act(group.command('show').description('show all that a request holds').argument('<id>'), async (tenant, [id]) => {
    const approval = await (await approvalsOf(tenant)).show(id);
    return { json: approval, text: () => describe(approval) };
  });

  for (const [verb, description, next] of [
    ['approve', 'let the agent run this request once', 'It runs when the agent repeats the call.'],
    ['reject', 'refuse this request', 'The agent is told when it repeats the call.'],
  ] as const) {
    const command = group.command(verb).description(description).argument('<id>');
    command.option('--note <text>', verb === 'reject' ? 'a note that the agent receives' : 'a note for the evidence');
    command.option('--digest <digest>', 'answer only if this is the digest that "show" printed');
    act<{ note?: string; digest?: string }>(command, async (tenant, [id], options) => {
      const approval = await (await approvalsOf(tenant))[verb](id, options);
      return { json: approval, text: () => `${id} is ${approval.status}. ${next}` };
    });
  }
}

const askers = (asks: Approval['asks']): string =>
  asks.map(({ rule, grant, service }) => rule ?? (grant ? `grant ${grant}` : `service ${service}`)).join(', ');

/** Every argument, whole. Long ones come first, so that none can scroll the payee out of sight. */
function describe(approval: Approval): string {
  const { approvalId, status, tool, actor, principal, chain, items, args } = approval;
  const values = Object.entries(args).map(([name, value]): [string, string] => [
    `Argument ${stringify(name)}`,
    stringify(value),
  ]);
  const isLong = ([name, value]: [string, string]) => name.length + value.length > LONG_VALUE;
  return fields([
    ...values.filter(isLong),
    ['Approval', `${approvalId} (${status})`],
    ['Tool', tool],
    ['Actor', `${actor}, for ${principal}`],
    ['Chain', chain.join(' > ')],
    ['Purpose', approval.purpose],
    ['Asked by', askers(approval.asks)],
    ...values.filter((value) => !isLong(value)),
    ...items.flatMap(({ resources, money, facts }, index): [string, string | undefined][] => {
      const of = items.length > 1 ? ` of item ${index + 1}` : '';
      return [
        [`Resources${of}`, resources.join(' ')],
        [`Amount${of}`, money && amounts([money])],
        [`Facts${of}`, facts && stringify(facts)],
      ];
    }),
    ['Answered by', approval.answers.map(({ by }) => by).join(', ')],
    ['Note', approval.note],
    ['Expires', approval.expiresAt],
    ['Digest', approval.digest],
  ]);
}
