/**
 * Keeps git whole in a sandbox. To git, a hidden file is one that has changed and a read-only one cannot be stashed, so
 * it is told to look away from both. What it shows of a secret's past is a note in its place.
 */

import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { SETTINGS } from '../../../core/policy/starter.ts';
import { isFolder, isWithin, realPath } from '../../../resolve/paths.ts';
import { changesTo, git } from '../../../util/git.ts';
import { isAlive } from './folders.ts';

/** Only a git that is given this base looks there. */
export const REPLACEMENTS = 'refs/procura/hidden/';

export interface Repository {
  readonly top: string;
  /** Its own folder and the shared one, which in a worktree differ, and lie outside it. */
  readonly own: string;
  readonly common: string;
  /** The files that say what git runs, whether or not they exist. */
  readonly settings: readonly string[];
}

const subfolders = (folder: string): string[] =>
  isFolder(folder)
    ? readdirSync(folder)
        .map((name) => join(folder, name))
        .filter(isFolder)
    : [];

/** A submodule's folder has a HEAD, and lies at any depth. */
const modulesIn = (folder: string): string[] =>
  subfolders(folder).flatMap((each) =>
    existsSync(join(each, 'HEAD')) ? [each, ...modulesIn(join(each, 'modules'))] : modulesIn(each),
  );

export function repositoryAt(folder: string): Repository | undefined {
  const [top, own, common] =
    git(folder, ['rev-parse', '--show-toplevel', '--git-dir', '--git-common-dir'])
      ?.trimEnd()
      .split('\n')
      .map((path) => realPath(resolve(folder, path))) ?? [];
  if (!top || !own || !common) return undefined;
  const origins = git(folder, ['config', '--list', '--show-origin', '--name-only', '-z'])?.split('\0') ?? [];
  const hooks = git(top, ['config', '--local', '--type=path', 'core.hooksPath'])?.trimEnd();
  const settings = [
    ...[common, ...modulesIn(join(common, 'modules'))].flatMap((each) =>
      SETTINGS.ofGit.map((name) => join(each, name)),
    ),
    ...subfolders(join(common, 'worktrees')).flatMap((each) =>
      ['commondir', 'gitdir', 'config.worktree'].map((name) => join(each, name)),
    ),
    ...origins.flatMap((origin) => (origin.startsWith('file:') ? resolve(top, origin.slice(5)) : [])),
    ...(hooks ? [resolve(top, hooks)] : []),
    ...(isFolder(join(top, '.git')) ? [] : [join(top, '.git')]),
  ];
  return { top, own, common, settings: [...new Set(settings)] };
}

const listed = (text: string | undefined): string[] => text?.split('\0').filter(Boolean) ?? [];

const inTree = (top: string, paths: readonly string[]): string[] =>
  paths
    .filter((path) => isWithin(top, path) && path !== top)
    .map((path) => relative(top, path))
    .filter((path) => !/^\.git(\/|$)|(^|\/)node_modules\//.test(path));

export const ignoreLines = (top: string, paths: readonly string[]): string[] =>
  inTree(top, paths).map((path) => `/${path.replace(/[*?[\\ ]/g, '\\$&').replaceAll('\n', '?')}`);

/** One run's changes to a repository. A note in the state lets the next run undo them if this one is killed. */
export class HiddenFromGit {
  readonly #top: string;
  readonly #notes: string;

  constructor({ top }: Repository, state: string) {
    this.#top = top;
    this.#notes = join(state, 'blinds');
  }

  /** Returns the lines of an ignore file, for the untracked ones among these. */
  hide(secrets: readonly string[], fixed: readonly string[]): string[] {
    const top = this.#top;
    const [hidden, kept] = [inTree(top, secrets), inTree(top, fixed)];
    const files = (flags: string[], paths: string[]) =>
      paths.length > 0 ? listed(git(top, ['ls-files', '-z', ...flags, '--', ...paths])) : [];
    this.restore();
    // One that the user has told git to skip is theirs to take back.
    const tracked = files(['-t'], hidden).flatMap((line) => (line.startsWith('S ') ? [] : line.slice(2)));
    const skipped = [
      ...tracked,
      ...files(['--modified'], kept),
      ...this.#read().flatMap((note) => (note.top === top ? note.skipped : [])),
    ];
    mkdirSync(this.#notes, { recursive: true });
    writeFileSync(join(this.#notes, String(process.pid)), JSON.stringify({ top, skipped }));
    mark(top, '--skip-worktree', skipped);
    this.#replace(files([], hidden));
    return ignoreLines(top, [...secrets, ...fixed]);
  }

  #replace(paths: readonly string[]): void {
    if (paths.length === 0) return;
    const top = this.#top;
    const history = changesTo(top, paths);
    const blobs = new Set(
      `${history}${git(top, ['ls-files', '--stage', '--', ...paths])}`.match(/(?<= )[\da-f]{40,64}(?= )/g),
    );
    // A template may have the very text of an early version, and an empty file is like any other.
    const others = new Set(
      listed(git(top, ['ls-files', '-z', '--stage'])).flatMap((line) =>
        paths.includes(line.slice(line.indexOf('\t') + 1)) ? [] : line.split(' ', 2).slice(1),
      ),
    );
    const empty = git(top, ['hash-object', '--stdin'])?.trim();
    const note = git(top, ['hash-object', '-w', '--stdin'], 'Procura hides this file from the agent.\n')?.trim();
    const hidden = [...blobs].filter((blob) => !/^0+$/.test(blob) && blob !== empty && !others.has(blob));
    git(top, ['update-ref', '--stdin'], hidden.map((blob) => `update ${REPLACEMENTS}${blob} ${note}\n`).join(''));
  }

  #read(): { file: string; pid: number; top: string; skipped: string[] }[] {
    const names = existsSync(this.#notes) ? readdirSync(this.#notes) : [];
    return names.map((name) => ({
      file: join(this.#notes, name),
      pid: Number(name),
      ...JSON.parse(readFileSync(join(this.#notes, name), 'utf8')),
    }));
  }

  /** Undoes what this run and killed ones did, except what another run still needs. */
  restore(): void {
    const notes = this.#read();
    const running = notes.filter(({ pid }) => pid !== process.pid && isAlive(pid));
    const ended = notes.filter((note) => !running.includes(note));
    for (const { file, top, skipped } of ended) {
      // Its note stays, so that the last run to end finds it.
      if (running.some((note) => note.top === top)) continue;
      mark(existsSync(top) ? top : this.#top, '--no-skip-worktree', skipped);
      rmSync(file);
    }
    if (running.length > 0 || ended.length === 0) return;
    const refs = git(this.#top, ['for-each-ref', '--format=delete %(refname)', REPLACEMENTS]);
    if (refs) git(this.#top, ['update-ref', '--stdin'], refs);
  }
}

function mark(top: string, flag: string, paths: readonly string[]): void {
  // Git refuses the whole list if one of them has left the index.
  const known = paths.length > 0 && git(top, ['ls-files', '-z', '--', ...paths]);
  if (known) git(top, ['update-index', flag, '-z', '--stdin'], known);
}
