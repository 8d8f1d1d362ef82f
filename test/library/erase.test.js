import { readdirSync, readFileSync } from 'node:fs';
import { expect, inject, test } from 'vitest';
import { parse } from 'yaml';
import { erased } from '../../src/core/records/line.ts';
import { erasePerson } from '../../src/evidence/erase.ts';
import { digest } from '../../src/util/json.ts';
import { audited, killedAt, recordsIn } from '../audit/support.js';
import { ASK, codeOf, ending, eventually, PAY } from '../support/guarded.js';
import { sql } from '../support/postgres.js';
import { records, rootGrant } from '../support/project.js';

const OWNER = { principal: 'human:owner', reason: 'asked to be forgotten' };
const OTHER = { grant: 'other' };
const lost = () => Promise.reject(new Error('lost'));

/** Every byte of the store's files. The cluster of the tests is on this machine, and its role may read them. */
async function bytesOf(site) {
  if (!inject('onPostgres')) {
    const names = readdirSync(site.path('.procura')).filter((name) => /^procura.db(-wal)?$/.test(name));
    return names.map((name) => readFileSync(site.path('.procura', name), 'latin1')).join();
  }
  const { store } = parse(readFileSync(site.path('procura.yaml'), 'utf8'));
  await sql(store, 'CHECKPOINT');
  const files = await sql(
    store,
    `SELECT pg_read_binary_file(pg_relation_filepath(oid)) AS bytes FROM pg_class
      WHERE relnamespace IN ('procura'::regnamespace, 'pg_toast'::regnamespace) AND NOT relisshared`,
  );
  return files.map(({ bytes }) => bytes.toString('latin1')).join();
}

async function twoPeople(options) {
  const world = await audited({ rules: [{ ...ASK, when: 'args.invoice.startsWith("ask")' }], ...options });
  await world.procura.grants.issue(
    rootGrant({ authority_id: 'other', principal: 'human:other', actor: 'agent:other' }),
  );
  return world;
}

test("an erasure leaves no byte of a person's data, all of another's, and a log that verifies", async () => {
  const { procura, site, pay, evidence, exported, verify } = await twoPeople();
  const own = (invoice, ...rest) => pay({ supplier: 'PRIVATE', invoice, amount: '77.31' }, ...rest);
  const paid = await own('paid-1', { purpose: 'PRIVATE', hints: { about: 'PRIVATE' } });
  const [approved, rejected, pending] = [await own('ask-1'), await own('ask-2'), await own('ask-3')];
  await procura.approvals.approve(approved.approvalId, { by: 'human:boss', note: 'PRIVATE' });
  await procura.approvals.reject(rejected.approvalId, { by: 'human:boss', note: 'PRIVATE' });
  await own('ask-1');
  const hold = await own('held-1', {}, lost);
  const theirs = await pay({ supplier: 'PUBLIC', invoice: 'ask-4' }, OTHER);
  await procura.approvals.reject(theirs.approvalId, { by: 'human:owner', note: 'PRIVATE' });
  await pay({ supplier: 'PUBLIC', invoice: 'ask-4', amount: '11.00' }, OTHER);
  const alike = await pay({ supplier: 'private', invoice: 'paid 1' }, OTHER);
  const checkpoint = await evidence.checkpoint();
  const before = await records(procura);
  expect(await bytesOf(site)).toContain('PRIVATE');

  expect(await evidence.erase(OWNER)).toMatchObject({
    notes: 1,
    approvals: 3,
    unsalted: 0,
    unsettled: [hold.decisionId],
  });
  expect(await bytesOf(site)).not.toContain('PRIVATE');
  const after = await records(procura);
  for (const [seq, { note, noteSalt, ...record }] of before.entries())
    if (record.principal === 'human:other') expect(after[seq]).toMatchObject(record);
  expect(after.at(-1)).toMatchObject({ type: 'evidence.erased', ...OWNER });
  expect((await procura.approvals.show(alike.approvalId)).status).toBe('pending');
  expect(await codeOf(procura.approvals.approve(pending.approvalId))).toBe('APPROVAL_NOT_FOUND');
  expect(await verify(await exported(), { checkpoint, replay: true })).toMatchObject({
    verified: true,
    erased: after.filter((record) => record.erased || record.noteErased).length,
    replay: { same: 3, different: 0, unreplayable: 6 },
  });
  expect(await verify(JSON.stringify(await evidence.receipt(paid.decisionId)))).toMatchObject({
    verified: true,
    erased: 1,
  });

  await procura.holds.commit(hold.decisionId, { reason: 'PRIVATE' });
  expect(await evidence.erase(OWNER)).toMatchObject({ records: 1, keys: 1, unsettled: [] });
  const bytes = await bytesOf(site);
  const guesses = ['paid-1', 'ask-1', 'held-1'].map((invoice) => digest(['bank/pay', 'private', invoice]));
  const digests = before.flatMap((each) => (each.principal === 'human:owner' && each.inputDigest) || []);
  for (const text of ['PRIVATE', '77.31', ...guesses, ...digests]) expect(bytes).not.toContain(text);
  const found = [];
  for await (const record of evidence.log({ key: 'PRIVATE' })) found.push(record);
  expect(found).toEqual([]);
});

