import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Tenant } from '../../src/deployment/tenant.ts';
import { Grants } from '../../src/engine/admin/grants.ts';
import { open } from '../../src/engine/procura.ts';
import { ask, on, post, STORES, served, statementAt, tenantOf } from '../identity/support.js';
import { project, rootGrant } from '../support/project.js';

const TENANTS = { tenants: 'tenants/*.yaml' };

async function addTenant({ files, url }, name) {
  files.write(`tenants/${name}.yaml`, '');
  const tenant = await tenantOf(files, url, name);
  await tenant.grants.issue(rootGrant({ metadata: { name } }));
  const worker = await tenant.agent('agent:worker');
  return { ...tenant, worker, access: await worker.logIn() };
}

test('a tenant is added, changed, broken, mended and removed without a restart, and no other notices', async () => {
  const site = await served(TENANTS, { 'strict.yaml': { default: 'deny' } });
  const [acme, globex] = [await addTenant(site, 'acme'), await addTenant(site, 'globex')];
  const statusOf = async ({ access }) => (await ask(site.url, 'reserve', access)).status;
  const steps = [
    ['policy: ../strict.yaml', 403],
    ['polcy: ../strict.yaml', 503],
    ['', 200],
    [undefined, 401],
  ];
  expect(await statusOf(acme)).toBe(200);
  for (const [content, status] of steps) {
    if (content === undefined) rmSync(site.files.path('tenants/acme.yaml'));
    else site.files.write('tenants/acme.yaml', content);
    await expect.poll(() => statusOf(acme), { timeout: 30_000 }).toBe(status);
    expect(await statusOf(globex)).toBe(200);
  }
});

test.each(STORES)('on %s, two tenants with the same agent, grant id and nonce share nothing', async (store) => {
  const site = await served({ ...on(store), ...TENANTS });
  const { url } = site;
  const [acme, globex] = [await addTenant(site, 'acme'), await addTenant(site, 'globex')];
  const reserve = async ({ access }, nonce) => (await ask(url, 'reserve', access, { nonce })).status;
  expect((await statementAt(url, globex.access)).body.metadata).toEqual({ name: 'globex' });
  expect([await reserve(acme, 'n'), await reserve(globex, 'n'), await reserve(acme, 'n')]).toEqual([200, 200, 409]);

  const { clientId } = globex.worker;
  const posing = await acme.worker.form(
    { grant_type: 'client_credentials', audience: 'bank' },
    { iss: clientId, sub: clientId },
  );
  expect((await post(`${url}/oauth/token`, posing)).status).toBe(401);
  const exchange = await acme.worker.form({
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    subject_token: globex.access,
    subject_token_type: 'urn:ietf:params:oauth:token-type:access_token',
  });
  expect((await post(`${url}/oauth/token`, exchange)).body.error).toBe('invalid_request');
  const key = await acme.operatorKey('human:ops');
  const about = (route, credential) =>
    post(`${url}/oauth/${route}`, { token: globex.access }, { authorization: `Bearer ${credential}` });
  expect((await about('introspect', key)).body).toEqual({ active: false });
  expect((await about('introspect', key.replace('~acme~', '~globex~'))).status).toBe(401);
  await about('revoke', key);

  await acme.grants.revoke('root');
  expect([await reserve(acme), await reserve(globex)]).toEqual([403, 200]);
});

test.each(STORES)(
  'on %s, one server serves two hundred tenants, each its own grant',
  { timeout: 180_000 },
  async (store) => {
    const { url, files, tenant, token } = await served({ ...on(store), ...TENANTS });
    const names = Array.from({ length: 200 }, (_, index) => `t${index}`);
    async function use(name) {
      files.write(`tenants/${name}.yaml`, '');
      await new Grants(new Tenant({ ...tenant.config, tenant: name }, tenant)).issue(rootGrant({ metadata: { name } }));
      const access = await token('root', 'bank', { tenant: name });
      return [
        (await statementAt(url, access)).body.metadata.name,
        (await ask(url, 'reserve', access, { nonce: 'n' })).status,
      ];
    }
    for (let start = 0; start < names.length; start += 10) {
      const some = names.slice(start, start + 10);
      expect(await Promise.all(some.map(use))).toEqual(some.map((name) => [name, 200]));
    }
  },
);

test("a tenant's api is refused for a service that has a url", async () => {
  const { path } = project({
    'procura.yaml': { ...TENANTS, services: { bank: { url: 'http://127.0.0.1:1/shared' } } },
    'tenants/acme.yaml': { services: { bank: { api: 'http://127.0.0.1:1/acme' } } },
  });
  await expect(open(path('procura.yaml'), { tenant: 'acme' })).rejects.toThrow(/acme.yaml:2: .* write url and not api/);
});
