/**
 * A coding agent's set-up is committed, so its services only name their secrets and the project's folder. The secrets
 * that "procura wrap" took out of a client's file are kept under `state`.
 */
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { conform } from '../util/document.ts';
import { refusal } from '../util/errors.ts';
import { fileSource } from '../util/files.ts';
import { git } from '../util/git.ts';
import type { Config, Service } from './config/checked.ts';

type Strings = Readonly<Record<string, string>>;

/** Stands for the folder of the configuration, where a relative path would not do. */
export const ROOT_VARIABLE = 'PROCURA_ROOT';

/** `${NAME}`, or `${NAME:-fallback}`. */
export const REFERENCE = /\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}/g;

export const secretsFile = ({ state }: Pick<Config, 'state'>, service: string): string =>
  join(state, 'secrets', `${service}.json`);

export function storedSecrets(config: Pick<Config, 'state'>, service: string): Strings {
  const file = secretsFile(config, service);
  if (!existsSync(file)) return {};
  // These values can name a program, and nobody has accepted what a pull brings here.
  if (git(dirname(file), ['ls-files', '--', file]))
    throw refusal('CONFIGURATION_INVALID', `${file} is tracked by git, so it is not used.\nUntrack it.`);
  return conform(fileSource(file, 'CONFIGURATION_INVALID'), z.record(z.string(), z.string()), 'CONFIGURATION_INVALID');
}

/** How a server is reached. */
export interface ServerSpec {
  readonly command?: string | undefined;
  readonly args?: readonly string[] | undefined;
  readonly env?: Strings | undefined;
  readonly cwd?: string | undefined;
  readonly url?: string | undefined;
  readonly headers?: Strings | undefined;
  readonly transport?: Service['transport'];
  readonly oauth?: Service['oauth'];
}

/** The same settings for OAuth, with those texts changed that may name a variable. */
export function mapClient(oauth: ServerSpec['oauth'], map: (text: string, key: string) => string): ServerSpec['oauth'] {
  if (typeof oauth !== 'object') return oauth;
  const texts = (['client_id', 'client_secret', 'issuer'] as const).flatMap((key) =>
    oauth[key] === undefined ? [] : [[key, map(oauth[key], key)]],
  );
  return { ...oauth, ...Object.fromEntries(texts) };
}

/** The same way to a server, with each of its texts changed. */
export function mapServerTexts<T extends ServerSpec>(way: T, map: (text: string) => string): T {
  const values = (given: Strings | undefined) =>
    given && Object.fromEntries(Object.entries(given).map(([key, value]) => [key, map(value)]));
  const { command, args, cwd, url, env, headers, oauth } = way;
  return {
    ...way,
    command: command && map(command),
    args: args?.map(map),
    cwd: cwd && map(cwd),
    url: url && map(url),
    env: values(env),
    headers: values(headers),
    oauth: mapClient(oauth, map),
  };
}

/** Fills in `known` and the fallbacks. What the environment has is left for the moment at which the server starts. */
export function filledIn<T extends ServerSpec>(way: T, known: Strings, lacking: (name: string) => string): T {
  const fill = (text: string) =>
    text.replace(REFERENCE, (_, name: string, fallback: string | undefined) => {
      if (Object.hasOwn(known, name)) return known[name] as string;
      // A fallback that is itself a secret is stored under the name and its operator.
      const otherwise = fallback ?? known[`${name}:-`];
      const isSet = otherwise === undefined ? process.env[name] !== undefined : process.env[name];
      return isSet ? `\${${name}}` : (otherwise ?? lacking(name));
    });
  // A variable or a header that is only `${NAME:-}` is left out when there is nothing to pass on.
  const given = (members: Strings | undefined) =>
    members &&
    Object.fromEntries(Object.entries(members).filter(([, text]) => !/^\$\{\w+:-\}$/.test(text) || fill(text)));
  return mapServerTexts({ ...way, env: given(way.env), headers: given(way.headers) }, fill);
}

/** A service as it is started. Throws if it needs a variable that is neither stored nor set. */
export function supplied(service: Service, config: Config): Service {
  if (!config.hasCodingAgent) return service;
  const known = { ...storedSecrets(config, service.name), [ROOT_VARIABLE]: config.folder };
  return filledIn(service, known, (name) => {
    const fix = `Put it in ${secretsFile(config, service.name)} as { "${name}": "…" }, or set it in the environment.`;
    throw refusal('CONFIGURATION_INVALID', `the service ${service.name} needs the variable ${name}.\n${fix}`);
  });
}
