import * as z from 'zod';
import { Releases } from '../../analysis/releases.ts';
import { versionsOf } from '../../analysis/versions.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { changeOf } from '../../engine/admin/operator.ts';
import type { Role } from '../../ledger/rows/identity.ts';
import { refusal } from '../../util/errors.ts';
import { strict } from '../../util/fields.ts';
import type { PersonCaller } from '../identity/people.ts';
import { withRole } from '../site.ts';
import { type Asked, type Gate, person, type RouteName, route, viewerOf } from '../v1/route.ts';
import { anyObject } from '../v1/schemas.ts';
import { activity, activityQuery, chart, chartQuery, inspections, inspectionsQuery } from '../views/activity.ts';
import { approvalDetail, inbox } from '../views/approvals.ts';
import { decisionDetail } from '../views/decision.ts';
import { ruleDraft } from '../views/draft.ts';
import { findingsOf } from '../views/findings.ts';
import { declaredTools, draftPreview, grantDetail, revokeGrant, templateList } from '../views/grants.ts';
import { holdCount, holdPage, holdsQuery } from '../views/holds.ts';
import { outlookView } from '../views/outlook.ts';
import { paymentPage, paymentsQuery, paymentTotals } from '../views/payments.ts';
import { policyView } from '../views/policy.ts';
import { reachPreview, renewalPreview, renewalQuery } from '../views/reach.ts';
import { rulesPage, rulesQuery } from '../views/rules.ts';
import { runList, runsQuery } from '../views/runs.ts';
import { standingList } from '../views/standing.ts';
import { blockPage, blocksQuery, halt } from '../views/stops.ts';
import { timeline, timelineQuery } from '../views/timeline.ts';
import { treePage, treeQuery } from '../views/tree.ts';
import { trialBody, trialForm, trialQuery, trialResult } from '../views/trial.ts';
import type { Viewer } from '../views/viewer.ts';

const personWith = (...roles: Role[]): Gate<PersonCaller> => ({
  ...person,
  authenticate: async (site, request) => withRole(await site.person(request), roles),
});

const operator = personWith('operator');
export const overseer = personWith('operator', 'auditor');

const text = z.string().optional();

/** The routes that show one tenant to one viewer. */
function view<Body, Query>(
  name: RouteName,
  input: { gate: Gate<PersonCaller>; body?: z.ZodType<Body>; query?: z.ZodType<Query> },
  answer: (asked: Asked<PersonCaller, Body, Query> & { tenant: Tenant; viewer: Viewer }) => Promise<unknown>,
) {
  return route(name, {
    ...input,
    handle: (asked) => answer({ ...asked, tenant: asked.who.engine.tenant, viewer: viewerOf(asked.who) }),
  });
}

