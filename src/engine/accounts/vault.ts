import { randomUUID } from 'node:crypto';
import { exactId } from '../../core/grants/party.ts';
import type { Author } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { readRecords } from '../../evidence/log.ts';
import { connect, disconnect, loginId } from '../../ledger/identity/logins.ts';
import type { Login } from '../../ledger/rows/identity.ts';

export type { Login };

/** `issuedAtMs` is by the store's clock, which all replicas share. */
export type Kept<Tokens> = Tokens & { readonly issuedAtMs: number };

/** Returns what it erased. */
export const eraseLogin = (tenant: Tenant, principal: string, service: string, author: Author) =>
  tenant.commit(disconnect(loginId(principal, service), author));

/** The authorization server at which anyone last logged in to a service. */
export async function lastIssuer(tenant: Tenant, service: string): Promise<string | undefined> {
  for await (const record of readRecords(tenant, { types: ['account.connected'], backwards: true }))
    if (record.service === service) return String(record.issuer);
  return undefined;
}

/** Where one principal's tokens for one service are kept. They open only for that tenant, principal, service and URL. */
export class Vault<Tokens> {
  readonly tenant: Tenant;
  readonly principal: string;
  readonly #id: string;
  readonly #service: string;
  readonly #place: string;

  constructor(tenant: Tenant, principal: string, service: string, url: string) {
    this.tenant = tenant;
    this.principal = principal;
    this.#id = loginId(principal, service);
    this.#service = service;
    this.#place = JSON.stringify(['login', tenant.config.tenant, exactId(principal), service, url]);
  }

  row(): Promise<Login | undefined> {
    return this.tenant.row('logins', this.#id);
  }

  /** Undefined if the tokens have lapsed, or were given for another URL. */
  open(row: Login | undefined): Kept<Tokens> | undefined {
    try {
      return row?.sealed ? JSON.parse(this.tenant.keys.decrypt(row.sealed, this.#place)) : undefined;
    } catch {
      return undefined;
    }
  }

  seal(tokens: Tokens): Pick<Login, 'revision' | 'sealed'> {
    const kept = { ...tokens, issuedAtMs: this.tenant.store.nowMs() };
    return { revision: randomUUID(), sealed: this.tenant.keys.encrypt(JSON.stringify(kept), this.#place) };
  }

  connect(tokens: Tokens, issuer: string, author: Author): Promise<void> {
    const login = { id: this.#id, principal: this.principal, service: this.#service, ...this.seal(tokens) };
    return this.tenant.commit(connect(login, issuer, author));
  }
}
