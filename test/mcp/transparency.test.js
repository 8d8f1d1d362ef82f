import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { expect, test } from 'vitest';
import { project, records, rootGrant } from '../support/project.js';
import {
  eventually,
  gateway,
  linesOf,
  offered,
  rawClient,
  SERVERS,
  scriptedBank,
  sdkClient,
  serviceOf,
} from './support.js';

const READ = { verbs: ['read'] };

test('a direct and a guarded transcript match, byte for byte', async () => {
  const tools = ['echo', 'b', 'c'].map((name) => offered(name, { outputSchema: { type: 'object' }, 'x-vendor': [1] }));
  const bank = await scriptedBank({
    tools: { echo: READ, b: READ, c: READ },
    script: { tools, results: { initialize: { instructions: 'Be brief.', 'x-vendor': true } } },
  });
  async function converse(client) {
    await client.handshake({ elicitation: {}, experimental: { x: {} } });
    const { nextCursor } = (await client.request('tools/list')).result;
    await client.request('tools/list', { cursor: nextCursor });
    await client.request('logging/setLevel', { level: 'debug' });
    await client.request('tools/call', { name: 'c' });
    const result = '{ "content":[], "structuredContent":{"n":9007199254740993,"f":1.10,"s":"\\u00e9"}, "x":null }';
    const lines = ['{"jsonrpc":"2.0","method":"notifications/x-vendor","params":{"n":1e400}}'];
    await client.call('echo', { mode: 'raw', result, lines }, { 'x-vendor': 1, _meta: { trace: 't' } });
    await client.call('echo', { mode: 'raw', result: '{"content":[],"isError":true}' });
    await client.call('echo', { mode: 'error', code: -32042, message: 'Open the page' });
    await client.call('echo', { mode: 'progress', steps: 3, everyMs: 1 }, { _meta: { progressToken: 7 } });

    const asking = client.call('echo', { mode: 'ask', method: 'elicitation/create', params: { message: 'Name?' } });
    const { id } = await client.next(({ method }) => method === 'elicitation/create');
    client.send({ id, result: { action: 'accept', content: { name: 'A' } } });
    await asking;

    client.write(
      '{"jsonrpc":"2.0","id":"h","method":"tools/call","params":{"name":"echo","arguments":{"mode":"hang","n":9007199254740993}}}',
    );
    await eventually(() => expect(bank.calls().at(-1).mode).toBe('hang'));
    client.send({ method: 'notifications/cancelled', params: { requestId: 'h', reason: 'enough' } });
    await client.request('ping');
    await client.close();
    const received = linesOf(bank.path('received.jsonl'));
    bank.write('received.jsonl', '');
    return { sent: client.lines, received };
  }
  const direct = await converse(rawClient(bank, [SERVERS.scripted]));
  const guarded = await converse(rawClient(bank, gateway('bank')));
  expect(guarded.sent).toEqual(direct.sent);
  expect(guarded.received.map((line) => JSON.parse(line))).toEqual(direct.received.map((line) => JSON.parse(line)));
  expect(guarded.sent.join()).toContain('"n":9007199254740993');
  expect(guarded.received.join()).toContain('"n":9007199254740993');
});

test('a list that was cut to the grant is not offered to shared caches', async () => {
  const results = { 'tools/list': { ttlMs: 1000, cacheScope: 'public' } };
  const bank = await scriptedBank({ grant: { aars_actions: ['read'] }, script: { results } });
  const { result } = await (await bank.connect()).request('tools/list');
  expect(result).toEqual({ tools: [offered('echo')], nextCursor: '2', ttlMs: 1000, cacheScope: 'private' });
});

test('a subscription that the server tears down ends under the id that the client gave it', async () => {
  const bank = await scriptedBank();
  const client = await bank.connect();
  // The server never answers this request, so its id stays taken and the next one is sent under another.
  client.send({ id: 's', method: 'tools/call', params: { name: 'echo', arguments: { mode: 'hang' } } });
  await eventually(() => expect(bank.calls()).toHaveLength(1));
  client.send({ method: 'notifications/cancelled', params: { requestId: 's' } });
  client.send({ id: 's', method: 'subscriptions/listen', params: { notifications: { toolsListChanged: true } } });
  const { params } = await client.next(({ method }) => method === 'notifications/subscriptions/acknowledged');
  expect(params._meta).toEqual({ 'io.modelcontextprotocol/subscriptionId': 's' });
  await client.request('ping');
  expect((await client.next(({ method }) => method === 'notifications/cancelled')).params.requestId).toBe('s');
});

