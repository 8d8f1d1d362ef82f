import { once } from 'node:events';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Service } from '../deployment/config/config.ts';
import type { CallOptions, Send } from '../engine/call.ts';
import { enforceOrRepeat, type Repeatable } from '../engine/entries/retries.ts';
import { waitForApproval } from '../engine/entries/wait.ts';
import { replyIn } from '../engine/outcome.ts';
import { type Answer, answerKeeper, type Body, chunksOf, INVITES_RETRY } from '../gateways/http/answer.ts';
import { callOf, type RoutedRequest } from '../gateways/http/arguments.ts';
import { Forwarder, type Relay } from '../gateways/http/forward.ts';
import { type Asked, throughGateway } from '../gateways/http/links.ts';
import { cutWhenUnread } from '../gateways/message.ts';
import { MAX_TIMER_MS, MINUTE_MS } from '../util/time.ts';
import { bodyOf } from './bodies.ts';
import { authenticated, serviceIn, whenGone, whenOver } from './connection.ts';
import type { Caller } from './identity/authenticator.ts';
import { apiOf, hasToken } from './identity/sdk-key.ts';
import { requireAssurance } from './identity/step-up.ts';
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
    const service = prefix ? serviceIn(request) : (apiOf(caller) as string);
    const target = request.url.slice(prefix.length);
    const incoming = { service, method, target, headers, body: bytes, fault: unread?.fault };
    const { routed, ...read } = await callOf(engine, chain, incoming);
    requireAssurance(caller, read.tool);
    const claims = {
      nonce: headers['idempotency-key'] as string | undefined,
      purpose: headers['procura-purpose'] as string | undefined,
      hints: hintsIn(headers['procura-hints']),
      signal: whenGone(reply),
      ...options,
    };
    const responder = new Responder(reply, config.limits.replyBytes, {
      service: config.services.get(service) as Service,
      tool: routed?.tool as RoutedRequest['tool'],
      gateway: site.address.originOf(request) + prefix,
      path: target.replace(/\?.*/s, ''),
    });
    const parties = { principal: chain.leaf.statement.principal.id, actor: options.actor, grant: options.grant };
    const share = site.bodies.memoryOf(config.tenant, 'replies').share();
    const forwarded = { config, routed: routed as RoutedRequest, headers, parties, share, relay: responder.relay };
    // The request stays open for a late reply, and keeps its body for as long.
    const send: Send<Answer> = (args, dispatch) =>
      site.bodies.during(request, forwarder.send(forwarded, args, dispatch));
    const attempt = () =>
      enforceOrRepeat(engine, chain, { options: claims, authentication, ...read }, send, answerKeeper);
    let outcome = await attempt();
    const waitLimit = site.waitLimitOf(caller, request, reply);
    if (outcome.status === 'approval_required' && waitLimit)
      outcome = await waitForApproval(engine, outcome, waitLimit, attempt);
    whenOver(reply, () => share.set(0));
    responder.respond(outcome);
    return reply;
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

/** Answers one request, with the API's reply or with a problem. */
class Responder {
  readonly #reply: FastifyReply;
  readonly #maxBytes: number;
  readonly #asked: Asked;
  #hasRelayedAll = false;

  constructor(reply: FastifyReply, maxBytes: number, asked: Asked) {
    this.#reply = reply;
    this.#maxBytes = maxBytes;
    this.#asked = asked;
  }

  /** The response stays open until its call is settled, so that the caller's next call finds the books as they are. */
  readonly relay: Relay = async (answer, decisionId, watch) => {
    const { status, headers } = throughGateway(answer, this.#asked);
    this.#begin(status, { ...headers, 'procura-decision-id': decisionId });
    this.#hasRelayedAll = await this.#pour(answer.body as Body, watch);
    return this.#hasRelayedAll;
  };

  respond(outcome: Repeatable<Answer>): void {
    const reply = this.#reply;
    const { status, decisionId, message, isRepeated } = outcome;
    if (reply.raw.headersSent) return void this.#end(this.#hasRelayedAll);
    reply.raw.setHeader('procura-decision-id', decisionId).setHeader('procura-outcome', status);
    if (isRepeated) reply.raw.setHeader('idempotent-replayed', 'true');
    const given = replyIn(outcome) as Answer | undefined;
    if (!given) return void sendOutcome(reply, outcome);
    const { body, ...answer } = throughGateway(given, this.#asked);
    if (!body) {
      const detail = `${message} The service's reply, with status ${answer.status}, was too large or broke off.`;
      return void sendProblem(reply, 502, detail, { ...outcomeMembers(status), decisionId });
    }
    const isHeld = status === 'outcome_unknown';
    const calm = () => Object.fromEntries(Object.entries(answer.headers).filter(([name]) => !INVITES_RETRY.test(name)));
    const headers = isHeld || isRepeated ? { ...calm(), ...retryAdvice(false) } : answer.headers;
    const response = this.#begin(answer.status, isHeld ? { ...headers, 'procura-message': message } : headers);
    if (body.chunks.length <= 1 && !body.rest) response.end(body.chunks[0]);
    else void this.#pour(body).then((isWhole) => this.#end(isWhole));
  }

  /** Fastify would add a content type, and refuses some statuses. */
  #begin(status: number, headers: Answer['headers']) {
    return this.#reply.hijack().raw.writeHead(status, headers);
  }

  /** False if it broke off. */
  async #pour(body: Body, watch?: (chunk: Buffer) => void): Promise<boolean> {
    const { raw } = this.#reply;
    const signal = whenGone(this.#reply);
    raw.flushHeaders();
    cutWhenUnread(raw, Math.min(Math.max(MINUTE_MS, this.#asked.tool.timeoutMs), MAX_TIMER_MS));
    whenOver(this.#reply, () => body.rest?.destroy());
    try {
      for await (const chunk of chunksOf(body, this.#maxBytes)) {
        watch?.(chunk);
        if (!raw.write(chunk)) await once(raw, 'drain', { signal });
      }
      return true;
    } catch {
      return false;
    }
  }

  /** Once the head has left, only a broken connection can say that the body is not whole. */
  #end(isWhole: boolean): void {
    if (isWhole) this.#reply.raw.end();
    else this.#reply.raw.destroy();
  }
}

/** Step 2 refuses what is not an object of hints, and so a header that is not JSON. */
function hintsIn(header: string | string[] | undefined): CallOptions['hints'] {
  try {
    return header === undefined ? undefined : JSON.parse(String(header));
  } catch {
    return header as never;
  }
}
