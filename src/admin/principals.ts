import { setBlocked } from '../ledger/lifecycle.ts';
import type { Tenant } from '../store/tenant.ts';
import { type ChangeOptions, changeOf, checkedName } from './operator.ts';

export class Principals {
  readonly #tenant: Tenant;

  /** @internal */
  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** Refuses every call and delegation made for this principal, until it is unblocked. */
  async block(id: string, options?: ChangeOptions): Promise<void> {
    await this.#tenant.commit(setBlocked(checkedName('the principal', id), true, changeOf(options)));
  }

  async unblock(id: string, options?: ChangeOptions): Promise<void> {
    await this.#tenant.commit(setBlocked(checkedName('the principal', id), false, changeOf(options)));
  }
}
