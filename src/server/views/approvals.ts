import { worthAt, worthOf } from '../../core/grants/caps.ts';
import { commandOf } from '../../core/records/readable.ts';
import { resourcesOf } from '../../core/records/record.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { offersOf, standingView, wholeArguments } from '../../engine/admin/approvals.ts';
import { answersTo } from '../../evidence/answers.ts';
import { changedFactsOf } from '../../evidence/changed-facts.ts';
import { CAUSES } from '../../evidence/words.ts';
import { answer } from '../../ledger/answer.ts';
import { precedentsIn, stateAt } from '../../ledger/approvals.ts';
import { answererOf, approvedBy, awaits, isAsked, mayBeOnePerson, openTo } from '../../ledger/approvers.ts';
import {
  type Approval,
  type ApprovalState,
  type Ask as ApprovalTerms,
  argsOf,
  itemsOf,
} from '../../ledger/rows/approvals.ts';
import { decimalsOf, formatMinor, minorOf, totalsOf } from '../../util/money.ts';
import { formatInstant } from '../../util/time.ts';
import { changesFor, circumstancesOf } from './circumstances.ts';
import type { Amount, ApprovalDetail, Ask, ChainLink, GrantNode, Inbox, InboxItem, Rule } from './contract.ts';
import { earlierThan } from './earlier.ts';
import { argumentsOf, briefCommand, firstResources, itemOf } from './fields.ts';
import { chainNodes } from './grants.ts';
import { findDecision } from './records.ts';
import { rulesOf } from './rules.ts';
import { mayRevoke, standable } from './standing.ts';
import { seesApproval, type Viewer, visibleApproval } from './viewer.ts';

const MAX_LISTED = 500;
const REPEAT = 'a possible repeat';

const nameOf = ({ rule, grant, service }: ApprovalTerms) => rule ?? grant ?? service ?? REPEAT;

function inboxItem(viewer: Viewer, approval: Approval, nowMs: number): InboxItem {
  const { id: approvalId, tool, principal, actor, grant, purpose, asks } = approval;
  const items = itemsOf(approval);
  return {
    ...{ approvalId, tool, principal, actor, grant, purpose },
    money: totalsOf(items),
    itemCount: items.length,
    command: briefCommand(items),
    ...firstResources(resourcesOf(items)),
    key: approval.events?.[0]?.key.map(([, text]) => text) ?? [],
    mayRepeat: approval.precedents !== undefined,
    askedBy: [...new Set([...asks.map(nameOf), ...(approval.precedents ? [REPEAT] : [])])],
    progress: asks
      .map((terms) => ({ have: Math.min(approvedBy(approval, terms).length, terms.quorum), need: terms.quorum }))
      .sort((a, b) => b.need - b.have - (a.need - a.have) || b.need - a.need)[0] as InboxItem['progress'],
    needsPasskey: asks.some(({ passkey }) => passkey),
    awaitsViewer: stateAt(approval, nowMs) === 'pending' && awaits(viewer, approval),
    createdAt: formatInstant(approval.createdAtMs),
    expiresAt: formatInstant(approval.expiresAtMs),
  };
}

export async function inbox(tenant: Tenant, viewer: Viewer): Promise<Inbox> {
  const open = await tenant.approvals({ table: 'approvals', by: 'open' });
  const nowMs = tenant.store.nowMs();
  const pending = open
    .filter((row) => stateAt(row, nowMs) === 'pending' && seesApproval(viewer, row))
    .sort((a, b) => a.createdAtMs - b.createdAtMs);
  return {
    now: formatInstant(nowMs),
    approvals: pending.slice(0, MAX_LISTED).map((row) => inboxItem(viewer, row, nowMs)),
    total: pending.length,
  };
}

function askOf(approval: Approval, terms: ApprovalTerms, rules: readonly Rule[]): Ask {
  const { rule, grant, quorum, approvers, excludePrincipal = false, passkey = false } = terms;
  return {
    kind: rule !== undefined ? 'rule' : grant !== undefined ? 'grant' : terms.repeat ? 'repeat' : 'service',
    name: nameOf(terms),
    change: terms.change,
    rule: rules.find(({ name }) => name === rule),
    ...{ quorum, approvers, excludePrincipal, passkey },
    approvedBy: approvedBy(approval, terms).map(({ by }) => by),
    readings: itemsOf(approval)
      .flatMap(({ history = [] }, index) => history.map((reading) => ({ ...reading, item: index + 1 })))
      .filter((reading) => reading.rule === rule),
  };
}

