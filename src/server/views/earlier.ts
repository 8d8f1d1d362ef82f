import { withBareUrls } from '../../core/records/abridge.ts';
import { resourcesOf } from '../../core/records/record.ts';
import { indexedResources, kindOf } from '../../core/records/terms.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { readSeqs, type Selection } from '../../evidence/log.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { type Approval, argsOf, itemsOf } from '../../ledger/rows/approvals.ts';
import type { JsonObject } from '../../util/json.ts';
import { formatInstant } from '../../util/time.ts';
import { argumentsOf, type Field } from './fields.ts';
import { findDecision } from './records.ts';
import { isViewer, seesAllApprovals, seesApproval, type Viewer } from './viewer.ts';

/** How much it says that a request was seen before. An agent can make a refused or a waiting one at will. */
const [ASKED, ALLOWED, APPROVED] = [1, 2, 3];

export type Earlier = NonNullable<Awaited<ReturnType<typeof earlierThan>>>;
export type Change = Earlier['changes'][number];

/**
 * The earlier request to the same tool that has the most resources in common, and among those the latest that a person
 * approved. One that ran always comes before one that did not, so that a mere try cannot make an argument look familiar.
 */
async function mostSimilar(tenant: Tenant, viewer: Viewer, approval: Approval, end: number) {
  const resources = indexedResources(itemsOf(approval));
  const principal = seesAllApprovals(viewer) ? undefined : approval.principal;
  const alike = { types: ['decision'], tool: approval.tool, principal } as const;
  const selections: Record<string, Selection> = {
    ...Object.fromEntries(resources.map((resource) => [`on ${resource}`, { resource }])),
    allowed: { ...alike, outcome: 'allow' },
    asked: { hasApproval: 'true', ...alike },
  };
  let best = { seq: -1, common: 0, weight: 0 };
  for await (const seqsOf of readSeqs(tenant, { end, backwards: true }, selections)) {
    const inCommon = new Map<number, number>();
    for (const seq of resources.flatMap((each) => seqsOf(`on ${each}`)))
      inCommon.set(seq, (inCommon.get(seq) ?? 0) + 1);
    if (inCommon.size === 0) continue;
    const [allowed, asked] = [new Set(seqsOf('allowed')), new Set(seqsOf('asked'))];
    for (const [seq, common] of [...inCommon].sort(([a], [b]) => b - a)) {
      const weight = (allowed.has(seq) ? ALLOWED : 0) + (asked.has(seq) ? ASKED : 0);
      const lead = Number(weight > ASKED) - Number(best.weight > ASKED) || common - best.common || weight - best.weight;
      if (weight > 0 && lead > 0) best = { seq, common, weight };
    }
    if (best.common === resources.length && best.weight === APPROVED) break;
  }
  return best.seq < 0 ? undefined : findDecision(tenant, { seq: best.seq });
}

/** Secret arguments are never compared. A side is missing where the value was added, or removed. */
function changesBetween(before: readonly Field[], after: readonly Field[]) {
  const byPath = (fields: readonly Field[]) =>
    new Map(fields.filter(({ secret }) => !secret).map((field) => [field.path, field]));
  const [was, is] = [byPath(before), byPath(after)];
  return [...new Set([...is.keys(), ...was.keys()])]
    .map((path) => ({ path, before: was.get(path), after: is.get(path) }))
    .filter(({ before, after }) => before?.text !== after?.text || before?.type !== after?.type);
}

/** How the arguments differ from those of the most similar request before the one at `seq`. */
export async function earlierThan(tenant: Tenant, viewer: Viewer, approval: Approval, seq: number) {
  const items = itemsOf(approval);
  const resources = new Set(resourcesOf(items));
  const decision = await mostSimilar(tenant, viewer, approval, seq);
  if (!decision || !resourcesOf(decision.items).some((each) => resources.has(each))) return null;
  const tool = findTool(tenant.config, approval.tool);
  const args = argsOf(approval);
  const row = decision.approvalId === undefined ? undefined : await tenant.approval(decision.approvalId);

  // An approval that stands holds the request that opened it, which need not be this call.
  if (row && !row.standing && seesApproval(viewer, row)) {
    const changed = changesBetween(argumentsOf(tool, argsOf(row)), argumentsOf(tool, args));
    return {
      source: 'approval' as const,
      id: row.id,
      time: formatInstant(row.createdAtMs),
      outcome: stateAt(row, tenant.store.nowMs()),
      changes: changed,
    };
  }

  // Whoever is only named as an approver learns nothing of what the earlier call asked.
  const seesCall = seesAllApprovals(viewer) || isViewer(viewer, decision.principal);
  // A decision keeps only the arguments that a rule, a limit or the business key read, so only those are compared.
  const kept = argumentsOf(tool, seesCall ? decision.args : undefined);
  const now = argumentsOf(tool, decision.masked ? (withBareUrls(args) as JsonObject) : args);
  return {
    source: 'decision' as const,
    id: decision.decisionId,
    time: decision.time,
    outcome: kindOf(decision),
    changes: changesBetween(kept, now).filter(({ before }) => before),
  };
}
