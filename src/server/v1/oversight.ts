/** The routes by which people oversee agents: approvals, holds, evidence, explanations and inspections. */

import * as z from 'zod';
import { LEVELS } from '../../core/grants/statement.ts';
import { findTool } from '../../deployment/config/config.ts';
import { Approvals } from '../../engine/admin/approvals.ts';
import { Evidence } from '../../engine/admin/evidence.ts';
import { Holds } from '../../engine/admin/holds.ts';
import type { CallOptions } from '../../engine/call.ts';
import { explain } from '../../engine/explain.ts';
import { inspectFor } from '../../engine/inspection/inspect.ts';
import { name, oneOf, strict } from '../../util/fields.ts';
import { OAuthError } from '../identity/error.ts';
import { sendProblem } from '../problem.ts';
import { ANSWERS } from './answers.ts';
import { callFields } from './enforcement.ts';
import { by } from './grants.ts';
import { LOGS } from './logs.ts';
import { operator, overseer, route } from './route.ts';
import { approval, disclosure, explanation, hold } from './schemas.ts';

const holdRoute = (verb: 'commit' | 'release', summary: string, more = {}) =>
  route(`POST /v1/holds/{id}/${verb}`, {
    summary,
    gate: operator('operator'),
    body: strict({ reason: z.string(), ...more }),
    response: hold,
    handle: ({ who, id, body }) => new Holds(who.engine.tenant)[verb](id, by(who, body)),
  });

export const OVERSIGHT = [
  route('GET /v1/approvals', {
    summary: 'List the pending approvals, with secret arguments redacted.',
    gate: operator('approver', 'operator', 'auditor'),
    response: z.array(approval),
    handle: ({ who }) => new Approvals(who.engine.tenant).list(),
  }),
  ...ANSWERS,
  route('GET /v1/holds', {
    summary: 'List the calls whose outcome is unknown.',
    gate: overseer,
    response: z.array(hold),
    handle: ({ who }) => new Holds(who.engine.tenant).list(),
  }),
  holdRoute('commit', 'Say that a held call took effect.', {
    except: z.array(z.int()).optional().describe('The items of a batch that had no effect, from 1.'),
  }),
  holdRoute('release', 'Say that a held call had no effect.'),
  ...LOGS,
  route('GET /v1/evidence/receipts/{id}', {
    summary: 'Prove one decision. `procura evidence verify` checks the answer offline.',
    gate: overseer,
    response: z.object({ receipt: z.array(z.string()) }),
    handle: ({ who, id }) => new Evidence(who.engine.tenant).receipt(id),
  }),
  route('POST /v1/explain', {
    summary: 'Show what would happen to a call, and why. Nothing is reserved.',
    gate: overseer,
    body: strict({ ...callFields, grant: z.string(), actor: z.string().optional(), context: z.string().optional() }),
    response: explanation,
    handle: ({ who: { engine }, body: { tool: action, args, ...options } }) =>
      explain(engine, { action, tool: findTool(engine.config, action), args, options: options as CallOptions }),
  }),
  route('POST /v1/inspect', {
    summary: "Ask for a signed disclosure about an agent at the verifier's own service.",
    gate: { ...operator('verifier'), seesDetail: false },
    body: strict({
      grant: name,
      level: oneOf(LEVELS),
      service: z.string().optional().describe("If given, it must be the credential's."),
      context: name.optional(),
      purpose: name.optional(),
    }),
    response: disclosure,
    async handle({ who, body: { grant, ...asked }, reply }) {
      const answer = await inspectFor(who.engine.tenant, who.operator, grant, asked);
      if (!answer) throw new OAuthError('insufficient_scope', 'a verifier may ask only about its own service', 403);
      if (answer.status === 'disclosed') return answer.disclosure;
      const { status, message, ...members } = answer;
      return sendProblem(reply, status === 'denied' ? 403 : 503, message, members);
    },
  }),
];
