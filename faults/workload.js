import { setTimeout as sleep } from 'node:timers/promises';
import { Agent } from './agent.js';
import { AUDITED, TENANTS } from './deployment.js';
import { Operator } from './operator.js';

const CLIENTS_PER_TENANT = 48;
/** Without it an outage would use up the calls, and prove little. */
const BACK_OFF_MS = 50;

const MIX = { call: 680, repeat: 110, race: 50, approve: 50, delegate: 65, revoke: 15, suspend: 10, reconcile: 20 };

/** What a client of one tenant can do next. Each request goes to any process that is serving. */
function movesOf(tenant, { history, replicas, tool }, random) {
  async function ask(method, params) {
    const serving = replicas.filter(({ isServing }) => isServing);
    const operation = await history.perform(random.pick(serving) ?? replicas[0], { tenant, method, params });
    if (operation.lost || operation.value?.status === 'unavailable') await sleep(BACK_OFF_MS);
    return operation;
  }
  const operator = new Operator(ask, tool, random);
  const agent = new Agent(random);
  const call = (params) => ask('call', params);
  const thrice = (make) => Promise.all([make(), make(), make()]);

  /** Stops a grant while calls under a child of it wait for their obligation, and calls again once it is stopped. */
  async function stopUnderLoad(grant, stop) {
    const child = (await operator.delegate(grant)) ?? grant;
    const waiting = thrice(() => call(agent.fresh(child, AUDITED)));
    await sleep(random.between(0, 30));
    await stop(random.chance(0.25) ? grant : child);
    await Promise.all([waiting, thrice(() => call(agent.fresh(child)))]);
  }

  const moves = {
    call: (grant) => call(agent.fresh(grant)),
    repeat: (grant) => call(agent.repeat(grant)),
    race(grant) {
      const params = agent.fresh(grant);
      return thrice(() => call(params));
    },
    async approve(grant) {
      const params = agent.large(grant);
      const { value } = await call(params);
      if (value?.status !== 'approval_required') return;
      await operator.answer(value.approvalId);
      await thrice(() => call(params));
    },
    delegate: (grant) => operator.delegate(grant),
    revoke: (grant) => stopUnderLoad(grant, (target) => operator.revoke(target)),
    suspend: (grant) => stopUnderLoad(grant, (target) => operator.suspend(target)),
    reconcile: () => operator.reconcile(),
  };
  return async () => {
    const grant = await operator.grant();
    await (grant ? moves[random.weighted(MIX)](grant) : sleep(BACK_OFF_MS));
  };
}

/** Keeps all clients at work until `isEnough()`, and resolves when each has its last answer. */
export async function runWorkload(world, randomFor, isEnough) {
  const clients = TENANTS.flatMap((tenant) => {
    const move = movesOf(tenant, world, randomFor(tenant));
    return Array.from({ length: CLIENTS_PER_TENANT }, async () => {
      while (!isEnough()) await move();
    });
  });
  await Promise.all(clients);
}
