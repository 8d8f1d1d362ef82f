import type { Command } from 'commander';
import { subjectOf } from '../../core/records/readable.ts';
import { type DecisionEntry, type EvidenceRecord, isDecision } from '../../core/records/record.ts';
import { projectOf } from '../../deployment/config/checked.ts';
import { whereArchived } from '../../evidence/archived.ts';
import type { LogFilter } from '../../evidence/filter.ts';
import { refusal } from '../../util/errors.ts';
import { visible, warn } from '../../util/text.ts';
import { act, namedTenant, wantsJson } from '../command.ts';
import { print, printJson, writeLine } from '../output.ts';
import { evidenceOf } from './evidence.ts';

export function addLog(program: Command): void {
  const command = program
    .command('log')
    .description('print the evidence, oldest first')
    .option('-f, --follow', 'wait for new records')
    .option('--from <seq>', 'start at the record with this number')
    .option('--position <file>', 'go on from the position in this file, and keep it there')
    .option('--all-tenants', "every tenant's records, each tenant's in order")
    .option('--decision <id>', 'only the records of this call')
    .option('--grant <id>', 'only this grant, and those delegated from it')
    .option('--actor <id>', 'only this actor')
    .option('--principal <id>', 'only this principal')
    .option('--tool <service/tool>', 'only this tool')
    .option('--effect <effect>', 'only decisions that are allow, deny or approval_required')
    .option('--rule <name>', 'only decisions that this rule matched')
    .option(
      '--outcome <outcome>',
      'only allow, approval, deny or outage; or committed, released, unknown, ended, pending or reversed',
    )
    .option('--key <value>', "only decisions with this value in their business key, such as an invoice's number")
    .option('--run <id>', 'only the decisions and masks of this run of a coding agent')
    .option('--find <words>', 'only decisions with these words, such as part of an id, a path or a command')
    .option('--since <time>', 'from this time, this date in UTC, or this long ago, such as 24h')
    .option('--until <time>', 'before this time')
    .option('--csv', 'print CSV that is safe to open in a spreadsheet');
  act<LogFilter & { from?: string; position?: string; allTenants?: boolean; follow?: boolean; csv?: boolean }>(
    command,
    async (tenant, _, { follow, csv, from, position: file, allTenants, ...filter }) => {
      const hasPositions = file !== undefined || allTenants;
      if (hasPositions && from !== undefined)
        throw refusal('ARGUMENTS_INVALID', '--from goes with neither --position nor --all-tenants');
      if (allTenants && (csv || namedTenant(command) !== undefined))
        throw refusal('ARGUMENTS_INVALID', '--all-tenants goes with neither --tenant nor --csv');
      if (csv && wantsJson(command)) throw refusal('ARGUMENTS_INVALID', 'give either --csv or --json');
      const stop = new AbortController();
      if (follow) for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
      const { signal } = stop;
      const records = hasPositions
        ? (await import('./log-position.ts')).recordsAfter(tenant, filter, { file, allTenants, follow, signal })
        : (await evidenceOf(tenant)).log({ ...filter, from, follow, signal });
      const { CSV_HEADER, csvRow } = await import('../../evidence/csv.ts');
      if (csv) await print(CSV_HEADER);
      let isEmpty = true;
      for await (const record of records) {
        isEmpty = false;
        await (wantsJson(command)
          ? printJson(record)
          : csv
            ? writeLine(csvRow(record))
            : print(visible((allTenants ? `${record.tenant}  ` : '') + describe(record, projectOf(tenant.config)))));
      }
      if (isEmpty && !follow && !csv && !wantsJson(command)) warn(`no record matches.${await whereArchived(tenant)}`);
      return undefined;
    },
  );
}

const observeMark = ({ type, observed }: DecisionEntry): string =>
  observed
    ? `[OBSERVE: ${type === 'decision' ? 'ran' : 'allowed'}, but would be refused with ${observed.reasonCodes}]`
    : '[OBSERVE]';

function describe(record: EvidenceRecord, project: string | undefined): string {
  const { time, type, of, actor, principal, grant, tool, by, reason, approvalId, decisionId, reasonCodes } =
    record as Record<string, unknown>;
  const what =
    'effect' in record && record.type === 'decision'
      ? record.effect
      : record.type === 'transition'
        ? `  ${record.state}`
        : type;
  const why =
    record.type === 'decision' ? record.reasons?.join('; ') : record.type === 'transition' ? record.cause : undefined;
  const who = [actor, principal].filter(Boolean).join(' for ') || (record.type.startsWith('tenant.') && of);
  const parts = [
    (record.type === 'decision' || record.type === 'evaluation') && record.observe && observeMark(record),
    tool,
    isDecision(record) && subjectOf(record.items ?? [], project),
    (record.erased || record.noteErased) && (record.erased ? '[erased]' : '[note erased]'),
    who,
    grant && `(${grant})`,
    by && `by ${by}${'via' in record ? ` via ${record.via}` : ''}`,
    reasonCodes && String(reasonCodes),
    why,
    reason,
    approvalId,
    decisionId,
  ];
  return `${time}  ${String(what).padEnd(18)}  ${parts.filter(Boolean).join('  ')}`;
}
