import { fileURLToPath } from 'node:url';
import { bareCommit } from '../support/bare-postgres.js';
import { deploy } from '../support/deployment.js';
import { fastest, interleave, looping, rateRatio } from '../support/measure.js';
import { NO_POSTGRES, postgres } from '../support/postgres.js';

export const title = 'Guarded calls a second on PostgreSQL, two replicas, 64 callers, one root budget';

const REPLICA = fileURLToPath(new URL('../processes/replica.js', import.meta.url));
const REPLICAS = 2;
const CALLERS = 64;
const POOL_SIZES = [1, 2, 4, 8];
/** Long enough for a new process to have compiled its hot code. */
const WARM_UP_MS = 3000;

const nextMessage = (child) =>
  new Promise((resolve, reject) => {
    const ended = () => reject(new Error('a replica has ended'));
    child.once('exit', ended).once('message', (message) => {
      child.off('exit', ended);
      resolve(message);
    });
  });

async function replicas(scope, cluster) {
  const { configFile, procura } = await deploy(scope, { store: await cluster.createDatabase(), keys: scope.folder() });
  await procura.close();
  const children = Array.from({ length: REPLICAS }, () =>
    scope.spawn(process.execPath, [REPLICA, configFile, CALLERS / REPLICAS], { stdio: ['ignore', 2, 2, 'ipc'] }),
  );
  await Promise.all(children.map(nextMessage));
  return {
    name: 'Procura',
    async turn(ms) {
      for (const child of children) child.send(ms);
      const turns = await Promise.all(children.map(nextMessage));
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
  const guarded = await replicas(scope, cluster);
  await guarded.turn(WARM_UP_MS);
  const contenders = [guarded];
  for (const size of POOL_SIZES) {
    contenders.push(looping(`Bare commits, pool of ${size}`, await bareCommit(scope, cluster, size), CALLERS));
  }
  const rows = await interleave(contenders, 500);
  const [procura, ...baselines] = rows;
  return { rows, ratios: [rateRatio(procura, fastest(baselines), { atLeast: 1 })] };
}
