import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ASK, budget, ending, gate, guarded, loopback, PAY, PAY_BATCH } from '../support/guarded.js';
import { records } from '../support/project.js';
import { payment, servedBank } from './support.js';

const TOOLS = {
  pay: { ...PAY, secret: ['memo'] },
  pay_batch: { ...PAY_BATCH, secret: ['memo'] },
  shell: { verbs: ['execute'], resources: [{ command: 'line' }] },
  move: { verbs: ['read'], resources: ['mcp://bank/accounts/{from}', 'mcp://bank/accounts/{to}'] },
};

const behind = (decision_point) => ({ services: { bank: { decision_point, tools: TOOLS } } });
const say = (decision) => (response) => response.end(JSON.stringify({ decision }));

/** A bank behind a decision point that does what `point.answer` does. */
async function consulting({ settings, ...options } = {}) {
  const point = { questions: [], answer: say(true) };
  const { url, requests, stop } = await loopback(async (response, request) => {
    const question = await json(request).catch(() => undefined);
    if (!question) return;
    point.questions.push(question);
    point.answer(response, question);
  });
  const config = behind({ url, headers: { authorization: 'Bearer marker-key' }, timeout: '30s', ...settings });
  return { point, url, requests, stop, ...(await guarded({ config, ...options })) };
}

test('a decision point sees the call without its secrets, and can only refuse further', async () => {
  const rules = [
    { name: 'not-s-2', resources: ['mcp://bank/suppliers/s-2'], effect: 'deny' },
    { ...ASK, when: 'money.amount > 50' },
  ];
  const { point, requests, pay, effects, procura } = await consulting({ rules, grant: { limits: budget('70') } });
  const { decisionId } = await pay({ invoice: 'i-1', memo: 'marker-memo' });
  expect(requests).toHaveLength(1);
  expect(requests[0].url).toBe('/access/v1/evaluation');
  expect(requests[0].headers).toMatchObject({ authorization: 'Bearer marker-key', 'x-request-id': decisionId });
  expect(point.questions[0]).toMatchObject({
    subject: { type: 'agent', id: 'agent:worker', properties: { principal: 'human:owner' } },
    action: { name: 'bank/pay', properties: { invoice: 'i-1', amount: '10.00', memo: '[secret]' } },
    resource: { type: 'procura_resource', id: 'mcp://bank/suppliers/s-1' },
    context: { grant: 'root', tenant: 'default', verbs: ['transact'] },
  });
  expect(await ending(pay({ supplier: 's-2' }))).toBe('POLICY_DENIED');
  expect(requests).toHaveLength(1);

  // Its refusal takes neither the approval, nor the invoice, nor the budget.
  const large = () => pay({ invoice: 'i-2', amount: '60' });
  await procura.approvals.approve((await large()).approvalId);
  point.answer = say(false);
  expect(await ending(large())).toBe('DECISION_POINT_DENIED');
  expect(effects).toHaveLength(1);
  point.answer = say(true);
  expect(await ending(large())).toBe('done');
  expect(await ending(pay())).toBe('BUDGET_EXCEEDED');
});

test('a decision point sees a command without its credentials', async () => {
  const grant = {
    aars_actions: ['execute', 'read', 'compute'],
    resources: ['mcp://bank/**', 'https://api.example/**'],
  };
  const { point, call } = await consulting({ grant });
  await call('shell', { line: 'curl -H "Authorization: Bearer marker-token" https://api.example/a' });
  expect(JSON.stringify(point.questions)).toMatch(/Bearer \[masked by Procura\]/);
  expect(JSON.stringify(point.questions)).not.toContain('marker-token');
});

