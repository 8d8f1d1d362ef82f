/** Times the console's routes on a long log and many grants, on each store. Usage: node bench/console.js [DECISIONS] */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import Database from 'better-sqlite3';
import { extendIndex } from '../dist/deployment/log-index/blocks.js';
import { readRecords } from '../dist/evidence/log.js';
import { issueLink } from '../dist/server/identity/admin.js';
import { DATABASE_FILE } from '../dist/store/store.js';
import { sql } from '../test/support/postgres.js';
import { logIn } from './support/console.js';
import { attach } from './support/deployment.js';
import { median } from './support/measure.js';
import { NO_POSTGRES, postgres } from './support/postgres.js';
import { asText, describeMachine } from './support/report.js';
import { Scope } from './support/scope.js';

const DECISIONS = Number(process.argv[2] ?? 370_000);
const [TEAMS, GRANTS, REAL_CALLS, AT_ONCE, REPEATS] = [10, 10_000, 2000, 50, 11];
const SPAN_MS = 20 * 86_400_000;
const BIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
/** Makes the server answer each line on its stdin with its heap after a collection, and its peak memory. */
const REPORT_MEMORY = `data:text/javascript,process.stdin.on("data",()=>{gc();console.log(JSON.stringify([process.memoryUsage().heapUsed/2**20,process.resourceUsage().maxRSS/1024]))})`;

function writeConfig(scope, store) {
  const file = join(scope.folder(), 'procura.yaml');
  const pay = {
    verbs: ['transact'],
    resources: ['mcp://bank/suppliers/{supplier}'],
    money: { amount: 'amount', currency: 'currency' },
  };
  const rules = [
    { name: 'large', when: 'money.amount > 950', effect: 'approval_required' },
    { name: 'tiny', when: 'money.amount < 100', effect: 'deny' },
  ];
  const config = { store, policy: { default: 'allow', rules }, services: { bank: { tools: { pay } } } };
  writeFileSync(file, JSON.stringify(config));
  return file;
}

async function times(count, work) {
  const results = [];
  while (results.length < count) {
    const length = Math.min(AT_ONCE, count - results.length);
    results.push(...(await Promise.all(Array.from({ length }, (_, index) => work(results.length + index)))));
  }
  return results;
}

async function issueGrants({ grants }) {
  const grant = (id, amount) => ({
    authority_id: id,
    actor: `agent:${id}`,
    limits: { budgets: [{ amount, currency: 'EUR', per: '30d' }] },
  });
  await times(TEAMS, (team) =>
    grants.issue({
      ...grant(`g-${team}`, '90000000.00'),
      principal: `human:lead-${team}`,
      resources: ['mcp://bank/**'],
      aars_actions: ['transact'],
      delegation: { redelegation: true, max_depth: 1 },
      expires_at: new Date(Date.now() + 86_400_000).toISOString(),
    }),
  );
  await times(GRANTS - TEAMS, (index) =>
    grants.delegate(`g-${index % TEAMS}`, grant(`g-${TEAMS + index}`, '900000.00')),
  );
}

/** The real calls' records, repeated under new ids and spread over the last 20 days, a few thousand lines at a time. */
function* history(real, firstSeq) {
  const rounds = Math.ceil(DECISIONS / REAL_CALLS) - 1;
  const [startMs, stepMs] = [Date.now() - SPAN_MS, SPAN_MS / (rounds * real.length)];
  for (let round = 0, count = 0; round < rounds; round++) {
    const ids = new Map(real.map(({ decisionId }) => [decisionId, randomUUID()]));
    yield real.map((record) => {
      const time = new Date(startMs + count * stepMs).toISOString();
      const seq = firstSeq + count++;
      return [seq, JSON.stringify({ ...record, seq, time, decisionId: ids.get(record.decisionId) })];
    });
  }
}

async function append(file, store, lines) {
  if (store) {
    const text =
      "INSERT INTO procura.evidence (tenant, seq, body) SELECT 'default', * FROM unnest($1::bigint[], $2::text[])";
    return sql(store, text, [lines.map(([seq]) => seq), lines.map(([, body]) => body)]);
  }
  const db = new Database(join(dirname(file), '.procura', DATABASE_FILE));
  const insert = db.prepare("INSERT INTO evidence (tenant, seq, body) VALUES ('default', ?, ?)");
  db.transaction(() => {
    for (const line of lines) insert.run(...line);
  })();
  db.close();
}

async function makeCalls(procura) {
  await issueGrants(procura);
  const pay = procura.guard('bank/pay', () => {});
  const payment = (index) => ({ supplier: `s-${index}`, amount: String(((index * 37) % 1000) + 1), currency: 'EUR' });
  return times(REAL_CALLS, (index) => pay(payment(index), { grant: `g-${index % GRANTS}` }));
}

