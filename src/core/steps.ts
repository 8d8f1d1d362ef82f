import { CATALOGUE, type ReasonCode } from '../util/errors.ts';

/** The steps of a call, in the order in which `engine/pipeline.ts` runs them. */
export const STEPS = [
  'validate',
  'identify',
  'resolve',
  'facts',
  'decide',
  'reserve',
  'compare',
  'dispatch',
  'settle',
] as const;

export type Step = (typeof STEPS)[number];

/** The step that a reason is about, as `explain` and the console show it. Steps 5 and 6 find most of them. */
export function stepOf(code: ReasonCode): Step {
  if (code in CATALOGUE.request || code === 'SERVICE_UNAVAILABLE' || code === 'SERVER_OVERLOADED') return 'validate';
  if (code === 'ACTOR_MISMATCH') return 'identify';
  if (code in CATALOGUE.authority || code === 'INSPECTION_CEILING_EXCEEDED') return 'resolve';
  if (code === 'FACTS_UNAVAILABLE' || code === 'FACT_NOT_FOUND') return 'facts';
  if (code === 'HINT_UNAVAILABLE') return 'decide';
  if (code.startsWith('POLICY_') || code.startsWith('DECISION_POINT_') || code === 'APPROVAL_REQUIRED') return 'decide';
  return code in CATALOGUE.enforcement ? 'compare' : 'reserve';
}
