import { expect, test } from 'vitest';
import { mayBeSameParty } from '../../src/core/grants/party.ts';
import { loadShared } from '../../src/deployment/config/config.ts';
import { Credentials } from '../../src/engine/admin/credentials.ts';
import { rolesIn } from '../../src/server/identity/people.ts';
import { consoleFor } from '../console/login-support.js';
import { rootGrant } from '../support/project.js';
import { credentials } from '../support/served.js';
import { logged, newKey, outsideIssuer, post, served, statementAt } from './support.js';

const LAUNDERING = { reasonCodes: ['AUTHORITY_LAUNDERING'] };
const person = (id) => ({ type: 'human', id });

test("a token's principal is the grant's with or without human:, and never in other letters", async () => {
  const { entry, sign } = await outsideIssuer();
  const { url, grants } = await served({ issuers: [entry] });
  await grants.issue(rootGrant({ authority_id: 'bare', principal: person('00u1') }));
  const statusOf = async (sub, identifier) => {
    const authorization_details = [{ type: 'aadp_authority', identifier }];
    return (await statementAt(url, await sign({ sub, authorization_details }))).status;
  };
  expect([await statusOf('owner', 'root'), await statusOf('human:00u1', 'bare')]).toEqual([200, 200]);
  for (const sub of ['00U1', 'Human:00u1', 'human:human:00u1']) expect(await statusOf(sub, 'bare'), sub).toBe(401);
});

test('a person at the console sees what was granted under either form of their id', async () => {
  const { logIn, ask } = await consoleFor({ grant: { principal: person('00u1') }, approval: { approvers: ['00u2'] } });
  const { approvalId } = await ask();
  const statusOf = async (id, path) => (await (await logIn(id, [])).send(path)).status;
  expect([await statusOf('human:00u1', 'grants/root'), await statusOf('human:00U1', 'grants/root')]).toEqual([
    200, 404,
  ]);
  const path = `approvals/${approvalId}`;
  expect([await statusOf('human:00u2', path), await statusOf('human:00U2', path)]).toEqual([200, 404]);
});

test('a person revokes what was granted under the other form of their id, and the log finds it under either', async () => {
  const { logIn, admin } = await consoleFor({ grant: { principal: person('00u1') } });
  expect((await (await logIn('human:00u1', [])).send('grants/root/revoke', {})).status).toBe(200);
  expect(await logged(admin.tenant, 'grant.revoked', { principal: 'human:00u1' })).toMatchObject([{ as: 'principal' }]);
});

test("a provider's subject that begins with human: is not another person at the console", () => {
  expect(mayBeSameParty('human:human:carol', 'human:carol')).toBe(true);
});

test('console.access admits a person under either form of their id', () => {
  const oidc = { issuer: 'https://idp.example', client_id: 'console' };
  const config = loadShared({ console: { oidc, access: [{ people: ['00u1', 'human:*'], roles: 'approver' }] } });
  const rolesOf = (id) => rolesIn(config, { id, issuer: oidc.issuer, groups: [] });
  expect(['human:00u1', 'human:00U1', 'human:00u2'].map(rolesOf)).toEqual([['approver'], undefined, undefined]);
});

test("no spelling of an agent's id is an operator's or a person's, or the reverse", async () => {
  const { admin, logIn } = await consoleFor();
  const { pem } = await newKey();
  await admin.addAgent('bot-1', pem);
  await admin.operatorKey('human:carol');
  for (const id of ['carol', 'CAROL', 'Human:dave'])
    await expect(admin.addAgent(id, pem)).rejects.toMatchObject(LAUNDERING);
  for (const id of ['human:bot-1', 'Bot-1']) {
    await expect(admin.operatorKey(id)).rejects.toMatchObject(LAUNDERING);
    await expect(logIn(id)).rejects.toMatchObject(LAUNDERING);
  }
});

test('an agent with capitals in its id is no person in any other letters', async () => {
  const { admin, logIn } = await consoleFor();
  const browser = await logIn('human:paybot');
  await admin.addAgent('PayBot', (await newKey()).pem);
  expect((await browser.send('grants')).status).toBe(403);
  for (const id of ['paybot', 'human:PAYBOT']) await expect(logIn(id)).rejects.toMatchObject(LAUNDERING);
});

test('a session is of no use once its person turns out to be an agent', async () => {
  const { admin, logIn } = await consoleFor();
  const browser = await logIn('human:bot-1');
  await admin.addAgent('bot-1', (await newKey()).pem);
  expect((await browser.send('grants')).status).toBe(403);
});

test('an operator has one key, which either form of the id replaces or removes', async () => {
  const { url, tenant, operatorKey } = await served();
  const statusWith = async (key) =>
    (await post(`${url}/oauth/introspect`, { token: 'x' }, { authorization: `Bearer ${key}` })).status;
  const [first, second] = [await operatorKey('00u1'), await operatorKey('human:00u1')];
  expect([await statusWith(first), await statusWith(second)]).toEqual([401, 200]);
  await new Credentials(tenant).remove('operator', '00u1');
  expect(await statusWith(second)).toBe(401);
});

test('a logout reaches every spelling of a person, and under --tenant no other tenant', async () => {
  const { site, logIn } = await consoleFor();
  const { tenant: globex } = await credentials(site, 'globex');
  const browsers = [await logIn('human:Carol'), await logIn('human:carol', undefined, globex)];
  const areIn = () => Promise.all(browsers.map(async (browser) => (await browser.session()).authenticated));
  await site.cli(['passkeys', 'reset', 'human:carol', '--tenant', 'initech']);
  expect(await areIn()).toEqual([true, true]);
  await site.cli(['console', 'logout', 'carol', '--tenant', 'acme']);
  expect(await areIn()).toEqual([false, true]);
  await site.cli(['console', 'logout', 'carol']);
  expect(await areIn()).toEqual([false, false]);
});
