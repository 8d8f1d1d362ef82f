/** What an operator does to people's logins at the command line. */

import { isSameParty, mayBeSameParty } from '../../core/grants/party.ts';
import { CONSOLE_ROLES } from '../../deployment/config/console.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { isAgent } from '../../engine/admin/credentials.ts';
import { accountName, changeOf, checkedName } from '../../engine/admin/operator.ts';
import { removePasskeys } from '../../ledger/identity/passkeys.ts';
import type { Passkey, Role } from '../../ledger/rows/identity.ts';
import { refusal } from '../../util/errors.ts';
import { rolesIn } from './people.ts';
import { Sessions } from './sessions.ts';

/** What `procura console` does: a link into one tenant. It is a credential, so its making is evidence. */
export async function issueLink(tenant: Tenant, as?: string, roles: readonly Role[] = CONSOLE_ROLES) {
  const id = as === undefined ? `os:${accountName()}` : checkedName('the person', as);
  if (await isAgent(tenant, id)) throw refusal('AUTHORITY_LAUNDERING', `${id} is an agent, so it cannot log in`);
  await tenant.record({ type: 'link.issued', person: id, roles, ...changeOf() });
  const person = { id, tenant: tenant.config.tenant, roles };
  return { person, ...(await new Sessions(tenant.config, tenant).link(person)) };
}

/** Ends a person's sessions and unused links, and returns how many. Another tenant's person may have the same id. */
export function logOut(tenant: Tenant, id: string, where: 'this tenant' | 'all tenants'): Promise<number> {
  const { config } = tenant;
  checkedName('the person', id);
  return new Sessions(config, tenant).endAll(
    (person) =>
      [person.id, ...(person.aliases ?? [])].some((name) => mayBeSameParty(name, id)) &&
      (where === 'all tenants' || rolesIn(config, person) !== undefined),
  );
}

/** Sessions end first: whoever had stolen one would otherwise be free to add the next first passkey. */
export async function resetPasskeys(tenant: Tenant, id: string, reason?: string): Promise<Passkey[]> {
  const change = changeOf({ reason });
  await logOut(tenant, id, 'this tenant');
  const enrolled = (await tenant.rows({ table: 'passkeys', by: 'all' })).filter(({ person }) =>
    isSameParty(person, id),
  );
  const spellings = new Set(enrolled.length > 0 ? enrolled.map(({ person }) => person) : [id]);
  return (await Promise.all([...spellings].map((person) => tenant.commit(removePasskeys(person, change))))).flat();
}
