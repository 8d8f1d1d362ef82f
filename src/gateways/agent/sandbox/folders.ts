import { lstatSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { statsAt } from '../../../resolve/paths.ts';
import { unavailable } from './requirements.ts';

/** Holds the folders of this user's sandboxes. Each sandbox sees only its own. It is short, since sockets lie in it. */
export function sandboxesFolder(): string {
  const folder = join(realpathSync('/tmp'), `procura-${process.getuid?.()}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const stats = lstatSync(folder);
  if (stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0) return folder;
  throw unavailable(`${folder} is not this user's alone`, 'Remove it.');
}

/** A container may share the temporary folder, and has process ids of its own. */
const processSpace = (): number => statsAt('/proc/self/ns/pid')?.ino ?? 0;

export const newFolder = (): string => mkdtempSync(join(sandboxesFolder(), `${process.pid}-${processSpace()}-`));

/** Removes what this process has made, and what others left when they were killed. */
export function removeFolders(ofThisProcess: boolean): void {
  for (const name of readdirSync(sandboxesFolder())) {
    const [pid = 0, space] = name.split('-', 2).map(Number);
    if (space === processSpace() && (pid === process.pid ? ofThisProcess : !isAlive(pid)))
      rmSync(join(sandboxesFolder(), name), { recursive: true, force: true });
  }
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
