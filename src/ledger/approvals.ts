/** An approval's life, from its request until it is used, cancelled or expired. */
import type { GrantState } from '../core/grants/chain.ts';
import type { Segments } from '../core/grants/resource.ts';
import type { ChangeEntry } from '../core/records/record.ts';
import type { Reason } from '../util/errors.ts';
import { canonical } from '../util/json.ts';
import { DAY_MS, formatInstant } from '../util/time.ts';
import { type Books, byId, type Read } from './books.ts';
import type { Precedent } from './precedents.ts';
import {
  type Approval,
  type ApprovalRequest,
  type ApprovalState,
  type Backlog,
  type CancelCause,
  itemsOf,
} from './rows/approvals.ts';
import { weightOf } from './rows/calls.ts';
import { approvedKey, rejectionKey, requestKey, standingKey } from './rows/lookups.ts';
import { covers, longestStandingMs } from './standing.ts';

/** How long a closed approval can still be shown. Its evidence stays longer. */
const KEEP_CLOSED_MS = 30 * DAY_MS;

/** A call that needs approval. `id` is that of the approval which it opens, if none answers for it yet. */
export interface Asking {
  readonly id: string;
  readonly request: ApprovalRequest;
  readonly resources: readonly Segments[];
  /** Under its root grant. */
  readonly maxPending: number;
}

/** A store of format 2 has its requests under their digests. */
const bothKeys = (keyOf: typeof requestKey, request: ApprovalRequest): string[] => [
  ...new Set([keyOf(request), keyOf({ ...request, call: undefined })]),
];

/** The second keys of the approvals that could answer for a request, or that it could supersede. */
const keysOf = (request: ApprovalRequest): string[] => [
  rejectionKey(request),
  ...bothKeys(requestKey, request),
  ...bothKeys(approvedKey, request),
  ...(longestStandingMs(request) > 0 ? [standingKey(request)] : []),
];

export const approvalReads = ({ request }: Asking): Read[] => [
  ...keysOf(request).map((key): Read => ({ table: 'approvals', by: 'lookup', key })),
  backlogOf(request),
];

const openFor = (books: Books, request: ApprovalRequest): Approval[] =>
  keysOf(request).flatMap((key) => books.find('approvals', key));

/**
 * Whether a grant of its chain was stopped since it was requested. That one write cancels any number of
 * approvals, and their own rows follow later. So whoever reads an open approval must ask this.
 */
export const isVoid = ({ closed, state, chain, seq }: Approval, stateOf: (id: string) => GrantState | undefined) =>
  !closed && state !== 'rejected' && chain.some((id) => seq < (stateOf(id)?.approvalsFromSeq ?? 0));

/** The operation must have read the states of its chain. */
export const isVoidIn = (books: Books, approval: Approval): boolean =>
  isVoid(approval, (id) => books.get('standings', id));

export const stateAt = ({ state, expiresAtMs }: Approval, nowMs: number): ApprovalState =>
  (state === 'pending' || state === 'approved') && nowMs >= expiresAtMs ? 'expired' : state;

export const stateIn = (books: Books, approval: Approval): ApprovalState =>
  isVoidIn(books, approval) ? 'cancelled' : stateAt(approval, books.nowMs);

export const precedentsIn = ({ precedents = '[]' }: ApprovalRequest): Precedent[] => JSON.parse(precedents);

/** Whether its approver is shown each earlier call and rejection that the request has now. */
function showsAll(approval: Approval, request: ApprovalRequest): boolean {
  const idsOf = (each: ApprovalRequest) =>
    precedentsIn(each).map(({ item, kind, decisionId }) => `${item} ${kind} ${decisionId}`);
  const shown = new Set(idsOf(approval));
  return idsOf(request).every((id) => shown.has(id));
}

const factsOf = (request: ApprovalRequest): string => canonical(itemsOf(request).map(({ facts = {} }) => facts));
const termsOf = ({ asks }: ApprovalRequest): string => canonical(asks.map(({ digest }) => digest).sort());

/** Why an approval would not answer for another request of the same call. */
export function causeOf(approval: Approval, request: ApprovalRequest): CancelCause | undefined {
  if (factsOf(approval) !== factsOf(request)) return 'facts';
  if (termsOf(approval) !== termsOf(request)) return 'terms';
  return showsAll(approval, request) ? undefined : 'repeat';
}

/** The approval that answers for a call now. An answer to that very request comes before one that stands. */
export function approvalFor(books: Books, { request, resources }: Asking): Approval | undefined {
  const open = openFor(books, request).filter((each) => books.nowMs < each.expiresAtMs && !isVoidIn(books, each));
  const own = open.filter((each) => !each.standing && each.digest === request.digest && showsAll(each, request));
  return (
    open.find(({ state }) => state === 'rejected') ??
    own.find(({ state }) => state === 'approved') ??
    open.find((each) => covers(each, request, resources)) ??
    own[0]
  );
}

/** Rules may ask otherwise in another context or session, whose agent then waits for an answer of its own. */
const isRival = (approval: Approval, request: ApprovalRequest): boolean =>
  approval.digest === request.digest ||
  (approval.context === request.context && approval.run === request.run) ||
  causeOf(approval, request) === 'facts';

