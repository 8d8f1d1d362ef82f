import { codesOf, prevailing, type Reason } from '../../util/errors.ts';
import { timestamp } from '../../util/time.ts';
import { unmetAssurance } from '../grants/assurance.ts';
import { type Alternative, aboveCeiling, alternativeFor } from '../grants/ceiling.ts';
import { outOfForce } from '../grants/chain.ts';
import { uncovered } from '../grants/covers.ts';
import { outOfScope } from '../grants/scope.ts';
import type { Effect } from '../request/resolver.ts';
import { applyRules, UNRULED } from './apply.ts';
import type { Rule } from './compile.ts';
import {
  type Circumstances,
  DECISION_TTL_MS,
  inputDigestOf,
  type RuntimeDecision,
  type RuntimeDecisionInput,
} from './contract.ts';
import {
  type ApprovalTerms,
  termsOfApprovers,
  termsOfChange,
  termsOfGrant,
  termsOfRule,
  termsOfService,
} from './terms.ts';

/** A decision, with what an operator needs to understand it. */
export interface Verdict {
  readonly decision: RuntimeDecision;
  /** Those that the decision reports. */
  readonly reasons: readonly Reason[];
  /** These, and those of every kind that they take precedence over. */
  readonly findings: readonly Reason[];
  /** The names of the rules that matched, or that ask because they do not read the currency. */
  readonly rules: readonly string[];
  readonly asks: readonly ApprovalTerms[];
  /** The effects that an approval rule matched. */
  readonly askedAbout: ReadonlySet<Effect>;
  /** What the service gets in place of an inspection that is above the ceiling. */
  readonly alternative: Alternative | undefined;
}

/** Step 5. Pure: the same input and circumstances give the same verdict, on any machine and at any later time. */
export function decide(input: RuntimeDecisionInput, call: Circumstances): Verdict {
  const { chain, request, policy } = call;
  const nowMs = Date.parse(input.context.now);
  const reasons = [...unauthorised(input.agent.id, call, nowMs), ...call.missing];
  // A grant that came into force after step 4 had passed it over has no facts, and no rule may run without them.
  if (reasons.length === 0 && request.tool.hasFacts && call.facts.length === 0) {
    reasons.push({ code: 'FACTS_UNAVAILABLE', detail: 'the facts were not looked up' });
  }
  if (!('rulesFor' in policy)) reasons.push(...policy);
  const { refusals, matched, doubted, askedAbout } =
    'rulesFor' in policy && reasons.length === 0 ? applyRules(input, call, policy) : UNRULED;
  reasons.push(...refusals);

  const rules = reasons.length > 0 || doubted.size === 0 ? [...matched] : [...new Set([...matched, ...doubted])];
  if (rules.length > 1) rules.sort((a, b) => a.index - b.index);
  const alternative = reasons.length > 0 ? undefined : alternativeFor(chain, request.tool.inspection);
  const asks = reasons.length > 0 ? [] : asksOf(rules, doubted, call);
  if (alternative === 'human_confirmation') asks.push(termsOfService(request.tool.service));
  const blind = doubted.size > 0 ? new Set([...doubted].map(({ stated }) => stated.name)) : undefined;
  for (const { rule, grant, service, change } of asks) {
    const ofRule = rule && blind?.has(rule) ? ', since it reads an amount and not its currency' : '';
    const why = change === undefined ? ofRule : ', since the tool is new or has changed';
    reasons.push({
      code: 'APPROVAL_REQUIRED',
      rule,
      grant,
      detail: `${rule ? `the rule "${rule}"` : (grant ?? service)} asks for approval${why}`,
    });
  }
  const effect = asks.length > 0 ? 'approval_required' : reasons.length > 0 ? 'deny' : 'allow';
  const first = prevailing(reasons);
  const decision: RuntimeDecision = {
    effect,
    reasonCodes: codesOf(first),
    inputDigest: inputDigestOf(input),
    policyDigest: 'rulesFor' in policy ? policy.digest : '',
    obligations: effect === 'deny' ? [] : obligationsOf(rules),
    expiresAt: timestamp(nowMs + DECISION_TTL_MS),
  };
  return {
    decision,
    reasons: first,
    findings: reasons,
    rules: rules.map(({ stated }) => stated.name),
    asks,
    askedAbout,
    alternative,
  };
}

function obligationsOf(rules: readonly Rule[]): string[] {
  if (!rules.some(({ stated }) => stated.obligations)) return [];
  return [...new Set(rules.flatMap(({ stated }) => stated.obligations ?? []))].sort();
}

/** Why the chain gives this agent no authority for this request. No rule is asked, because none can widen a grant. */
export function unauthorised(
  actor: string,
  { chain, blocks, request, purpose, authentication }: Omit<Circumstances, 'policy'>,
  nowMs: number,
): Reason[] {
  const reasons = outOfForce(chain.links, blocks, nowMs);
  const { id: grant, statement } = chain.leaf;
  if (actor !== statement.actor.id) {
    reasons.push({
      code: 'ACTOR_MISMATCH',
      grant,
      detail: `${grant} belongs to ${statement.actor.id}, not ${actor}`,
    });
  }
  reasons.push(...unmetAssurance(chain, authentication, nowMs, request.verbs));
  if (!request.tool.isFromServer) reasons.push(...outOfScope(authentication?.scope, request));
  // A grant that is gone or is someone else's says nothing about what it would have covered.
  if (reasons.length > 0 || request.tool.isFromServer) return reasons;
  const { inspection } = request.tool;
  const isAssured = !inspection || alternativeFor(chain, inspection) !== undefined;
  return isAssured
    ? uncovered(chain, request, purpose)
    : [...uncovered(chain, request, purpose), ...aboveCeiling(chain, inspection.requires)];
}

function asksOf(
  rules: readonly Rule[],
  doubted: ReadonlySet<Rule>,
  { chain: { links }, request }: Circumstances,
): ApprovalTerms[] {
  const asks = rules.filter((rule) => rule.stated.effect === 'approval_required' || doubted.has(rule)).map(termsOfRule);
  if (request.items.some(({ effects }) => effects.some(({ traits }) => traits?.includes('unaccepted'))))
    asks.push(termsOfChange(request.tool));
  for (const link of links) {
    const terms = link.statement.approval && termsOfGrant(link);
    if (terms) asks.push(terms);
  }
  if (asks.length === 0) return asks;
  for (const link of links) {
    const terms = !asks.some(({ grant }) => grant === link.id) && termsOfApprovers(link);
    if (terms) asks.push(terms);
  }
  return asks;
}
