import { canBeHeld, readsReply, type Tool } from '../../core/request/tool.ts';
import type { Call, Dispatch, Send } from '../../engine/call.ts';
import { type Outcome, replyIn } from '../../engine/outcome.ts';
import { neverLeft, type Reply } from '../../engine/reply.ts';
import { digest, type Json, type JsonObject, listOr, valueAt } from '../../util/json.ts';
import { NOT_READING } from './backpressure.ts';
import { answerTo, forServer, requestsIn, Withheld, withheldOf } from './demands.ts';
import {
  addressed,
  ErrorCode,
  errorText,
  MAX_ROUNDS,
  type Message,
  objectAt,
  type Request,
  withResult,
  written,
} from './jsonrpc.ts';
import { IDEMPOTENCY_KEY, telling } from './outcome.ts';
import { withData } from './reply-data.ts';
import { type Exchange, outcomeText, paramsOf, type Session } from './session.ts';
import { taskIdOf } from './tasks.ts';
import type { Failure } from './upstream/transport.ts';

/** A request in the terms of a call, and how to put its checked arguments back. */
export interface Prepared {
  readonly call: Omit<Call, 'options'>;
  restore(args: JsonObject): JsonObject;
  /** How its headers differ from its arguments. */
  readonly mismatch?: string | undefined;
}

/** Names a request by all that must stay the same when it is repeated with input. */
export function repeatKey({ method, params }: Request, requestState: Json | undefined): string {
  const { _meta, inputResponses, requestState: _, ...same } = params ?? {};
  return digest({ method, same, requestState });
}

/** What a reply says of how its call ended. A kind that Procura does not know says nothing, and nor does a task. */
function endingOf(reply: JsonObject, message?: Message): Reply<Message | undefined> {
  const [result, error] = [objectAt(reply, 'result'), objectAt(reply, 'error')];
  // A client would pass over a reply that is neither a result nor an error, and wait on.
  if (!result) return error ? { ended: 'error_reply', error: message, code: error.code } : { ended: 'lost' };
  if ((result.resultType ?? 'complete') !== 'complete' || (result.task && !result.content))
    return { ended: 'lost', error: message };
  return result.isError === true ? { ended: 'error_reply', error: message } : { ended: 'succeeded', value: message };
}

/**
 * One dispatched call, until its tool has finished with it. Mostly that is a request and its reply. But a
 * tool may ask for input, or answer with a task, and that is still one call, with one reservation.
 */
export class Conversation {
  readonly #session: Session;
  readonly #tool: Tool;
  readonly #restore: (args: JsonObject) => JsonObject;
  readonly #schema: JsonObject | undefined;
  /** The request that the client is waiting on now. */
  #exchange: Exchange;
  #failure: Failure | undefined;
  /** Set if the tool answered with a task, whose client gets the outcome when it asks for it. */
  #onConcluded: ((outcome: Outcome) => void) | undefined;

  constructor(session: Session, exchange: Exchange, { call, restore }: Prepared) {
    this.#session = session;
    this.#exchange = exchange;
    this.#tool = call.tool as Tool;
    this.#restore = restore;
    this.#schema = call.schemas?.at(-1);
  }

