/** Follows one tenant's log, and sends its webhook each pending approval and new hold. No call ever waits for it. */
import { setMaxListeners } from 'node:events';
import type { Webhook } from '../../deployment/config/webhook.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { collect, conclude, dueIn, lease, MAX_NOTICES, type News, OUTBOX, openOutbox } from '../../ledger/outbox.ts';
import type { Notice, Outbox } from '../../ledger/rows.ts';
import { StoreError } from '../../store/store.ts';
import { messageOf } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { logSize, readRecords } from '../log.ts';
import { messageFor } from './message.ts';
import { ANSWER_WITHIN_MS, posterTo } from './receiver.ts';

/** How many records are searched before their news is stored. */
const PAGE = 1024;
const TICK_MS = 250;
/** A process hears of its own news at once. It looks this often for what another has left behind. */
const LOOK_EVERY_MS = 30 * SECOND_MS;
const LEASE_MS = 4 * ANSWER_WITHIN_MS;
const AT_ONCE = 8;
const MAX_PAGES = 64;
/** The cursor is stored with each piece of news, and otherwise only when it is this far behind. */
const MAX_LAG_RECORDS = 50_000;
const MAX_BACKOFF_MS = 30 * MINUTE_MS;
const GIVE_UP_AFTER_MS = 3 * DAY_MS;
const LAST_ROUND_WITHIN_MS = 2 * SECOND_MS;

/** 1 s, 3 s, 9 s and so on, with up to a fifth more, so that notices which failed together come apart. */
const backoffMs = (failures: number): number =>
  Math.round(Math.min(SECOND_MS * 3 ** (failures - 1), MAX_BACKOFF_MS) * (1 + Math.random() / 5));

export class Announcer {
  readonly #tenant: Tenant;
  readonly #post: ReturnType<typeof posterTo>;
  readonly #timer: NodeJS.Timeout;
  readonly #stop = new AbortController();
  readonly #sending = new Set<Promise<void>>();
  #round: Promise<void> | undefined;
  /** How far this process has searched, which may be ahead of the stored cursor. */
  #seq = 0;
  #commits = 0;
  #alertUntilMs = 0;
  #lookAtMs = 0;
  #problem: string | undefined;
  #isGone = false;
  /** The receiver's wish for quiet, which holds here even if the store could not take it. */
  #quietUntilMs = 0;

