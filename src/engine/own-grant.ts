/**
 * What an agent may learn and do about its own grant. It is told nothing of rules, approvers or facts, and no limit
 * but what is left. Whatever is not its own answers as if it did not exist.
 */
import { type Chain, outOfForce } from '../core/grants/chain.ts';
import { type Allowance, allowanceOf } from '../ledger/allowance.ts';
import { byId } from '../ledger/books.ts';
import { revoke } from '../ledger/lifecycle.ts';
import type { ApprovalState } from '../ledger/rows/approvals.ts';
import { ProcuraError, refusal } from '../util/errors.ts';
import { type Reach, stop } from './admin/grants.ts';
import { changeOf } from './admin/operator.ts';
import type { CallOptions } from './call.ts';
import type { Engine } from './engine.ts';
import { answerTo, type WaitLimit } from './entries/wait.ts';

/** What has become of an agent's request. Once it is `approved`, the agent repeats its call. */
export interface ApprovalAnswer {
  approvalId: string;
  status: ApprovalState;
  /** What the person who rejected it wrote for the agent. */
  note?: string | undefined;
}

export interface WaitOptions {
  /** The default is to wait until the request is answered or expires. */
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
}

/** Each method throws a ProcuraError if the grant is not in force. */
export interface OwnGrant {
  /** What it can still spend, which is the least that any grant of its chain has left. */
  budget(): Promise<Allowance>;
  /** Resolves when a request that it made is no longer pending, or when the wait is over. */
  waitForApproval(approvalId: string, options?: WaitOptions): Promise<ApprovalAnswer>;
  /** Revokes a grant that was delegated from it, at any depth. */
  revoke(grant: string, options?: { reason?: string | undefined }): Promise<Reach>;
}

export function checkedWait({ timeoutMs = Infinity }: WaitOptions): number {
  if (typeof timeoutMs === 'number' && timeoutMs >= 0) return timeoutMs;
  throw refusal('ARGUMENTS_INVALID', 'timeoutMs must be a number from 0');
}

/** `limit` is what a way in allows any one wait. */
export function ownGrant(
  engine: Engine,
  { grant, actor }: Pick<CallOptions, 'grant' | 'actor'>,
  limit?: WaitLimit,
): OwnGrant {
  const { tenant } = engine;

  async function chainInForce(): Promise<Chain> {
    const { chain, blocks } = await engine.authorities.read(grant);
    if (actor !== undefined && actor !== chain.leaf.statement.actor.id)
      throw refusal('ACTOR_MISMATCH', "the grant is another agent's");
    const reasons = outOfForce(chain.links, blocks, tenant.store.nowMs());
    if (reasons.length === 0) return chain;
    throw new ProcuraError(reasons.slice(0, 1).map(({ code }) => ({ code, detail: 'the grant is not in force' })));
  }

  return {
    async budget() {
      const { links } = await chainInForce();
      return allowanceOf(await tenant.snapshot(links.map(({ account }) => byId('accounts', account))), links);
    },

    async waitForApproval(approvalId, options = {}) {
      const forMs = Math.min(checkedWait(options), limit?.forMs ?? Infinity);
      await chainInForce();
      const asked = await tenant.approval(approvalId);
      if (asked?.grant !== grant) throw refusal('APPROVAL_NOT_FOUND', 'this grant has asked for no such approval');
      const isOver = () => options.signal?.aborted === true || limit?.isOver() === true;
      return { approvalId, ...(await answerTo(engine, asked, { ...limit, forMs, isOver })) };
    },

    async revoke(id, { reason } = {}) {
      const { leaf } = await chainInForce();
      const change = changeOf({ reason, actor: leaf.statement.actor.id });
      const child = await tenant.row('grants', id);
      if (!child?.path.slice(0, -1).includes(grant))
        throw refusal('GRANT_NOT_FOUND', 'no such grant was delegated from this one');
      return stop(tenant, [child], (each) => revoke(each, change));
    },
  };
}