export const DATA = [
  /** Pending ones, oldest first: all for a viewer with a role, and otherwise those that name the viewer as approver. */
  view('GET /console/api/approvals', { gate: person }, ({ tenant, viewer }) => inbox(tenant, viewer)),
  /** A closed one can be read for 30 days. Answers go to `POST /v1/approvals/{id}/approve` and `/reject`. */
  view('GET /console/api/approvals/{id}', { gate: person }, async ({ tenant, viewer, id }) =>
    approvalDetail(tenant, viewer, id),
  ),
  /** What would become of its call now. Null once it is closed. */
  view('GET /console/api/approvals/{id}/outlook', { gate: person }, ({ who, viewer, id }) =>
    outlookView(who.engine, viewer, id),
  ),
  view('GET /console/api/standing-approvals', { gate: person }, ({ tenant, viewer }) => standingList(tenant, viewer)),

  view('GET /console/api/grants', { gate: person, query: treeQuery }, ({ tenant, viewer, query }) =>
    treePage(tenant, viewer, query),
  ),
  view('GET /console/api/grants/{id}', { gate: person }, ({ tenant, viewer, id }) => grantDetail(tenant, viewer, id)),
  /** What suspending or revoking it would reach. */
  view('GET /console/api/grants/{id}/reach', { gate: person }, ({ tenant, viewer, id }) =>
    reachPreview(tenant, viewer, id),
  ),
  view(
    'GET /console/api/grants/{id}/renewal',
    { gate: operator, query: renewalQuery },
    ({ tenant, viewer, id, query }) => renewalPreview(tenant, viewer, id, query),
  ),
  view('GET /console/api/templates', { gate: person }, async ({ tenant, viewer }) => templateList(tenant, viewer)),
  view('GET /console/api/blocks', { gate: overseer, query: blocksQuery }, ({ tenant, query }) =>
    blockPage(tenant, query.after),
  ),
  view('GET /console/api/halt', { gate: person }, ({ tenant, viewer }) => halt(tenant, viewer)),
  /** Every other change goes to `/v1/grants`. */
  view(
    'POST /console/api/grants/{id}/revoke',
    { gate: person, body: strict({ reason: text }) },
    ({ tenant, viewer, id, body }) => revokeGrant(tenant, viewer, id, body.reason),
  ),
  /** Nothing is stored, and a draft that would be refused still answers 200. */
  view(
    'POST /console/api/drafts',
    { gate: operator, body: strict({ statement: anyObject, parent: text }) },
    ({ tenant, viewer, body }) => draftPreview(tenant, viewer, body.statement, body.parent),
  ),
  view('GET /console/api/tools', { gate: overseer }, async ({ tenant }) => declaredTools(tenant.config)),
  view('GET /console/api/inspections', { gate: person, query: inspectionsQuery }, async ({ tenant, viewer, query }) =>
    inspections(tenant, viewer, query),
  ),

  view('GET /console/api/activity', { gate: person, query: activityQuery }, async ({ tenant, viewer, query }) =>
    activity(tenant, viewer, query),
  ),
  view('GET /console/api/activity/chart', { gate: person, query: chartQuery }, async ({ tenant, viewer, query }) =>
    chart(tenant, viewer, query),
  ),
  view('GET /console/api/decisions/{id}', { gate: person }, async ({ tenant, viewer, id }) =>
    decisionDetail(tenant, viewer, id),
  ),

  /** Answers go to `POST /v1/holds/{id}/commit` and `/release`. */
  view('GET /console/api/holds', { gate: overseer, query: holdsQuery }, ({ tenant, query }) =>
    holdPage(tenant, query.from),
  ),
  view('GET /console/api/holds/count', { gate: overseer }, ({ tenant }) => holdCount(tenant)),

  /** A reversal goes to `POST /v1/payments/{id}/reverse`. */
  view('GET /console/api/payments', { gate: person, query: paymentsQuery }, ({ tenant, viewer, query }) =>
    paymentPage(tenant, viewer, query),
  ),
  view('GET /console/api/payments/totals', { gate: person, query: paymentsQuery }, ({ tenant, viewer, query }) =>
    paymentTotals(tenant, viewer, query),
  ),

  /** The rule that would have let a call pass unasked. It changes nothing. */
  view('GET /console/api/decisions/{id}/draft', { gate: person }, ({ tenant, viewer, who, id }) =>
    ruleDraft(tenant, viewer, who.engine.policies.source, id),
  ),
  view('GET /console/api/runs', { gate: person, query: runsQuery }, ({ tenant, viewer, query }) =>
    runList(tenant, viewer, query),
  ),
  view('GET /console/api/runs/{id}', { gate: person, query: timelineQuery }, ({ tenant, viewer, id, query }) =>
    timeline(tenant, viewer, id, query),
  ),

  view('GET /console/api/policy', { gate: overseer }, async ({ tenant, who }) =>
    policyView(tenant, who.engine.policies.source),
  ),
  view('GET /console/api/policy/versions', { gate: overseer }, ({ tenant }) => versionsOf(tenant)),
  view('GET /console/api/policy/rules', { gate: overseer, query: rulesQuery }, ({ tenant, who, query }) =>
    rulesPage(tenant, who.engine.policies.source, query),
  ),
  view('GET /console/api/policy/findings', { gate: overseer }, ({ tenant, who }) =>
    findingsOf(tenant, who.engine.policies.source),
  ),
  view('GET /console/api/policy/try', { gate: overseer, query: trialQuery }, ({ tenant, query }) =>
    trialForm(tenant, query),
  ),
  /** Nothing is stored. */
  view('POST /console/api/policy/try', { gate: overseer, body: trialBody }, ({ who, body }) =>
    trialResult(who.engine, body),
  ),
  /** It is refused unless `revision` is still the latest. */
  view(
    'POST /console/api/policy/rollback',
    { gate: operator, body: strict({ revision: z.int(), reason: text }) },
    async ({ tenant, viewer, body }) => {
      if (!tenant.config.bundleKeys)
        throw refusal('RELEASE_NOT_ALLOWED', 'this tenant reads its policy from a file, so it has no releases');
      const change = changeOf({ by: viewer.id, reason: body.reason });
      const { revision } = await new Releases(tenant).rollBack(change, body.revision);
      return { revision };
    },
  ),
];
