import { userInfo } from 'node:os';
import { expect, test } from 'vitest';
import { eventually, invoice, rawClient, scriptedBank } from '../mcp/support.js';
import { BIN, records } from '../support/project.js';

const LARGE = { name: 'large', verbs: ['transact'], when: 'money.amount > 50', effect: 'approval_required' };
const BUDGET = { limits: { budgets: [{ amount: '100', currency: 'EUR' }] } };
const NASTY = '\u001b[2J\r\u009b\u202e\nPayee  s-9\u0007';

/** Whether a terminal would take any of the text for a command, or show a forged line. */
const isHarmful = (text) => /[\p{Cc}\p{Cf}]/u.test(text.replaceAll('\n', '')) || /^Payee/m.test(text);

async function bank() {
  const site = await scriptedBank({ rules: [LARGE], grant: BUDGET });
  const paid = [];
  const guarded = site.procura.guard('bank/pay', (args) => {
    paid.push(args.invoice);
    if (args.fails) throw new Error('connection reset');
  });
  return { ...site, paid, pay: (args) => guarded(args, { grant: 'root' }) };
}

test('an approver sees every argument harmlessly, and answers once', async () => {
  const { cli, pay, paid, procura } = await bank();
  const memo = NASTY.repeat(1200);
  const first = { memo, [NASTY]: 1, ...invoice('i-1', { amount: '60' }) };
  const second = invoice('i-2', { amount: '51' });
  const [{ approvalId }, { approvalId: otherId }] = [await pay(first), await pay(second)];

  const [list, text, json] = await Promise.all([
    cli(['approvals', 'list', '--json']),
    cli(['approvals', 'show', approvalId]),
    cli(['approvals', 'show', approvalId, '--json']),
  ]);
  expect(list.json.map((each) => each.approvalId).sort()).toEqual([approvalId, otherId].sort());
  expect(json.json.args).toEqual(first);
  expect([list, text, json].filter(({ stdout }) => isHarmful(stdout))).toEqual([]);
  expect(text.stdout.match(/Payee/g)).toHaveLength(1201);
  expect(text.stdout.slice(-1500)).toMatch(/"supplier" +"s-1"[\s\S]*60\.00 EUR/);

  const [approved, rejected] = await Promise.all([
    cli(['approvals', 'approve', approvalId, '--digest', json.json.digest]),
    cli(['approvals', 'reject', otherId, '--note', 'Wrong month']),
  ]);
  expect([approved.code, rejected.code, paid]).toEqual([0, 0, []]);
  expect((await procura.approvals.show(approvalId)).answers[0].by).toContain(userInfo().username);
  expect(await pay(second)).toMatchObject({ status: 'denied', message: expect.stringContaining('Wrong month') });
  expect([(await pay(first)).status, paid]).toEqual(['done', ['i-1']]);
  const again = await cli(['approvals', 'approve', approvalId, '--json']);
  expect([again.code, again.json.reasonCodes]).toEqual([1, ['APPROVAL_NOT_PENDING']]);
});

test('holds are listed, and reconciled either way', async () => {
  const { cli, pay } = await bank();
  const ids = [
    (await pay(invoice('i-1', { fails: true }))).decisionId,
    (await pay(invoice(`i-2${NASTY}.`, { fails: true }))).decisionId,
  ];
  const [json, text] = await Promise.all([cli(['holds', 'list', '--json']), cli(['holds', 'list'])]);
  expect(json.json.map(({ decisionId }) => decisionId).sort()).toEqual(ids.toSorted());
  expect([text.stdout.includes('10.00 EUR'), isHarmful(text.stdout)]).toEqual([true, false]);

  const holdOf = (id) => json.json.find(({ decisionId }) => decisionId === id).holdId;
  const answers = await Promise.all([
    cli(['holds', 'commit', holdOf(ids[0]), '--reason', 'on the statement']),
    cli(['holds', 'release', holdOf(ids[1]), '--reason', 'not on the statement']),
    cli(['holds', 'release', 'unknown', '--reason', 'none']),
  ]);
  expect(answers.map(({ code }) => code)).toEqual([0, 0, 1]);
  expect((await pay(invoice('i-1'))).status).toBe('duplicate');
  expect((await pay(invoice(`i-2${NASTY}.`))).status).toBe('done');
});

test('explain names what decided and what is left, and reserves nothing', async () => {
  const { cli, pay, procura, calls } = await bank();
  await pay(invoice('i-0'));
  const before = await records(procura);
  const explain = (args, ...more) =>
    cli(['explain', 'bank/pay', '--grant', 'root', '--args', JSON.stringify(args), ...more]);
  const [allowed, asked, paid] = await Promise.all([
    explain(invoice('i-1')),
    explain(invoice('i-1', { amount: '60' })),
    explain(invoice('i-0'), '--json'),
  ]);
  expect(allowed).toMatchObject({
    code: 0,
    stderr: '',
    stdout: expect.stringMatching(/^allow[\s\S]*90\.00 of 100(\.00)? EUR left/),
  });
  expect(asked).toMatchObject({ code: 1, stdout: expect.stringMatching(/^approval_required[\s\S]*large/) });
  expect(paid).toMatchObject({ code: 1, json: { effect: 'deny', reasonCodes: ['DUPLICATE_REQUEST'] } });
  expect([await records(procura), await procura.approvals.list(), calls()]).toEqual([before, [], []]);
});

test('the log prints one record a line, harmlessly, and follows new ones', async () => {
  const site = await bank();
  const first = await site.pay(invoice('i-1'));
  const follower = rawClient(site, [BIN, 'log', '--follow', '--json']);
  expect(await follower.next(({ type }) => type === 'decision')).toMatchObject({
    decisionId: first.decisionId,
    effect: 'allow',
    reasonCodes: [],
    policyDigest: expect.stringMatching(/^sha256:/),
  });
  await site.procura.guard(`bank/${NASTY}`, () => {})({}, { grant: 'root' });
  await site.pay(invoice('i-2', { amount: '60' }));
  await site.procura.grants.revoke('root');
  const all = await records(site.procura);
  await eventually(() => expect(follower.messages).toEqual(all));
  follower.child.kill('SIGINT');
  expect(await follower.exited).toBe(0);

  const { stdout } = await site.cli(['log']);
  expect(stdout.trimEnd().split('\n')).toHaveLength(all.length);
  expect([stdout, follower.lines.join('\n')].filter(isHarmful)).toEqual([]);
  expect(stdout).toContain('TOOL_NOT_DECLARED');
  expect(stdout).not.toMatch(/\[object|undefined/);
});

test('explain decides resources and prompts as the gateway does', async () => {
  const { cli } = await scriptedBank({ grant: { resources: ['mcp://bank/**'], aars_actions: ['read'] } });
  const codes = async (method, params) => {
    const flags = ['--grant', 'root', '--json', '--args', JSON.stringify(params)];
    return JSON.parse((await cli(['explain', `bank/${method}`, ...flags])).stdout).reasonCodes;
  };
  expect(
    await Promise.all([
      codes('resources/read', { uri: 'mcp://bank/rates' }),
      codes('resources/read', { uri: 'mcp://other/rates' }),
      codes('resources/subscribe', { uri: 'mcp://bank/rates' }),
      codes('prompts/get', { name: 'summary' }),
    ]),
  ).toEqual([[], ['RESOURCE_NOT_ALLOWED'], ['ACTION_NOT_ALLOWED'], []]);
});
