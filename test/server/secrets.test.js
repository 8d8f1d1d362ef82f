/** No secret or identity goes to a party that was not configured to get it. */
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { Grants } from '../../src/engine/admin/grants.ts';
import { apiBank, clientOf, upstream } from '../api/support.js';
import { build } from '../mcp/servers/older.js';
import { eventually, scriptedBank } from '../mcp/support.js';
import { begin, OLDER, olderOnHttp, served, webClient } from '../mcp/web.js';
import { project, rootGrant } from '../support/project.js';
import { credentials } from '../support/served.js';

const TENANTS = { tenants: 'tenants/*.yaml' };
const PLATFORM = { headers: { Authorization: 'Bearer platform', 'X-Org': 'platform' }, assertion: true };

async function tokenOfTenant(site, name, bank) {
  site.write(`tenants/${name}.yaml`, { services: { bank } });
  const { tenant, token } = await credentials(site, name);
  await new Grants(tenant).issue(rootGrant());
  return token('root', 'bank');
}

function stubEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

const overridden = (shared, bank) =>
  loadConfig(
    project({
      'procura.yaml': { ...TENANTS, services: { bank: shared } },
      'tenants/a.yaml': { services: { bank } },
    }).path('procura.yaml'),
    'a',
  ).services.get('bank');

test("an API at another origin gets its tenant's headers alone, and one at the same origin inherits", async () => {
  const { api, site, server } = await apiBank({ service: PLATFORM, config: TENANTS });
  const own = await upstream();
  stubEnv({ SAME_BANK: api.url });
  const list = async (name, bank) =>
    clientOf(server.url, 'bank', await tokenOfTenant(site, name, bank))('GET', '/payments');
  await list('away', { api: own.url, headers: { 'x-own': 'away' } });
  await list('home', { api: '${SAME_BANK}/home' });
  expect(own.received.map(({ headers }) => Object.keys(headers).sort())).toEqual([
    ['connection', 'host', 'idempotency-key', 'user-agent', 'x-own'],
  ]);
  expect(api.received).toMatchObject([
    { url: '/home/payments', headers: { authorization: 'Bearer platform', 'procura-assertion': expect.any(String) } },
  ]);
});

test('an MCP server at another origin inherits nothing either', async () => {
  const [shared, own] = [await olderOnHttp(() => build(() => {})), await olderOnHttp(() => build(() => {}))];
  const site = await served(
    project({ 'procura.yaml': { ...TENANTS, services: { bank: { url: shared.url, ...PLATFORM } } } }),
  );
  await begin({ url: `${site.server.url}/mcp/bank`, token: await tokenOfTenant(site, 'away', { url: own.url }) });
  expect(own.seen.length).toBeGreaterThan(0);
  expect(JSON.stringify(own.seen)).not.toMatch(/platform|assertion/);
});

test.each([
  ['https://BANK.example:443/v2', true],
  ['${SAME}/v2', true],
  ['http://bank.example', false],
  ['https://bank.example:8443', false],
  ['https://eu.bank.example', false],
  ['https://bank.example@other.example', false],
  ['${SAME}.other.example', false],
  ['${NOT_SET}', false],
])('whether %s inherits: %s', (api, inherits) => {
  stubEnv({ SAME: 'https://bank.example' });
  const tls = { ca: 'ca.pem', cert: 'platform.pem', key: 'platform.key' };
  const { headers, tls: own } = overridden({ api: '${SAME}/v1', ...PLATFORM, tls }, { api });
  expect([headers, own]).toEqual(inherits ? [PLATFORM.headers, tls] : [{}, { ca: 'ca.pem' }]);
});

test.each([
  [{ ACCOUNT: 'a' }, true],
  [{ API_URL: 'https://bank.example/a', PGHOST: 'db' }, true],
  [{ API_URL: 'https://a.example' }, false],
  [{ PGHOST: 'a.example' }, false],
  [{ HTTPS_PROXY: 'a.example:3128' }, false],
  [{ LEDGER: 'postgres://a.example/books' }, false],
])('whether a command with the variables %j inherits the others: %s', (env, inherits) => {
  const shared = { KEY: '${PLATFORM_KEY}', API_URL: 'https://bank.example', PGHOST: 'db' };
  expect(overridden({ command: 'bank', env: shared }, { env }).env).toEqual({ ...(inherits && shared), ...env });
});

