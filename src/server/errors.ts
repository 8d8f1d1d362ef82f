import type { FastifyReply, FastifyRequest } from 'fastify';
import { reasonsFor } from '../engine/refusal.ts';
import { ProcuraError } from '../util/errors.ts';
import { warn } from '../util/text.ts';
import { ALGORITHMS } from './identity/access.ts';
import { OAuthError } from './identity/error.ts';
import { HttpError, httpStatusOf, outcomeMembers, sendProblem } from './problem.ts';
import type { Site } from './site.ts';

const UNCHECKED = 'The request could not be checked. This is a fault and not a denial: try again later.';

/** Turns whatever a route throws into its answer. No answer has a detail that is meant for operators alone. */
export function sendError(site: Site, error: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  if (error instanceof OAuthError) return sendOAuthError(site, error, request, reply);
  if (error instanceof HttpError) return sendProblem(reply, error.statusCode, error.message, error.members);
  if (error instanceof ProcuraError && httpStatusOf(error) === 503) {
    const { message, reasonCodes } = error;
    warn(`not recorded: a request to ${request.routeOptions.url} was refused: ${message} (${reasonCodes.join(', ')})`);
    const members = { ...outcomeMembers('unavailable'), reasonCodes: site.config.explain ? reasonCodes : undefined };
    return sendProblem(reply, 503, UNCHECKED, members);
  }
  const { statusCode = 500 } = error as { statusCode?: number };
  if (statusCode === 413) return sendProblem(reply, 413, 'The request is too large.');
  if (statusCode >= 400 && statusCode < 500) return sendProblem(reply, statusCode, 'The request is malformed.');
  reasonsFor(error);
  return sendProblem(reply, 500, 'Procura failed unexpectedly.');
}

function sendOAuthError(
  site: Site,
  { error, message, status, parameters }: OAuthError,
  request: FastifyRequest,
  reply: FastifyReply,
): FastifyReply {
  // RFC 6749 has its own form for the errors of its endpoints, and allows fewer characters in them.
  const description = message.replaceAll('"', "'").replace(/[^ -[\]-~]/g, '?');
  const isEndpoint = request.routeOptions.url?.startsWith('/oauth/');
  const { authorization } = request.headers;
  // There, only a request that tried the Authorization header is challenged, and in the scheme that it tried.
  if (isEndpoint && /^basic /i.test(authorization ?? '')) reply.header('www-authenticate', 'Basic realm="procura"');
  else if ((status === 401 || status === 403) && (!isEndpoint || authorization !== undefined)) {
    const resource = /^(\/t\/[\w.:-]+)?\/(mcp|api)\/[\w.-]+/.exec(request.url)?.[0] ?? '';
    const common = {
      resource_metadata: `${site.address.originOf(request)}/.well-known/oauth-protected-resource${resource}`,
    };
    const problem = error ? { error, error_description: description, ...parameters } : {};
    const isDpop = /^dpop /i.test(authorization ?? '');
    const dpop = challenge('DPoP', { ...(isDpop && problem), algs: ALGORITHMS.join(' '), ...common });
    reply.header('www-authenticate', isDpop ? dpop : `${challenge('Bearer', { ...problem, ...common })}, ${dpop}`);
  }
  if (isEndpoint) return reply.code(status).send({ error: error || 'invalid_client', error_description: description });
  return sendProblem(reply, status, message, { error: error || undefined });
}

const challenge = (scheme: string, parameters: Record<string, string | undefined>): string =>
  `${scheme} ${Object.entries(parameters)
    .flatMap(([name, value]) => (value === undefined ? [] : [`${name}="${value}"`]))
    .join(', ')}`;
