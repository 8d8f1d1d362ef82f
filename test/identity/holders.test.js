import { describe, expect, test, vi } from 'vitest';
import { grantsInForce, lastEndedGrant } from '../../src/server/identity/grants.ts';
import { minutesPass } from '../console/login-support.js';
import { inHours, rootGrant } from '../support/project.js';
import { on, STORES, served } from './support.js';

const CLERK = 'subagent:clerk';
const CHILDREN = Array.from({ length: 300 }, (_, index) => `child-${index}`);

async function withChildren(store, fields) {
  const { tenant, grants } = await served(on(store));
  await Promise.all(CHILDREN.map((authority_id) => grants.delegate('root', { authority_id, actor: CLERK, ...fields })));
  const found = () => grantsInForce(tenant, CLERK, 'human:owner');
  /** How many rows a search reads, once an earlier one has tidied up. */
  async function cost() {
    await found();
    const reads = vi.spyOn(tenant.journal, 'read');
    await found();
    const count = reads.mock.settledResults.flatMap(({ value }) => [...value]).length;
    reads.mockRestore();
    return count;
  }
  return { tenant, grants, found, cost };
}

describe.each(STORES)('on %s, the search for a grant', (store) => {
  test('reads few of many that are in force', async () => {
    const { found, cost } = await withChildren(store);
    expect((await found()).length).toBeGreaterThan(1);
    expect(await cost()).toBeLessThan(40);
  });

  test('reads few of many that were revoked, and finds the one that was not', async () => {
    const { tenant, grants, found, cost } = await withChildren(store);
    await grants.issue(rootGrant({ authority_id: 'kept', actor: CLERK }));
    await grants.revoke('root');
    expect(await found()).toEqual(['kept']);
    expect(await cost()).toBeLessThan(40);
    await grants.revoke('kept');
    expect([await found(), await lastEndedGrant(tenant, CLERK, 'human:owner')]).toEqual([[], 'kept']);
  });

  test('reads few of many that are suspended, and finds them again once they are resumed', async () => {
    const { grants, found, cost } = await withChildren(store);
    await grants.issue(rootGrant({ authority_id: 'newest', actor: CLERK }));
    await grants.revoke('newest');
    await grants.suspend('root');
    expect(await found()).toEqual([]);
    expect(await cost()).toBeLessThan(40);
    await grants.resume('root');
    expect((await found()).length).toBeGreaterThan(1);
  });
});

test('the search reads few of many grants that expired, and finds one that is renewed', async () => {
  const { grants, found, cost } = await withChildren('SQLite', { expires_at: inHours(1) });
  minutesPass(61);
  expect(await found()).toEqual([]);
  expect(await cost()).toBeLessThan(40);
  await grants.renew('child-100', { for: '1h' });
  expect(await found()).toEqual(['child-100']);
});
