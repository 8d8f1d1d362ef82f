/**
 * Which secrets a deployment uses. Digests cannot be made again, so the first secret stays for good: once it has a
 * successor, the store keeps it under that. A successor wraps what the first has sealed, so that a rotation can wrap
 * anything anew without reading it or knowing its place.
 */
import { existsSync } from 'node:fs';
import type { Store } from '../store/store.ts';
import { messageOf, refusal } from '../util/errors.ts';
import { warn } from '../util/text.ts';
import { SECOND_MS } from '../util/time.ts';
import {
  createSecret,
  firstFile,
  type Keys,
  keysFrom,
  readSecret,
  Secret,
  secretFiles,
  secretsIn,
  type Wrapper,
} from './keys.ts';

const SETTING = 'keyring';
const WRAPPED = 'wrapped';

/** A process asks the store this often while its folder shows a rotation, and otherwise at every fifteenth time. */
export const LOOK_EVERY_MS = SECOND_MS;
const LOOKS_AT_REST = 15;

/** The setting, which is sealed under the current secret. A deployment that was never rotated has none. */
interface Ring {
  readonly first: string;
  /** The secrets that the last rotations replaced. Once retired, they serve only to wrap anew what was missed. */
  readonly earlier: readonly string[];
  readonly isRetired: boolean;
  /** The id of each secret that was ever current. */
  readonly used: readonly string[];
  readonly rotatedAtMs: number;
}

interface State {
  readonly stored: string | undefined;
  readonly ring: Ring;
  readonly current: Secret;
  readonly earlier: readonly Secret[];
}

const wrapped = (secret: Secret, bytes: Buffer, place: string): string =>
  `${secret.id}.${secret.seal(bytes, place).toString('base64url')}`;

/** What has no id is the first secret's alone. */
function partsOf(text: string): [id: string | undefined, bytes: Buffer] {
  const dot = text.indexOf('.');
  return [dot < 0 ? undefined : text.slice(0, dot), Buffer.from(text.slice(dot + 1), 'base64url')];
}

const inFolder = (folder: string, id: string | undefined) =>
  [...secretsIn(folder).values()].find((each) => each.id === id);

function stateOf(folder: string, stored: string | undefined, known?: Secret): State {
  if (stored === undefined) {
    if (!existsSync(firstFile(folder))) throw otherKeys(folder);
    const current = readSecret(firstFile(folder));
    const ring = { first: current.text, earlier: [], isRetired: true, used: [current.id], rotatedAtMs: 0 };
    return { stored, ring, current, earlier: [] };
  }
  const [id, bytes] = partsOf(stored);
  const current = known?.id === id ? known : inFolder(folder, id);
  if (!current) {
    const advice = 'Copy it from where "procura keys secret new" made it.';
    throw refusal(
      'CONFIGURATION_INVALID',
      `${folder} lacks secret.${id}.key, the key that this store now uses.\n${advice}`,
    );
  }
  const ring: Ring = JSON.parse(current.open(bytes, SETTING).toString());
  return { stored, ring, current, earlier: ring.earlier.map((text) => new Secret(text)) };
}

/** With other keys, a process could not match the store's digests. */
const otherKeys = (folder: string) =>
  refusal(
    'CONFIGURATION_INVALID',
    `${folder} does not hold the keys that this store was created with.\nPoint "keys" at the folder that the other processes use, or restore it.`,
  );

export class Keyring implements Wrapper {
  readonly keys: Keys;
  readonly #store: Store;
  readonly #folder: string;
  readonly #first: Secret;
  #state: State;
  /** Why the store's ring cannot be followed. Until it can, nothing is sealed, since others might refuse it. */
  #failure: unknown;

