import { expect, test } from 'vitest';
import { budget, loopback, moneyOf, PAY } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';
import { bearer, payment, servedBank, WORKER } from './support.js';

const codeOf = ({ decision, context }) => decision || (context.reasonCodes?.join() ?? context.error.status);
const NOT_S2 = { name: 'not-s-2', resources: ['mcp://bank/suppliers/s-2'], effect: 'deny' };
const LOOK = { subject: WORKER, action: { name: 'look' }, resource: { type: 'account', id: 'a' } };

test('an evaluation is recorded, and uses no budget, business key or approval', async () => {
  const { ask, pay, procura } = await servedBank({
    grant: { limits: budget('100') },
    rules: [{ name: 'large', tools: ['bank/pay'], when: 'money.amount > 80', effect: 'approval_required' }],
  });
  const answers = [await ask(payment({ amount: '60' })), await ask(payment({ amount: '60' }))];
  expect(answers).toMatchObject(Array(2).fill({ status: 200, body: { decision: true } }));
  const evaluations = (await records(procura)).filter(({ type }) => type === 'evaluation');
  expect(evaluations.map(({ decisionId }) => decisionId)).toEqual(answers.map(({ body }) => body.context.decisionId));

  const large = await ask(payment({ amount: '90' }));
  expect(large.body).toMatchObject({ decision: false, context: { status: 'approval_required' } });
  expect(await procura.approvals.list()).toEqual([]);
  expect(Number((await moneyOf(procura)).spent)).toBe(0);

  expect(await pay({ invoice: 'i-1', amount: '60' })).toMatchObject({ status: 'done' });
  expect(codeOf((await ask(payment())).body)).toBe('DUPLICATE_REQUEST');
  expect(codeOf((await ask(payment({ invoice: 'i-2', amount: '60' }))).body)).toBe('BUDGET_EXCEEDED');
});

test('a subject is its one grant in force, or the one that it names', async () => {
  const { ask, procura } = await servedBank();
  const as = async (properties, id = WORKER.id) =>
    codeOf((await ask({ ...payment(), subject: { type: 'user', id, properties } })).body);
  expect(await as({}, 'agent:stranger')).toBe('GRANT_NOT_FOUND');
  expect(await as({ grant: 'root' }, 'agent:stranger')).toBe('ACTOR_MISMATCH');

  await procura.grants.issue(rootGrant({ authority_id: 'reader', principal: 'human:other', aars_actions: ['read'] }));
  expect(await ask(payment())).toMatchObject({ status: 400, body: { detail: expect.stringContaining('several') } });
  expect(await as({ grant: 'root' })).toBe(true);
  expect(await as({ principal: 'human:other' })).toBe('ACTION_NOT_ALLOWED');
  expect(await as({ grant: 'root', principal: 'human:other' })).toBe('GRANT_NOT_FOUND');

  await procura.grants.revoke('root');
  expect(await as({})).toBe('ACTION_NOT_ALLOWED');
  expect(await as({ grant: 'root' })).toBe('GRANT_REVOKED');
});

test('the resource, the properties and the context are arguments', async () => {
  const schema = { type: 'object', properties: { account: { type: 'string' } }, additionalProperties: false };
  const { ask } = await servedBank({
    tools: { strict: { verbs: ['read'], schema } },
    grant: { purposes: ['audit', 'pay'] },
    fallback: 'deny',
    rules: [
      { name: 'strict', tools: ['bank/strict'], effect: 'allow' },
      {
        name: 'all',
        tools: ['bank/look'],
        when: 'args.account == "a" && args.owner == "o" && args.depth == 2 && args.context.zone == "eu"',
        effect: 'allow',
      },
    ],
  });
  const question = {
    subject: WORKER,
    action: { name: 'look', properties: { depth: 2 } },
    resource: { type: 'account', id: 'a', properties: { owner: 'o' } },
    context: { zone: 'eu', purpose: 'audit' },
    unknown: 'is ignored',
  };
  const withContext = async (context) => codeOf((await ask({ ...question, context })).body);
  expect(codeOf((await ask(question)).body)).toBe(true);
  expect(await withContext({ zone: 'us', purpose: 'audit' })).toBe('POLICY_DENIED');
  expect(await withContext({ zone: 'eu', purpose: 'fun' })).toBe('PURPOSE_NOT_ALLOWED');
  expect(codeOf((await ask({ ...LOOK, action: { name: 'strict' }, context: question.context })).body)).toBe(true);
});

