import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Exported } from '../audit/export.ts';
import type { Receipt } from '../audit/receipt.ts';
import type { Verification, VerifyOptions } from '../audit/verify.ts';
import { parseJson } from '../base/json.ts';
import { compileFilter, type LogFilter } from '../evidence/filter.ts';
import type { EvidenceRecord } from '../evidence/record.ts';
import type { Tenant } from '../store/tenant.ts';
import { type ChangeOptions, changeOf } from './operator.ts';

const PAGE = 500;
const POLL_EVERY_MS = 200;
/** How far one request looks for records that pass its filter. */
const MAX_SEARCHED = 50_000;

export interface LogOptions extends LogFilter {
  /** The `seq` of the first record. */
  from?: number | undefined;
  /** Waits for new records, until `signal` aborts. */
  follow?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/** What signs and proves is loaded on first use, so that a process which only makes calls starts quickly. */
export class Evidence {
  readonly #tenant: Tenant;

  /** @internal */
  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** The tenant's records, in the order in which they were committed. */
  async *log({ from = 0, follow = false, signal, ...filter }: LogOptions = {}): AsyncGenerator<EvidenceRecord> {
    const { store, config } = this.#tenant;
    const passes = compileFilter(filter, store.nowMs());
    for (let seq = from; !signal?.aborted; ) {
      const lines = await store.records(config.tenant, seq, PAGE);
      for (const line of lines) {
        const record = parseJson(line, Infinity) as unknown as EvidenceRecord;
        if (passes(record)) yield record;
      }
      seq += lines.length;
      if (lines.length < PAGE && !follow) return;
      await (lines.length < PAGE ? sleep(POLL_EVERY_MS) : nextTurn());
    }
  }

  /** @internal At the end of the log, `next` is `from`. */
  async page(from: number, limit: number, filter: LogFilter): Promise<{ records: EvidenceRecord[]; next: number }> {
    const passes = compileFilter(filter, this.#tenant.store.nowMs());
    const records: EvidenceRecord[] = [];
    let next = from;
    for await (const record of this.log({ from })) {
      if (passes(record)) records.push(record);
      if (++next - from === MAX_SEARCHED || records.length === limit) break;
    }
    return { records, next };
  }

  /** The verifier key of this tenant's log, as one line. */
  async key(): Promise<string> {
    const { signersOf } = await import('../audit/seal.ts');
    return signersOf(this.#tenant, await this.#tenant.signers.evidence.all()).at(-1)?.text as string;
  }

  /** Signs with a new key from now on, in every tenant, and returns it. Unless revoked, earlier keys go on signing too. */
  async rotateKey({ revoke = false, ...options }: ChangeOptions & { revoke?: boolean } = {}): Promise<string> {
    const change = changeOf(options);
    const { kid } = await this.#tenant.signers.evidence.rotate(revoke);
    const key = await this.key();
    await this.#tenant.record({ type: 'key.rotated', use: 'evidence', kid, key, revoke, ...change });
    return key;
  }

  /** Signs all that is committed, and returns the signed note. */
  async checkpoint(): Promise<string> {
    const { SealedLog } = await import('../audit/sealed-log.ts');
    return (await SealedLog.open(this.#tenant)).checkpoint;
  }

  /** Signs all that is committed, and writes it to a file with all that it takes to verify and replay it. */
  async export(file: string): Promise<Exported> {
    return (await import('../audit/export.ts')).exportLog(this.#tenant, file);
  }

  /** The proof of one call. Saved as JSON, it verifies like an export. */
  async receipt(decisionId: string): Promise<Receipt> {
    return (await import('../audit/receipt.ts')).receiptOf(this.#tenant, decisionId);
  }

  /** Checks an export or a receipt. It reads nothing from the store. */
  async verify(file: string, options: VerifyOptions): Promise<Verification> {
    return (await import('../audit/verify.ts')).verifyFile(file, options);
  }
}
