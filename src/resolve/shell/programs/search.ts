/** Programs that search the content of files. */
import { basename, dirname, join } from 'node:path';
import { isFolder } from '../../paths.ts';
import type { Call, Program, Programs } from '../call.ts';
import { list, pathsOf, type Reads, read, readAll } from '../files.ts';
import type { Options } from '../options.ts';
import { fitsPath, wildcard } from '../patterns.ts';
import { isKnown } from '../unknown.ts';
import { filesBelow } from './find.ts';
import { someOf, withFlags } from './forms.ts';

const KEY_FILE_START = 'procura-secret-v1 ';

/**
 * Whether a search could be relied on to print the line of Procura's key, which is a fixed start and then 43 random
 * letters, digits, `-` and `_`. A pattern misses it if each of its alternatives needs a character that the line lacks, or
 * three in a row that are not in its start.
 */
function findsKey(patterns: readonly string[], options: Options): boolean {
  if (options.has('-v --invert-match -f --file --passthru')) return true;
  return patterns.some((pattern) => {
    if (!isKnown(pattern) || pattern.length > 4096 || /\\?\)\\?[*?{]|\(\?/.test(pattern)) return true;
    const plain = pattern.replace(/\[\^?\]?[^\]]*\]+|\\[a-z<>]/gi, '.').replace(/\\?.(\\?[*?]|\\?\{[\d,]*\\?\})/g, '.');
    return !plain.split(/\\?\||\n/).every((choice) => {
      const runs = choice.replaceAll('\\.', '=').split(/[\\.+^$()]/);
      return runs.some((run) => !KEY_FILE_START.includes(run.toLowerCase()) && (run.length > 2 || /[^\w-]/.test(run)));
    });
  });
}

interface Search {
  readonly patterns: readonly string[];
  readonly files: readonly string[];
  readonly isDeep: boolean;
  /** It prints only names or counts. */
  readonly isQuiet: boolean;
  /** Whether it opens a file, given by its path from where the search starts. */
  readonly opens: Reads;
}

function search(call: Call, options: Options, { patterns, files, isDeep, isQuiet, opens }: Search): string | undefined {
  const reads: Reads = (below, path) =>
    isFolder(path) || /(^|\/)\.procura\//.test(below)
      ? !isQuiet && findsKey(patterns, options) && opens(join(below, 'keys/secret.key'), path)
      : opens(below, path);
  for (const word of files) {
    if (isDeep) readAll(call, word, reads);
    else read(call, word);
  }
  if (files.length === 0) return options.has('-o -n -c -b -H -r --replace --only-matching') ? undefined : someOf(call);
  return options.has('-l -L --files-with-matches --files-without-match') ? namesOf(call, files, opens) : undefined;
}

/** What a search prints when it lists files. */
function namesOf(call: Call, files: readonly string[], opens: Reads): string {
  const among = () => {
    const starts = files.flatMap<string | undefined>((word) => pathsOf(call, word) ?? [undefined]);
    const found = starts.map((start) => (start === undefined ? undefined : filesBelow(call, start, opens)));
    return found.every((each) => each !== undefined) ? found.flat() : undefined;
  };
  return call.found.unknowns.add({ source: `$(${call.name} …)`, among });
}

function patternsAndFiles(options: Options, hasNone = false): [string[], string[]] {
  const isStated = hasNone || options.has('-e --regexp -f --file');
  return isStated
    ? [options.all('-e --regexp'), options.operands]
    : [options.operands.slice(0, 1), options.operands.slice(1)];
}

const QUIET = '-l -c -q --files-with-matches --files-without-match --count --quiet';

