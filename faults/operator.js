/** What the people of one tenant do: they hand out authority, take it back, and reconcile holds. */
import { setTimeout as sleep } from 'node:timers/promises';

const LIVE_ROOTS = 2;
/** Somewhat more than a root's budget pays for. */
const USES_OF_A_ROOT = 90;
const MAX_DEPTH = 3;

const limitsOf = (cents, calls) => ({ budgets: [{ amount: (cents / 100).toFixed(2), currency: 'EUR' }], calls });

/**
 * The careful way to settle a hold. The fence comes first: a process that was taken for dead may only be
 * paused, and could otherwise deliver a call whose money and key have been freed.
 */
export const verdictOn = (tool, { decisionId }) => (tool.fence(decisionId) ? 'commit' : 'release');

export class Operator {
  #ask;
  #tool;
  #random;
  /** The trees that are in use, each a list with its root first. */
  #trees = [];
  #issuing = 0;
  #minted = 0;

  constructor(ask, tool, random) {
    this.#ask = ask;
    this.#tool = tool;
    this.#random = random;
  }

  /** A grant to work under, or undefined in an outage. Trees wear out, and new ones take their place. */
  async grant() {
    this.#trees = this.#trees.filter(([root]) => root.uses < USES_OF_A_ROOT);
    if (this.#trees.length + this.#issuing < LIVE_ROOTS) await this.#issue();
    if (this.#trees.length === 0) return undefined;
    const tree = this.#random.pick(this.#trees);
    tree[0].uses++;
    return this.#random.pick(tree);
  }

  async #issue() {
    const cents = this.#random.between(80_000, 250_000);
    const root = { id: `g-${++this.#minted}`, cents, depth: 0, uses: 0 };
    root.tree = [root];
    this.#issuing++;
    const { value } = await this.#ask('grants.issue', [
      {
        ...this.#draft(root),
        principal: { type: 'human', id: 'human:owner' },
        resources: ['mcp://bank/**'],
        aars_actions: ['transact'],
        limits: limitsOf(cents),
        expires_at: new Date(Date.now() + 24 * 3_600_000).toISOString(),
      },
    ]);
    this.#issuing--;
    if (value) this.#trees.push(root.tree);
  }

  #draft({ id, depth }) {
    return {
      authority_id: id,
      actor: { type: 'agent', id: `agent:${id}` },
      delegation: { redelegation: depth < MAX_DEPTH, max_depth: MAX_DEPTH - depth },
    };
  }

  /** Siblings are together given more than their parent has. Resolves to the child, if it was made. */
  async delegate(parent) {
    const random = this.#random;
    const { tree, depth } = parent;
    const cents = random.chance(0.5) ? parent.cents : random.between(parent.cents >> 2, parent.cents);
    const calls = parent.calls ?? (random.chance(0.25) ? random.between(2, 10) : undefined);
    const child = { id: `g-${++this.#minted}`, cents, calls, depth: depth + 1, tree, parent };
    const draft = { ...this.#draft(child), limits: limitsOf(cents, calls) };
    const { value } = await this.#ask('grants.delegate', [parent.id, draft, { actor: `agent:${parent.id}` }]);
    if (!value) return undefined;
    tree.push(child);
    return child;
  }

  async revoke(grant) {
    await this.#ask('grants.revoke', [grant.id]);
    const isUnder = (each) => each !== undefined && (each === grant || isUnder(each.parent));
    const { tree } = grant;
    if (grant === tree[0]) grant.uses = Infinity;
    else tree.splice(0, tree.length, ...tree.filter((each) => !isUnder(each)));
  }

  async suspend(grant) {
    await this.#ask('grants.suspend', [grant.id]);
    await sleep(this.#random.between(0, 30));
    await this.#ask('grants.resume', [grant.id]);
  }

  answer(approvalId) {
    return this.#ask(this.#random.chance(0.9) ? 'approvals.approve' : 'approvals.reject', [
      approvalId,
      { by: 'human:approver' },
    ]);
  }

  /** Settles most of the holds. Another operator may be at the same ones. */
  async reconcile() {
    const { value: holds = [] } = await this.#ask('holds.list', []);
    await Promise.all(
      holds
        .filter(() => this.#random.chance(0.7))
        .map((hold) =>
          this.#ask(`holds.${verdictOn(this.#tool, hold)}`, [hold.holdId, { reason: 'the bank says so' }]),
        ),
    );
  }
}