test('a paid invoice stays paid, in any spelling, for a process that was running and after an archive', async () => {
  const tools = { pay: { ...PAY, errors: { 'no-effect': ['DECLINED'] } } };
  const { procura, site, pay, evidence, worker } = await twoPeople({ tools });
  const running = await worker();
  await running.pay();
  await pay({ invoice: 'INV-0010' });
  const keys = [];
  const note = (_, { idempotencyKey }) => void keys.push(idempotencyKey);
  await pay(
    { invoice: 'declined' },
    {},
    (...given) => note(...given) ?? Promise.reject(Object.assign(new Error(), { code: 'DECLINED' })),
  );
  const { decisionId: holdId } = await pay({ invoice: 'declined' }, {}, (...given) => note(...given) ?? lost());
  await procura.holds.release(holdId, { reason: 'it never arrived' });
  await procura.approvals.reject((await pay({ invoice: 'ask-1' })).approvalId);
  await evidence.archive(site.path('archive'), { before: new Date(Date.now() + 1000) });
  expect(await evidence.erase(OWNER)).toMatchObject({ keys: 4 });
  expect(await bytesOf(site)).not.toContain('INV-0010');

  const tried = (invoice) => ending(running.pay({ invoice }, OTHER));
  expect(await tried('inv-0010')).toBe('DUPLICATE_REQUEST');
  expect(await tried('Invoice no. 10')).toBe('APPROVAL_REQUIRED');
  expect(await tried('INV-0100')).toBe('done');
  await running.pay({ invoice: 'declined' }, {}, note);
  expect(keys).toEqual([keys[0], keys[1], keys[1]]);
  expect(keys[0]).not.toBe(keys[1]);
  const { approvalId } = await running.pay({ invoice: 'ask-1' });
  expect(JSON.stringify(await procura.approvals.show(approvalId))).toMatch(/rejection.*\[erased\]/);
});

test('a record in its erased form fails unless an erasure accounts for it', async () => {
  const { procura, pay, evidence, exported, verify, withTenant } = await twoPeople();
  await pay();
  await pay({}, OTHER);
  await procura.grants.suspend('other', { reason: 'for now' });
  await evidence.erase(OWNER);
  const lines = await exported();
  const hidden = [...lines.keys()].filter((at) => lines[at].startsWith('{"v"') && erased(lines[at]) !== lines[at]);
  expect(hidden).toHaveLength(3);
  for (const at of hidden)
    expect(await verify(lines.with(at, erased(lines[at])))).toMatchObject({ verified: false, line: at + 1 });
  expect((await verify(lines.toSpliced(1, 2))).verified).toBe(false);
  expect(await verify(await exported('own', { actor: 'agent:worker' }))).toMatchObject({ verified: true, erased: 1 });
  expect((await exported('theirs', { actor: 'agent:other' })).join()).not.toContain('human:owner');

  // Someone who can write the store, and has no key.
  const [{ seq }] = recordsIn([lines[hidden[0]]]);
  const apply = (books) => {
    books.rewrite(seq, erased(lines[hidden[0]]));
    books.record({ type: 'evidence.erased', records: [seq], notes: [], seal: '' });
  };
  await withTenant((tenant) => tenant.commit({ reads: [], apply }));
  expect(await codeOf(exported())).toBe('EVIDENCE_ALTERED');
});

test('an erasure that stops before any one of its commits leaves a log that verifies, and the next one ends it', async () => {
  const { site, pay, evidence, exported, verify, withTenant } = await twoPeople();
  for (let commit = 0, isDone = false; !isDone; commit++) {
    const paid = { supplier: 'PRIVATE', invoice: `paid-${commit + 1}` };
    await pay(paid);
    await pay({ supplier: 'PRIVATE', invoice: 'ask' });
    const change = { by: 'human:operator', as: 'operator' };
    isDone = await withTenant((tenant) => killedAt(commit, tenant, () => erasePerson(tenant, 'owner', change)));
    expect((await verify(await exported())).verified).toBe(true);
    await evidence.erase(OWNER);
    expect(await bytesOf(site)).not.toContain('PRIVATE');
    expect(await ending(pay(paid))).toBe('DUPLICATE_REQUEST');
  }
});

test.runIf(inject('onPostgres'))('a writer in another database of the cluster keeps no erased row alive', async () => {
  const { site, pay, evidence } = await twoPeople();
  await pay({ supplier: 'PRIVATE' });
  const writing = sql(inject('cluster'), 'SELECT pg_current_xact_id(), pg_sleep(1.5)');
  await eventually(() =>
    sql(inject('cluster'), "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"),
  ).not.toEqual([]);
  await evidence.erase(OWNER);
  expect(await bytesOf(site)).not.toContain('PRIVATE');
  await writing;
});
