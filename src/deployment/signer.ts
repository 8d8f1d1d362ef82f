import { createPrivateKey, createPublicKey, hash, type JsonWebKey, type KeyObject } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Store } from '../store/store.ts';
import { ed25519KeyOf, newPrivateKey } from '../util/crypto.ts';
import { MINUTE_MS, SECOND_MS } from '../util/time.ts';
import { MAX_TOKEN_TTL_MS } from './config/serve.ts';
import type { Keyring } from './keyring.ts';
import type { Keys } from './keys.ts';

const LOOK_EVERY_MS = SECOND_MS;
const TIMER_SLACK_MS = 20;

const USES = {
  /** Access tokens and upstream assertions, which no one needs to verify once they have expired. */
  token: { alg: 'ES256', curve: 'P-256', graceMs: MAX_TOKEN_TTL_MS + MINUTE_MS },
  /** Evidence, which must verify for good. */
  evidence: { alg: 'EdDSA', curve: 'Ed25519', graceMs: Infinity },
} as const;

export type KeyUse = keyof typeof USES;

export interface SigningKey {
  readonly kid: string;
  readonly alg: string;
  readonly privateKey: KeyObject;
  readonly publicKey: KeyObject;
  readonly createdAtMs: number;
  /** Every earlier key stopped being accepted when this one was made. */
  readonly revokesEarlier: boolean;
}

type StoredKey = { jwk: JsonWebKey } & Pick<SigningKey, 'createdAtMs' | 'revokesEarlier'>;

/**
 * The signing keys for one use, oldest first. They are kept in the store, encrypted under the deployment's
 * secret, so a rotation reaches every replica within a second and whoever can write the store cannot add one.
 */
export class Signer {
  readonly #deployment: { readonly store: Store; readonly keys: Keys };
  readonly #use: KeyUse;
  #keys: readonly SigningKey[] = [];
  #lastStored: string | undefined;
  #lookedAtMs = -Infinity;
  #looking: Promise<void> | undefined;

  constructor(deployment: { store: Store; keys: Keys }, use: KeyUse) {
    this.#deployment = deployment;
    this.#use = use;
  }

  /** The key that signs now. It is created on first use. */
  async current(): Promise<SigningKey> {
    await this.#refresh(LOOK_EVERY_MS);
    return this.#keys.at(-1) as SigningKey;
  }

  /** The keys whose signatures are still accepted. Naming a `kid` that is not among them looks for a newer one at once. */
  async accepted(kid?: string): Promise<SigningKey[]> {
    await this.#refresh(kid === undefined || this.#keys.some((key) => key.kid === kid) ? LOOK_EVERY_MS : 0);
    const nowMs = this.#deployment.store.nowMs();
    const first = Math.max(
      0,
      this.#keys.findLastIndex(({ revokesEarlier }) => revokesEarlier),
    );
    return this.#keys.filter(
      (_, index) => index >= first && nowMs - (this.#keys[index + 1]?.createdAtMs ?? nowMs) < USES[this.#use].graceMs,
    );
  }

  /** Every key that was ever made, revoked or not, as of now. */
  async all(): Promise<SigningKey[]> {
    await this.#refresh(0);
    return [...this.#keys];
  }

  async jwks(): Promise<JsonWebKey[]> {
    await this.#refresh(0);
    return (await this.accepted()).map(({ publicKey, kid, alg }) => ({
      ...publicKey.export({ format: 'jwk' }),
      kid,
      alg,
      use: 'sig',
    }));
  }

  /** With `revokesEarlier`, it resolves only when no replica signs with an earlier key or accepts one. */
  async rotate(revokesEarlier: boolean): Promise<SigningKey> {
    let stored: string;
    // Of two rotations at once, the loser goes again, so that its `revokesEarlier` is never lost.
    do {
      await this.#refresh(0);
      stored = this.#generate(revokesEarlier);
    } while ((await this.#deployment.store.setting(this.#place(), stored)) !== stored);
    if (revokesEarlier) await sleep(LOOK_EVERY_MS + TIMER_SLACK_MS);
    await this.#refresh(0);
    return this.current();
  }

  /** Puts the stored keys under the current secret, and returns how many were not. */
  async reseal(keyring: Keyring): Promise<number> {
    const { store } = this.#deployment;
    let count = 0;
    for (let index = 0; ; index++) {
      const place = this.#place(index);
      const stored = await store.setting(place);
      // The first key of evidence is not stored.
      if (stored === undefined && index > 0) return count;
      const next = stored && keyring.rewrap(stored);
      if (next && next !== stored && (await store.replaceSetting(place, stored, next))) count++;
    }
  }

  #place(index = this.#keys.length): string {
    return `signing key ${this.#use} ${index}`;
  }

  #generate(revokesEarlier: boolean): string {
    const { store, keys } = this.#deployment;
    const jwk = newPrivateKey(USES[this.#use].curve).export({ format: 'jwk' });
    return keys.encrypt(JSON.stringify({ jwk, createdAtMs: store.nowMs(), revokesEarlier }), this.#place());
  }

  async #refresh(maxAgeMs: number): Promise<void> {
    // A look that is under way may have begun too early to see the key that we are after.
    const sinceMs = performance.now() - maxAgeMs;
    while (this.#lookedAtMs < sinceMs) {
      this.#looking ??= this.#look().finally(() => {
        this.#looking = undefined;
      });
      await this.#looking;
    }
  }

  async #look(): Promise<void> {
    const { store, keys } = this.#deployment;
    const startedMs = performance.now();
    // A store that went back in time may have lost the latest key, or have another in its place.
    const isIntact =
      this.#keys.length > 0 && (await store.setting(this.#place(this.#keys.length - 1))) === this.#lastStored;
    const found = isIntact ? [...this.#keys] : [];
    let lastStored = isIntact ? this.#lastStored : undefined;
    while (true) {
      const place = this.#place(found.length);
      let stored = await store.setting(place);
      if (!stored && found.length > 0) break;
      if (!stored && this.#use === 'token') stored = await store.setting(place, this.#generate(false));
      found.push(stored ? this.#keyOf(JSON.parse(keys.decrypt(stored, place))) : this.#firstEvidenceKey());
      lastStored = stored;
    }
    [this.#keys, this.#lastStored, this.#lookedAtMs] = [found, lastStored, startedMs];
  }

  /** It comes from the deployment's secret, so that a backup from before its first use gives the same key. */
  #firstEvidenceKey(): SigningKey {
    const jwk = ed25519KeyOf(this.#deployment.keys.derive('evidence key')).export({ format: 'jwk' });
    return this.#keyOf({ jwk, createdAtMs: 0, revokesEarlier: false });
  }

  #keyOf({ jwk, createdAtMs, revokesEarlier }: StoredKey): SigningKey {
    const privateKey = createPrivateKey({ key: jwk, format: 'jwk' });
    const publicKey = createPublicKey(privateKey);
    const kid = `procura-${hash('sha256', publicKey.export({ format: 'der', type: 'spki' })).slice(0, 24)}`;
    return { kid, alg: USES[this.#use].alg, privateKey, publicKey, createdAtMs, revokesEarlier };
  }
}