const grep: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: `-e -m -A -B -C -d -D --regexp --max-count --include --exclude --exclude-dir --directories --label --context
      --after-context --before-context --binary-files`.replace(/\s+/g, ' '),
    reads: '-f --file --exclude-from',
  });
  const [patterns, files] = patternsAndFiles(options);
  const isDeep =
    call.name === 'rgrep' ||
    options.flags.some(([flag, value]) => /^(-r|-R|--rec.*|--der.*)$/.test(flag) || value === 'recurse');
  const filters = options.flags.filter(([flag]) => flag === '--include' || flag === '--exclude');
  const opens: Reads = (below) => {
    const folders = dirname(below).split('/');
    const skips = (pattern: string) =>
      folders.some((name) => name !== '.' && wildcard(pattern.replace(/\/$/, ''))(name));
    // The last filter that fits decides. If none does, a file is read unless the first is an --include.
    const fitting = filters.findLast(([flag, glob = '']) =>
      isKnown(glob) ? wildcard(glob)(basename(below)) : flag === '--include',
    );
    return (
      !options.all('--exclude-dir').some(skips) &&
      (fitting ? fitting[0] === '--include' : filters[0]?.[0] !== '--include')
    );
  };
  const starts = isDeep && files.length === 0 ? ['.'] : files;
  return search(call, options, { patterns, files: starts, isDeep, isQuiet: options.has(`${QUIET} -L`), opens });
};

/** The types of file that hold only source code. Any other may take in a secret file. */
const SOURCE_TYPE =
  /^(py|python|js|ts|typescript|go|rust|java|kotlin|c|cpp|cs|csharp|ruby|php|swift|html|css|md|markdown|vue|svelte|sql|elixir|scala|lua|dart)$/;

const isIgnored = (call: Call, path: string): boolean =>
  call.found.git(['ls-files', '--cached', '--others', '--exclude-standard', '--', path], dirname(path)) === '';

const rg: Program = (given) => {
  const [call, options] = withFlags(given, {
    values:
      `-e -g -t -T -m -A -B -C -M -j -r -d -E --regexp --glob --iglob --type --type-not --type-add --max-count --context
      --after-context --before-context --max-columns --max-depth --max-filesize --threads --replace --color --colors --sort
      --sortr --encoding --engine --field-match-separator --context-separator --path-separator`.replace(/\s+/g, ' '),
    reads: '-f --file --ignore-file',
    runs: '--pre --hostname-bin --pager',
  });
  const [patterns, named] = patternsAndFiles(options, options.has('--files --type-list'));
  const files = named.length > 0 || (call.start.input && !options.has('--files')) ? named : ['.'];
  const loosened = options.flags.filter(([flag]) => flag === '-u' || flag === '--unrestricted').length;
  const seesHidden =
    call.name !== 'rg' ? options.has('--hidden -u') || call.name === 'ack' : loosened > 1 || options.has('--hidden -.');
  const seesIgnored =
    call.name === 'ack' || loosened > 0 || options.flags.some(([flag]) => flag.startsWith('--no-ignore'));
  const globs = options.flags.flatMap(([flag, glob = '']) =>
    flag === '-g' || flag === '--glob' ? glob : flag === '--iglob' ? glob.toLowerCase() : [],
  );
  const types = options.all('-t --type');
  const passes = (below: string, path: string | undefined): boolean => {
    const fitting = globs.findLast((glob) =>
      isKnown(glob) ? fitsPath(glob.replace(/^!/, ''), below) : glob[0] !== '!',
    );
    // A glob that fits a file outweighs that the file is hidden or ignored, but does not lead into a hidden folder.
    if (fitting)
      return fitting[0] !== '!' && (seesHidden || !/(^|\/)\.[^/]*\//.test(below) || /(^|\/)(\.|\*+$)/.test(fitting));
    if (globs.some((glob) => glob[0] !== '!') || (!seesHidden && /(^|\/)\./.test(below) && types.length === 0))
      return false;
    if (path === undefined) return true;
    if (types.length > 0 && !options.has('--type-add') && types.every((type) => SOURCE_TYPE.test(type))) return false;
    return seesIgnored || !isIgnored(call, path);
  };
  if (options.has('--files')) for (const word of files) list(call, word, true);
  const opens: Reads = (below, path) =>
    passes(below, isFolder(path) || call.workspace.isExposedSecret(path) ? path : undefined);
  const form = { patterns, files, isDeep: true, isQuiet: options.has(QUIET), opens };
  return options.has('--files') ? namesOf(call, files, opens) : search(call, options, form);
};

export const SEARCH: Programs = { 'grep egrep fgrep rgrep zgrep ggrep': grep, 'rg ag ack': rg };
