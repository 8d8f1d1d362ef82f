/**
 * surface.txt lists what programs may be written against. A line may be added to it, with `vitest --update`,
 * and none is ever changed or taken away.
 */
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { startServer } from '../../src/server/server.ts';
import { CATALOGUE } from '../../src/util/errors.ts';
import { project, ROOT } from '../support/project.js';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const all = (text, pattern) => Array.from(text.matchAll(pattern), ([, name]) => name);

/** The declarations leave out what is marked internal. */
const ENTRIES = Object.entries(JSON.parse(read('package.json')).exports).filter(([, { types }]) => types);
const CLASSES = ['engine/procura', 'gateways/client/connect', 'util/errors', 'verifier', 'upstream'].concat(
  ['grants', 'blocks', 'approvals', 'holds', 'evidence'].map((name) => `engine/admin/${name}`),
);

const exported = () =>
  ENTRIES.flatMap(([subpath, { types }]) => {
    const listed = all(read(types), /^export (?:type )?\{(.*?)\}/gms).flatMap((names) => names.split(','));
    const declared = all(read(types), /^export (?:declare )?(?:class|const|function|interface|type) (\w+)/gm);
    const names = [...listed.map((name) => name.trim().split(' ').at(-1)), ...declared].filter(Boolean);
    return names.map((name) => `export procura${subpath.slice(1)} ${name}`);
  });

const members = () =>
  CLASSES.flatMap((file) => [...read(`dist/${file}.d.ts`).matchAll(/^export declare class (\w+)(.*?)^\}/gms)]).flatMap(
    ([, name, body]) => all(body, /^ {4}(?:readonly )?(\w+)/gm).map((member) => `member ${name}.${member}`),
  );

function commands(command, path) {
  const operands = command.registeredArguments.map((each) =>
    each.required ? ` <${each.name()}>` : ` [${each.name()}]`,
  );
  return [
    `command ${path}${operands.join('')}`,
    ...command.options.map(({ flags }) => `flag ${path} ${flags}`),
    ...command.commands.flatMap((each) => commands(each, `${path} ${each.name()}`)),
  ];
}

/** The console's own routes are private to the page that ships with them. */
async function routes() {
  const found = [];
  const watch = ({ fastify }) =>
    fastify.addHook('onRoute', ({ method, url }) =>
      found.push(...[method].flat().map((each) => `route ${url} ${each}`)),
    );
  subscribe('fastify.initialization', watch);
  const config = loadConfig(project({ 'procura.yaml': { services: {} } }).path('procura.yaml'));
  await (await startServer(config, { host: '127.0.0.1', port: 0 })).close();
  unsubscribe('fastify.initialization', watch);
  return found.filter((line) => !line.startsWith('route /console/api'));
}

function keys({ properties = {}, additionalProperties, items, anyOf = [], oneOf = [] }, path) {
  return [
    ...Object.entries(properties).flatMap(([key, inner]) => [`key ${path}.${key}`, ...keys(inner, `${path}.${key}`)]),
    ...(typeof additionalProperties === 'object' ? keys(additionalProperties, `${path}.*`) : []),
    ...[...anyOf, ...oneOf, items].flatMap((form) => (form ? keys(form, path) : [])),
  ];
}

test('the public surface is the one that is listed', async () => {
  const lines = [
    ...exported(),
    ...members(),
    ...commands(createProgram(), 'procura'),
    ...(await routes()),
    ...['config', 'policy', 'fixtures', 'grant'].flatMap((kind) =>
      keys(JSON.parse(read(`dist/schemas/${kind}.json`)), kind),
    ),
    ...Object.values(CATALOGUE).flatMap((codes) => Object.entries(codes).map((each) => `code ${each.join(' ')}`)),
  ];
  await expect(`${[...new Set(lines)].sort().join('\n')}\n`).toMatchFileSnapshot('surface.txt');
});

test('the manual shows every export', () => {
  const pages = ['guides', 'reference'].flatMap((folder) =>
    readdirSync(join(ROOT, 'docs', folder)).map((name) => read(`docs/${folder}/${name}`)),
  );
  const shown = pages.flatMap((page) => all(page, /(^import \{.*\} from 'procura|`[^`\n]+`)/gm)).join(' ');
  const words = new Set(shown.match(/\w+/g));
  expect(exported().filter((line) => !words.has(line.split(' ').at(-1)))).toEqual([]);
});
