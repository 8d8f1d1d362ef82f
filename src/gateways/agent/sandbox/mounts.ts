/** What a sandbox can read and write. */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isFolder, isWithin, realPath } from '../../../resolve/paths.ts';

/** Paths with their links followed. The rest of the machine can be read, and not written. */
export interface Mounts {
  readonly hidden: readonly string[];
  /** Read-only, within a hidden folder. */
  readonly shown: readonly string[];
  readonly writable: readonly string[];
  /** Read-only, within a writable folder. */
  readonly fixed: readonly string[];
}

/** The length of the nearest of some folders that holds a path. The nearest mount is the one that counts. */
const depthIn = (folders: readonly string[], path: string): number =>
  folders.reduce((depth, folder) => (isWithin(folder, path) ? Math.max(depth, folder.length) : depth), 0);

export const isHidden = ({ hidden, shown, writable }: Mounts, path: string): boolean =>
  depthIn(hidden, path) > depthIn([...shown, ...writable], path);

export const isWritable = (mounts: Mounts, path: string): boolean =>
  depthIn(mounts.writable, path) > depthIn([...mounts.hidden, ...mounts.shown], path) &&
  depthIn(mounts.fixed, path) === 0;

export const existing = (paths: readonly (string | undefined)[]): string[] => [
  ...new Set(paths.flatMap((path) => (path !== undefined && existsSync(path) ? realPath(path) : []))),
];

/** The same with more to read. The library would mount a shown folder over a writable one in it, so those are shown in parts. */
export function showing(mounts: Mounts, paths: readonly string[]): Mounts {
  const parts = (path: string): string[] => {
    if (mounts.hidden.includes(path) || mounts.writable.includes(path)) return [];
    const isAround = [...mounts.writable, ...mounts.hidden].some((inner) => isWithin(path, inner));
    return isAround ? entriesOf(path).flatMap(parts) : [path];
  };
  const shown = [...mounts.shown, ...paths.filter((path) => isHidden(mounts, path)).flatMap(parts)];
  return { ...mounts, shown: [...new Set(shown)] };
}

export const entriesOf = (folder: string): string[] =>
  isFolder(folder)
    ? readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
        entry.isSymbolicLink() ? [] : join(folder, entry.name),
      )
    : [];
