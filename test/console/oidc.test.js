import { decodeJwt, SignJWT, UnsecuredJWT } from 'jose';
import { expect, onTestFinished, test, vi } from 'vitest';
import { logOut } from '../../src/server/identity/admin.ts';
import { newKey, outsideIssuer, STORES } from '../identity/support.js';
import { keyPair } from '../support/keys.js';
import { approve, Browser, consoleFor, endOf, minutesPass, replicaAs } from './login-support.js';
import { startProvider } from './oidc.js';

const ACCOUNTS = {
  controller: { groups: ['finance', 'globex-audit'], email: 'controller@acme.example', email_verified: true },
  clerk: { groups: 'finance', email: 'controller@acme.example', email_verified: false },
  intern: { groups: [], email: 'intern@acme.example', realm: { roles: ['finance'] } },
  owner: {},
  '00u1': {
    groups: 'finance',
    email: 'Buyer@acme.example',
    email_verified: true,
    preferred_username: 'buyer',
    oid: 'o-1',
  },
};

const ACCESS = [
  { groups: 'finance', roles: 'approver' },
  { groups: '{tenant}-audit', tenants: '*', roles: 'auditor' },
  { people: 'human:owner' },
];

async function withProvider({ oidc, issuers, people, provider: options, ...rest } = {}) {
  const provider = await startProvider(ACCOUNTS, options);
  onTestFinished(provider.close);
  const setting = await consoleFor({
    config: {
      tenants: 'tenants/*.yaml',
      issuers,
      people,
      console: { oidc: { ...provider.oidc, ...oidc }, access: ACCESS },
    },
    files: { 'tenants/acme.yaml': '', 'tenants/globex.yaml': '', 'tenants/initech.yaml': '' },
    ...rest,
  });
  provider.admit(setting.origin);
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  return {
    ...setting,
    provider,
    warnings: () => stderr.mock.calls.join('\n'),
    /** The browser, logged in, or else the error that the page would show. */
    async logIn(account) {
      const browser = new Browser(setting.origin);
      const { login, error } = await comeBack(browser, await atProvider(browser, account));
      if (login) await browser.redeem(login);
      return error ?? browser;
    },
  };
}

const locationOf = async (response) => new URL((await response).headers.get('location'), (await response).url);

/** Logs in at the provider, and returns the callback that it sends the browser to. */
async function atProvider(browser, account, next = '/console/') {
  let url = await locationOf(browser.fetch(`/console/oidc/start?${new URLSearchParams({ next })}`));
  while (url.origin !== browser.origin) {
    const form = url.pathname.startsWith('/interaction/') && { method: 'POST', body: new URLSearchParams({ account }) };
    url = await locationOf(browser.fetch(url, form || {}));
  }
  return url;
}

async function comeBack(browser, { pathname, search }) {
  const url = await locationOf(browser.fetch(pathname + search));
  return {
    page: url.href.replace(browser.origin, '').split('#')[0],
    ...Object.fromEntries(new URLSearchParams(url.hash.slice(1))),
  };
}

test('a person logs in at the provider, and has in each tenant the roles of their groups', async () => {
  const { logIn, origin, ask, call, recorded } = await withProvider({ approval: { approvers: ['human:controller'] } });
  expect(await new Browser(origin).session()).toEqual({ authenticated: false, methods: ['link', 'oidc'] });
  const browser = await logIn('controller');
  const tenants = ['acme', 'globex'];
  expect(await browser.session()).toMatchObject({
    id: 'human:controller',
    verified: true,
    roles: ['approver'],
    tenants,
  });
  const at = (tenant) => ({ 'procura-tenant': tenant });
  expect(await browser.session(at('globex'))).toMatchObject({ tenant: 'globex', roles: ['auditor'] });
  for (const other of ['initech', 'none', '../acme'])
    expect((await browser.send('/v1/grants', undefined, at(other))).status).toBe(403);

  const request = await ask();
  const path = `/v1/approvals/${request.approvalId}/approve`;
  expect((await browser.send(path, { digest: request.digest }, at('globex'))).status).toBe(404);
  expect(endOf(await approve(await logIn('clerk'), request))).toBe('APPROVER_NOT_ALLOWED');
  expect(endOf(await approve(browser, request))).toBe('approved');
  expect((await call()).status).toBe('done');
  expect(await recorded('approval.approved')).toMatchObject([{ by: 'human:controller', verified: true }]);

  expect(await (await logIn('owner')).session()).toMatchObject({ roles: [], tenants: ['acme'] });
  expect([await logIn('intern'), await logIn('stranger')]).toEqual(['no_access', 'refused']);
});

