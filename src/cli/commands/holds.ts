import type { Command } from 'commander';
import type { Tenant } from '../../deployment/tenant.ts';
import { stringify } from '../../util/json.ts';
import { act, listed, numbered } from '../command.ts';
import { amounts, table } from '../output.ts';

const holdsOf = async (tenant: Tenant) => new (await import('../../engine/admin/holds.ts')).Holds(tenant);

export function addHolds(program: Command): void {
  const group = program.command('holds').description('reconcile calls whose outcome is unknown');

  act(group.command('list').description('list them, oldest first'), async (tenant) => {
    const holds = await (await holdsOf(tenant)).list();
    const rows = holds.map(({ holdId, since, cause, tool, grant, money, args }) => [
      holdId,
      since,
      cause,
      tool,
      grant,
      amounts(money),
      stringify(args),
    ]);
    return {
      json: holds,
      text: () => table(['HOLD', 'SINCE', 'CAUSE', 'TOOL', 'GRANT', 'AMOUNT', 'KEY'], rows, 'Nothing is on hold.'),
    };
  });

  const check = group.command('check').description('ask the provider what became of one, or of each').argument('[id]');
  act(check, async (tenant, [id]) => {
    const checks = await (await holdsOf(tenant)).check(id);
    const rows = checks.map(({ holdId, tool, state, detail }) => [holdId, tool, state, detail]);
    return { json: checks, text: () => table(['HOLD', 'TOOL', 'STATE', 'WHY'], rows, 'Nothing is on hold.') };
  });

  for (const [verb, description] of [
    ['commit', 'it took effect: its money is spent and its key stays used'],
    ['release', 'it had no effect: its money and key are free again'],
  ] as const) {
    const command = group.command(verb).description(description).argument('<id>');
    command.requiredOption('--reason <text>', 'how you know, for the evidence');
    if (verb === 'commit')
      command.option('--except <numbers>', 'of a batch: the items that had no effect, from 1', listed);
    act<{ reason: string; except?: string[] }>(command, async (tenant, [id], { except, ...options }) => {
      const hold = await (await holdsOf(tenant))[verb](id, { ...options, except: except?.map(numbered) });
      return {
        json: hold,
        text: () => `${id} is ${hold.state}${except ? `, except for item ${except.join(', ')}` : ''}.`,
      };
    });
  }
}
