/** MCP clients behind a balancer that knows nothing of sessions. */
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { expect, test } from 'vitest';
import { balancer } from '../support/balancer.js';
import { rootGrant } from '../support/project.js';
import { credentials, serve, serveProcess } from '../support/served.js';
import { build } from './servers/older.js';
import { eventually, invoice, PAY, scriptedBank, statusOf } from './support.js';
import { begin, messagesOf, NEWER, OLDER, olderOnHttp, post, webClient } from './web.js';

async function behindBalancer(starts, { config, ...setting } = {}) {
  const { url, targets } = await balancer();
  const site = await scriptedBank({ ...setting, config: { ...config, serve: { url, drain: '1s' } } });
  const replicas = await Promise.all(starts.map((start) => start(site)));
  targets.push(...replicas.map((each) => each.url));
  const { token } = await credentials(site);
  const at = async (grant = 'root', fields = {}) => ({
    url: `${url}/mcp/bank`,
    token: await token(grant, 'bank', fields),
  });
  return { ...site, replicas, targets, at };
}

test('clients of both generations go on after their replica is killed, and nothing runs twice', async () => {
  const site = await behindBalancer([serveProcess, serve]);
  const [doomed, survivor] = site.replicas;
  site.targets.pop();
  const clients = [await webClient(OLDER, await site.at()), await webClient(NEWER, await site.at())];
  const pay = (index, name, fields) =>
    clients[index].callTool({ name: 'pay', arguments: invoice(`${name}-${index}`, fields) });
  const each = async (name) => (await Promise.all([0, 1].map((index) => pay(index, name)))).map(statusOf);
  const lost = Promise.allSettled([0, 1].map((index) => pay(index, 'lost', { mode: 'hang' })));
  await eventually(() => expect(site.calls()).toHaveLength(2));
  site.targets.push(survivor.url);

  doomed.child.kill('SIGKILL');
  await doomed.exited;
  expect((await lost).map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  expect(await each('next')).toEqual(['done', 'done']);
  expect(await each('lost')).toEqual(['duplicate', 'duplicate']);
  expect(
    site
      .calls()
      .map((args) => args.invoice)
      .sort(),
  ).toEqual(['lost-0', 'lost-1', 'next-0', 'next-1']);
  expect(await site.procura.holds.list()).toHaveLength(2);
});

test('on every replica a session is its own caller’s, takes a cancellation, and ends for good', async () => {
  const site = await behindBalancer([serve, serve]);
  await site.procura.grants.issue(rootGrant({ authority_id: 'other' }));
  const mine = await begin(await site.at());
  const ping = async (endpoint) => (await post(endpoint, { id: 'ping', method: 'ping' })).status;
  const onBoth = async (endpoint) => [await ping(endpoint), await ping(endpoint)];
  const [body, signature] = mine.session.split('.');
  const strangers = [
    { ...mine, ...(await site.at('other')) },
    { ...mine, ...(await site.at('root', { context: 'another' })) },
    { ...mine, session: `${body}A.${signature}` },
    { ...mine, session: body },
  ];
  for (const stranger of strangers) expect(await onBoth(stranger)).toEqual([404, 404]);
  expect(await onBoth(mine)).toEqual([200, 200]);
  expect(site.received('initialize')).toHaveLength(2);

  const hanging = messagesOf(
    post(mine, { id: 7, method: 'tools/call', params: { name: 'echo', arguments: { mode: 'hang' } } }),
  );
  await eventually(() => expect(site.calls()).toHaveLength(1));
  expect(site.received('notifications/initialized')).toHaveLength(2);
  await post(mine, { method: 'notifications/cancelled', params: { requestId: 7 } });
  expect(await hanging).toEqual([]);
  await eventually(() => expect(site.received('notifications/cancelled')).toHaveLength(1));

  expect((await post(mine, undefined, { method: 'DELETE' })).status).toBe(200);
  expect(await onBoth(mine)).toEqual([404, 404]);
});

test.for([OLDER, NEWER])(
  'the answer of a %s client reaches the call that asked, whichever replica it is sent to',
  async (version) => {
    const paid = [];
    const bank = await olderOnHttp(() => build((args) => paid.push(args.invoice)));
    const tools = { pay: { ...PAY, resources: undefined, once: ['invoice'] } };
    const site = await behindBalancer([serve, serve], { config: { services: { bank: { url: bank.url, tools } } } });
    const answer = ({ params }) => ({ action: 'accept', content: { sure: params.message.includes('yes') } });
    const client = await webClient(version, await site.at(), {
      capabilities: { elicitation: { form: {} } },
      prepare: (each) => each.setRequestHandler(version === OLDER ? ElicitRequestSchema : 'elicitation/create', answer),
    });
    const pay = async (name) =>
      (await client.callTool({ name: 'pay', arguments: { invoice: name, amount: '1' } })).content[0].text;
    expect(await Promise.all(['yes-1', 'no-2'].map(pay))).toEqual(['paid', 'declined']);
    expect(await pay('yes-3')).toBe('paid');
    expect(paid).toEqual(['yes-1', 'yes-3']);
    expect(await site.procura.holds.list()).toEqual([]);
  },
);
