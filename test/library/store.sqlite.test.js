import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { ASK, budget, captureStderr, ending, eventually, guarded, moneyOf, PAY, statesOf } from '../support/guarded.js';
import { records } from '../support/project.js';

async function withDatabase(options) {
  const bank = await guarded({ grant: { limits: budget('10.00') }, ...options });
  const db = new Database(bank.site.path('.procura/procura.db'));
  onTestFinished(() => db.close());
  return { ...bank, db };
}

const NO_EVIDENCE = "CREATE TRIGGER broken BEFORE INSERT ON evidence BEGIN SELECT RAISE(ABORT, 'disk full'); END";

test.each([
  ['the store is locked', 'BEGIN IMMEDIATE', 'ROLLBACK'],
  ['evidence cannot be written', NO_EVIDENCE, 'DROP TRIGGER broken'],
])('nothing runs and nothing is used up while %s', async (_, fault, repair) => {
  const stderr = captureStderr();
  const { db, pay, effects } = await withDatabase({ config: { limits: { store_timeout: '100ms' } } });
  const send = () => pay({ invoice: 'i-1' }, { nonce: 'n' });
  db.exec(fault);
  const outcome = await send();
  expect(outcome).toMatchObject({ status: 'unavailable', reasonCodes: ['STORE_UNAVAILABLE'] });
  expect(stderr()).toContain(outcome.decisionId);
  expect(effects).toEqual([]);
  db.exec(repair);
  expect(await ending(send())).toBe('done');
});

test('an allow is in the store before its effect, and a settlement outlasts an outage', async () => {
  const { procura, db, pay } = await withDatabase();
  const { value, decisionId } = await pay({}, {}, () => {
    db.exec(NO_EVIDENCE);
    return db
      .prepare('SELECT body FROM evidence ORDER BY seq')
      .pluck()
      .all()
      .map((line) => JSON.parse(line));
  });
  expect(value.slice(-2)).toMatchObject([{ decisionId, effect: 'allow' }, { state: 'dispatched' }]);
  expect(await moneyOf(procura)).toMatchObject({ held: '10.00' });
  db.exec('DROP TRIGGER broken');
  await eventually(() => statesOf(procura, decisionId)).toEqual(['dispatched', 'committed']);
});

test('each policy that decided a call is kept under its digest', async () => {
  const { site, procura, db, call, worker } = await withDatabase();
  await call('look', {});
  site.write('policy.yaml', { default: 'deny' });
  await (await worker()).call('look', {});
  const logged = await records(procura);
  await procura.close();
  const texts = logged.flatMap(({ policyDigest }) => {
    if (!policyDigest) return [];
    const { text } = JSON.parse(db.prepare('SELECT body FROM policies WHERE id = ?').pluck().get(policyDigest));
    expect(`sha256:${createHash('sha256').update(text).digest('hex')}`).toBe(policyDigest);
    return JSON.parse(text);
  });
  expect(texts).toMatchObject([{ default: 'allow' }, { default: 'deny' }]);
});

test("state is its owner's alone, and holds no secret argument in the clear", async () => {
  const { site, procura, db, pay } = await withDatabase({ rules: [ASK], tools: { pay: { ...PAY, secret: ['memo'] } } });
  const { approvalId } = await pay({ memo: 'MARKER' });
  const stored = () => db.prepare('SELECT body FROM approvals UNION ALL SELECT body FROM journal').pluck().all().join();
  expect(stored()).toContain('sealedArgs');
  await procura.approvals.approve(approvalId);
  expect(stored()).toContain(approvalId);
  expect(stored()).not.toContain('sealedArgs');
  await pay({ memo: 'MARKER' });
  await procura.grants.revoke('root');
  expect(stored()).not.toContain('sealedArgs');
  db.close();
  for (const name of ['.', ...readdirSync(site.path('.procura'), { recursive: true })]) {
    const stats = statSync(site.path('.procura', name));
    expect(stats.mode & 0o777, name).toBe(stats.isFile() ? 0o600 : 0o700);
    if (stats.isFile()) expect(readFileSync(site.path('.procura', name)).includes('MARKER'), name).toBe(false);
  }
});
