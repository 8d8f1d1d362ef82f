import { deploy, payer } from '../support/deployment.js';
import { spread } from '../support/measure.js';
import { ALLOWED } from '../support/workload.js';

export const title = 'The nine steps of an allowed call on SQLite, one caller';

const STEPS = ['validate', 'identify', 'resolve', 'facts', 'decide', 'reserve', 'compare', 'dispatch', 'settle'];
const CALLS = 2000;

export async function run(scope) {
  const deployment = await deploy(scope);
  const pay = payer(deployment, ALLOWED);
  for (let count = 0; count < CALLS; count++) await pay();

  const calls = [];
  deployment.runtime.startStopwatch = () => {
    const spentMs = Object.fromEntries(STEPS.map((step) => [step, 0]));
    calls.push(spentMs);
    let lastMs = performance.now();
    return (step) => {
      const nowMs = performance.now();
      spentMs[step] += nowMs - lastMs;
      lastMs = nowMs;
    };
  };
  for (let count = 0; count < CALLS; count++) await pay();
  return {
    rows: STEPS.map((step, index) => ({ name: `${index + 1}. ${step}`, ...spread(calls.map((call) => call[step])) })),
  };
}
