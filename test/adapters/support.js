import { expect, test } from 'vitest';
import { z } from 'zod';
import { connect } from '../../src/gateways/client/connect.ts';
import { TRANSFER } from '../support/guarded.js';
import { quickProject, records, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

export const payment = z.object({
  supplier: z.string().trim(),
  amount: z.number(),
  currency: z.string().default('EUR'),
});

export const small = { supplier: 'acme', amount: 10, currency: 'EUR' };
export const large = { ...small, amount: 5000 };

export const AS_ROOT = { service: 'bank', grant: 'root' };
export const DENIED = /^(Procura: )?The call was denied, and did not run\. Do not try to get round this/;
export const WAITS = /This call needs a person's approval, and did not run/;
export const REPEATS = /This call repeats an earlier one/;
export const HELD = /Do not repeat it: it is on hold/;

/** A bank whose `pay` has no business key, so that only the nonce stands between a replay and a second payment. */
export async function bank() {
  const made = quickProject({
    'procura.yaml': {
      policy: {
        default: 'allow',
        rules: [{ name: 'large', tools: ['bank/pay'], when: 'money.amount > 1000', effect: 'approval_required' }],
      },
      services: {
        bank: {
          tools: {
            pay: TRANSFER,
            balance: { verbs: ['read'] },
            clerk: { verbs: ['read'], errors: { 'no-effect': ['GraphInterrupt'] } },
            read: { verbs: ['read'], resources: [{ path: 'path', base: '.' }] },
          },
        },
      },
    },
  });
  const procura = await made.open();
  const resources = ['mcp://bank/**', 'file:///**'];
  await procura.grants.issue(rootGrant({ resources, delegation: { redelegation: true } }));
  await procura.grants.delegate('root', {
    authority_id: 'clerk',
    actor: 'subagent:clerk',
    resources: ['mcp://bank/suppliers/globex'],
  });
  const paid = [];
  return {
    procura,
    paid,
    path: made.path,
    pay(args) {
      paid.push(args);
      if (args.supplier === 'lost') throw new Error('socket hang up');
      return 'paid';
    },
    effects: async () => (await records(procura)).filter(({ type }) => type === 'decision').map(({ effect }) => effect),
    async connect() {
      const { url } = await serve(made);
      return connect(url, { token: await (await credentials(made)).token('root', 'bank') });
    },
  };
}

/**
 * What every agent framework's adapter promises. `agentOf(procura, tools, options)` takes tools as
 * `{ name: [schema, execute] }` and gives `start(calls, context)`, in which the model makes each call in a turn of its
 * own. That resolves to `{ told, isPaused, resume }`, where `told` is the tool results that the model was last given.
 * `resume(edit)` says yes in the framework alone, from the stored state as `edit` changes its text.
 */
export function testContract(agentOf) {
  async function setUp(options = AS_ROOT) {
    const made = await bank();
    const asked = [];
    const withHook = typeof options === 'function' ? options : { ...options, onApproval: (each) => asked.push(each) };
    const start = agentOf(made.procura, { pay: [payment, made.pay] }, withHook);
    return { ...made, asked, start };
  }
  const pay = (args, id = 'call_0') => ({ id, name: 'pay', args });

  test('an allowed call runs once, on the parsed arguments that were checked, and is one decision', async () => {
    const { start, paid, effects } = await setUp({ ...AS_ROOT, grant: 'clerk' });
    const run = await start([pay({ supplier: ' globex ', amount: 10, currency: 'EUR' })]);
    expect(run).toMatchObject({ isPaused: false, told: ['paid'] });
    expect(paid).toEqual([{ ...small, supplier: 'globex' }]);
    expect(await effects()).toEqual(['allow']);
  });

  test('a tool gets the absolute path that was checked, in arguments that it may change', async () => {
    const { procura, path } = await bank();
    const read = (args) => (args.path += '!');
    const start = agentOf(procura, { read: [z.object({ path: z.string() }), read] }, AS_ROOT);
    const { told } = await start([{ id: 'a', name: 'read', args: { path: 'x/../notes.txt' } }]);
    expect(told).toEqual([`${path('notes.txt')}!`]);
  });

  test("the run's context picks the grant, and a sub-agent's refusal reaches the model as it is", async () => {
    const { start, paid } = await setUp((run) => ({ service: 'bank', grant: (run.context ?? run).grant }));
    expect((await start([pay(small)], { grant: 'clerk' })).told).toEqual([expect.stringMatching(DENIED)]);
    expect(paid).toEqual([]);
    expect((await start([pay(small)], { grant: 'root' })).told).toEqual(['paid']);
  });

  test('an approval pauses the run, a resume pays, and a replay does not', async () => {
    const { start, paid, procura, asked, effects } = await setUp();
    const paused = await start([pay(large)]);
    const [{ approvalId }] = await procura.approvals.list();
    expect(paused.isPaused).toBe(true);
    expect(asked).toEqual([
      { approvalId, approvalUrl: expect.stringContaining(approvalId), tool: 'bank/pay', callId: 'call_0' },
    ]);
    expect(paid).toEqual([]);

    await procura.approvals.approve(approvalId);
    expect(await paused.resume()).toMatchObject({ isPaused: false, told: ['paid'] });
    expect(await effects()).toEqual(['approval_required', 'allow']);
    expect((await paused.resume()).told).toEqual([expect.stringMatching(REPEATS)]);
    expect(paid).toEqual([large]);
    expect(await procura.approvals.list()).toEqual([]);
  });

  test('a yes in the framework approves nothing, nor does an approval cover an edited call', async () => {
    const { start, paid, procura } = await setUp();
    const stillWaits = ({ isPaused, told }) => isPaused || WAITS.test(told[0]);
    const paused = await start([pay(large)]);
    expect(await paused.resume()).toSatisfy(stillWaits);

    await procura.approvals.approve((await procura.approvals.list())[0].approvalId);
    expect(await paused.resume((text) => text.replaceAll('acme', 'evil'))).toSatisfy(stillWaits);
    expect(await procura.approvals.list()).toMatchObject([{ args: { supplier: 'evil' } }]);
    expect(paid).toEqual([]);
  });

  test("a rejection's note reaches the model", async () => {
    const { start, paid, procura, asked } = await setUp();
    const paused = await start([pay(large)]);
    await procura.approvals.reject(asked[0].approvalId, { note: 'Wrong account' });
    expect((await paused.resume()).told).toEqual([expect.stringContaining('"Wrong account". Do not repeat it.')]);
    expect(paid).toEqual([]);
  });

  test('a replayed step is a duplicate; the same id with other arguments, or in another context, is not', async () => {
    const { start, paid } = await setUp((run) => ({ ...AS_ROOT, context: (run.context ?? run).chat }));
    const toldOf = async (args, chat) => (await start([pay(args)], { chat })).told[0];
    expect(await toldOf(small, 'one')).toBe('paid');
    expect(await toldOf(small, 'one')).toMatch(REPEATS);
    expect(await toldOf({ ...small, amount: 11 }, 'one')).toBe('paid');
    expect(await toldOf(small, 'two')).toBe('paid');
    expect(paid).toHaveLength(3);
  });

  test('a payment that throws is held, and the model is told not to repeat it', async () => {
    const { start, paid, procura } = await setUp();
    expect((await start([pay({ ...small, supplier: 'lost' })])).told).toEqual([expect.stringMatching(HELD)]);
    expect(paid).toHaveLength(1);
    expect(await procura.holds.list()).toHaveLength(1);
  });

  test('a tool is given the key that its hold shows', async () => {
    const { procura } = await bank();
    const keys = [];
    const lose = (...given) => {
      keys.push(given.at(-1).idempotencyKey);
      throw new Error('try again');
    };
    await agentOf(procura, { pay: [payment, lose] }, AS_ROOT)([pay(small)]);
    expect(keys).toEqual([(await procura.holds.list())[0].idempotencyKey]);
  });

  test('neither a tool that is not declared nor a call that fails its schema runs', async () => {
    const { procura, paid, pay: execute } = await bank();
    const start = agentOf(procura, { pay: [payment, execute], wire: [payment, execute] }, AS_ROOT);
    const { told } = await start([{ id: 'a', name: 'wire', args: small }, pay({ supplier: 7 })]);
    expect(told).toEqual([expect.stringContaining('did not run'), expect.not.stringMatching(/^paid$/)]);
    expect(paid).toEqual([]);
  });

  test('on a connection too, an approval pauses the run, a resume pays, and a replay does not', async () => {
    const { procura, paid, pay: execute, connect } = await bank();
    const asked = [];
    const options = { service: 'bank', onApproval: (each) => asked.push(each) };
    const start = agentOf(await connect(), { pay: [payment, execute] }, options);
    const paused = await start([pay(large)]);
    expect(paused.isPaused).toBe(true);
    expect(asked).toMatchObject([{ approvalUrl: expect.stringContaining('/console/') }]);
    await paused.resume();
    expect(paid).toEqual([]);
    await procura.approvals.approve(asked[0].approvalId);
    expect((await paused.resume()).told).toEqual(['paid']);
    expect((await paused.resume()).told).toEqual([expect.stringMatching(REPEATS)]);
    expect(paid).toEqual([large]);
  });

  test('on a connection, a call that has its approval or needs none does not pause', async () => {
    const { procura, paid, pay: execute, connect } = await bank();
    const start = agentOf(await connect(), { pay: [payment, execute] }, { service: 'bank' });
    await start([pay(large)]);
    await procura.approvals.approve((await procura.approvals.list())[0].approvalId);
    const calls = [pay(large, 'call_1'), pay(small, 'call_2')];
    expect(await start(calls)).toMatchObject({ isPaused: false, told: ['paid', 'paid'] });
    expect(paid).toEqual([large, small]);
  });
}
