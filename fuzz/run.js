/** The command line of the fuzzer. See docs/testing.md. */
import { Argument, Command, InvalidArgumentError } from 'commander';
import { supervise } from './supervise.js';

const TARGETS = {
  lines: 'framing',
  events: 'framing',
  messages: 'framing',
  json: 'values',
  money: 'values',
  durations: 'values',
  instants: 'values',
  patterns: 'resources',
  globs: 'resources',
  paths: 'resources',
  urls: 'resources',
  templates: 'resources',
  schemas: 'documents',
  conditions: 'documents',
  statements: 'documents',
  policies: 'documents',
  bundles: 'signed',
  exports: 'signed',
  receipts: 'signed',
};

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
