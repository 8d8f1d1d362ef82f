/**
 * Remembers, outside the database, the last commits that were made from this machine. A store loses commits from the
 * end, so if it still has these, it has every earlier one too.
 */
import { hash } from 'node:crypto';
import { accessSync, constants, existsSync, lstatSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

/** Commits that overlap leave a mark each. */
const MAX_MARKS = 16;

/** The last record of a commit that was acknowledged. */
export interface Mark {
  readonly epoch: number;
  readonly tenant: string;
  readonly seq: number;
  readonly atMs: number;
}

const textOf = ({ epoch, tenant, seq, atMs }: Mark): string => `${epoch} ${tenant} ${seq} ${atMs}`;

function markOf(text: string): Mark {
  const [epoch, tenant = '', seq, atMs] = text.split(' ');
  return { epoch: Number(epoch), tenant, seq: Number(seq), atMs: Number(atMs) };
}

/**
 * A folder that stays when an older state folder is put back. An account that has no home to write in gets one in
 * /var/tmp, which outlasts a reboot, unless someone else made it first or could write in it: a forged mark would halt the store.
 */
function lastingFolder(): string | undefined {
  const uid = process.getuid?.();
  for (const shared of [undefined, '/var/tmp']) {
    try {
      const folder = shared
        ? join(shared, `procura-${uid}`)
        : join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'procura');
      if (!existsSync(folder)) mkdirSync(folder, { recursive: !shared, mode: 0o700 });
      accessSync(folder, constants.W_OK);
      const found = lstatSync(folder);
      if (!shared || (found.isDirectory() && found.uid === uid && (found.mode & 0o077) === 0)) return folder;
    } catch {
      // The next may do.
    }
  }
  return undefined;
}

export const UNWITNESSED =
  'a restore of the whole state folder would go unseen, because no folder outside it can be written. Set XDG_STATE_HOME to one that lasts.';

/** It is never flushed, and one that is missing, torn, another deployment's or impossible to write stops nothing. */
export class Witness {
  /** One file lies beside the store and moves with it. This says whether there is a second, which does not. */
  readonly outlastsState: boolean;
  readonly #files: string[];
  readonly #fingerprint: string;
  #remembered: readonly string[] = [];
  /** The line that this process last wrote, which needs no checking. */
  #written = '';

  constructor(state: string, fingerprint: string) {
    const lasting = lastingFolder();
    this.outlastsState = lasting !== undefined;
    this.#files = [join(state, 'procura.db.witness')];
    if (lasting) this.#files.push(join(lasting, hash('sha256', `${fingerprint} ${state}`).slice(0, 32)));
    this.#fingerprint = fingerprint;
  }

  marks(): Mark[] {
    return this.#all().map(markOf);
  }

  /** Notes commits, in place of the marks that they are known to follow. */
  advance(marks: readonly Mark[], passed: readonly Mark[]): void {
    const behind = passed.map(textOf);
    this.#remembered = [...this.#all().filter((text) => !behind.includes(text)), ...marks.map(textOf)].slice(
      -MAX_MARKS,
    );
    this.#written = this.#lineOf(this.#remembered);
    for (const file of this.#files) overwrite(file, `${this.#written}\n`);
  }

  #all(): string[] {
    return [...new Set([...this.#remembered, ...this.#files.flatMap((file) => this.#read(file))])];
  }

  #lineOf(marks: readonly string[]): string {
    return [hash('sha256', `${this.#fingerprint} ${marks.join()}`), ...marks].join();
  }

  #read(file: string): readonly string[] {
    try {
      const [line = ''] = readFileSync(file, 'utf8').split('\n');
      const marks = line.split(',').slice(1);
      return line !== this.#written && line === this.#lineOf(marks) ? marks : [];
    } catch {
      return [];
    }
  }
}

/** In place, because truncating or renaming a file makes a file system flush it. */
function overwrite(file: string, text: string): void {
  const write = () =>
    writeFileSync(file, text, { flag: (constants.O_WRONLY | constants.O_CREAT) as never, mode: 0o600 });
  try {
    write();
  } catch {
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      write();
    } catch {
      // This process still remembers.
    }
  }
}
