/** What ties a person's yes to one client: its code, and then the line of refresh tokens that follows from it. */
import type { Statement } from '../../core/grants/statement.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { type Books, byId, type Operation } from '../books.ts';
import type { Consent } from '../rows/identity.ts';
import type { Tables } from '../rows/tables.ts';

const CODE_TTL_MS = 5 * MINUTE_MS;

/** A client whose answer was lost, or two of its requests that race, may show the same refresh token within this time. */
const RETRY_WITHIN_MS = 30 * SECOND_MS;

export const consentId = (key: string): string => `consent ${key}`;

export const isConsent = (row: Tables['marks']): row is Consent => row.id.startsWith(consentId(''));

/** Which code or refresh token of a consent this is. The code is step 0. */
export type Step = Pick<Consent, 'id' | 'grant' | 'step'>;

function consentIn(books: Books, id: string): Consent | undefined {
  const consent = books.get('marks', id) as Consent | undefined;
  return consent && books.nowMs < consent.dueAtMs ? consent : undefined;
}

/** Issues its grant, unless the same request has been answered already. */
export const giveConsent = (
  given: Omit<Consent, 'grant' | 'step' | 'steppedAtMs' | 'dueAtMs'>,
  issuing: Operation<Statement>,
): Operation<Consent> => ({
  reads: [byId('marks', given.id), ...issuing.reads],
  apply(books) {
    const earlier = consentIn(books, given.id);
    if (earlier) return earlier;
    const grant = issuing.apply(books).authority_id;
    const consent = { ...given, grant, step: 0, steppedAtMs: books.nowMs, dueAtMs: books.nowMs + CODE_TTL_MS };
    books.put('marks', consent);
    return consent;
  },
});

/** Uses up a code or a refresh token. A retry gets the step that the first try did, so the line never forks. */
export const advance = (
  { id, grant, step }: Step,
  changes: Pick<Consent, 'dueAtMs' | 'boundTo'>,
): Operation<Step | 'ended' | 'reused'> => ({
  reads: [byId('marks', id)],
  apply(books) {
    const consent = consentIn(books, id);
    if (consent?.grant !== grant) return 'ended';
    const next = { id, grant, step: step + 1 };
    if (step === consent.step) {
      books.put('marks', { ...consent, ...changes, ...next, steppedAtMs: books.nowMs });
      return next;
    }
    const isRetry = step > 0 && next.step === consent.step && books.nowMs < consent.steppedAtMs + RETRY_WITHIN_MS;
    return isRetry ? next : 'reused';
  },
});

/** Its tokens end in the same commit as its grant. */
export const endConsent = <Result>({ id }: Consent, ending: Operation<Result>): Operation<Result> => ({
  ...ending,
  apply(books) {
    books.remove('marks', id);
    return ending.apply(books);
  },
});

export const dropConsents = (rows: readonly Consent[]): Operation<void> => ({
  reads: [],
  apply(books) {
    for (const { id } of rows) books.remove('marks', id);
  },
});
