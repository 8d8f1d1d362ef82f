import { createHash } from 'node:crypto';

/** A stream of choices that depends only on the seed and the stream's name. */
export function randomStream(seed, name) {
  let block = Buffer.alloc(0);
  let blocks = 0;
  return choicesFrom(() => {
    if (block.length === 0) block = createHash('sha512').update(`${seed} ${name} ${blocks++}`).digest();
    const value = block.readUInt32BE() / 2 ** 32;
    block = block.subarray(4);
    return value;
  });
}

/** `fraction` gives a number from 0 up to 1. */
export function choicesFrom(fraction) {
  /** Both ends are included. */
  const between = (low, high) => low + Math.floor(fraction() * (high - low + 1));
  return {
    fraction,
    between,
    chance: (probability) => fraction() < probability,
    pick: (list) => list[between(0, list.length - 1)],
    shuffled: (list) =>
      list
        .map((item) => [fraction(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
    /** One key of `weights`, with a chance in proportion to its value. */
    weighted(weights) {
      const entries = Object.entries(weights);
      let left = fraction() * entries.reduce((sum, [, weight]) => sum + weight, 0);
      return entries.find(([, weight]) => {
        left -= weight;
        return left < 0;
      })[0];
    },
  };
}
