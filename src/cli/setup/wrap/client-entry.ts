/**
 * Turns a client's entry into a service. What may be secret, and what only the client can fill in, stays in the
 * client's file as a variable of the gateway's environment. The configuration only names it.
 */
import { homedir } from 'node:os';
import { basename, resolve, sep } from 'node:path';
import { parseEnv } from 'node:util';
import type { JSONPath } from 'jsonc-parser';
import { mapClient } from '../../../deployment/variables.ts';
import { ENV_REFERENCE } from '../../../util/env.ts';
import { isList, isObject, type Json, listOr, objectOr } from '../../../util/json.ts';
import { readExact } from '../files.ts';
import { type Launch, looksSecret, mapValues, type Strings, variableName } from '../launch.ts';
import { firstFree } from '../project.ts';
import type { Entry } from './client-file.ts';
import { type Hosted, hostedOf } from './hosted-entry.ts';

const CLIENT_VARIABLE = /\$\{([^{}]+)\}/g;
/** Stands for what only the client knows. Most servers list their tools whatever their key is. */
const UNKNOWN = 'unset';
/** Under these names a value would change the gateway itself, and not only its server. */
export const OF_THE_GATEWAY = /^(NODE_OPTIONS$|LD_|DYLD_|PROCURA_)|^(?![A-Za-z_]\w*$)/;

/** A value of the original entry, and the variable that holds it in the wrapped one. */
export interface Slot {
  /** Empty for a part of a value, which is then in `text`. */
  readonly path: JSONPath;
  readonly variable: string;
  readonly text?: string | undefined;
}

const isScalar = (value: Json): boolean => !isList(value) && !isObject(value);

export const stringsOf = (mapping: Json | undefined): Strings =>
  Object.fromEntries(
    Object.entries(objectOr(mapping)).flatMap(([key, value]) => (value === null ? [] : [[key, String(value)]])),
  );

/** Why the gateway cannot stand in for this entry. */
export function obstacleTo({ value }: Pick<Entry, 'value'>): string | undefined {
  const { command, url, args = [], type = '' } = value;
  const isPlain = (member: Json | undefined) =>
    member == null || (isObject(member) && Object.values(member).every(isScalar));
  if (typeof (command ?? url) !== 'string' || (command ?? url) === '') return 'it has neither a command nor a url';
  if (!isList(args) || !args.every(isScalar)) return 'its args are not a list of words';
  if (!isPlain(value.env) || !isPlain(value.headers)) return 'its env or headers are not names with values';
  const words = [command, value.cwd, ...args, ...Object.entries(stringsOf(value.env)).flat()];
  if (words.some((word) => String(word).includes('\0'))) return 'it has a NUL character, which no program can be given';
  if (!/^(|stdio|local|http|streamable[-_]?http|sse)$/i.test(String(type)))
    return 'the gateway speaks only stdio, Streamable HTTP and SSE. Use such an address of the server';
  if (
    value.headersHelper ||
    (value.auth && !isObject(value.auth) && !/^(oauth|dynamic_discovery)$/.test(String(value.auth)))
  )
    return 'the client has a way of its own to log in to it, which the gateway lacks. Give it a token in "headers"';
  return value.sandboxEnabled ? "the gateway cannot keep its state in the client's sandbox" : undefined;
}

/** The variables that are the same each time the client starts this entry. */
function fixedOf({ workspace }: Entry): Map<string, string> {
  const always = { userHome: homedir(), pathSeparator: sep, '/': sep };
  const ofProject = workspace && { workspaceFolder: workspace, workspaceFolderBasename: basename(workspace) };
  return new Map(Object.entries({ ...always, ...ofProject }));
}

/** A value as the client would fill it in, as far as that can be told here. */
function filled(text: string, entry: Entry, unknown: () => string = () => UNKNOWN): string {
  const fixed = fixedOf({ ...entry, workspace: entry.workspace ?? process.cwd() });
  const result = text.replace(CLIENT_VARIABLE, (_, inside: string) => {
    const input = entry.inputs.find(({ id }) => `input:${id}` === inside)?.default;
    const [, name = '', fallback] = /^(?:env:)?(\w+)(?::-(.*))?$/s.exec(inside) ?? [];
    // Some servers fill in their own arguments from the entry's env.
    const beside = stringsOf(entry.value.env)[name];
    const stated = [fixed.get(inside), input, process.env[name], fallback, beside?.includes('${') ? undefined : beside];
    return stated.find((each) => typeof each === 'string') ?? unknown();
  });
  return result.replace(ENV_REFERENCE, UNKNOWN);
}

