import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Service } from '../../deployment/config/config.ts';
import { argumentMismatch, SESSION_HEADER, standardMismatch, VERSION_HEADER } from '../../gateways/mcp/http/headers.ts';
import { forOneCaller, Instance, type OpenRequest } from '../../gateways/mcp/http/instance.ts';
import { InstancePool } from '../../gateways/mcp/http/pool.ts';
import { ResponseWriter } from '../../gateways/mcp/http/writer.ts';
import { type Batch, type Incoming, NO_BATCHES, OPENS, readIncoming, unreadable } from '../../gateways/mcp/incoming.ts';
import {
  ErrorCode,
  errorText,
  isStateless,
  META,
  type Request,
  readMessage,
  SESSION_VERSIONS,
  STATELESS_VERSION,
  unsupportedVersionText,
} from '../../gateways/mcp/jsonrpc.ts';
import { credentialsOf, hasServer, upstreamOf } from '../../gateways/mcp/upstream/connect.ts';
import { ProcuraError } from '../../util/errors.ts';
import type { JsonObject } from '../../util/json.ts';
import { warn } from '../../util/text.ts';
import { bodyOf } from '../bodies.ts';
import { authenticated, isJson, serviceIn } from '../connection.ts';
import { type Caller, requireUnrevoked } from '../identity/authenticator.ts';
import { PREFIXES } from '../identity/entrance.ts';
import { requireAssurance } from '../identity/step-up.ts';
import { HttpError, overloaded, shuttingDown } from '../problem.ts';
import type { Site } from '../site.ts';
import { Mailboxes } from './mailbox.ts';
import { bringsInput, offerInput } from './rounds.ts';
import { endSession, hasEnded, newSessionId, readSessionId, type SessionId } from './sessions.ts';

/** How long calls may take to be answered after their client has ended its session. */
const FAREWELL_MS = 5000;

/** Methods that change or read the state of a session, which stateless requests share but do not own. */
const NEEDS_SESSION = /^(initialize|ping|logging\/setLevel|resources\/(un)?subscribe|tasks\/(list|result))$/;

type IncomingRequest = Extract<Incoming, { kind: 'request' }>;

/** One authenticated HTTP request, on its way to an instance. */
interface Asked {
  readonly site: Site;
  readonly pool: InstancePool;
  readonly mailboxes: Mailboxes;
  readonly caller: Caller;
  readonly service: Service;
  readonly http: FastifyRequest;
  readonly reply: FastifyReply;
}

/** `/mcp/SERVICE`: Streamable HTTP, for clients of both generations. */
export function addMcp(app: FastifyInstance, site: Site): void {
  const pool = new InstancePool(site.config);
  const mailboxes = new Mailboxes();
  site.onClose.push(async () => mailboxes.close());
  site.onDrain.push(() => pool.endStreams());
  site.onClose.push(() => pool.close());

  async function authenticate(http: FastifyRequest, reply: FastifyReply): Promise<Asked> {
    const caller = await site.agent(http, reply, serviceIn(http));
    const service = caller.engine.config.services.get(serviceIn(http));
    if (!service || !hasServer(service)) throw new HttpError(404, 'There is no such MCP service.');
    const options = { ...caller.options, purpose: http.headers['procura-purpose'] };
    return { site, pool, mailboxes, caller: { ...caller, options }, service, http, reply };
  }

  for (const prefix of PREFIXES)
    app.all(`${prefix}/mcp/:service`, {
      // A call that is under way may need its client's answer to finish.
      config: { whileDraining: true, takesCalls: true },
      ...authenticated(authenticate, (asked, http, reply) => site.bodies.during(http, serve(asked)).then(() => reply)),
    });
}

async function serve(asked: Asked): Promise<void> {
  const { site, pool, caller, http, reply } = asked;
  const { method, headers } = http;
  if (method === 'POST') return post(asked);
  if ((method !== 'GET' && method !== 'DELETE') || headers[SESSION_HEADER] === undefined) {
    reply.header('allow', 'POST');
    throw new HttpError(405, 'Without a session, this endpoint takes only POST.');
  }
  if (method === 'GET') {
    if (site.isDraining) throw shuttingDown();
    await requireUnrevoked(caller);
    // A client reopens a stream that ends, so streams that took each other's places would never come to rest.
    if (!pool.find(keyOf(asked, sessionOf(asked).id)) && !pool.hasRoom(caller.engine, asked.service)) throw noPlace();
    return inSession(asked, (instance) => instance.listen(hijack(asked, instance)));
  }
  const session = sessionOf(asked);
  const instance = pool.find(keyOf(asked, session.id), true);
  if (instance) pool.retire(instance, FAREWELL_MS);
  if (!(await endSession(caller.engine.tenant, session))) throw noSession();
  void reply.send();
}

