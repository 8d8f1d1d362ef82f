import type { Policy } from '../../core/policy/compile.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { boundedCache, getOrInsert } from '../../util/cache.ts';
import { seesAllApprovals, type Viewer } from './viewer.ts';

const MAX_SHOWN = 500;

type Stated = Policy['rules'][number]['stated'];

/** As the policy writes it, with its conditions as text. */
export type Rule = Omit<Stated, 'when' | 'unless'> & { when?: string | undefined; unless?: string | undefined };

/** By the digest of their policy, which covers them. */
const written = boundedCache<readonly Rule[]>(16);

const conditionOf = (given: unknown) => (given === undefined ? undefined : String(given));

const rulesIn = (digest: string, text: string): readonly Rule[] =>
  getOrInsert(written, digest, () => {
    const rules: Rule[] = JSON.parse(text).rules;
    return rules.map((rule) => ({ ...rule, when: conditionOf(rule.when), unless: conditionOf(rule.unless) }));
  });

export const textOf = (policy: Policy) => ({
  digest: policy.digest,
  default: policy.default,
  rules: rulesIn(policy.digest, policy.text).slice(0, MAX_SHOWN),
  ruleCount: policy.rules.length,
});

export type PolicyText = ReturnType<typeof textOf>;

/** The rules that a decision names, as they were then. Their selectors can name other principals' agents and resources. */
export async function rulesOf(
  tenant: Tenant,
  viewer: Viewer,
  { policyDigest, rules: names = [] }: { policyDigest: string | null; rules?: readonly string[] | undefined },
): Promise<Rule[]> {
  if (!policyDigest || names.length === 0) return [];
  const stored = written.has(policyDigest) ? undefined : await tenant.row('policies', policyDigest);
  const all = written.get(policyDigest) ?? (stored ? rulesIn(policyDigest, stored.text) : []);
  const named = new Set(names);
  const matched = all.filter(({ name }) => named.has(name));
  if (seesAllApprovals(viewer)) return matched;
  return matched.map(({ name, description, effect, when, unless }) => ({ name, description, effect, when, unless }));
}
