import { refusal } from '../util/errors.ts';
import { type Books, byId, type Operation, type Read } from './books.ts';
import type { Change } from './lifecycle.ts';
import type { Tables } from './rows/tables.ts';
import type { ReleaseRow } from './rows/upkeep.ts';

const MAX_PLACEMENTS = 32;
const MAX_ROLLBACKS = 10;

export const RELEASE_ID = 'current';
export const RELEASE_READ = byId('releases', RELEASE_ID);
export const NEWEST_BUNDLE = { table: 'bundles', by: 'lookup', key: 'newest' } as const satisfies Read;

/** The calls that a bundle serves. A list that is left out matches all. */
export interface ReleaseScope {
  readonly tools?: readonly string[] | undefined;
  readonly riskClasses?: readonly string[] | undefined;
}

/** One bundle, and where it applies. */
export interface Placement extends ReleaseScope {
  readonly version: number;
  /** Of the JWS, so that no other bundle can take the version's place. */
  readonly bundleDigest: string;
  readonly policyDigest: string;
}

export interface Arrangement {
  /** Newest first. A call takes the first whose scope it is in, and the last has no scope. */
  readonly serving: readonly Placement[];
  readonly shadow?: Placement | undefined;
}

export interface Release extends Arrangement {
  readonly revision: number;
  /** Rises with each release, even if the store was restored from a backup in between. */
  readonly atMs: number;
  /** Where this release, and the one before it, stand in the log. */
  readonly seq: number;
  readonly previousSeq: number;
  /** The highest version that has decided calls. */
  readonly highest: number;
  /** What rollbacks would restore, the next one first. */
  readonly earlier: readonly Arrangement[];
}

/** Ties a release to the deployment's secret, so that whoever can only write the store cannot make one. */
export interface ReleaseIntegrity {
  protect(release: Release): ReleaseRow;
  /** Undefined for a row that was altered, or is older than one that this machine has seen. */
  open(row: ReleaseRow): Release | undefined;
  /** The `atMs` of the newest release that this machine knows of, which the store may have lost. */
  newestMs(): number;
}

const isScoped = ({ tools, riskClasses }: ReleaseScope): boolean => tools !== undefined || riskClasses !== undefined;

const scopeKey = ({ tools, riskClasses }: ReleaseScope): string => JSON.stringify([tools, riskClasses]);

const notAllowed = (detail: string) => refusal('RELEASE_NOT_ALLOWED', detail);

/** Keeps a signed bundle for a later release. */
export const keepBundle = (
  bundle: Pick<Tables['bundles'], 'jws' | 'places'>,
  version: number,
  details: object,
  change: Change,
): Operation<void> => ({
  reads: [NEWEST_BUNDLE, byId('bundles', String(version))],
  apply(books) {
    if (books.get('bundles', String(version))) throw notAllowed(`version ${version} was signed meanwhile. Sign again.`);
    for (const { newest: _, ...row } of books.filter('bundles', ({ newest }) => newest)) books.put('bundles', row);
    books.put('bundles', { id: String(version), ...bundle, newest: true });
    books.record({ type: 'policy.signed', version, ...details, ...change });
  },
});

/** Puts a verified bundle in force for its scope, or in shadow. */
export const release = (
  placed: Placement,
  inShadow: boolean,
  integrity: ReleaseIntegrity,
  change: Change,
): Operation<Release> => ({
  reads: [RELEASE_READ],
  apply(books) {
    const row = books.get('releases', RELEASE_ID);
    const last = row && integrity.open(row);
    if (!last && (inShadow || isScoped(placed)))
      throw notAllowed('no release is in force, so this one must serve every call. Give it no scope and no shadow.');
    const { serving = [], shadow, highest = 0 } = last ?? {};
    // A rollout widens step by step, so the newest bundle may take on more calls while it serves some.
    const widens = !inShadow && serving[0]?.bundleDigest === placed.bundleDigest && isScoped(serving[0]);
    if (placed.version < highest || (placed.version === highest && !widens))
      throw refusal(
        'POLICY_BUNDLE_STALE',
        `version ${placed.version} is not above ${highest}, the highest that was released. Sign again, or roll back.`,
      );

    let next: Arrangement;
    if (inShadow) next = { serving, shadow: placed };
    else if (isScoped(placed))
      next = { serving: [placed, ...serving.filter((each) => scopeKey(each) !== scopeKey(placed))], shadow };
    else next = { serving: [placed], shadow: shadow && shadow.version > placed.version ? shadow : undefined };
    if (next.serving.length > MAX_PLACEMENTS)
      throw notAllowed(`${MAX_PLACEMENTS} scopes are in force already. Release one bundle for every call.`);

    const earlier = last ? [{ serving, shadow }, ...last.earlier].slice(0, MAX_ROLLBACKS) : [];
    const state = { ...next, earlier, highest: inShadow ? highest : placed.version };
    return write(books, 'policy.released', last, state, integrity, change);
  },
});

/** Restores what was in force before the release `revision`, which must still be the latest. */
export const rollBack = (revision: number, integrity: ReleaseIntegrity, change: Change): Operation<Release> => ({
  reads: [RELEASE_READ],
  apply(books) {
    const row = books.get('releases', RELEASE_ID);
    const last = row && integrity.open(row);
    if (last?.revision !== revision) throw notAllowed(`release ${revision} is not the latest. Look at the status.`);
    const [restored, ...earlier] = last.earlier;
    if (!restored) throw notAllowed('there is no earlier release to restore');
    return write(books, 'policy.rolled_back', last, { ...restored, earlier, highest: last.highest }, integrity, change);
  },
});

function write(
  books: Books,
  type: 'policy.released' | 'policy.rolled_back',
  last: Release | undefined,
  state: Arrangement & Pick<Release, 'earlier' | 'highest'>,
  integrity: ReleaseIntegrity,
  change: Change,
): Release {
  const revision = (last?.revision ?? Number(books.get('releases', RELEASE_ID)?.revision ?? 0)) + 1;
  const atMs = Math.max(books.nowMs, (last?.atMs ?? 0) + 1, integrity.newestMs() + 1);
  const next = { ...state, revision, atMs, seq: books.nextSeq, previousSeq: last?.seq ?? 0 };
  books.put('releases', integrity.protect(next));
  books.record({ type, revision, serving: next.serving, shadow: next.shadow, ...change });
  return next;
}
