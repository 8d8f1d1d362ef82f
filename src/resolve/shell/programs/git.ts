/** git. What stays in the repository and loses nothing has no effect that a starter rule asks about. */

import { join } from 'node:path';
import { realPath } from '../../paths.ts';
import { mentions, read, remove, touch, write } from '../files.ts';
import type { Program, Programs } from '../invocation.ts';
import { isKnown } from '../unknown.ts';
import { applyPatch } from './editors.ts';
import { mv } from './filing.ts';
import { both, byFlag, code, inert, lookUp, outside, printsCredential, subcommands, withFlags } from './forms.ts';
import { archive, catFile, grep, history, lsFiles, PATCHES, printsAll, readsOperands } from './git-content.ts';
import * as loss from './git-loss.ts';
import { topOf } from './git-queries.ts';
import { clone, fetch, push } from './git-remote.ts';

/** Settings that name no program and no other place. */
const HARMLESS_SETTING =
  /^((color|advice|user|i18n|column|status)\.[\w.]+(=|$)|(core\.(quotepath|autocrlf|filemode|abbrev)|init\.defaultbranch|commit\.gpgsign|pull\.(rebase|ff)|diff\.(renames|noprefix|algorithm)|log\.\w+|safe\.directory)=|(core\.(pager|editor)|pager\.\w+|sequence\.editor)=(cat|true|false|:|)$)/i;

const changesSettings: Program = (call) => {
  const folder = call.git('rev-parse', '--path-format=absolute', '--git-common-dir')?.trimEnd();
  write(call, folder ? join(folder, 'config') : '.git/config');
};

const config: Program = (call) => {
  const options = call.options({ values: '-f -t --file --type --default --blob' });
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

const withMessage: Program = (given) => {
  const [call, options] = withFlags(given, {
    values: '-m -c -C --message --author --date',
    reads: '-F --file -t --template',
  });
  mentions(call, options.operands);
};

const destroys: Program = (call) => call.does('delete');

const stash = subcommands({
  'push save': loss.stash,
  'drop clear': loss.dropStash,
  'show list': byFlag({ [PATCHES]: printsAll }),
  '*': inert,
});

const worktree = subcommands({
  add: (call) => write(call, call.options({ values: '-b -B --reason' }).operands[0] ?? ''),
  remove: byFlag({ '-f --force': (call) => remove(call, call.options().operands[0] ?? '') }),
  move: mv,
  '*': inert,
});

const COMMANDS: Programs = {
  status: byFlag({ '-v --verbose': printsAll }),
  'describe shortlog rev-list merge-base name-rev show-ref for-each-ref ls-tree check-ignore check-attr': inert,
  'count-objects fsck cherry show-branch var version help verify-commit verify-tag check-ref-format symbolic-ref -':
    inert,
  merge: loss.merge,
  'cherry-pick revert notes write-tree commit-tree mktree pack-refs repack rerere sparse-checkout': inert,
  'rev-parse': (call) => (call.args.join() === '--show-toplevel' ? topOf(call) : undefined),
  'ls-files': lsFiles,
  'diff diff-index diff-files range-diff': history('diff'),
  'show diff-tree': history('show'),
  'log whatchanged': history('log'),
  grep,
  'add stage hash-object update-index blame annotate': readsOperands,
  'cat-file': catFile,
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
  stash: (call) => (/^(-|$)/.test(call.args[0] ?? '') ? loss.stash : stash)(call),
  rebase: loss.rebase,
  bisect: subcommands({ run: (call) => call.run(call.args), '*': inert }),
  reflog: both(byFlag({ [PATCHES]: printsAll }), subcommands({ 'expire delete drop': destroys, '*': inert })),
  gc: byFlag({ '--prune': destroys }),
  'prune filter-branch filter-repo update-ref replace checkout-index read-tree': destroys,
  worktree,
  config,
  remote: subcommands({
    '- get-url': inert,
    show: (call) => call.args.length > 0 && fetch(call),
    'update prune': fetch,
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
    values: '-c --git-dir --work-tree --namespace --config-env --attr-source',
    plain:
      '-h -p -v -P --help --version --paginate --no-pager --bare --exec-path --no-optional-locks --literal-pathspecs',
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
