/** The calls that the agents of one tenant think up. */
import { APPROVAL_ABOVE_CENTS, AUDITED, BARRED } from './deployment.js';

const SUPPLIERS = { 's-1': 40, 's-2': 40, [AUDITED]: 18, [BARRED]: 2 };
const TOOLS = { pay: 55, pay_batch: 12, transfer: 23, notify: 10 };
const REMEMBERED = 60;

export class Agent {
  #random;
  #recent = [];
  #serial = 0;

  constructor(random) {
    this.#random = random;
  }

  #item(supplier = this.#random.weighted(SUPPLIERS)) {
    return { supplier, invoice: `inv-${++this.#serial}`, cents: this.#random.between(1, 5000) };
  }

  fresh({ id: grant }, supplier) {
    const random = this.#random;
    const tool = random.weighted(TOOLS);
    const batch = () => ({ payments: Array.from({ length: random.between(2, 4) }, () => this.#item(supplier)) });
    const args = tool === 'pay_batch' ? batch() : this.#item(supplier);
    const call = { tool, args, grant, nonce: random.chance(0.5) ? `n-${this.#serial}` : undefined };
    if (this.#recent.push(call) > REMEMBERED) this.#recent.shift();
    return call;
  }

  /** One that needs an approval. */
  large({ id: grant }) {
    const cents = APPROVAL_ABOVE_CENTS + this.#random.between(1, 2000);
    return { tool: this.#random.pick(['pay', 'transfer']), args: { ...this.#item(), cents }, grant };
  }

  /** A recent call again: as it was, or its nonce on a new call, or its invoice in disguise under any grant. */
  repeat(grant) {
    const random = this.#random;
    const earlier = random.pick(this.#recent) ?? this.fresh(grant);
    const [item] = earlier.args.payments ?? [earlier.args];
    const disguised = { ...item, invoice: item.invoice.toUpperCase(), cents: random.between(1, 5000) };
    return random.pick([
      earlier,
      { tool: 'transfer', args: this.#item(), grant: earlier.grant, nonce: earlier.nonce },
      { tool: 'pay', args: disguised, grant: grant.id },
      { tool: 'pay_batch', args: { payments: [this.#item(), disguised] }, grant: grant.id },
    ]);
  }
}
