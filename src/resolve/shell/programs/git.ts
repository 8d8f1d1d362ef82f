/** git. What stays in the repository and loses nothing has no effect that a starter rule asks about. */
import { join } from 'node:path';
import { realPath } from '../../paths.ts';
import type { Call, Program, Programs } from '../call.ts';
import { mentions, read, readAll, remove, touch, write } from '../files.ts';
import type { Options } from '../options.ts';
import { isKnown } from '../unknown.ts';
import { applyPatch } from './editors.ts';
import { mv } from './filing.ts';
import { both, byFlag, code, inert, lookUp, outside, printsCredential, subcommands, withFlags } from './forms.ts';
import * as loss from './git-loss.ts';
import { changedFiles, filesFrom, specifies, topOf } from './git-loss.ts';
import { clone, fetch, push } from './git-remote.ts';

/** Settings that name no program and no other place. */
const HARMLESS_SETTING =
  /^((color|advice|user|i18n|column|status)\.[\w.]+(=|$)|(core\.(quotepath|autocrlf|filemode|abbrev)|init\.defaultbranch|commit\.gpgsign|pull\.(rebase|ff)|diff\.(renames|noprefix|algorithm)|log\.\w+|safe\.directory)=|(core\.(pager|editor)|pager\.\w+|sequence\.editor)=(cat|true|false|:|)$)/i;

const changesSettings: Program = (call) => {
  const folder = call.git('rev-parse', '--path-format=absolute', '--git-common-dir')?.trimEnd();
  write(call, folder ? join(folder, 'config') : '.git/config');
};

const config: Program = (call) => {
  const options = call.options({ values: '-f --file --type --default --blob' });
  const file = options.last('-f --file');
  const [first = ''] = options.operands;
  const changes =
    options.has('--unset --unset-all --add --replace-all --rename-section --remove-section -e --edit') ||
    /^(set|unset|edit|re\w+-section)$/.test(first) ||
    (options.operands.length > 1 && first !== 'get' && !options.flags.some(([flag]) => flag.startsWith('--get')));
  if (file !== undefined) (changes ? write : read)(call, file);
  else if (!changes) return;
  else if (options.has('--global')) write(call, join(call.workspace.home, '.gitconfig'));
  else if (options.has('--system')) write(call, '/etc/gitconfig');
  else changesSettings(call);
};

