/** Why a call got its verdict: the same for one that is tried and one that is on record. */
import { type Cause, causesOf, ruleAsCause } from '../core/policy/causes.ts';
import type { DecisionEntry } from '../core/records/record.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { isDecided, recordedCall } from '../evidence/rebuild.ts';
import { recordedVerdict } from '../evidence/replay.ts';
import { type Place, placesOf } from './places.ts';
import { storedPolicy } from './versions.ts';

export type Why = Cause & { readonly place?: Place | undefined };

/** `causes` are an `Explanation`'s, or what `causesOf` gives. */
export async function whyOf(
  tenant: Tenant,
  { policyDigest, causes }: { policyDigest?: string | null | undefined; causes: readonly Cause[] },
): Promise<Why[]> {
  const placeOf = causes.some(({ rule }) => rule) ? await placesOf(tenant, policyDigest) : undefined;
  return causes.map((cause) => ({ ...cause, place: cause.rule && placeOf?.(cause.rule) }));
}

/** A rule that the record names is always there. It has no parts if the record lacks what it read. */
export async function whyRecorded(tenant: Tenant, record: DecisionEntry): Promise<Why[]> {
  const policy = await storedPolicy(tenant, record.policyDigest);
  if (!policy) return [];
  const said = recordedVerdict(record);
  const found: Cause[] = [];
  // A masked value could meet a rule that the true one did not, and the wrong item would be named.
  if (isDecided(record) && !record.abridged && !(record.masked && record.items.length > 1)) {
    // A renewal changes nothing that a rule or a limit reads, so today's chain serves.
    const { input, call } = recordedCall(record, (await tenant.authority(record.grant)).chain, policy);
    found.push(...causesOf(input, call, said));
  }
  const lacking = new Set(said.rules.filter((name) => !found.some(({ rule }) => rule?.name === name)));
  const named = policy.rules.filter(({ stated }) => lacking.has(stated.name)).map(ruleAsCause);
  return whyOf(tenant, { ...record, causes: [...found, ...named] });
}
