/** The parts from which a dialect puts a client's call into our words. Each throws on an argument that it cannot use. */
import { isAbsolute, join, resolve } from 'node:path';
import { quoteWord } from '../../../core/request/command.ts';
import { readArgument } from '../../../core/request/template.ts';
import type { FileChange } from '../../../resolve/kinds/changes.ts';
import { realPath } from '../../../resolve/paths.ts';
import { refusal } from '../../../util/errors.ts';
import { isList, isObject, type Json, type JsonObject, stringOf } from '../../../util/json.ts';
import type { BuiltInCall, Surroundings, WrappedCall } from '../client.ts';

export const malformed = (detail: string) => refusal('ARGUMENTS_INVALID', detail);

/** Reads the members of an event or of a tool's input. Models write null for a member that they leave out. */
export class Fields {
  readonly all: JsonObject;
  readonly #owner: string;

  constructor(value: Json | undefined, owner: string) {
    if (!isObject(value)) throw malformed(`${owner} must be an object`);
    this.all = value;
    this.#owner = owner;
  }

  /** It may be empty. */
  text(key: string): string {
    const value = this.all[key];
    if (typeof value !== 'string') throw this.wrong(key, 'must be text');
    return value;
  }

  word(key: string): string {
    const value = this.text(key);
    if (value === '') throw this.wrong(key, 'is empty');
    return value;
  }

  optional(key: string): string | undefined {
    return this.all[key] == null ? undefined : this.text(key) || undefined;
  }

  /** Clients take the words "true" and "false" too. */
  flag(key: string): boolean {
    const value = stringOf(this.all[key] ?? false);
    if (value !== 'true' && value !== 'false') throw this.wrong(key, 'must be true or false');
    return value === 'true';
  }

  list(key: string): readonly Json[] {
    const value = this.all[key];
    if (!isList(value) || value.length === 0) throw this.wrong(key, 'must be a list that is not empty');
    return value;
  }

  words(key: string): readonly string[] {
    const words = this.list(key);
    if (!words.every((each) => typeof each === 'string')) throw this.wrong(key, 'must be a list of texts');
    return words;
  }

  wrong(key: string, why: string): Error {
    return malformed(`${key} of ${this.#owner} ${why}`);
  }
}

/** One use of a tool. */
export interface Use {
  readonly name: string;
  readonly input: Fields;
  readonly event: Fields;
  readonly cwd: string;
  readonly where: Surroundings;
}

export type Call = BuiltInCall | WrappedCall;

export type Tools = Readonly<Record<string, (use: Use) => Call>>;

export function pathIn(cwd: string, given = '.'): string {
  const path = resolve(cwd, given);
  // Clients differ in whether they drop `..` before they follow a link or after.
  const isAmbiguous = () => realPath(isAbsolute(given) ? given : `${cwd}/${given}`) !== realPath(path);
  if (given.split('/').includes('..') && readArgument(['path'], isAmbiguous))
    throw malformed(`${given} has .. after a link, so it could mean two places. Give the path without ..`);
  return path;
}

/** For a client that takes `~` for the home folder. */
export const pathOrHome = ({ cwd, where }: Use, given = '.'): string =>
  pathIn(cwd, /^~(\/|$)/.test(given) ? join(where.home, given.slice(1)) : given);

export const lineOf = (words: readonly string[]): string => words.map(quoteWord).join(' ');

export const shell = (command: string, cwd: string): BuiltInCall => ({ tool: 'shell', args: { command, cwd } });
export const search = (command: string, cwd: string): BuiltInCall => ({ tool: 'search', args: { command, cwd } });
export const read = (path: string): BuiltInCall => ({ tool: 'read', args: { path } });
export const list = (path: string): BuiltInCall => ({ tool: 'list', args: { path } });
export const edit = (...files: FileChange[]): BuiltInCall => ({ tool: 'edit', args: { files: files as Json } });
export const fetchPage = (url: string): BuiltInCall => ({ tool: 'fetch', args: { url } });
export const webSearch = (): BuiltInCall => ({ tool: 'web_search', args: {} });
export const delegate = (type: string): BuiltInCall => ({ tool: 'delegate', args: { type } });
export const internal = ({ name }: Use): BuiltInCall => ({ tool: 'internal', args: { name } });
export const other = ({ name, input }: Use): BuiltInCall => ({ tool: 'other', args: { name, input: input.all } });

export const each = (names: readonly string[], call: Tools[string]): Tools =>
  Object.fromEntries(names.map((name) => [name, call]));

/** Only the flags that choose files are given, since the others change nothing of what is read. */
export const ripgrep = (pattern: string, path: string, flags: readonly string[], globs: readonly string[]): string =>
  lineOf(['rg', ...flags, ...globs.flatMap((glob) => ['--glob', glob]), '-e', pattern, '--', path]);

export const isGlob = (text: string): boolean => /[*?[{(\\]/.test(text);

/** The folder below which all of a pattern's matches lie, and the rest of the pattern. */
export function splitGlob(pattern: string, base: string): { folder: string; rest: readonly string[] } {
  const names = pattern.split('/');
  const first = names.findIndex(isGlob);
  const [fixed, rest] = [names.slice(0, first), names.slice(first)];
  const canLeave = /(^|[/{,(|])\.\.($|[/},)|])/.test(rest.join('/')) || (first === 0 && /[{,]\//.test(pattern));
  if (canLeave) throw malformed(`the pattern ${pattern} can leave its folder. Give each folder in a call of its own`);
  return { folder: pathIn(base, fixed.map((name) => `${name}/`).join('')), rest };
}
