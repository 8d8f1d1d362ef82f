/**
 * A contender is `{ name, turn(ms) }`. A turn works for about that long and returns `{ elapsedMs, latenciesMs }`,
 * with one latency for each piece of work that it finished.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { sized } from './size.js';

const ROUNDS = sized(7, 5);
/** V8 optimises a function only after thousands of calls. Work that is too slow for that spends its time in loops. */
const WARM_UP = sized({ calls: 50_000, leastMs: 1000, mostMs: 15_000 }, { calls: 100, leastMs: 100, mostMs: 500 });

/** A lone caller's journal is folded about every two seconds. Shorter turns would have a fold or none, by chance. */
export const SEVERAL_FOLDS_MS = 5000;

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

/** Every contender is warmed by this one rule. Returns how many calls it made. */
export async function warmUp(contender) {
  const { calls, leastMs, mostMs } = WARM_UP;
  let [count, spentMs] = [0, 0];
  while (spentMs < leastMs || (count < calls && spentMs < mostMs)) {
    const { elapsedMs, latenciesMs } = await contender.turn(leastMs / 4);
    count += latenciesMs.length;
    spentMs += elapsedMs;
    await nextTurn();
  }
  return count;
}

/**
 * Gives each contender one turn a round and returns a row for each. A machine's speed drifts, so only turns of one
 * round are compared, and the order alternates so that no contender always inherits the same one's garbage.
 */
export async function interleave(contenders, turnMs) {
  const turns = new Map(contenders.map((contender) => [contender, []]));
  const warmUpCalls = new Map();
  // Without `turnMs` a turn is one start of a process, which keeps nothing warm but the file cache.
  for (const contender of contenders) warmUpCalls.set(contender, turnMs ? await warmUp(contender) : 0);
  for (let round = -2; round < ROUNDS; round++) {
    for (const contender of round % 2 ? contenders.toReversed() : contenders) {
      await nextTurn();
      const turn = await contender.turn(sized(turnMs, 50));
      if (round >= 0) turns.get(contender).push(turn);
    }
  }
  return Array.from(turns, ([contender, taken]) => {
    const roundsUs = taken.map(({ elapsedMs, latenciesMs }) => (elapsedMs * 1000) / latenciesMs.length);
    return {
      ...rowOf(contender.name, roundsUs),
      ...spread(taken.flatMap(({ latenciesMs }) => latenciesMs)),
      warmUpCalls: warmUpCalls.get(contender),
    };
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
