import Ajv from 'ajv/dist/2020.js';
import { expect, test } from 'vitest';
import { Credentials } from '../../src/engine/admin/credentials.ts';
import { invoice, PAY } from '../mcp/support.js';
import { keyPair } from '../support/keys.js';
import { project, records, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

const ajv = new Ajv({ strict: false });

const RULES = [
  {
    name: 'large',
    when: 'money.amount > 50',
    effect: 'approval_required',
    approval: { approvers: ['human:approver'], standing: true },
  },
];

async function setUp() {
  const services = { bank: { tools: { pay: PAY } }, mail: { tools: { send: { verbs: ['communicate'] } } } };
  const files = project({ 'procura.yaml': { policy: { default: 'allow', rules: RULES }, services } });
  const procura = await files.open();
  const limits = { budgets: [{ amount: '100', currency: 'EUR' }] };
  await procura.grants.issue(rootGrant({ limits, delegation: { redelegation: true } }));
  const { url } = await serve(files);
  const admin = await credentials(files);
  const document = await (await fetch(`${url}/v1/openapi.json`)).json();
  const used = new Set();

  /** Calls a route, and holds its answer against the OpenAPI document. */
  const as =
    (credential) =>
    async (method, path, body, id = '') => {
      const headers = credential ? { authorization: `Bearer ${credential}` } : {};
      const text = typeof body === 'string' ? body : JSON.stringify(body);
      const response = await fetch(url + path.replace('{id}', encodeURIComponent(id)), { method, headers, body: text });
      const json = await response.json();
      const { responses, operationId } = document.paths[path.split('?')[0]][method.toLowerCase()];
      const { content } = response.ok ? responses[200] : document.components.responses.Problem;
      const validate = ajv.compile(content[response.headers.get('content-type').split(';')[0]].schema);
      expect(validate(json) || validate.errors).toBe(true);
      if (response.ok) used.add(operationId);
      return { code: response.status, json };
    };
  return { files, procura, admin, document, used, as, agent: as(await admin.token('root', 'bank')) };
}

const operationsOf = ({ paths }) =>
  Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );

