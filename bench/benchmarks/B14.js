import { once } from 'node:events';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { extendIndex } from '../../dist/deployment/log-index/blocks.js';
import { issueLink } from '../../dist/server/identity/admin.js';
import { logIn } from '../support/console.js';
import { attach, payer } from '../support/deployment.js';
import { longLog } from '../support/long-log.js';
import { interleave, timeRatio } from '../support/measure.js';
import { counted, sized } from '../support/size.js';

const [FEW, MANY] = sized([100_000, 1_000_000], [2000, 20_000]);

export const title = `Search ${counted(MANY)} records`;

const BIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const RECENT_CALLS = 30;

/** The log must be older than the minute that is asked for. */
async function anHourAgo(work) {
  const { now } = Date;
  Date.now = () => now() - 3_600_000;
  return work().finally(() => {
    Date.now = now;
  });
}

async function filled(scope, size) {
  const { procura, engine, configFile } = await anHourAgo(() => longLog(scope, size));
  const before = process.cpuUsage();
  await extendIndex(engine.tenant);
  const { user, system } = process.cpuUsage(before);
  await procura.evidence.checkpoint();
  const { value: oldest } = await procura.evidence.log({ effect: 'allow' }).next();
  await procura.close();
  return {
    size,
    configFile,
    oldest: oldest.decisionId,
    indexUs: (user + system) / size,
    ...(await attach(scope, configFile)),
  };
}

const timed = async (work) => {
  const startMs = performance.now();
  await work();
  const elapsedMs = performance.now() - startMs;
  return { elapsedMs, latenciesMs: [elapsedMs] };
};

function start(scope, { configFile }, ...args) {
  return scope.spawn(process.execPath, [BIN, ...args, '--json'], { cwd: dirname(configFile) });
}

/** A whole process, which must print at least this many records. */
const command = (scope, log, args, least) =>
  timed(async () => {
    const records = (await text(start(scope, log, 'log', ...args).stdout)).split('\n').length - 1;
    if (records < least) throw new Error(`log ${args.join(' ')} gave ${records} records`);
  });

/** The first request for data that a new server gets. Every decision of the log is in its range. */
async function firstChart(scope, log) {
  const server = start(scope, log, 'serve', '--port', '0');
  const { url } = JSON.parse((await once(createInterface(server.stdout), 'line'))[0]);
  const headers = await logIn(url, await issueLink(log.engine.tenant, 'human:operator'));
  const turn = await timed(async () => {
    const { totals } = await (await fetch(`${url}/console/api/activity/chart`, { headers })).json();
    if (!(totals.allow > log.size / 4)) throw new Error(`the chart has ${JSON.stringify(totals)}`);
  });
  server.kill();
  await once(server, 'close');
  return turn;
}

export async function run(scope) {
  const logs = [await filled(scope, FEW), await filled(scope, MANY)];
  for (const log of logs) await Promise.all(Array.from({ length: RECENT_CALLS }, payer(log)));
  const jobs = {
    'log --since 1m': (log) => command(scope, log, ['--since', '1m'], RECENT_CALLS),
    'The oldest decision by id': (log) => command(scope, log, ['--decision', log.oldest], 3),
    'The first chart': (log) => firstChart(scope, log),
  };
  const pairs = [];
  for (const [job, turn] of Object.entries(jobs))
    pairs.push(await interleave(logs.map((log) => ({ name: `${job}, ${counted(log.size)}`, turn: () => turn(log) }))));
  return {
    rows: pairs.flat(),
    ratios: pairs.map(([small, large]) => timeRatio(large, small, { atMost: 1.5 })),
    notes: [`Indexing took ${logs[1].indexUs.toFixed(1)} µs of CPU a record.`],
  };
}