test("a group is the same in a rule and in access, whether the provider or a tenant's people give it", async () => {
  const { logIn, ask, site } = await withProvider({
    approval: { approvers: ['group:finance', 'group:board'], quorum: 3 },
    people: { 'human:intern': { groups: 'finance' }, 'human:owner': { groups: 'board' } },
  });
  site.write('tenants/initech.yaml', { people: { 'human:intern': { roles: 'auditor' } } });
  const intern = await logIn('intern');
  expect(await intern.session()).toMatchObject({ roles: ['approver'], tenants: ['acme', 'initech'] });
  expect((await intern.session({ 'procura-tenant': 'initech' })).roles).toEqual(['auditor']);
  const request = await ask();
  const ends = [];
  for (const browser of [intern, await logIn('clerk'), await logIn('owner')])
    ends.push(endOf(await approve(browser, request)));
  expect(ends).toEqual(['pending', 'pending', 'approved']);
});

test('each attempt has its own state, nonce and PKCE challenge, and ends on a page of the console', async () => {
  const { origin } = await withProvider();
  const browser = new Browser(origin);
  const start = async () => Object.fromEntries((await locationOf(browser.fetch('/console/oidc/start'))).searchParams);
  const [first, second] = [await start(), await start()];
  expect(first).toMatchObject({ response_type: 'code', code_challenge_method: 'S256', scope: 'openid email groups' });
  for (const name of ['state', 'nonce', 'code_challenge']) expect(first[name]).not.toBe(second[name]);

  const pageAfter = async (next) => (await comeBack(browser, await atProvider(browser, 'owner', next))).page;
  expect(await pageAfter('/console/approvals/ap-1?tenant=acme#x')).toBe('/console/approvals/ap-1?tenant=acme');
  const elsewhere = [
    '//shop.example/console/',
    'https://shop.example/',
    '/console/..//shop.example',
    '/console/oidc/start',
  ];
  for (const next of elsewhere) expect(await pageAfter(next)).toBe('/console/');
});

test('an answer works once, in time, and only in the browser that asked', async () => {
  const { origin } = await withProvider();
  const [browser, other] = [new Browser(origin), new Browser(origin)];
  const callback = await atProvider(browser, 'controller');
  expect((await comeBack(other, callback)).error).toBe('expired');
  const own = await atProvider(other, 'clerk');
  expect((await comeBack(other, callback)).error).toBe('refused');
  const changed = (url, name, value) => {
    const copy = new URL(url);
    copy.searchParams.set(name, value);
    return copy;
  };
  // A stolen code, under the thief's own state, fails PKCE.
  const stolen = changed(own, 'code', (await atProvider(new Browser(origin), 'controller')).searchParams.get('code'));
  expect((await comeBack(other, stolen)).error).toBe('refused');
  expect((await comeBack(browser, changed(callback, 'iss', 'https://idp.example'))).error).toBe('refused');

  const { login } = await comeBack(browser, callback);
  expect((await comeBack(browser, callback)).error).toBe('refused');
  expect((await other.redeem(login)).status).toBe(401);
  expect([(await browser.redeem(login)).status, (await browser.redeem(login)).status]).toEqual([200, 401]);
  minutesPass(11);
  expect((await comeBack(other, own)).error).toBe('expired');
});

