/**
 * Loads `procura serve` through its HTTP gateway: at the most that it sustains, and then at twice that.
 * The server, the tool and this caller are three processes on loopback. It exits with 1 if the books do not agree.
 */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { reconcile } from './load/books.js';
import { Traffic } from './load/traffic.js';
import { deploy } from './support/deployment.js';
import { median } from './support/measure.js';
import { residentMiB } from './support/memory.js';
import { NO_POSTGRES, postgres } from './support/postgres.js';
import { asText, describeMachine } from './support/report.js';
import { nextMessage, Scope } from './support/scope.js';
import { serve } from './support/serve.js';
import { counted } from './support/size.js';

const WARM_UP_RATE = 500;
const HALVINGS = 4;
/** A rate is sustained if every call is decided, and 99 in 100 within this time. A longer wait hides a growing queue. */
const SUSTAINED_P99_US = 500_000;
/** Both phases and the search must end before the token does. */
const MAX_SECONDS = 1500;
const MEMORY_POINTS = 10;

function readArguments() {
  const [flag, value] = [{ type: 'boolean' }, { type: 'string' }];
  try {
    const { values } = parseArgs({ options: { seconds: value, rate: value, postgres: flag, json: flag } });
    const [seconds, rate] = [Number(values.seconds ?? 600), values.rate && Number(values.rate)];
    if (!(seconds >= 1 && seconds <= MAX_SECONDS)) throw new Error(`--seconds must be from 1 to ${MAX_SECONDS}.`);
    if (rate !== undefined && !(rate >= 1)) throw new Error('--rate must be a number of calls a second.');
    return { ...values, seconds, rate };
  } catch (error) {
    console.error(`${error.message}\nUsage: node bench/load.js [--seconds 600] [--rate N] [--postgres] [--json]`);
    return process.exit(2);
  }
}

async function storeFor(scope) {
  const cluster = await postgres(scope);
  if (!cluster) throw new Error(NO_POSTGRES);
  return cluster.createDatabase();
}

/** Doubles the rate until it is too much, and then halves the gap. */
async function mostSustained(traffic, seconds, firstRate) {
  const probes = [];
  async function sustains(rate) {
    const { offered, decided } = await traffic.offer(rate, seconds);
    await traffic.hangUp();
    const isSustained = decided.count === offered && decided.p99Us <= SUSTAINED_P99_US;
    const name = `${counted(rate)} a second, ${isSustained ? 'sustained' : 'too much'}`;
    probes.push({ ...decided, name });
    console.error(name);
    return isSustained;
  }
  let [low, high] = [0, firstRate];
  while (await sustains(high)) [low, high] = [high, 2 * high];
  for (let count = 0; count < HALVINGS; count++) {
    const middle = Math.round((low + high) / 2);
    if (await sustains(middle)) low = middle;
    else high = middle;
  }
  if (low === 0) throw new Error('the server sustained no rate that was tried');
  return { id: 'search', title: `Rates tried for ${seconds} s each`, rate: low, rows: probes, ratios: [], notes: [] };
}

async function phase(id, { traffic, child }, rate, seconds) {
  const memoryMiB = [];
  let outcome;
  const offering = traffic.offer(rate, seconds).then((result) => (outcome = result));
  for (; !outcome; await Promise.race([offering, sleep(1000)])) memoryMiB.push(await residentMiB(child.pid));
  const { decided, answers, behindMs } = outcome;
  const { connections } = traffic;
  await traffic.hangUp();
  const stride = Math.ceil(memoryMiB.length / MEMORY_POINTS);
  const points = Array.from({ length: Math.ceil(memoryMiB.length / stride) }, (_, index) =>
    Math.round(median(memoryMiB.slice(index * stride, (index + 1) * stride))),
  );
  const notes = [
    `The server's resident memory, in MiB, from start to end: ${points.join(', ')}. Its peak was ${Math.round(Math.max(...memoryMiB))}.`,
    `The caller used ${counted(connections)} connections, and was at most ${Math.round(behindMs)} ms behind its schedule.`,
  ];
  const title = `${counted(rate)} calls a second offered for ${seconds} s`;
  return { id, title, rate, rows: [decided, ...answers], ratios: [], notes, memoryMiB };
}

async function checkBooks(scope, { configFile, child, traffic: { told } }, bank) {
  child.kill();
  await once(child, 'exit');
  bank.send(told.calls);
  const { counts, faults } = await reconcile(scope, configFile, told, await nextMessage(bank));
  const agree = Object.values(faults).every((count) => count === 0);
  const rows = Object.entries({ ...counts, ...faults }).map(([name, count]) => ({ name, count }));
  const notes = [agree ? 'The three accounts agree, call by call.' : 'THE ACCOUNTS DO NOT AGREE.'];
  return { id: 'books', title: 'Answers against effects against the log', agree, rows, ratios: [], notes };
}

const flags = readArguments();
const show = flags.json ? console.error : console.log;
const machine = `${describeMachine()}, on ${flags.postgres ? 'PostgreSQL' : 'SQLite'}`;
const results = [];
const report = (result) => {
  results.push(result);
  show(`\n${asText(result)}`);
  return result;
};

const scope = new Scope().closeOnSignals();
try {
  show(machine);
  const bank = scope.fork('bank-api.js');
  const api = await nextMessage(bank);
  // The books must account for every decision in the log, so it starts with none.
  const served = await serve(scope, api, { store: flags.postgres ? await storeFor(scope) : undefined, deploy });
  const server = { ...served, traffic: new Traffic(served.url, served.token) };
  // At full length a probe takes in a round of the server's upkeep, which comes every 15 seconds.
  const probeSeconds = Math.min(20, Math.ceil(flags.seconds / 10));
  const { decided } = await server.traffic.offer(Math.min(WARM_UP_RATE, flags.rate ?? Infinity), probeSeconds);
  const firstRate = Math.ceil(decided.perSecond) || 1;
  const rate = flags.rate ?? report(await mostSustained(server.traffic, probeSeconds, firstRate)).rate;
  report(await phase('sustained', server, rate, flags.seconds));
  report(await phase('overload', server, 2 * rate, flags.seconds));
  if (!report(await checkBooks(scope, server, bank)).agree) process.exitCode = 1;
  if (flags.json) console.log(JSON.stringify({ machine, results }, null, 2));
} finally {
  await scope.close();
}
