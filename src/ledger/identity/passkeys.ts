/** People's passkeys. They are each tenant's own, so that its log alone shows which key could sign for whom. */
import { refusal } from '../../util/errors.ts';
import { type Books, byId, type Operation, type Read } from '../books.ts';
import type { Change } from '../lifecycle.ts';
import type { Passkey } from '../rows/identity.ts';

const MAX_PASSKEYS_EACH = 16;

/** A challenge that was answered. Its mark outlives it. */
export interface Challenge {
  readonly id: string;
  readonly expiresAtMs: number;
}

/** An assertion whose signature is good. */
export interface PasskeyUse {
  readonly passkey: Passkey;
  readonly challenge: Challenge;
  readonly counter: number;
}

export const passkeyRefusal = (why: string) => refusal('PASSKEY_REFUSED', `the passkey is refused: ${why}`);

export const passkeysOf = (person: string) => ({ table: 'passkeys', by: 'lookup', key: person }) satisfies Read;

const heldBy = (books: Books, person: string) => books.filter('passkeys', (each) => each.person === person);

function claim(books: Books, { id, expiresAtMs }: Challenge): void {
  if (books.nowMs >= expiresAtMs) throw passkeyRefusal('its challenge has expired. Try again.');
  if (books.get('marks', id)) throw passkeyRefusal('its challenge was answered before');
  books.put('marks', { id, dueAtMs: expiresAtMs });
}

/** Runs `operation` in the commit that uses an assertion up, so that neither a copy nor a removal can come between. */
export const confirmed = <Result>(use: PasskeyUse, operation: Operation<Result>): Operation<Result> => ({
  reads: [byId('passkeys', use.passkey.id), byId('marks', use.challenge.id), ...operation.reads],
  apply(books) {
    const { counter, challenge } = use;
    const passkey = books.get('passkeys', use.passkey.id);
    if (passkey?.addedAtSeq !== use.passkey.addedAtSeq) throw passkeyRefusal('it has been removed');
    claim(books, challenge);
    // A passkey that is synced between devices counts nothing, and always says zero.
    if (counter <= passkey.counter && passkey.counter > 0)
      throw passkeyRefusal('its counter has not gone up, so it may have been copied');
    books.put('passkeys', { ...passkey, counter, lastUsedAtMs: books.nowMs });
    return operation.apply(books);
  },
});

/** Only a person's first passkey needs no `confirmation` by another. */
export function addPasskey(
  draft: Omit<Passkey, 'createdAtMs' | 'addedAtSeq'>,
  challenge: Challenge,
  confirmation: PasskeyUse | undefined,
): Operation<Passkey> {
  const { id, person, credentialId, publicKey, rpId } = draft;
  const adding: Operation<Passkey> = {
    reads: [byId('passkeys', id), byId('marks', challenge.id), passkeysOf(person)],
    apply(books) {
      const held = heldBy(books, person).length;
      if (held > 0 && !confirmation) throw passkeyRefusal('one that you have already must confirm it');
      if (held >= MAX_PASSKEYS_EACH) throw passkeyRefusal(`you have ${held} already. Remove one first.`);
      if (books.get('passkeys', id)) throw passkeyRefusal('it is enrolled already');
      claim(books, challenge);
      const passkey = { ...draft, createdAtMs: books.nowMs, addedAtSeq: books.nextSeq };
      books.put('passkeys', passkey);
      const confirmedWith = confirmation?.passkey.id;
      books.record({ type: 'passkey.added', person, passkeyId: id, credentialId, publicKey, rpId, confirmedWith });
      return passkey;
    },
  };
  return confirmation ? confirmed(confirmation, adding) : adding;
}

/** Removes one of a person's passkeys, or all of them, and returns what it removed. */
export const removePasskeys = (person: string, change: Change | { by: string }, id?: string): Operation<Passkey[]> => ({
  reads: [passkeysOf(person)],
  apply(books) {
    const removed = heldBy(books, person).filter((each) => (id ?? each.id) === each.id);
    if (removed.length === 0) throw refusal('CREDENTIAL_NOT_FOUND', `${person} has no ${id ? 'such ' : ''}passkey`);
    for (const passkey of removed) {
      books.remove('passkeys', passkey.id);
      books.record({ type: 'passkey.removed', person, passkeyId: passkey.id, ...change });
    }
    return removed;
  },
});
