import { History } from '../store/history.ts';
import { Journal } from '../store/journal.ts';
import { UPGRADED } from '../store/migrations.ts';
import type { Store } from '../store/store.ts';
import { UNWITNESSED, Witness } from '../store/witness.ts';
import { expand } from '../util/env.ts';
import { warn } from '../util/text.ts';
import type { Config } from './config/config.ts';
import { Keyring } from './keyring.ts';
import { type Keys, missingKeys } from './keys.ts';
import { type KeyUse, Signer } from './signer.ts';

/** What all tenants and processes of one installation share. */
export interface Deployment {
  readonly store: Store;
  readonly journal: Journal;
  readonly history: History;
  readonly keys: Keys;
  readonly signers: Readonly<Record<KeyUse, Signer>>;
}

async function openStore({ store, state, limits }: Config): Promise<Store> {
  if (store === undefined)
    return (await import('../store/sqlite/sqlite.ts')).SqliteStore.open(state, limits.storeTimeoutMs);
  return (await import('../store/postgres/postgres.ts')).PostgresStore.open(expand(store), limits.storeTimeoutMs);
}

export interface Opening {
  /** It is opened only to end authority, which takes no key and waits for no upkeep. */
  readonly toEndAuthority?: boolean | undefined;
  /** The command says itself how the store's history stands, so opening warns of nothing. */
  readonly isQuiet?: boolean | undefined;
  /** It starts no timer to follow a rotation of the secret key. */
  readonly isUnwatched?: boolean | undefined;
}

/** Opens the store and the keys, creating both on first use, and upgrades what an earlier version stored. */
export async function openDeployment(
  config: Config,
  { toEndAuthority, isQuiet, isUnwatched }: Opening = {},
): Promise<Deployment> {
  const store = await openStore(config);
  const journal = new Journal(store);
  try {
    const expected = await store.setting('keys');
    const keys = await keysOf(store, config.keys, expected, isUnwatched).catch((error: unknown) => {
      if (toEndAuthority && expected) return missingKeys(expected, error);
      throw error;
    });
    if ((await store.setting(UPGRADED)) === undefined)
      await (await import('./upgrade/upgrade.ts')).upgrade(store, journal, config.limits.storeTimeoutMs);
    const witness = new Witness(config.state, keys.fingerprint);
    if (!witness.outlastsState && !isQuiet) warn(UNWITNESSED);
    return {
      store,
      journal,
      history: new History(store, journal, witness, isQuiet),
      keys,
      signers: { token: new Signer({ store, keys }, 'token'), evidence: new Signer({ store, keys }, 'evidence') },
    };
  } catch (error) {
    await store.close();
    throw error;
  }
}

async function keysOf(store: Store, folder: string, expected: string | undefined, isUnwatched = false): Promise<Keys> {
  const keyring = await Keyring.open(store, folder, expected);
  if (!isUnwatched) keyring.watch();
  return keyring.keys;
}
