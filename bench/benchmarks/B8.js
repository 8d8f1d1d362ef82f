import YAML from 'yaml';
import { interleave, timeRatio } from '../support/measure.js';
import { connect, DIRECT, gateway } from '../support/stdio.js';

export const title = 'From starting the stdio gateway to the tool list';

/** One start a turn. The processes have ended before the next contender's begin. */
const starting = (scope, name, args) => ({
  name,
  async turn() {
    const startMs = performance.now();
    const client = await connect(scope, args);
    const elapsedMs = performance.now() - startMs;
    await client.close();
    return { elapsedMs, latenciesMs: [elapsedMs] };
  },
});

export async function run(scope) {
  // The gateway compiles its whole policy before it answers, so the number of rules counts.
  const rows = await interleave([
    starting(scope, 'Procura, 10 rules', await gateway(scope, { ruleCount: 10, format: YAML })),
    starting(scope, 'Procura, 1,000 rules', await gateway(scope, { ruleCount: 1000, format: YAML })),
    starting(scope, 'Procura, 1,000 rules in JSON', await gateway(scope, { ruleCount: 1000 })),
    starting(scope, 'Direct', DIRECT),
  ]);
  return { rows, ratios: rows.slice(0, -1).map((row) => timeRatio(row, rows.at(-1), { atMost: 1.6 })) };
}
