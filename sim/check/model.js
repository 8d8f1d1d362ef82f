/**
 * One tenant, as simply as it can be kept. It learns from the log only what happened and in which order. Amounts, keys
 * and limits are those that the clients asked for. It shares no code with Procura.
 */
import { BARRED } from '../../faults/deployment.js';
import { actorOf } from '../../faults/operator.js';
import { APPROVAL_TTL_MS, CONTESTED, SUM_CENTS } from '../deployment.js';
import { WINDOW_MS } from './call.js';

/** An approver is shown this many earlier calls, and no more. */
const MAX_SHOWN = 5;

const append = (map, key, value) => map.get(key)?.push(value) ?? map.set(key, [value]);

export class Model {
  grants = new Map();
  /** By actor, the commit that blocked it. */
  blocked = new Map();
  approvals = new Map();
  /** By call that was allowed: its state. */
  states = new Map();
  /** The calls that are neither spent nor freed. */
  open = new Set();
  #terms;
  /** By business key or nonce, the call that has it. */
  #owners = new Map();
  /** By invoice: the keys under which it was sent, and the approvals in which it was rejected. */
  #keys = new Map();
  #rejections = new Map();
  /** The contexts that have read private data. */
  #informed = new Set();
  /** The calls that were allowed: by their run, and by the payout that they refund. */
  #runs = new Map();
  #refunds = new Map();
  /** By call that was spent, what it counts for and since when. */
  #payments = new Map();

  /** `terms` has each grant that was asked for. */
  constructor(terms) {
    this.#terms = terms;
  }

  chainOf(id) {
    return this.grants.get(id)?.chain ?? [];
  }

