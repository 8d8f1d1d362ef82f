import { pipeline } from 'node:stream/promises';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { type Outcome, replyIn } from '../engine/outcome.ts';
import { enforce } from '../engine/pipeline.ts';
import { waitForApproval } from '../engine/wait.ts';
import { type Answer, chunksOf, cutWhenUnread } from '../gateways/http/answer.ts';
import { callOf, type RoutedRequest } from '../gateways/http/arguments.ts';
import { Forwarder } from '../gateways/http/forward.ts';
import { bodyOf } from './bodies.ts';
import { authenticated, serviceIn, whenGone, whenOver } from './connection.ts';
import type { Caller } from './identity/authenticator.ts';
import { apiOf, hasToken } from './identity/sdk-key.ts';
import { noSuchRoute, outcomeMembers, retryAdvice, sendOutcome, sendProblem } from './problem.ts';
import type { Site } from './site.ts';

/** The gateway for plain HTTP APIs. Every authenticated request goes to `enforce`, declared or not. */
export function addApi(app: FastifyInstance, site: Site): void {
  const forwarder = new Forwarder(site.signers.token);
  site.onClose.push(async () => forwarder.close());

  async function handle(caller: Caller, request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const { engine, chain, options, authentication } = caller;
    const { config } = engine;
    const { method, headers } = request;
    const { bytes, unread } = bodyOf(request);
    const [prefix = ''] = (isNamed(request) && /^\/[^/]*\/[^/?]*/.exec(request.url)) || [];
    const { routed, ...call } = await callOf(engine, chain, {
      service: prefix ? serviceIn(request) : (apiOf(caller) as string),
      method,
      target: request.url.slice(prefix.length),
      headers,
      body: bytes,
      fault: unread?.fault,
    });
    const claims = {
      nonce: headers['idempotency-key'] as string | undefined,
      purpose: headers['procura-purpose'] as string | undefined,
      signal: whenGone(reply),
      ...options,
    };
    const parties = { principal: chain.leaf.statement.principal.id, actor: options.actor, grant: options.grant };
    const share = site.bodies.memoryOf(config.tenant, 'replies').share();
    const forwarded = { config, routed: routed as RoutedRequest, headers, parties, share };
    const attempt = () =>
      enforce(engine, { options: claims, authentication, ...call }, (args, dispatch) =>
        // The request stays open for a late reply, and keeps its body for as long.
        site.bodies.during(request, forwarder.send(forwarded, args, dispatch)),
      );
    let outcome = await attempt();
    const waitLimit = site.waitLimitOf(caller, request, reply);
    if (outcome.status === 'approval_required' && waitLimit)
      outcome = await waitForApproval(engine, outcome, waitLimit, attempt);
    whenOver(reply, () => share.set(0));
    return respond(reply, outcome, config.limits.requestBytes);
  }

  async function authenticate(request: FastifyRequest, reply: FastifyReply): Promise<Caller> {
    if (isNamed(request)) return site.agent(request, reply, serviceIn(request));
    const caller = hasToken(request) ? await site.agent(request, reply, undefined) : undefined;
    if (!caller || apiOf(caller) === undefined) throw noSuchRoute();
    return caller;
  }

  const route = authenticated(authenticate, (caller, request, reply) =>
    site.bodies.during(request, handle(caller, request, reply)),
  );
  // Some SDKs take a host and no path. Their token names the service, at any path that is not Procura's own.
  for (const path of ['/api/:service', '/api/:service/*', '/*'])
    app.all(path, { ...route, config: { takesCalls: true, facesSdks: true } });
}

const isNamed = (request: FastifyRequest): boolean => request.routeOptions.url !== '/*';

/** What tells a client to send a request again. */
const INVITES_RETRY = /^(retry-after(-ms)?|.*should-retry)$/;

function respond(reply: FastifyReply, outcome: Outcome<Answer>, maxBytes: number): FastifyReply {
  const { status, decisionId, message } = outcome;
  reply.raw.setHeader('procura-decision-id', decisionId).setHeader('procura-outcome', status);
  const answer = replyIn(outcome) as Answer | undefined;
  if (!answer) return sendOutcome(reply, outcome);
  const { body } = answer;
  if (!body) {
    const detail = `${message} The service's reply, with status ${answer.status}, was too large or broke off.`;
    return sendProblem(reply, 502, detail, { ...outcomeMembers(status), decisionId });
  }
  let headers = Object.entries(answer.headers);
  if (status === 'outcome_unknown')
    headers = [
      ...headers.filter(([name]) => !INVITES_RETRY.test(name)),
      ...Object.entries(retryAdvice(false)),
      ['procura-message', message],
    ];
  // Fastify would add a content type, and refuses some statuses.
  const response = reply.hijack().raw.writeHead(answer.status, Object.fromEntries(headers));
  if (body.chunks.length <= 1 && !body.rest) response.end(body.chunks[0]);
  else {
    cutWhenUnread(response);
    whenOver(reply, () => body.rest?.destroy());
    // The call is settled. All that is left of a failure is a connection that breaks.
    pipeline(chunksOf(body, maxBytes), response).catch(() => {});
  }
  return reply;
}
