import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Evidence } from '../../src/engine/admin/evidence.ts';
import { open } from '../../src/engine/procura.ts';
import { mailCourier } from '../../src/evidence/notices/mail.ts';
import { CheckedFetcher } from '../../src/gateways/mcp/oauth/reach.ts';
import { issueLink } from '../../src/server/identity/admin.ts';
import { Sessions } from '../../src/server/identity/sessions.ts';
import { Fence } from '../../src/util/fence.ts';
import { webFetch } from '../../src/util/network.ts';
import {
  answerOf,
  ask,
  listen,
  logged,
  now,
  on,
  outsideIssuer,
  SERVICES,
  STORES,
  served,
  tenantOf,
} from '../identity/support.js';
import { askOf, postOffice, workspace } from '../notify/support.js';
import { endpoint } from '../support/endpoint.js';
import { ending } from '../support/guarded.js';
import { rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

const LOOPBACK = { platform: { tenants_reach: '127.0.0.0/8' } };

const send = (url, credential, path, body) =>
  answerOf(
    fetch(url + path, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${credential}`, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    }),
  );

/** A served project, with a credential of the platform. */
async function platform(config, more) {
  const site = await served(config, more);
  const books = await credentials(site.files, '.platform');
  const key = await books.operatorKey('onboarding');
  const v1 = (path, body, credential = key) => send(site.url, credential, `/v1/${path}`, body);
  async function enter(name) {
    const tenant = await tenantOf(site.files, site.url, name);
    await tenant.grants.issue(rootGrant({ resources: ['mcp://**'] }));
    return { ...tenant, key: await tenant.operatorKey('human:ops'), access: await tenant.token('root', 'bank') };
  }
  async function add(name, settings, secrets) {
    expect(await v1('tenants', { name, settings, secrets })).toMatchObject({ status: 200 });
    return enter(name);
  }
  return { ...site, books: books.tenant, v1, enter, add };
}

async function upstream(answer = {}) {
  const seen = [];
  const { url } = await listen(({ url: path, headers }, response) => {
    seen.push({ path, key: headers.authorization });
    response.setHeader('content-type', 'application/json').end(JSON.stringify(answer));
  });
  return { url, seen };
}

const CONTACTS = { list: { verbs: ['read'], route: 'GET /contacts' } };

test.each(STORES)('on %s, a tenant brings all that it needs, and its name comes back with nothing', async (store) => {
  const site = await platform({ ...on(store), ...LOOPBACK });
  const [replica, crm, issuer] = [await serve(site.files), await upstream(), await outsideIssuer()];
  const facts = { who: { url: `${crm.url}/who`, headers: { authorization: '${FACTS}' } } };
  const settings = {
    issuers: [issuer.entry],
    services: {
      crm: { api: crm.url, headers: { authorization: 'Bearer ${KEY}' }, tools: { list: { ...CONTACTS.list, facts } } },
    },
  };
  const acme = await site.add('acme', settings, { KEY: 'first-secret', FACTS: 'for-facts' });
  const outside = await issuer.sign({ iat: now() - 5 });
  const contacts = async (token) => (await send(replica.url, token, '/api/crm/contacts')).status;
  expect(await contacts(outside)).toBe(200);
  const changed = await site.v1('tenants/acme', { secrets: { KEY: 'second-secret' } }, acme.key);
  expect(changed.body).toEqual({ name: 'acme', id: 'acme', source: 'store', settings, secrets: ['FACTS', 'KEY'] });
  expect(await contacts(outside)).toBe(200);
  expect(crm.seen.map(({ key }) => key)).toEqual([
    'for-facts',
    'Bearer first-secret',
    'for-facts',
    'Bearer second-secret',
  ]);
  const kept = [await site.books.rows({ table: 'marks', by: 'all' }), await logged(site.books, 'tenant.changed')];
  expect(kept[1]).toMatchObject([{ of: 'acme', by: 'human:ops', secrets: ['KEY'] }]);
  expect(JSON.stringify(kept)).not.toContain('-secret');

  const worker = await acme.agent('agent:worker');
  const { secret } = await issueLink(acme.tenant, 'human:ops');
  const sessions = new Sessions(acme.tenant.config, acme.tenant);
  const library = await open(site.files.path('procura.yaml'), { tenant: 'acme' });
  onTestFinished(() => library.close());
  expect((await site.v1('tenants', { name: 'acme' })).status).toBe(409);
  expect((await site.v1('tenants/acme/remove', {})).status).toBe(200);
  expect((await library.grants.show('root')).revocation.status).toBe('revoked');
  await expect(open(site.files.path('procura.yaml'), { tenant: 'acme' })).rejects.toThrow('was removed');
  expect(await contacts(outside)).toBe(401);

  const newcomer = await site.add('acme', settings, { KEY: 'third', FACTS: 'third' });
  expect((await site.v1('agents', undefined, acme.key)).status).toBe(401);
  expect((await ask(replica.url, 'decide', acme.access)).status).toBe(401);
  await expect(worker.logIn()).rejects.toThrow();
  expect([await contacts(outside), await contacts(await issuer.sign({ iat: now() }))]).toEqual([401, 200]);
  expect((await sessions.find(await sessions.redeem(secret))).person.tenant).not.toBe(newcomer.tenant.config.tenant);
  const { body: page } = await site.v1('evidence', undefined, newcomer.key);
  expect(page.records[0]).toMatchObject({ seq: 0, type: 'tenant.added', tenant: 'acme~2' });

  const registered = await site.v1('agents', { id: 'agent:worker', key: worker.key.jwk }, newcomer.key);
  expect(registered.body.clientId).toBe('acme/agent:worker');
  expect((await ask(replica.url, 'reserve', await worker.logIn())).status).toBe(200);
  expect((await site.v1('agents/agent:worker/remove', {}, newcomer.key)).status).toBe(200);
  expect((await site.v1('agents', undefined, newcomer.key)).body).toEqual([]);
});

test('what comes through the API names nothing of the platform, and only the platform manages tenants', async () => {
  vi.stubEnv('PLATFORM_KEY', 'of-the-platform');
  const [shared, own] = [await upstream(), await upstream()];
  const headers = { authorization: '${PLATFORM_KEY}' };
  const services = {
    ...SERVICES,
    crm: { api: shared.url, headers, tools: CONTACTS },
    erp: { api: shared.url, tools: { list: { ...CONTACTS.list, facts: { who: { url: '/who', headers } } } } },
  };
  const tenants_bring = ['services', 'issuers', 'policy', 'mail', 'secrets'];
  const site = await platform({ services, platform: { tenants_reach: '127.0.0.1/32', tenants_bring } });
  const acme = await site.add('acme');
  const api = own.url;
  const mine = (service) => ({ services: { mine: { api, ...service } } });
  const tool = (fields) => mine({ tools: { list: { verbs: ['read'], ...fields } } });
  for (const [settings, why] of [
    [{ observe: true }, 'cannot bring'],
    [{ limits: { holds: 5 } }, 'cannot bring'],
    [{ policy: 'policy.yaml' }, 'not the name of a file'],
    [{ policy: { default: 'maybe' } }, 'default'],
    [{ services: { mine: { command: 'true' } } }, 'cannot bring'],
    [{ services: { bank: { api } } }, 'no URL to change'],
    [{ services: { crm: { api, tools: {} } } }, 'only api, headers'],
    [{ services: { erp: { api } } }, "platform's variables"],
    [mine({ tls: { ca: 'ca.pem' } }), 'cannot bring'],
    [mine({ headers }), "not one of the tenant's secrets"],
    [mine({ headers: { a: '${PLATFORM_KEY:-x}' } }), "not one of the tenant's secrets"],
    [mine({ api: 'http://127.0.0.2' }), 'internal address'],
    [mine({ api: 'http://[::1]' }), 'internal address'],
    [{ services: { mine: { url: api, profile: 'filesystem' } } }, "platform's files"],
    [tool({ resources: [{ path: 'file' }] }), 'cannot bring'],
    [tool({ facts: { who: { function: 'lookUp' } } }), 'cannot bring'],
    [{ mail: { url: 'smtp://127.0.0.1', from: 'a@acme.example', ca: 'ca.pem' } }, 'cannot bring'],
    [{ issuers: [{ url: api, tenants: '*' }] }, 'cannot bring'],
    [{ issuers: [{ url: '${PLATFORM_KEY}' }] }, 'cannot name a secret'],
  ]) {
    const { status, body } = await site.v1('tenants/acme', { settings }, acme.key);
    expect([status, JSON.stringify(body)], JSON.stringify(settings)).toEqual([400, expect.stringContaining(why)]);
  }

  expect((await site.v1('tenants/acme', { settings: { services: { crm: { api } } } }, acme.key)).status).toBe(200);
  expect((await send(site.url, await acme.token('root', 'crm'), '/api/crm/contacts')).status).toBe(200);
  expect([shared.seen, own.seen]).toEqual([[], [{ path: '/contacts', key: undefined }]]);

  const ofDefault = await site.operatorKey('human:root');
  for (const [path, body, key] of [
    ['tenants/acme', { settings: { people: {} } }, acme.key],
    ['tenants/acme/remove', {}, acme.key],
    ['tenants/acme/operators', { id: 'human:x' }, acme.key],
    ['tenants', undefined, ofDefault],
    ['tenants', { name: 'globex' }, ofDefault],
    ['tenants/acme', undefined, ofDefault],
  ])
    expect((await site.v1(path, body, key)).status, path).toBe(403);
  const { body: auditor } = await site.v1('tenants/acme/operators', { id: 'human:audit', roles: ['auditor'] });
  expect((await site.v1('tenants/acme', undefined, auditor.key)).status).toBe(200);
  expect((await site.v1('tenants/acme', {}, auditor.key)).status).toBe(403);
});

test('no connection that a tenant aims reaches loopback, under any spelling, unless the platform opens it', async () => {
  let connections = 0;
  const listener = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => listener.close());
  const { port } = listener.address();
  const fence = new Fence([]);
  const hosts = ['127.0.0.1', 'localhost', '[::ffff:127.0.0.1]', '2130706433'];
  const letter = { title: '', lead: '', rows: [], url: '' };
  for (const host of hosts) {
    const url = `http://${host}:${port}/`;
    await expect(webFetch(url, {}, fence)).rejects.toMatchObject({ cause: { code: 'INTERNAL_ADDRESS' } });
    await expect(new CheckedFetcher({ server: url, issuer: url, fence }).fetch(url)).rejects.toThrow(
      /internal|neither/,
    );
    const courier = mailCourier({ url: `smtp://${host}:${port}`, from: 'a@acme.example', fence }, '.');
    expect((await courier.deliver(letter, { id: '1', address: 'b@acme.example' })).why).toContain('INTERNAL_ADDRESS');
  }

  // Behind a secret, an address is seen only when it is used.
  const site = await platform();
  const facts = { who: { url: '${NAME}/who' } };
  const services = {
    named: { api: '${NAME}', tools: CONTACTS },
    literal: { api: '${LITERAL}', tools: CONTACTS },
    asking: { api: '${NAME}', tools: { list: { ...CONTACTS.list, facts } } },
  };
  const secrets = { NAME: `http://localhost:${port}`, LITERAL: `http://127.0.0.1:${port}` };
  const acme = await site.add('acme', { services }, secrets);
  for (const name of Object.keys(services))
    expect((await send(site.url, await acme.token('root', name), `/api/${name}/contacts`)).status).toBeGreaterThan(500);
  expect(connections).toBe(0);

  const moved = await listen((_, response) => response.writeHead(302, { location: secrets.LITERAL }).end());
  expect((await webFetch(moved.url, { redirect: 'follow' }, new Fence(['127.0.0.0/8']))).status).toBe(302);
  expect(connections).toBe(0);
});

