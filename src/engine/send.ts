/** What whoever sends a call does in steps 7 and 8, in this process or in a remote one. */

import { expiredDecision } from '../core/policy/contract.ts';
import { LATE, within } from '../util/deadline.ts';
import { ProcuraError, type Reason, type ReasonCode } from '../util/errors.ts';
import type { JsonObject } from '../util/json.ts';
import { MAX_TIMER_MS } from '../util/time.ts';
import type { Dispatch, Send } from './call.ts';
import { codeOfThrown, neverLeft, type Reply } from './reply.ts';

export const cancelled: Reason = { code: 'CALL_CANCELLED', detail: 'it was cancelled before it left' };

export const digestMismatch: Reason = {
  code: 'DIGEST_MISMATCH',
  detail: 'what was about to be sent is not what was decided',
};

interface SendOptions<Value> {
  readonly decisionId: string;
  readonly idempotencyKey: string;
  readonly receipt: string | undefined;
  readonly timeoutMs: number;
  /** A process that was paused after the commit may have been taken for dead, and its call reconciled as never sent. */
  readonly hasExpired: boolean;
  /** Its caller cancelled it, or its process has stopped waiting for calls. */
  readonly isCancelled: boolean;
  readonly signal: AbortSignal | undefined;
  isDecided(outgoing: unknown): boolean;
  recheck(): Promise<readonly ReasonCode[]>;
  /** Is given the way to stop waiting, for a shutdown. */
  onWait(stop: () => void): void;
  /** Is given a reply that comes after the wait has ended. */
  onLateReply(reply: Reply<Value>): void;
}

/** Hands a call to its tool, and waits until it answers, times out or is cancelled. */
export function sendAndWait<Value>(
  send: Send<Value>,
  args: JsonObject,
  options: SendOptions<Value>,
): Promise<Reply<Value>> {
  const { signal } = options;
  if (options.isCancelled) return Promise.resolve(neverLeft([cancelled]));
  if (options.hasExpired) return Promise.resolve(neverLeft([expiredDecision]));

  return new Promise((resolve) => {
    let isWaiting = true;
    let controller: AbortController | undefined;
    let hasVerified = false;
    let mismatch: unknown;

    const finish = (reply: Reply<Value>) => {
      if (!isWaiting) return options.onLateReply(reply);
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
    const timer = setTimeout(giveUp, Math.min(options.timeoutMs, MAX_TIMER_MS), 'timeout');
    signal?.addEventListener('abort', cancel);
    options.onWait(cancel);

    const dispatch: Dispatch = {
      decisionId: options.decisionId,
      idempotencyKey: options.idempotencyKey,
      receipt: options.receipt,
      get signal() {
        controller ??= new AbortController();
        return controller.signal;
      },
      verify(outgoing) {
        if (passes(options.isDecided, outgoing)) {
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

    send(args, dispatch, options.recheck).then(
      (reply) => {
        // The handler was stopped before its first send, so nothing has left.
        const wasStopped =
          reply.ended === 'error_reply' && mismatch !== undefined && reply.error === mismatch && !hasVerified;
        finish(wasStopped ? neverLeft([digestMismatch]) : reply);
      },
      () => finish({ ended: 'lost' }),
    );
  });
}

/** What an adapter built itself may be anything, so a test that throws has failed. */
function passes(test: (value: unknown) => boolean, value: unknown): boolean {
  try {
    return test(value);
  } catch {
    return false;
  }
}

/** A host's handler as a way to send. What it throws is the tool's error reply. */
export function sendBy<Args, Value>(handler: (args: Args, dispatch: Dispatch) => Value): Send<Awaited<Value>> {
  return async (args, dispatch) => {
    try {
      const value = await handler(args as Args, dispatch);
      return { ended: 'succeeded', value, data: value };
    } catch (error) {
      return { ended: 'error_reply', error, code: codeOfThrown(error), data: error };
    }
  };
}

/** A call that has its reservation, and waits for its obligations. */
export interface ObligedCall {
  decisionId: string;
  tool: string;
  principal: string;
  actor: string;
  grant: string;
  args: JsonObject;
}

export type Obligations = ReadonlyMap<string, (call: ObligedCall) => unknown>;

export const unsupported = (name: string): Reason => ({
  code: 'OBLIGATION_UNSUPPORTED',
  detail: `nothing here can meet the obligation "${name}"`,
});

/** Runs the handler of each obligation in turn, for no longer than the decision holds. Returns why the call may not leave. */
export async function meetObligations(
  handlers: Obligations,
  names: readonly string[],
  call: ObligedCall,
  withinMs: number,
): Promise<Reason[]> {
  const untilMs = performance.now() + withinMs;
  for (const name of names) {
    try {
      const met = await within(Math.max(0, untilMs - performance.now()), handlers.get(name)?.({ ...call }));
      if (met === LATE) return [expiredDecision];
    } catch {
      return [{ code: 'OBLIGATION_FAILED', detail: `the handler of the obligation "${name}" failed` }];
    }
  }
  return [];
}
