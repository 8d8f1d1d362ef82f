import { unauthorised } from '../../dist/core/policy/decide.js';
import { findTool } from '../../dist/deployment/config/config.js';
import { validate } from '../../dist/resolve/validate.js';
import { preparePeers } from '../peers/install.js';
import { deploy, issueChain } from '../support/deployment.js';
import { interleave, looping, timeRatio } from '../support/measure.js';
import { sized } from '../support/size.js';
import { ALLOWED, expectAnswer, PAYEES, PURPOSE, payments, TOOL } from '../support/workload.js';

export const title = 'Resolve and check a chain of 8, not cached';

const DEPTH = 8;
const CHAINS = sized(1000, 10);

const resourceOf = (supplier) => `mcp://bank/suppliers/${supplier}`;

/** The last link leaves out two payees, so about one call in ten is refused, and only at the chain's end. */
const COVERED = PAYEES.slice(2).map(resourceOf);

function samplesFor({ config, worksites }) {
  const tool = findTool(config, TOOL);
  return Array.from({ length: PAYEES.length - 1 }, payments(ALLOWED)).map(({ args }) => ({
    resource: resourceOf(args.supplier),
    isCovered: COVERED.includes(resourceOf(args.supplier)),
    request: validate(tool, args, [], config, worksites.of(tool).workspace()),
  }));
}

/** Each call takes another chain from the store, past the engine's cache. */
async function resolving({ procura, engine: { tenant } }) {
  const chains = Array.from({ length: CHAINS }, (_, chain) =>
    Array.from({ length: DEPTH }, (_, depth) => `g-${chain}-${depth}`),
  );
  await Promise.all(chains.map((ids) => issueChain(procura, ids, COVERED)));
  let count = 0;
  return async ({ request, isCovered }) => {
    const grant = chains[count++ % CHAINS].at(-1);
    const { chain, blocks } = await tenant.authority(grant);
    const reasons = unauthorised(`agent:${grant}`, { chain, blocks, request, purpose: PURPOSE }, tenant.store.nowMs());
    expectAnswer('Procura', reasons.length === 0, isCovered);
  };
}

export async function run(scope) {
  preparePeers();
  const { fromBytes, verifiedBefore } = (await import('../peers/biscuit.js')).biscuit(DEPTH, COVERED);
  const deployment = await deploy(scope, { limits: { store_timeout: '60s' } });
  const samples = samplesFor(deployment.engine);
  const checking = (name, check) => {
    let count = 0;
    return looping(name, () => check(samples[count++ % samples.length]));
  };
  const peer = (name, allows) =>
    checking(name, ({ resource, isCovered }) => expectAnswer(name, allows(resource), isCovered));

  const rows = await interleave(
    [
      checking('Procura', await resolving(deployment)),
      peer('biscuit-wasm', fromBytes),
      peer('biscuit-wasm, verified before', verifiedBefore),
    ],
    400,
  );
  const [procura, whole, withoutSignatures] = rows;
  return {
    rows,
    ratios: [timeRatio(procura, whole, { atMost: 0.2 }), timeRatio(procura, withoutSignatures)],
    notes: [
      'Procura reads its grants from SQLite, which it trusts. Biscuit has no store, and verifies a signature for each ' +
        'block; its second row leaves out the parsing and the signatures. Neither side checks a budget here.',
    ],
  };
}
