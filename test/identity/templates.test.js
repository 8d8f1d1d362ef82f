import { expect, test } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { consentedGrant, issueFromTemplate } from '../../src/engine/admin/templates.ts';
import { omittedGroups } from '../../src/server/identity/groups.ts';
import { codeOf } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';
import { ask, listen, logged, newKey, now, outsideIssuer, proofOf, served, statementAt } from './support.js';

const PAY = {
  verbs: ['transact'],
  resources: ['mcp://bank/staff/{to}'],
  money: { amount: 'amount', currency: { const: 'EUR' } },
};
const services = {
  bank: { tools: { pay: PAY, look: { verbs: ['read'], resources: ['mcp://bank/staff/{to}'] } } },
  crm: { tools: { edit: { verbs: ['transact'], resources: ['mcp://bank/staff/{to}'] } } },
};
const terms = {
  aars_actions: ['read', 'transact'],
  resources: ['mcp://bank/staff/{principal}'],
  limits: { budgets: [{ amount: '100', currency: 'EUR' }] },
};
const templates = { expenses: { groups: 'staff', for: '1h', grant: terms } };

async function withIssuer(entry, config) {
  const issuer = await outsideIssuer();
  const world = await served({ services, explain: true, issuers: [{ ...issuer.entry, ...entry }], ...config });
  const end = async (step, claims, tool = 'bank/pay', args = {}) => {
    const call = { tool, args: { to: claims.sub ?? 'x', amount: '60', ...args } };
    const { status, body } = await ask(world.url, step, await issuer.sign(claims), call);
    return status === 401 ? body.error : (body.reasonCodes?.join() ?? 'runs');
  };
  return { ...world, issuer, decide: (...all) => end('decide', ...all), reserve: (...all) => end('reserve', ...all) };
}

test("a token's scopes bound its grant", async () => {
  const { decide } = await withIssuer();
  const allowed = async (claims) => {
    const endings = await Promise.all(['bank/look', 'bank/pay', 'crm/edit'].map((tool) => decide(claims, tool)));
    expect(['runs', 'SCOPE_INSUFFICIENT']).toEqual(expect.arrayContaining(endings));
    return ['look', 'pay', 'edit'].filter((_, at) => endings[at] === 'runs').join(' ');
  };
  for (const [claims, expected] of [
    [{}, 'look pay edit'],
    [{ scope: 'openid profile access_as_user' }, 'look pay edit'],
    [{ scp: ['bank.read'] }, 'look'],
    [{ scope: 'openid read:bank crm.write' }, 'look edit'],
    [{ scp: 'Bank.View other.write' }, 'look'],
    [{ scope: 'api://1234/Payments.Read.All' }, 'look'],
    [{ scope: 'bank.pay' }, 'pay'],
    [{ scope: 'bank.transact bank:read' }, 'look pay'],
    [{ scope: 'bank' }, 'look pay'],
    [{ scope: 'bank.balances' }, ''],
    [{ scope: 'read write' }, 'look pay edit'],
    [{ roles: ['Bank.Read'], azpacr: '1' }, 'look'],
  ])
    expect(await allowed(claims), JSON.stringify(claims)).toBe(expected);

  const mapped = await withIssuer({ scopes: { reports: 'read', everything: 'all' } });
  const endings = ['reports', 'everything', 'write constructor', undefined].map((scope) => mapped.decide({ scope }));
  expect(await Promise.all(endings)).toEqual([
    'SCOPE_INSUFFICIENT',
    'runs',
    'SCOPE_INSUFFICIENT',
    'SCOPE_INSUFFICIENT',
  ]);
});

