/** What an upgrade does to the rows of formats 1 and 2, a page at a time. It leaves alone what has today's form. */
import type { Grant } from '../../core/grants/chain.ts';
import { bounded } from '../../core/records/abridge.ts';
import type { DecisionEntry, EvidenceRecord } from '../../core/records/record.ts';
import { businessKeysOf } from '../../core/records/terms.ts';
import { belowAfter } from '../../ledger/accounts.ts';
import { type Books, byId, type Operation } from '../../ledger/books.ts';
import { blockId } from '../../ledger/force.ts';
import { enterInTree, entriesOf, treeEntryOf } from '../../ledger/holders.ts';
import { idempotencyKeyFrom } from '../../ledger/keys.ts';
import { bucketOf, rejectionClaims } from '../../ledger/precedents.ts';
import type { Approval } from '../../ledger/rows/approvals.ts';
import type { BusinessEvent, Claim, Reservation } from '../../ledger/rows/calls.ts';
import type { Table, Tables } from '../../ledger/rows/tables.ts';
import type { Upgrading } from '../../ledger/rows/upkeep.ts';
import type { Journal } from '../../store/journal.ts';
import { isList, type Json, type JsonObject, parseExact, stringify, valueAt } from '../../util/json.ts';
import { printsOf, shardsOf } from '../log-index/block.ts';
import { ALWAYS, type Log, readBlocks, WINDOW } from '../log-index/blocks.ts';

/** How many rows one commit rewrites, unless one call has more keys. */
const PAGE = 500;

/** A tenant with the size of its log, to which nothing is added until the upgrade is over. */
export interface Upgraded extends Log {
  readonly journal: Journal;
  readonly size: number;
}

/** One commit, which deals with `count` rows or records. The step goes on `after` that, or else it is over. */
type Page = Operation<void> & { readonly count: number; readonly after: string | undefined };

interface Step {
  readonly of: string;
  next(tenant: Upgraded, at: Upgrading): Promise<Page>;
}

type Rewrite<Row> = (tenant: Upgraded, rows: readonly Row[]) => Promise<Operation<void>>;

/** Stores keep their place in this list, so a new step goes at its end. */
export const STEPS: readonly Step[] = [
  eachRow('grants', (books, grant) => {
    books.put('grants', grant);
    for (const entry of entriesOf(grant)) books.put('holdings', entry);
  }),
  eachRow('agents', (books, agent) => books.put('agents', agent)),
  eachRow('blocks', (books, { id, role }) => {
    if (role) return;
    books.remove('blocks', id);
    books.put('blocks', { id: blockId('principal', id), role: 'principal' });
  }),
  eachRow('keys', (books, claim) => {
    if (claim.decisionId && !claim.event) books.put('keys', { ...claim, bucket: keysOfCall(claim.decisionId) });
  }),
  { of: 'records', next: describeKeys },
  eachPage('reservations', completeReservations),
  eachPage('approvals', completeApprovals),
  eachPage('grants', plantTree),
];

/** Nothing else writes rows during an upgrade, so they are still as they were read. */
function eachPage<T extends Table>(table: T, rewrite: Rewrite<Tables[T]>): Step {
  return {
    of: table,
    async next(tenant, { after: key }) {
      const read = await tenant.journal.read(tenant.config.tenant, [{ table, by: 'after', key, limit: PAGE }]);
      const rows = Array.from(read, ([, { body }]): Tables[T] => JSON.parse(body));
      return { ...(await rewrite(tenant, rows)), count: rows.length, after: rows.at(-1)?.id };
    },
  };
}

function eachRow<T extends Table>(table: T, change: (books: Books, row: Tables[T]) => void): Step {
  return eachPage(table, async (_, rows) => ({
    reads: [],
    apply(books) {
      for (const row of rows) change(books, row);
    },
  }));
}

/** A key's bucket until it has its own. By this the store finds a call's keys, which would not all fit in memory. */
function keysOfCall(decisionId: string): string {
  return `of ${decisionId}`;
}

/** The rows had only digests of business keys, and nothing of rejections. The evidence has both, with every digit. */
async function describeKeys(tenant: Upgraded, { done: from }: Upgrading): Promise<Page> {
  const { lines } = await tenant.store.page(tenant.config.tenant, from, tenant.size, WINDOW);
  const calls: { decisionId: string; atMs: number; events: BusinessEvent[] }[] = [];
  const rejections: (EvidenceRecord & NonNullable<Claim['rejection']>)[] = [];
  let [end, keys] = [from, 0];
  for (const line of lines) {
    if (keys >= PAGE) break;
    const record = parseExact(line) as unknown as EvidenceRecord;
    end = record.seq + 1;
    if (record.type === 'approval.rejected') rejections.push(record as (typeof rejections)[number]);
    if (record.type !== 'decision' || record.effect !== 'allow' || !record.keyArgs) continue;
    const events = eventsOf(record);
    calls.push({ decisionId: record.decisionId, atMs: Date.parse(record.time), events });
    keys += events.length;
  }
  const requests = await decisionsBy(
    tenant,
    'approvalId',
    rejections.map(({ approvalId }) => approvalId),
    end,
  );
  return {
    count: end - from,
    after: end > from ? String(end) : undefined,
    reads: calls.map(({ decisionId }) => ({ table: 'keys', by: 'lookup', key: keysOfCall(decisionId) })),
    apply(books) {
      // A call's keys are taken and given back together, so it does not matter which gets which of its events.
      for (const { decisionId, atMs, events } of calls) {
        for (const [index, claim] of books.find('keys', keysOfCall(decisionId)).entries()) {
          const event = events[index];
          books.put('keys', { ...claim, atMs, event, bucket: event && bucketOf(event) });
        }
      }
      for (const { approvalId, by, note, time } of rejections) {
        const asked = requests.get(approvalId);
        if (!asked) continue;
        const rejected = { decisionId: asked.decisionId, atMs: Date.parse(time), rejection: { approvalId, by, note } };
        for (const claim of rejectionClaims(eventsOf(asked), rejected)) books.put('keys', claim);
      }
    },
  };
}

