/** What becomes of a payout after the bank has taken it. The bank reports that, late, repeatedly and in any order. */
import { SUM_CENTS } from './deployment.js';

const STORIES = [['done'], ['done'], ['done'], ['failed'], ['done', 'failed']];

export const referenceOf = (call) => `po-${call.id}`;

export class Provider {
  #world;
  #client;
  #payouts = [];
  #serial = 0;

  constructor(world, client) {
    this.#world = world;
    this.#client = client;
  }

  /** Splits a sum into parallel payouts, which a rule must add up. One that fails is tried again. */
  async payOut({ id: grant }) {
    const { random } = this.#world;
    const run = `run-${++this.#serial}`;
    const part = async (_, index) => {
      const args = { supplier: 's-1', run, part: index, cents: random.between(1, SUM_CENTS / 2) };
      for (let tries = 0; tries < 2; tries++) if (!(await this.#follow({ tool: 'payout', args, grant }))) return;
    };
    await Promise.all(Array.from({ length: 4 }, part));
  }

  /** Resolves to whether the bank took the payout, and it then failed. */
  async #follow(asked) {
    let story;
    const onActed = (call) => {
      this.#payouts.push(call);
      story = this.#tell(call);
    };
    await this.#client.call({ ...asked, onActed });
    return story;
  }

  async #tell(call) {
    const { clock, random } = this.#world;
    const wait = (mostMs) => clock.sleep(random.fraction() * mostMs);
    const sent = [];
    for (const state of ['pending', ...random.pick(STORIES)]) {
      call.providerState = state;
      if (state === 'failed') Object.assign(call, { hasActed: false, isFenced: true });
      for (let copies = random.between(0, 2); copies > 0; copies--)
        sent.push(wait(random.pick([2, 60])).then(() => this.#report(call, state, random.chance(0.5))));
      await wait(random.pick([2, 80]));
      if (state === 'done' && random.chance(0.3))
        sent.push(...[1, 2].map(() => wait(60).then(() => this.#refund(call))));
    }
    const reverse = ({ procura }) => procura.payments.reverse(call.id, { reason: 'the bank says so' });
    if (call.providerState === 'failed' && random.chance(0.3)) sent.push(this.#client.command('reverse', reverse));
    await Promise.all(sent);
    return call.providerState === 'failed';
  }

  /** Two of these are often more than was paid. */
  #refund(payout) {
    const cents = this.#world.random.between(1, payout.cents);
    const args = { supplier: 's-1', payout: referenceOf(payout), cents };
    const onActed = () => {
      payout.refundedCents += cents;
    };
    return this.#client.call({ tool: 'refund', args, grant: payout.grant, refunds: payout, onActed });
  }

  /** A webhook knows only the reference. A lookup knows its call too. */
  #report(call, state, isLookup) {
    const source = isLookup ? { source: 'lookup', decisionId: call.id } : { source: 'webhook' };
    const report = { tool: 'bank/payout', reference: referenceOf(call), state, ...source };
    return this.#client.command('report', ({ procura }) => procura.payments.report(report));
  }

  /** Says once more how each has ended, as lookups would after the last fault. */
  async catchUp() {
    await Promise.all(this.#payouts.map((call) => this.#report(call, call.providerState, true)));
  }
}
