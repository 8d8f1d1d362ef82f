/** Lets a list of payments pass over the records that cannot matter to it, so that a long log costs it no time. */
import type { Tenant } from '../../deployment/tenant.ts';
import { type Query, readPayers } from '../log.ts';
import { isAllowed, type Source } from './histories.ts';
import type { Scope } from './scope.ts';

/** Up to this many calls are quicker to look up by their ids than to find among the rest. */
const MAX_IDS = 500;

/** A payment in one of these states has a record with one of its outcomes. */
const OUTCOMES: Record<string, string[]> = { reversed: ['reversed'], failed: ['released', 'ended', 'reversed'] };

/** What all the records that date a payment of the scope meet. `declared` are the tools that move money today. */
export async function narrowing(tenant: Tenant, source: Source, scope: Scope, declared: string[]): Promise<Query> {
  const [payers, refunders] = [new Set(declared), new Set<string>()];
  for await (const [tool, isRefund] of readPayers(tenant, {})) {
    payers.add(tool);
    if (isRefund) refunders.add(tool);
  }
  const { terms, key, find, state = '', sinceMs } = scope;
  const tool = terms.tool ?? [...payers];

  /** A refund stands for its payment. Undefined if they are many. */
  async function callsOf(query: Query): Promise<string[] | undefined> {
    const ids = new Set<string>();
    for await (const record of source.read(query)) {
      const id = (isAllowed(record) && record.refunds) || (Reflect.get(record, 'decisionId') as string);
      if (ids.add(id).size > MAX_IDS) return undefined;
    }
    return [...ids];
  }
  async function inState(): Promise<string[] | undefined> {
    if (state.endsWith('refunded')) return callsOf({ tool: [...refunders], effect: 'allow', sinceMs });
    if (state in OUTCOMES) return callsOf({ ...terms, tool, outcome: OUTCOMES[state], sinceMs });
    const open = state === 'held' || state === 'pending' ? await source.openCalls() : undefined;
    return open && open.length <= MAX_IDS ? open : undefined;
  }
  const named = (key ?? find) === undefined ? undefined : await callsOf({ ...terms, tool, key, find, effect: 'allow' });
  return { tool, decisionId: named ?? (await inState()) };
}
