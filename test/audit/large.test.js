import { expect, test, vi } from 'vitest';
import { historyOf } from '../../src/engine/inspection/history.ts';
import { exportLog, receiptOf } from '../../src/evidence/export.ts';
import { readRecords } from '../../src/evidence/log.ts';
import { newsFrom } from '../../src/evidence/notices/news.ts';
import { issueLink } from '../../src/server/identity/admin.ts';
import { StoreError } from '../../src/store/store.ts';
import { records } from '../support/project.js';
import { serveProcess } from '../support/served.js';
import { audited } from './support.js';

const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=112' };

/** A log that is larger than the heap, as a store holds it whose records had no bounds. */
async function bloated(count, size) {
  const world = await audited();
  const { decisionId } = await world.pay();
  const { v, tenant: _, seq, time, ...entry } = (await records(world.procura)).find(({ effect }) => effect);
  const huge = 'x'.repeat(size);
  await world.withTenant(async (tenant) => {
    for (let at = 0; at < count; at++) {
      const items = [{ resources: [`mcp://bank/suppliers/${at % 2 ? huge : 's-1'}`] }];
      const call = { ...entry, decisionId: `large-${at}`, items, args: { memo: at % 2 ? '' : huge } };
      await tenant.record(call);
      await tenant.record({ ...call, type: 'transition', state: 'unknown', items: undefined, args: undefined });
    }
  });
  return { ...world, decisionId };
}

test('the commands and the console read a log of huge records in a small heap', { timeout: 240_000 }, async () => {
  const { site, key, decisionId, withTenant } = await bloated(40, 4_000_000);
  const run = async (...args) => {
    const result = await site.cli(args, { env: SMALL_HEAP });
    expect(result.code, result.stderr.slice(0, 500)).toBe(0);
    return result;
  };
  await run('evidence', 'export', 'all.jsonl');
  expect((await run('evidence', 'verify', 'all.jsonl', '--key', key)).stdout).toContain('84 records');
  site.write('call.json', (await run('evidence', 'receipt', decisionId)).stdout);
  await run('evidence', 'verify', 'call.json', '--key', key);
  await run('policy', 'diff', site.write('next.yaml', { default: 'allow' }));
  await run('policy', 'test', '--save', decisionId);

  const { url } = await serveProcess(site, SMALL_HEAP);
  const { secret } = await withTenant((tenant) => issueLink(tenant, 'human:operator', ['operator']));
  const login = await fetch(`${url}/console/api/login`, { method: 'POST', body: JSON.stringify({ secret }) });
  const headers = {
    cookie: login.headers.get('set-cookie').split(';')[0],
    'procura-session': (await login.json()).token,
  };
  const read = async (path) => {
    const text = await (await fetch(`${url}/console/api/${path}`, { headers })).text();
    expect(text.length).toBeLessThan(50_000);
    return JSON.parse(text);
  };
  const { decisions } = await read('activity');
  expect(decisions.map((each) => each.decisionId)).toEqual([
    ...Array.from({ length: 40 }, (_, at) => `large-${39 - at}`),
    decisionId,
  ]);
  expect((await read('decisions/large-0')).arguments[0].text).toContain('[cut: 4000000 bytes');
  expect((await read('decisions/large-1')).items[0].resources[0]).toContain('[cut: 4000021 bytes');
});

test('readers miss no record where pages end early', async () => {
  const { withTenant } = await bloated(9, 1_500_000);
  await withTenant(async (tenant) => {
    const seqsOf = async (query) => {
      const seqs = [];
      for await (const { seq } of readRecords(tenant, query)) seqs.push(seq);
      return seqs;
    };
    const all = Array.from({ length: 22 }, (_, seq) => seq);
    expect(await seqsOf({ end: 22 })).toEqual(all);
    expect(await seqsOf({ end: 22, backwards: true })).toEqual(all.toReversed());
    expect((await newsFrom(tenant, 0)).found.map(({ id }) => id)).toEqual(all.slice(0, 9).map((at) => `large-${at}`));
    const { receipts } = await historyOf(tenant, (await tenant.authority('root')).chain.leaf, 'bank', 22);
    expect([receipts.entries.length, receipts.complete]).toEqual([10, true]);
    expect(JSON.stringify(receipts).length).toBeLessThan(10_000);
  });
});

test('a store that takes no write still gives an export and a receipt', async () => {
  const { site, key, evidence, payMany, verify, withTenant } = await audited();
  await evidence.checkpoint();
  const [{ decisionId }] = await payMany(270);
  await withTenant(async (tenant) => {
    vi.spyOn(tenant.store, 'transact').mockRejectedValue(new StoreError('the disk is full'));
    await exportLog(tenant, site.path('all.jsonl'));
    expect(await evidence.verify(site.path('all.jsonl'), { key })).toMatchObject({ verified: true, records: 811 });
    expect(await verify(JSON.stringify(await receiptOf(tenant, decisionId)))).toMatchObject({ verified: true });
  });
  await evidence.export(site.path('later.jsonl'));
  const later = await evidence.verify(site.path('later.jsonl'), { key, checkpoint: site.path('all.jsonl') });
  expect(later).toMatchObject({ verified: true, extends: 811 });
});
