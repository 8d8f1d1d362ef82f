/** Replies that leave a hold, and replies that cannot be passed on. */
import { json } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { readOutput } from '../../src/gateways/mcp/framing.ts';
import { project, records, rootGrant } from '../support/project.js';
import { invoice, offered, outcomeOf, PAY, scriptedBank, statusOf } from './support.js';
import { begin, listen, messagesOf, post, served, stateless } from './web.js';

const KEY = 'procura/idempotency-key';
const HELD = /^Procura: .*outcome is unknown\. Do not repeat it/;
const AGAIN = { type: 'text', text: 'Busy. Try again.' };
const raw = (result) => ({ mode: 'raw', result: typeof result === 'string' ? result : JSON.stringify(result) });
const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const keysOfHolds = async (procura) => (await procura.holds.list()).map(({ idempotencyKey }) => idempotencyKey).sort();

/** A bank on HTTP, which answers a call as `raw` asks. */
async function httpBank(tools, form) {
  const calls = [];
  const { url } = await listen(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    if (method === 'tools/call') calls.push({ params, headers: request.headers });
    const own = {
      protocolVersion: '2025-11-25',
      capabilities: {},
      tools: Object.keys(tools).map((name) => offered(name)),
    };
    const text = `{"result":${params?.arguments?.result ?? JSON.stringify(own)},"jsonrpc":"2.0","id":${JSON.stringify(id)}}`;
    if (form === 'events')
      return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(`data: ${text}\n\n`);
    return response.writeHead(200, { 'content-type': 'application/json' }).end(text);
  });
  const files = project({ 'procura.yaml': { services: { bank: { url, tools } } } });
  const procura = await files.open();
  await procura.grants.issue(rootGrant());
  return { ...files, procura, calls };
}

test('an error that leaves a hold says so first, and the server had the key that the hold shows', async () => {
  const bank = await scriptedBank();
  const client = await bank.connect();
  const forged = { _meta: { [KEY]: 'mine', 'Procura/Idempotency-Key': 'mine' } };
  const busy = { isError: true, content: [AGAIN], structuredContent: { retry: true } };
  const { result } = await client.call('pay', invoice('i-1', raw(busy)), forged);
  expect(result).toEqual({
    isError: true,
    content: [{ type: 'text', text: expect.stringMatching(HELD) }, AGAIN, { type: 'text', text: '{"retry":true}' }],
    _meta: { 'procura/outcome': { status: 'outcome_unknown', decisionId: expect.any(String) } },
  });
  const { error } = await client.call('pay', invoice('i-2', { mode: 'error', code: -32000, message: AGAIN.text }));
  expect(error).toMatchObject({ code: -32000, message: expect.stringMatching(HELD) });
  expect(error.message).toContain(AGAIN.text);
  expect(
    bank
      .received('tools/call')
      .map(({ params }) => params._meta[KEY])
      .sort(),
  ).toEqual(await keysOfHolds(bank.procura));

  expect((await client.call('echo', raw(busy), forged)).result).toEqual(busy);
  expect(JSON.stringify(bank.received())).not.toContain('mine');
});

test('a task that fails and leaves a hold says so, in its status and its result', async () => {
  const bank = await scriptedBank({ script: { results: { 'tasks/result': { isError: true, content: [AGAIN] } } } });
  const client = await bank.connect();
  await client.call('pay', invoice('i-1', { mode: 'task', taskId: 'failed' }), { task: {} });
  expect((await client.request('tasks/get', { taskId: 'failed' })).result.statusMessage).toMatch(HELD);
  expect((await client.request('tasks/result', { taskId: 'failed' })).result.content[0].text).toMatch(HELD);
  expect(await bank.procura.holds.list()).toHaveLength(1);
});

test.each([
  ['ends it', []],
  ['follows its status', ['tasks/get']],
])("a task's result that %s passes unchanged, each time that it is fetched", async (_, first) => {
  const result = { content: [{ type: 'text', text: 'Paid.' }] };
  const bank = await scriptedBank({ script: { results: { 'tasks/result': result } } });
  const client = await bank.connect();
  const task = { taskId: 'completed' };
  await client.call('pay', invoice('i-1', { mode: 'task', ...task }), { task: {} });
  for (const method of first) await client.request(method, task);
  for (let time = 0; time < 2; time++) {
    expect((await client.request('tasks/result', task)).result).toEqual(result);
    expect((await records(bank.procura)).filter(({ state }) => state === 'committed')).toHaveLength(1);
  }
});

