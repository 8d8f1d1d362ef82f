/** MCP 2025-03-26 lets a client send several messages as one. Each is handled as if it had come alone. */
import { MAX_REPLY_BYTES } from './framing.ts';

/** Gathers the answers of a batch's requests, which go back as one list. */
export class BatchAnswer {
  readonly #send: (text: string, isLast: boolean) => void;
  readonly #onEmpty: () => void;
  #texts: string[] = [];
  #length = 0;
  #left: number;

  /** `onEmpty` is told if the last request ends and there is nothing to send. */
  constructor(count: number, send: (text: string, isLast: boolean) => void, onEmpty: () => void) {
    this.#left = count;
    this.#send = send;
    this.#onEmpty = onEmpty;
  }

  /** A request that was cancelled has no answer. */
  readonly add = (text?: string): void => {
    if (text !== undefined) {
      // So that no list is larger than one reply may be.
      if (this.#texts.length > 0 && this.#length + text.length > MAX_REPLY_BYTES) this.#flush(false);
      this.#texts.push(text);
      this.#length += text.length;
    }
    if (--this.#left > 0) return;
    if (this.#texts.length > 0) this.#flush(true);
    else this.#onEmpty();
  };

  #flush(isLast: boolean): void {
    this.#length = 0;
    this.#send(`[${this.#texts.splice(0).join(',')}]`, isLast);
  }
}
