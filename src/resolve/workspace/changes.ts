/** What differs from the last commit, for one call. A command may name thousands of files, and git is slow to start. */
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getOrInsert } from '../../util/cache.ts';
import { git } from '../../util/git.ts';
import { isWithin } from '../paths.ts';

/** After this many paths, git is asked once about the whole repository. */
const MAX_ASKED_ALONE = 3;

interface Change {
  readonly file: string;
  readonly isTracked: boolean;
}

interface Status {
  /** Each change, under its own path and under that of every folder above it. */
  readonly below: ReadonlyMap<string, readonly Change[]>;
  /** The tracked files, and the folders above them. */
  readonly tracked: ReadonlySet<string>;
}

function* upFrom(path: string, top: string): Generator<string> {
  for (let each = path; isWithin(top, each); each = dirname(each)) {
    yield each;
    if (each === top) return;
  }
}

function statusOf(top: string, path: string): Status | undefined {
  const flags = ['--porcelain', '-z', '--no-renames', '--ignored=matching', '--untracked-files=all'];
  const status = git(top, ['status', ...flags, '--ignore-submodules=all', '--', path]);
  if (status === undefined) return undefined;
  const below = new Map<string, Change[]>();
  const add = (change: Change) => {
    for (const each of upFrom(change.file, top)) getOrInsert(below, each, () => []).push(change);
  };
  for (const line of status.split('\0').filter(Boolean)) {
    add({ file: join(top, line.slice(3).replace(/\/$/, '')), isTracked: !/^[?!]/.test(line) });
  }
  const tracked = new Set<string>();
  for (const line of git(top, ['ls-files', '-z', '--stage', '--', path])?.split('\0').filter(Boolean) ?? []) {
    const file = join(top, line.slice(line.indexOf('\t') + 1));
    for (const each of upFrom(file, top)) tracked.add(each);
    // Git is not asked what a submodule holds.
    if (line.startsWith('160000')) add({ file, isTracked: false });
  }
  return { below, tracked };
}

export class Changes {
  readonly #tops = new Map<string, { top: string | undefined }>();
  readonly #wholes = new Map<string, { status: Status | undefined }>();
  #asked = 0;

  /** Those at or below a path. Undefined outside a repository. */
  at(path: string, from: string): readonly Change[] | undefined {
    // From the folder above, a repository of its own shows as one untracked folder, with its history in it.
    const nearest = [...upFrom(from, '/')].find((folder) => existsSync(join(folder, '.git'))) ?? from;
    const { top } = getOrInsert(this.#tops, nearest, () => ({
      top: git(nearest, ['rev-parse', '--show-toplevel'])?.trimEnd(),
    }));
    if (!top) return undefined;
    const status =
      ++this.#asked <= MAX_ASKED_ALONE
        ? statusOf(top, path)
        : getOrInsert(this.#wholes, top, () => ({ status: statusOf(top, top) })).status;
    // Git is silent about a file in an ignored folder.
    const untracked = status?.tracked.has(path) ? [] : [{ file: path, isTracked: false }];
    return status && [...(status.below.get(path) ?? []), ...untracked];
  }
}