test('an ID token or UserInfo with any flaw logs nobody in', async () => {
  let flaw = {};
  const signed = (claims, key = provider.privateKey) =>
    new SignJWT(claims).setProtectedHeader({ alg: 'RS256', kid: 'only' }).sign(key);
  const rewrite = async (path, body) => {
    if (path === '/me') return { ...body, ...flaw.info };
    if (path !== '/token') return body;
    return { ...body, id_token: await (flaw.sign ?? signed)({ ...decodeJwt(body.id_token), ...flaw.claims }) };
  };
  const { provider, logIn } = await withProvider({ provider: { rewrite } });
  expect(await logIn('controller')).toBeInstanceOf(Browser);
  const { privateKey } = keyPair('rsa', { modulusLength: 2048 });
  const claims = [
    { nonce: 'x' },
    { nonce: undefined },
    { aud: 'x' },
    { aud: ['console', 'x'] },
    { azp: 'x' },
    { iss: 'https://idp.example' },
    { exp: 1 },
  ];
  const signers = [(each) => signed(each, privateKey), (each) => new UnsecuredJWT(each).encode(), () => undefined];
  for (flaw of [
    ...claims.map((each) => ({ claims: each })),
    ...signers.map((sign) => ({ sign })),
    { info: { sub: 'clerk' } },
  ])
    expect(await logIn('controller'), JSON.stringify(flaw)).toBe('refused');
});

test('an email address names a person only if the provider has verified it', async () => {
  const { logIn, warnings } = await withProvider({ oidc: { person: 'human:{email}' } });
  expect((await (await logIn('controller')).session()).id).toBe('human:controller@acme.example');
  for (const account of ['clerk', 'intern', 'owner']) expect(await logIn(account)).toBe('refused');
  expect(warnings()).toMatch(/address is verified[\s\S]*no usable "email" claim/);
});

test.each([
  ['a public client', { client_secret: undefined }, { client: { token_endpoint_auth_method: 'none' } }],
  ['a provider that takes only Basic', {}, { settings: { clientAuthMethods: ['client_secret_basic'] } }],
  ['claims in the ID token', {}, { settings: { conformIdTokenClaims: false } }],
])('logs in with %s, and reads nested groups', async (_, oidc, provider) => {
  const { logIn } = await withProvider({ oidc: { ...oidc, groups: 'realm.roles' }, provider });
  expect((await (await logIn('intern')).session()).roles).toEqual(['approver']);
});

const BUYER = '00u1';
const grantOf = (id) => ({ principal: { type: 'human', id } });

test.each([
  ['human:{email}', 'sub', BUYER],
  ['staff:{preferred_username}', 'sub', BUYER],
  ['human:{sub}', 'email', 'buyer@acme.example'],
  ['human:{sub}', 'sub', 'buyer@acme.example'],
  ['human:{sub}', 'preferred_username', 'human:buyer'],
  ['human:{sub}', 'oid', 'o-1'],
])("as %s, nobody reviews a call whose token's %s is their %s", async (person, principal, id) => {
  const { logIn, ask, call, paid, admin } = await withProvider({
    oidc: { person, scopes: person.includes('{sub}') ? ['groups'] : ['groups', 'email', 'profile'] },
    issuers: [{ ...(await outsideIssuer()).entry, principal }],
    grant: grantOf(id),
    approval: { exclude_principal: true },
  });
  const [browser, request] = [await logIn(BUYER), await ask()];
  expect(endOf(await approve(browser, request))).toBe('APPROVER_NOT_ALLOWED');
  const { body } = await browser.send(`approvals/${request.approvalId}`);
  expect(body).toMatchObject({ awaitsViewer: false, viewer: { canApprove: false } });
  await call();
  expect(paid).toEqual([]);
  expect(await logOut(admin.tenant, id, 'all tenants')).toBe(1);
});

test('an alias that only UserInfo has is read there', async () => {
  const claims = { openid: ['sub', 'groups'], email: ['email'] };
  const { logIn, ask } = await withProvider({
    oidc: { scopes: ['email'] },
    provider: { settings: { claims } },
    grant: grantOf('buyer@acme.example'),
    approval: { exclude_principal: true },
  });
  const request = await ask();
  expect(endOf(await approve(await logIn(BUYER), request))).toBe('APPROVER_NOT_ALLOWED');
  expect(endOf(await approve(await logIn('controller'), request))).toBe('approved');
});

test("the principal's answer to one rule does not count for another that excludes them", async () => {
  const rule = (name, approval) => ({ name, tools: ['bank/pay'], effect: 'approval_required', approval });
  const rules = [rule('confirm', {}), rule('review', { exclude_principal: true, quorum: 2 })];
  const { logIn, ask } = await withProvider({ grant: grantOf('buyer@acme.example'), rules });
  const request = await ask();
  const ends = [];
  for (const account of [BUYER, 'controller', 'clerk']) ends.push(endOf(await approve(await logIn(account), request)));
  expect(ends).toEqual(['pending', 'pending', 'approved']);
});

