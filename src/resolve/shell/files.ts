/** What a program does to the files that its words name. */
import { lstatSync, statSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { Verb } from '../../core/grants/verbs.ts';
import type { Effect, Trait } from '../../core/request/resolver.ts';
import { readContent } from '../../util/files.ts';
import { changesScripts } from '../edits.ts';
import { fileEffect, onlyReads } from '../file.ts';
import { isFolder, isWithin, realPath } from '../paths.ts';
import type { Call } from './call.ts';
import { reach } from './hosts.ts';
import { exists } from './patterns.ts';
import { isKnown } from './unknown.ts';

const MAX_NAMED = 2000;
const MAX_TEXT_BYTES = 4 * 1024 * 1024;

/** These would lead to the streams of Procura's own process. */
const STREAM = /^\/dev\/(null|zero|u?random|tty|std(in|out|err)|fd\/\d+)$/;

interface Use {
  /** It takes a folder with all that is in it. */
  readonly whole?: boolean | undefined;
  readonly traits?: readonly Trait[];
}

/** Rules protect Procura's own package in this folder, which is mostly not there. */
const isOthersCode = (path: string): boolean => basename(path) === 'node_modules' && !exists(join(path, 'procura'));

/** To remove a link does nothing to what it leads to. */
function unlinked({ found, workspace }: Call, path: string): Effect {
  const { verbs, resources } = fileEffect(path, ['delete'], found.scope, {});
  const isInside = workspace.isInside(join(realPath(dirname(path)), basename(path)), 'write');
  return { verbs, resources: resources.slice(0, 1), traits: [isInside ? 'recoverable' : 'outside'] };
}

function touchPath(call: Call, path: string, verb: Verb, { whole, traits = [] }: Use): void {
  const { found, workspace } = call;
  if (STREAM.test(path)) return;
  const [, host, port] = /^\/dev\/(?:tcp|udp)\/([^/]+)\/([^/]+)$/.exec(path) ?? [];
  if (host) return void reach(call, `tcp://${host}:${port}`, 'communicate');
  if (!found.isNew(path, verb, whole, traits, call.command)) return;
  found.spend(500 + found.origins.length);
  try {
    // A credential that was taken for a file's name must not be recorded as one.
    const name = workspace.mask(basename(path));
    const named = name === basename(path) || exists(path) ? path : join(dirname(path), name);
    const isLink = verb === 'delete' && exists(named) && lstatSync(named).isSymbolicLink();
    const effect = isLink
      ? unlinked(call, named)
      : fileEffect(named, [verb], found.scope, { carriesFolders: whole && !isOthersCode(path) });
    call.add({ ...effect, traits: [...(effect.traits ?? []), ...traits] });
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    call.unreadable();
  }
  for (const { path: made, origin, isLink } of found.origins) {
    const carries = verb === 'delete' && !isLink && isWithin(path, made);
    if (carries) touchPath(call, origin, verb, { whole });
    else if (isWithin(made, path) && (isLink ? verb !== 'delete' || made !== path : verb === 'delete')) {
      touchPath(call, join(origin, relative(made, path)), verb, { whole });
    }
  }
}

/** The files that a word may name. Undefined if they cannot be told. */
export function pathsOf(call: Call, word: string): readonly string[] | undefined {
  const path = call.path(word);
  return path === undefined ? call.found.unknowns.whole(word)?.among?.() : [path];
}

export function touch(call: Call, word: string, verb: Verb, use: Use = {}): void {
  if (word === '') return;
  const paths = pathsOf(call, word);
  // A stand-in says where a file is, but not whether it holds work.
  const isGuess = verb === 'delete' && call.found.unknowns.in(word).some(({ like, isNew }) => like && !isNew);
  const isScratch = (path: string) => !isWithin(call.workspace.root, path);
  if (paths && paths.length <= MAX_NAMED && (!isGuess || paths.every(isScratch))) {
    for (const path of paths) touchPath(call, /\/\.?$/.test(word) ? realPath(path) : path, verb, use);
  } else if (!onlyReads([verb])) call.does(verb, 'unreadable');
}

export function read(call: Call, word: string): void {
  if (word === '-') return;
  if (call.path(word) !== undefined) return void touch(call, word, 'read');
  const { workspace } = call;
  const name = basename(word);
  const among = pathsOf(call, word);
  // Wherever the folder is, the name may be enough.
  const named = join(workspace.root, name);
  if (isKnown(name) && workspace.isExposedSecret(named)) touch(call, named, 'read');
  const outside = among?.find((path) => !workspace.isInside(path, 'read'));
  if (outside) touch(call, dirname(outside), 'read');
  if (workspace.isConfined) return;
  if (among ? among.some((path) => workspace.isExposedSecret(path)) : hasSecrets(call, workspace.root, isOthers)) {
    call.does('read', 'secrets');
  }
}

/** Of the secrets, only Procura's own are found as folders. */
const isOthers = (_: string, path: string): boolean => !isFolder(path) && !path.includes('/.procura/');

/** Whether a program would read a secret, given by its path from the folder that is searched and its full one. */
export type Reads = (below: string, path: string) => boolean;

function hasSecrets(call: Call, folder: string, reads: Reads): boolean {
  const secrets = call.workspace.exposedSecretsIn(folder);
  return secrets?.some((path) => reads(relative(folder, path), path)) ?? true;
}

/** It reads a file, or the files below a folder. */
export function readAll(call: Call, word: string, reads: Reads = () => true): void {
  const path = call.path(word);
  if (path === undefined || !isFolder(path)) return void read(call, word);
  const folder = realPath(path);
  // A search of what lies outside would be slow, and must assume the worst.
  const isInside = call.workspace.isInside(folder, 'read');
  const meetsSecret = isInside ? hasSecrets(call, folder, reads) : !call.workspace.isConfined;
  touch(call, word, 'read', { traits: meetsSecret ? ['secrets'] : [] });
}

/** It learns names and sizes, which give no secret away. */
export function list(call: Call, word: string, isDeep = false): void {
  const path = call.path(word);
  if (path === undefined || STREAM.test(path) || (path === '/' && !isDeep) || !exists(path)) return;
  const isLink = !isFolder(path) && call.workspace.isInside(path, 'read');
  if (!isLink && !call.workspace.isInside(realPath(path), 'read')) touch(call, word, 'discover');
}

/** `content` is the file's new text, if that is known. */
export function write(call: Call, word: string, content?: string, verb: Verb = 'update'): void {
  const paths = pathsOf(call, word);
  if (!paths || paths.length > MAX_NAMED) return void call.does(verb, 'unreadable');
  for (const path of word === '' ? [] : paths) {
    const text = content !== undefined && isKnown(content) ? content : undefined;
    const traits: Trait[] = changesScripts(path, { content: text }) ? ['runs_later'] : [];
    touchPath(call, path, exists(path) ? verb : 'create', { traits });
    call.found.written.set(path, text);
  }
}

export const append = (call: Call, word: string): void => write(call, word, undefined, 'append');

export const remove = (call: Call, word: string, whole = false): void => touch(call, word, 'delete', { whole });

/** It writes a file, and what was in it is lost. */
export function replace(call: Call, word: string, content?: string): void {
  const path = call.path(word);
  if (path !== undefined && exists(path) && !isFolder(path)) remove(call, path);
  else if (call.found.origins.some((each) => each.path === path)) remove(call, word);
  write(call, word, content);
}

/** The words of code that cannot be seen into. Those that name a file are taken to be read. */
export function mentions(call: Call, words: readonly string[]): void {
  for (const word of words) {
    const name = word.replace(/^(--?[\w.-]+=|@)/, '');
    const path = name.length < 1024 && /[^/]/.test(name) && isKnown(name) ? call.path(name) : undefined;
    if (path === undefined || !exists(path)) continue;
    // A word such as `secrets` is more often a subcommand than the folder of that name.
    if (!isFolder(path) || /[/.]/.test(name)) read(call, name);
  }
}

/** What a file will hold when this part of the command runs. */
export function textOf(call: Call, word: string): string | undefined {
  const path = call.path(word);
  if (path === undefined || STREAM.test(path)) return undefined;
  if (call.found.written.has(path) || !exists(path)) return call.found.written.get(path);
  const stats = statSync(path, { throwIfNoEntry: false });
  const content = stats?.isFile() && stats.size <= MAX_TEXT_BYTES ? readContent(path) : undefined;
  return typeof content === 'string' ? content : undefined;
}

/** What a program gets on its standard input. */
export function inputOf(call: Call): string | undefined {
  const { input } = call.start;
  return input?.from === 'file' ? textOf(call, input.text) : input?.text;
}