/** Calls are made once in a store of their own, to be the past, and once more at the end of the log. */
async function fill(scope, store) {
  const model = await attach(scope, writeConfig(scope));
  await makeCalls(model.procura);
  const real = [];
  for await (const record of readRecords(model.engine.tenant, { types: ['decision', 'transition'] })) real.push(record);

  const file = writeConfig(scope, store);
  const { procura, engine } = await attach(scope, file);
  let oldest;
  for (const part of history(real, 0)) {
    oldest ??= JSON.parse(part[0][1]).decisionId;
    await append(file, store, part);
  }
  const outcomes = await makeCalls(procura);
  const links = [await issueLink(engine.tenant, 'human:operator'), await issueLink(engine.tenant, 'human:lead-3', [])];
  await extendIndex(engine.tenant);
  const records = await engine.tenant.store.logSize('default');
  await Promise.all([model.procura.close(), procura.close()]);
  return { file, links, oldest, records, approvalId: outcomes.findLast(({ approvalId }) => approvalId).approvalId };
}

async function serve(scope, file) {
  const args = ['--expose-gc', '--import', REPORT_MEMORY, BIN, 'serve', '--port', '0', '--json'];
  const child = scope.spawn(process.execPath, args, { cwd: dirname(file) });
  scope.defer(() => child.stdin.end());
  const output = createInterface(child.stdout);
  const next = async () => JSON.parse((await once(output, 'line'))[0]);
  const { url } = await next();
  return { url, memory: () => child.stdin.write('\n') && next() };
}

async function measure(scope, id, store) {
  const { file, links, oldest, records, approvalId } = await fill(scope, store);
  const { url, memory } = await serve(scope, file);
  const [operator, principal] = await Promise.all(links.map((link) => logIn(url, link)));
  async function get(path, headers = operator) {
    const startMs = performance.now();
    const response = await fetch(new URL(path, `${url}/console/api/`), { headers });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path}: ${text}`);
    return { ms: performance.now() - startMs, body: JSON.parse(text) };
  }

  await get('tools');
  const [heapBefore] = await memory();
  const firstPage = await get('activity');
  const waitsMs = [];
  let firstChart;
  const charting = get('activity/chart').then((answer) => (firstChart = answer));
  for (; !firstChart; await Promise.race([charting, sleep(20)])) waitsMs.push((await get('tools')).ms);
  const counted = Object.values(firstChart.body.totals).reduce((a, b) => a + b);
  if (counted < DECISIONS) throw new Error(`the chart has only ${counted} decisions`);

  const pages = [
    ['Inbox', 'approvals'],
    ['Approval', `approvals/${approvalId}`],
    ['Grant tree', 'grants'],
    ['Reach of a root', 'grants/g-0/reach'],
    ['Activity', 'activity'],
    ['Activity of one agent', 'activity?actor=agent:g-500'],
    ['Activity, when nothing matches', 'activity?kind=outage'],
    ["A principal's activity", 'activity', principal],
    ['A search that finds nothing', 'activity?q=no-such-invoice'],
    ['Chart', 'activity/chart'],
    ['Payments', 'payments'],
    ['A search for a grant', 'grants?search=g-9876'],
    ['Chart of a search', 'activity/chart?q=bank'],
    ['The oldest decision', `decisions/${oldest}`],
    ['Inspections', 'inspections'],
  ];
  const rows = [];
  for (const [name, ...request] of pages) {
    const takenMs = [];
    while (takenMs.length < REPEATS) takenMs.push((await get(...request)).ms);
    rows.push({ name, p50Us: median(takenMs) * 1000, worstUs: Math.max(...takenMs) * 1000 });
  }
  const [heapAfter, peak] = await memory();
  const { round } = Math;
  const notes = [
    `After a start, the first page of activity took ${round(firstPage.ms)} ms, and the first chart ${round(firstChart.ms)} ms. ` +
      `Other requests took ${round(median(waitsMs))} ms meanwhile, and ${round(Math.max(...waitsMs))} ms at worst.`,
    `The server's heap grew by ${round(heapAfter - heapBefore)} MiB. Its peak memory was ${round(peak)} MiB.`,
  ];
  const title = `${counted} decisions in the chart, ${records} records, ${GRANTS} grants`;
  console.log(`\n${asText({ id, title, rows, ratios: [], notes })}`);
}

const scope = new Scope();
try {
  console.log(describeMachine());
  await measure(scope, 'SQLite');
  const cluster = await postgres(scope);
  if (cluster) await measure(scope, 'PostgreSQL', await cluster.createDatabase());
  else console.log(NO_POSTGRES);
} finally {
  await scope.close();
}
