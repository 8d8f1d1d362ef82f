/** The command line of the simulator. See docs/testing.md. */
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { GUARDS, libraryWithSwitches } from '../faults/guards.js';
import { describe } from '../faults/report.js';
import { FAULT_NAMES } from './faults.js';
import { runWorlds } from './worlds.js';

const CALLS_FOR_A_FAULT = 200;

const atLeast = (least) => (text) => {
  if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
};

const command = new Command('npm run sim --')
  .description('Runs Procura on a simulated clock, disk, network and tool, and checks its guarantees against a model.')
  .option('--seed <n>', 'decides all that happens', atLeast(0), 1)
  .option('--calls <n>', 'make at least this many calls', atLeast(1), 100_000)
  .option('--faults <n>', `inject this many faults (default: one in ${CALLS_FOR_A_FAULT} calls)`, atLeast(0))
  .option('--jobs <n>', 'use this many processes', atLeast(1), availableParallelism())
  .addOption(
    new Option(
      '--only <fault...>',
      'inject no other kinds of fault (default: all, or the one that a removed guard is for)',
    ).choices(FAULT_NAMES),
  )
  .addOption(
    new Option('--remove <guard...>', 'run without each of these in turn, until its check fails').choices(
      Object.keys(GUARDS),
    ),
  )
  .option('--json', 'print one line of JSON for each run')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));
const {
  seed,
  calls,
  faults = Math.ceil(calls / CALLS_FOR_A_FAULT),
  jobs,
  only: given,
  remove,
  json,
} = command.parse().opts();
if (faults > calls) command.error('Give at most as many faults as calls.');

async function run(library, removed) {
  const startedAt = process.uptime();
  const { caughtBy = [], foundBy = caughtBy, foundUnder } = GUARDS[removed] ?? {};
  const only = given ?? (foundUnder && [foundUnder]);
  const result = await runWorlds({ library, seed, calls, faults, jobs, only, until: [foundBy].flat() });
  const seconds = Math.round((process.uptime() - startedAt) * 10) / 10;
  const report = { version: 'Simulated', seed, removed, seconds, ...result };
  const flags = `${only ? ` --only ${only.join(' ')}` : ''}${removed ? ` --remove ${removed}` : ''}`;
  const replays = result.failures.map(
    (world) => `  Replay: npm run sim -- --seed ${world.seed} --calls ${world.calls} --faults ${world.faults}${flags}`,
  );
  console.log(json ? JSON.stringify(report) : [describe(report), `  Trace: ${report.digest}`, ...replays].join('\n'));
  if (!report.passed) process.exitCode = 1;
}

if (remove) {
  const folder = mkdtempSync(join(tmpdir(), 'procura-sim-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  const { library, without } = await libraryWithSwitches(
    remove.map((name) => GUARDS[name]),
    folder,
  );
  for (const name of remove) {
    without(GUARDS[name]);
    await run(library, name);
  }
} else await run(new URL('../dist/index.js', import.meta.url).href);