/** Counts one call against an approval. */
export function consumeApproval(books: Books, approval: Approval, { request }: Asking): void {
  const standing = approval.standing && { ...approval.standing, used: approval.standing.used + 1 };
  if (!standing || standing.used === standing.calls) close(books, { ...approval, standing }, 'used');
  else books.put('approvals', { ...approval, standing });
  // The call runs now, so nobody should be left with the question whether it may.
  for (const waiting of bothKeys(requestKey, request).flatMap((key) => books.find('approvals', key)))
    if (isRival(waiting, request)) cancel(books, waiting, { cause: 'ran' });
}

/** The call that used an approval never left, so its approver's answer still holds. */
export function giveBack(books: Books, id: string, decisionId: string): void {
  const approval = books.get('approvals', id);
  if (!approval || (approval.state !== 'used' && approval.state !== 'approved')) return;
  const standing = approval.standing && { ...approval.standing, used: approval.standing.used - 1 };
  books.put('approvals', {
    ...approval,
    standing,
    state: 'approved',
    closed: undefined,
    dueAtMs: approval.expiresAtMs,
  });
  noteApproval(books, 'approval.restored', approval, { decisionId });
}

export function noteApproval(books: Books, type: ChangeEntry['type'], approval: Approval, details: object = {}): void {
  const { id: approvalId, tool, principal, actor, grant, chain, digest } = approval;
  books.record({ type, approvalId, tool, principal, actor, grant, chain, digest, ...details });
}

/** For a request that no approval answers. */
export function requestApproval(books: Books, request: ApprovalRequest, id: string, decisionId: string): Approval {
  let supersedes: string | undefined;
  // What has expired is closed first, so that a clock which steps back cannot bring it to life beside the new one.
  for (const old of openFor(books, request)) {
    if (books.nowMs >= old.expiresAtMs) lapse(books, old);
    else if (old.standing) continue;
    else if (isVoidIn(books, old)) cancel(books, old, { cause: 'grant' });
    else if (isRival(old, request)) {
      cancel(books, old, { cause: causeOf(old, request), supersededBy: id });
      supersedes = old.state === 'approved' ? old.id : (supersedes ?? old.supersedes);
    }
  }
  const expiresAtMs = books.nowMs + Math.min(...request.asks.map(({ ttlMs }) => ttlMs));
  const approval: Approval = {
    ...request,
    id,
    decisionId,
    state: 'pending',
    seq: books.nextSeq,
    createdAtMs: books.nowMs,
    expiresAtMs,
    dueAtMs: expiresAtMs,
    answers: [],
    supersedes,
  };
  books.put('approvals', approval);
  joinBacklog(books, approval);
  const repeats = [...new Set(precedentsIn(request).flatMap((each) => each.decisionId ?? []))];
  noteApproval(books, 'approval.requested', approval, {
    expiresAt: formatInstant(expiresAtMs),
    mayRepeat: repeats.length > 0 ? repeats.slice(0, 100) : undefined,
  });
  return approval;
}

export function close(books: Books, approval: Approval, state: ApprovalState): void {
  if (approval.state === 'pending') leaveBacklog(books, approval);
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
  if (approval.state !== 'rejected') noteApproval(books, 'approval.expired', approval);
}

export function cancel(books: Books, approval: Approval, why: Pick<Approval, 'cause' | 'supersededBy'> = {}): void {
  close(books, { ...approval, ...why }, 'cancelled');
  noteApproval(books, 'approval.cancelled', approval, why);
}

const idOf = ({ chain }: ApprovalRequest): string => `backlog ${chain[0]}`;

// What the agents under one root grant have waiting for people. Without a bound, one could fill the store and the inbox.

/** An operation that opens or ends a pending approval reads one of these. */
export const backlogOf = (request: ApprovalRequest): Read => byId('marks', idOf(request));

const waitingUnder = (books: Books, request: ApprovalRequest): number =>
  (books.get('marks', idOf(request)) as Backlog | undefined)?.waiting ?? 0;

export const weightOfRequest = ({ args, items, sealedArgs, precedents }: ApprovalRequest): number =>
  weightOf(args, items, sealedArgs, precedents);

export function joinBacklog(books: Books, request: ApprovalRequest): void {
  books.put('marks', { id: idOf(request), waiting: waitingUnder(books, request) + weightOfRequest(request) });
}

export function leaveBacklog(books: Books, request: ApprovalRequest): void {
  const waiting = waitingUnder(books, request) - weightOfRequest(request);
  if (waiting > 0) books.put('marks', { id: idOf(request), waiting });
  else books.remove('marks', idOf(request));
}

/** Why one more cannot wait. The first always can, however large it is. */
export function overflow(books: Books, request: ApprovalRequest, maxPending: number): Reason[] {
  const waiting = waitingUnder(books, request);
  if (waiting === 0 || waiting + weightOfRequest(request) <= maxPending) return [];
  const grant = request.chain[0] as string;
  const detail = `the approvals that are pending under ${grant} leave no room for this one (limits.pending_approvals)`;
  return [{ code: 'APPROVAL_LIMIT_EXCEEDED', grant, detail }];
}