/** Operands may be files, revisions, or `revision:file`. */
function namedFiles(call: Call, { operands }: Options): string[] {
  return operands.flatMap((word) => {
    const [, path] = /^(?::\d)?[^:]*:([^(!^/].*)$/s.exec(word) ?? [];
    if (path === undefined) return [];
    return path.startsWith('.') && /^\.\.?\//.test(path) ? path : join(topOf(call) ?? call.workspace.root, path);
  });
}

/** Git's history holds a secret that was committed, and no sandbox hides it there. */
function printsAmong(call: Call, files: readonly string[] | undefined, specs: readonly string[]): void {
  const isSpecified = specifies(call, specs);
  const isPrinted = (path: string) => isSpecified(path) && call.workspace.isExposedSecret(path);
  if (!call.workspace.isConfined && (files ? files.some(isPrinted) : topOf(call) !== undefined))
    call.does('read', 'secrets');
}

const ONLY_NAMES =
  '--stat --shortstat --numstat --name-only --name-status --summary --quiet -s --no-patch --check --raw';
const PATCHES = '-p -u --patch -U --unified -L --cc --word-diff --patch-with-stat';

const history =
  (kind: 'diff' | 'show' | 'log'): Program =>
  (given) => {
    const [call, options] = withFlags(given, {
      values: '-n -S -G -L --grep --author --since --until --before --after --max-count --skip',
      joined: '-U -M -C -B',
      reads: '-O',
      writes: '--output',
    });
    if (options.has('--ext-diff')) call.code();
    if (options.has('--no-index')) return void options.operands.forEach((word) => void readAll(call, word));
    const blobs = [...namedFiles(call, options), ...options.all('-L').map((range) => range.replace(/^.*:/s, ''))];
    for (const word of blobs) read(call, word);
    if (!options.has(PATCHES) && (kind === 'log' || options.has(ONLY_NAMES))) return;
    const { operands, dashes } = options;
    const isPath = (word: string, index: number) =>
      dashes === undefined ? isKnown(word) && !/\.\.|:/.test(word) && !loss.isRevision(call, word) : index >= dashes;
    const specs = operands.filter(isPath);
    for (const word of specs) if (!/^:|[*?]/.test(word)) read(call, word);
    const revisions = operands.filter((word, index) => !isPath(word, index));
    if (call.workspace.isConfined || (blobs.length > 0 && blobs.length >= revisions.length)) return;
    const chosen = options.flags.flatMap(([flag, value]) =>
      /^(-n|--max-count)$/.test(flag) ? `-n${value}` : /^--(cached|staged|all)$/.test(flag) ? flag : [],
    );
    const count = call.args.filter((word) => /^-\d+$/.test(word));
    const known = revisions.every(isKnown);
    const listing = [kind, '--no-ext-diff', '--no-textconv', '--format=', '--name-only', '-z', ...chosen, ...count];
    const listed = !known
      ? undefined
      : kind === 'diff'
        ? changedFiles(call, ...chosen, ...revisions)
        : filesFrom(call, ...listing, ...revisions, '--');
    printsAmong(call, listed ?? filesFrom(call, 'ls-files', '-z'), specs);
  };

const grep: Program = (given) => {
  const [call, options] = withFlags(given, { values: '-e -A -B -C -m --max-depth', joined: '-O', reads: '-f' });
  if (options.has('-O --open-files-in-pager')) call.code();
  const words = options.operands.slice(options.has('-e -f') ? 0 : 1);
  const specs = words.filter((word) => !loss.isRevision(call, word));
  mentions(call, specs);
  if (options.has('--no-index --untracked')) for (const word of specs.length > 0 ? specs : ['.']) readAll(call, word);
  else if (!call.workspace.isConfined)
    printsAmong(call, filesFrom(call, 'ls-files', '-z'), specs.length > 0 ? specs : ['.']);
};

const lsFiles: Program = (call) => {
  const options = call.options({ values: '-x --exclude' });
  if (!options.hasOnly('-z -c -m --cached --modified')) return undefined;
  const specs = options.operands.length > 0 ? options.operands : ['.'];
  const among = () => filesFrom(call, 'ls-files', '-z')?.filter(specifies(call, specs));
  return call.found.unknowns.add({ source: '$(git ls-files)', among });
};

const readsOperands =
  (values?: string): Program =>
  (call) => {
    const options = call.options({ values });
    mentions(call, options.operands);
    for (const word of namedFiles(call, options)) read(call, word);
  };

const withMessage: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: '-m -c -C --message --author --date',
    reads: '-F --file -t --template',
  });
  mentions(call, options.operands);
};

const archive: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: '--format --prefix',
    writes: '-o --output -O --output-directory',
    runs: '--exec',
  });
  if (options.has('--remote')) call.does('read', 'outside');
  if (!call.workspace.isConfined) printsAmong(call, filesFrom(call, 'ls-files', '-z'), []);
};

const destroys: Program = (call) => call.does('delete');

const worktree = subcommands({
  add: (call) => write(call, call.options({ values: '-b -B --reason' }).operands[0] ?? ''),
  remove: byFlag({ '-f --force': (call) => remove(call, call.options().operands[0] ?? '') }),
  move: mv,
  '*': inert,
});

