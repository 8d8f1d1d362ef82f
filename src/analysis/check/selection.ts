import { contains, type Pattern, parsePattern } from '../../core/grants/resource.ts';
import { coversVerbs, type Policy, type Rule, toolSelectors } from '../../core/policy/compile.ts';
import type { Config } from '../../deployment/config/config.ts';
import { getOrInsert } from '../../util/cache.ts';
import { type GatewayRequest, gatewayRequests, type Target } from './target.ts';

/** What a rule's `tools` and `verbs` select. Rules with the same ones share it. */
export interface RuleScope {
  readonly targets: ReadonlySet<Target>;
  readonly gateway: readonly GatewayRequest[];
}

/** A rule, and the calls that it can apply to. */
export interface Selection {
  readonly rule: Rule;
  readonly scope: RuleScope;
  /** Those of its scope that can have its resources. */
  readonly targets: readonly Target[];
  readonly gateway: readonly GatewayRequest[];
  /** Those of its resources that are as simple as a grant's. */
  readonly patterns: readonly Pattern[];
}

export class Selector {
  readonly #all: readonly Target[];
  readonly #bySelector = new Map<string, Target[]>();
  readonly #requests: readonly GatewayRequest[];
  readonly #scopes = new Map<string, RuleScope>();
  /** The tools whose calls several rules may let through between them: by effects, or with an approval under `default: deny`. */
  readonly #shared: ReadonlySet<Target>;

  constructor(config: Config, targets: readonly Target[], policy: Policy) {
    const asks = ({ tool }: Target) =>
      policy.rulesFor(tool).rules.some(({ stated }) => stated.effect === 'approval_required');
    this.#shared = new Set(
      targets.filter((target) => hasOwnVerbs(target) || (policy.default === 'deny' && asks(target))),
    );
    this.#all = targets;
    this.#requests = gatewayRequests(config);
    for (const name of config.services.keys()) this.#bySelector.set(`${name}/*`, []);
    for (const { action } of this.#requests) this.#bySelector.set(action, []);
    for (const target of targets) {
      for (const selector of toolSelectors(target.tool.action))
        getOrInsert(this.#bySelector, selector, () => []).push(target);
    }
  }

  /** All that a rule may write in `tools`. */
  get names(): string[] {
    return [...this.#bySelector.keys()];
  }

  knows(selector: string): boolean {
    return this.#bySelector.has(selector);
  }

  select(rule: Rule): Selection {
    const scope = this.#scopeOf(rule);
    const { resources, commands } = rule.stated;
    const reachesGateway = ({ prompts }: GatewayRequest) =>
      !resources?.every(isMcp) || rule.globs?.some((glob) => glob.couldMatch(prompts));
    return {
      rule,
      scope,
      targets: [...scope.targets].filter(
        (target) => (!commands || takesCommand(target)) && canHaveResources(rule, target, this.#shared.has(target)),
      ),
      gateway: commands ? [] : scope.gateway.filter(reachesGateway),
      patterns: resources?.flatMap((text) => patternOf(text) ?? []) ?? [],
    };
  }

  #scopeOf({ stated }: Rule): RuleScope {
    const { tools, verbs, effect } = stated;
    const key = JSON.stringify([tools, verbs, effect === 'allow']);
    return getOrInsert(this.#scopes, key, () => {
      const named = tools?.flatMap((selector) => this.#bySelector.get(selector) ?? []) ?? this.#all;
      const isNamed = ({ action, isFromServer }: GatewayRequest) =>
        isFromServer ? tools?.includes(action) : !tools || toolSelectors(action).some((each) => tools.includes(each));
      const hasPart = (target: Target) =>
        this.#shared.has(target) && target.tool.verbs.some((verb) => verbs?.includes(verb));
      return {
        targets: new Set(named.filter((target) => coversVerbs(stated, target.tool.verbs) || hasPart(target))),
        gateway: this.#requests.filter((request) => isNamed(request) && coversVerbs(stated, [request.verb])),
      };
    });
  }
}

const hasOwnVerbs = ({ tool }: Target): boolean => tool.resources.some(({ verbs, finds }) => verbs ?? finds);

export const takesCommand = ({ tool }: Target): boolean => tool.resources.some(({ kind }) => kind === 'command');

const isMcp = (text: string): boolean => /^mcp:/i.test(text);

/** A glob as a grant's pattern, if it is that simple. */
export function patternOf(text: string): Pattern | undefined {
  if (/[?[{\\]/.test(text)) return undefined;
  try {
    return parsePattern(text);
  } catch {
    return undefined;
  }
}

/** Whether the rule's glob at `index` could match this resource of a tool. A URL can be anything but an `mcp:` name. */
export function couldProduce(
  { stated, globs }: Rule,
  index: number,
  { pattern }: Target['resources'][number],
): boolean {
  return pattern ? Boolean(globs?.[index]?.couldMatch(pattern)) : !isMcp(stated.resources?.[index] ?? '');
}

function canHaveResources(rule: Rule, { resources }: Target, isShared: boolean): boolean {
  const { globs, stated } = rule;
  if (!globs) return true;
  const couldMatch = (resource: Target['resources'][number]) =>
    globs.some((_, index) => couldProduce(rule, index, resource));
  if (stated.effect === 'allow' && !isShared && resources.some((each) => each.always && !couldMatch(each)))
    return false;
  return resources.some(couldMatch);
}

/** Whether the rule's resources are sure to match, whatever the arguments of a call. */
export function matchesEveryCall(
  { rule, patterns }: Pick<Selection, 'rule' | 'patterns'>,
  target: Target,
  needsAll = rule.stated.effect === 'allow',
): boolean {
  const { resources } = target;
  if (rule.excepted || (rule.stated.verbs && hasOwnVerbs(target))) return false;
  if (!rule.globs) return true;
  const isInside = ({ pattern = { parts: [], deep: true } }: Target['resources'][number]) =>
    patterns.some((outer) => contains(outer, pattern));
  return resources.every(isInside) || (!needsAll && resources.some((each) => each.always && isInside(each)));
}
