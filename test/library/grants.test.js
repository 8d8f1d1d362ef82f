import { expect, test } from 'vitest';
import { budget, codeOf, DELEGABLE, ending, endings, eventually, guarded, moneyOf } from '../support/guarded.js';
import { inHours, records, rootGrant } from '../support/project.js';

const child = (id, fields) => ({ authority_id: id, actor: `agent:${id}`, ...fields });
const ONWARD = { delegation: { redelegation: true } };
const statuses = async (procura) =>
  Object.fromEntries((await procura.grants.list()).map((each) => [each.authority_id, each.revocation.status]));

const BOUNDED = {
  ...DELEGABLE,
  resources: ['mcp://bank/suppliers/*'],
  purposes: ['pay-invoices'],
  limits: {
    calls: 50,
    ...budget('100.00', '7d'),
    tools: ['bank/pay'],
    args: { 'bank/pay': { supplier: { in: ['s-1', 's-2'] }, amount: { max: '60' } } },
  },
};

test.each([
  ['ACTION_NOT_ALLOWED', { aars_actions: ['read'] }],
  ['ACTION_NOT_ALLOWED', { limits: { tools: [] } }],
  ['RESOURCE_NOT_ALLOWED', { resources: ['mcp://bank/suppliers/s-10', 'mcp://bank/*'] }],
  ['PURPOSE_NOT_ALLOWED', { purposes: [] }],
  ['PURPOSE_NOT_ALLOWED', { purposes: ['a', 'b'] }],
  ['PURPOSE_NOT_ALLOWED', { purposes: ['a'] }, { purpose: 'b' }],
  ['ARGUMENT_NOT_ALLOWED', { limits: { tools: ['bank/pay'], args: { 'bank/pay': { supplier: { in: [] } } } } }],
  ['ARGUMENT_NOT_ALLOWED', { limits: { tools: ['bank/pay'], args: { 'bank/pay': { amount: { max: '9.99' } } } } }],
  ['ARGUMENT_NOT_ALLOWED', { limits: { args: { 'bank/pay': { 'not.there': { min: 0 } } } } }],
  ['CALL_LIMIT_EXCEEDED', { limits: { calls: 0 } }],
  ['BUDGET_EXCEEDED', { limits: { budgets: [] } }],
  ['BUDGET_EXCEEDED', { limits: budget('0.00') }],
  ['BUDGET_EXCEEDED', { limits: { budgets: [{ amount: '99', currency: 'USD' }] } }],
  ['GRANT_EXPIRED', { expires_at: '2020-01-01T00:00:00Z' }],
  ['GRANT_NOT_YET_VALID', { not_before: '2100-01-01T00:00:00Z', expires_at: '2101-01-01T00:00:00Z' }],
  ['ACTOR_MISMATCH', {}, { actor: 'agent:other' }],
  ['GRANT_NOT_FOUND', {}, { grant: 'other' }],
  ['GRANT_NOT_FOUND', {}, { grant: undefined }],
])('%s under %j', async (code, grant, options) => {
  const { procura, pay, effects } = await guarded({ grant, rules: [{ name: 'all', effect: 'allow' }] });
  const { decisionId, ...outcome } = await pay({}, options);
  expect(outcome).toMatchObject({ status: 'denied', reasonCodes: [code] });
  expect(effects).toEqual([]);
  expect((await records(procura)).at(-1)).toMatchObject({ decisionId, effect: 'deny', reasonCodes: [code] });
});

