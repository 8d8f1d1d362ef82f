import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Loss } from '../../store/history.ts';
import { expand } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import { act, configOf, show, type Work } from '../command.ts';

/** What a store that went back in time has forgotten, and what to do about each. */
const MAY_BE_LOST = [
  'Revocations, suspensions, blocks and rejections: what they refused is allowed again. Repeat them.',
  "Payments and other calls: an invoice can be paid again, and a budget spent again. Compare with the tool's records.",
  'Uses of approvals: one can be used again. Take it back with "procura approvals revoke ID".',
  'Policy releases, and removed agents, operators and keys. Repeat those changes.',
  'Evidence: its numbers are used again. Keep the old store and any exports.',
];

const listed = MAY_BE_LOST.map((each) => `  - ${each}`).join('\n');

const describeLoss = ({ tenant, had, until, has, since }: Loss): string =>
  has < had
    ? `The log of ${tenant} lost at least ${had - has} records, made ${since ? `after ${since} and ` : ''}up to ${until}.`
    : `The log of ${tenant} lost its record of ${until}, and others may have taken the place of those around it.`;

export function addStore(program: Command): void {
  const group = program.command('store').description('move, back up and resume the store');

  const copy = group
    .command('copy')
    .description('move the SQLite store, with every tenant, to an empty PostgreSQL database')
    .argument('[url]', 'a postgres:// URL (default: the configuration\'s "store")');
  copy.action(async (given: string | undefined) => {
    const config = await configOf(copy);
    const url = given ?? (config.store && expand(config.store));
    if (!url)
      throw refusal('ARGUMENTS_INVALID', 'give the postgres:// URL to copy to, or set "store" in the configuration');
    const rows = await (await import('../../deployment/copy.ts')).copyToPostgres(config, url);
    const next = `The SQLite store is retired. Give every process this "store", and the keys in ${config.keys}.`;
    await show(copy, {
      json: { rows },
      text: () => `Moved ${rows.grants} grants and ${rows.evidence} records.\n${next}`,
    });
  });

  const backup = group.command('backup').description('write a consistent copy of the SQLite store, while it is in use');
  act(backup.argument('<file>', 'a file that does not exist yet'), async ({ store, config }, [given]) => {
    const { SqliteStore } = await import('../../store/sqlite/sqlite.ts');
    if (!(store instanceof SqliteStore))
      throw refusal('ARGUMENTS_INVALID', 'back PostgreSQL up with "pg_dump --schema procura"');
    const file = resolve(given);
    await store.backUp(file);
    return {
      json: { file, keys: config.keys },
      text: () => `Wrote ${file}. It needs the keys in ${config.keys}: back those up too.`,
    };
  });

  const resume = group
    .command('resume')
    .description('let calls run again, in every tenant, after the store went back in time')
    .requiredOption('--reason <text>', 'what happened, for the evidence')
    .addHelpText(
      'after',
      `\nAfter a restore or a failover that lost commits, no call runs, while all else works.\nFirst see to what may be lost:\n${listed}`,
    );
  act(resume, resumed, { isQuiet: true });
}

const resumed: Work<{ reason: string }> = async (tenant, _, options) => {
  const losses = await (await import('../../engine/admin/resume.ts')).resumeStore(tenant, options);
  const known = losses.map(describeLoss).join('\n') || 'No process had noticed a loss.';
  const unknown = `Whatever happened since the store's last record may be lost, in any tenant:\n${listed}`;
  return { json: { losses, mayBeLost: MAY_BE_LOST }, text: () => `${known}\n${unknown}\nCalls run again.` };
};
