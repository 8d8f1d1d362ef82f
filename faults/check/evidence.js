import { recordedCents } from './view.js';

/** The states that may follow each. A reconciled hold can be followed by its tool's late reply. */
const NEXT = {
  none: ['reserved', 'dispatched'],
  reserved: ['dispatched', 'released'],
  dispatched: ['committed', 'released', 'unknown', 'ended'],
  unknown: ['committed', 'released', 'unknown'],
  committed: ['committed'],
  released: ['released', 'committed'],
  ended: [],
};

/** For each change that a client can be told was made: the type of its record, and what that record is about. */
const RECORDED = {
  'grants.issue': ['grant.issued', ([draft]) => draft.authority_id],
  'grants.delegate': ['grant.delegated', ([, draft]) => draft.authority_id],
  'grants.revoke': ['grant.revoked', ([id]) => id],
  'grants.suspend': ['grant.suspended', ([id]) => id],
  'approvals.approve': ['approval.approved', ([id]) => id],
  'approvals.reject': ['approval.rejected', ([id]) => id],
};

/** The log has no gap, and has every effect and everything that a client was told. Its export verifies. */
export function* evidence(view) {
  yield* wellFormed(view);
  yield* hasEveryEffect(view);
  yield* hasEveryAnswer(view);
  yield* verifies(view);
}

function* verifies({ verification, records, recordsOf }) {
  const { verified, problem, replay } = verification;
  if (!verified) return yield `its export does not verify: ${problem}`;
  if (verification.records !== records.length)
    yield `its export has ${verification.records} of ${records.length} records`;
  const decided = recordsOf('decision').filter(({ inputDigest }) => inputDigest).length;
  if (replay.same !== decided)
    yield `${replay.same} of ${decided} decisions were replayed: ${replay.findings[0]?.problem}`;
}

function* wellFormed({ tenant, records, recordsOf, decisions, statesOf }) {
  const misplaced = records.findIndex((record, index) => record.seq !== index || record.tenant !== tenant);
  if (misplaced >= 0) yield `record ${misplaced} says it is ${records[misplaced].seq} of ${records[misplaced].tenant}`;
  for (const record of recordsOf('decision')) {
    const { decisionId, effect } = record;
    const states = statesOf(decisionId);
    if (decisions.get(decisionId) !== record) yield `${decisionId} was decided twice`;
    const isLegal = states.every((state, index) => NEXT[states[index - 1] ?? 'none'].includes(state));
    if (!isLegal || (effect === 'allow') !== states.length > 0)
      yield `${decisionId} (${effect}) went through [${states}]`;
  }
  for (const { decisionId, seq } of recordsOf('transition'))
    if (!(decisions.get(decisionId)?.seq < seq)) yield `record ${seq} follows no decision`;
}

function* hasEveryEffect({ effects, decisions, statesOf }) {
  for (const { decisionId, cents, chain } of effects) {
    const decision = decisions.get(decisionId);
    if (decision?.effect !== 'allow' || !statesOf(decisionId).includes('dispatched'))
      yield `${decisionId} had an effect, and is not recorded as allowed and dispatched`;
    else if (recordedCents(decision) !== cents || String(decision.chain) !== String(chain))
      yield `${decisionId} paid ${cents} cents under ${chain}, which is not what its record says`;
  }
}

function* hasEveryAnswer({ calls, decisions, acknowledged, recordsOf, statesOf }) {
  for (const { value } of calls) {
    if (value && !decisions.has(value.decisionId) && !value.reasonCodes?.includes('STORE_UNAVAILABLE'))
      yield `${value.decisionId} was answered "${value.status}", and has no record`;
  }
  for (const [method, [type, subjectOf]] of Object.entries(RECORDED)) {
    const subjects = new Set(recordsOf(type).map(({ approvalId, grant }) => approvalId ?? grant));
    for (const { params } of acknowledged(method))
      if (!subjects.has(subjectOf(params))) yield `${method} of ${subjectOf(params)} returned, and has no record`;
  }
  for (const { value } of [...acknowledged('holds.commit'), ...acknowledged('holds.release')])
    if (!statesOf(value.decisionId).includes(value.state))
      yield `${value.holdId} was ${value.state}, and that has no record`;
}
