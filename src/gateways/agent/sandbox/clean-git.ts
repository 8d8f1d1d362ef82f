/**
 * A repository as an approved command sees it: the same objects and references, no hooks, and only settings that name no
 * program. So nothing that the agent wrote runs with the user's credential.
 */
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { git } from '../../../util/git.ts';
import { isInert, type Setting, settingsIn, settingsOfText, textOfSettings } from '../../../util/git-settings.ts';
import { writeInPlace } from './files.ts';
import { newFolder } from './folders.ts';
import type { Repository } from './repository.ts';

const SHARED = ['objects', 'refs', 'packed-refs', 'reftable', 'logs', 'shallow', 'worktrees', 'lfs'];

/** Of the settings that were there before the agent came, those that say how to log in and name no file of the project. */
export const loginSettings = ({ top }: Repository): Setting[] =>
  settingsIn(top, 'local').filter(
    ([key, value]) =>
      /^(credential\.|http\.|url\..*insteadof$|core\.sshcommand$)/.test(key) &&
      !value.includes(top) &&
      !/^!|(^|[\s=])\.{1,2}\//.test(value),
  );

export class CleanGit {
  readonly folder = newFolder();
  readonly #repository: Repository;
  readonly settings: readonly Setting[];

  /** The settings are read now, as they were when the command was decided. */
  constructor(repository: Repository, logins: readonly Setting[]) {
    this.#repository = repository;
    this.settings = [...settingsIn(repository.top, 'local').filter(isInert), ...logins];
    for (const name of SHARED) symlinkSync(join(repository.common, name), join(this.folder, name));
    writeFileSync(join(this.folder, 'config'), textOfSettings(this.settings));
  }

  get env(): Record<string, string> {
    return { GIT_DIR: this.#repository.own, GIT_WORK_TREE: this.#repository.top, GIT_COMMON_DIR: this.folder };
  }

  /** Adds what the command noted, such as a branch's upstream. It writes in place, since a new file would not be read-only inside. */
  keepChanges(): void {
    const after = settingsOfText(readFileSync(join(this.folder, 'config'), 'utf8')) ?? [];
    const added = after.filter(
      (setting) => isInert(setting) && !this.settings.some((each) => each.join() === setting.join()),
    );
    const file = join(this.#repository.common, 'config');
    if (added.length === 0 || !existsSync(file)) return;
    const draft = join(this.folder, 'draft');
    writeFileSync(draft, readFileSync(file));
    for (const [key, value] of added)
      git('/', ['config', '--file', draft, key.endsWith('.fetch') ? '--add' : '--replace-all', '--', key, value]);
    writeInPlace(file, readFileSync(draft));
  }
}
