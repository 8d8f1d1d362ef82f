/** The exceptions for one request, as text for a person to paste, and tried before they are shown. It changes nothing. */
import { dirname, relative } from 'node:path';
import type { Policy } from '../../core/policy/compile.ts';
import { decide } from '../../core/policy/decide.ts';
import { policyOfText } from '../../core/policy/layers.ts';
import type { DecisionEntry } from '../../core/records/record.ts';
import type { Config } from '../../deployment/config/checked.ts';
import { loadPolicy } from '../../deployment/policy.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { readRecords, STATEMENTS } from '../../evidence/log.ts';
import { Replayer } from '../../evidence/replay.ts';
import { textSource } from '../../util/document.ts';
import { readContent } from '../../util/files.ts';
import { stringify } from '../../util/json.ts';
import { visible } from '../../util/text.ts';
import { append, inline } from '../../util/yaml.ts';
import { exceptionsFor, type Suggestion } from './suggest.ts';

type Drafted = Suggestion['rule'];

export interface Insertion {
  readonly yaml: string;
  /** From the configuration's folder. Absent if the policy has no file here. */
  readonly file?: string;
  /** Absent if the list is written in brackets, between which the text then goes. */
  readonly afterLine?: number;
}

export interface Draft<Other> extends Insertion {
  readonly rules: readonly Drafted[];
  /** Those of the other requests that still ask, and would pass too. */
  readonly lifted: readonly Other[];
}

const linesOf = (rules: readonly Drafted[]): string[] => rules.map((rule) => `- ${inline(rule)}`);

/** A tenant's own rules are the last layer, and the only one that it can change. */
function withRules(policy: Policy, rules: readonly Drafted[], folder: string): Policy {
  const text = ['default: allow', 'rules:', ...linesOf(rules)].join('\n');
  const added = loadPolicy(textSource(text, 'the draft', 'POLICY_BUNDLE_INVALID'), folder);
  const written = JSON.parse(policy.text);
  (written.layers?.at(-1) ?? written).rules.push(...JSON.parse(added.text).rules);
  return policyOfText(JSON.stringify(written));
}

/** What `procura policy suggest --write` would add to the file, and where. */
function insertionOf({ policy, tenantPolicy, file: own, folder }: Config, rules: readonly Drafted[]): Insertion {
  const [path, keys] = typeof policy === 'string' ? [policy, ['rules']] : [own?.path, ['policy', 'rules']];
  const text = path === undefined || tenantPolicy ? undefined : readContent(path);
  if (path === undefined || typeof text !== 'string') return { yaml: linesOf(rules).join('\n') };
  const split = (whole: string) => whole.replace(/\r?\n$/, '').split(/\r?\n/);
  const [before, after] = [split(text), split(append(path, text, keys, linesOf(rules)))];
  const afterLine = after.findIndex((line, index) => line !== before[index]);
  const added = after.splice(afterLine, after.length - before.length);
  const file = relative(folder, path);
  return after.join('\n') === before.join('\n')
    ? { file, afterLine, yaml: added.join('\n') }
    : { file, yaml: rules.map((rule) => visible(stringify(rule))).join(',\n') };
}

/** Or why there is none, in words that follow "because". */
export async function draftFor<Other extends DecisionEntry>(
  tenant: Tenant,
  policy: Policy,
  record: DecisionEntry,
  others: readonly Other[],
): Promise<Draft<Other> | { why: string }> {
  const { config } = tenant;
  const replayer = new Replayer();
  const grant = [...new Set([record, ...others].flatMap(({ chain = [] }) => chain))];
  for await (const statement of readRecords(tenant, { types: STATEMENTS, grant })) replayer.take(statement);
  const passes = (each: DecisionEntry, under: Policy) => {
    const rebuilt = replayer.rebuild(each, under);
    return 'call' in rebuilt && decide(rebuilt.input, rebuilt.call).decision.effect === 'allow';
  };

  const folder = typeof config.policy === 'string' ? dirname(config.policy) : config.folder;
  const found = exceptionsFor([{ record, answer: 'approved' }], replayer, { config, policy, folder });
  const [objection] = found.passedOver;
  if (objection) return { why: objection.why };
  const rules = found.suggestions.map(({ rule }) => rule);
  if (passes(record, policy)) return { why: 'no rule in force asks about it' };
  const drafted = rules.length > 0 && withRules(policy, rules, folder);
  if (!drafted || !passes(record, drafted)) return { why: 'it would still ask with an exception' };
  const lifted = others.filter((each) => passes(each, drafted) && !passes(each, policy));
  return { rules, lifted, ...insertionOf(config, rules) };
}