  private constructor(store: Store, folder: string, state: State) {
    this.#store = store;
    this.#folder = folder;
    this.#state = state;
    this.#first = new Secret(state.ring.first);
    this.keys = keysFrom(this.#first, this);
  }

  /** A store that has no `fingerprint` yet takes the folder's secret, which is created on first use. */
  static async open(store: Store, folder: string, fingerprint: string | undefined): Promise<Keyring> {
    if (fingerprint === undefined) createSecret(folder, true);
    const keyring = new Keyring(store, folder, stateOf(folder, await store.setting(SETTING)));
    const own = keyring.keys.fingerprint;
    if (own !== (fingerprint ?? (await store.setting('keys', own)))) throw otherKeys(folder);
    return keyring;
  }

  /** Follows other processes' rotations until the store is closed. */
  watch(): void {
    let count = 0;
    const look = async () => {
      if (this.#store.isClosed) return;
      const isAtRest = this.#state.ring.isRetired && !this.#failure && secretFiles(this.#folder).length === 1;
      if (!isAtRest || ++count % LOOKS_AT_REST === 0) await this.look();
    };
    // A store that is away is asked again at the next look.
    const timer: NodeJS.Timeout = setTimeout(() => {
      void look()
        .catch(() => {})
        .then(() => this.#store.isClosed || timer.refresh());
    }, LOOK_EVERY_MS).unref();
  }

  async look(): Promise<boolean> {
    const stored = await this.#store.setting(SETTING);
    try {
      const state = stored === this.#state.stored ? this.#state : stateOf(this.#folder, stored, this.#state.current);
      if (state.ring.first !== this.#first.text) throw otherKeys(this.#folder);
      [this.#state, this.#failure] = [state, undefined];
    } catch (error) {
      if (!this.#failure) warn(messageOf(error));
      this.#failure = error;
    }
    return !this.#failure;
  }

  get status() {
    const { current, earlier, ring } = this.#state;
    const { used, rotatedAtMs, isRetired } = ring;
    return { current: current.id, accepted: isRetired ? [] : earlier.map(({ id }) => id), used, rotatedAtMs };
  }

  wrap(sealed: Buffer): string {
    if (this.#failure) throw this.#failure;
    const { current } = this.#state;
    return current.id === this.#first.id ? sealed.toString('base64url') : wrapped(current, sealed, WRAPPED);
  }

  unwrap(text: string): Buffer {
    const { current, earlier, ring } = this.#state;
    const [named, bytes] = partsOf(text);
    const id = named ?? this.#first.id;
    const accepted = ring.isRetired ? [current] : [current, ...earlier];
    // Another process may have seen a rotation a moment before this one.
    const secret = accepted.find((each) => each.id === id) ?? (!ring.used.includes(id) && inFolder(this.#folder, id));
    if (!secret)
      throw refusal('CONFIGURATION_INVALID', 'it was encrypted under a secret key that is retired or missing');
    return named === undefined ? bytes : secret.open(bytes, WRAPPED);
  }

  /** What an earlier secret has wrapped, under the current one. Anything else, even if it is damaged, stays as it is. */
  rewrap(text: string): string {
    const [named, bytes] = partsOf(text);
    const secret = this.#state.earlier.find(({ id }) => id === (named ?? this.#first.id));
    try {
      return secret ? this.wrap(named === undefined ? bytes : secret.open(bytes, WRAPPED)) : text;
    } catch {
      return text;
    }
  }

  /** Makes a secret the current one, and goes on accepting the others. */
  rotate(next: Secret): Promise<void> {
    const { ring, current } = this.#state;
    const earlier = [...(ring.isRetired ? [] : ring.earlier), current.text];
    const used = [...ring.used, next.id];
    return this.#replace(next, { ...ring, earlier, isRetired: false, used, rotatedAtMs: this.#store.nowMs() });
  }

  /** Accepts only the current secret from now on. */
  retire(): Promise<void> {
    return this.#replace(this.#state.current, { ...this.#state.ring, isRetired: true });
  }

  async #replace(current: Secret, ring: Ring): Promise<void> {
    const stored = wrapped(current, Buffer.from(JSON.stringify(ring)), SETTING);
    if (!(await this.#store.replaceSetting(SETTING, this.#state.stored, stored)))
      throw refusal(
        'CONFIGURATION_INVALID',
        'another command has just changed the secret key.\nSee "procura keys secret list".',
      );
    this.#state = stateOf(this.#folder, stored, current);
  }
}
