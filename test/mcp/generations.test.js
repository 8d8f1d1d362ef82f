/** Official clients and servers of both generations, in every pairing. */
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as types from '@modelcontextprotocol/sdk/types.js';
import { expect, test } from 'vitest';
import { project, ROOT, records, rootGrant } from '../support/project.js';
import * as newer from './servers/newer.js';
import * as older from './servers/older.js';
import { eventually, gateway, linesOf, SERVERS, sdkClient, serviceOf, statusOf } from './support.js';
import { NEWER, newerOnHttp, OLDER, olderOnHttp, served, webClient } from './web.js';

const NOTE = 'notes://open/a';
const READ = { verbs: ['read'] };
const PAY = { verbs: ['transact'], money: { amount: 'amount', currency: { const: 'EUR' } }, once: ['invoice'] };
const SCHEMAS = {
  'elicitation/create': types.ElicitRequestSchema,
  'notifications/message': types.LoggingMessageNotificationSchema,
  'notifications/resources/updated': types.ResourceUpdatedNotificationSchema,
  'notifications/tools/list_changed': types.ToolListChangedNotificationSchema,
};

async function bank(generation, transport) {
  const site = project({ 'work/a.txt': '' });
  const effect = (args) => appendFileSync(site.path('effects.jsonl'), `${JSON.stringify(args)}\n`);
  const onHttp = () =>
    generation === NEWER
      ? newerOnHttp((notify) => newer.build(effect, notify))
      : olderOnHttp(() => older.build(effect));
  const web = transport === 'http' ? await onHttp() : undefined;
  const args = [join(ROOT, 'test/mcp/servers/stdio.js'), generation === NEWER ? 'newer' : 'older'];
  const way = web ? { url: web.url, headers: { 'x-api-key': 'upstream' } } : { command: process.execPath, args };
  const tools = { pay: PAY, count: READ, touch: READ, roots: READ };
  site.write('procura.yaml', { policy: { default: 'allow' }, services: { bank: { ...way, tools, roots: 'grant' } } });
  const procura = await site.open();
  const work = pathToFileURL(site.path('work')).href;
  await procura.grants.issue(
    rootGrant({
      resources: ['mcp://bank/**', 'notes://open/**', `${work}/**`],
      aars_actions: ['read', 'transact', 'subscribe'],
      limits: { budgets: [{ amount: '100', currency: 'EUR' }] },
    }),
  );
  return { ...site, procura, web, work, effects: () => linesOf(site.path('effects.jsonl')) };
}

/** Uses all that the generations say differently. `connect` makes the client. */
async function converse(site, version, connect) {
  const heard = [];
  let whileAsked = () => {};
  const named = (method) => (version === NEWER ? method : SCHEMAS[method]);
  const prepare = (client) => {
    client.setRequestHandler(named('elicitation/create'), async () => {
      await whileAsked();
      return { action: 'accept', content: { sure: true } };
    });
    for (const method of Object.keys(SCHEMAS).slice(1))
      client.setNotificationHandler(
        named(method),
        ({ params }) => void heard.push(params?.uri ?? params?.data ?? method),
      );
  };
  const client = await connect({ capabilities: { elicitation: { form: {} } }, prepare });
  const call = (name, args = {}, options = undefined, _meta = undefined) =>
    client.callTool({ name, arguments: args, _meta }, ...(version === NEWER ? [options] : [undefined, options]));

  expect([client.getServerVersion().name, client.getInstructions()]).toEqual(['peer', 'Pay with care.']);
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(['pay', 'count', 'roots', 'touch']);
  expect((await client.readResource({ uri: NOTE })).contents[0].text).toBe('note');
  expect((await call('roots')).content[0].text).toBe(site.work);

  if (version === OLDER) await Promise.all([client.ping(), client.setLoggingLevel('warning')]);
  const level = version === NEWER ? { 'io.modelcontextprotocol/logLevel': 'warning' } : undefined;
  const progress = await eventually(async () => {
    const steps = [];
    await call('count', { to: 7 }, { onprogress: (step) => steps.push(step.progress) }, level);
    expect(steps).not.toEqual([]);
    return steps;
  });
  expect([progress, [...new Set(heard.splice(0))]]).toEqual([[7], ['loud']]);

  await (version === NEWER
    ? client.listen({ resourceSubscriptions: [NOTE], toolsListChanged: true })
    : client.subscribeResource({ uri: NOTE }));
  await call('touch');
  await eventually(() => expect(heard.toSorted()).toEqual([NOTE, 'notifications/tools/list_changed']));

  // The client has dropped its list, from which it learns which arguments go into headers.
  await client.listTools();
  const pay = (invoice) => call('pay', { invoice, amount: '10' }).then(statusOf);
  expect(await Promise.all([pay('i-1'), pay('é 2')])).toEqual(['done', 'done']);
  expect(await pay('i-1')).toBe('duplicate');
  const decisions = (await records(site.procura)).filter(
    ({ type, tool }) => type === 'decision' && tool === 'bank/pay',
  );
  expect(decisions).toHaveLength(3);
  expect((await site.procura.grants.usage('root'))[0].budgets).toMatchObject([{ spent: '20.00', held: '0.00' }]);
  expect(site.effects()).toHaveLength(2);
  return (hook) => {
    whileAsked = hook;
    return pay('i-3');
  };
}

