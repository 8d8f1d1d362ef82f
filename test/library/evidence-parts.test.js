import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, inject, test } from 'vitest';
import { archiveLog, retain } from '../../src/evidence/archive.ts';
import { audited, killedAt, recordsIn } from '../audit/support.js';
import { ASK, codeOf, DELEGABLE, ending, refusalOf } from '../support/guarded.js';
import { records } from '../support/project.js';

/** A time after every record so far, and before every later one. */
async function moment() {
  await sleep(3);
  const now = new Date();
  await sleep(3);
  return now;
}

const HELPER = { authority_id: 'child', actor: 'agent:helper' };
const lost = () => Promise.reject(new Error('lost'));

describe('an export of a part', () => {
  test('of a period has its records and their statements, and shows each gap', async () => {
    const { pay, payMany, exported, verify, evidence } = await audited();
    await payMany(10);
    const checkpoint = await evidence.checkpoint();
    await payMany(100);
    const since = await moment();
    await payMany(60);
    const until = await moment();
    await pay();

    const lines = await exported('period', { since, until });
    expect(recordsIn(lines).map(({ seq }) => seq)).toEqual([0, ...Array.from({ length: 180 }, (_, at) => 331 + at)]);
    expect(await verify(lines, { replay: true, checkpoint })).toMatchObject({
      verified: true,
      extends: 31,
      part: { from: 331, end: 511 },
      replay: { same: 60, unreplayable: 0 },
      completeness: expect.stringMatching(/complete from record 331 up to record 510.*cannot prove/),
    });
    const proofs = [...lines.keys()].filter((at) => lines[at].includes('"at":'));
    const misplaced = JSON.stringify({ ...JSON.parse(lines[proofs[0]]), at: { toString: 0 } });
    expect(await verify(lines.with(proofs[0], misplaced))).toMatchObject({ verified: false, line: proofs[0] + 1 });
    for (const [index, at] of proofs.entries()) {
      expect((await verify(lines.toSpliced(at, (proofs[index + 1] ?? Infinity) - at))).verified).toBe(false);
      expect(await verify(lines.toSpliced(at + 1, 1))).toMatchObject({ verified: false, line: at + 2 });
    }
    expect(await verify(await exported('none', { since: '2000-01-01', until: '2000-01-02' }))).toMatchObject({
      verified: true,
      records: 0,
    });
    expect(await codeOf(exported('backwards', { since: until, until: since }))).toBe('ARGUMENTS_INVALID');
  });

  test('of an agent replays, has no call of another, and loses no record unseen', async () => {
    const { procura, pay, exported, verify } = await audited({ grant: DELEGABLE });
    await procura.grants.delegate('root', HELPER);
    for (let round = 0; round < 3; round++) {
      await pay({ supplier: 'of-another' });
      await pay({}, { grant: 'child' });
      await procura.grants.renew('root', { for: `${9 + round}h` });
    }
    const lines = await exported('helper', { actor: 'agent:helper' });
    expect(lines.join()).not.toContain('of-another');
    expect(await verify(lines, { replay: true })).toMatchObject({
      verified: true,
      replay: { same: 3, unreplayable: 0 },
      completeness: expect.stringContaining('cannot prove'),
    });
    for (const at of lines.keys())
      for (const count of [1, 2, 3]) expect((await verify(lines.toSpliced(at, count))).verified).toBe(false);
  });

  test('or of the whole verifies when the log is exactly two blocks', async () => {
    const { payMany, exported, verify, procura } = await audited();
    await payMany(170);
    await procura.actors.block('agent:other');
    expect(await verify(await exported())).toMatchObject({ verified: true, records: 512 });
  });
});

