/** Where a project is, and which clients work in it. */
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { CLIENT_NAMES, type ClientName } from '../../../gateways/agent/client.ts';
import { isWithin, realPath } from '../../../resolve/paths.ts';
import { refusal } from '../../../util/errors.ts';
import { git } from '../../../util/git.ts';
import { findProgram, systemPath } from '../../../util/programs.ts';
import { CONFIG_FILE, findConfig } from '../../../util/project.ts';
import { DIALECTS } from './dialects.ts';

const holdsHome = (folder: string): boolean => isWithin(realPath(folder), realPath(homedir()));

/** The project's configuration, which need not exist yet. `named` is one that the person gave. */
export function projectFile(named: string | undefined): string {
  const here = process.cwd();
  // A home folder can be a repository of dotfiles, or hold the configuration of a desktop client's servers.
  const unlessHome = (folder: string | undefined) => (folder && !holdsHome(folder) ? folder : undefined);
  const nearest = () => {
    const found = findConfig(here);
    return unlessHome(found && dirname(found)) ?? unlessHome(git(here, ['rev-parse', '--show-toplevel'])?.slice(0, -1));
  };
  const file = named === undefined ? join(nearest() ?? here, CONFIG_FILE) : resolve(named);
  if (!holdsHome(dirname(file))) return file;
  throw refusal(
    'ARGUMENTS_INVALID',
    `${dirname(file)} cannot be a project, since all your files would be inside it.\nRun this in a project's folder.`,
  );
}

export const clientsFound = (root: string): ClientName[] =>
  CLIENT_NAMES.filter((name) => {
    const { paths, signs } = DIALECTS[name];
    return findProgram(name, systemPath()) || [...paths, ...signs].some((path) => existsSync(join(root, path)));
  });
