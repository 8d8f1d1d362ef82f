import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { records } from '../support/project.js';
import { eventually, gateway, invoice, linesOf, outcomeOf, PAY, rawClient, scriptedBank, statusOf } from './support.js';

const holdsOf = async ({ procura }) => (await procura.holds.list()).map(({ args, cause }) => [args.invoice, cause]);

test('a server that dies after paying is restarted, and the invoice is not paid again', async () => {
  const bank = await scriptedBank({ script: { banner: 'Bank \u001b[31mready\n{"level":"info"}' } });
  const client = await bank.connect();
  const lost = outcomeOf(await client.call('pay', invoice('i-1', { mode: 'die' })));
  expect(lost.status).toBe('outcome_unknown');
  expect(statusOf(await client.call('pay', invoice('I-1', { memo: 'again' })))).toBe('duplicate');
  expect(statusOf(await client.call('pay', invoice('i-2')))).toBe('done');
  expect(bank.received('initialize')).toHaveLength(2);
  expect(await client.close()).toBe(0);
  expect(client.messages.every(({ jsonrpc }) => jsonrpc === '2.0')).toBe(true);
  expect(client.stderr).toContain('Bank \\u001b[31mready');

  const again = await bank.connect();
  expect(statusOf(await again.call('pay', invoice('i-1')))).toBe('duplicate');
  expect(bank.calls().map((args) => args.invoice)).toEqual(['i-1', 'i-2']);
  expect(await bank.procura.holds.list()).toMatchObject([{ decisionId: lost.decisionId, cause: 'lost' }]);
});

test("an answer to a dead server's question never answers its successor's", async () => {
  const bank = await scriptedBank();
  const client = await bank.connect({ capabilities: { elicitation: {} } });
  const ask = (message) => client.call('echo', { mode: 'ask', method: 'elicitation/create', params: { message } });
  const question = (message) => client.next(({ params }) => params?.message === message);
  const first = ask('Keep it?');
  const old = await question('Keep it?');
  await Promise.all([first, client.call('echo', { mode: 'die' })]);

  const second = ask('Delete it?');
  const fresh = await question('Delete it?');
  client.send({ id: old.id, result: { action: 'accept' } });
  client.send({ id: fresh.id, result: { action: 'decline' } });
  expect((await second).result.structuredContent.result).toEqual({ action: 'decline' });
  expect(client.messages).toContainEqual(
    expect.objectContaining({
      method: 'notifications/cancelled',
      params: expect.objectContaining({ requestId: old.id }),
    }),
  );
});

test('timeouts, cancellations, errors and late replies settle as they should', async () => {
  const bank = await scriptedBank({
    tools: {
      pay: { ...PAY, errors: { 'no-effect': [-32602] } },
      pay_fast: { ...PAY, timeout: '200ms' },
      echo: { verbs: ['read'], timeout: '200ms' },
      slow: { verbs: ['read'], timeout: '2s' },
    },
  });
  const client = await bank.connect();
  const progress = { mode: 'progress', steps: 50, everyMs: 50 };
  const slow = client.call('slow', progress, { _meta: { progressToken: 'p' } });

  expect(statusOf(await client.call('echo', { mode: 'hang' }))).toBe('outcome_unknown');
  await eventually(() => expect(bank.received('notifications/cancelled')).toHaveLength(1));

  const parked = { name: 'pay_fast', arguments: invoice('late', { mode: 'park' }) };
  expect(statusOf(await client.request('tools/call', parked, 'reused'))).toBe('outcome_unknown');
  expect(await holdsOf(bank)).toEqual([['late', 'timeout']]);
  // The ping releases the late reply, which must not be taken for its own.
  client.send({ id: 'reused', method: 'ping' });
  await eventually(async () => expect(await holdsOf(bank)).toEqual([]));
  await eventually(() => expect(client.messages.filter(({ id }) => id === 'reused')[1]?.result).toEqual({}));
  expect(statusOf(await client.call('pay_fast', invoice('late')))).toBe('duplicate');

  client.send({
    id: 'gone',
    method: 'tools/call',
    params: { name: 'pay', arguments: invoice('gone', { mode: 'hang' }) },
  });
  await eventually(() => expect(bank.calls().at(-1).invoice).toBe('gone'));
  client.send({ method: 'notifications/cancelled', params: { requestId: 'gone' } });
  await eventually(async () => expect(await holdsOf(bank)).toEqual([['gone', 'cancelled']]));

  const failing = (number, code) => client.call('pay', invoice(number, { mode: 'error', code, message: 'no' }));
  expect((await failing('refused', -32602)).error).toEqual({ code: -32602, message: 'no' });
  expect(statusOf(await failing('doubtful', -32603))).toBe('outcome_unknown');
  expect(statusOf(await client.call('pay', invoice('refused')))).toBe('done');
  expect(statusOf(await client.call('pay', invoice('doubtful')))).toBe('duplicate');

  expect((await slow).result.content[0].text).toBe('finished');
  expect(client.messages.filter(({ id }) => id === 'gone')).toEqual([]);
  expect(client.messages.filter(({ id }) => id === 'reused')).toHaveLength(2);
});

