/** What a gateway asks when there is no call to decide. Nothing here allows a call: each is still decided. */

import { type Chain, isRevoked, outOfForce } from '../core/grants/chain.ts';
import { couldCover } from '../core/grants/covers.ts';
import { decodeSegment, overlaps, type Segments, splitUri } from '../core/grants/resource.ts';
import type { Parties } from '../core/records/record.ts';
import type { Tool } from '../core/request/tool.ts';
import { type Demand, settleDemand } from '../ledger/inspect.ts';
import { locateUrl } from '../resolve/kinds/url.ts';
import { ProcuraError } from '../util/errors.ts';
import type { Json } from '../util/json.ts';
import { warn } from '../util/text.ts';
import type { Engine } from './engine.ts';
import { reasonsFor } from './refusal.ts';

/** The chain that bounds what a list shows. Under a revoked grant it shows nothing. */
export async function boundOfLists(engine: Engine, grant: string): Promise<Chain | 'nothing' | undefined> {
  const { chain } = await engine.authorities.read(grant);
  if (isRevoked(chain)) return 'nothing';
  // In observe mode the grant hides nothing, or the agent would never make the calls that are worth seeing.
  return engine.config.observe ? undefined : chain;
}

/** A subscription outlasts the call that made it, so each update is held against the grant as it is now. */
export async function mayHearOf(
  engine: Engine,
  grant: string,
  subscribe: Tool,
  uri: Json | undefined,
): Promise<boolean> {
  const chain = await engine.authorities.inForce(grant).catch(() => undefined);
  return chain !== undefined && couldReach(chain, subscribe, uri, engine.config.ownFiles);
}

/** Whether the chain could cover an operation on a URI, or on some URI that fits a template. Without one, whether any could. */
export function couldReach(
  chain: Chain | undefined,
  tool: Tool,
  uri: Json | undefined,
  ownFiles: readonly Segments[],
): boolean {
  if (typeof uri !== 'string') return false;
  const variable = uri.indexOf('{');
  try {
    const fixed =
      variable < 0
        ? undefined
        : splitUri(`${uri.slice(0, variable)}_`)
            ?.slice(0, -1)
            .map(decodeSegment);
    const resource = variable < 0 ? locateUrl(uri, { ownFiles }).resources[0] : undefined;
    if (resource?.forbidden) return false;
    const shape = { parts: resource?.segments ?? fixed ?? [], deep: variable >= 0 };
    return !chain || couldCover(chain, { ...tool, reachable: [(pattern) => overlaps(pattern, shape)] });
  } catch {
    return false;
  }
}

/**
 * The refusal that every call under a grant would get now, whatever its arguments. A way in need not read a large
 * body to learn that: it hands this to `enforce` as the call's fault, so that the refusal is still recorded.
 */
export async function refusalOfAnyCall(engine: Engine, grant: string): Promise<ProcuraError | undefined> {
  const { chain, blocks } = await engine.authorities.read(grant);
  // The first call after a grant's end takes every step, because step 6 is what keeps the grant expired.
  const ended = chain.links.filter(({ state }) => state !== 'active');
  const reasons = outOfForce(ended, blocks, engine.tenant.store.nowMs());
  return reasons.length > 0 ? new ProcuraError(reasons) : undefined;
}

/** Whether a rule names a server's request, or might: a policy that is not at hand could have one. */
export function isRuled({ policies }: Engine, tool: Tool): boolean {
  const policy = policies.source.current(tool);
  return policy instanceof Promise || !('rulesFor' in policy) || policy.rulesFor(tool).rules.length > 0;
}

/**
 * Settles and records a demand that a service makes of an agent in the course of its work. It returns
 * the chain if the demand may be met. In an outage it may not.
 */
export async function permitDemand(
  engine: Engine,
  grant: string,
  demand: Omit<Demand, 'chain'>,
): Promise<Chain | undefined> {
  try {
    const { chain } = engine.authorities.cache.get(grant) ?? (await engine.authorities.read(grant));
    return (await engine.tenant.commit(settleDemand({ ...demand, chain }))).length === 0 ? chain : undefined;
  } catch (error) {
    warn(
      `not recorded: a demand of ${demand.service} for ${demand.level} was refused: ${reasonsFor(error)[0]?.detail}`,
    );
    return undefined;
  }
}

interface Declined extends Partial<Parties> {
  readonly service: string;
  readonly action: 'decline' | 'cancel';
  readonly approvalId: string | undefined;
}

/** No call waits for this, so it is recorded when the store allows. */
export function recordDeclined({ calls, tenant }: Engine, declined: Declined): void {
  void calls.retrying(() => tenant.record({ type: 'elicitation.declined', ...declined }));
}
