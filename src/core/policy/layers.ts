/** A tenant's policy under the platform's. Each judges a call by itself, so neither can make an exception to the other. */
import { getOrInsert } from '../../util/cache.ts';
import { objectSource } from '../../util/document.ts';
import { canonical, digestOfText } from '../../util/json.ts';
import { compilePolicy, type Policy, type RuleSet } from './compile.ts';

interface Written {
  readonly default: Policy['default'];
  readonly rules: readonly { readonly name: string }[];
}

/** Compiles what the store keeps as a policy's `text`. */
export function policyOfText(text: string, label = 'policy'): Policy {
  const written = JSON.parse(text);
  return written?.layers ? layered(written.layers, label) : compilePolicy(objectSource(written, label));
}

/** The platform's rules reach the tenant's own `services` too. Its default does not, since it could not name them. */
export function under(platform: Policy, tenant: Policy, services: readonly string[]): Policy {
  const [outer, inner]: [Written, Written] = [JSON.parse(platform.text), JSON.parse(tenant.text)];
  const opening = { name: "the tenant's own services", effect: 'allow', tools: services.map((name) => `${name}/*`) };
  // Evidence and sums know a rule by its name.
  const names = new Set<string>();
  const apart = (rule: { name: string }): object => {
    if (names.has(rule.name)) return apart({ ...rule, name: `${rule.name} (tenant)` });
    names.add(rule.name);
    return rule;
  };
  const isOpened = outer.default === 'deny' && services.length > 0;
  return layered([
    { ...outer, rules: [...outer.rules, ...(isOpened ? [opening] : [])].map(apart) },
    { ...inner, rules: inner.rules.map(apart) },
  ]);
}

function layered(written: readonly object[], label = 'policy'): Policy {
  const layers = written.map((each) => compilePolicy(objectSource(each, label)));
  const text = canonical({ layers: layers.map((layer) => JSON.parse(layer.text)) });
  // A layer gives the same set whenever it is asked the same.
  const joined = new WeakMap<RuleSet, RuleSet>();
  return {
    digest: digestOfText(text),
    text,
    default: layers.some((layer) => layer.default === 'deny') ? 'deny' : 'allow',
    rules: layers.flatMap(({ rules }) => rules),
    layers,
    rulesFor(tool, verbs) {
      const sets = layers.map((layer) => layer.rulesFor(tool, verbs));
      return getOrInsert(joined, sets[0] as RuleSet, () => ({
        rules: sets.flatMap(({ rules }) => rules),
        partial: sets.flatMap(({ partial }) => partial),
        readsSeen: sets.some(({ readsSeen }) => readsSeen),
        looksBack: sets.some(({ looksBack }) => looksBack),
        argumentsRead: sets.flatMap(({ argumentsRead }) => argumentsRead),
        claimsRead: sets.flatMap(({ claimsRead }) => claimsRead),
      }));
    },
  };
}
