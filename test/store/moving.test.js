import { execFile } from 'node:child_process';
import { chmodSync, readFileSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { ASK, budget, captureStderr, ending, moneyOf, PAY, refusalOf } from '../support/guarded.js';
import { hasPostgres, program, sql } from '../support/postgres.js';
import { replica } from '../support/processes.js';
import { BIN, ROOT, rootGrant } from '../support/project.js';
import { bankOn, commit, linesIn, newDatabase, openStore, proxied } from './support.js';

const TENANTS = ['default', 'other'];
const MEMO = 'a secret \0 "\\ 💸';
const ASKED = { invoice: 'asked', memo: MEMO };

/** Two tenants, each with spending, a used nonce, a hold, and a pending approval that has a secret. */
async function busy(store) {
  const bank = await bankOn(store, {
    tools: { pay: { ...PAY, secret: ['memo'] } },
    rules: [{ ...ASK, when: 'args.invoice == "asked"' }],
  });
  const other = await bank.worker({ tenant: 'other' });
  await other.procura.grants.issue(rootGrant({ limits: budget('100.00') }));
  for (const { pay } of [bank, other]) {
    await pay({ invoice: 'paid', note: "it's \0 \\u0000 \n 𝔭", count: 9007199254740993n }, { nonce: 'n' });
    await pay({ invoice: 'held' }, {}, () => Promise.reject(new Error('no reply')));
    await pay(ASKED);
  }
  const stop = () => Promise.all([bank.procura.close(), other.procura.close()]);
  return { ...bank, stop };
}

async function evidenceIn(site, url) {
  const store = await openStore(site, url);
  const lines = await Promise.all(TENANTS.map((tenant) => linesIn(store, tenant, 0, 10_000)));
  await store.close();
  return lines;
}

async function expectWhole({ worker }) {
  for (const tenant of TENANTS) {
    const { procura, pay } = await worker({ tenant });
    expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '10.00' });
    expect(await procura.holds.list()).toMatchObject([{ args: { invoice: 'held' } }]);
    expect(await ending(pay({ invoice: 'paid' }))).toBe('DUPLICATE_REQUEST');
    expect(await ending(pay({}, { nonce: 'n' }))).toBe('REPLAY_DETECTED');
    const [{ approvalId }] = await procura.approvals.list();
    expect((await procura.approvals.show(approvalId)).args.memo).toBe(MEMO);
    await procura.approvals.approve(approvalId);
    expect(await ending(pay(ASKED))).toBe('done');
  }
}

async function expectHaltedUntilResumed({ site, worker }) {
  captureStderr();
  expect(await ending((await worker()).pay({ invoice: 'forgotten' }))).toBe('STORE_ROLLED_BACK');
  expect(await site.cli(['store', 'resume', '--reason', 'restored'])).toMatchObject({ code: 0 });
}

function pointAt(site, url) {
  const others = readFileSync(site.path('procura.yaml'), 'utf8').replace(/^store:.*\n/m, '');
  site.write('procura.yaml', `store: ${url}\n${others}`);
}

