/** What the people of one tenant do: they hand out authority, take it back, answer requests and reconcile holds. */
import { AUDITED, BARRED } from '../faults/deployment.js';
import { actorOf, MAX_DEPTH } from '../faults/operator.js';
import { APPROVER, WINDOW_MS } from './check/call.js';
import { fence } from './tool.js';

const SUPPLIERS = ['s-1', 's-2', AUDITED, BARRED];
const LIVE_ROOTS = 2;
/** Somewhat more than a root's budget pays for. */
const USES_OF_A_ROOT = 220;

const budgetOf = (cents, per) => ({ amount: (cents / 100).toFixed(2), currency: 'EUR', ...(per && { per }) });

const draftOf = ({ id, chain, cents, centsInWindow, calls, suppliers }) => ({
  authority_id: id,
  actor: { type: 'agent', id: actorOf(id) },
  resources: suppliers.map((supplier) => `mcp://bank/suppliers/${supplier}`),
  limits: { budgets: [budgetOf(cents), ...(centsInWindow ? [budgetOf(centsInWindow, `${WINDOW_MS}ms`)] : [])], calls },
  delegation: { redelegation: chain.length <= MAX_DEPTH, max_depth: MAX_DEPTH + 1 - chain.length },
});

export class Operator {
  #world;
  #client;
  /** The grants that agents work under. */
  #inUse = [];
  #roots = 0;

  constructor(world, client) {
    this.#world = world;
    this.#client = client;
  }

  /** A grant to work under, or undefined while there is none. Trees wear out, and new ones take their place. */
  grant() {
    if (this.#roots < LIVE_ROOTS) void this.#plant();
    const grant = this.#world.random.pick(this.#inUse);
    if (grant && ++grant.chain[0].uses > USES_OF_A_ROOT) this.retire(grant.chain[0]);
    return grant;
  }

  async #plant() {
    this.#roots++;
    const root = await this.issue();
    if (root) this.#inUse.push(root);
    else this.#roots--;
  }

  share(grant) {
    if (grant && this.#inUse.includes(grant.chain.at(-2))) this.#inUse.push(grant);
  }

  retire(grant) {
    if (grant.chain.length === 1 && this.#inUse.includes(grant)) this.#roots--;
    this.#inUse = this.#inUse.filter(({ chain }) => !chain.includes(grant));
  }

  #termsOf(terms, parent) {
    const { grants } = this.#world.checker.tenants[this.#client.tenant];
    const grant = { id: `g-${grants.size + 1}`, uses: 0, ...terms };
    grant.chain = [...(parent?.chain ?? []), grant];
    grants.set(grant.id, grant);
    return grant;
  }

  /** Resolves to the root, if it is known to be made. */
  async issue({ isAmple = false } = {}) {
    const { random, database } = this.#world;
    const root = this.#termsOf({
      cents: random.between(400_000, 900_000),
      centsInWindow: !isAmple && random.chance(0.2) ? random.between(150_000, 400_000) : undefined,
      suppliers: SUPPLIERS,
    });
    const forMs = !isAmple && random.chance(0.15) ? random.between(100, 3000) : random.pick([1, 100]) * 3_600_000;
    const draft = {
      ...draftOf(root),
      principal: { type: 'human', id: 'human:owner' },
      aars_actions: ['transact'],
      expires_at: new Date(database.machine.nowMs() + forMs).toISOString(),
    };
    return (await this.#client.command('issue', ({ procura }) => procura.grants.issue(draft))) && root;
  }

  /** Siblings are together given more than their parent has. */
  async delegate(parent, suppliers = parent.suppliers) {
    const { random } = this.#world;
    const cents = random.chance(0.6) ? parent.cents : random.between(parent.cents >> 3, parent.cents);
    const terms = {
      cents,
      centsInWindow: parent.centsInWindow && Math.min(cents, parent.centsInWindow),
      calls: parent.calls ?? (random.chance(0.25) ? random.between(1, 6) : undefined),
      suppliers,
    };
    const child = this.#termsOf(terms, parent);
    const delegate = ({ procura }) => procura.grants.delegate(parent.id, draftOf(child), { actor: actorOf(parent.id) });
    return (await this.#client.command('delegate', delegate)) && child;
  }

  #end(how, grant, end) {
    const { checker, clock } = this.#world;
    const askedAt = clock.tick;
    return this.#client.command(how, async ({ procura }, process) => {
      await end(procura);
      if (process.isAlive) checker.ended(this.#client.tenant, grant, how, askedAt);
      return true;
    });
  }

  revoke(grant) {
    return this.#end('revoke', grant, ({ grants }) => grants.revoke(grant.id));
  }

  /** Stops a grant by `suspend` or `block`, and lets it go again when `meanwhile` is over. */
  async interrupt(grant, how, meanwhile) {
    if (grant.isInterrupted) return;
    grant.isInterrupted = true;
    const [part, id, lift] =
      how === 'block' ? ['actors', actorOf(grant.id), 'unblock'] : ['grants', grant.id, 'resume'];
    await this.#end(how, grant, (procura) => procura[part][how](id));
    await meanwhile();
    await this.#client.command(lift, ({ procura }) => procura[part][lift](id));
    grant.isInterrupted = false;
  }

  renew({ id }, term) {
    return this.#client.command('renew', ({ procura }) => procura.grants.renew(id, term));
  }

  answer(approvalId, verdict, by = APPROVER) {
    return this.#client.command(verdict, ({ procura }) => procura.approvals[verdict](approvalId, { by }));
  }

  /** Settles holds, each with the chance `share`. A careless operator releases one without asking the bank. */
  async reconcile({ share = 1, carelessness = 0 } = {}) {
    const { random, checker } = this.#world;
    const holds = (await this.#client.command('holds', ({ procura }) => procura.holds.list())) ?? [];
    const settle = ({ holdId }) => {
      const call = checker.calls.get(holdId);
      const isCareless = random.chance(carelessness);
      call.isMisjudged ||= isCareless;
      const verdict = !isCareless && fence(call) ? 'commit' : 'release';
      return this.#client.command(verdict, ({ procura }) =>
        procura.holds[verdict](holdId, { reason: 'asked the bank' }),
      );
    };
    await Promise.all(holds.filter(() => random.chance(share)).map(settle));
  }
}