async function everything(resources) {
  const names = [
    'get-structured-content',
    'get-tiny-image',
    'trigger-elicitation-request',
    'trigger-long-running-operation',
    'simulate-research-query',
  ];
  const tools = Object.fromEntries(names.map((name) => [name, READ]));
  const site = project({
    'procura.yaml': { policy: { default: 'allow' }, services: { all: serviceOf('everything', { tools }) } },
  });
  const procura = await site.open();
  await procura.grants.issue(rootGrant({ resources, aars_actions: ['read', 'subscribe'] }));
  const connect = (args) =>
    sdkClient('2025-11-25', site, args, {
      capabilities: { elicitation: {} },
      prepare: (client) =>
        client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: { name: 'A' } })),
    });
  return { names, procura, connect };
}

test('the reference server does through the gateway what it does directly', async () => {
  const { names, procura, connect } = await everything(['mcp://all/**', 'demo://resource/**']);
  async function converse(args) {
    const client = await connect(args);
    const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
    const tools = await eventually(async () => {
      const listed = (await client.listTools()).tools.filter(({ name }) => names.includes(name));
      expect(listed).toHaveLength(names.length);
      return listed;
    });
    let task;
    const research = { name: 'simulate-research-query', arguments: { topic: 'tea' } };
    for await (const message of client.experimental.tasks.callToolStream(research, undefined, { task: {} }))
      task = message;
    const { resources } = await client.listResources();
    return {
      about: [client.getInstructions(), client.getServerCapabilities(), client.getServerVersion()],
      tools,
      resources,
      report: task.result.content,
      templates: await client.listResourceTemplates(),
      prompts: await client.listPrompts(),
      document: await client.readResource({ uri: resources[0].uri }),
      weather: await call('get-structured-content', { location: 'Chicago' }),
      image: await call('get-tiny-image', {}),
      elicited: await call('trigger-elicitation-request', {}),
      long: await call('trigger-long-running-operation', { duration: 0.1, steps: 2 }, { onprogress() {} }),
    };
  }
  const [direct, guarded] = await Promise.all([converse([SERVERS.everything]), converse(gateway('all'))]);
  expect(guarded).toEqual(direct);
  expect((await records(procura)).filter(({ state }) => state === 'committed')).toHaveLength(6);
});

test('resources, subscriptions, prompts and completions are held to the grant', async () => {
  const { connect } = await everything(['mcp://all/prompts/completable-prompt', 'demo://resource/dynamic/text/*']);
  const client = await connect(gateway('all'));
  const template = (kind) => `demo://resource/dynamic/${kind}/{resourceId}`;
  expect((await client.listTools()).tools).toEqual([]);
  expect((await client.listResources()).resources).toEqual([]);
  expect((await client.listPrompts()).prompts.map(({ name }) => name)).toEqual(['completable-prompt']);
  expect((await client.listResourceTemplates()).resourceTemplates.map(({ uriTemplate }) => uriTemplate)).toEqual([
    template('text'),
  ]);

  const complete = (ref, name, value) => client.complete({ ref, argument: { name, value } });
  const uses = (kind, name) => [
    () => client.readResource({ uri: `demo://resource/dynamic/${kind}/1` }),
    () => client.subscribeResource({ uri: `demo://resource/dynamic/${kind}/1` }),
    () => client.getPrompt({ name, arguments: { department: 'Sales', name: 'A' } }),
    () => complete({ type: 'ref/prompt', name }, 'department', 'S'),
    () => complete({ type: 'ref/resource', uri: template(kind) }, 'resourceId', '1'),
  ];
  expect(await Promise.all(uses('text', 'completable-prompt').map((use) => use()))).toMatchObject([
    { contents: [{ uri: 'demo://resource/dynamic/text/1' }] },
    {},
    { messages: [{ role: 'user' }] },
    { completion: { values: ['Sales', 'Support'] } },
    { completion: { values: ['1'] } },
  ]);
  const climb = () => client.readResource({ uri: 'demo://resource/dynamic/text/..%2Fblob%2F1' });
  for (const use of [...uses('blob', 'simple-prompt'), climb]) {
    await expect(use()).rejects.toMatchObject({ data: { 'procura/outcome': { status: 'denied' } } });
  }
});
