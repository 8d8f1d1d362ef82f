/** Gathers what the log says of some calls. Each lookup goes through the index, and looks back no further than it must. */
import type { EvidenceRecord } from '../../core/records/record.ts';
import type { Query } from '../log.ts';
import type { CallHistory, Decided, Moved } from './rows.ts';

/** A log as it stood at one moment: a tenant's, or that of some exports. */
export interface Source {
  read(query: Query): AsyncIterable<EvidenceRecord> | Iterable<EvidenceRecord>;
  /** The calls that may still hold money. */
  openCalls(): Promise<string[]>;
  /** In words, what it lacks of the records from a time on. */
  lacks(sinceMs: number | undefined): Promise<string[]>;
}

export const isAllowed = (record: EvidenceRecord): record is Decided =>
  record.type === 'decision' && record.effect === 'allow';

/** Most of these calls have no record before `near`. One whose decision is gone is left out. */
export async function historiesOf(
  source: Pick<Source, 'read'>,
  ids: readonly string[],
  near: number,
): Promise<CallHistory[]> {
  const decisions = new Map<string, Decided>();
  const moves = new Map(ids.map((id) => [id, [] as Moved[]]));
  const take = (record: EvidenceRecord) => {
    if (record.type === 'transition') moves.get(record.decisionId)?.push(record);
    else if (isAllowed(record)) decisions.set(record.decisionId, record);
  };
  if (ids.length > 0) for await (const record of source.read({ decisionId: ids, from: near })) take(record);
  const earlier = ids.filter((id) => !decisions.has(id));
  if (earlier.length > 0)
    for await (const record of source.read({ decisionId: earlier, end: near, backwards: true })) {
      take(record);
      if (decisions.size === ids.length) break;
    }
  return Array.from(decisions, ([id, decision]) => ({
    decision,
    transitions: (moves.get(id) as Moved[]).sort((a, b) => a.seq - b.seq),
  }));
}

/** By the decision of the payment. */
export async function refundsOf(
  source: Pick<Source, 'read'>,
  calls: readonly CallHistory[],
): Promise<Map<string, CallHistory[]>> {
  const refunds = new Map(calls.map(({ decision }) => [decision.decisionId, [] as CallHistory[]]));
  const from = Math.min(...calls.map(({ decision }) => decision.seq));
  const ids: string[] = [];
  if (calls.length > 0)
    for await (const record of source.read({ refunds: [...refunds.keys()], effect: 'allow', from }))
      if (isAllowed(record)) ids.push(record.decisionId);
  for (const refund of await historiesOf(source, ids, from))
    refunds.get(refund.decision.refunds as string)?.push(refund);
  return refunds;
}

/** Who gave each of the approvals that these calls used. `known` saves reading again one that stands for many calls. */
export async function approversOf(source: Source, calls: readonly CallHistory[], known: ReadonlyMap<string, string[]>) {
  const approvers = new Map<string, string[]>();
  for (const { approvalId } of calls.map(({ decision }) => decision))
    if (approvalId) approvers.set(approvalId, known.get(approvalId) ?? []);
  const wanted = new Set([...approvers.keys()].filter((id) => !known.has(id)));
  if (wanted.size === 0) return approvers;
  const end = Math.max(...calls.map(({ decision }) => decision.seq));
  const types = ['approval.requested', 'approval.approved'] as const;
  for await (const record of source.read({ types, approvalId: [...wanted], end, backwards: true })) {
    const { approvalId, by } = record as EvidenceRecord & { approvalId: string; by: string };
    const names = approvers.get(approvalId) as string[];
    if (record.type === 'approval.requested') wanted.delete(approvalId);
    else if (!names.includes(by)) names.unshift(by);
    if (wanted.size === 0) break;
  }
  return approvers;
}
