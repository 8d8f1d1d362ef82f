import type { Command } from 'commander';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Erasure } from '../../evidence/erase.ts';
import type { ExportOptions } from '../../evidence/export.ts';
import { selectorsIn } from '../../evidence/format.ts';
import type { Verification, VerifyOptions } from '../../evidence/verify.ts';
import { stringify } from '../../util/json.ts';
import { warn } from '../../util/text.ts';
import { act, REFUSED, wantsJson } from '../command.ts';
import { agreedTo } from '../confirm.ts';
import { fields, print, printJson } from '../output.ts';

export const evidenceOf = async (tenant: Tenant) =>
  new (await import('../../engine/admin/evidence.ts')).Evidence(tenant);

export function addEvidence(program: Command): void {
  const group = program.command('evidence').description('export, prove, archive and erase the log');

  act(group.command('key').description("print the key that verifies this tenant's evidence"), async (tenant) => {
    const key = await (await evidenceOf(tenant)).key();
    return { json: { key }, text: () => key };
  });

  act(group.command('checkpoint').description('sign the log as it is, and print the checkpoint'), async (tenant) => {
    const checkpoint = await (await evidenceOf(tenant)).checkpoint();
    return { json: { checkpoint }, text: () => checkpoint.trimEnd() };
  });

  const exporting = group
    .command('export <file>')
    .description('sign the log, and write all of it, or a part')
    .option('--since <time>', 'from this time, this date in UTC, or this long ago, such as 30d')
    .option('--until <time>', 'before this time')
    .option('--actor <id>', 'only this actor')
    .option('--principal <id>', 'only this principal')
    .option('--grant <id>', 'only this grant, and those delegated from it')
    .option('--tool <tool>', 'only this tool, as service/tool')
    .option('--outcome <outcome>', 'only the records with this outcome, as for "log"')
    .option('--find <words>', 'only the decisions with these words');
  act<ExportOptions>(
    exporting,
    async (tenant, [file], { since, until, actor, principal, grant, tool, outcome, find }) => {
      const options = { since, until, actor, principal, grant, tool, outcome, find };
      const exported = await (await evidenceOf(tenant)).export(file, options);
      const archived = exported.part?.archived;
      const rest = archived ? ` The first ${counted(archived)} of the log are in archives.` : '';
      return { json: exported, text: () => `Wrote ${counted(exported.records)} to ${file}.${rest}` };
    },
  );

  const archiving = group
    .command('archive <file>')
    .description('move old records to a new file, and free their space')
    .requiredOption('--before <time>', 'this time, this date in UTC, or this long ago, such as 90d')
    .option('--reason <text>', 'why, for the evidence');
  act<{ before: string; reason?: string }>(archiving, async (tenant, [file], { before, reason }) => {
    const archived = await (await evidenceOf(tenant)).archive(file, { before, reason });
    const moved = `Moved ${counted(archived.records)} to ${file}. Keep it safe: it is their only copy.`;
    return {
      json: archived,
      text: () => (archived.records > 0 ? moved : 'No record is that old, so nothing was moved.'),
    };
  });

  const erasing = group
    .command('erase')
    .description("remove one person's arguments, facts and notes from the store, for good")
    .requiredOption('--principal <id>', 'the person')
    .option('--reason <text>', 'why, for the evidence')
    .option('-y, --yes', 'do not ask');
  act<{ principal: string; reason?: string }>(erasing, async (tenant, _, { principal, reason }) => {
    const preview =
      `This erases the data of every call for ${principal} in ${tenant.config.tenant}, and the notes that they wrote, for good.\n` +
      'Their open approvals are cancelled. All calls wait while the files of the store are rewritten.';
    if (!(await agreedTo(erasing, preview))) return undefined;
    const erasure = await (await evidenceOf(tenant)).erase({ principal, reason });
    return { json: erasure, text: () => describeErasure(erasure) };
  });

  const proving = group.command('receipt <decision>').description('print the proof of one call');
  act(proving, async (tenant, [decisionId]) => {
    const receipt = await (await evidenceOf(tenant)).receipt(decisionId);
    return { json: receipt, text: () => stringify(receipt) };
  });

  addVerify(group);
}

