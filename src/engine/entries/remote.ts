/** The same path for an enforcement point in another process, which asks for `admit`, dispatch and `settle` one at a time. */

import { expiredDecision, type RuntimeDecision, type RuntimeDecisionInput } from '../../core/policy/contract.ts';
import { freeze } from '../../core/request/freeze.ts';
import { digestedForm } from '../../core/request/request.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Keys } from '../../deployment/keys.ts';
import { markDispatched } from '../../ledger/dispatch.ts';
import type { Reservation, Ticket } from '../../ledger/rows/calls.ts';
import { canHold } from '../../ledger/settle.ts';
import type { ReasonCode } from '../../util/errors.ts';
import { canonical, differences, type JsonObject } from '../../util/json.ts';
import type { Call } from '../call.ts';
import type { CallContext } from '../context.ts';
import { meetConfigured, senderMeets } from '../endpoints/obligations.ts';
import type { Engine } from '../engine.ts';
import { type Outcome, refused } from '../outcome.ts';
import { admit, begin, settle } from '../pipeline.ts';
import { reasonsFor } from '../refusal.ts';
import { neverLeft, type Reply, type ReplyTerms, replyTermsOf } from '../reply.ts';
import { digestMismatch } from '../send.ts';

/** All that a remote enforcement point needs for step 7. */
export interface Reserved extends ReplyTerms {
  status: 'reserved';
  decisionId: string;
  /** The credential for dispatch and settlement. It outlasts the access token, so a long call can still be settled. */
  reservation: string;
  input: RuntimeDecisionInput;
  decision: RuntimeDecision;
  /** The canonical request, but for its `args`. */
  request: JsonObject;
  /** Paths and URLs as they were checked, which are what must be sent. */
  rewrites: ReturnType<typeof differences>;
  /** What stands for each secret in the digest. */
  concealed: ReturnType<typeof differences>;
  idempotencyKey: string;
  receipt: string | undefined;
  timeoutMs: number;
}

/** What a reservation credential says. The reservation itself stays in the store. */
export interface Handle extends Pick<Ticket, 'id' | 'inputDigest' | 'policyDigest'> {
  readonly tenant: string;
}

export const handleOf = ({ config }: Engine, { id, inputDigest, policyDigest }: Ticket): Handle => ({
  tenant: config.tenant,
  id,
  inputDigest,
  policyDigest,
});

const ENCRYPTED_AS = 'reservation';

export function readHandle(keys: Keys, credential: string): Handle | undefined {
  try {
    return JSON.parse(keys.decrypt(credential, ENCRYPTED_AS));
  } catch {
    return undefined;
  }
}

export const reserveRemotely = (
  engine: Engine,
  call: Call & Required<Pick<Call, 'remote'>>,
): Promise<Reserved | Outcome<never>> =>
  begin(engine, call, 'call', async (ctx) => {
    const ticket = await admitRemotely(ctx);
    return 'status' in ticket ? ticket : describe(ctx, ticket);
  });

/** Steps 1 to 6, and the obligations that have a URL. Those need the arguments, which no later request brings. */
export async function admitRemotely(ctx: CallContext): Promise<Reservation | Outcome<never>> {
  const ticket = await admit(ctx);
  if ('status' in ticket) return ticket;
  const reasons = await meetConfigured(ctx);
  if (reasons.length === 0) return ticket;
  ctx.stopwatch?.refused?.(reasons);
  // In an outage the reservation ends when its time is up.
  await settle(ctx.engine, ticket, neverLeft(reasons)).catch(reasonsFor);
  return refused(ticket.id, reasons, ctx.engine.config.explain);
}

function describe(ctx: CallContext, ticket: Reservation): Reserved {
  const { engine, call, decisionId, purpose, input, verdict } = ctx;
  const { tenant, config } = engine;
  const { tool, args } = ctx.request;
  const { args: digested, ...request } = digestedForm(ctx.request, purpose, engine.conceal);
  const obligations = verdict.decision.obligations.filter((name) => senderMeets(ctx, name));
  return {
    status: 'reserved',
    decisionId,
    reservation: tenant.keys.encrypt(JSON.stringify(handleOf(engine, ticket)), ENCRYPTED_AS),
    input,
    // If a person's approval was needed, the reservation has used it.
    decision: { ...verdict.decision, effect: 'allow', reasonCodes: [], obligations },
    request: JSON.parse(canonical(request)),
    rewrites: differences(freeze(call.args ?? {}, config.limits), args),
    concealed: differences(args, digested),
    idempotencyKey: ticket.idempotencyKey,
    receipt: ctx.receipt,
    timeoutMs: tool.timeoutMs,
    ...replyTermsOf(tool, canHold(ticket)),
  };
}

async function ticketOf({ tenant }: Engine, { id, inputDigest, policyDigest }: Handle): Promise<Ticket | undefined> {
  const reservation = await tenant.row('reservations', id);
  return reservation && { ...reservation, inputDigest, policyDigest };
}

/** Step 8. It succeeds once for a reservation, and only for the digest that the caller computed from what it will send. */
export async function dispatchRemotely(
  engine: Engine,
  handle: Handle,
  inputDigest: string,
): Promise<Outcome<never> | undefined> {
  const ticket = await ticketOf(engine, handle);
  const isDecided = inputDigest === handle.inputDigest;
  const reasons = ticket
    ? await engine.tenant.commit(markDispatched(ticket, isDecided ? [] : [digestMismatch]))
    : [expiredDecision];
  return reasons.length > 0 ? refused(handle.id, reasons, engine.config.explain) : undefined;
}

export interface Report {
  readonly ended: Reply<unknown>['ended'];
  /** Of a reply, such as its HTTP status. The tool's declaration says what it means. */
  readonly code?: string | number | undefined;
  /** What the tool said, or as much of it as its declaration reads. */
  readonly reply?: unknown;
  /** Why a call never left. */
  readonly reason?: ReasonCode | undefined;
}

/** Step 9. It is safe to repeat, and a late report settles a hold. */
export async function settleRemotely(engine: Engine, handle: Handle, report: Report): Promise<void> {
  const { ended, code, reason, reply: data } = report;
  const ticket = await ticketOf(engine, handle);
  const reasons = reason ? [{ code: reason, detail: 'the enforcement point did not send it' }] : [];
  const reply = {
    ended,
    // A success keeps its code only for a declaration that reads it.
    code: ended === 'error_reply' || findTool(engine.config, ticket?.tool ?? '')?.outcome ? code : undefined,
    data,
    reasons,
    value: undefined,
    error: undefined,
  };
  if (ticket) await settle(engine, ticket, reply);
}
