/**
 * Simulated time. All that happens is an event, and each belongs to an owner: a process, or the world outside.
 *
 * An event runs with all the promise jobs that follow from it before the next one starts. No promise links two owners,
 * so whatever code runs belongs to `clock.owner`. A process is killed by dropping its events, and paused by putting them off.
 */
const SETTLED = Promise.resolve();

/** The clients, the tool and the database's server. */
export const OUTSIDE = { isAlive: true, pausedUntilMs: 0 };

const precedes = (a, b) => a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);

export class Clock {
  nowMs = 0;
  owner = OUTSIDE;
  /** How many events have run. It orders what happens within one millisecond. */
  tick = 0;
  /** A binary heap. */
  #events = [];
  #planned = 0;
  #isStopped = false;

  /** Set `run` of what it returns to undefined, to call it off. */
  after(delayMs, owner, run) {
    const event = { atMs: this.nowMs + delayMs, order: this.#planned++, owner, run };
    const events = this.#events;
    let at = events.length;
    for (; at > 0 && precedes(event, events[(at - 1) >> 1]); at = (at - 1) >> 1) events[at] = events[(at - 1) >> 1];
    events[at] = event;
    return event;
  }

  /** What follows it runs as `owner`, and never if that has died. */
  sleep(delayMs, owner = this.owner) {
    return new Promise((resolve) => this.after(delayMs, owner, resolve));
  }

  #takeFirst() {
    const events = this.#events;
    const first = events[0];
    const last = events.pop();
    if (first === last) return first;
    let at = 0;
    for (let child = 1; child < events.length; at = child, child = 2 * at + 1) {
      if (child + 1 < events.length && precedes(events[child + 1], events[child])) child++;
      if (!precedes(events[child], last)) break;
      events[at] = events[child];
    }
    events[at] = last;
    return first;
  }

  /** Runs events until `stop`. With none left it waits for real I/O, which only the last audit has. */
  run(onError) {
    return new Promise((resolve) => {
      // Node runs a tick that a promise job asks for only once no such job is left.
      const afterJobs = () => process.nextTick(step);
      const step = () => {
        if (this.#isStopped) return resolve();
        if (this.#events.length === 0) return setImmediate(step);
        try {
          this.#runFirst();
        } catch (error) {
          onError(error);
        }
        SETTLED.then(afterJobs);
      };
      SETTLED.then(afterJobs);
    });
  }

  #runFirst() {
    while (this.#events.length > 0) {
      const event = this.#takeFirst();
      const { atMs, owner } = event;
      if (!event.run || !owner.isAlive) continue;
      this.nowMs = atMs;
      if (owner.pausedUntilMs > atMs) {
        this.after(owner.pausedUntilMs - atMs, owner, () => event.run?.());
        continue;
      }
      this.owner = owner;
      this.tick++;
      return event.run();
    }
  }

  stop() {
    this.#isStopped = true;
  }
}