test('every route works, and answers as the OpenAPI document says', async () => {
  const { files, admin, document, used, as, agent } = await setUp();
  const operator = as(await admin.operatorKey('human:operator'));
  const approver = as(await admin.operatorKey('human:approver', ['approver']));
  const large = { tool: 'bank/pay', args: invoice('i-1', { amount: '60.00' }) };

  expect((await agent('POST', '/v1/decide', large)).json.effect).toBe('approval_required');
  expect((await operator('GET', '/v1/approvals')).json).toEqual([]);
  const { approvalId } = (await agent('POST', '/v1/reserve', large)).json;
  const { digest } = (await approver('GET', '/v1/approvals/{id}', undefined, approvalId)).json;
  expect(
    (await approver('POST', '/v1/approvals/{id}/approve', { digest: 'sha256:0' }, approvalId)).json.reasonCodes,
  ).toEqual(['DIGEST_MISMATCH']);
  expect((await approver('POST', '/v1/approvals/{id}/approve', { digest }, approvalId)).json.status).toBe('approved');

  const lose = async (call) => {
    const { reservation, decision, decisionId } = (await agent('POST', '/v1/reserve', call)).json;
    await as(reservation)('POST', '/v1/dispatch', { inputDigest: decision.inputDigest });
    await as(reservation)('POST', '/v1/settle', { ended: 'lost' });
    return decisionId;
  };
  const holds = [await lose(large), await lose({ tool: 'bank/pay', args: invoice('i-2') })];
  expect((await operator('GET', '/v1/holds')).json.map(({ holdId }) => holdId).sort()).toEqual(holds.toSorted());
  await operator('POST', '/v1/holds/{id}/release', { reason: 'not at the bank' }, holds[0]);
  await operator('POST', '/v1/holds/{id}/commit', { reason: 'on the statement' }, holds[1]);
  expect((await operator('GET', '/v1/grants/{id}/usage', undefined, 'root')).json[0].budgets[0]).toMatchObject({
    held: '0.00',
    spent: '10.00',
  });
  expect((await agent('GET', '/v1/own/budget')).json.budgets).toEqual([{ currency: 'EUR', remaining: '90.00' }]);
  await operator('POST', '/v1/payments/{id}/reverse', { reason: 'returned' }, holds[1]);
  expect((await operator('GET', '/v1/payments')).json.payments).toMatchObject([
    { state: 'failed' },
    { state: 'reversed' },
  ]);
  expect((await operator('GET', '/v1/payments/totals')).json.totals).toMatchObject([{ spent: 0 }]);
  const again = (await agent('POST', '/v1/reserve', large)).json.approvalId;
  await approver('POST', '/v1/approvals/{id}/reject', { note: 'no' }, again);
  expect((await agent('GET', '/v1/own/approvals/{id}?wait=1s', undefined, again)).json.status).toBe('rejected');
  expect((await operator('POST', '/v1/explain', { ...large, grant: 'root' })).json.reasonCodes).toEqual([
    'APPROVAL_REJECTED',
  ]);

  const next = (await agent('POST', '/v1/reserve', { ...large, args: invoice('i-9', { amount: '51.00' }) })).json;
  expect(next.approvalUrl).toContain(`/console/approvals/${next.approvalId}`);
  const shown = (await approver('GET', '/v1/approvals/{id}', undefined, next.approvalId)).json;
  const standing = { digest: shown.digest, standing: { for: '1h' } };
  await approver('POST', '/v1/approvals/{id}/approve', standing, next.approvalId);
  expect((await operator('GET', '/v1/standing-approvals')).json).toMatchObject([{ standing: { used: 0 } }]);
  await operator('POST', '/v1/standing-approvals/{id}/revoke', {}, next.approvalId);
  expect((await operator('GET', '/v1/standing-approvals')).json).toEqual([]);

  await operator('POST', '/v1/grants', rootGrant({ authority_id: 'a/b' }));
  expect((await operator('POST', '/v1/grants', rootGrant({ authority_id: 'a/b' }))).code).toBe(409);
  await operator('POST', '/v1/grants/{id}/delegate', { authority_id: 'child', actor: 'agent:sub' }, 'root');
  for (const verb of ['suspend', 'resume', 'renew', 'revoke'])
    await operator('POST', `/v1/grants/{id}/${verb}`, undefined, 'a/b');
  for (const verb of ['block', 'unblock'])
    await operator('POST', `/v1/principals/{id}/${verb}`, { reason: 'drill' }, 'human:owner');
  for (const verb of ['block', 'unblock', 'revoke'])
    await operator('POST', `/v1/actors/{id}/${verb}`, undefined, 'agent:sub');
  await agent('POST', '/v1/own/grants/{id}/revoke', undefined, 'child');
  expect((await operator('GET', '/v1/grants/{id}', undefined, 'child')).json.revocation.status).toBe('revoked');
  expect((await operator('GET', '/v1/grants')).json).toHaveLength(3);

  await as((await new Credentials(admin.tenant).addOperator('bank', ['verifier'], 60_000, { service: 'bank' })).key)(
    'POST',
    '/v1/inspect',
    { grant: 'root', level: 'I3' },
  );
  await operator('GET', '/v1/evidence/receipts/{id}', undefined, holds[0]);
  const first = (await operator('GET', '/v1/evidence?limit=5')).json;
  const rest = (await operator('GET', `/v1/evidence?from=${first.next}`)).json;
  const all = [...first.records, ...rest.records];
  expect(all.map(({ seq }) => seq)).toEqual([...all.keys()]);
  expect(all.findLast(({ type }) => type === 'grant.revoked')).toMatchObject({ by: 'human:operator', as: 'operator' });

  const platform = as(await (await credentials(files, '.platform')).operatorKey('onboarding'));
  await platform('POST', '/v1/tenants', { name: 'acme' });
  await platform('GET', '/v1/tenants');
  await platform('POST', '/v1/evidence/follow', {});
  await platform('GET', '/v1/tenants/{id}', undefined, 'acme');
  await platform('POST', '/v1/tenants/{id}', {}, 'acme');
  await platform('POST', '/v1/tenants/{id}/operators', { id: 'human:ops' }, 'acme');
  await platform('POST', '/v1/tenants/{id}/remove', {}, 'acme');
  await operator('POST', '/v1/agents', {
    id: 'agent:new',
    key: keyPair('ed25519').publicKey.export({ format: 'jwk' }),
  });
  await operator('GET', '/v1/agents');
  await operator('POST', '/v1/agents/{id}/remove', {}, 'agent:new');
  expect([...used].sort()).toEqual(
    operationsOf(document)
      .map(({ operationId }) => operationId)
      .sort(),
  );
});

