/** The two places that payments are read from: a tenant's store, and files that verify. */
import type { EvidenceRecord } from '../../core/records/record.ts';
import { clausesOf, meets } from '../../core/records/terms.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { getOrInsert } from '../../util/cache.ts';
import { refusal } from '../../util/errors.ts';
import { pruningOf } from '../archived.ts';
import { isSelection, type Part, SELECTORS } from '../format.ts';
import { logSize, type Query, readRecords } from '../log.ts';
import { isAllowed, type Source } from './histories.ts';
import { Moneyless } from './list.ts';
import type { PaymentFilter } from './scope.ts';

/** With `asOf`, the log as it was when it had that many records. */
export async function storeSource(tenant: Tenant, asOf = Infinity): Promise<Source> {
  const { revision } = await pruningOf(tenant);
  const open = (await tenant.rows({ table: 'reservations', by: 'open' })).map(({ id }) => id);
  const size = Math.min(asOf, await logSize(tenant));
  return {
    read: (query) => readRecords(tenant, { ...query, end: Math.min(query.end ?? size, size) }),
    async openCalls() {
      const ids = new Set(open);
      // A call that has moved on since may have been open then.
      for await (const { decisionId } of readRecords(tenant, { types: ['transition'], from: size }))
        ids.add(decisionId);
      return [...ids];
    },
    async lacks(sinceMs = -Infinity) {
      const { last, revision: now } = await pruningOf(tenant);
      const isArchived = last && sinceMs <= Date.parse(last.time);
      return [
        ...(isArchived
          ? [
              `The records up to ${last.time} were archived. List them from ${last.file}, the archives before it and a new export.`,
            ]
          : []),
        ...(now === revision ? [] : ['An archive or an erasure changed the log while it was read. List it again.']),
      ];
    },
  };
}

const INDEXED = ['decisionId', 'approvalId', 'refunds'] as const;
const KEPT = ['grant.issued', 'grant.delegated', 'approval.requested', 'approval.approved', 'transition'];

/** Exports and archives of one log, in any order. What bears on money is kept in memory. */
export async function exportsSource(
  files: readonly string[],
  key: string,
  filter: PaymentFilter = {},
): Promise<Source> {
  const { verifyFile } = await import('../verify.ts');
  const kept = new Map<number, EvidenceRecord>();
  const moneyless = new Moneyless();
  const covered: Coverage[] = [];
  const origins = new Set<string | undefined>();
  for (const file of files) {
    const times = new Map<number, string>();
    let last = -2;
    const { verified, problem, part, call, records, origin } = await verifyFile(file, { key }, (record) => {
      // Ahead of its range, a file has the grants that it needs.
      if (record.seq > last + 1) times.set(record.seq, record.time);
      last = record.seq;
      const isRefund = isAllowed(record) && record.refunds !== undefined;
      if (!isRefund && moneyless.passes(record)) return;
      if (isAllowed(record) || KEPT.includes(record.type)) kept.set(record.seq, record);
    });
    if (!verified) throw refusal('EVIDENCE_ALTERED', `${file} does not verify: ${problem}`);
    const isTheirs = part !== undefined && hasPaymentsOf(part, filter);
    if (call || (part && isSelection(part) && !isTheirs))
      throw refusal(
        'ARGUMENTS_INVALID',
        `${file} has the records of some calls alone, and may lack these payments.\nExport the whole log, or a period.`,
      );
    covered.push({
      from: 0,
      end: records,
      ...part,
      time: times.get(part?.from ?? 0),
      ...(isTheirs && { until: undefined }),
    });
    origins.add(origin);
  }
  if (origins.size > 1) throw refusal('ARGUMENTS_INVALID', 'the files are of different logs');

  const all = [...kept.values()]
    .filter((record) => record.type !== 'transition' || !moneyless.open.has(record.decisionId))
    .sort((a, b) => a.seq - b.seq);
  const index = new Map<string, EvidenceRecord[]>();
  for (const record of all)
    for (const field of INDEXED)
      if (field in record) getOrInsert(index, `${field} ${Reflect.get(record, field)}`, () => []).push(record);

  return {
    read({ from = 0, end = Infinity, sinceMs = -Infinity, untilMs = Infinity, backwards, types, ...terms }: Query) {
      const field = INDEXED.find((each) => terms[each] !== undefined);
      const clauses = clausesOf({ ...terms, type: types, ...(field && { [field]: undefined }) });
      const found = field ? [terms[field]].flat().flatMap((value) => index.get(`${field} ${value}`) ?? []) : all;
      const isTimely = (atMs: number) => atMs >= sinceMs && atMs < untilMs;
      return found
        .filter((each) => each.seq >= from && each.seq < end && isTimely(Date.parse(each.time)) && meets(each, clauses))
        .sort((a, b) => (backwards ? b.seq - a.seq : a.seq - b.seq));
    },
    openCalls: async () => all.filter(isAllowed).map(({ decisionId }) => decisionId),
    lacks: async (sinceMs = -Infinity) => gapsIn(covered, sinceMs),
  };
}

/** Whether it was made to hold all that became of these payments, or of more. */
const hasPaymentsOf = (part: Part, filter: PaymentFilter): boolean =>
  part.hasPayments === true &&
  [...SELECTORS, 'until' as const].every(
    (name) => part[name] === undefined || part[name] === { ...filter, outcome: 'allow' }[name],
  );

/** The records of one file, and the time of the first. */
type Coverage = Part & { readonly time: string | undefined };

function gapsIn(covered: readonly Coverage[], sinceMs: number): string[] {
  const gaps: string[] = [];
  let reached = 0;
  for (const { from, end, since, archived, time = '' } of covered.toSorted((a, b) => a.from - b.from)) {
    const isCovered = sinceMs > Date.parse(time) || (!archived && since !== undefined && sinceMs >= Date.parse(since));
    if (from > reached && !isCovered) gaps.push(`No file has the records from ${reached} up to ${from - 1}.`);
    reached = Math.max(reached, end);
  }
  if (covered.every(({ end, until }) => end < reached || until !== undefined))
    gaps.push(`No file has the records after ${reached - 1}, with any later payments, failures and refunds.`);
  return gaps;
}