const PAIRINGS = [OLDER, NEWER].flatMap((client) =>
  [OLDER, NEWER].flatMap((server) => ['stdio', 'http'].map((transport) => [client, server, transport])),
);

test.for(PAIRINGS)('a %s client uses a %s server on %s', async ([version, generation, transport]) => {
  const site = await served(await bank(generation, transport));
  const endpoint = await site.at();
  const payAgain = await converse(site, version, (options) => webClient(version, endpoint, options));
  // Where a call has rounds, a revocation between them stops it.
  if (version === NEWER || generation === NEWER) {
    expect(await payAgain(() => site.procura.grants.revoke('root'))).toBe('outcome_unknown');
    expect(site.effects()).toHaveLength(2);
  }
  for (const headers of site.web?.seen ?? []) {
    expect(headers['x-api-key']).toBe('upstream');
    expect(JSON.stringify(headers)).not.toContain(endpoint.token);
  }
});

test.for([
  [OLDER, NEWER, 'http'],
  [NEWER, OLDER, 'http'],
])('through procura mcp, a %s client uses a %s server on %s, and check reads it', async ([version, ...server]) => {
  const site = await bank(...server);
  await converse(site, version, (options) => sdkClient(version, site, gateway('bank'), options));
  const { code, stdout } = await site.cli(['check']);
  expect(code, stdout).toBe(0);
});

test('both official clients call the reference servers', async () => {
  const files = project({ 'work/a.txt': 'open', 'work/b.txt': 'closed' });
  const readFile = { verbs: ['read'], resources: [{ path: 'path' }] };
  const services = {
    files: serviceOf('filesystem', {
      args: [SERVERS.filesystem, files.path('work')],
      tools: { read_text_file: readFile },
    }),
    demo: serviceOf('everything', { tools: { echo: READ } }),
  };
  files.write('procura.yaml', { policy: { default: 'allow' }, services });
  const resources = ['mcp://demo/**', pathToFileURL(files.path('work/a.txt')).href];
  await (await files.open()).grants.issue(rootGrant({ resources }));
  const site = await served(files);
  for (const version of [OLDER, NEWER]) {
    const [disk, demo] = await Promise.all(
      ['files', 'demo'].map(async (name) => webClient(version, await site.at(name))),
    );
    const read = (name) => disk.callTool({ name: 'read_text_file', arguments: { path: files.path('work', name) } });
    expect((await read('a.txt')).content[0].text).toBe('open');
    expect(statusOf(await read('b.txt'))).toBe('denied');
    expect((await demo.listTools()).tools.map(({ name }) => name)).toEqual(['echo']);
    expect((await demo.callTool({ name: 'echo', arguments: { message: 'hi' } })).content[0].text).toContain('hi');
  }
});

test.for([
  [OLDER, 'modern', 'sample', {}],
  [NEWER, 'everything', 'trigger-sampling-request', { prompt: 'hi' }],
])('a %s client is sampled by the other generation only within its ceiling', async ([version, server, name, args]) => {
  const services = { bank: serviceOf(server, { tools: { [name]: READ } }) };
  const files = project({ 'procura.yaml': { policy: { default: 'allow' }, services } });
  const { grants } = await files.open();
  await grants.issue(rootGrant());
  await grants.issue(rootGrant({ authority_id: 'open', inspection: { ceiling: 'I6' } }));
  const site = await served(files);
  const prepare = (client) =>
    client.setRequestHandler(version === NEWER ? 'sampling/createMessage' : types.CreateMessageRequestSchema, () => ({
      role: 'assistant',
      model: 'm',
      content: { type: 'text', text: 'a thought' },
    }));
  const under = async (grant) => {
    const client = await webClient(version, await site.at('bank', grant), { capabilities: { sampling: {} }, prepare });
    return JSON.stringify(await client.callTool({ name, arguments: args }).catch(String));
  };
  expect(await under('open')).toContain('a thought');
  expect(await under('root')).not.toContain('a thought');
});
