/** Takes one person's data out of the rows. What guards against a repeat stays, under the deployment's secret. */
import { isSameParty } from '../../core/grants/party.ts';
import { backlogOf, cancel, joinBacklog, leaveBacklog, precedentsIn } from '../approvals.ts';
import { type Books, byId, type Operation } from '../books.ts';
import { concealedId, type KeySecrets } from '../keys.ts';
import { concealedBucket, concealedSpellings } from '../precedents.ts';
import type { Approval } from '../rows/approvals.ts';
import type { Claim, Reservation } from '../rows/calls.ts';
import type { Payment } from '../rows/payments.ts';
import { PRUNING, pruningIn } from './pruning.ts';

const ERASED = '[erased]';

export interface Erased {
  readonly id: string;
  /** The ids of their decisions, as far as they have been found. */
  readonly calls: ReadonlySet<string | undefined>;
  /** A key that does not name its principal, and is this old, is of an archived call. It may be theirs. */
  readonly archivedAtMs: number;
}

/** Their own approvals go. One that could still be answered or used is cancelled, so the next such call asks again. */
export const dropApprovals = (rows: readonly Approval[]): Operation<void> => ({
  reads: rows.flatMap((row) => [byId('approvals', row.id), backlogOf(row)]),
  apply(books) {
    for (const { id } of rows) {
      const approval = books.get('approvals', id);
      if (approval && !approval.closed && approval.state !== 'rejected') cancel(books, approval);
      books.remove('approvals', id);
    }
  },
});

/** Another's approval without the person's note, and without their calls among those that it may repeat. */
export function withoutTraces(approval: Approval, { id, calls }: Erased): Approval {
  const precedents = precedentsIn(approval).map((each) => {
    if (each.decisionId === undefined || !calls.has(each.decisionId))
      return each.by !== undefined && isSameParty(each.by, id) ? { ...each, note: undefined } : each;
    const key = Object.fromEntries(Object.keys(each.key).map((name) => [name, ERASED]));
    return { ...each, key, money: undefined, note: undefined };
  });
  const { answers, closed, note } = approval;
  return {
    ...approval,
    precedents: approval.precedents && JSON.stringify(precedents),
    note: isSameParty(answers.at(-1)?.by ?? '', id) ? undefined : note,
    // While it is open, they keep one person from answering twice.
    answers: answers.map((each) => (closed && isSameParty(each.by, id) ? { ...each, aliases: undefined } : each)),
  };
}

export const dropTraces = (rows: readonly Approval[], person: Erased): Operation<void> => ({
  reads: rows.flatMap((row) => [byId('approvals', row.id), backlogOf(row)]),
  apply(books) {
    for (const approval of rows.flatMap(({ id }) => books.get('approvals', id) ?? [])) {
      const clean = withoutTraces(approval, person);
      books.put('approvals', clean);
      if (approval.state !== 'pending') continue;
      leaveBacklog(books, approval);
      joinBacklog(books, clean);
    }
  },
});

/** A reservation stays while it holds money or a late reply could still change the books. Returns those that do. */
export const dropSubjects = (rows: readonly Reservation[], departed: readonly string[]): Operation<string[]> => ({
  reads: rows.map(({ id }) => byId('reservations', id)),
  apply: (books) =>
    rows
      .flatMap(({ id }) => books.get('reservations', id) ?? [])
      .flatMap((row) => {
        const isOver = row.state === 'committed' || (row.state === 'released' && departed.includes(row.process));
        if (isOver) books.remove('reservations', row.id);
        else books.put('reservations', { ...row, subject: undefined });
        return isOver ? [] : row.id;
      }),
});

/** Their spending stays on the accounts, and can no longer be reversed or refunded. */
export const dropPayments = (rows: readonly Payment[]): Operation<void> => ({
  reads: rows.map(({ id }) => byId('payments', id)),
  apply(books) {
    for (const { id } of rows) books.remove('payments', id);
  },
});

export function isTheirs({ principal, decisionId, atMs = 0 }: Claim, person: Erased): boolean {
  if (principal !== undefined) return isSameParty(principal, person.id);
  return decisionId === undefined || person.calls.has(decisionId) || atMs <= person.archivedAtMs;
}

export const hasTheirNote = ({ rejection }: Claim, { id }: Erased): boolean =>
  rejection?.note !== undefined && isSameParty(rejection.by, id);

/** A key's id is the digest of its values, so anyone could test a guess against it. A rejection's is not. */
export const isGuessable = ({ id }: Claim): boolean => id.startsWith('sha256:');

export const concealKeys = (rows: readonly Claim[], person: Erased, secrets: KeySecrets): Operation<void> => ({
  reads: [
    PRUNING,
    ...rows.flatMap(({ id, decisionId }) => [
      byId('keys', id),
      byId('keys', concealedId(secrets, id)),
      ...(decisionId ? [byId('reservations', decisionId)] : []),
    ]),
  ],
  apply(books) {
    for (const { id, decisionId } of rows) {
      const claim = books.get('keys', id);
      // One that a later call has taken since is that call's.
      if (!claim || (claim.decisionId !== undefined && claim.decisionId !== decisionId)) continue;
      const rejection = claim.rejection && { ...claim.rejection, note: undefined };
      if (!isTheirs(claim, person)) books.put('keys', { ...claim, rejection });
      else conceal(books, { ...withoutValues(claim, secrets), rejection }, secrets);
    }
  },
});

function withoutValues(claim: Claim, secrets: KeySecrets): Claim {
  const { event, bucket = '', concealed } = claim;
  if (!event || concealed) return claim;
  return {
    ...claim,
    event: { ...event, key: event.key.map(([name]) => [name, ERASED]), money: undefined },
    bucket: concealedBucket(secrets, bucket),
    concealed: concealedSpellings(secrets, event, bucket),
  };
}

function conceal(books: Books, claim: Claim, secrets: KeySecrets): void {
  if (!pruningIn(books).hasErasedKeys) books.put('marks', { ...pruningIn(books), hasErasedKeys: true });
  const { decisionId, token } = claim;
  // Whoever settles a reservation looks for its keys under the ids that its ticket has.
  const isAwaited = decisionId !== undefined && books.get('reservations', decisionId) !== undefined;
  if (isAwaited || !isGuessable(claim)) {
    books.put('keys', claim);
    return;
  }
  const id = concealedId(secrets, claim.id);
  books.remove('keys', claim.id);
  if (books.get('keys', id)?.decisionId) return;
  books.put('keys', { ...claim, id, token: undefined, sealedToken: token && secrets.encrypt(token, id) });
}
