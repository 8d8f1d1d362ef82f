import { expect, test } from 'vitest';
import { ASK, budget, codeOf, DELEGABLE, ending, endings, eventually, guarded, PAY } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';

const INVOICE = { invoice: 'i-1' };

/** A payment that waits for approval. `repeat` sends it again. */
async function asked({ approval, ...options } = {}) {
  const bank = await guarded({ rules: [{ ...ASK, approval }], ...options });
  const repeat = (change) => bank.pay({ ...INVOICE, ...change });
  const { status, approvalId } = await repeat();
  expect(status).toBe('approval_required');
  return { ...bank, repeat, id: approvalId, approvals: bank.procura.approvals };
}

test('an approval outlives its process, runs nothing itself, and is shared by repeats', async () => {
  const { procura, repeat, id, worker, effects } = await asked();
  expect((await Promise.all([repeat(), repeat()])).map(({ approvalId }) => approvalId)).toEqual([id, id]);
  await procura.close();

  const { procura: restarted, pay } = await worker();
  expect(await restarted.approvals.list()).toMatchObject([{ approvalId: id, tool: 'bank/pay', args: INVOICE }]);
  const waiting = restarted.approvals.wait(id);
  await restarted.approvals.approve(id);
  expect((await waiting).status).toBe('approved');
  expect(effects).toEqual([]);

  expect(await ending(pay(INVOICE))).toBe('done');
  expect(effects).toHaveLength(1);
  expect((await restarted.approvals.show(id)).status).toBe('used');
  expect(await codeOf(restarted.approvals.approve(id))).toBe('APPROVAL_NOT_PENDING');
});

test.each([{ supplier: 's-2' }, { currency: 'USD' }, { memo: 'added' }])(
  'it does not cover the change %j',
  async (change) => {
    const { approvals, id, repeat, effects } = await asked();
    await approvals.approve(id);
    expect(await ending(repeat(change))).toBe('APPROVAL_REQUIRED');
    expect(effects).toEqual([]);
    expect(await ending(repeat())).toBe('done');
  },
);

test("it does not cover a change of the payee's account, even where facts are cached", async () => {
  let iban = 'A';
  const { approvals, id, repeat, effects } = await asked({
    tools: { pay: { ...PAY, facts: { supplier: { function: 'supplier', max_age: '1h' } } } },
    host: { facts: { supplier: () => ({ iban }) } },
  });
  expect((await approvals.approve(id)).items).toMatchObject([{ facts: { supplier: { iban: 'A' } } }]);
  iban = 'B';
  expect(await ending(repeat())).toBe('APPROVAL_REQUIRED');
  expect(effects).toEqual([]);
});

test('it covers no other grant, and no rule that has changed since', async () => {
  const { site, procura, approvals, id, pay, worker, effects } = await asked({ grant: DELEGABLE });
  await approvals.approve(id);
  await procura.grants.delegate('root', { authority_id: 'child', actor: 'agent:child' });
  expect(await ending(pay(INVOICE, { grant: 'child' }))).toBe('APPROVAL_REQUIRED');
  site.write('policy.yaml', { default: 'allow', rules: [{ ...ASK, approval: { quorum: 2 } }] });
  expect(await ending((await worker()).pay(INVOICE))).toBe('APPROVAL_REQUIRED');
  expect(effects).toEqual([]);
});

test('suspension and revocation cancel it, and resuming does not bring it back', async () => {
  const { procura, approvals, id, repeat, effects } = await asked();
  await approvals.approve(id);
  expect((await procura.grants.suspend('root')).cancelledApprovals).toEqual([id]);
  await procura.grants.resume('root');
  const { approvalId } = await repeat();
  expect((await procura.grants.revoke('root')).cancelledApprovals).toEqual([approvalId]);
  expect(await codeOf(approvals.approve(approvalId))).toBe('APPROVAL_NOT_PENDING');
  expect(await ending(repeat())).toBe('GRANT_REVOKED');
  expect(effects).toEqual([]);
});

test('no answer counts from the agent, its sub-agent or a sibling', async () => {
  const { procura, approvals, id, pay, effects } = await asked({ grant: DELEGABLE });
  for (const name of ['child', 'sibling'])
    await procura.grants.delegate('root', { authority_id: name, actor: `agent:${name}` });
  const { approvalId } = await pay(INVOICE, { grant: 'child' });
  for (const each of [id, approvalId]) {
    for (const by of ['agent:worker', 'agent:child', 'agent:sibling']) {
      expect(await codeOf(approvals.approve(each, { by }))).toBe('AUTHORITY_LAUNDERING');
    }
  }
  expect(await approvals.list()).toHaveLength(2);
  expect((await records(procura)).filter(({ type }) => type === 'approval.refused')).toHaveLength(6);
  expect(effects).toEqual([]);
});

test('a rejection reaches the agent with its note, and can take back an unused approval', async () => {
  const { approvals, id, repeat, effects } = await asked();
  await approvals.approve(id);
  await approvals.reject(id, { note: 'wrong supplier' });
  expect(await repeat()).toMatchObject({
    status: 'denied',
    reasonCodes: ['APPROVAL_REJECTED'],
    message: expect.stringContaining('wrong supplier'),
  });
  expect(await codeOf(approvals.approve(id))).toBe('APPROVAL_NOT_PENDING');
  expect(effects).toEqual([]);
});