test('a call that is cancelled in a later round is held at once', async () => {
  const bank = await scriptedBank();
  const client = await bank.connect();
  const params = { name: 'pay', arguments: invoice('i-1', { mode: 'round' }) };
  const { requestState } = (await client.request('tools/call', params)).result;
  client.send({ id: 'second', method: 'tools/call', params: { ...params, requestState } });
  await eventually(() => expect(bank.calls()).toHaveLength(2));
  client.send({ method: 'notifications/cancelled', params: { requestId: 'second' } });
  await eventually(async () => expect(await holdsOf(bank)).toEqual([['i-1', 'cancelled']]));
});

test.each(['notifications/tasks/status', 'notifications/tasks'])(
  '%s settles a task that nobody polls',
  async (method) => {
    const bank = await scriptedBank();
    const client = await bank.connect();
    await client.call('pay', invoice('i-1', { mode: 'task', taskId: 't' }), { task: {} });
    const lines = [JSON.stringify({ jsonrpc: '2.0', method, params: { taskId: 't', status: 'completed' } })];
    await client.call('echo', { mode: 'raw', lines });
    await client.next((message) => message.method === method);
    expect(await bank.procura.payments.list()).toMatchObject({ payments: [{ state: 'paid' }] });
  },
);

test('a task is settled by how it ends', async () => {
  const bank = await scriptedBank();
  const client = await bank.connect();
  // The scripted server gives a task's id as its status.
  for (const taskId of ['completed', 'failed']) {
    const { result } = await client.call('pay', invoice(taskId, { mode: 'task', taskId }), { task: {} });
    expect(result.task.taskId).toBe(taskId);
    expect((await client.request('tasks/get', { taskId })).result.status).toBe(taskId);
  }
  await eventually(async () => expect(await holdsOf(bank)).toEqual([['failed', 'error_reply']]));
  expect((await records(bank.procura)).filter(({ state }) => state === 'committed')).toHaveLength(1);
  expect(statusOf(await client.call('pay', invoice('completed'), { task: {} }))).toBe('duplicate');
});

test('a server that cannot start is an outage, and every request is answered', async () => {
  const bank = await scriptedBank({ service: { command: './no-such-program' } });
  const client = rawClient(bank, gateway('bank'));
  expect((await client.request('initialize', {})).error.message).toContain('could not be started');
  expect(statusOf(await client.call('pay', invoice('i-1')))).toBe('unavailable');
  expect(await holdsOf(bank)).toEqual([]);
  expect(await client.close()).toBe(0);
});

test('requests that were sent before the client closed its end are answered', async () => {
  const bank = await scriptedBank();
  const client = rawClient(bank, gateway('bank'));
  client.send({ id: 1, method: 'initialize', params: { protocolVersion: '2025-11-25', capabilities: {} } });
  client.send({ method: 'notifications/initialized' });
  client.send({ id: 2, method: 'tools/call', params: { name: 'pay', arguments: invoice('i-1') } });
  expect(await client.close()).toBe(0);
  expect(statusOf(await client.reply(2))).toBe('done');
});

describe.skipIf(process.platform === 'win32')('no process outlives the gateway', () => {
  /** One that has ended but has not been reaped does not count. */
  function isRunning(pid) {
    if (process.platform !== 'linux')
      return /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid]).stdout.toString());
    try {
      return /\) [^Z]/.test(linesOf(`/proc/${pid}/stat`)[0] ?? '');
    } catch {
      return false;
    }
  }

  test.each([
    ['SIGTERM', 'lost'],
    ['SIGKILL', 'crash'],
  ])('after %s, and the call in flight is held', async (signal, cause) => {
    const bank = await scriptedBank({ script: { stubborn: true } });
    const client = await bank.connect();
    client.send({
      id: 'p',
      method: 'tools/call',
      params: { name: 'pay', arguments: invoice('i-1', { mode: 'hang' }) },
    });
    await eventually(() => expect(bank.calls()).toHaveLength(1));
    const pids = linesOf(bank.path('pids'));
    expect(pids.map(isRunning)).toEqual([true, true]);
    expect(await holdsOf(bank)).toEqual([]);

    client.child.kill(signal);
    await client.exited;
    await eventually(() => expect(pids.filter(isRunning)).toEqual([]));
    await eventually(async () => expect(await holdsOf(bank)).toEqual([['i-1', cause]]));
  });
});
