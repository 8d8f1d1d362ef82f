/** What lets a request start: a fair turn for each tenant. */
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND_MS } from '../util/time.ts';

/** Enough to share a commit, and few enough that a turn of the event loop stays short. */
const STARTS_A_TURN = 32;
/**
 * A call takes about ten turns, and each is long while any tenant has a queue. So beside a neighbour, a tenant that
 * has none, a queue starts fewer, and then rests until the process has had nothing else to do.
 */
const STARTS_BESIDE_A_NEIGHBOUR = 8;
const LONGEST_REST_MS = 60;
const IDLE_MS = 0.5;
const NEIGHBOUR_FOR_MS = 30 * SECOND_MS;
/** Beside a neighbour, a large body is followed by a millisecond of idleness for each so many bytes. */
const BYTES_A_MS = 32 * 1024;
const LONGEST_REST_IN_IDLE_TIMES = 8;
/** In a flood of connections, so many are accepted for each request that the longest queue starts. */
const YIELDS_A_START = 4;
/** A refusal holds no place, so nothing else bounds how many wait. */
const MAX_REFUSALS = 4096;

interface Queue {
  /** Undefined for callers who have no valid credential yet. */
  readonly tenant: string | undefined;
  readonly waiting: (() => void)[];
  /** Until when it rests: by the clock, or by the time that the process has been idle. */
  rest?: { readonly untilMs: number; readonly untilIdleMs: number } | undefined;
}

/**
 * Starts requests a few in each turn of the event loop. Tenants take turns, and each queue keeps its order.
 *
 * Node accepts one connection a turn. Were each request to start as it came, a busy server's turns would be long, and
 * the excess would wait in the kernel's backlog, where nothing counts or refuses it. So new connections go ahead of the
 * longest queue, and the excess waits here, where each request has taken one of the throttle's places.
 */
export class Intake {
  /** Those that are not empty, with the one that was served last at the end. */
  readonly #queues = new Map<string, Queue>();
  /** The last two tenants to find their queue empty, latest first. One of them is any tenant's latest neighbour. */
  #quiet: { tenant: string; atMs: number }[] = [];
  /** For each tenant, when its next large body may start. */
  readonly #rested = new Map<string, Promise<void>>();
  #hasNewConnection = false;
  #turnsYielded = 0;
  #soon: NodeJS.Immediate | undefined;
  #later: NodeJS.Timeout | undefined;

  onConnection(): void {
    this.#hasNewConnection = true;
  }

  /** Each `kind` of a tenant's requests has its own queue, so that an operator never waits behind agents. */
  turn(tenant?: string, kind = 'calls'): Promise<void> {
    const key = keyOf(tenant, kind);
    if (!this.#queues.has(key)) this.#soon ??= setImmediate(() => this.#release());
    if (tenant !== undefined && !this.#queues.has(key)) {
      const other = this.#quiet.filter((each) => each.tenant !== tenant).slice(0, 1);
      this.#quiet = [{ tenant, atMs: performance.now() }, ...other];
    }
    const queue = this.#queues.get(key) ?? { tenant, waiting: [] };
    this.#queues.set(key, queue);
    return new Promise((start) => void queue.waiting.push(start));
  }

  /** Callers who are refused at once come back at once, and would fill every turn. */
  async refusal(tenant?: string): Promise<void> {
    const waiting = this.#queues.get(keyOf(tenant, 'refusals'))?.waiting.length ?? 0;
    if (waiting < MAX_REFUSALS) await this.turn(tenant, 'refusals');
  }

  /** Reading a large body cannot be interrupted, so the next one waits in proportion to its weight. */
  async large(tenant: string, weight: number): Promise<void> {
    if (this.#hasNeighbour(tenant)) {
      const rested = this.#rested.get(tenant) ?? Promise.resolve();
      this.#rested.set(
        tenant,
        rested.then(() => idleFor(weight / BYTES_A_MS)),
      );
      await rested;
    }
    await this.turn(tenant, 'large');
  }

  #hasNeighbour(tenant: string | undefined): boolean {
    return this.#quiet.some((each) => each.tenant !== tenant && performance.now() - each.atMs < NEIGHBOUR_FOR_MS);
  }

  #shareOf({ tenant }: Queue): number {
    return this.#hasNeighbour(tenant) ? STARTS_BESIDE_A_NEIGHBOUR : STARTS_A_TURN;
  }

  /** The queue that lets new connections go first in this turn, if one does. */
  #yielding(): Queue | undefined {
    const longest = [...this.#queues.values()].reduce((a, b) => (b.waiting.length > a.waiting.length ? b : a));
    const yields = this.#hasNewConnection && this.#turnsYielded < YIELDS_A_START * this.#shareOf(longest);
    this.#hasNewConnection = false;
    this.#turnsYielded = yields ? this.#turnsYielded + 1 : 0;
    return yields ? longest : undefined;
  }

  #release(): void {
    clearImmediate(this.#soon);
    clearTimeout(this.#later);
    const [nowMs, idleMs] = [performance.now(), performance.nodeTiming.idleTime];
    const isResting = ({ rest }: Queue) => rest !== undefined && nowMs < rest.untilMs && idleMs < rest.untilIdleMs;
    const yielding = this.#yielding();
    let left = STARTS_A_TURN;
    for (const [key, queue] of [...this.#queues]) {
      if (left === 0) break;
      if (queue === yielding || isResting(queue)) continue;
      const share = this.#shareOf(queue);
      const starting = queue.waiting.splice(0, Math.min(share, left));
      for (const start of starting) start();
      left -= starting.length;
      queue.rest =
        share < STARTS_A_TURN ? { untilMs: nowMs + LONGEST_REST_MS, untilIdleMs: idleMs + IDLE_MS } : undefined;
      this.#queues.delete(key);
      if (queue.waiting.length > 0) this.#queues.set(key, queue);
    }
    const hasWork = [...this.#queues.values()].some((queue) => !isResting(queue));
    this.#soon = hasWork ? setImmediate(() => this.#release()) : undefined;
    if (!hasWork && this.#queues.size > 0) this.#later = setTimeout(() => this.#release(), 1);
  }
}

/** Resolves when the process has had nothing to do for that long in all, or has been too busy for that to happen. */
async function idleFor(ms: number): Promise<void> {
  const untilIdleMs = performance.nodeTiming.idleTime + ms;
  const untilMs = performance.now() + LONGEST_REST_IN_IDLE_TIMES * ms;
  while (performance.nodeTiming.idleTime < untilIdleMs && performance.now() < untilMs)
    await sleep(Math.min(ms, LONGEST_REST_MS), undefined, { ref: false });
}

const keyOf = (tenant: string | undefined, kind: string): string => `${tenant ?? ''} ${kind}`;
