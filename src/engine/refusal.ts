/** What a caller is told, and what the evidence keeps, when steps 1 to 6 stop a call. */

import { abridge, BRIEF_BYTES } from '../core/records/abridge.ts';
import { type DecisionEntry, partiesOf } from '../core/records/record.ts';
import { consoleUrl } from '../deployment/config/origin.ts';
import { rolledBack } from '../ledger/force.ts';
import type { Assessment } from '../ledger/reserve.ts';
import { StoreError } from '../store/store.ts';
import { codesOf, ProcuraError, prevailing, type Reason } from '../util/errors.ts';
import { isName, MAX_NAME_LENGTH, warn } from '../util/text.ts';
import type { CallContext } from './context.ts';
import { nearMissOf } from './near-miss.ts';
import { type Outcome, refused } from './outcome.ts';

/** The reasons behind anything that steps 1 to 6 throw. A bug refuses the call like any other failure. */
export function reasonsFor(error: unknown): readonly Reason[] {
  if (error instanceof ProcuraError) return error.reasons;
  // The message could quote an argument; the frames cannot.
  const frames = error instanceof Error ? (error.stack?.match(/^\s+at .*/gm) ?? []) : [];
  warn(['an unexpected error refused a call', ...frames].join('\n'));
  return [{ code: 'INTERNAL_ERROR', detail: 'Procura failed unexpectedly' }];
}

/** What the caller of a call that step 6 refused is told. */
export async function refusalOf(
  { engine: { config, tenant }, decisionId }: CallContext,
  { reasons, approval }: Assessment,
): Promise<Outcome<never>> {
  const url = approval?.state === 'pending' ? consoleUrl(config, `approvals/${approval.id}`) : undefined;
  const outcome = refused(decisionId, reasons, config.explain, approval, url);
  // The refusal is on record, and stands whether or not the store has a hint to give.
  const hint = approval?.state === 'pending' ? await nearMissOf(tenant, approval).catch(() => '') : '';
  return { ...outcome, message: outcome.message + hint };
}

/** Records the refusal of a call that never reached a reservation. In an outage the record goes to stderr. */
export async function refuseEarly(
  { engine, call, decisionId, stopwatch }: CallContext,
  error: unknown,
  type: DecisionEntry['type'],
): Promise<Outcome<never>> {
  const { grant, actor } = call.options;
  const isOutage = error instanceof StoreError;
  const authority =
    engine.authorities.cache.get(grant) ??
    (isOutage ? undefined : await engine.authorities.read(grant).catch(() => undefined));
  const policy = await engine.policies.source.current();
  const entryOf = (reasons: readonly Reason[]): DecisionEntry => ({
    type,
    decisionId,
    tool: call.action.slice(0, MAX_NAME_LENGTH).toWellFormed(),
    effect: 'deny',
    reasonCodes: codesOf(reasons),
    reasons: abridge(
      reasons.map(({ detail }) => detail),
      BRIEF_BYTES,
    ),
    ...(authority ? partiesOf(authority.chain.leaf) : isName(grant) && { grant }),
    ...(isName(actor) && { actor }),
    policyDigest: 'rulesFor' in policy ? policy.digest : null,
    run: call.agent?.run,
    askedIn: call.agent?.askedIn,
  });

  let reasons = reasonsFor(error);
  try {
    if (isOutage) throw error;
    const found = reasons;
    reasons = await engine.tenant.commit({
      reads: [],
      apply(books) {
        // A store that went back in time may have lost the grant.
        const given = books.era.isHalted && found[0]?.code === 'GRANT_NOT_FOUND' ? [rolledBack] : found;
        engine.policies.store(books, policy);
        books.record(entryOf(given));
        return given;
      },
    });
    engine.policies.stored(policy);
  } catch (failure) {
    if (!isOutage) reasons = prevailing([...reasons, ...reasonsFor(failure)]);
    warn(`not recorded: ${JSON.stringify({ tenant: engine.config.tenant, ...entryOf(reasons) })}`);
  }
  stopwatch?.refused?.(reasons);
  return refused(decisionId, reasons, engine.config.explain);
}
