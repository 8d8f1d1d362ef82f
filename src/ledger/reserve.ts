import { DECISION_TTL_MS, expiredDecision } from '../core/policy/contract.ts';
import type { Verdict } from '../core/policy/decide.ts';
import { abridge, BRIEF_BYTES } from '../core/records/abridge.ts';
import type { DecisionEntry } from '../core/records/record.ts';
import { codesOf, inItem, prevailing, type Reason } from '../util/errors.ts';
import { DAY_MS } from '../util/time.ts';
import { exceeded, post, postUses } from './accounts.ts';
import { noteSent } from './aliases.ts';
import { type Asking, approvalFor, approvalReads, consumeApproval, overflow, requestApproval } from './approvals.ts';
import { type Books, byId, type Operation, type Read } from './books.ts';
import { enter, intrusions, leaks, seenIn } from './contexts.ts';
import { type Authority, authorityChanged, authorityReads, keepExpired, whyUnusable } from './force.ts';
import { claimKeys, type Events, type FirstToken, keyIds } from './keys.ts';
import { PRUNING, pruningIn } from './log/pruning.ts';
import { isWaived } from './observe.ts';
import { noteRefund, unrefundable } from './payments.ts';
import { describePrecedents, type Precedent, precedentReads, precedentsOf } from './precedents.ts';
import type { Approval } from './rows/approvals.ts';
import type { Reservation, Ticket } from './rows/calls.ts';
import type { Sighting } from './rows/payments.ts';
import { keepOpen, tooManyHolds } from './settle.ts';
import { noteSightings, overpaid, postShares, tallyReads } from './tallies.ts';
import { transition } from './transition.ts';

const KEEP_NONCE_MS = 7 * DAY_MS;

/** A decided call, and everything that the decision took for granted. */
export interface Proposal extends Authority {
  readonly ticket: Ticket;
  readonly verdict: Verdict;
  readonly decidedAtMs: number;
  readonly context: {
    readonly id: string;
    /** As the host gave it. */
    readonly name: string | undefined;
    readonly windowMs: number;
    /** The memories that its actors share among principals. */
    readonly memories: readonly string[];
    /** The tool's own. */
    readonly labels: readonly string[];
    /** What the decision took `seen` to be, if a rule could read it. */
    readonly seen: readonly string[] | undefined;
  };
  readonly events: Events;
  readonly firstToken: FirstToken;
  /** The facts that a rule watches for changes. They are kept whether or not the call runs. */
  readonly sightings?: readonly Sighting[] | undefined;
  /** Its provider may report on it later. */
  readonly awaitsReports: boolean;
  /** It was decided in the knowledge that it may be a repeat, and so on fresh facts. */
  readonly mayRepeat: boolean;
  /** What a retry under its nonce must have, to be given its answer. */
  readonly retriedAs?: string | undefined;
  /** Present if the verdict asks for approval, or it may be a repeat. */
  readonly asking: Asking | undefined;
  /** Under its root grant. */
  readonly maxHolds: number;
  /** Observe mode: what it waives is recorded, and does not refuse. */
  readonly observe: boolean;
  /** What refuses it besides the verdict. */
  readonly objections: readonly Reason[];
  /** Nothing remains to wait for, so this commit can mark the call dispatched. */
  readonly leavesNow: boolean;
  /** What the record keeps so that the call can be decided again. */
  readonly inputs: Partial<DecisionEntry>;
  /** What a policy in shadow makes of the call. It goes into the record, and nowhere else. */
  readonly shadow?: ((seen: readonly string[]) => DecisionEntry['shadow']) | undefined;
}

/** Something that the decision relied on has changed, so it must be made again. Nothing was written. */
export interface Stale {
  readonly stale: 'authority' | 'seen' | 'time' | 'policy' | 'repeat' | 'erasure' | 'history';
  readonly seen?: readonly string[];
}

export interface Assessment {
  /** Empty if the call may run. */
  readonly reasons: readonly Reason[];
  readonly approval: Approval | undefined;
  /** Why a call that observe mode lets through would have been refused. */
  readonly waived?: readonly Reason[] | undefined;
  /** What a person would be asked, with the precedents that the books have. */
  readonly asking?: Asking | undefined;
  /** What `reserve` made for a call that may run. */
  readonly reservation?: Reservation | undefined;
}

const mayMissErased = ({ ticket, events }: Pick<Proposal, 'ticket' | 'events'>): boolean =>
  ticket.keys.length > 0 && !events.secrets;

export function readsOf({ ticket, context, events, asking, sightings }: Proposal): Read[] {
  const reads: Read[] = [...authorityReads(ticket), ...precedentReads(events)];
  for (const id of [context.id, ...context.memories]) reads.push(byId('contexts', id));
  for (const id of ticket.accounts) reads.push(byId('accounts', id));
  for (const id of keyIds(ticket.keys, events)) reads.push(byId('keys', id));
  if (mayMissErased({ ticket, events })) reads.push(PRUNING);
  if (ticket.nonce) reads.push(byId('nonces', ticket.nonce));
  if (ticket.shares || sightings) reads.push(...tallyReads(ticket.shares), ...tallyReads(sightings));
  if (ticket.refund) reads.push(byId('payments', ticket.refund.payment));
  if (asking) reads.push(...approvalReads(asking));
  return reads;
}

