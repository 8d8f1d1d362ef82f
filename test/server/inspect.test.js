import { expect, test } from 'vitest';
import { Credentials } from '../../src/engine/admin/credentials.ts';
import { connect } from '../../src/gateways/client/connect.ts';
import { Verifier } from '../../src/verifier.ts';
import { ACCESS_TOKEN, details, EXCHANGE, JWT, post, tenantOf } from '../identity/support.js';
import { endpoint } from '../support/endpoint.js';
import { BUYER, inspected, SELLER, sellersGrant } from '../support/inspected.js';
import { records } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

async function setUp(options) {
  const world = await inspected(options);
  const { url } = await serve(world.site);
  const admin = await credentials(world.site);
  const as =
    (credential) =>
    async (body, path = '/v1/inspect') => {
      const headers = { authorization: `Bearer ${credential}` };
      const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) });
      return { code: response.status, json: await response.json() };
    };
  const verifierAt = async (service) =>
    as(
      (await new Credentials(admin.tenant).addOperator(`service:${service}`, ['verifier'], 3_600_000, { service })).key,
    );
  const helper = new Verifier({ keys: `${url}/.well-known/jwks.json`, service: 'mail' });
  return { ...world, url, admin, as, verifierAt, helper };
}

test("a verifier gets a disclosure that the server's keys verify, or a refusal with the alternatives", async () => {
  const grant = { inspection: { ceiling: 'I2' }, assurance: { alternative_assurance: ['signed_receipt'] } };
  const { procura, call, verifierAt, helper } = await setUp({ grant });
  const { decisionId } = await call('mail/send');
  const ask = await verifierAt('mail');
  const { json } = await ask({ grant: 'buyer', level: 'I2' });
  expect((await helper.disclosure(json)).read().receipts.entries).toMatchObject([{ decisionId }]);
  expect(await ask({ grant: 'buyer', level: 'I3' })).toMatchObject({
    code: 403,
    json: { reasonCodes: ['INSPECTION_CEILING_EXCEEDED'], ceiling: 'I2', alternatives: ['signed_receipt'] },
  });
  expect((await records(procura)).slice(-2)).toMatchObject([
    { type: 'inspection.granted', by: 'service:mail' },
    { type: 'inspection.refused', by: 'service:mail' },
  ]);
  expect((await ask({ grant: 'buyer', level: 'I9' })).code).toBe(400);
});

test('a verifier asks only about its own service, and no other credential asks at all', async () => {
  const { procura, admin, as, verifierAt } = await setUp();
  const demand = { grant: 'buyer', level: 'I1' };
  const [bank, weather] = [await verifierAt('bank'), await verifierAt('weather')];
  expect((await bank(demand)).json.content.capabilities).toEqual({
    verbs: ['transact'],
    tools: ['bank/pay'],
    resources: ['mcp://bank/**'],
  });
  expect((await bank({ ...demand, service: 'mail' })).code).toBe(403);
  expect((await records(procura)).at(-1)).toMatchObject({
    type: 'inspection.refused',
    by: 'service:bank',
    about: 'mail',
  });
  expect(await weather(demand)).toEqual(await weather({ ...demand, grant: 'missing' }));
  expect((await bank({}, '/v1/grants/buyer/revoke')).code).toBe(403);
  expect((await as(await admin.operatorKey('human:operator'))(demand)).code).toBe(403);
  expect((await as(await admin.token('buyer', 'mail'))(demand)).code).toBe(401);
});

test('a verifier can name only a context from which the grant has called it', async () => {
  const config = { state_providers: { memory: (await endpoint(() => ({ items: [] }))).settings } };
  const { procura, call, verifierAt } = await setUp({ grant: { inspection: { ceiling: 'I4' } }, config });
  await procura.grants.issue(sellersGrant());
  await call('bank/pay', { payee: 'p' }, { context: 'paying' });
  await call('mail/read', { box: 'buyer', folder: 'inbox' }, { context: 'reading' });
  await call('mail/read', { box: 'seller', folder: 'inbox' }, { grant: 'seller', context: 'for-seller' });
  const bank = await verifierAt('bank');
  const ask = (context) => bank({ grant: 'buyer', level: 'I4', context });
  expect((await ask('paying')).json.content.context).toEqual({
    name: 'paying',
    labels: [],
    roots: [],
    state: [],
    providers: ['memory'],
  });
  const unused = await ask('unused');
  expect(unused).toMatchObject({ code: 403, json: { reasonCodes: ['GRANT_NOT_FOUND'] } });
  expect([await ask('reading'), await ask('for-seller')]).toEqual([unused, unused]);
});

test('an enforcement point in another process is given the receipt that its service requires', async () => {
  const { url, admin, helper } = await setUp({
    grant: { inspection: {}, assurance: { alternative_assurance: ['signed_receipt'] } },
    mail: { inspection: { requires: 'I5', accepts: ['signed_receipt'] } },
  });
  const remote = await connect(url, { token: await admin.token('buyer', 'mail') });
  const { decisionId, value } = await remote.guard('mail/send', (_, { receipt }) => helper.receipt(receipt))({});
  expect(value).toMatchObject({ decisionId, principal: BUYER });
});

test('token exchange launders no authority, and neither does an agent that turns to the routes of operators', async () => {
  const { site, url, procura, as } = await setUp();
  const tenant = await tenantOf(site, url);
  const [parent, child] = [
    await tenant.agent('agent:mail', { namesContexts: true }),
    await tenant.agent('subagent:sorter'),
  ];
  const subject_token = await parent.logIn({ audience: 'mail', context: 'run' });
  const drafts = [
    { principal: SELLER },
    { relationship: 'direct' },
    { relationship: 'impersonated' },
    { parent_authority_id: 'other' },
    { delegation_chain: [{ delegator: BUYER, delegate: 'subagent:sorter' }] },
    { authority_context_id: 'clean' },
  ];
  for (const draft of drafts) {
    const form = await parent.form({
      grant_type: EXCHANGE,
      subject_token,
      subject_token_type: ACCESS_TOKEN,
      actor_token: await child.assertion({ delegator: parent.clientId }),
      actor_token_type: JWT,
      authorization_details: details(draft),
    });
    expect((await post(`${url}/oauth/token`, form)).body.error_description).toMatch(/: AUTHORITY_LAUNDERING$/);
  }
  for (const path of ['/v1/grants', '/v1/grants/buyer/renew'])
    expect((await as(subject_token)({}, path)).code).toBe(401);
  expect(await procura.grants.list()).toHaveLength(1);
});
