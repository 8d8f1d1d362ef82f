/** The nine steps of a recorded call, in words. */
import { type DecisionEntry, resourcesOf, type TransitionEntry } from '../../core/records/record.ts';
import { STEPS, stepOf } from '../../core/steps.ts';
import type { ReasonCode } from '../../util/errors.ts';
import { totalsOf } from '../../util/money.ts';
import type { StepReport } from './contract.ts';
import { meaningsOf } from './meanings.ts';

const NAMES = [
  'Validate',
  'Identify',
  'Resolve',
  'Look up facts',
  'Decide',
  'Reserve',
  'Compare',
  'Dispatch',
  'Settle',
];

type Progress = readonly [state: StepReport['state'], detail: string];

/** What has become of the approval that a decision names, where that changes what its steps say. */
export type ApprovalUse = 'pending' | 'standing' | undefined;

const CAUSES: Record<string, string> = {
  error_reply: 'The tool answered with an error',
  unclear_reply: 'The reply did not say what became of it',
  timeout: 'The tool did not answer in time',
  cancelled: 'The caller cancelled after the call had left',
  lost: 'The connection to the tool was lost',
  crash: 'The process that sent the call ended',
};

const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;

const numberOf = (code: ReasonCode): number => STEPS.indexOf(stepOf(code)) + 1;

function facts({ items, factsMissing }: DecisionEntry): Progress {
  if (!items) return ['skipped', 'The record does not say.'];
  const names = new Set(items.flatMap(({ facts = {} }) => Object.keys(facts)));
  if (names.size > 0) return ['passed', `Looked up: ${[...names].join(', ')}.`];
  return ['skipped', factsMissing ? 'No facts were looked up for this call.' : 'The tool declares no facts.'];
}

function decided({ rules = [], decided, observed }: DecisionEntry): Progress {
  const matched = rules.length > 0 ? `Rules that matched: ${rules.join(', ')}.` : 'No rule matched.';
  if (observed) return ['passed', `Observe mode let it through. ${matched}`];
  const asks = decided?.effect === 'approval_required';
  return ['passed', `The grant covers it${asks ? ', subject to approval' : ''}. ${matched}`];
}

function reserved({ type, effect, items = [], approvalId, refunds }: DecisionEntry, approval: ApprovalUse): Progress {
  if (type === 'evaluation' || effect !== 'allow') return ['skipped', 'Nothing was reserved.'];
  const money = totalsOf(items).map(({ amount, currency }) => `${amount} ${currency}`);
  const held =
    money.length > 0
      ? `${refunds ? 'Set aside for a refund:' : 'Held'} ${money.join(' and ')}.`
      : 'Counted against the limits of the chain.';
  const which = approval === 'standing' ? 'standing approval' : 'approval';
  return ['passed', approvalId ? `${held} The ${which} ${approvalId} covers it.` : held];
}

function dispatched(transitions: readonly TransitionEntry[]): Progress {
  const unsent = transitions.find(({ cause }) => cause === 'never_left');
  if (unsent) return ['stopped', `The call never left. ${meaningsOf(unsent.reasonCodes)}`.trim()];
  if (transitions.some(({ state }) => state === 'dispatched')) return ['passed', 'The call was sent to the tool.'];
  return ['waiting', 'The call is reserved, and has not left yet.'];
}

function settled({ state, cause = '', by, source, only }: TransitionEntry): Progress {
  if (only && cause === 'no_effect')
    return ['stopped', `${by} said that item ${only.join(', ')} had no effect. The others stand.`];
  if (only) return ['stopped', 'It was spent, and then some of its items were reversed. The others stand.'];
  if (state === 'pending')
    return ['waiting', 'Its provider has it as pending, so it is on hold until that settles it.'];
  if (state === 'reversed')
    return [
      'stopped',
      `It was spent, and then ${by ?? 'its provider'} said that it had failed. Its money and its key are free again.`,
    ];
  const what = CAUSES[cause] ?? 'The call did not succeed';
  if (state === 'unknown')
    return ['waiting', `${what}, so it is on hold until an operator says whether it took effect.`];
  if (state === 'ended') return ['passed', `${what}. There was nothing to hold.`];
  if (state !== 'committed' && state !== 'released') return ['waiting', 'The tool has not answered yet.'];
  const effect = state === 'committed' ? 'took effect' : 'had no effect';
  if (cause === 'reconciled' && by) return ['passed', `${by} found that it ${effect}.`];
  if (source) return ['passed', `Its provider reported that it ${effect}.`];
  return ['passed', state === 'committed' ? 'The tool succeeded.' : 'The tool refused it, and it had no effect.'];
}

function delivery({ type }: DecisionEntry, transitions: readonly TransitionEntry[]): [Progress, Progress | undefined] {
  const question: Progress = ['skipped', 'This was a question about a call, so nothing was to run.'];
  if (type === 'evaluation') return [question, question];
  const [dispatch, last] = [dispatched(transitions), transitions.at(-1)];
  return [dispatch, last && dispatch[0] === 'passed' ? settled(last) : undefined];
}

export function stepsOf(
  record: DecisionEntry,
  transitions: readonly TransitionEntry[],
  approval: ApprovalUse,
): StepReport[] {
  const { items = [], chain = [], actor, principal } = record;
  const batch = items.length > 1 ? `${items.length} items and ` : '';
  const touched = items.length > 0 ? ` It has ${batch}${counted(resourcesOf(items).length, 'resource')}.` : '';
  const progress: (Progress | undefined)[] = [
    ['passed', `The arguments fit the declaration of ${record.tool}.${touched}`],
    ['passed', actor ? `The caller is ${actor}.` : 'The caller named no actor.'],
    ['passed', `The authority comes from ${principal}, through ${chain.join(' → ')}.`],
    facts(record),
    decided(record),
    reserved(record, approval),
    ['passed', 'The call is exactly what was decided.'],
    ...delivery(record, transitions),
  ];

  // The ledger's reason can outrank the policy's, and then the call failed both steps.
  const refusals = [record.decided?.effect === 'deny' ? record.decided.reasonCodes : [], record.reasonCodes];
  for (const codes of record.effect === 'allow' ? [] : (refusals as (readonly ReasonCode[])[])) {
    if (codes[0])
      progress[numberOf(codes[0]) - 1] = [approval === 'pending' ? 'waiting' : 'stopped', meaningsOf(codes)];
  }
  const [first] = record.reasonCodes;
  if (first && record.effect !== 'allow') progress.length = numberOf(first);

  return NAMES.map((name, index) => {
    const [state, detail] = progress[index] ?? ['not_reached', ''];
    return { step: index + 1, name, state, detail };
  });
}
