import { randomUUID } from 'node:crypto';
import { twoBareCommits } from '../support/bare-sqlite.js';
import { interleave, looping, sum, timeRatio } from '../support/measure.js';
import { connect, DIRECT, gateway, RELAYED } from '../support/stdio.js';
import { ALLOWED, expectAnswer, expectStatus, MIXED, payments } from '../support/workload.js';

export const title = 'A tools/call through the stdio gateway';

/** Enough for each of the processes to have compiled its hot code. */
const WARM_UP_CALLS = 1000;

async function calling(name, client, mix) {
  const next = payments(mix);
  const call = async () => {
    const payment = next();
    const _meta = { 'procura/nonce': randomUUID() };
    const result = await client.callTool({ name: 'pay', arguments: payment.args, _meta });
    expectStatus(result.isError ? result._meta?.['procura/outcome']?.status : 'done', payment);
    if (!result.isError) expectAnswer(name, result.content[0].text, payment.args.invoice);
  };
  for (let count = 0; count < WARM_UP_CALLS; count++) await call();
  return looping(name, call);
}

export async function run(scope) {
  const guarded = await connect(scope, await gateway(scope));
  const rows = await interleave(
    [
      await calling('Procura', guarded, MIXED),
      await calling('Bare relay', await connect(scope, RELAYED), ALLOWED),
      looping('Two bare commits', twoBareCommits(scope)),
      await calling('Procura, allowed calls only', guarded, ALLOWED),
      await calling('Direct', await connect(scope, DIRECT), ALLOWED),
    ],
    400,
  );
  const [mixed, relay, commits, allowed] = rows;
  const baseline = sum('Bare relay plus two bare commits', relay, commits);
  return {
    rows: [...rows, baseline],
    ratios: [timeRatio(mixed, baseline, { atMost: 1.5 }), timeRatio(allowed, baseline)],
  };
}
