/** Text files: reading one, creating one, and following one as it is edited. */
import { randomUUID } from 'node:crypto';
import {
  closeSync,
  constants,
  fstatSync,
  linkSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Source, textSource } from './document.ts';
import { errorCode, messageOf, type ReasonCode, refusal } from './errors.ts';

const MAX_DOCUMENT_BYTES = 16 * 1024 * 1024;

/** Reads a text file. It throws what `fs` throws, or a RangeError for a file that is too large or not UTF-8. */
export function readText(file: string, maxBytes = MAX_DOCUMENT_BYTES): string {
  if (statSync(file).size > maxBytes) throw new RangeError(`it is larger than ${maxBytes / 2 ** 20} MiB`);
  const bytes = readFileSync(file);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new RangeError('it is not UTF-8 text; save it as UTF-8');
  }
}

/** The text of a file that an agent may have made. Undefined for anything but a plain file of that size, such as a pipe that would never end. */
export function readUntrusted(path: string, maxBytes = MAX_DOCUMENT_BYTES): string | undefined {
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(file);
    return stats.isFile() && stats.size <= maxBytes ? new TextDecoder().decode(readFileSync(file)) : undefined;
  } catch {
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

export const whyUnreadable = (file: string, error: unknown): string =>
  `${file}: ${errorCode(error) === 'ENOENT' ? 'no such file' : messageOf(error)}`;

export function fileSource(file: string, code: ReasonCode, maxBytes?: number): Source {
  let text: string;
  try {
    text = readText(file, maxBytes);
  } catch (error) {
    throw refusal(code, whyUnreadable(file, error));
  }
  return textSource(text, file, code);
}

/** Of several processes that start at once, one wins, and none reads half a file. */
export function createOnce(file: string, content: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${randomUUID()}`;
  writeFileSync(draft, content, { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (error) {
    if (errorCode(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
}

const LOOK_EVERY_MS = 200;
/** How long a changed file must stay the same before it is believed to be whole. */
const SETTLE_MS = 500;
const MAX_READS = 10;

export type Content = string | { readonly isMissing: boolean; readonly why: string };

export function readContent(file: string): Content {
  try {
    return readText(file);
  } catch (error) {
    return { isMissing: errorCode(error) === 'ENOENT', why: whyUnreadable(file, error) };
  }
}

/** A file that is read again, when it is needed, if some time has passed. An idle process does nothing. */
export class FollowedFile<Value> {
  readonly #file: string;
  readonly #interpret: (content: Content) => Value;
  #content: Content;
  #value: Value;
  #lookedAtMs = 0;
  #settling: Promise<Value> | undefined;

  constructor(file: string, interpret: (content: Content) => Value) {
    this.#file = file;
    this.#interpret = interpret;
    this.#content = this.#read();
    this.#value = interpret(this.#content);
  }

  /** A promise only while a change settles. Callers wait for that, and never go on with what the file said before. */
  current(): Value | Promise<Value> {
    if (this.#settling) return this.#settling;
    if (Math.abs(Date.now() - this.#lookedAtMs) < LOOK_EVERY_MS) return this.#value;
    const content = this.#read();
    if (isSame(content, this.#content)) return this.#value;
    this.#settling = this.#settle(content)
      .then((settled) => {
        if (!isSame(settled, this.#content)) this.#value = this.#interpret(settled);
        this.#content = settled;
        return this.#value;
      })
      .finally(() => {
        this.#settling = undefined;
      });
    return this.#settling;
  }

  async #settle(first: Content): Promise<Content> {
    let content = first;
    for (let reads = 1; reads < MAX_READS; reads++) {
      await sleep(Math.min(SETTLE_MS, Math.max(20, SETTLE_MS - this.#ageMs())));
      const again = this.#read();
      if (isSame(again, content)) return content;
      content = again;
    }
    return { isMissing: false, why: `${this.#file}: it keeps changing` };
  }

  /** An editor may save by removing the file and writing another, so a missing file is as old as its folder's last change. */
  #ageMs(): number {
    for (const path of [this.#file, dirname(this.#file)]) {
      try {
        return Date.now() - statSync(path).ctimeMs;
      } catch {}
    }
    return SETTLE_MS;
  }

  #read(): Content {
    this.#lookedAtMs = Date.now();
    return readContent(this.#file);
  }
}

const isSame = (a: Content, b: Content): boolean =>
  typeof a === 'string' || typeof b === 'string' ? a === b : a.why === b.why;
