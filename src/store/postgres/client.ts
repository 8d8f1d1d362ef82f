/** node-postgres can neither fall back from TLS nor insist on channel binding, so this reaches into its client for both. */
import pg, { type ClientConfig } from 'pg';
import { errorCode, messageOf } from '../../util/errors.ts';
import { type Tls, tlsOf } from './tls.ts';

type Done = (error?: Error | null, client?: unknown) => void;

interface Internals {
  connection: pg.Connection;
  connectionTimeoutHandle: NodeJS.Timeout | undefined;
  enableChannelBinding: boolean;
  saslSession: { mechanism: string } | null | undefined;
  _connecting: boolean;
  _connectionError: boolean;
  _connect(done: Done): void;
  _handleAuthCleartextPassword(message: unknown): void;
  _handleAuthMD5Password(message: unknown): void;
  _handleAuthSASL(message: { mechanisms: string[] }): void;
  _handleAuthSASLFinal(message: unknown): void;
  _handleReadyForQuery(message: unknown): void;
}

const Base = pg.Client as unknown as new (config: ClientConfig) => Omit<pg.Client, 'connection'> & Internals;

const BOUND = 'SCRAM-SHA-256-PLUS';

/** It has no TLS, shares no version of it with us, or has a `pg_hba.conf` that admits us only without. */
const refusesTls = (error: unknown): boolean =>
  /^(28000|EPROTO|ERR_SSL_.*)$/.test(errorCode(error) ?? '') || messageOf(error).includes('does not support SSL');

class LibpqClient extends Base {
  readonly #config: ClientConfig;
  readonly #tls: Tls;
  /** Whether the server has yet to prove that it is the other end of this very connection. */
  #owesBinding: boolean;

  constructor(config: ClientConfig) {
    const tls = tlsOf(config.connectionString ?? '');
    const { connectionString, ssl, binding } = tls;
    super({ ...config, connectionString, ssl });
    this.#config = config;
    this.#tls = tls;
    this.#owesBinding = binding === 'require';
    this.enableChannelBinding = ssl !== false && binding !== 'disable';
  }

  override _connect(done: Done): void {
    // A socket of this machine has no TLS to try.
    if (this.host.startsWith('/')) this.#startOverWithoutTls();
    if (!this.ssl || !this.#tls.isOptional || this.#owesBinding) return void super._connect(done);
    super._connect((first, client) => {
      if (!first || !refusesTls(first)) return done(first, client);
      this.#startOverWithoutTls();
      // If it is refused either way, what it said to TLS is what helps.
      super._connect((error, plain) => done(error && errorCode(first) === '28000' ? first : error, plain));
    });
  }

  #startOverWithoutTls(): void {
    this.connection.removeAllListeners().on('error', () => {});
    this.connection.stream.destroy();
    clearTimeout(this.connectionTimeoutHandle);
    this.connection = new pg.Connection(this.#config);
    this.ssl = this.enableChannelBinding = this._connecting = this._connectionError = false;
  }

  /** No password is sent, in any form, to a server that will not bind. */
  #refuseUnbound(): void {
    this.connection.emit('error', new Error('channel_binding is required, and the server did not use it'));
    this.connection.stream.destroy();
  }

  override _handleAuthCleartextPassword(message: unknown): void {
    if (this.#owesBinding) this.#refuseUnbound();
    else super._handleAuthCleartextPassword(message);
  }

  override _handleAuthMD5Password(message: unknown): void {
    if (this.#owesBinding) this.#refuseUnbound();
    else super._handleAuthMD5Password(message);
  }

  override _handleAuthSASL(message: { mechanisms: string[] }): void {
    if (this.#owesBinding && !(this.enableChannelBinding && message.mechanisms.includes(BOUND))) this.#refuseUnbound();
    else super._handleAuthSASL(message);
  }

  override _handleAuthSASLFinal(message: unknown): void {
    const wasBound = this.saslSession?.mechanism === BOUND;
    super._handleAuthSASLFinal(message);
    // The session is dropped only once the server's signature has verified.
    if (wasBound && !this.saslSession) this.#owesBinding = false;
  }

  override _handleReadyForQuery(message: unknown): void {
    if (this.#owesBinding) this.#refuseUnbound();
    else super._handleReadyForQuery(message);
  }
}

export const Client = LibpqClient as unknown as typeof pg.Client;
