/** Puts an export or an archive on the disk, whole or not at all. */
import { randomUUID } from 'node:crypto';
import { link, open, readdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { errorCode, messageOf, ProcuraError, refusal } from '../util/errors.ts';
import { linesOfFile, membersOf } from './file.ts';

const DRAFT = /^\.[\da-f-]{36}$/;

/** An export that fails spares an earlier one, and none replaces an archive. A pipe or a device is written as it is. */
export function replaceFile(file: string, chunks: AsyncIterable<string>): Promise<void> {
  return explained(file, async () => {
    const existing = await stat(file).catch(() => undefined);
    if (existing && !existing.isFile()) return write(file, chunks, false);
    if (existing && (await isArchive(file)))
      throw refusal('ARGUMENTS_INVALID', `${file} is an archive, and may be the only copy of its records`);
    const target = existing ? await realpath(file) : file;
    await withDraft(target, chunks, (draft) => rename(draft, target));
  });
}

/** It never replaces another file. */
export function createFile(file: string, chunks: AsyncIterable<string>): Promise<void> {
  return explained(file, () => withDraft(file, chunks, (draft) => link(draft, file)));
}

/** Flushes a file that is complete, and its name, and removes the drafts of it that killed processes left. */
export function settleFile(file: string): Promise<void> {
  return explained(file, async () => {
    const [folder, name] = [dirname(file), basename(file)];
    for (const each of await readdir(folder))
      if (each.startsWith(name) && DRAFT.test(each.slice(name.length))) await rm(join(folder, each), { force: true });
    // Windows flushes no folder, and no file that is open for reading.
    for (const path of process.platform === 'win32' ? [] : [file, folder]) {
      const handle = await open(path, 'r');
      await handle.sync().finally(() => handle.close());
    }
  });
}

async function isArchive(file: string): Promise<boolean> {
  try {
    for await (const header of linesOfFile(file))
      return String(membersOf(header).manifest).includes('"isArchive":true');
  } catch {}
  return false;
}

async function withDraft(file: string, chunks: AsyncIterable<string>, place: (draft: string) => Promise<void>) {
  const draft = `${file}.${randomUUID()}`;
  try {
    await write(draft, chunks, true);
    await place(draft);
  } finally {
    await rm(draft, { force: true });
  }
}

async function write(file: string, chunks: AsyncIterable<string>, flushes: boolean): Promise<void> {
  const handle = await open(file, 'w', 0o600);
  try {
    for await (const chunk of chunks) await handle.writeFile(chunk);
    if (flushes) await handle.sync();
  } finally {
    await handle.close();
  }
}

async function explained(file: string, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (error instanceof ProcuraError || !errorCode(error)) throw error;
    const why = errorCode(error) === 'ENOENT' ? 'its folder does not exist' : messageOf(error);
    throw refusal('ARGUMENTS_INVALID', `${file} cannot be written: ${why}`);
  }
}
