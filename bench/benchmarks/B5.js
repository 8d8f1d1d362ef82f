import { bareCommit } from '../support/bare-sqlite.js';
import { deployInUse, payer } from '../support/deployment.js';
import { interleave, looping, rateRatio } from '../support/measure.js';

export const title = 'Guarded calls a second on SQLite, 64 callers';

export async function run(scope) {
  const rows = await interleave(
    [
      looping('Procura', payer(await deployInUse(scope)), 64),
      looping('Bare commits, one at a time', bareCommit(scope)),
    ],
    700,
  );
  const [procura, baseline] = rows;
  return { rows, ratios: [rateRatio(procura, baseline, { atLeast: 2 })] };
}
