/** Keeps a call waiting until a person answers. The wait decides nothing: it repeats the call, as the agent would have. */
import { setTimeout as sleep } from 'node:timers/promises';
import { decodeSegment, splitUri } from '../../core/grants/resource.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { byId, type Read } from '../../ledger/books.ts';
import type { Approval, ApprovalState } from '../../ledger/rows/approvals.ts';
import { standingKey } from '../../ledger/rows/lookups.ts';
import { covers, longestStandingMs, ownResources } from '../../ledger/standing.ts';
import { StoreError } from '../../store/store.ts';
import type { Engine } from '../engine.ts';
import type { Outcome } from '../outcome.ts';

const POLL_EVERY_MS = 250;
/** For one tenant in one process. A call beyond these is refused at once, as it would be without a wait. */
const MAX_WAITS = 256;

/** The outcome of a call that waits for a person. */
export type Pending = Extract<Outcome, { status: 'approval_required' }>;

/** For how long a way in holds a call. */
export interface WaitLimit {
  readonly forMs: number;
  /** True once nobody is left to take the answer, or the way in is closing. */
  isOver(): boolean;
  /** Whether the credential that the call came with is still good. */
  mayGoOn?(): Promise<boolean>;
}

const waits = new WeakMap<Engine, number>();

export const hasRoomToWait = (engine: Engine): boolean => (waits.get(engine) ?? 0) < MAX_WAITS;

/** Resolves to the outcome of `repeat` once the approval is answered, and otherwise to the refusal as it was. */
export async function waitForApproval<Value>(
  engine: Engine,
  pending: Pending,
  waitLimit: WaitLimit,
  repeat: () => Promise<Outcome<Value>>,
): Promise<Outcome<Value>> {
  if (!hasRoomToWait(engine)) return pending;
  const deadlineMs = performance.now() + waitLimit.forMs;
  const isOver = () => engine.calls.isClosing || waitLimit.isOver();
  const hasNews = watch(engine, pending.approvalId);
  let last = pending;
  while (await untilNews(engine, hasNews, deadlineMs, isOver)) {
    if ((await waitLimit.mayGoOn?.()) === false || isOver()) break;
    const outcome = await repeat();
    // A call that needs another approval, because its facts have changed, is the agent's to hear of.
    if (outcome.status !== 'approval_required' || outcome.approvalId !== pending.approvalId) return outcome;
    last = outcome;
  }
  return last;
}

interface Answer {
  readonly status: ApprovalState;
  readonly note?: string | undefined;
}

/** Waits in the same way for an agent that will repeat its call itself. */
export async function answerTo(engine: Engine, asked: Approval, waitLimit: WaitLimit): Promise<Answer> {
  const deadlineMs = performance.now() + waitLimit.forMs;
  const isOver = () => engine.calls.isClosing || waitLimit.isOver();
  const hasNews = watch(engine, asked.id);
  let answer = await answerNow(engine, asked);
  while (answer.status === 'pending' && hasRoomToWait(engine)) {
    if (!(await untilNews(engine, hasNews, deadlineMs, isOver)) || (await waitLimit.mayGoOn?.()) === false) break;
    answer = await answerNow(engine, asked);
  }
  return answer;
}

/** A request that a standing approval has come to cover is as good as approved. */
async function answerNow({ tenant }: Engine, asked: Approval): Promise<Answer> {
  const own = await tenant.approval(asked.id);
  const nowMs = tenant.store.nowMs();
  const status = own ? stateAt(own, nowMs) : 'expired';
  if (status === 'rejected') return { status, note: own?.note };
  if (status !== 'pending' || longestStandingMs(asked) === 0) return { status };
  const resources = ownResources(asked).map((uri) => splitUri(uri)?.map(decodeSegment) ?? []);
  const standing = await tenant.approvals({ table: 'approvals', by: 'lookup', key: standingKey(asked) });
  const isCovered = standing.some((each) => stateAt(each, nowMs) === 'approved' && covers(each, asked, resources));
  return { status: isCovered ? 'approved' : 'pending' };
}

async function untilNews(
  engine: Engine,
  hasNews: () => Promise<boolean>,
  deadlineMs: number,
  isOver: () => boolean,
): Promise<boolean> {
  waits.set(engine, (waits.get(engine) ?? 0) + 1);
  try {
    while (performance.now() < deadlineMs) {
      await sleep(Math.min(POLL_EVERY_MS, Math.max(1, deadlineMs - performance.now())));
      if (isOver()) break;
      if (await hasNews()) return true;
    }
    return false;
  } finally {
    waits.set(engine, (waits.get(engine) ?? 1) - 1);
  }
}

/** News is that the approval has ended, or that another has begun to stand and might cover the call. */
function watch({ tenant }: Engine, id: string): () => Promise<boolean> {
  const reads: (Read & { table: 'approvals' })[] = [byId('approvals', id)];
  const tried = new Set([id]);
  return async () => {
    try {
      const rows = await tenant.approvals(...reads);
      const own = rows.find((row) => row.id === id);
      if (!own || stateAt(own, tenant.store.nowMs()) !== 'pending') return true;
      if (longestStandingMs(own) > 0) reads[1] = { table: 'approvals', by: 'lookup', key: standingKey(own) };
      const before = tried.size;
      for (const row of rows) tried.add(row.id);
      return tried.size > before;
    } catch (error) {
      // The store may blink while a person thinks.
      if (error instanceof StoreError) return false;
      throw error;
    }
  };
}
