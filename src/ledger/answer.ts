/** What people do to an approval. */
import { cutTo, roomFor, withBareUrls } from '../core/records/abridge.ts';
import type { RecordedAssertion } from '../core/records/passkey.ts';
import { type ProcuraError, type Reason, refusal } from '../util/errors.ts';
import type { JsonObject } from '../util/json.ts';
import { formatInstant } from '../util/time.ts';
import { backlogOf, close, leaveBacklog, noteApproval, stateIn } from './approvals.ts';
import { type Answerer, counts, groupsNamed, mayBe, mayBeOnePerson, type Named, namesOf } from './approvers.ts';
import { type Books, byId, type Operation } from './books.ts';
import { stateReads } from './force.ts';
import { agentEntryId } from './holders.ts';
import type { Change } from './lifecycle.ts';
import { rememberRejection } from './precedents.ts';
import {
  type Aliased,
  type Answered,
  type Approval,
  type ApprovalState,
  type Ask,
  argsOf,
  itemsOf,
  type StandingTerms,
  standsUnder,
} from './rows/approvals.ts';
import { agreed, requirePermitted } from './standing.ts';

export interface Answer extends Aliased {
  readonly by: string;
  /** A host vouches that `by` is this person. The CLI only knows an account name, which an agent may share. */
  readonly verified: boolean;
  readonly groups?: readonly string[] | undefined;
  /** Where it was given, if that is outside Procura. */
  readonly via?: 'slack' | undefined;
  readonly note?: string | undefined;
  /** The digest that the approver was shown. */
  readonly digest?: string | undefined;
  /** A WebAuthn assertion by this person over this approval's digest, already verified. It goes into the evidence. */
  readonly passkey?: RecordedAssertion | undefined;
  readonly passkeyName?: string | undefined;
  readonly standing?: StandingTerms | undefined;
}

/** An actor of the chain that asks, or any other agent under its root: a sub-agent answers for whoever made it. */
const isActor = (books: Books, { actors, chain }: Approval, who: Named): boolean =>
  actors.some((actor) => mayBe(who, actor)) ||
  namesOf(who).some((name) => books.get('holdings', agentEntryId(chain, name)));

function objection(books: Books, approval: Approval, who: Answerer, shown: string | undefined): Reason | undefined {
  if (isActor(books, approval, who)) {
    return {
      code: 'AUTHORITY_LAUNDERING',
      detail: `${who.by} is an actor under ${approval.chain[0]}, so its answer does not count`,
    };
  }
  if (shown !== undefined && shown !== approval.digest) {
    return { code: 'DIGEST_MISMATCH', detail: 'the answer is for another request than this approval holds' };
  }
  const fits = (answerer: Answerer) =>
    approval.asks[who.verified ? 'some' : 'every']((terms) => counts(terms, answerer, approval));
  if (fits(who)) return undefined;
  let detail = `${who.by} is not an approver whom this request can count`;
  if (fits({ ...who, passkey: true })) detail = 'this request needs a passkey.\nApprove it in the console.';
  else if (!who.verified)
    detail =
      'this request needs a named approver or a quorum, which an account name cannot stand for.\nLog in to the console.';
  return { code: 'APPROVER_NOT_ALLOWED', detail };
}

const TOO_LATE: Partial<Record<ApprovalState, string>> = {
  approved: 'To take that back, reject the request, or revoke its standing approval.',
  used: 'The agent has made the call.',
  rejected: 'The agent is told so if it asks again.',
};

/** Tells someone who came too late who has answered, and what is left to do. */
export function notPending({ id, answers }: Approval, state: ApprovalState): ProcuraError {
  const left = TOO_LATE[state];
  const who = (state === 'rejected' ? answers.slice(-1) : answers).map(({ by }) => by).join(' and ');
  const more = left ? `: it was ${state === 'rejected' ? state : 'approved'} by ${who}.\n${left}` : '';
  return refusal('APPROVAL_NOT_PENDING', `the approval ${id} is ${state}${more}`);
}

