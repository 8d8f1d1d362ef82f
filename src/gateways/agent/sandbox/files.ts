/** Carries out a file tool's approved call on a path that the sandbox keeps closed. The agent may swap a link meanwhile. */
import {
  closeSync,
  constants,
  fstatSync,
  ftruncateSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import type { ToolRequest } from '../../../core/request/request.ts';
import { applied } from '../../../resolve/edits.ts';
import { fileChanges } from '../../../resolve/kinds/changes.ts';
import { isFolder, pathOfSegments, realPath } from '../../../resolve/paths.ts';

export const MAX_RESULT_BYTES = 64 * 1024;

/** Opens the very file that was decided on, whose path had no link in it then. */
function withFile<T>(path: string, flags: number, use: (file: number) => T): T {
  if (realpathSync(dirname(path)) !== dirname(path)) throw new Error(`${path} has moved`);
  const file = openSync(path, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(file);
    if (!stats.isFile() || realpathSync(path) !== path || lstatSync(path).ino !== stats.ino)
      throw new Error(`${path} is not the file that was approved`);
    return use(file);
  } finally {
    closeSync(file);
  }
}

/** Unlike a rename, this keeps the sandbox's mount on the file. */
export function writeInPlace(path: string, content: string | Buffer): void {
  mkdirSync(dirname(path), { recursive: true });
  withFile(path, constants.O_WRONLY | constants.O_CREAT, (file) => {
    writeFileSync(file, content);
    ftruncateSync(file, Buffer.byteLength(content));
  });
}

/** Follows no link, which the agent could put there to have any file of the user's read for it. */
export const readPlainFile = (path: string): string =>
  withFile(path, constants.O_RDONLY, (file) => {
    if (fstatSync(file).size > 256 * MAX_RESULT_BYTES) throw new Error(`${path} is larger than 16 MiB`);
    return readFileSync(file, 'utf8');
  });

/** Returns what to tell the agent. */
export function carryOut({ tool, args, resources }: ToolRequest): string {
  const decided = resources.map(({ segments }) => pathOfSegments(segments));
  if (tool.name !== 'edit')
    return decided
      .map((path) =>
        isFolder(path) ? readdirSync(path).join('\n') : tool.name === 'list' ? path : readPlainFile(path),
      )
      .join('\n');
  const checked = (path: string) => {
    if (!decided.includes(realPath(path))) throw new Error(`${path} has moved`);
    return realPath(path);
  };
  // Every change is worked out before any is made.
  const changes = fileChanges.parse(args.files).map((change) => {
    const path = checked(change.path);
    if (change.delete) return { path, target: undefined, text: '' };
    const before = lstatSync(path, { throwIfNoEntry: false }) ? readPlainFile(path) : '';
    const text =
      change.to !== undefined && !change.edits?.length ? (change.content ?? before) : applied(before, change);
    if (text === undefined) throw new Error(`the edit does not fit ${path} in exactly one way. Write the whole file`);
    return { path, target: change.to === undefined ? path : checked(change.to), text };
  });
  for (const { path, target, text } of changes) {
    if (target) writeInPlace(target, text);
    if (target !== path) rmSync(path, { force: true });
  }
  return changes.map(({ path, target }) => (target ? `Wrote ${target}` : `Deleted ${path}`)).join('\n');
}
