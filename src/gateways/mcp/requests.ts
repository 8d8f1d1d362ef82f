import type { CallOptions } from '../../engine/call.ts';
import { enforce } from '../../engine/pipeline.ts';
import type { JsonObject } from '../../util/json.ts';
import { hasSeenLink, seekApproval, takesUrls, withoutOwnRound } from './approval.ts';
import type { Offer } from './catalogue/catalogue.ts';
import { adoptDrafts } from './catalogue/drafts.ts';
import { filterList, isListing } from './catalogue/lists.ts';
import { Conversation, type Prepared, repeatKey } from './conversation.ts';
import { forServer, noteIfDeclined, requestsIn, withheldOf } from './demands.ts';
import {
  addressed,
  ErrorCode,
  encode,
  envelopeOf,
  errorText,
  META,
  objectAt,
  STATELESS_VERSION,
  unsupportedVersionText,
  written,
} from './jsonrpc.ts';
import { lacksAccount, standIn } from './oauth/stand-in.ts';
import { asCall } from './operations.ts';
import { type Exchange, paramsOf, type Session } from './session.ts';

/** Requests that name no tool, resource or prompt, and so have nothing to check. Any method not listed or checked is refused. */
const UNCHECKED = new Set([
  'initialize',
  'server/discover',
  'ping',
  'logging/setLevel',
  'resources/unsubscribe',
  'subscriptions/listen',
  'tasks/list',
]);

const ABOUT_A_TASK = new Set(['tasks/get', 'tasks/result', 'tasks/cancel', 'tasks/update']);

/** Requests that have no time limit. */
export const isOpenEnded = (method: string): boolean => method === 'subscriptions/listen' || method === 'tasks/result';

/** Takes one request of the client's to the enforcement path, or to the server, or refuses it. */
export async function handle(session: Session, given: Exchange, fault?: unknown): Promise<void> {
  const exchange = hasSeenLink(given.request) ? withoutOwnRound(given) : given;
  const { request } = exchange;
  const { id, method } = request;
  const params = paramsOf(exchange);

  const version = objectAt(params, '_meta')?.[META.version];
  // What another version means by a request is unknown, so it cannot be checked.
  if (version !== undefined && version !== STATELESS_VERSION && !fault)
    return exchange.answer(unsupportedVersionText(id, version));

  // One record for a request, however many answers it brings.
  Object.values(objectAt(params, 'inputResponses') ?? {}).some((answer) => noteIfDeclined(session, answer));
  const resume =
    session.awaitingInput.size > 0 &&
    !exchange.hasSeenLink &&
    session.awaitingInput.get(repeatKey(request, params.requestState))?.[0];
  if (resume) return resume(exchange);
  if (method.startsWith('tools/')) adoptDrafts(session);
  if (method === 'tools/call') return enforceCall(session, exchange, () => toolCall(session, exchange, fault));

  const operation = asCall(session.operations, method, params);
  if (operation) {
    const { tool, args, restore } = operation;
    return enforceCall(session, exchange, async () => {
      const unreachable = await reachable(session).catch((error: unknown) => error);
      return { call: { action: tool.action, tool, args, fault: unreachable }, restore };
    });
  }
  if (method === 'initialize') session.client.takesUrls = takesUrls(params.capabilities);
  if (ABOUT_A_TASK.has(method) && !session.tasks.has(params.taskId))
    return exchange.answer(errorText(id, ErrorCode.InvalidParams, 'Task not found'));
  if (UNCHECKED.has(method) || ABOUT_A_TASK.has(method) || isListing(method))
    return passOn(session, exchange).catch(async (error: unknown) => {
      const text = lacksAccount(error) && (await standIn(session, request, error.message));
      if (!text) throw error;
      exchange.answer(text);
    });
  exchange.answer(errorText(id, ErrorCode.MethodNotFound, 'Method not found'));
}

/** A call that has no account to go with is refused before anyone is asked to approve it. */
async function reachable({ upstream }: Session): Promise<void> {
  await upstream.account?.token();
  await upstream.ready();
}

