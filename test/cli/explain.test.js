import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { whyRecorded } from '../../src/analysis/why.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { guarded, PAY } from '../support/guarded.js';
import { records } from '../support/project.js';

const POLICY = `default: allow
rules:
  # Nobody pays this much unasked.
  - name: large
    when: money.amount > 100
    effect: approval_required
  - name: embargo
    resources: ["mcp://bank/suppliers/x-*"]
    effect: deny
  - name: pin
    tools: [bank/pay]
    when: has(args.pin) && args.pin != "0000"
    effect: deny
`;

const batch = (...payments) => ({
  payments: payments.map(([id, invoice, cents]) => ({ payee: { id }, invoice, cents })),
});

test('explain gives the line, the values and the item, for a call on record and for one that is tried', async () => {
  const { site, call } = await guarded({ files: { 'policy.yaml': POLICY } });
  const args = batch(['a', 'INV-1', 500], ['x-1', 'INV-2', 500], ['b', 'INV-3', 20_000]);
  const { decisionId } = await call('pay_batch', args);
  const why = [
    'The rule "embargo" (policy.yaml:7) denies it',
    '  item 2: resource is mcp://bank/suppliers/x-1',
    'The rule "large" (policy.yaml:4) asks for approval',
    '  item 3: money.amount is 200',
  ].join('\n');
  const tried = ['bank/pay_batch', '--grant', 'root', '--args', JSON.stringify(args)];
  for (const asked of [[decisionId], [decisionId.slice(-8)], ['suppliers/x-1'], tried])
    expect(await site.cli(['explain', ...asked])).toMatchObject({ code: 1, stdout: expect.stringContaining(why) });
  expect(await site.cli(['explain', 'INV-9'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no recorded call'),
  });

  const file = site.path('policy.yaml');
  writeFileSync(file, `# Reviewed.\n${readFileSync(file, 'utf8').replace('> 100', '> 300')}`);
  const { stdout } = await site.cli(['explain', 'inv-2', '--json']);
  expect(JSON.parse(stdout).why.map(({ place }) => place)).toEqual([
    { at: 'policy.yaml:8', is: 'same' },
    { at: 'policy.yaml:5', is: 'changed' },
  ]);
});

test('the item that a grant, a default or an earlier payment stops is named, and no secret is', async () => {
  const { site, call, pay, procura } = await guarded({
    tools: { pay: { ...PAY, secret: ['pin'] } },
    files: { 'policy.yaml': POLICY },
    grant: { resources: ['mcp://bank/suppliers/a', 'mcp://bank/suppliers/s-1'] },
  });
  const { causes } = await procura.explain(
    'bank/pay',
    { supplier: 'a', invoice: 'i', amount: '1.00', currency: 'EUR', pin: '4711' },
    { grant: 'root' },
  );
  expect(causes).toMatchObject([
    { rule: { name: 'pin' }, parts: [{ values: [{ name: 'args.pin', text: '"[secret]"' }] }] },
  ]);

  await pay({ supplier: 'a', invoice: 'INV-2' });
  await call('pay_batch', batch(['a', 'INV-1', 500], ['a', 'INV-2', 500]));
  await call('pay_batch', batch(['a', 'INV-3', 500], ['a', 'INV-4', 500], ['a', 'INV-3', 500]));
  await call('pay_batch', batch(['a', 'INV-5', 500], ['b', 'INV-6', 500]));
  const [paid, twice, outside] = await records(procura, { effect: 'deny' });
  expect(paid.reasons).toEqual([expect.stringContaining('in item 2, its business key was used')]);
  expect(twice.reasons).toEqual(['items 1 and 3 of the batch have one business key']);
  const tenant = await openTenant(loadConfig(site.path('procura.yaml')));
  const why = await whyRecorded(tenant, outside).finally(() => tenant.store.close());
  expect(why).toMatchObject([{ code: 'RESOURCE_NOT_ALLOWED', count: 1, parts: [{ item: 2 }] }]);

  const closed = await guarded({
    fallback: 'deny',
    rules: [{ name: 'a', resources: ['mcp://bank/suppliers/a'], effect: 'allow' }],
  });
  const tried = await closed.procura.explain('bank/pay_batch', batch(['a', '1', 5], ['b', '2', 5]), { grant: 'root' });
  expect(tried.causes).toMatchObject([
    { code: 'POLICY_DENIED', detail: expect.stringContaining('default is deny'), parts: [{ item: 2 }] },
    { rule: { name: 'a' }, parts: [{ item: 1 }] },
  ]);
});