test('a child that would be wider is refused, with the way in which it is', async () => {
  const { procura } = await guarded({ grant: BOUNDED });
  const wider = [
    ['CHILD_WIDENS_ACTIONS', { aars_actions: ['delete'] }],
    ['CHILD_WIDENS_RESOURCES', { resources: ['mcp://bank/suppliers/**'] }],
    ['CHILD_WIDENS_PURPOSES', { purposes: ['other'] }],
    ['CHILD_WIDENS_LIMITS', { limits: { calls: 51 } }],
    ['CHILD_WIDENS_LIMITS', { limits: { tools: ['bank/look'] } }],
    ['CHILD_WIDENS_LIMITS', { limits: budget('100.01', '7d') }],
    ['CHILD_WIDENS_LIMITS', { limits: budget('100.00', '1d') }],
    ['CHILD_WIDENS_LIMITS', { limits: { budgets: [{ amount: '1', currency: 'USD' }] } }],
    ['CHILD_WIDENS_LIMITS', { limits: { args: { 'bank/pay': { supplier: { in: ['s-3'] } } } } }],
    ['CHILD_WIDENS_LIMITS', { limits: { args: { 'bank/pay': { amount: { max: 61 } } } } }],
    ['CHILD_WIDENS_TIME', { expires_at: inHours(9) }],
    ['CHILD_WIDENS_INSPECTION', { inspection: { ceiling: 'I4' } }],
    ['CHILD_WIDENS_INSPECTION', { inspection: { training_use: true } }],
    ['DELEGATION_DEPTH_EXCEEDED', { delegation: { max_depth: 3 } }],
    ['AUTHORITY_LAUNDERING', { principal: 'human:other' }],
    ['AUTHORITY_LAUNDERING', { relationship: 'direct' }],
    ['AUTHORITY_LAUNDERING', { parent_authority_id: 'other' }],
    ['AUTHORITY_LAUNDERING', { authority_context_id: 'a-clean-slate' }],
    ['GRANT_ID_TAKEN', { authority_id: 'root' }],
  ];
  for (const [code, fields] of wider) {
    expect(await codeOf(procura.grants.delegate('root', child('c', fields))), JSON.stringify(fields)).toBe(code);
  }
  expect(await procura.grants.list()).toHaveLength(1);
  expect((await records(procura)).filter(({ type }) => type === 'grant.refused')).toHaveLength(wider.length);
});

test('a root that claims too much, or asks for what cannot be enforced, is refused', async () => {
  const { procura } = await guarded({ grant: null });
  for (const [code, fields] of [
    ['AUTHORITY_LAUNDERING', { relationship: 'direct' }],
    ['AUTHORITY_LAUNDERING', { relationship: 'impersonated' }],
    ['AUTHORITY_LAUNDERING', { parent_authority_id: 'other' }],
    ['UNSUPPORTED_PRINCIPAL', { principal: { type: 'ai', id: 'ai:x' } }],
    ['GRANT_INVALID', { limits: { tokens: 5 } }],
    ['GRANT_INVALID', { resources: ['mcp://bank/s-*'] }],
    ['GRANT_INVALID', { inspection: { required: 'I4' } }],
    ['GRANT_INVALID', { inspection: { third_party_isolation: false } }],
    ['GRANT_INVALID', { delegation: { attenuation_required: false } }],
    ['GRANT_INVALID', { revocation: { propagate_to_descendants: false } }],
    ['GRANT_INVALID', { approval: { type: 'external_authority' } }],
    ['GRANT_INVALID', { approval: { type: 'external_authority' } }],
  ]) {
    expect(await codeOf(procura.grants.issue(rootGrant(fields))), JSON.stringify(fields)).toBe(code);
  }
  expect(await codeOf(procura.grants.issue(rootGrant(), { actor: 'agent:worker' }))).toBe('AUTHORITY_LAUNDERING');
  expect(await procura.grants.list()).toEqual([]);
});

test('a child inherits all that it omits, except redelegation', async () => {
  const { procura } = await guarded({ grant: BOUNDED });
  const { grants } = procura;
  expect(await codeOf(grants.delegate('root', child('c'), { actor: 'agent:other' }))).toBe('ACTOR_MISMATCH');
  const { principal, resources, aars_actions, purposes, limits, expires_at } = await grants.show('root');
  expect(await grants.delegate('root', child('c'), { actor: 'agent:worker' })).toMatchObject({
    ...{ principal, resources, aars_actions, purposes, limits, expires_at },
    relationship: 'delegated',
    parent_authority_id: 'root',
    delegation: { redelegation: false, max_depth: 0 },
    delegation_chain: [{ authority_id: 'root' }, { authority_id: 'c', delegator: { id: 'agent:worker' } }],
  });
  expect((await records(procura)).at(-1)).toMatchObject({ type: 'grant.delegated', as: 'actor', chain: ['root', 'c'] });
  expect(await codeOf(grants.delegate('c', child('d')))).toBe('REDELEGATION_NOT_ALLOWED');
});

test("ten grandchildren that mention no limits spend their ancestor's budget once", async () => {
  const { procura, pay, effects } = await guarded({ grant: BOUNDED });
  await procura.grants.delegate('root', child('c', ONWARD));
  const ids = Array.from({ length: 10 }, (_, index) => `g${index}`);
  await Promise.all(ids.map((id) => procura.grants.delegate('c', child(id))));
  expect(await ending(pay({ supplier: 's-3' }, { grant: 'g0' }))).toBe('ARGUMENT_NOT_ALLOWED');
  await endings(ids.map((grant) => pay({ amount: '50.00' }, { grant })));
  expect(effects).toHaveLength(2);
  expect(await ending(pay({ amount: '0.01' }))).toBe('BUDGET_EXCEEDED');
});

