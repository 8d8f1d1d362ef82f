/** Rotating the deployment's secret, under a server that keeps running. */
import { copyFileSync, cpSync, readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { Keyring } from '../../src/deployment/keyring.ts';
import { createSecret } from '../../src/deployment/keys.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { retireSecrets, rotateSecret } from '../../src/engine/admin/secrets.ts';
import { TenantAdmin } from '../../src/engine/admin/tenants.ts';
import { sealedIn } from '../../src/ledger/reseal.ts';
import { TABLES } from '../../src/ledger/rows/tables.ts';
import { startServer } from '../../src/server/server.ts';
import { invoice, PAY } from '../mcp/support.js';
import { listen } from '../mcp/web.js';
import { project, records, rootGrant } from '../support/project.js';
import { credentials } from '../support/served.js';

test('all that rests on the secret outlasts its rotation and retirement, even if they are cut short', async () => {
  const api = await listen((_, response) => response.end('paid'));
  const pay = { ...PAY, route: 'POST /payments', secret: ['pin'], errors: 'no-effect' };
  const rules = [{ name: 'large', when: 'money.amount > 50', effect: 'approval_required' }];
  const services = { bank: { api: new URL(api.url).origin, tools: { pay } } };
  const site = project({ 'procura.yaml': { policy: { default: 'allow', rules }, services } });
  const procura = await site.open();
  await procura.grants.issue(rootGrant());
  await procura.grants.issue(rootGrant({ authority_id: 'leaver', principal: { type: 'human', id: 'human:leaver' } }));
  const { tenant, token } = await credentials(site);
  const folder = tenant.config.keys;

  // A replica with a folder of its own.
  const own = site.path('replica-keys');
  cpSync(folder, own, { recursive: true });
  const server = await startServer({ ...tenant.config, keys: own }, { host: '127.0.0.1', port: 0 });
  onTestFinished(() => server.close());
  const ready = async () => (await fetch(`${server.url}/readyz`)).status;
  const post = (path, credential, body, more) => {
    const headers = { authorization: `Bearer ${credential}`, 'content-type': 'application/json', ...more };
    return fetch(server.url + path, { method: 'POST', headers, body: JSON.stringify(body) });
  };
  const agent = await token('root', 'bank');
  const call = (name, fields, headers) => post('/api/bank/payments', agent, invoice(name, fields), headers);
  const large = { amount: '60.00', pin: '1234' };

  await post('/api/bank/payments', await token('leaver', 'bank'), invoice('erased'));
  api.intercept = (_, response) => response.writeHead(402).end();
  await post('/api/bank/payments', await token('leaver', 'bank'), invoice('declined'));
  api.intercept = () => false;
  await procura.evidence.erase({ principal: 'human:leaver' });
  await call('kept', {}, { 'idempotency-key': 'k' });
  const { approvalId } = await (await call('asked', large)).json();
  const reserved = await (await post('/v1/reserve', agent, { tool: 'bank/pay', args: invoice('remote') })).json();
  await new TenantAdmin(tenant.config, tenant).add('acme', { secrets: { KEY: 'of-the-tenant' } });
  const verifier = await procura.evidence.key();
  const held = tenant.keys.encrypt('a cookie', 'outside');

  const { file, id } = (await site.cli(['keys', 'secret', 'new', '--json'])).json;
  expect(await rotateSecret(tenant)).toBe(id);
  expect(await rotateSecret(tenant)).toBe(id);
  expect(await ready()).toBe(503);
  copyFileSync(file, join(own, basename(file)));
  expect(await ready()).toBe(200);

  await expect(retireSecrets(tenant)).rejects.toMatchObject({ reasonCodes: ['SECRET_IN_USE'] });
  await post('/v1/dispatch', reserved.reservation, { inputDigest: reserved.decision.inputDigest });
  expect((await post('/v1/settle', reserved.reservation, { ended: 'lost' })).status).toBe(200);

  vi.spyOn(Keyring.prototype, 'retire').mockRejectedValueOnce(new Error('killed'));
  await expect(retireSecrets(tenant)).rejects.toThrow('killed');
  expect(tenant.keys.decrypt(held, 'outside')).toBe('a cookie');
  expect((await site.cli(['keys', 'secret', 'retire', '--json'])).json).toMatchObject({
    current: id,
    resealed: 0,
    left: [],
  });
  expect(readdirSync(folder)).toEqual([basename(file)]);

  // The old file alone opens nothing, and what it seals is refused.
  const old = site.path('old-keys');
  cpSync(own, old, { recursive: true, filter: (path) => basename(path) !== basename(file) });
  await expect(openTenant({ ...tenant.config, keys: old })).rejects.toThrow(`lacks ${basename(file)}`);
  rmSync(join(own, 'secret.key'));
  expect(await ready()).toBe(200);
  const fresh = await openTenant(loadConfig(site.path('procura.yaml')));
  onTestFinished(() => fresh.store.close());
  expect(() => fresh.keys.decrypt(held, 'outside')).toThrow('retired');
  const sealed = (await fresh.rows(...TABLES.map((table) => ({ table, by: 'all' })))).flatMap(sealedIn);
  expect(new Set(sealed.map(([name]) => name))).toEqual(new Set(['sealed', 'sealedArgs', 'sealedToken']));
  expect(sealed.filter(([, text]) => !text.startsWith(`${id}.`))).toEqual([]);
  expect(await fresh.signers.token.jwks()).toEqual(await tenant.signers.token.jwks());

  expect((await new TenantAdmin(fresh.config, fresh).show('acme')).secrets).toEqual(['KEY']);
  const restarted = await site.open();
  expect((await restarted.approvals.show(approvalId)).args.pin).toBe('1234');
  await restarted.approvals.approve(approvalId);
  expect((await call('asked', large)).status).toBe(200);
  expect((await call('kept', {}, { 'idempotency-key': 'k' })).headers.get('idempotent-replayed')).toBe('true');
  expect((await call('erased')).status).toBe(409);
  await call('declined');
  expect(api.seen).toHaveLength(5);
  expect(new Set(api.seen.map((headers) => headers['idempotency-key'])).size).toBe(5);
  await restarted.evidence.export(site.path('export'));
  expect(await restarted.evidence.verify(site.path('export'), { key: verifier })).toMatchObject({ verified: true });
  const rotations = (await records(restarted)).filter(({ use }) => use === 'secret');
  expect(new Set(rotations.map(({ kid, revoke }) => `${kid} ${revoke}`))).toEqual(
    new Set([`${id} false`, `${id} true`]),
  );

  // Two more, with no retirement between them.
  const between = fresh.keys.encrypt('text', 'place');
  for (const _ of [1, 2]) await rotateSecret(fresh, /secret\.(\w+)\.key$/.exec(createSecret(folder, false))[1]);
  await fresh.keys.areCurrent();
  expect(fresh.keys.decrypt(between, 'place')).toBe('text');
  expect(() => fresh.keys.decrypt(between, 'elsewhere')).toThrow();
  expect(() => fresh.keys.decrypt(held, 'outside')).toThrow('retired');
});