/** Each keeps the idempotency key that was sent, which was made from the ids of its keys, and so does a repeat of it. */
async function completeReservations(tenant: Upgraded, rows: readonly Reservation[]): Promise<Operation<void>> {
  const bare = rows.filter(({ idempotencyKey }) => !idempotencyKey);
  const decisions = await decisionsBy(
    tenant,
    'decisionId',
    bare.map(({ id }) => id),
  );
  return {
    reads: bare.flatMap(({ id, keys }) => [byId('reservations', id), ...keys.map((key) => byId('keys', key))]),
    apply(books) {
      for (const reservation of bare) {
        const { id, actor, subject, keys } = reservation;
        books.put('reservations', {
          ...reservation,
          actors: [actor],
          idempotencyKey: keys.length > 0 ? idempotencyKeyFrom(keys) : id,
          subject: subject && {
            ...subject,
            args: stringify(withDigits(subject.args as Json, decisions.get(id)?.args)),
          },
        });
        for (const key of keys) books.put('keys', { ...books.get('keys', key), id: key, token: key });
      }
    },
  };
}

async function completeApprovals(tenant: Upgraded, rows: readonly Approval[]): Promise<Operation<void>> {
  const open = rows.filter(({ closed, state, standing }) => !closed && state !== 'rejected' && !standing?.used);
  const decisions = await decisionsBy(
    tenant,
    'decisionId',
    open.map(({ decisionId }) => decisionId),
  );
  return {
    reads: [],
    apply(books) {
      for (const approval of rows) {
        const asked = decisions.get(approval.decisionId);
        books.put('approvals', { events: asked?.keyArgs && eventsOf(asked), ...approval, seq: approval.seq ?? 0 });
      }
    },
  };
}

/** Gives each grant its place in the tree, and counts what it has spent as a descendant's in its parent's account. */
async function plantTree(tenant: Upgraded, rows: readonly Grant[]): Promise<Operation<void>> {
  const above = [...new Set(rows.flatMap(({ path }) => path.at(-2) ?? []))].map((id) => byId('grants', id));
  const read = await tenant.journal.read(tenant.config.tenant, above);
  const parents = Array.from(read, ([, { body }]): Grant => JSON.parse(body));
  return {
    reads: [
      ...rows.flatMap((grant) => [byId('holdings', treeEntryOf(grant).id), byId('accounts', grant.account)]),
      ...parents.flatMap(({ id, account }) => [byId('standings', id), byId('accounts', account)]),
    ],
    apply(books) {
      for (const grant of rows.filter((each) => !books.get('holdings', treeEntryOf(each).id))) {
        enterInTree(books, grant);
        const parent = parents.find(({ id }) => id === grant.path.at(-2));
        if (!parent) continue;
        const account = books.need('accounts', parent.account);
        const { meters } = books.need('accounts', grant.account);
        books.put('accounts', { ...account, below: belowAfter(account.below, {}, meters) });
      }
    },
  };
}

/** For each of these ids, what is needed of the last decision before `end` that has it. */
async function decisionsBy(tenant: Upgraded, field: 'decisionId' | 'approvalId', ids: string[], end = tenant.size) {
  const found = new Map<string | undefined, DecisionEntry>();
  if (ids.length === 0) return found;
  const missing = new Set<string | undefined>(ids);
  const prints = printsOf([[field, ids]]);
  for await (const block of readBlocks(tenant, { ...ALWAYS, from: 0, end, backwards: true }, shardsOf(prints))) {
    for (const seqs = block.select(prints).reverse(); seqs.length > 0; ) {
      const { lines, taken } = await tenant.store.postings.lines(tenant.config.tenant, seqs.slice(0, WINDOW));
      seqs.splice(0, taken);
      for (const line of lines) {
        const record = parseExact(line) as unknown as EvidenceRecord;
        if (record.type === 'decision' && missing.delete(record[field])) found.set(record[field], bounded(record));
        if (missing.size === 0) return found;
      }
    }
  }
  return found;
}

function eventsOf(decision: DecisionEntry): BusinessEvent[] {
  const { tool, keyArgs = [], items = [] } = decision;
  return businessKeysOf(decision).map((values, index) => ({
    tool,
    key: keyArgs.map((name, place) => [name, String(values[place])]),
    money: items[index]?.money,
  }));
}

/** A row's numbers may have been rounded. Those of its record are not. */
function withDigits(stored: Json, recorded: Json | undefined): Json {
  if (typeof stored === 'number') return recorded ?? stored;
  if (typeof stored !== 'object' || stored === null) return stored;
  if (isList(stored)) return stored.map((item, index) => withDigits(item, valueAt(recorded, [String(index)])));
  return Object.fromEntries(
    Object.entries(stored as JsonObject).map(([key, member]) => [key, withDigits(member, valueAt(recorded, [key]))]),
  );
}
