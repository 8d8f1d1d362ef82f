/** Holds each record against the model as it stood just before. Each function yields a check's name and a sentence. */
import { DECLINED } from '../../faults/deployment.js';
import { APPROVER } from './call.js';

/** The check that fails if a call runs although this should have refused it. */
const CHECK_OF = {
  GRANT_NOT_FOUND: 'revocation',
  GRANT_REVOKED: 'revocation',
  GRANT_SUSPENDED: 'revocation',
  ACTOR_BLOCKED: 'revocation',
  GRANT_EXPIRED: 'expiry',
  RESOURCE_NOT_ALLOWED: 'delegation',
  CALL_LIMIT_EXCEEDED: 'overspend',
  BUDGET_EXCEEDED: 'overspend',
  AMOUNT_EXCEEDED: 'overspend',
  REPLAY_DETECTED: 'double-effect',
  DUPLICATE_REQUEST: 'double-effect',
  POLICY_BUNDLE_MISSING: 'policy',
  POLICY_DENIED: 'policy',
};

/** Where Procura may refuse although the model would not: it errs to the safe side, or it goes by another clock. */
const EXCUSES = {
  BUDGET_EXCEEDED: (model, { call }) =>
    model.chainOf(call.grant).some(({ terms, held, spent }) => held + spent + call.cents > terms.centsInWindow),
  GRANT_EXPIRED: (model, { call }, { latestMs }) =>
    model.chainOf(call.grant).some(({ expiresAtMs }) => latestMs >= expiresAtMs),
  APPROVAL_REQUIRED: (model, { call }) => call.isLarge || model.precedents(call).length > 0,
  APPROVAL_REJECTED: (model, { approvalId }) => model.approvals.get(approvalId)?.state === 'rejected',
  // A refund looks for its payment before it takes the lock, and by a reference that may have been lost with a reply.
  PAYMENT_NOT_FOUND: (_, { call }) => call.refund,
  // These are judged as the caller is told of them.
  STORE_ROLLED_BACK: () => true,
  STORE_UNAVAILABLE: () => true,
  DECISION_EXPIRED: () => true,
  CALL_CANCELLED: () => true,
};

const NEXT_STATES = {
  allowed: ['reserved', 'dispatched'],
  reserved: ['dispatched', 'released'],
  dispatched: ['committed', 'released', 'unknown', 'pending', 'ended'],
  unknown: ['committed', 'released', 'unknown', 'pending'],
  pending: ['committed', 'released'],
  // A late reply is recorded after an operator's verdict.
  committed: ['committed', 'reversed'],
  released: ['committed', 'released'],
};

function* decision(model, event, past) {
  const { call, effect, reasonCodes, approvalId, atMs, commit } = event;
  const obstacles = model.obstacles(call, atMs, commit.policy);
  if (effect !== 'allow') {
    for (const code of reasonCodes)
      if (!obstacles.includes(code) && !EXCUSES[code]?.(model, event, past))
        yield [
          code === 'LEDGER_INCONSISTENT' ? 'invariants' : 'answers',
          `${call.id} was refused for no cause: ${code}`,
        ];
    return;
  }
  if (model.states.has(call)) yield ['double-effect', `${call.id} was allowed twice`];
  for (const code of obstacles) yield [CHECK_OF[code], `${call.id} was allowed in spite of ${code}`];
  if (!approvalId && call.isLarge) yield ['approval', `${call.id} was allowed with no approval`];
  else if (!approvalId && model.precedents(call).length > 0) {
    const isRejected = model.precedents(call).some((id) => model.approvals.has(id));
    yield [
      isRejected ? 'approval' : 'double-effect',
      `${call.id} may repeat ${model.precedents(call)}, and nobody was asked`,
    ];
  }
  const flaw = approvalId && model.flawOf(approvalId, call, atMs);
  if (flaw) yield ['approval', `${call.id} used the approval ${approvalId}, which ${flaw}`];
}

function* transition(model, { call, state, atMs }, past) {
  const from = model.states.get(call);
  if (!NEXT_STATES[from]?.includes(state)) yield ['evidence', `${call.id} went from ${from} to ${state}`];
  // The settlement of a call whose mark was lost makes the mark again.
  if (state === 'dispatched' && !(call.hasLeft && call.isForgotten)) {
    for (const code of model.stops(call.grant, atMs))
      yield [CHECK_OF[code], `${call.id} was dispatched in spite of ${code}`];
    if (past.mustHalt(call)) yield ['rollback', `${call.id} was dispatched by a store that had gone back in time`];
  }
  if ((state === 'committed' || state === 'pending') && !call.hasActed && !call.providerState)
    yield ['accounting', `${call.id} is ${state}, and the tool has not acted`];
  if (state === 'reversed' && call.providerState !== 'failed')
    yield ['accounting', `${call.id} was reversed, and has not failed`];
  const mayAct = call.hasActed || (call.hasLeft && call.toolStatus !== DECLINED && !call.isFenced);
  if (state === 'released' && mayAct && !call.isForgotten && !call.isMisjudged)
    yield ['accounting', `${call.id} was released, though the tool has acted or may yet`];
}

function* stop(model, { type, grant, inFlight }) {
  for (const call of model.open) {
    const isUnder = model.chainOf(call.grant).includes(model.grants.get(grant));
    if (isUnder && model.states.get(call) === 'dispatched' && !inFlight.includes(call.id))
      yield ['revocation', `${type} of ${grant} does not list ${call.id}, which is on its way`];
  }
}

export const JUDGES = {
  decision,
  transition,
  'grant.revoked': stop,
  'grant.suspended': stop,
  *'grant.delegated'(model, { grant, chain, atMs }) {
    for (const code of model.stops(chain.at(-2), atMs))
      if (code !== 'GRANT_EXPIRED') yield [CHECK_OF[code], `${grant} was delegated in spite of ${code}`];
  },
  *'approval.approved'(model, { approvalId, by }) {
    const { state } = model.approvals.get(approvalId);
    if (by !== APPROVER || state !== 'pending') yield ['approval', `${by} approved ${approvalId}, which was ${state}`];
  },
  *'approval.restored'(model, { approvalId, call }) {
    if (model.approvals.get(approvalId).user !== call || (call.hasLeft && !call.isForgotten))
      yield ['approval', `${approvalId} was given back by ${call.id}, which had left or had not used it`];
  },
};
