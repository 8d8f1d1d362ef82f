/** The commands of git that can destroy work. Git itself is asked which files or commits they would take. */

import { relative, sep } from 'node:path';
import { SETTINGS } from '../../../core/policy/starter.ts';
import { isUnderAny } from '../../file.ts';
import { exists } from '../../paths.ts';
import { remove, write } from '../files.ts';
import type { Invocation, Program } from '../invocation.ts';
import { hasWildcard } from '../patterns.ts';
import { isKnown } from '../unknown.ts';
import { lead } from './forms.ts';
import { areRevisions, changedFiles, filesFrom, isRevision, specifies, topOf } from './git-queries.ts';

const SETTINGS_NAMES: readonly string[] = [...SETTINGS.files, ...SETTINGS.folders];

const isOwn = (call: Invocation, path: string): boolean => isUnderAny(call.found.scope.ownFiles, path);

/** Whether git in a sandbox is told to ignore an untracked file, since that is hidden or read-only. */
function isOverlooked(call: Invocation, path: string): boolean {
  const { isConfined, root, isSecret, isExposedSecret } = call.workspace;
  const isSetting = SETTINGS_NAMES.includes(relative(root, path).split(sep)[0] as string);
  return isConfined && (isOwn(call, path) || isSetting || (isSecret(path) && !isExposedSecret(path)));
}

/**
 * Another version of the rules would come into force, or of settings that a sandbox keeps read-only. There git would
 * leave the old text in place, as a change that blocks the next switch and that `commit -a` takes along.
 */
function swapsRules(call: Invocation, files: readonly string[] = []): void {
  if (files.some((path) => isOwn(call, path))) return void call.does('update', 'runs_later');
  const { isConfined, root, isSecret } = call.workspace;
  const isSetting = (path: string) =>
    relative(root, path)
      .split(sep)
      .some((name) => SETTINGS_NAMES.includes(name));
  if (isConfined) for (const path of files) if (isSetting(path) && !isSecret(path)) write(call, path);
}

/** Files become as they are in a commit, or with none given, in the index. */
function revert(call: Invocation, source: string | undefined, specs: readonly string[]): void {
  const changed = changedFiles(call, source === undefined ? [] : [source]);
  if (!changed) return void call.does('delete');
  // A file that is not tracked is overwritten if the commit has one of its name.
  for (const path of changed.filter(specifies(call, specs))) {
    if (exists(path)) remove(call, path);
    if (!exists(path) || (source !== undefined && source !== 'HEAD')) write(call, path);
  }
  // The disk does not yet show what earlier parts of the command move here.
  for (const { path, isLink } of call.found.origins) if (!isLink && specifies(call, specs)(path)) remove(call, path);
}

/** Whether a commit stays within reach of a tag, a remote, or a branch that this command leaves alone. */
function isKept(call: Invocation, commit: string): boolean {
  const dropped = Array.from(call.found.droppedBranches, (name) => `--exclude=${name}`);
  return call.git('rev-list', '-1', commit, '--not', ...dropped, '--branches', '--remotes', '--tags', '--') === '';
}

function dropBranch(call: Invocation, name: string, movedTo?: string): void {
  const ref = `refs/heads/${name}`;
  if (isKnown(name) && topOf(call) !== undefined && !isRevision(call, ref)) return;
  const isBehind =
    movedTo !== undefined && areRevisions(movedTo) && call.git('rev-list', '-1', ref, '--not', movedTo, '--') === '';
  if (!isBehind) call.found.droppedBranches.add(name);
  if (isBehind || isKept(call, ref)) call.does('delete', 'recoverable');
  else call.does('delete');
}

export const checkout: Program = (call) => {
  const options = call.options({
    values: '-b -B -c -C --create --force-create --orphan --conflict --pathspec-from-file',
  });
  const { operands, dashes } = options;
  const [first] = operands;
  const reset = options.last('-B -C --force-create');
  if (reset !== undefined) dropBranch(call, reset, first ?? 'HEAD');
  if (options.has('--pathspec-from-file')) return call.does('delete', 'unreadable');
  const switches = lead(call).at(-1) === 'switch' || options.has('-b -B --orphan --detach') || first === '-';
  const hasSource = dashes === undefined ? switches || (first !== undefined && isRevision(call, first)) : dashes > 0;
  const specs = switches ? [] : operands.slice(hasSource ? 1 : 0);
  if (specs.length === 0 && first !== undefined) swapsRules(call, changedFiles(call, ['HEAD', first]));
  if (specs.length > 0) revert(call, hasSource ? first : undefined, specs);
  else if (options.has('-f --force --discard-changes')) revert(call, 'HEAD', []);
};

