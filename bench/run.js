/** Runs the files of `benchmarks/`. Each exports a `title` and `run(scope)`, which returns `{ rows, ratios, notes }`. */
import { readdirSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { installPeers } from './peers/install.js';
import { asMarkdown, asText, describeMachine } from './support/report.js';
import { Scope } from './support/scope.js';

const FOLDER = new URL('./benchmarks/', import.meta.url);

const available = readdirSync(FOLDER)
  .map((file) => file.replace(/\.js$/, ''))
  .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));

function wrongUsage(problem) {
  console.error(`${problem}\nUsage: npm run bench -- [--json | --markdown] [${available.join(' ')}]`);
  process.exit(2);
}

function readArguments() {
  try {
    return parseArgs({ allowPositionals: true, options: { json: { type: 'boolean' }, markdown: { type: 'boolean' } } });
  } catch (error) {
    return wrongUsage(error.message);
  }
}

const { values: format, positionals } = readArguments();
const chosen = positionals.map(
  (name) =>
    available.find((id) => id.toLowerCase() === name.toLowerCase()) ?? wrongUsage(`There is no benchmark "${name}".`),
);
const isText = !format.json && !format.markdown;
const machine = describeMachine();
if (isText) console.log(`${machine}\n`);

let scope;
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => scope.close().finally(() => process.exit(1)));

const results = [];
for (const id of chosen.length > 0 ? chosen : available) {
  scope = new Scope();
  const { title, run, needsPeers } = await import(new URL(`${id}.js`, FOLDER));
  if (needsPeers) installPeers();
  if (!isText) console.error(`Running ${id}`);
  try {
    results.push({ id, title, rows: [], ratios: [], notes: [], ...(await run(scope)) });
  } finally {
    await scope.close();
  }
  if (isText) console.log(`${asText(results.at(-1))}\n`);
}

if (format.json) console.log(JSON.stringify({ machine, results }, null, 2));
else if (format.markdown) console.log(asMarkdown(machine, results));
