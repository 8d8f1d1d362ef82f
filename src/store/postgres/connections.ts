import pg, { type ClientConfig, type PoolClient } from 'pg';
import { errorCode, messageOf, ProcuraError } from '../../util/errors.ts';
import { SECOND_MS } from '../../util/time.ts';
import { StoreError } from '../store.ts';
import { Client } from './client.ts';

const POOL_SIZE = 10;
const MAX_WAITING = 10_000;
const MAX_TRIES = 3;

export const clientConfig = (url: string, timeoutMs: number): ClientConfig => ({
  connectionString: url,
  fallback_application_name: 'procura',
  connectionTimeoutMillis: timeoutMs,
  keepAlive: true,
  keepAliveInitialDelayMillis: 10 * SECOND_MS,
  // Statements that are sent together cost one round trip together.
  pipeline: true,
});

/** Ends a connection at once. The server rolls back whatever it had not committed. */
export const sever = (client: pg.Client | PoolClient): void => void (client as pg.Client).connection.stream.destroy();

/** One try on one connection. */
export interface Attempt {
  readonly client: PoolClient;
  readonly remainingMs: number;
  /** Set from the moment that a COMMIT is sent until it is known to have failed. */
  inDoubt: boolean;
}

/** A pool in which everything has a deadline, and no connection that has failed is used again. */
export class Connections {
  readonly #pool: pg.Pool;

  constructor(url: string, timeoutMs: number) {
    this.#pool = new pg.Pool({
      ...clientConfig(url, timeoutMs),
      Client,
      max: POOL_SIZE,
      idleTimeoutMillis: 30 * SECOND_MS,
      allowExitOnIdle: true,
    });
    // A connection that breaks is reported by the query that needed it.
    this.#pool.on('error', () => {});
    this.#pool.on('connect', (client) => client.on('error', () => {}));
  }

  get isClosed(): boolean {
    return this.#pool.ending;
  }

  /** Runs `work`, and again if a connection fails before anything can have been committed. Rejects with a ProcuraError. */
  async use<T>(timeoutMs: number, work: (attempt: Attempt) => Promise<T>): Promise<T> {
    if (this.#pool.waitingCount >= MAX_WAITING) throw new StoreError('too many operations are waiting for it');
    const deadlineMs = performance.now() + timeoutMs;
    for (let tries = 1; ; tries++) {
      try {
        return await this.#once(deadlineMs - performance.now(), work);
      } catch (error) {
        const isFinal = !(error instanceof StoreError) || error.inDoubt || tries === MAX_TRIES;
        if (isFinal || deadlineMs - performance.now() < timeoutMs / 20) throw error;
      }
    }
  }

  #once<T>(remainingMs: number, work: (attempt: Attempt) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      let attempt: Attempt | undefined;
      let isOver = false;
      const fail = (error: unknown) => {
        if (isOver) return;
        isOver = true;
        clearTimeout(timer);
        if (attempt) sever(attempt.client);
        attempt?.client.release(true);
        reject(
          error instanceof ProcuraError
            ? error
            : new StoreError(messageOf(error) || String(errorCode(error)), attempt?.inDoubt),
        );
      };
      const timer = setTimeout(fail, remainingMs, 'it did not answer in time');
      const run = async (client: PoolClient) => {
        if (isOver) return client.release();
        attempt = { client, remainingMs, inDoubt: false };
        const result = await work(attempt);
        if (isOver) return;
        isOver = true;
        clearTimeout(timer);
        client.release();
        resolve(result);
      };
      // A new client reads its certificates at once, and throws if one has gone.
      const connect = async () => this.#pool.connect();
      connect().then(run).catch(fail);
    });
  }

  async close(): Promise<void> {
    if (!this.isClosed) await this.#pool.end();
  }
}

/** Sends the statements that `send` makes in one write, and waits for all of them. */
export function together<Results extends Promise<unknown>[]>(client: PoolClient, send: () => [...Results]) {
  const { stream } = (client as unknown as pg.Client).connection;
  stream.cork();
  const results = send();
  stream.uncork();
  return Promise.all(results);
}
