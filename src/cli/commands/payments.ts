import type { Command } from 'commander';
import type { PaymentFilter } from '../../evidence/payments/scope.ts';
import { refusal } from '../../util/errors.ts';
import { act, configOf, listed, numbered, repeated, wantsJson, withTenant } from '../command.ts';
import { amounts } from '../output.ts';

interface ListFlags extends PaymentFilter {
  csv?: boolean;
  totals?: boolean;
  file?: string[];
  businessKey?: string;
}

export function addPayments(program: Command): void {
  const group = program.command('payments').description("list a period's payments, and undo one that failed later");

  const list = group
    .command('list')
    .description('one row a payment, as it stands now, with totals that equal the budgets')
    .option('--since <time>', 'from this time, the start of this date or month, or this long ago, such as 30d')
    .option('--until <time>', 'before this time, or to the end of this date or month')
    .option('--time-zone <zone>', 'where a date starts (default: that of the newest calendar budget, or UTC)')
    .option('--grant <id>', "only what counts against this grant's budgets")
    .option('--actor <id>', "only this actor's")
    .option('--principal <id>', 'only those in this name')
    .option('--tool <tool>', "only this tool's, as service/tool")
    .option('--business-key <value>', "only those with this value in their business key, such as an invoice's number")
    .option('--find <words>', 'only those whose decision has these words')
    .option('--state <state>', 'only those that are paid, pending, held, failed, reversed, partly_refunded or refunded')
    .option('--csv', 'print CSV that is safe to open in a spreadsheet')
    .option('--totals', 'print only the totals')
    .option('--file <file>', 'read this export or archive, and no store; repeat for more', repeated)
    .option('--key <key>', 'with --file: the line that "evidence key" prints, or a file that holds it');
  list.action(async ({ csv, totals, file, key, businessKey, ...flags }: ListFlags) => {
    const filter = { ...flags, key: businessKey };
    if (csv && wantsJson(list)) throw refusal('ARGUMENTS_INVALID', 'give either --csv or --json');
    if ((file === undefined) !== (key === undefined))
      throw refusal('ARGUMENTS_INVALID', 'give --file and --key together');
    const { exportsSource, storeSource } = await import('../../evidence/payments/sources.ts');
    const { printPayments } = await import('../print/payments.ts');
    const form = { format: csv ? 'csv' : wantsJson(list) ? 'json' : 'text', onlyTotals: totals === true } as const;
    if (file && key !== undefined)
      return printPayments(await exportsSource(file, key, filter), filter, Date.now(), form);
    return withTenant(await configOf(list), async (tenant) =>
      printPayments(await storeSource(tenant), filter, tenant.store.nowMs(), form),
    );
  });

  const reverse = group
    .command('reverse <decision>')
    .description('undo a spent payment that failed later: its money and business key are free again')
    .option('--item <numbers>', 'of a batch: the items that failed, as the list numbers them, or all', listed)
    .requiredOption('--reason <text>', 'how you know, for the evidence');
  act<{ reason: string; item?: string[] }>(reverse, async (tenant, [id], { reason, item }) => {
    const items = item?.join() === 'all' ? 'all' : item?.map(numbered);
    const { Payments } = await import('../../engine/admin/payments.ts');
    const reversed = await new Payments(tenant).reverse(id, { reason, items });
    return {
      json: reversed,
      text: () => `Reversed ${amounts(reversed.money) || 'the call'} of ${id}.`,
    };
  });
}
