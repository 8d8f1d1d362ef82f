/** The rule that would have spared a prompt, and what else it would have let through. */

import { draftFor } from '../../analysis/suggest/draft.ts';
import { type DecisionEntry, resourcesOf } from '../../core/records/record.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { PolicySource } from '../../deployment/policy.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { readRecords } from '../../evidence/log.ts';
import { refusal } from '../../util/errors.ts';
import { briefCommand, firstResources } from './fields.ts';
import { type Decision, findDecision, newest } from './records.ts';
import { ownOnly } from './runs.ts';
import { seesAllApprovals, seesPrincipal, type Viewer } from './viewer.ts';

/** How many of the tool's latest prompts the draft is tried on, and how many of them are named. */
const [MAX_TRIED, MAX_NAMED] = [200, 10];

export type RuleDraft = Awaited<ReturnType<typeof ruleDraft>>;

const subjectOf = ({ items = [] }: DecisionEntry) => ({
  command: briefCommand(items),
  ...firstResources(resourcesOf(items)),
});

export async function ruleDraft(tenant: Tenant, viewer: Viewer, policies: PolicySource, decisionId: string) {
  const record = await findDecision(tenant, { decisionId });
  const isPrompt = record?.effect === 'approval_required';
  if (!record || !(seesPrincipal(viewer, record.principal) || (isPrompt && seesAllApprovals(viewer))))
    throw refusal('DECISION_NOT_FOUND', 'there is no decision of that id');
  if (!isPrompt) return { why: 'it asked nobody' };
  const policy = await policies.current(findTool(tenant.config, record.tool));
  if (!('rulesFor' in policy)) return { why: 'no policy is in force' };

  const query = { ...ownOnly(viewer), types: ['decision'], tool: record.tool, outcome: 'approval' } as const;
  const { rows: others } = await newest(tenant, query, MAX_TRIED, (each) => each as Decision);
  const draft = await draftFor(tenant, policy, record, others);
  if ('why' in draft) return draft;

  const { lifted, ...rest } = draft;
  const refused = new Set<unknown>();
  const ofApproval = lifted.flatMap(({ approvalId }) => approvalId ?? []);
  for await (const no of readRecords(tenant, { types: ['approval.rejected', 'approval.revoked'], ofApproval }))
    refused.add(no.approvalId);
  const all = lifted.map((each) => ({ ...subjectOf(each), wasRefused: refused.has(each.approvalId) }));
  const distinct = new Map(all.map((each) => [JSON.stringify(each), each]));
  distinct.delete(JSON.stringify({ ...subjectOf(record), wasRefused: false }));
  return {
    ...rest,
    needsRelease: tenant.config.bundleKeys !== undefined,
    tried: others.length,
    spared: lifted.length,
    /** Those that differ from this one, with any that a person refused first. */
    others: [...distinct.values()].sort((a, b) => Number(b.wasRefused) - Number(a.wasRefused)).slice(0, MAX_NAMED),
  };
}
