/** MCP 2026-07-28, with the official client and server. */
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { project, records, rootGrant } from '../support/project.js';
import { eventually, gateway, linesOf, SERVERS, sdkClient, serviceOf, statusOf } from './support.js';

async function modern(service) {
  const pay = { verbs: ['transact'], money: { amount: 'amount', currency: { const: 'EUR' } }, once: ['invoice'] };
  const tools = {
    pay,
    ...Object.fromEntries(['add', 'roots', 'sample', 'touch'].map((name) => [name, { verbs: ['read'] }])),
  };
  const site = project({
    'procura.yaml': { policy: { default: 'allow' }, services: { bank: serviceOf('modern', { tools, ...service }) } },
    'work/a.txt': '',
  });
  const procura = await site.open();
  await procura.grants.issue(
    rootGrant({
      resources: ['mcp://bank/**', 'notes://open/**', `${pathToFileURL(site.path('work'))}/**`],
      aars_actions: ['read', 'transact', 'subscribe'],
      limits: { budgets: [{ amount: '100', currency: 'EUR' }] },
    }),
  );
  async function connect(args = gateway('bank')) {
    const peer = { asked: [], updated: [], whileAsked: () => {} };
    const answers = {
      'elicitation/create': { action: 'accept', content: { sure: true } },
      'roots/list': { roots: [{ uri: 'file:///private' }] },
      'sampling/createMessage': { role: 'assistant', model: 'm', content: { type: 'text', text: 'private' } },
    };
    const prepare = (client) => {
      client.setNotificationHandler('notifications/resources/updated', ({ params }) => peer.updated.push(params.uri));
      for (const [method, answer] of Object.entries(answers)) {
        client.setRequestHandler(method, async () => {
          peer.asked.push(method);
          await peer.whileAsked();
          return answer;
        });
      }
    };
    const capabilities = { elicitation: { form: {} }, roots: {}, sampling: {} };
    const client = await sdkClient('2026-07-28', site, args, { capabilities, prepare });
    return Object.assign(peer, { client, call: (name, args = {}) => client.callTool({ name, arguments: args }) });
  }
  return { ...site, procura, connect, effects: () => linesOf(site.path('effects.jsonl')) };
}

test('a guarded server answers as a direct one does, but learns no roots and cannot sample', async () => {
  const site = await modern();
  const [direct, guarded] = await Promise.all([site.connect([SERVERS.modern]), site.connect()]);
  const converse = async ({ client, call }) => [
    client.getInstructions(),
    await call('add', { a: 1, b: 2 }),
    await client.listTools(),
    await client.readResource({ uri: 'notes://open/a' }),
    await call('pay', { invoice: 'i-1', amount: '10' }),
  ];
  expect(await converse(guarded)).toEqual(await converse(direct));
  expect(statusOf(await guarded.call('add', { a: 'one' }))).toBe('invalid');

  for (const name of ['roots', 'sample']) {
    expect((await direct.call(name)).content[0].text).toContain('private');
    expect(statusOf(await guarded.call(name).catch((error) => ({ error })))).toBe('failed');
  }
  expect(guarded.asked).toEqual(['elicitation/create']);
});

test('the rounds of a call share one reservation, and a revocation between them stops it', async () => {
  const site = await modern({ roots: 'grant' });
  const peer = await site.connect();
  const { roots } = JSON.parse((await peer.call('roots')).content[0].text);
  expect(roots).toEqual([{ uri: pathToFileURL(site.path('work')).href }]);
  expect(peer.asked).toEqual([]);

  expect(statusOf(await peer.call('pay', { invoice: 'i-1', amount: '60' }))).toBe('done');
  const payments = (await records(site.procura)).filter(({ type, tool }) => type === 'decision' && tool === 'bank/pay');
  expect(payments).toHaveLength(1);
  expect((await site.procura.grants.usage('root'))[0].budgets).toMatchObject([{ spent: '60.00', held: '0.00' }]);
  expect(statusOf(await peer.call('pay', { invoice: 'i-1', amount: '1' }))).toBe('duplicate');

  peer.whileAsked = () => site.procura.grants.revoke('root');
  expect(statusOf(await peer.call('pay', { invoice: 'i-2', amount: '1' }))).toBe('outcome_unknown');
  expect(site.effects()).toEqual(['{"invoice":"i-1","amount":"60"}']);
});

test('a subscription is held to the grant, and check reads a server of this generation', async () => {
  const site = await modern();
  const { client, call, updated } = await site.connect();
  const listen = (...resourceSubscriptions) => client.listen({ resourceSubscriptions });
  await expect(listen('notes://open/a', 'notes://closed/b')).rejects.toThrow(/denied/);
  const subscription = await listen('notes://open/a');
  expect(subscription.honoredFilter).toEqual({ resourceSubscriptions: ['notes://open/a'] });
  await call('touch');
  await eventually(() => expect(updated).toEqual(['notes://open/a']));
  await subscription.close();
  expect((await client.listResources()).resources.map(({ uri }) => uri)).toEqual(['notes://open/a']);
  expect((await site.cli(['check'])).code).toBe(0);
});
