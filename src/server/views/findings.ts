/** What an operator should mend or answer, as far as it can be told without starting a server. */
import { checkRules } from '../../analysis/check/rules.ts';
import { targetOf, toolsOf } from '../../analysis/check/target.ts';
import { readerOf } from '../../analysis/versions.ts';
import type { Policy, Rule } from '../../core/policy/compile.ts';
import { starterRules } from '../../core/policy/starter.ts';
import { isDecision } from '../../core/records/record.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { PolicySource } from '../../deployment/policy.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { DECISIONS, logSize, readRecords } from '../../evidence/log.ts';
import { isDecided } from '../../evidence/rebuild.ts';
import { getOrInsert } from '../../util/cache.ts';

/** Rules are held against each other, and calls wait meanwhile. */
const MAX_CHECKED_RULES = 1000;
const MAX_FINDINGS = 100;
const LATEST_RECORDS = 2000;

export type Findings = Awaited<ReturnType<typeof findingsOf>>;

const known = new WeakMap<Config, WeakMap<Policy, ReturnType<typeof flawsOf>>>();

export async function findingsOf(tenant: Tenant, source: PolicySource) {
  const { config } = tenant;
  const serving = config.bundleKeys
    ? (await readerOf(tenant).read()).serving.map(({ bundle }) => ('policy' in bundle ? bundle.policy : []))
    : [await source.current()];
  const policies = [...new Set(serving)].filter((each) => 'rulesFor' in each);
  const checked = policies.filter(({ rules }) => rules.length <= MAX_CHECKED_RULES);
  const cache = getOrInsert(known, config, () => new WeakMap());
  const flaws = checked.flatMap((policy) => getOrInsert(cache, policy, () => flawsOf(policy, config)));
  return {
    flaws: flaws.slice(0, MAX_FINDINGS),
    flawCount: flaws.length,
    isTooLarge: checked.length < policies.length,
    tools: await unacceptedTools(tenant),
  };
}

/** A signed text does not say which of its rules came from `starter`. */
const isStarter = ({ stated: { name, tools: [tool = ''] = [] } }: Rule): boolean =>
  starterRules(tool.replace('/*', '')).some((each) => each.name === name);

/** What `procura check` finds in the rules, without the grants and the servers' own schemas. */
function flawsOf(whole: Policy, config: Config) {
  const subject = { config, live: new Map(), grants: [] };
  const targets = toolsOf(config).map((tool) => targetOf(tool, subject));
  return (whole.layers ?? [whole]).flatMap((policy) => {
    const placeOf = (index: unknown) => `rule ${Number(index) + 1}`;
    const rules = new Map(policy.rules.map((rule) => [placeOf(rule.index), rule]));
    const source = { value: JSON.parse(policy.text), locate: ([, index]: readonly unknown[]) => placeOf(index) };
    return checkRules({ policy, source, folder: config.folder }, subject, targets).flatMap((finding) => {
      const rule = rules.get(finding.place);
      if (!rule || isStarter(rule)) return [];
      const message = finding.message.replace(`rule "${rule.stated.name}": `, '');
      return { severity: finding.severity, digest: whole.digest, rule: rule.stated.name, message };
    });
  });
}

/** The tools that their servers had added or changed when they were last called, and that nobody has accepted since. */
async function unacceptedTools(tenant: Tenant) {
  const tools = new Map<unknown, { tool: string; decisionId: string; time: string; isRefused: boolean }>();
  const from = Math.max(0, (await logSize(tenant)) - LATEST_RECORDS);
  for await (const record of readRecords(tenant, { types: [...DECISIONS, 'tool.pinned'], from })) {
    if (!isDecision(record)) {
      tools.delete(record.tool);
      continue;
    }
    const { tool, decisionId, time, reasonCodes, items = [] } = record;
    const isRefused = reasonCodes.includes('TOOL_CHANGED');
    const asks = items.some(({ effects }) => effects?.some(({ traits }) => traits?.includes('unaccepted')));
    if (isRefused || asks) tools.set(tool, { tool, decisionId, time, isRefused });
    else if (isDecided(record)) tools.delete(tool);
  }
  return [...tools.values()].slice(0, MAX_FINDINGS);
}