  #nonceOf({ nonce, grant }) {
    return nonce && `nonce ${this.chainOf(grant)[0]?.terms.id} ${nonce}`;
  }

  /** Why nothing may leave under a grant at that time. */
  stops(id, atMs) {
    const codes = this.grants.has(id) ? [] : ['GRANT_NOT_FOUND'];
    for (const grant of this.chainOf(id)) {
      if (grant.isRevoked) codes.push('GRANT_REVOKED');
      if (grant.isSuspended) codes.push('GRANT_SUSPENDED');
      if (this.blocked.has(grant.actor)) codes.push('ACTOR_BLOCKED');
      if (grant.hasExpired || atMs >= grant.expiresAtMs) codes.push('GRANT_EXPIRED');
    }
    return codes;
  }

  /** Each reason for which a call must not run at that time, unless a person has approved it. */
  obstacles(call, atMs, policy) {
    const { grant, suppliers, cents, keys } = call;
    const codes = this.stops(grant, atMs);
    for (const { terms, calls, held, spent, payments } of this.chainOf(grant)) {
      if (!suppliers.every((supplier) => terms.suppliers.includes(supplier))) codes.push('RESOURCE_NOT_ALLOWED');
      if (calls >= terms.calls) codes.push('CALL_LIMIT_EXCEEDED');
      if (cents === 0) continue;
      if (held + spent + cents > terms.cents) codes.push('BUDGET_EXCEEDED');
      if (!(held + spent + cents > terms.centsInWindow)) continue;
      const recent = payments.reduce((sum, paid) => sum + (paid.atMs > atMs - WINDOW_MS ? paid.cents : 0), 0);
      if (held + recent + cents > terms.centsInWindow) codes.push('BUDGET_EXCEEDED');
    }
    if (this.#owners.has(this.#nonceOf(call))) codes.push('REPLAY_DETECTED');
    if (keys.some((key, index) => this.#owners.has(key) || keys.indexOf(key) < index)) codes.push('DUPLICATE_REQUEST');
    if (policy === 'missing') codes.push('POLICY_BUNDLE_MISSING');
    const leaks = call.tool === 'notify' && this.#informed.has(call.context);
    const isSplit = call.run && this.#total(this.#runs.get(call.run)) + cents > SUM_CENTS;
    if (call.refund && call.refund.cents > this.#refundable(call.refund.payout)) codes.push('AMOUNT_EXCEEDED');
    if (leaks || isSplit || suppliers.includes(BARRED) || (policy === 'strict' && suppliers.includes(CONTESTED)))
      codes.push('POLICY_DENIED');
    return codes;
  }

  /** Of those that are spent, or else held too. */
  #total(calls = [], { isSpent = false } = {}) {
    const counting = calls.filter((call) => this.states.get(call) === 'committed' || (!isSpent && this.open.has(call)));
    return counting.reduce((sum, { cents, refund }) => sum + (refund?.cents ?? cents), 0);
  }

  #refundable(payout) {
    return this.#total([payout], { isSpent: true }) - this.#total(this.#refunds.get(payout));
  }

  /** A payment counts for what has not come back. */
  #recount(call) {
    const payment = this.#payments.get(call);
    const [paid, refunded] = [[call], this.#refunds.get(call)].map((calls) => this.#total(calls, { isSpent: true }));
    const cents = Math.max(0, paid - refunded);
    for (const grant of this.chainOf(call.grant)) grant.spent += cents - payment.cents;
    payment.cents = cents;
  }

  /** The calls, rejections and items of its own that a call may repeat. */
  precedents({ events }) {
    const found = [];
    for (const [index, event] of events.entries()) {
      for (const key of this.#keys.get(event) ?? []) if (this.#owners.has(key)) found.push(this.#owners.get(key).id);
      found.push(...(this.#rejections.get(event) ?? []));
      if (events.indexOf(event) < index) found.push(`item ${index}`);
    }
    return found;
  }

  /** Why an approval does not let a call run, if it does not. */
  flawOf(approvalId, call, atMs) {
    const { asked, state, seq, expiresAtMs, shown } = this.approvals.get(approvalId) ?? {};
    if (state !== 'approved') return `is ${state ?? 'missing'}`;
    if (asked.tool !== call.tool || asked.args !== call.args || asked.grant !== call.grant)
      return 'is for another request';
    if (atMs >= expiresAtMs) return 'has expired';
    if (this.chainOf(call.grant).some(({ stoppedAtSeq }) => stoppedAtSeq > seq)) return 'ended with its grant';
    const precedents = this.precedents(call);
    if (precedents.length <= MAX_SHOWN && precedents.some((each) => !shown.includes(each)))
      return 'was given out of sight of an earlier payment';
  }

  /** `event` is a record, with the `call` that it is about and the `commit` that it is in. */
  apply(event) {
    const { type, grant: id, approvalId, commit } = event;
    const grant = this.grants.get(id);
    const approval = approvalId && this.approvals.get(approvalId);
    switch (type) {
      case 'decision':
        return this.#decide(event, approval);
      case 'transition':
        return this.#move(event);
      case 'grant.issued':
      case 'grant.delegated':
        return this.#add(event);
      case 'grant.renewed':
        return Object.assign(grant, { expiresAtMs: Date.parse(event.statement.expires_at), hasExpired: false });
      case 'grant.revoked':
        return Object.assign(grant, { isRevoked: commit, isSuspended: undefined, stoppedAtSeq: event.seq });
      case 'grant.suspended':
        return Object.assign(grant, { isSuspended: commit, stoppedAtSeq: event.seq });
      case 'grant.resumed':
        return Object.assign(grant, { isSuspended: undefined });
      case 'actor.blocked':
        return this.blocked.set(event.actor, commit);
      case 'actor.unblocked':
        return this.blocked.delete(event.actor);
      case 'approval.approved':
      case 'approval.restored':
        return Object.assign(approval, { state: 'approved' });
      case 'approval.rejected':
        for (const each of approval.asked.events) append(this.#rejections, each, approvalId);
        return Object.assign(approval, { state: 'rejected' });
      case 'approval.cancelled':
      case 'approval.expired':
        return Object.assign(approval, { state: 'closed' });
    }
  }

  #add({ grant: id, statement }) {
    const terms = this.#terms.get(id);
    const grant = {
      terms,
      actor: actorOf(id),
      chain: [...this.chainOf(terms.chain.at(-2)?.id)],
      // Each of these two is the commit that made it so.
      isRevoked: undefined,
      isSuspended: undefined,
      stoppedAtSeq: -1,
      expiresAtMs: Date.parse(statement.expires_at),
      hasExpired: false,
      calls: 0,
      held: 0,
      spent: 0,
      payments: [],
    };
    grant.chain.push(grant);
    this.grants.set(id, grant);
  }

  #decide({ call, effect, reasonCodes, approvalId, atMs, seq }, approval) {
    const chain = this.chainOf(call.grant);
    if (reasonCodes.includes('GRANT_EXPIRED'))
      for (const grant of chain) grant.hasExpired ||= !grant.isSuspended && atMs >= grant.expiresAtMs;
    if (effect === 'approval_required' && !approval) {
      const expiresAtMs = call.isLarge ? atMs + APPROVAL_TTL_MS : Infinity;
      this.approvals.set(approvalId, { asked: call, state: 'pending', seq, expiresAtMs, shown: this.precedents(call) });
    }
    if (effect !== 'allow') return;
    if (approval) Object.assign(approval, { state: 'used', user: call });
    for (const grant of chain) {
      grant.calls++;
      grant.held += call.cents;
    }
    if (call.nonce) this.#owners.set(this.#nonceOf(call), call);
    for (const [index, key] of call.keys.entries()) {
      this.#owners.set(key, call);
      if (!this.#keys.get(call.events[index])?.includes(key) && !call.run) append(this.#keys, call.events[index], key);
    }
    if (call.run) append(this.#runs, call.run, call);
    if (call.refund) append(this.#refunds, call.refund.payout, call);
    if (call.tool === 'peek') this.#informed.add(call.context);
    this.states.set(call, 'allowed');
    this.open.add(call);
  }

  #move({ call, state, cause, atMs }) {
    const { cents, keys } = call;
    const isSpent = state === 'committed' && this.states.get(call) !== state;
    const closes = (isSpent || state === 'released' || state === 'ended') && this.open.delete(call);
    this.states.set(call, state);
    if (!closes && !isSpent && state !== 'reversed') return;
    if (isSpent && cents > 0) this.#payments.set(call, { atMs, cents: 0 });
    for (const grant of this.chainOf(call.grant)) {
      if (closes) grant.held -= cents;
      if (cause === 'never_left') grant.calls--;
      if (isSpent && cents > 0 && grant.terms.centsInWindow) grant.payments.push(this.#payments.get(call));
    }
    const paid = call.refund?.payout ?? call;
    if (this.#payments.has(paid)) this.#recount(paid);
    // A success that comes after a release takes its keys again.
    if (isSpent && !closes) for (const key of keys) this.#owners.set(key, call);
    if (state !== 'released' && state !== 'reversed') return;
    for (const claim of [...keys, this.#nonceOf(call)])
      if (this.#owners.get(claim) === call) this.#owners.delete(claim);
  }
}
