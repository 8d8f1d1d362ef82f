import { twoBareCommits } from '../support/bare-sqlite.js';
import { deployInUse, payer } from '../support/deployment.js';
import { interleave, looping, SEVERAL_FOLDS_MS, timeRatio } from '../support/measure.js';
import { ALLOWED } from '../support/workload.js';

export const title = 'A whole guarded call on SQLite, one caller';

export async function run(scope) {
  const deployment = await deployInUse(scope);
  const rows = await interleave(
    [
      looping('Procura', payer(deployment)),
      looping('Two bare commits', twoBareCommits(scope)),
      looping('Procura, allowed calls only', payer(deployment, ALLOWED)),
    ],
    SEVERAL_FOLDS_MS,
  );
  const [mixed, baseline, allowed] = rows;
  return { rows, ratios: [timeRatio(mixed, baseline, { atMost: 1.3 }), timeRatio(allowed, baseline)] };
}
