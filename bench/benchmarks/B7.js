import { twoBareCommits } from '../support/bare-sqlite.js';
import { interleave, looping, sum, timeRatio } from '../support/measure.js';
import { calling, connect, DIRECT, gateway, RELAYED } from '../support/stdio.js';
import { ALLOWED, MIXED } from '../support/workload.js';

export const title = 'A tools/call through the stdio gateway';

export async function run(scope) {
  const guarded = await connect(scope, await gateway(scope));
  const rows = await interleave(
    [
      calling('Procura', guarded, MIXED),
      calling('Bare relay', await connect(scope, RELAYED), ALLOWED),
      looping('Two bare commits', twoBareCommits(scope)),
      calling('Procura, allowed calls only', guarded, ALLOWED),
      calling('Procura without masks', await connect(scope, await gateway(scope, { masks: false })), MIXED),
      calling('Direct', await connect(scope, DIRECT), ALLOWED),
    ],
    600,
  );
  const [mixed, relay, commits, allowed, unmasked] = rows;
  const baseline = sum('Bare relay plus two bare commits', relay, commits);
  return {
    rows: [...rows, baseline],
    ratios: [
      timeRatio(mixed, baseline, { atMost: 1.5 }),
      timeRatio(allowed, baseline),
      timeRatio(mixed, unmasked, { atMost: 1.1 }),
    ],
  };
}
