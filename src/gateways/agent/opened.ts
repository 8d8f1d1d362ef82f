/** A project's engine, for a host that lives longer than its files stay the same. */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { requireAccepted } from '../../deployment/acceptance.ts';
import { type Config, loadConfig } from '../../deployment/config/config.ts';
import { secretFiles } from '../../deployment/keys.ts';
import { openTenant } from '../../deployment/tenant.ts';
import { Engine } from '../../engine/engine.ts';
import { refusal } from '../../util/errors.ts';
import { forgetOldRuns } from './memory.ts';

function stampOf(file: string, config: Config | undefined): string {
  const { policy, state = '', keys = '' } = config ?? {};
  const others = config ? [policy, join(state, 'procura.db'), ...secretFiles(keys)] : [];
  const stats = [file, ...others].map((path) =>
    typeof path === 'string' ? statSync(path, { throwIfNoEntry: false }) : undefined,
  );
  return stats.map((each) => `${each?.ino} ${each?.size} ${each?.ctimeMs}`).join();
}

interface Lease {
  readonly engine: Engine;
  readonly stamp: string;
  users: number;
}

export class Opened {
  readonly #file: string;
  #lease: Lease | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(file: string) {
    this.#file = file;
  }

  /** Each use sees the configuration, the policy, the keys and the store as a new process would. */
  async use<T>(work: (engine: Engine) => Promise<T>): Promise<T> {
    const taken = this.#turn.then(() => this.#take());
    this.#turn = taken.catch(() => {});
    const lease = await taken;
    try {
      return await work(lease.engine);
    } finally {
      await this.#release(lease);
    }
  }

  async #take(): Promise<Lease> {
    if (!this.#lease || this.#lease.stamp !== stampOf(this.#file, this.#lease.engine.config)) {
      await this.close();
      this.#lease = await this.#open();
    }
    this.#lease.users++;
    return this.#lease;
  }

  async #open(): Promise<Lease> {
    const first = stampOf(this.#file, undefined);
    const config = loadConfig(this.#file);
    if (!config.hasCodingAgent)
      throw refusal('CONFIGURATION_INVALID', `${this.#file} guards no coding agent.\nSet that up with "procura wrap".`);
    requireAccepted(config);
    const tenant = await openTenant(config);
    // A file that changes while it is being read must not look current.
    const stamp = first === stampOf(this.#file, undefined) ? stampOf(this.#file, config) : '';
    const engine = new Engine(tenant);
    engine.background.startNotices();
    forgetOldRuns(config);
    return { engine, stamp, users: 1 };
  }

  async #release(lease: Lease): Promise<void> {
    if (--lease.users > 0) return;
    await lease.engine.drain(0);
    await lease.engine.tenant.store.close();
  }

  /** The engine closes once its last user has finished. */
  async close(): Promise<void> {
    const lease = this.#lease;
    this.#lease = undefined;
    if (lease) await this.#release(lease);
  }
}
