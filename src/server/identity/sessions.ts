import { randomBytes } from 'node:crypto';
import { isSameParty, mayBeSameParty } from '../../core/grants/party.ts';
import type { Config } from '../../deployment/config/config.ts';
import { CONSOLE_ROLES } from '../../deployment/config/console.ts';
import type { Deployment } from '../../deployment/deployment.ts';
import { Tenant } from '../../deployment/tenant.ts';
import { isAgent } from '../../engine/admin/credentials.ts';
import { accountName, changeOf, checkedName } from '../../engine/admin/operator.ts';
import { addLink, endSession, redeem } from '../../ledger/identity/credentials.ts';
import { removePasskeys } from '../../ledger/identity/passkeys.ts';
import type { Passkey, Person, Role, Session } from '../../ledger/rows/identity.ts';
import { refusal } from '../../util/errors.ts';
import { digest } from '../../util/json.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { rolesIn } from './people.ts';

const LINK_TTL_MS = 10 * MINUTE_MS;

/**
 * A session takes two secrets. A script cannot read the cookie, but a browser sends it to every port of the host, and
 * on other sites' behalf. The token stays within the page's origin, but a script there can read it.
 */
interface SessionSecrets {
  readonly cookie: string;
  readonly token: string;
}

const newSecret = (): string => randomBytes(32).toString('base64url');

const sessionId = ({ cookie, token }: SessionSecrets) => digest(['session', cookie, token]);
const linkId = (secret: string) => digest(['link', secret]);
const browserId = (cookie: string) => digest(['browser', cookie]);

/** The console's links and sessions, which replicas share. The store has only digests of their secrets. */
export class Sessions {
  readonly #home: Tenant;

  constructor(config: Config, deployment: Deployment) {
    this.#home = new Tenant({ ...config, tenant: config.ownTenant }, deployment);
  }

  /** Makes the secret of a one-time link. With `browser`, only whoever has that cookie can use it. */
  async link(person: Person, browser?: string): Promise<{ secret: string; expiresAtMs: number }> {
    const secret = newSecret();
    const link = { id: linkId(secret), person, browser: browser && browserId(browser) };
    return { secret, expiresAtMs: await this.#home.commit(addLink(link, LINK_TTL_MS)) };
  }

  async redeem(secret: string, browser = ''): Promise<SessionSecrets | undefined> {
    // Read first, so that a stranger's guesses never take the tenant's lock.
    const link = await this.#home.row('sessions', linkId(secret));
    if (!link || (link.browser !== undefined && link.browser !== browserId(browser))) return undefined;
    const secrets = { cookie: newSecret(), token: newSecret() };
    const isRedeemed = await this.#home.commit(redeem(link, sessionId(secrets), this.#home.config.console.session));
    return isRedeemed ? secrets : undefined;
  }

  async find(secrets: SessionSecrets): Promise<Session | undefined> {
    const session = await this.#home.row('sessions', sessionId(secrets));
    return session && this.#home.store.nowMs() < session.dueAtMs ? session : undefined;
  }

  end({ id }: Session): Promise<void> {
    return this.#home.commit(endSession(id));
  }

  /** Ends the sessions and unused links whose person passes, and returns how many. */
  async endAll(passes: (person: Person) => boolean): Promise<number> {
    const theirs = (await this.#home.rows({ table: 'sessions', by: 'all' })).filter(({ person }) => passes(person));
    if (theirs.length === 0) return 0;
    await Promise.all(theirs.map((session) => this.end(session)));
    // A link may have become a session since it was read.
    return theirs.length + (await this.endAll(passes));
  }
}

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
