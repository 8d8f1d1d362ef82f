/** What a person who has logged in to the console may do, and where. */

import { looseId } from '../../core/grants/party.ts';
import type { Config } from '../../deployment/config/config.ts';
import { rolesOf } from '../../deployment/config/people.ts';
import { nameOf } from '../../deployment/config/platform.ts';
import type { Template } from '../../deployment/config/templates.ts';
import { isFor } from '../../engine/admin/templates.ts';
import type { Person, Role, Session } from '../../ledger/rows/identity.ts';
import { expand } from '../../util/env.ts';
import type { Tenants } from '../tenants.ts';
import type { OperatorCaller } from './authenticator.ts';

/** Someone with a session, in one tenant. `operator.roles` is empty for a principal who has no role. */
export interface PersonCaller extends OperatorCaller {
  readonly session: Session;
}

/** An agent may run under the same account as its operator, so an account's name shows nothing. */
export const isVerified = (id: string): boolean => !looseId(id).startsWith('os:');

/** Undefined if the tenant does not admit them. It is read from its configuration each time, and never kept. */
export function rolesIn(config: Config, person: Person, loggedInAtMs = Infinity): readonly Role[] | undefined {
  if (loggedInAtMs < (config.addedAtMs ?? 0)) return undefined;
  if (!('issuer' in person)) return person.tenant === config.tenant ? person.roles : undefined;
  const provider = person.home === undefined ? config.console.oidc : person.home === config.tenant && config.login;
  if (!provider || expand(provider.issuer) !== person.issuer) return undefined;
  // A tenant's provider can name any person and any group, so it opens nothing that is meant for the platform's.
  const access = person.home === undefined ? config.console.access : [];
  const roles = rolesOf({ ...config, console: { ...config.console, access } }, person.id, person);
  return roles ?? (isLoginOf(config, person) && hasTemplate(config, person) ? [] : undefined);
}

/** Where a tenant has a provider of its own, an id from any other may be somebody else's. */
const isLoginOf = ({ login }: Config, person: Person): boolean =>
  !('issuer' in person) || (login === undefined) === (person.home === undefined);

/** Many tenants share the console's provider, so there a template admits only those whom it names for this tenant. */
function hasTemplate(config: Config, person: Person): boolean {
  const isOwnProvider = config.tenant === config.ownTenant || config.login !== undefined;
  const forTenant = (template: Template): Template =>
    template.isShared
      ? { ...template, people: [], groups: template.groups.filter((group) => group.includes('{tenant}')) }
      : { ...template, people: template.people.filter((id) => id !== '*') };
  return config.templates.some((each) => isFor(config, isOwnProvider ? each : forTenant(each), person));
}

export const mayConsentIn = (config: Config, person: Person, loggedInAtMs?: number): boolean =>
  isLoginOf(config, person) && rolesIn(config, person, loggedInAtMs) !== undefined;

/** The ids of the tenants that admit them. */
export async function tenantsOf(tenants: Tenants, person: Person, loggedInAtMs?: number): Promise<string[]> {
  if (!('issuer' in person))
    return (await tenants.idOf(nameOf(person.tenant))) === person.tenant ? [person.tenant] : [];
  const { shared } = tenants;
  // Without `tenants`, any name is a tenant.
  const named = shared.tenants ? [] : shared.console.access.flatMap(({ tenants = [] }) => tenants);
  const known = person.home === undefined ? [...(await tenants.register()).names(), ...named] : [person.home];
  const configs = await Promise.all([...new Set(known)].map((name) => tenants.configOf(name)));
  return configs.flatMap((config) => (config && rolesIn(config, person, loggedInAtMs) ? config.tenant : []));
}
