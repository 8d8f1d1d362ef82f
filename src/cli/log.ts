import type { Command } from 'commander';
import { visible } from '../base/text.ts';
import type { EvidenceRecord } from '../evidence/record.ts';
import { act, wantsJson } from './command.ts';
import { print, printJson } from './output.ts';

export function addLog(program: Command): void {
  const command = program
    .command('log')
    .description('print the evidence, oldest first')
    .option('-f, --follow', 'wait for new records');
  act<{ follow?: boolean }>(command, async (tenant, _, { follow }) => {
    const { Evidence } = await import('../admin/evidence.ts');
    const stop = new AbortController();
    if (follow) for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
    for await (const record of new Evidence(tenant).log({ follow, signal: stop.signal })) {
      await (wantsJson(command) ? printJson(record) : print(visible(describe(record))));
    }
    return undefined;
  });
}

function describe(record: EvidenceRecord): string {
  const { time, type, actor, principal, grant, tool, by, reason, approvalId, decisionId, reasonCodes } =
    record as Record<string, unknown>;
  const what =
    'effect' in record && record.type === 'decision'
      ? record.effect
      : record.type === 'transition'
        ? `  ${record.state}`
        : type;
  const why =
    record.type === 'decision' ? record.reasons?.join('; ') : record.type === 'transition' ? record.cause : undefined;
  const who = actor ? `${actor} for ${principal}` : principal;
  const parts = [
    tool,
    who,
    grant && `(${grant})`,
    by && `by ${by}`,
    reasonCodes && String(reasonCodes),
    why,
    reason,
    approvalId,
    decisionId,
  ];
  return `${time}  ${String(what).padEnd(18)}  ${parts.filter(Boolean).join('  ')}`;
}
