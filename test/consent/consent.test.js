import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { Browser, minutesPass, replicaAs } from '../console/login-support.js';
import { answerOf, JWT_BEARER, newKey, now, outsideIssuer, proofOf, STORES } from '../identity/support.js';
import { connectAsPerson } from '../support/consent.js';
import { CALLBACK, call, company, listen, newProvider, PAYING } from './support.js';

const errorOf = async (pending) => (await pending).body.error;
const grantOf = (tokens) => tokens.authorization_details[0].identifier;

test("the SDK's client gets what the person left of a template, refreshes, and stops when they revoke", async () => {
  const outside = await outsideIssuer();
  const rules = [{ name: 'who', tools: ['bank/balance'], when: 'claims.email != "ada@acme.example"', effect: 'deny' }];
  const { resource, origin, open, ran, statement, request, tokensOf } = await company({
    config: { issuers: [outside.entry], policy: { default: 'allow', rules } },
  });
  let page;
  const { client, provider } = await connectAsPerson(resource, async (url) => {
    page = await open(url, 'ada');
    return page.allow({ budgets: ['100'], forMs: 3_600_000 });
  });
  onTestFinished(() => client.close());
  expect(page.question).toMatchObject({
    app: { name: 'Desk', isConfigured: false },
    person: 'human:ada',
    offers: [{ verbs: [{ tools: ['balance'] }, { tools: ['pay'] }], budgets: [{ remaining: '500.00' }] }],
  });
  const { body: grant } = await statement(provider.saved.tokens);
  expect(grant).toMatchObject({
    principal: { id: 'human:ada' },
    actor: { id: expect.stringMatching(/^app:desk-/) },
    authority_source: { type: 'oauth_authorization', issuer: origin },
  });
  expect(Date.parse(grant.expires_at) - Date.now()).toBeLessThanOrEqual(3_600_000);
  expect(atob(provider.saved.tokens.access_token.split('.')[1].replace(/[-_]/g, 'A'))).not.toContain('acme.example');
  expect([await call(client, 'pay', 80), await call(client, 'pay', 30)]).toEqual(['done', 'BUDGET_EXCEEDED']);

  const first = provider.saved.tokens.refresh_token;
  provider.saved.tokens.access_token = 'lapsed';
  expect(await call(client, 'balance')).toBe('done');
  expect(provider.saved.tokens.refresh_token).not.toBe(first);
  // Another yes refills nothing, and needs no second login.
  expect((await open(request().url, undefined, page.browser)).question.offers[0].budgets[0].remaining).toBe('420.00');

  const bob = await tokensOf('bob');
  const revoke = (browser) => browser.send(`grants/${grant.authority_id}/revoke`, {});
  expect((await bob.browser.send('grants')).body.grants.map(({ id }) => id)).toEqual([grantOf(bob)]);
  expect([(await revoke(bob.browser)).status, (await revoke(page.browser)).status]).toEqual([404, 200]);
  expect(await call(client, 'balance')).toBe('GRANT_REVOKED');
  expect(ran).toEqual(['pay 80', 'balance']);
});