/** Holds a decision against the books as they are now, and changes nothing. */
export function assessProposal(books: Books, proposal: Proposal): Stale | Assessment {
  const { ticket, verdict, chain, context, observe } = proposal;
  if (authorityChanged(books, proposal)) return { stale: 'authority' };
  if (Math.abs(books.nowMs - proposal.decidedAtMs) >= DECISION_TTL_MS) return { stale: 'time' };
  if (mayMissErased(proposal) && pruningIn(books).hasErasedKeys) return { stale: 'erasure' };
  const contextRow = books.get('contexts', context.id);
  const intruding = intrusions(contextRow, chain, context.name);
  if (context.seen && intruding.length === 0) {
    const seen = seenIn(contextRow, context.windowMs, books.nowMs);
    if (seen.join('\n') !== context.seen.join('\n')) return { stale: 'seen', seen };
  }

  const reasons = [
    ...verdict.findings.filter((reason) => !isAboutApproval(reason)),
    // The decision may have waited, and it is the store's clock that counts.
    ...whyUnusable(books, ticket).filter(({ code }) => !verdict.findings.some((found) => found.code === code)),
    ...intruding,
    ...context.memories
      .flatMap((id) => leaks(books.get('contexts', id), chain, context.windowMs, books.nowMs))
      .slice(0, 1),
    ...repeats(books, ticket, proposal.events),
    ...overpaid(books, ticket.shares),
    ...unrefundable(books, ticket),
    ...exceeded(books, chain.links, ticket),
    ...tooManyHolds(books, ticket, proposal.maxHolds),
    ...proposal.objections,
  ];
  if (!(books.nowMs < ticket.expiresAtMs)) reasons.push(expiredDecision);

  const isRefused = reasons.some((reason) => !(observe && isWaived(reason)));
  const precedents = isRefused ? [] : precedentsOf(books, proposal.events);
  if (precedents.length > 0 && !proposal.mayRepeat) return { stale: 'repeat' };
  const asking = askingOf(proposal, precedents);
  const approval = asking && approvalFor(books, asking);
  // Observe mode waives what a rule asks, but it runs no repeat unasked.
  const waives = (reason: Reason) => observe && isWaived(reason) && !(precedents.length > 0 && isAboutApproval(reason));
  reasons.push(...unanswered(verdict, precedents, approval));
  if (asking && !approval && (!observe || precedents.length > 0))
    reasons.push(...overflow(books, asking.request, asking.maxPending));

  if (!reasons.some(waives)) return { reasons: prevailing(reasons), approval, asking };
  const firm = prevailing(reasons.filter((reason) => !waives(reason)));
  const waived = firm.length > 0 ? undefined : prevailing(reasons);
  return precedents.length > 0
    ? { reasons: firm, waived, approval, asking }
    : { reasons: firm, waived, approval: undefined };
}

const isAboutApproval = ({ code }: Reason): boolean => code === 'APPROVAL_REQUIRED' || code === 'APPROVAL_REJECTED';

function askingOf({ asking, verdict }: Proposal, precedents: readonly Precedent[]): Asking | undefined {
  if (!asking || precedents.length === 0) return verdict.asks.length > 0 ? asking : undefined;
  return { ...asking, request: { ...asking.request, precedents: JSON.stringify(precedents) } };
}

/** Why the call waits for a person, or was refused by one. */
function unanswered(verdict: Verdict, precedents: readonly Precedent[], approval: Approval | undefined): Reason[] {
  if (approval?.state === 'approved') return [];
  if (approval?.state === 'rejected')
    return [{ code: 'APPROVAL_REJECTED', detail: `${approval.answers.at(-1)?.by} rejected it` }];
  const asked = verdict.findings.filter(isAboutApproval);
  return precedents.length > 0
    ? [...asked, { code: 'APPROVAL_REQUIRED', detail: describePrecedents(precedents) }]
    : asked;
}

const MAX_ITEMS_NAMED = 10;

function repeats(books: Books, { nonce, keys }: Ticket, events: Events): Reason[] {
  const reasons: Reason[] = [];
  const used = nonce && books.get('nonces', nonce);
  if (used && books.nowMs < used.dueAtMs) {
    reasons.push({ code: 'REPLAY_DETECTED', detail: `its nonce was used by the decision ${used.decisionId}` });
  }
  const claims = keyIds(keys, events).map((key) => books.get('keys', key));
  const taken = claims.flatMap((claim, at): Reason[] => {
    if (!claim?.decisionId) return [];
    const item = keys.length > 1 ? (at % keys.length) + 1 : undefined;
    const detail = inItem(item, `its business key was used by the decision ${claim.decisionId}`);
    return [{ code: 'DUPLICATE_REQUEST', detail }];
  });
  reasons.push(...taken.slice(0, MAX_ITEMS_NAMED));
  if (taken.length === 0 && keys.length > 1 && new Set(keys).size < keys.length) {
    const again = keys.findIndex((key, at) => keys.indexOf(key) < at);
    const items = `items ${keys.indexOf(keys[again] as string) + 1} and ${again + 1}`;
    reasons.push({ code: 'DUPLICATE_REQUEST', detail: `${items} of the batch have one business key` });
  }
  return reasons;
}

