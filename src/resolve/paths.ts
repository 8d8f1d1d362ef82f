import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, parse, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  decodeSegment,
  encodeSegment,
  joinUri,
  MAX_SEGMENTS,
  type Segments,
  splitUri,
} from '../core/grants/resource.ts';
import { errorCode } from '../util/errors.ts';

const MAX_PATH_LENGTH = 4096;
const MAX_LINKS = 40;

/** A path as a person or an agent wrote it, made absolute. Throws a RangeError that names the cause. */
export function absolutePath(text: string, base: string | undefined): string {
  let path = text;
  if (/^file:/i.test(text)) {
    try {
      path = fileURLToPath(text);
    } catch {
      throw new RangeError('is not the URL of a local file');
    }
  }
  if (path === '' || path.includes('\0')) throw new RangeError('is not a path');
  if (path.length > MAX_PATH_LENGTH) throw new RangeError(`is longer than ${MAX_PATH_LENGTH} characters`);
  if (path === '~' || path.startsWith('~/')) return join(homedir(), path.slice(1));
  if (isAbsolute(path)) return resolve(path);
  if (base === undefined) throw new RangeError('is a relative path; give the absolute one');
  return resolve(base, path);
}

/** Where an absolute path really leads, whether or not its end exists yet. */
export function realPath(path: string, links = { left: MAX_LINKS }): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    const code = errorCode(error);
    if ((code !== 'ENOENT' && code !== 'ENOTDIR') || dirname(path) === path) throw unresolvable(code);
  }
  const top = parse(path).root;
  const root = top.endsWith(sep) ? top.slice(0, -1) : top;
  const names = path.slice(top.length).split(sep).filter(Boolean);
  if (names.length >= MAX_SEGMENTS) throw new RangeError(`has more than ${MAX_SEGMENTS} segments`);
  // From the root down, so that the work depends on what exists and not on how many names a caller adds to it.
  let known = root;
  while (names.length > 1 && existsSync(`${known}${sep}${names[0]}`)) known += `${sep}${names.shift()}`;
  let place = realPath(known === root ? `${root}${sep}` : known, links);
  for (const [index, name] of names.entries()) {
    if (isFolder(place)) place = enter(place, name, links);
    else if (names.includes('..', index)) place = join(place, name);
    else return join(place, ...names.slice(index));
  }
  return place;
}

/** Where a name in a real folder leads. */
function enter(folder: string, name: string, links: { left: number }): string {
  const place = join(folder, nameOnDisk(folder, name));
  if (!lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) return place;
  if (links.left-- === 0) throw unresolvable('ELOOP');
  // Writing through a link that leads nowhere creates its target. A `..` in that target is for the
  // system to resolve, after any link before it, so the two are joined without normalising.
  const target = readlinkSync(place);
  return realPath(isAbsolute(target) ? target : `${folder}${sep}${target}`, links);
}

const unresolvable = (code: string | undefined) => new RangeError(`cannot be resolved (${code})`);

/** Some tools open `é` when asked for `e` and a combining accent, so the check has to find that file too. */
function nameOnDisk(folder: string, name: string): string {
  if (/^[ -~]*$/.test(name) && !/[K;`]/.test(name)) return name;
  if (lstatSync(join(folder, name), { throwIfNoEntry: false })) return name;
  const composed = name.normalize();
  return readdirSync(folder).find((entry) => entry.normalize() === composed) ?? name;
}

/** Undefined wherever nothing can be found, also below a file or in a folder that is closed. */
export function statsAt(path: string, stat = statSync): Stats | undefined {
  try {
    return stat(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export const isFolder = (path: string): boolean => statsAt(path)?.isDirectory() ?? false;

export const isFile = (path: string): boolean => statsAt(path)?.isFile() ?? false;

/** A link that leads nowhere exists too. */
export const exists = (path: string): boolean => statsAt(path, lstatSync) !== undefined;

/** Whether a path is the folder or lies below it. Both are absolute and normalised. */
export const isWithin = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/** On Windows, `\\server\share` is `file:///UNC/server/share`. Every other path starts with its drive there. */
const UNC = 'UNC';
const isWindows = sep === '\\';

export const fileSegments = (path: string): Segments => [
  'file:',
  '',
  ...(isWindows && path.startsWith('\\\\') ? [UNC] : []),
  ...path.split(sep).filter(Boolean),
];

/** The segments of the share or the device that a path is on, if it is on no drive. */
export function shareOf(path: string): Segments | undefined {
  const segments = isWindows ? fileSegments(path) : [];
  return segments[2] === UNC ? segments.slice(0, 5) : undefined;
}

export function pathOfSegments(segments: Segments): string {
  const [, , first = '', ...rest] = segments;
  if (isWindows && first === UNC) return sep + sep + rest.join(sep);
  if (isWindows && !/^[a-z]:$/i.test(first)) return sep + segments.slice(2).join(sep);
  return fileURLToPath(joinUri(segments.map(encodeSegment)).replace(/^file:\/\/$/, 'file:///'));
}

/** Whether a pattern is written as a path, as in `./work/**`. */
export const isPathPattern = (text: string): boolean => /^(\.\.?|~)(\/|$)/.test(text) || isAbsolute(text);

/**
 * Writes a path or a `file://` pattern as the pattern of its real location. Links are resolved once,
 * when a grant or a policy is read, so that replacing a folder with a link later gains nothing.
 */
export function realPattern(text: string, base: string, isWild: (segment: string) => boolean): string {
  const isPath = isPathPattern(text);
  if (!isPath && !/^file:\/\/\//i.test(text)) return text;
  const written = isPath ? fileSegments(absolutePath(text.replace(/^\.\.?$/, '$&/'), base)) : (splitUri(text) ?? []);
  // The folder that a relative pattern starts from is a name, even if it holds a `*` or a `[`.
  const start = isPath && !isAbsolute(text) ? sharedLength(written, fileSegments(base)) : 2;
  const wild = written.findIndex((segment, index) => index >= start && isWild(segment));
  const head = written.slice(0, wild < 0 ? undefined : wild);
  const tail = written.slice(head.length).map((segment) => (isPath ? segment.replaceAll('%', '%25') : segment));
  const named = isPath ? head : head.map(decodeSegment);
  const real = fileSegments(realPath(pathOfSegments(named)));
  if (!isPath && real.join('/') === named.join('/')) return text;
  return joinUri([...real.map(encodeSegment), ...tail]);
}

function sharedLength(a: Segments, b: Segments): number {
  const differs = a.findIndex((segment, index) => segment !== b[index]);
  return differs < 0 ? a.length : differs;
}