test.each(STORES)('a code works once, and a refresh token rotates, on two replicas of %s', async (store) => {
  const { site, origin, request, open, refresh, statement, tokensOf, post, client_id, register } = await company({
    store,
  });
  const other = await replicaAs(site, origin);
  const { url, redeem } = request();
  const page = await open(url, 'ada');
  const [back, twice] = await Promise.all([page.allow(), page.allow()]);
  expect(Object.fromEntries(new URL(back).searchParams)).toEqual({ code: expect.any(String), state: 's', iss: origin });
  expect((await page.send({ verbs: ['read'] })).status).toBe(409);
  expect((await page.browser.send('grants')).body.grants).toHaveLength(1);

  const stranger = (await register({ redirect_uris: [CALLBACK] })).body.client_id;
  for (const [wrong, error] of [
    [{ code_verifier: 'x'.repeat(43) }, 'invalid_grant'],
    [{ code_verifier: '' }, 'invalid_grant'],
    [{ client_id: stranger }, 'invalid_grant'],
    [{ redirect_uri: `${CALLBACK}/` }, 'invalid_grant'],
    [{ resource: `${origin}/mcp/mail` }, 'invalid_target'],
    [{ code: 'nonsense' }, 'invalid_grant'],
    [{ grant_type: 'refresh_token', refresh_token: new URL(back).searchParams.get('code') }, 'invalid_grant'],
  ])
    expect(await errorOf(redeem(back, wrong)), JSON.stringify(wrong)).toBe(error);
  const { body: once } = await redeem(back, {}, undefined, other);
  expect((await statement(once)).status).toBe(200);
  expect(await errorOf(redeem(twice))).toBe('invalid_grant');
  expect([(await statement(once)).status, await errorOf(refresh(once))]).toEqual([401, 'invalid_grant']);

  const first = await tokensOf('ada');
  expect(await errorOf(refresh(first, { client_id: stranger }))).toBe('invalid_grant');
  const raced = await Promise.all([refresh(first), refresh(first, {}, other), refresh(first)]);
  expect(raced.map(({ status }) => status)).toEqual([200, 200, 200]);
  const { body: third } = await refresh(raced[1].body);
  expect((await statement(third)).status).toBe(200);
  expect(await errorOf(refresh(first, {}, other))).toBe('invalid_grant');
  expect([(await statement(third)).status, await errorOf(refresh(third))]).toEqual([401, 'invalid_grant']);

  const leaving = await tokensOf('ada');
  expect((await post('revoke', { token: leaving.refresh_token, client_id: stranger })).status).toBe(400);
  expect((await post('revoke', { token: leaving.refresh_token, client_id })).status).toBe(200);
  expect((await statement(leaving)).status).toBe(401);
  const { grants } = (await page.browser.send('grants')).body;
  expect(grants.map(({ status }) => status)).toEqual(['revoked', 'revoked', 'revoked']);
});

test('tokens end with time, with the grant and with an erasure, and outlast a suspension', async () => {
  const { site, request, open, refresh, statement, tokensOf } = await company();
  const procura = await site.open();
  const [late, short, paused] = [
    await tokensOf('bob'),
    await tokensOf('bob', {}, { forMs: 60_000 }),
    await tokensOf('ada'),
  ];
  const unused = request();
  const back = await (await open(unused.url, 'bob')).allow();
  const { body: next } = await refresh(late);
  await procura.grants.suspend(grantOf(paused));
  minutesPass(6);
  const refused = [unused.redeem(back), refresh(short), refresh(late)];
  expect(await Promise.all(refused.map(errorOf))).toEqual(Array(3).fill('invalid_grant'));
  expect(await errorOf(refresh(next))).toBe('invalid_grant');

  const { body: kept } = await refresh(paused);
  expect((await statement(kept)).status).toBe(401);
  await procura.grants.resume(grantOf(paused));
  expect((await statement(kept)).status).toBe(200);
  await procura.evidence.erase({ principal: 'human:ada' });
  expect([(await statement(kept)).status, await errorOf(refresh(kept))]).toEqual([401, 'invalid_grant']);
  expect(await paused.browser.session()).toMatchObject({ authenticated: false });
});

