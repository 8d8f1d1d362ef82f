/** Reads the clients' own files, and writes the copies that they get in the sandbox. */
import { existsSync } from 'node:fs';
import { type ParseError, parse } from 'jsonc-parser';
import { getStaticTOMLValue, parseTOML } from 'toml-eslint-parser';
import { messageOf, refusal } from '../../../util/errors.ts';
import { readText } from '../../../util/files.ts';
import { isObject, type Json, type JsonObject, objectOr } from '../../../util/json.ts';
import { isSecretVariable } from '../../../util/secrets.ts';

/** Claude Code keeps its history in the file that lists its servers. */
const MAX_BYTES = 64 * 1024 * 1024;

function parseJsonc(text: string): Json {
  const errors: ParseError[] = [];
  const value = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (first) throw new SyntaxError(`line ${text.slice(0, first.offset).split('\n').length} is not JSON`);
  return value;
}

/** A file of JSON with comments, or of TOML. One that is absent is empty. */
export function settingsIn(file: string): JsonObject {
  if (!existsSync(file)) return {};
  try {
    const text = readText(file, MAX_BYTES).replace(/^\ufeff/, '');
    return objectOr(file.endsWith('.toml') ? (getStaticTOMLValue(parseTOML(text)) as Json) : parseJsonc(text));
  } catch (error) {
    throw refusal('CONFIGURATION_INVALID', `${file} cannot be read: ${messageOf(error)}`);
  }
}

/** Later layers win, member by member. */
export function merged(...layers: readonly (Json | undefined)[]): JsonObject {
  const members = new Map<string, Json>();
  for (const [key, value] of layers.flatMap((layer) => Object.entries(objectOr(layer))))
    members.set(key, isObject(value) && isObject(members.get(key)) ? merged(members.get(key), value) : value);
  return Object.fromEntries(members);
}

export const without = (object: Json | undefined, ...keys: string[]): JsonObject =>
  Object.fromEntries(Object.entries(objectOr(object)).filter(([key]) => !keys.includes(key)));

/** Variables that a setting gives the client, without the secrets that are not its own keys. */
export const withoutSecrets = <Value>(variables: Readonly<Record<string, Value>>, keys: readonly string[]) =>
  Object.fromEntries(
    Object.entries(variables).filter(([name, value]) => keys.includes(name) || !isSecretVariable(name, String(value))),
  );

export const asJson = (value: JsonObject): string => `${JSON.stringify(value, null, 2)}\n`;

const tomlText = (text: string): string => JSON.stringify(text.toWellFormed()).replaceAll('\x7f', '\\u007f');

export function tomlValue(value: unknown): string {
  if (typeof value === 'string') return tomlText(value);
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return `[${value.map(tomlValue).join(', ')}]`;
  return isObject(value) ? `{ ${tomlMembers(value).join(', ')} }` : String(value);
}

const tomlMembers = (table: JsonObject): string[] =>
  Object.entries(table).map(([key, value]) => `${tomlText(key)} = ${tomlValue(value)}`);

export const asToml = (table: JsonObject): string => `${tomlMembers(table).join('\n')}\n`;

export const textOr = (value: Json | undefined): string | undefined =>
  typeof value === 'string' && value !== '' ? value : undefined;

export const isOn = (value: Json | undefined): boolean => /^(1|true|yes|on)$/i.test(String(value));

export const addresses = (...texts: readonly (Json | undefined)[]): URL[] =>
  texts.flatMap((text) =>
    typeof text === 'string' && /^https?:/.test(text) && URL.canParse(text) ? new URL(text) : [],
  );

/** A client's arguments before `--`, after which all is its prompt. */
export const optionsIn = (args: readonly string[]): readonly string[] =>
  args.includes('--') ? args.slice(0, args.indexOf('--')) : args;

export const hasOption = (args: readonly string[], ...names: string[]): boolean =>
  optionsIn(args).some((arg) => names.includes(arg.split('=')[0] as string));

/** Takes an option that has a value out of the arguments. */
export function takeOption(args: readonly string[], ...names: string[]): { values: string[]; rest: string[] } {
  const [values, rest, end] = [[] as string[], [] as string[], optionsIn(args).length];
  for (let index = 0; index < args.length; index++) {
    const arg = args[index] as string;
    const [name = '', ...value] = arg.split('=');
    if (index >= end || !names.includes(name)) rest.push(arg);
    else values.push(value.length > 0 ? value.join('=') : (args[++index] ?? ''));
  }
  return { values, rest };
}

export function refuseOptions(args: readonly string[], title: string, ...names: string[]): void {
  const found = names.find((name) => hasOption(args, name));
  if (found) throw refusal('CONFIGURATION_INVALID', `With ${found}, ${title} would not call Procura. Leave it out.`);
}