test('rules read claims, and the evidence keeps only those', async () => {
  const rules = [{ name: 'contractors', when: 'claims.org.kind != "staff"', effect: 'deny' }];
  const { decide, files } = await withIssuer({}, { policy: { default: 'allow', rules } });
  const endings = [{ org: { kind: 'staff', pay: 'PRIVATE' } }, { org: { kind: 'contractor' } }, {}];
  for (const [at, expected] of ['runs', 'POLICY_DENIED', 'POLICY_ERROR'].entries())
    expect(await decide({ ...endings[at], email: 'PRIVATE' })).toBe(expected);
  const procura = await files.open();
  const all = await records(procura);
  expect(all.find(({ type }) => type === 'evaluation').claims).toEqual({ org: { kind: 'staff' } });
  expect(JSON.stringify(all)).not.toContain('PRIVATE');
  await procura.evidence.export(files.path('log'));
  const { replay } = await procura.evidence.verify(files.path('log'), {
    key: await procura.evidence.key(),
    replay: true,
  });
  expect(replay).toMatchObject({ same: 3, different: 0 });
});

test('a step up is asked for some verbs alone, with a challenge', async () => {
  const { url, issuer, grants, decide, reserve } = await withIssuer({ step_up_acr: ['c1'] });
  const limits = { step_up: { verbs: 'transact', within: '5m' } };
  const delegation = { redelegation: true, max_depth: 1 };
  await grants.issue(rootGrant({ authority_id: 'careful', actor: 'agent:careful', limits, delegation }));
  const careful = { azp: 'agent:careful' };
  expect([await reserve(careful, 'bank/look'), await decide(careful)]).toEqual(['runs', 'STEP_UP_REQUIRED']);
  const { challenge } = await ask(url, 'reserve', await issuer.sign(careful), {});
  expect(challenge).toMatch(/insufficient_user_authentication.*max_age="300".*acr_values="c1"/);
  expect(await decide({ ...careful, acrs: ['c1'], auth_time: now() - 400 })).toBe('STEP_UP_REQUIRED');
  expect(await reserve({ ...careful, acrs: ['c2', 'c1'], auth_time: now() })).toBe('runs');
  const looser = { actor: 'subagent:a', limits: { step_up: { verbs: 'transact' } } };
  expect(await codeOf(grants.delegate('careful', looser))).toBe('CHILD_WIDENS_LIMITS');
});

test('tokens of Keycloak, Entra and Okta name their clients and their keys in their own ways', async () => {
  const guid = '00001111-aaaa-2222-bbbb-3333cccc4444';
  const { url, issuer, decide } = await withIssuer({ audience: [guid, `api://${guid}`] });
  const client = 'agent:worker';
  for (const claims of [
    { aud: guid, azp: client, azpacr: '0', scp: 'access_as_user', ver: '2.0' },
    { aud: `api://${guid}`, azp: undefined, appid: client, appidacr: '1', scp: 'user_impersonation', ver: '1.0' },
    { aud: guid, azp: undefined, cid: client, uid: '00u1', scp: ['openid'], ver: 1 },
  ])
    expect(await decide(claims)).toBe('runs');

  const key = await newKey();
  const bound = async (cnf, scheme) => {
    const token = await issuer.sign({ aud: guid, typ: 'DPoP', cnf });
    const dpop = await proofOf(key, `${url}/ai/agent-authority.json`, token);
    return (await statementAt(url, token, { scheme, dpop })).status;
  };
  const cnf = { jkt: key.jkt, 'kc-jkt-type': 'DPoP' };
  const others = [bound(cnf, 'Bearer'), bound({ ...cnf, 'kc-jkt-type': 'other' }, 'DPoP'), bound(undefined, 'Bearer')];
  expect(await Promise.all([bound(cnf, 'DPoP'), ...others])).toEqual([200, 401, 401, 401]);
});

test('groups that an ID token omits are asked for at its own issuer, or the login fails', async () => {
  const { url } = await listen(({ headers, method }, response) => {
    const isAllowed = method === 'POST' && headers.authorization === 'Bearer good';
    response.writeHead(isAllowed ? 200 : 403).end(JSON.stringify({ value: ['finance', 'staff'] }));
  });
  const claims = {
    iss: url,
    _claim_names: { groups: 'src1' },
    _claim_sources: { src1: { endpoint: `${url}/groups` } },
  };
  expect(await omittedGroups(claims, 'groups', 'good')).toEqual(['finance', 'staff']);
  await expect(omittedGroups(claims, 'groups', 'bad')).rejects.toThrow(/status 403.*User\.Read/);
  await expect(omittedGroups({ ...claims, iss: 'https://idp.example' }, 'groups', 'good')).rejects.toThrow(/left out/);
});

