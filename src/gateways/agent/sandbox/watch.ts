/**
 * Guards what a mount cannot. A mount needs a file that exists, and is lost when a program outside replaces that file,
 * as many editors do on each save. So these paths are looked at, often, and once more when the run has ended.
 */

import { cpSync, existsSync, lstatSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { doubt } from '../../../deployment/acceptance.ts';
import { digestAt } from '../../../deployment/code.ts';
import type { Config } from '../../../deployment/config/config.ts';
import { isWithin, realPath } from '../../../resolve/paths.ts';
import { readUntrusted } from '../../../util/files.ts';
import { changesTo, git } from '../../../util/git.ts';
import { isInert, settingsOfText } from '../../../util/git-settings.ts';
import { visible } from '../../../util/text.ts';
import { writeInPlace } from './files.ts';
import { newFolder } from './folders.ts';
import { isWritable, type Mounts } from './mounts.ts';
import { configFilesOf, type Profile } from './profile.ts';
import type { Repository } from './repository.ts';

const statsOf = (path: string) => {
  try {
    return lstatSync(path, { bigint: true });
  } catch {
    return undefined;
  }
};

/** A number alone may be given out again. */
const identityOf = (path: string): string => `${statsOf(path)?.ino} ${statsOf(path)?.birthtimeNs}`;

/** Links are made here, since Node 24 refuses to copy one that leads nowhere. Pipes and sockets are left out. */
const copy = (from: string, to: string): void =>
  cpSync(from, to, {
    recursive: true,
    filter(source, target) {
      const stats = statsOf(source);
      if (stats?.isSymbolicLink()) symlinkSync(readlinkSync(source), target);
      return stats !== undefined && (stats.isFile() || stats.isDirectory());
    },
  });

/** What lies at a path, with a copy from which to put it back. No sandbox sees the copy. */
function stateOf(path: string) {
  const stats = statsOf(path);
  if (!stats) return undefined;
  const state = { digest: digestAt(path), isLink: stats.isSymbolicLink(), saved: join(newFolder(), 'saved') };
  copy(path, state.saved);
  return state;
}

export class Watch {
  readonly #config: Config;
  readonly #tell: (text: string) => void;
  readonly #configFiles: readonly string[];
  readonly #mounts: Mounts;
  readonly #mounted: Map<string, string>;
  readonly #expected: Map<string, ReturnType<typeof stateOf>>;
  readonly #lost: Set<string> = new Set();
  readonly #secrets: readonly string[];
  readonly #versions: ReadonlySet<string>;
  readonly #gitConfig: string;
  #goodGitConfig: string | undefined;
  #isPaused = 0;

  constructor(
    config: Config,
    { mounts, secrets, unmounted }: Profile,
    /** With the agent's own folders. */
    allMounts: Mounts,
    repository: Repository | undefined,
    tell: (text: string) => void,
  ) {
    this.#config = config;
    this.#tell = (text) => tell(`procura: ${visible(text)}\r\n`);
    this.#configFiles = configFilesOf(config).map((path) => realPath(path));
    this.#mounts = allMounts;
    this.#mounted = new Map([...mounts.fixed, ...secrets].map((path) => [path, identityOf(path)]));
    this.#expected = new Map(unmounted.map((path) => [path, stateOf(path)]));
    this.#secrets = secrets;
    this.#gitConfig = join(repository?.common ?? realPath(join(config.folder, '.git')), 'config');
    // The agent may make a repository, whose settings no mount holds.
    if (!repository) [this.#goodGitConfig, this.#lost] = ['', new Set([this.#gitConfig])];
    this.#versions = this.#versionsInGit();
  }

  /** Whether its mount has been lost. */
  isLost(path: string): boolean {
    return this.#lost.has(path) || (this.#mounted.has(path) && this.#mounted.get(path) !== identityOf(path));
  }

  /** An approved call may change these paths. What it leaves there is what must stay. */
  async whileChanging<T>(paths: readonly string[], change: () => Promise<T>): Promise<T> {
    this.look();
    this.#isPaused++;
    try {
      return await change();
    } finally {
      const isChanged = (path: string) => paths.some((each) => isWithin(path, each) || isWithin(each, path));
      for (const path of this.#expected.keys()) if (isChanged(path)) this.#expected.set(path, stateOf(path));
      if (isChanged(this.#gitConfig)) this.#goodGitConfig = undefined;
      this.#isPaused--;
      this.look();
    }
  }

  look(): void {
    if (this.#isPaused > 0) return;
    for (const path of this.#mounted.keys()) {
      if (this.#lost.has(path) || !this.isLost(path)) continue;
      this.#lost.add(path);
      if (this.#configFiles.includes(path))
        this.#tell(
          `${path} was replaced, so the sandbox no longer guards it. Each change to it now needs "procura wrap".`,
        );
      else if (path !== this.#gitConfig && existsSync(path))
        this.#tell(
          `${path} was replaced, so the sandbox no longer ${this.#secrets.includes(path) ? 'hides' : 'guards'} it. Start the run again.`,
        );
    }
    if (this.#configFiles.some((path) => this.#lost.has(path))) doubt(this.#config);
    for (const [path, expected] of this.#expected) {
      try {
        if ((statsOf(path) && digestAt(path)) !== expected?.digest) this.#undo(path, expected);
      } catch {
        // It is being written. The next look finds it whole.
      }
    }
    if (this.#lost.has(this.#gitConfig) && statsOf(this.#gitConfig)) this.#guardGitConfig(this.#gitConfig);
  }

  #undo(path: string, expected: ReturnType<typeof stateOf>): void {
    // A folder above it may have become a link to where the agent cannot write.
    if (!isWritable(this.#mounts, realPath(dirname(path)))) return;
    // A file that is gone can run nothing. Through a link, it can.
    if (!statsOf(path) && !expected?.isLink) return void this.#expected.set(path, undefined);
    this.#setAside(path, 'it could run outside the sandbox');
    rmSync(path, { recursive: true, force: true });
    if (expected) copy(expected.saved, path);
  }

  #setAside(path: string, why: string): void {
    if (!statsOf(path)) return;
    const folder = join(this.#config.state, 'set-aside', String(Date.now()));
    mkdirSync(folder, { recursive: true });
    copy(path, join(folder, basename(path)));
    this.#tell(`${path} changed during the run, and ${why}. That was undone, and a copy is in ${folder}.`);
  }

  /** Git replaces this file whenever it changes a setting, so losing its mount is an everyday matter. */
  #guardGitConfig(path: string): void {
    const text = statsOf(path)?.isFile() ? readUntrusted(path) : undefined;
    this.#goodGitConfig ??= text;
    const good = this.#goodGitConfig;
    if (text === good || good === undefined) return;
    const known = new Set(settingsOfText(good)?.map(String));
    if (
      text !== undefined &&
      settingsOfText(text)?.every((setting) => isInert(setting) || known.has(String(setting)))
    ) {
      this.#goodGitConfig = text;
      return;
    }
    this.#setAside(path, 'its new settings could name a program');
    if (text === undefined) rmSync(path, { recursive: true, force: true });
    writeInPlace(path, good);
  }

  #versionsInGit(): Set<string> {
    const history = changesTo(this.#config.folder, this.#configFiles);
    return new Set(history.match(/(?<= )[\da-f]{40,64}(?= [A-Z])/g));
  }

  /** An agent can commit a policy that it cannot write. Once checked out, that would look like the person's own edit. */
  finish(): void {
    this.look();
    const current = git(this.#config.folder, ['hash-object', '--', ...this.#configFiles]) ?? '';
    if ([...this.#versionsInGit()].some((blob) => !this.#versions.has(blob) && !current.includes(blob)))
      doubt(this.#config);
  }
}
