/** Package managers. To install a project's dependencies is to run code. Anything for the whole machine is outside. */

import { join } from 'node:path';
import type { Credential } from '../../../core/request/command.ts';
import { mentions, write } from '../files.ts';
import { reach } from '../hosts.ts';
import type { Invocation, Program, Programs } from '../invocation.ts';
import { both, byFlag, code, inert, lead, outside, printsCredential, subcommands } from './forms.ts';
import { wrapper } from './wrappers.ts';

const REGISTRY = '--registry --index-url --extra-index-url --index --default-index --find-links --git --source';
const GLOBAL = '-g --global --user --system --break-system-packages --location';
const PLACE =
  '--prefix -C --dir --cwd -w --workspace --filter -F --manifest-path --project --directory --script-shell --node-options --userconfig';

/** It fetches packages and runs their scripts. An approval stands for these packages only. */
const installs: Program = (call) => {
  const options = call.options({ values: `${REGISTRY} ${PLACE} -i -r -t --requirement --target` });
  const words = call.start.words;
  call.code([...lead(call), ...options.words(`${PLACE} -r --requirement`), ...options.operands]);
  mentions(call, call.args);
  for (const word of options.all('-t --target')) write(call, word);
  if (words.some((word) => /^(-g|--global)$/.test(word)) || options.has(GLOBAL)) call.does('create', 'outside');
  for (const word of [...options.all(`${REGISTRY} -i`), ...options.operands]) {
    const [url] = /\b(https?|ssh|git):\/\/\S+/.exec(word) ?? [];
    if (url) reach(call, url, 'read');
  }
};

/** Publishing runs the package's own scripts, so most of it gets no credential. */
const publishes = byFlag({ '--dry-run': code(), '*': outside('publish') });
/** The sandbox packs a package before it lends the credential. Any other flag or operand could name code or a registry. */
const publishesWith =
  (credential: Credential, plain: RegExp): Program =>
  (call) => {
    publishes(call);
    if (plain.test(call.start.words.join(' '))) call.step('publish', [], credential);
  };
const NPM_PLAIN =
  /^npm (publish|(unpublish|deprecate|dist-tag|owner|access)( (?![-.])[^ ]+)*)( --(tag|access|otp)[ =][\w.-]+| --force)*$/;
const account = outside('issue_credential');
const machine = outside('update');
const exec = wrapper({ values: PLACE, runs: '-p --package', script: '-c --call', isRunner: true });

const changesManifest: Program = (call: Invocation) => {
  if (call.args.some((word) => /^(scripts|husky|lint-staged|simple-git-hooks)\b/.test(word)))
    write(call, 'package.json');
  else call.code();
};

const settings = subcommands({
  'get list ls -': (call) =>
    (call.args.some((word) => /auth|token|password/i.test(word)) ? printsCredential : inert)(call),
  '*': machine,
});

const NODE_COMMANDS: Programs = {
  '- install i in add ci update up upgrade uninstall remove rm un rebuild dedupe prune': installs,
  'run run-script': code({ names: 1, picks: PLACE }),
  'exec x dlx': exec,
  'create init': code({ names: 1 }),
  'publish unpublish deprecate dist-tag owner access': publishesWith('npm', NPM_PLAIN),
  'login logout adduser token profile': account,
  'link global': both(code(), machine),
  'config c': settings,
  set: machine,
  pkg: subcommands({ get: inert, '*': changesManifest }),
  'set-script': (call) => write(call, 'package.json'),
  // The others load code that the project's settings name.
  'ls list why explain root prefix bin help view info show outdated': (call) => call.name !== 'npm' && code()(call),
};

const nodePackages = (other: Program): Program =>
  byFlag(
    {
      '-v': inert,
      '*': subcommands(
        { ...NODE_COMMANDS, npm: subcommands({ publish: publishes, login: account }), '*': other },
        { values: `-w --workspace --filter -F --loglevel ${REGISTRY}`, folder: '--prefix -C --dir --cwd' },
      ),
    },
    { stops: true },
  );

