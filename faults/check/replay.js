import { recordedCents } from './view.js';

const COLUMN = { reserved: 'held', dispatched: 'held', unknown: 'held', committed: 'spent' };

/** A naive ledger: what each grant has spent and holds, worked out from the evidence alone, one record at a time. */
export class Replay {
  /** The latest state of each decision. */
  states = new Map();
  #accounts = new Map();
  #decisions;

  constructor({ decisions }) {
    this.#decisions = decisions;
  }

  account(grant) {
    if (!this.#accounts.has(grant)) this.#accounts.set(grant, { spent: 0, held: 0, calls: 0 });
    return this.#accounts.get(grant);
  }

  apply({ type, decisionId, state, cause, chain }) {
    if (type !== 'transition') return;
    const cents = recordedCents(this.#decisions.get(decisionId) ?? {});
    const before = this.states.get(decisionId);
    this.states.set(decisionId, state);
    for (const account of chain.map((grant) => this.account(grant))) {
      if (COLUMN[before]) account[COLUMN[before]] -= cents;
      if (COLUMN[state]) account[COLUMN[state]] += cents;
      if (before === undefined) account.calls++;
      if (cause === 'never_left') account.calls--;
    }
  }
}
