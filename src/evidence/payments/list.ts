/**
 * The payments of a period, from the evidence alone. It reads the period once, a window of calls at a time, and asks the
 * index what became of each. So a payment is in one period only, with its state as it is now.
 */
import type { EvidenceRecord } from '../../core/records/record.ts';
import { formatInstant } from '../../util/time.ts';
import { type Payment, paymentOf, type Total, Totals } from './figures.ts';
import { approversOf, historiesOf, isAllowed, refundsOf, type Source } from './histories.ts';
import { datedBy, type History, mayMoveMoney, rowsOf } from './rows.ts';
import type { Scope } from './scope.ts';

/** How many records, and items of batches, are looked up together. */
const WINDOW = 1000;

const OUTCOMES = ['allow', 'committed', 'released', 'unknown', 'pending', 'ended'];

type Marker = Pick<EvidenceRecord, 'seq'> & { readonly decisionId: string };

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

export class PaymentList {
  readonly #source: Source;
  readonly #scope: Scope;
  readonly #totals: Totals;
  #erased = 0;
  #undecided = 0;

  constructor(source: Source, scope: Scope) {
    this.#source = source;
    this.#scope = scope;
    this.#totals = new Totals(scope);
  }

  /** The payments that each record dates, in the order of the log, from the record `from` on. Read it once. */
  async *payments(from = 0): AsyncGenerator<{ seq: number; payments: Payment<string>[] }> {
    let approvers = new Map<string, string[]>();
    for await (const window of this.#windows(from)) {
      const ids = [...new Set(window.map(({ decisionId }) => decisionId))];
      const calls = await historiesOf(this.#source, ids, (window[0] as Marker).seq);
      const refunds = await refundsOf(this.#source, calls);
      approvers = await approversOf(this.#source, calls, approvers);
      const byId = new Map(calls.map((call) => [call.decision.decisionId, call]));
      for (const { seq, decisionId } of window) {
        const call = byId.get(decisionId);
        if (!call) this.#undecided++;
        if (!call) continue;
        const own = refunds.get(decisionId) ?? [];
        const rows = rowsOf(call, own).filter((row) => datedBy(row).seq === seq);
        if (isErased(call, seq) || (rows.length > 0 && own.some(({ decision }) => decision.erased))) this.#erased++;
        for (const row of rows) this.#totals.add(row);
        const names = approvers.get(call.decision.approvalId ?? '') ?? [];
        if (rows.length > 0) yield { seq, payments: rows.map((row) => paymentOf(row, names, this.#scope)) };
      }
    }
  }

  /** The records that may date a payment. */
  async *#windows(from: number): AsyncGenerator<Marker[]> {
    const { sinceMs, untilMs, under } = this.#scope;
    const moneyless = new Moneyless();
    let [window, weight]: [Marker[], number] = [[], 0];
    for await (const record of this.#source.read({ outcome: OUTCOMES, sinceMs, untilMs, under, from })) {
      if (moneyless.passes(record)) continue;
      const isSpending = record.type === 'transition' && (record.state === 'committed' || record.used || record.erased);
      if (!isSpending && !isAllowed(record)) continue;
      window.push({ seq: record.seq, decisionId: record.decisionId as string });
      weight += isAllowed(record) ? (record.items?.length ?? 1) : 1;
      if (weight < WINDOW) continue;
      yield window;
      [window, weight] = [[], 0];
    }
    if (window.length > 0) yield window;
  }

  /** Of the payments that have been read. Ask for it once. */
  async summary(): Promise<Summary<string>> {
    if (this.#scope.sinceMs !== undefined) await this.#addEarlier(this.#scope.sinceMs);
    return { ...(await this.period()), totals: this.#totals.list() };
  }

  async period(): Promise<Omit<Summary, 'totals'>> {
    const { sinceMs, untilMs, timeZone } = this.#scope;
    const [since, until] = [sinceMs, untilMs].map((ms) => (ms === undefined ? undefined : formatInstant(ms)));
    const incomplete = await this.#source.lacks(sinceMs);
    if (this.#erased > 0)
      incomplete.push(`The data of ${calls(this.#erased)} was erased, so the totals lack any money of theirs.`);
    if (this.#undecided > 0)
      incomplete.push(
        `The decisions of ${calls(this.#undecided)} that ended in the period are missing, with any money of theirs.`,
      );
    return { since, until, timeZone, incomplete };
  }

  async #addEarlier(sinceMs: number): Promise<void> {
    const { under } = this.#scope;
    const ids = await this.#source.openCalls();
    for (let done = 0; done < ids.length; done += WINDOW)
      for (const call of await historiesOf(this.#source, ids.slice(done, done + WINDOW), 0)) {
        const { time, chain = [] } = call.decision;
        if (Date.parse(time) >= sinceMs || (under && !under.some((id) => chain.includes(id)))) continue;
        for (const row of rowsOf(call, [])) if (row.held > 0n) this.#totals.addEarlier(row);
      }
  }
}

/** Counts an erased call once, in the period that would have its payment. */
const isErased = ({ decision, transitions }: History, seq: number): boolean =>
  decision.erased !== undefined && (transitions.find(({ state }) => state === 'committed') ?? decision).seq === seq;

const calls = (count: number): string => `${count} ${count === 1 ? 'call' : 'calls'}`;