  /** Throws CONFIGURATION_INVALID, so that a process which could not send takes no lease. */
  constructor(tenant: Tenant, webhook: Webhook) {
    this.#tenant = tenant;
    this.#post = posterTo(webhook);
    setMaxListeners(AT_ONCE, this.#stop.signal);
    this.#timer = setInterval(() => this.#tick(), TICK_MS).unref();
    this.#tick();
  }

  /** Sends what the last calls have left, if that is quickly done. The rest is for the next process. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    const timer = setTimeout(() => this.#stop.abort(), LAST_ROUND_WITHIN_MS);
    await this.#round;
    do {
      await Promise.all(this.#sending);
      await this.#work();
    } while (this.#sending.size > 0);
    clearTimeout(timer);
  }

  #tick(): void {
    const { commits, config } = this.#tenant;
    const nowMs = performance.now();
    // A commit is counted when it is asked for, and may take until the store's timeout to show.
    if (commits !== this.#commits) this.#alertUntilMs = nowMs + config.limits.storeTimeoutMs + TICK_MS;
    this.#commits = commits;
    if (this.#round || (nowMs > this.#alertUntilMs && nowMs < this.#lookAtMs)) return;
    this.#round = this.#work().finally(() => {
      this.#round = undefined;
    });
  }

  async #work(): Promise<void> {
    if (this.#isGone || this.#stop.signal.aborted) return;
    this.#lookAtMs = performance.now() + LOOK_EVERY_MS;
    try {
      await this.#sendDue(await this.#catchUp());
    } catch (error) {
      this.#lookIn(SECOND_MS);
      // An outage is reported by the calls that it refuses.
      if (!(error instanceof StoreError)) this.#report(`failed: ${messageOf(error)}`);
    }
  }

  #lookIn(ms: number): void {
    this.#lookAtMs = Math.min(this.#lookAtMs, performance.now() + ms);
  }

  async #catchUp(): Promise<Outbox> {
    const tenant = this.#tenant;
    let outbox = ((await tenant.row('marks', OUTBOX)) as Outbox | undefined) ?? (await tenant.commit(openOutbox));
    for (let page = 0; page < MAX_PAGES; page++) {
      const seq = Math.max(this.#seq, outbox.seq);
      if (outbox.notices.length >= MAX_NOTICES) return outbox;
      const { found, end } = await newsFrom(tenant, seq);
      if (end === seq) return outbox;
      const isStored = found.length > 0 || end - outbox.seq > MAX_LAG_RECORDS;
      if (isStored) outbox = await tenant.commit(collect(found, end));
      this.#seq = isStored ? outbox.seq : end;
    }
    this.#lookIn(0);
    return outbox;
  }

  async #sendDue(outbox: Outbox): Promise<void> {
    const { store } = this.#tenant;
    const { notices } = outbox;
    const pausedUntilMs = Math.max(outbox.pausedUntilMs ?? 0, this.#quietUntilMs);
    // A sender may end at any time, so its lease is looked at before it runs out.
    for (const { nextAtMs, sender } of notices)
      this.#lookIn(sender ? SECOND_MS : Math.max(nextAtMs, pausedUntilMs) - store.nowMs());
    const departed = await store.departed([...new Set(notices.flatMap(({ sender }) => sender ?? []))]);
    const places = AT_ONCE - this.#sending.size;
    if (places === 0 || dueIn({ ...outbox, pausedUntilMs }, departed, store.nowMs()).length === 0) return;
    for (const notice of await this.#tenant.commit(lease(await store.register(), departed, places, LEASE_MS))) {
      // If its end cannot be stored, the lease runs out and the notice is sent again, under the same id.
      const sending = this.#send(notice)
        .catch((error: unknown) => void (error instanceof StoreError || this.#report(`failed: ${messageOf(error)}`)))
        .finally(() => this.#sending.delete(sending));
      this.#sending.add(sending);
    }
  }

  async #send(notice: Notice): Promise<void> {
    const tenant = this.#tenant;
    const { signal } = this.#stop;
    const message = await messageFor(tenant, notice);
    const failure = message && (await this.#post(message, signal));
    if (!failure) {
      if (message) this.#problem = undefined;
      return tenant.commit(conclude(notice));
    }
    if (signal.aborted) return tenant.commit(conclude(notice, { inMs: 0, failures: notice.failures }));
    if (notice.failures > 0 && tenant.store.nowMs() - notice.sinceMs > GIVE_UP_AFTER_MS) {
      this.#report(`has given up on the ${notice.kind} ${notice.id}: its receiver ${failure.why}`);
      return tenant.commit(conclude(notice));
    }
    if (failure.pauseMs) this.#quietUntilMs = tenant.store.nowMs() + failure.pauseMs;
    this.#isGone ||= failure.isGone === true;
    this.#report(`${this.#isGone ? 'is off until a restart' : 'will try again'}: its receiver ${failure.why}`);
    const failures = notice.failures + 1;
    return tenant.commit(conclude(notice, { inMs: backoffMs(failures), failures }, failure.pauseMs));
  }

  #report(problem: string): void {
    if (problem !== this.#problem) warn(`the webhook of ${this.#tenant.config.tenant} ${problem}`);
    this.#problem = problem;
  }
}

/** The approvals asked for and the holds left in one page of the log. `end` is where the next page begins. */
export async function newsFrom(tenant: Tenant, from: number) {
  const end = Math.max(from, Math.min(from + PAGE, await logSize(tenant)));
  const found: (News & { seq: number })[] = [];
  for await (const { approvalId, seq } of readRecords(tenant, { from, end, types: ['approval.requested'] }))
    found.push({ kind: 'approval', id: approvalId as string, seq });
  for await (const { decisionId, seq } of readRecords(tenant, { from, end, types: ['transition'], outcome: 'unknown' }))
    found.push({ kind: 'hold', id: decisionId, seq });
  return { found: found.sort((a, b) => a.seq - b.seq), end };
}
