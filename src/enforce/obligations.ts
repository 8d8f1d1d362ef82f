import type { Reason } from '../base/codes.ts';
import { expiredDecision } from '../ledger/reserve.ts';
import type { Ticket } from '../ledger/rows.ts';
import type { Decided } from './proposal.ts';
import type { Runtime } from './runtime.ts';

/** Runs the handler of each obligation in turn, for no longer than the decision holds. Returns why the call may not leave. */
export async function meetObligations(
  runtime: Runtime,
  { beside, verdict }: Decided,
  ticket: Ticket,
): Promise<Reason[]> {
  const { id: decisionId, tool, principal, actor, grant, expiresAtMs } = ticket;
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<typeof expiredDecision>((resolve) => {
    timer = setTimeout(resolve, expiresAtMs - runtime.tenant.store.nowMs(), expiredDecision);
  });
  try {
    for (const name of verdict.decision.obligations) {
      try {
        const met = runtime.obligations.get(name)?.({
          decisionId,
          tool,
          principal,
          actor,
          grant,
          args: beside.request.args,
        });
        if ((await Promise.race([met, expiry])) === expiredDecision) return [expiredDecision];
      } catch {
        return [{ code: 'OBLIGATION_FAILED', detail: `the handler of the obligation "${name}" failed` }];
      }
    }
    return [];
  } finally {
    clearTimeout(timer);
  }
}
