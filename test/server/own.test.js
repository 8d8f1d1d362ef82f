import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/gateways/client/connect.ts';
import { NEWER, OLDER, post, webClient } from '../mcp/web.js';
import { DELEGABLE, guarded, refusalOf } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

const rules = [
  {
    name: 'secret-rule',
    when: 'money.currency == "EUR" && money.amount > 50',
    effect: 'approval_required',
    approval: { standing: true },
  },
];
const MONTH = { per: 'month', time_zone: 'Europe/Berlin' };

/** root has the children lead and sibling, and lead has helper, which has runner. */
async function tree() {
  const limits = {
    calls: 20,
    budgets: [{ amount: '500.00', currency: 'EUR', ...MONTH, rates: { USD: '0.9' } }],
    quotas: [{ amount: 10, unit: 'calls', per: '1h' }],
  };
  const bank = await guarded({ rules, grant: { limits, ...DELEGABLE } });
  const { grants } = bank.procura;
  const child = (parent, id, max_depth, limits) =>
    grants.delegate(parent, {
      authority_id: id,
      actor: `subagent:${id}`,
      limits,
      delegation: { redelegation: max_depth > 0, max_depth },
    });
  await child('root', 'lead', 2, { budgets: [{ amount: '470.00', currency: 'EUR' }] });
  await child('root', 'sibling', 0);
  await child('lead', 'helper', 1);
  await child('helper', 'runner', 0);
  await grants.issue(rootGrant({ authority_id: 'other', principal: 'human:other' }));
  return bank;
}

async function endpoint({ site }, grant) {
  return { url: (await serve(site)).url, token: await (await credentials(site)).token(grant, 'bank') };
}

const overMcp = (version) => async (bank, grant) => {
  const { url, token } = await endpoint(bank, grant);
  const client = await webClient(version, { url: `${url}/mcp/bank/own`, token });
  expect((await client.listTools()).tools).toHaveLength(3);
  async function call(name, args) {
    const { isError, content, structuredContent } = await client.callTool({ name, arguments: args });
    if (isError) throw new Error(content[0].text);
    return structuredContent;
  }
  return {
    budget: () => call('get_budget'),
    waitForApproval: (approvalId) => call('wait_for_approval', { approvalId }),
    revoke: (grant, options) => call('revoke_grant', { grant, ...options }),
  };
};

const WAYS = {
  library: ({ procura }, grant) => procura.own({ grant }),
  async connect(bank, grant) {
    const { url, token } = await endpoint(bank, grant);
    const remote = await connect(url, { token });
    onTestFinished(() => remote.close());
    return remote.own();
  },
  [`MCP ${OLDER}`]: overMcp(OLDER),
  [`MCP ${NEWER}`]: overMcp(NEWER),
};

test.for(Object.keys(WAYS))('%s: an agent reads, waits and revokes, and learns nothing of others', async (way) => {
  const bank = await tree();
  const { procura, pay } = bank;
  const own = await WAYS[way](bank, 'lead');
  expect(await own.budget()).toEqual({
    budgets: [{ currency: 'EUR', remaining: '470.00' }],
    quotas: [{ unit: 'calls', remaining: '10' }],
  });
  await pay({ amount: '45.00', currency: 'USD' }, { grant: 'sibling' });
  const [{ budgets, quotas }] = await procura.grants.usage('root');
  expect(await own.budget()).toEqual({
    budgets: [{ currency: 'EUR', remaining: '459.50', refillsAt: budgets[0].refillsAt }],
    quotas: [{ unit: 'calls', remaining: '9', refillsAt: quotas[0].refillsAt }],
  });

  const ask = async (grant, amount) => (await pay({ amount }, { grant })).approvalId;
  const [first, second, siblings] = [
    await ask('lead', '60.00'),
    await ask('lead', '70.00'),
    await ask('sibling', '60.00'),
  ];
  const waits = Promise.all([first, second].map((id) => own.waitForApproval(id)));
  await procura.approvals.approve(first, { by: 'human:controller', note: 'for the record' });
  await procura.approvals.reject(second, { by: 'human:controller', note: 'too much' });
  expect(await waits).toEqual([
    { approvalId: first, status: 'approved' },
    { approvalId: second, status: 'rejected', note: 'too much' },
  ]);

  const told = async (asked) => (({ message, reasonCodes }) => ({ message, reasonCodes }))(await refusalOf(asked));
  expect(await told(own.waitForApproval(siblings))).toEqual(await told(own.waitForApproval('ap-none')));
  for (const id of ['root', 'lead', 'sibling', 'other'])
    expect(await told(own.revoke(id))).toEqual(await told(own.revoke('none')));
  expect((await own.revoke('runner')).grants).toEqual(['runner']);
  expect((await own.revoke('helper', { reason: 'done' })).grants).toEqual(['helper', 'runner']);
  expect((await records(procura)).filter(({ type }) => type === 'grant.revoked')).toMatchObject([
    { grant: 'runner', by: 'subagent:lead', as: 'actor' },
    { grant: 'helper', by: 'subagent:lead', as: 'actor', reason: 'done' },
  ]);

  await procura.grants.suspend('root');
  for (const refused of [() => own.budget(), () => own.revoke('helper'), () => own.waitForApproval(first)])
    expect((await told(refused())).message).toMatch(/the grant is not in force$/);
});

test('what is left in another currency is just what can be paid, and a wait ends when it should', async () => {
  const bank = await tree();
  const { procura, pay } = bank;
  const own = await WAYS.connect(bank, 'sibling');
  await pay({ amount: '0.01', currency: 'USD' });
  const [, { currency, remaining }] = (await own.budget()).budgets;
  expect([currency, remaining]).toEqual(['USD', '555.54']);
  const effectOf = async (amount) =>
    (await procura.explain('bank/pay', { supplier: 's', invoice: 'i', amount, currency }, { grant: 'sibling' })).effect;
  expect([await effectOf('555.54'), await effectOf('555.55')]).toEqual(['allow', 'deny']);
  expect(await procura.own({ grant: 'other' }).budget()).toEqual({ quotas: [] });
  await expect(procura.own({ grant: 'other', actor: 'agent:else' }).budget()).rejects.toThrow(/another agent/);

  const ask = async (amount) => (await pay({ amount }, { grant: 'sibling' })).approvalId;
  const [small, large, larger] = [await ask('60.00'), await ask('70.00'), await ask('80.00')];
  expect((await own.waitForApproval(small, { timeoutMs: 20 })).status).toBe('pending');
  expect((await own.waitForApproval(small, { signal: AbortSignal.timeout(20) })).status).toBe('pending');
  await procura.approvals.approve(large, { standing: { for: '1h' } });
  expect((await own.waitForApproval(small)).status).toBe('approved');
  const waiting = procura.own({ grant: 'sibling' }).waitForApproval(larger);
  expect((await own.waitForApproval(larger, { timeoutMs: 0 })).status).toBe('pending');
  await procura.grants.revoke('sibling');
  expect((await waiting).status).toBe('cancelled');
});

test("the tools need a token for their service, and an operator's key is no agent", async () => {
  const bank = await tree();
  const { url, token } = await endpoint(bank, 'lead');
  const key = await (await credentials(bank.site)).operatorKey('human:op');
  const status = async (path, token) => (await post({ url: url + path, token }, { id: 1, method: 'ping' })).status;
  expect(await status('/mcp/bank/own', token)).toBe(200);
  expect(await status('/mcp/mail/own', token)).toBe(401);
  expect(await status('/mcp/bank/own', key)).toBe(401);
  expect(await status('/v1/own/grants/helper/revoke', key)).toBe(401);
});
