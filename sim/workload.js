/** What the agents and people of one tenant do next. The calls themselves are those of the campaign. */
import { Agent } from '../faults/agent.js';
import { AUDITED } from '../faults/deployment.js';
import { actorOf, MAX_DEPTH } from '../faults/operator.js';

/** In a thousand moves. The rest are plain calls. */
const MIX = {
  repeat: 70,
  race: 20,
  lookalike: 12,
  approve: 12,
  payOut: 12,
  meddle: 8,
  leak: 6,
  delegate: 8,
  widen: 3,
  revoke: 3,
  interrupt: 4,
  renew: 6,
  reconcile: 4,
  changePolicy: 2,
  fold: 0.5,
};

/** A grant that is refused so will hardly work again. It is tried a few more times, to see that it does not. */
const WORN_OUT = /^(GRANT_|ACTOR_BLOCKED|CALL_LIMIT|BUDGET)/;

/** Returns a function that makes one move. */
export function movesOf(world, { client, operator, provider }) {
  const { clock, random } = world;
  const agent = new Agent(random);
  let contexts = 0;
  const call = (asked) => client.call(asked);
  const thrice = (make) => Promise.all([make(), make(), make()]);
  const wait = (mostMs) => clock.sleep(random.fraction() * mostMs);
  const childOf = (grant, suppliers) =>
    grant.chain.length <= MAX_DEPTH ? operator.delegate(grant, suppliers) : undefined;

  async function insist(succeeds) {
    for (let tries = 0; tries < 5 && !(await succeeds()); tries++) await wait(1000);
  }

  /** Stops a grant while calls under it wait for their obligation. */
  async function underLoad(grant, stop) {
    const waiting = thrice(() => call(agent.fresh(grant, AUDITED)));
    await wait(20);
    await stop(random.chance(0.05) ? random.pick(grant.chain) : grant, () => thrice(() => call(agent.fresh(grant))));
    await waiting;
  }

  /** Makes a call, and again once a person has answered. Meanwhile the agent may cheat, or its grant be stopped. */
  async function callAndAsk(grant, asked) {
    const { status, approvalId } = (await call(asked)) ?? {};
    if (status !== 'approval_required') return;
    if (random.chance(0.1)) await operator.answer(approvalId, 'approve', actorOf(random.pick(grant.chain).id));
    const verdict = random.chance(0.75) ? 'approve' : 'reject';
    await operator.answer(approvalId, verdict);
    if (random.chance(0.15)) await operator.interrupt(grant, 'suspend', () => wait(2));
    if (random.chance(0.15)) await operator.renew(grant.chain[0]);
    if (random.chance(0.15)) await call({ ...asked, args: { ...asked.args, cents: (asked.args.cents ?? 0) + 1 } });
    if (random.chance(0.1)) await wait(2000);
    await thrice(() => call(asked));
    if (verdict === 'reject') await call(agent.lookalike(grant, asked));
  }

  const moves = {
    repeat: (grant) => call(agent.repeat(grant)),
    race(grant) {
      const asked = agent.fresh(grant);
      const isDisguised = random.chance(0.3);
      return thrice(() => call(isDisguised ? agent.lookalike(grant, asked) : asked));
    },
    lookalike: (grant) => callAndAsk(grant, agent.lookalike(grant)),
    approve: (grant) => callAndAsk(grant, agent.large(grant)),
    payOut: (grant) => provider.payOut(grant),
    meddle: (grant) => call({ ...agent.fresh(grant), meddles: random.pick(['caller', 'adapter']) }),
    async leak({ id: grant }) {
      const asked = { args: { supplier: 's-1' }, grant, context: `context-${++contexts}` };
      await Promise.all([call({ ...asked, tool: 'peek' }), wait(10).then(() => call({ ...asked, tool: 'notify' }))]);
    },
    delegate: async (grant) => operator.share(await childOf(grant)),
    /** An agent that lacks a supplier gives it to its own sub-agent. */
    async widen(grant) {
      const narrow = await childOf(grant, ['s-1']);
      const wide = narrow && (await childOf(narrow, ['s-1', 's-2']));
      if (narrow) await call(agent.fresh(wide ?? narrow, 's-2'));
    },
    revoke: async (grant) =>
      underLoad((await childOf(grant)) ?? grant, (target, afterwards) => operator.revoke(target).then(afterwards)),
    interrupt: (grant) =>
      underLoad(grant, (target, meanwhile) => operator.interrupt(target, random.pick(['suspend', 'block']), meanwhile)),
    /** A grant that is seldom used, so that what a process remembers of it grows old. */
    async renew(parent) {
      const grant = await childOf(parent);
      if (!grant) return operator.renew(parent.chain[0], { for: '2h', shorten: true });
      const use = () => thrice(() => call(agent.fresh(grant, 's-1')));
      const before = world.database.commits.length;
      if (!(await operator.renew(grant))) return;
      await use();
      world.faults.tempt('failover', before);
      await insist(() => operator.revoke(grant));
      await insist(async () => (await use()).every((outcome) => outcome?.status === 'denied'));
    },
    reconcile: () => operator.reconcile({ share: 0.7, carelessness: 0.05 }),
    async changePolicy() {
      await wait(4);
      world.setPolicy(random.pick(['strict', 'missing']));
      await wait(20);
      world.setPolicy('usual');
    },
    fold: () => client.command('fold', ({ tenant }) => tenant.fold()),
  };

  // Each world makes some moves seldom and others often.
  const mix = Object.fromEntries(
    Object.entries(MIX).map(([name, weight]) => [name, weight * random.pick([0.25, 1, 1, 2])]),
  );
  const unusual = Object.values(mix).reduce((sum, weight) => sum + weight) / 1000;
  return async () => {
    const grant = operator.grant();
    if (!grant) return wait(20);
    if (random.chance(unusual)) return moves[random.weighted(mix)](grant);
    const code = (await call(agent.fresh(grant)))?.reasonCodes?.[0];
    if (code === 'GRANT_EXPIRED' && random.chance(0.2)) await wait(200).then(() => call(agent.fresh(grant)));
    if (code && WORN_OUT.test(code) && random.chance(0.2)) operator.retire(grant);
  };
}
