/**
 * Rewrites the rows of formats 1 and 2, in small commits. Each step leaves alone what has today's form, so a process
 * that is killed, or several that start at once, do no harm.
 */

import type { DecisionEntry, EvidenceRecord } from '../core/records/record.ts';
import { type Books, byId } from '../ledger/books.ts';
import { blockId } from '../ledger/force.ts';
import { entriesOf } from '../ledger/holders.ts';
import { bucketOf, idempotencyKeyFrom, rejectionClaims } from '../ledger/keys.ts';
import type { BusinessEvent, Reservation, Table, Tables } from '../ledger/rows.ts';
import type { Journal } from '../store/journal.ts';
import { UPGRADED } from '../store/migrations.ts';
import type { Store } from '../store/store.ts';
import { getOrInsert } from '../util/cache.ts';
import { isList, type Json, type JsonObject, parseJson, stringify, valueAt } from '../util/json.ts';
import { Committer } from './committer.ts';

const PAGE = 500;

type Change<T extends Table> = (books: Books, row: Tables[T], index: number) => void;

export async function upgrade(store: Store, journal: Journal, timeoutMs: number): Promise<void> {
  for (const tenant of await store.tenants()) await upgradeTenant(store, journal, tenant, timeoutMs);
  await store.setting(UPGRADED, 'yes');
}

async function upgradeTenant(store: Store, journal: Journal, tenant: string, timeoutMs: number): Promise<void> {
  const committer = new Committer(journal, tenant, timeoutMs);
  /** The keys that lack their event, by the decision that has them. */
  const bareKeys = new Map<string, string[]>();
  const bareReservations = new Set<string>();
  /** The requests that were open at this point of the log. */
  const requests = new Map<string, { decisionId: string; events: BusinessEvent[] }>();

  for await (const claims of pages('keys')) {
    for (const { id, decisionId, event } of claims)
      if (decisionId && !event) getOrInsert(bareKeys, decisionId, () => []).push(id);
  }
  await rewrite('grants', (books, grant) => {
    books.put('grants', grant);
    for (const entry of entriesOf(grant)) books.put('holdings', entry);
  });
  await rewrite('agents', (books, agent) => books.put('agents', agent));
  await rewrite('blocks', (books, { id, role }) => {
    if (role) return;
    books.remove('blocks', id);
    books.put('blocks', { id: blockId('principal', id), role: 'principal' });
  });
  for await (const reservations of pages('reservations'))
    for (const { id, idempotencyKey } of reservations) if (!idempotencyKey) bareReservations.add(id);
  await readLog();
  await rewrite('approvals', (books, approval) =>
    books.put('approvals', { events: requests.get(approval.id)?.events, ...approval, seq: approval.seq ?? 0 }),
  );

  async function* pages<T extends Table>(table: T): AsyncGenerator<Tables[T][]> {
    for (let key: string | undefined = ''; key !== undefined; ) {
      const read = await journal.read(tenant, [{ table, by: 'after', key, limit: PAGE }]);
      const rows = Array.from(read, ([, { body }]): Tables[T] => JSON.parse(body));
      key = rows.at(-1)?.id;
      yield rows;
    }
  }

  async function rewrite<T extends Table>(table: T, change: Change<T>): Promise<void> {
    for await (const rows of pages(table)) {
      const ids = rows.map(({ id }) => id);
      await changeRows(table, ids, change);
    }
  }

  function changeRows<T extends Table>(table: T, ids: readonly string[], change: Change<T>) {
    return committer.run({
      reads: ids.map((id) => byId(table, id)),
      apply(books) {
        for (const [index, id] of ids.entries()) {
          const row = books.get(table, id);
          if (row) change(books, row, index);
        }
      },
    });
  }

  /** The rows had only digests of business keys. The evidence has their arguments, with every digit. */
  async function readLog(): Promise<void> {
    const size = await store.logSize(tenant);
    for (let seq = 0; seq < size; ) {
      const { lines, next = seq + PAGE } = await store.page(tenant, seq, seq + PAGE);
      await Promise.all(lines.map((line) => take(parseJson(line, Infinity) as unknown as EvidenceRecord)));
      seq = next;
    }
  }

  async function take(record: EvidenceRecord): Promise<void> {
    const atMs = Date.parse(record.time);
    if (record.type === 'decision') {
      const { effect, decisionId, approvalId = '' } = record;
      if (effect === 'approval_required' && record.keyArgs && !requests.has(approvalId))
        requests.set(approvalId, { decisionId, events: eventsOf(record) });
      if (effect !== 'allow') return;
      requests.delete(approvalId);
      await describeKeys(record, atMs);
      if (bareReservations.has(decisionId)) await completeReservation(record);
    } else if (
      record.type === 'approval.rejected' ||
      record.type === 'approval.expired' ||
      record.type === 'approval.cancelled'
    ) {
      const { approvalId, by, note } = record as unknown as { approvalId: string; by: string; note?: string };
      const asked = requests.get(approvalId);
      requests.delete(approvalId);
      if (!asked || record.type !== 'approval.rejected') return;
      const claims = rejectionClaims(asked.events, {
        decisionId: asked.decisionId,
        atMs,
        rejection: { approvalId, by, note },
      });
      await committer.run({
        reads: [],
        apply: (books) => {
          for (const claim of claims) books.put('keys', claim);
        },
      });
    }
  }

  /** A call's keys are taken and given back together, so it does not matter which of them gets which of its events. */
  async function describeKeys(record: DecisionEntry, atMs: number): Promise<void> {
    const ids = bareKeys.get(record.decisionId);
    if (!ids) return;
    const events = eventsOf(record);
    await changeRows('keys', ids, (books, claim, index) => {
      const event = events[index];
      if (event && claim.decisionId === record.decisionId && !claim.event)
        books.put('keys', { ...claim, atMs, event, bucket: bucketOf(event) });
    });
  }

  /** It keeps the idempotency key that was sent, which was made from the ids of its keys, and so does a repeat of it. */
  async function completeReservation(record: DecisionEntry): Promise<void> {
    const [stored] = await journal.read(tenant, [byId('reservations', record.decisionId)]);
    const { keys = [] }: Partial<Reservation> = stored ? JSON.parse(stored[1].body) : {};
    await committer.run({
      reads: [byId('reservations', record.decisionId), ...keys.map((id) => byId('keys', id))],
      apply(books) {
        const reservation = books.get('reservations', record.decisionId);
        if (!reservation || reservation.idempotencyKey) return;
        const { id, actor, subject } = reservation;
        books.put('reservations', {
          ...reservation,
          actors: [actor],
          idempotencyKey: keys.length > 0 ? idempotencyKeyFrom(keys) : id,
          subject: subject && { ...subject, args: stringify(withDigits(subject.args as Json, record.args)) },
        });
        for (const key of keys) books.put('keys', { ...books.get('keys', key), id: key, token: key });
      },
    });
  }
}

function eventsOf({ tool, keyArgs = [], each, args, items = [] }: DecisionEntry): BusinessEvent[] {
  const list = each === undefined ? [args] : valueAt(args, each.split('.'));
  return (Array.isArray(list) && keyArgs.length > 0 ? list : []).map((item, index) => ({
    tool,
    key: keyArgs.map((name) => [name, String(valueAt(item, name.split('.')))]),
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
