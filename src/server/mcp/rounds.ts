/**
 * A call of 2026-07-28 that has asked for input waits where it was admitted, and its client brings the input as a new
 * request. A replica that gets one for no call of its own offers it in the store, and passes on the answer of whichever
 * takes it. Taking and withdrawing are commits, so only one of the two ever works on it.
 */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Authentication } from '../../core/grants/assurance.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { hasSeenLink } from '../../gateways/mcp/approval.ts';
import { repeatKey } from '../../gateways/mcp/conversation.ts';
import type { Instance } from '../../gateways/mcp/http/instance.ts';
import { ErrorCode, errorText, MAY_NEED_INPUT, type Request } from '../../gateways/mcp/jsonrpc.ts';
import { byId } from '../../ledger/books.ts';
import { MAX_MAILBOX_LENGTH, moveRound } from '../../ledger/mailbox.ts';
import type { InputRound } from '../../ledger/rows/messages.ts';
import { digest, parseJson, stringify } from '../../util/json.ts';
import { SECOND_MS } from '../../util/time.ts';

const TAKEN_WITHIN_MS = 2 * SECOND_MS;
const LOOK_EVERY_MS = 100;

interface Repeat {
  readonly request: Request;
  readonly authentication: Authentication;
}

const idOf = (owner: string, key: string): string => `input ${digest([owner, key])}`;

export const bringsInput = (request: Request): boolean =>
  MAY_NEED_INPUT.has(request.method) &&
  !hasSeenLink(request) &&
  (request.params?.requestState ?? request.params?.inputResponses) !== undefined;

const lost = ({ id }: Request, what: string): string =>
  errorText(id, ErrorCode.InternalError, `Procura: ${what}. The call may have run, so do not repeat it.`);

/** The answer of the replica that took the request. Undefined if none did. */
export async function offerInput(tenant: Tenant, owner: string, repeat: Repeat, forMs: number, isOver: () => boolean) {
  const { request, authentication } = repeat;
  const id = idOf(owner, repeatKey(request, request.params?.requestState));
  // The request's numbers must arrive as they were written.
  const encrypted = tenant.keys.encrypt(JSON.stringify([stringify(request), authentication]), `${id} offered`);
  const { store } = tenant;
  const [sinceMs, stamp] = [store.nowMs(), randomUUID()];
  const offered: InputRound = { id, stamp, state: 'offered', encrypted, dueAtMs: sinceMs + TAKEN_WITHIN_MS + forMs };
  if (encrypted.length > MAX_MAILBOX_LENGTH || !(await tenant.commit(moveRound(id, undefined, offered))))
    return undefined;
  while (true) {
    await sleep(LOOK_EVERY_MS);
    const [row] = (await tenant.rows(byId('marks', id))) as InputRound[];
    if (row?.stamp !== stamp) return lost(request, 'the replica that has this call did not answer');
    const untilMs = row.state === 'offered' ? sinceMs + TAKEN_WITHIN_MS : row.dueAtMs;
    const hasEnded = row.state === 'answered' || store.nowMs() >= untilMs || isOver();
    if (!hasEnded || !(await tenant.commit(moveRound(id, row, undefined)))) continue;
    if (row.state === 'answered') return tenant.keys.decrypt(row.encrypted, `${id} answered`);
    return row.state === 'offered' ? undefined : lost(request, 'the replica that has this call did not answer');
  }
}

/** Takes the requests that others offer for this instance's calls. */
export async function takeInput({ engine: { tenant }, gateway }: Instance, owner: string): Promise<void> {
  const rows = (await tenant.rows(...gateway.awaited.map((key) => byId('marks', idOf(owner, key))))) as InputRound[];
  for (const row of rows.filter(({ state }) => state === 'offered')) {
    const { id } = row;
    const [text, authentication] = JSON.parse(tenant.keys.decrypt(row.encrypted, `${id} offered`));
    const request = parseJson(text, Infinity) as unknown as Request;
    const taken: InputRound = { ...row, state: 'taken', encrypted: '' };
    if (!(await tenant.commit(moveRound(id, row, taken)))) continue;
    const send = async (reply: string) => {
      const fits = 2 * Buffer.byteLength(reply) <= MAX_MAILBOX_LENGTH;
      const encrypted = tenant.keys.encrypt(
        fits ? reply : lost(request, 'the reply is too large to pass between replicas'),
        `${id} answered`,
      );
      await tenant.commit(moveRound(id, taken, { ...taken, state: 'answered', encrypted }));
    };
    // If the store loses the answer, the other replica says so when its time is up.
    const answer = (reply: string) => void send(reply).catch(() => {});
    if (gateway.awaits(request)) gateway.request(request, undefined, { authentication, notify() {}, answer }, Symbol());
    else answer(lost(request, 'this call has stopped waiting for input'));
  }
}
