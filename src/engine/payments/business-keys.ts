/** A call's business events, in the ledger's terms. */
import type { Item } from '../../core/request/request.ts';
import type { Config } from '../../deployment/config/checked.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { EventScope, Events } from '../../ledger/keys.ts';
import { bucketOf } from '../../ledger/precedents.ts';
import type { BusinessEvent } from '../../ledger/rows/calls.ts';
import type { Share } from '../../ledger/rows/payments.ts';
import { instalmentsOf, valueFor } from '../../resolve/business.ts';
import { digest } from '../../util/json.ts';
import { toAmount } from '../../util/money.ts';
import type { CallContext } from '../context.ts';
import type { Engine } from '../engine.ts';

/** How many instalments of one amount an invoice can have, where nothing tells them apart. */
const MAX_ALIKE = 120;

export function eventsOf({ engine, request: { tool, items }, facts }: CallContext): Events {
  const { action, once } = tool;
  const all = items.flatMap(({ args, money, key, instalment }, index): BusinessEvent[] => {
    if (!once || !key) return [];
    return [
      {
        tool: action,
        scope: once.scope,
        key: once.key.map((path) => [path.join('.'), String(valueFor(tool, path, args, facts[index]))]),
        money: money && toAmount(money),
        instalment: instalment && { of: instalmentsOf(engine, key), isNamed: instalment.part !== undefined },
        isRefund: tool.money?.refund || undefined,
      },
    ];
  });
  return {
    all,
    buckets: all.map(bucketOf),
    isExact: once?.exact ?? false,
    secrets: engine.hasErasedKeys ? engine.tenant.keySecrets : undefined,
    scopeOf: (event) => eventScopeOf(engine.config, event),
  };
}

/** A scope that names another tool joins that tool, and is as open as its. Any other that is stated is closed. */
function eventScopeOf(config: Config, { tool, scope, money, isRefund }: BusinessEvent): EventScope {
  const once = findTool(config, tool)?.once;
  const stated = once ? once.scope : scope;
  if (isRefund) return { name: `refund ${stated ?? tool}`, isOpen: false };
  const joined = stated === undefined ? undefined : findTool(config, stated)?.once;
  const isUnstated = stated === undefined || (joined !== undefined && joined.scope === undefined);
  return { name: stated ?? tool, isOpen: isUnstated && money !== undefined };
}

/**
 * The key that an instalment claims: by its part, or else the first for its amount that is free. Of two that choose the
 * same one at once, step 6 refuses one. An invoice that was paid whole keeps its own key, and so is a duplicate.
 */
export async function instalmentKey({ tenant }: Engine, { key = 'sha256:', instalment, money }: Item): Promise<string> {
  const isTaken = async (id: string) => (await tenant.row('keys', id))?.decisionId !== undefined;
  if (await isTaken(key)) return key;
  if (instalment?.part !== undefined) return digest([key, instalment.part]);
  const nth = (count: number) => digest([key, money?.minor, count]);
  let count = 0;
  while (count < MAX_ALIKE && (await isTaken(nth(count)))) count++;
  return nth(count);
}

/** What a call adds to the instalments of each business key. */
export function instalmentShares({ engine, request }: CallContext): Share[] {
  const shares = new Map<string, Share>();
  for (const [index, { key, instalment, money }] of request.items.entries()) {
    if (!key || !instalment || !money) continue;
    const [id, { currency, minor }] = [instalmentsOf(engine, key), money];
    const before = shares.get(id);
    // Nothing is owed in a second currency.
    const upTo = (before?.upTo?.currency ?? currency) === currency ? instalment.upTo : 0;
    const least = Math.min(upTo, before?.upTo?.minor ?? upTo);
    const item = request.items.length > 1 ? index + 1 : undefined;
    shares.set(id, {
      id,
      amount: (before?.amount ?? 0) + minor,
      windowsMs: [],
      upTo: { currency, minor: least },
      item,
    });
  }
  return [...shares.values()];
}