async function toolCall(session: Session, exchange: Exchange, unread: unknown): Promise<Prepared> {
  const { service, catalogue } = session;
  const params = paramsOf(exchange);
  const name = typeof params.name === 'string' ? params.name : '';
  let fault = unread;
  let entry: Offer | undefined;
  try {
    const isAdmitted = catalogue.admits(name);
    if (!unread && (isAdmitted || service.tools.size === 0) && session.upstream.account) await reachable(session);
    if (isAdmitted && !unread)
      entry =
        catalogue.fresh(name) ?? (await catalogue.fetch(name, envelopeOf(forServer(session, 'tools/list', params))));
  } catch (error) {
    fault = error;
  }
  const isBare = (args: JsonObject) => !params.arguments && Object.keys(args).length === 0;
  return {
    call: {
      action: `${service.name}/${name}`,
      tool: entry?.tool ?? service.tools.get(name),
      args: params.arguments ?? undefined,
      schemas: entry?.schemas,
      memory: session.memory,
      fault,
    },
    restore: (args): JsonObject => (isBare(args) ? {} : { arguments: args }),
    mismatch: entry && exchange.mismatch?.(objectAt(entry.definition, 'inputSchema')),
  };
}

/** A call that has waited for a person is prepared anew, because its server may have ended or changed meanwhile. */
async function enforceCall(session: Session, exchange: Exchange, prepare: () => Promise<Prepared>): Promise<void> {
  const { request, signal, authentication } = exchange;
  const meta = objectAt(request.params, '_meta');
  const noted = session.caller.noted?.(request.params?.arguments);
  const claims = {
    nonce: meta?.['procura/nonce'],
    // Only a token can tell a host from its agent. Nothing in a request can set the context.
    hints: authentication && meta?.['procura/hints'],
    signal,
    ...session.caller,
    ...noted,
    // Whoever set up the client has the last word.
    purpose: session.caller.purpose ?? meta?.['procura/purpose'],
  };
  let conversation: Conversation | undefined;
  const attempt = (through: Exchange, prepared: Prepared, askedIn?: string) => {
    const agent = noted && { run: noted.run, askedIn };
    through.subject.run = noted?.run;
    conversation = new Conversation(session, through, prepared);
    return enforce(
      session.engine,
      { authentication, agent, options: claims as CallOptions, ...prepared.call },
      conversation.send,
    );
  };

  const prepared = await prepare();
  if (prepared.mismatch) return exchange.answer(errorText(request.id, ErrorCode.HeaderMismatch, prepared.mismatch));
  const first = await attempt(exchange, prepared);
  const outcome =
    first.status === 'approval_required'
      ? await seekApproval(session, exchange, prepared.call.action, first, async (next) =>
          attempt(next, await prepare(), first.decisionId),
        )
      : first;
  if (outcome) conversation?.conclude(outcome);
}

async function passOn(session: Session, exchange: Exchange): Promise<void> {
  const { request, signal, notify, answer } = exchange;
  const { upstream, tasks, relay } = session;
  const { id, method, params } = request;
  if (!upstream.isReady) await upstream.ready();
  if (signal.aborted) return;
  const sent = upstream.request({ ...request, params: forServer(session, method, params) }, (message) =>
    relay(message, notify),
  );
  signal.addEventListener('abort', () => sent.cancel(signal.reason));
  // A server that is told to stop does not reply, so nothing may go on waiting for it.
  const cancelled = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  let reply = await (isOpenEnded(method) ? Promise.race([sent.reply, cancelled]) : upstream.replyTo(sent));
  const outline = method === 'tasks/result' && sent.failure()?.outline;
  // A result that cannot be passed on still says how its task ended.
  if (outline) await tasks.answered(request, written(outline));
  if (!reply) throw upstream.errorOf(sent.failure());
  if (isListing(method)) reply = await filterList(session, request, reply);
  if (method.startsWith('tasks/')) reply = await tasks.answered(request, reply);
  if (method === 'initialize') session.client.version = objectAt(reply.value, 'result')?.protocolVersion;
  const withheld = await withheldOf(session, requestsIn(reply.value), exchange);
  answer(withheld ? encode({ id, error: withheld.error }) : addressed(reply, id));
}
