/** What a file shows, once it has been verified. */
import {
  type ChangeEntry,
  type DecisionEntry,
  type EvidenceRecord,
  isDecision,
  type TransitionEntry,
} from '../core/records/record.ts';
import type { Header } from './file.ts';
import { isSelection, selectorsIn } from './format.ts';

type Copied = 'decisionId' | 'tool' | 'effect' | 'reasonCodes' | 'principal' | 'actor' | 'chain' | 'policyDigest';

/** What the records of a receipt say of their call. */
export interface CallSummary extends Record<Copied, unknown> {
  readonly time: string;
  readonly approvedBy: readonly string[];
  /** The last state of its reservation when the receipt was made. A refused call has none, and one item's reversal is none. */
  readonly outcome: TransitionEntry['state'] | undefined;
}

export function summaryOf(decisionId: string, records: readonly EvidenceRecord[]): CallSummary {
  const decision = records.find(isDecision) as DecisionEntry & EvidenceRecord;
  const { time, tool, effect, reasonCodes, principal, actor, chain, policyDigest } = decision;
  const approvals = records.filter(({ type }) => type === 'approval.approved') as ChangeEntry[];
  const approvedBy = approvals.map(({ by }) => by as string);
  const outcome = records.filter((record) => record.type === 'transition').findLast(({ only }) => !only)?.state;
  return { decisionId, time, tool, effect, reasonCodes, principal, actor, chain, policyDigest, approvedBy, outcome };
}

export function completenessOf({ checkpoint: { size }, receipt, part }: Header): string {
  if (receipt) return "That these are all the records of the call is only its signer's word.";
  if (!part) return 'It is complete: no record of the signed log is missing.';
  const { from, end, since, until, archived } = part;
  const range = `from record ${from} up to record ${end - 1}`;
  const period = [since && `since ${since}`, until && `until ${until}`].filter(Boolean).join(' ');
  const isOpenEnded = period && (from > 0 || end < size);
  return [
    isSelection(part)
      ? `It holds all that was exported, but cannot prove that it is complete: that ${selectorsIn(part).join(' with ')} has no other record is its signer's word.`
      : from < end
        ? `It is complete ${range}, of the ${size} in the signed log.`
        : `It holds none of the ${size} records in the signed log.`,
    isOpenEnded && `It cannot prove that no other record has a time ${period}.`,
    archived && `The records before record ${archived} had been archived.`,
  ]
    .filter(Boolean)
    .join(' ');
}
