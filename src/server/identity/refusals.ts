/**
 * The evidence that an agent went on after its access had ended, where that gets no further than authentication.
 * Only an authentic credential leads here, so a stranger writes nothing.
 */

import { outOfForce } from '../../core/grants/chain.ts';
import { partiesOf } from '../../core/records/record.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Authority } from '../../ledger/force.ts';
import { isNews, noteRefusal } from '../../ledger/identity/refusals.ts';
import { codesOf, type Reason } from '../../util/errors.ts';
import { digest } from '../../util/json.ts';
import type { Access } from './access.ts';

/** Records the refusal of a credential, for what has ended: its grant, and with `ended` the credential itself. */
export async function recordRefusal(
  { tenant }: Engine,
  { actor, principal }: Pick<Access, 'actor'> & Partial<Pick<Access, 'principal'>>,
  authority: Authority | undefined,
  ended?: Reason,
): Promise<void> {
  const nowMs = tenant.store.nowMs();
  const reasons = [
    ...(authority ? outOfForce(authority.chain.links, authority.blocks, nowMs) : []),
    ...(ended ? [ended] : []),
  ];
  if (reasons.length === 0) return;
  const parties = authority ? partiesOf(authority.chain.leaf) : { actor, principal };
  const reason = reasons.map(({ detail }) => detail).join('; ');
  const refusal = {
    holder: digest(['refusals', parties.actor, parties.principal ?? null]),
    cause: digest([reason, authority?.chain.links.map(({ id, revision }) => [id, revision]) ?? null]),
    entry: { type: 'token.refused', ...parties, effect: 'deny', reasonCodes: codesOf(reasons), reason },
  } as const;
  // Read first, so that an agent which keeps trying does not keep taking the tenant's lock.
  if (isNews(refusal, await tenant.row('marks', refusal.holder), nowMs)) await tenant.commit(noteRefusal(refusal));
}
