/** Who can log in: agents, operators and the console's people. */
import { isSameParty, mayBeSameParty } from '../../core/grants/party.ts';
import type { ChangeEntry } from '../../core/records/record.ts';
import { refusal } from '../../util/errors.ts';
import { formatInstant } from '../../util/time.ts';
import { type Books, byId, type Operation } from '../books.ts';
import type { Change } from '../lifecycle.ts';
import type { Agent, Operator, Person, Session } from '../rows/identity.ts';

interface Registered extends Agent {
  /** The `seq` of the record that gave it this key, if that is known. */
  readonly keyedAtSeq?: number | undefined;
}

/** What a token holds of the login that it came from. A key that was taken away and given back does not make it the same. */
export const loginOf = ({ keyId, keyedAtSeq }: Registered): string =>
  keyedAtSeq === undefined ? keyId : `${keyId}.${keyedAtSeq}`;

/** An id is an agent's or an operator's, never both: that is what keeps an agent from answering its own approvals. */
export const addAgent = (agent: Agent, change: Change): Operation<void> => ({
  reads: [byId('agents', agent.id), { table: 'operators', by: 'all' }],
  apply(books) {
    const { id, version, keyId, namesContexts } = agent;
    const [operator] = books.filter('operators', (each) => mayBeSameParty(each.id, id));
    if (operator) throw refusal('AUTHORITY_LAUNDERING', `${operator.id} is an operator, so ${id} cannot be an agent`);
    const earlier: Registered | undefined = books.get('agents', id);
    const registered: Registered = {
      ...agent,
      keyedAtSeq: earlier?.keyId === keyId ? earlier.keyedAtSeq : books.nextSeq,
    };
    books.put('agents', registered);
    books.record({ type: 'agent.added', actor: id, version, keyId, namesContexts, ...change });
  },
});

export const addOperator = (operator: Operator, change: Change): Operation<void> => ({
  reads: [
    { table: 'agents', by: 'all' },
    { table: 'operators', by: 'all' },
  ],
  apply(books) {
    const { id, roles, service, expiresAtMs } = operator;
    const [agent] = books.filter('agents', (each) => mayBeSameParty(each.id, id));
    if (agent) throw refusal('AUTHORITY_LAUNDERING', `${agent.id} is an agent, so ${id} cannot be an operator`);
    for (const earlier of operatorsNamed(books, id)) books.remove('operators', earlier.id);
    books.put('operators', operator);
    books.record({
      type: 'operator.added',
      operator: id,
      roles,
      service,
      expiresAt: formatInstant(expiresAtMs),
      ...change,
    });
  },
});

export const removeCredential = (kind: 'agent' | 'operator', id: string, change: Change): Operation<void> => ({
  reads: [kind === 'agent' ? byId('agents', id) : { table: 'operators', by: 'all' }],
  isUrgent: true,
  apply(books) {
    const rows = kind === 'agent' ? books.filter('agents', (each) => each.id === id) : operatorsNamed(books, id);
    if (rows.length === 0) throw refusal('CREDENTIAL_NOT_FOUND', `there is no ${kind} ${id}`);
    for (const row of rows) {
      books.remove(`${kind}s`, row.id);
      books.record({ type: `${kind}.removed`, [kind === 'agent' ? 'actor' : kind]: row.id, ...change });
    }
  },
});

const operatorsNamed = (books: Books, id: string) => books.filter('operators', (each) => isSameParty(each.id, id));

/** Marks a proof as used or a token as revoked, on every replica. False if it was marked already. */
export const mark = (id: string, untilMs: number, evidence?: ChangeEntry): Operation<boolean> => ({
  reads: [byId('marks', id)],
  apply(books) {
    if (books.get('marks', id)) return false;
    books.put('marks', { id, dueAtMs: Math.ceil(untilMs) });
    if (evidence) books.record(evidence);
    return true;
  },
});

const MAX_SESSIONS_EACH = 32;

export const homeOf = (person: Person): string | undefined => ('issuer' in person ? person.home : undefined);

/** A tenant's own provider can give its people any id. */
const isSameLogin = (a: Person, b: Person): boolean => a.id === b.id && homeOf(a) === homeOf(b);

// The console's logins. They are kept under the configuration's own tenant, because one may reach several.

export const addLink = (link: Omit<Session, 'isLink' | 'dueAtMs'>, forMs: number): Operation<number> => ({
  reads: [],
  apply(books) {
    books.put('sessions', { ...link, isLink: true, dueAtMs: books.nowMs + forMs });
    return books.nowMs + forMs;
  },
});

/** Turns a link into a session, once. A person's oldest sessions make way. */
export const redeem = ({ id: link, person }: Session, id: string, forMs: number): Operation<boolean> => ({
  reads: [byId('sessions', link), { table: 'sessions', by: 'lookup', key: person.id }],
  apply(books) {
    if ((books.get('sessions', link)?.dueAtMs ?? 0) <= books.nowMs) return false;
    books.remove('sessions', link);
    const others = books.filter('sessions', (each) => isSameLogin(each.person, person) && !each.isLink);
    for (const old of others.sort((a, b) => b.dueAtMs - a.dueAtMs).slice(MAX_SESSIONS_EACH - 1))
      books.remove('sessions', old.id);
    books.put('sessions', { id, person, startedAtMs: books.nowMs, dueAtMs: books.nowMs + forMs });
    return true;
  },
});

export const endSession = (id: string): Operation<void> => ({
  reads: [],
  apply: (books) => books.remove('sessions', id),
});
