/** The commands of git that print the content of files. No sandbox hides a secret that was committed. */
import { join } from 'node:path';
import { areSecret, mentions, read, readAll } from '../files.ts';
import type { Invocation, Program } from '../invocation.ts';
import type { Options } from '../options.ts';
import { isKnown } from '../unknown.ts';
import { withFlags } from './forms.ts';
import { areRevisions, changedFiles, filesFrom, isRevision, specifies, topOf } from './git-queries.ts';

const ONLY_NAMES =
  '--stat --shortstat --numstat --name-only --name-status --summary --quiet -s --no-patch --check --raw';
export const PATCHES = '-p -u --patch -U --unified -L --cc --word-diff --patch-with-stat --patch-with-raw --binary';

const trackedFiles = (call: Invocation): string[] => filesFrom(call, 'ls-files', '-z') ?? [];

/** The files in operands such as `HEAD:src/a.js`. */
const blobsIn = (call: Invocation, { operands }: Options): string[] =>
  operands.flatMap((word) => {
    const [, path] = /^(?::\d)?[^:]*:([^(!^/].*)$/s.exec(word) ?? [];
    if (path === undefined) return [];
    return /^\.\.?\//.test(path) ? path : join(topOf(call) ?? call.workspace.root, path);
  });

function printsAmong(call: Invocation, files: readonly string[], specs: readonly string[] = []): void {
  const isSpecified = specifies(call, specs);
  const isPrinted = (path: string) => isSpecified(path) && call.workspace.isSecret(path);
  if ([...new Set(files)].some(isPrinted)) call.does('read', 'secrets');
}

/** It may print any file of a commit. */
export const printsAll: Program = (call) => printsAmong(call, trackedFiles(call));

/** The files whose changes a command would show. */
function shownBy(call: Invocation, kind: string, options: Options, revisions: string[]): string[] | undefined {
  if (kind === 'diff') return changedFiles(call, revisions, options.has('--cached --staged'));
  const counts = [...options.all('-n --max-count'), ...call.args.flatMap((word) => /^-(\d+)$/.exec(word)?.[1] ?? [])];
  // With any other flag, these might not be the newest commits.
  const isNewest = options.hasOnly(
    `${PATCHES} ${ONLY_NAMES} -n --max-count --oneline --format --pretty -0 -1 -2 -3 -4 -5 -6 -7 -8 -9`,
  );
  const limits = isNewest ? counts.filter((count) => /^\d+$/.test(count)).map((count) => `-n${count}`) : [];
  // To list the whole of a long history would be slow.
  if ((kind === 'log' && limits.length === 0) || !areRevisions(...revisions)) return undefined;
  const flags = ['--no-ext-diff', '--no-textconv', '--no-renames', '--format=', '--name-only', '-z', ...limits];
  return filesFrom(call, kind, ...flags, ...revisions, '--');
}

export const history =
  (kind: 'diff' | 'show' | 'log'): Program =>
  (given) => {
    const [call, options] = withFlags(given, {
      values: '-n -S -G -L --grep --author --since --until --before --after --max-count --skip',
      joined: '-U -M -C -B',
      reads: '-O',
      writes: '--output',
    });
    const { operands, dashes } = options;
    if (options.has('--ext-diff')) call.code();
    if (options.has('--no-index')) return operands.map((word) => readAll(call, word));
    const blobs = [...blobsIn(call, options), ...options.all('-L').map((range) => range.replace(/^.*:/s, ''))];
    for (const word of blobs) read(call, word);
    if (kind === 'diff' && options.has('--name-only') && !options.has(PATCHES)) {
      const among = () => [...trackedFiles(call), ...(changedFiles(call, ['HEAD']) ?? [])];
      return call.found.unknowns.add({ source: '$(git diff --name-only)', among, isRough: true });
    }
    if (!options.has(PATCHES) && (kind === 'log' || options.has(ONLY_NAMES))) return undefined;
    const isPath = (word: string, index: number) =>
      dashes === undefined
        ? isKnown(word) && !/\.\.|:|^[\da-f]{7,}$/.test(word) && !isRevision(call, word)
        : index >= dashes;
    const specs = operands.filter(isPath);
    for (const word of specs) if (!/^:|[*?]/.test(word)) read(call, word);
    const revisions = operands.filter((word, index) => !isPath(word, index));
    if (blobs.length > 0 && blobs.length >= revisions.length) return undefined;
    // An id may be that of any file's content.
    const isListed =
      revisions.every((word) => word.includes('..') || isRevision(call, word)) && !(kind === 'log' && specs.length > 0);
    return printsAmong(
      call,
      (isListed ? shownBy(call, kind, options, revisions) : undefined) ?? trackedFiles(call),
      specs,
    );
  };

export const grep: Program = (given) => {
  const [call, options] = withFlags(given, { values: '-e -A -B -C -m --max-depth', joined: '-O', reads: '-f' });
  if (options.has('-O --open-files-in-pager')) call.code();
  const words = options.operands.slice(options.has('-e -f') ? 0 : 1);
  const named = words.filter((word) => !isRevision(call, word));
  const specs = named.length > 0 ? named : ['.'];
  mentions(call, named);
  if (options.has('--no-index --untracked')) for (const word of specs) readAll(call, word);
  else if (options.has('--cached') || named.length < words.length) printsAmong(call, trackedFiles(call), specs);
  else if (!call.workspace.isConfined && areSecret(call, trackedFiles(call).filter(specifies(call, specs)))) {
    call.does('read', 'secrets');
  }
};

export const lsFiles: Program = (call) => {
  const options = call.options({ values: '-x --exclude' });
  if (!options.hasOnly('-z -c -m --cached --modified')) return undefined;
  const specs = options.operands.length > 0 ? options.operands : ['.'];
  const among = () => filesFrom(call, 'ls-files', '-z')?.filter(specifies(call, specs));
  return call.found.unknowns.add({ source: '$(git ls-files)', among });
};

export const readsOperands: Program = (given) => {
  const [call, options] = withFlags(given, { values: '-L', reads: '--contents' });
  mentions(call, options.operands);
};

export const catFile: Program = (call) => {
  const options = call.options();
  const blobs = blobsIn(call, options);
  for (const word of blobs) read(call, word);
  if (blobs.length === 0 && !options.has('-t -s -e') && !isRevision(call, options.operands.at(-1) ?? '-'))
    printsAll(call);
};

export const archive: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: '--format --prefix',
    writes: '-o --output --output-directory',
    runs: '--exec',
  });
  if (options.has('--remote')) call.does('read', 'outside');
  printsAll(call);
};
