import type { Tenant } from '../deployment/tenant.ts';
import { pruneDue, sweepAll } from '../deployment/upkeep.ts';
import type { Announcer } from '../evidence/notices/announcer.ts';
import { CHANNELS } from '../ledger/outbox.ts';
import { StoreError } from '../store/store.ts';
import { messageOf } from '../util/errors.ts';
import { warn } from '../util/text.ts';
import { SECOND_MS } from '../util/time.ts';
import type { Lookups } from './providers/lookups.ts';

const UPKEEP_EVERY_MS = 15 * SECOND_MS;
const MAX_PRUNES = 1000;
const LAST_CHECKPOINT_WITHIN_MS = SECOND_MS;

/** What a process does for a tenant between calls: recovery, pruning, following and archiving the log, folding the journal, notices and lookups. */
export class Background {
  /** This process's id in the store, once it has registered. */
  process: string | undefined;
  readonly #tenant: Tenant;
  readonly #lookups: Lookups;
  #isPaused = false;
  #timer: NodeJS.Timeout | undefined;
  #signingProblem: string | undefined;
  #archiving: Promise<void> | undefined;
  #archivingProblem: string | undefined;
  #announcers: Promise<Announcer | undefined>[] | undefined;

  constructor(tenant: Tenant, lookups: Lookups) {
    this.#tenant = tenant;
    this.#lookups = lookups;
  }

  /** Makes this process known to the store, so that others can tell when it has ended, and starts the upkeep. */
  async register(): Promise<void> {
    this.process = await this.#tenant.store.register();
    // Replicas that start together would otherwise all hash the same records at once, and only one would sign them.
    if (!this.#timer) this.#plan(0, UPKEEP_EVERY_MS * (1 - Math.random() / 3));
  }

  /** Starts what only a process that stays does: notices, and the lookups of holds that it finds. */
  startNotices(): void {
    const tenant = this.#tenant;
    this.#lookups.plan(SECOND_MS);
    this.#announcers ??= CHANNELS.filter((name) => tenant.config[name]).map(async (name) =>
      (await import('../evidence/notices/channels.ts')).startAnnouncer(tenant, name),
    );
  }

  /** Thousands of quiet tenants must not keep the store busy, so a quiet one is looked after less often. */
  #plan(quietRounds: number, afterMs = UPKEEP_EVERY_MS): void {
    const commits = this.#tenant.commits;
    this.#timer = setTimeout(async () => {
      const isQuiet = this.#tenant.commits === commits;
      if (quietRounds < 4 || !isQuiet || quietRounds % 20 === 0) {
        // An outage is reported by the calls that it refuses, and the next round does this one's work.
        await this.#tenant.recover().catch(() => {});
        this.#lookups.plan(0);
        await sweepAll(this.#tenant).catch(() => {});
        await pruneDue(this.#tenant, MAX_PRUNES).catch(() => {});
        await this.#follow(() => this.#isPaused);
        await this.#tenant.fold().catch(() => {});
        if (this.#tenant.config.retention && !this.#isPaused) this.#archiving ??= this.#archive();
      }
      if (!this.#isPaused) this.#plan(isQuiet ? quietRounds + 1 : 0);
    }, afterMs).unref();
  }

  /** Signs and indexes the records that are new. What it leaves falls to the next round, another process or a reader. */
  async #follow(mustStop: () => boolean): Promise<void> {
    try {
      await (await import('../evidence/checkpoint.ts')).signLog(this.#tenant, mustStop);
      if (!mustStop()) await (await import('../deployment/log-index/blocks.ts')).extendIndex(this.#tenant, mustStop);
    } catch (error) {
      if (error instanceof StoreError || messageOf(error) === this.#signingProblem) return;
      this.#signingProblem = messageOf(error);
      warn(`the evidence of ${this.#tenant.config.tenant} cannot be signed: ${this.#signingProblem}`);
    }
  }

  /** It can take long, so no round waits for it. What a close cuts short is finished by the next process. */
  async #archive(): Promise<void> {
    try {
      await (await import('../evidence/archive.ts')).retain(this.#tenant, this.process as string);
    } catch (error) {
      if (error instanceof StoreError || this.#isPaused || messageOf(error) === this.#archivingProblem) return;
      this.#archivingProblem = messageOf(error);
      warn(`the evidence of ${this.#tenant.config.tenant} stays in the store for now: ${this.#archivingProblem}`);
    } finally {
      this.#archiving = undefined;
    }
  }

  pause(): void {
    this.#isPaused = true;
    clearTimeout(this.#timer);
  }

  async close(): Promise<void> {
    await Promise.all(this.#announcers?.map(async (announcer) => (await announcer)?.close()) ?? []);
    await this.#tenant.idle();
    const deadlineMs = performance.now() + LAST_CHECKPOINT_WITHIN_MS;
    if (this.#tenant.commits === 0) return;
    await this.#follow(() => performance.now() > deadlineMs);
    await this.#tenant.fold().catch(() => {});
  }
}
