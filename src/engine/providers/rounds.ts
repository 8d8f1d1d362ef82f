/**
 * Asks about each hold when it is `lookup_after` old, then each time that its age has doubled, and in the end hourly.
 * Since that depends only on its age, the store need keep one row for each tool: the time up to which it is done.
 * Whichever process moves that time asks about the holds that fell due meanwhile.
 */
import pLimit from 'p-limit';
import type { Lookup } from '../../core/request/lookup.ts';
import { firstLookupOf } from '../../core/request/outcome.ts';
import { isOwnUrl } from '../../core/request/source.ts';
import { isVariable } from '../../core/request/template.ts';
import type { Tool } from '../../core/request/tool.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { claimRound, roundId } from '../../ledger/reports.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import type { Round } from '../../ledger/rows/upkeep.ts';
import { getOrInsert } from '../../util/cache.ts';
import { ENV_REFERENCE, variable } from '../../util/env.ts';
import { HOUR_MS } from '../../util/time.ts';
import { type Asker, functionOf } from './ask.ts';
import { check, type HoldCheck } from './check.ts';

const MAX_PARALLEL = 4;

/** A round reads every hold, so the more there are, the longer the next one waits. */
const REST_MS_A_HOLD = 5;

/** The first time after `afterMs` at which a hold is due. */
export function nextDue(sinceMs: number, firstMs: number, afterMs: number): number {
  const longestMs = Math.max(firstMs, HOUR_MS);
  let ageMs = firstMs;
  while (sinceMs + ageMs <= afterMs && ageMs < longestMs) ageMs *= 2;
  return sinceMs + ageMs + Math.max(0, Math.floor((afterMs - sinceMs - ageMs) / longestMs) + 1) * longestMs;
}

export async function checkEach(tenant: Tenant, asker: Asker, holds: readonly Reservation[]): Promise<HoldCheck[]> {
  const checks = await pLimit(MAX_PARALLEL).map(holds, async ({ id }) => {
    // A webhook may have settled it while it waited for its turn.
    const hold = asker.isClosed ? undefined : await tenant.row('reservations', id);
    return hold?.state === 'unknown' ? [await check(tenant, asker, hold)] : [];
  });
  return checks.flat();
}

/** `restMs` is the time until the next round, or Infinity if none of the holds can be asked about. */
export async function runRound(tenant: Tenant, asker: Asker, holds: readonly Reservation[]) {
  const checks: HoldCheck[] = [];
  const nowMs = tenant.store.nowMs();
  const byTool = new Map<string, Reservation[]>();
  for (const hold of holds) getOrInsert(byTool, hold.tool, () => []).push(hold);
  let nextMs = Infinity;
  for (const [action, own] of byTool) {
    const tool = findTool(tenant.config, action);
    const firstMs = firstLookupOf(tool?.outcome);
    if (!firstMs || !tool?.outcome?.lookup?.some((way) => canAsk(tenant, asker, tool, way))) continue;
    const dueAfter = (ms: number, { sinceMs }: Reservation) => nextDue(sinceMs, firstMs, ms);
    const last = (await tenant.row('marks', roundId(action))) as Round | undefined;
    const due = own.filter((hold) => dueAfter(last?.untilMs ?? 0, hold) <= nowMs);
    if (due.length > 0 && (await tenant.commit(claimRound(action, last, nowMs))))
      for (const each of await checkEach(tenant, asker, due)) checks.push(each);
    for (const hold of own) nextMs = Math.min(nextMs, dueAfter(nowMs, hold));
  }
  return { checks, restMs: Math.max(nextMs - tenant.store.nowMs(), holds.length * REST_MS_A_HOLD) };
}

/** A process that lacks the function or the credential must leave the round to one that has it. */
function canAsk({ config }: Tenant, asker: Asker, tool: Tool, way: Lookup): boolean {
  if (!('url' in way)) return functionOf(asker, way.function) !== undefined;
  const { api, headers, tls } = (isOwnUrl(way.url) && config.services.get(tool.service)) || {};
  const base = api && (tool.http?.api ?? api);
  const texts = JSON.stringify([way.url.filter((piece) => !isVariable(piece)), way.headers, base, headers, tls]);
  return [...texts.matchAll(ENV_REFERENCE)].every(([, name = '']) => variable(name) !== undefined);
}
