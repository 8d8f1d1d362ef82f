/** What each release stored must open, whole, in this version. `make.js` made the folders beside this file. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createSecret } from '../../src/deployment/keys.ts';
import { retireSecrets, rotateSecret } from '../../src/engine/admin/secrets.ts';
import { issueLink } from '../../src/server/identity/admin.ts';
import { records } from '../support/project.js';
import { credentials } from '../support/served.js';
import { contentsOf, PENDING, payment } from './contents.js';
import { HERE, KEPT, restore } from './kept.js';

describe.each(KEPT)('what %s stored', (name) => {
  const kept = (file) => join(HERE, name, file);
  const { agent, operator, checkpoint, ...before } = JSON.parse(readFileSync(kept('contents.json'), 'utf8'));

  const restored = () => restore(name);

  test('reads back as it did once its key is rotated and retired', async () => {
    const site = restored();
    const { tenant } = await credentials(site);
    const signing = await tenant.signers.token.jwks();
    createSecret(site.path('keys'), false);
    await rotateSecret(tenant);
    expect((await retireSecrets(tenant, { force: true })).resealed).toBeGreaterThan(0);
    expect(readdirSync(site.path('keys'))).not.toContain('secret.key');
    expect(await contentsOf(await site.open())).toMatchObject(before);
    expect(await (await credentials(site)).tenant.signers.token.jwks()).toEqual(signing);
  });

  test('reads back as it did, and its export, receipt and fixtures still pass', async () => {
    const { open, cli } = restored();
    const procura = await open();
    expect(await contentsOf(procura)).toMatchObject(before);
    const { payments, totals } = await procura.payments.list({ grant: 'payables' });
    expect(payments).toMatchObject([
      { key: { invoice: 'paid' }, amount: 100, state: 'paid' },
      { key: { invoice: 'lost' }, amount: 200, state: 'held' },
    ]);
    expect(totals).toMatchObject([{ currency: 'EUR', spent: 100, held: 200 }]);
    const [agents, operators, ...checks] = await Promise.all([
      cli(['agents', 'list', '--json']),
      cli(['operators', 'list', '--json']),
      cli(['evidence', 'verify', 'export.jsonl', '--key', before.key, '--replay']),
      cli(['evidence', 'verify', 'receipt.json', '--key', before.key]),
      cli(['policy', 'test']),
    ]);
    expect(agents.json).toMatchObject([{ id: agent.id, keyId: agent.keyId }]);
    expect(operators.json).toMatchObject([{ id: operator.id, roles: operator.roles }]);
    for (const check of checks) expect(check).toMatchObject({ code: 0 });
  });

  test('can be erased and archived, and its log still goes on from the old checkpoint', async () => {
    const { open, path, write, cli } = restored();
    const { principal } = (await records(await open())).find(({ type }) => type === 'decision');
    expect(await cli(['evidence', 'erase', '--principal', principal])).toMatchObject({ code: 1 });
    const erasure = await cli(['evidence', 'erase', '--principal', principal, '--yes']);
    const isUnsalted = name.startsWith('0.1/');
    expect([erasure.code, /no salt/.test(erasure.stdout)]).toEqual([0, isUnsalted]);
    const procura = await open();
    expect(JSON.stringify(await records(procura))).not.toMatch(/"(args|items|inputDigest|note)"/);
    const { status } = await procura.guard('bank/pay', () => {})(payment('paid', '100.00'), { grant: 'clerk' });
    expect(status).toBe('duplicate');

    expect(await cli(['evidence', 'archive', 'archive', '--before', '2999-01-01'])).toMatchObject({ code: 0 });
    await procura.evidence.export(path('rest'));
    const verify = (file) => procura.evidence.verify(path(file), { key: before.key, checkpoint, replay: true });
    expect(await verify('rest')).toMatchObject({ verified: true });
    const { verified, erased, restated = 0 } = await verify('archive');
    expect([verified, erased >= restated, restated > 0]).toEqual([true, true, isUnsalted]);
    write('edited', readFileSync(path('archive'), 'utf8').replace(/"effect":"allow"(.*"erased")/, '"effect":"deny"$1'));
    expect((await verify('edited')).problem).toMatch(isUnsalted ? /no erasure accounts/ : /./);
  });

  test('a payment that it spent can be reversed, once, and then made again', async () => {
    const procura = await restored().open();
    const { decisionId } = (await records(procura, { key: 'paid' })).find(({ effect }) => effect === 'allow');
    const spent = async () => (await procura.grants.usage('clerk')).map(({ budgets }) => Number(budgets[0].spent));
    const atFirst = await spent();
    for (const _ of [1, 2]) await procura.payments.reverse(decisionId, { reason: 'it came back' });
    expect(await spent()).toEqual(atFirst.map((amount) => amount - 100));
    const { status } = await procura.guard('bank/pay', () => {})(payment('paid', '100.00'), { grant: 'clerk' });
    expect(status).toBe('done');
  });

  test('its agent cannot log in to the console, in any letters', async () => {
    const { tenant } = await credentials(restored());
    await expect(issueLink(tenant, agent.id.toUpperCase())).rejects.toThrow(/is an agent/);
  });

  test('still holds calls to what it remembers, and its log goes on from the old checkpoint', async () => {
    const { open, path } = restored();
    const procura = await open();
    const paid = [];
    const pay = procura.guard('bank/pay', ({ invoice }) => paid.push(invoice));
    const codesOf = async (args, grant = 'clerk') => {
      const { decisionId } = await pay(args, { grant });
      return (await records(procura)).find((record) => record.decisionId === decisionId).reasonCodes;
    };

    expect(await codesOf(payment('paid', '100.00'))).toEqual(['DUPLICATE_REQUEST']);
    expect(await codesOf(payment('lost', '200.00'))).toEqual(['DUPLICATE_REQUEST']);
    expect(await codesOf(payment('paid.', '100.00'))).toEqual(['APPROVAL_REQUIRED']);
    expect(await codesOf(payment('new', '9700.01'))).toEqual(['BUDGET_EXCEEDED']);
    expect(await codesOf(payment('new', '1.00'), 'revoked')).toEqual(['GRANT_REVOKED']);
    expect(await codesOf(payment('new', '1.00'), 'suspended')).toEqual(['GRANT_SUSPENDED']);
    expect(await codesOf(payment('new', '1.00'), 'blocked')).toEqual(['PRINCIPAL_BLOCKED']);
    expect(await pay(PENDING, { grant: 'clerk' })).toMatchObject({ approvalId: before.approvals[0].approvalId });
    expect(paid).toEqual([]);

    await procura.approvals.approve(before.approvals[0].approvalId, { by: 'human:controller' });
    await procura.holds.release(before.holds[0].holdId, { reason: 'The bank has no such payment.' });
    for (const args of [payment('approved', '2000.00'), PENDING, payment('lost', '200.00')])
      await pay(args, { grant: 'clerk' });
    expect(paid).toEqual(['approved', 'pending', 'lost']);

    await procura.evidence.export(path('now.jsonl'));
    const verification = await procura.evidence.verify(path('now.jsonl'), {
      key: before.key,
      checkpoint,
      replay: true,
    });
    expect(verification).toMatchObject({ verified: true });
  });
});
