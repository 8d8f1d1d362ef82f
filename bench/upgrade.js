/** Times the upgrade of a store of format 2, on each database. Usage: node bench/upgrade.js [RECORDS] */
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { oldStore } from '../test/released/upgrade/grow.js';
import { NO_POSTGRES, postgres } from './support/postgres.js';
import { describeMachine } from './support/report.js';
import { Scope } from './support/scope.js';
import { counted } from './support/size.js';

const RECORDS = Number(process.argv[2] ?? 1_000_000);
const BIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const REPORT_USAGE = `data:text/javascript,process.on("exit",(code)=>console.log(JSON.stringify({code,...process.resourceUsage()})))`;

async function measure(scope, name, url) {
  const cwd = scope.folder();
  await oldStore(cwd, { format: 2, url, records: RECORDS });
  const startMs = performance.now();
  const output = await text(
    scope.spawn(process.execPath, ['--import', REPORT_USAGE, BIN, 'holds', 'list'], { cwd }).stdout,
  );
  const { code, userCPUTime, systemCPUTime, maxRSS } = JSON.parse(output.trim().split('\n').at(-1));
  if (code !== 0) throw new Error(`the upgrade on ${name} failed`);
  const [seconds, cpu] = [(performance.now() - startMs) / 1e3, (userCPUTime + systemCPUTime) / 1e6].map(Math.round);
  console.log(
    `${name}, ${counted(RECORDS)} records: ${seconds} s, ${cpu} s of CPU, peak ${Math.round(maxRSS / 1024)} MiB`,
  );
}

const scope = new Scope().closeOnSignals();
try {
  console.log(describeMachine());
  await measure(scope, 'SQLite');
  const cluster = await postgres(scope);
  if (cluster) await measure(scope, 'PostgreSQL', await cluster.createDatabase());
  else console.log(NO_POSTGRES);
} finally {
  await scope.close();
}