const COMMANDS: Programs = {
  'status describe shortlog rev-list merge-base name-rev show-ref for-each-ref ls-tree check-ignore check-attr': inert,
  'count-objects fsck cherry show-branch var version help verify-commit verify-tag check-ref-format symbolic-ref -':
    inert,
  'merge cherry-pick revert notes write-tree commit-tree mktree pack-refs repack rerere sparse-checkout': inert,
  'rev-parse': (call) => (call.args.join() === '--show-toplevel' ? topOf(call) : undefined),
  'ls-files': lsFiles,
  'diff diff-index diff-files range-diff': history('diff'),
  'show diff-tree': history('show'),
  'log whatchanged': history('log'),
  grep,
  'add stage hash-object update-index cat-file': readsOperands(),
  'blame annotate': both(readsOperands('-L'), (call) =>
    mentions(call, call.options({ values: '--contents' }).all('--contents')),
  ),
  'commit tag': withMessage,
  'archive format-patch bundle fast-export': archive,
  init: (call) => touch(call, call.options({ values: '-b --initial-branch' }).operands[0] ?? '.', 'update'),
  'apply am': applyPatch,
  mv,
  rm: loss.rm,
  'checkout switch': loss.checkout,
  restore: loss.restore,
  reset: loss.reset,
  clean: loss.clean,
  branch: loss.branch,
  stash: subcommands(
    { 'drop clear': loss.dropStash, show: byFlag({ [PATCHES]: archive }), '*': inert },
    { values: '-m' },
  ),
  rebase: (call) =>
    call
      .options({ values: '-x --exec --onto -s -X' })
      .all('-x --exec')
      .map((text) => call.script(text)),
  bisect: subcommands({ run: (call) => call.run(call.args), '*': inert }),
  reflog: subcommands({ 'expire delete drop': destroys, '*': inert }),
  gc: byFlag({ '--prune': destroys }),
  'prune filter-branch filter-repo update-ref replace checkout-index read-tree': destroys,
  worktree,
  config,
  remote: subcommands({
    '- get-url': inert,
    'show update prune': fetch,
    '*': changesSettings,
  }),
  push,
  'fetch pull ls-remote': fetch,
  clone,
  submodule: subcommands({
    '- status summary': inert,
    foreach: (call) => call.script(call.options({ stops: true }).operands.join(' '), [], { cwd: undefined }),
    deinit: destroys,
    '*': outside('read'),
  }),
  lfs: subcommands({ 'ls-files status env version track': inert, push: outside('publish'), '*': outside('read') }),
  'credential credential-store credential-cache credential-osxkeychain credential-manager': printsCredential,
  'send-email send-pack http-push svn p4 subtree daemon instaweb imap-send': outside('publish'),
  maintenance: (call) => call.does('schedule', 'runs_later'),
};

/** Those that change nothing in a repository. */
const LOOKS =
  /^(status|log|show|diff|grep|blame|describe|shortlog|rev-|ls-|cat-file|show-|for-each|version|help|clone)/;

const git: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: '-c --git-dir --work-tree --namespace --config-env',
    folder: '-C',
    stops: true,
  });
  const [name = '-', ...args] = options.operands;
  const settings = options.all('-c --config-env');
  if (options.all('--exec-path').length > 0 || !settings.every((each) => HARMLESS_SETTING.test(each))) call.code();
  const stated = ['GIT_DIR', 'GIT_WORK_TREE'].flatMap((key) => call.start.variables.get(key) ?? []);
  const elsewhere = [...options.all('--git-dir --work-tree'), ...stated];
  const verb = LOOKS.test(name) ? 'read' : 'update';
  for (const word of elsewhere) touch(call, word, verb);
  if (call.cwd === undefined) touch(call, '.', verb);
  else if (!call.workspace.isInside(realPath(call.cwd), verb === 'read' ? 'read' : 'write')) touch(call, '.', verb);
  if (args.length === 1 && /^(-h|--help)$/.test(args[0] as string)) return undefined;
  // Git would be asked about the wrong repository.
  const rest = call.with(args, elsewhere.length > 0 ? [call.found.unknowns.add({ source: '$GIT_DIR' })] : []);
  const program = lookUp(COMMANDS, name);
  if (program) return program(rest);
  const inline = settings.findLast((each) => each.startsWith(`alias.${name}=`))?.replace(/^[^=]*=/, '');
  const alias = inline ?? call.git('config', '--get', `alias.${name}`)?.trimEnd();
  if (!isKnown(name) || (alias && /^!|['"\\]/.test(alias))) return call.unreadable();
  return alias ? call.run(['git', ...alias.split(/\s+/), ...args], { isIndirect: true }) : code()(rest);
};

export const GIT: Programs = { git };
