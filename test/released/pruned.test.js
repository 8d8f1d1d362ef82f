/** A store that was archived and erased, and whose keys were rotated, must open too. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { records } from '../support/project.js';
import { contentsOf, payment } from './contents.js';
import { HERE, KEPT, restore } from './kept.js';

const PRUNED = KEPT.map((name) => join(name, 'pruned')).filter((name) => existsSync(join(HERE, name)));

test.each(PRUNED)('what %s stored reads back, verifies, and still holds calls to what it remembers', async (name) => {
  const { open, path, cli } = restore(name);
  const { checkpoint, firstKey: key, payments, ...before } = JSON.parse(readFileSync(path('contents.json'), 'utf8'));
  const procura = await open();
  expect(await contentsOf(procura)).toMatchObject(before);
  expect((await procura.payments.list()).payments).toMatchObject(payments);
  expect(payments.map(({ state }) => state).sort()).toEqual(['paid', 'partly_refunded', 'pending', 'reversed']);
  expect(await records(procura, { find: 'queu' })).toMatchObject([{ args: { invoice: 'queued' } }]);
  expect((await cli(['tenants', 'list'])).stdout).toContain('globex');

  const pay = procura.guard('bank/pay', () => ({ status: 'paid', id: 'po-new' }));
  const statusOf = async (invoice, amount = '100.00') =>
    (await pay(payment(invoice, amount), { grant: 'clerk' })).status;
  for (const invoice of ['archived', 'erased', 'queued', 'refunded'])
    expect(await statusOf(invoice), invoice).toBe('duplicate');
  expect(await statusOf('summed', '700.00')).toBe('approval_required');
  expect(await statusOf('reversed')).toBe('done');

  await procura.evidence.export(path('now.jsonl'));
  for (const file of ['archive.jsonl', 'period.jsonl', 'agent.jsonl', 'now.jsonl']) {
    const options = { key, replay: true, checkpoint: file === 'now.jsonl' ? checkpoint : undefined };
    expect(await procura.evidence.verify(path(file), options), file).toMatchObject({ verified: true });
  }
});
