import * as z from 'zod';
import { findTool } from '../../deployment/config/config.ts';
import type { Call, CallOptions } from '../../engine/call.ts';
import { ask, evaluate } from '../../engine/entries/questions.ts';
import { dispatchRemotely, reserveRemotely, settleRemotely } from '../../engine/entries/remote.ts';
import { type Excerpt, outerMembers } from '../../gateways/message.ts';
import { REASON_CODES } from '../../util/errors.ts';
import { strict } from '../../util/fields.ts';
import type { Caller } from '../identity/authenticator.ts';
import { invalidToken } from '../identity/error.ts';
import { requireAssurance } from '../identity/step-up.ts';
import { sendOutcome } from '../problem.ts';
import { agent, reserver, route } from './route.ts';
import { evaluation, reserved, statusOf } from './schemas.ts';

const MAX_REPORT_BYTES = 16 * 1024;

const fromToken = z.string().optional().describe("If given, it must be the token's.");

export const callFields = {
  tool: z.string().max(1024).describe('service/tool'),
  args: z.unknown().optional(),
  nonce: z.string().optional(),
  purpose: z.string().optional(),
  hints: z.unknown().optional(),
  grant: fromToken,
  actor: fromToken,
  context: fromToken,
};

const callBody = strict({
  ...callFields,
  obligations: z.array(z.string()).max(1000).default([]).describe('Those that the caller can meet.'),
});

/** The tool, if it is named ahead of the arguments or after them. */
const fromExcerpt = (excerpt: Excerpt) => ({
  tool: /"tool"\s*:\s*"([ !#-[\]-~]{1,1024})"/.exec(outerMembers(excerpt))?.[1] ?? '',
});

function callOf({ engine, access, options, authentication }: Caller, body: z.output<typeof callBody>, fault: unknown) {
  const { tool: action, args, obligations, nonce, purpose, hints } = body;
  const isUnnamed = fault !== undefined && action === '';
  if (!isUnnamed && !access.services.includes(action.split('/')[0] ?? ''))
    throw invalidToken('the token is for another audience');
  const differing = (['grant', 'actor', 'context'] as const).find(
    (claim) => (body[claim] ?? options[claim]) !== options[claim],
  );
  if (differing) throw invalidToken(`the token is for another ${differing}`);
  return {
    action,
    tool: findTool(engine.config, action),
    args,
    fault,
    options: { ...options, nonce, purpose, hints: hints as CallOptions['hints'] },
    authentication,
    remote: { obligations },
  } satisfies Call;
}

/** For enforcement points in other processes. */
export const ENFORCEMENT = [
  route('POST /v1/decide', {
    summary: 'Ask whether a call would be allowed now. Nothing is reserved.',
    gate: agent,
    body: callBody.extend({ ask: z.boolean().optional().describe('Also requests an approval that the call lacks.') }),
    response: evaluation,
    fromExcerpt,
    async handle({ who, body, fault }) {
      const call = callOf(who, body, fault);
      const evaluated = await evaluate(who.engine, call);
      if (!body.ask || evaluated.effect !== 'approval_required') return evaluated;
      return { ...evaluated, ...(await ask(who.engine, call)).pending };
    },
  }),
  route('POST /v1/reserve', {
    summary: 'Decide a call, and reserve its budget, nonce, business key and approval.',
    gate: agent,
    body: callBody,
    response: reserved,
    fromExcerpt,
    async handle({ who, body, fault, reply }) {
      const call = callOf(who, body, fault);
      requireAssurance(who, call.tool);
      const result = await reserveRemotely(who.engine, call);
      return result.status === 'reserved' ? result : sendOutcome(reply, result);
    },
  }),
  route('POST /v1/dispatch', {
    summary: 'Mark a reserved call dispatched. Send it only if this succeeds, which it does once.',
    gate: reserver,
    maxBodyBytes: MAX_REPORT_BYTES,
    body: strict({ inputDigest: z.string().describe('Computed from what is about to be sent.') }),
    response: statusOf('dispatched'),
    async handle({ who, body, reply }) {
      const refusal = await dispatchRemotely(who.engine, who.handle, body.inputDigest);
      return refusal ? sendOutcome(reply, refusal) : { status: 'dispatched' };
    },
  }),
  route('POST /v1/settle', {
    summary: 'Report how a call ended. It is safe to repeat, and a late report settles a hold.',
    gate: reserver,
    maxBodyBytes: MAX_REPORT_BYTES,
    body: strict({
      ended: z.enum(['succeeded', 'error_reply', 'never_left', 'timeout', 'cancelled', 'lost']),
      code: z
        .union([z.int(), z.string().max(256)])
        .optional()
        .describe('Of a reply, such as its HTTP status.'),
      reply: z
        .unknown()
        .optional()
        .describe("What the tool said: at least what its declaration's outcome and uses read."),
      reason: z.enum(REASON_CODES).optional().describe('Why the call never left.'),
    }),
    response: statusOf('settled'),
    async handle({ who, body }) {
      await settleRemotely(who.engine, who.handle, body);
      return { status: 'settled' };
    },
  }),
];
