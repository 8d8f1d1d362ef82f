import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test } from 'vitest';
import { issueLink } from '../../src/server/identity/admin.ts';
import { answerOf, newKey, SERVICES, STORES } from '../identity/support.js';
import { BIN, project } from '../support/project.js';
import { credentials } from '../support/served.js';
import { approve, Browser, consoleFor, endOf, minutesPass, replicaAs } from './login-support.js';

const CONTROLLER = 'human:controller';
const DATA = ['approvals', 'grants', 'grants/root', 'activity', 'policy', '/v1/approvals', '/v1/grants', '/v1/holds'];

const secretIn = (url) => new URL(url).hash.replace('#login=', '');
const statusesOf = async (browser, headers) =>
  new Set(await Promise.all(DATA.map(async (path) => (await browser.send(path, undefined, headers)).status)));

describe('procura console', () => {
  test('serves the console if nothing does, under a link that works once', async () => {
    const site = project({ 'procura.yaml': { version: 1, policy: { default: 'allow' }, services: SERVICES } });
    const child = spawn(process.execPath, [BIN, 'console', '--port', '0'], { cwd: site.folder });
    const exited = once(child, 'exit');
    onTestFinished(() => child.kill('SIGKILL') && exited);
    const [url] = await once(createInterface(child.stdout), 'line');
    expect(url).toMatch(/^http:\/\/localhost:\d+\/console\/#login=[\w-]{43}$/);
    const browser = new Browser(new URL(url).origin);
    expect((await browser.redeem(secretIn(url))).status).toBe(200);
    expect(await browser.session()).toMatchObject({ verified: false, roles: ['approver', 'operator', 'auditor'] });
    expect((await new Browser(browser.origin).redeem(secretIn(url))).status).toBe(401);
    child.kill('SIGTERM');
    expect(await exited).toEqual([0, null]);
  });

  test('links to the server that runs, records for whom, and can log them out', async () => {
    const { site, origin, recorded } = await consoleFor();
    const { json } = await site.cli(['console', '--as', CONTROLLER, '--role', 'auditor', '--json']);
    expect([new URL(json.url).origin, json.serving]).toEqual([origin, false]);
    const browser = new Browser(origin);
    await browser.redeem(secretIn(json.url));
    expect(await browser.session()).toMatchObject({ id: CONTROLLER, verified: true, roles: ['auditor'] });
    const links = await recorded('link.issued');
    expect(links).toMatchObject([{ person: CONTROLLER, by: expect.stringMatching(/^os:/) }]);
    expect(JSON.stringify(links)).not.toContain(secretIn(json.url));
    expect((await site.cli(['console', 'logout', CONTROLLER, '--json'])).json.ended).toBe(1);
    expect(await statusesOf(browser)).toEqual(new Set([401]));
  });
});

describe('a session', () => {
  test('ends on time, as does a link', async () => {
    const { logIn, admin, origin } = await consoleFor({ config: { console: { session: '1h' } } });
    const [browser, { secret }] = [await logIn(CONTROLLER), await issueLink(admin.tenant)];
    minutesPass(11);
    expect((await new Browser(origin).redeem(secret)).status).toBe(401);
    expect(await statusesOf(browser)).toEqual(new Set([200]));
    minutesPass(50);
    expect(await statusesOf(browser)).toEqual(new Set([401]));
  });

  test.each(STORES)('is shared by replicas on %s, and so are its link and its logout', async (store) => {
    const { admin, origin, site } = await consoleFor({ store });
    const origins = [origin, await replicaAs(site, origin)];
    const { secret } = await issueLink(admin.tenant, CONTROLLER);
    const browsers = [...origins, ...origins].map((each) => new Browser(each));
    await Promise.all(browsers.map((each) => each.redeem(secret)));
    const winners = browsers.filter(({ token }) => token);
    expect(winners).toHaveLength(1);
    const copies = origins.map((each) => winners[0].copy(each));
    for (const copy of copies) expect(await statusesOf(copy)).toEqual(new Set([200]));
    await winners[0].send('logout', {});
    for (const copy of copies) expect(await statusesOf(copy)).toEqual(new Set([401]));
  });

  test('is kept as a digest, and ends when its browser logs in again', async () => {
    const { logIn, admin } = await consoleFor();
    const browser = await logIn(CONTROLLER);
    const stored = JSON.stringify(await admin.tenant.rows({ table: 'sessions', by: 'all' }));
    for (const secret of [browser.token, ...browser.cookies.get('localhost').values()])
      expect(stored).not.toContain(secret);
    const earlier = browser.copy();
    await browser.redeem((await issueLink(admin.tenant, 'human:clerk')).secret);
    expect([(await earlier.session()).authenticated, (await browser.session()).id]).toEqual([false, 'human:clerk']);
  });

  test('cannot be used from another site, nor with one of its two secrets', async () => {
    const { logIn, ask, origin, call } = await consoleFor();
    const [browser, other, request] = [await logIn(CONTROLLER), await logIn('human:clerk'), await ask()];
    const halves = [{ token: undefined }, { cookies: new Map() }, { token: other.token }];
    for (const half of halves) expect(endOf(await approve(Object.assign(browser.copy(), half), request))).toBe(401);
    await Object.assign(browser.copy(), halves[0]).send('logout', {});
    expect((await browser.session()).authenticated).toBe(true);

    const path = `/v1/approvals/${request.approvalId}/approve`;
    for (const from of ['https://shop.example', 'null', 'http://localhost:1']) {
      expect((await browser.send(path, { digest: request.digest }, { origin: from })).status).toBe(403);
      const preflight = await fetch(origin + path, { method: 'OPTIONS', headers: { origin: from } });
      expect(preflight.headers.get('access-control-allow-origin')).toBeNull();
    }
    expect((await call()).status).toBe('approval_required');
  });

  test('has a cookie that scripts and other sites do not get, and that https keeps to its host', async () => {
    const { admin, origin, site } = await consoleFor();
    const cookieAt = async (at) =>
      (await new Browser(at).redeem((await issueLink(admin.tenant)).secret)).headers.getSetCookie()[0];
    expect(await cookieAt(origin)).toMatch(/^procura-session-.*; HttpOnly; SameSite=Strict$/);
    expect(await cookieAt(await replicaAs(site, 'https://console.example'))).toMatch(/^__Host-.*; Path=\/;.* Secure;/);
  });
});

test('nothing under /console can be framed, cached or made to run inline script', async () => {
  const { origin } = await consoleFor();
  for (const path of [
    '',
    'approvals/ap-1',
    'api/session',
    'api/approvals',
    'assets/none.js',
    'assets/..%2Findex.html',
  ]) {
    const { headers } = await fetch(`${origin}/console/${path}`);
    const policy = headers.get('content-security-policy');
    expect(policy?.split('; '), path).toEqual(expect.arrayContaining(["default-src 'none'", "frame-ancestors 'none'"]));
    expect(policy).not.toMatch(/unsafe|\*/);
    expect([headers.get('x-content-type-options'), headers.get('cache-control')]).toEqual(['nosniff', 'no-store']);
  }
});

test("an agent's token opens no data, wherever it is put, and a session makes no call", async () => {
  const { admin, origin, ask, logIn } = await consoleFor();
  const [token, request, agent] = [await admin.token('root', 'bank'), await ask(), new Browser(origin)];
  for (const headers of [{}, { authorization: `Bearer ${token}` }, { 'procura-session': token }]) {
    expect(await statusesOf(agent, headers)).toEqual(new Set([401]));
    for (const path of [`/v1/approvals/${request.approvalId}/approve`, 'passkeys/challenge'])
      expect((await agent.send(path, { digest: request.digest }, headers)).status).toBe(401);
  }
  expect([401, 413]).toContain((await agent.redeem(token)).status);
  await admin.addAgent('agent:worker', (await newKey()).pem);
  await expect(issueLink(admin.tenant, 'agent:worker')).rejects.toThrow(/is an agent/);

  const browser = await logIn(CONTROLLER);
  const headers = { authorization: `Bearer ${browser.token}` };
  expect((await browser.send('/v1/reserve', { tool: 'bank/pay', args: {} })).status).toBe(401);
  expect((await answerOf(fetch(`${origin}/v1/grants`, { headers }))).status).toBe(401);
});

test('each role does its own work only, and in its own tenant', async () => {
  const { logIn, ask, site } = await consoleFor();
  const request = await ask();
  const may = async (browser) => ({
    show: (await browser.send(`/v1/approvals/${request.approvalId}`)).status,
    suspend: (await browser.send('/v1/grants/none/suspend', {})).status,
    policy: (await browser.send('policy')).status,
  });
  expect(await may(await logIn('human:a', ['approver']))).toEqual({ show: 200, suspend: 403, policy: 403 });
  expect(await may(await logIn('human:b', ['operator']))).toEqual({ show: 404, suspend: 404, policy: 200 });
  expect(await may(await logIn('human:c', ['auditor']))).toEqual({ show: 404, suspend: 403, policy: 200 });
  const nobody = await logIn('human:d', []);
  expect(await may(nobody)).toEqual({ show: 404, suspend: 403, policy: 403 });
  expect(endOf(await approve(nobody, request))).toBe('APPROVAL_NOT_FOUND');

  const outsider = await logIn('human:a', undefined, (await credentials(site, 'globex')).tenant);
  expect(endOf(await approve(outsider, request))).toBe('APPROVAL_NOT_FOUND');
  expect((await outsider.send('grants/root')).status).toBe(404);
  expect(await statusesOf(outsider, { 'procura-tenant': 'acme' })).toEqual(new Set([403]));
});

describe('an answer from the console', () => {
  test('counts each named approver once towards a quorum, with or without a role', async () => {
    const approval = { quorum: 2, approvers: [CONTROLLER, 'human:treasurer'] };
    const { logIn, ask, call, paid } = await consoleFor({ approval });
    const request = await ask();
    const by = async (...who) => endOf(await approve(await logIn(...who), request));
    expect([await by('human:clerk'), await by(undefined)]).toEqual(['APPROVER_NOT_ALLOWED', 'APPROVER_NOT_ALLOWED']);
    expect([await by(CONTROLLER), await by(CONTROLLER)]).toEqual(['pending', 'pending']);
    expect((await call()).status).toBe('approval_required');
    expect(await by('human:treasurer', [])).toBe('approved');
    await Promise.all([call(), call()]);
    expect(paid).toHaveLength(1);
  });

  test('is not open to someone without the role whom only an agent has named', async () => {
    const grant = { delegation: { redelegation: true, max_depth: 2 } };
    const { logIn, procura } = await consoleFor({ grant });
    const pay = procura.guard('bank/pay', () => {});
    const clerk = await logIn('human:clerk', []);
    const answerUnder = async (parent, id, fields, options) => {
      await procura.grants.delegate(parent, { authority_id: id, actor: 'agent:helper', ...fields }, options);
      const request = await procura.approvals.show((await pay({ invoice: id }, { grant: id })).approvalId);
      const page = await clerk.send(`approvals/${request.approvalId}`);
      return [page.status, endOf(await approve(clerk, request))];
    };
    const naming = { limits: { approvers: ['human:clerk'] }, delegation: { redelegation: true, max_depth: 1 } };
    const hidden = [404, 'APPROVAL_NOT_FOUND'];
    expect(await answerUnder('root', 'by-agent', naming, { actor: 'agent:worker' })).toEqual(hidden);
    expect(await answerUnder('by-agent', 'inherited')).toEqual(hidden);
    expect(await answerUnder('root', 'by-operator', naming)).toEqual([200, 'approved']);
  });

  test('is not open to an account without the role, even if a rule names it', async () => {
    const { logIn, ask } = await consoleFor({ approval: { approvers: ['os:build'] } });
    const { approvalId } = await ask();
    expect((await (await logIn('os:build', [])).send(`/v1/approvals/${approvalId}`)).status).toBe(404);
  });

  test('that stands can be listed and revoked by whoever the rule names, and by nobody else without a role', async () => {
    const { logIn, ask, call } = await consoleFor({ approval: { approvers: [CONTROLLER], standing: true } });
    const [named, clerk, request] = [await logIn(CONTROLLER, []), await logIn('human:clerk', []), await ask()];
    await approve(named, request, { standing: { for: '1h' } });
    const list = async (who) => (await who.send('/v1/standing-approvals')).body.map(({ approvalId }) => approvalId);
    const revoke = async (who) => endOf(await who.send(`/v1/standing-approvals/${request.approvalId}/revoke`, {}));
    expect([await list(named), await list(clerk)]).toEqual([[request.approvalId], []]);
    for (const who of [clerk, await logIn('human:auditor', ['auditor'])])
      expect(await revoke(who)).toBe('APPROVAL_NOT_FOUND');
    expect(await revoke(named)).toBe('cancelled');
    expect((await call()).status).toBe('approval_required');
  });

  test('never counts an actor, nor an excluded principal, nor an account that might be either', async () => {
    const grant = { delegation: { redelegation: true, max_depth: 1 } };
    const { logIn, ask, procura } = await consoleFor({ approval: { exclude_principal: true }, grant });
    await procura.grants.delegate('root', { actor: 'agent:helper' });
    const request = await ask();
    const by = async (id) => endOf(await approve(await logIn(id), request));
    for (const actor of ['agent:worker', 'agent:helper']) expect(await by(actor)).toBe('AUTHORITY_LAUNDERING');
    for (const id of ['human:owner', undefined]) expect(await by(id)).toBe('APPROVER_NOT_ALLOWED');
    expect(await by(CONTROLLER)).toBe('approved');
  });

  test('must carry the digest that was shown, and cannot name someone else', async () => {
    const { logIn, ask, call } = await consoleFor();
    const [browser, request, other] = [await logIn(CONTROLLER), await ask(), await ask({ invoice: 'i-2' })];
    expect(endOf(await approve(browser, request, { digest: other.digest }))).toBe('DIGEST_MISMATCH');
    expect(endOf(await approve(browser, request, { digest: undefined }))).toBe(400);
    expect(endOf(await approve(browser, request, { by: 'human:cfo' }))).toBe(400);
    expect((await call()).status).toBe('approval_required');
  });
});