test('a bad request never redirects to a stranger, and an answer cannot widen or be forged', async () => {
  const { site, origin, request, register, open } = await company();
  const web = 'https://app.example/back?a=1';
  const { body: app } = await register({ client_name: '<b>', redirect_uris: [web, 'evil://x', CALLBACK] });
  expect(app.redirect_uris).toEqual([web, CALLBACK]);
  const endOf = async (fields) => {
    const { status, headers } = await fetch(request({ client_id: app.client_id, ...fields }).url, {
      redirect: 'manual',
    });
    const to = new URL(headers.get('location') ?? '', origin);
    return status === 303 ? (to.searchParams.get('error') ?? to.pathname) : status;
  };
  for (const [fields, end] of [
    [{ redirect_uri: web }, '/console/consent'],
    [{ redirect_uri: 'http://127.0.0.1:4711/callback' }, '/console/consent'],
    ...['https://app.example:8443/back?a=1', `${web}&b`, 'http://localhost:9/callback', `${CALLBACK}#`, ''].map(
      (redirect_uri) => [{ redirect_uri }, 400],
    ),
    [{ redirect_uri: 'http://127.0.0.1:9@app.example/callback' }, 400],
    [{ client_id: 'nobody' }, 400],
    [{ client_id: 'constructor' }, 400],
    [{ redirect_uri: web, code_challenge: '' }, 400],
    [{ code_challenge_method: 'plain' }, 'invalid_request'],
    [{ response_type: 'token' }, 'unsupported_response_type'],
    [{ resource: 'https://other.example/mcp/bank' }, 'invalid_target'],
    [{ state: 's'.repeat(2400) }, 'invalid_request'],
  ])
    expect(await endOf(fields), JSON.stringify(fields)).toBe(end);
  for (const metadata of [[], { redirect_uris: ['http://app.example/'] }, { redirect_uris: [web + 'a'.repeat(2000)] }])
    expect((await register(metadata)).status).toBe(400);

  const page = await open(request({ state: 's'.repeat(1500) }).url, 'ada');
  expect((await page.browser.fetch('/console/consent')).headers.get('x-frame-options')).toBe('DENY');
  for (const wider of [
    { verbs: ['delete'] },
    { verbs: [] },
    { budgets: ['500.01'] },
    { forMs: 8 * 86_400_000 },
    { terms: 'old' },
  ])
    expect(String((await page.send(wider)).status), JSON.stringify(wider)).toMatch(/^4/);
  const [{ template, terms }] = page.question.offers;
  const cookieAlone = Object.assign(page.browser.copy(), { token: undefined });
  expect((await cookieAlone.send(page.api, { template, terms, verbs: ['read'] })).status).toBe(401);
  const reading = await open(request({ scope: 'bank.read offline_access' }).url, undefined, page.browser);
  expect(reading.question.offers[0].verbs).toMatchObject([{ verb: 'read' }]);
  expect((await reading.send({ verbs: ['transact'] })).status).toBe(403);

  expect((await open(request().url, 'eve')).question.offers).toEqual([]);
  const procura = await site.open();
  await procura.principals.block('human:ada');
  expect((await page.send()).status).toBe(403);
  expect(await procura.grants.list()).toEqual([]);
});

test('a client may be configured, or described by a document that is internal only if it is listed', async () => {
  const key = await newKey();
  const fetched = [];
  const host = await listen(({ url }, response) => {
    fetched.push(url);
    const signs = url === '/signs' && { token_endpoint_auth_method: 'private_key_jwt', jwks: { keys: [key.jwk] } };
    const client_id = url === '/lies' ? `${host}/app` : host + url;
    response.end(JSON.stringify({ client_id, client_name: 'Doc', redirect_uris: [CALLBACK], ...signs }));
  });
  let connections = 0;
  const unlisted = await listen(
    () => {},
    () => connections++,
  );
  const documents = Object.fromEntries(['app', 'signs', 'lies'].map((name) => [`${host}/${name}`, {}]));
  const clients = { portal: { secret: 'a+b c', redirect_uris: [CALLBACK, 'desk://back'] }, ...documents };
  const { origin, request, open, tokensOf, statement, post } = await company({ config: { clients } });
  const statusOf = async (client_id) => (await fetch(request({ client_id }).url, { redirect: 'manual' })).status;
  const secure = unlisted.replace('http', 'https');
  for (const id of [
    `${host}/lies`,
    `${host}/other`,
    `${secure}/app`,
    `${secure.replace('127.0.0.1', 'localhost')}/app`,
  ])
    expect(await statusOf(id), id).toBe(400);
  expect((await statement(await tokensOf('ada', { client_id: `${host}/app` }))).body.actor.id).toBe(`${host}/app`);
  expect([fetched, connections]).toEqual([['/lies', '/app'], 0]);

  const signed = request({ client_id: `${host}/signs` });
  const page = await open(signed.url, 'ada');
  const back = await page.allow();
  const claims = { iss: `${host}/signs`, sub: `${host}/signs`, aud: origin, exp: now() + 60, jti: randomUUID() };
  const proof = { client_assertion_type: JWT_BEARER, client_assertion: await key.sign(claims) };
  expect(await errorOf(signed.redeem(back))).toBe('invalid_client');
  const dpop = { dpop: await proofOf(key, `${origin}/oauth/token`, undefined, { htm: 'POST' }) };
  const { body: bound } = await signed.redeem(back, proof, dpop);
  expect(bound.token_type).toBe('DPoP');
  const again = { grant_type: 'refresh_token', refresh_token: bound.refresh_token, ...proof };
  expect(await errorOf(post('token', again))).toBe('invalid_client');
  const client_assertion = await key.sign({ ...claims, jti: randomUUID() });
  expect((await post('token', { ...again, client_assertion })).body.error_description).toContain('DPoP');

  const basic = (secret) => ({ authorization: `Basic ${btoa(`portal:${secret}`)}` });
  for (const [fields, headers] of [[{ client_secret: 'a+b c' }], [{}, basic('a+b c')], [{}, basic('a%2Bb+c')]]) {
    const { url, redeem } = request({ client_id: 'portal', redirect_uri: 'desk://back' });
    const back = await (await open(url, undefined, page.browser)).allow();
    for (const wrong of [undefined, basic('wrong')])
      expect(await errorOf(redeem(back, {}, wrong))).toBe('invalid_client');
    expect((await redeem(back, fields, headers)).status).toBe(200);
  }
  expect(() => loadConfig({ version: 1, clients: { x: { redirect_uris: 'javascript:/1' } } })).toThrow('must be https');
});

