import { expect, test } from 'vitest';
import { csvRow } from '../../src/evidence/csv.ts';
import { parseExact } from '../../src/util/json.ts';
import { DELEGABLE } from '../support/guarded.js';
import { inHours, rootGrant } from '../support/project.js';
import { credentials, serve } from '../support/served.js';
import { audited } from './support.js';

async function busy() {
  const world = await audited({ grant: DELEGABLE, rules: [{ name: 'blind', tools: ['bank/look'], effect: 'deny' }] });
  const { procura, pay, call } = world;
  await procura.grants.delegate('root', { authority_id: 'child', actor: { type: 'agent', id: 'agent:clerk' } });
  await procura.grants.issue(rootGrant({ authority_id: 'other', principal: { type: 'human', id: 'human:other' } }));
  const { decisionId } = await pay({ invoice: 'INV 7' }, { grant: 'child' });
  await call('look', {}, { grant: 'other' });
  await call('look', {}, { actor: '=1+1' });
  return { ...world, decisionId };
}

test('each filter narrows the log', async () => {
  const { evidence, decisionId } = await busy();
  const seqs = async (filter) => {
    const found = [];
    for await (const { seq } of evidence.log(filter)) found.push(seq);
    return found.join('');
  };
  expect(await seqs({ grant: 'root' })).toBe('013457');
  expect(await seqs({ actor: 'agent:clerk' })).toBe('1345');
  expect(await seqs({ principal: 'human:other' })).toBe('26');
  expect(await seqs({ tool: 'bank/look', grant: 'root' })).toBe('7');
  expect(await seqs({ effect: 'allow' })).toBe('3');
  expect(await seqs({ since: '1h', until: inHours(1) })).toBe('01234567');
  expect([await seqs({ until: '2020-01-01' }), await seqs({ since: new Date(inHours(1)) })]).toEqual(['', '']);
  expect([await seqs({ decision: decisionId }), await seqs({ decision: 'none' })]).toEqual(['345', '']);
  expect([await seqs({ outcome: 'committed' }), await seqs({ outcome: 'deny', from: 7 })]).toEqual(['5', '7']);
  expect([await seqs({ rule: 'blind' }), await seqs({ key: 'INV 7' }), await seqs({ key: 'INV' })]).toEqual([
    '6',
    '3',
    '',
  ]);
  await expect(seqs({ outcome: 'paid' })).rejects.toThrow('no outcome');
  await expect(seqs({ effect: 'denied' })).rejects.toThrow('deny');
  await expect(seqs({ since: '2027-01-01 10:00' })).rejects.toThrow('no time zone');
});

test('the command starts at a record, and finds a business key that is a long number', async () => {
  const { site, withTenant } = await busy();
  const args = parseExact('{"payments":[{"invoice":{"toString":1}},{"invoice":12345678901234567891}]}');
  const decision = { type: 'decision', decisionId: 'd', tool: 'bank/batch', effect: 'allow', reasonCodes: [] };
  await withTenant((tenant) => tenant.record({ ...decision, keyArgs: ['invoice'], each: 'payments', args }));
  const seqs = async (...options) => (await site.cli(['log', '--csv', ...options])).stdout.match(/^\d+/gm);
  expect(await seqs('--from', '7')).toEqual(['7', '8']);
  expect(await seqs('--key', '12345678901234567891')).toEqual(['8']);
  expect((await site.cli(['log', '--from', 'x'])).stderr).toContain('whole number');
});

test('no cell of the CSV is a formula', async () => {
  const { site } = await busy();
  const { stdout } = await site.cli(['log', '--csv', '--effect', 'deny', '--grant', 'root']);
  expect(stdout).toMatch(/^seq,time,type,.*\n7,[^,]+,decision,deny,,bank\/look,human:owner,"'=1\+1",root,.*\n$/);
  const cellOf = (reason) => csvRow({ reason }).replace(/^,+|,+$/g, '');
  expect(['-2', ' @a', 'a;+1', 'a"\n=b', '\t=1'].map(cellOf)).toEqual([
    `"'-2"`,
    `"' @a"`,
    `"a;'+1"`,
    '"a""\\u000a=b"',
    '"\\u0009=1"',
  ]);
});

test('an auditor filters pages and fetches a receipt over HTTP', async () => {
  const { site, decisionId, verify } = await busy();
  const [{ url }, { operatorKey }] = await Promise.all([serve(site), credentials(site)]);
  const headers = { authorization: `Bearer ${await operatorKey('audit', ['auditor'])}` };
  const get = (path) => fetch(`${url}/v1/evidence${path}`, { headers });
  expect(await (await get('?effect=deny&limit=1')).json()).toMatchObject({ records: [{ seq: 6 }], next: 7 });
  expect(await (await get('?effect=deny&from=7')).json()).toMatchObject({ records: [{ seq: 7 }], next: 9 });
  expect(await verify(await (await get(`/receipts/${decisionId}`)).text())).toMatchObject({ verified: true });
  const refused = [get('/receipts/none'), get('?since=soon'), fetch(`${url}/v1/evidence/receipts/${decisionId}`)];
  expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([404, 400, 401]);
});
