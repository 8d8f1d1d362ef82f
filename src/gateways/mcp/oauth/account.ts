import { consoleUrl } from '../../../deployment/config/origin.ts';
import type { Tenant } from '../../../deployment/tenant.ts';
import { replace } from '../../../engine/accounts/refresh.ts';
import type { Kept, Login, Vault } from '../../../engine/accounts/vault.ts';
import { messageOf, type ProcuraError, refusal } from '../../../util/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../../util/time.ts';
import type { Bearer } from '../upstream/wire.ts';
import type { Tokens } from './flow.ts';
import { vaultOf } from './logins.ts';
import type { Target } from './target.ts';

/** A reply may still quote a token that has just been replaced. */
const MAX_SECRETS = 12;

/** Where a person is sent to connect an account. */
export type Desk = 'terminal' | 'console';

/** One principal's account at one service, as a gateway uses it. Each use reads the store, so a login or a logout counts at once. */
export class Account implements Bearer {
  readonly #target: Target;
  readonly #vault: Vault<Tokens>;
  readonly #desk: Desk;
  /** A service that does not say `oauth` may be open to all, and its requests need not each look for a login. */
  #openUntilMs = 0;
  /** When the login was made that the client has been told is of no use. */
  #uselessAtMs: number | undefined;
  #opened: { revision: string; connectedAtMs: number; kept: Kept<Tokens> | undefined } | undefined;
  #refused: string | undefined;
  #replacing: Promise<void> | undefined;
  #secrets: readonly string[] = [];

  constructor(tenant: Tenant, target: Target, principal: string, desk: Desk) {
    this.#target = target;
    this.#vault = vaultOf(tenant, target, principal);
    this.#desk = desk;
  }

  /** Whose it is, once the server has been given a token. */
  get principal(): string | undefined {
    return this.#secrets.length > 0 ? this.#vault.principal : undefined;
  }

  /** The tokens in use. It is another list whenever they change. */
  secrets(): readonly string[] {
    return this.#secrets;
  }

  async token(mayRefresh = true): Promise<string | undefined> {
    if (performance.now() < this.#openUntilMs) return undefined;
    const row = await this.#vault.row();
    const kept = this.#open(row);
    if (!row || !kept) {
      // A session that was begun with a token must not go on without one.
      if (this.#target.service.oauth || this.principal || (row && !row.sealed)) throw this.missing(row && 'has ended');
      this.#openUntilMs = performance.now() + SECOND_MS;
      return undefined;
    }
    if (!mayRefresh) return kept.access;
    const leftMs = (kept.lifeMs ?? Infinity) + kept.issuedAtMs - this.#vault.tenant.store.nowMs();
    const isGood = leftMs > 0 && kept.access !== this.#refused;
    if (isGood && (!kept.refresh || leftMs > Math.min(MINUTE_MS, (kept.lifeMs ?? 0) / 10))) return kept.access;
    if (!kept.refresh) {
      // One 401 may be the server's mistake, so the next request tries the token again.
      this.#refused = undefined;
      throw this.missing('has ended');
    }
    try {
      const { refresh } = await import('./flow.ts');
      this.#replacing ??= replace(this.#vault, row, () => refresh(this.#target, kept)).finally(() => {
        this.#replacing = undefined;
      });
      await this.#replacing;
    } catch (error) {
      if (isGood) return kept.access;
      const { name } = this.#target.service;
      throw refusal('SERVICE_UNAVAILABLE', `the login to ${name} could not be refreshed: ${messageOf(error)}`);
    }
    const next = this.#open(await this.#vault.row());
    if (!next) throw this.missing('has ended');
    this.#refused = undefined;
    return next.access;
  }

  refuse(token: string | undefined): void {
    this.#openUntilMs = 0;
    if (token === this.#opened?.kept?.access) this.#refused = token;
  }

  /** Whether the store has a login that was made since the last was missed. */
  async isConnected(): Promise<boolean> {
    const row = await this.#vault.row();
    return this.#open(row) !== undefined && row?.connectedAtMs !== this.#uselessAtMs;
  }

  missing(what?: string, scope?: string): ProcuraError {
    this.#uselessAtMs = this.#opened?.connectedAtMs;
    const { principal } = this.#vault;
    const { name } = this.#target.service;
    const why = what
      ? `the login of ${principal} to ${name} ${what}`
      : `${principal} has no account connected at ${name}`;
    const where =
      this.#desk === 'console'
        ? `at ${consoleUrl(this.#target.config, `connections/${name}`)}`
        : `with "procura login ${name}${scope ? ` --scope '${scope}'` : ''}"`;
    return refusal('ACCOUNT_NOT_CONNECTED', `${why}. Log in ${what ? 'again ' : ''}${where}`);
  }

  /** A process that ends in the middle of a refresh would lose the new token. */
  async idle(): Promise<void> {
    await this.#replacing?.catch(() => {});
  }

  #open(row: Login | undefined): Kept<Tokens> | undefined {
    if (!row?.sealed) return undefined;
    if (this.#opened?.revision === row.revision) return this.#opened.kept;
    const kept = this.#vault.open(row);
    this.#opened = { revision: row.revision, connectedAtMs: row.connectedAtMs, kept };
    const secrets = [kept?.access, kept?.refresh, kept?.registration.client.client_secret, ...this.#secrets];
    this.#secrets = [...new Set(secrets.flatMap((each) => each || []))].slice(0, MAX_SECRETS);
    return kept;
  }
}
