import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { lockKey } from '../../src/store/postgres/statements.ts';
import { ASK, captureStderr, ending, eventually, gate, moneyOf, statesOf } from '../support/guarded.js';
import { hasPostgres } from '../support/postgres.js';
import { effectsIn, replica, started } from '../support/processes.js';
import { rootGrant } from '../support/project.js';
import { bankOn, bodiesIn, built, newDatabase, openStore, proxied } from './support.js';

async function twoReplicas(options) {
  const bank = await bankOn(newDatabase(), { files: { 'effects.txt': '' }, ...options });
  return { ...bank, replicas: await Promise.all([replica(bank.site), replica(bank.site)]) };
}

describe.skipIf(!hasPostgres)('replicas on PostgreSQL', () => {
  test('share one nonce, business key, approval and budget', async () => {
    const { site, procura, replicas } = await twoReplicas({ rules: [{ ...ASK, when: 'args.invoice == "asked"' }] });
    /** Each replica sends ten payments at once. */
    async function race(payment) {
      const sending = replicas.map(({ ask }, index) =>
        ask({ payments: Array.from({ length: 10 }, (_, count) => payment(`${index}-${count}`)) }),
      );
      return (await Promise.all(sending)).flat();
    }
    const done = async (payment) => (await race(payment)).filter(({ status }) => status === 'done').length;

    expect(await done((id) => ({ invoice: `nonce-${id}`, nonce: 'one' }))).toBe(1);
    expect(await done((id) => ({ invoice: 'one', memo: id }))).toBe(1);

    const asked = new Set((await race(() => ({ invoice: 'asked' }))).map(({ approvalId }) => approvalId));
    expect(asked.size).toBe(1);
    await procura.approvals.approve([...asked][0]);
    expect(await done(() => ({ invoice: 'asked' }))).toBe(1);

    expect(await done((id) => ({ invoice: `rest-${id}` }))).toBe(7);
    expect(effectsIn(site)).toHaveLength(10);
    expect(await moneyOf(procura)).toMatchObject({ spent: '100.00', held: '0.00' });
  });

  test('use an approval once, even for a tool with no business key', async () => {
    const tools = { pay: { verbs: ['transact'] } };
    const { site, procura, replicas } = await twoReplicas({ tools, rules: [ASK], grant: {} });
    const payments = Array(5).fill({ invoice: 'i' });
    const [{ approvalId }] = await replicas[0].ask({ payments });
    await procura.approvals.approve(approvalId);
    await Promise.all(replicas.map(({ ask }) => ask({ payments })));
    expect(effectsIn(site)).toEqual(['i']);
  });

  test("turn a killed one's call into a hold, and leave a live one's alone", async () => {
    const { site, procura, replicas } = await twoReplicas();
    const [killed, live] = replicas;
    killed.ask({ payments: [{ invoice: 'killed', hang: true }] });
    const outcomes = live.ask({ payments: [{ invoice: 'live', hang: true }] });
    await eventually(() => effectsIn(site)).toHaveLength(2);
    await killed.kill();
    await eventually(() => procura.holds.list()).toMatchObject([{ cause: 'crash', args: { invoice: 'killed' } }]);
    live.child.send({});
    const [{ decisionId }] = await outcomes;
    expect(await statesOf(procura, decisionId)).toEqual(['dispatched', 'committed']);
    expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '10.00' });
  });

  test('let one that was cut off, and taken for dead, settle its own hold', async () => {
    const direct = newDatabase();
    const { proxy, url } = await proxied(direct);
    const { site, pay } = await bankOn(url);
    site.write('procura.yaml', readFileSync(site.path('procura.yaml'), 'utf8').replace(url, direct));
    const other = await site.open();
    const tool = gate();
    const outcome = pay({}, {}, tool.wait);
    await tool.reached;
    proxy.blackhole();
    proxy.cutAll();
    await eventually(() => other.holds.list()).toMatchObject([{ cause: 'crash' }]);
    proxy.restore();
    tool.open();
    const { decisionId } = await outcome;
    await eventually(() => statesOf(other, decisionId)).toEqual(['dispatched', 'unknown', 'committed']);
    expect(await moneyOf(other)).toMatchObject({ spent: '10.00', held: '0.00' });
  });

  test('go on when one is stopped while it holds the lock, and drop what it was about to write', async () => {
    const url = newDatabase();
    const { site, pay } = await bankOn(url);
    const { child, ask } = await started(
      site,
      `import { PostgresStore } from ${built('store/postgres/postgres.js')};
      import { Journal } from ${built('store/journal.js')};
      const journal = new Journal(await PostgresStore.open('${url}', 2000));
      const stop = () => {
        process.send('holding');
        process.kill(process.pid, 'SIGSTOP');
        return { puts: [['blocks', { id: 'late', lookup: null, due: null, body: '{}' }]], removals: [], records: [] };
      };
      let tries = 0;
      const work = () => (tries++ === 0 ? stop() : { puts: [], removals: [], records: [] });
      process.on('message', () => journal.transact({ tenant: 'default', reads: [], timeoutMs: 2000 }, work).catch(() => {}).then(() => process.send('over')));
      process.send('ready');`,
    );
    expect(await ask('go')).toBe('holding');
    expect(await ending(pay())).toBe('done');
    const over = once(child, 'message');
    child.kill('SIGCONT');
    await over;
    expect(await bodiesIn(await openStore(site, url), 'default', 'blocks')).toEqual([]);
  });

  /** Takes a tenant's lock in a session that no timeout of the server's will end. */
  async function stall(url, tenant) {
    const client = new pg.Client(url).on('error', () => {});
    await client.connect();
    onTestFinished(() => client.end());
    await client.query(`BEGIN; SELECT pg_advisory_xact_lock(${lockKey('tenant', tenant)})`);
    return client;
  }

  test('evict a session that sits on the lock', async () => {
    captureStderr();
    const url = newDatabase();
    const { pay } = await bankOn(url, { timeout: '1500ms' });
    await stall(url, 'default');
    expect(await ending(pay())).toBe('STORE_UNAVAILABLE');
    await eventually(() => ending(pay())).toBe('done');
  });

  test("serve one tenant while another's lock is taken", async () => {
    const url = newDatabase();
    const { pay, worker, effects } = await bankOn(url);
    const other = await worker({ tenant: 'other' });
    await other.procura.grants.issue(rootGrant());
    const holder = await stall(url, 'default');
    const waiting = pay({ invoice: 'stalled' });
    expect(await ending(other.pay({ invoice: 'free' }))).toBe('done');
    expect(effects).toMatchObject([{ invoice: 'free' }]);
    await holder.query('ROLLBACK');
    expect(await ending(waiting)).toBe('done');
  });
});
