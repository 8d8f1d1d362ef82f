import { type Cause, causesOf } from '../core/policy/causes.ts';
import type { RuntimeDecision } from '../core/policy/contract.ts';
import { STEPS, type Step, stepOf } from '../core/steps.ts';
import { type Usage, usage } from '../ledger/accounts.ts';
import type { Operation } from '../ledger/books.ts';
import { type Assessment, assessProposal, effectOf, type Proposal, readsOf, type Stale } from '../ledger/reserve.ts';
import { StoreError } from '../store/store.ts';
import { codesOf, type Reason, type ReasonCode, type Status, statusOf } from '../util/errors.ts';
import { stringify } from '../util/json.ts';
import { toAmount } from '../util/money.ts';
import type { Call } from './call.ts';
import { CallContext } from './context.ts';
import type { Engine } from './engine.ts';
import { assess } from './pipeline.ts';
import { reasonsFor } from './refusal.ts';

/** What would happen to a call now, and why. It is for operators: it names rules, limits and budgets. */
export interface Explanation extends Partial<RuntimeDecision> {
  effect: RuntimeDecision['effect'];
  reasonCodes: ReasonCode[];
  /** What the caller would be told, unless the call would run. */
  status?: Status;
  /** Each with the link or the rule that decided. */
  reasons: Reason[];
  steps: { step: Step; result: 'passed' | 'refused' | 'not reached'; detail: string }[];
  /** Observe mode lets the call run. The rest says what enforcing would do. */
  waived?: true;
  /** The rules that matched. */
  rules: string[];
  /** The rules and grants that had a say, each with the items and values that met it. */
  causes: Cause[];
  /** For each grant of the chain, root first. */
  usage: Usage[];
}

type Look = Assessment & { usage: Usage[] };

/** Step 6 with nothing reserved or recorded. */
export const look = (proposal: Proposal): Operation<Look | Stale> => ({
  reads: readsOf(proposal),
  apply(books) {
    const assessed = assessProposal(books, proposal);
    if ('stale' in assessed) return assessed;
    return {
      ...assessed,
      usage: proposal.chain.links.map((link) => usage(link, books.need('accounts', link.account), books.nowMs)),
    };
  },
});

const EXPLAINED = STEPS.slice(0, 7);

/** Says how far a call would get before it leaves, and writes nothing. */
export async function explain(engine: Engine, call: Call): Promise<Explanation> {
  const ctx = new CallContext(engine, call);
  let assessment: Look | undefined;
  let reasons: readonly Reason[];
  try {
    assessment = await assess(ctx, look);
    reasons = assessment.waived ?? assessment.reasons;
  } catch (error) {
    if (error instanceof StoreError) throw error;
    reasons = reasonsFor(error);
  }
  const [first] = reasons;
  const stop = first ? STEPS.indexOf(stepOf(first.code)) : STEPS.length;
  const details = assessment && detailsOf(ctx, assessment);
  return {
    ...(assessment && ctx.verdict.decision),
    effect: effectOf(reasons),
    reasonCodes: codesOf(reasons),
    ...(assessment?.waived ? { waived: true } : first && { status: statusOf(first.code) }),
    reasons: [...reasons],
    steps: EXPLAINED.map((step, index) => {
      if (index < stop) return { step, result: 'passed', detail: details?.[step] ?? '' };
      if (index > stop) return { step, result: 'not reached', detail: '' };
      return { step, result: 'refused', detail: reasons.map(({ detail }) => detail).join('; ') };
    }),
    rules: assessment ? [...ctx.verdict.rules] : [],
    causes: assessment ? causesOf(ctx.input, ctx, { ...ctx.verdict.decision, rules: ctx.verdict.rules }) : [],
    usage: assessment?.usage ?? [],
  };
}

function detailsOf(ctx: CallContext, assessment: Look): Partial<Record<Step, string>> {
  const { request, chain, facts, input, verdict } = ctx;
  const money = request.money.map(toAmount).map(({ amount, currency }) => `, ${amount} ${currency}`);
  const { obligations } = verdict.decision;
  return {
    validate: `${request.verbs.join(' and ')} on ${input.request.resource}${money.join('')} (${input.context.riskClass})`,
    identify: `${input.agent.id} acts for ${input.principal.id}, in the tenant ${input.principal.tenantId}`,
    resolve: `covered by ${chain.leaf.path.join(' > ')}`,
    facts: facts.length === 0 ? 'none are declared' : stringify(facts.length === 1 ? facts[0] : facts),
    decide:
      verdict.rules.length > 0
        ? `matched ${verdict.rules.join(', ')}`
        : "no rule matched, so the policy's default applies",
    reserve: assessment.approval
      ? `would use the approval ${assessment.approval.id}`
      : 'no repeat, and within every limit',
    compare:
      obligations.length > 0 ? `obligations: ${obligations.join(', ')}` : 'the request is the one that was decided',
  };
}
