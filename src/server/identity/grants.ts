/** Finds a grant from its holder, at a cost that does not depend on how many it has, or has had. */
import { type GrantState, statusOfChain } from '../../core/grants/chain.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { isByHand, issueFromTemplate, templatesFor } from '../../engine/admin/templates.ts';
import { shelve } from '../../ledger/holders.ts';
import type { HolderEntry } from '../../ledger/rows/identity.ts';
import { holderKey } from '../../ledger/rows/lookups.ts';
import type { Access } from './access.ts';
import { invalidToken } from './error.ts';

/** How many entries a search looks at, and how many it shelves in one commit if ended ones are in its way. */
const FEW = 16;
const MANY = 256;

const grantOf = ({ path }: HolderEntry) => path.at(-1) as string;

/** The ids of the grants in force that an actor holds, for one principal or for any. Of several, it gives two at least. */
export async function grantsInForce(tenant: Tenant, actor: string, principal?: string): Promise<string[]> {
  const holder = holderKey(actor, principal);
  while (true) {
    const { inForce, ended } = await someEntries(tenant, holder, FEW);
    if (inForce.length > 1 || inForce.length + ended.length < FEW) return inForce.map(grantOf);
    const many = [...ended, ...(await someEntries(tenant, holder, MANY)).ended];
    const newest = await newestGrant(tenant, many);
    await tenant.commit(shelve(many.filter((each) => grantOf(each) !== newest)));
  }
}

/**
 * The grants that an outside token may mean. One that somebody issued for its holder comes first, and so does the end that
 * somebody put to one. Otherwise it is the grant of the first template that the token's groups have now.
 */
export async function grantsFor(
  tenant: Tenant,
  { actor, principal, services, vouched }: Access,
  type: 'external_authority' | 'enterprise_managed' = 'external_authority',
): Promise<string[]> {
  const issued = (await grantsInForce(tenant, actor, principal)).filter(isByHand);
  if (issued.length > 0 || !vouched || principal === undefined) return issued;
  const ended = await lastEndedGrant(tenant, actor, principal);
  const state = ended && isByHand(ended) ? (await tenant.row('standings', ended))?.state : undefined;
  if (state === 'revoked' || state === 'suspended') return [];
  const { issuer, templates, groups } = vouched;
  const template = templatesFor(tenant.config, { id: principal, groups }, actor, services).find(({ name }) =>
    templates.some((each) => each === '*' || each === name),
  );
  if (!template && !groups)
    throw invalidToken(
      'the token leaves out its groups, as there are too many. Have the issuer send app roles, or fewer groups',
    );
  if (!template) return [];
  const source = { type, issuer };
  return [(await issueFromTemplate(tenant, { template, principal, actor, source })).authority_id];
}

/** The newest ended grant among a holder's first few entries. */
export async function lastEndedGrant(tenant: Tenant, actor: string, principal?: string): Promise<string | undefined> {
  return newestGrant(tenant, (await someEntries(tenant, holderKey(actor, principal), FEW)).ended);
}

async function someEntries(tenant: Tenant, holder: string, limit: number) {
  const read = { table: 'holdings', by: 'prefix', key: holder, limit } as const;
  const entries = await tenant.rows(read);
  const ids = [...new Set(entries.flatMap(({ path }) => path))];
  const rows = await tenant.rows(...ids.map((key) => ({ table: 'standings', by: 'id', key }) as const));
  const states = new Map(rows.map((each) => [each.id, each]));
  const nowMs = tenant.store.nowMs();
  const chainOf = ({ path }: HolderEntry) => path.map((id) => states.get(id) as GrantState);
  const isInForce = (entry: HolderEntry) => statusOfChain(chainOf(entry), nowMs) === 'active';
  return { inForce: entries.filter(isInForce), ended: entries.filter((each) => !isInForce(each)) };
}

async function newestGrant(tenant: Tenant, entries: readonly HolderEntry[]): Promise<string | undefined> {
  const reads = entries.map((each) => ({ table: 'grants', by: 'id', key: grantOf(each) }) as const);
  return (await tenant.rows(...reads)).sort((a, b) => b.issuedAtSeq - a.issuedAtSeq)[0]?.id;
}
