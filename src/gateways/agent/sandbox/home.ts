/** The home folder and the environment that an agent gets in place of the user's. Each run starts from new ones. */

import { existsSync, lstatSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, relative } from 'node:path';
import { quoteWord } from '../../../core/request/command.ts';
import { isWithin } from '../../../resolve/paths.ts';
import type { Places } from '../../../resolve/workspace/places.ts';
import { readContent } from '../../../util/files.ts';
import { git } from '../../../util/git.ts';
import { holdsCredential, settingsIn, textOfSettings } from '../../../util/git-settings.ts';
import { isSecretVariable } from '../../../util/secrets.ts';
import type { Needs } from '../client.ts';
import { RUN_FILE, RUN_VARIABLE, type Run } from '../relay.ts';
import { existing } from './mounts.ts';
import { REPLACEMENTS } from './repository.ts';
import { script } from './start.ts';

/** Where package managers keep downloads. The user's own are run from outside, so each project gets others. */
const CACHES = [
  ...['pip', 'uv', 'go-build', 'yarn', 'pnpm', 'node', 'deno'].map((name) => `.cache/${name}`),
  '.npm',
  '.yarn',
  '.cargo/registry',
  '.cargo/git',
  '.gradle',
  '.m2/repository',
  '.nuget',
  'go/pkg',
  '.bun/install',
  '.local/share/pnpm/store',
  'Library/Caches',
];
/** Settings that name registries. They are copied without their credentials. */
export const REGISTRY_SETTINGS = [
  '.npmrc',
  '.yarnrc.yml',
  '.config/pip/pip.conf',
  '.pip/pip.conf',
  '.config/uv/uv.toml',
  '.cargo/config.toml',
  '.config/go/env',
];
/** The registry of a scope such as `@auth0` is none. */
const CREDENTIAL_LINE = /^(?!@[\w.-]+:registry *=[^?\n]*$).*(auth|token|passw|secret|private key).*$/gim;
const SHELL_PROFILES = ['.profile', '.bash_profile', '.zshenv', '.zprofile'];

/** These lead to a credential, or to the user's own folders. */
const OF_THE_USER =
  /^(PROCURA_|XDG_|SSH_|GPG_|GNUPGHOME|DBUS_|GIT_(CONFIG|SSH|ASKPASS)|VSCODE_|TMUX|STY$|DOCKER_|KUBECONFIG$|BASH_ENV$|ENV$|ZDOTDIR$|CARGO_HOME$|GOPATH$|GOMODCACHE$|npm_config_(cache|userconfig)$)/i;

/** The user's variables, but for those that hold or lead to a credential. */
export const harmlessVariables = (): Record<string, string> =>
  Object.fromEntries(
    Object.entries(process.env).filter((entry): entry is [string, string] => {
      const [name, value = ''] = entry;
      return !isSecretVariable(name, value) && !OF_THE_USER.test(name);
    }),
  );

export interface HomeOptions {
  readonly folder: string;
  readonly places: Places;
  /** Holds what lasts from one run to the next. */
  readonly kept: string;
  /** Comes first in PATH. */
  readonly bin: string;
  readonly needs: Needs | undefined;
  readonly run: Run;
  /** Lines for git's file of what to ignore. */
  readonly ignored: readonly string[];
}

export interface Home {
  readonly env: Record<string, string>;
  /** Of the user's own folder. */
  readonly shown: readonly string[];
  readonly fixed: readonly string[];
}

/** Where the user has what the sandbox's home folder has at `path`. */
export function sourceOf(path: string, home: string, needs: Needs | undefined): string {
  const [folder = '', source = home] =
    Object.entries(needs?.sources ?? {}).find(([each]) => isWithin(each, path)) ?? [];
  return join(source, path.slice(folder.length));
}

