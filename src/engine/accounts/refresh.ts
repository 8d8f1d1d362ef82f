/**
 * Many issuers take a refresh token once, and end the whole login if they see it again. So a process refreshes only
 * while it has the row's lease, which it keeps changing to show that it lives. The others wait for its tokens.
 */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { lapse, refreshed, swapLease } from '../../ledger/identity/logins.ts';
import type { Login } from '../../ledger/rows/identity.ts';
import { LATE, within } from '../../util/deadline.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import type { Vault } from './vault.ts';

const LOOK_EVERY_MS = 50;
const RENEW_EVERY_MS = 2 * SECOND_MS;
/** A lease that a waiter has watched stand still for this long is a dead process's. */
const DEAD_AFTER_MS = 15 * SECOND_MS;
const SAVE_WITHIN_MS = 10 * MINUTE_MS;

/** Resolves once the store has other tokens than those of `stale`, or none. `refresh` gives none if the old ones are dead. */
export async function replace<Tokens>(
  vault: Vault<Tokens>,
  stale: Login,
  refresh: () => Promise<Tokens | undefined>,
): Promise<void> {
  const lease = await takeLease(vault, stale);
  if (!lease) return;
  const { tenant } = vault;
  const asking = refresh();
  const ended = asking.catch(() => {});
  let held = lease;
  while ((await within(RENEW_EVERY_MS, ended)) === LATE) {
    const next = { ...held, lease: randomUUID() };
    if (await tenant.commit(swapLease(held, next.lease)).catch(() => false)) held = next;
  }
  const tokens = await asking.catch(async (error: unknown) => {
    await tenant.commit(swapLease(held, undefined));
    throw error;
  });
  const change = tokens ? refreshed(stale, vault.seal(tokens)) : lapse(stale);
  // The old refresh token is spent, so the new one waits out an outage of the store.
  for (const untilMs = performance.now() + SAVE_WITHIN_MS; ; await sleep(SECOND_MS / 4)) {
    try {
      return await tenant.commit(change);
    } catch (error) {
      if (performance.now() > untilMs) throw error;
    }
  }
}

/** The row with a lease of this process's. Undefined if another has done the work. */
async function takeLease<Tokens>(vault: Vault<Tokens>, stale: Login): Promise<Login | undefined> {
  let watched: { lease: string | undefined; sinceMs: number } | undefined;
  for (; ; await sleep(LOOK_EVERY_MS)) {
    const row = await vault.row();
    if (!row?.sealed || row.revision !== stale.revision) return undefined;
    if (!watched || watched.lease !== row.lease) watched = { lease: row.lease, sinceMs: performance.now() };
    const isFree = row.lease === undefined || performance.now() - watched.sinceMs > DEAD_AFTER_MS;
    const lease = randomUUID();
    if (isFree && (await vault.tenant.commit(swapLease(row, lease)))) return { ...row, lease };
  }
}
