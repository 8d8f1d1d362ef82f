import { isValidSlackRequest } from '@slack/bolt/dist/receivers/verify-request.js';
import { expect, test } from 'vitest';
import { isSigned } from '../../src/server/slack.ts';
import { captureStderr, eventually, guarded, PAY } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';
import { serve } from '../support/served.js';
import { askOf, buttonsOf, clickOn, PEOPLE, SECRET, shownIn, workspace } from './support.js';

async function served({ config, ...options }) {
  const slack = await workspace();
  const made = await guarded({ config: { people: PEOPLE, slack: slack.config, ...config }, ...options });
  const { url } = await serve(made.site);
  const send = async (request) => (await fetch(`${url}/slack/actions`, request)).status;
  /** What the person is told, if their click is refused. */
  const click = async (...given) => {
    expect(await send(clickOn(...given))).toBe(200);
    return slack.whispers.splice(0).map(shownIn).join();
  };
  return { ...made, slack, send, click };
}

/** A button that no message has. */
const forged = ({ approvalId, digest }, tenant = 'default') => ({
  action_id: 'approved',
  value: JSON.stringify({ tenant, approvalId, digest }),
});

test('a signature counts just when Bolt takes it', () => {
  const click = (options) => clickOn({}, 'UADA', options);
  const withHeader = (name, value) => ({ ...click(), headers: { ...click().headers, [`x-slack-${name}`]: value } });
  const requests = [
    click(),
    click({ ageSeconds: 290 }),
    click({ ageSeconds: 310 }),
    click({ secret: `${SECRET}x` }),
    { ...click(), body: `${click().body} ` },
    withHeader('signature', click().headers['x-slack-signature'].replace('v0', 'v1')),
    withHeader('signature', 'v0='),
    withHeader('request-timestamp', Number.NaN),
  ];
  const ours = requests.map(({ headers, body }) => isSigned(SECRET, headers, Buffer.from(body), Date.now()));
  expect(ours).toEqual(requests.map((request) => isValidSlackRequest({ signingSecret: SECRET, ...request })));
  expect(ours.filter(Boolean)).toHaveLength(2);
  for (const options of [{ ageSeconds: -310 }, { secret: '' }]) {
    const { headers, body } = click(options);
    expect(isSigned(options.secret ?? SECRET, headers, Buffer.from(body), Date.now())).toBe(false);
  }
});

test('two people of a group approve in Slack what they were shown, and nobody else can', async () => {
  const { slack, pay, procura, effects, send, click } = await served({
    rules: [askOf({ approvers: ['group:finance', 'group:board'], quorum: 2 })],
    tools: { pay: { ...PAY, facts: { supplier: { function: 'supplier' } } } },
    host: { facts: { supplier: () => ({ iban: 'DE02' }) } },
  });
  const { approvalId } = await pay({ invoice: 'A-1' });
  await eventually(() => slack.messages).toHaveLength(2);
  const [approve, reject] = buttonsOf(slack.to('UADA')[0]);
  expect(JSON.stringify(slack.to('UADA')[0].blocks)).toContain('An approved call runs only if');
  expect(shownIn(slack.to('UADA')[0])).toMatch(/Argument "invoice": "A-1".*Facts: {"supplier":{"iban":"DE02"}}/s);

  const unsigned = [{ secret: 'x'.repeat(32) }, { ageSeconds: 600 }].map((each) => clickOn(approve, 'UADA', each));
  for (const request of [...unsigned, { method: 'POST' }, { method: 'POST', body: 'payload=%7B' }])
    expect(await send(request)).toBe(401);
  expect(await click(approve, 'USTRANGER')).toMatch(/refused: your Slack account is not/);
  expect(await click(approve, 'UADA', { team: 'TOTHER' })).toMatch(/refused/);
  expect(await click(approve, 'UADA', { home: 'TOTHER' })).toMatch(/refused/);
  expect(await click(reject, 'UONCALL')).toMatch(/refused: this request is not put to you/);
  expect(await click(forged({ approvalId, digest: 'sha256:0' }), 'UADA')).toMatch(/refused: .*another request/);

  expect([await click(approve, 'UADA'), await click(approve, 'UADA')]).toEqual(['', '']);
  await procura.approvals.approve(approvalId, { by: 'ada' });
  expect((await pay({ invoice: 'A-1' })).status).toBe('approval_required');
  await eventually(() => slack.messages.map((each) => /So far approved by \S*ada/.test(shownIn(each)))).toEqual([
    true,
    true,
  ]);
  expect(['UADA', 'UBEN'].map((user) => buttonsOf(slack.to(user)[0]).length)).toEqual([0, 2]);
  expect(await click(approve, 'UBEN')).toBe('');
  expect([(await pay({ invoice: 'A-1' })).status, effects.length]).toEqual(['done', 1]);
  expect(await click(reject, 'UADA')).toMatch(/refused: the approval \S+ is used/);
  slack.fail = ({ method }) => method === 'chat.postEphemeral' && 'channel_not_found';
  expect(await send(clickOn(reject, 'UADA'))).toBe(403);

  const log = await records(procura);
  expect(log.findLast(({ type }) => type === 'approval.approved')).toMatchObject({
    ...{ by: 'human:ben', via: 'slack', verified: true, groups: ['finance'], final: true },
  });
  expect(log.filter(({ type, via }) => type === 'approval.refused' && via === 'slack').map(({ by }) => by)).toEqual([
    ...['slack:USTRANGER', 'slack:UADA', 'slack:UADA', 'human:oncall', 'human:ada'],
  ]);

  await pay({ invoice: 'a 1' });
  await eventually(() => slack.to('UBEN')).toHaveLength(2);
  expect(shownIn(slack.to('UBEN')[1])).toMatch(/May repeat: bank\/pay .*"A-1"/);
  expect(await click(buttonsOf(slack.to('UBEN')[1])[1], 'UBEN')).toBe('');
  expect((await pay({ invoice: 'a 1' })).reasonCodes).toEqual(['APPROVAL_REJECTED']);
});

