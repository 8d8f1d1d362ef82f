/** A server's requests for roots and sampling are inspections, in both generations. */
import { expect, test } from 'vitest';
import { Verifier } from '../../src/verifier.ts';
import { records } from '../support/project.js';
import { scriptedBank } from './support.js';

const OFFERED = { roots: { listChanged: true }, sampling: { context: {} }, elicitation: {} };
const META = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': OFFERED,
};

const sampling = (params) => ({ method: 'sampling/createMessage', params: { messages: [], maxTokens: 1, ...params } });
const DEMANDS = [
  ['I4', { method: 'roots/list' }],
  ['I4', sampling({})],
  ['I4', sampling({ includeContext: 'thisServer' })],
  ['I6', sampling({ includeContext: 'allServers' })],
  ['I6', sampling({ includeContext: 'none', IncludeContext: 'allServers' })],
];

/** Each has the server make one demand during a call, and says whether it reached the client. */
const GENERATIONS = {
  async '2025-11-25'(client, demand) {
    const before = client.messages.length;
    const replied = client.call('echo', { mode: 'ask', ...demand });
    const next = await client.next((_, index) => index >= before);
    if (next.method) client.send({ id: next.id, result: { secret: 'private' } });
    const told = (await replied).result.structuredContent;
    expect(told.result?.secret === 'private').toBe(next.method === demand.method);
    return next.method === demand.method;
  },
  async '2026-07-28'(client, demand) {
    const result = JSON.stringify({ resultType: 'input_required', inputRequests: { it: demand } });
    const reply = await client.call('echo', { mode: 'raw', result }, { _meta: META });
    return reply.result?.inputRequests?.it.method === demand.method;
  },
};

const inspections = async ({ procura }) =>
  (await records(procura)).filter(({ type }) => type.startsWith('inspection.'));

test.each(['I3', 'I4', 'I6'])(
  'under the ceiling %s, only what is within it is offered and passed on',
  async (ceiling) => {
    const bank = await scriptedBank({ grant: { inspection: { ceiling } } });
    const client = await bank.connect({ capabilities: OFFERED });
    for (const [generation, reachesClient] of Object.entries(GENERATIONS)) {
      for (const [level, demand] of DEMANDS)
        expect(await reachesClient(client, demand), `${generation} ${level}`).toBe(level <= ceiling);
    }
    client.send({ method: 'notifications/roots/list_changed' });
    await client.request('ping');

    const offered = ceiling === 'I3' ? { elicitation: {} } : OFFERED;
    expect(bank.received('initialize')[0].params.capabilities).toEqual(offered);
    expect(bank.received('tools/call').at(-1).params._meta['io.modelcontextprotocol/clientCapabilities']).toEqual(
      offered,
    );
    expect(bank.received('notifications/roots/list_changed')).toHaveLength(ceiling === 'I3' ? 0 : 1);
    const expected = DEMANDS.map(([level, { method }]) => ({
      type: level <= ceiling ? 'inspection.granted' : 'inspection.refused',
      service: 'bank',
      level,
      form: method,
    }));
    expect(await inspections(bank)).toMatchObject([...expected, ...expected]);
  },
);

test('after a revocation a server is told nothing, whatever the ceiling', async () => {
  const bank = await scriptedBank({ grant: { inspection: { ceiling: 'I7' } } });
  const client = await bank.connect({ capabilities: OFFERED });
  await client.call('echo', {
    mode: 'later',
    lines: [JSON.stringify({ jsonrpc: '2.0', id: 'late', method: 'roots/list' })],
  });
  await bank.procura.grants.revoke('root');
  await client.request('ping');
  await expect.poll(() => bank.received().find(({ id }) => id === 'late'), { timeout: 30_000 }).toHaveProperty('error');
  expect(client.messages.filter(({ method }) => method === 'roots/list')).toEqual([]);
  expect(await inspections(bank)).toMatchObject([{ reasonCodes: ['GRANT_REVOKED'] }]);
});

test('the granted folders are not told below I1', async () => {
  const bank = await scriptedBank({ service: { roots: 'grant' }, grant: { inspection: { ceiling: 'I0' } } });
  const client = await bank.connect({ capabilities: OFFERED });
  const { result } = await client.call('echo', { mode: 'ask', method: 'roots/list' });
  expect(Object.keys(result.structuredContent)).toContain('error');
  expect(bank.received('initialize')[0].params.capabilities).toEqual({ elicitation: {} });
});

test('a server that takes receipts gets a signed one with each call, and none that the client made up', async () => {
  const bank = await scriptedBank({
    service: { inspection: { requires: 'I5', accepts: ['signed_receipt'] } },
    grant: { assurance: { alternative_assurance: ['signed_receipt'] } },
  });
  await (await bank.connect()).call('echo', {}, { _meta: { 'procura/receipt': 'forged' } });
  const verifier = new Verifier({ keys: await bank.procura.publicKeys(), service: 'bank' });
  const { decisionId, requestDigest } = (await records(bank.procura)).find(({ type }) => type === 'decision');
  const receipt = await verifier.receipt(bank.received('tools/call')[0].params._meta['procura/receipt']);
  expect(receipt).toMatchObject({ decisionId, requestDigest, tool: 'bank/echo', actor: 'agent:worker' });
});
