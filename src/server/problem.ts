import { STATUS_CODES } from 'node:http';
import type { FastifyReply } from 'fastify';
import type { Outcome } from '../engine/outcome.ts';
import { type ProcuraError, type ReasonCode, type Status, statusOf } from '../util/errors.ts';
import { stringify } from '../util/json.ts';

/** An HTTP error whose message is safe for the caller. */
export class HttpError extends Error {
  readonly statusCode: number;
  readonly members: object;

  constructor(statusCode: number, detail: string, members: object = {}) {
    super(detail);
    this.statusCode = statusCode;
    this.members = members;
  }
}

/** The members by which a problem names a call's outcome. */
export const outcomeMembers = (outcome: Status) => ({ type: `urn:procura:outcome:${outcome}`, outcome });

/** Sheds a request before any decision. Its code says nothing about a grant or a rule, so every caller is told it. */
export const overloaded = (detail: string): HttpError =>
  new HttpError(503, detail, {
    ...outcomeMembers('unavailable'),
    reasonCodes: ['SERVER_OVERLOADED'] satisfies ReasonCode[],
  });

export const shuttingDown = () => new HttpError(503, 'This server is shutting down. Nothing ran.');

export const noSuchRoute = () => new HttpError(404, 'There is no such route.');

/** The headers by which the SDKs of Stripe, OpenAI and Anthropic are told whether to send a request again. */
export const retryAdvice = (retries: boolean) => ({
  'stripe-should-retry': String(retries),
  'x-should-retry': String(retries),
});

/** Answers with RFC 9457 problem details. */
export function sendProblem(reply: FastifyReply, status: number, detail: string, members: object = {}): FastifyReply {
  const mayPass = status === 429 || status === 503;
  if (mayPass) reply.header('retry-after', '1');
  const problem = { type: 'about:blank', title: STATUS_CODES[status], status, detail, ...members };
  const { routeOptions, headers } = reply.request;
  reply.code(status).type('application/problem+json');
  if (!routeOptions.config?.facesSdks) return reply.send(stringify(problem));
  // Octokit, which asks for a vendor's type, parses only plain JSON.
  if (headers.accept?.includes('application/vnd.')) reply.type('application/json');
  return reply.headers(retryAdvice(mayPass)).send(stringify({ ...problem, ...sdkMembers(status, detail, members) }));
}

/** Each SDK looks for the message in its own place. Stripe's takes any body without an `error` for a success. */
function sdkMembers(status: number, message: string, members: { outcome?: Status; error?: string | undefined }) {
  const code = members.outcome ?? members.error ?? `http_${status}`;
  return { message, errorCode: code, error: { ...members, error: undefined, type: 'procura_error', code, message } };
}

const HTTP_STATUS: Record<Status, number> = {
  done: 200,
  failed: 502,
  denied: 403,
  approval_required: 403,
  invalid: 400,
  duplicate: 409,
  unavailable: 503,
  outcome_unknown: 504,
};

/** Tells an agent that its call was stopped or lost. */
export function sendOutcome(reply: FastifyReply, outcome: Outcome): FastifyReply {
  const { status, message, decisionId, approvalId, approvalUrl, reasonCodes } = outcome;
  const members = { ...outcomeMembers(status), decisionId, approvalId, approvalUrl, reasonCodes };
  return sendProblem(reply, HTTP_STATUS[status], message, members);
}

/** The HTTP status of a refused administrative change. */
export function httpStatusOf({ reasonCodes }: ProcuraError): number {
  const code = reasonCodes[0] as ReasonCode;
  if (code.endsWith('_NOT_FOUND')) return 404;
  if (code.startsWith('POSITION_')) return 410;
  return ['GRANT_ID_TAKEN', 'TENANT_EXISTS', 'APPROVAL_NOT_PENDING'].includes(code) ? 409 : HTTP_STATUS[statusOf(code)];
}
