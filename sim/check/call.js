import { APPROVAL_ABOVE_CENTS, eventsOf } from '../../faults/deployment.js';

export const APPROVER = 'human:approver';
/** Of every rolling budget. */
export const WINDOW_MS = 1000;

const MOVES_MONEY = ['pay', 'pay_batch', 'wire', 'transfer'];

/** What a call means, read from what its agent asked for, and what becomes of it outside the store. */
export function callOf(tenant, asked, process, clock) {
  const { tool, args, grant, nonce, context, meddles, refunds, onActed } = asked;
  const items = args.payments ?? [args];
  const movesMoney = MOVES_MONEY.includes(tool);
  const events = movesMoney ? eventsOf({ tool, args }) : [];
  const scope = tool === 'pay_batch' ? 'pay' : tool;
  return {
    id: undefined,
    tenant,
    tool,
    args: JSON.stringify(args),
    grant,
    nonce,
    context,
    meddles,
    suppliers: items.map(({ supplier }) => supplier),
    cents: movesMoney || tool === 'payout' ? items.reduce((sum, { cents }) => sum + cents, 0) : 0,
    /** The payouts that a rule adds up have one run. */
    run: args.run,
    refund: refunds && { payout: refunds, cents: args.cents },
    isLarge: tool !== 'pay_batch' && movesMoney && args.cents > APPROVAL_ABOVE_CENTS,
    /** The invoices that it pays, however they are written. */
    events,
    /** For each of those, its business key. */
    keys: args.run
      ? [`${args.run} ${args.part}`]
      : events.map((_, index) => `${scope} ${items[index].supplier} ${items[index].invoice.toLowerCase()}`),

    process,
    startedAt: clock.tick,
    startedMs: clock.nowMs,
    changesBefore: 0,
    /** The commits that have its decision, and its mark of dispatch. */
    decidedIn: undefined,
    markedIn: undefined,
    hasLeft: false,
    hasActed: false,
    onActed,
    toolStatus: undefined,
    /** Of a payout that the bank has taken. One that fails has then not acted after all. */
    providerState: undefined,
    refundedCents: 0,
    /** The tool has been told to decline it. */
    isFenced: false,
    /** Its refusal went to standard error. */
    isUnrecorded: false,
    /** A rollback took a record of it. */
    hasLostRecord: false,
    // For these two no guarantee counts its effect: a rollback took its mark of dispatch, or an operator released it unasked.
    isForgotten: false,
    isMisjudged: false,
  };
}
