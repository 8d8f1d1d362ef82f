/** Whether a sandbox can start here, and how to mend it if not. Nothing ever runs unconfined in its place. */
import { spawnSync } from 'node:child_process';
import { delimiter, resolve } from 'node:path';
import { refusal } from '../../../util/errors.ts';
import { readContent } from '../../../util/files.ts';
import { findProgram, systemPath } from '../../../util/programs.ts';

const PACKAGES = { bwrap: 'bubblewrap', socat: 'socat', rg: 'ripgrep' } as const;
const WITHOUT =
  'To go on without a sandbox, run "procura wrap" and start the client yourself: hooks alone then guard it.';

export const unavailable = (why: string, fix: string) =>
  refusal('SANDBOX_UNAVAILABLE', `no sandbox can start, so nothing was run: ${why}.\n${fix}\n${WITHOUT}`);

export type Helpers = Record<keyof typeof PACKAGES, string | undefined>;

let helpers: Helpers | undefined;

/** The programs that make the sandbox. They are found once, before any agent has run. */
export function helperPrograms(): Helpers {
  helpers ??= {
    bwrap: findProgram('bwrap', systemPath()),
    socat: findProgram('socat', systemPath()),
    rg: findProgram('rg', systemPath()),
  };
  return helpers;
}

export const programAt = (name: string): string | undefined =>
  name.includes('/')
    ? findProgram(resolve(name), ['/'])
    : findProgram(
        name,
        (process.env.PATH ?? '').split(delimiter).map((folder) => resolve(folder)),
      );

/** What to do about bubblewrap's complaint. `setting` reads one of the kernel's. */
export function fixFor(complaint: string, setting: (name: string) => string | undefined): string {
  if (setting('kernel/apparmor_restrict_unprivileged_userns') === '1')
    return 'AppArmor keeps user namespaces from bubblewrap, as Ubuntu 24.04 does. Give it a profile with "userns,": the guide to coding agents has one.';
  if (setting('kernel/unprivileged_userns_clone') === '0' || setting('user/max_user_namespaces') === '0')
    return 'User namespaces are off. Turn them on with sysctl: kernel.unprivileged_userns_clone=1, and user.max_user_namespaces above 0.';
  return /proc/.test(complaint)
    ? 'This container masks /proc. Start it with --security-opt systempaths=unconfined, or run Procura outside it.'
    : 'A container or another sandbox forbids user namespaces. Run Procura outside it, or start the container with --security-opt seccomp=unconfined.';
}

export function requireSandbox(program?: string): void {
  if (program !== undefined && !programAt(program))
    throw refusal('ARGUMENTS_INVALID', `${program} is not installed, or not in PATH`);
  if (process.platform === 'darwin') return;
  if (process.platform !== 'linux') throw unavailable('it needs Linux or macOS', 'On Windows, run it in WSL 2.');
  const { bwrap } = helperPrograms();
  const missing = Object.entries(PACKAGES).flatMap(([name, pack]) =>
    helperPrograms()[name as keyof Helpers] ? [] : pack,
  );
  if (missing.length > 0)
    throw unavailable(
      `it needs ${missing.join(' and ')}`,
      `Install that, as with "sudo apt install ${missing.join(' ')}".`,
    );
  const trial = [
    '--unshare-user',
    '--unshare-net',
    '--unshare-pid',
    '--ro-bind',
    '/',
    '/',
    '--proc',
    '/proc',
    '--dev',
    '/dev',
    '/bin/sh',
    '-c',
    ':',
  ];
  const { status, stderr, error } = spawnSync(bwrap as string, trial, {
    encoding: 'utf8',
    timeout: 10_000,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  if (status === 0) return;
  const complaint = error?.message ?? stderr.trim();
  const setting = (name: string) => {
    const text = readContent(`/proc/sys/${name}`);
    return typeof text === 'string' ? text.trim() : undefined;
  };
  throw unavailable(complaint, fixFor(complaint, setting));
}
