import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { longLog } from '../support/long-log.js';
import { median, ratioOf } from '../support/measure.js';
import { counted, sized } from '../support/size.js';

const [FEW, MANY] = sized([100_000, 1_000_000], [2000, 20_000]);

export const title = `Export and verify ${counted(MANY)} records`;

const AUDITOR = fileURLToPath(new URL('../processes/auditor.js', import.meta.url));
const ROUNDS = 5;

async function filled(scope, size) {
  const { procura, configFile } = await longLog(scope, size);
  await procura.evidence.checkpoint();
  const key = await procura.evidence.key();
  await procura.close();
  return { size, configFile, key, file: join(scope.folder(), 'log.jsonl'), export: [], verify: [] };
}

async function measure(scope, log) {
  for (const [job, argument] of Object.entries({ export: log.configFile, verify: log.key })) {
    const result = await json(scope.spawn(process.execPath, [AUDITOR, job, log.file, argument]).stdout);
    if (result.problem || result.records !== log.size) throw new Error(`${job} gave ${JSON.stringify(result)}`);
    log[job].push(result);
  }
  log.bytes = statSync(log.file).size;
  rmSync(log.file);
}

export async function run(scope) {
  const logs = [await filled(scope, FEW), await filled(scope, MANY)];
  for (let round = 0; round < ROUNDS; round++)
    for (const log of round % 2 ? logs.toReversed() : logs) await measure(scope, log);

  const [small, large] = logs;
  const jobs = ['export', 'verify'];
  const rounds = (log, job, figure) => log[job].map((result) => result[figure]);
  const total = (log) => log.export.map(({ elapsedMs }, round) => elapsedMs + log.verify[round].elapsedMs);
  const rowOf = (log, job) => {
    const eachUs = (median(rounds(log, job, 'elapsedMs')) * 1000) / log.size;
    const peakMiB = median(rounds(log, job, 'peakMiB'));
    return { name: `${job}, ${counted(log.size)} records`, eachUs, perSecond: 1e6 / eachUs, peakMiB };
  };
  const memory = (job) =>
    ratioOf(`Memory: ${job}`, rounds(large, job, 'peakMiB'), rounds(small, job, 'peakMiB'), { atMost: 1.5 });
  return {
    rows: jobs.flatMap((job) => logs.map((log) => rowOf(log, job))),
    ratios: [ratioOf('Time: export and verify', total(large), total(small), { atMost: 12 }), ...jobs.map(memory)],
    notes: [
      `Ratios are of ${counted(MANY)} records to ${counted(FEW)}. The larger file has ${Math.round(large.bytes / 1e6)} MB.`,
    ],
  };
}
