import { codesOf, type Reason } from '../base/codes.ts';
import { ProcuraError } from '../base/errors.ts';
import { recheck } from '../ledger/dispatch.ts';
import { expiredDecision } from '../ledger/reserve.ts';
import type { Ticket } from '../ledger/rows.ts';
import { idempotencyKeyOf } from '../ledger/settle.ts';
import type { Dispatch, Reply, Send } from './call.ts';
import { digestMismatch, isWhatWasDecided } from './compare.ts';
import type { Decided } from './proposal.ts';
import type { Runtime } from './runtime.ts';

const MAX_TIMER_MS = 2 ** 31 - 1;

export const cancelled: Reason = { code: 'CALL_CANCELLED', detail: 'it was cancelled before it left' };

interface Delivery<Value> {
  readonly decided: Decided;
  readonly ticket: Ticket;
  readonly signal: AbortSignal | undefined;
  readonly send: Send<Value>;
  /** Is given a reply that comes after the wait has ended. */
  onLateReply(reply: Reply<Value>): void;
}

/** Hands a dispatched call to its tool, and waits until it answers, times out or is cancelled. */
export function deliver<Value>(runtime: Runtime, delivery: Delivery<Value>): Promise<Reply<Value>> {
  const { decided, ticket, signal, send } = delivery;
  const { args, tool } = decided.beside.request;
  // A process that was paused after its commit may have been taken for dead, and its call reconciled as never sent.
  const hasExpired = runtime.tenant.store.nowMs() >= ticket.expiresAtMs;
  const stop = signal?.aborted ? cancelled : hasExpired ? expiredDecision : undefined;
  if (stop) return Promise.resolve({ ended: 'never_left', reason: stop.code, detail: stop.detail });

  return new Promise((resolve) => {
    let isWaiting = true;
    let controller: AbortController | undefined;
    let hasVerified = false;
    let mismatch: unknown;

    const finish = (reply: Reply<Value>) => {
      if (!isWaiting) return delivery.onLateReply(reply);
      isWaiting = false;
      clearTimeout(timer);
      signal?.removeEventListener('abort', cancel);
      resolve(reply);
    };
    const giveUp = (ended: 'timeout' | 'cancelled') => {
      if (!isWaiting) return;
      finish({ ended });
      controller ??= new AbortController();
      controller.abort(signal?.aborted ? signal.reason : undefined);
    };
    const cancel = () => giveUp('cancelled');
    const timer = setTimeout(giveUp, Math.min(tool.timeoutMs, MAX_TIMER_MS), 'timeout');
    signal?.addEventListener('abort', cancel);
    runtime.running.set(ticket.id, cancel);

    const dispatch: Dispatch = {
      decisionId: ticket.id,
      idempotencyKey: idempotencyKeyOf(ticket),
      get signal() {
        controller ??= new AbortController();
        return controller.signal;
      },
      verify(outgoing) {
        if (isWhatWasDecided(runtime, decided, outgoing)) {
          hasVerified = true;
          return;
        }
        mismatch = new ProcuraError([digestMismatch]);
        throw mismatch;
      },
      progress() {
        if (isWaiting) timer.refresh();
      },
    };
    const whyNot = () =>
      runtime.tenant.commit(recheck(ticket)).then(codesOf, () => codesOf([{ code: 'STORE_UNAVAILABLE', detail: '' }]));

    send(args, dispatch, whyNot).then(
      (reply) => {
        // The handler was stopped before its first send, so nothing has left.
        const wasStopped =
          reply.ended === 'error_reply' && mismatch !== undefined && reply.error === mismatch && !hasVerified;
        finish(
          wasStopped ? { ended: 'never_left', reason: digestMismatch.code, detail: digestMismatch.detail } : reply,
        );
      },
      () => finish({ ended: 'lost' }),
    );
  });
}
