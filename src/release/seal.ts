import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Reason } from '../base/codes.ts';
import { messageOf } from '../base/errors.ts';
import { warn } from '../base/text.ts';
import { RELEASE_ID, type Release, type Sealing } from '../ledger/release.ts';
import type { ReleaseRow } from '../ledger/rows.ts';
import type { Tenant } from '../store/tenant.ts';

/**
 * Guards a tenant's release row against whoever can write the store and has no key. The seal stops a changed row.
 * An older row has a good seal, so the time of the newest release seen is kept outside the store, under `state`.
 */
export class ReleaseSeal implements Sealing {
  readonly #tenant: Tenant;
  readonly #file: string;
  #newestMs: number;

  constructor(tenant: Tenant) {
    const { state, tenant: name } = tenant.config;
    this.#tenant = tenant;
    // Two tenants may differ only in letter case, which a file system may not tell apart.
    this.#file = join(state, 'releases', Buffer.from(name).toString('hex'));
    this.#newestMs = this.#noted();
  }

  #place(revision: number): string {
    return `release ${this.#tenant.config.tenant} ${revision}`;
  }

  seal(release: Release): ReleaseRow {
    const { revision } = release;
    return { id: RELEASE_ID, revision, sealed: this.#tenant.keys.seal(JSON.stringify(release), this.#place(revision)) };
  }

  open(row: ReleaseRow): Release | undefined {
    const read = this.read(row);
    return 'revision' in read ? read : undefined;
  }

  /** The release in a row, or why it cannot be believed. */
  read(row: ReleaseRow | undefined): Release | readonly Reason[] {
    if (!row) return [{ code: 'POLICY_BUNDLE_MISSING', detail: 'no policy bundle has been released' }];
    let release: Release;
    try {
      release = JSON.parse(this.#tenant.keys.unseal(row.sealed, this.#place(row.revision)));
    } catch {
      return [{ code: 'POLICY_BUNDLE_INVALID', detail: 'the release in the store was altered' }];
    }
    if (release.atMs >= this.#newestMs) return release;
    const detail = `the store holds release ${release.revision}, and a later one was seen here`;
    return [{ code: 'POLICY_BUNDLE_STALE', detail }];
  }

  /** Notes a release that is known to be committed. From then on, no earlier one is believed. */
  remember({ atMs }: Release): void {
    if (atMs <= this.#newestMs) return;
    this.#newestMs = atMs;
    if (atMs <= this.#noted()) return;
    try {
      const draft = `${this.#file}.${randomUUID()}`;
      mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
      writeFileSync(draft, `${atMs}\n`, { mode: 0o600 });
      renameSync(draft, this.#file);
    } catch (error) {
      warn(`after a restart, this process could not tell an older release from the latest: ${messageOf(error)}`);
    }
  }

  #noted(): number {
    try {
      return Number(readFileSync(this.#file, 'utf8')) || 0;
    } catch {
      return 0;
    }
  }
}
