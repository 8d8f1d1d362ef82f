/** Programs that search the content of files. */
import { readdirSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { getOrInsert } from '../../../util/cache.ts';
import { isFolder, isWithin } from '../../paths.ts';
import { list, pathsOf, type Reads, read, readAll, textOf } from '../files.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { findsKey, mayFit, type Needles, needlesOf } from '../needles.ts';
import type { Options } from '../options.ts';
import { fitsPath, wildcard } from '../patterns.ts';
import { isKnown } from '../unknown.ts';
import { filesBelow } from './find.ts';
import { someOf, withFlags } from './forms.ts';

/** How much of the project's text is read to tell which files a search will list. */
const MAX_SEARCHED_CHARACTERS = 64 * 1024 * 1024;

const NAMES = '-l --files-with-matches --files-without-match --files';
const QUIET = `${NAMES} -c -q --count --quiet`;

interface Search {
  readonly files: readonly string[];
  readonly isDeep: boolean;
  /** Whether it opens a file. */
  readonly opens: Reads;
}

const isStated = (options: Options): boolean => options.has('-e --regexp -f --file --files --type-list');

const filesOf = (options: Options): string[] => options.operands.slice(isStated(options) ? 0 : 1);

function needlesIn(call: Invocation, options: Options): Needles {
  if (options.has('-v --invert-match -f --file --passthru -L --files-without-match --files')) return [[]];
  const patterns = isStated(options) ? options.all('-e --regexp') : options.operands.slice(0, 1);
  return needlesOf(patterns, call.name === 'fgrep' || options.has('-F --fixed-strings'));
}

/** The first key's file, and those that a rotation has added. */
function keysIn(folder: string): string[] {
  const named = (place: string) => {
    try {
      return readdirSync(join(folder, place))
        .filter((name) => name.endsWith('.key'))
        .map((name) => join(place, name));
    } catch {
      return [];
    }
  };
  return ['keys/secret.key', ...named('keys'), ...named('.')];
}

function search(call: Invocation, options: Options, { files, isDeep, opens }: Search): string | undefined {
  const needles = needlesIn(call, options);
  // Of the secrets, only Procura's own are found as folders.
  const reads: Reads = (below, path) =>
    isFolder(path)
      ? !options.has(QUIET) && findsKey(needles) && keysIn(path).some((key) => opens(join(below, key), join(path, key)))
      : opens(below, path);
  for (const word of files) {
    if (options.has('--files')) list(call, word, true);
    else if (isDeep) readAll(call, word, reads);
    else read(call, word);
  }
  if (options.has(NAMES)) return files.length > 0 ? namesOf(call, files, opens, needles) : undefined;
  return files.length === 0 && options.hasOnly('-v -i -e -E -F -w -x -z') ? someOf(call) : undefined;
}

/** What a search prints when it lists files. */
function namesOf(call: Invocation, files: readonly string[], opens: Reads, needles: Needles): string {
  const { workspace } = call;
  let left = MAX_SEARCHED_CHARACTERS;
  const isFound = (path: string): boolean => {
    if (left < 0 || needles.some((runs) => runs.join('') === '') || !isWithin(workspace.root, path)) return true;
    // What a secret holds must not sway a verdict. The search itself is asked about if it could read one.
    if (workspace.isSecret(path)) return false;
    const text = textOf(call, path);
    left -= (text?.length ?? 0) + 2000;
    return text === undefined || mayFit(needles, text);
  };
  const among = () => {
    const starts = files.flatMap<string | undefined>((word) => pathsOf(call, word) ?? [undefined]);
    const found = starts.map((start) => (start === undefined ? undefined : filesBelow(call, start, opens)));
    return found.every((each) => each !== undefined) ? found.flat().filter(isFound) : undefined;
  };
  return call.found.unknowns.add({ source: `$(${call.name} …)`, among });
}

const SHARED = '-e -m -A -B -C -d --regexp --max-count --context --after-context --before-context';

const grep: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: `${SHARED} -D --include --exclude --exclude-dir --directories --label --binary-files`,
    reads: '-f --file --exclude-from',
  });
  const isDeep =
    call.name === 'rgrep' ||
    options.flags.some(([flag, value]) => /^(-r|-R|--rec.*|--der.*)$/.test(flag) || value === 'recurse');
  const skipped = options.all('--exclude-dir').map((pattern) => wildcard(pattern.replace(/\/$/, '')));
  const filters = options.flags
    .filter(([flag]) => flag === '--include' || flag === '--exclude')
    .map(([flag, glob = '']) => {
      const includes = flag === '--include';
      return { includes, fits: isKnown(glob) ? wildcard(glob) : () => includes };
    });
  const opens: Reads = (below) => {
    const folders = below.split('/').slice(0, -1);
    if (folders.some((name) => skipped.some((fits) => fits(name)))) return false;
    // The last filter that fits decides. If none does, a file is read unless the first is an --include.
    return filters.findLast(({ fits }) => fits(basename(below)))?.includes ?? !filters[0]?.includes;
  };
  const files = filesOf(options);
  return search(call, options, { files: isDeep && files.length === 0 ? ['.'] : files, isDeep, opens });
};