test('an expired approval cannot be answered, and the call asks anew', async () => {
  const { approvals, id, repeat } = await asked({ approval: { ttl: '50ms' } });
  expect((await approvals.wait(id)).status).toBe('expired');
  await eventually(() => approvals.list()).toEqual([]);
  expect(await codeOf(approvals.approve(id))).toBe('APPROVAL_NOT_PENDING');
  expect((await repeat()).approvalId).not.toBe(id);
});

test('a quorum needs that many of the named people', async () => {
  const approval = { approvers: ['human:a', 'human:b', 'human:owner'], quorum: 2, exclude_principal: true };
  const { approvals, id, repeat, effects } = await asked({ approval });
  for (const by of [undefined, 'human:stranger', 'human:owner']) {
    expect(await codeOf(approvals.approve(id, { by }))).toBe('APPROVER_NOT_ALLOWED');
  }
  await approvals.approve(id, { by: 'human:a' });
  await approvals.approve(id, { by: 'human:a' });
  expect(await ending(repeat())).toBe('APPROVAL_REQUIRED');
  expect(effects).toEqual([]);
  await approvals.approve(id, { by: 'human:b' });
  expect(await ending(repeat())).toBe('done');
});

test('a name does not stand for a passkey, nor an answer for another digest', async () => {
  const { approvals, id } = await asked({ approval: { passkey: true } });
  expect(await codeOf(approvals.approve(id, { by: 'human:a' }))).toBe('APPROVER_NOT_ALLOWED');
  expect(await codeOf(approvals.approve(id, { digest: 'sha256:00' }))).toBe('DIGEST_MISMATCH');
  expect(await codeOf(approvals.approve('ap-none'))).toBe('APPROVAL_NOT_FOUND');
});

test('when a grant and a rule both ask, both must be satisfied', async () => {
  const grant = { approval: { required: true, type: 'principal' } };
  const { approvals, id, repeat } = await asked({ grant, approval: { approvers: ['human:a'] } });
  expect((await approvals.approve(id, { by: 'human:a' })).status).toBe('pending');
  await approvals.approve(id, { by: 'human:owner' });
  expect(await ending(repeat())).toBe('done');
});

test('nobody is asked about a call that would be refused anyway', async () => {
  const rules = [{ ...ASK, when: 'money.amount > 10' }];
  const { procura, pay } = await guarded({ rules, grant: { limits: budget('100.00') } });
  await pay(INVOICE);
  expect(await ending(pay({ ...INVOICE, amount: '50.00' }))).toBe('DUPLICATE_REQUEST');
  expect(await ending(pay({ amount: '500.00' }))).toBe('BUDGET_EXCEEDED');
  expect(await procura.approvals.list()).toEqual([]);
});

test('the approver gets every argument, however long the one before it', async () => {
  const { procura, call } = await guarded({ rules: [ASK] });
  const args = {
    memo: '\u001b[2J\r\u202e\0x'.repeat(2600),
    supplier: 's-9',
    invoice: 'i',
    amount: '1',
    currency: 'EUR',
    n: 2n ** 64n,
  };
  const shown = (await procura.approvals.show((await call('pay', args)).approvalId)).args;
  expect({ ...shown, n: BigInt(String(shown.n)) }).toEqual(args);
});

test('a secret is shown only to the approver while it is pending, and the approval is bound to it', async () => {
  const { procura, pay, effects } = await guarded({ rules: [ASK], tools: { pay: { ...PAY, secret: ['memo'] } } });
  const { approvals } = procura;
  const { approvalId } = await pay({ ...INVOICE, memo: 'MARKER' });
  expect((await approvals.show(approvalId)).args.memo).toBe('MARKER');
  const elsewhere = [await approvals.list(), await approvals.approve(approvalId), await approvals.show(approvalId)];
  expect(await ending(pay({ ...INVOICE, memo: 'another' }))).toBe('APPROVAL_REQUIRED');
  await pay({ ...INVOICE, memo: 'MARKER' });
  expect(effects).toMatchObject([{ memo: 'MARKER' }]);
  expect(JSON.stringify([elsewhere, await records(procura)])).not.toContain('MARKER');
});

