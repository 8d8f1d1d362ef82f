/** One run of a coding agent, oldest first, with what became of each call. */
import * as z from 'zod';
import { abridge, BRIEF_BYTES } from '../../core/records/abridge.ts';
import { type EvidenceRecord, isDecision, resourcesOf, type TransitionEntry } from '../../core/records/record.ts';
import { DEEDS, type Deed, deedsOf, touchedBy } from '../../core/records/run.ts';
import { ownReasons } from '../../core/records/terms.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Query, readRecords } from '../../evidence/log.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { byId } from '../../ledger/books.ts';
import { refusal } from '../../util/errors.ts';
import { strict } from '../../util/fields.ts';
import type { SecretKind } from '../../util/secrets.ts';
import { briefCommand, firstResources } from './fields.ts';
import { meaningOf } from './meanings.ts';
import type { Decision } from './records.ts';
import { ownOnly, seqsOf, startOf, totalsOf } from './runs.ts';
import type { Viewer } from './viewer.ts';

const PAGE = 100;

export const timelineQuery = strict({
  kind: z.enum(DEEDS).optional(),
  page: z.coerce.number().int().min(1).optional(),
  /** The `seq` of a record, for the page on which it is. */
  at: z.coerce.number().int().min(0).optional(),
});

export type Timeline = Awaited<ReturnType<typeof timeline>>;
export type TimelineEntry = Timeline['entries'][number];

/** `allowed` says no more than that: nobody has reported its end. `asked` got no further. */
export type CallState = 'done' | 'failed' | 'allowed' | 'asked' | 'refused';

export interface PromptAnswer {
  /** `claimed` is a client's report of a yes at its own prompt. */
  readonly is: 'pending' | 'approved' | 'claimed' | 'rejected' | 'expired' | 'closed';
  readonly by?: string | undefined;
  readonly note?: string | undefined;
  readonly stands?: 'run' | 'longer' | undefined;
}

/** The members of the records that end a request. */
type Ending = Partial<{ by: string; note: string; final: boolean; ranAtClient: true; standing: { run?: string } }>;

type OfRun = EvidenceRecord & { decisionId?: string; masks?: SecretKind[] };

/** Most pages have no prompt, and a list that is empty needs no look at the index. */
async function all(tenant: Tenant, query: Query): Promise<OfRun[]> {
  const records: OfRun[] = [];
  if (Object.values(query).some((values) => Array.isArray(values) && values.length === 0)) return records;
  for await (const record of readRecords(tenant, query)) records.push(record);
  return records;
}

/** By approval. Its row says only whether it still waits, since the log keeps the rest for longer. */
async function promptAnswers(tenant: Tenant, ids: readonly string[]) {
  const answers = new Map<unknown, PromptAnswer>();
  for (const row of await tenant.approvals(...ids.map((id) => byId('approvals', id)))) {
    const state = stateAt(row, tenant.store.nowMs());
    if (state === 'pending' || state === 'expired') answers.set(row.id, { is: state });
  }
  for (const record of await all(tenant, { ofApproval: ids })) {
    const { by, note, final, ranAtClient, standing, approvalId } = record as Ending & { approvalId: string };
    const stands = standing && (standing.run ? 'run' : 'longer');
    if (record.type === 'approval.rejected') answers.set(approvalId, { is: 'rejected', by, note });
    else if (final) answers.set(approvalId, { is: 'approved', by, note, stands });
    else if (answers.get(approvalId)?.is === 'approved') continue;
    else if (ranAtClient) answers.set(approvalId, { is: 'claimed' });
    else if (record.type === 'approval.expired') answers.set(approvalId, { is: 'expired' });
  }
  return answers;
}

/** What the log says later of these calls, and of the calls whose results these masks were in. */
async function sequelsOf(tenant: Tenant, run: string, records: readonly OfRun[]) {
  const idsOf = (some: readonly OfRun[]) => some.flatMap(({ decisionId }) => decisionId ?? []);
  const calls = records.filter(isDecision);
  const from = records[0]?.seq ?? 0;
  const asked = calls.filter(({ effect }) => effect === 'approval_required');
  const repeats = (await all(tenant, { run, askedIn: idsOf(asked), from })) as Decision[];
  const related = await all(tenant, { types: ['decision', 'transition'], decisionId: idsOf([...records, ...repeats]) });
  const approvals = [...asked, ...repeats].flatMap(({ approvalId }) => approvalId ?? []);
  const byCall = (type: string) =>
    new Map(related.filter((each) => each.type === type).map((each) => [each.decisionId, each]));
  return {
    repeats: new Map(repeats.map((each) => [each.askedIn, each])),
    decisions: byCall('decision') as Map<unknown, Decision>,
    ends: byCall('transition') as Map<unknown, TransitionEntry>,
    answers: await promptAnswers(tenant, [...new Set(approvals)]),
  };
}

