/** Follows one tenant's log, and sends its news through one channel. No call ever waits for it. */
import type { Tenant } from '../../deployment/tenant.ts';
import {
  collect,
  conclude,
  dueIn,
  isFull,
  lease,
  MAX_NOTICES,
  type News,
  openOutbox,
  type SendResult,
} from '../../ledger/outbox.ts';
import type { Notice, Outbox } from '../../ledger/rows/messages.ts';
import { StoreError } from '../../store/store.ts';
import { messageOf } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { ANSWER_WITHIN_MS, type Channel, type Failure } from './channel.ts';
import { newsFrom, newsSoFar } from './news.ts';

const NAMES = { webhook: 'webhook', slack: 'Slack app', mail: 'mail' };
const TICK_MS = 250;
/** A process hears of its own news at once. It looks this often for what another has left behind. */
const LOOK_EVERY_MS = 30 * SECOND_MS;
/** And this often while a person may be waiting to hear of an answer, which a command gives with no announcer. */
const WATCH_EVERY_MS = 3 * SECOND_MS;
const LEASE_MS = 4 * ANSWER_WITHIN_MS;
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
  readonly #channel: Channel;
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

  constructor(tenant: Tenant, channel: Channel) {
    this.#tenant = tenant;
    this.#channel = channel;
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
    const [tenant, channel] = [this.#tenant, this.#channel];
    let outbox = ((await tenant.row('marks', channel.name)) as Outbox | undefined) ?? (await this.#open());
    for (let page = 0; page < MAX_PAGES; page++) {
      const seq = Math.max(this.#seq, outbox.seq);
      if (isFull(outbox)) return outbox;
      const { found, end } = await newsFrom(tenant, seq);
      if (end === seq) return outbox;
      const news = await this.#addressed(found);
      const isStored = news.length > 0 || end - outbox.seq > MAX_LAG_RECORDS;
      if (isStored) outbox = await tenant.commit(collect(channel, news, end));
      this.#seq = isStored ? outbox.seq : end;
    }
    this.#lookIn(0);
    return outbox;
  }

  async #open(): Promise<Outbox> {
    const { found, end } = await newsSoFar(this.#tenant);
    return this.#tenant.commit(openOutbox(this.#channel, await this.#addressed(found.slice(-MAX_NOTICES)), end));
  }

  /** One at a time, since each may read a large request. */
  async #addressed(found: readonly News[]): Promise<News[]> {
    const news: (News | undefined)[] = [];
    for (const each of found) news.push(await this.#channel.address(each));
    return news.filter((each) => each !== undefined);
  }

  async #sendDue(outbox: Outbox): Promise<void> {
    const { store } = this.#tenant;
    const { notices } = outbox;
    const pausedUntilMs = Math.max(outbox.pausedUntilMs ?? 0, this.#quietUntilMs);
    // A sender may end at any time, so its lease is looked at before it runs out.
    for (const { nextAtMs, sender } of notices)
      this.#lookIn(sender ? SECOND_MS : Math.max(nextAtMs, pausedUntilMs) - store.nowMs());
    if (notices.some(({ to }) => to !== undefined)) this.#lookIn(WATCH_EVERY_MS);
    const departed = await store.departed([...new Set(notices.flatMap(({ sender }) => sender ?? []))]);
    const places = this.#channel.atOnce - this.#sending.size;
    if (places === 0 || dueIn({ ...outbox, pausedUntilMs }, departed, store.nowMs()).length === 0) return;
    const leasing = lease(this.#channel.name, await store.register(), departed, places, LEASE_MS);
    for (const notice of await this.#tenant.commit(leasing)) {
      // If its end cannot be stored, the lease runs out and the notice is sent again, under the same id.
      const sending = this.#send(notice)
        .catch((error: unknown) => void (error instanceof StoreError || this.#report(`failed: ${messageOf(error)}`)))
        .finally(() => this.#sending.delete(sending));
      this.#sending.add(sending);
    }
  }

  async #send(notice: Notice): Promise<void> {
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    const timer = setTimeout(abort, this.#stop.signal.aborted ? 0 : ANSWER_WITHIN_MS);
    this.#stop.signal.addEventListener('abort', abort);
    const result = await this.#channel.send(notice, attempt.signal).finally(() => {
      clearTimeout(timer);
      this.#stop.signal.removeEventListener('abort', abort);
    });
    const end = (ending?: SendResult) => this.#tenant.commit(conclude(this.#channel.name, notice, ending));
    if (result && 'why' in result)
      return end(this.#afterFailure(notice, attempt.signal.aborted ? { why: 'did not answer in time' } : result));
    if (result) this.#problem = undefined;
    return end(result);
  }

  #afterFailure({ kind, id, sinceMs, failures }: Notice, { why, pauseMs, isGone, isFinal }: Failure): SendResult {
    const nowMs = this.#tenant.store.nowMs();
    if (this.#stop.signal.aborted) return { again: { inMs: 0, failures } };
    if (isFinal || (failures > 0 && nowMs - sinceMs > GIVE_UP_AFTER_MS)) {
      this.#report(`has given up on the ${`${kind} ${id}`.trim()}: its receiver ${why}`);
      return {};
    }
    if (pauseMs) this.#quietUntilMs = nowMs + pauseMs;
    this.#isGone ||= isGone === true;
    this.#report(`${this.#isGone ? 'is off until a restart' : 'will try again'}: its receiver ${why}`);
    return { again: { inMs: backoffMs(failures + 1), failures: failures + 1 }, pauseMs };
  }

  #report(problem: string): void {
    if (problem !== this.#problem) warn(`the ${NAMES[this.#channel.name]} of ${this.#tenant.config.tenant} ${problem}`);
    this.#problem = problem;
  }
}
