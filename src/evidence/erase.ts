/** Takes one person's data out of the store. Each commit stands by itself, so a run that is killed can simply be repeated. */
import { exactId, isSameParty } from '../core/grants/party.ts';
import { erased, isUnsalted, type Part, remainsOf, seqOf } from '../core/records/line.ts';
import { type ErasureEntry, type EvidenceRecord, isDecision } from '../core/records/record.ts';
import { forgetLines } from '../deployment/log-index/blocks.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { everyRow } from '../deployment/upkeep.ts';
import { dropConsents, isConsent } from '../ledger/identity/consents.ts';
import { endSession } from '../ledger/identity/credentials.ts';
import type { Change } from '../ledger/lifecycle.ts';
import {
  concealKeys,
  dropApprovals,
  dropPayments,
  dropSubjects,
  dropTraces,
  type Erased,
  hasTheirNote,
  isGuessable,
  isTheirs,
  withoutTraces,
} from '../ledger/log/erasure.ts';
import { rewrite } from '../ledger/log/pruning.ts';
import { dropAnswers, isKeptAnswer } from '../ledger/retries.ts';
import { digestOfText } from '../util/json.ts';
import { deleteArchived } from './archive.ts';
import { pruningOf, undisturbed } from './archived.ts';
import { altered } from './checkpoint.ts';
import { Erasures, sealOf } from './erasures.ts';
import { leafOf } from './format.ts';
import { logSize, readLines, readRecords } from './log.ts';

export interface Erasure {
  readonly principal: string;
  /** How many records lost the data of their calls, and how many others a note that they wrote. */
  records: number;
  notes: number;
  /** How many of those are of version 1. They keep a hash, against which a guess at the whole record can be tested. */
  unsalted: number;
  /** How many approvals were removed, and how many business keys are now known only under the deployment's secret. */
  approvals: number;
  keys: number;
  /** The decisions whose calls are not settled for good. They keep their amounts and digests until it is run again. */
  readonly unsettled: string[];
  /** How many of the log's first records are in archives, which an erasure does not reach. */
  archived: number;
  /** What the database's files may still hold, if anything. */
  unscrubbed?: string | undefined;
}

export async function erasePerson(tenant: Tenant, principal: string, change: Change): Promise<Erasure> {
  return new Eraser(tenant, principal, change).run();
}

class Eraser {
  readonly #tenant: Tenant;
  readonly #change: Change;
  readonly #done: Erasure;
  readonly #calls = new Set<string | undefined>();
  readonly #earlier = new Erasures();

  constructor(tenant: Tenant, principal: string, change: Change) {
    this.#tenant = tenant;
    this.#change = change;
    this.#done = { principal, records: 0, notes: 0, unsalted: 0, approvals: 0, keys: 0, unsettled: [], archived: 0 };
  }

