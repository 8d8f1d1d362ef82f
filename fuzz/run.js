/** The command line of the fuzzer. See docs/testing.md. */
import { Argument, Command, InvalidArgumentError } from 'commander';
import { supervise } from './supervise.js';

/** The files of targets/, and what each exports. */
const FAMILIES = {
  framing: 'lines events messages',
  values: 'json money durations instants',
  resources: 'patterns globs paths urls templates profiles sql',
  documents: 'schemas conditions statements policies',
  signed: 'bundles exports receipts parts archives webhooks sessions',
  coding: 'commands options hooks patches',
  web: 'forms authorizations addresses databases',
  setup: 'guesses openapi settings',
  records: 'masks cells erasures journal blocks',
};

const TARGETS = Object.fromEntries(
  Object.entries(FAMILIES).flatMap(([file, names]) => names.split(' ').map((name) => [name, file])),
);

function whole(text) {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const command = new Command('npm run fuzz --')
  .description('Feeds generated input to what Procura parses and matches, under a cap on memory and time.')
  .addArgument(new Argument('[target...]', 'default: all but growth').choices([...Object.keys(TARGETS), 'growth']))
  .option('--seed <n>', 'the seed of every input', whole, 1)
  .option('--seconds <n>', 'processor time for each target', whole, 5)
  .option('--inputs <n>', 'inputs for each target, in place of --seconds', whole)
  .option('--only <text>', 'the cases of growth whose name holds this text', '')
  .option('--json', 'print one line of JSON for each result')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));
const { json, only, ...options } = command.parse().opts();

const jobs = [];
for (const name of command.args.length > 0 ? command.args : Object.keys(TARGETS)) {
  if (name !== 'growth') jobs.push({ ...options, name, file: TARGETS[name] });
  else {
    const names = Object.keys((await import('./growth.js')).CASES);
    jobs.push(...names.filter((each) => each.includes(only)).map((each) => ({ name: each })));
  }
}
if (jobs.length === 0) command.error(`No case of growth has "${only}" in its name.`);

for await (const result of supervise(jobs)) {
  const { name, finding, ...figures } = result;
  const counts = Object.entries(figures).map(([key, value]) => `${key} ${value}`);
  const line = `${finding ? 'FAIL' : 'ok  '} ${name}: ${counts.join(', ')}${finding ? `\n${finding}\n` : ''}`;
  console.log(json ? JSON.stringify(result) : line);
  if (finding) process.exitCode = 1;
}
