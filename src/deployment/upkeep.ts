/** What keeps a tenant's rows few and true, in commits short enough for calls to pass between them. */
import { weightOfRequest } from '../ledger/approvals.ts';
import { isFullPage, type Operation, type Read } from '../ledger/books.ts';
import type { Ticket } from '../ledger/rows/calls.ts';
import { reservationKey, SWEEPS } from '../ledger/rows/lookups.ts';
import type { Table, Tables } from '../ledger/rows/tables.ts';
import type { Sweep } from '../ledger/rows/upkeep.ts';
import { approvalsUnder, cancelVoid, endSweep, isAbandoned, PRUNED_TABLES, prune, recover } from '../ledger/upkeep.ts';
import { DUE_BATCH } from '../store/rows.ts';
import type { Store } from '../store/store.ts';
import { ProcuraError } from '../util/errors.ts';
import { warn } from '../util/text.ts';

/** What upkeep needs of a tenant. */
interface Tenant {
  readonly store: Store;
  rows<T extends Table>(...reads: (Read & { table: T })[]): Promise<Tables[T][]>;
  commit<Result>(operation: Operation<Result>): Promise<Result>;
}

/** The weight of the rows that one commit rewrites. */
export const BATCH = 256;

/** All the rows of a table, a page at a time. */
export async function* everyRow<T extends Table>(tenant: Tenant, table: T): AsyncGenerator<Tables[T][]> {
  for (let key: string | undefined = ''; key !== undefined; ) {
    const rows: Tables[T][] = await tenant.rows({ table, by: 'after', key, limit: BATCH });
    key = rows.at(-1)?.id;
    if (rows.length > 0) yield rows;
  }
}

function* inBatches<Row extends Tables[Table]>(rows: readonly Row[]): Generator<Row[]> {
  let batch: Row[] = [];
  let weight = 0;
  for (const row of rows) {
    batch.push(row);
    weight += 'asks' in row ? weightOfRequest(row) : 1;
    if (weight < BATCH) continue;
    yield batch;
    [batch, weight] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

/**
 * Closes what crashed processes left open. The reservations of live processes stay theirs, except after a loss of
 * commits: a process does not know that its settlement was lost, and will never make it again.
 */
export async function recoverCalls(tenant: Tenant, { afterLoss = false } = {}): Promise<void> {
  const { store } = tenant;
  const open = await tenant.rows(
    ...(['reserved', 'dispatched'] as const).map(
      (state) => ({ table: 'reservations', by: 'prefix', key: reservationKey(state) }) as const,
    ),
  );
  if (open.length === 0 || store.isReadOnly) return;
  const local = open.filter(({ remoteTimeoutMs }) => remoteTimeoutMs === undefined);
  const processes = [...new Set(local.map(({ process }) => process))];
  const departed = new Set(afterLoss ? processes : await store.departed(processes));
  const abandoned = open.filter((each) => isAbandoned(each, departed.has(each.process), store.nowMs()));
  const close = (ticket: Ticket) => tenant.commit(recover(ticket, departed.has(ticket.process))).catch(leaveIfDamaged);
  for (const batch of inBatches(abandoned)) await Promise.all(batch.map(close));
}

/** One damaged account must not keep a tenant from being opened. */
function leaveIfDamaged(error: unknown): void {
  if (!(error instanceof ProcuraError && error.reasonCodes.includes('LEDGER_INCONSISTENT'))) throw error;
  warn(`a call could not be recovered: ${error.message}`);
}

/** Closes the approvals that the change of a grant has made void: all of them, or one page, for an operator who waits. */
export async function sweep(
  tenant: Tenant,
  mark: Sweep,
  limit?: number,
): Promise<{ ids: string[]; isPartial: boolean }> {
  const open = await tenant.rows(approvalsUnder(mark.path, limit));
  const commit = <Result>(operation: Operation<Result>) =>
    tenant.commit({ ...operation, isUrgent: limit !== undefined });
  const ids: string[] = [];
  for (const batch of inBatches(open.filter(({ seq }) => seq < mark.seq)))
    ids.push(...(await commit(cancelVoid(batch))));
  const isPartial = limit !== undefined && isFullPage(open, limit);
  if (!isPartial) await commit(endSweep(mark));
  return { ids, isPartial };
}

/** Finishes the sweeps that were left for later. */
export async function sweepAll(tenant: Tenant): Promise<void> {
  for (const mark of await tenant.rows({ table: 'marks', by: 'lookup', key: SWEEPS }))
    await sweep(tenant, mark as Sweep);
}

/** Closes or drops the rows that are due, at most `rounds` reads' worth of each table. */
export async function pruneDue(tenant: Tenant, rounds: number): Promise<void> {
  for (const table of PRUNED_TABLES) {
    for (let round = 0; round < rounds; round++) {
      const due = await tenant.rows({ table, by: 'due' });
      for (const batch of inBatches(due)) await tenant.commit(prune(table, batch));
      if (due.length < DUE_BATCH) break;
    }
  }
}
