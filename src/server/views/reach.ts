/** What a change of a grant would reach. Of each kind of thing under the grant, only the first page is read. */

import * as z from 'zod';
import { type Grant, statusOfChain } from '../../core/grants/chain.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { termOf } from '../../engine/admin/grants.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { byId, isFullPage } from '../../ledger/books.ts';
import { stateReads } from '../../ledger/force.ts';
import { renewalOf } from '../../ledger/renew.ts';
import { itemsOf } from '../../ledger/rows/approvals.ts';
import { pathKey, reservationKey } from '../../ledger/rows/lookups.ts';
import { approvalsUnder } from '../../ledger/upkeep.ts';
import { strict } from '../../util/fields.ts';
import { type Amount, toAmount, totalsOf } from '../../util/money.ts';
import { formatInstant } from '../../util/time.ts';
import { visibleGrant } from './grants.ts';
import type { Viewer } from './viewer.ts';

const LIMIT = 1000;

export type ReachPreview = Awaited<ReturnType<typeof reachPreview>>;
export type RenewalPreview = Awaited<ReturnType<typeof renewalPreview>>;
export type Reached = ReturnType<typeof reached>;

/** With `isPartial` there may be more. */
const reached = (calls: readonly Amount[][], isPartial: boolean) => ({
  count: calls.length,
  money: calls.flat(),
  isPartial,
});

async function treeOf(tenant: Tenant, { id, path }: Grant) {
  const page = await tenant.rows({ table: 'grants', by: 'prefix', key: pathKey(path), limit: LIMIT });
  const ids = [...new Set([...path, ...page.flatMap((each) => each.path)])];
  const books = await tenant.snapshot([...ids.map((each) => byId('grants', each)), ...stateReads(ids)]);
  const grants = books
    .filter('grants', (each) => each.path.includes(id))
    .sort((a, b) => a.path.length - b.path.length || a.issuedAtSeq - b.issuedAtSeq);
  const statusOf = (grant: Grant) =>
    statusOfChain(
      grant.path.map((each) => books.need('standings', each)),
      books.nowMs,
    );
  return { books, grants, statusOf, isPartial: isFullPage(page, LIMIT) };
}

/** Those that are pending, unused or standing. */
async function approvalsOf(tenant: Tenant, { path }: Grant): Promise<Reached> {
  const page = await tenant.approvals(approvalsUnder(path, LIMIT));
  const open = page.filter((row) => ['pending', 'approved'].includes(stateAt(row, tenant.store.nowMs())));
  const money = open.map((row) => (row.standing ? [] : totalsOf(itemsOf(row))));
  return reached(money, isFullPage(page, LIMIT));
}

async function callsOf(tenant: Tenant, { path }: Grant, state: 'dispatched' | 'unknown'): Promise<Reached> {
  const page = await tenant.rows({
    table: 'reservations',
    by: 'prefix',
    key: reservationKey(state, path),
    limit: LIMIT,
  });
  return reached(
    page.map(({ money }) => money.map(toAmount)),
    isFullPage(page, LIMIT),
  );
}

export async function reachPreview(tenant: Tenant, viewer: Viewer, id: string) {
  const grant = await visibleGrant(tenant, viewer, id);
  const { grants, statusOf, isPartial } = await treeOf(tenant, grant);
  return {
    grants: grants
      .filter((each) => each.id === id || ['active', 'suspended'].includes(statusOf(each)))
      .map(({ id }) => id),
    isPartial,
    /** These would be cancelled. */
    approvals: await approvalsOf(tenant, grant),
    /** These may still arrive. */
    inFlight: await callsOf(tenant, grant, 'dispatched'),
    /** These stay held until an operator reconciles them. */
    holds: await callsOf(tenant, grant, 'unknown'),
  };
}

export const renewalQuery = strict({ for: z.string().optional() });

export async function renewalPreview(tenant: Tenant, viewer: Viewer, id: string, asked: z.output<typeof renewalQuery>) {
  const grant = await visibleGrant(tenant, viewer, id);
  const { books, grants, statusOf, isPartial } = await treeOf(tenant, grant);
  const { expires_at, moved, endedAtMs, endsAtMs, shortens } = renewalOf(books, id, termOf(asked));
  const below = grants.filter((each) => each.id !== id && !['revoked', 'superseded'].includes(statusOf(each)));
  return {
    /** A renewal `until` this time is the one that is described. */
    until: expires_at,
    oldEnd: formatInstant(endedAtMs),
    newEnd: formatInstant(endsAtMs),
    shortens,
    following: below.filter((each) => moved.has(each.id)).map(({ id }) => id),
    /** These keep an end of their own, but cannot be used after the new one. */
    staying: below.filter((each) => !moved.has(each.id)).map(({ id }) => id),
    isPartial,
    approvals: await approvalsOf(tenant, grant),
  };
}
