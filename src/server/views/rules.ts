import * as z from 'zod';
import { findVersion } from '../../analysis/versions.ts';
import { type Policy, toolSelectors } from '../../core/policy/compile.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { PolicySource } from '../../deployment/policy.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { boundedCache, getOrInsert } from '../../util/cache.ts';
import { oneOf, strict } from '../../util/fields.ts';
import { type Json, someText } from '../../util/json.ts';
import { seesAllApprovals, type Viewer } from './viewer.ts';

const PAGE = 20;
const LISTS = ['tools', 'verbs', 'resources', 'except', 'commands', 'actors', 'obligations'] as const;

type Stated = Policy['rules'][number]['stated'];

/** As the policy writes it, with its conditions as text. */
export type Rule = Omit<Stated, 'when' | 'unless'> & { when?: string | undefined; unless?: string | undefined };
export type RulesPage = Awaited<ReturnType<typeof rulesPage>>;

interface Written {
  readonly default: Policy['default'];
  readonly rules: readonly Rule[];
}

/** By the digest of their policy, which covers them. */
const written = boundedCache<Written>(16);

const conditionOf = (given: unknown) => (given === undefined ? undefined : String(given));

/** A policy may write a list of one without its brackets. */
const ruleOf = (rule: Rule): Rule => ({
  ...rule,
  ...Object.fromEntries(LISTS.map((key) => [key, rule[key] && [rule[key]].flat()])),
  when: conditionOf(rule.when),
  unless: conditionOf(rule.unless),
});

const writtenIn = (digest: string, text: string): Written =>
  getOrInsert(written, digest, () => {
    const whole = JSON.parse(text);
    const layers: Written[] = whole.layers ?? [whole];
    const denies = layers.some((layer) => layer.default === 'deny');
    return { default: denies ? 'deny' : 'allow', rules: layers.flatMap(({ rules }) => rules.map(ruleOf)) };
  });

const term = z.string().max(1024).optional();

export const rulesQuery = strict({
  version: z.string().max(128),
  /** A rule's whole name. */
  rule: term,
  /** Words, each of which is somewhere in the rule. */
  q: term,
  tool: term,
  effect: oneOf(['allow', 'deny', 'approval_required']).optional(),
  page: z.coerce.number().int().min(1).default(1),
});

/** One page of the rules of any version that meet all that is asked. */
export async function rulesPage(tenant: Tenant, source: PolicySource, asked: z.output<typeof rulesQuery>) {
  const { text, ...version } = await findVersion(tenant, source, asked.version);
  const { rules, default: fallback } = writtenIn(version.digest, text);
  const { rule: name, q = '', tool, effect } = asked;
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const declared = tool === undefined ? undefined : findTool(tenant.config, tool);
  const canMeet = ({ tools, verbs }: Rule, action: string) =>
    (!tools || toolSelectors(action).some((each) => tools.includes(each))) &&
    (!verbs || !declared || declared.verbs.some((verb) => verbs.includes(verb)));
  const found = rules.filter(
    (rule) =>
      (name === undefined || rule.name === name) &&
      (effect === undefined || rule.effect === effect) &&
      (tool === undefined || canMeet(rule, tool)) &&
      words.every((word) => someText(rule as Json, (each) => each.toLowerCase().includes(word))),
  );
  const pages = Math.max(1, Math.ceil(found.length / PAGE));
  const page = Math.min(asked.page, pages);
  return {
    ...{ ...version, default: fallback, total: rules.length, matching: found.length, page, pages },
    rules: found.slice((page - 1) * PAGE, page * PAGE),
  };
}

export function rulesNamed({ digest, text }: Policy, names: readonly string[]): Rule[] {
  const named = new Set(names);
  return writtenIn(digest, text).rules.filter(({ name }) => named.has(name));
}

/** The rules that a decision names, as they were then. Their selectors can name other principals' agents and resources. */
export async function rulesOf(
  tenant: Tenant,
  viewer: Viewer,
  { policyDigest, rules: names = [] }: { policyDigest: string | null; rules?: readonly string[] | undefined },
): Promise<Rule[]> {
  if (!policyDigest || names.length === 0) return [];
  const stored = written.has(policyDigest) ? undefined : await tenant.row('policies', policyDigest);
  const all = (stored ? writtenIn(policyDigest, stored.text) : written.get(policyDigest))?.rules ?? [];
  const named = new Set(names);
  const matched = all.filter(({ name }) => named.has(name));
  if (seesAllApprovals(viewer)) return matched;
  return matched.map(({ name, description, effect, when, unless }) => ({ name, description, effect, when, unless }));
}