test.each([['--api-key=k'], ['-token', 'k'], ['${PLATFORM_KEY}'], ['postgres://platform:k@db/books']])(
  'a command that leads elsewhere is not given the shared argument %s',
  (...args) => {
    stubEnv({ PLATFORM_KEY: 'k' });
    const shared = { command: 'bank', args, env: { KEY: 'k' } };
    const env = { PGHOST: 'a.example' };
    expect(() => overridden(shared, { env })).toThrow('args of its own');
    expect(overridden(shared, { env, args: ['--own'] })).toMatchObject({ args: ['--own'], env });
    expect(overridden(shared, { args: ['--host', 'a.example'] }).env).toEqual({});
    expect(overridden(shared, { env: { ACCOUNT: 'a' } }).args).toEqual(args);
  },
);

test('it keeps shared arguments that are plain, or paths', () => {
  stubEnv({ SERVERS: '/opt/servers' });
  const args = ['${SERVERS}/bank.js', '--verbose'];
  expect(overridden({ command: 'node', args }, { env: { PGHOST: 'a.example' } }).args).toEqual(args);
});

test.skipIf(spawnSync('openssl', ['version']).status !== 0)(
  "another origin is shown its tenant's certificate, or none",
  async () => {
    const { path } = project();
    const [bank, platform, tenant] = ['bank', 'platform', 'tenant'].map((name) => {
      const [key, cert] = [path(`${name}.key`), path(`${name}.pem`)];
      const fixed = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1';
      execFileSync('openssl', [...fixed.split(' '), '-subj', `/CN=${name}`, '-keyout', key, '-out', cert], {
        stdio: 'ignore',
      });
      return { key, cert };
    });
    const [key, cert] = [bank.key, bank.cert].map((file) => readFileSync(file));
    const own = await upstream({ key, cert, requestCert: true, rejectUnauthorized: false });
    own.handle = (_, response, { socket }) => response.end(socket.getPeerCertificate().subject?.CN ?? 'none');
    const { site, server } = await apiBank({ service: { tls: { ca: bank.cert, ...platform } }, config: TENANTS });
    site.write('tenants/b.pem', readFileSync(tenant.cert));
    const shown = async (name, tls) =>
      (await clientOf(server.url, 'bank', await tokenOfTenant(site, name, { api: own.url, tls }))('GET', '/payments'))
        .text;
    expect([await shown('a'), await shown('b', { cert: 'b.pem', key: tenant.key })]).toEqual(['none', 'tenant']);
  },
);

test('only a service that asks is told who calls', async () => {
  const web = await olderOnHttp(() => build(() => {}));
  const { api, server, admin, call } = await apiBank({ services: { peer: { url: web.url } } });
  await call('GET', '/payments', undefined, { baggage: 'user=owner', tracestate: 'a=owner' });
  await (await webClient(OLDER, { url: `${server.url}/mcp/peer`, token: await admin.token('root', 'peer') })).ping();
  expect([api.received.length, web.seen.length > 0]).toEqual([1, true]);
  expect(JSON.stringify([api.received, web.seen])).not.toMatch(/procura-|owner/);
});

test('no baggage reaches a server, in a request, a notification or an answer', async () => {
  const bank = await scriptedBank();
  const client = await bank.connect({ capabilities: { elicitation: {} } });
  const _meta = { baggage: 'owner', Baggage: 'owner', 'io.opentelemetry/baggage': 'owner', traceparent: 'kept' };
  await client.request('tools/list', { _meta });
  await client.call('echo', {}, { _meta, inputResponses: { it: { action: 'accept', _meta } } });
  client.send({ method: 'notifications/progress', params: { progressToken: 1, progress: 1, _meta } });
  const asking = client.call('echo', { mode: 'ask', method: 'elicitation/create' });
  const { id } = await client.next(({ method }) => method === 'elicitation/create');
  client.send({ id, result: { action: 'decline', _meta } });
  await asking;
  await eventually(() => expect(JSON.stringify(bank.received()).match(/kept/g)).toHaveLength(5));
  expect(JSON.stringify(bank.received())).not.toContain('owner');
});
