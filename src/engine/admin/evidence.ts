import { setTimeout as sleep } from 'node:timers/promises';
import type { EvidenceRecord } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Archived } from '../../evidence/archive.ts';
import { undisturbed } from '../../evidence/archived.ts';
import type { Erasure } from '../../evidence/erase.ts';
import type { Exported, ExportOptions, Receipt } from '../../evidence/export.ts';
import { type LogFilter, momentOf, queryOf } from '../../evidence/filter.ts';
import { logSize, readPages } from '../../evidence/log.ts';
import type { Verification, VerifyOptions } from '../../evidence/verify.ts';
import { PAGE_BYTES } from '../../store/rows.ts';
import { StoreError } from '../../store/store.ts';
import { refusal } from '../../util/errors.ts';
import { type ChangeOptions, changeOf, checkedName, sharedKeys } from './operator.ts';

const POLL_EVERY_MS = 200;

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
    const query = queryOf(filter, this.#tenant.store.nowMs());
    if (!Number.isSafeInteger(from) || from < 0) throw refusal('ARGUMENTS_INVALID', 'from: give a whole number from 0');
    for (let seq = from; !signal?.aborted; await sleep(POLL_EVERY_MS)) {
      const end = Math.max(seq, await logSize(this.#tenant));
      for await (const { records } of readPages(this.#tenant, { ...query, from: seq, end })) {
        yield* records;
        if (signal?.aborted) return;
      }
      if (!follow) return;
      seq = end;
    }
  }

  /** @internal A page may end short of `limit`. At the end of the log, `next` is `from`. */
  async page(from: number, limit: number, filter: LogFilter): Promise<{ records: EvidenceRecord[]; next: number }> {
    const end = Math.max(from, await logSize(this.#tenant));
    const records: EvidenceRecord[] = [];
    let bytes = 0;
    for await (const page of readPages(this.#tenant, { ...queryOf(filter, this.#tenant.store.nowMs()), from, end })) {
      for (const record of page.records) if (records.push(record) === limit) return { records, next: record.seq + 1 };
      bytes += page.bytes;
      if (bytes >= PAGE_BYTES) return { records, next: page.reached };
    }
    return { records, next: end };
  }

  /** The verifier key of this tenant's log, as one line. */
  async key(): Promise<string> {
    const { signersOf } = await import('../../evidence/checkpoint.ts');
    return signersOf(this.#tenant, await this.#tenant.signers.evidence.all()).at(-1)?.text as string;
  }

  /** Signs with a new key from now on, in every tenant, and returns it. Unless revoked, earlier keys go on signing too. */
  async rotateKey({ revoke = false, ...options }: ChangeOptions & { revoke?: boolean } = {}): Promise<string> {
    const { tenant, ownTenant } = this.#tenant.config;
    if (tenant !== ownTenant) throw sharedKeys('Open Procura without "tenant"');
    const change = changeOf(options);
    const { kid } = await this.#tenant.signers.evidence.rotate(revoke);
    const key = await this.key();
    await this.#tenant.record({ type: 'key.rotated', use: 'evidence', kid, key, revoke, ...change });
    return key;
  }

  /** Signs all that is committed, and returns the signed note. */
  async checkpoint(): Promise<string> {
    const { SignedLog } = await import('../../evidence/signed-log.ts');
    return (await undisturbed(this.#tenant, () => SignedLog.open(this.#tenant, 'checkpoint'))).checkpoint;
  }

  /** Signs all that is committed, and writes it, or one period or actor of it, with all that it takes to verify and replay it. */
  async export(file: string, options?: ExportOptions): Promise<Exported> {
    return (await import('../../evidence/export.ts')).exportLog(this.#tenant, file, options);
  }

  /** Moves the records before a time to a new file, which verifies like an export, and frees their space. */
  async archive(file: string, options: ChangeOptions & { before: string | Date }): Promise<Archived> {
    const tenant = this.#tenant;
    const beforeMs = momentOf('before', options?.before, tenant.store.nowMs());
    if (beforeMs === undefined) throw refusal('ARGUMENTS_INVALID', 'say before which time to archive');
    const { archiveLog } = await import('../../evidence/archive.ts');
    const archived = await archiveLog(tenant, file, beforeMs, changeOf(options));
    // A disk that has no room for a copy still has the freed space for new records.
    await tenant
      .fold()
      .then(() => tenant.store.compact('to shrink'))
      .catch((error: unknown) => (error instanceof StoreError ? undefined : Promise.reject(error)));
    return archived;
  }

  /** Removes the arguments, facts and notes of one person from the store, for good. The log still verifies. */
  async erase(options: ChangeOptions & { principal: string }): Promise<Erasure> {
    const [principal, change] = [checkedName('the principal', options?.principal), changeOf(options)];
    return (await import('../../evidence/erase.ts')).erasePerson(this.#tenant, principal, change);
  }

  /** The proof of one call. Saved as JSON, it verifies like an export. */
  async receipt(decisionId: string): Promise<Receipt> {
    return (await import('../../evidence/export.ts')).receiptOf(this.#tenant, decisionId);
  }

  /** Checks an export or a receipt. It reads nothing from the store. */
  async verify(file: string, options: VerifyOptions): Promise<Verification> {
    return (await import('../../evidence/verify.ts')).verifyFile(file, options);
  }
}