test('renewals keep a request, its approval and its rejection, whether a rule or a grant of the chain asks', async () => {
  const grant = { ...DELEGABLE, approval: { required: true } };
  const { procura, pay, effects } = await guarded({ rules: [ASK], grant });
  const { grants, approvals } = procura;
  await grants.delegate('root', { authority_id: 'child', actor: 'agent:sub' });
  const ask = (invoice) => pay({ invoice }, { grant: 'child' });
  const [id, rejected, revoked] = [await ask('A'), await ask('B'), await ask('C')].map((each) => each.approvalId);
  const { digest } = await approvals.show(id);
  await approvals.reject(rejected);
  await approvals.approve(revoked);

  await grants.renew('root', { for: '2d' });
  expect((await ask('A')).approvalId).toBe(id);
  await approvals.approve(id, { digest });
  await grants.renew('root', { for: '3d' });
  await grants.renew('child', { for: '1d', shorten: true });
  await Promise.all([ask('A'), ask('A'), ask('A')]);
  expect(effects).toMatchObject([{ invoice: 'A' }]);
  expect(await ending(ask('B'))).toBe('APPROVAL_REJECTED');

  await grants.suspend('root');
  await grants.renew('root', { for: '4d' });
  await grants.resume('root');
  expect((await approvals.show(revoked)).status).toBe('cancelled');
  expect(await ending(ask('C'))).toBe('APPROVAL_REQUIRED');
});

test('a standing approval outlasts a renewal, and not a replacement', async () => {
  const rules = [{ ...ASK, approval: { standing: true } }];
  const { procura, pay } = await guarded({ rules, grant: { limits: { approvers: ['human:a'] } } });
  await procura.approvals.approve((await pay()).approvalId, { by: 'human:a', standing: { for: '1h' } });
  const { authority_id, revocation, ...terms } = await procura.grants.renew('root', { for: '2d' });
  expect(await ending(pay())).toBe('done');
  await procura.grants.issue({ ...terms, authority_id: 'next' }, { replaces: 'root' });
  expect(await ending(pay({}, { grant: 'next' }))).toBe('APPROVAL_REQUIRED');
});

test('the approver sees a URL whole, and the evidence keeps none of its credentials', async () => {
  const { procura, pay } = await guarded({ rules: [ASK] });
  const hook = 'https://user:MARKER@example.test/paid?token=MARKER';
  expect((await procura.approvals.approve((await pay({ hook })).approvalId)).args.hook).toBe(hook);
  const log = await records(procura);
  expect(log.at(-1)).toMatchObject({ type: 'approval.approved', args: { hook: 'https://example.test/paid' } });
  expect(JSON.stringify(log)).not.toContain('MARKER');
});

test('a grant can name who must answer whatever asks, and a child cannot add to them', async () => {
  const { procura, approvals, id, repeat } = await asked({
    grant: { ...DELEGABLE, limits: { approvers: ['human:a'] } },
  });
  expect(await codeOf(approvals.approve(id))).toBe('APPROVER_NOT_ALLOWED');
  expect((await approvals.approve(id, { by: 'human:b' })).status).toBe('pending');
  await approvals.approve(id, { by: 'human:a' });
  expect(await ending(repeat())).toBe('done');
  const child = { actor: 'agent:child', limits: { approvers: ['human:b'] } };
  expect(await codeOf(procura.grants.delegate('root', child))).toBe('CHILD_WIDENS_LIMITS');
});

test("the refusal carries the approval's link", async () => {
  const { repeat, id } = await asked({ config: { serve: { url: 'https://procura.example' } } });
  const { approvalUrl, message } = await repeat();
  expect(approvalUrl).toBe(`https://procura.example/console/approvals/${id}`);
  expect(message).toContain(approvalUrl);
});

test('only so many wait under one root grant, and one that is answered or cancelled makes room', async () => {
  const config = { limits: { pending_approvals: 2 } };
  const { procura, approvals, id, pay, repeat } = await asked({ config, grant: DELEGABLE });
  const [WAITS, FULL] = ['APPROVAL_REQUIRED', 'APPROVAL_LIMIT_EXCEEDED'];
  await procura.grants.delegate('root', { authority_id: 'child', actor: 'agent:child' });
  expect(await ending(pay({}, { grant: 'child' }))).toBe(WAITS);
  expect(await endings([pay(), repeat()])).toEqual([FULL, WAITS]);
  await procura.grants.issue(rootGrant({ authority_id: 'other' }));
  expect(await ending(pay({}, { grant: 'other' }))).toBe(WAITS);

  await approvals.approve(id);
  expect((await endings([pay(), pay()])).sort()).toEqual([FULL, WAITS]);
  await approvals.reject(id);
  expect(await ending(pay())).toBe(FULL);
  await procura.grants.revoke('child');
  expect((await endings([pay(), pay()])).sort()).toEqual([FULL, WAITS]);
});

test('large requests fill that room sooner, though the first always fits', async () => {
  const { pay } = await guarded({ rules: [ASK], config: { limits: { pending_approvals: 3 } } });
  expect(await ending(pay({ attachment: 'x'.repeat(4 * 4096) }))).toBe('APPROVAL_REQUIRED');
  expect(await ending(pay())).toBe('APPROVAL_LIMIT_EXCEEDED');
});

test('one that expires makes room too', async () => {
  const rules = [{ ...ASK, approval: { ttl: '1s' } }];
  const { pay, worker } = await guarded({ rules, config: { limits: { pending_approvals: 1 } } });
  expect(await endings([pay(), pay()])).toEqual(['APPROVAL_REQUIRED', 'APPROVAL_LIMIT_EXCEEDED']);
  // A process closes expired approvals when it starts.
  await eventually(async () => ending((await worker()).pay())).toBe('APPROVAL_REQUIRED');
});
