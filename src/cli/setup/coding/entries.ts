/** The servers in a client's files, and the entry that puts the gateway before one. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { ServerSpec } from '../../../deployment/variables.ts';
import type { Surroundings } from '../../../gateways/agent/client.ts';
import { type Json, type JsonObject, listOr, objectOr } from '../../../util/json.ts';
import { invalid, readExact, unlessBroken } from '../files.ts';
import { obstacleTo, stringsOf } from '../wrap/client-entry.ts';
import { MAX_SERVERS } from '../wrap/client-file.ts';
import type { Dialect } from './dialects.ts';
import type { Changes } from './format.ts';
import type { Shareable } from './shareable.ts';

/** The gateway waits 50 s for an approval, and the call needs time after that. */
const SHORTEST_TIMEOUT_S = 60;

export interface Listed {
  readonly dialect: Dialect;
  /** Its file, from the project's folder. */
  readonly path: string;
  readonly name: string;
  /** As the file has it. */
  readonly stated: JsonObject;
  /** Under the names that are the same for every client. */
  readonly value: JsonObject;
}

export const textAt = (file: string): string | undefined => (existsSync(file) ? readExact(file) : undefined);

const entriesIn = (dialect: Dialect, path: string, list: Json | undefined): Listed[] =>
  Object.entries(objectOr(list)).map(([name, given]) => {
    const stated = objectOr(given);
    return { dialect, path, name, stated, value: dialect.read(stated) as JsonObject };
  });

export function listedIn(dialect: Dialect, path: string, text: string): Listed[] {
  const entries = entriesIn(dialect, path, dialect.format.parse(path, text)[dialect.list]);
  if (entries.length > MAX_SERVERS) throw invalid(`${path} has more than ${MAX_SERVERS} servers`);
  return entries;
}

export const listedOf = (dialect: Dialect, root: string): Listed[] =>
  dialect.paths.flatMap((path) => listedIn(dialect, path, textAt(join(root, path)) ?? ''));

export const isOff = ({ enabled, disabled }: JsonObject): boolean => enabled === false || disabled === true;

/** The user's own servers, which no file of the project lists. */
export const listedElsewhere = (dialect: Dialect, where: Surroundings): Listed[] =>
  dialect.elsewhere(where).flatMap(([path, list]) => entriesIn(dialect, path, list));

export const obstacleOf = (listed: Listed): string | undefined =>
  listed.dialect.obstacle?.(listed.stated) ?? obstacleTo(listed);

export function serverOf({
  value: { command, args, env, cwd, url, headers, transport },
}: Pick<Listed, 'value'>): ServerSpec {
  if (typeof command !== 'string')
    return { url: String(url), headers: stringsOf(headers), ...(transport === 'sse' && { transport }) };
  return { command, args: listOr(args).map(String), env: stringsOf(env), cwd: cwd == null ? undefined : String(cwd) };
}

/** The service, if an entry has the form that `wrap CLIENT` writes. */
export function wrappedService({ value }: Listed): string | undefined {
  const [verb, service, ...rest] = listOr(value.args).map(String);
  const isOwn = value.command === 'procura' && verb === 'mcp' && !rest.some((word) => /^--(grant|config)/.test(word));
  return isOwn ? service : undefined;
}

export const servicesIn = (dialect: Dialect, path: string, text: string): string[] =>
  dialect.paths.includes(path) ? listedIn(dialect, path, text).flatMap((each) => wrappedService(each) ?? []) : [];

/** What makes an entry say `wanted` of its server, and nothing else about the way to it. */
export function changesTo({ dialect, stated }: Listed, wanted: Changes): Changes {
  const keys = [...new Set([...Object.keys(wanted), ...dialect.keys])];
  const differing = keys.filter((key) => JSON.stringify(wanted[key]) !== JSON.stringify(stated[key]));
  return Object.fromEntries(differing.map((key) => [key, wanted[key]]));
}

export function gatewayChanges(listed: Listed, service: string, { passed, secrets }: Shareable): Changes {
  const { dialect, stated } = listed;
  const stored = Object.keys(secrets).filter((name) => !name.endsWith(':-'));
  const names = (dialect.forwarded?.(passed, stored) ?? []).filter((name) => name !== 'HOME');
  const env = names.length > 0 ? Object.fromEntries(names.map((name) => [name, `\${${name}}`])) : undefined;
  const { key, perSecond } = dialect.timeout;
  const shortest = SHORTEST_TIMEOUT_S * perSecond;
  const isShort = typeof stated[key] === 'number' && stated[key] < shortest;
  return changesTo(listed, {
    ...dialect.write({ command: 'procura', args: ['mcp', service, '--wait'], env }, stated),
    ...(isShort && { [key]: shortest }),
  });
}

export const changed = (text: string, { dialect, path, name }: Listed, changes: Changes): string =>
  dialect.format.change(path, text, [dialect.list, name], changes);

/** Whether two texts of a file say the same. */
export const saySame = ({ format }: Dialect, path: string, one: string, other: string): boolean =>
  unlessBroken(() => isDeepStrictEqual(format.parse(path, one), format.parse(path, other))) ?? false;
