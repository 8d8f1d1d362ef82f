/**
 * Sees all that crosses a boundary of Procura: each commit, each call of the tool and each answer. It judges each as it
 * happens, so a violation names the moment. It shares no code with Procura.
 */
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { centsOf } from '../../faults/check/view.js';
import { DECLINED } from '../../faults/deployment.js';
import { countEffects } from './effects.js';
import { Model } from './model.js';
import { JUDGES } from './records.js';

export const CHECKS = [
  'exact-request',
  'delegation',
  'revocation',
  'expiry',
  'overspend',
  'approval',
  'double-effect',
  'policy',
  'answers',
  'evidence',
  'rollback',
  'accounting',
  'invariants',
  'survival',
];

const EXAMPLES = 3;
/** Procura may give up on a call that it has had to decide again this often. */
const MAX_REDECIDED = 10;
const OUTAGES = ['STORE_UNAVAILABLE', 'STORE_ROLLED_BACK', 'POLICY_BUNDLE_MISSING', 'LEDGER_INCONSISTENT'];
const ENDINGS = ['revoke', 'suspend', 'block'];

export class Checker {
  /** By decision. */
  calls = new Map();
  /** By name: the `grants` that were asked for, and the `model` of the log as it now is. */
  tenants = {};
  /** How often a policy, a grant or a block has changed. */
  changes = 0;
  #world;
  #violations = {};
  #figures = {};
  #trace = createHash('sha256');
  #digest;
  #lastRollbackAt = -1;
  /** By machine, since when it knows of a rollback that no operator has accepted. */
  #witnesses = new Map();
  /** By machine, when its witness was last damaged. */
  #forgotAt = new Map();
  #isResuming = false;

  constructor(world) {
    this.#world = world;
    for (const name of world.tenants) {
      const grants = new Map();
      this.tenants[name] = { grants, model: new Model(grants) };
    }
  }

  violated(check, text) {
    const { clock, plan } = this.#world;
    this.#violations[check] ??= { count: 0, examples: [] };
    const found = this.#violations[check];
    if (++found.count <= EXAMPLES) found.examples.push(`at ${clock.nowMs.toFixed(1)} ms: ${text}`);
    if (plan.until.includes(check)) clock.stop();
  }

