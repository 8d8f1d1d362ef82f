/** Whether deleting or reverting a path would lose anybody's work. */
import { lstatSync, readdirSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { exists, isFolder, isWithin } from '../paths.ts';
import type { Changes } from './changes.ts';

const MAX_FILES = 20_000;

/** What a build or an install makes again. That git ignores a file says less: it also ignores databases and notes. */
const BUILT_FOLDER =
  /^(node_modules|dist|build|out|target|obj|coverage|htmlcov|__pycache__|.*\.egg-info|\.?venv|\.(next|nuxt|svelte-kit|turbo|vite|cache|parcel-cache|nyc_output|tox|nox|eggs|gradle|hypothesis|(pytest|mypy|ruff)_cache))$/;
const BUILT_FILE = /\.(py[co]|o|a|so|dylib|class|tsbuildinfo|orig|rej)$|^\.(coverage|eslintcache|DS_Store)$/;

/** For the project's own folder it speaks of the files, as a revert does, and not of `.git`. */
export function isRecoverable(
  path: string,
  root: string,
  isAgentsWork: (file: string) => boolean,
  known: Changes,
): boolean {
  if (!exists(path)) return true;
  if ((path !== root && isWithin(path, root)) || path.split(sep).includes('.git')) return false;
  let left = MAX_FILES;
  const isBuilt = (each: string) =>
    isWithin(root, each) &&
    (BUILT_FILE.test(basename(each)) ||
      relative(root, isFolder(each) ? each : dirname(each))
        .split(sep)
        .some((name) => BUILT_FOLDER.test(name)));
  const isSpare = (each: string): boolean => {
    const stats = lstatSync(each, { throwIfNoEntry: false });
    if (!stats || isBuilt(each)) return true;
    if (left-- <= 0) return false;
    return stats.isDirectory() ? readdirSync(each).every((name) => isSpare(join(each, name))) : isAgentsWork(each);
  };
  try {
    const changes = isWithin(root, path) ? known.at(path, path === root ? root : dirname(path)) : undefined;
    return changes
      ? changes.every(({ file, isTracked }) => (isTracked ? isUnworked(file, isAgentsWork) : isSpare(file)))
      : isSpare(path);
  } catch {
    return false;
  }
}

const isUnworked = (file: string, isAgentsWork: (file: string) => boolean): boolean =>
  !lstatSync(file, { throwIfNoEntry: false }) || isAgentsWork(file);
