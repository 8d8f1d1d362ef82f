/** What a person who has logged in to the console may do, and where. */
import { looseId } from '../../core/grants/party.ts';
import type { Config } from '../../deployment/config/config.ts';
import { rolesOf } from '../../deployment/config/people.ts';
import { allTenants, peopleOf } from '../../deployment/config/tenant.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Person, Role, Session } from '../../ledger/rows.ts';
import { expand } from '../../util/env.ts';
import type { OperatorCaller } from './authenticator.ts';

/** Someone with a session, in one tenant. `operator.roles` is empty for a principal who has no role. */
export interface PersonCaller extends OperatorCaller {
  readonly session: Session;
}

/** An agent may run under the same account as its operator, so an account's name shows nothing. */
export const isVerified = (id: string): boolean => !looseId(id).startsWith('os:');

/** An agent's account at the provider makes it the person `human:` and its id. */
export async function isAgent(tenant: Tenant, ...names: string[]): Promise<boolean> {
  const reads = names.map((name) => ({ table: 'agents', by: 'lookup', key: looseId(name) }) as const);
  return (await tenant.rows(...reads)).length > 0;
}

/** Undefined if the tenant does not admit them. It is read from the configuration each time, and never kept. */
export function rolesIn(config: Config, person: Person, tenant: string): readonly Role[] | undefined {
  if (!('issuer' in person)) return person.tenant === tenant ? person.roles : undefined;
  const { oidc } = config.console;
  if (!oidc || expand(oidc.issuer) !== person.issuer) return undefined;
  return rolesOf({ ...config, tenant, people: peopleOf(config, tenant) }, person.id, person);
}

export function tenantsOf(config: Config, person: Person): string[] {
  if (!('issuer' in person)) return [person.tenant];
  // Without `tenants`, any name is a tenant.
  const named = config.tenants ? [] : config.console.access.flatMap(({ tenants = [] }) => tenants);
  const known = new Set([...allTenants(config), ...named.filter((name) => name !== '*')]);
  return [...known].filter((tenant) => rolesIn(config, person, tenant));
}
