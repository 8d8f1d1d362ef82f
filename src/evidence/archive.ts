/**
 * Moves the oldest records to a file. The file is written, flushed and verified; one commit then marks its records as
 * archived; and only after that are they deleted. A run that is killed leaves the next one all that it needs to go on.
 */
import { lstat, mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { seqOf } from '../core/records/line.ts';
import type { EvidenceRecord } from '../core/records/record.ts';
import { forgetRange } from '../deployment/log-index/blocks.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { BATCH, everyRow } from '../deployment/upkeep.ts';
import type { Books } from '../ledger/books.ts';
import type { Change } from '../ledger/lifecycle.ts';
import { endTurn, ifUnchanged, rewrite, type Seen, TURN, takeTurn } from '../ledger/log/pruning.ts';
import type { Tables } from '../ledger/rows/tables.ts';
import type { Turn } from '../ledger/rows/upkeep.ts';
import { refusal } from '../util/errors.ts';
import { DAY_MS, formatInstant } from '../util/time.ts';
import { seenNow, undisturbed } from './archived.ts';
import { signersOf, subtreeId } from './checkpoint.ts';
import { createFile, settleFile } from './disk.ts';
import { accountingFor } from './erasures.ts';
import { justBefore, planPart } from './export.ts';
import { earlierNote } from './file.ts';
import { BLOCK, type Part, runsOf } from './format.ts';
import { DECISIONS, readLines, readRecords } from './log.ts';
import type { Span } from './merkle.ts';
import { openCheckpoint } from './note.ts';
import { SignedLog } from './signed-log.ts';
import { verifyFile } from './verify.ts';

export interface Archived {
  readonly file: string;
  /** How many records it took out of the log: those from `from` up to, but without, `end`. With none, no file is written. */
  readonly records: number;
  readonly from: number;
  readonly end: number;
}

/** Archives the records up to the first one whose time is `beforeMs` or later. */
export async function archiveLog(tenant: Tenant, given: string, beforeMs: number, change: Change): Promise<Archived> {
  const file = resolve(given);
  const { from, end } = await undisturbed(tenant, async (before) => {
    const seen = await deleteArchived(tenant, before);
    const { archived: from, last } = seen;
    const exists = (await lstat(file).catch(() => undefined)) !== undefined;
    const isLast = exists && last?.file === file;
    if (isLast && before.deleted < from) return { from: last.from, end: from };

    const log = await SignedLog.open(tenant, 'archive');
    const { value: first } = await readRecords(tenant, { from, end: log.size, sinceMs: beforeMs }).next();
    const limit = first?.seq ?? log.size;
    if (limit === from && (isLast || !exists)) return { from, end: from };
    if (!exists) {
      const { chunks } = await planPart(log, { from, end: limit, until: formatInstant(beforeMs), isArchive: true });
      await createFile(file, chunks);
    }
    const part = await archiveIn(file, log, from);
    if (!part && !exists) throw refusal('ARGUMENTS_INVALID', `${file} does not read back as it was written`);
    // One that was left by a killed run is taken up, unless it would take more records than were asked for.
    if (!part || part.end > limit)
      throw refusal('ARGUMENTS_INVALID', `${file} exists already, and an archive replaces no file`);
    await settleFile(file);

    const { end } = part;
    const { value: newest } = await readRecords(tenant, { from: end - 1, end }).next();
    if (!newest) throw log.changed(end - 1);
    const marked = await tenant.commit(
      ifUnchanged(seen, (books) => {
        books.record({ type: 'evidence.archived', from, end, file, ...change });
        return { archived: end, last: { file, from, time: newest.time } };
      }),
    );
    await deleteArchived(tenant, marked);
    return { from, end };
  });
  return { file, records: end - from, from, end };
}

/** What a file holds, if it verifies as an archive of this very log that begins at `from`. */
async function archiveIn(file: string, log: SignedLog, from: number): Promise<Part | undefined> {
  if (!(await lstat(file)).isFile()) return undefined;
  const keys = signersOf(log.tenant, await log.tenant.signers.evidence.accepted());
  const { verified, part } = await verifyFile(file, { key: keys.map(({ text }) => text).join(' ') });
  if (!verified || !part?.isArchive || part.from !== from) return undefined;
  const head = openCheckpoint(await earlierNote(file), keys);
  return head && head.size <= log.size && head.root.equals(await log.hashOf([0, head.size])) ? part : undefined;
}

/** Deletes the archived records that nothing needs, once the store has the hashes that take their place in proofs. */
export async function deleteArchived(tenant: Tenant, before: Seen): Promise<Seen> {
  const { archived: end, deleted: from } = before;
  if (from === end) return before;
  let seen = before;
  const log = await SignedLog.open(tenant);
  const kept = await stillNeeded(tenant, end);
  const needed = await keepHashes(log, [from, end], kept);
  for await (const { lines } of readLines(tenant, { end })) {
    const seqs = lines.map(seqOf).filter((seq) => !kept.has(seq));
    if (seqs.length > 0)
      seen = await tenant.commit(
        rewrite(
          seen,
          seqs.map((seq) => [seq, undefined]),
        ),
      );
  }
  await forgetRange(tenant, 0, end);
  for await (const rows of everyRow(tenant, 'subtrees')) {
    const ids = rows.map(({ id }) => id).filter((id) => Number(id.split('-')[1]) <= end && !needed.has(id));
    if (ids.length === 0) continue;
    seen = await tenant.commit(
      ifUnchanged(seen, (books) => {
        for (const id of ids) books.remove('subtrees', id);
        return {};
      }),
    );
  }
  return tenant.commit(ifUnchanged(seen, () => ({ deleted: end })));
}

/**
 * Stores what it takes to prove the records that are kept, the ends of earlier checkpoints, and the records around the
 * cut. Returns the ids of all subtrees before the cut that those proofs need.
 */
async function keepHashes(log: SignedLog, [from, end]: Span, kept: ReadonlySet<number>): Promise<Set<string>> {
  const [near] = justBefore(end);
  for (const run of runsOf([Math.max(near, from), end + 1])) await log.prove(run);
  const around = Array.from({ length: end - near + 1 }, (_, at) => near + at);
  const seqs = [...new Set([...kept, ...(await log.published()), ...around])].filter((seq) => seq <= end);

  const needed = new Set<string>();
  const rows: Tables['subtrees'][] = [];
  const store = async (batch: typeof rows) => {
    const apply = (books: Books) => {
      for (const row of batch) books.put('subtrees', row);
    };
    await log.tenant.commit({ reads: [], apply });
  };
  for (const seq of seqs.sort((a, b) => a - b)) {
    const own: Span = [seq, seq + 1];
    // What an earlier archive needed is stored already, and so is every subtree of a block or more.
    const isNew = seq >= from && (seq >= near || (await log.tryToProve(own)) !== undefined);
    if (seq >= from && !isNew && kept.has(seq)) throw log.changed(seq);
    for (const span of [own, ...log.pathOf(own)].filter((each) => each[1] <= end)) {
      const id = subtreeId(span);
      if (isNew && !needed.has(id) && span[1] - span[0] < BLOCK)
        rows.push({ id, hash: (await log.hashOf(span)).toString('base64') });
      needed.add(id);
    }
    if (rows.length >= 4 * BATCH) await store(rows.splice(0));
  }
  await store(rows);
  return needed;
}

/** The records before `end` on which later ones, or calls and approvals that are still open, depend. */
async function stillNeeded(tenant: Tenant, end: number): Promise<Set<number>> {
  const kept = new Set<number>();
  const reservations = await tenant.rows({ table: 'reservations', by: 'open' });
  const approvals = await tenant.rows({ table: 'approvals', by: 'open' });
  const openCalls = new Set([...reservations.map(({ id }) => id), ...approvals.map(({ decisionId }) => decisionId)]);
  const openApprovals = new Set([
    ...reservations.map(({ approvalId }) => approvalId),
    ...approvals.map(({ id }) => id),
  ]);

  const answered = new Set<string>();
  for await (const { approvalId } of readRecords(tenant, { types: ['approval.approved'], end }))
    answered.add(approvalId as string);
  if (answered.size > 0)
    for await (const { approvalId } of readRecords(tenant, { types: DECISIONS, hasApproval: 'true', from: end }))
      if (answered.has(approvalId as string)) openApprovals.add(approvalId);

  /** Only the last of each kind counts: a grant's renewals, and the releases of a policy. */
  const latest = new Map<string, number>();
  for await (const record of readRecords(tenant, { end })) {
    const { type, seq, grant, decisionId, approvalId, chain = [] } = record as EvidenceRecord & Record<string, string>;
    if (type === 'grant.renewed') latest.set(`renewal ${grant}`, seq);
    else if (type === 'policy.released' || type === 'policy.rolled_back') latest.set('release', seq);
    else if (LASTING.includes(type) || (type.startsWith('approval.') && openApprovals.has(approvalId))) kept.add(seq);
    else if (openCalls.has(decisionId as string)) {
      kept.add(seq);
      for (const id of chain) kept.add(latest.get(`renewal ${id}`) ?? seq);
    }
  }
  for (const seq of latest.values()) kept.add(seq);
  const erasures = readRecords(tenant, { types: ['evidence.erased'], end, backwards: true });
  for (const seq of await accountingFor(erasures, (each) => kept.has(each))) kept.add(seq);
  return kept;
}

/** Any grant can still be named by a call, if only to be refused, and any passkey by an approval that is kept. */
const LASTING: readonly string[] = ['grant.issued', 'grant.delegated', 'passkey.added', 'passkey.removed'];

/** With a retention setting, archives what has had its time. Of the processes that try at once, one does. */
export async function retain(tenant: Tenant, process: string): Promise<void> {
  const { store, config } = tenant;
  if (!config.retention) return;
  const { forMs, folder } = config.retention;
  const { archived: from, deleted, epoch } = await seenNow(tenant);
  const beforeMs = store.nowMs() - forMs;
  // Records wait a little longer, so that each file has many.
  const dueMs = beforeMs - Math.min(forMs / 10, DAY_MS);
  let isDue = deleted < from;
  for await (const { type, time } of isDue ? [] : readRecords(tenant, { from })) {
    if (type === 'evidence.archived') continue;
    isDue = Date.parse(time) < dueMs;
    break;
  }
  if (!isDue) return;

  const [{ process: holder } = {}] = (await tenant.rows(TURN)) as Partial<Turn>[];
  if (!(await tenant.commit(takeTurn(process, await store.departed(holder ? [holder] : []))))) return;
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    // The name depends on nothing that a kill could change, so the next run finds the file.
    const name = `${config.tenant}-${String(from).padStart(12, '0')}${epoch > 0 ? `-${epoch}` : ''}.jsonl`;
    await archiveLog(tenant, join(folder, name), beforeMs, { by: 'retention', as: 'operator' });
  } finally {
    await tenant.commit(endTurn(process));
  }
}
