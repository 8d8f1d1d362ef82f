import { performance } from 'node:perf_hooks';
import type { Serve } from '../deployment/config/serve.ts';
import { boundedCache } from '../util/cache.ts';
import { HttpError, overloaded } from './problem.ts';

/** The limits on rate and on requests under way. They are each process's own, and refuse before any work is done. */
export class Throttle {
  readonly #limits: Serve;
  readonly #buckets = boundedCache<{ tokens: number; atMs: number }>(100_000);
  readonly #inFlight = new Map<string, number>();

  constructor(limits: Serve) {
    this.#limits = limits;
  }

  /** Counts a request against `who`, who may save up one second's worth. */
  count(who: string): void {
    const { rate } = this.#limits;
    const atMs = performance.now();
    const bucket = this.#buckets.get(who) ?? { tokens: rate, atMs };
    const tokens = Math.min(rate, bucket.tokens + ((atMs - bucket.atMs) * rate) / 1000);
    if (tokens < 1) throw new HttpError(429, `More than ${rate} requests a second. Nothing ran; slow down.`);
    this.#buckets.set(who, { tokens: tokens - 1, atMs });
  }

  /** Takes one of a service's places, so that a service which hangs can fill only its own. Returns the way to give it back. */
  enter(place: string): () => void {
    const count = this.#inFlight.get(place) ?? 0;
    if (count >= this.#limits.max_in_flight)
      throw overloaded('Too many requests are under way at this service. Nothing ran.');
    this.#inFlight.set(place, count + 1);
    return () => {
      const left = (this.#inFlight.get(place) ?? 1) - 1;
      if (left === 0) this.#inFlight.delete(place);
      else this.#inFlight.set(place, left);
    };
  }
}
