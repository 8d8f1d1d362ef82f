/**
 * Notices that the store has gone back in time: by a restore, a failover that lost commits, or files that were
 * deleted. The store is then halted for every tenant and every process, until an operator resumes it.
 */
import { randomUUID } from 'node:crypto';
import { warn } from '../util/text.ts';
import { formatInstant } from '../util/time.ts';
import type { Journal, Locked, Transaction } from './journal.ts';
import { type Changes, type Era, NO_CHANGES, type Snapshot, stampOf } from './rows.ts';
import { HISTORY, type Store } from './store.ts';
import type { Mark, Witness } from './witness.ts';

export const HALTED =
  'the store has gone back in time, so no call runs. "procura store resume --help" says what to do.';

/** What one tenant's log is known to have lost. Other tenants' may have lost records too. */
export interface Loss {
  tenant: string;
  /** How many records it had at least, and when the last of them was made. */
  had: number;
  until: string;
  /** How many it had when the loss was noticed, and when the last of those was made. */
  has: number;
  since?: string | undefined;
}

/** The value of the setting. */
interface State {
  /** Marks of an earlier epoch belong to a history that an operator has given up. */
  readonly epoch: number;
  readonly flags?: readonly string[] | undefined;
  readonly halt?: { readonly losses: Loss[]; readonly highestEpoch: number };
}

type Work = (snapshot: Snapshot, era: Era) => Changes;

const stateOf = (setting: string | undefined): State => (setting === undefined ? { epoch: 0 } : JSON.parse(setting));

let lastRead: { setting: string | undefined; era: Era } = { setting: undefined, era: { epoch: 0, isHalted: false } };

/** Every transaction reads the setting, which seldom changes. */
export function eraOf(setting: string | undefined): Era {
  if (setting === lastRead.setting) return lastRead.era;
  const { epoch, halt, flags } = stateOf(setting);
  lastRead = { setting, era: { epoch, isHalted: halt !== undefined, ...(flags?.length && { flags: new Set(flags) }) } };
  return lastRead.era;
}

const probeOf = ({ tenant, seq, atMs }: Mark) => ({ tenant, seq, text: stampOf(seq, atMs) });

const highestOf = (marks: readonly Mark[]): number => Math.max(0, ...marks.map(({ epoch }) => epoch));

export class History {
  /** As of this process's last transaction. */
  era: Era = { epoch: 0, isHalted: false };
  /** How many of this process's transactions the store has failed. */
  failures = 0;
  readonly witness: Witness;
  readonly #store: Store;
  readonly #journal: Journal;
  readonly #isQuiet: boolean;
  /** By tenant, this process's last commit that is not yet known to be durable, and the marks that those commits follow. */
  #unflushed = { own: new Map<string, Mark>(), passed: new Set<Mark>() };

  constructor(store: Store, journal: Journal, witness: Witness, isQuiet = false) {
    this.#isQuiet = isQuiet;
    this.#store = store;
    this.#journal = journal;
    this.witness = witness;
  }

