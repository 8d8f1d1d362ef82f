import { bareCommit } from '../support/bare-postgres.js';
import { deployInUse } from '../support/deployment.js';
import { fastest, interleave, looping, rateRatio } from '../support/measure.js';
import { NO_POSTGRES, postgres } from '../support/postgres.js';
import { replica } from '../support/replica.js';

export const title = 'Guarded calls a second on PostgreSQL, two replicas, 64 callers, one root budget';

const REPLICAS = 2;
const CALLERS = 64;
const POOL_SIZES = [1, 2, 4, 8];

async function replicas(scope, cluster) {
  const { configFile, procura } = await deployInUse(scope, {
    store: await cluster.createDatabase(),
    keys: scope.folder(),
  });
  await procura.close();
  const children = await Promise.all(Array.from({ length: REPLICAS }, () => replica(scope, configFile, 'pay')));
  return {
    name: 'Procura',
    async turn(ms) {
      const turns = await Promise.all(children.map((child) => child.turn(ms, CALLERS / REPLICAS)));
      return {
        elapsedMs: Math.max(...turns.map(({ elapsedMs }) => elapsedMs)),
        latenciesMs: turns.flatMap(({ latenciesMs }) => latenciesMs),
      };
    },
  };
}

export async function run(scope) {
  const cluster = await postgres(scope);
  if (!cluster) return { notes: [NO_POSTGRES] };
  const contenders = [await replicas(scope, cluster)];
  for (const size of POOL_SIZES) {
    contenders.push(looping(`Bare commits, pool of ${size}`, await bareCommit(scope, cluster, size), CALLERS));
  }
  const rows = await interleave(contenders, 500);
  const [procura, ...baselines] = rows;
  return { rows, ratios: [rateRatio(procura, fastest(baselines), { atLeast: 1 })] };
}
