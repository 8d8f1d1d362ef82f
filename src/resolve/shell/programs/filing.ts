/** Programs that make, move, copy and remove files. */
import { basename, dirname, join } from 'node:path';
import { exists, isFolder } from '../../paths.ts';
import { pathsOf, read, readAll, remove, replace, textOf, touch, write } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import type { Options } from '../options.ts';
import { entriesOf } from '../patterns.ts';
import { onFiles, outside, withFlags } from './forms.ts';

/** Rules name files below such folders, as in `.github/workflows`. */
const HIDDEN = /\/\.[^/]+$/;
const TARGET = '-t --target-directory';

/** Each source with the path that it will have. */
export function destinations(
  call: Invocation,
  options: Pick<Options, 'operands' | 'beforeDoubt' | 'last' | 'has'>,
): [source: string, target: string][] {
  const stated = options.last(TARGET);
  const sources = stated === undefined ? options.operands.slice(0, -1) : options.operands;
  const target = stated ?? options.operands.at(-1) ?? '';
  const path = call.path(target);
  const isMade = path !== undefined && call.found.folders.has(path);
  const isInto = stated !== undefined || target.endsWith('/') || isMade || isFolder(path ?? '');
  // The last word may be a flag's value, and not the target.
  if (stated === undefined && options.beforeDoubt > 1) call.unreadable();
  return sources.flatMap((source): [string, string][] => {
    if ((!isInto && sources.length === 1) || options.has('-T --no-target-directory')) return [[source, target]];
    const names = call.path(source) === undefined ? (pathsOf(call, source) ?? [source]) : [source];
    const inside = names.map((name): [string, string] => [name, `${target}/${basename(name)}`]);
    // So may every source but one, and the target is then a file.
    return isInto ? inside : [...inside, [source, target]];
  });
}

/** Writes a copy. A folder that is copied into one that exists replaces the files that both have. */
export function copyTo(call: Invocation, source: string | undefined, target: string, keeps = false): void {
  const [from, to] = [source === undefined ? undefined : call.path(source), call.path(target)];
  if (from !== undefined && to !== undefined && isFolder(from) && (isFolder(to) || HIDDEN.test(to))) {
    if (!isFolder(to)) write(call, target);
    call.found.nested(() => {
      for (const { name } of entriesOf(from, call.found.allowance))
        copyTo(call, join(from, name), join(to, name), keeps);
    });
  } else if (keeps || (to !== undefined && !exists(to))) write(call, target, source && textOf(call, source));
  else replace(call, target, source && textOf(call, source));
}

const KEEPS = '-n --no-clobber -b --backup';

const cp: Program = (call) => {
  const values = `${TARGET} -S --suffix -m -o -g --mode --owner --group --sparse --no-preserve`;
  const [, options] = withFlags(call, { values, runs: '--strip-program' });
  if (call.name === 'install' && options.has('-d')) return void mkdir(call);
  for (const [source, target] of destinations(call, options)) {
    readAll(call, source);
    if (options.has('-s -l --symbolic-link --link')) link(call, call.path(source), target);
    copyTo(call, source, target, options.has(KEEPS));
  }
};

export const mv: Program = (call) => {
  const options = call.options({ values: `${TARGET} -S --suffix` });
  for (const [source, target] of destinations(call, options)) {
    const [origin, path] = [call.path(source), call.path(target)];
    // A file that is moved lives on under its new name, which no rule may know as a secret's.
    touch(call, source, 'update', { whole: true });
    if (origin !== undefined && isFolder(origin)) readAll(call, source);
    copyTo(call, source, target, options.has(KEEPS));
    if (origin !== undefined && path !== undefined) call.found.origins.push({ path, origin, isLink: false });
  }
};

function link(call: Invocation, origin: string | undefined, target: string): void {
  const path = call.path(target);
  if (origin === undefined) call.unreadable();
  else if (path !== undefined) call.found.origins.push({ path, origin, isLink: true });
}

const ln: Program = (given) => {
  const syntax = { values: `${TARGET} -S --suffix` };
  const call = given.options(syntax).operands.length === 1 ? given.with([...given.args, '.']) : given;
  const options = call.options(syntax);
  for (const [source, target] of destinations(call, options)) {
    const isSymbolic = options.has('-s --symbolic');
    const beside = isSymbolic && !options.has('-r --relative') && !source.startsWith('/');
    const origin = call.path(beside ? `${dirname(target)}/${source}` : source);
    // Through a hard link a file can be changed under a name that no rule knows.
    if (origin !== undefined) touch(call, origin, isSymbolic ? 'read' : 'update');
    (options.has('-f --force') ? replace : write)(call, target);
    link(call, origin, target);
  }
};

const mkdir: Program = onFiles(
  (call, word) => {
    const path = call.path(word);
    if (path !== undefined && isFolder(path)) return;
    write(call, word);
    if (path !== undefined && !exists(path)) call.found.folders.add(path);
  },
  { values: '-m --mode -o -g' },
);

const rm: Program = (call) => {
  const options = call.options();
  for (const word of options.operands)
    remove(
      call,
      word,
      options.flags.some(([flag]) => /^(-r|-R|--r.*)$/.test(flag)),
    );
};

/** Only an empty folder goes, so nothing is lost. */
const rmdir = onFiles((call, word) => touch(call, word, 'update'));

const changeMode: Program = (call) => {
  const isMode = (word: string) => call.name === 'chmod' && /^-[rwxXst]+$/.test(word);
  const options = call.with(call.args.map((word) => (isMode(word) ? `a${word}` : word))).options();
  const [mode = '', ...files] = options.has('--reference') ? ['', ...options.operands] : options.operands;
  // Rights for everyone to write, or to run as the owner, are more than an edit.
  const widens = /\+\w*s|^0?[2-7]\d{3}$|^\d{2,3}[2367]$|[ao]\w*[+=]\w*w/.test(mode);
  const verb = call.name === 'chmod' && !widens ? 'update' : 'change_privilege';
  for (const word of files) touch(call, word, verb, { whole: options.has('-R --recursive') });
};

const dd: Program = (call) => {
  for (const word of call.args) {
    if (word.startsWith('if=')) read(call, word.slice(3));
    if (word.startsWith('of=')) replace(call, word.slice(3));
  }
};

export const FILING: Programs = {
  'cp install': cp,
  mv,
  ln,
  mkdir,
  rmdir,
  dd,
  'rm unlink trash trash-put': rm,
  rimraf: onFiles((call, word) => (/[*?{]/.test(word) ? call.does('delete', 'unreadable') : remove(call, word, true))),
  shred: onFiles(remove, { values: '-n -s --iterations --size' }),
  truncate: onFiles(replace, { values: '-s -r --size --reference' }),
  'touch mkfifo': onFiles((call, word) => touch(call, word, exists(call.path(word) ?? '') ? 'update' : 'create'), {
    values: '-d -r -t',
  }),
  'chmod chown chgrp chattr': changeMode,
  'mkfs mke2fs mkswap wipefs fdisk sfdisk gdisk parted blkdiscard diskutil': outside('delete'),
};
