/**
 * A caller that lost its answer sends the same request again, under the same nonce. That is refused and recorded like any
 * replay, so nothing runs twice, and the caller is then given the first call's outcome.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Chain } from '../../core/grants/chain.ts';
import { byId } from '../../ledger/books.ts';
import { forceReads, holdersOf, whyUnusable } from '../../ledger/force.ts';
import { firstCall, keepAnswer, nonceId, retryReads } from '../../ledger/retries.ts';
import type { KeptAnswer } from '../../ledger/rows/calls.ts';
import { StoreError } from '../../store/store.ts';
import { refusal } from '../../util/errors.ts';
import { canonical } from '../../util/json.ts';
import type { Call, Retriable, Send } from '../call.ts';
import type { Engine } from '../engine.ts';
import { type Outcome, replyIn } from '../outcome.ts';
import { enforce } from '../pipeline.ts';

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 250;

/** How a way in has its tools' replies kept. */
export interface Keeper<Value> {
  /** Undefined for a reply that is too large or not whole. A retry of its call is only told that it is a duplicate. */
  write(reply: Value): string | undefined;
  read(text: string): Value;
  /** Whether the same request may fare better later. If such an error had no effect, a retry runs again. */
  isTransient(error: Value): boolean;
}

export type Repeatable<Value> = Outcome<Value> & { readonly isRepeated?: true };

/** One call among its retries. */
interface Attempt<Value> {
  readonly engine: Engine;
  readonly call: Call;
  readonly chain: Chain;
  readonly keeper: Keeper<Value>;
  readonly nonce: string;
  readonly request: string;
  readonly timeoutMs: number;
}

/** `enforce`, for a way in whose callers retry. `chain` is that of the call's grant. */
export async function enforceOrRepeat<Value>(
  engine: Engine,
  chain: Chain,
  call: Call,
  send: Send<Value>,
  keeper: Keeper<Value>,
): Promise<Repeatable<Value>> {
  const { nonce, grant, actor, context, purpose } = call.options;
  if (nonce === undefined || !call.tool || call.fault) return enforce(engine, call, send);
  const request = engine.conceal(`request ${canonical([call.action, call.args, grant, actor, context, purpose])}`);
  const { timeoutMs } = call.tool;
  const attempt = { engine, call, chain, keeper, request, timeoutMs, nonce: nonceId(chain.root.account, nonce) };

  const first = await firstOutcome(attempt);
  if (first) {
    const fault = refusal('REPLAY_DETECTED', `it retries the decision ${first.decisionId}, and gets that one's answer`);
    const recorded = await enforce(engine, { ...call, fault }, send);
    return recorded.status === 'duplicate' ? first : recorded;
  }
  const outcome = await enforce(engine, { ...call, retriable: { request, keep: keeping(attempt) } }, send);
  // Of two that come at once, the one that lost is a retry too.
  return hasLeft(outcome) ? outcome : ((await firstOutcome(attempt)) ?? outcome);
}

const hasLeft = ({ status }: Outcome): boolean => ['done', 'failed', 'outcome_unknown'].includes(status);

const placeOf = ({ config }: Engine, decisionId: string): string => `${config.tenant} answer ${decisionId}`;

function keeping<Value>({ engine, keeper, nonce, request, timeoutMs }: Attempt<Value>): Retriable['keep'] {
  const { tenant } = engine;
  return async ({ id: decisionId, principal, process }, outcome, ended) => {
    const reply = replyIn(outcome) as Value | undefined;
    const text = reply === undefined ? undefined : keeper.write(reply);
    if (!hasLeft(outcome)) return;
    const written = JSON.stringify({ ...outcome, [outcome.status === 'done' ? 'value' : 'error']: text });
    const waitMs = ended === 'cancelled' ? timeoutMs : ended === 'timeout' ? 0 : undefined;
    const answer = {
      decisionId,
      request,
      principal,
      sealed:
        reply === undefined || text !== undefined
          ? tenant.keys.encrypt(written, placeOf(engine, decisionId))
          : undefined,
      isFinalRefusal: outcome.status === 'failed' && text !== undefined && !keeper.isTransient(reply as Value),
      awaited: waitMs === undefined ? undefined : { process, untilMs: tenant.store.nowMs() + waitMs },
    };
    await engine.calls.retrying(() => tenant.commit(keepAnswer(nonce, answer)));
  };
}

/** Waits while the first call is under way. Undefined if there is none, or nothing of it that may be given. */
async function firstOutcome<Value>(attempt: Attempt<Value>): Promise<Repeatable<Value> | undefined> {
  const { engine, call, keeper, timeoutMs } = attempt;
  const deadlineMs = performance.now() + timeoutMs + engine.config.limits.storeTimeoutMs;
  const mayWait = () => performance.now() < deadlineMs && !engine.calls.isClosing && !call.options.signal?.aborted;
  let found = await look(attempt);
  for (let pauseMs = FIRST_PAUSE_MS; found.isUnderWay && mayWait(); pauseMs *= 2) {
    await sleep(Math.min(pauseMs, LONGEST_PAUSE_MS));
    found = await look(attempt);
  }
  const { sealed, decisionId = '' } = found.kept ?? {};
  if (sealed === undefined) return undefined;
  const outcome = JSON.parse(engine.tenant.keys.decrypt(sealed, placeOf(engine, decisionId)));
  for (const key of ['value', 'error']) if (key in outcome) outcome[key] = keeper.read(outcome[key]);
  return { ...outcome, isRepeated: true };
}

async function look<Value>(attempt: Attempt<Value>): Promise<{ kept?: KeptAnswer | undefined; isUnderWay?: boolean }> {
  const { engine, chain, nonce, request } = attempt;
  const { tenant } = engine;
  const holders = holdersOf(chain);
  try {
    const named = firstCall(await tenant.snapshot(retryReads(nonce)), nonce, request)?.decisionId;
    if (named === undefined) return {};
    const books = await tenant.snapshot([...retryReads(nonce), byId('reservations', named), ...forceReads(holders)]);
    const first = firstCall(books, nonce, request);
    if (first?.decisionId !== named || whyUnusable(books, holders).length > 0) return {};
    const { kept } = first;
    const reservation = books.get('reservations', named);
    const isOpen = reservation?.state === 'reserved' || reservation?.state === 'dispatched';
    const awaited = kept?.awaited && books.nowMs < kept.awaited.untilMs ? kept.awaited : undefined;
    const process = isOpen ? reservation.process : awaited?.process;
    return { kept, isUnderWay: process !== undefined && (await tenant.store.departed([process])).length === 0 };
  } catch (error) {
    // The enforcement path meets the outage too, and says so.
    if (error instanceof StoreError) return {};
    throw error;
  }
}
