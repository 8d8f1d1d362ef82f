/**
 * How a client learns that its call needs a person. An elicitation only shows the link: whatever the client
 * answers decides nothing, because some accept by themselves. The store alone says whether a person approved.
 */
import { randomUUID } from 'node:crypto';
import { hasRoomToWait, type Pending, waitForApproval } from '../../engine/entries/wait.ts';
import type { Outcome } from '../../engine/outcome.ts';
import { isObject, type Json, type JsonObject } from '../../util/json.ts';
import { SECOND_MS } from '../../util/time.ts';
import { noteIfDeclined } from './demands.ts';
import {
  cancellationText,
  encode,
  isStateless,
  MAY_NEED_INPUT,
  META,
  objectAt,
  type Request,
  readMessage,
} from './jsonrpc.ts';
import { wordsOf } from './outcome.ts';
import { type Exchange, idKey, type Session } from './session.ts';

const PROGRESS_EVERY_MS = SECOND_MS;

/** The state and the key of Procura's own round of input. It grants nothing, so it need not be signed. */
const OWN_ROUND = 'procura/approval';

/** An empty `elicitation` means forms only. */
export const takesUrls = (capabilities: Json | undefined): boolean =>
  isObject(objectAt(capabilities, 'elicitation')?.url);

/** Whether this is the repeat of a call whose client has been shown the link. */
export const hasSeenLink = ({ params }: Request): boolean => params?.requestState === OWN_ROUND;

/** The call as it first came. The server never asked for this input. */
export function withoutOwnRound(exchange: Exchange): Exchange {
  const { requestState, inputResponses, ...params } = exchange.request.params ?? {};
  const answerToLink = objectAt(inputResponses, OWN_ROUND);
  return { ...exchange, request: { ...exchange.request, params }, hasSeenLink: true, answerToLink };
}

const linkOf = (action: string, { approvalId, approvalUrl }: Pending) => ({
  mode: 'url',
  // The stateless generation has no use for it, but Codex refuses a link without one.
  elicitationId: `procura-${randomUUID()}`,
  url: approvalUrl,
  message: `A call of ${action} needs a person's approval (${approvalId}). Open the link to see it and to answer. If no console is running, start one with "procura console".`,
});

const questionText = (params: JsonObject): string =>
  encode({ id: params.elicitationId, method: 'elicitation/create', params });

/** Shows the link and keeps the call waiting, as far as client and gateway can. Undefined if the client has had its answer. */
export async function seekApproval(
  session: Session,
  exchange: Exchange,
  action: string,
  pending: Pending,
  repeat: (exchange: Exchange) => Promise<Outcome>,
): Promise<Outcome | undefined> {
  const { request, answer, waitLimit } = exchange;
  const { id, method, params } = request;
  const willWait = waitLimit !== undefined && hasRoomToWait(session.engine);
  const link = linkOf(action, pending);
  noteIfDeclined(session, exchange.answerToLink, pending.approvalId);

  if (isStateless(params)) {
    // A round of Procura's would take the place of one that the server has begun.
    const isFirst = !exchange.hasSeenLink && params?.requestState === undefined && params?.inputResponses === undefined;
    if (isFirst && MAY_NEED_INPUT.has(method) && takesUrls(objectAt(params, '_meta')?.[META.capabilities])) {
      const inputRequests = { [OWN_ROUND]: { method: 'elicitation/create', params: link } };
      const result = {
        resultType: 'input_required',
        inputRequests,
        requestState: OWN_ROUND,
        _meta: wordsOf(pending).meta,
      };
      return void answer(encode({ id, result }));
    }
  } else if (session.client.takesUrls && MAY_NEED_INPUT.has(method)) {
    if (willWait || !session.client.shown.has(pending.approvalId))
      session.client.links.set(idKey(link.elicitationId), { approvalId: pending.approvalId });
    if (willWait) return whileShown(session, exchange, link, pending, repeat);
    // The error that MCP has for this would say that the link is the only way, and would hide the refusal from the model.
    if (!session.client.shown.has(pending.approvalId)) exchange.notify(questionText(link));
    session.client.shown.set(pending.approvalId, true);
  }
  return willWait ? waitWithProgress(session, exchange, pending, repeat) : pending;
}

/** The older generation asks beside the call, and can take the question back. */
async function whileShown(
  session: Session,
  exchange: Exchange,
  elicitation: JsonObject & { elicitationId: string },
  pending: Pending,
  repeat: (exchange: Exchange) => Promise<Outcome>,
): Promise<Outcome> {
  const { elicitationId } = elicitation;
  const { unanswered, send } = session.client;
  const withdraw = () => {
    if (unanswered.delete(elicitationId))
      (exchange.signal.aborted ? send : exchange.notify)(cancellationText(elicitationId, 'the wait has ended'));
  };
  let isComplete = false;
  unanswered.add(elicitationId);
  exchange.notify(questionText(elicitation));
  return waitWithProgress(session, exchange, pending, (next) => {
    if (!isComplete)
      exchange.notify(encode({ method: 'notifications/elicitation/complete', params: { elicitationId } }));
    isComplete = true;
    withdraw();
    return repeat(next);
  }).finally(withdraw);
}

/** Waits, and meanwhile reports progress, so that a client which asked for that does not time out. */
async function waitWithProgress(
  { engine }: Session,
  exchange: Exchange,
  pending: Pending,
  repeat: (exchange: Exchange) => Promise<Outcome>,
): Promise<Outcome> {
  const { request, signal, notify, waitLimit } = exchange;
  if (!waitLimit) return pending;
  const progressToken = objectAt(request.params, '_meta')?.progressToken;
  const message = `Waiting for a person's approval at ${pending.approvalUrl}`;
  let steps = 0;
  let isRepeating = false;
  const report = () => {
    if (progressToken !== undefined && !isRepeating)
      notify(encode({ method: 'notifications/progress', params: { progressToken, progress: ++steps, message } }));
  };
  const timer = setInterval(report, PROGRESS_EVERY_MS);
  report();
  try {
    const isOver = () => signal.aborted || waitLimit.isOver();
    return await waitForApproval(engine, pending, { ...waitLimit, isOver }, async () => {
      isRepeating = true;
      const outcome = await repeat({ ...exchange, notify: (text) => notify(advanced(text, steps + 1)) });
      isRepeating = false;
      return outcome;
    });
  } finally {
    clearInterval(timer);
  }
}

/** Progress must grow with each notification, so the tool's own goes on from where the wait left off. */
function advanced(text: string, by: number): string {
  const value = readMessage(text)?.value;
  const params = objectAt(value, 'params');
  if (value?.method !== 'notifications/progress' || typeof params?.progress !== 'number') return text;
  const total = typeof params.total === 'number' ? params.total + by : params.total;
  return encode({ ...value, params: { ...params, progress: params.progress + by, total } });
}
