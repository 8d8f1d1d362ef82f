import { type Standing, statusOfChain } from '../authority/chain.ts';
import { holderKey } from '../ledger/rows.ts';
import type { Tenant } from '../store/tenant.ts';

/** The ids of the grants in force that an actor holds, for one principal or for any. */
export async function grantsInForce(tenant: Tenant, actor: string, principal?: string): Promise<string[]> {
  const holdings = await tenant.rows({ table: 'holdings', by: 'lookup', key: holderKey(actor, principal) });
  const standings = new Map<string, Standing>();
  const ids = [...new Set(holdings.flatMap(({ path }) => path))];
  for (let start = 0; start < ids.length; start += 1000) {
    const reads = ids.slice(start, start + 1000).map((key) => ({ table: 'standings', by: 'id', key }) as const);
    for (const standing of await tenant.rows(...reads)) standings.set(standing.id, standing);
  }
  const isInForce = (path: readonly string[]) =>
    statusOfChain(
      path.map((id) => standings.get(id) as Standing),
      tenant.store.nowMs(),
    ) === 'active';
  return holdings.filter(({ path }) => isInForce(path)).map(({ path }) => path.at(-1) as string);
}
