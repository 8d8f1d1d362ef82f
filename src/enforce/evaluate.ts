import { randomUUID } from 'node:crypto';
import type { ReasonCode, Status } from '../base/codes.ts';
import { weigh } from '../ledger/reserve.ts';
import type { RuntimeDecision } from '../policy/contract.ts';
import type { Call } from './call.ts';
import { admit, type Passage } from './enforce.ts';
import { type Outcome, refused } from './outcome.ts';
import { refuseEarly } from './refuse.ts';
import type { Runtime } from './runtime.ts';

/** What a caller is told when it asks about a call. */
export interface Evaluation {
  effect: RuntimeDecision['effect'];
  decisionId: string;
  /** What the call would be told, unless it would run. */
  status?: Status;
  message: string;
  reasonCodes?: ReasonCode[];
}

const fromRefusal = (outcome: Outcome): Evaluation => ({
  effect: outcome.status === 'approval_required' ? 'approval_required' : 'deny',
  ...outcome,
});

/** Takes a call through steps 1 to 7 and records the answer. It reserves nothing, so its allow is advice and no permit. */
export async function evaluate(runtime: Runtime, call: Call): Promise<Evaluation> {
  const decisionId = randomUUID();
  const lap = runtime.startStopwatch?.({ kind: 'evaluation', decisionId, tool: call.tool?.action });
  const evaluation = await answer({ runtime, call, decisionId, lap });
  lap?.stop?.(evaluation.status ?? 'allowed');
  return evaluation;
}

async function answer(passage: Passage): Promise<Evaluation> {
  const { runtime, call, decisionId, lap } = passage;
  try {
    const { reasons } = (await admit(passage, weigh)).assessment;
    if (reasons.length > 0) return fromRefusal(refused(decisionId, reasons, runtime.config.explain));
    return { effect: 'allow', decisionId, message: 'The call would be allowed now. Nothing was reserved.' };
  } catch (error) {
    return fromRefusal(await refuseEarly(runtime, call, decisionId, error, lap, 'evaluation'));
  }
}