export const restore: Program = (call) => {
  const options = call.options({ values: '-s --source --pathspec-from-file' });
  const isStaged = options.has('-S --staged');
  if (isStaged && !options.has('-W --worktree')) return;
  revert(call, options.last('-s --source') ?? (isStaged ? 'HEAD' : undefined), options.operands);
};

export const reset: Program = (call) => {
  const options = call.options();
  if (!options.flags.some(([flag]) => /^--ha/.test(flag))) return;
  const [target = 'HEAD'] = options.operands;
  revert(call, 'HEAD', []);
  swapsRules(call, changedFiles(call, ['HEAD', target]));
  const branch = target === 'HEAD' ? undefined : call.git('symbolic-ref', '--short', '-q', 'HEAD')?.trimEnd();
  if (branch) dropBranch(call, branch, target);
};

export const clean: Program = (call) => {
  const options = call.options({ values: '-e --exclude' });
  if (options.has('-n --dry-run')) return;
  const flags = options.flags.flatMap(([flag, value]) =>
    /^-[dxX]$/.test(flag) ? flag : flag === '-f' || flag === '--force' ? '-f' : value ? `--exclude=${value}` : [],
  );
  const deep = options.operands.length > 0 ? ['-d'] : [];
  const isLiteral = options.operands.every((spec) => isKnown(spec) && !hasWildcard(spec) && !spec.startsWith(':'));
  const specs = isLiteral ? options.operands : [];
  const listed = call.git('clean', '-n', ...flags, ...deep, '--', ...specs);
  if (
    listed === undefined ||
    listed.includes('"') ||
    (!isLiteral && options.operands.some((spec) => /^[:.]/.test(spec)))
  ) {
    return call.does('delete');
  }
  for (const [, name] of listed.matchAll(/^Would remove (.*)$/gm)) {
    const path = call.path(name as string);
    if (path === undefined || flags.some((flag) => /^-x$|^--exclude=!/i.test(flag)) || !isOverlooked(call, path))
      remove(call, name as string, true);
  }
  for (const { path, isLink } of call.found.origins) if (!isLink) remove(call, path, true);
};

export const branch: Program = (call) => {
  const options = call.options({ values: '-u --set-upstream-to --contains --sort --format --points-at' });
  const { operands } = options;
  const isForced = options.has('-f --force');
  if (options.has('-r --remotes')) return;
  // As in `git init && git branch -M main`, where there is no branch to lose.
  const isNew = call.cwd !== undefined && call.found.effects.some(({ command }) => command?.[1] === 'init');
  if (options.has('-M') && isNew && topOf(call) === undefined) return;
  if (options.has('-D') || (isForced && options.has('-d --delete')))
    for (const name of operands) dropBranch(call, name);
  else if (options.has('-M -C')) dropBranch(call, operands.at(-1) ?? '', operands.at(-2) ?? 'HEAD');
  else if (isForced) dropBranch(call, operands[0] ?? '', operands[1] ?? 'HEAD');
};

export const merge: Program = (call) => {
  const { operands } = call.options({ values: '-m -F -s -X' });
  for (const word of operands) swapsRules(call, changedFiles(call, [`HEAD...${word}`]));
};

export const rebase: Program = (call) => {
  const options = call.options({ values: '-x --exec --onto -s -X' });
  for (const text of options.all('-x --exec')) call.script(text);
  const base = options.last('--onto') ?? options.operands[0];
  if (base !== undefined) swapsRules(call, changedFiles(call, ['HEAD', base]));
};

export const stash: Program = (call) => {
  const options = call.options({ values: '-m --message' });
  const ignored = options.has('-a --all') ? ['--directory'] : ['--exclude-standard'];
  const untracked = options.has('-a --all -u --include-untracked')
    ? filesFrom(call, 'ls-files', '-z', '--others', ...ignored)
    : [];
  const taken = [
    ...(changedFiles(call, ['HEAD']) ?? []),
    ...(untracked ?? []).filter((path) => options.has('-a --all') || !isOverlooked(call, path)),
  ];
  swapsRules(call, taken.filter(specifies(call, lead(call).at(-1) === 'save' ? [] : options.operands)));
};

export const dropStash: Program = (call) => {
  const isEmpty = call.git('rev-parse', '-q', '--verify', 'refs/stash') === undefined && topOf(call) !== undefined;
  const isFilled = call.found.effects.some(({ command }) => command?.includes('stash'));
  if (!isEmpty || isFilled) call.does('delete');
};

export const rm: Program = (call) => {
  const options = call.options();
  if (options.has('--cached -n --dry-run')) return;
  const tracked = filesFrom(call, 'ls-files', '-z');
  if (!tracked || options.has('--pathspec-from-file')) return call.does('delete');
  if (options.operands.length === 0) return;
  for (const path of tracked.filter(specifies(call, options.operands))) remove(call, path);
};
