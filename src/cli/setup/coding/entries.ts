/** The servers in a client's files, and the entry that puts the gateway before one. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Way } from '../../../deployment/variables.ts';
import type { Surroundings } from '../../../gateways/agent/client.ts';
import { ProcuraError } from '../../../util/errors.ts';
import { type JsonObject, listOr, objectOr } from '../../../util/json.ts';
import { obstacleTo, stringsOf } from '../client-entry.ts';
import { MAX_SERVERS } from '../client-file.ts';
import { invalid, readExact } from '../files.ts';
import type { Dialect, Reader } from './dialects.ts';
import type { Changes } from './format.ts';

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

export function listedIn(dialect: Dialect, path: string, text: string): Listed[] {
  const entries = Object.entries(objectOr(dialect.format.parse(path, text)[dialect.list]));
  if (entries.length > MAX_SERVERS) throw invalid(`${path} has more than ${MAX_SERVERS} servers`);
  return entries.map(([name, given]) => {
    const stated = objectOr(given);
    return { dialect, path, name, stated, value: dialect.read(stated) as JsonObject };
  });
}

export const listedOf = (dialect: Dialect, root: string): Listed[] =>
  dialect.paths.flatMap((path) => listedIn(dialect, path, textAt(join(root, path)) ?? ''));

const readerOf =
  ({ format }: Dialect): Reader =>
  (file) => {
    try {
      return format.parse(file, textAt(file) ?? '');
    } catch (error) {
      if (!(error instanceof ProcuraError)) throw error;
      return {};
    }
  };

export const isOff = ({ enabled, disabled }: JsonObject): boolean => enabled === false || disabled === true;

export const disabledNames = (dialect: Dialect, where: Surroundings): unknown[] =>
  dialect.disabled?.(where, readerOf(dialect)) ?? [];

/** The user's own servers, which no file of the project lists. */
export const listedElsewhere = (dialect: Dialect, where: Surroundings): Listed[] =>
  dialect.elsewhere(where, readerOf(dialect)).flatMap(([path, list]) =>
    Object.entries(objectOr(list)).map(([name, given]) => {
      const stated = objectOr(given);
      return { dialect, path, name, stated, value: dialect.read(stated) as JsonObject };
    }),
  );

export const obstacleOf = (listed: Listed): string | undefined =>
  listed.dialect.obstacle?.(listed.stated) ?? obstacleTo(listed);

export function serverOf({ value: { command, args, env, cwd, url, headers } }: Pick<Listed, 'value'>): Way {
  if (typeof command !== 'string') return { url: String(url), headers: stringsOf(headers) };
  return { command, args: listOr(args).map(String), env: stringsOf(env), cwd: cwd == null ? undefined : String(cwd) };
}

/** The service, if an entry has the form that `wrap CLIENT` writes. */
export function wrappedService({ value }: Listed): string | undefined {
  const [verb, service, ...rest] = listOr(value.args).map(String);
  const isOwn = value.command === 'procura' && verb === 'mcp' && !rest.some((word) => /^--(grant|config)/.test(word));
  return isOwn ? service : undefined;
}

/** What makes an entry say `wanted` of its server, and nothing else about the way to it. */
export function changesTo({ dialect, stated }: Listed, wanted: Changes): Changes {
  const keys = [...new Set([...Object.keys(wanted), ...dialect.keys])];
  const differing = keys.filter((key) => JSON.stringify(wanted[key]) !== JSON.stringify(stated[key]));
  return Object.fromEntries(differing.map((key) => [key, wanted[key]]));
}

/** `passed` are the variables that the service takes from the user's environment. */
export function gatewayChanges(listed: Listed, words: readonly string[], passed: readonly string[]): Changes {
  const { dialect, stated } = listed;
  const names = dialect.stripsEnvironment ? passed : [];
  const env = names.length > 0 ? Object.fromEntries(names.map((name) => [name, `\${${name}}`])) : undefined;
  const { key, perSecond } = dialect.timeout;
  const shortest = SHORTEST_TIMEOUT_S * perSecond;
  const isShort = typeof stated[key] === 'number' && stated[key] < shortest;
  return changesTo(listed, {
    ...dialect.write({ command: 'procura', args: ['mcp', ...words, '--wait'], env }, stated),
    ...(isShort && { [key]: shortest }),
  });
}

export const changed = (text: string, { dialect, path, name }: Listed, changes: Changes): string =>
  dialect.format.change(path, text, [dialect.list, name], changes);

/** Whether two texts of a file say the same. */
export function saySame({ format }: Dialect, path: string, texts: readonly [string, string]): boolean {
  try {
    const [one, other] = texts.map((text) => format.parse(path, text));
    return isDeepStrictEqual(one, other);
  } catch (error) {
    if (!(error instanceof ProcuraError)) throw error;
    return false;
  }
}
