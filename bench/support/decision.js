import { applyRules } from '../../dist/core/policy/apply.js';
import { findTool } from '../../dist/deployment/config/config.js';
import { CallContext } from '../../dist/engine/context.js';
import { decideCall, identify, lookUpFacts, resolveChain, validateCall } from '../../dist/engine/pipeline.js';
import { GRANT } from './deployment.js';
import { fastest, interleave, looping, timeRatio } from './measure.js';
import { expectAnswer, MIXED, payments, supplierRecord, TENANT, TOOL } from './workload.js';

/** Payments, each also as the `input` that a policy engine needs: made ahead, and with nothing that no rule reads. */
const SAMPLES = Array.from({ length: MIXED.length * 40 }, payments()).map(({ args, effect }) => {
  const { supplier, amount } = args;
  const cents = Math.round(amount * 100);
  return { args, effect, input: { tool: TOOL, tenant: TENANT, cents, supplier, ...supplierRecord(supplier) } };
});

/** Steps 1 to 5, as the pipeline runs them. The tool has a fact, so each call checks its cached chain against the store. */
async function decided(engine, args) {
  const options = { grant: GRANT };
  const call = { action: TOOL, tool: findTool(engine.config, TOOL), args, options };
  const context = new CallContext(engine, call);
  validateCall(context);
  identify(context);
  await resolveChain(context);
  await lookUpFacts(context);
  await decideCall(context);
  return context;
}

export const stepsOneToFive =
  ({ engine }) =>
  async (_input, args) =>
    (await decided(engine, args)).verdict.decision.effect;

/** What a policy engine does: it finds the tool's rules and runs them, on values that were made ahead. */
export async function rulesAlone({ engine }) {
  const contexts = new Map();
  for (const { args } of SAMPLES) contexts.set(args, await decided(engine, args));
  return (_input, args) => {
    const context = contexts.get(args);
    const { refusals, askedAbout } = applyRules(context.input, context, context.policy);
    return refusals.length > 0 ? 'deny' : askedAbout.size > 0 ? 'approval_required' : 'allow';
  };
}

/** Makes a contender of an engine, once it has answered two cycles of the mix rightly. */
export async function deciding(name, decide) {
  for (const { input, args, effect } of SAMPLES.slice(0, MIXED.length * 2)) {
    expectAnswer(name, await decide(input, args), effect);
  }
  let count = 0;
  return looping(name, () => {
    const { input, args } = SAMPLES[count++ % SAMPLES.length];
    return decide(input, args);
  });
}

/** Procura's row and each engine's, and its ratio to the fastest of them. */
export async function compared(procura, engines, target) {
  const contenders = [];
  for (const [name, decide] of Object.entries({ Procura: procura, ...engines }))
    contenders.push(await deciding(name, decide));
  const rows = await interleave(contenders, 250);
  return { rows, ratios: [timeRatio(rows[0], fastest(rows.slice(1)), target)] };
}