  /** Answers the client, once the outcome is on record. */
  conclude(outcome: Outcome): void {
    if (this.#onConcluded) this.#onConcluded(outcome);
    else this.#exchange.answer(this.#answerFor(outcome));
  }

  /** The tool's own reply passes through unchanged, unless it leaves a hold: it may well say "try again". */
  #answerFor(outcome: Outcome): string {
    const { request } = this.#exchange;
    const without = (why: string) => outcomeText(request, { ...outcome, message: `${outcome.message} ${why}` });
    if (this.#failure?.outline) return without(`The server ${this.#failure.why}.`);
    const reply = replyIn(outcome) as Message | undefined;
    if (!reply) return outcomeText(request, outcome);
    if (!this.#session.client.takes(reply.text)) return without(NOT_READING);
    const isHeld = outcome.status === 'outcome_unknown' && canBeHeld(this.#tool);
    return addressed(isHeld ? written(telling(outcome, reply.value)) : reply, request.id);
  }

  readonly send: Send<Message | undefined> = (...given) =>
    readsReply(this.#tool) ? this.#converse(...given).then(withData) : this.#converse(...given);

  readonly #converse: Send<Message | undefined> = async (args, dispatch, recheck) => {
    const { upstream } = this.#session;
    const unavailable = (failure?: Failure) => neverLeft(upstream.errorOf(failure).reasons);
    if (!upstream.isReady) return unavailable();
    Object.assign(this.#exchange.subject, { tool: this.#tool.action, decisionId: dispatch.decisionId });
    const mayGoOn = async () => (await recheck()).length === 0 && !dispatch.signal.aborted;
    let input: JsonObject = {};
    this.#learn(args);
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const reply = await this.#ask({ ...input, ...this.#restore(args) }, round, dispatch, mayGoOn);
      if (reply === 'listening') return { ended: 'succeeded', value: undefined };
      // After the first round, the tool has seen the call.
      if (round === 0 && this.#failure?.neverLeft) return unavailable(this.#failure);
      if (!reply) return endingOf(this.#failure?.outline ?? {});
      const result = objectAt(reply.value, 'result');
      if (result) this.#learn(args, result);
      const taskId = taskIdOf(result);
      if (taskId !== undefined) {
        this.#exchange.answer(addressed(reply, this.#exchange.request.id));
        return this.#awaitTask(taskId, dispatch);
      }
      const links = result ? [] : requestsIn(reply.value);
      const withheld = links.length > 0 && (await withheldOf(this.#session, links, this.#exchange));
      if (withheld) return endingOf(reply.value, written({ id: reply.value.id, error: withheld.error }));
      if (result?.resultType !== 'input_required') return endingOf(reply.value, reply);
      const gathered = await this.#gather(reply, result, dispatch);
      if (gathered instanceof Withheld)
        return {
          ended: 'cancelled',
          error: written({ id: this.#exchange.request.id, error: gathered.error }),
        };
      if (!gathered || (await recheck()).length > 0 || this.#exchange.signal.aborted) return { ended: 'cancelled' };
      input = gathered;
    }
    return { ended: 'lost' };
  };

  #learn(args: JsonObject, result?: JsonObject): void {
    const reply = result && {
      isSuccess: result.isError !== true,
      get text() {
        return listOr(result.content)
          .map((part) => valueAt(part, ['text']))
          .filter((text) => typeof text === 'string')
          .join('\n');
      },
    };
    for (const resolver of this.#tool.resources) resolver.learn?.(this.#session.memory, args, reply);
  }

  #awaitTask(taskId: string, { decisionId, progress }: Dispatch): Promise<Reply<Message>> {
    const terms = { canHold: canBeHeld(this.#tool), noEffect: false };
    const outcome = new Promise<Outcome>((resolve) => {
      this.#onConcluded = resolve;
    });
    return new Promise((end) => {
      const settle = (reply: Reply<Message>) => {
        end(reply);
        return outcome;
      };
      this.#session.tasks.watch(taskId, { decisionId, terms, call: { settle, progress } });
    });
  }

  /** Sends the current request with the checked arguments in place of the client's. */
  #ask(
    checked: JsonObject,
    round: number,
    dispatch: Dispatch,
    mayGoOn: () => Promise<boolean>,
  ): Promise<Message | 'listening' | undefined> {
    const { upstream, relay, parties } = this.#session;
    const { request, signal, notify, answer } = this.#exchange;
    const { id, method, weight } = request;
    const key = canBeHeld(this.#tool) ? dispatch.idempotencyKey : undefined;
    const own = {
      ...(dispatch.receipt && { 'procura/receipt': dispatch.receipt }),
      ...(key && { [IDEMPOTENCY_KEY]: key }),
    };
    const params = forServer(this.#session, method, { ...request.params, ...checked }, own);
    const idempotencyKey = round === 0 ? key : undefined;
    const call = { decisionId: dispatch.decisionId, ...parties };
    return new Promise((resolve) => {
      const sent = upstream.request(
        { id, method, params, weight, call, idempotencyKey, schema: this.#schema, mayGoOn },
        (message) => {
          if (message.value.method === 'notifications/progress') dispatch.progress();
          if (message.value.method === 'notifications/subscriptions/acknowledged') {
            // The subscription is made. Its stream stays open, and ends with a reply of its own.
            this.#exchange = { ...this.#exchange, answer: () => {} };
            void sent.reply.then((last) =>
              answer(
                last
                  ? addressed(last, id)
                  : errorText(id, ErrorCode.Refused, upstream.unavailable(sent.failure()?.why).message),
              ),
            );
            resolve('listening');
          }
          relay(message, notify);
        },
      );
      signal.addEventListener('abort', () => sent.cancel(signal.reason));
      // A server that is told to stop does not reply, and only a reply can settle a hold.
      const giveUp = canBeHeld(this.#tool) ? sent.abandon : () => signal.aborted || sent.cancel('timeout');
      dispatch.signal.addEventListener('abort', giveUp);
      sent.reply.then((reply) => {
        this.#failure = sent.failure();
        resolve(reply);
      });
    });
  }

  /** Gets the input that a tool has asked for: granted roots from Procura, and the rest from the client. */
  async #gather(reply: Message, result: JsonObject, dispatch: Dispatch): Promise<JsonObject | Withheld | undefined> {
    const { engine } = this.#session;
    const { request, answer } = this.#exchange;
    const asked = Object.entries(objectAt(result, 'inputRequests') ?? {});
    const answers = await Promise.all(asked.map(([, each]) => answerTo(this.#session, each, this.#exchange)));
    const withheld = answers.find((each) => each instanceof Withheld);
    if (withheld) return withheld;
    const rest = asked.filter((_, index) => answers[index] === 'ask');
    const own = Object.fromEntries(
      asked.flatMap(([key], index) => (answers[index] === 'ask' ? [] : [[key, answers[index] as Json]])),
    );
    const hasOwn = rest.length < asked.length;
    const { requestState } = result;
    if (hasOwn && rest.length === 0) return { inputResponses: own, requestState } as JsonObject;

    const shown = hasOwn ? withResult(reply, { ...result, inputRequests: Object.fromEntries(rest) }) : reply;
    const repeated = this.#awaitRepeat(repeatKey(request, requestState), dispatch.signal);
    answer(addressed(shown, request.id));
    const next = await repeated;
    if (!next) return undefined;
    this.#exchange = next;
    // The call was admitted with the first request's signal, which can no longer abort.
    next.signal.addEventListener('abort', () => engine.calls.stopWaiting(dispatch.decisionId));
    dispatch.progress();
    return hasOwn ? { inputResponses: { ...objectAt(paramsOf(next), 'inputResponses'), ...own } } : {};
  }

  #awaitRepeat(key: string, signal: AbortSignal): Promise<Exchange | undefined> {
    const { awaitingInput } = this.#session;
    return new Promise((resolve) => {
      if (signal.aborted) return resolve(undefined);
      const take = (exchange?: Exchange) => {
        const others = awaitingInput.get(key)?.filter((each) => each !== take) ?? [];
        if (others.length > 0) awaitingInput.set(key, others);
        else awaitingInput.delete(key);
        resolve(exchange);
      };
      awaitingInput.set(key, [...(awaitingInput.get(key) ?? []), take]);
      signal.addEventListener('abort', () => take());
    });
  }
}
