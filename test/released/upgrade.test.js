/** What earlier formats knew only through their evidence is known after an upgrade. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { treePage } from '../../src/server/views/tree.ts';
import { newStore, openSqlite, STORES } from '../store/support.js';
import { codeOf, ending } from '../support/guarded.js';
import { sql } from '../support/postgres.js';
import { BIN, project, ROOT } from '../support/project.js';
import { oldStore } from './upgrade/grow.js';
import { LONG_NUMBER, payment } from './upgrade/setup.js';

const CASES = [1, 2].flatMap((format) => STORES.map((kind) => [format, kind]));

describe.each(CASES)('a store of format %i, on %s', (format, kind) => {
  const sent = JSON.parse(readFileSync(join(ROOT, `test/released/upgrade/format-${format}/sent.json`)));

  async function upgraded() {
    const site = project();
    await oldStore(site.folder, { format, url: newStore(kind) });
    const [procura] = await Promise.all([site.open(), site.open()]);
    const keys = [];
    const call = (tool, args, grant = 'clerk') =>
      procura.guard(`bank/${tool}`, (_, { idempotencyKey }) => keys.push(idempotencyKey))(args, { grant });
    return { site, procura, call, keys };
  }

  test('its paid, held and rejected invoices need a person in another spelling or through another tool', async () => {
    const { procura, call, keys } = await upgraded();
    expect(await ending(call('pay', payment('inv-001')))).toBe('DUPLICATE_REQUEST');
    for (const [tool, invoice, precedent] of [
      ['pay', 'inv 001', { kind: 'call', key: { invoice: 'INV-001' }, money: { amount: '10.00' } }],
      ['wire', 'INV-001', { kind: 'call', tool: 'bank/pay' }],
      ['pay', 'B2', { kind: 'call', tool: 'bank/batch', key: { invoice: 'B-2' } }],
      ['wire', LONG_NUMBER, { kind: 'call' }],
      ['pay', 'F-1', { kind: 'rejection', note: 'fraud' }],
    ]) {
      const { approvalId } = await call(tool, payment(invoice));
      expect((await procura.approvals.show(approvalId)).precedents).toMatchObject([precedent]);
    }
    expect(await ending(call('pay', payment('F-1', '7200.00')))).toBe('APPROVAL_REJECTED');
    expect(keys).toEqual([]);
    expect(await ending(call('pay', payment('R 1')))).toBe('done');
  });

  test('its holds have every digit, and the idempotency key that was sent, also when they are sent again', async () => {
    const { procura, call, keys } = await upgraded();
    const holds = (await procura.holds.list()).sort((a, b) => (a.tool < b.tool ? 1 : -1));
    expect(holds.map(({ idempotencyKey }) => idempotencyKey)).toEqual([sent[LONG_NUMBER], sent.batch]);
    expect(String(holds[0].args.invoice)).toBe(String(LONG_NUMBER));
    for (const { holdId } of holds) await procura.holds.release(holdId, { reason: 'not on the statement' });
    await call('pay', payment(LONG_NUMBER));
    await call('batch', { payments: [payment('H-1'), payment('H-2')] });
    expect(keys).toEqual([sent[LONG_NUMBER], sent.batch]);
  });

  test('its grants are in the tree, each with what it spent itself', async () => {
    const { site, procura } = await upgraded();
    const tenant = await openTenant(loadConfig(site.path('procura.yaml')));
    onTestFinished(() => tenant.store.close());
    const { grants, more } = await treePage(tenant, { id: 'human:a', roles: ['auditor'] }, {});
    expect([grants.length, more]).toEqual([(await procura.grants.list()).length, []]);
    const sum = (rows, figure) => rows.reduce((all, { spending }) => all + Number(spending[0]?.[figure] ?? 0), 0);
    const roots = grants.filter(({ parent }) => !parent);
    expect(sum(roots, 'spent')).toBeGreaterThan(sum(roots, 'own'));
    expect(sum(grants, 'own')).toBe(sum(roots, 'spent'));
  });

  test('its approvals can be answered, its blocks hold, and a revocation reaches all that it should', async () => {
    const { site, procura, call } = await upgraded();
    const idOf = async (invoice) => (await call('pay', payment(invoice, '2000.00'))).approvalId;
    const pending = (await procura.approvals.list()).map(({ approvalId }) => approvalId);
    const [first, second] = [await idOf('P-1'), await idOf('P-2')];
    expect([first, second].sort()).toEqual(pending.sort());
    expect(await codeOf(procura.approvals.approve(first, { by: 'agent:sibling' }))).toBe('AUTHORITY_LAUNDERING');
    await procura.approvals.reject(first);
    expect(await ending(call('pay', payment('P-1')))).toBe('APPROVAL_REQUIRED');
    expect(await ending(call('pay', payment('new'), 'leaver'))).toBe('PRINCIPAL_BLOCKED');

    const reach = await procura.grants.revoke({ actor: 'agent:payables' });
    expect(reach).toMatchObject({ grants: ['payables', 'clerk', 'sibling'], inFlight: [{}, {}] });
    expect(reach.cancelledApprovals).toContain(second);
    await procura.evidence.export(site.path('log.jsonl'));
    const key = await procura.evidence.key();
    expect(await procura.evidence.verify(site.path('log.jsonl'), { key, replay: true })).toMatchObject({
      verified: true,
    });
  });
});

test.each(STORES)(
  'on %s, processes that start together and are killed make one upgrade, and repeat none of it',
  async (kind) => {
    async function old() {
      const [site, url] = [project(), newStore(kind)];
      await oldStore(site.folder, { format: 2, url, records: 6000 });
      const db = url ? undefined : openSqlite(site);
      const select = async (query) =>
        url ? sql(url, query.replace('FROM ', 'FROM procura.')) : db.prepare(query).all();
      const commits = () =>
        select('SELECT max(position) AS last FROM journal').then(
          ([{ last }]) => Number(last),
          // The table is not there yet.
          () => 0,
        );
      async function rows() {
        const tenant = await openTenant(loadConfig(site.path('procura.yaml')));
        onTestFinished(() => tenant.store.close());
        const all = await tenant.rows(...['keys', 'reservations', 'approvals'].map((table) => ({ table, by: 'all' })));
        return all.map((row) => JSON.stringify(row)).sort();
      }
      return { site, select, commits, rows };
    }
    const [calm, troubled] = [await old(), await old()];
    const expected = await calm.rows();
    const described = expected.map((row) => JSON.parse(row)).filter(({ event }) => event?.key[1][1].startsWith('G-'));
    expect([described.length, described.filter(({ rejection }) => rejection).length]).toEqual([2000, 40]);

    const start = () => {
      const child = spawn(process.execPath, [BIN, 'grants', 'list', '--json'], { cwd: troubled.site.folder });
      onTestFinished(() => child.kill('SIGKILL'));
      return { child, ended: Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]) };
    };
    const reached = async (count) => {
      while ((await troubled.commits()) < count) await sleep(2);
    };
    for (const count of [3, 13]) {
      const pair = [start(), start()];
      await reached(count);
      for (const { child } of pair) child.kill('SIGKILL');
      for (const { ended } of pair) expect((await ended)[0]).toEqual([null, 'SIGKILL']);
    }

    // A pause makes it long enough to be worth a word.
    const last = start();
    await reached((await troubled.commits()) + 1);
    last.child.kill('SIGSTOP');
    await sleep(1100);
    last.child.kill('SIGCONT');
    const [[code], stdout, stderr] = await last.ended;
    expect([code, JSON.parse(stdout).length]).toEqual([0, 4]);
    expect(stderr).toMatch(/upgrading: step \d of 9, read [\d,]+ .*the store is upgraded/s);

    expect(await troubled.rows()).toEqual(expected);
    expect(await troubled.commits()).toBe(await calm.commits());
    expect(await troubled.select('SELECT covered FROM index_blocks')).toEqual([{ covered: 6028 }]);
  },
);
