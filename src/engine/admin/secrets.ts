/** Rotating the deployment's secret. A step that is cut short harms nothing, and is finished by running it again. */
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { PLATFORM } from '../../deployment/config/platform.ts';
import { Keyring, LOOK_EVERY_MS } from '../../deployment/keyring.ts';
import { secretsIn } from '../../deployment/keys.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { everyRow } from '../../deployment/upkeep.ts';
import { resealRows, sealedIn } from '../../ledger/reseal.ts';
import { reservationKey } from '../../ledger/rows/lookups.ts';
import { TABLES } from '../../ledger/rows/tables.ts';
import { refusal } from '../../util/errors.ts';
import { type ChangeOptions, changeOf } from './operator.ts';

/** By then every process has seen a rotation, and has committed what it sealed before. */
const SETTLED_AFTER_MS = 2 * LOOK_EVERY_MS;

const keyringOf = ({ store, config, keys }: Tenant) => Keyring.open(store, config.keys, keys.fingerprint);

export async function listSecrets(tenant: Tenant) {
  const { current, accepted, used } = (await keyringOf(tenant)).status;
  const files = new Map(Array.from(secretsIn(tenant.config.keys), ([file, { id }]) => [id, file]));
  const stateOf = (id: string) =>
    id === current ? 'current' : accepted.includes(id) ? 'accepted' : used.includes(id) ? 'retired' : 'new';
  return Array.from(new Set([...used, ...files.keys()]), (id) => ({ id, state: stateOf(id), file: files.get(id) }));
}

/** Makes a new secret of the folder the current one. It needs its `id` only if there are several. */
export async function rotateSecret(tenant: Tenant, id?: string, options?: ChangeOptions): Promise<string> {
  const keyring = await keyringOf(tenant);
  const { current, used, accepted } = keyring.status;
  const isWanted = (each: { id: string }) => !used.includes(each.id) && each.id === (id ?? each.id);
  const [next, ...others] = [...secretsIn(tenant.config.keys).values()].filter(isWanted);
  if (others.some((each) => each.id !== next?.id))
    throw refusal('ARGUMENTS_INVALID', 'there are several new keys.\nName one from "procura keys secret list".');
  const isRepeat = accepted.length > 0 && (id ?? current) === current;
  if (!next && !isRepeat)
    throw refusal(
      'ARGUMENTS_INVALID',
      `${tenant.config.keys} holds no such new key.\nMake one with "procura keys secret new".`,
    );
  const kid = next?.id ?? current;
  // First, so that no rotation is without its record.
  if (next) await tenant.record({ type: 'key.rotated', use: 'secret', kid, revoke: false, ...changeOf(options) });
  if (next) await keyring.rotate(next);
  return kid;
}

/** Wraps all that is stored under the current secret, ends the earlier ones, and removes their files where it can. */
export async function retireSecrets(
  tenant: Tenant,
  { force, ...options }: ChangeOptions & { force?: boolean | undefined } = {},
) {
  const { store, config } = tenant;
  const keyring = await keyringOf(tenant);
  const { current, accepted, used, rotatedAtMs } = keyring.status;
  if (used.length === 1)
    throw refusal('ARGUMENTS_INVALID', 'the only secret key is in use.\nRun "procura keys secret rotate" first.');
  await sleep(Math.min(SETTLED_AFTER_MS, Math.max(0, rotatedAtMs + SETTLED_AFTER_MS - store.nowMs())));
  const tenants = Array.from(new Set([config.tenant, PLATFORM, ...(await store.tenants())]), (id) =>
    tenant.sibling(id),
  );
  if (accepted.length > 0 && !force)
    for (const each of tenants) await requireSettled(each, rotatedAtMs + SETTLED_AFTER_MS);

  let resealed = 0;
  for (const signer of Object.values(tenant.signers)) resealed += await signer.reseal(keyring);
  for (const each of tenants) resealed += await resealTenant(each, keyring);
  if (accepted.length > 0) {
    await tenant.record({ type: 'key.rotated', use: 'secret', kid: current, revoke: true, ...changeOf(options) });
    await keyring.retire();
  }
  const files = [...secretsIn(config.keys)].filter(([, { id }]) => id !== current && used.includes(id));
  return { current, retired: accepted, resealed, left: files.flatMap(([file]) => (remove(file) ? [] : file)) };
}

/** Whoever reserved a call over `/v1` holds a credential that no rotation can reach. */
async function requireSettled(tenant: Tenant, sinceMs: number): Promise<void> {
  await tenant.recover();
  const open = await tenant.rows(
    ...(['reserved', 'dispatched'] as const).map(
      (state) => ({ table: 'reservations', by: 'prefix', key: reservationKey(state) }) as const,
    ),
  );
  const waiting = open.find((each) => each.remoteTimeoutMs !== undefined && each.sinceMs <= sinceMs);
  if (!waiting) return;
  const advice = 'Try again when it has ended. With --force, it becomes a hold.';
  throw refusal(
    'SECRET_IN_USE',
    `the call ${waiting.id} of ${tenant.config.tenant} still needs the earlier key.\n${advice}`,
  );
}

async function resealTenant(tenant: Tenant, keyring: Keyring): Promise<number> {
  const reseal = (text: string) => keyring.rewrap(text);
  let count = 0;
  for (const table of TABLES) {
    for await (const rows of everyRow(tenant, table)) {
      const stale = rows.filter((row) => sealedIn(row).some(([, text]) => reseal(text) !== text));
      if (stale.length > 0) await tenant.commit(resealRows(table, stale, reseal));
      count += stale.length;
    }
  }
  if (count > 0) await tenant.fold();
  return count;
}

/** A folder that is mounted may be read-only. */
function remove(file: string): boolean {
  try {
    rmSync(file, { force: true });
    return true;
  } catch {
    return false;
  }
}