export const effectOf = ([first]: readonly Reason[]): DecisionEntry['effect'] =>
  !first ? 'allow' : first.code === 'APPROVAL_REQUIRED' ? 'approval_required' : 'deny';

/** Step 6. A call that may run takes all that it needs; a refused call takes nothing. Either way it is evidence. */
export function reserve(proposal: Proposal): Operation<Stale | Assessment> {
  return {
    reads: readsOf(proposal),
    apply(books) {
      const assessed = assessProposal(books, proposal);
      if ('stale' in assessed) return assessed;
      const { reasons } = assessed;
      const effect = effectOf(reasons);
      const asking = effect === 'approval_required' && !assessed.approval ? assessed.asking : undefined;
      const isAnswer = effect !== 'deny' || reasons[0]?.code === 'APPROVAL_REJECTED';
      const approval = isAnswer ? assessed.approval : undefined;
      recordDecision(books, 'decision', proposal, assessed, asking?.id ?? approval?.id);
      noteSightings(books, proposal.sightings);
      if (asking) return { reasons, approval: requestApproval(books, asking.request, asking.id, proposal.ticket.id) };
      const reservation = effect === 'allow' ? claim(books, proposal, assessed) : undefined;
      return { reasons, waived: assessed.waived, asking: assessed.asking, approval, reservation };
    },
  };
}

/** Step 6 for a question about a call: recorded, with nothing reserved. It could not use an approval up, so it counts none. */
export function recordEvaluation(given: Proposal): Operation<Stale | Assessment> {
  const proposal = { ...given, asking: undefined };
  return {
    reads: readsOf(proposal),
    apply(books) {
      const assessed = assessProposal(books, proposal);
      if (!('stale' in assessed)) recordDecision(books, 'evaluation', proposal, assessed);
      return assessed;
    },
  };
}

function claim(books: Books, proposal: Proposal, { approval, asking }: Assessment): Reservation {
  const { ticket, chain, context, leavesNow } = proposal;
  const decisionId = ticket.id;
  if (ticket.nonce)
    books.put('nonces', {
      id: ticket.nonce,
      decisionId,
      request: proposal.retriedAs,
      dueAtMs: books.nowMs + KEEP_NONCE_MS,
    });
  const idempotencyKey = claimKeys(books, ticket, proposal.events, proposal.firstToken);
  if (approval && asking) consumeApproval(books, approval, asking);
  post(books, ticket, { calls: 1, held: 1 });
  postUses(books, ticket);
  postShares(books, ticket.shares, { held: 1 });
  noteRefund(books, ticket, 'open');
  if (proposal.awaitsReports) noteSent(books, ticket.tool, idempotencyKey, decisionId);
  enter(books, context.id, chain, context.labels);
  if (context.labels.length > 0) for (const id of context.memories) enter(books, id, chain, context.labels);
  const state = leavesNow ? 'dispatched' : 'reserved';
  const reservation = { state, sinceMs: books.nowMs, idempotencyKey, approvalId: approval?.id, ...ticket } as const;
  keepOpen(books, reservation);
  transition(books, ticket, state);
  return reservation;
}

function recordDecision(
  books: Books,
  type: DecisionEntry['type'],
  proposal: Proposal,
  { reasons, waived }: Assessment,
  approvalId?: string,
): void {
  const { ticket, context, verdict, chain, inputs } = proposal;
  const { decision } = verdict;
  keepExpired(books, ticket.chain);
  const reasonCodes = codesOf(reasons);
  const contextRow = books.get('contexts', context.id);
  const seen = contextRow?.root === chain.root.account ? seenIn(contextRow, context.windowMs, books.nowMs) : [];
  books.record({
    type,
    decisionId: ticket.id,
    tool: ticket.tool,
    effect: effectOf(reasons),
    reasonCodes,
    reasons:
      reasons.length > 0 || waived
        ? abridge(
            (waived ?? reasons).map(({ detail }) => detail),
            BRIEF_BYTES,
          )
        : undefined,
    observe: proposal.observe || undefined,
    observed: waived && { effect: effectOf(waived), reasonCodes: codesOf(waived) },
    principal: ticket.principal,
    actor: ticket.actor,
    grant: ticket.grant,
    chain: ticket.chain,
    policyDigest: decision.policyDigest || null,
    approvalId,
    decided:
      reasonCodes.join() === decision.reasonCodes.join()
        ? undefined
        : { effect: decision.effect, reasonCodes: decision.reasonCodes },
    seen: seen.length > 0 ? seen : undefined,
    shadow: proposal.shadow?.(seen),
    ...inputs,
  });
}
