import { setTimeout as sleep } from 'node:timers/promises';
import { STORE_TIMEOUT_MS } from './deployment.js';

const MAX_MISSES = 20;

/** The faults that are the same on every store. */
const commonFaults = (tool) => ({
  async kill({ replica }) {
    await replica.kill();
    await replica.start();
  },
  pause: ({ replica, forMs }) => replica.pause(() => sleep(forMs)),
  'drop-replies': async ({ forMs }) => (await tool.dropReplies(forMs / 4)) > 0,
});

/** Spreads `faults` faults over `calls` calls, and resolves to how many of each kind hit. All are over by then. */
export async function injectFaults({ history, replicas, store, tool, signal }, random, { calls, faults }) {
  const kinds = { ...commonFaults(tool), ...store.faults };
  const hits = Object.fromEntries(Object.keys(kinds).map((kind) => [kind, 0]));
  const callsBetween = calls / (faults + 1);
  // Every kind has its turn before any has another.
  let deck = [];
  let dealt = 0;
  let misses = 0;

  async function strike(kind, index) {
    // Some end within the store's deadline, and some outlast it.
    const forMs = random.between(STORE_TIMEOUT_MS / 10, STORE_TIMEOUT_MS * 1.5);
    if ((await kinds[kind]({ index, replica: replicas[index], forMs })) !== false) return hits[kind]++;
    if (++misses > MAX_MISSES + faults) throw new Error('the faults keep finding no call to hit');
    deck.unshift(kind);
    dealt--;
  }

  while (dealt < faults && !signal.aborted) {
    const due = Math.max((dealt + 1) * callsBetween, history.calls + callsBetween / 2);
    while (history.calls < due && !signal.aborted) await sleep(5);
    if (deck.length === 0) deck = random.shuffled(Object.keys(kinds));
    // Two at once are of two kinds, and are aimed at two processes.
    const round = deck.splice(0, Math.min(random.chance(0.3) ? 2 : 1, faults - dealt));
    const targets = random.shuffled([...replicas.keys()]);
    dealt += round.length;
    await Promise.all(round.map((kind, turn) => strike(kind, targets[turn])));
  }
  return hits;
}
