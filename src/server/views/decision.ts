/** One decision, as its page and `procura explain` show it. */
import { type Why, whyRecorded } from '../../analysis/why.ts';
import type { EvidenceRecord, TransitionEntry } from '../../core/records/record.ts';
import { kindOf, ownReasons } from '../../core/records/terms.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { noDecision } from '../../evidence/archived.ts';
import { readRecords } from '../../evidence/log.ts';
import type { ApprovalState } from '../../ledger/rows/approvals.ts';
import { refusal } from '../../util/errors.ts';
import { rowOf } from './activity.ts';
import type { DecisionDetail, DecisionKind, StepReport } from './contract.ts';
import { type Fate, fatesOf } from './fates.ts';
import { argumentsOf, itemOf } from './fields.ts';
import { meaningOf, meaningsOf } from './meanings.ts';
import { type Decision, findDecision } from './records.ts';
import { rulesOf } from './rules.ts';
import { type ApprovalUse, stepsOf } from './steps.ts';
import { oversees, seesPrincipal, type Viewer } from './viewer.ts';

/** A sum covers other principals' calls, and hints and labels are the operator's own. Only whoever must approve a request sees them too. */
const OVERSEERS_ONLY = /^(sum|count|changed)\(|^(hints|seen)\b/;

const VERDICTS: Record<DecisionKind, string> = {
  allow: 'Allowed.',
  approval: 'Not run.',
  deny: 'Denied.',
  outage: 'Refused because something failed.',
};

const REQUESTS: Record<ApprovalState, string> = {
  pending: 'It waits for approval.',
  approved: 'It asked for approval, and was approved.',
  used: 'It asked for approval, and was approved. The call that used the approval has a record of its own.',
  rejected: 'It asked for approval, and was rejected.',
  expired: 'It asked for approval, and the request expired.',
  cancelled: 'It asked for approval, and the request was closed.',
};

type Transition = EvidenceRecord & TransitionEntry;

async function transitionsOf(tenant: Tenant, { decisionId, seq }: Decision): Promise<Transition[]> {
  const transitions: Transition[] = [];
  for await (const record of readRecords(tenant, { types: ['transition'], decisionId, from: seq + 1 }))
    transitions.push(record);
  return transitions;
}

async function approvalUseOf(tenant: Tenant, { approvalId }: Decision, { request }: Fate): Promise<ApprovalUse> {
  if (request) return request.status === 'pending' ? 'pending' : undefined;
  return (await tenant.approval(approvalId))?.standing ? 'standing' : undefined;
}

function summaryOf(record: Decision, steps: readonly StepReport[], { request, states = [] }: Fate): string {
  const { observed, effect, reasonCodes, type } = record;
  if (observed)
    return `Observe mode let it run. Enforced, it would have been stopped. ${meaningsOf(observed.reasonCodes)}`;
  if (effect === 'approval_required' && request) return `Not run. ${REQUESTS[request.status]}`;
  if (effect !== 'allow') return `${VERDICTS[kindOf(record)]} ${meaningsOf(reasonCodes)}`;
  if (type === 'evaluation') return 'It would be allowed. Nothing ran.';
  const later = states.flatMap((state) => (state === 'refunded' || state === 'partly_refunded' ? state : []));
  const refunded =
    later.length === 0 ? '' : ` Later, ${states.join() === 'refunded' ? 'all' : 'some'} of it was refunded.`;
  return `${VERDICTS.allow} ${steps.findLast(({ state }) => state !== 'not_reached')?.detail}${refunded}`;
}

const forPrincipal = ({ place: _, parts, ...why }: Why): Why => ({
  ...why,
  parts: parts.map((part) => ({ ...part, values: part.values.filter(({ name }) => !OVERSEERS_ONLY.test(name)) })),
});

export async function decisionDetail(tenant: Tenant, viewer: Viewer, id: string): Promise<DecisionDetail> {
  const record = await findDecision(tenant, { decisionId: id });
  const missing = 'there is no decision of that id';
  if (!record && oversees(viewer)) throw await noDecision(tenant, missing);
  if (!record || !seesPrincipal(viewer, record.principal)) throw refusal('DECISION_NOT_FOUND', missing);
  const { reasons = [], chain = [], items = [], purpose, riskClass, policyDigest, shadow } = record;
  const codes = record.observed?.reasonCodes ?? record.reasonCodes;
  const transitions = await transitionsOf(tenant, record);
  const [fate = {}] = await fatesOf(tenant, [record]);
  const steps = stepsOf(record, transitions, await approvalUseOf(tenant, record, fate));
  const why = await whyRecorded(tenant, record);
  return {
    ...rowOf(record),
    ...fate,
    ...{ steps, chain, purpose, riskClass, policyDigest },
    summary: summaryOf(record, steps, fate) + (record.erased ? ' Its arguments and facts were erased.' : ''),
    codes: codes.map((code) => ({ code, meaning: meaningOf(code) })),
    reasons: oversees(viewer) ? reasons : ownReasons(record),
    why: oversees(viewer) ? why : why.map(forPrincipal),
    matched: await rulesOf(tenant, viewer, { policyDigest, rules: why.flatMap(({ rule }) => rule?.name ?? []) }),
    arguments: argumentsOf(findTool(tenant.config, record.tool), record.args),
    items: items.map(itemOf),
    transitions: transitions.map(({ time, state, cause, by, reason, reference }) => ({
      time,
      state,
      cause,
      by,
      reason,
      reference,
    })),
    shadow:
      shadow && oversees(viewer)
        ? { version: shadow.version, change: shadow.change, kind: kindOf(shadow), rules: shadow.rules }
        : undefined,
  };
}
