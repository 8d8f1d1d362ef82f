import { refusal } from '../base/errors.ts';
import { formatInstant } from '../base/time.ts';
import type { ChangeEntry } from '../evidence/record.ts';
import { byId, type Operation } from './books.ts';
import type { Change } from './lifecycle.ts';
import type { Agent, Operator } from './rows.ts';

/** An id is an agent's or an operator's, never both: that is what keeps an agent from answering its own approvals. */
export const addAgent = (agent: Agent, change: Change): Operation<void> => ({
  reads: [byId('operators', agent.id)],
  apply(books) {
    if (books.get('operators', agent.id))
      throw refusal('AUTHORITY_LAUNDERING', `${agent.id} is an operator, so it cannot be an agent`);
    books.put('agents', agent);
    books.record({ type: 'agent.added', actor: agent.id, version: agent.version, keyId: agent.keyId, ...change });
  },
});

export const addOperator = (operator: Operator, change: Change): Operation<void> => ({
  reads: [byId('agents', operator.id)],
  apply(books) {
    const { id, roles, service, expiresAtMs } = operator;
    if (books.get('agents', id))
      throw refusal('AUTHORITY_LAUNDERING', `${id} is an agent, so it cannot be an operator`);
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
  reads: [byId(`${kind}s`, id)],
  apply(books) {
    if (!books.get(`${kind}s`, id)) throw refusal('CREDENTIAL_NOT_FOUND', `there is no ${kind} ${id}`);
    books.remove(`${kind}s`, id);
    books.record({ type: `${kind}.removed`, [kind === 'agent' ? 'actor' : kind]: id, ...change });
  },
});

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
