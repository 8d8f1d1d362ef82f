/** How facts differ, and so why a request that a person has approved asks again. It is for operators, and never for an agent. */
import type { RecordedItem } from '../core/records/record.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { stateAt } from '../ledger/approvals.ts';
import { byId } from '../ledger/books.ts';
import { type Approval, argsOf, itemsOf } from '../ledger/rows/approvals.ts';
import { approvedKey, standingKey } from '../ledger/rows/lookups.ts';
import { getOrInsert } from '../util/cache.ts';
import { canonical, isObject, type Json, valueAt } from '../util/json.ts';

/** Of the grant's unused approvals. The store also bounds a page's bytes. */
const MAX_READ = 1024;
const MAX_NAMED = 16;

export interface ChangedFacts {
  /** The approval that would have covered it. */
  approvalId: string;
  /** Such as `supplier.synced_at`, with the fact's name first. */
  fields: string[];
  /** How to leave them out. */
  advice: string;
}

type Path = readonly string[];
type Pair = readonly [before: Json | undefined, after: Json | undefined];

const isSame = ([before, after]: Pair): boolean =>
  before === undefined || after === undefined ? before === after : canonical(before) === canonical(after);

/** The fields that differ in some pair, and the largest parts that differ in none. `fields` cannot reach into a list. */
function compare(pairs: readonly Pair[], path: Path = []): { changed: Path[]; kept: Path[] } {
  if (pairs.every(isSame)) return { changed: [], kept: [path] };
  const values = pairs.flat();
  if (!values.every(isObject)) return { changed: [path], kept: [] };
  const parts = [...new Set(values.flatMap((value) => Object.keys(value)))].map((key) =>
    compare(
      pairs.map(([before, after]) => [valueAt(before, [key]), valueAt(after, [key])]),
      [...path, key],
    ),
  );
  return { changed: parts.flatMap((part) => part.changed), kept: parts.flatMap((part) => part.kept) };
}

export interface FactChange {
  /** Counted from 1. */
  item: number;
  /** Such as `supplier.iban`, with the fact's name first. */
  field: string;
  /** One is missing where the field was added, or removed. */
  before?: Json | undefined;
  after?: Json | undefined;
}

/** `under` is where the two values lie among the facts of the item at `index`. */
export const differences = (index: number, was: Json | undefined, is: Json | undefined, under: Path = []) =>
  compare([[was, is]]).changed.map(
    (path): FactChange => ({
      item: index + 1,
      field: [...under, ...path].join('.'),
      before: valueAt(was, path),
      after: valueAt(is, path),
    }),
  );

const listed = (names: readonly string[]): string =>
  [...names.slice(0, MAX_NAMED), ...(names.length > MAX_NAMED ? ['…'] : [])].join(', ');

function adviceFor(tool: string, { changed, kept }: ReturnType<typeof compare>): string {
  const fixes = [...new Set(changed.map(([fact]) => fact))].map((fact) => {
    const fields = kept.filter(([first]) => first === fact).map((path) => path.slice(1).join('.'));
    return fields.length > 0
      ? `give the fact "${fact}" of ${tool} "fields: [${listed(fields)}]"`
      : `have the source of the fact "${fact}" answer without it`;
  });
  return `Check that the change is right. To leave out what changes by itself, ${fixes.join(', and ')}.`;
}

const placesOf = (items: readonly RecordedItem[]) => items.map(({ resources }) => resources);

/** An unused approval is for the same arguments. One that stands is for the same resources. */
const likenessOf = (row: Approval, stands: boolean): string =>
  stands
    ? canonical([standingKey(row), placesOf(itemsOf(row))])
    : canonical([row.grant, row.tool, row.purpose ?? null, argsOf(row)]);

/** Its grant's unused approvals, and those that stand for its tool. */
export const relatedApprovals = (tenant: Tenant, pending: Approval): Promise<Approval[]> =>
  tenant.approvals(
    { table: 'approvals', by: 'prefix', key: approvedKey({ chain: pending.chain }), limit: MAX_READ },
    { table: 'approvals', by: 'lookup', key: standingKey(pending) },
  );

export async function changedFactsOf(tenant: Tenant, pending: Approval): Promise<ChangedFacts | undefined> {
  if (!itemsOf(pending).some(({ facts }) => facts)) return undefined;
  return (await changedFactsAmong(tenant, await relatedApprovals(tenant, pending), [pending]))(pending);
}

/** Gives a function that holds one of the `pending` against the approval that it superseded, or else the latest in force for its call. */
export async function changedFactsAmong(tenant: Tenant, open: readonly Approval[], pending: readonly Approval[]) {
  const ids = pending.flatMap(({ supersedes }) => supersedes ?? []).slice(0, MAX_READ);
  const earlier = ids.length > 0 ? await tenant.rows(...ids.map((id) => byId('approvals', id))) : [];
  const [superseded, nowMs] = [new Map(earlier.map((row) => [row.id, row])), tenant.store.nowMs()];
  const approved = new Map<string, Approval[]>();
  for (const row of open.filter((each) => stateAt(each, nowMs) === 'approved'))
    getOrInsert(approved, likenessOf(row, row.standing !== undefined), () => []).push(row);

  return (request: Approval): ChangedFacts | undefined => {
    if (approved.size + superseded.size === 0) return undefined;
    const alike = approved.get(likenessOf(request, false)) ?? approved.get(likenessOf(request, true));
    const latest = superseded.get(request.supersedes ?? '') ?? alike?.reduce((a, b) => (b.seq > a.seq ? b : a));
    if (!latest) return undefined;
    const before = itemsOf(latest);
    const found = compare(itemsOf(request).map(({ facts = {} }, index) => [before[index]?.facts ?? {}, facts]));
    if (found.changed.length === 0) return undefined;
    const fields = found.changed.slice(0, MAX_NAMED).map((path) => path.join('.'));
    return { approvalId: latest.id, fields, advice: adviceFor(request.tool, found) };
  };
}
