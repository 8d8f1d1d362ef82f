import { closeSync, constants, mkdirSync, openSync, readSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';

/** Opening costs more than all the rest. After this long it is opened anew, in case another file has taken its name. */
const OPEN_FOR_MS = 250;

const buffer = Buffer.alloc(16 * 1024);

/** A file of one line that processes overwrite all the time. Nothing that goes wrong with it is an error. */
export class LineFile {
  readonly #path: string;
  #open: { readonly descriptor: number; readonly canWrite: boolean } | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  read(): string {
    try {
      const length = readSync(this.#descriptor(false), buffer, 0, buffer.length, 0);
      const end = buffer.indexOf('\n');
      return buffer.toString('utf8', 0, end >= 0 && end < length ? end : length);
    } catch {
      return '';
    }
  }

  /** In place, because truncating or renaming a file makes a file system flush it. */
  write(line: string): void {
    try {
      writeSync(this.#descriptor(true), `${line}\n`, 0);
    } catch {
      // The writer still remembers.
    }
  }

  #descriptor(toWrite: boolean): number {
    if (this.#open && (this.#open.canWrite || !toWrite)) return this.#open.descriptor;
    if (toWrite) mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
    const descriptor = openSync(this.#path, toWrite ? constants.O_RDWR | constants.O_CREAT : 'r', 0o600);
    this.#open = { descriptor, canWrite: toWrite };
    setTimeout(() => {
      if (this.#open?.descriptor === descriptor) this.#open = undefined;
      closeSync(descriptor);
    }, OPEN_FOR_MS).unref();
    return descriptor;
  }
}
