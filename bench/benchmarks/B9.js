import { deploy } from '../support/deployment.js';
import { interleave, median, ratioOf, SEVERAL_FOLDS_MS, timeRatio } from '../support/measure.js';
import { residentMiB } from '../support/memory.js';
import { replica } from '../support/replica.js';
import { counted, sized } from '../support/size.js';
import { calling, connect, gateway } from '../support/stdio.js';
import { MIXED } from '../support/workload.js';

const [FEW, MANY] = sized([100_000, 1_000_000], [1000, 10_000]);
const CALLERS = 128;
const GATEWAY_CALLERS = 16;
const GATEWAY_MIB = 150e6 / 2 ** 20;

export const title = `Resident memory, and a guarded call, after ${counted(MANY)} calls`;

/** Takes turns until `calls` are made. Returns the process's memory after each turn. */
async function repeat(turn, calls, pid) {
  const residentsMiB = [];
  for (let count = 0; count < calls; ) {
    count += (await turn(sized(500, 100))).latenciesMs.length;
    residentsMiB.push(await residentMiB(pid));
  }
  return residentsMiB;
}

/** One process that itself makes all the calls in its store. */
async function aged(scope, calls) {
  const { procura, configFile } = await deploy(scope, { limits: { store_timeout: '60s' } });
  await procura.close();
  const { turn, signLog, pid } = await replica(scope, configFile, 'pay');
  const busyMiB = [];
  return {
    name: `After ${counted(calls)} calls`,
    busyMiB,
    /** Their records are signed too, so that no backlog is timed. */
    async make(count) {
      busyMiB.push(...(await repeat((ms) => turn(ms, CALLERS), count, pid)));
      await signLog();
    },
    turn: (ms) => turn(ms),
  };
}

async function gatewayMemory(scope) {
  const client = await connect(scope, await gateway(scope));
  const residentsMiB = await repeat(calling('Procura', client, MIXED, GATEWAY_CALLERS).turn, FEW, client.transport.pid);
  await client.close();
  const name = `The stdio gateway, over ${counted(FEW)} calls`;
  return { name, residentMiB: residentsMiB.at(-1), peakMiB: Math.max(...residentsMiB) };
}

export async function run(scope) {
  const [many, few] = [await aged(scope, MANY), await aged(scope, FEW)];
  const stdio = await gatewayMemory(scope);
  await many.make(MANY - FEW);
  // V8 gives memory back when a process is idle, so the two make their last calls together.
  await Promise.all([many.make(FEW), few.make(FEW)]);
  const rows = await interleave([many, few], SEVERAL_FOLDS_MS);
  // Between turns, V8 may give a third of either heap back, at a moment of its own choosing. Under load it does not.
  const [late, early] = [many, few].map(({ busyMiB }) => busyMiB.slice(-rows[0].roundsUs.length));
  return {
    rows: [
      { ...rows[0], residentMiB: median(late), peakMiB: Math.max(...many.busyMiB) },
      { ...rows[1], residentMiB: median(early), peakMiB: Math.max(...few.busyMiB) },
      stdio,
    ],
    ratios: [
      timeRatio(...rows, { atMost: 1.2 }),
      ratioOf(`Memory: ${many.name} / ${few.name}`, late, early, { atMost: 1.2 }),
      ratioOf('Gateway memory: its peak / 150 MB', [stdio.peakMiB], [GATEWAY_MIB], { atMost: 1 }),
    ],
    notes: [
      `Times are with one caller. Memory is while the calls were made, by ${CALLERS} callers, ` +
        `or ${GATEWAY_CALLERS} for the gateway.`,
    ],
  };
}
