import { refusal } from '../base/errors.ts';
import type { Config } from '../config/config.ts';
import { type Keys, loadKeys } from './keys.ts';
import { SqliteStore } from './sqlite/sqlite.ts';
import type { Store } from './store.ts';

/** What all tenants and processes of one installation share. */
export interface Deployment {
  readonly store: Store;
  readonly keys: Keys;
}

/** Opens the store and the keys, creating both on first use. */
export async function openDeployment(config: Config): Promise<Deployment> {
  const store = await SqliteStore.open(config.state, config.limits.storeTimeoutMs);
  try {
    const keys = loadKeys(config.keys);
    if ((await store.agree('keys', keys.fingerprint)) === keys.fingerprint) return { store, keys };
    throw refusal(
      'CONFIGURATION_INVALID',
      `${config.keys} holds other keys than this store was created with.\nPoint "keys" at the folder that the other processes use.`,
    );
  } catch (error) {
    await store.close();
    throw error;
  }
}