describe.skipIf(!hasPostgres)('store copy', () => {
  test('moves every tenant whole, and retires the source', async () => {
    captureStderr();
    const bank = await busy();
    const { site } = bank;
    const records = Array.from({ length: 4500 }, (_, seq) => `{"seq":${seq}}`);
    const source = await openStore(site);
    await commit(source, { records }, 'long');
    const evidence = await evidenceIn(site);
    const url = newDatabase();
    const { json } = await site.cli(['store', 'copy', url, '--json']);
    expect(json.rows).toMatchObject({ grants: 2, evidence: evidence.flat().length + records.length });
    expect(await evidenceIn(site, url)).toEqual(evidence);
    expect(await linesIn(await openStore(site, url), 'long', 0, 10_000)).toEqual(records);

    expect(await ending(bank.pay())).toBe('STORE_UNAVAILABLE');
    expect((await refusalOf(bank.procura.holds.list())).message).toMatch(/moved to PostgreSQL/);
    expect((await refusalOf(site.open())).message).toMatch(/moved to PostgreSQL/);
    // A second copy would have the same budgets to spend again.
    expect(await site.cli(['store', 'copy', newDatabase()])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('already'),
    });

    pointAt(site, url);
    await expectWhole(bank);
  });

  test('refuses a database that is in use, and changes neither store', async () => {
    const url = newDatabase();
    await bankOn(url);
    const contents = () => sql(url, 'SELECT value FROM procura.settings UNION ALL SELECT body FROM procura.evidence');
    const before = await contents();
    const bank = await busy();
    const { code, stderr } = await bank.site.cli(['store', 'copy', url]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('Copy into an empty database')]);
    expect(await contents()).toEqual(before);
    await expectWhole(bank);
  });

  test.each(['before', 'after'])('is finished by a second run, if it was cut %s its commit', async (when) => {
    const bank = await busy();
    const direct = newDatabase();
    await openStore(bank.site, direct);
    const { proxy, url } = await proxied(direct);
    proxy.cutAtCommit(when);
    const { code, stderr } = await bank.site.cli(['store', 'copy', url]);
    expect([code, stderr]).toEqual([1, expect.stringContaining('run this again')]);
    expect((await refusalOf(bank.site.open())).message).toMatch(/moved to PostgreSQL/);
    expect(await bank.site.cli(['store', 'copy', url, '--json'])).toMatchObject({
      code: 0,
      json: { rows: { grants: 2 } },
    });
    pointAt(bank.site, direct);
    await expectWhole(bank);
  });
});

describe('the commands of the manual', () => {
  const manual = readFileSync(join(ROOT, 'docs/guides/operations.md'), 'utf8');

  /** Runs the block that starts with this comment. */
  function run(site, comment, variables) {
    const [, script] = new RegExp(`\`\`\`sh\n# ${comment}.*\n([^\`]+)`).exec(manual);
    chmodSync(site.write('bin/procura', `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`), 0o755);
    const PATH = [site.path('bin'), ...(hasPostgres ? [program('')] : []), process.env.PATH].join(delimiter);
    return promisify(execFile)('sh', ['-ec', script], {
      cwd: site.folder,
      env: { ...process.env, PATH, ...variables },
    });
  }

  test('back SQLite up while it is in use, and restore it over what a killed process left', async () => {
    const bank = await busy();
    const { site } = bank;
    const evidence = await evidenceIn(site);
    await run(site, 'Back up SQLite');
    expect(statSync(site.path('backup/procura.db')).mode & 0o777).toBe(0o600);
    expect(await site.cli(['store', 'backup', 'backup/procura.db'])).toMatchObject({ code: 2 });

    const { ask, kill } = await replica(site);
    expect(await ask({ payments: [{ invoice: 'forgotten' }] })).toMatchObject([{ status: 'done' }]);
    await bank.stop();
    await kill();
    await run(site, 'Restore SQLite');
    expect(await evidenceIn(site)).toEqual(evidence);
    await expectHaltedUntilResumed(bank);
    await expectWhole(bank);
  });

  test.skipIf(!hasPostgres)('back PostgreSQL up while it is in use, and restore it', async () => {
    const [DATABASE_URL, NEW_DATABASE_URL] = [newDatabase(), newDatabase()];
    const bank = await busy(DATABASE_URL);
    const { site } = bank;
    const evidence = await evidenceIn(site, DATABASE_URL);
    await run(site, 'Back up PostgreSQL', { DATABASE_URL });
    expect(await ending(bank.pay({ invoice: 'forgotten' }))).toBe('done');
    await bank.stop();
    await run(site, 'Restore PostgreSQL', { NEW_DATABASE_URL });
    pointAt(site, NEW_DATABASE_URL);
    expect(await evidenceIn(site, NEW_DATABASE_URL)).toEqual(evidence);
    await expectHaltedUntilResumed(bank);
    await expectWhole(bank);
  });
});