test('the URL or the login settles the tenant, and a stranger learns of none', async () => {
  const own = await newProvider({ ada: { groups: ['finance', 'root'] } }, { tenant: 'initech' });
  const provider = await newProvider();
  const access = [{ groups: 'root', tenants: '*', roles: 'operator' }];
  const everyone = { paying: { ...PAYING, groups: [], people: '*' } };
  const { site, origin, request, open, tokensOf, refresh } = await company({
    provider,
    config: { tenants: 'tenants/*.yaml', console: { oidc: provider.oidc, access } },
    files: {
      'tenants/globex.yaml': '',
      'tenants/hooli.yaml': { templates: everyone },
      'tenants/initech.yaml': { login: { ...own.oidc, code: 'k3j2h4g5' } },
    },
  });
  own.admit(origin);
  const at = (entrance) => ({ resource: `${origin}/t/${entrance}/mcp/bank` });
  const tenantsOf = ({ question }) => question.offers.map(({ tenant }) => tenant);
  const [ada, bob] = [await open(request().url, 'ada'), await open(request().url, 'bob')];
  expect([ada, bob].map(tenantsOf)).toEqual([['acme'], ['acme', 'globex']]);
  for (const tenant of ['globex', 'hooli', 'initech', 'nobody']) {
    expect(tenantsOf(await open(request(at(tenant)).url, undefined, ada.browser))).toEqual([]);
    expect((await ada.send({}, { ...ada.question.offers[0], tenant })).status).toBe(403);
  }

  async function seenBy(entrance) {
    const { challenge } = await answerOf(fetch(at(entrance).resource, { method: 'POST' }));
    const { body } = await answerOf(fetch(/resource_metadata="(.*?)"/.exec(challenge)[1]));
    const { question } = await open(request(at(entrance)).url);
    const start = await new Browser(origin).fetch(`/console/oidc/start?at=${entrance}`);
    return JSON.stringify([challenge, body, question, new URL(start.headers.get('location')).origin]).replaceAll(
      entrance,
      '',
    );
  }
  const seen = await Promise.all(['nobody', 'globex', 'initech', 'initech:guessed1', 'nobody:k3j2h4g5'].map(seenBy));
  expect(new Set(seen).size).toBe(1);

  // A tenant's provider sends the person on to the platform's, whose code must then go to neither.
  const misled = new Browser(origin);
  const { searchParams } = new URL(
    (await misled.fetch('/console/oidc/start?at=initech:k3j2h4g5')).headers.get('location'),
  );
  await misled.fetch(`/console/oidc/callback?code=theirs&state=${searchParams.get('state')}`);
  expect(process.stderr.write.mock.calls.join()).toContain('came from another provider');

  let inside;
  const { client, provider: app } = await connectAsPerson(at('initech:k3j2h4g5').resource, async (url) => {
    inside = await open(url, 'ada');
    return inside.allow();
  });
  onTestFinished(() => client.close());
  expect(await call(client, 'balance')).toBe('done');
  expect(await inside.browser.session()).toMatchObject({ id: 'human:ada', tenants: ['initech'], roles: [] });
  expect((await inside.browser.send('grants', undefined, { 'procura-tenant': 'acme' })).status).toBe(403);
  const headers = { authorization: `Bearer ${app.saved.tokens.access_token}` };
  expect((await fetch(at('globex').resource, { method: 'POST', headers })).status).toBe(401);

  const tokens = await tokensOf('bob', at('globex'));
  site.write('tenants/globex.yaml', { templates: {} });
  await expect
    .poll(async () => Object.assign(tokens, (await refresh(tokens)).body).error, { timeout: 10_000 })
    .toBe('invalid_grant');
});
