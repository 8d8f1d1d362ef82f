import { Pool } from 'undici';
import { sendPayment } from '../load/traffic.js';
import { interleave, looping, ratioOf } from '../support/measure.js';
import { nextMessage } from '../support/scope.js';
import { serve } from '../support/serve.js';
import { ALLOWED, expectAnswer, expectStatus, MIXED, payments } from '../support/workload.js';

export const title = "The server's CPU time for a call through the HTTP gateway, 64 callers";

const CALLERS = 64;

/** A contender whose turn lasts as long as its server's process was on a core. */
function loading(scope, name, { child, url, token }, mix) {
  const pool = new Pool(url, { connections: CALLERS });
  scope.defer(() => pool.destroy());
  const next = payments(mix);
  const call = async () => {
    const payment = next();
    const { statusCode, text } = await sendPayment(pool, token, payment.args);
    expectStatus(statusCode === 200 ? 'done' : JSON.parse(text).outcome, payment);
    if (statusCode === 200) expectAnswer(name, text, payment.args.invoice);
  };
  const cpuMs = () => {
    child.send('cpu');
    return nextMessage(child);
  };
  return {
    name,
    async turn(ms) {
      const beforeMs = await cpuMs();
      const { latenciesMs } = await looping(name, call, CALLERS).turn(ms);
      return { elapsedMs: (await cpuMs()) - beforeMs, latenciesMs };
    },
  };
}

export async function run(scope) {
  const api = await nextMessage(scope.fork('bank-api.js'));
  const child = scope.fork('proxy.js', [api]);
  const proxy = { child, url: await nextMessage(child), token: 'unread' };
  const rows = await interleave(
    [loading(scope, 'Procura', await serve(scope, api), MIXED), loading(scope, 'Bare Fastify proxy', proxy, ALLOWED)],
    2000,
  );
  return {
    rows,
    ratios: [ratioOf('CPU: Procura / Bare Fastify proxy', rows[0].roundsUs, rows[1].roundsUs, { atMost: 3 })],
    notes: ['"Each" and "A second" count CPU time, and p50 and p99 the time that a caller waits.'],
  };
}
