/** Finds a project's configuration from any folder of it. A hook loads this on each call, so it imports only Node. */
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';

export const CONFIG_FILE = 'procura.yaml';

/** What no project can bring along. It ignores XDG_STATE_HOME, which clients keep from the servers that they start. */
export const userFolder = (): string => join(homedir(), '.local', 'state', 'procura');

export function* foldersUpFrom(start: string): Generator<string> {
  for (let folder = resolve(start); ; folder = dirname(folder)) {
    yield folder;
    if (folder === dirname(folder)) return;
  }
}

/** The nearest one at or above a folder. Above it, one that another user or any program could have put there is passed over. */
export function findConfig(start: string): string | undefined {
  for (const folder of foldersUpFrom(start)) {
    const file = join(folder, CONFIG_FILE);
    if (!existsSync(file)) continue;
    const isShared =
      ['/tmp', '/var/tmp', tmpdir()].includes(folder) || statSync(file).uid !== (process.getuid?.() ?? 0);
    if (folder === resolve(start) || !isShared) return file;
  }
  return undefined;
}

/** The same folder in a repository's main checkout, if this one lies in a worktree that the repository knows of. */
export function mainCheckoutOf(folder: string): string | undefined {
  const top = [...foldersUpFrom(folder)].find((each) => existsSync(join(each, '.git')));
  if (!top) return undefined;
  try {
    const link = join(top, '.git');
    const own = resolve(top, readFileSync(link, 'utf8').replace(/^gitdir: |\n$/g, ''));
    const back = resolve(own, readFileSync(join(own, 'gitdir'), 'utf8').trimEnd());
    const common = dirname(dirname(own));
    const isKnown = basename(common) === '.git' && realpathSync(back) === realpathSync(link);
    return isKnown ? join(dirname(common), relative(top, folder)) : undefined;
  } catch {
    // In a main checkout `.git` is a folder, and a submodule's leads to no `gitdir`.
    return undefined;
  }
}
