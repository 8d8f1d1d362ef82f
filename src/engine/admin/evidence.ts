import type { EvidenceRecord } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Archived } from '../../evidence/archive.ts';
import { undisturbed } from '../../evidence/archived.ts';
import type { Erasure } from '../../evidence/erase.ts';
import type { Exported, ExportOptions, Receipt } from '../../evidence/export.ts';
import { type LogFilter, momentOf, queryOf } from '../../evidence/filter.ts';
import {
  durableSize,
  firstPosition,
  nextRecords,
  type Position,
  pageFrom,
  positionText,
  readPosition,
} from '../../evidence/follow.ts';
import { type Query, readPages } from '../../evidence/log.ts';
import type { Verification, VerifyOptions } from '../../evidence/verify.ts';
import { StoreError } from '../../store/store.ts';
import { refusal } from '../../util/errors.ts';
import { type ChangeOptions, changeOf, checkedName, sharedKeys } from './operator.ts';

const PAGE = 1000;

/** A search may pass over what was archived. */
const mustBeWhole = ({ time }: Position, query: Query): boolean =>
  time !== undefined || Object.values(query).every((value) => value === undefined);

export interface LogOptions extends LogFilter {
  /** The `seq` of the first record. With `@` and the `time` of the record before, any loss of history is noticed. */
  from?: number | string | undefined;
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

  /**
   * The tenant's durable records, in the order in which they were committed. A follower, or a reader of all records
   * from a position, gets POSITION_ARCHIVED or POSITION_LOST in place of a gap.
   */
  async *log({ from, follow = false, signal, ...filter }: LogOptions = {}): AsyncGenerator<EvidenceRecord> {
    const tenant = this.#tenant;
    const query = queryOf(filter, tenant.store.nowMs());
    let position = from === undefined ? undefined : readPosition(from);
    if (!position || !(follow || mustBeWhole(position, query))) {
      const start = position?.seq ?? 0;
      // A follower is shown what an archive has left behind, and then all that follows the archive.
      position = follow ? await firstPosition(tenant) : undefined;
      const end = position?.seq ?? Math.max(start, await durableSize(tenant));
      for await (const { records } of readPages(tenant, { ...query, from: start, end })) {
        if (signal?.aborted) return;
        yield* records;
      }
    }
    while (position && !signal?.aborted) {
      const page = await this.#after(position, query, PAGE, () => !follow || signal?.aborted === true);
      yield* page.records;
      position = follow || page.position.seq > position.seq ? page.position : undefined;
    }
  }

  /** @internal A page may end short of `limit`. At the end of the log, `next` is `from`. With `isOver`, it waits for a record. */
  async page(from: string | undefined, limit: number, filter: LogFilter, isOver?: () => boolean) {
    const tenant = this.#tenant;
    const query = queryOf(filter, tenant.store.nowMs());
    const given = readPosition(from ?? 0);
    if (!isOver && !mustBeWhole(given, query)) {
      const end = Math.max(given.seq, await durableSize(tenant));
      const { records, next } = await pageFrom(tenant, { ...query, from: given.seq, end }, limit);
      return { records, next };
    }
    const { records, position } = await this.#after(from === undefined ? undefined : given, query, limit, isOver);
    return { records, next: position.seq, position: positionText(position) };
  }

  async #after(start: Position | undefined, query: Query, limit: number, isOver = () => true) {
    const name = this.#tenant.config.tenant;
    const following = { tenants: async () => [this.#tenant], query, limit, isOver };
    const { records, positions } = await nextRecords(following, new Map(start && [[name, start]]));
    return { records, position: positions.get(name) as Position };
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

  /** Signs all that is committed, and writes it, or a part of it, with all that it takes to verify and replay it. */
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