test('a malformed request is an error, and authentication comes before it', async () => {
  const { url, ask, askAll, admin } = await servedBank();
  const { resource: _, ...noResource } = payment();
  for (const body of [
    '',
    '[]',
    '{"subject":1,"subject":2}',
    noResource,
    { ...payment(), subject: { id: WORKER.id } },
    { ...payment(), action: { name: 7 } },
    { ...payment(), context: [] },
    payment({ supplier: 's-9' }),
    payment({ amount: '-1' }),
  ]) {
    expect([body, (await ask(body)).status]).toEqual([body, 400]);
  }
  expect((await ask(payment(), { 'content-type': 'text/plain' })).status).toBe(400);
  expect((await askAll({ ...payment(), evaluations: Array(101).fill({}) })).status).toBe(400);
  expect((await askAll({ ...payment(), options: { evaluations_semantic: 'some' } })).status).toBe(400);

  const stranger = await ask('{', { ...bearer('wrong'), 'x-request-id': 'r-1' });
  expect([stranger.status, stranger.headers.get('x-request-id')]).toEqual([401, 'r-1']);
  expect((await ask('{', bearer(await admin.operatorKey('audit', ['auditor'])))).status).toBe(403);
  const operator = await ask(payment(), { ...bearer(await admin.operatorKey('boss')), 'x-request-id': 'r-2' });
  expect([operator.body.decision, operator.headers.get('x-request-id')]).toEqual([true, 'r-2']);

  expect(await (await fetch(`${url}/.well-known/authzen-configuration`)).json()).toEqual({
    policy_decision_point: url,
    access_evaluation_endpoint: `${url}/access/v1/evaluation`,
    access_evaluations_endpoint: `${url}/access/v1/evaluations`,
  });
});

test('a batch has defaults, three semantics, and errors of its own for each item', async () => {
  const { askAll, procura } = await servedBank({ rules: [NOT_S2] });
  const to = (id) => ({ resource: { type: 'supplier', id } });
  const run = async (evaluations, evaluations_semantic) =>
    (await askAll({ ...payment(), evaluations, options: { evaluations_semantic } })).body.evaluations.map(codeOf);

  expect(await run([{}, to('s-2'), {}], 'deny_on_first_deny')).toEqual([true, 'POLICY_DENIED']);
  expect((await records(procura)).filter(({ type }) => type === 'evaluation')).toHaveLength(2);
  expect(await run([to('s-2'), {}, {}], 'permit_on_first_permit')).toEqual(['POLICY_DENIED', true]);
  expect(await run([to('s-2'), { resource: {} }, null, { action: { name: 'steal' } }, {}])).toEqual([
    'POLICY_DENIED',
    400,
    400,
    'TOOL_NOT_DECLARED',
    true,
  ]);
  expect(await run(Array(100).fill({}))).toEqual(Array(100).fill(true));
  expect((await askAll({ ...payment(), evaluations: [] })).body.decision).toBe(true);
});

test('an agent asks only about itself at its own service, and learns no reasons', async () => {
  const look = { verbs: ['read'] };
  const services = { bank: { tools: { pay: PAY, look } }, mail: { tools: { look } } };
  const { ask, admin } = await servedBank({ rules: [NOT_S2], config: { explain: false, services } });
  const own = bearer(await admin.token('root', 'bank'));
  expect((await ask(LOOK)).status).toBe(400);
  expect((await ask(LOOK, own)).body.decision).toBe(true);

  const { body } = await ask(payment({}, 's-2'), own);
  expect(body).toMatchObject({ decision: false, context: { status: 'denied' } });
  expect(JSON.stringify(body)).not.toMatch(/POLICY|not-s-2/);
  for (const other of [
    { action: { name: 'mail/look' } },
    { subject: { type: 'agent', id: 'agent:other' } },
    { subject: { ...WORKER, properties: { grant: 'other' } } },
    { subject: { ...WORKER, properties: { principal: 'human:other' } } },
  ]) {
    expect((await ask({ ...LOOK, ...other }, own)).status).toBe(403);
  }
});

test('an outage is an error, and no denial', async () => {
  const registry = await loopback((response) => response.writeHead(500).end());
  const { ask, askAll } = await servedBank({ tools: { pay: { ...PAY, facts: { supplier: { url: registry.url } } } } });
  const { status, body } = await ask(payment());
  expect([status, body.outcome, body.decision]).toEqual([503, 'unavailable', undefined]);
  expect((await askAll({ evaluations: [payment(), LOOK] })).body.evaluations).toMatchObject([
    { decision: false, context: { error: { status: 503 }, reasonCodes: ['FACTS_UNAVAILABLE'] } },
    { decision: true },
  ]);
});