test('a call limit and a nonce reach across a tree, and a refused call uses neither', async () => {
  const { procura, pay, effects } = await guarded({ grant: { ...DELEGABLE, limits: { calls: 2 } } });
  await procura.grants.delegate('root', child('c'));
  expect(await ending(pay({}, { nonce: 'n', actor: 'agent:other' }))).toBe('ACTOR_MISMATCH');
  expect(await ending(pay({}, { nonce: 'n' }))).toBe('done');
  expect(await ending(pay({}, { nonce: 'n', grant: 'c' }))).toBe('REPLAY_DETECTED');
  expect(await ending(pay({}, { grant: 'c' }))).toBe('done');
  expect(await ending(pay({}, { grant: 'c' }))).toBe('CALL_LIMIT_EXCEEDED');
  await procura.grants.issue(rootGrant({ authority_id: 'other' }));
  expect(await ending(pay({}, { nonce: 'n', grant: 'other' }))).toBe('done');
  expect(effects).toHaveLength(3);
});

test('a chain is at most 16 grants long', async () => {
  const { procura, pay } = await guarded({ grant: { delegation: { redelegation: true, max_depth: 99 } } });
  let parent = 'root';
  for (let length = 2; length <= 16; length++) {
    parent = (await procura.grants.delegate(parent, child(`g${length}`, ONWARD))).authority_id;
  }
  expect(await ending(pay({}, { grant: parent }))).toBe('done');
  expect(await codeOf(procura.grants.delegate(parent, child('g17')))).toBe('DELEGATION_DEPTH_EXCEEDED');
});

test('suspension reaches descendants until it is lifted, and revocation for good', async () => {
  const { procura, pay, effects, worker } = await guarded({ grant: DELEGABLE });
  const { grants } = (await worker()).procura;
  await grants.delegate('root', child('c', ONWARD));
  await grants.delegate('c', child('d'));
  const asD = () => ending(pay({}, { grant: 'd' }));
  expect(await asD()).toBe('done');

  expect((await grants.suspend('c')).grants).toEqual(['c', 'd']);
  expect(await asD()).toBe('GRANT_SUSPENDED');
  expect(await codeOf(grants.resume('d'))).toBe('GRANT_SUSPENDED');
  expect(await codeOf(grants.delegate('c', child('e')))).toBe('GRANT_SUSPENDED');
  await grants.resume('c');
  expect(await asD()).toBe('done');

  await grants.revoke({ actor: 'agent:c' });
  expect(await asD()).toBe('GRANT_REVOKED');
  for (const change of ['resume', 'renew', 'suspend']) expect(await codeOf(grants[change]('d'))).toBe('GRANT_REVOKED');
  expect(await codeOf(grants.delegate('root', child('c')))).toBe('GRANT_ID_TAKEN');
  expect(await statuses(procura)).toEqual({ root: 'active', c: 'revoked', d: 'revoked' });
  expect(effects).toHaveLength(2);
});

test('a blocked principal has no call and no delegation until it is unblocked', async () => {
  const { procura, pay, effects } = await guarded({ grant: DELEGABLE });
  await procura.principals.block('human:owner');
  expect(await ending(pay())).toBe('PRINCIPAL_BLOCKED');
  expect(await codeOf(procura.grants.delegate('root', child('c')))).toBe('PRINCIPAL_BLOCKED');
  await procura.principals.unblock('human:owner');
  expect(await ending(pay())).toBe('done');
  expect(effects).toHaveLength(1);
});

