import { randomBytes } from 'node:crypto';
import type { Config } from '../../deployment/config/config.ts';
import type { Deployment } from '../../deployment/deployment.ts';
import { Tenant } from '../../deployment/tenant.ts';
import { addLink, endSession, redeem } from '../../ledger/identity/credentials.ts';
import type { Person, Session } from '../../ledger/rows/identity.ts';
import { digest } from '../../util/json.ts';
import { MINUTE_MS } from '../../util/time.ts';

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
  /** Where they are kept, whichever tenants they reach. */
  readonly home: Tenant;

  constructor(config: Config, deployment: Deployment) {
    this.home = new Tenant({ ...config, tenant: config.ownTenant }, deployment);
  }

  /** Makes the secret of a one-time link. With `browser`, only whoever has that cookie can use it. */
  async link(person: Person, browser?: string): Promise<{ secret: string; expiresAtMs: number }> {
    const secret = newSecret();
    const link = { id: linkId(secret), person, browser: browser && browserId(browser) };
    return { secret, expiresAtMs: await this.home.commit(addLink(link, LINK_TTL_MS)) };
  }

  async redeem(secret: string, browser = ''): Promise<SessionSecrets | undefined> {
    // Read first, so that a stranger's guesses never take the tenant's lock.
    const link = await this.home.row('sessions', linkId(secret));
    if (!link || (link.browser !== undefined && link.browser !== browserId(browser))) return undefined;
    const secrets = { cookie: newSecret(), token: newSecret() };
    const isRedeemed = await this.home.commit(redeem(link, sessionId(secrets), this.home.config.console.session));
    return isRedeemed ? secrets : undefined;
  }

  async find(secrets: SessionSecrets): Promise<Session | undefined> {
    const session = await this.home.row('sessions', sessionId(secrets));
    return session && this.home.store.nowMs() < session.dueAtMs ? session : undefined;
  }

  end({ id }: Session): Promise<void> {
    return this.home.commit(endSession(id));
  }

  /** Ends the sessions and unused links whose person passes, and returns how many. */
  async endAll(passes: (person: Person) => boolean): Promise<number> {
    const theirs = (await this.home.rows({ table: 'sessions', by: 'all' })).filter(({ person }) => passes(person));
    if (theirs.length === 0) return 0;
    await Promise.all(theirs.map((session) => this.end(session)));
    // A link may have become a session since it was read.
    return theirs.length + (await this.endAll(passes));
  }
}
