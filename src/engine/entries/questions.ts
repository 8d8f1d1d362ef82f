/** Questions about a call. They take steps 1 to 6 as the call would, and reserve nothing. */

import type { RuntimeDecision } from '../../core/policy/contract.ts';
import type { Operation } from '../../ledger/books.ts';
import {
  type Assessment,
  assessProposal,
  effectOf,
  type Proposal,
  readsOf,
  recordEvaluation,
  reserve,
  type Stale,
} from '../../ledger/reserve.ts';
import type { ReasonCode, Status } from '../../util/errors.ts';
import type { Call } from '../call.ts';
import { CallContext } from '../context.ts';
import type { Engine } from '../engine.ts';
import type { Outcome } from '../outcome.ts';
import { assess, begin } from '../pipeline.ts';
import { refusalOf, refuseEarly } from '../refusal.ts';

/** What a caller is told when it asks about a call. */
export interface Evaluation {
  effect: RuntimeDecision['effect'];
  decisionId: string;
  /** What the call would be told, unless it would run. */
  status?: Status;
  message: string;
  reasonCodes?: ReasonCode[];
}

/** Records the answer. Its allow is advice and no permit. */
export async function evaluate(engine: Engine, call: Call): Promise<Evaluation> {
  const result = await begin(engine, call, 'evaluation', (ctx) =>
    assess(ctx, recordEvaluation).then(
      async (assessment) =>
        assessment.reasons.length > 0
          ? await refusalOf(ctx, assessment)
          : { status: 'allowed' as const, decisionId: ctx.decisionId },
      (error) => refuseEarly(ctx, error, 'evaluation'),
    ),
  );
  if (result.status !== 'allowed')
    return { effect: result.status === 'approval_required' ? result.status : 'deny', ...result };
  return {
    effect: 'allow',
    decisionId: result.decisionId,
    message: 'The call would be allowed now. Nothing was reserved.',
  };
}

export interface Asked {
  /** Present if the call waits for a person. */
  readonly pending?: Outcome<never>;
  /** The call would run, and on nobody's approval. */
  readonly isRoutine: boolean;
}

/** Step 6 for a call that must wait for a person. For any other call, it writes nothing. */
const requestIfNeeded = (proposal: Proposal): Operation<Stale | Assessment> => ({
  reads: readsOf(proposal),
  apply(books) {
    const assessed = assessProposal(books, proposal);
    const mustWait = !('stale' in assessed) && effectOf(assessed.reasons) === 'approval_required';
    return mustWait ? reserve(proposal).apply(books) : assessed;
  },
});

/**
 * Requests the approval that a call needs, for a framework that can pause only before it calls a tool.
 * It allows nothing and reserves nothing: the call is decided again when it is made.
 */
export async function ask(engine: Engine, call: Call): Promise<Asked> {
  const ctx = new CallContext(engine, call);
  // A fault is left for the call itself to report and record.
  const assessment = await assess(ctx, requestIfNeeded).catch(() => undefined);
  if (!assessment) return { isRoutine: false };
  const { reasons, approval } = assessment;
  if (effectOf(reasons) !== 'approval_required') return { isRoutine: reasons.length === 0 && !approval };
  return { isRoutine: false, pending: await refusalOf(ctx, assessment) };
}
