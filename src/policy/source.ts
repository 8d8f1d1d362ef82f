import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Reason } from '../base/codes.ts';
import { objectSource, readText, type Source, textSource, whyUnreadable } from '../base/document.ts';
import { errorCode, ProcuraError } from '../base/errors.ts';
import { isPathPattern, realPattern } from '../request/path.ts';
import { compilePolicy, type Policy } from './compile.ts';
import { hasGlob } from './glob.ts';

const LOOK_EVERY_MS = 200;
/** How long a changed file must stay the same before it is believed to be whole. */
const SETTLE_MS = 500;
const MAX_READS = 10;

/** The policy in force, or why there is none. */
export type Loaded = Policy | readonly Reason[];

export interface PolicySource {
  /** A promise only while a change to the file settles. Calls wait for that, and never run on the rules before it. */
  current(): Loaded | Promise<Loaded>;
}

/** Compiles a policy whose path patterns start at `folder`. A pattern behind a link applies under both names. */
export function loadPolicy(source: Source, folder: string): Policy {
  return compilePolicy(source, (pattern) => {
    const real = realPattern(pattern, folder, hasGlob);
    return isPathPattern(pattern) ? [real] : [pattern, real];
  });
}

export function fixedPolicy(document: unknown, folder: string): PolicySource {
  const policy = loadPolicy(objectSource(document, 'policy'), folder);
  return { current: () => policy };
}

/** A policy file that is read again, when a call needs it, if some time has passed. An idle process does nothing. */
export class PolicyFile implements PolicySource {
  readonly #file: string;
  readonly #onBroken: (reasons: readonly Reason[]) => void;
  #content: string | Reason | undefined;
  #loaded: Loaded = [];
  #lookedAtMs = -Infinity;
  #settling: Promise<Loaded> | undefined;

  constructor(file: string, onBroken: (reasons: readonly Reason[]) => void) {
    this.#file = file;
    this.#onBroken = onBroken;
  }

  current(): Loaded | Promise<Loaded> {
    if (this.#settling) return this.#settling;
    if (Math.abs(Date.now() - this.#lookedAtMs) < LOOK_EVERY_MS) return this.#loaded;
    const content = this.#read();
    if (this.#content === undefined) return this.#adopt(content);
    if (isSame(content, this.#content)) return this.#loaded;
    this.#settling = this.#settle(content).finally(() => {
      this.#settling = undefined;
    });
    return this.#settling;
  }

  async #settle(first: string | Reason): Promise<Loaded> {
    let content = first;
    for (let reads = 1; reads < MAX_READS; reads++) {
      await sleep(Math.min(SETTLE_MS, Math.max(20, SETTLE_MS - this.#ageMs())));
      const again = this.#read();
      if (isSame(again, content)) return this.#adopt(content);
      content = again;
    }
    return this.#adopt({ code: 'POLICY_BUNDLE_INVALID', detail: `${this.#file}: it keeps changing` });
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

  #read(): string | Reason {
    this.#lookedAtMs = Date.now();
    try {
      return readText(this.#file);
    } catch (error) {
      const code = errorCode(error) === 'ENOENT' ? 'POLICY_BUNDLE_MISSING' : 'POLICY_BUNDLE_INVALID';
      return { code, detail: whyUnreadable(this.#file, error) };
    }
  }

  #adopt(content: string | Reason): Loaded {
    this.#content = content;
    this.#loaded = typeof content === 'string' ? this.#compile(content) : [content];
    if (!('rulesFor' in this.#loaded)) this.#onBroken(this.#loaded);
    return this.#loaded;
  }

  #compile(text: string): Loaded {
    try {
      return loadPolicy(textSource(text, this.#file, 'POLICY_BUNDLE_INVALID'), dirname(this.#file));
    } catch (error) {
      if (error instanceof ProcuraError) return error.reasons;
      return [{ code: 'POLICY_BUNDLE_INVALID', detail: whyUnreadable(this.#file, error) }];
    }
  }
}

const isSame = (a: string | Reason, b: string | Reason): boolean =>
  typeof a === 'string' || typeof b === 'string' ? a === b : a.detail === b.detail;
