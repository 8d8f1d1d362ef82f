/** What keeps calls from running, and who decided that. */
import * as z from 'zod';
import type { ChangeEntry } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Query, readRecords } from '../../evidence/log.ts';
import { isFullPage } from '../../ledger/books.ts';
import type { Tables } from '../../ledger/rows/tables.ts';
import { strict } from '../../util/fields.ts';
import { oversees, type Viewer } from './viewer.ts';

const PAGE = 50;

export type Act = NonNullable<Awaited<ReturnType<typeof lastAct>>>;
export type Block = Awaited<ReturnType<typeof blockOf>>;
export type BlockPage = Awaited<ReturnType<typeof blockPage>>;
export type Halt = Awaited<ReturnType<typeof halt>>;

/** Who made a change, when and why. Undefined if its record has been archived. */
export async function lastAct(tenant: Tenant, query: Query<ChangeEntry['type']>) {
  for await (const record of readRecords(tenant, { ...query, backwards: true })) {
    const { by, time, actor, principal, reason, replacedBy, noteErased } = record;
    return {
      by: String(by),
      time,
      party: actor ?? principal,
      reason: reason as string | undefined,
      isErased: noteErased !== undefined,
      replacedBy: replacedBy as string | undefined,
    };
  }
  return undefined;
}

/** Its row spells the party in lower case, and its record as the operator did. */
export async function blockOf(tenant: Tenant, { id, role, seq }: Tables['blocks']) {
  const party = id.slice(role.length + 1);
  const place = seq === undefined ? { [role]: party } : { from: seq, end: seq + 1 };
  const act = await lastAct(tenant, { types: [`${role}.blocked`], ...place });
  return { role, party: act?.party ?? party, act };
}

export const blocksQuery = strict({
  after: z
    .string()
    .regex(/^\P{Cc}{0,2000}$/u)
    .default(''),
});

/** The tenant's own. Those of the platform may name another tenant's people. */
export async function blockPage(tenant: Tenant, after: string) {
  const rows = await tenant.rows({ table: 'blocks', by: 'after', key: after, limit: PAGE });
  const blocks: Block[] = [];
  for (const row of rows) blocks.push(await blockOf(tenant, row));
  return { blocks, after: isFullPage(rows, PAGE) ? rows.at(-1)?.id : undefined };
}

/** Whether the store has gone back in time, and what this tenant is known to have lost. */
export async function halt({ history, config }: Tenant, viewer: Viewer) {
  const losses = await history.losses();
  const loss = oversees(viewer) ? losses?.find(({ tenant }) => tenant === config.tenant) : undefined;
  return { isHalted: losses !== undefined, lostUntil: loss?.until, lostSince: loss?.since };
}