test("a server on HTTP gets the key in a header too, and never the client's", async () => {
  const bank = await httpBank({ pay: PAY });
  const session = await begin(await (await served(bank)).at());
  const params = {
    name: 'pay',
    arguments: invoice('i-1', raw({ isError: true, content: [AGAIN] })),
    _meta: { [KEY]: 'mine' },
  };
  const [reply] = await messagesOf(
    post(session, { id: 1, method: 'tools/call', params }, { headers: { 'idempotency-key': 'mine' } }),
  );
  expect(reply.result.content[0].text).toMatch(HELD);
  const [key] = await keysOfHolds(bank.procura);
  expect(bank.calls).toMatchObject([{ params: { _meta: { [KEY]: key } }, headers: { 'idempotency-key': key } }]);
});

describe('a reply that cannot be passed on', () => {
  // An error frees the money, so nothing but the server's own error may count as one.
  const tools = { pay: { ...PAY, errors: 'no-effect' } };
  const overHttp = async (bank) => {
    const session = await begin(await (await served(bank)).at());
    const call = (params) => post(session, { id: 1, method: 'tools/call', params });
    return [bank, async (name, args) => (await messagesOf(call({ name, arguments: args }))).at(-1)];
  };
  const WAYS = {
    stdio: () => scriptedBank({ tools }).then(async (bank) => [bank, (await bank.connect()).call]),
    'a session': async () => overHttp(await scriptedBank({ tools })),
    'a server that answers in JSON': async () => overHttp(await httpBank(tools, 'json')),
    'a server that answers in events': async () => overHttp(await httpBank(tools, 'events')),
    async 'the other generation'() {
      const bank = await scriptedBank({ tools });
      const endpoint = await (await served(bank)).at();
      return [
        bank,
        async (name, args) => (await messagesOf(stateless(endpoint, 'tools/call', { name, arguments: args }))).at(-1),
      ];
    },
  };

  test.each(Object.keys(WAYS))('gets an answer and settles as it says, through %s', async (way) => {
    const [{ procura }, call] = await WAYS[way]();
    const cases = [
      [`{"content":[],"structuredContent":{"a":${nested(5000)}}}`, 'done', 'duplicate'],
      [`{"structuredContent":{"a":[${'0,'.repeat(2_000_000)}0]},"content":[]}`, 'done', 'duplicate'],
      [`{"content":${nested(100_000)},"isError":true}`, 'failed', 'done'],
      ['{"content":[],"structuredContent":{"a":NaN}}', 'outcome_unknown', 'duplicate'],
      ['null', 'outcome_unknown', 'duplicate'],
    ];
    for (const [index, [result, status, repeat]] of cases.entries()) {
      expect(outcomeOf(await call('pay', invoice(`i-${index}`, raw(result))))?.status, result.slice(0, 50)).toBe(
        status,
      );
      expect(statusOf(await call('pay', invoice(`i-${index}`, raw({ content: [] }))))).toBe(repeat);
    }
    expect(await procura.holds.list()).toHaveLength(2);
    expect((await records(procura)).filter(({ effect }) => effect === 'allow')).toHaveLength(6);
  });

  test('says nothing of its call if only its edges were kept, and a question is refused', () => {
    const edges = { head: '{"jsonrpc":"2.0","id":7,"result":{"content":[{"text":"', tail: '"}]}}' };
    expect(readOutput(edges)).toMatchObject({ id: 7, failure: { neverLeft: false } });
    const question = readOutput(
      `{"jsonrpc":"2.0","params":{"a":${nested(5000)}},"id":7,"method":"elicitation/create"}`,
    );
    expect(JSON.parse(question.refusal)).toMatchObject({ id: 7, error: { code: -32600 } });
    expect(readOutput('{"id":7, debug}')).toBeUndefined();
  });
});

test("a declaration reads an outcome from a result's structured content or its text, which passes unchanged", async () => {
  const outcome = { field: 'status', reference: 'id', done: 'paid', pending: 'queued', failed: 'refused' };
  const bank = await scriptedBank({ tools: { pay: { ...PAY, outcome } } });
  const client = await bank.connect();
  const refusal = { content: [{ type: 'text', text: '{"status":"refused"}' }] };
  expect((await client.call('pay', invoice('i-1', raw(refusal)))).result).toEqual(refusal);
  const queued = { content: [], structuredContent: { status: 'queued', id: 'po-1' } };
  expect((await client.call('pay', invoice('i-1', raw(queued)))).result).toEqual(queued);
  const { result } = await client.call('pay', invoice('i-2', raw({ content: [{ type: 'text', text: 'Sent.' }] })));
  expect(result.content[0].text).toMatch(HELD);
  expect(await bank.procura.holds.list()).toMatchObject([
    { cause: 'pending', reference: 'po-1' },
    { cause: 'unclear_reply' },
  ]);
});
