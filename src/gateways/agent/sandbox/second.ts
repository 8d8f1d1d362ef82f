/**
 * The second sandbox. The agent's own is never widened: what an allowed call needs beyond it, a host, a credential or a
 * closed path, it gets in a sandbox of its own that has only that, and ends with it.
 */
import { existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import type { ToolRequest } from '../../../core/request/request.ts';
import { onlyReads } from '../../../resolve/file.ts';
import { isFolder, isWithin, pathOfSegments } from '../../../resolve/paths.ts';
import type { Places } from '../../../resolve/workspace/places.ts';
import { git, gitSettings, INERT_SETTINGS } from '../../../util/git.ts';
import { systemPath } from '../../../util/programs.ts';
import { MAX_RESULT_BYTES } from './files.ts';
import { harmlessVariables } from './home.ts';
import { entriesOf, existing, isHidden, isWritable, type Mounts, showing } from './mounts.ts';
import { type Repository, repositoryAt } from './repository.ts';
import { startSandbox } from './start.ts';

/** A path that a call needs, and that the agent's sandbox keeps from it. */
export interface ClosedPath {
  readonly path: string;
  readonly use: 'list' | 'read' | 'write';
}

export function closedPaths({ items }: ToolRequest, mounts: Mounts): ClosedPath[] {
  return items
    .flatMap(({ effects }) => effects)
    .flatMap(({ verbs, resources, traits }) => {
      const use =
        !onlyReads(verbs) && !verbs.includes('execute') ? 'write' : verbs.join() === 'discover' ? 'list' : 'read';
      const isClosed = (path: string) => {
        if (use === 'write') return !isWritable(mounts, path) && !/^\/(dev|proc)\//.test(path);
        // The name of a hidden file in the project can be seen inside.
        return isHidden(mounts, path) && existsSync(path) && (use === 'read' || traits?.includes('outside'));
      };
      const paths = resources.flatMap(({ segments }) => (segments[0] === 'file:' ? pathOfSegments(segments) : []));
      return paths.filter(isClosed).map((path): ClosedPath => ({ path, use }));
    });
}

export interface SecondTerms {
  /** Those of the agent's sandbox, without its home folder. */
  readonly mounts: Mounts;
  readonly places: Places;
  readonly repository: Repository | undefined;
  /** Undefined if the folder is too large to search. */
  secretsIn(folder: string): readonly string[] | undefined;
}

/** The user's programs, without any that the agent could have written. */
export const trustedPath = (mounts: Mounts): string[] =>
  existing(systemPath()).filter((folder) => !isWritable(mounts, folder));

/** The user's own file of settings stays hidden, and git makes no commit without these. */
const authorIn = (root: string): [string, string][] =>
  ['user.name', 'user.email'].flatMap((key) => {
    const value = git(root, ['config', key])?.trimEnd();
    return value ? [[key, value]] : [];
  });

/** It is the user's and not the agent's, and turns off the ways in which common tools run a project's code. */
export const secondEnvironment = ({ places, mounts }: SecondTerms): Record<string, string> => ({
  ...harmlessVariables(),
  ...gitSettings([...INERT_SETTINGS, ...authorIn(places.root)]),
  HOME: places.home,
  PATH: trustedPath(mounts).join(delimiter),
  GIT_TERMINAL_PROMPT: '0',
  GIT_EDITOR: 'true',
  npm_config_ignore_scripts: 'true',
  npm_config_git: 'false',
  YARN_IGNORE_PATH: '1',
  PYTHONSAFEPATH: '1',
});

const folderAround = (path: string): string =>
  existsSync(dirname(path)) ? dirname(path) : folderAround(dirname(path));

/**
 * The agent's mounts with some paths open. To make, remove or replace a file, a program needs the folder around it. All
 * else in that folder stays as closed as it was, since the agent can point a link at it once the call has been decided.
 */
export function opening(
  { mounts, secretsIn }: SecondTerms,
  paths: readonly ClosedPath[],
  withFolders: boolean,
): Mounts {
  const named = existing(paths.map(({ path }) => path));
  const written = paths.flatMap(({ path, use }) => (use === 'write' ? path : []));
  const writable = existing(withFolders ? written.map(folderAround) : written).filter(
    (path) => !isWritable(mounts, path),
  );
  const isOpened = (path: string) => written.some((each) => isWithin(path, each) || isWithin(each, path));
  const besides = writable.flatMap(entriesOf).filter((path) => !isOpened(path) && !isWritable(mounts, path));
  const secrets = paths.flatMap(({ path, use }) => {
    const found = isFolder(path) && use !== 'write' ? secretsIn(path) : [];
    if (!found && use === 'read') throw new Error(`${path} has too many folders to search for secrets`);
    return found ?? entriesOf(path);
  });
  const hidden = [...mounts.hidden, ...besides.filter((path) => isHidden(mounts, path)), ...secrets];
  const fixed = [
    ...mounts.fixed,
    ...besides.filter((path) => !isHidden(mounts, path) && !mounts.writable.some((each) => isWithin(path, each))),
  ];
  const opened = {
    hidden: [...new Set(hidden)].filter((path) => !writable.includes(path) && !named.includes(path)),
    shown: mounts.shown.filter((path) => !isOpened(path)),
    writable: [...mounts.writable, ...writable],
    fixed: fixed.filter((path) => !isOpened(path)),
  };
  return showing(opened, named);
}

/** Whether a command could run something that the agent wrote. Git does, in any repository but the guarded one. */
function mayRunCode({ args, items }: ToolRequest, cwd: string, own: Repository | undefined): boolean {
  const effects = items.flatMap((item) => item.effects);
  if (effects.some(({ verbs, traits }) => verbs.includes('execute') || traits?.includes('unreadable'))) return true;
  const programs = effects.map(({ command }) => command?.[0]);
  const staysPut = !programs.includes('cd') && !/\s(-C|--git-dir)|GIT_/.test(String(args.command));
  return programs.includes('git') && !(staysPut && repositoryAt(cwd)?.own === own?.own);
}

/** Runs a whole command that needs closed paths, with no credential and no network. Returns what to tell the agent. */
export async function runOpened(
  terms: SecondTerms,
  request: ToolRequest,
  paths: readonly ClosedPath[],
  guarded: readonly string[],
  withinMs: number,
): Promise<string> {
  const { command, cwd = terms.places.root } = request.args as { command: string; cwd?: string };
  const hasCode = mayRunCode(request, cwd, terms.repository);
  // Code gets the very files that were shown, and none that says what runs outside.
  const isGuarded = ({ path }: ClosedPath) => guarded.some((each) => isWithin(each, path) || isWithin(path, each));
  const usable = paths.filter((each) => !hasCode || !isGuarded(each));
  const made = hasCode
    ? usable.flatMap(({ path, use }) => (use === 'write' && !existsSync(path) && existsSync(dirname(path)) ? path : []))
    : [];
  for (const path of made) writeFileSync(path, '', { flag: 'a' });

  const {
    process: child,
    ended,
    kill,
  } = startSandbox({
    words: ['bash', '-c', command],
    cwd,
    env: secondEnvironment(terms),
    mounts: opening(terms, usable, !hasCode),
    ports: [],
    stdio: ['ignore', 'pipe', 'pipe'],
    mayConnect: () => false,
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text) => {
      if (output.length <= MAX_RESULT_BYTES) output += text;
    });
  }
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    kill();
  }, withinMs);
  const code = await ended.finally(() => clearTimeout(timer));
  for (const path of made) if (code !== 0 && statSync(path, { throwIfNoEntry: false })?.size === 0) rmSync(path);
  return `${isLate ? "It was stopped at the hook's deadline" : `Its exit code was ${code}`}.\n${output}`;
}
