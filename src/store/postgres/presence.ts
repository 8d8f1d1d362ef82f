import { randomUUID } from 'node:crypto';
import type pg from 'pg';
import { messageOf } from '../../util/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { StoreError } from '../store.ts';
import { Client } from './client.ts';
import { clientConfig, sever } from './connections.ts';
import { beginLocked, lockKey } from './statements.ts';

/** How long a process may be silent, paused or cut off, before the server gives it up. */
const SILENCE_MS = MINUTE_MS;
const BEAT_EVERY_MS = 5 * SECOND_MS;
const RECONNECT_AFTER_MS = 100;

/**
 * A process holds a lock of its own, in a transaction that stays open on a connection of its own. The
 * server drops it the moment that the process dies, and after a minute of silence if its machine does. A
 * pooler cannot separate a transaction from its client, and this one has no snapshot to hold back vacuum.
 */
export class Presence {
  readonly id = randomUUID();
  readonly #url: string;
  readonly #timeoutMs: number;
  #client: pg.Client | undefined;
  #joining: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #hasLeft = false;

  constructor(url: string, timeoutMs: number) {
    this.#url = url;
    this.#timeoutMs = timeoutMs;
  }

  /** Resolves when the lock is held. From then on it is taken again whenever it is lost. */
  register(): Promise<void> {
    this.#joining ??= this.#join();
    return this.#joining;
  }

  async #join(): Promise<void> {
    clearTimeout(this.#timer);
    const client = new Client(clientConfig(this.#url, this.#timeoutMs));
    this.#client = client;
    client.on('error', () => this.#lost(client));
    try {
      await this.#inTime(client, async () => {
        await client.connect();
        await client.query(beginLocked(lockKey('process', this.id), this.#timeoutMs, SILENCE_MS));
      });
    } catch (error) {
      this.#lost(client);
      throw new StoreError(messageOf(error));
    }
    (client as unknown as { unref(): void }).unref();
    this.#beat(client);
  }

  async #inTime(client: pg.Client, work: () => Promise<unknown>): Promise<void> {
    const timer = setTimeout(sever, this.#timeoutMs, client).unref();
    await work().finally(() => clearTimeout(timer));
  }

  #beat(client: pg.Client): void {
    if (this.#client !== client) return;
    this.#timer = setTimeout(() => {
      this.#inTime(client, () => client.query('SELECT')).then(
        () => this.#beat(client),
        () => this.#lost(client),
      );
    }, BEAT_EVERY_MS).unref();
  }

  #lost(client: pg.Client): void {
    if (this.#client !== client) return;
    this.#client = undefined;
    this.#joining = undefined;
    sever(client);
    clearTimeout(this.#timer);
    if (!this.#hasLeft) this.#timer = setTimeout(() => this.register().catch(() => {}), RECONNECT_AFTER_MS).unref();
  }

  leave(): void {
    this.#hasLeft = true;
    clearTimeout(this.#timer);
    const client = this.#client;
    this.#client = undefined;
    client?.end().catch(() => {});
  }
}