test('each route takes only its own kind of credential, and asks for it before it reads the body', async () => {
  const { admin, document, as, agent } = await setUp();
  const { reservation } = (await agent('POST', '/v1/reserve', { tool: 'bank/pay', args: invoice('i-1') })).json;
  const kinds = {
    none: undefined,
    agent: await admin.token('root', 'bank'),
    operator: await admin.operatorKey('human:operator'),
    reservation,
  };
  for (const { path, method, security } of operationsOf(document)) {
    for (const [kind, credential] of Object.entries(kinds)) {
      if (kind in security[0]) continue;
      const { code } = await as(credential)(method, path, method === 'POST' ? '{"a":' : undefined, 'root');
      expect([path, kind, code]).toEqual([path, kind, 401]);
    }
  }
});

test('roles and tenants keep operators apart', async () => {
  const { files, admin, as } = await setUp();
  const auditor = as(await admin.operatorKey('human:auditor', ['auditor']));
  expect((await auditor('GET', '/v1/grants')).json).toHaveLength(1);
  expect((await auditor('POST', '/v1/grants/{id}/revoke', undefined, 'root')).code).toBe(403);
  expect((await auditor('GET', '/v1/approvals/{id}', undefined, 'any')).code).toBe(403);
  const stranger = as(await (await credentials(files, 'other')).operatorKey('human:operator'));
  expect((await stranger('GET', '/v1/grants')).json).toEqual([]);
  expect((await stranger('POST', '/v1/grants/{id}/revoke', undefined, 'root')).code).toBe(404);
  expect((await stranger('POST', '/v1/grants', JSON.stringify(files.write('grant.yaml', rootGrant())))).code).toBe(400);
});

test('decide reserves nothing, tells an agent no reason, and keeps to its audience', async () => {
  const { procura, agent } = await setUp();
  const call = { tool: 'bank/pay', args: invoice('i-1'), nonce: 'n' };
  for (const _ of [1, 2]) expect((await agent('POST', '/v1/decide', call)).json.effect).toBe('allow');
  const denied = (await agent('POST', '/v1/decide', { ...call, args: invoice('i-1', { amount: '101' }) })).json;
  expect(Object.keys(denied).sort()).toEqual(['decisionId', 'effect', 'message', 'status']);
  expect((await agent('POST', '/v1/decide', { tool: 'mail/send' })).code).toBe(401);
  expect((await agent('POST', '/v1/decide', '{"tool":"bank/pay","tool":"mail/send"}')).code).toBe(400);
  expect((await procura.grants.usage('root'))[0].calls.used).toBe(0);
  expect((await records(procura)).slice(1).map(({ type }) => type)).toEqual(['evaluation', 'evaluation', 'evaluation']);
});

test('a reservation is dispatched once, and only for its own digest', async () => {
  const { as, agent } = await setUp();
  const reserve = async (number) =>
    (await agent('POST', '/v1/reserve', { tool: 'bank/pay', args: invoice(number) })).json;
  const dispatch = async ({ reservation }, { decision }) =>
    (await as(reservation)('POST', '/v1/dispatch', { inputDigest: decision.inputDigest })).code;
  const [one, other] = [await reserve('i-1'), await reserve('i-2')];
  expect((await Promise.all([dispatch(one, one), dispatch(one, one)])).sort()).toEqual([200, 403]);
  expect([await dispatch(other, one), await dispatch(other, other)]).toEqual([403, 403]);
  expect([(await reserve('i-1')).outcome, (await reserve('i-2')).status]).toEqual(['duplicate', 'reserved']);
});

test.each([
  ['succeeded', 'duplicate'],
  ['timeout', 'duplicate'],
  ['never_left', 'reserved'],
])('a caller that skips dispatch and reports %s finds the same invoice %s', async (ended, expected) => {
  const { as, agent } = await setUp();
  const reserve = async () => (await agent('POST', '/v1/reserve', { tool: 'bank/pay', args: invoice('i-1') })).json;
  expect((await as((await reserve()).reservation)('POST', '/v1/settle', { ended })).code).toBe(200);
  const again = await reserve();
  expect(again.outcome ?? again.status).toBe(expected);
});
