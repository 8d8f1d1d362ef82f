/** A tenant's policies, past and present. A signed one is named by its number, and any by its digest. */
import type { Policy } from '../core/policy/compile.ts';
import { policyOfText } from '../core/policy/layers.ts';
import type { PolicySource } from '../deployment/policy.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { ReleaseReader } from '../engine/releases/in-force.ts';
import { readRecords } from '../evidence/log.ts';
import { NEWEST_BUNDLE } from '../ledger/release.ts';
import { boundedCache, getOrInsert } from '../util/cache.ts';
import { refusal } from '../util/errors.ts';
import { formatInstant } from '../util/time.ts';

const MAX_LISTED = 1000;
const TEXTS_AT_ONCE = 50;

export interface Version {
  readonly number?: number | undefined;
  /** Unknown for a signed one whose record has been archived. */
  readonly digest?: string | undefined;
  /** When it was signed. For a file's text, a time at which it was in force. */
  readonly time?: string | undefined;
}

const readers = new WeakMap<Tenant, ReleaseReader>();

/** A reader remembers the bundles that it has verified and compiled. */
export const readerOf = (tenant: Tenant) => getOrInsert(readers, tenant, () => new ReleaseReader(tenant));

/** Newest first. Of a policy file, the store has each text that has decided a call. */
export const versionsOf = async (tenant: Tenant): Promise<Version[]> =>
  (await (tenant.config.bundleKeys ? signedIn(tenant) : textsIn(tenant))).slice(0, MAX_LISTED);

async function signedIn(tenant: Tenant): Promise<Version[]> {
  const [newest] = await tenant.rows(NEWEST_BUNDLE);
  const versions = Array.from({ length: Number(newest?.id) || 0 }, (_, at): Version => ({ number: at + 1 }));
  for await (const { version, policyDigest, time } of readRecords(tenant, { types: ['policy.signed'] }))
    versions[Number(version) - 1] = { number: Number(version), digest: String(policyDigest), time };
  return versions.reverse();
}

async function textsIn(tenant: Tenant): Promise<Version[]> {
  const texts: { id: string; atMs: number }[] = [];
  for (let key: string | undefined = ''; key !== undefined; ) {
    const rows: { id: string; atMs?: number }[] = await tenant.rows({
      table: 'policies',
      by: 'after',
      key,
      limit: TEXTS_AT_ONCE,
    });
    texts.push(...rows.map(({ id, atMs = 0 }) => ({ id, atMs })));
    key = rows
      .map(({ id }) => id)
      .sort()
      .at(-1);
  }
  return texts
    .sort((a, b) => b.atMs - a.atMs)
    .map(({ id, atMs }) => ({ digest: id, time: atMs > 0 ? formatInstant(atMs) : undefined }));
}

/** The text of one of this tenant's own versions. It may have expired, or never have been released. */
export async function findVersion(tenant: Tenant, source: PolicySource, name: string) {
  const signed = tenant.config.bundleKeys ? await signedIn(tenant) : [];
  const { number, digest = name } = signed.find((each) => String(each.number) === name || each.digest === name) ?? {};
  const current = await source.current();
  const text =
    'rulesFor' in current && current.digest === digest ? current.text : (await tenant.row('policies', digest))?.text;
  if (text !== undefined) return { number, digest, text };
  if (number === undefined) throw refusal('ARGUMENTS_INVALID', 'this tenant has no such version of its policy');
  const opened = await readerOf(tenant).open(number, (await tenant.row('bundles', String(number)))?.jws);
  if (!('policy' in opened)) throw refusal('ARGUMENTS_INVALID', opened[0]?.detail ?? '');
  return { number, digest: opened.policy.digest, text: opened.policy.text };
}

const compiled = boundedCache<Policy>(4);

export const compiledVersion = ({ digest, text }: { digest: string; text: string }): Policy =>
  getOrInsert(compiled, digest, () => policyOfText(text));

/** The policy that the store keeps under this digest. */
export async function storedPolicy(tenant: Tenant, digest: string | null): Promise<Policy | undefined> {
  const row = await tenant.row('policies', digest);
  return row && compiledVersion({ digest: row.id, text: row.text });
}
