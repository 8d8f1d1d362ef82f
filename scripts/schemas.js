/** The JSON Schemas of the files that people write, made from the schemas that Procura itself reads them with. */
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import * as z from 'zod';
import { fixturesDocument } from '../dist/analysis/fixture.js';
import { childDraft } from '../dist/core/grants/statement.js';
import { policyDocument } from '../dist/core/policy/rules.js';
import { configDocument } from '../dist/deployment/config/schema.js';

export const WORDS = parse(readFileSync(new URL('descriptions.yaml', import.meta.url), 'utf8'));

/** By the whole path of a key. */
export const DESCRIPTIONS = new Map(
  Object.entries(WORDS.keys).flatMap(([parent, keys]) =>
    Object.entries(keys).map(([key, text]) => [`${parent}.${key}`, text]),
  ),
);

const DOCUMENTS = {
  config: ['Procura configuration', configDocument],
  policy: ['Procura policy', policyDocument],
  fixtures: ['Procura policy fixtures', fixturesDocument],
  // A file does not say whether it is a root, so only what a child must state is required.
  grant: ['Procura grant', childDraft],
};

/** Only a host's code can give such a value as a date or a function. In a file, that form would match anything. */
function dropFormsOfCode({ zodSchema, jsonSchema }) {
  const { type, in: input } = zodSchema._zod.def;
  if (['custom', 'date'].includes(input?._zod.def.type ?? type)) jsonSchema.not = {};
}

/** A key that recurs is described once. */
const generalOf = (path) =>
  path.replace(/^fixtures\.fixtures\.grant\./, 'grant.').replace(/^grant\.(principal|actor)\./, 'ENTITY.');

export const formsOf = ({ anyOf = [], oneOf = [], items }) => [...anyOf, ...oneOf, ...(items ? [items] : [])];

/** Every key under a schema, at any depth and in each of its forms. */
export function* keysOf(schema, parent, isOneForm = false) {
  for (const form of formsOf(schema)) yield* keysOf(form, parent, isOneForm || form !== schema.items);
  if (typeof schema.additionalProperties === 'object') yield* keysOf(schema.additionalProperties, `${parent}.*`);
  for (const [key, property] of Object.entries(schema.properties ?? {})) {
    const path = generalOf(`${parent}.${key}`);
    yield { path, property, isRequired: !isOneForm && schema.required?.includes(key) };
    yield* keysOf(property, path);
  }
}

function schemaOf(name, title, document) {
  // Draft 7 is the newest that editors all implement.
  const options = { target: 'draft-7', io: 'input', unrepresentable: 'any', override: dropFormsOfCode };
  // Through text, since keys that share one of zod's schemas may share one object.
  const { $schema, ...schema } = JSON.parse(JSON.stringify(z.toJSONSchema(document, options)), (key, value) =>
    key === 'anyOf' ? value.filter((form) => !form.not) : value,
  );
  for (const { path, property } of keysOf(schema, name)) {
    const description = DESCRIPTIONS.get(path.replace('config.templates.*.grant.', 'grant.'));
    property.description ??= description?.replace(/\[([^\]]+)\]\([^)]+\)/g, '$1');
  }
  return { $schema, title, ...schema };
}

export const SCHEMAS = Object.entries(DOCUMENTS).map(([name, [title, document]]) => [
  name,
  schemaOf(name, title, document),
]);
