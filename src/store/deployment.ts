import { expand } from '../base/env.ts';
import { refusal } from '../base/errors.ts';
import type { Config } from '../config/config.ts';
import { hasKeys, type Keys, loadKeys } from './keys.ts';
import { type KeyUse, Signer } from './signer.ts';
import type { Store } from './store.ts';

/** What all tenants and processes of one installation share. */
export interface Deployment {
  readonly store: Store;
  readonly keys: Keys;
  readonly signers: Readonly<Record<KeyUse, Signer>>;
}

async function openStore({ store, state, limits }: Config): Promise<Store> {
  if (store === undefined) return (await import('./sqlite/sqlite.ts')).SqliteStore.open(state, limits.storeTimeoutMs);
  return (await import('./postgres/postgres.ts')).PostgresStore.open(expand(store), limits.storeTimeoutMs);
}

/** Opens the store and the keys, creating both on first use. With other keys, a process could not match the store's digests. */
export async function openDeployment(config: Config): Promise<Deployment> {
  const store = await openStore(config);
  try {
    const expected = await store.setting('keys');
    const keys = expected === undefined || hasKeys(config.keys) ? loadKeys(config.keys) : undefined;
    if (keys && keys.fingerprint === (expected ?? (await store.setting('keys', keys.fingerprint))))
      return {
        store,
        keys,
        signers: { token: new Signer({ store, keys }, 'token'), evidence: new Signer({ store, keys }, 'evidence') },
      };
    throw refusal(
      'CONFIGURATION_INVALID',
      `${config.keys} does not hold the keys that this store was created with.\nPoint "keys" at the folder that the other processes use, or restore it.`,
    );
  } catch (error) {
    await store.close();
    throw error;
  }
}