/** An auditor has no configuration and no store, so this opens neither. */
function addVerify(group: Command): void {
  const command = group
    .command('verify <file>')
    .description('check an export, an archive or a receipt, offline')
    .requiredOption('--key <key>', 'the line that "evidence key" prints, or a file that holds it')
    .option('--checkpoint <file>', 'an earlier checkpoint or export, which the log must extend')
    .option('--replay', 'decide each call again under its recorded policy');
  command.action(async (file: string, options: VerifyOptions) => {
    const result = await (await import('../../evidence/verify.ts')).verifyFile(file, options);
    if (!result.verified) {
      process.exitCode = REFUSED;
      warn(`${file} does not verify: ${result.problem}`);
    }
    if (wantsJson(command))
      await printJson(result.verified ? result : { ...result, reasonCodes: ['EVIDENCE_ALTERED'] });
    else if (result.origin) await print(describe(result));
  });
}

const counted = (records: number): string => `${records} ${records === 1 ? 'record' : 'records'}`;

function describeErasure({ principal, unsalted, unsettled, archived, unscrubbed, ...done }: Erasure): string {
  const isNothing = Object.values(done).every((count) => count === 0);
  return fields([
    [
      'Erased',
      isNothing
        ? `nothing: the store has no data of ${principal}`
        : `the data of ${counted(done.records)} of ${principal}`,
    ],
    ['Notes', done.notes > 0 ? `${done.notes} that they wrote` : undefined],
    ['Approvals', done.approvals > 0 ? `${done.approvals} removed` : undefined],
    ['Business keys', done.keys > 0 ? `${done.keys} concealed. Each is still refused` : undefined],
    [
      'Old format',
      unsalted > 0
        ? `${counted(unsalted)} of an earlier release had no salt. Whoever guesses all of one can confirm the guess by its hash`
        : undefined,
    ],
    [
      'Unsettled',
      unsettled.length > 0
        ? `${unsettled.length} of their calls keep an amount and digests. See "procura holds list", settle them, and erase again`
        : undefined,
    ],
    ['Still on disk', unscrubbed],
    [
      'Not reached',
      `backups, earlier exports and receipts${archived > 0 ? `, and the archives of the first ${counted(archived)}` : ''}`,
    ],
  ]);
}

function describe(verification: Verification): string {
  const { verified, records, origin, part, erased, restated, extends: earlier, passkeys, call, replay } = verification;
  const scope = [
    part?.isArchive && 'an archive',
    ...selectorsIn(part ?? {}),
    part?.since && `since ${part.since}`,
    part?.until && `until ${part.until}`,
  ];
  const text = (value: unknown) => (Array.isArray(value) ? value.join(', ') : String(value ?? ''));
  const replayed =
    replay &&
    `${replay.same} the same, ${replay.different} different, ${replay.unreplayable} cannot be replayed, ` +
      `${replay.undecided} refused before they were decided`;
  return fields([
    [verified ? 'Verified' : 'Signed', `${counted(records)} of ${origin}`],
    ['Part', scope.filter(Boolean).join(', ')],
    ['Complete', verification.completeness],
    ['Erased', erased ? `${counted(erased)}, each accounted for by a signed erasure` : undefined],
    [
      'Old format',
      restated ? `what is left of ${restated} of those rests on that erasure, and not on the tree` : undefined,
    ],
    ['Extends', earlier === undefined ? undefined : `the earlier checkpoint of ${counted(earlier)}`],
    ['Call', call && `${call.tool} at ${call.time} (${call.decisionId})`],
    ['Actor', text(call?.actor)],
    ['For', text(call?.principal)],
    ['Grants', text(call?.chain)],
    ['Policy', text(call?.policyDigest)],
    ['Decision', call && `${call.effect} ${text(call.reasonCodes)}`],
    ['Approved by', text(call?.approvedBy)],
    ['Passkeys', passkeys === undefined ? undefined : `${passkeys} checked against the approver's enrolled key`],
    ['Outcome', call?.outcome],
    ['Replay', replayed],
    ...(replay?.findings ?? []).map(({ record, problem }) => [`Record ${record}`, problem] as const),
  ]);
}
