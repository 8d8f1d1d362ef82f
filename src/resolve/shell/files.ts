/** What a program does to the files that its words name. */
import { lstatSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { Verb } from '../../core/grants/verbs.ts';
import type { Effect, Trait } from '../../core/request/resolver.ts';
import { readUntrusted } from '../../util/files.ts';
import { changesScripts } from '../edits.ts';
import { fileEffect, onlyReads } from '../file.ts';
import { exists, isFolder, isWithin, realPath } from '../paths.ts';
import { reach } from './hosts.ts';
import type { Invocation } from './invocation.ts';
import { isKnown } from './unknown.ts';

const MAX_NAMED = 2000;
const MAX_TESTED_ALONE = 100;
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

const isSymlink = (path: string): boolean => exists(path) && lstatSync(path).isSymbolicLink();

/** To remove a link does nothing to what it leads to. */
function unlinked({ found, workspace }: Invocation, path: string): Effect {
  const { verbs, resources } = fileEffect(path, ['delete'], found.scope, {});
  const isInside = workspace.isInside(join(realPath(dirname(path)), basename(path)), 'write');
  return { verbs, resources: resources.slice(0, 1), traits: [isInside ? 'recoverable' : 'outside'] };
}

/** A credential that was taken for the name of a file must not be recorded as one. */
function withoutSecrets({ workspace }: Invocation, path: string): string {
  if (workspace.mask(path) === path) return path;
  let known = path;
  while (!exists(known)) known = dirname(known);
  return known + workspace.mask(path.slice(known.length));
}

function touchPath(call: Invocation, path: string, verb: Verb, { whole, traits = [] }: Use): void {
  const { found } = call;
  if (STREAM.test(path)) return;
  const [, host, port] = /^\/dev\/(?:tcp|udp)\/([^/]+)\/([^/]+)$/.exec(path) ?? [];
  if (host) return void reach(call, `tcp://${host}:${port}`, 'communicate');
  if (!found.isNew(path, verb, whole, traits, call.command)) return;
  found.spend(500 + found.origins.length);
  if (verb === 'delete' || verb === 'update' || verb === 'change_privilege') found.changed.add(path);
  try {
    const named = withoutSecrets(call, path);
    const isLink = verb === 'delete' && isSymlink(named);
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
export function pathsOf(call: Invocation, word: string): readonly string[] | undefined {
  const path = call.path(word);
  if (path !== undefined) return [path];
  // As in `{}.bak`, an ending may follow.
  const [, start = '', ending = ''] = /^(\0\d+\0)([^\0/]*)$/.exec(word) ?? [];
  return call.found.unknowns.among(start)?.map((each) => each + ending);
}

/** A name that only stands in for the real one, or that comes from a listing which may lack some. */
const isGuess = (call: Invocation, word: string): boolean =>
  call.found.unknowns.in(word).some(({ like, isNew, isRough }) => isRough || (like !== undefined && !isNew));

export function touch(call: Invocation, word: string, verb: Verb, use: Use = {}): void {
  if (word === '') return;
  const paths = pathsOf(call, word);
  const isScratch = (path: string) => !isWithin(call.workspace.root, path);
  // A guess says where a file is, but not whether it holds work.
  const isSure = verb !== 'delete' || !isGuess(call, word) || (paths?.length === 1 && paths.every(isScratch));
  if (paths && paths.length <= MAX_NAMED && isSure) {
    for (const path of paths) touchPath(call, /\/\.?$/.test(word) ? realPath(path) : path, verb, use);
  } else if (!onlyReads([verb])) call.does(verb, 'unreadable');
}

export function read(call: Invocation, word: string): void {
  if (word === '-') return;
  if (call.path(word) !== undefined) return void touch(call, word, 'read');
  const { workspace } = call;
  const name = basename(word);
  const among = pathsOf(call, word);
  // Wherever the folder is, the name may be enough.
  const named = join(workspace.root, name);
  if (isKnown(name) && workspace.isSecret(named)) touch(call, named, 'read');
  const outside = among?.find((path) => !workspace.isInside(path, 'read'));
  if (outside) touch(call, dirname(outside), 'read');
  // A word that could be any file could be Procura's key.
  if (!workspace.isConfined && (!among || areSecret(call, among))) call.does('read', 'secrets');
}

/** Whether one of these is a secret that no sandbox hides. */
export function areSecret({ workspace }: Invocation, paths: readonly string[]): boolean {
  const { root } = workspace;
  const secrets = paths.length > MAX_TESTED_ALONE ? workspace.exposedSecretsIn(root) : undefined;
  if (!secrets) return paths.some((path) => workspace.isExposedSecret(path));
  const [files, folders] = [new Set(secrets), secrets.filter(isFolder)];
  return paths.some((path) =>
    isWithin(root, path)
      ? files.has(path) || folders.some((folder) => isWithin(folder, path))
      : workspace.isExposedSecret(path),
  );
}

/** Whether a program would read a secret, given by its path from the folder that is searched and its full one. */
export type Reads = (below: string, path: string) => boolean;

function hasSecrets(call: Invocation, folder: string, reads: Reads): boolean {
  const secrets = call.workspace.exposedSecretsIn(folder);
  return secrets?.some((path) => reads(relative(folder, path), path)) ?? true;
}

/** It reads a file, or the files below a folder. */
export function readAll(call: Invocation, word: string, reads: Reads = () => true): void {
  const path = call.path(word);
  const among = path === undefined && !call.workspace.isConfined ? pathsOf(call, word) : undefined;
  for (const folder of among?.filter(isFolder).slice(0, MAX_NAMED) ?? []) readAll(call, folder, reads);
  if (path === undefined || !isFolder(path)) return void read(call, word);
  const folder = realPath(path);
  // A search of what lies outside would be slow, and must assume the worst.
  const isInside = call.workspace.isInside(folder, 'read');
  const meetsSecret = isInside ? hasSecrets(call, folder, reads) : !call.workspace.isConfined;
  touch(call, word, 'read', { traits: meetsSecret ? ['secrets'] : [] });
}

/** It learns names and sizes, which give no secret away. */
export function list(call: Invocation, word: string, isDeep = false): void {
  const path = call.path(word);
  if (path === undefined || STREAM.test(path) || (path === '/' && !isDeep) || !exists(path)) return;
  const isFileInside = !isFolder(path) && call.workspace.isInside(path, 'read');
  if (!isFileInside && !call.workspace.isInside(realPath(path), 'read')) touch(call, word, 'discover');
}

/** Where a write to a path arrives, also through a link that an earlier part of the command makes. */
function linkedTo({ found }: Invocation, path: string): string {
  const { origin = path } = found.origins.findLast((each) => each.isLink && each.path === path) ?? {};
  return !STREAM.test(origin) && isSymlink(origin) ? realPath(origin) : origin;
}

/** `content` is the file's new text, if that is known. */
export function write(call: Invocation, word: string, content?: string, verb: Verb = 'update'): void {
  const paths = pathsOf(call, word);
  const isRough = call.found.unknowns.in(word).some((unknown) => unknown.isRough);
  if (!paths || paths.length > MAX_NAMED || isRough) return void call.does(verb, 'unreadable');
  for (const path of word === '' ? [] : paths) {
    const text = content !== undefined && isKnown(content) ? content : undefined;
    const names = [...new Set([path, linkedTo(call, path)])];
    const traits: Trait[] = names.some((name) => changesScripts(name, { content: text })) ? ['runs_later'] : [];
    touchPath(call, path, exists(path) ? verb : 'create', { traits });
    call.found.written.set(path, text);
  }
}

export const append = (call: Invocation, word: string): void => write(call, word, undefined, 'append');

export const remove = (call: Invocation, word: string, whole = false): void => touch(call, word, 'delete', { whole });

/** It writes a file, and what was in it is lost. */
export function replace(call: Invocation, word: string, content?: string): void {
  const path = call.path(word);
  if (path !== undefined && exists(path) && !isFolder(path)) remove(call, path);
  else if (call.found.origins.some((each) => each.path === path)) remove(call, word);
  write(call, word, content);
}

/** The words of code that cannot be seen into. Those that name a file are taken to be read. */
export function mentions(call: Invocation, words: readonly string[]): void {
  for (const word of words) {
    const name = word.replace(/^(--?[\w.-]+=|@)/, '');
    const path = name.length < 1024 && /[^/]/.test(name) && isKnown(name) ? call.path(name) : undefined;
    if (path === undefined || !exists(path)) continue;
    // A folder such as `tests/secrets` is given to be searched for code, or its name is a subcommand.
    const isPlain =
      isFolder(path) && isWithin(call.workspace.root, path) && !path.slice(call.workspace.root.length).includes('/.');
    if (!isPlain) read(call, name);
  }
}

/** What a file will hold when this part of the command runs. A secret is never read, as it could sway the verdict. */
export function textOf(call: Invocation, word: string): string | undefined {
  const path = call.path(word);
  if (path === undefined || STREAM.test(path)) return undefined;
  if (call.found.written.has(path) || !exists(path)) return call.found.written.get(path);
  const real = realPath(path);
  if (!call.workspace.isInside(real, 'read') || call.workspace.isSecret(real)) return undefined;
  return readUntrusted(real, MAX_TEXT_BYTES);
}

/** What a program gets on its standard input. */
export function inputOf(call: Invocation): string | undefined {
  const { input } = call.start;
  return input?.from === 'file' ? textOf(call, input.text) : input?.text;
}