type Sequels = Awaited<ReturnType<typeof sequelsOf>>;

/** Procura lets a connection through, and does not see what comes of it. */
const CONNECTIONS = ['agent/connect', 'agent/registry'];

function stateOf({ effect, tool, decisionId }: Decision, { ends }: Sequels): CallState {
  if (effect !== 'allow') return effect === 'deny' ? 'refused' : 'asked';
  const { state, cause } = ends.get(decisionId) ?? {};
  if (state === 'committed') return CONNECTIONS.includes(tool) ? 'allowed' : 'done';
  return cause === 'error_reply' ? 'failed' : 'allowed';
}

function subjectOf(record: Decision) {
  const touched = (deed: Deed) => firstResources([...new Set(touchedBy(record, deed))]);
  const { items = [] } = record;
  return {
    command: briefCommand(items),
    ...firstResources(resourcesOf(items)),
    touched: { read: touched('read'), write: touched('write'), host: touched('host') },
  };
}

function callOf(record: Decision, sequels: Sequels) {
  const last = sequels.repeats.get(record.decisionId) ?? record;
  const isPrompt = record.effect === 'approval_required';
  // An approval that has come to stand meanwhile may have ended the wait.
  const approvalId = last.approvalId ?? record.approvalId;
  const causes = last.observed?.reasonCodes ?? (last.effect === 'deny' ? last.reasonCodes : []);
  const answer: PromptAnswer | undefined = isPrompt ? (sequels.answers.get(approvalId) ?? { is: 'closed' }) : undefined;
  return {
    type: 'call' as const,
    subject: subjectOf(record),
    deeds: deedsOf(record),
    state: answer?.is === 'claimed' ? 'done' : stateOf(last, sequels),
    /** Why it was refused, or would have been if observe mode had not let it through. */
    causes: causes.map(meaningOf),
    /** Where no rule says why. */
    reasons: record.rules ? '' : abridge(ownReasons(last).join('; '), BRIEF_BYTES),
    isObserved: last.observed !== undefined,
    rules: isPrompt || causes.length > 0 ? (record.rules ?? []) : [],
    approvalId,
    answer,
  };
}

function maskOf({ masks = [], decisionId }: OfRun, { decisions }: Sequels) {
  const call = decisions.get(decisionId);
  return { type: 'mask' as const, subject: call && subjectOf(call), masks };
}

function entryOf(record: OfRun, sequels: Sequels) {
  const { seq, time, decisionId, tool, actor, grant, erased } = record as Partial<Decision> & EvidenceRecord;
  const call = sequels.decisions.get(decisionId) ?? { actor, grant };
  const type = /^subagent:(.*)/.exec(call.actor ?? '')?.[1];
  return {
    ...{ seq, time, decisionId, tool, isErased: erased !== undefined },
    subagent: type === undefined ? undefined : { type, grant: call.grant as string },
    ...(isDecision(record) ? callOf(record, sequels) : maskOf(record, sequels)),
  };
}

export async function timeline(tenant: Tenant, viewer: Viewer, run: string, query: z.output<typeof timelineQuery>) {
  const { kind = 'entry', at = -1 } = query;
  const own = { ...ownOnly(viewer), run };
  const [[seqs], [started]] = await Promise.all([
    seqsOf(tenant, viewer, [run]),
    all(tenant, { ...own, types: ['run.started'] }),
  ]);
  if (!seqs || (!started && seqs.entry.length === 0)) throw refusal('DECISION_NOT_FOUND', 'there is no run of that id');

  const pages = Math.max(1, Math.ceil(seqs[kind].length / PAGE));
  const page = Math.min(
    pages,
    query.page ?? Math.ceil(Math.max(1, seqs[kind].filter((seq) => seq <= at).length) / PAGE),
  );
  const shown = seqs[kind].slice((page - 1) * PAGE, page * PAGE);
  const records = await all(tenant, { ...own, deed: kind, from: shown[0] ?? 0, end: (shown.at(-1) ?? -1) + 1 });
  const sequels = await sequelsOf(tenant, run, records);
  return {
    /** Absent once it has been archived. */
    start: started && startOf(started),
    ...(await totalsOf(tenant, seqs)),
    ...{ page, pages, first: (page - 1) * PAGE + 1 },
    entries: records.map((record) => entryOf(record, sequels)),
  };
}
