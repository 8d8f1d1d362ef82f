import { fork } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { advance } from '../../src/ledger/log/checkpoint.ts';
import { DELEGABLE, PAY, refusalOf } from '../support/guarded.js';
import { ROOT, rootGrant } from '../support/project.js';
import { audited } from './support.js';

test('three processes write and sign at once, one is killed, and the log verifies', async () => {
  const { site, exported, verify } = await audited();
  const writers = [0, 1, 2].map(() => {
    const child = fork(join(ROOT, 'test/audit/writer.js'), { cwd: site.folder, execArgv: [] });
    const writer = { child, exited: once(child, 'exit'), checkpoints: [] };
    child.on('message', (checkpoint) => writer.checkpoints.push(checkpoint));
    onTestFinished(() => child.kill('SIGKILL') && writer.exited);
    return writer;
  });
  const rounds = (some) =>
    expect.poll(() => Math.min(...some.map((each) => each.checkpoints.length)), { timeout: 50_000 });
  const [killed, ...others] = writers;
  await rounds(writers).toBeGreaterThan(2);
  killed.child.kill('SIGKILL');
  await rounds(others).toBeGreaterThan(Math.max(...others.map(({ checkpoints }) => checkpoints.length)));
  for (const { child } of others) child.send('stop');
  expect((await Promise.all(writers.map(({ exited }) => exited))).map(([code]) => code)).toEqual([null, 0, 0]);

  const lines = await exported();
  const { verified, replay } = await verify(lines, { replay: true });
  expect({ verified, ...replay }).toMatchObject({ verified: true, different: 0, unreplayable: 0 });
  expect(replay.same).toBeGreaterThanOrEqual(220);
  for (const checkpoint of writers.flatMap(({ checkpoints }) => [checkpoints[0], checkpoints.at(-1)]))
    expect(await verify(lines, { checkpoint })).toMatchObject({ verified: true });
  const allowed = new Set(lines.map((line) => JSON.parse(line)).map(({ effect, decisionId }) => effect && decisionId));
  const effects = readFileSync(site.path('effects.txt'), 'utf8').trimEnd().split('\n');
  expect(effects.filter((id) => !allowed.has(id))).toEqual([]);
});

test('a checkpoint that arrives late does not move the stored one back', async () => {
  const { evidence, pay, withTenant } = await audited();
  await withTenant(async (tenant) => {
    await evidence.checkpoint();
    const early = await tenant.row('checkpoints', 'latest');
    await pay();
    await evidence.checkpoint();
    await tenant.commit(advance(early, [], 0));
    expect(await tenant.row('checkpoints', 'latest')).toMatchObject({ size: 4 });
  });
});

test('a receipt proves one approved call, and neither it nor an export holds a secret', async () => {
  const { procura, evidence, pay, payMany, verify, exported } = await audited({
    grant: DELEGABLE,
    tools: { pay: { ...PAY, secret: ['pin'] } },
    rules: [{ name: 'large', when: 'money.amount > 100', effect: 'approval_required' }],
  });
  await procura.grants.issue(rootGrant({ authority_id: 'unrelated' }));
  await payMany(90);
  await procura.grants.delegate('root', { authority_id: 'child', actor: { type: 'agent', id: 'agent:clerk' } });
  const large = () => pay({ invoice: 'large', amount: '500.00', pin: 'marker-secret' }, { grant: 'child' });
  await procura.approvals.approve((await large()).approvalId, { by: 'human:approver' });
  const [bystander] = await payMany(180);
  const { decisionId } = await large();
  await pay({ note: 'marker-unread' });

  const receipt = JSON.stringify(await evidence.receipt(decisionId));
  expect(await verify(receipt, { replay: true })).toMatchObject({
    verified: true,
    replay: { same: 1 },
    call: {
      ...{ decisionId, effect: 'allow', actor: 'agent:clerk', principal: 'human:owner', chain: ['root', 'child'] },
      ...{ approvedBy: ['human:approver'], outcome: 'committed' },
    },
  });
  const types = JSON.parse(receipt).receipt.flatMap((line) => JSON.parse(line).type ?? []);
  expect(types.join(' ')).toBe(
    'grant.issued grant.delegated approval.requested approval.approved decision transition transition',
  );
  expect(receipt).not.toMatch(new RegExp(`unrelated|${bystander.decisionId}`));
  const hashes = ['marker-secret', '"marker-secret"'].map((text) => createHash('sha256').update(text).digest('hex'));
  expect(receipt + (await exported())).not.toMatch(new RegExp(['marker-', ...hashes].join('|')));
  expect(await refusalOf(evidence.receipt('none'))).toMatchObject({ reasonCodes: ['DECISION_NOT_FOUND'] });
});