test("a tenant's providers and MCP servers are fenced, and so is where their documents point", async () => {
  let connections = 0;
  const closed = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await once(closed.listen(0, '127.0.0.2'), 'listening');
  onTestFinished(() => closed.close());
  const INSIDE = `http://127.0.0.2:${closed.address().port}`;
  const metadata = { jwks_uri: `${INSIDE}/keys` };
  const provider = await upstream(metadata);
  metadata.issuer = provider.url;
  const site = await platform({ platform: { tenants_reach: '127.0.0.1/32' } });
  const settings = {
    issuers: [{ url: provider.url, audience: 'procura' }],
    login: { issuer: '${INSIDE}', client_id: 'procura', code: 'hard-to-guess' },
    services: { notes: { url: '${INSIDE}', tools: { list: { verbs: ['read'] } } } },
  };
  const acme = await site.add('acme', settings, { INSIDE });

  expect((await ask(site.url, 'decide', await (await outsideIssuer(provider.url)).sign())).status).toBe(503);
  expect(provider.seen).toHaveLength(1);
  const start = await fetch(`${site.url}/console/oidc/start?at=acme:hard-to-guess`, { redirect: 'manual' });
  expect(start.headers.get('location')).toContain('#error=unavailable');
  const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  const answer = await fetch(`${site.url}/mcp/notes`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${await acme.token('root', 'notes')}`,
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params }),
  });
  expect(await answer.text()).toMatch(/unavailable|could not be reached/i);
  expect(connections).toBe(0);
});

test("a tenant's policy adds to the platform's, and takes nothing from it", async () => {
  const rules = [
    { name: 'bank', tools: 'bank/*', effect: 'allow' },
    { name: 'large', tools: 'bank/pay', when: 'args.amount > 100', effect: 'deny', overridable: true },
  ];
  const site = await platform({ policy: { default: 'deny', rules }, ...LOOPBACK });
  const own = [
    { name: 'all', tools: ['bank/pay', 'mail/send'], effect: 'allow' },
    { name: 'large', tools: 'bank/pay', when: 'args.amount == 7', effect: 'deny' },
  ];
  const services = { crm: { api: (await upstream()).url, tools: CONTACTS } };
  const acme = await site.add('acme', { policy: { default: 'allow', rules: own }, services });
  await acme.grants.issue(rootGrant({ authority_id: 'all', resources: ['mcp://**'], aars_actions: ['communicate'] }));
  const statusOf = async (tool, args, grant = 'root') =>
    (await ask(site.url, 'reserve', await acme.token(grant, tool.split('/')[0]), { tool, args })).status;
  for (const [amount, status] of [
    [5, 200],
    [7, 403],
    [500, 403],
  ])
    expect(await statusOf('bank/pay', { amount })).toBe(status);
  expect([await statusOf('mail/send', {}, 'all'), await statusOf('crm/list', {})]).toEqual([403, 200]);

  await site.v1('tenants/acme/remove', {});
  await site.files.cli(['evidence', 'export', 'old.jsonl', '--tenant', 'acme~1']);
  const { code, stdout, stderr } = await site.files.cli([
    'evidence',
    'verify',
    'old.jsonl',
    '--replay',
    '--key',
    await new Evidence(acme.tenant).key(),
  ]);
  expect(code, stdout + stderr).toBe(0);
});

test("one tenant's issuer never speaks for another, though both name its URL", async () => {
  const [real, posing] = [await outsideIssuer(), await outsideIssuer()];
  const inFile = { ...real.entry, audience: 'initech' };
  const site = await platform(
    { ...LOOPBACK, tenants: 'tenants/*.yaml' },
    { 'tenants/initech.yaml': { issuers: [inFile] } },
  );
  const all = [
    await site.add('acme', { issuers: [real.entry] }),
    await site.add('globex'),
    await site.enter('initech'),
  ];
  const change = async (entry, key) =>
    (await site.v1('tenants/globex', { settings: { issuers: [entry] } }, key)).status;
  expect([await change(posing.entry, all[1].key), await change(posing.entry)]).toEqual([403, 200]);
  const counts = () => Promise.all(all.map(async ({ tenant }) => (await logged(tenant, 'decision')).length));
  for (const [token, expected] of [
    [await real.sign({ tenant: 'globex' }), [1, 0, 0]],
    [await posing.sign({ tenant: 'acme' }), [1, 1, 0]],
    [await real.sign({ aud: 'initech' }), [1, 1, 1]],
    [await posing.sign({ aud: 'initech' }), [1, 1, 1]],
  ]) {
    await ask(site.url, 'reserve', token);
    expect(await counts()).toEqual(expected);
  }
  await change(real.entry);
  expect((await ask(site.url, 'reserve', await real.sign())).challenge).toContain('several tenants');
});

test.each(STORES)("on %s, the platform's block reaches every tenant at once, and later ones", async (store) => {
  const site = await platform(on(store));
  const acme = await site.add('acme');
  const statusOf = async ({ access }) => (await ask(site.url, 'reserve', access)).status;
  expect(await statusOf(acme)).toBe(200);
  await site.v1('principals/human:OWNER/block', {});
  expect(await statusOf(acme)).toBe(403);
  await site.v1('principals/human:owner/unblock', {}, acme.key);
  expect(await statusOf(acme)).toBe(403);
  await site.v1('principals/human:owner/unblock', {});
  expect(await statusOf(acme)).toBe(200);
  await site.v1('actors/agent:worker/block', {});
  await site.v1('tenants', { name: 'later' });
  const later = await tenantOf(site.files, site.url, 'later');
  const calling = later.grants
    .issue(rootGrant())
    .then(async () => statusOf({ access: await later.token('root', 'bank') }));
  expect(await calling.catch(({ reasonCodes }) => reasonCodes[0])).toBeOneOf([403, 'ACTOR_BLOCKED']);
});

test('a file that goes and comes back is a new tenant, until the old one is restored', async () => {
  const site = await platform({ tenants: 'tenants/*.yaml' }, { 'tenants/acme.yaml': '' });
  const acme = await site.enter('acme');
  const statusOf = async () => (await site.v1('agents', undefined, acme.key)).status;
  expect(await statusOf()).toBe(200);
  rmSync(site.files.path('tenants/acme.yaml'));
  await expect.poll(() => logged(acme.tenant, 'tenant.removed'), { timeout: 30_000 }).toHaveLength(1);
  site.files.write('tenants/acme.yaml', '');
  expect((await site.v1('tenants/acme')).body).toMatchObject({ id: 'acme~2', source: 'file' });
  expect(await statusOf()).toBe(401);
  expect((await site.files.cli(['tenants', 'restore', 'acme~1'])).code).toBe(0);
  await expect.poll(statusOf, { timeout: 30_000 }).toBe(200);
});

test('the commands add, show and remove a tenant that other commands then see', async () => {
  vi.stubEnv('CRM_KEY', 'never-shown');
  const crm = { api: (await upstream()).url, headers: { authorization: '${CRM_KEY}' }, tools: CONTACTS };
  const policy = { default: 'allow', rules: [{ name: 'mistyped', tools: 'crm/lits', effect: 'deny' }] };
  const { files } = await served(LOOPBACK, { 'acme.yaml': { services: { crm }, policy } });
  const run = (line) => files.cli(line.split(' '));
  expect(await run('tenants add acme acme.yaml --secret CRM_KEY')).toMatchObject({ code: 0, stderr: '' });
  const [checked, shown, listed, verifier] = await Promise.all([
    run('check'),
    run('tenants show acme'),
    run('tenants list --json'),
    run('operators add checker --role verifier --service crm --tenant acme'),
  ]);
  expect(shown.stdout).toContain('${CRM_KEY}');
  expect(shown.stdout).not.toContain('never-shown');
  expect(listed.json.map(({ name }) => name)).toEqual(['acme', 'default']);
  expect(verifier.code).toBe(0);
  expect(checked.stdout).toMatch(/tenant acme: error: policy.rules.0.*crm\/lits/);
  expect((await run('tenants remove acme')).stdout).toContain('--tenant acme~1');
});

test.each([
  ['are fenced off', {}, ['OBLIGATION_FAILED', 'HINT_UNAVAILABLE', 'STATE_UNAVAILABLE'], 0],
  ['reach what the platform opens', LOOPBACK, ['done', 'done', 'own,tagged'], 3],
])("a tenant's obligations, scorers and state providers %s", async (_, config, endings, heard) => {
  const item = (name, tenant) => ({ principal: 'human:owner', scope: 'persistent', name, tenant });
  const own = await endpoint(() => ({ risk: 0, items: [item('own')] }));
  const shared = await endpoint(() => ({ items: [item('untagged'), item('tagged', 'acme')] }));
  const site = await platform({ ...config, explain: true, state_providers: { shared: shared.settings } });
  // The address is in a secret, so that only the connection can be refused.
  const at = { url: '${URL}', secret: '${SECRET}' };
  const rules = [
    { name: 'told', tools: ['crm/a'], effect: 'allow', obligations: ['tell'] },
    { name: 'risky', tools: ['crm/b'], when: 'has(hints.risk) && hints.risk > 0.5', effect: 'approval_required' },
  ];
  const settings = {
    services: { crm: { api: 'https://crm.example', tools: { a: { verbs: ['read'] }, b: { verbs: ['read'] } } } },
    policy: { default: 'allow', rules },
    ...{ obligations: { tell: at }, hints: { risk: at }, state_providers: { own: at } },
  };
  await site.add('acme', settings, { URL: own.settings.url, SECRET: own.settings.secret });
  const procura = await site.files.open({ tenant: 'acme' });
  await procura.grants.issue(
    rootGrant({ authority_id: 'open', resources: ['mcp://crm/**'], inspection: { ceiling: 'I5' } }),
  );
  const call = (tool) => ending(procura.guard(tool, () => {})({}, { grant: 'open' }));
  const { disclosure, reasonCodes } = await procura.inspect('open', { service: 'crm', level: 'I5' });
  const state = (reasonCodes ?? disclosure.content.persistentState.map(({ name }) => name).sort()).join();
  expect([await call('crm/a'), await call('crm/b'), state]).toEqual(endings);
  expect(own.heard).toHaveLength(heard);
});

test.each([
  ['chooses its people', {}, 0],
  ['has its people chosen for it', { platform: { tenants_bring: ['services'] } }, 1],
])("a tenant that %s, and the platform's mail and Slack", async (_, config, sent) => {
  const [office, slack] = [await postOffice(), await workspace()];
  const policy = { default: 'allow', rules: [askOf({ approvers: 'human:ada' })] };
  const site = await platform({ ...config, policy, mail: office.config, slack: slack.config });
  await site.add('acme', { people: { 'human:ada': { email: 'ada@example.com', slack: 'UADA' } } });
  const procura = await site.files.open({ tenant: 'acme' });
  const pay = procura.guard('bank/pay', () => {});
  const { status } = await pay({ supplier: 's', invoice: '1', amount: '5.00', currency: 'EUR' }, { grant: 'root' });
  expect(status).toBe('approval_required');
  // A process sends what is due before it closes.
  await procura.close();
  await expect.poll(() => [office.mails.length, slack.messages.length]).toEqual([sent, sent]);
});