async function post(asked: Asked): Promise<void> {
  const { site, pool, caller, http, reply } = asked;
  if (!isJson(http.headers)) throw new HttpError(415, 'The body must be application/json.');
  const { bytes, unread } = bodyOf(http);
  const incoming = unread
    ? unreadable(unread.excerpt, unread.fault)
    : bytes && readIncoming(bytes, caller.engine.config);
  if (!incoming)
    return refuse(reply, errorText(null, ErrorCode.ParseError, 'Procura refused the message: it is empty.'));
  if (incoming.kind === 'malformed') return refuse(reply, incoming.answer);
  if (incoming.kind === 'batch') return batch(asked, incoming);
  const version = http.headers[VERSION_HEADER];
  if (incoming.kind !== 'request') {
    // A stateless request is cancelled by closing its stream. An id could name another client's.
    if (version !== STATELESS_VERSION) await tell(asked, [incoming]);
    return void reply.code(202).send();
  }
  const { request, fault } = incoming;
  // A call under a revoked grant is not stopped here, so that its refusal is recorded.
  if (OPENS.test(request.method)) await requireUnrevoked(caller);
  if (request.method === 'tools/call') requireAssurance(caller, asked.service.tools.get(String(request.params?.name)));
  if (site.isDraining && !pool.find(keyOf(asked, undefined))?.gateway.awaits(request)) throw shuttingDown();
  if (version === STATELESS_VERSION || (!fault && isStateless(request.params))) return stateless(asked, incoming);
  if (request.method === 'initialize') return initialize(asked, incoming);
  await inSession(asked, (instance) => handOver(asked, instance, incoming));
}

async function batch(asked: Asked, incoming: Batch): Promise<void> {
  const { site, http, reply } = asked;
  const isAnswered = incoming.members.some(({ kind }) => kind === 'request' || kind === 'malformed');
  if (isAnswered && site.isDraining) throw shuttingDown();
  if (http.headers[SESSION_HEADER] === undefined) return refuse(reply, NO_BATCHES);
  await inSession(asked, (instance) => {
    if (!instance.gateway.takesBatches) return refuse(reply, NO_BATCHES);
    const open = isAnswered && { ...hijack(asked, instance), onEnded: site.bodies.retain(http) };
    if (open) instance.batch({ ...incoming, weight: site.bodies.weightOf(http) }, open);
  });
  if (isAnswered || reply.sent) return;
  await tell(asked, incoming.members);
  void reply.code(202).send();
}

/** Takes notifications and replies, for which no server is started. */
async function tell(asked: Asked, messages: readonly Incoming[]): Promise<void> {
  const { pool, mailboxes, caller } = asked;
  const session = sessionOf(asked);
  const instance = pool.find(keyOf(asked, session.id), true);
  if (!instance && (await hasEnded(caller.engine.tenant, session))) throw noSession();
  const foreign = messages.filter((each) => !instance?.gateway.expects(each));
  for (const each of messages) instance?.receive(each);
  await mailboxes.post(caller.engine.tenant, session, foreign);
}

async function stateless(asked: Asked, incoming: IncomingRequest): Promise<void> {
  const { http, reply } = asked;
  const { request, fault } = incoming;
  const { id, method, params } = request;
  if (!isStateless(params))
    return refuse(reply, errorText(id, ErrorCode.InvalidParams, `The request's _meta lacks ${META.version}.`));
  // A call that could not be read has nothing to compare. It is refused, on the record.
  const difference = fault ? undefined : standardMismatch(request, http.headers);
  if (difference) return refuse(reply, errorText(id, ErrorCode.HeaderMismatch, difference));
  const version = http.headers[VERSION_HEADER];
  if (version !== STATELESS_VERSION) return refuse(reply, unsupportedVersionText(id, version));
  if (NEEDS_SESSION.test(method))
    return refuse(reply, errorText(id, ErrorCode.MethodNotFound, 'Method not found'), 404);
  if (!fault && bringsInput(request) && (await passedOn(asked, request))) return;
  const mismatch = (schema: JsonObject | undefined) => argumentMismatch(request, schema, http.headers);
  await take(asked, undefined, (instance) => handOver(asked, instance, incoming, mismatch));
}

/** Whether another replica has the call that this request carries on, and has answered. */
async function passedOn(asked: Asked, request: Request): Promise<boolean> {
  const { pool, caller, service, reply } = asked;
  const owner = keyOf(asked, undefined);
  if (pool.find(owner)?.gateway.awaits(request)) return false;
  const forMs = service.tools.get(String(request.params?.name))?.timeoutMs ?? service.timeout;
  const { engine, authentication } = caller;
  const answer = await offerInput(engine.tenant, owner, { request, authentication }, forMs, () => reply.raw.destroyed);
  if (answer !== undefined) void reply.type('application/json').send(forOneCaller(answer).text);
  return answer !== undefined || reply.raw.destroyed;
}