export function createHome({ folder, places, kept, bin, needs, run, ignored }: HomeOptions): Home {
  const { home, root } = places;
  const fixed: string[] = [];
  const write = (path: string, text: string, isFixed = false) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { mode: 0o600, flag: 'wx' });
    if (isFixed) fixed.push(join(folder, path));
  };
  const link = (path: string, target: string) => {
    const place = join(folder, path);
    // Nothing is made through an earlier link, which leads to where an agent has written, or to the user's own files.
    for (let above = dirname(place); above !== folder; above = dirname(above))
      if (lstatSync(above, { throwIfNoEntry: false })?.isSymbolicLink()) return;
    const stats = lstatSync(place, { throwIfNoEntry: false });
    mkdirSync(dirname(place), { recursive: true });
    if (!stats) symlinkSync(target, place);
    else if (stats.isDirectory() && !isWithin(kept, target))
      for (const name of readdirSync(target)) link(join(path, name), join(target, name));
  };
  const textAt = (path: string) => {
    const text = readContent(path);
    return typeof text === 'string' ? text : undefined;
  };

  const PATH = [bin, process.env.PATH].join(delimiter);
  write(RUN_FILE, JSON.stringify(run), true);
  // A login shell gets its PATH from the system's profile first.
  for (const name of SHELL_PROFILES) write(name, `export PATH=${quoteWord(PATH)}\n`);
  const ownIgnored =
    git(root, ['config', '--type=path', 'core.excludesFile'])?.trimEnd() ?? join(home, '.config', 'git', 'ignore');
  write('.config/git/ignore', [textAt(ownIgnored) ?? '', ...ignored, ''].join('\n'));
  write('.gitconfig', gitConfig(root, join(folder, '.config/git/ignore')));
  for (const path of REGISTRY_SETTINGS) {
    const text = textAt(join(home, path));
    if (text !== undefined) write(path, text.replace(CREDENTIAL_LINE, '').replace(/:\/\/[^/\s]*@/g, '://'));
  }
  for (const file of needs?.files ?? []) write(file.path, file.text, file.fixed);
  for (const path of needs?.logins ?? []) {
    const text = textAt(sourceOf(path, home, needs));
    if (text !== undefined) write(path, text);
  }

  // What an earlier run left in a kept folder is never opened here: only the link to it is made.
  mkdirSync(kept, { recursive: true, mode: 0o700 });
  for (const path of [...(needs?.kept ?? []), ...CACHES]) {
    const target = join(kept, path.replaceAll('/', '_'));
    if (!lstatSync(target, { throwIfNoEntry: false })) mkdirSync(target);
    link(path, target);
  }
  const shown = (needs?.shown ?? []).flatMap((path) => {
    const source = sourceOf(path, home, needs);
    if (!existsSync(source)) return [];
    link(path, source);
    return source;
  });
  const toolchains = places.toolchains.filter((path) => isWithin(home, path));
  for (const path of toolchains) link(relative(home, path), path);

  const keys = (needs?.keys ?? []).map((name) => [name, process.env[name]]);
  const all = {
    ...harmlessVariables(),
    ...Object.fromEntries(keys),
    HOME: folder,
    PATH,
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(script('proxied-fetch.cjs'))}`.trim(),
    GIT_REPLACE_REF_BASE: REPLACEMENTS,
    [RUN_VARIABLE]: JSON.stringify(run),
    ...needs?.env,
  };
  const env = Object.fromEntries(
    Object.entries(all).filter((entry): entry is [string, string] => typeof entry[1] === 'string'),
  );
  return { env, shown: existing(shown), fixed };
}

/** The user's settings, without credentials, and without what could not work inside. */
const gitConfig = (root: string, ignoreFile: string): string =>
  textOfSettings([
    ...settingsIn(root, 'global').filter(
      (setting) => !holdsCredential(setting) && !/\.gpgsign$|^core\.(hookspath|fsmonitor)$/.test(setting[0]),
    ),
    ['core.excludesfile', ignoreFile],
    // Noting a new branch's upstream would write the repository's settings, and fail the command.
    ['branch.autosetupmerge', 'false'],
    // A new repository then has no folder of hooks, so one that appears is the agent's.
    ['init.templatedir', ''],
  ]);
