/** Asks a service's outside decision point, by OpenID AuthZEN 1.0. Its answer can add an objection, and nothing else. */

import pLimit from 'p-limit';
import type { Service } from '../../deployment/config/config.ts';
import { expand, expandValues } from '../../util/env.ts';
import type { Reason } from '../../util/errors.ts';
import { type JsonObject, stringify, valueAt, withValueAt } from '../../util/json.ts';
import { toAmount } from '../../util/money.ts';
import { webFetch } from '../../util/network.ts';
import { BadAnswer, jsonOf, whyNoAnswer } from '../../util/response.ts';
import { MAX_TIMER_MS } from '../../util/time.ts';
import type { CallContext } from '../context.ts';
import { withoutSecrets } from '../proposal.ts';
import { cancelled } from '../send.ts';

type DecisionPoint = NonNullable<Service['decision_point']>;

export const EVALUATION_PATH = '/access/v1/evaluation';
/** The type of a resource whose id is a URI that Procura derived from the arguments. */
export const DERIVED_RESOURCE = 'procura_resource';

const MAX_PARALLEL = 8;
const MAX_REPLY_KIB = 64;

const unavailable = (why: string): Reason => ({
  code: 'DECISION_POINT_UNAVAILABLE',
  detail: `the decision point gave no decision: ${why}`,
});

/** Empty only if it permitted every resource of every item. All share one deadline, and the first objection ends the rest. */
export async function consult(point: DecisionPoint, ctx: CallContext): Promise<Reason[]> {
  const { signal } = ctx.call.options;
  if (signal?.aborted) return [cancelled];
  const controller = new AbortController();
  const objections: Reason[] = [];
  const object = (reason: Reason) => {
    objections[0] ??= reason;
    controller.abort();
  };
  const cancel = () => object(cancelled);
  const overdue = unavailable(`no answer came within ${point.timeout} ms`);
  const timer = setTimeout(object, Math.min(point.timeout, MAX_TIMER_MS), overdue);
  signal?.addEventListener('abort', cancel);

  await pLimit(MAX_PARALLEL).map(questionsOf(ctx), async (question) => {
    try {
      if (objections.length > 0 || (await permits(point, question, ctx.decisionId, controller.signal))) return;
      object({ code: 'DECISION_POINT_DENIED', detail: `the decision point denies ${question.resource.id}` });
    } catch (error) {
      object(unavailable(whyNoAnswer(error)));
    }
  });
  clearTimeout(timer);
  signal?.removeEventListener('abort', cancel);
  return objections;
}

/** One for each resource of each item. An item is shown as the call that would have it alone. */
function* questionsOf(ctx: CallContext) {
  const { input, request, chain, purpose } = ctx;
  const { tool, items, verbs } = request;
  const { principal, agent, authority } = input;
  const args = withoutSecrets(ctx) as JsonObject;
  const subject = {
    type: chain.leaf.statement.actor.type,
    id: agent.id,
    properties: { principal: principal.id, version: agent.version },
  };
  const context = {
    time: input.context.now,
    tenant: principal.tenantId,
    grant: authority.grantId,
    purpose,
    verbs,
    risk_class: input.context.riskClass,
    items: items.length,
    totals: request.money.map(toAmount),
  };
  for (const [index, { resources }] of items.entries()) {
    const properties = tool.each ? withOneItem(args, tool.each, index) : args;
    for (const id of new Set(resources.map(({ uri }) => uri))) {
      yield { subject, action: { name: tool.action, properties }, resource: { type: DERIVED_RESOURCE, id }, context };
    }
  }
}

function withOneItem(args: JsonObject, each: readonly string[], index: number): JsonObject {
  const item = valueAt(args, [...each, String(index)]);
  // If the whole list is secret, there is no item to show.
  return item === undefined ? args : withValueAt(args, each, [item]);
}

async function permits(point: DecisionPoint, question: object, id: string, signal: AbortSignal): Promise<boolean> {
  const url = new URL(expand(point.url));
  if (url.pathname === '/') url.pathname = EVALUATION_PATH;
  const headers = new Headers(expandValues(point.headers));
  headers.set('content-type', 'application/json');
  headers.set('accept', 'application/json');
  headers.set('x-request-id', id);
  const response = await webFetch(url, {
    method: 'POST',
    headers,
    body: stringify(question),
    redirect: 'manual',
    signal,
  });
  const decision = valueAt(await jsonOf(response, MAX_REPLY_KIB), ['decision']);
  if (typeof decision !== 'boolean') throw new BadAnswer('its answer has no "decision" that is true or false');
  return decision;
}
