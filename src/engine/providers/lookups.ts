import type { LookupFunction } from '../../core/request/lookup.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import { reservationKey } from '../../ledger/rows/lookups.ts';
import { StoreError } from '../../store/store.ts';
import { messageOf } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { MAX_TIMER_MS } from '../../util/time.ts';
import type { Asker } from './ask.ts';
import type { HoldCheck } from './check.ts';
import { Reader } from './reader.ts';

/** Most tenants have no hold, so the rest is loaded on first use. */
const rounds = () => import('./rounds.ts');

/** Asks providers what became of one tenant's holds: by itself, or when an operator says so. */
export class Lookups implements Asker {
  readonly tenant: string;
  readonly reader: Reader;
  readonly functions: Asker['functions'];
  readonly underWay = new Set<AbortController>();
  readonly #tenant: Tenant;
  /** By tool, the last trouble that operators were told of. */
  readonly #told = new Map<string, string>();
  #timer: NodeJS.Timeout | undefined;
  #plannedAtMs = Infinity;
  #running: Promise<void> = Promise.resolve();
  isClosed = false;

  constructor(tenant: Tenant, functions: Readonly<Record<string, LookupFunction>> = {}) {
    this.#tenant = tenant;
    this.tenant = tenant.config.tenant;
    this.reader = new Reader(tenant);
    this.functions = functions;
  }

  /** Asks now, whether or not they are due. */
  async check(holds: readonly Reservation[]): Promise<HoldCheck[]> {
    return (await rounds()).checkEach(this.#tenant, this, holds);
  }

  /** Has a round start within this time. Each plans the next, for as long as there is something to ask about. */
  plan(withinMs = Infinity): void {
    const atMs = performance.now() + withinMs;
    if (this.isClosed || atMs >= this.#plannedAtMs) return;
    clearTimeout(this.#timer);
    this.#plannedAtMs = atMs;
    const start = () => {
      this.#running = this.#running.then(() => this.#round());
    };
    this.#timer = setTimeout(start, Math.min(withinMs, MAX_TIMER_MS)).unref();
  }

  async #round(): Promise<void> {
    this.#plannedAtMs = Infinity;
    const tenant = this.#tenant;
    try {
      const holds = await tenant.rows({ table: 'reservations', by: 'prefix', key: reservationKey('unknown') });
      if (holds.length === 0) return;
      const { checks, restMs } = await (await rounds()).runRound(tenant, this, holds);
      this.plan(restMs);
      for (const { tool, problem } of this.isClosed ? [] : checks) {
        if (!problem || this.#told.get(tool) === problem) continue;
        this.#told.set(tool, problem);
        warn(`holds of ${tool} could not be looked up: ${problem}`);
      }
    } catch (error) {
      // An outage is reported by the calls that it refuses, and upkeep plans another round.
      if (!(error instanceof StoreError || this.isClosed)) warn(`holds were not looked up: ${messageOf(error)}`);
    }
  }

  /** Ends what is under way. Those holds are asked about when they are next due. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.#timer);
    for (const controller of this.underWay) controller.abort();
    await this.reader.close();
  }
}
