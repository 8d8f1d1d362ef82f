/** Who answered a request, and how. The log keeps each answer, where the row keeps each person's last and is pruned. */
import type { RecordedAssertion } from '../core/records/passkey.ts';
import type { ChangeEntry, EvidenceRecord } from '../core/records/record.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { stateAt } from '../ledger/approvals.ts';
import type { Approval, ApprovalState } from '../ledger/rows/approvals.ts';
import { formatInstant } from '../util/time.ts';
import { readRecords, readSeqs } from './log.ts';

export interface Said {
  by: string;
  at: string;
  said: 'approved' | 'rejected';
  note?: string | undefined;
  /** The name of the passkey that confirmed it. Empty if that is no longer known. */
  passkey?: string | undefined;
  via?: 'slack' | undefined;
}

export interface Answers {
  status: ApprovalState;
  /** Oldest first. */
  answers: Said[];
  /** Present if the approval was taken back. */
  revoked?: { by: string; at: string; reason?: string | undefined } | undefined;
}

/** The use of an approval has no record of its own, so one that ended without any of these was used. */
const STATES = {
  'approval.approved': 'used',
  'approval.rejected': 'rejected',
  'approval.expired': 'expired',
  'approval.cancelled': 'cancelled',
  'approval.revoked': 'cancelled',
} as const;

type Type = keyof typeof STATES;
type Event = EvidenceRecord &
  ChangeEntry &
  Pick<Said, 'by' | 'note' | 'via'> & {
    type: Type;
    reason?: string;
    passkey?: RecordedAssertion;
    passkeyName?: string;
  };

/** An approval that stands can have a million decisions, so the index alone picks among its records. */
async function eventsOf(tenant: Tenant, approvalId: string, from: number | undefined): Promise<Event[]> {
  const wanted = { approvalId, types: Object.keys(STATES) as Type[] };
  const events: EvidenceRecord[] = [];
  for await (const seqsOf of readSeqs(tenant, { from }, { wanted }))
    for (const seq of seqsOf('wanted'))
      for await (const record of readRecords(tenant, { from: seq, end: seq + 1 })) events.push(record);
  return (events as Event[]).filter((each) => each.approvalId === approvalId && Object.hasOwn(STATES, each.type));
}

function saidIn({ type, by, time: at, note, passkey, passkeyName, via }: Event): Said[] {
  const said = type === 'approval.approved' ? 'approved' : type === 'approval.rejected' && 'rejected';
  return said ? [{ by, at, said, note, passkey: passkeyName ?? (passkey && ''), via }] : [];
}

/** What a row still says. The last answer to a rejected request is the rejection, and the note is that of the last. */
export const saidOn = ({ answers, state, note }: Approval): Said[] =>
  answers.map(({ by, atMs, passkey }, index) => {
    const isLast = index === answers.length - 1;
    const said = isLast && state === 'rejected' ? 'rejected' : 'approved';
    return { by, at: formatInstant(atMs), said, note: isLast ? note : undefined, passkey: passkey && '' };
  });

/** Undefined if neither the row nor the log knows the request. It asks nobody's right to see it. */
export async function answersTo(tenant: Tenant, approvalId: string): Promise<Answers | undefined> {
  const row = await tenant.approval(approvalId);
  const events = row?.answers.length === 0 ? [] : await eventsOf(tenant, approvalId, row?.seq);
  const last = events.at(-1);
  const status = row ? stateAt(row, tenant.store.nowMs()) : last && STATES[last.type];
  if (!status) return undefined;
  const answers = events.flatMap(saidIn);
  return {
    status,
    // An archive may have taken some.
    answers: row && answers.length < row.answers.length ? saidOn(row) : answers,
    revoked: last?.type === 'approval.revoked' ? { by: last.by, at: last.time, reason: last.reason } : undefined,
  };
}
