import { PLATFORM } from '../../deployment/config/platform.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Blockable, flagOf } from '../../ledger/force.ts';
import { setBlocked } from '../../ledger/lifecycle.ts';
import { type ChangeOptions, changeOf, checkedName } from './operator.ts';

/** The blocks on principals, or those on actors. An id is matched in any letter case. The platform's reach every tenant. */
export class Blocks {
  readonly #tenant: Tenant;
  readonly #role: Blockable;

  /** @internal */
  constructor(tenant: Tenant, role: Blockable) {
    this.#tenant = tenant;
    this.#role = role;
  }

  /** Refuses every call and delegation whose chain has this party, under any grant, until it is unblocked. */
  block(id: string, options?: ChangeOptions): Promise<void> {
    return this.#set(id, true, options);
  }

  unblock(id: string, options?: ChangeOptions): Promise<void> {
    return this.#set(id, false, options);
  }

  async #set(id: string, blocked: boolean, options: ChangeOptions | undefined): Promise<void> {
    await this.#tenant.commit(setBlocked(this.#role, checkedName(`the ${this.#role}`, id), blocked, changeOf(options)));
    if (this.#tenant.config.tenant !== PLATFORM) return;
    const flags = async () => (await this.#tenant.rows({ table: 'blocks', by: 'all' })).map(({ id }) => flagOf(id));
    await this.#tenant.history.setFlags(flags);
  }
}
