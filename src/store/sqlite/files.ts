/** The files of an SQLite store, and what can happen to them behind its back. */
import { randomBytes } from 'node:crypto';
import {
  accessSync,
  appendFileSync,
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  existsSync,
  fdatasync,
  fdatasyncSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  rmSync,
  statfsSync,
  statSync,
  truncateSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import Database from 'better-sqlite3';
import { sharing } from '../../util/cache.ts';
import { errorCode, messageOf } from '../../util/errors.ts';
import { createOnce } from '../../util/files.ts';
import { DATABASE_FILE, DiskFull, StoreError } from '../store.ts';

/** Takes up space that only the ending of authority may use, a part at a time, so that it lasts for several. */
const RESERVE_FILE = `${DATABASE_FILE}.reserve`;
const RESERVE_BYTES = 1024 * 1024;
const PART_BYTES = RESERVE_BYTES / 16;

const QUICK_FLUSH_MS = 2;
const INLINE_FLUSHES = 32;

const IGNORED = [`${DATABASE_FILE}*`, 'keys/', 'processes/', 'releases/', 'served', '.gitignore'];

const datasync = promisify(fdatasync);

const inodeOf = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.ino;

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;

function freeBytes(folder: string): number {
  try {
    const { bavail, bsize } = statfsSync(folder);
    return bavail * bsize;
  } catch {
    return Infinity;
  }
}

/** It never takes the last free space, which may just have been given up. Random bytes cannot be compressed away. */
function fillReserve(folder: string): void {
  const file = join(folder, RESERVE_FILE);
  const missing = RESERVE_BYTES - sizeOf(file);
  try {
    if (missing > 0 && freeBytes(folder) > missing + RESERVE_BYTES)
      appendFileSync(file, randomBytes(missing), { mode: 0o600 });
  } catch {
    // The store works without it, and the next process tries again.
  }
}

/** A driver's error as the store's. SQLite calls a full disk an I/O error, if it is the shared memory that cannot grow. */
export function failure(folder: string, error: unknown, { inDoubt = false, place = '' } = {}): StoreError {
  const code = errorCode(error) ?? '';
  const isFull = /^SQLITE_(IOERR|CANTOPEN)/.test(code)
    ? freeBytes(folder) < PART_BYTES
    : /^(SQLITE_FULL|ENOSPC)$/.test(code);
  if (!isFull) return new StoreError(place + messageOf(error), inDoubt);
  return new DiskFull(folder, inDoubt, () => {
    const file = join(folder, RESERVE_FILE);
    const size = isWritable(file) ? sizeOf(file) : 0;
    if (size > 0) truncateSync(file, Math.max(0, size - PART_BYTES));
    return size > 0;
  });
}

/** On Node 22 and later npm picks better-sqlite3 13, which crashes a Node without Node-API 10 and says nothing. */
function requireFittingDriver(): void {
  if (Number(process.versions.napi) >= 10) return;
  if (createRequire(import.meta.url)('better-sqlite3/package.json').version.startsWith('12.')) return;
  throw new StoreError(`Procura was installed for Node 22.14 or later, and this is ${process.version}`);
}

/** One connection, with the files that it has open. */
export class Files {
  readonly db: Database.Database;
  readonly folder: string;
  readonly path: string;
  /** The folder cannot be written, so the store can only be read. */
  readonly isReadOnly: boolean;
  readonly #scratch: string | undefined;
  #inodes: (readonly [file: string, inode: number | undefined])[] = [];
  /** The write-ahead log, for flushing. SQLite has no lock on that file, which closing this would drop. */
  #log: number | undefined;
  #flushFailure: string | undefined;
  /** How many more flushes are made on the event loop. */
  #inline = 0;
  #uses = 0;
  #soundAtMs = -Infinity;

  constructor(folder: string) {
    requireFittingDriver();
    this.folder = folder;
    this.path = join(folder, DATABASE_FILE);
    if (!existsSync(this.path)) {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      // SQLite gives its other files the mode of this one.
      createOnce(this.path, '');
      createOnce(join(folder, '.gitignore'), IGNORED.map((name) => `/${name}\n`).join(''));
    }
    this.isReadOnly = !isWritable(folder) || !isWritable(this.path);
    if (!this.isReadOnly) fillReserve(folder);
    // Even a reader needs SQLite's shared memory. If there is none and none can be made, nobody is writing either.
    this.#scratch = this.isReadOnly && !existsSync(`${this.path}-shm`) ? this.#copy() : undefined;
    const opened = this.#scratch ? join(this.#scratch, DATABASE_FILE) : this.path;
    // Waiting inside SQLite would stop the event loop, so the store does the waiting.
    this.db = new Database(opened, { timeout: 0, readonly: this.isReadOnly && !this.#scratch });
  }

  #copy(): string {
    const scratch = mkdtempSync(join(tmpdir(), 'procura-'));
    for (const suffix of ['', '-wal'].filter((each) => existsSync(this.path + each))) {
      copyFileSync(this.path + suffix, join(scratch, DATABASE_FILE + suffix), constants.COPYFILE_FICLONE);
      chmodSync(join(scratch, DATABASE_FILE + suffix), 0o600);
    }
    return scratch;
  }

  /** Notes which files are open. Call it after the first read, by which SQLite has made them all. */
  remember(): void {
    this.#inodes = ['', '-wal', '-shm'].map((suffix) => [this.path + suffix, inodeOf(this.path + suffix)]);
    if (!this.isReadOnly) this.#log = openSync(`${this.path}-wal`, 'r+');
  }

  /** A file that was deleted still takes writes, which no revocation could reach and no auditor could read. */
  requireSound(withinMs = 0): void {
    this.#uses++;
    if (performance.now() - this.#soundAtMs < withinMs) return;
    const [gone] = this.#inodes.find(([file, inode]) => inode !== undefined && inodeOf(file) !== inode) ?? [];
    if (gone) throw new StoreError(`${gone} was removed or replaced. Restart this process`);
    if (this.#flushFailure) throw new StoreError(`a flush has failed (${this.#flushFailure}). Restart this process`);
    this.#soundAtMs = performance.now();
  }

  /** Makes every process's commits durable. Those who ask during one flush share the next. */
  flush(): Promise<void> {
    return this.#flush('');
  }

  readonly #flush = sharing(async () => {
    if (this.isReadOnly) return;
    if (this.#log === undefined) throw new StoreError('it is closed', true);
    try {
      if (this.#inline-- > 0) fdatasyncSync(this.#log);
      else await this.#flushAside(this.#log);
    } catch (error) {
      // The system may have dropped what it could not write, so a later flush that succeeds would prove nothing.
      this.#flushFailure = messageOf(error);
    }
    if (this.#flushFailure) throw new StoreError(this.#flushFailure, true);
  });

  /** Off the event loop. If the disk was quick and nobody used the store meanwhile, that only added two threads' waking. */
  async #flushAside(log: number): Promise<void> {
    const [startMs, uses] = [performance.now(), this.#uses];
    await datasync(log);
    this.#inline = this.#uses === uses && performance.now() - startMs < QUICK_FLUSH_MS ? INLINE_FLUSHES : 0;
  }

  /**
   * The last connection to close moves its log into the database and deletes the log by name. If that name is another
   * process's log by now, with a revocation in it, a reader stays behind, so that this connection is not the last.
   */
  async close(): Promise<void> {
    await this.flush().catch(() => {});
    if (this.#log !== undefined) closeSync(this.#log);
    this.#log = undefined;
    const isSuperseded = this.#inodes.slice(1).some(([file, inode]) => (inodeOf(file) ?? inode) !== inode);
    let reader: Database.Database | undefined;
    try {
      if (isSuperseded && this.db.open) reader = new Database(this.path, { readonly: true, timeout: 0 });
      reader?.pragma('user_version');
    } catch {
      // It has its lock on the database before it finds that the log and the shared memory disagree.
    }
    this.db.close();
    reader?.close();
    if (this.#scratch) rmSync(this.#scratch, { recursive: true, force: true });
  }
}
