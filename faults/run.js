/** The command line of the fault campaign. See docs/testing.md. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { hasPostgres } from '../test/support/postgres.js';
import { runCampaign } from './campaign.js';
import { GUARDS } from './guards.js';
import { UnknownFault } from './injector.js';
import { describe } from './report.js';
import { STORES } from './stores.js';

function whole(text) {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const command = new Command('npm run faults --')
  .description('Runs three Procura processes under faults, and checks the guarantees against what the tool did.')
  .addOption(new Option('--store <name>', 'the store (default: each in turn)').choices(Object.keys(STORES)))
  .option('--seed <n>', 'the seed of every random choice', whole, 1)
  .option('--calls <n>', 'make at least this many calls', whole, 4000)
  .option('--faults <n>', 'inject this many faults', whole, 11)
  .option('--only <fault>', 'inject no other kind of fault')
  .addOption(
    new Option('--remove <guard>', 'run without a guard, to see a check fail').choices(
      Object.keys(GUARDS).filter((name) => GUARDS[name].caughtBy),
    ),
  )
  .option('--json', 'print one line of JSON for each store')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));
const options = command.parse().opts();

const stores = options.store ? [options.store] : Object.keys(STORES);
if (stores.includes('postgres') && !hasPostgres)
  command.error('PostgreSQL is not installed (no initdb).\nInstall it, or run with --store sqlite.');

// Exiting ends the processes and the database. A signal's default would leave a paused process behind.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

for (const store of stores) {
  const report = await runCampaign({ ...options, store }).catch((error) => {
    if (error instanceof UnknownFault) command.error(error.message);
    throw error;
  });
  console.log(options.json ? JSON.stringify(report) : describe(report));
  if (!report.passed) process.exitCode = 1;
}