async function initialize(asked: Asked, { request }: IncomingRequest): Promise<void> {
  const session = newSessionId(asked.caller.engine.tenant, keyOf(asked, undefined), request.params);
  await take(asked, session, (instance) => {
    const open = hijack(asked, instance);
    // A slow server turns the answer into a stream, so the header cannot wait for it.
    asked.reply.raw.setHeader(SESSION_HEADER, session.id);
    instance.request(request, undefined, open, (text) => {
      if (!open.writer.isOpen || !readMessage(text)?.value.result) asked.pool.retire(instance, 0);
    });
  });
}

/** Everyone who can find an instance has the same tenant, service, grant, context and purpose, and so the same principal. */
const keyOf = ({ caller, service }: Asked, session: string | undefined): string =>
  JSON.stringify([caller.engine.config.tenant, service.name, caller.options, session]);

const noPlace = () => overloaded('There is no place for another connection to this service now. Nothing ran.');
const noSession = () => new HttpError(404, 'There is no such session. Begin another with initialize.');

async function take(
  asked: Asked,
  session: SessionId | undefined,
  use: (instance: Instance) => void,
  handshake?: JsonObject,
): Promise<void> {
  const { site, pool, mailboxes, caller, service } = asked;
  const { engine } = caller;
  const make = () => {
    try {
      const principal = caller.chain.leaf.statement.principal.id;
      const upstream = upstreamOf(service, engine.config, credentialsOf(service, engine.tenant, principal, 'console'));
      const replies = site.bodies.memoryOf(engine.config.tenant, 'replies');
      const instance = new Instance(caller, service, upstream, session !== undefined, replies);
      mailboxes.deliverTo(instance, session ?? keyOf(asked, undefined));
      if (handshake) instance.gateway.resume(handshake);
      return instance;
    } catch (error) {
      if (!(error instanceof ProcuraError)) throw error;
      warn(`the server of ${service.name} cannot be used: ${error.message}`);
      throw new HttpError(503, 'This service is not set up correctly. Nothing ran.');
    }
  };
  if (!(await pool.take(keyOf(asked, session?.id), engine, service, make, use))) throw noPlace();
}

function sessionOf(asked: Asked): SessionId {
  const { [SESSION_HEADER]: id, [VERSION_HEADER]: version } = asked.http.headers;
  if (typeof id !== 'string') throw new HttpError(400, 'Mcp-Session-Id is missing. Begin with initialize.');
  if (version !== undefined && !SESSION_VERSIONS.includes(String(version)))
    throw new HttpError(400, `In a session, MCP-Protocol-Version must be one of ${SESSION_VERSIONS.join(', ')}.`);
  const session = readSessionId(asked.caller.engine.tenant, keyOf(asked, undefined), id);
  if (!session) throw noSession();
  return session;
}

/** Hands `use` the session's instance. A replica that has none starts one, from the handshake in the session's id. */
async function inSession(asked: Asked, use: (instance: Instance) => void): Promise<void> {
  const { pool, caller, http } = asked;
  const session = sessionOf(asked);
  const isOver = await hasEnded(caller.engine.tenant, session);
  const instance = pool.find(keyOf(asked, session.id));
  if (instance && isOver) pool.retire(instance, FAREWELL_MS);
  if (isOver) throw noSession();
  if (instance) return use(instance);
  if (!session.handshake) throw noSession();
  const agreed = http.headers[VERSION_HEADER];
  await take(asked, session, use, { ...session.handshake, ...(agreed && { protocolVersion: agreed }) });
}

/** A request may go on after its connection is lost, and its body is counted until then. */
function handOver(
  asked: Asked,
  instance: Instance,
  { request, fault }: IncomingRequest,
  mismatch?: OpenRequest['mismatch'],
): void {
  const { site, http } = asked;
  const open = { ...hijack(asked, instance), mismatch, onEnded: site.bodies.retain(http) };
  instance.request({ ...request, weight: site.bodies.weightOf(http) }, fault, open);
}

/** From here on, the instance writes the response. */
function hijack({ site, caller, http, reply }: Asked, { backpressure }: Instance): OpenRequest {
  const { authentication, access, engine } = caller;
  const writer = new ResponseWriter(reply.hijack().raw, backpressure);
  const waitLimit = site.waitLimitOf(caller, http, reply);
  return { writer, authentication, waitLimit, expiresInMs: access.expiresAtMs - engine.tenant.store.nowMs() };
}

function refuse(reply: FastifyReply, text: string, status = 400): void {
  void reply.code(status).type('application/json').send(text);
}
