/** Holds a rule against the grants that could bring a call to it. */
import { existsSync } from 'node:fs';
import { isAbsolute, join, relative } from 'node:path';
import { type Pattern, parsePattern, splitUri } from '../../core/grants/resource.ts';
import type { Statement } from '../../core/grants/statement.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import type { Rule } from '../../core/policy/compile.ts';
import { amountless, currenciesOf } from '../../core/policy/currency.ts';
import { Glob } from '../../core/policy/glob.ts';
import { spellingsOf } from '../../deployment/policy.ts';
import { pathOfSegments } from '../../resolve/paths.ts';
import { getOrInsert } from '../../util/cache.ts';
import { error, type Finding, listed, type Place, warning } from './finding.ts';
import type { RuleScope, Selection } from './selection.ts';
import type { Target } from './target.ts';

export const canCall = ({ aars_actions, limits }: Statement, action: string, verbs: readonly Verb[]): boolean =>
  verbs.every((verb) => aars_actions.includes(verb)) && limits?.tools?.includes(action) !== false;

export class Granted {
  readonly #grants: readonly Statement[];
  /** Where the policy's relative paths start. */
  readonly #folder: string;
  readonly #patterns = new Map<RuleScope, ReadonlyMap<string, Pattern>>();
  readonly #currencies = new Map<Target, readonly string[] | undefined>();

  constructor(grants: readonly Statement[], folder: string) {
    this.#grants = grants;
    this.#folder = folder;
  }

  /** `written` are the rule's resources as its author wrote them. */
  *outside({ rule, scope }: Selection, written: readonly string[], at: Place): Generator<Finding> {
    const granted = this.#patternsOf(scope);
    const patterns = [...granted.values()];
    const verdicts = written.map((text) => this.#judge(rule, text, patterns));
    const isDead = verdicts.every((verdict) => verdict !== 'reached');
    for (const [index, text] of written.entries()) {
      if (verdicts[index] !== 'outside') continue;
      const meant = this.#meant(text, patterns);
      // Beside a pattern that works, one for a place that nobody has may be a precaution.
      const report = isDead || meant?.exists ? error : warning;
      const fix = meant
        ? `A path with a leading / starts at the root of the machine. For the one in the project, write ${meant.text}`
        : 'Correct it, or remove it: what no grant covers is refused anyway.';
      const what = `no granted resource is like ${text}. The grants have ${listed([...granted.keys()])}.`;
      yield report(at('resources', index), `${isDead ? 'can never match: ' : ''}${what} ${fix}`);
    }
  }

  /** A pattern is `ungranted` while nobody has anything of its kind, such as any file: its grant may be yet to come. */
  #judge({ stated }: Rule, text: string, granted: readonly Pattern[]): 'reached' | 'outside' | 'ungranted' {
    const spellings = spellingsOf(text, this.#folder);
    const restricts = stated.effect !== 'allow';
    const globs = spellings.map((each) => new Glob(each, restricts));
    // A rule that restricts also meets a call that carries off a folder above what it names.
    const widened = (pattern: Pattern) =>
      restricts && pattern.parts[0] === 'file:' ? { ...pattern, deep: true } : pattern;
    if (granted.some((pattern) => globs.some((glob) => glob.couldMatch(widened(pattern))))) return 'reached';
    const [scheme, host] = splitUri(spellings[0] ?? '') ?? [];
    if (scheme === undefined) return 'reached';
    const isOfKind = ({ parts }: Pattern) => parts[0] === scheme && (scheme !== 'mcp:' || parts[1] === host);
    return granted.some(isOfKind) ? 'outside' : 'ungranted';
  }

  /** An absolute path, read from a granted folder instead. */
  #meant(text: string, granted: readonly Pattern[]): { text: string; exists: boolean } | undefined {
    const path = text.replace(/^file:\/\//i, '');
    const folders = granted
      .filter(({ parts, deep }) => deep && parts[0] === 'file:' && !parts.includes(null))
      .map(({ parts }) => pathOfSegments(parts as string[]));
    if (!isAbsolute(path) || folders.length === 0) return undefined;
    const found = folders.find((folder) => existsSync(join(folder, path.split('/')[1] ?? '')));
    const meant = join(relative(this.#folder, found ?? (folders[0] as string)), `.${path}`);
    return { text: meant.startsWith('../') ? meant : `./${meant}`, exists: found !== undefined };
  }

  #patternsOf(scope: RuleScope): ReadonlyMap<string, Pattern> {
    return getOrInsert(this.#patterns, scope, () => {
      const calls = [
        ...Array.from(scope.targets, ({ tool }) => ({ action: tool.action, verbs: tool.requiredVerbs })),
        ...scope.gateway.map(({ action, verb }) => ({ action, verbs: [verb] })),
      ];
      const able = this.#grants.filter((grant) => calls.some(({ action, verbs }) => canCall(grant, action, verbs)));
      const texts = new Set(able.flatMap(({ resources }) => resources));
      return new Map(Array.from(texts, (text) => [text, parsePattern(text)]));
    });
  }

  *blindToCurrency({ rule, targets }: Selection, at: Place): Generator<Finding> {
    const target = targets.find((each) => this.#currenciesOf(each) && amountless(rule, each.tool));
    const currencies = target && this.#currenciesOf(target);
    if (!currencies) return;
    const thresholds = currencies.map((code) => `"${code}": N`).join(', ');
    yield warning(
      at(rule.when ? 'when' : 'unless'),
      `reads an amount and never its currency, while a grant can pay in ${listed(currencies)} with ${target.tool.action}, so it asks for approval whatever the amount. Give each currency its own threshold, as in money.total > {${thresholds}}[money.currency]`,
    );
  }

  /** Those of some grant that has several. */
  #currenciesOf(target: Target): readonly string[] | undefined {
    if (!this.#currencies.has(target)) {
      const { tool } = target;
      const able = this.#grants.filter((grant) => canCall(grant, tool.action, tool.verbs));
      const several = able.map((grant) => currenciesOf([grant], tool)).find(({ length }) => length > 1);
      this.#currencies.set(target, several);
    }
    return this.#currencies.get(target);
  }
}