/** The endings of ripgrep's commonest types of file. Any other type may be any file. */
const TYPES: Record<string, RegExp> = {
  py: /\.pyi?$/,
  js: /\.([cm]?js|jsx|vue)$/,
  ts: /\.([cm]?ts|tsx)$/,
  go: /\.go$/,
  rust: /\.rs$/,
  java: /\.(java|jspx?|properties)$/,
  kotlin: /\.kts?$/,
  c: /\.([chH](\.in)?|cats)$/,
  cpp: /\.([ChH]|cc|hh|[ch](pp|xx)|inl)(\.in)?$/,
  cs: /\.cs$/,
  php: /\.(php\d?|pht(ml)?)$/,
  ruby: /\.(rb|rbw|rake|gemspec|ru|irbrc)$|(Gem|Rake)file$/,
  swift: /\.swift$/,
  html: /\.(html?|ejs)$/,
  css: /\.s?css$/,
  md: /\.(md\w*|markdown|mkdn?)$/,
};

/** What the ignore files of a project say of a path: to leave it out, to search it though it is hidden, or nothing. */
function ignoring(call: Invocation) {
  const { root } = call.workspace;
  const exceptions = new Map<string, string[]>();
  const exceptionsIn = (folder: string) =>
    getOrInsert(exceptions, folder, () =>
      ['.gitignore', '.ignore', '.rgignore'].flatMap((name) =>
        Array.from(textOf(call, join(folder, name))?.matchAll(/^!(\S+)/gm) ?? [], ([, pattern]) => pattern as string),
      ),
    );
  const foldersOf = (path: string): string[] => (path === root ? [] : [dirname(path), ...foldersOf(dirname(path))]);
  let seen: Set<string> | undefined;
  return (path: string): 'ignored' | 'excepted' | undefined => {
    if (!isWithin(root, path)) return undefined;
    const folders = foldersOf(path);
    const isExcepted = (folder: string) => exceptionsIn(folder).some((each) => fitsPath(each, relative(folder, path)));
    if (folders.some(isExcepted)) return 'excepted';
    const listed = call.found.git(['ls-files', '-z', '--cached', '--others', '--exclude-standard'], root);
    if (listed === undefined) return undefined;
    seen ??= new Set(listed.split('\0').flatMap((name) => (name ? join(root, name.replace(/\/$/, '')) : [])));
    // A repository within this one is listed as its folder.
    return [path, ...folders].some((each) => seen?.has(each)) ? undefined : 'ignored';
  };
}

const rg: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: [
      `${SHARED} -g -t -T -M -j -r -E --glob --iglob --type --type-not --type-add --max-columns --max-depth`,
      '--max-filesize --threads --replace --color --colors --sort --sortr --encoding --engine',
    ].join(' '),
    reads: '-f --file --ignore-file',
    runs: '--pre --hostname-bin --pager',
  });
  const named = filesOf(options);
  const files = named.length > 0 || (call.start.input && !options.has('--files')) ? named : ['.'];
  const loosened = call.name === 'rg' ? options.flags.filter(([flag]) => /^(-u|--unrestricted)$/.test(flag)).length : 2;
  const isLoose = options.has('--ignore-file --type-add');
  const seesHidden = isLoose || loosened > 1 || options.has('--hidden -.');
  const seesIgnored = isLoose || loosened > 0 || options.flags.some(([flag]) => flag.startsWith('--no-ignore'));
  const globs = options.flags.filter(([flag]) => /^(-g|--i?glob)$/.test(flag));
  const types = options.has('--type-add') ? [] : options.all('-t --type');
  const stateOf = ignoring(call);
  const opens: Reads = (below, path) => {
    const isInHidden = /(^|\/)\.[^/]*\//.test(below);
    const [, fitting] =
      globs.findLast(([flag, glob = '']) => {
        const folded = (text: string) => (flag === '-g' || flag === '--glob' ? text : text.toLowerCase());
        const pattern = folded(glob.replace(/^!/, ''));
        const paths = [below, relative(call.cwd ?? '/', path)];
        return isKnown(glob) ? paths.some((each) => fitsPath(pattern, folded(each))) : glob[0] !== '!';
      }) ?? [];
    // A glob that fits a file outweighs that it is hidden or ignored, but leads into a hidden folder only if it fits that.
    if (fitting) return fitting[0] !== '!' && (seesHidden || !isInHidden || /(^|[/{,])(\.|\*+$)/.test(fitting));
    if (globs.some(([, glob]) => glob?.[0] !== '!')) return false;
    if (types.length > 0 && !types.some((type) => !Object.hasOwn(TYPES, type) || TYPES[type]?.test(below)))
      return false;
    const state = stateOf(path);
    if (state === 'ignored' && !seesIgnored) return false;
    return seesHidden || state === 'excepted' || !(isInHidden || (types.length === 0 && basename(below)[0] === '.'));
  };
  return search(call, options, { files, isDeep: true, opens });
};

export const SEARCH: Programs = { 'grep egrep fgrep rgrep zgrep ggrep': grep, 'rg ag ack': rg };
