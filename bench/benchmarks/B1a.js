import { policyEngines } from '../peers/engines.js';
import { compared, rulesAlone } from '../support/decision.js';
import { deploy } from '../support/deployment.js';

export const title = 'The rules alone, at 1,000 rules, beside policy engines';

export async function run(scope) {
  const { tuned, others, notes } = await policyEngines(scope);
  const engines = { ...tuned, ...(await others()) };
  return { ...(await compared(await rulesAlone(await deploy(scope)), engines, { atMost: 1 })), notes };
}
