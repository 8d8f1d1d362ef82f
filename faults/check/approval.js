import { isDeepStrictEqual } from 'node:util';
import { APPROVAL_ABOVE_CENTS } from '../deployment.js';
import { groupBy } from './view.js';

/** An approval allows one decision, and each large payment has one that a person gave for that very request. */
export function* approval({ operations, effects, decisions, recordsOf }) {
  const uses = groupBy(recordsOf('decision'), ({ effect, approvalId }) =>
    effect === 'allow' && approvalId ? [approvalId] : [],
  );
  for (const [id, allowed] of uses) if (allowed.length > 1) yield `the approval ${id} was used ${allowed.length} times`;

  const given = new Set(
    operations.filter(({ method }) => method === 'approvals.approve').map(({ params }) => params[0]),
  );
  const approved = new Map(recordsOf('approval.approved').map((record) => [record.approvalId, record]));
  for (const { decisionId, args, chain } of effects) {
    if (!(args.cents > APPROVAL_ABOVE_CENTS)) continue;
    const { approvalId, seq } = decisions.get(decisionId) ?? {};
    const answer = approved.get(approvalId);
    if (!given.has(approvalId) || !(answer?.seq < seq)) yield `${decisionId} paid ${args.cents} cents with no approval`;
    else if (!isDeepStrictEqual({ ...answer.args }, args) || answer.grant !== chain.at(-1))
      yield `${decisionId} used the approval ${approvalId}, which was for another request`;
  }
}
