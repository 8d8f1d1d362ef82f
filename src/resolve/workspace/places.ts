/** Which parts of a machine are an agent's to use. */
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { isWithin, realPath } from '../paths.ts';

const SYSTEM = [
  ...[
    '/usr',
    '/bin',
    '/sbin',
    '/lib',
    '/lib32',
    '/lib64',
    '/etc',
    '/opt',
    '/nix',
    '/snap',
    '/proc',
    '/sys',
    '/var/lib/dpkg',
  ],
  ...['/System', '/Library', '/Applications', '/private/etc', '/home/linuxbrew'],
];

/** Below the home folder: compilers, runtimes and their packages. */
const TOOLCHAINS = [
  ...[
    '.nvm',
    '.volta',
    '.fnm',
    '.bun',
    '.deno',
    '.asdf',
    '.pyenv',
    '.rbenv',
    '.rvm',
    '.gem/ruby',
    '.rustup',
    '.sdkman',
    '.ghcup',
  ],
  ...[
    '.cargo/bin',
    '.cargo/registry',
    '.m2/repository',
    '.gradle/caches',
    '.nuget/packages',
    '.dotnet',
    'go/pkg',
    'go/bin',
  ],
  ...['.local/bin', '.local/lib', '.local/pipx', '.virtualenvs'],
  ...['uv', 'mise', 'pnpm', 'fnm', 'pipx', 'virtualenvs', 'claude'].map((name) => `.local/share/${name}`),
  ...[
    'miniconda3',
    'anaconda3',
    'miniforge3',
    'micromamba',
    '.conda/envs',
    '.cache/ms-playwright',
    '.cache/pypoetry/virtualenvs',
  ],
];

const DEVICES = /^\/(dev\/(null|zero|u?random|tty|std(in|out|err)|(fd|pts)\/\d+)|proc\/\d+\/fd\/.*)$/;

const real = (paths: readonly string[]): string[] => [
  ...new Set(paths.filter(existsSync).map((path) => realPath(path))),
];

/** The folder that holds all that the programs in a folder need. */
export function installationOf(folder: string, home: string): string {
  const packages = /^.*?\/node_modules(?=\/)/.exec(folder)?.[0];
  const hasLibraries = basename(folder) === 'bin' && existsSync(join(folder, '..', 'lib'));
  // What lies beside `~/bin` or `~/.local/bin` is everything else.
  return packages ?? (hasLibraries && !isWithin(dirname(folder), join(home, '.local')) ? dirname(folder) : folder);
}

export class Places {
  readonly root: string;
  readonly home: string;
  readonly temporary: readonly string[];
  /** Where the user's programs are installed. */
  readonly toolchains: readonly string[];
  /** The folders of the temporary one that hold the project or the home folder. The rest of them is not scratch space. */
  readonly occupied: readonly string[];

  constructor(root: string, home: string) {
    this.root = realPath(root);
    this.home = realPath(home);
    this.temporary = real(['/tmp', '/var/tmp', tmpdir()]).filter((folder) => folder !== this.home);
    const onPath = real([dirname(process.execPath), ...(process.env.PATH ?? '').split(delimiter).filter(isAbsolute)]);
    const installed = onPath.map((folder) => installationOf(folder, this.home));
    this.toolchains = [...real(TOOLCHAINS.map((path) => join(this.home, path))), ...installed].filter(
      (folder) => !isWithin(folder, this.home) && !isWithin(this.root, folder),
    );
    this.occupied = [...new Set([this.root, this.home].flatMap((path) => this.#topOf(path) ?? []))];
  }

  /** The entry of a temporary folder in which a path lies. */
  #topOf(path: string): string | undefined {
    let top = path;
    while (top !== dirname(top) && !this.temporary.includes(dirname(top))) top = dirname(top);
    return top === dirname(top) ? undefined : top;
  }

  isScratch(path: string): boolean {
    const depthIn = (folders: readonly string[]) =>
      Math.max(0, ...folders.filter((folder) => isWithin(folder, path)).map(({ length }) => length));
    // A temporary folder may itself lie in an occupied one, or in the home folder.
    return depthIn(this.temporary) > depthIn([...this.occupied, this.home, ...this.toolchains]);
  }

  isInside(path: string, access: 'read' | 'write'): boolean {
    if (DEVICES.test(path) || this.isScratch(path)) return true;
    // A project that holds the home folder does not make that the agent's.
    if (isWithin(this.root, path) && !(isWithin(this.root, this.home) && isWithin(this.home, path))) return true;
    if (access === 'write') return false;
    return (
      this.toolchains.some((folder) => isWithin(folder, path)) ||
      (SYSTEM.some((folder) => isWithin(folder, path)) && !isWithin(this.home, path))
    );
  }
}