  #note(findings) {
    for (const [check, text] of findings) this.violated(check, text);
  }

  #count(figure, by = 1) {
    this.#figures[figure] = (this.#figures[figure] ?? 0) + by;
  }

  #wasTroubled(sinceMs) {
    return sinceMs <= this.#world.troubledUntilMs;
  }

  /** No process can take the store's time to be later than this. */
  get latestMs() {
    const { machine } = this.#world.database;
    return machine.nowMs(machine.highestOffsetMs);
  }

  began(call, decisionId) {
    call.changesBefore = this.changes;
    call.id = decisionId;
    this.calls.set(decisionId, call);
  }

  committed(commit, lines, firstSeq) {
    const { model } = this.tenants[commit.tenant];
    if (commit.isFold) this.#count('folds');
    commit.events = lines.map((line, index) => {
      if (!this.#digest) this.#trace.update(line);
      const event = this.#eventOf(JSON.parse(line), commit);
      const { type, call, seq, state } = event;
      if (seq !== firstSeq + index) this.violated('evidence', `record ${firstSeq + index} has the number ${seq}`);
      if (type in JUDGES) this.#note(JUDGES[type](model, event, this));
      model.apply(event);
      if (type === 'decision') call.decidedIn = commit;
      else if (state === 'dispatched') call.markedIn = commit;
      else if (type === 'store.resumed') this.#witnesses.clear();
      else if (/^(grant|actor)\.(?!issued|delegated|refused)/.test(type)) this.changes++;
      if (type !== 'decision') this.#count(type === 'transition' ? `calls ${state}` : `records of ${type}`);
      return event;
    });
  }

  /** Only what the model needs is kept, so a world stays small. */
  #eventOf(record, commit) {
    const { type, seq, time, effect, reasonCodes, state, cause, approvalId, by, actor, grant, chain } = record;
    const { inFlight, statement, decisionId } = record;
    const [call, atMs] = [this.calls.get(decisionId), Date.parse(time)];
    // biome-ignore format: one shape for every kind of record
    return { type, seq, atMs, commit, call, effect, reasonCodes, state, cause, approvalId, by, actor, grant, chain, inFlight, statement };
  }

  /** The store has lost its last commits. It is a rollback if one of them was durable. */
  lost(commits, kept) {
    const { tick } = this.#world.clock;
    for (const { isDurable, events = [], process, actedOnAt } of commits) {
      this.#count(isDurable ? 'durable commits lost' : 'unflushed commits lost');
      if (!isDurable) continue;
      this.#lastRollbackAt = tick;
      for (const { call, state } of events) {
        if (call) call.hasLostRecord = true;
        if (state === 'dispatched') call.isForgotten = true;
      }
      // A resumption that is under way accepts this loss too.
      const isWitnessed = actedOnAt > (this.#forgotAt.get(process?.machine) ?? -1) && !this.#isResuming;
      if (isWitnessed && !this.#witnesses.has(process.machine)) this.#witnesses.set(process.machine, tick);
    }
    for (const tenant of Object.values(this.tenants)) tenant.model = new Model(tenant.grants);
    for (const { tenant, events = [] } of kept) for (const event of events) this.tenants[tenant].model.apply(event);
  }

  forgot(machine) {
    this.#witnesses.delete(machine);
    this.#forgotAt.set(machine, this.#world.clock.tick);
  }

  async whileResuming(resume) {
    this.#isResuming = true;
    const result = await resume();
    this.#isResuming = false;
    return result;
  }

  /** Whether, before the call began, its machine had acted on a commit that the store has since lost. */
  mustHalt({ process, startedAt }) {
    return startedAt > (this.#witnesses.get(process.machine) ?? Infinity);
  }

  /** A process has done something outside that rests on this commit of its own. Returns whether that was safe. */
  #actOn(commit) {
    if (commit) commit.actedOnAt ??= this.#world.clock.tick;
    return commit?.isDurable;
  }

  left(call, args) {
    const { id, grant, tenant } = call;
    if (call.hasLeft) this.violated('double-effect', `${id} left twice`);
    call.hasLeft = true;
    if (JSON.stringify(args) !== call.args && !isDeepStrictEqual(structuredClone(args), JSON.parse(call.args)))
      this.violated('exact-request', `${id} asked for ${call.args}, and left as ${JSON.stringify(args)}`);
    if (!this.#actOn(call.markedIn))
      this.violated('evidence', `${id} left before its allow and its dispatch were on disk`);
    for (const { id: ended, revokedAt } of this.tenants[tenant].grants.get(grant).chain)
      if (call.startedAt > revokedAt && revokedAt > this.#lastRollbackAt)
        this.violated('revocation', `${id} began after the revocation of ${ended} had returned, and left`);
  }

  acted(call) {
    call.hasActed = true;
    this.#count('effects');
  }

  answered(call, { status, reasonCodes = [], message }) {
    const { id, hasLeft, toolStatus } = call;
    if (!this.#digest) this.#trace.update(`${this.#world.clock.nowMs} ${id} ${status}`);
    if (!hasLeft) return this.#refused(call, status, reasonCodes, message);
    this.#count(`answers of ${status}`);
    const isTrue =
      status === 'outcome_unknown' ||
      (status === 'done' && toolStatus === 200) ||
      (status === 'failed' && (toolStatus === DECLINED || (call.cents === 0 && toolStatus > 200)));
    if (!isTrue) this.violated('answers', `${id} is told ${status}, and the tool answered ${toolStatus}`);
  }

  #refused(call, status, codes, message) {
    const { id, process, startedMs } = call;
    const [code] = codes;
    this.#count(`refusals for ${code}`);
    if (!code || (status === 'unavailable') !== OUTAGES.includes(code))
      this.violated('answers', `${id} did not leave, and is told ${status}: ${codes}`);
    if (code === 'STORE_ROLLED_BACK' && this.#lastRollbackAt < 0)
      this.violated('rollback', `${id} was refused for a rollback, and there was none`);
    const isOutrun = message.includes('rests on kept changing') && this.changes - call.changesBefore >= MAX_REDECIDED;
    const hasNoCause =
      (code === 'STORE_UNAVAILABLE' && !this.#wasTroubled(startedMs) && !process.isClosing && !isOutrun) ||
      (code === 'CALL_CANCELLED' && !process.isClosing) ||
      (code === 'DIGEST_MISMATCH' && call.meddles !== 'adapter');
    if (hasNoCause) this.violated('answers', `${id} was refused for no cause: ${code}`);
    // A process that is closing takes no calls, so it decides none.
    if (call.isUnrecorded || (process.isClosing && !call.decidedIn && code === 'STORE_UNAVAILABLE')) return;
    if (!this.#actOn(call.decidedIn)) this.violated('evidence', `${id} was refused, and that is on no disk`);
  }

  warned(text) {
    const call = text.includes('not recorded') && this.calls.get(/"decisionId":"([^"]+)"/.exec(text)?.[1]);
    if (call) call.isUnrecorded = true;
    else if (text.includes('would not add up')) this.violated('invariants', text.trim());
    else if (!text.includes('gone back in time')) this.violated('survival', text.trim());
    return true;
  }

  /** An operator has been told that authority is ended. */
  ended(tenant, terms, how, askedAt) {
    if (this.#lastRollbackAt >= askedAt) return;
    const { model } = this.tenants[tenant];
    const { isRevoked, isSuspended, actor } = model.grants.get(terms.id) ?? {};
    // A block needs no grant, so its grant may have been lost.
    if (how === 'block' && !actor) return;
    const commit = { revoke: isRevoked, suspend: isSuspended ?? isRevoked, block: model.blocked.get(actor) }[how];
    if (!commit || (how !== 'suspend' && !commit.isDurable) || (commit === isSuspended && !commit.isDurable))
      this.violated('revocation', `${how} of ${terms.id} returned, and is on no disk`);
    if (how === 'revoke') terms.revokedAt = this.#world.clock.tick;
  }

  /** A command, or the start or end of a process, has thrown. */
  failed(name, error, startedMs) {
    const [code] = error.reasonCodes ?? [];
    const isEnding = ENDINGS.includes(name);
    const text = `${name} failed: ${code ? `${code}: ${error.message}` : error.stack}`;
    if (!code) this.violated('survival', text);
    else if (code === 'LEDGER_INCONSISTENT') this.violated('invariants', text);
    else if (code === 'STORE_UNAVAILABLE') {
      if (!this.#wasTroubled(startedMs)) this.violated(isEnding ? 'revocation' : 'answers', text);
    } else if (isEnding && code !== 'GRANT_REVOKED' && !(code === 'GRANT_NOT_FOUND' && this.#lastRollbackAt >= 0))
      this.violated('revocation', text);
    this.#count(`commands refused for ${code}`);
  }

  /** No call is running, and no fault. A process does not know of a settlement that a rollback took. */
  calm() {
    for (const { model } of Object.values(this.tenants))
      for (const call of model.open)
        if (!['unknown', 'pending'].includes(model.states.get(call)) && call.process.isAlive && !call.hasLostRecord)
          this.violated('accounting', `${call.id} stays ${model.states.get(call)}, though its process is done with it`);
  }

  /** Every process that made a call has ended. */
  listed(tenant, holds) {
    const [listed, open] = [
      holds.map(({ holdId }) => holdId),
      [...this.tenants[tenant].model.open].map(({ id }) => id),
    ];
    if (!isDeepStrictEqual(listed.sort(), open.sort()))
      this.violated('accounting', `the holds are [${listed}], and the open calls [${open}]`);
  }

  used(tenant, usage) {
    const { grant, calls, budgets } = usage.at(-1);
    const { spent, held } = budgets.find(({ per }) => !per);
    const stated = `${calls.used} calls, ${centsOf(spent)} spent, ${centsOf(held)} held`;
    const expected = this.tenants[tenant].model.grants.get(grant);
    if (stated !== `${expected.calls} calls, ${expected.spent} spent, ${expected.held} held`)
      this.violated('accounting', `${grant} stands at ${stated}, and its log does not`);
  }

  /** Every hold is settled, so the books and the tool must now say the same of each call. */
  reconciled() {
    const counted = [...this.calls.values()].filter((call) => !call.isForgotten && !call.isMisjudged);
    for (const call of counted) {
      const state = this.tenants[call.tenant].model.states.get(call);
      const isSettled = call.hasActed ? state === 'committed' : [undefined, 'released', 'reversed'].includes(state);
      if (!isSettled && state !== 'ended')
        this.violated('accounting', `${call.id} is ${state}, and had ${call.hasActed ? 'an' : 'no'} effect`);
    }
    for (const [name, { grants }] of Object.entries(this.tenants))
      this.#note(
        countEffects(
          counted.filter((call) => call.hasActed && call.tenant === name),
          grants,
        ),
      );
  }

  verified(tenant, { verified, records, problem } = {}) {
    const { length } = this.#world.database.shelf(tenant).lines;
    if (!verified || records !== length)
      this.violated('evidence', `of the ${length} records of ${tenant}, ${records} verify offline: ${problem}`);
    this.#count('records verified offline', records);
  }

  /** What follows uses real files, whose timing no seed decides. */
  closeTrace() {
    this.#digest ??= this.#trace.digest('hex');
  }

  report() {
    this.closeTrace();
    return { digest: this.#digest, figures: this.#figures, violations: this.#violations };
  }
}