test('a request that asks again says which fact has changed', async () => {
  const accounts = ['DE02', 'LT12'];
  const { slack, pay, click } = await served({
    rules: [askOf({ approvers: 'human:ben' })],
    tools: { pay: { ...PAY, facts: { supplier: { function: 'supplier' } } } },
    host: { facts: { supplier: () => ({ iban: accounts.shift() }) } },
  });
  await pay({ invoice: 'A-1' });
  await eventually(() => slack.messages).toHaveLength(1);
  await click(buttonsOf(slack.messages[0])[0], 'UBEN');
  await pay({ invoice: 'A-1' });
  await eventually(() => slack.messages).toHaveLength(2);
  expect(shownIn(slack.messages[1])).toMatch(/CHANGED since it was approved: supplier.iban\n.*LT12/s);
});

test('Slack meets no rule that asks for a passkey, and approves nothing that it could not show', async () => {
  const { slack, call, pay, procura, click } = await served({
    rules: [askOf({ approvers: 'human:ben' }), askOf({ passkey: true }, { name: 'key', tools: 'bank/pay' })],
    tools: { look: { verbs: ['read'], secret: ['pin'] } },
  });
  await pay();
  await call('look', { pin: '1234' });
  await call('look', { memo: 'x'.repeat(3001) });
  await eventually(() => slack.messages).toHaveLength(3);
  expect(slack.messages.flatMap(buttonsOf)).toEqual([]);
  for (const approval of await procura.approvals.list()) {
    const refusal = approval.tool === 'bank/pay' ? /needs a passkey/ : /cannot show all/;
    expect(await click(forged(approval), 'UBEN')).toMatch(refusal);
  }
  expect((await procura.approvals.list()).map(({ answers }) => answers)).toEqual([[], [], []]);
});

test("a tenant's requests go to its own people, and only its own secret vouches for their answers", async () => {
  captureStderr();
  const own = await workspace('xoxb-acme');
  const secret = 'a'.repeat(32);
  const { slack, site, procura, pay, send } = await served({
    rules: [askOf({ approvers: 'group:finance' })],
    config: { tenants: 'tenants/*.yaml' },
    files: {
      'tenants/acme.yaml': { people: PEOPLE, slack: { ...own.config, signing_secret: secret } },
      'tenants/globex.yaml': { people: { 'human:cy': { slack: 'UCY', groups: 'finance' } } },
      'tenants/initech.yaml': '',
    },
  });
  const asked = {};
  for (const tenant of ['acme', 'globex', 'initech']) {
    const opened = await site.open({ tenant });
    await opened.grants.issue(rootGrant());
    await opened.guard('bank/look', () => {})({}, { grant: 'root' });
    [asked[tenant]] = await opened.approvals.list();
    await opened.close();
  }
  expect([slack, own].map(({ messages }) => messages.map(({ to }) => to).sort())).toEqual([['UCY'], ['UADA', 'UBEN']]);
  expect(new Set(own.calls.map(({ authorization }) => authorization))).toEqual(new Set(['Bearer xoxb-acme']));

  await pay();
  const [ours] = await procura.approvals.list();
  const statuses = [
    await send(clickOn(forged(ours), 'UADA', { secret })),
    await send(clickOn(forged(asked.acme, 'acme'), 'UADA')),
    await send(clickOn(forged(asked.initech, 'initech'), 'UADA')),
    await send(clickOn(forged(ours, '../procura'), 'UADA')),
    await send(clickOn(forged(ours, 'acme'), 'UADA', { secret })),
    await send(clickOn(forged(asked.globex, 'globex'), 'UADA')),
    await send(clickOn(forged(asked.acme, 'acme'), 'UADA', { secret })),
  ];
  expect([statuses, own.whispers.length, slack.whispers.length]).toEqual([[401, 401, 401, 401, 200, 200, 200], 1, 1]);
  expect(await procura.approvals.list()).toHaveLength(1);
  await eventually(() => own.messages.map(({ text }) => text)).toEqual(Array(2).fill('Approved: bank/look'));
});
