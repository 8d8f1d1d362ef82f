/** Rules about a server's sampling and elicitation, and the record of what a client declines. */
import { expect, test } from 'vitest';
import { records } from '../support/project.js';
import { eventually, gateway, outcomeOf, rawClient, scriptedBank } from './support.js';

const OFFERED = { sampling: {}, elicitation: { form: {}, url: {} } };
const _meta = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': OFFERED,
};
const [SAMPLE, ELICIT] = ['sampling/createMessage', 'elicitation/create'];
const sampling = (maxTokens = 1) => ({ method: SAMPLE, params: { messages: [], maxTokens } });
const FORM = { method: ELICIT, params: { message: 'Name?', requestedSchema: { type: 'object', properties: {} } } };
const LINK = { method: ELICIT, params: { mode: 'url', message: 'Log in', url: 'https://bank.example/' } };
const grant = { inspection: { ceiling: 'I4' }, limits: { tools: ['bank/echo'] } };
const inputRequired = (request) => JSON.stringify({ resultType: 'input_required', inputRequests: { it: request } });

/** Each has the server make one request during a call. It gives `passed`, or the words with which it was withheld. */
const GENERATIONS = {
  async '2025-11-25'(client, request, result = {}) {
    const before = client.messages.length;
    const replied = client.call('echo', { mode: 'ask', ...request });
    const next = await client.next((_, index) => index >= before);
    if (next.method) client.send({ id: next.id, result });
    const told = (await replied).result.structuredContent;
    return next.method === request.method ? 'passed' : told.error.message;
  },
  async '2026-07-28'(client, request) {
    const reply = await client.call('echo', { mode: 'raw', result: inputRequired(request) }, { _meta });
    return reply.result?.inputRequests?.it.method === request.method ? 'passed' : reply.error.message;
  },
};
const WITHHELD = expect.stringMatching(/^Procura withholds this request of the server's \(decision/);

async function bankWith(policy, flags = []) {
  const bank = await scriptedBank({ grant });
  bank.write('policy.yaml', { default: 'allow', ...policy });
  return { ...bank, client: await rawClient(bank, [...gateway('bank'), ...flags]).handshake(OFFERED) };
}

const ECHO = { name: 'echo', tools: ['bank/echo'], effect: 'allow' };

test.each(Object.entries(GENERATIONS))('%s: only a rule that names a request applies to it', async (_, ask) => {
  const others = { name: 'others', tools: ['bank/*'], verbs: ['compute', 'communicate'], effect: 'deny' };
  const { client, procura } = await bankWith({ default: 'deny', starter: ['bank'], rules: [ECHO, others] });
  expect([await ask(client, sampling()), await ask(client, FORM)]).toEqual(['passed', 'passed']);
  expect((await records(procura)).filter(({ fromServer }) => fromServer)).toEqual([]);
});

test.each(Object.entries(GENERATIONS))('%s: rules deny and allow, and their decisions replay', async (_, ask) => {
  const rules = [
    ECHO,
    { name: 'short', tools: [`bank/${SAMPLE}`], when: 'args.maxTokens < 100', effect: 'allow' },
    { name: 'no-forms', tools: [`bank/${ELICIT}`], when: 'args.mode == "form"', effect: 'deny' },
  ];
  const { client, cli, write } = await bankWith({ default: 'deny', starter: ['bank'], rules });
  const answers = [];
  for (const request of [sampling(1), sampling(100), LINK, FORM]) answers.push(await ask(client, request));
  expect(answers).toEqual(['passed', WITHHELD, 'passed', WITHHELD]);

  const [key, explained] = await Promise.all([
    cli(['evidence', 'key']),
    cli(['explain', `bank/${ELICIT}`, '--grant', 'root', '--json']),
    cli(['evidence', 'export', 'all.jsonl']),
  ]);
  expect(explained.json).toMatchObject({ effect: 'deny', rules: ['no-forms'] });
  const verified = await cli(['evidence', 'verify', 'all.jsonl', '--key', write('key', key.stdout), '--replay']);
  expect(verified.code, verified.stdout).toBe(0);
});

const ASK = { name: 'ask', tools: [`bank/${SAMPLE}`], effect: 'approval_required' };
const pending = (procura) =>
  eventually(async () => {
    const [{ approvalId }] = await procura.approvals.list();
    return approvalId;
  });

test.each(Object.entries(GENERATIONS))('%s: an approval lets one request pass', async (_, ask) => {
  const { client, procura } = await bankWith({ rules: [ASK] });
  const told = await ask(client, sampling());
  const id = await pending(procura);
  expect(told).toContain(`Ask for approval ${id}`);
  await procura.approvals.approve(id);
  expect([await ask(client, sampling()), await ask(client, sampling())]).toEqual([
    'passed',
    expect.stringContaining('Ask for approval'),
  ]);
});

test.each(Object.entries(GENERATIONS))('%s: with --wait, the request waits for the answer', async (_, ask) => {
  const { client, procura } = await bankWith({ rules: [ASK] }, ['--wait']);
  const asked = ask(client, sampling());
  await procura.approvals.approve(await pending(procura));
  expect(await asked).toBe('passed');
});

test("a server's request has the purpose of its session", async () => {
  const rules = [{ name: 'no', tools: [`bank/${SAMPLE}`], when: 'purpose == "support"', effect: 'deny' }];
  const { client } = await bankWith({ rules }, ['--purpose', 'support']);
  expect(await GENERATIONS['2025-11-25'](client, sampling())).toEqual(WITHHELD);
});

test('a link in an error, and a request in a notification, are held to the rule too', async () => {
  const { client } = await bankWith({ rules: [{ name: 'no', tools: [`bank/${ELICIT}`], effect: 'deny' }] });
  const line = (fields) => JSON.stringify({ jsonrpc: '2.0', ...fields });
  const lines = [line({ method: 'notifications/tasks', params: { inputRequests: { it: LINK } } })];
  await client.call('echo', { mode: 'raw', lines });
  const { error } = await client.call('echo', { mode: 'error', code: -32042, data: { elicitations: [LINK.params] } });
  expect(error).toMatchObject({ code: -31000, message: WITHHELD });
  expect(client.lines.join()).not.toContain('bank.example');
});

test("what a client declines is recorded: a server's question, and the link to an approval", async () => {
  const rules = [{ name: 'ask', when: 'has(args.ask)', effect: 'approval_required' }];
  const { client, procura } = await bankWith({ rules });
  await GENERATIONS['2025-11-25'](client, FORM, { action: 'accept', content: {} });
  await GENERATIONS['2025-11-25'](client, FORM, { action: 'decline' });
  await client.call('echo', {}, { _meta, inputResponses: { it: { action: 'cancel' } } });

  const { approvalId } = outcomeOf(await client.call('echo', { ask: 1 }));
  const { id } = await client.next(({ params }) => params?.url?.endsWith(approvalId));
  for (let times = 0; times < 2; times++) client.send({ id, result: { action: 'decline' } });
  const { requestState } = (await client.call('echo', { ask: 1 }, { _meta })).result;
  await client.call(
    'echo',
    { ask: 1 },
    { _meta, requestState, inputResponses: { [requestState]: { action: 'cancel' } } },
  );

  const declined = async () => (await records(procura)).filter(({ type }) => type === 'elicitation.declined');
  await eventually(async () =>
    expect((await declined()).map((each) => [each.action, each.approvalId])).toEqual([
      ['decline', undefined],
      ['cancel', undefined],
      ['decline', approvalId],
      ['cancel', approvalId],
    ]),
  );
  expect((await declined())[0]).toMatchObject({ service: 'bank', chain: ['root'], actor: 'agent:worker' });
});