/** For a value that only the client knows, the operator can set the variable that stands for it. */
function valueFor(variable: string, text: string, entry: Entry): string {
  let isKnown = true;
  const value = filled(text, entry, () => {
    isKnown = false;
    return UNKNOWN;
  });
  return isKnown ? value : (process.env[variable] ?? value);
}

function fromEnvFile(entry: Entry): Strings {
  const { envFile } = entry.value;
  if (typeof envFile !== 'string') return {};
  const text = readExact(resolve(entry.workspace ?? '.', filled(envFile, entry))).replace(/^\ufeff/, '');
  const usable = Object.entries(parseEnv(text) as Strings).filter(([key]) => /^[A-Za-z_]\w*$/.test(key));
  return mapValues(Object.fromEntries(usable), (value) => value.replace(ENV_REFERENCE, UNKNOWN));
}

/** The environment that the client gives an entry's process. */
export const variablesOf = (entry: Entry): Strings => ({
  ...fromEnvFile(entry),
  ...mapValues(stringsOf(entry.value.env), (value, key) => valueFor(key, value, entry)),
});

/** `store` is the configuration's, whose variables no server's may replace. */
export function launchOf(entry: Entry, service: string, store = ''): { launch: Launch; slots: Slot[] } {
  const { command, args, cwd } = entry.value;
  const variables = { ...variablesOf(entry) };
  const slots: Slot[] = [];
  const lift = (path: JSONPath, text: string, ...name: (string | number)[]): string => {
    const isTaken = (each: string) => Object.hasOwn(variables, variableName(each));
    const variable = variableName(firstFree(variableName(service, ...name), isTaken));
    variables[variable] = valueFor(variable, text, entry);
    // mcp-remote fills in its headers from the entry's env.
    const beside = (whole: string, key: string) => stringsOf(entry.value.env)[key] ?? whole;
    slots.push({ path, variable, ...(path.length === 0 && { text: text.replace(ENV_REFERENCE, beside) }) });
    return `\${${variable}}`;
  };
  // A project's own folder is left for the client to fill in, so that the configuration holds in a clone.
  const fixed = fixedOf({ ...entry, workspace: undefined });
  const word = (path: JSONPath, given: Json | undefined, before?: Json, name?: string): string => {
    const text = String(given).replace(CLIENT_VARIABLE, (whole, inside: string) => fixed.get(inside) ?? whole);
    const stays = text.includes('${') || looksSecret(text, String(before ?? ''));
    return stays ? lift(path, String(given), ...(name ? [name] : path)) : text;
  };

  const own = mapValues(stringsOf(entry.value.env), (value, key) => {
    if (OF_THE_GATEWAY.test(key) || store.includes(`\${${key}}`)) return lift(['env', key], value, key);
    slots.push({ path: ['env', key], variable: key });
    return `\${${key}}`;
  });
  const env = { ...mapValues(fromEnvFile(entry), (_, key) => `\${${key}}`), ...own };
  const unlessEmpty = (values: Strings) => (Object.keys(values).length > 0 ? values : undefined);
  const folder = resolve(entry.workspace ?? '.', typeof cwd === 'string' ? filled(cwd, entry) : '.');
  const hostedWay = ({ way, places, carriers }: Hosted) => {
    const placeOf = (name: string) => places.get(name) ?? [];
    for (const path of carriers) lift(path, String(listOr(args)[path[1] as number]), ...path);
    const client = (text: string, key: string) =>
      key === 'client_secret' || (key === 'client_id' && text.includes('${')) ? lift(placeOf(key), text, key) : text;
    const { url } = way;
    return {
      ...way,
      url: word(placeOf('url'), url, undefined, 'url'),
      headers: unlessEmpty(mapValues(way.headers ?? {}, (value, key) => lift(placeOf(`header ${key}`), value, key))),
      oauth: mapClient(way.oauth, client),
    };
  };
  const hosted = hostedOf(entry.value, folder);
  const way = hosted
    ? hostedWay(hosted)
    : {
        command: word(['command'], command),
        args: listOr(args).map((each, index, all) => word(['args', index], each, all[index - 1])),
        env: unlessEmpty(env),
      };
  return { launch: { ...way, cwd: folder, variables }, slots };
}

/** The variables whose values only the client knows. */
export const unknownAmong = ({ variables }: Launch): string[] =>
  Object.keys(variables).filter((name) => new RegExp(`\\b${UNKNOWN}\\b`).test(variables[name] as string));
