/** Following the log from a position, as a SIEM does. */
import { readFileSync, rmSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { Evidence } from '../../src/engine/admin/evidence.ts';
import { project, records } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

const note = (tenant, ...reasons) =>
  Promise.all(reasons.map((reason) => tenant.record({ type: 'tool.pinned', reason })));
const named = (list) => list.map(({ tenant, seq }) => `${tenant} ${seq}`);

async function platform() {
  const site = project({ 'procura.yaml': { tenants: 'tenants/*.yaml', services: {} }, 'tenants/acme.yaml': '' });
  const { tenant, operatorKey } = await credentials(site);
  const key = await operatorKey('human:siem', ['auditor']);
  const as = (url, credential) => async (path, body) => {
    const request = {
      headers: { authorization: `Bearer ${credential}` },
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    };
    const response = await fetch(url + path, request);
    return { status: response.status, ...(await response.json()) };
  };
  return { ...site, tenant, key, as };
}

test('over /v1 a follower waits for news, goes on at another server, and is told of an archive and of a loss', async () => {
  const { tenant, key, as, ...site } = await platform();
  const [one, other] = [as((await serve(site)).url, key), as((await serve(site)).url, key)];
  const first = await one('/v1/evidence');
  const waiting = other(`/v1/evidence?wait=30s&from=${first.position}`);
  await note(tenant.sibling('acme'), 'not theirs');
  await note(tenant, 'a');
  const second = await waiting;
  expect(named([...first.records, ...second.records])).toEqual(['default 0', 'default 1']);
  expect(second.position).toBe(`2@${second.records[0].time}`);

  const refusalAt = async (from) => {
    const { status, reasonCodes } = await one(`/v1/evidence?from=${from}`);
    return `${status} ${reasonCodes}`;
  };
  // A log that is shorter, and one whose numbers have been used again.
  for (const from of ['9', '2@2020-01-01T00:00:00.000Z']) expect(await refusalAt(from)).toBe('410 POSITION_LOST');
  expect((await one('/v1/evidence?from=2@yesterday')).status).toBe(400);

  await new Evidence(tenant).archive(site.path('archive'), { before: new Date(Date.now() + 1000) });
  for (const from of ['0', first.position]) expect(await refusalAt(from)).toBe('410 POSITION_ARCHIVED');
  for (const query of ['', `?from=${second.position}`])
    expect((await one(`/v1/evidence${query}`)).records).toMatchObject([{ seq: 2, type: 'evidence.archived' }]);
  await expect(records(await site.open(), { from: 1, follow: true })).rejects.toThrow(/archive.*go on from 2/s);
});

test('only the platform follows every tenant, and a busy one keeps no other waiting', async () => {
  const { tenant, key, as, ...site } = await platform();
  const { url } = await serve(site);
  expect((await as(url, key)('/v1/evidence/follow', {})).status).toBe(403);
  const siem = as(url, await (await credentials(site, '.platform')).operatorKey('siem', ['auditor']));
  const next = (last, more) => siem('/v1/evidence/follow', { from: last?.positions, ...more });
  const first = await next();
  expect(named(first.records)).toEqual(expect.arrayContaining(['.platform 0', 'default 0']));
  const waiting = next(first, { wait: '30s' });
  await note(tenant.sibling('new'), 'a');
  const second = await waiting;
  expect(named(second.records)).toEqual(['new 0']);

  for (const each of [tenant, tenant.sibling('new')]) await note(each, 'a', 'b');
  const third = await next(second, { limit: 1 });
  expect(named([...third.records, ...(await next(third, { limit: 1 })).records])).toEqual(['default 1', 'new 1']);
  expect(await next({ positions: { gone: '1' } })).toMatchObject({ status: 410, reasonCodes: ['POSITION_LOST'] });
});

test('no record is shown before it is durable', async () => {
  const { tenant } = await platform();
  vi.spyOn(tenant.store, 'flush').mockRejectedValue(new Error('the disk failed'));
  for (const options of [{}, { from: 0 }, { follow: true }])
    await expect(new Evidence(tenant).log(options).next()).rejects.toThrow('the disk failed');
  vi.restoreAllMocks();
});

test('the CLI keeps its place in every tenant across restarts, and stops where a restore has rewritten the log', async () => {
  const { tenant, ...site } = await platform();
  const run = () => site.cli(['log', '--all-tenants', '--position', 'siem.json', '--json']);
  const read = async () =>
    named(
      (await run()).stdout
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    );
  await tenant.store.backUp(site.path('backup.db'));
  await note(tenant.sibling('acme'), ...Array(1001).keys());
  const all = await read();
  expect(all.filter((each) => each.startsWith('acme'))).toEqual(
    Array.from({ length: 1001 }, (_, seq) => `acme ${seq}`),
  );
  expect(all).toHaveLength(1002);
  await note(tenant, 'a');
  await note(tenant.sibling('globex'), 'b');
  expect((await read()).sort()).toEqual(['default 1', 'globex 0']);

  const kept = readFileSync(site.path('siem.json'), 'utf8');
  await tenant.store.close();
  for (const suffix of ['-wal', '-shm']) rmSync(site.path(`.procura/procura.db${suffix}`), { force: true });
  site.write('.procura/procura.db', readFileSync(site.path('backup.db')));
  expect(await run()).toMatchObject({ code: 1, json: { reasonCodes: ['POSITION_LOST'] } });
  expect(readFileSync(site.path('siem.json'), 'utf8')).toBe(kept);
});
