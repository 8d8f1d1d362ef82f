import * as z from 'zod';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Hold, Holds } from '../../engine/admin/holds.ts';
import { readRecords } from '../../evidence/log.ts';
import { type Decided, keysOf } from '../../evidence/payments/rows.ts';
import { reservationKey } from '../../ledger/rows/lookups.ts';
import { strict } from '../../util/fields.ts';
import { totalsOf } from '../../util/money.ts';
import { fieldsOf, firstResources, keyInWords } from './fields.ts';

/** A page ends with the hold that brings it to either of these. */
const [MAX_HOLDS, MAX_ITEMS] = [50, 500];

export const holdsQuery = strict({ from: z.coerce.number().int().min(0).default(0) });

export type HoldPage = Awaited<ReturnType<typeof holdPage>>;
export type HoldRow = ReturnType<typeof rowOf>;
export type HoldItem = HoldRow['items'][number];

export async function holdCount(tenant: Tenant) {
  return { count: (await tenant.rows({ table: 'reservations', by: 'prefix', key: reservationKey('unknown') })).length };
}

const sumOf = (holds: readonly Hold[]) => ({
  count: holds.length,
  money: totalsOf(holds.flatMap(({ money, refunds }) => (refunds ? [] : money.map((each) => ({ money: each }))))),
});

/** Those whose outcome is unknown, and then those that a provider has as pending, each oldest first. */
export async function holdPage(tenant: Tenant, from: number) {
  const all = await new Holds(tenant).list();
  const [unknown, pending] = [false, true].map((isPending) =>
    all.filter(({ cause }) => isPending === (cause === 'pending')),
  ) as [Hold[], Hold[]];
  let items = 0;
  const holds = [...unknown, ...pending].slice(from, from + MAX_HOLDS).filter((hold) => {
    const fits = items < MAX_ITEMS;
    items += hold.items?.length ?? 1;
    return fits;
  });
  const decisions = new Map<string, Decided>();
  const decisionId = holds.map(({ holdId }) => holdId);
  for await (const record of readRecords(tenant, { types: ['decision'], decisionId, backwards: true }))
    if (decisions.set(record.decisionId, record).size === holds.length) break;
  return {
    holds: holds.map((hold) => rowOf(hold, decisions.get(hold.holdId))),
    ...{ unknown: sumOf(unknown), pending: sumOf(pending) },
    next: from + holds.length < all.length ? from + holds.length : undefined,
  };
}

function rowOf(hold: Hold, decision: Decided | undefined) {
  const { holdId, cause, since, tool, actor, principal, money, idempotencyKey, reference, refunds } = hold;
  const isBatch = hold.items !== undefined || decision?.each !== undefined;
  const own = Object.fromEntries(fieldsOf(hold.args).map(({ path, text }) => [path, text]));
  const keys = isBatch ? decision && keysOf(decision) : [own];
  return {
    ...{ holdId, cause, since, tool, actor, principal, money, idempotencyKey, reference, refunds },
    /** Its business keys and resources went with its person's data. */
    isErased: decision?.erased !== undefined,
    /** One, or each of a batch. */
    items: (hold.items ?? [{ money: money[0] }]).map((item, at) => ({
      money: item.money,
      key: keyInWords(keys?.[at]),
      ...firstResources(decision?.items?.[at]?.resources ?? []),
    })),
  };
}