/** Yarn and pnpm also start a package's program by its name alone. */
const scriptOrProgram: Program = (call) =>
  call.args[0] === 'procura' ? exec(call) : code({ names: call.args[0] === 'workspace' ? 3 : 1, picks: PLACE })(call);

const pip = subcommands(
  { 'install uninstall download wheel sync compile': installs, 'list show freeze check': code(), config: settings },
  { values: '--python --cache-dir' },
);

/** These can also be started with `python -m`. */
export const PYTHON_PACKAGES: Programs = {
  pip,
  twine: subcommands({ upload: publishesWith('pypi', /^twine upload( --skip-existing| [^- ]\S*)+$/) }),
  uv: subcommands(
    {
      run: wrapper({
        values: '-p --python --extra --group --package',
        reads: '--env-file',
        runs: '--with -m --module',
        folder: '--directory',
        isRunner: true,
      }),
      pip,
      'add remove sync lock': installs,
      publish: publishes,
      tool: subcommands({ run: exec, list: inert, '*': machine }),
      'self auth': machine,
    },
    { values: '--project', folder: '--directory' },
  ),
  'poetry pdm pipenv hatch rye flit pixi': subcommands({
    run: wrapper({ values: '-e', isRunner: true }),
    'add install remove update sync lock': installs,
    'publish upload': publishes,
    'config self': machine,
  }),
  pipx: subcommands({ run: exec, list: inert, '*': machine }),
};

const installsHooks: Program = (call) => write(call, join(call.workspace.root, '.git/hooks'));

const LOOKS =
  'list search info show policy depends madison status doctor outdated which current ls versions version env -';

export const PACKAGES: Programs = {
  ...PYTHON_PACKAGES,
  npm: nodePackages(code({ names: 1, picks: PLACE })),
  'pnpm yarn bun': nodePackages(scriptOrProgram),
  'conda mamba micromamba': subcommands({
    run: wrapper({ values: '-n -p --name --prefix', isRunner: true }),
    'list info search activate deactivate': inert,
    env: subcommands({ 'list export': inert, '*': machine }),
    '*': machine,
  }),
  'bundle bundler': subcommands({
    exec: wrapper({ isRunner: true }),
    '- install add update': installs,
    config: settings,
  }),
  gem: subcommands({ 'push yank owner': publishes, signin: account, build: code(), [LOOKS]: inert, '*': machine }),
  composer: subcommands({
    'install require update remove': installs,
    'run run-script exec': code({ names: 1 }),
    global: machine,
  }),
  cargo: (call) =>
    subcommands({
      'publish yank owner': publishes,
      'login logout': account,
      'install uninstall': both(code({ names: 1 }), machine),
      'add update': installs,
      '*': code({ names: 1, picks: `${PLACE} -p --package --bin --example --config` }),
    })(call.with(call.args.slice(call.args[0]?.startsWith('+') ? 1 : 0))),
  go: subcommands(
    {
      'version doc help': inert,
      env: byFlag({ '-w -u': machine }),
      install: both(code({ names: 1 }), machine),
      get: installs,
      'run tool mod': code({ names: 1, long: true, picks: '-exec -toolexec' }),
      '*': code({ names: 1, long: true, picks: '-exec -toolexec -C' }),
    },
    { folder: '-C' },
  ),
  dotnet: subcommands({
    nuget: subcommands({ 'push delete': publishes }),
    'tool add restore': installs,
    '*': code({ names: 1, picks: '--project' }),
  }),
  mix: subcommands({ 'hex.publish': publishes }),
  'apt apt-get apt-cache dnf yum apk zypper brew port snap flatpak rustup nvm pyenv rbenv asdf mise sdk corepack':
    subcommands({
      [`${LOOKS} use`]: inert,
      'exec run': code({ names: 2 }),
      '*': machine,
    }),
  'dpkg rpm': byFlag({ '-l -L -s -S -q --list': inert, '*': machine }),
  pacman: byFlag({ '-Q': inert, '*': machine }),
  'pre-commit lefthook': subcommands({ 'install uninstall': both(code(), installsHooks) }),
};