describe('an archive', () => {
  test('takes old records out, while proofs, replays, holds, approvals and paid invoices last', async () => {
    const world = await audited({ rules: [{ ...ASK, when: 'args.supplier == "new"' }] });
    const { procura, site, pay, payMany, exported, verify, evidence, key } = world;
    const old = await pay({ invoice: 'paid' });
    const checkpoint = await evidence.checkpoint();
    const hold = await pay({}, {}, lost);
    const asked = { supplier: 'new', invoice: 'asked' };
    await procura.approvals.approve((await pay(asked)).approvalId, { by: 'human:boss' });
    await payMany(300);
    const before = await moment();
    const recent = await pay();
    const all = await records(procura);
    const bytes = () =>
      readdirSync(site.path('.procura')).reduce(
        (sum, name) => sum + (/^procura.db(-wal)?$/.test(name) ? statSync(site.path('.procura', name)).size : 0),
        0,
      );
    const full = bytes();

    const file = site.path('first');
    expect(await evidence.archive(file, { before })).toEqual({
      file,
      records: all.length - 3,
      from: 0,
      end: all.length - 3,
    });
    if (!inject('onPostgres')) expect(bytes()).toBeLessThan(full / 2);
    expect(recordsIn(readFileSync(file, 'utf8').trimEnd().split('\n'))).toEqual(all.slice(0, -3));
    expect(await evidence.verify(file, { key, checkpoint, replay: true })).toMatchObject({
      verified: true,
      replay: { same: 303 },
    });
    expect((await records(procura)).length).toBeLessThan(15);

    expect(await ending(pay({ invoice: 'paid' }))).toBe('DUPLICATE_REQUEST');
    const approved = await pay(asked);
    await procura.holds.commit(hold.decisionId, { reason: 'it went through' });
    const receiptOf = async ({ decisionId }) =>
      verify(JSON.stringify(await evidence.receipt(decisionId)), { replay: true });
    for (const call of [hold, recent, approved])
      expect(await receiptOf(call)).toMatchObject({
        verified: true,
        call: { outcome: 'committed' },
        replay: { same: 1 },
      });
    expect((await receiptOf(approved)).call.approvedBy).toEqual(['human:boss']);
    expect((await refusalOf(evidence.receipt(old.decisionId))).message).toContain(file);

    for (const name of ['second', 'third']) {
      await payMany(100);
      await evidence.archive(site.path(name), { before: await moment() });
      await pay();
      for (const earlier of [checkpoint, file, site.path(name)])
        expect(await verify(await exported(), { checkpoint: earlier, replay: true })).toMatchObject({
          verified: true,
          replay: { same: 1, unreplayable: 0 },
        });
    }
    expect((await records(procura)).map(({ type }) => type).slice(0, 2)).toEqual(['grant.issued', 'evidence.archived']);
    expect(await world.withTenant((tenant) => tenant.rows({ table: 'subtrees', by: 'all' }))).toSatisfy(
      (rows) => rows.length < 600,
    );
  });

  test('replaces no file, is replaced by no export, and deletes nothing that it could not write', async () => {
    const { procura, site, pay, evidence } = await audited();
    await pay();
    const [file, other] = [site.path('first'), site.write('other', 'mine')];
    expect(await evidence.archive(file, { before: '2000-01-01' })).toMatchObject({ records: 0 });
    expect(existsSync(file)).toBe(false);
    for (const path of [other, site.path('no/folder'), site.folder])
      expect(await codeOf(evidence.archive(path, { before: await moment() }))).toBe('ARGUMENTS_INVALID');
    expect(await records(procura)).toHaveLength(4);
    await evidence.archive(file, { before: await moment() });
    const written = readFileSync(file);
    await pay();
    expect(await codeOf(evidence.archive(file, { before: await moment() }))).toBe('ARGUMENTS_INVALID');
    expect(await codeOf(evidence.export(file))).toBe('ARGUMENTS_INVALID');
    expect([readFileSync(file), readFileSync(other, 'utf8')]).toEqual([written, 'mine']);
  });

  test('that stops before any one of its commits loses nothing, and is finished by the next', async () => {
    const { procura, site, payMany, exported, verify, evidence, key, withTenant } = await audited();
    let archived = 0;
    for (let commit = 0, isDone = false; !isDone; commit++) {
      await payMany(commit < 2 ? 90 : 5);
      const [before, file] = [await moment(), site.path(`archive-${commit}`)];
      const change = { by: 'human:operator', as: 'operator' };
      isDone = await withTenant((tenant) => killedAt(commit, tenant, () => archiveLog(tenant, file, +before, change)));
      expect(await verify(await exported(), { replay: true })).toMatchObject({ verified: true });
      await withTenant((tenant) => archiveLog(tenant, file, +before, change));
      const { verified, part } = await evidence.verify(file, { key });
      expect([verified, part.from]).toEqual([true, archived]);
      archived = part.end;
      expect((await records(procura)).map(({ type }) => type)).toEqual(['grant.issued', 'evidence.archived']);
    }
  });

  test('is made by the retention setting, once, and only when records have had their time', async () => {
    const world = await audited({ config: { evidence: { retain: '1h', archive: 'old' } } });
    const { procura, site, pay, evidence, key, withTenant } = world;
    await pay();
    const upkeep = (forMs) =>
      withTenant(async (tenant) => {
        if (forMs) tenant.config.retention.forMs = forMs;
        await retain(tenant, await tenant.store.register());
      });
    await upkeep();
    expect(existsSync(site.path('old'))).toBe(false);
    for (let round = 0; round < 2; round++) {
      await sleep(10);
      await Promise.all([upkeep(1), upkeep(1), upkeep(1)]);
      expect(readdirSync(site.path('old'))).toEqual(['default-000000000000.jsonl']);
    }
    expect(await evidence.verify(site.path('old/default-000000000000.jsonl'), { key })).toMatchObject({
      verified: true,
      records: 4,
    });
    expect(await records(procura)).toMatchObject([
      { type: 'grant.issued' },
      { type: 'evidence.archived', by: 'retention' },
    ]);
  });
});
