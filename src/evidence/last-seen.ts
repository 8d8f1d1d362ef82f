/**
 * How a request's facts differ from those that a person last approved. A call that passed unasked makes nothing familiar,
 * so where nobody has approved any, they are held against the first on record.
 */
import { decodeSegment } from '../core/grants/resource.ts';
import type { RecordedItem } from '../core/records/record.ts';
import { isVariable } from '../core/request/template.ts';
import type { Tool } from '../core/request/tool.ts';
import { findTool } from '../deployment/config/config.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { stateAt } from '../ledger/approvals.ts';
import { type Approval, argsOf, itemsOf } from '../ledger/rows/approvals.ts';
import { getOrInsert } from '../util/cache.ts';
import { type Json, valueAt } from '../util/json.ts';
import { formatInstant } from '../util/time.ts';
import { differences, type FactChange, relatedApprovals } from './changed-facts.ts';
import { readRecords, readSeqs, type Selection } from './log.ts';

/** For one request, however many items it has. */
const MAX_RECORDS = 2000;
const MAX_TRIES_A_BLOCK = 200;

/** Names one payment, and not whom it pays. */
const OF_ONE_PAYMENT = /invoice|bill|order|payment|reference/i;
/** Of a fact about one payment, only these should be the same for the payee's next. */
const OF_THE_PAYEE = /iban|account|bank|bic|swift|routing|sort_?code|payee|beneficiary|wallet|address/i;

export interface ChangeSinceSeen extends FactChange {
  /** When it had the earlier value. */
  since: string;
  /** The approval whose approver saw that value. Without one, no person has seen either. */
  approvalId?: string | undefined;
}

type Path = readonly string[];

/** Whom one fact of one item is about: the values of some arguments, or else some resources. */
interface Subject {
  readonly item: number;
  readonly fact: string;
  readonly named: readonly (readonly [path: Path, value: string])[];
  readonly resources: readonly string[];
  readonly isOfOnePayment: boolean;
  /** Any of these finds the decisions that may be about it. */
  readonly selections: readonly Selection[];
}

/** An earlier call, as its request or its record has it. */
interface Earlier {
  readonly seq: number;
  readonly tool: string;
  readonly time: string;
  readonly approvalId: string | undefined;
  readonly items: readonly RecordedItem[];
  argumentOf(item: number, path: Path): string | undefined;
}

const readerOf = (args: Json | undefined, each: Path | undefined) => (item: number, path: Path) => {
  const list = each && valueAt(args, each);
  const value = valueAt(Array.isArray(list) ? list[item] : undefined, path) ?? valueAt(args, path);
  return value === undefined || value === null ? undefined : String(value);
};

const isOfOnePayment = (path: Path): boolean => OF_ONE_PAYMENT.test(path.at(-1) ?? '');

/** What fills its URL, or the argument with its name. For a fact about one payment, the rest of the business key. */
function pathsOf({ facts, once }: Tool, name: string, has: (path: Path) => boolean) {
  const fact = facts[name];
  const filling = fact && 'url' in fact ? fact.url.filter(isVariable).map(({ path }) => path) : [[name]];
  const upToName = filling.slice(0, filling.findIndex((path) => path.at(-1) === name) + 1 || undefined);
  const own = upToName.filter(has);
  const key = once?.key ?? [];
  const payee = key.some(isOfOnePayment) ? key.filter((path) => !isOfOnePayment(path) && has(path)) : [];
  if (own.length === 0 || payee.length === 0) return { paths: own.length > 0 ? own : payee, isOfOnePayment: false };
  return own.some(isOfOnePayment) ? { paths: payee, isOfOnePayment: true } : { paths: own, isOfOnePayment: false };
}

const segmentsOf = (uri: string): string[] => uri.split('/').map(decodeSegment);

function subjectsOf(tool: Tool, { items, argumentOf }: Earlier): Subject[] {
  return items.flatMap(({ facts = {}, resources: all }, item) =>
    Object.keys(facts).map((fact): Subject => {
      const { paths, isOfOnePayment } = pathsOf(tool, fact, (path) => argumentOf(item, path) !== undefined);
      const named = paths.map((path) => [path, argumentOf(item, path) as string] as const);
      const lasting = all.filter((uri) => !OF_ONE_PAYMENT.test(segmentsOf(uri).at(-2) ?? ''));
      const resources = lasting.length > 0 ? lasting : all;
      const isKey = (path: Path) => tool.once?.key.some((part) => part.join() === path.join());
      const narrow: Selection[] = named.flatMap(([path, value]) => [
        ...(isKey(path) ? [{ key: value }] : []),
        ...all.filter((uri) => segmentsOf(uri).at(-1) === value).map((resource) => ({ resource })),
      ]);
      const wide = named.length > 0 ? { tool: tool.action } : { resource: resources[0] };
      return { item, fact, named, resources, isOfOnePayment, selections: narrow.length > 0 ? narrow : [wide] };
    }),
  );
}

const indexes = new WeakMap<Earlier, Map<string, Map<string, number[]>>>();

/** A call's items by the value of one argument, or where it has none by their resources, so that two batches are quick to compare. */
function itemsBy(earlier: Earlier, path: Path | undefined): Map<string, number[]> {
  const byPath = getOrInsert(indexes, earlier, () => new Map());
  return getOrInsert(byPath, path?.join('.') ?? '', () => {
    const index = new Map<string, number[]>();
    for (const [item, { resources }] of earlier.items.entries()) {
      const words = path ? (earlier.argumentOf(item, path) ?? resources.flatMap(segmentsOf)) : resources;
      for (const word of [words].flat()) getOrInsert(index, word, () => []).push(item);
    }
    return index;
  });
}

