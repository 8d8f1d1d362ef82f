import { policyEngines } from '../peers/engines.js';
import { compared, stepsOneToFive } from '../support/decision.js';
import { deploy } from '../support/deployment.js';

export const title = 'Steps 1 to 5 at 1,000 rules, beside policy engines on the rules alone';

export async function run(scope) {
  const { tuned, notes } = await policyEngines(scope);
  return { ...(await compared(stepsOneToFive(await deploy(scope)), tuned, { atMost: 4 })), notes };
}
