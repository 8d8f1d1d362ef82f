import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../base/json.ts';
import type { EvidenceRecord } from '../evidence/record.ts';
import type { Tenant } from '../store/tenant.ts';

const PAGE = 500;
const POLL_EVERY_MS = 200;

export interface LogOptions {
  /** The `seq` of the first record. */
  from?: number | undefined;
  /** Waits for new records, until `signal` aborts. */
  follow?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export class Evidence {
  readonly #tenant: Tenant;

  /** @internal */
  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** The tenant's records, in the order in which they were committed. */
  async *log({ from = 0, follow = false, signal }: LogOptions = {}): AsyncGenerator<EvidenceRecord> {
    const { store, config } = this.#tenant;
    for (let seq = from; !signal?.aborted; ) {
      const lines = await store.records(config.tenant, seq, PAGE);
      for (const line of lines) yield parseJson(line, Infinity) as unknown as EvidenceRecord;
      seq += lines.length;
      if (lines.length === PAGE) continue;
      if (!follow) return;
      await sleep(POLL_EVERY_MS);
    }
  }
}
