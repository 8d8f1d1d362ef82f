/** The runs of a coding agent. The index counts what each did, so no call is read for that. */
import * as z from 'zod';
import type { EvidenceRecord } from '../../core/records/record.ts';
import { DEEDS, type Deed } from '../../core/records/run.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { RunStart } from '../../engine/entries/hooked.ts';
import { logSize, readSeqs, type Selection } from '../../evidence/log.ts';
import type { ClientName } from '../../gateways/agent/client.ts';
import { CLIENTS } from '../../gateways/agent/clients/index.ts';
import { strict } from '../../util/fields.ts';
import { findDecision, newest } from './records.ts';
import { oversees, type Viewer } from './viewer.ts';

const PAGE = 20;

const COUNTED = ['entry', ...DEEDS] as const;

export const runsQuery = strict({
  /** The `older` of the page before. */
  before: z.coerce.number().int().min(0).optional(),
  limit: z.coerce.number().int().min(1).max(PAGE).default(PAGE),
});

export type { Deed };
export type RunList = Awaited<ReturnType<typeof runList>>;
export type RunSummary = RunList['runs'][number];

type Seqs = Record<(typeof COUNTED)[number], number[]>;

/** Whoever oversees nothing finds only the records of which they are the principal. */
export const ownOnly = (viewer: Viewer): Selection<never> => (oversees(viewer) ? {} : { principal: viewer.id });

/** For each run, where its records of each kind are in the log, oldest first. */
export async function seqsOf(tenant: Tenant, viewer: Viewer, runs: readonly string[]): Promise<Seqs[]> {
  const found = runs.map(() => Object.fromEntries(COUNTED.map((deed) => [deed, [] as number[]])) as Seqs);
  const selections = runs.flatMap((run, at) =>
    COUNTED.map((deed) => [`${at} ${deed}`, { ...ownOnly(viewer), run, deed }]),
  );
  for await (const select of readSeqs(tenant, {}, Object.fromEntries(selections)))
    for (const [at, seqs] of found.entries()) for (const deed of COUNTED) seqs[deed].push(...select(`${at} ${deed}`));
  return found;
}

export function startOf(record: EvidenceRecord) {
  const { run, client, program, confined, project, time } = record as unknown as RunStart & {
    project?: string;
    time: string;
  };
  const name = CLIENTS[client as ClientName]?.title ?? program;
  return { run, client: name, project, isConfined: confined === true, startedAt: time };
}

export async function totalsOf(tenant: Tenant, seqs: Seqs) {
  const [first, last] = await Promise.all(
    [seqs.entry[0], seqs.entry.at(-1)].map((seq) => (seq === undefined ? undefined : findDecision(tenant, { seq }))),
  );
  const counts = Object.fromEntries(COUNTED.map((deed) => [deed, seqs[deed].length]));
  return { firstAt: first?.time, lastAt: last?.time, counts: counts as Record<keyof Seqs, number> };
}

/** The one that started last comes first. `older` is null at the end. */
export async function runList(tenant: Tenant, viewer: Viewer, { before, limit }: z.output<typeof runsQuery>) {
  const end = Math.min(before ?? Infinity, await logSize(tenant));
  const { rows, older } = await newest(tenant, { ...ownOnly(viewer), types: ['run.started'], end }, limit, startOf);
  // A session that is resumed after a week starts again.
  const starts = [...new Map(rows.map((start) => [start.run, start])).values()];
  const seqs = await seqsOf(
    tenant,
    viewer,
    starts.map(({ run }) => run),
  );
  const runs = starts.map(async (start, at) => ({ ...start, ...(await totalsOf(tenant, seqs[at] as Seqs)) }));
  return { runs: await Promise.all(runs), older };
}