test('an alias admits nobody', async () => {
  const { logIn, ask } = await withProvider({
    approval: { approvers: ['human:buyer@acme.example', 'Buyer@acme.example'] },
    grant: grantOf('Buyer@acme.example'),
  });
  const browser = await logIn(BUYER);
  expect(endOf(await approve(browser, await ask()))).toBe('APPROVER_NOT_ALLOWED');
  expect((await browser.send('grants/root')).status).toBe(404);
});

test('a person counts once towards a quorum, whichever of their names answers first', async () => {
  const { logIn, ask, procura } = await withProvider({ approval: { quorum: 2 } });
  const [browser, request] = [await logIn(BUYER), await ask()];
  expect(endOf(await approve(browser, request))).toBe('pending');
  expect((await procura.approvals.approve(request.approvalId, { by: 'buyer@acme.example' })).status).toBe('pending');
  expect((await browser.send(`approvals/${request.approvalId}`)).body.awaitsViewer).toBe(false);
  expect(endOf(await approve(browser, request))).toBe('pending');
  expect(endOf(await approve(await logIn('controller'), request))).toBe('approved');
});

test('an actor cannot answer under its email address', async () => {
  const { logIn, ask } = await withProvider({
    oidc: { person: 'human:{email}' },
    grant: { actor: { type: 'agent', id: BUYER } },
  });
  expect(endOf(await approve(await logIn(BUYER), await ask()))).toBe('AUTHORITY_LAUNDERING');
});

test("an agent's account at the provider opens nothing", async () => {
  const { logIn, admin } = await withProvider({ oidc: { person: 'agent:{sub}' } });
  await admin.addAgent('agent:clerk', (await newKey()).pem);
  expect((await (await logIn('clerk')).send('approvals')).status).toBe(403);
});

test("nor does it under the account's email address", async () => {
  const { logIn, admin } = await withProvider({ oidc: { person: 'human:{email}' } });
  await admin.addAgent(BUYER, (await newKey()).pem);
  expect((await (await logIn(BUYER)).send('approvals')).status).toBe(403);
});

test('an outage of the provider is told from a refusal, and a wrong secret is named to the operator', async () => {
  const { logIn, provider, origin, warnings } = await withProvider({ oidc: { client_secret: 'not-the-secret' } });
  expect(await logIn('controller')).toBe('refused');
  expect(warnings()).toMatch(/invalid_client/);
  expect(warnings()).not.toMatch(/not-the-secret/);
  const browser = new Browser(origin);
  const callback = await atProvider(browser, 'controller');
  await provider.close();
  expect((await comeBack(browser, callback)).error).toBe('unavailable');
});

test('a server starts while its provider is down, but not with an issuer that anyone could stand in for', async () => {
  const { provider, origin } = await withProvider();
  await provider.close();
  expect((await comeBack(new Browser(origin), new URL('/console/oidc/start', origin))).error).toBe('unavailable');
  for (const issuer of ['http://idp.invalid', `${provider.oidc.issuer}/.well-known/openid-configuration`])
    await expect(withProvider({ oidc: { issuer } })).rejects.toThrow(/^console.oidc.issuer must be/);
});

test('no login begins with an issuer that is spelt otherwise, or would end over plain http', async () => {
  const rewrite = (_, body) => ({ ...body, issuer: `${body.issuer}/` });
  const { origin, site, warnings } = await withProvider({ provider: { rewrite } });
  const errorAt = async (at) => (await comeBack(new Browser(at), new URL('/console/oidc/start', at))).error;
  expect(await errorAt(origin)).toBe('unavailable');
  expect(await errorAt(await replicaAs(site, 'http://console.example'))).toBe('refused');
  expect(warnings()).toMatch(/must be exactly "http:[^"]+\/"[\s\S]*plain http/);
});

test.each(STORES)('a login that began on one replica ends on another, on %s', async (store) => {
  const { origin, site } = await withProvider({ store });
  const browser = new Browser(origin);
  const callback = await atProvider(browser, 'controller');
  const { login } = await comeBack(browser.copy(await replicaAs(site, origin)), callback);
  await browser.redeem(login);
  expect((await browser.session()).id).toBe('human:controller');
});