test('renewal after expiry keeps the spending, and only children that inherited their expiry follow', async () => {
  const { procura, pay } = await guarded({ grant: { ...DELEGABLE, limits: budget('100.00') } });
  const { grants } = procura;
  await grants.delegate('root', child('follower', ONWARD));
  await grants.delegate('follower', child('deep'));
  const own = await grants.delegate('root', child('own', { expires_at: inHours(1) }));
  const gone = await grants.delegate('root', child('gone'));
  await grants.revoke('gone');
  await grants.delegate('root', child('strict', { renewal: { on_failure: 'request_new_authority' } }));
  await pay({}, { grant: 'deep' });

  await grants.renew('root', { for: '50ms', shorten: true });
  await eventually(() => statuses(procura)).toMatchObject({ root: 'expired', deep: 'expired', own: 'expired' });
  await eventually(async () => (await procura.explain('bank/look', {}, { grant: 'deep' })).reasonCodes).toEqual([
    'GRANT_EXPIRED',
  ]);
  expect(await codeOf(grants.renew('follower'))).toBe('CHILD_WIDENS_TIME');
  expect(await codeOf(grants.renew('root', { actor: 'agent:worker' }))).toBe('AUTHORITY_LAUNDERING');

  const { expires_at } = await grants.renew('root', { for: '2d' });
  expect((await grants.show('deep')).expires_at).toBe(expires_at);
  expect((await grants.show('own')).expires_at).toBe(own.expires_at);
  expect((await grants.show('gone')).expires_at).toBe(gone.expires_at);
  expect(await ending(pay({}, { grant: 'deep' }))).toBe('done');
  expect(await ending(pay({}, { grant: 'strict' }))).toBe('GRANT_EXPIRED');
  expect(await moneyOf(procura)).toMatchObject({ spent: '20.00' });
});

test('a renewal that would end a grant sooner changes nothing, unless that is asked for', async () => {
  const { grants } = (await guarded({ grant: { expires_at: inHours(720) } })).procura;
  const before = await grants.show('root');
  for (const term of [{ for: '8h' }, { until: inHours(719) }, { for: '8h', shorten: 'no' }])
    expect(await codeOf(grants.renew('root', term))).toBe('RENEWAL_SHORTENS');
  expect(await grants.show('root')).toEqual(before);
  const until = inHours(8);
  expect(Date.parse((await grants.renew('root', { until, shorten: true })).expires_at)).toBe(Date.parse(until));
});

test("renewal stays within the statement's terms", async () => {
  const { procura } = await guarded({ grant: { renewal: { max_continuous_duration: '1d' } } });
  expect(await codeOf(procura.grants.renew('root', { for: '2d' }))).toBe('RENEWAL_NOT_ALLOWED');
  expect(await codeOf(procura.grants.renew('root', { until: inHours(-1) }))).toBe('RENEWAL_NOT_ALLOWED');
  expect(await codeOf(procura.grants.renew('root', { for: 'long' }))).toBe('ARGUMENTS_INVALID');
  expect((await procura.grants.renew('root', { for: '20h' })).revocation.status).toBe('active');
});

test('a replacement takes over the spending, holds and nonces of the grant that it ends', async () => {
  const { procura, pay } = await guarded({ grant: { ...DELEGABLE, limits: budget('100.00') } });
  await procura.grants.delegate('root', child('c'));
  await pay({}, { nonce: 'n' });
  const held = await pay({}, { grant: 'c' }, () => Promise.reject(new Error('no reply')));
  const next = rootGrant({ authority_id: 'next', limits: budget('25.00', '7d') });
  expect(await codeOf(procura.grants.issue({ ...next, principal: 'human:other' }, { replaces: 'root' }))).toBe(
    'GRANT_INVALID',
  );
  await procura.grants.issue(next, { replaces: 'root' });

  expect(await statuses(procura)).toEqual({ root: 'superseded', c: 'revoked', next: 'active' });
  expect(await ending(pay({}, { grant: 'c' }))).toBe('GRANT_REVOKED');
  expect(await ending(pay({}, { grant: 'next' }))).toBe('BUDGET_EXCEEDED');
  await procura.holds.release(held.decisionId, { reason: 'never arrived' });
  expect(await ending(pay({}, { grant: 'next', nonce: 'n' }))).toBe('REPLAY_DETECTED');
  expect(await ending(pay({}, { grant: 'next' }))).toBe('done');
});

test('two tenants with the same agent, grant id, nonce and invoice share nothing', async () => {
  const grant = { limits: budget('10.00') };
  const { procura, pay, effects, worker } = await guarded({ grant });
  const other = await worker({ tenant: 'other' });
  expect(await ending(other.pay())).toBe('GRANT_NOT_FOUND');
  await other.procura.grants.issue(rootGrant(grant));
  const send = (pay) => pay({ invoice: 'i-1' }, { nonce: 'n', context: 'c' }, () => Promise.reject(new Error('lost')));
  const { decisionId } = await send(pay);
  await procura.grants.revoke('root');
  await procura.principals.block('human:owner');
  await send(other.pay);
  expect(effects).toHaveLength(2);
  expect(await codeOf(other.procura.holds.release(decisionId, { reason: 'not mine' }))).toBe('HOLD_NOT_FOUND');
  expect(new Set((await records(other.procura)).map(({ tenant }) => tenant))).toEqual(new Set(['other']));
});