/** Records a person's answer. An answer that does not count is evidence too, so it is returned and not thrown. */
export function answer(asked: Approval, verdict: 'approved' | 'rejected', given: Answer): Operation<Approval | Reason> {
  const { id, chain } = asked;
  return {
    reads: [
      byId('approvals', id),
      ...namesOf(given).map((name) => byId('holdings', agentEntryId(chain, name))),
      backlogOf(asked),
      ...stateReads(chain),
    ],
    apply(books) {
      const approval = books.get('approvals', id);
      if (!approval) throw refusal('APPROVAL_NOT_FOUND', `there is no approval ${id}`);
      const state = stateIn(books, approval);
      if (state !== 'pending' && !(state === 'approved' && verdict === 'rejected' && !approval.standing)) {
        throw notPending(approval, state);
      }
      const { by, aliases, verified, via, note, passkey, standing } = given;
      const groups = groupsNamed(approval, given.groups);
      const who: Answered = {
        by,
        aliases: aliases?.length ? aliases : undefined,
        groups,
        verified,
        atMs: books.nowMs,
        passkey: passkey && true,
        standing,
      };
      // Saying no runs nothing, so it takes no passkey.
      const reason = objection(books, approval, verdict === 'rejected' ? { ...who, passkey: true } : who, given.digest);
      if (reason) {
        noteApproval(books, 'approval.refused', approval, { by, via, reasonCodes: [reason.code] });
        return reason;
      }
      if (standing) requirePermitted(approval, standing);

      const answers = [...approval.answers.filter((each) => !mayBeOnePerson(each, who)), who];
      const isMet = (terms: Ask) => answers.filter((each) => counts(terms, each, approval)).length >= terms.quorum;
      const isFinal = verdict === 'rejected' || approval.asks.every(isMet);
      const answered: Approval = isFinal
        ? {
            ...approval,
            answers,
            state: verdict,
            note,
            sealedArgs: undefined,
            ...standingFields(approval, answers, books.nowMs),
          }
        : { ...approval, answers };
      books.put('approvals', answered);
      if (verdict === 'rejected') rememberRejection(books, answered);
      if (isFinal && state === 'pending') leaveBacklog(books, approval);
      noteApproval(books, `approval.${verdict}`, approval, {
        by,
        verified,
        groups,
        via,
        final: isFinal,
        note,
        ...(verdict === 'approved' && approvedArguments(approval)),
        passkey,
        passkeyName: given.passkeyName,
        offered: standing,
        standing: answered.standing && {
          resources: answered.standing.resources,
          calls: answered.standing.calls,
          amount: answered.standing.amount,
          run: answered.standing.run,
          until: formatInstant(answered.expiresAtMs),
        },
      });
      return answered;
    },
  };
}

/** All that the approver saw, within the bounds of the call's own record. */
function approvedArguments(approval: Approval) {
  const all = withBareUrls(argsOf(approval)) as JsonObject;
  return cutTo({ args: all }, roomFor(itemsOf(approval).length));
}

function standingFields(approval: Approval, answers: Approval['answers'], nowMs: number): Partial<Approval> {
  const terms = agreed(approval, answers);
  if (!terms) return {};
  const { forMs, ...scope } = terms;
  // What stands under the root outlives the sub-agent that asked, and ends with the root alone.
  const chain = standsUnder(approval);
  return {
    chain,
    grant: chain.at(-1) as string,
    standing: { ...scope, used: 0 },
    expiresAtMs: nowMs + forMs,
    dueAtMs: nowMs + forMs,
  };
}

/** Takes back an approval that was given and can still be used. The next such call asks again. */
export const withdraw = ({ id, chain }: Approval, change: Change): Operation<Approval> => ({
  reads: [byId('approvals', id), ...stateReads(chain)],
  isUrgent: true,
  apply(books) {
    const approval = books.get('approvals', id);
    if (!approval) throw refusal('APPROVAL_NOT_FOUND', `there is no approval ${id}`);
    const state = stateIn(books, approval);
    if (state !== 'approved') throw refusal('APPROVAL_NOT_PENDING', `the approval ${id} is ${state}, not in force`);
    close(books, approval, 'cancelled');
    noteApproval(books, 'approval.revoked', approval, change);
    return books.need('approvals', id);
  },
});

/** Closes a request that was put to a client's own prompt. What the client reports is a claim, and approves nothing. */
export const leaveToClient = (asked: Approval, hasRun: boolean): Operation<void> => ({
  reads: [byId('approvals', asked.id), backlogOf(asked)],
  apply(books) {
    const approval = books.get('approvals', asked.id);
    if (!approval || approval.closed || approval.standing || approval.state === 'rejected') return;
    close(books, { ...approval, cause: 'client' }, 'cancelled');
    const reason = hasRun
      ? 'the client reports that it asked a person, and ran the call'
      : "the client's session ended";
    noteApproval(books, 'approval.cancelled', approval, {
      cause: 'client',
      reason,
      decisionId: approval.decisionId,
      ranAtClient: hasRun || undefined,
    });
  },
});

/** Records an answer that did not count, and changes nothing. */
export const refuseAnswer = (approval: Approval, details: Parameters<typeof noteApproval>[3]): Operation<void> => ({
  reads: [],
  apply: (books) => void noteApproval(books, 'approval.refused', approval, details),
});
