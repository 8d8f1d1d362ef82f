/**
 * `/mcp/SERVICE/own`: the routes of `/v1/own` as tools, for an agent that speaks only MCP. It is a server of its own,
 * so that no service's list of tools changes. It keeps no sessions.
 */
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import * as z from 'zod';
import type { OwnGrant } from '../../engine/own-grant.ts';
import { discoveryFor, greetingFor, newerResult } from '../../gateways/mcp/bridge/translate.ts';
import { standardMismatch, VERSION_HEADER } from '../../gateways/mcp/http/headers.ts';
import { NO_BATCHES, readIncoming } from '../../gateways/mcp/incoming.ts';
import {
  ErrorCode,
  encode,
  errorText,
  isStateless,
  type Request,
  STATELESS_VERSION,
  unsupportedVersionText,
} from '../../gateways/mcp/jsonrpc.ts';
import { conform, objectSource } from '../../util/document.ts';
import { strict } from '../../util/fields.ts';
import { type JsonObject, stringify } from '../../util/json.ts';
import { bodyOf } from '../bodies.ts';
import { authenticated, isJson, serviceIn } from '../connection.ts';
import { type Caller, recordIfEnded } from '../identity/authenticator.ts';
import { PREFIXES } from '../identity/entrance.ts';
import { HttpError } from '../problem.ts';
import type { Site } from '../site.ts';
import { isForAgent, ownGrantOf } from '../v1/own.ts';

const MAX_BODY_BYTES = 64 * 1024;
const OFFER = { capabilities: { tools: {} } };

const tool = <Args>(
  description: string,
  readOnlyHint: boolean,
  schema: z.ZodType<Args>,
  run: (own: OwnGrant, args: Args) => Promise<object>,
) => ({
  describe: () => ({
    description,
    inputSchema: z.toJSONSchema(schema) as JsonObject,
    annotations: { readOnlyHint, openWorldHint: false },
  }),
  run: (own: OwnGrant, args: unknown) =>
    run(own, conform(objectSource(args, 'the arguments'), schema, 'ARGUMENTS_INVALID')),
});

const TOOLS = new Map(
  Object.entries({
    get_budget: tool(
      'What you can still spend, in each currency and quota, and when there will be more.',
      true,
      strict({}),
      (own) => own.budget(),
    ),
    wait_for_approval: tool(
      'Waits up to 50 seconds for a person to answer an approval that a call of yours needs. If the status is still pending, call this again. Once it is approved, repeat your call unchanged.',
      true,
      strict({ approvalId: z.string() }),
      (own, { approvalId }) => own.waitForApproval(approvalId),
    ),
    revoke_grant: tool(
      'Ends, for good, the grant of one of your sub-agents, and all that were delegated from it.',
      false,
      strict({ grant: z.string(), reason: z.string().optional() }),
      (own, { grant, reason }) => own.revoke(grant, { reason }),
    ),
  }),
);

export function addOwnMcp(app: FastifyInstance, site: Site): void {
  async function authenticate(http: FastifyRequest, reply: FastifyReply): Promise<Caller> {
    const who = await site.agent(http, reply, serviceIn(http));
    await recordIfEnded(who);
    return who;
  }

  async function serve(who: Caller, http: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    if (http.method !== 'POST') {
      reply.header('allow', 'POST');
      throw new HttpError(405, 'This endpoint takes only POST.');
    }
    if (!isJson(http.headers)) throw new HttpError(415, 'The body must be application/json.');
    const send = (status: number, text: string) => reply.code(status).type('application/json').send(text);
    const incoming = readIncoming(bodyOf(http).bytes ?? Buffer.alloc(0), who.engine.config);
    if (!incoming) return send(400, errorText(null, ErrorCode.ParseError, 'Procura refused the message: it is empty.'));
    if (incoming.kind === 'malformed') return send(400, incoming.answer);
    if (incoming.kind === 'batch') return send(400, NO_BATCHES);
    if (incoming.kind !== 'request') return reply.code(202).send();

    const { request, fault } = incoming;
    const { id, method, params } = request;
    if (fault) return send(400, errorText(id, ErrorCode.InvalidRequest, fault.message));
    const version = http.headers[VERSION_HEADER];
    const isNewer = version === STATELESS_VERSION || isStateless(params);
    const difference = isNewer && standardMismatch(request, http.headers);
    if (difference) return send(400, errorText(id, ErrorCode.HeaderMismatch, difference));
    if (isNewer && version !== STATELESS_VERSION) return send(400, unsupportedVersionText(id, version));

    const result = await resultOf(request, ownGrantOf({ who, site, reply }));
    if (result) {
      const { serverInfo } = greetingFor(OFFER, undefined);
      return send(200, encode({ id, result: isNewer ? newerResult(method, result, serverInfo) : result }));
    }
    if (method === 'tools/call') return send(200, errorText(id, ErrorCode.InvalidParams, 'Unknown tool'));
    return send(isNewer ? 404 : 200, errorText(id, ErrorCode.MethodNotFound, 'Method not found'));
  }

  for (const prefix of PREFIXES)
    app.all(`${prefix}/mcp/:service/own`, { bodyLimit: MAX_BODY_BYTES, ...authenticated(authenticate, serve) });
}

async function resultOf({ method, params = {} }: Request, own: OwnGrant): Promise<JsonObject | undefined> {
  if (method === 'initialize') return greetingFor(OFFER, params.protocolVersion);
  if (method === 'server/discover') return discoveryFor(OFFER);
  if (method === 'ping') return {};
  if (method === 'tools/list') return { tools: Array.from(TOOLS, ([name, { describe }]) => ({ name, ...describe() })) };
  const called = method === 'tools/call' && typeof params.name === 'string' && TOOLS.get(params.name);
  if (!called) return undefined;
  try {
    const answer = (await called.run(own, params.arguments ?? {})) as JsonObject;
    return { content: [{ type: 'text', text: stringify(answer) }], structuredContent: answer };
  } catch (error) {
    if (!isForAgent(error)) throw error;
    return { content: [{ type: 'text', text: `Procura: ${error.message}` }], isError: true };
  }
}
