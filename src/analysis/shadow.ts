import type { Tenant } from '../deployment/tenant.ts';
import { readRecords } from '../evidence/log.ts';
import type { Arrangement, Release } from '../ledger/release.ts';

/** Records from `from`, and before `end`. */
export interface Span {
  readonly from: number;
  readonly end: number;
}

/** The stretches of the log in which a release's shadow was tried, oldest first. It outlasts releases and rollbacks. */
export async function shadowSpans(tenant: Tenant, release: Release | undefined, size: number): Promise<Span[]> {
  if (!release?.shadow) return [];
  const spans = [{ from: release.seq, end: size }];
  const earlier = { types: ['policy.released', 'policy.rolled_back'], end: release.seq, backwards: true } as const;
  let end = release.seq;
  for await (const record of readRecords(tenant, earlier)) {
    const { shadow } = record as unknown as Arrangement;
    if (shadow?.bundleDigest === release.shadow.bundleDigest) spans.push({ from: record.seq, end });
    end = record.seq;
  }
  return spans.reverse();
}