function linkOf(node: GrantNode, wanted: readonly Amount[]): ChainLink {
  const budgets = node.budgets.map((budget) => {
    const { currency, free } = budget;
    const charges = wanted.flatMap((each) => {
      const rate = each.currency === currency ? '1' : budget.rates?.[each.currency];
      return rate ? worthOf(minorOf(each), worthAt(rate, decimalsOf(each.currency), decimalsOf(currency))) : [];
    });
    if (charges.length === 0) return budget;
    const request = charges.reduce((sum, each) => sum + each);
    const left = minorOf({ amount: free, currency }) - request;
    const after = left < 0n ? `-${formatMinor(-left, currency)}` : formatMinor(left, currency);
    return { ...budget, request: formatMinor(request, currency), after };
  });
  return { ...node, budgets };
}

/** The ledger is asked on a copy of the books, so the page offers just what an answer would be allowed. */
async function powersOf(
  tenant: Tenant,
  viewer: Viewer,
  approval: Approval,
  status: ApprovalState,
): Promise<ApprovalDetail['viewer']> {
  const none = { canApprove: false, canReject: false, needsPasskey: false };
  const isOpen = status === 'pending' || (status === 'approved' && !approval.standing);
  if (!isOpen) return { ...none, why: `This request is ${status}.` };
  if (!isAsked(viewer, approval)) return { ...none, why: 'Only an approver can answer this request.' };

  // A rejection is held to all that an approval is, but for the passkey.
  const rejection = answer(approval, 'rejected', answererOf(viewer));
  const books = await tenant.snapshot(rejection.reads);
  // It may have been answered or have expired since it was read, which is no reason to fail the page.
  books.put('approvals', { ...approval, expiresAtMs: Infinity, seq: Infinity });
  const result = books.run(rejection);
  if ('code' in result)
    return { ...none, why: `${result.detail.replace('.\n', '. ').replace(/^this/, 'This').replace(/\.$/, '')}.` };

  const open = status === 'pending' ? openTo(viewer, approval) : [];
  if (open.length > 0) return { canApprove: true, canReject: true, needsPasskey: open.some(({ passkey }) => passkey) };
  let why = 'It now waits only for approvers of whom you are not one.';
  if (status === 'approved') why = 'This request is approved.';
  else if (approval.answers.some((each) => mayBeOnePerson(each, answererOf(viewer))))
    why = 'You have approved it. It waits for another approver.';
  return { ...none, canReject: true, why };
}

export async function approvalDetail(tenant: Tenant, viewer: Viewer, id: string): Promise<ApprovalDetail> {
  const approval = await visibleApproval(tenant, viewer, id);
  const { digest, decisionId, standing } = approval;
  const { answers = [], revoked } = (await answersTo(tenant, id)) ?? {};
  const nowMs = tenant.store.nowMs();
  const status = stateAt(approval, nowMs);
  const summary = inboxItem(viewer, approval, nowMs);
  const decision = await findDecision(tenant, { decisionId });
  const rules = decision ? await rulesOf(tenant, viewer, decision) : [];

  const revealed = status === 'pending' && isAsked(viewer, approval);
  const tool = findTool(tenant.config, approval.tool);
  const isUnspent = status === 'pending' || (status === 'approved' && !standing?.used);
  const isRefund = tool?.money?.refund;
  return {
    ...summary,
    ...{ status, digest, decisionId },
    command: commandOf(itemsOf(approval)),
    chain: (await chainNodes(tenant, approval.chain)).map((node) =>
      linkOf(node, isUnspent && !isRefund ? summary.money : []),
    ),
    arguments: argumentsOf(tool, revealed ? wholeArguments(tenant, approval) : argsOf(approval), { revealed }),
    items: itemsOf(approval).map(itemOf),
    asks: approval.asks.map((terms) => askOf(approval, terms, rules)),
    precedents: precedentsIn(approval),
    changedFacts: revealed ? await changedFactsOf(tenant, approval) : undefined,
    factChanges: await changesFor(tenant, viewer, approval),
    circumstances: circumstancesOf(viewer, approval, decision),
    cancelled: approval.cause && CAUSES[approval.cause],
    supersededBy: approval.supersededBy,
    ...{ answers, revoked },
    standing: standable(approval),
    offers: offersOf(approval),
    stands: standingView(approval),
    viewer: await powersOf(tenant, viewer, approval, status),
    canRevoke: status === 'approved' && standing !== undefined && mayRevoke(viewer, approval),
    earlier: decision ? await earlierThan(tenant, viewer, approval, decision.seq) : null,
  };
}
