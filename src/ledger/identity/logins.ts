/** The accounts that people have connected at services that need OAuth. The ledger sees their tokens only encrypted. */
import { exactId } from '../../core/grants/party.ts';
import type { Author } from '../../core/records/record.ts';
import { digest } from '../../util/json.ts';
import { byId, type Operation } from '../books.ts';
import type { Login, LoginAttempt } from '../rows/identity.ts';

export const loginId = (principal: string, service: string): string => digest([exactId(principal), service]);

/** It takes the place of any earlier one. */
export const connect = (login: Omit<Login, 'connectedAtMs'>, issuer: string, author: Author): Operation<void> => ({
  reads: [],
  apply(books) {
    const { principal, service } = login;
    books.put('logins', { ...login, connectedAtMs: books.nowMs });
    books.record({ type: 'account.connected', principal, service, issuer, ...author });
  },
});

/** Returns what it removed. */
export const disconnect = (id: string, author: Author): Operation<Login | undefined> => ({
  reads: [byId('logins', id)],
  isUrgent: true,
  apply(books) {
    const login = books.get('logins', id);
    if (!login) return undefined;
    books.remove('logins', id);
    books.record({ type: 'account.disconnected', principal: login.principal, service: login.service, ...author });
    return login;
  },
});

/** Takes, renews or gives up the right to refresh. False unless the tokens and the lease are still those that were `seen`. */
export const swapLease = (seen: Login, lease: string | undefined): Operation<boolean> => ({
  reads: [byId('logins', seen.id)],
  apply(books) {
    const login = books.get('logins', seen.id);
    if (!login?.sealed || login.revision !== seen.revision || login.lease !== seen.lease) return false;
    books.put('logins', { ...login, lease });
    return true;
  },
});

/** Stores the tokens that follow those `seen`. That needs no lease: they are the only ones that still work. */
export const refreshed = (seen: Login, next: Pick<Login, 'revision' | 'sealed'>): Operation<void> => ({
  reads: [byId('logins', seen.id)],
  isUrgent: true,
  apply(books) {
    const login = books.get('logins', seen.id);
    if (login?.revision === seen.revision) books.put('logins', { ...login, ...next, lease: undefined });
  },
});

/** Erases tokens that their issuer will not renew. */
export const lapse = (seen: Login): Operation<void> => ({
  reads: [byId('logins', seen.id)],
  apply(books) {
    const login = books.get('logins', seen.id);
    if (!login?.sealed || login.revision !== seen.revision) return;
    books.put('logins', { ...login, sealed: undefined, lease: undefined });
    books.record({ type: 'account.lapsed', principal: login.principal, service: login.service });
  },
});

export const attemptId = (state: string): string => digest(['attempt', state]);

export const keepAttempt = (attempt: Omit<LoginAttempt, 'dueAtMs'>, forMs: number): Operation<void> => ({
  reads: [],
  apply: (books) => books.put('marks', { ...attempt, dueAtMs: books.nowMs + forMs }),
});

/** An attempt can be finished once, on any replica. */
export const takeAttempt = (id: string): Operation<LoginAttempt | undefined> => ({
  reads: [byId('marks', id)],
  apply(books) {
    const attempt = books.get('marks', id);
    if (!attempt || !('service' in attempt)) return undefined;
    books.remove('marks', id);
    return books.nowMs < attempt.dueAtMs ? attempt : undefined;
  },
});
