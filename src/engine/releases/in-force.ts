/** Reads a tenant's release and bundles from the store, and believes nothing that it has not verified. */
import { toolSelectors } from '../../core/policy/compile.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { logSize, readLines, recordOf } from '../../evidence/log.ts';
import {
  type Arrangement,
  type Placement,
  RELEASE_READ,
  type Release,
  type ReleaseScope,
} from '../../ledger/release.ts';
import type { ReleaseRow } from '../../ledger/rows/upkeep.ts';
import { boundedCache } from '../../util/cache.ts';
import type { Reason } from '../../util/errors.ts';
import { type Opened, openBundle } from './bundle.ts';
import { ReleaseGuard, superseded } from './guard.ts';
import { type TrustedKeys, trustedKeys } from './keys.ts';

/** How far back from the log's end one look searches, which bounds the wait of a process's first call. */
const MAX_SEARCHED = 100_000;
const MAX_VERIFIED = 64;

/** What a scope is held against. */
export interface Classified {
  readonly action: string;
  readonly riskClass: string;
}

export type Placed = Placement & { readonly bundle: Opened };

/** A tenant's release as of one moment, with each of its bundles verified. */
export interface InForce {
  readonly row: ReleaseRow | undefined;
  /** Or why there is none. */
  readonly release: Release | readonly Reason[];
  readonly serving: readonly Placed[];
  readonly shadow: Placed | undefined;
}

export const isInScope = ({ tools, riskClasses }: ReleaseScope, { action, riskClass }: Classified): boolean =>
  (!tools || toolSelectors(action).some((each) => tools.includes(each))) &&
  (!riskClasses || riskClasses.includes(riskClass));

/** The bundle that decides a tool's calls. One that cannot be used never gives way to an older one. */
export const bundleFor = ({ release, serving }: InForce, tool: Classified): Opened =>
  'revision' in release ? (serving.find((each) => isInScope(each, tool)) as Placed).bundle : release;

export class ReleaseReader {
  readonly guard: ReleaseGuard;
  readonly keys: TrustedKeys;
  readonly #tenant: Tenant;
  readonly #verified = boundedCache<{ jws: string | undefined; opened: Opened }>(MAX_VERIFIED);
  /** The release that was last found to be the latest, and up to where in the log. */
  #known: { readonly atMs: number; readonly seq: number; readonly end: number } | undefined;

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
    this.keys = trustedKeys(tenant.config);
    this.guard = new ReleaseGuard(tenant);
  }

  async read(): Promise<InForce> {
    // The row is read last, so that a release which is made meanwhile does not make it look old.
    const [end, newestMs] = [await logSize(this.#tenant), this.guard.newestMs()];
    const [row] = await this.#tenant.rows(RELEASE_READ);
    const refused = (release: readonly Reason[]) => ({ row, release, serving: [], shadow: undefined });
    const release = this.guard.read(row, newestMs);
    if (!('revision' in release)) return refused(release);
    const place = await this.#placeInLog(release, end);
    // Whatever replaced it is at least this new.
    if (place === 'replaced') this.guard.remember({ atMs: release.atMs + 1 });
    if (place !== 'latest') return refused(superseded(release));
    this.guard.remember(release);
    return { row, release, ...(await this.bundlesOf(release)) };
  }

  async bundlesOf({ serving, shadow }: Arrangement): Promise<Pick<InForce, 'serving' | 'shadow'>> {
    const placements = shadow ? [...serving, shadow] : serving;
    const versions = new Set(placements.map(({ version }) => String(version)));
    const rows = await this.#tenant.rows(
      ...Array.from(versions, (key) => ({ table: 'bundles', by: 'id', key }) as const),
    );
    const placed: Placed[] = [];
    for (const placement of placements) {
      const { version, bundleDigest } = placement;
      const opened = await this.open(version, rows.find(({ id }) => id === String(version))?.jws);
      const isOther = 'policy' in opened && opened.digest !== bundleDigest;
      const detail = `the policy bundle ${version} is not the one that was released`;
      placed.push({ ...placement, bundle: isOther ? [{ code: 'POLICY_BUNDLE_INVALID', detail }] : opened });
    }
    return { serving: placed.slice(0, serving.length), shadow: placed[serving.length] };
  }

  async open(version: number, jws: string | undefined): Promise<Opened> {
    const known = this.#verified.get(String(version));
    if (known && known.jws === jws) return known.opened;
    const opened = await openBundle(jws, this.#tenant.config.tenant, version, this.keys);
    this.#verified.set(String(version), { jws, opened });
    return opened;
  }

  /**
   * The log has a record of each release, so a machine that has seen nothing can tell an old one from its first `end`
   * records. One that is `unrecorded` is of a history that a restore has lost.
   */
  async #placeInLog(release: Release, end: number): Promise<'latest' | 'replaced' | 'unrecorded'> {
    const { atMs, seq } = release;
    const known = this.#known;
    const searched = known?.atMs === atMs && known.seq === seq && known.end <= end ? known.end : 0;
    if (searched <= seq) {
      const own = await firstReleaseIn(this.#tenant, seq, seq + 1);
      if (!own || summaryOf(own) !== summaryOf(release)) return 'unrecorded';
    }
    if (await firstReleaseIn(this.#tenant, Math.max(seq + 1, searched, end - MAX_SEARCHED), end)) return 'replaced';
    this.#known = { atMs, seq, end };
    return 'latest';
  }
}

/** It reads every line. Whoever can put an old release back can change the index too, and no export would show that. */
async function firstReleaseIn(tenant: Tenant, from: number, end: number) {
  for await (const { lines } of readLines(tenant, { from, end })) {
    const records = lines.filter((line) => line.includes('"type":"policy.')).map(recordOf);
    const found = records.find(({ type }) => type === 'policy.released' || type === 'policy.rolled_back');
    if (found) return found;
  }
  return undefined;
}

/** What a release has in common with its record. */
const summaryOf = ({ revision, serving, shadow }: Partial<Record<keyof Release, unknown>>): string =>
  JSON.stringify([revision, serving, shadow]);
