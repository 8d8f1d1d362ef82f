import { hash } from 'node:crypto';
import { choicesFrom } from '../faults/random.js';

/** Choices that depend only on the seed and the stream's name. A call takes dozens, so they come from sfc32, not a hash. */
export function randomStream(seed, name) {
  const bytes = hash('sha256', `${seed} ${name}`, 'buffer');
  const state = Int32Array.from([0, 4, 8, 12], (at) => bytes.readInt32BE(at));
  return choicesFrom(() => {
    const b = state[1];
    const c = state[2];
    const next = (state[0] + b + state[3]++) | 0;
    state[0] = b ^ (b >>> 9);
    state[1] = c + (c << 3);
    state[2] = ((c << 21) | (c >>> 11)) + next;
    return (next >>> 0) / 2 ** 32;
  });
}
