import { randomUUID } from 'node:crypto';
import { chmodSync, chownSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, sep } from 'node:path';
import { isWithin, realPath } from '../../resolve/paths.ts';
import { messageOf, ProcuraError, refusal } from '../../util/errors.ts';
import { whyUnreadable } from '../../util/files.ts';
import { DIST } from '../../util/package.ts';

/** Claude Code keeps its history in the file that lists its servers, and a large API has a large description. */
const MAX_FILE_BYTES = 64 * 1024 * 1024;

export const invalid = (detail: string) => refusal('CONFIGURATION_INVALID', detail);

/** Undefined if what it reads is broken. */
export function unlessBroken<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ProcuraError)) throw error;
    return undefined;
  }
}

/** A file of the installed package, such as `cli/main.js`. */
export const shipped = (name: string): string => join(DIST, name);

/** A file's text with its byte-order mark, so that writing it back gives the same bytes. */
export function readExact(file: string): string {
  try {
    if (statSync(file).size > MAX_FILE_BYTES) throw new RangeError('it is larger than 64 MiB');
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(readFileSync(file));
  } catch (error) {
    throw invalid(
      error instanceof TypeError ? `${file}: it is not UTF-8 text; save it as UTF-8` : whyUnreadable(file, error),
    );
  }
}

/** Replaces a file whole or not at all. A link stays a link, and the file keeps its mode and its owner. */
export function writeWhole(file: string, text: string, modeIfNew = 0o666): void {
  const real = realPath(file);
  const draft = `${real}.${randomUUID()}.tmp`;
  try {
    mkdirSync(dirname(real), { recursive: true });
    const old = statSync(real, { throwIfNoEntry: false });
    writeFileSync(draft, text, { flag: 'wx', flush: true, mode: old ? 0o600 : modeIfNew });
    if (old && process.getuid?.() === 0) chownSync(draft, old.uid, old.gid);
    if (old) chmodSync(draft, old.mode);
    renameSync(draft, real);
  } catch (error) {
    rmSync(draft, { force: true });
    throw invalid(`${file} cannot be written: ${messageOf(error)}`);
  }
}

/** A path for a file in `from` to hold. One inside `root` is relative, so that the folder can move. */
export function portable(path: string, root: string, from = root): string {
  if (!isWithin(root, path)) return path;
  const way = relative(from, path).replaceAll(sep, '/');
  return way === '' ? '.' : way.split('/')[0] === '..' ? way : `./${way}`;
}

/** The same for a key of the configuration that also takes `~`. */
export function portableOrHome(path: string, root: string): string {
  if (isWithin(root, path) || !isWithin(homedir(), path)) return portable(path, root);
  return `~${portable(path, homedir()).slice(1)}`;
}
