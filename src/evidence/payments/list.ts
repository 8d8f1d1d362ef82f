/**
 * The payments of a period, from the evidence alone. It reads the period once, a window of calls at a time, and asks the
 * index what became of each. So a payment is in one period only, with its state as it is now.
 */
import { type EvidenceRecord, mayMoveMoney } from '../../core/records/record.ts';
import { clausesOf, meets } from '../../core/records/terms.ts';
import { formatInstant } from '../../util/time.ts';
import type { Query } from '../log.ts';
import { type Payment, paymentOf, type Total, Totals } from './figures.ts';
import { approversOf, historiesOf, isAllowed, refundsOf, type Source } from './histories.ts';
import { type CallHistory, datedBy, rowsOf } from './rows.ts';
import { isWanted, type Scope } from './scope.ts';

/** How many records, and items of batches, are looked up together. */
const WINDOW = 1000;

const OUTCOMES = ['allow', 'committed', 'released', 'unknown', 'pending', 'ended'];

export type Marker = Pick<EvidenceRecord, 'seq'> & { readonly decisionId: string };

export interface Summary<Figure = number> {
  since?: string | undefined;
  until?: string | undefined;
  timeZone: string;
  totals: Total<Figure>[];
  /** Why payments may be missing or wrong, in words. It is empty if none is. */
  incomplete: string[];
}

/** Tells the calls that move no money from the rest, as their records go by. It remembers only those that are open. */
export class Moneyless {
  readonly open = new Set<string>();

  passes(record: EvidenceRecord): boolean {
    if (isAllowed(record) && !mayMoveMoney(record)) this.open.add(record.decisionId);
    if (isAllowed(record)) return this.open.has(record.decisionId);
    if (record.type !== 'transition' || !this.open.has(record.decisionId)) return false;
    const isLast = ['committed', 'released', 'ended'].includes(record.state) && record.cause !== 'reconciled';
    if (isLast) this.open.delete(record.decisionId);
    return true;
  }
}

/** The payments that one record dates. They are all of one call. */
export interface Dated {
  readonly seq: number;
  readonly payments: Payment<string>[];
  readonly call: CallHistory;
  readonly refunds: readonly CallHistory[];
}

export class PaymentList {
  /** How many of the calls that have been read have lost data to an erasure, and how many lack their decision. */
  erased = 0;
  undecided = 0;
  readonly totals: Totals;
  readonly #source: Source;
  readonly #scope: Scope;
  #approvers = new Map<string, string[]>();

  constructor(source: Source, scope: Scope) {
    this.#source = source;
    this.#scope = scope;
    this.totals = new Totals(scope);
  }

  /** In the order of the log, from the record `from` on. Read it once. */
  async *payments(from = 0): AsyncGenerator<Dated> {
    for await (const window of this.windows({ from })) yield* this.paymentsIn(window);
  }

  /** The records that may date a payment, among those that `within` selects. */
  async *windows(within: Query, size = WINDOW): AsyncGenerator<Marker[]> {
    const { sinceMs, untilMs, terms } = this.#scope;
    const moneyless = new Moneyless();
    let [window, weight]: [Marker[], number] = [[], 0];
    for await (const record of this.#source.read({ outcome: OUTCOMES, sinceMs, untilMs, ...terms, ...within })) {
      if (moneyless.passes(record)) continue;
      const isSpending = record.type === 'transition' && (record.state === 'committed' || record.used || record.erased);
      if (!isSpending && !isAllowed(record)) continue;
      window.push({ seq: record.seq, decisionId: record.decisionId as string });
      weight += isAllowed(record) ? (record.items?.length ?? 1) : 1;
      if (weight < size) continue;
      yield window;
      [window, weight] = [[], 0];
    }
    if (window.length > 0) yield window;
  }

  async *paymentsIn(window: readonly Marker[]): AsyncGenerator<Dated> {
    const ids = [...new Set(window.map(({ decisionId }) => decisionId))];
    const calls = await historiesOf(this.#source, ids, Math.min(...window.map(({ seq }) => seq)));
    const allRefunds = await refundsOf(this.#source, calls);
    this.#approvers = await approversOf(this.#source, calls, this.#approvers);
    const byId = new Map(calls.map((call) => [call.decision.decisionId, call]));
    for (const { seq, decisionId } of window) {
      const call = byId.get(decisionId);
      if (!call) this.undecided++;
      if (!call) continue;
      const refunds = allRefunds.get(decisionId) ?? [];
      const rows = rowsOf(call, refunds).filter((row) => datedBy(row).seq === seq && isWanted(this.#scope, row));
      if (isErased(call, seq) || (rows.length > 0 && refunds.some(({ decision }) => decision.erased))) this.erased++;
      for (const row of rows) this.totals.add(row);
      const names = this.#approvers.get(call.decision.approvalId ?? '') ?? [];
      if (rows.length > 0)
        yield { seq, payments: rows.map((row) => paymentOf(row, names, this.#scope)), call, refunds };
    }
  }

  /** Of the payments that have been read. Ask for it once. */
  async summary(): Promise<Summary<string>> {
    if (this.#scope.sinceMs !== undefined) await this.#addEarlier(this.#scope.sinceMs);
    return { ...(await this.period()), totals: this.totals.list() };
  }

  async period(): Promise<Omit<Summary, 'totals'>> {
    const { sinceMs, untilMs, timeZone } = this.#scope;
    const [since, until] = [sinceMs, untilMs].map((ms) => (ms === undefined ? undefined : formatInstant(ms)));
    const incomplete = await this.#source.lacks(sinceMs);
    if (this.erased > 0)
      incomplete.push(`The data of ${calls(this.erased)} was erased, so the totals lack any money of theirs.`);
    if (this.undecided > 0)
      incomplete.push(
        `The decisions of ${calls(this.undecided)} that ended in the period are missing, with any money of theirs.`,
      );
    return { since, until, timeZone, incomplete };
  }

  async #addEarlier(sinceMs: number): Promise<void> {
    const clauses = clausesOf(this.#scope.terms);
    const ids = await this.#source.openCalls();
    for (let done = 0; done < ids.length; done += WINDOW)
      for (const call of await historiesOf(this.#source, ids.slice(done, done + WINDOW), 0)) {
        if (Date.parse(call.decision.time) >= sinceMs || !meets(call.decision, clauses)) continue;
        for (const row of rowsOf(call, []))
          if (row.held > 0n && isWanted(this.#scope, row)) this.totals.addEarlier(row);
      }
  }
}

/** Counts an erased call once, in the period that would have its payment. */
const isErased = ({ decision, transitions }: CallHistory, seq: number): boolean =>
  decision.erased !== undefined && (transitions.find(({ state }) => state === 'committed') ?? decision).seq === seq;

const calls = (count: number): string => `${count} ${count === 1 ? 'call' : 'calls'}`;
