import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readText, whyUnreadable } from './document.ts';
import { errorCode } from './errors.ts';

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