/** A record keeps only the arguments that something read, so a resource may have to tell whom it was about. */
function valueIn(earlier: Earlier, { fact, named, resources }: Subject): Json | undefined {
  const [firstPath, word = resources[0] ?? ''] = named[0] ?? [];
  for (const item of itemsBy(earlier, firstPath).get(word) ?? []) {
    const { facts, resources: own } = earlier.items[item] as RecordedItem;
    const hasValue = ([path, value]: Subject['named'][number]) => {
      const given = earlier.argumentOf(item, path);
      return given === undefined ? own.some((uri) => segmentsOf(uri).includes(value)) : given === value;
    };
    const isAlike = named.length > 0 ? named.every(hasValue) : resources.every((uri) => own.includes(uri));
    if (isAlike) return valueAt(facts, [fact]);
  }
  return undefined;
}

const askedIn = ({ config }: Tenant, row: Approval): Earlier => ({
  seq: row.seq,
  tool: row.tool,
  time: formatInstant(row.createdAtMs),
  approvalId: row.id,
  items: itemsOf(row),
  argumentOf: readerOf(argsOf(row), findTool(config, row.tool)?.each),
});

async function decidedAt(tenant: Tenant, seq: number): Promise<Earlier | undefined> {
  for await (const record of readRecords(tenant, { from: seq, end: seq + 1, types: ['decision'] })) {
    const { tool, time, effect, items = [], args, each } = record;
    const row = await tenant.row('approvals', record.approvalId);
    const argumentOf = readerOf(row && !row.standing ? argsOf(row) : args, each?.split('.'));
    return { seq, tool, time, items, argumentOf, approvalId: effect === 'allow' ? record.approvalId : undefined };
  }
  return undefined;
}

/** For each subject, the first of the selected decisions that has its fact, or with `backwards` the last. */
async function search(
  tenant: Tenant,
  subjects: readonly Subject[],
  among: Selection,
  range: { end: number; backwards: boolean },
): Promise<Map<Subject, Earlier>> {
  const found = new Map<Subject, Earlier>();
  if (subjects.length === 0) return found;
  const read = new Map<number, Promise<Earlier | undefined>>();
  const named = subjects.flatMap(({ selections }) => selections).map((each) => [JSON.stringify(each), each] as const);
  const all: Record<string, Selection> = { ...Object.fromEntries(named), among };
  for await (const seqsOf of readSeqs(tenant, range, all)) {
    const eligible = new Set(seqsOf('among'));
    for (const subject of eligible.size > 0 ? subjects.filter((each) => !found.has(each)) : []) {
      const seqs = subject.selections
        .flatMap((each) => seqsOf(JSON.stringify(each)))
        .filter((seq) => eligible.has(seq));
      for (const seq of seqs.sort((a, b) => (range.backwards ? b - a : a - b)).slice(0, MAX_TRIES_A_BLOCK)) {
        if (read.size === MAX_RECORDS && !read.has(seq)) break;
        const earlier = await getOrInsert(read, seq, () => decidedAt(tenant, seq));
        if (!earlier || valueIn(earlier, subject) === undefined) continue;
        found.set(subject, earlier);
        break;
      }
    }
    if (found.size === subjects.length) break;
  }
  return found;
}

/** With `principal`, only that principal's calls are looked at. */
export async function changesSinceSeen(tenant: Tenant, approval: Approval, principal?: string) {
  const tool = findTool(tenant.config, approval.tool);
  const request = askedIn(tenant, approval);
  const subjects = tool ? subjectsOf(tool, request) : [];
  if (subjects.length === 0) return [];
  const decisions = { types: ['decision'], principal } as const;
  const end = approval.seq;

  const used = { ...decisions, hasApproval: 'true', outcome: 'allow' };
  const seen = await search(tenant, subjects, used, { end, backwards: true });
  const unused = (await relatedApprovals(tenant, approval))
    .filter((row) => row.seq < end && stateAt(row, tenant.store.nowMs()) === 'approved')
    .concat((await tenant.row('approvals', approval.supersedes)) ?? [])
    .map((row) => askedIn(tenant, row));
  for (const subject of subjects)
    for (const each of unused)
      if (each.seq > (seen.get(subject)?.seq ?? -1) && valueIn(each, subject) !== undefined) seen.set(subject, each);
  const unseen = subjects.filter((subject) => !seen.has(subject));
  const first = await search(tenant, unseen, decisions, { end, backwards: false });

  return subjects.flatMap((subject): ChangeSinceSeen[] => {
    const { item, fact } = subject;
    const earlier = seen.get(subject) ?? first.get(subject);
    if (!earlier) return [];
    const [was, is] = [valueIn(earlier, subject), valueAt(request.items[item]?.facts, [fact])];
    // Another tool may keep other fields of the same fact.
    return differences(item, was, is, [fact])
      .filter(({ before, after }) => earlier.tool === approval.tool || (before !== undefined && after !== undefined))
      .filter(({ field }) => !subject.isOfOnePayment || OF_THE_PAYEE.test(field.slice(fact.length)))
      .map((change) => ({ ...change, since: earlier.time, approvalId: earlier.approvalId }));
  });
}
