import { setTimeout as sleep } from 'node:timers/promises';
import { StoreError } from '../store/store.ts';
import { messageOf } from '../util/errors.ts';
import { warn } from '../util/text.ts';

const RETRY_EVERY_MS = 250;

/** The calls that a process has begun and not yet settled, which a shutdown waits for. */
export class CallsInFlight {
  isClosing = false;
  /** The time for calls to finish is over, so none that has not left may. */
  hasStopped = false;
  #isClosed = false;
  /** By decision, the way to stop waiting for its tool, once it has left. */
  readonly #running = new Map<string, (() => void) | undefined>();
  #retrying = 0;

  get count(): number {
    return this.#running.size;
  }

  add(decisionId: string, stopWaiting?: () => void): void {
    this.#running.set(decisionId, stopWaiting);
  }

  remove(decisionId: string): void {
    this.#running.delete(decisionId);
  }

  /** Stops waiting for the tool of a call that has left, as a cancellation does. */
  stopWaiting(decisionId: string): void {
    this.#running.get(decisionId)?.();
  }

  /**
   * Makes a change that is safe to repeat. It resolves after the first try, and through an outage keeps trying in the
   * background. A call that is still unsettled when the process ends is recovered as a hold.
   */
  async retrying(change: () => Promise<unknown>): Promise<void> {
    if (!(await this.#attempt(change))) void this.#retry(change);
  }

  async #retry(change: () => Promise<unknown>): Promise<void> {
    this.#retrying++;
    do await sleep(RETRY_EVERY_MS, undefined, { ref: false });
    while (!(await this.#attempt(change)));
    this.#retrying--;
  }

  /** False if it is worth another try. */
  async #attempt(change: () => Promise<unknown>): Promise<boolean> {
    try {
      if (!this.#isClosed) await change();
    } catch (error) {
      if (error instanceof StoreError) return false;
      warn(`a call could not be settled: ${messageOf(error)}`);
    }
    return true;
  }

  async drain(graceMs: number, settleWithinMs: number): Promise<void> {
    this.isClosing = true;
    await this.#quiet(graceMs);
    this.hasStopped = true;
    for (const stop of this.#running.values()) stop?.();
    await this.#quiet(settleWithinMs);
  }

  /** The store is about to close, so nothing more is tried. */
  close(): void {
    this.#isClosed = true;
  }

  async #quiet(withinMs: number): Promise<void> {
    const deadlineMs = performance.now() + withinMs;
    while ((this.#running.size > 0 || this.#retrying > 0) && performance.now() < deadlineMs) await sleep(5);
  }
}
