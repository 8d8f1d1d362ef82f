import { setTimeout as sleep } from 'node:timers/promises';
import { Agent } from './agent.js';
import { BACK_OFF_MS, Client } from './client.js';
import { AUDITED } from './deployment.js';
import { Operator } from './operator.js';

const CLIENTS_PER_TENANT = 48;

const MIX = {
  call: 625,
  repeat: 110,
  lookalike: 50,
  race: 50,
  approve: 50,
  delegate: 65,
  revoke: 13,
  suspend: 10,
  block: 7,
  reconcile: 20,
};

/** Everyone who works in one tenant. */
export function peopleOf(tenant, world, random) {
  const client = new Client(tenant, world, random);
  return { client, operator: new Operator(client, world.tool, random), agent: new Agent(random), random };
}

/** What a client of one tenant can do next. */
function movesOf({ client, operator, agent, random }) {
  const call = (params) => client.ask('call', params);
  const thrice = (make) => Promise.all([make(), make(), make()]);

  /** Stops a grant while calls under a child of it wait for their obligation, and calls again once it is stopped. */
  async function stopUnderLoad(grant, stop) {
    const child = (await operator.delegate(grant)) ?? grant;
    const waiting = thrice(() => call(agent.fresh(child, AUDITED)));
    await sleep(random.between(0, 30));
    await stop(random.chance(0.25) ? grant : child);
    await Promise.all([waiting, thrice(() => call(agent.fresh(child)))]);
  }

  /** Makes a call, and again once a person has answered it. Resolves to that answer. */
  async function callAndAsk(params) {
    const { value } = await call(params);
    if (value?.status !== 'approval_required') return undefined;
    const verdict = await operator.answer(value.approvalId);
    if (random.chance(0.2)) await client.ask('grants.renew', [params.grant]);
    await thrice(() => call(params));
    return verdict;
  }

  const moves = {
    call: (grant) => call(agent.fresh(grant)),
    repeat: (grant) => call(agent.repeat(grant)),
    lookalike: (grant) => callAndAsk(agent.lookalike(grant)),
    race(grant) {
      const params = agent.fresh(grant);
      const isDisguised = random.chance(0.3);
      return thrice(() => call(isDisguised ? agent.lookalike(grant, params) : params));
    },
    async approve(grant) {
      const params = agent.large(grant);
      if ((await callAndAsk(params)) === 'reject') await callAndAsk(agent.lookalike(grant, params));
    },
    delegate: (grant) => operator.delegate(grant),
    revoke: (grant) => stopUnderLoad(grant, (target) => operator.revoke(target)),
    suspend: (grant) => stopUnderLoad(grant, (target) => operator.suspend(target)),
    block: (grant) => stopUnderLoad(grant, (target) => operator.block(target)),
    reconcile: () => operator.reconcile(),
  };
  return async () => {
    const grant = await operator.grant();
    await (grant ? moves[random.weighted(MIX)](grant) : sleep(BACK_OFF_MS));
  };
}

/** Keeps all clients at work until `isEnough()`, and resolves when each has its last answer. */
export async function runWorkload({ people }, isEnough) {
  const clients = Object.values(people).flatMap((each) => {
    const move = movesOf(each);
    return Array.from({ length: CLIENTS_PER_TENANT }, async () => {
      while (!isEnough()) await move();
    });
  });
  await Promise.all(clients);
}
