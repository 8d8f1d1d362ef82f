import { CHANGE_KINDS, type ChangeKind } from '../core/policy/change.ts';
import type { ShadowDifference } from '../core/records/terms.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { readDifferences, readRecords } from '../evidence/log.ts';
import type { Arrangement, Placement } from '../ledger/release.ts';
import { getOrInsert } from '../util/cache.ts';

const MAX_GROUPS = 200;

/** Records from `from`, and before `end`. */
export interface Span {
  readonly from: number;
  readonly end: number;
}

/** The latest shadow, even if it has ended, and the stretches of the log in which it was one, oldest first. */
export async function latestShadow(tenant: Tenant, size: number) {
  const spans: Span[] = [];
  const releases = { types: ['policy.released', 'policy.rolled_back'], end: size, backwards: true } as const;
  let latest: Placement | undefined;
  let end = size;
  for await (const record of readRecords(tenant, releases)) {
    const { shadow } = record as unknown as Arrangement;
    latest ??= shadow;
    if (shadow && shadow.bundleDigest === latest?.bundleDigest) spans.unshift({ from: record.seq, end });
    end = record.seq;
  }
  return { version: latest?.version, spans };
}

/** Groups the decisions on which a shadow differed, what is looser first, each with the latest as its example. */
export async function differencesIn(tenant: Tenant, spans: readonly Span[]) {
  const groups = new Map<string, { difference: ShadowDifference; decisions: number; first: number; last: number }>();
  for (const span of spans) {
    for await (const { difference, seqs } of readDifferences(tenant, span)) {
      const [first, last] = [seqs[0], seqs.at(-1)];
      if (first === undefined || last === undefined) continue;
      const group = getOrInsert(groups, JSON.stringify(difference), () => ({ difference, decisions: 0, first, last }));
      group.decisions += seqs.length;
      group.last = last;
    }
  }
  const rank = ({ change }: ShadowDifference) => CHANGE_KINDS.indexOf(change as ChangeKind);
  const sorted = [...groups.values()].sort((a, b) => rank(a.difference) - rank(b.difference) || a.first - b.first);
  const found = [];
  for (const { difference, decisions, last } of sorted.slice(0, MAX_GROUPS)) {
    const { value: record } = await readRecords(tenant, { from: last, end: last + 1 }).next();
    const example = record && 'decisionId' in record ? String(record.decisionId) : '';
    found.push({ ...difference, change: difference.change as ChangeKind, decisions, example });
  }
  return found;
}
