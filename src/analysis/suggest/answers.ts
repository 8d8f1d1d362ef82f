/** What people have answered, from the log. */
import type { DecisionEntry } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { readRecords, STATEMENTS } from '../../evidence/log.ts';
import type { Replayer } from '../../evidence/replay.ts';

export interface Answered {
  /** The decision that asked. */
  readonly record: DecisionEntry;
  /** `claimed` is a client's report that its own prompt got a yes. An approval that was revoked counts as `refused`. */
  readonly answer: 'approved' | 'claimed' | 'refused';
}

const TYPES = ['approval.approved', 'approval.rejected', 'approval.revoked', 'approval.cancelled'] as const;

/** A no counts however old it is. The replayer learns the grants on the way. */
export async function answersSince(tenant: Tenant, sinceMs: number, replayer: Replayer): Promise<Answered[]> {
  const answers = new Map<unknown, Answered['answer']>();
  for await (const { type, approvalId, time, final, ranAtClient } of readRecords(tenant, { types: TYPES })) {
    if (type === 'approval.rejected' || type === 'approval.revoked') answers.set(approvalId, 'refused');
    else if (Date.parse(time) < sinceMs || answers.has(approvalId)) continue;
    else if (final) answers.set(approvalId, 'approved');
    else if (ranAtClient) answers.set(approvalId, 'claimed');
  }
  const found: Answered[] = [];
  for await (const record of readRecords(tenant, { types: [...STATEMENTS, 'decision'] })) {
    replayer.take(record);
    const answer = record.type === 'decision' && answers.get(record.approvalId);
    if (!answer) continue;
    found.push({ record, answer });
    answers.delete(record.approvalId);
  }
  return found;
}
