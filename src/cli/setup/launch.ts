import { isAbsolute, resolve } from 'node:path';
import type { Config, Service } from '../../deployment/config/config.ts';
import { mapClient, type ServerSpec } from '../../deployment/variables.ts';
import { isWithin } from '../../resolve/paths.ts';
import { ENV_REFERENCE } from '../../util/env.ts';
import { runsHere } from '../../util/launchers.ts';
import { portable } from './files.ts';

export type Strings = Readonly<Record<string, string>>;

/** How to reach a server, as the configuration will say it: with a `${NAME}` in the place of each secret. */
export interface Launch extends Pick<ServerSpec, 'transport' | 'oauth'> {
  readonly command?: string;
  readonly args?: readonly string[];
  readonly env?: Strings | undefined;
  readonly url?: string;
  readonly headers?: Strings | undefined;
  /** Absolute. */
  readonly cwd: string;
  /** Values for those names, where this process's environment lacks them. They are never written. */
  readonly variables: Strings;
}

export const mapValues = (values: Strings, map: (value: string, key: string) => string): Strings =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, map(value, key)]));

/** The service as it would start with these variables set. */
export function withVariables<T extends Launch | Service>(service: T, variables: Strings): T {
  const fill = (text: string) =>
    text.replace(ENV_REFERENCE, (whole, name: string) =>
      Object.hasOwn(variables, name) ? `${variables[name]}` : whole,
    );
  const { command, args = [], url, env = {}, headers = {} } = service;
  return {
    ...service,
    command: command && fill(command),
    url: url && fill(url),
    args: args.map(fill),
    env: mapValues(env, fill),
    headers: mapValues(headers, fill),
    oauth: mapClient(service.oauth, fill),
  };
}

/** A command line that starts in `cwd`, with each path inside the project written from there. */
export function portableWords(words: readonly string[], cwd: string, root: string): readonly string[] {
  if (!runsHere(words) || !isWithin(root, cwd)) return words;
  // After such an option and its value, a relative path would start somewhere else.
  const moves = words.findIndex((word) => /^(--(directory|cwd|dir|prefix)|-C)(=|$)/.test(word));
  const isOwn = (word: string, index: number) =>
    isAbsolute(word) && isWithin(root, word) && (moves < 0 || index <= moves + (words[moves]?.includes('=') ? 0 : 1));
  return words.map((word, index) => (isOwn(word, index) ? portable(word, root, cwd) : word));
}

/** A name for an environment variable, such as `BANK_TOKEN`. */
export const variableName = (...parts: readonly (string | number)[]): string =>
  parts.join('_').toUpperCase().replace(/\W/g, '_').replace(/^\d/, '_$&');

const SECRET_WORD = /token|secret|passw|key|auth|credential|bearer|cookie|dsn|header/i;

/** Whether an argument or a URL may hold a credential. `before` is the argument that precedes it. */
export function looksSecret(word: string, before = ''): boolean {
  const [, key, value = word] = /^([\w-]+)(?:=|: )(.*)$/s.exec(word) ?? [];
  if (key ? SECRET_WORD.test(key) : before.startsWith('-') && !word.startsWith('-') && SECRET_WORD.test(before))
    return true;
  const isRandom = (run: string) => /\d/.test(run) && /[a-z]/i.test(run);
  if (value.includes('://')) return /[@?]/.test(value) || (value.match(/\w{16,}|[\da-f-]{36}/gi) ?? []).some(isRandom);
  return /password["=:]/i.test(value) || /^\{.*\}$/s.test(value) || (/^[\w+=-]{24,}$/.test(value) && isRandom(value));
}

/** The configured services that start this very server. With `anywhere`, the working folder does not matter. */
export function servicesFor({ services, folder }: Config, wanted: Launch, anywhere = false): Service[] {
  // `./work` and its absolute path are one argument, and npx starts the same program with or without `-y`.
  const lineOf = ({ command = '', args = [] }: Partial<Launch | Service>, cwd: string) =>
    [command, ...args]
      .filter((word) => word !== '-y' && word !== '--yes')
      .map((word) => (/^\.|^\//.test(word) ? resolve(cwd, word) : word))
      .join('\0');
  const covers = (theirs: Strings = {}, ours: Strings = {}) =>
    Object.keys(ours).every((key) => theirs[key] === ours[key]);
  const launch = withVariables(wanted, wanted.variables);
  return [...services.values()].filter((declared) => {
    const service = withVariables(declared, wanted.variables);
    if (launch.url !== undefined) return service.url === launch.url && covers(service.headers, launch.headers);
    const cwd = resolve(folder, service.cwd ?? '.');
    const isSame = lineOf(service, cwd) === lineOf(launch, launch.cwd) && covers(service.env, launch.env);
    return isSame && (anywhere || cwd === launch.cwd);
  });
}
