/** Business keys, and the idempotency key that a tool gets for them. */
import { digest } from '../util/json.ts';
import type { Books } from './books.ts';
import type { BusinessEvent, Ticket } from './rows/calls.ts';

/** What a business key adds to its first idempotency key. It differs by tenant and deployment. */
export type FirstToken = (key: string) => string;

export const idempotencyKeyFrom = (tokens: readonly string[]): string =>
  (tokens.length === 1 ? (tokens[0] as string) : digest(tokens)).slice(-64);

/** Takes a call's keys, and returns its idempotency key. */
export function claimKeys(
  books: Books,
  { id: decisionId, keys, principal }: Ticket,
  events: Events,
  firstToken: FirstToken,
): string {
  const tokens = keys.map((id, index) => {
    const token = books.get('keys', id)?.token ?? erasedToken(books, id, events.secrets);
    books.put('keys', {
      id,
      decisionId,
      atMs: books.nowMs,
      event: events.all[index],
      bucket: events.buckets[index],
      token,
      principal,
    });
    return token ?? firstToken(id);
  });
  return keys.length === 0 ? decisionId : idempotencyKeyFrom(tokens);
}

/**
 * Gives a call's keys back. After a definite refusal the next attempt gets another idempotency key, or the tool would
 * only repeat its refusal. After an operator's release it gets the same, in case the operator is wrong.
 */
export function freeKeys(
  books: Books,
  { id: decisionId, keys }: Pick<Ticket, 'id' | 'keys'>,
  cause: string | undefined,
): void {
  for (const id of keys) {
    const claim = books.get('keys', id);
    if (claim?.decisionId !== decisionId) continue;
    const token = cause === 'no_effect' ? digest([claim.token ?? id, decisionId]) : claim.token;
    if (cause === 'never_left' && token === undefined) books.remove('keys', id);
    else books.put('keys', { ...claim, decisionId: undefined, token });
  }
}

/** A call that was released did take effect. A repeat that has its keys now may yet be released, and must not free them. */
export function retakeKeys(books: Books, { id: decisionId, keys, principal }: Ticket): void {
  for (const id of keys) books.put('keys', { ...books.get('keys', id), id, decisionId, principal });
}

// The keys of a person who was erased. Their ids, buckets and spellings are kept under the deployment's secret, which is
// not in the store. A call looks for them only once its tenant has some.

export interface KeySecrets {
  conceal(text: string): string;
  encrypt(text: string, place: string): string;
  decrypt(encrypted: string, place: string): string;
}

export const concealedId = ({ conceal }: KeySecrets, id: string): string => conceal(`erased key ${id}`);

/** Every id under which the store may have these keys. */
export const keyIds = (keys: readonly string[], { secrets }: Events): readonly string[] =>
  secrets ? [...keys, ...keys.map((id) => concealedId(secrets, id))] : keys;

function erasedToken(books: Books, id: string, secrets: KeySecrets | undefined): string | undefined {
  const claim = secrets && books.get('keys', concealedId(secrets, id));
  return claim?.sealedToken && secrets?.decrypt(claim.sealedToken, claim.id);
}

/** Which events can be each other's repeats. */
export interface EventScope {
  readonly name: string;
  /** It moves money, and nobody has stated its scope, so any other such tool may have paid the same invoice. */
  readonly isOpen: boolean;
}

/** The business events of one call. */
export interface Events {
  readonly all: readonly BusinessEvent[];
  /** For each. */
  readonly buckets: readonly string[];
  readonly isExact: boolean;
  /** Present if the tenant is known to have erased keys. */
  readonly secrets?: KeySecrets | undefined;
  /** By the configuration of today, which may have stated a scope since the event. */
  scopeOf(event: BusinessEvent): EventScope;
}
