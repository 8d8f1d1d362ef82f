/** The pages of docs/reference/, with what stands between `<!-- generated: KIND -->` and `<!-- end -->` made afresh. */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import Fastify from 'fastify';
import { createProgram } from '../dist/cli/program.js';
import { addV1 } from '../dist/server/v1/v1.js';
import { meaningOf } from '../dist/server/views/meanings.js';
import { CATALOGUE } from '../dist/util/errors.js';
import { DESCRIPTIONS, formsOf, keysOf, SCHEMAS, WORDS } from './schemas.js';

const FOLDER = new URL('../docs/reference/', import.meta.url);
const REGION = /^(<!-- generated: (\w+) ?(.*?) -->\n).*?^(?=<!-- end -->)/gms;

const code = (text) => `\`${text}\``;
const codes = (texts) => texts.map(code).join(', ');
const sentences = (...parts) => parts.filter(Boolean).join(' ');

const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |\n`)
    .join('');

// Keys

/** By path. A key that several forms of its parent have is listed once. */
export const KEYS = new Map(
  SCHEMAS.flatMap(([name, schema]) => Array.from(keysOf(schema, name), (key) => [key.path, key]))
    // A template's terms are a grant's, and are listed there.
    .filter(([path]) => !path.includes('.templates.*.grant.')),
);

/** Longer lists, such as the verbs, have a table of their own. */
const MAX_VALUES = 12;
/** Their values are listed at another key. */
const UNLISTED = ['config.issuers.profile', 'config.services.*.inspection.requires', 'grant.inspection.required'];

const valuesOf = (schema) => [...(schema.enum ?? []), ...formsOf(schema).flatMap(valuesOf)];

function meaningOfKey({ path, property, isRequired }) {
  const text = DESCRIPTIONS.get(path);
  if (text === undefined) throw new Error(`scripts/descriptions.yaml does not describe ${path}`);
  const values = UNLISTED.includes(path) ? [] : [...new Set(valuesOf(property))];
  const listsValues = values.length <= MAX_VALUES && values.some((value) => !text.includes(code(value)));
  const statesDefault = !['undefined', 'object'].includes(typeof property.default) && !text.includes('Default:');
  return sentences(
    text,
    listsValues && `Values: ${codes(values)}.`,
    statesDefault && `Default: ${code(property.default)}.`,
    isRequired && 'Required.',
  );
}

/** The keys under a path, less those under a longer path that has a table too. */
function keys(parent, parents) {
  const parentOf = (path) =>
    parents.filter((each) => path.startsWith(`${each}.`)).sort((a, b) => b.length - a.length)[0];
  const nameOf = (path) => (parent === 'ENTITY' ? path : path.slice(parent.length + 1));
  const own = [...KEYS.values()].filter(({ path }) => parentOf(path) === parent);
  return table(
    ['Key', 'Meaning'],
    own.map((key) => [code(nameOf(key.path)), meaningOfKey(key)]),
  );
}

// Commands

function* commandsOf(parent, path = []) {
  for (const command of parent.commands) {
    const names = [...path, command.name()];
    if (command.commands.length === 0 || command.options.length > 0) yield [names.join(' '), command];
    yield* commandsOf(command, names);
  }
}

function commands() {
  const program = createProgram();
  const operandOf = (operand) => {
    const name = operand.name() + (operand.variadic ? '...' : '');
    return operand.required ? `<${name}>` : `[${name}]`;
  };
  const common = program.options.map(({ flags, description }) => `- ${code(flags)} ${description}\n`);
  const rows = Array.from(commandsOf(program), ([name, command]) => {
    const usage = code(sentences(name, ...command.registeredArguments.map(operandOf)));
    return [usage, command.description(), codes(command.options.map(({ long }) => long))];
  });
  return `## Flags of every command\n\n${common.join('')}\n## Commands\n\n${table(['Command', 'Does', 'Flags'], rows)}`;
}

// Routes

async function openApi() {
  const app = Fastify();
  // Only the routes' handlers read the site.
  addV1(app, {});
  return (await app.inject('/v1/openapi.json')).json();
}

function routes({ paths }) {
  const rows = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { description, security, parameters, requestBody }]) => [
      code(`${method.toUpperCase()} ${path}`),
      description?.replace(/^Needs the role (.*)\.$/, '$1') ?? Object.keys(security[0])[0],
      codes([
        ...parameters.filter((each) => each.in === 'query').map(({ name }) => name),
        ...Object.keys(requestBody?.content['application/json'].schema.properties ?? {}),
      ]),
    ]),
  );
  return table(['Route', 'For', 'Takes'], rows);
}

// Reason codes

const titleOf = (kind) => (kind === 'aadp' ? 'AADP' : kind[0].toUpperCase() + kind.slice(1));

const reasons = () =>
  Object.entries(CATALOGUE)
    .map(([kind, statuses]) => {
      const rows = Object.entries(statuses).map(([name, status]) => [
        code(name),
        code(status),
        WORDS.codes[name] ?? meaningOf(name),
      ]);
      return `## ${titleOf(kind)}\n\n${table(['Code', 'Status', 'Meaning'], rows)}`;
    })
    .join('\n');

const BIOME = createRequire(import.meta.url).resolve('@biomejs/biome/bin/biome');

/** As the lint wants it. */
const formatted = (input) =>
  execFileSync(process.execPath, [BIOME, 'format', '--stdin-file-path=page.md'], {
    input,
    cwd: FOLDER,
    encoding: 'utf8',
  });

/** Each page's `file`, its `text` as it is, and its `fresh` text. */
export async function referencePages() {
  const pages = readdirSync(FOLDER).map((name) => {
    const file = new URL(name, FOLDER);
    return { file, text: readFileSync(file, 'utf8') };
  });
  const parents = pages.flatMap(({ text }) => Array.from(text.matchAll(REGION), ([, , , parent]) => parent));
  const document = await openApi();
  const kinds = { keys: (parent) => keys(parent, parents), commands, routes: () => routes(document), reasons };
  return pages.map((page) => ({
    ...page,
    fresh: formatted(page.text.replace(REGION, (_, opening, kind, parent) => `${opening}\n${kinds[kind](parent)}\n`)),
  }));
}
