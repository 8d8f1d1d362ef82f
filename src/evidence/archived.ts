/** What a reader of the log must know of archives and erasures. */
import type { Tenant } from '../deployment/tenant.ts';
import { PRUNING, type Seen, UNPRUNED } from '../ledger/log/pruning.ts';
import type { Pruning } from '../ledger/rows/upkeep.ts';
import { ProcuraError, refusal } from '../util/errors.ts';

const MAX_TRIES = 4;
const OVERTAKEN: readonly string[] = ['EVIDENCE_ALTERED', 'EVIDENCE_BUSY'];

export const pruningOf = async (tenant: Tenant): Promise<Pruning> =>
  ((await tenant.rows(PRUNING))[0] as Pruning | undefined) ?? UNPRUNED;

export const seenNow = async (tenant: Tenant): Promise<Seen> => ({
  epoch: await tenant.history.epoch(),
  ...(await pruningOf(tenant)),
});

/** To a reader that is under way, an archive or an erasure looks like tampering. So then it starts again. */
export async function undisturbed<Result>(tenant: Tenant, read: (seen: Seen) => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    const seen = await seenNow(tenant);
    try {
      return await read(seen);
    } catch (error) {
      const mayBeOvertaken =
        error instanceof ProcuraError && error.reasonCodes.some((code) => OVERTAKEN.includes(code));
      if (!mayBeOvertaken || (await pruningOf(tenant)).revision === seen.revision) throw error;
      if (tries === MAX_TRIES)
        throw refusal('EVIDENCE_BUSY', 'an archive or erasure is changing the log.\nTry again when it has ended.');
    }
  }
}

/** The time of the last archived record, if a period from `sinceMs` on reaches back that far. */
export async function archivedUntil(tenant: Tenant, sinceMs = -Infinity): Promise<string | undefined> {
  const { last } = await pruningOf(tenant);
  return last && sinceMs <= Date.parse(last.time) ? last.time : undefined;
}

/** A further line for whoever looks for a record in vain, if any was archived. */
export async function whereArchived(tenant: Tenant): Promise<string> {
  const { last } = await pruningOf(tenant);
  const earlier = last && last.from > 0 ? ' and the archives before it' : '';
  return last ? `\nThe records up to ${last.time} were archived: look in ${last.file}${earlier}.` : '';
}

export async function noDecision(tenant: Tenant, missing: string): Promise<ProcuraError> {
  const hint = await whereArchived(tenant);
  return refusal('DECISION_NOT_FOUND', hint ? `${missing}.${hint}` : missing);
}