  async run(): Promise<Erasure> {
    const [tenant, done] = [this.#tenant, this.#done];
    // The index may still know lines that an interrupted archive has deleted.
    await undisturbed(tenant, (seen) => deleteArchived(tenant, seen));
    // Cancelling an approval makes a record, so these come before the log. The log says which old keys are theirs.
    await this.#ownRows();
    await this.#log();
    const { archived, last } = await pruningOf(tenant);
    await this.#otherRows({ id: done.principal, calls: this.#calls, archivedAtMs: last ? Date.parse(last.time) : -1 });
    if (done.records + done.notes === 0) await tenant.record(this.#entry({ records: [], notes: [] }));
    await tenant.fold();
    return { ...done, archived, unscrubbed: await tenant.store.compact('to scrub') };
  }

  #is(id: unknown): boolean {
    return typeof id === 'string' && isSameParty(id, this.#done.principal);
  }

  #entry(changed: Pick<ErasureEntry, 'records' | 'notes' | 'remains'>): ErasureEntry {
    const seal = sealOf(this.#tenant, changed);
    return { type: 'evidence.erased', principal: this.#done.principal, ...this.#change, ...changed, seal };
  }

  async #ownRows(): Promise<void> {
    const tenant = this.#tenant;
    for await (const page of everyRow(tenant, 'approvals')) {
      const rows = page.filter(({ principal }) => this.#is(principal));
      if (rows.length > 0) await tenant.commit(dropApprovals(rows));
      this.#done.approvals += rows.length;
    }
    for await (const page of everyRow(tenant, 'marks')) {
      const rows = page.filter(isKeptAnswer).filter(({ principal }) => this.#is(principal));
      if (rows.length > 0) await tenant.commit(dropAnswers(rows));
      const consents = page.filter(isConsent).filter(({ person }) => this.#is(person.id));
      if (consents.length > 0) await tenant.commit(dropConsents(consents));
    }
    await this.#sessions();
    for await (const page of everyRow(tenant, 'reservations')) {
      const rows = page.filter(({ principal }) => this.#is(principal));
      if (rows.length === 0) continue;
      const local = rows.filter(({ remoteTimeoutMs }) => remoteTimeoutMs === undefined);
      const departed = await tenant.store.departed([...new Set(local.map(({ process }) => process))]);
      this.#done.unsettled.push(...(await tenant.commit(dropSubjects(rows, departed))));
    }
    for await (const page of everyRow(tenant, 'payments')) {
      const rows = page.filter(({ principal }) => this.#is(principal));
      if (rows.length > 0) await tenant.commit(dropPayments(rows));
    }
  }

  /** A session has the claims of its login. All tenants' are kept in one place. */
  async #sessions(): Promise<void> {
    const { tenant: id, ownTenant } = this.#tenant.config;
    const keeper = id === ownTenant ? this.#tenant : this.#tenant.sibling(ownTenant);
    const all = await keeper.rows({ table: 'sessions', by: 'all' });
    const theirs = all.filter(({ person }) => this.#is(person.id) && 'issuer' in person && (person.home ?? id) === id);
    await Promise.all(theirs.map((session) => keeper.commit(endSession(session.id))));
    if (theirs.length > 0) await keeper.fold();
  }

  /** The index finds no note by its writer, so this reads every line. */
  async #log(): Promise<void> {
    const tenant = this.#tenant;
    const end = await logSize(tenant);
    let [learnt, revision] = [0, -1];
    const named = JSON.stringify(exactId(this.#done.principal)).slice(1);
    /** Those that an earlier run erased too, since it may have been killed before it saw to the index. */
    const touched = new Set<number>();
    for (let from = 0; from < end; ) {
      from = await undisturbed(tenant, async (seen) => {
        if (seen.revision !== revision) {
          const size = await logSize(tenant);
          for await (const record of readRecords(tenant, { types: ['evidence.erased'], from: learnt, end: size }))
            if (record.seal === sealOf(tenant, record)) this.#earlier.take(record);
          [learnt, revision] = [size, seen.revision];
        }
        const { value: page } = await readLines(tenant, { from, end }).next();
        const lines = page?.lines.filter((line) => line.includes(named)) ?? [];
        const changes = lines.flatMap((line) => this.#changeOf(line) ?? []);
        const fresh = changes.filter(({ line, left }) => left !== line);
        const seqsOf = (wanted: Part) => fresh.filter(({ part }) => part === wanted).map(({ seq }) => seq);
        const [records, notes] = [seqsOf('data'), seqsOf('note')];
        const old = fresh.filter(({ line }) => isUnsalted(line)).map(({ seq, left }) => [seq, digestOfText(left)]);
        const entry = this.#entry({ records, notes, remains: old.length > 0 ? Object.fromEntries(old) : undefined });
        if (fresh.length > 0)
          ({ revision } = await tenant.commit(
            rewrite(
              seen,
              fresh.map(({ seq, left }) => [seq, left]),
              entry,
            ),
          ));
        for (const { seq, part } of changes) if (part === 'data') touched.add(seq);
        this.#done.records += records.length;
        this.#done.notes += notes.length;
        this.#done.unsalted += old.length;
        return page?.reached ?? end;
      });
    }
    await forgetLines(tenant, touched);
  }

  #changeOf(line: string) {
    const seq = seqOf(line);
    const record = this.#earlier.open(seq, line) as (EvidenceRecord & Record<string, unknown>) | undefined;
    if (!record) throw altered(`in the store, record ${seq} lacks data, and no erasure accounts for that`);
    const isOwn = record.type !== 'evidence.erased' && this.#is(record.principal);
    if (!isOwn && ![record.by, record.person, record.operator].some((id) => this.#is(id))) return undefined;
    if (isOwn && isDecision(record) && (record.keyArgs || isUnsalted(line))) this.#calls.add(record.decisionId);
    const part: Part = isOwn ? 'data' : 'note';
    const left = isUnsalted(line) ? remainsOf(line, part, leafOf(line).toString('base64')) : erased(line, part);
    return { seq, part, line, left };
  }

  async #otherRows(person: Erased): Promise<void> {
    const tenant = this.#tenant;
    for await (const page of everyRow(tenant, 'keys')) {
      const theirs = page.filter((claim) => isTheirs(claim, person));
      for (const { decisionId } of theirs) this.#calls.add(decisionId);
      const open = theirs.filter((claim) => isGuessable(claim) || (claim.event && !claim.concealed));
      const rows = new Set([...open, ...page.filter((claim) => hasTheirNote(claim, person))]);
      if (rows.size > 0) await tenant.commit(concealKeys([...rows], person, tenant.keySecrets));
      this.#done.keys += open.length;
    }
    for await (const page of everyRow(tenant, 'approvals')) {
      const rows = page.filter((row) => JSON.stringify(withoutTraces(row, person)) !== JSON.stringify(row));
      if (rows.length > 0) await tenant.commit(dropTraces(rows, person));
    }
  }
}
