/** The routes by which an agent asks about its own grant. */
import type { FastifyReply } from 'fastify';
import * as z from 'zod';
import { type OwnGrant, ownGrant } from '../../engine/own-grant.ts';
import { ProcuraError } from '../../util/errors.ts';
import { durationMs, strict } from '../../util/fields.ts';
import { SECOND_MS } from '../../util/time.ts';
import { type Caller, recordIfEnded } from '../identity/authenticator.ts';
import { HttpError, httpStatusOf } from '../problem.ts';
import type { Site } from '../site.ts';
import { agent, type Gate, route } from './route.ts';
import { allowance, approvalAnswer, reach } from './schemas.ts';

/** Just under the minute after which most clients and proxies give up. */
export const LONGEST_WAIT_MS = 50 * SECOND_MS;

/** The caller's own grant, for as long as its request and its token last. */
export function ownGrantOf({ who, site, reply }: { who: Caller; site: Site; reply: FastifyReply }): OwnGrant {
  const limit = site.limitOf(LONGEST_WAIT_MS, who, reply.request, reply);
  return ownGrant(who.engine, who.options, limit);
}

/** A refusal of `OwnGrant` is worded for the agent. A fault of the store is not. */
export const isForAgent = (error: unknown): error is ProcuraError =>
  error instanceof ProcuraError && httpStatusOf(error) !== 503;

function tell(error: unknown): never {
  throw isForAgent(error)
    ? new HttpError(httpStatusOf(error), error.message, { reasonCodes: error.reasonCodes })
    : error;
}

const holder: Gate<Caller> = {
  ...agent,
  async authenticate(...given) {
    const caller = await agent.authenticate(...given);
    await recordIfEnded(caller);
    return caller;
  },
};

export const OWN = [
  route('GET /v1/own/budget', {
    summary: "Show what the token's grant can still spend, and when it refills.",
    gate: holder,
    response: allowance,
    handle: (asked) => ownGrantOf(asked).budget().catch(tell),
  }),
  route('GET /v1/own/approvals/{id}', {
    summary: 'Show, or wait for, the answer to a request of that grant.',
    gate: holder,
    query: strict({ wait: durationMs.optional().describe('Such as 30s. After 50s it answers, whatever was asked.') }),
    response: approvalAnswer,
    handle: (asked) =>
      ownGrantOf(asked)
        .waitForApproval(asked.id, { timeoutMs: asked.query.wait ?? 0 })
        .catch(tell),
  }),
  route('POST /v1/own/grants/{id}/revoke', {
    summary: 'Revoke a grant that was delegated from it.',
    gate: holder,
    body: strict({ reason: z.string().optional() }),
    response: reach,
    handle: (asked) => ownGrantOf(asked).revoke(asked.id, asked.body).catch(tell),
  }),
];
