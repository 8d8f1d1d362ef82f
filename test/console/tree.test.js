import { expect, onTestFinished, test, vi } from 'vitest';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { draftPreview, grantDetail } from '../../src/server/views/grants.ts';
import { treePage } from '../../src/server/views/tree.ts';
import { DELEGABLE, guarded, PAY } from '../support/guarded.js';
import { rootGrant } from '../support/project.js';

const OPERATOR = { id: 'human:operator', roles: ['operator'], verified: true };

async function viewed(options) {
  const made = await guarded(options);
  const tenant = await openTenant(loadConfig(made.site.path('procura.yaml')));
  onTestFinished(() => tenant.store.close());
  return { ...made, tenant };
}

test('pages hold each grant once, read few rows, and show a principal only their own', async () => {
  const { procura, tenant } = await viewed({ grant: DELEGABLE });
  const desks = Array.from({ length: 1200 }, (_, desk) => `desk-${desk}`);
  await Promise.all(desks.map((id) => procura.grants.delegate('root', { authority_id: id, actor: 'agent:desk' })));
  await procura.grants.issue(rootGrant({ authority_id: 'desk', principal: 'human:ada' }));
  const idsOf = async (query, viewer = OPERATOR) => (await treePage(tenant, viewer, query)).grants.map(({ id }) => id);

  const reads = vi.spyOn(tenant.journal, 'view');
  const listed = [];
  for (let place = { under: 'root' }; place; ) {
    reads.mockClear();
    const { grants, more } = await treePage(tenant, OPERATOR, place);
    expect(reads.mock.settledResults.flatMap(({ value }) => value.rows).length).toBeLessThan(400);
    listed.push(...grants.slice(1).map(({ id }) => id));
    [place] = more;
  }
  expect(listed.toSorted()).toEqual(desks.toSorted());
  expect(await idsOf({ search: 'desk' })).toContain('desk');
  expect(await idsOf({ search: 'DESK-1199' })).toEqual(['root', 'desk-1199']);

  const ada = { id: 'human:ada', roles: [], verified: true };
  for (const [search, own] of [[''], ['desk'], ['root', []], ['desk-7', []]])
    expect(await idsOf({ search }, ada)).toEqual(own ?? ['desk']);
  await expect(idsOf({ under: 'root' }, ada)).rejects.toThrow('there is no grant of that id');
  expect((await treePage(tenant.sibling('other'), OPERATOR, { search: 'desk' })).grants).toEqual([]);

  await procura.grants.revoke({ actor: 'agent:desk' });
  await procura.grants.delegate('root', { authority_id: 'last', actor: 'agent:last' });
  expect(await idsOf({ under: 'root', only: 'unended' })).toEqual(['root', 'last']);
});

test('a refund comes off what the grant that paid has spent, whoever makes it', async () => {
  const refund = { ...PAY, money: { ...PAY.money, refund: true }, once: ['supplier', 'invoice', 'note'] };
  const { procura, pay, call, tenant } = await viewed({ tools: { refund }, grant: DELEGABLE });
  await procura.grants.delegate('root', { authority_id: 'child', actor: 'agent:child' });
  await pay();
  await pay({ invoice: 'A', amount: '50.00' }, { grant: 'child' });
  const back = { supplier: 's-1', invoice: 'A', note: '1', amount: '20.00', currency: 'EUR' };
  expect((await call('refund', back)).status).toBe('done');
  expect((await grantDetail(tenant, OPERATOR, 'child')).chain.map(({ spending }) => spending)).toEqual([
    [{ currency: 'EUR', spent: '40.00', own: '10.00', held: '0.00' }],
    [{ currency: 'EUR', spent: '30.00', own: '30.00', held: '0.00' }],
  ]);
});

test("a child's budget is kept within its parent's, and gains no other currency by that", async () => {
  const budgets = [
    { amount: '900.00', currency: 'EUR', rates: { USD: '0.7' } },
    { amount: '5', currency: 'GBP' },
  ];
  const { tenant } = await viewed({ grant: { ...DELEGABLE, limits: { budgets } } });
  const weekly = { amount: '10', currency: 'USD', per: '7d' };
  const { statement } = await draftPreview(tenant, OPERATOR, { actor: 'a', limits: { budgets: [weekly] } }, 'root');
  expect(statement.limits.budgets).toEqual([weekly, { amount: '1285.71', currency: 'USD' }]);
});