test('an outside token gets its grant from a template, once, within one budget, and no revocation is undone', async () => {
  const { url, issuer, grants, tenant, decide, reserve } = await withIssuer({ templates: '*' }, { templates });
  const ada = { sub: 'ada', azp: 'desktop', groups: ['staff'] };
  expect(await Promise.all([1, 2, 3, 4].map(() => decide(ada)))).toEqual(Array(4).fill('runs'));
  const [, issued, ...more] = await logged(tenant, 'grant.issued');
  expect(more).toEqual([]);
  expect(issued.statement).toMatchObject({
    principal: { id: 'ada' },
    resources: ['mcp://bank/staff/ada'],
    authority_source: { type: 'external_authority', issuer: issuer.entry.url },
  });
  expect(await decide(ada, 'bank/pay', { to: 'bob' })).toBe('RESOURCE_NOT_ALLOWED');
  expect(await decide({ ...ada, sub: '*' }, 'bank/pay', { to: 'bob' })).toBe('RESOURCE_NOT_ALLOWED');
  expect(await decide({ ...ada, scp: 'bank.read' })).toBe('SCOPE_INSUFFICIENT');
  expect([await reserve(ada), await reserve({ ...ada, azp: 'phone' })]).toEqual(['runs', 'BUDGET_EXCEEDED']);
  expect(await reserve({ ...ada, sub: 'bob' })).toBe('runs');

  expect(await decide({ ...ada, groups: ['guests'] }, 'bank/look')).toBe('invalid_token');
  const crowded = await issuer.sign({ ...ada, groups: undefined, _claim_names: { groups: 'src1' } });
  expect(JSON.stringify(await statementAt(url, crowded))).toMatch(/too many/);
  await grants.revoke(issued.grant);
  expect(await decide(ada, 'bank/look')).toBe('GRANT_REVOKED');
  await grants.issue(rootGrant({ authority_id: 'by-hand', principal: 'ada', actor: 'desktop' }));
  expect(await decide(ada)).toBe('runs');
  await grants.revoke('by-hand');
  expect(await decide(ada, 'bank/look')).toBe('invalid_token');

  const unlisted = await withIssuer({}, { templates });
  expect(await unlisted.decide(ada)).toBe('invalid_token');
});

test('a person can only narrow a template, and a changed or expired one gives a new grant', async () => {
  const { files, tenant, grants } = await withIssuer({}, { templates });
  const [template] = loadConfig(files.path('procura.yaml')).templates;
  const source = { type: 'oauth_authorization' };
  const asked = { template, principal: 'human:ada', actor: 'app', source };
  const give = (more) => issueFromTemplate(tenant, { ...asked, ...more });
  const consent = async (narrowing) => tenant.commit(consentedGrant(tenant, { ...asked, narrowing }));
  const budgets = (amount) => ({ budgets: [{ amount, currency: 'EUR' }] });
  expect(await consent({ aars_actions: ['read'], limits: budgets('5'), forMs: 60_000 })).toMatchObject({
    aars_actions: ['read'],
    limits: budgets('5'),
    authority_source: source,
  });
  for (const [wider, code] of [
    [{ aars_actions: ['delete'] }, 'CHILD_WIDENS_ACTIONS'],
    [{ resources: ['mcp://bank/staff/*'] }, 'CHILD_WIDENS_RESOURCES'],
    [{ limits: budgets('101') }, 'CHILD_WIDENS_LIMITS'],
    [{ forMs: 3_700_000 }, 'CHILD_WIDENS_TIME'],
  ])
    expect(await codeOf(consent(wider))).toBe(code);

  const idOf = async (terms) => (await give({ template: { ...template, ...terms } })).authority_id;
  const first = await idOf();
  expect(await idOf()).toBe(first);
  const [brief, next] = [await idOf({ for: 1 }), await idOf({ for: 1 })];
  expect(new Set([first, brief, next]).size).toBe(3);
  expect((await grants.show(first)).revocation.status).toBe('superseded');
});
