import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { invoice, scriptedBank } from '../mcp/support.js';
import { records, rootGrant } from '../support/project.js';

const words = (line) => line.split(' ');

test('grants are issued from flags or a file, delegated, checked and shown', async () => {
  const { cli, write, path, procura } = await scriptedBank();
  const issued = await cli([
    ...words('grants issue --json --id lead --actor agent:lead --principal human:owner --allow read,transact --for 8h'),
    ...words('--on ./work/** --on mcp://bank/** --purpose payables --tool bank/pay --calls 5 --depth 2 --budget'),
    '500 EUR per 7d',
    ...['--budget', '5000 EUR per month in Europe/Berlin with USD at 0.92, GBP at 1.15', '--budget', '900 EUR/day'],
    ...['--quota', '100 calls per 1h', '--quota', '2000 tokens per week in UTC'],
  ]);
  expect(issued.code).toBe(0);
  expect(issued.json).toMatchObject({
    authority_id: 'lead',
    actor: { type: 'agent', id: 'agent:lead' },
    principal: { type: 'human', id: 'human:owner' },
    aars_actions: ['read', 'transact'],
    resources: [`${pathToFileURL(path('work'))}/**`, 'mcp://bank/**'],
    purposes: ['payables'],
    limits: {
      calls: 5,
      tools: ['bank/pay'],
      budgets: [
        { currency: 'EUR', per: '7d' },
        { per: 'month', time_zone: 'Europe/Berlin', rates: { USD: '0.92', GBP: '1.15' } },
        { per: '1 day' },
      ],
      quotas: [
        { amount: 100, unit: 'calls', per: '1h' },
        { unit: 'tokens', per: 'week', time_zone: 'UTC' },
      ],
    },
    delegation: { redelegation: true, max_depth: 2 },
  });

  write('child.yaml', { authority_id: 'child', actor: { type: 'agent', id: 'agent:child' } });
  write('other.json', JSON.stringify(rootGrant({ authority_id: 'other' })));
  write('typo.yaml', rootGrant({ limits: { cals: 1 } }));
  const [child, wider, checked, typo, taken] = await Promise.all(
    [
      'grants delegate lead child.yaml',
      'grants delegate lead --actor agent:greedy --allow delete',
      'grants check other.json',
      'grants check typo.yaml',
      'grants issue --id root --actor agent:a --allow read --on mcp://bank/** --for 1h',
    ].map((line) => cli([...words(line), '--json'])),
  );
  expect(child.json).toMatchObject({ authority_id: 'child', parent_authority_id: 'lead', purposes: ['payables'] });
  expect([wider.code, wider.json.reasonCodes]).toEqual([1, ['CHILD_WIDENS_ACTIONS']]);
  expect([checked.code, checked.json.authority_id]).toEqual([0, 'other']);
  expect([typo.code, typo.stderr]).toEqual([1, expect.stringMatching(/typo\.yaml:\d+[\s\S]*"calls"/)]);
  expect([taken.code, taken.json.reasonCodes]).toEqual([1, ['GRANT_ID_TAKEN']]);

  await procura.guard('bank/pay', () => {})(invoice('i-1'), { grant: 'child' });
  const [list, tree, shown, missing] = await Promise.all(
    ['grants list --json', 'grants tree', 'grants show lead', 'grants show nobody'].map((line) => cli(words(line))),
  );
  expect(list.json.map(({ authority_id }) => authority_id).sort()).toEqual(['child', 'lead', 'root']);
  expect(tree.stdout).toMatch(/^lead .*\n└─ child /m);
  expect(shown.stdout).toMatch(/490\.00 of 500(\.00)? EUR per 7d left/);
  expect(shown.stdout).toMatch(
    /4990\.00 of 5000 EUR per month in Europe\/Berlin \(USD at 0\.92, .*refills at \S+:00:00Z/,
  );
  expect(shown.stdout).toMatch(/Quota of lead +99 of 100 calls per 1h left .*refills at/);
  expect(missing).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('GRANT_NOT_FOUND') });
});

test('each change to a grant or a principal takes effect on the next call', async () => {
  const { cli, procura } = await scriptedBank({ config: { explain: true } });
  const echo = procura.guard('bank/echo', () => {});
  for (const [line, codes, json] of [
    ['grants suspend root --reason audit', ['GRANT_SUSPENDED'], { grants: ['root'] }],
    ['grants resume root', undefined, { revocation: { status: 'active' } }],
    ['principals block human:owner', ['PRINCIPAL_BLOCKED'], { status: 'blocked' }],
    ['principals unblock human:owner', undefined, { status: 'active' }],
    ['grants renew root --until 2999-01-01T00:00:00Z', undefined, { expires_at: expect.stringMatching(/^2999/) }],
    ['grants revoke --actor agent:worker', ['GRANT_REVOKED'], { grants: ['root'], inFlight: [] }],
  ]) {
    expect(await cli([...words(line), '--json']), line).toMatchObject({ code: 0, stderr: '', json });
    expect((await echo({}, { grant: 'root' })).reasonCodes, line).toEqual(codes);
  }
  expect((await records(procura)).filter(({ reason }) => reason === 'audit')).toHaveLength(1);
});
