import type { Reason } from '../base/codes.ts';
import { refusal } from '../base/errors.ts';
import { parseJson } from '../base/json.ts';
import { DAY_MS, formatInstant } from '../base/time.ts';
import type { ChangeEntry } from '../evidence/record.ts';
import { withBareUrls } from '../evidence/urls.ts';
import type { ApprovalTerms } from '../policy/terms.ts';
import { type Books, byId, type Operation } from './books.ts';
import type { Approval, ApprovalRequest, ApprovalState } from './rows.ts';

/** How long a closed approval can still be shown. Its evidence stays for good. */
const KEEP_CLOSED_MS = 30 * DAY_MS;

/** The approval that answers for a request now, if there is one. */
export const standingAnswer = (books: Books, digest: string): Approval | undefined =>
  books.filter('approvals', (row) => row.digest === digest && !row.closed && books.nowMs < row.expiresAtMs)[0];

export const stateAt = ({ state, expiresAtMs }: Approval, nowMs: number): ApprovalState =>
  (state === 'pending' || state === 'approved') && nowMs >= expiresAtMs ? 'expired' : state;

function note(books: Books, type: ChangeEntry['type'], approval: Approval, details: object = {}): void {
  const { id: approvalId, tool, principal, actor, grant, chain, digest } = approval;
  books.record({ type, approvalId, tool, principal, actor, grant, chain, digest, ...details });
}

export function requestApproval(books: Books, request: ApprovalRequest, id: string, decisionId: string): Approval {
  // One that has expired is closed first, so that a clock which steps back cannot bring it to life beside the new one.
  for (const old of books.filter('approvals', (row) => row.digest === request.digest && !row.closed)) lapse(books, old);
  const expiresAtMs = books.nowMs + Math.min(...request.asks.map(({ ttlMs }) => ttlMs));
  const approval: Approval = {
    ...request,
    id,
    decisionId,
    state: 'pending',
    createdAtMs: books.nowMs,
    expiresAtMs,
    dueAtMs: expiresAtMs,
    answers: [],
  };
  books.put('approvals', approval);
  note(books, 'approval.requested', approval, { expiresAt: formatInstant(expiresAtMs) });
  return approval;
}

export function close(books: Books, approval: Approval, state: ApprovalState): void {
  books.put('approvals', {
    ...approval,
    state,
    closed: true,
    sealedArgs: undefined,
    dueAtMs: books.nowMs + KEEP_CLOSED_MS,
  });
}

export function lapse(books: Books, approval: Approval): void {
  close(books, approval, stateAt(approval, Infinity));
  if (approval.state !== 'rejected') note(books, 'approval.expired', approval);
}

/** Ends every unused approval under a grant, and returns their ids. The operation must have read the open ones. */
export function cancelUnder(books: Books, grant: string): string[] {
  const reached = books.filter(
    'approvals',
    (row) => !row.closed && row.state !== 'rejected' && row.chain.includes(grant),
  );
  for (const approval of reached) {
    close(books, approval, 'cancelled');
    note(books, 'approval.cancelled', approval);
  }
  return reached.map(({ id }) => id);
}

export interface Answer {
  readonly by: string;
  /** A host vouches that `by` is this person. The CLI only knows an account name, which an agent may share. */
  readonly verified: boolean;
  readonly note?: string | undefined;
  /** The digest that the approver was shown. */
  readonly digest?: string | undefined;
}

type Answerer = Pick<Answer, 'by' | 'verified'>;

function counts(terms: ApprovalTerms, { by, verified }: Answerer, { principal }: Approval): boolean {
  if (terms.passkey || (!verified && (terms.approvers || terms.quorum > 1))) return false;
  // An account name cannot show that it is not the principal's.
  if (terms.excludePrincipal && (by === principal || !verified)) return false;
  return !terms.approvers || terms.approvers.includes(by);
}

/** An actor of the chain that asks, or any other agent under its root: a sub-agent answers for whoever made it. */
function isActor(books: Books, { actors, chain }: Approval, by: string): boolean {
  const held = books.filter(
    'grants',
    ({ path, statement: { actor } }) => path[0] === chain[0] && actor.id === by && actor.type !== 'human',
  );
  return actors.includes(by) || held.length > 0;
}

function objection(books: Books, approval: Approval, given: Answer): Reason | undefined {
  if (isActor(books, approval, given.by)) {
    return {
      code: 'AUTHORITY_LAUNDERING',
      detail: `${given.by} is an actor under ${approval.chain[0]}, so its answer does not count`,
    };
  }
  if (given.digest !== undefined && given.digest !== approval.digest) {
    return { code: 'DIGEST_MISMATCH', detail: 'the answer is for another request than this approval holds' };
  }
  const fits = (terms: ApprovalTerms) => counts(terms, given, approval);
  if (given.verified ? approval.asks.some(fits) : approval.asks.every(fits)) return undefined;
  const detail = given.verified
    ? `${given.by} is not an approver whom this request can count`
    : 'this request needs a named approver, a quorum or a passkey, which an account name cannot stand for';
  return { code: 'APPROVER_NOT_ALLOWED', detail };
}

/** Records a person's answer. An answer that does not count is evidence too, so it is returned and not thrown. */
export function answer(
  { id, chain }: Approval,
  verdict: 'approved' | 'rejected',
  given: Answer,
): Operation<Approval | Reason> {
  return {
    reads: [byId('approvals', id), { table: 'grants', by: 'lookup', key: chain[0] as string }],
    apply(books) {
      const approval = books.get('approvals', id);
      if (!approval) throw refusal('APPROVAL_NOT_FOUND', `there is no approval ${id}`);
      const state = stateAt(approval, books.nowMs);
      if (state !== 'pending' && !(state === 'approved' && verdict === 'rejected')) {
        throw refusal('APPROVAL_NOT_PENDING', `the approval ${id} is ${state}`);
      }
      const { by, verified } = given;
      const reason = objection(books, approval, given);
      if (reason) {
        note(books, 'approval.refused', approval, { by, reasonCodes: [reason.code] });
        return reason;
      }
      const answers = [...approval.answers.filter((each) => each.by !== by), { by, verified, atMs: books.nowMs }];
      const isMet = (terms: ApprovalTerms) =>
        answers.filter((each) => counts(terms, each, approval)).length >= terms.quorum;
      const isFinal = verdict === 'rejected' || approval.asks.every(isMet);
      const answered: Approval = isFinal
        ? { ...approval, answers, state: verdict, note: given.note, sealedArgs: undefined }
        : { ...approval, answers };
      books.put('approvals', answered);
      const args = verdict === 'approved' ? withBareUrls(parseJson(approval.args, Infinity)) : undefined;
      note(books, `approval.${verdict}`, approval, { by, verified, final: isFinal, note: given.note, args });
      return answered;
    },
  };
}
