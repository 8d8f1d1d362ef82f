/** What git is asked about a repository, to tell what a command would touch. */

import { join, relative } from 'node:path';
import { isWithin, realPath } from '../../paths.ts';
import type { Invocation } from '../invocation.ts';
import { hasWildcard, wildcard } from '../patterns.ts';
import { isKnown } from '../unknown.ts';

export const topOf = (call: Invocation): string | undefined => call.git('rev-parse', '--show-toplevel')?.trimEnd();

export const isRevision = (call: Invocation, word: string): boolean =>
  !word.startsWith('-') && call.git('rev-parse', '--verify', '-q', `${word}^{tree}`) !== undefined;

/** Whether git's pathspecs may take in a file. None take in all. */
export function specifies(call: Invocation, specs: readonly string[]): (path: string) => boolean {
  const tests = specs.map((spec) => {
    const start = spec.startsWith(':') || !isKnown(spec) ? undefined : call.path(spec);
    if (start === undefined || call.cwd === undefined) return () => true;
    const real = join(realPath(call.cwd), relative(call.cwd, start));
    return hasWildcard(spec) ? wildcard(real) : (path: string) => isWithin(real, path) || isWithin(start, path);
  });
  return (path) => tests.length === 0 || tests.some((test) => test(path));
}

/** The files that a command lists from the repository's top. Undefined if git cannot say. */
export function filesFrom(call: Invocation, ...args: string[]): string[] | undefined {
  const top = topOf(call);
  if (top === undefined || !args.every(isKnown)) return undefined;
  const names = call.found.git(args, top)?.split('\0').filter(Boolean);
  return names?.map((name) => join(top, name));
}

/** Git would take such a word for a flag, and it runs outside any sandbox. */
export const areRevisions = (...words: string[]): boolean =>
  words.every((word) => isKnown(word) && !word.startsWith('-'));

export function changedFiles(call: Invocation, revisions: readonly string[], isStaged = false): string[] | undefined {
  const flags = [
    '--no-ext-diff',
    '--no-textconv',
    '--no-renames',
    '--name-only',
    '-z',
    ...(isStaged ? ['--cached'] : []),
  ];
  return areRevisions(...revisions) ? filesFrom(call, 'diff', ...flags, ...revisions, '--') : undefined;
}
