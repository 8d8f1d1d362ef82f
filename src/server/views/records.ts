/** Records as the console reads them. */
import { abridge, BRIEF_BYTES, bounded } from '../../core/records/abridge.ts';
import { type DecisionEntry, type EvidenceRecord, isDecision } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { DECISIONS, type Query, readRecords } from '../../evidence/log.ts';

export type Decision = EvidenceRecord & DecisionEntry;

/** A store may hold decisions of any size, and a page shows no more of one than a new record would keep. */
const abridged = (record: EvidenceRecord): EvidenceRecord =>
  isDecision(record) ? { ...bounded(record), reasons: abridge(record.reasons, BRIEF_BYTES) } : record;

/** What `rowOf` makes of the newest `limit` records, and the `end` of the next page if there is one. */
export async function newest<Row>(tenant: Tenant, query: Query, limit: number, rowOf: (record: EvidenceRecord) => Row) {
  const rows: Row[] = [];
  for await (const record of readRecords(tenant, { ...query, backwards: true })) {
    if (rows.length === limit) return { rows, older: record.seq + 1 };
    rows.push(rowOf(abridged(record)));
  }
  return { rows, older: null };
}

/** Undefined if there is none, or if it has been archived. */
export async function findDecision(tenant: Tenant, which: { decisionId: string } | { seq: number }) {
  const query: Query =
    'seq' in which ? { from: which.seq, end: which.seq + 1 } : { ...which, types: DECISIONS, backwards: true };
  for await (const record of readRecords(tenant, query)) return abridged(record) as Decision;
  return undefined;
}