test('each item and each resource is asked about, and one denial stops them all', async () => {
  const { point, call, effects } = await consulting();
  const batch = (count, prefix) => ({
    payments: Array.from({ length: count }, (_, n) => ({
      payee: { id: `s-${n}` },
      invoice: prefix + n,
      cents: 100,
      memo: 'marker-memo',
    })),
  });
  expect(await ending(call('pay_batch', batch(20, 'a')))).toBe('done');
  const seen = point.questions.map(({ resource, action }) => [resource.id, action.properties.payments]);
  expect(Object.fromEntries(seen)).toEqual(
    Object.fromEntries(
      batch(20, 'a').payments.map((item) => [`mcp://bank/suppliers/${item.payee.id}`, [{ ...item, memo: '[secret]' }]]),
    ),
  );
  expect(point.questions[0].context).toMatchObject({ items: 20, totals: [{ amount: '20.00', currency: 'EUR' }] });

  point.answer = (response, { resource }) => say(!resource.id.endsWith('s-19'))(response);
  expect(await ending(call('pay_batch', batch(20, 'b')))).toBe('DECISION_POINT_DENIED');
  expect(await ending(call('move', { from: 's-1', to: 's-19' }))).toBe('DECISION_POINT_DENIED');
  expect(effects).toHaveLength(1);
});

test('anything but a clear decision is an outage, and no secret reaches its record', async () => {
  const { point, url, requests, stop, pay, effects, procura } = await consulting();
  const outcomes = [];
  for (const answer of [
    say('true'),
    say(undefined),
    (response) => response.end('marker-reply'),
    (response) => response.end('{"decision":false,"decision":true}'),
    (response) => response.end(JSON.stringify({ decision: true, pad: 'x'.repeat(70_000) })),
    (response) => say(true)(response.writeHead(500)),
    (response) => say(true)(response.writeHead(307, { location: `${url}/elsewhere` })),
    (response) => response.destroy(),
  ]) {
    point.answer = answer;
    outcomes.push(await pay({ memo: 'marker-memo' }));
  }
  expect(requests).toHaveLength(outcomes.length);
  await stop();
  outcomes.push(await pay());
  expect(outcomes).toMatchObject(Array(9).fill({ status: 'unavailable', reasonCodes: ['DECISION_POINT_UNAVAILABLE'] }));
  expect(effects).toEqual([]);
  expect(JSON.stringify([outcomes, await records(procura)])).not.toMatch(/marker|127\.0\.0\.1/);
});

test('the wait ends at the timeout', async () => {
  const { point, pay } = await consulting({ settings: { timeout: '100ms' } });
  point.answer = (response) => response.write('{"decision":true');
  expect(await ending(pay())).toBe('DECISION_POINT_UNAVAILABLE');
});

test('a cancellation or a revocation during the wait stops the call', async () => {
  const { point, pay, procura, effects } = await consulting();
  const controller = new AbortController();
  point.answer = () => controller.abort();
  expect(await ending(pay({}, { signal: controller.signal }))).toBe('CALL_CANCELLED');

  const asked = gate();
  point.answer = (response) => asked.wait().then(() => say(true)(response));
  const outcome = pay();
  await asked.reached;
  await procura.grants.revoke('root');
  asked.open();
  expect(await ending(outcome)).toBe('GRANT_REVOKED');
  expect(effects).toEqual([]);
});

test('one Procura server is the decision point of another', async () => {
  const central = await servedBank({
    grant: { authority_id: 'central' },
    rules: [{ name: 'small', verbs: ['transact'], when: 'money.amount > 50', effect: 'deny' }],
  });
  const headers = { authorization: `Bearer ${central.key}` };
  const edge = await servedBank({ config: behind({ url: central.url, headers, timeout: '30s' }) });

  expect((await edge.ask(payment())).body.decision).toBe(true);
  expect((await edge.ask(payment({ amount: '51' }))).body.context.reasonCodes).toEqual(['DECISION_POINT_DENIED']);
  expect(await ending(edge.pay())).toBe('done');
  const payments = [100, 5100].map((cents) => ({ payee: { id: 's-1' }, invoice: `b-${cents}`, cents }));
  expect(await ending(edge.call('pay_batch', { payments }))).toBe('DECISION_POINT_DENIED');
  await central.procura.grants.revoke('central');
  expect(await ending(edge.pay())).toBe('DECISION_POINT_DENIED');
  expect(edge.effects).toHaveLength(1);
});