  /** A transaction of the journal that first looks for the commits which the witness knows of. */
  async transact(transaction: Omit<Transaction, 'probes'>, work: Work): Promise<void> {
    try {
      while (!(await this.#attempt(transaction, work)));
    } catch (error) {
      this.failures++;
      throw error;
    }
  }

  /** Makes what is committed durable. Only then does the witness hear of it, since until then a power cut may take it. */
  async flush(): Promise<void> {
    const { own, passed } = this.#unflushed;
    this.#unflushed = { own: new Map(), passed: new Set() };
    try {
      await this.#journal.flush();
    } catch (error) {
      this.failures++;
      throw error;
    }
    if (own.size > 0) this.witness.advance([...own.values()], [...passed]);
  }

  /** A transaction that changes nothing, for the sake of noticing a loss. */
  look(timeoutMs: number): Promise<void> {
    return this.transact({ tenant: '', reads: [], timeoutMs }, () => NO_CHANGES);
  }

  /** False if it found a loss, and halted the store in place of doing its work. */
  async #attempt(transaction: Omit<Transaction, 'probes'>, work: Work): Promise<boolean> {
    const { tenant } = transaction;
    let marks: readonly Mark[] = [];
    // They are read before the store is, so each was committed before what the transaction sees.
    const probes = () => {
      marks = this.witness.marks();
      return marks.map(probeOf);
    };
    let seen = {} as { setting: string | undefined; lost: Mark[]; isNews: boolean; own?: Mark };
    await this.#journal.transact({ probes, ...transaction }, (snapshot: Locked): Changes => {
      const era = eraOf(snapshot.history);
      const { epoch, isHalted } = era;
      const lost = marks.filter((mark, index) => mark.epoch >= epoch && !snapshot.found[index]);
      seen = { setting: snapshot.history, lost, isNews: lost.length > 0 && !isHalted };
      if (seen.isNews) return NO_CHANGES;
      const changes = work(snapshot, this.#enter(era));
      const { length } = changes.records;
      if (length > 0) seen.own = { epoch, tenant, seq: snapshot.nextSeq + length - 1, atMs: snapshot.nowMs };
      return changes;
    });
    const { setting, lost, isNews, own } = seen;
    if (isNews) await this.#halt(setting, lost);
    if (own) {
      this.#unflushed.own.set(tenant, own);
      for (const mark of marks) if (!lost.includes(mark)) this.#unflushed.passed.add(mark);
    }
    return !isNews;
  }

  #enter(era: Era): Era {
    if (era.isHalted && !this.era.isHalted && !this.#isQuiet) warn(HALTED);
    this.era = era;
    return era;
  }

  async #halt(setting: string | undefined, lost: readonly Mark[]): Promise<void> {
    const furthest = new Map(lost.toSorted((a, b) => a.seq - b.seq).map((mark) => [mark.tenant, mark]));
    const losses = await Promise.all(Array.from(furthest.values(), (mark) => this.#lossOf(mark)));
    const halted: State = { ...stateOf(setting), halt: { losses, highestEpoch: highestOf(lost) } };
    await this.#store.replaceSetting(HISTORY, setting, JSON.stringify(halted));
  }

  async #lossOf({ tenant, seq, atMs }: Mark): Promise<Loss> {
    const has = await this.#store.logSize(tenant);
    // A log that has grown past the mark has another history, and its last record says nothing of where they parted.
    const [last] = has <= seq ? (await this.#store.page(tenant, has - 1, has)).lines : [];
    return { tenant, had: seq + 1, until: formatInstant(atMs), has, since: last && JSON.parse(last).time };
  }

  /** As the store has it now. */
  async epoch(): Promise<number> {
    return stateOf(await this.#store.setting(HISTORY)).epoch;
  }

  /** What is known to be lost, while the store is halted. */
  async losses(): Promise<Loss[] | undefined> {
    return stateOf(await this.#store.setting(HISTORY)).halt?.losses;
  }

  /** Of processes that race, the last to write has also been the last to ask for `current`. */
  async setFlags(current: () => Promise<readonly string[]>): Promise<void> {
    while (true) {
      const setting = await this.#store.setting(HISTORY);
      const state: State = { ...stateOf(setting), flags: await current() };
      const text = JSON.stringify({ ...state, stamp: randomUUID() });
      if (await this.#store.replaceSetting(HISTORY, setting, text)) return;
    }
  }

  /** Makes the store's present history the true one, for every witness. */
  async resume(): Promise<void> {
    while (true) {
      const setting = await this.#store.setting(HISTORY);
      const { epoch, halt, flags } = stateOf(setting);
      const resumed: State = {
        flags,
        epoch: Math.max(epoch, halt?.highestEpoch ?? 0, highestOf(this.witness.marks())) + 1,
      };
      if (await this.#store.replaceSetting(HISTORY, setting, JSON.stringify(resumed))) return;
    }
  }
}
