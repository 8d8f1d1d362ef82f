/** An agent's own grant, over `/v1/own`. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type ApprovalAnswer, checkedWait, type OwnGrant } from '../../engine/own-grant.ts';
import { ProcuraError } from '../../util/errors.ts';
import { SECOND_MS } from '../../util/time.ts';

/** A longer wait is made of several, each of which ends well before its request would time out. */
const LONGEST_POLL_MS = 20 * SECOND_MS;

/** Throws a ProcuraError unless the server agrees. */
export type Ask = <Result>(path: string, body?: object, signal?: AbortSignal) => Promise<Result>;

const isOutage = (error: unknown) => error instanceof ProcuraError && error.reasonCodes[0] === 'SERVICE_UNAVAILABLE';

export const remoteGrant = (ask: Ask, closing: AbortSignal): OwnGrant => ({
  budget: () => ask('budget'),

  revoke: async (grant, { reason } = {}) => ask(`grants/${encodeURIComponent(grant)}/revoke`, { reason }),

  async waitForApproval(id, options = {}) {
    const deadlineMs = performance.now() + checkedWait(options);
    const signal = AbortSignal.any([closing, ...(options.signal ? [options.signal] : [])]);
    const leftMs = () => (signal.aborted ? 0 : deadlineMs - performance.now());
    const path = `approvals/${encodeURIComponent(id)}`;
    let answer = await ask<ApprovalAnswer>(path);
    while (answer.status === 'pending' && leftMs() > 0) {
      const [waitMs, askedMs] = [Math.ceil(Math.min(leftMs(), LONGEST_POLL_MS)), performance.now()];
      try {
        answer = await ask(`${path}?wait=${waitMs}ms`, undefined, signal);
      } catch (error) {
        // The server may restart while a person thinks.
        if (!isOutage(error)) throw error;
      }
      // One that has no room to wait answers at once.
      if (answer.status === 'pending')
        await sleep(Math.max(0, Math.min(leftMs(), askedMs + SECOND_MS - performance.now())));
    }
    return answer;
  },
});
