/** Asks git about a repository that an agent may have written, without running anything that its settings name. */
import { spawnSync } from 'node:child_process';
import { findProgram, systemPath } from './programs.ts';

const WITHIN_MS = 5000;
const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

/** Each of these names a program, or makes git start itself in a repository with other settings. */
export const INERT_SETTINGS: readonly (readonly [key: string, value: string])[] = [
  ['core.fsmonitor', 'false'],
  ['core.hooksPath', '/dev/null'],
  ['log.showSignature', 'false'],
  ['diff.ignoreSubmodules', 'all'],
  ['submodule.recurse', 'false'],
  ['fetch.recurseSubmodules', 'false'],
  ['push.recurseSubmodules', 'no'],
  ['maintenance.auto', 'false'],
  ['gc.auto', '0'],
];

/** Only these commands read a file's content through the filters that the settings name. */
const FILTERING = new Set([
  'status',
  'diff',
  'diff-files',
  'diff-index',
  'hash-object',
  'ls-files',
  'stash',
  'update-index',
]);

/** The variables that give git these settings, above those of any file. */
export const gitSettings = (settings: readonly (readonly [string, string])[]): Record<string, string> =>
  Object.fromEntries([
    ['GIT_CONFIG_COUNT', String(settings.length)],
    ...settings.flatMap(([key, value], index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]),
  ]);

/** Found once, before any agent has run. */
let program: string | undefined;

/** What git prints. Undefined if it fails, is slow, or is not installed. A `diff` needs `--no-ext-diff --no-textconv`. */
export function git(cwd: string, args: readonly string[], input = ''): string | undefined {
  program ??= findProgram('git', systemPath());
  if (!program) return undefined;
  const filters = FILTERING.has(args[0] ?? '')
    ? git(cwd, ['config', '-z', '--name-only', '--get-regexp', '^filter\\.'])
    : '';
  const unfiltered = (filters?.split('\0').filter(Boolean) ?? []).map(
    (key) => [key, key.endsWith('.required') ? 'false' : ''] as const,
  );
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_NOSYSTEM } = process.env;
  const { status, stdout } = spawnSync(program, ['--no-pager', '--no-optional-locks', '--literal-pathspecs', ...args], {
    cwd,
    input,
    env: {
      HOME,
      XDG_CONFIG_HOME,
      GIT_CONFIG_GLOBAL,
      GIT_CONFIG_NOSYSTEM,
      GIT_ALLOW_PROTOCOL: 'none',
      ...gitSettings([...INERT_SETTINGS, ...unfiltered]),
    },
    encoding: 'utf8',
    timeout: WITHIN_MS,
    maxBuffer: MAX_OUTPUT_BYTES,
  });
  return status === 0 ? stdout : undefined;
}

/** Each change that any commit has made to these files, as `git log --raw` lists it: with its blob before and after. */
export const changesTo = (cwd: string, paths: readonly string[]): string =>
  git(cwd, ['log', '--all', '--reflog', '--format=', '--raw', '--no-abbrev', '--no-renames', '-m', '--', ...paths]) ??
  '';
