/**
 * Remembers, outside the database, the last commits that were made from this machine. A store loses commits from the
 * end, so if it still has these, it has every earlier one too.
 */
import { hash } from 'node:crypto';
import { accessSync, constants, existsSync, lstatSync, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { LineFile } from './line-file.ts';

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
  readonly #files: LineFile[];
  readonly #fingerprint: string;
  /** What this process last wrote, which needs no checking. */
  #written: { line: string; marks: readonly Mark[] } = { line: '', marks: [] };

  constructor(state: string, fingerprint: string) {
    const lasting = lastingFolder();
    this.outlastsState = lasting !== undefined;
    const paths = [join(state, 'procura.db.witness')];
    if (lasting) paths.push(join(lasting, hash('sha256', `${fingerprint} ${state}`).slice(0, 32)));
    this.#files = paths.map((path) => new LineFile(path));
    this.#fingerprint = fingerprint;
  }

  marks(): readonly Mark[] {
    const { line: own, marks } = this.#written;
    const others = this.#files.map((file) => file.read()).filter((line) => line !== own);
    if (others.length === 0) return marks;
    return [...new Set([...marks.map(textOf), ...others.flatMap((line) => this.#textsIn(line))])].map(markOf);
  }

  /** Notes commits, in place of the marks that they are known to follow. */
  advance(own: readonly Mark[], passed: readonly Mark[]): void {
    const behind = new Set(passed.map(textOf));
    const marks = [...this.marks().filter((mark) => !behind.has(textOf(mark))), ...own].slice(-MAX_MARKS);
    this.#written = { line: this.#lineOf(marks.map(textOf)), marks };
    for (const file of this.#files) file.write(this.#written.line);
  }

  #lineOf(texts: readonly string[]): string {
    return [hash('sha256', `${this.#fingerprint} ${texts.join()}`), ...texts].join();
  }

  #textsIn(line: string): string[] {
    const texts = line.split(',').slice(1);
    return line === this.#lineOf(texts) ? texts : [];
  }
}
