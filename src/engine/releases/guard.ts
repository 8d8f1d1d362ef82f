import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Tenant } from '../../deployment/tenant.ts';
import { RELEASE_ID, type Release, type ReleaseIntegrity } from '../../ledger/release.ts';
import type { ReleaseRow } from '../../ledger/rows/upkeep.ts';
import { messageOf, type Reason } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';

export const superseded = ({ revision }: Release): readonly Reason[] => [
  {
    code: 'POLICY_BUNDLE_STALE',
    detail: `the store holds release ${revision}, which is not the latest. Sign and release the policy again.`,
  },
];

/**
 * Guards a tenant's release row against whoever can write the store and has no key. Authenticated encryption stops a
 * changed row. An older row still decrypts, so the time of the newest release seen is kept outside the store, under `state`.
 */
export class ReleaseGuard implements ReleaseIntegrity {
  readonly #tenant: Tenant;
  readonly #file: string;
  #newestMs = 0;
  #hasWarned = false;

  constructor(tenant: Tenant) {
    const { state, tenant: name } = tenant.config;
    this.#tenant = tenant;
    // Two tenants may differ only in letter case, which a file system may not tell apart.
    this.#file = join(state, 'releases', Buffer.from(name).toString('hex'));
  }

  #place(revision: number): string {
    return `release ${this.#tenant.config.tenant} ${revision}`;
  }

  protect(release: Release): ReleaseRow {
    const { revision } = release;
    return {
      id: RELEASE_ID,
      revision,
      sealed: this.#tenant.keys.encrypt(JSON.stringify(release), this.#place(revision)),
    };
  }

  open(row: ReleaseRow): Release | undefined {
    const read = this.read(row, this.newestMs());
    return 'revision' in read ? read : undefined;
  }

  /** The release in a row, or why it cannot be believed. */
  read(row: ReleaseRow | undefined, newestMs: number): Release | readonly Reason[] {
    if (!row) return [{ code: 'POLICY_BUNDLE_MISSING', detail: 'no policy bundle has been released' }];
    let release: Release;
    try {
      release = JSON.parse(this.#tenant.keys.decrypt(row.sealed, this.#place(row.revision)));
    } catch {
      return [{ code: 'POLICY_BUNDLE_INVALID', detail: 'the release in the store was altered' }];
    }
    return release.atMs >= newestMs ? release : superseded(release);
  }

  /** Other processes of this machine write the note too, and this one outlasts its loss. */
  newestMs(): number {
    this.#newestMs = Math.max(this.#newestMs, this.#noted());
    return this.#newestMs;
  }

  /** Notes a release that is known to be committed. From then on, no earlier one is believed. */
  remember({ atMs }: Pick<Release, 'atMs'>): void {
    this.#newestMs = Math.max(this.#newestMs, atMs);
    if (this.#newestMs <= this.#noted()) return;
    const draft = `${this.#file}.${randomUUID()}`;
    try {
      mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
      writeFileSync(draft, `${this.#newestMs}\n`, { mode: 0o600 });
      renameSync(draft, this.#file);
    } catch (error) {
      if (existsSync(draft)) rmSync(draft);
      if (!this.#hasWarned)
        warn(`after a restart, only the log will show which release is the latest: ${messageOf(error)}`);
      this.#hasWarned = true;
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
