/**
 * A contender is `{ name, turn(ms) }`. A turn works for about that long and returns `{ elapsedMs, latenciesMs }`,
 * with one latency for each piece of work that it finished.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';

const ROUNDS = 7;
const WARM_UP_TURNS = 2;

export function percentile(values, fraction) {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.max(Math.ceil(fraction * sorted.length) - 1, 0)];
}

export const median = (values) => percentile(values, 0.5);

export const spread = (latenciesMs) => ({
  p50Us: median(latenciesMs) * 1000,
  p99Us: percentile(latenciesMs, 0.99) * 1000,
});

/** A contender in this process. Each caller starts its next call when its last has ended. */
export const looping = (name, call, callers = 1) => ({
  name,
  async turn(ms) {
    const latenciesMs = [];
    const startMs = performance.now();
    const caller = async () => {
      for (let beforeMs = performance.now(); beforeMs < startMs + ms; ) {
        const result = call();
        // Synchronous work is not charged for an await that it does not need.
        if (result instanceof Promise) await result;
        const afterMs = performance.now();
        latenciesMs.push(afterMs - beforeMs);
        beforeMs = afterMs;
      }
    };
    await Promise.all(Array.from({ length: callers }, caller));
    return { elapsedMs: performance.now() - startMs, latenciesMs };
  },
});

/**
 * Gives each contender one turn a round and returns a row for each. A machine's speed drifts, so only turns of one
 * round are compared, and the order alternates so that no contender always inherits the same one's garbage.
 */
export async function interleave(contenders, turnMs) {
  const turns = new Map(contenders.map((contender) => [contender, []]));
  for (let round = -WARM_UP_TURNS; round < ROUNDS; round++) {
    for (const contender of round % 2 ? contenders.toReversed() : contenders) {
      await nextTurn();
      const turn = await contender.turn(turnMs);
      if (round >= 0) turns.get(contender).push(turn);
    }
  }
  return Array.from(turns, ([{ name }, taken]) => {
    const roundsUs = taken.map(({ elapsedMs, latenciesMs }) => (elapsedMs * 1000) / latenciesMs.length);
    return { ...rowOf(name, roundsUs), ...spread(taken.flatMap(({ latenciesMs }) => latenciesMs)) };
  });
}

const rowOf = (name, roundsUs) => ({ name, eachUs: median(roundsUs), perSecond: 1e6 / median(roundsUs), roundsUs });

/** One piece of work after another, added up round by round. */
export const sum = (name, a, b) =>
  rowOf(
    name,
    a.roundsUs.map((us, round) => us + b.roundsUs[round]),
  );

export const fastest = (rows) => rows.reduce((best, row) => (row.eachUs < best.eachUs ? row : best));

/** Of two lists with one figure for each round. */
export function ratioOf(name, above, below, target) {
  const rounds = above.map((figure, round) => figure / below[round]);
  const value = median(rounds);
  const isMet = target && value <= (target.atMost ?? Infinity) && value >= (target.atLeast ?? 0);
  return { name, value, lowest: Math.min(...rounds), highest: Math.max(...rounds), target, isMet };
}

const ratio = (name, above, below, target) => ratioOf(name, above.roundsUs, below.roundsUs, target);

export const timeRatio = (row, baseline, target) =>
  ratio(`Time: ${row.name} / ${baseline.name}`, row, baseline, target);

export const rateRatio = (row, baseline, target) =>
  ratio(`Rate: ${row.name} / ${baseline.name}`, baseline, row, target);
