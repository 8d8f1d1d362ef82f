/** `connect`: an enforcement point in the host's process, which a Procura server decides for over `/v1`. */

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { freeze } from '../../core/request/freeze.ts';
import { scalarAt } from '../../core/request/outcome.ts';
import { replyPathsOf } from '../../core/request/tool.ts';
import { type CallOptions, claimsOf, type Dispatch, type Send } from '../../engine/call.ts';
import type { Host } from '../../engine/engine.ts';
import type { Asked } from '../../engine/entries/questions.ts';
import type { Report, Reserved } from '../../engine/entries/remote.ts';
import { type Outcome, refused } from '../../engine/outcome.ts';
import type { OwnGrant } from '../../engine/own-grant.ts';
import { reasonsFor } from '../../engine/refusal.ts';
import { type Reply, type ReplyTerms, readReply } from '../../engine/reply.ts';
import { cancelled, meetObligations, type Obligations, sendAndWait, sendBy } from '../../engine/send.ts';
import { within } from '../../util/deadline.ts';
import { ProcuraError, REASON_CODES, type Reason, refusal } from '../../util/errors.ts';
import {
  isList,
  isObject,
  type Json,
  type JsonObject,
  objectOr,
  parseJson,
  stringify,
  valueAt,
} from '../../util/json.ts';
import { webFetch } from '../../util/network.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { comparisonOf, SIZE } from './compare.ts';
import { type Ask, remoteGrant } from './own.ts';

const TIMEOUT_MS = 30 * SECOND_MS;
const CLOSING_GRACE_MS = 2 * SECOND_MS;
const KEEP_REPORTING_MS = 10 * MINUTE_MS;

/** The grant, the actor and the context are the token's. If they are given too, they must agree with it. */
export type RemoteCallOptions = Partial<CallOptions>;

export interface ConnectOptions extends Pick<Host, 'obligations'> {
  /** A Bearer token for the tool's service, or a function that is asked for one before each call. */
  token:
    | string
    | ((wanted: {
        service: string;
        grant: string | undefined;
        context: string | undefined;
      }) => string | Promise<string>);
}

const unreachable: Reason = { code: 'SERVICE_UNAVAILABLE', detail: 'the Procura server did not answer' };

/** Connects to `procura serve`. Nothing is sent until the first call. */
export async function connect(url: string, options: ConnectOptions): Promise<Connection> {
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw refusal('CONFIGURATION_INVALID', "connect needs the server's http or https URL");
  if (!options?.token) throw refusal('CONFIGURATION_INVALID', 'connect needs a token, or a function that gives one');
  return new Connection(url, options);
}

/** An enforcement point that leaves decisions and the ledger to a server, and checks each decision before it acts on it. */
export class Connection {
  readonly #url: string;
  readonly #token: ConnectOptions['token'];
  readonly #obligations: Obligations;
  readonly #running = new Set<Promise<unknown>>();
  readonly #stops = new Map<string, () => void>();
  readonly #closing = new AbortController();

  /** @internal */
  constructor(url: string, { token, obligations = {} }: ConnectOptions) {
    this.#url = url.replace(/\/$/, '');
    this.#token = token;
    this.#obligations = new Map(Object.entries(obligations));
  }

  get #isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  /** The same as `guard` of a local Procura. */
  // biome-ignore lint/suspicious/noExplicitAny: a handler without a type takes any arguments
  guard<Args = any, Value = unknown>(
    tool: string,
    handler: (args: Args, dispatch: Dispatch) => Value,
  ): (args: Args, options?: RemoteCallOptions) => Promise<Outcome<Awaited<Value>>> {
    const send = sendBy(handler);
    return (args, options) => {
      const running = this.#enforce(tool, args, { ...options }, send).catch((error) =>
        refused(randomUUID(), reasonsFor(error), false),
      );
      this.#running.add(running);
      return running.finally(() => this.#running.delete(running));
    };
  }

  /** The same as `own` of a local Procura. The options are only for a `token` that is a function. */
  own({
    service = '',
    ...options
  }: Pick<RemoteCallOptions, 'grant' | 'context'> & { service?: string } = {}): OwnGrant {
    const ask: Ask = async (path, body, signal) => {
      if (this.#isClosed) throw refusal('SERVICE_UNAVAILABLE', 'the connection is closed');
      const answer = await request(this.#url, `own/${path}`, await this.#tokenFor(service, options), body, signal);
      if (answer.status !== 200) throw errorOf(answer);
      return answer.body as never;
    };
    return remoteGrant(ask, this.#closing.signal);
  }

  /** @internal */
  async ask(tool: string, args: unknown, options: RemoteCallOptions): Promise<Asked> {
    if (this.#isClosed) return { isRoutine: false };
    try {
      const call = { tool, args: freeze(args ?? {}, SIZE), ...claimsOf(options as CallOptions) };
      const question = { ...call, obligations: [...this.#obligations.keys()], ask: true };
      const { body } = await request(this.#url, 'decide', await this.#tokenFor(tool, options), question);
      if (body.approvalId === undefined) return { isRoutine: body.effect === 'allow' };
      return { isRoutine: false, pending: body as unknown as Outcome<never> };
    } catch {
      // A fault is left for the call itself to report.
      return { isRoutine: false };
    }
  }

  async #enforce<Value>(
    tool: string,
    given: unknown,
    options: RemoteCallOptions,
    send: Send<Value>,
  ): Promise<Outcome<Value>> {
    const args = freeze(given === undefined ? {} : given, SIZE) as JsonObject;
    const claims = claimsOf(options as CallOptions);
    if (this.#isClosed) throw refusal('SERVICE_UNAVAILABLE', 'the connection is closed');
    const token = await this.#tokenFor(tool, options);
    const askedAtMs = Date.now();
    const answer = await request(this.#url, 'reserve', token, {
      tool,
      args,
      ...claims,
      obligations: [...this.#obligations.keys()],
    });
    if (answer.status !== 200 || answer.body.status !== 'reserved') return outcomeOf(answer, randomUUID());

    const reserved = answer.body as unknown as Reserved;
    const { decisionId, reservation, input, decision } = reserved;
    const stop = async (outcome: Outcome<never>, reason?: Reason) => {
      await this.#report(reservation, { ended: 'never_left', reason: reason?.code });
      return outcome;
    };
    const comparison = comparisonOf(tool, args, reserved, askedAtMs);
    const obliged = {
      decisionId,
      tool,
      principal: input.principal.id,
      actor: input.agent.id,
      grant: input.authority.grantId,
      args: comparison.args,
    };
    let reasons = comparison.objections(this.#obligations);
    if (reasons.length === 0)
      reasons = await meetObligations(this.#obligations, decision.obligations, obliged, comparison.remainingMs());
    if (options.signal?.aborted || this.#isClosed) reasons.push(cancelled);
    if (reasons.length > 0) return stop(refused(decisionId, reasons, false), reasons[0]);

    // If this answer is lost, the call may be marked dispatched. It has not left, and the report says so.
    const dispatched = await request(this.#url, 'dispatch', reservation, {
      inputDigest: comparison.digestOf(comparison.args),
    });
    if (dispatched.status !== 200 || dispatched.body.status !== 'dispatched')
      return stop(outcomeOf(dispatched, decisionId));

    const report = (reply: Reply<Value>) => this.#report(reservation, reportOf(reply, reserved));
    const reply = await sendAndWait(send, comparison.args, {
      decisionId,
      idempotencyKey: reserved.idempotencyKey,
      receipt: reserved.receipt,
      timeoutMs: reserved.timeoutMs,
      hasExpired: !(comparison.remainingMs() > 0),
      isCancelled: this.#isClosed || options.signal?.aborted === true,
      signal: options.signal,
      isDecided: comparison.isDecided,
      recheck: async () => ['SERVICE_UNAVAILABLE'],
      onWait: (giveUp) => this.#stops.set(decisionId, giveUp),
      onLateReply: report,
    });
    this.#stops.delete(decisionId);
    await report(reply);
    return readReply(decisionId, reply, reserved, false).outcome;
  }

  async #tokenFor(tool: string, { grant, context }: RemoteCallOptions): Promise<string> {
    try {
      return typeof this.#token === 'string'
        ? this.#token.trim()
        : await this.#token({ service: tool.split('/')[0] ?? '', grant, context });
    } catch {
      throw refusal('SERVICE_UNAVAILABLE', 'no token could be had');
    }
  }

  /** Resolves after the first try, and keeps trying through an outage. A call that is never reported becomes a hold. */
  async #report(reservation: string, report: Report): Promise<void> {
    const isOver = async () => {
      const { status } = await request(this.#url, 'settle', reservation, report);
      return status !== 0 && status !== 429 && status < 500;
    };
    const retry = async () => {
      const deadlineMs = performance.now() + KEEP_REPORTING_MS;
      do await sleep(SECOND_MS, undefined, { ref: false });
      while (!(await isOver()) && performance.now() < deadlineMs);
    };
    if (!(await isOver())) void retry();
  }

  /** Takes no more calls. One whose tool has not answered within two seconds ends with an unknown outcome. */
  async close(): Promise<void> {
    const finished = Promise.all(this.#running);
    this.#closing.abort();
    await within(CLOSING_GRACE_MS, finished);
    for (const stop of this.#stops.values()) stop();
    await finished;
  }
}

interface Answer {
  /** 0 if no answer came. */
  readonly status: number;
  readonly body: JsonObject;
}

/** Posts to a server's `/v1`, or without a body reads from it. It never rejects. */
async function request(
  base: string,
  path: string,
  credential: string,
  body?: object,
  signal?: AbortSignal,
): Promise<Answer> {
  try {
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const response = await webFetch(`${base}/v1/${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${credential}`, 'content-type': 'application/json' },
      body: body && stringify(body),
      redirect: 'error',
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    const text = await response.text();
    const parsed = /json/.test(response.headers.get('content-type') ?? '') ? parseJson(text, 1000) : {};
    return { status: response.status, body: isObject(parsed) ? parsed : {} };
  } catch {
    return { status: 0, body: {} };
  }
}

function reportOf(reply: Reply<unknown>, terms: ReplyTerms): Report {
  if (reply.ended === 'never_left') return { ended: reply.ended, reason: reply.reasons[0]?.code };
  const code = reply.ended === 'error_reply' ? reply.code : undefined;
  return {
    ended: reply.ended,
    code: Number.isInteger(code) || (typeof code === 'string' && code.length <= 256) ? (code as string) : undefined,
    reply: 'data' in reply ? excerptOf(reply.data, replyPathsOf(terms)) : undefined,
  };
}

/** The server is told no more of a reply than the declaration reads. */
function excerptOf(data: unknown, paths: readonly (readonly string[])[]): JsonObject | undefined {
  let excerpt: JsonObject | undefined;
  const put = (into: Json | undefined, [key, ...rest]: readonly string[], text: string): Json =>
    key === undefined ? text : { ...objectOr(into), [key]: put(valueAt(into, [key]), rest, text) };
  for (const path of paths) {
    const text = scalarAt(data, path);
    if (text !== undefined && text.length <= MAX_EXCERPT_LENGTH) excerpt = put(excerpt, path, text) as JsonObject;
  }
  return excerpt;
}

const MAX_EXCERPT_LENGTH = 512;

function errorOf({ status, body: { reasonCodes, detail } }: Answer): ProcuraError {
  const named = isList(reasonCodes) && status !== 503 && REASON_CODES.find((code) => code === reasonCodes[0]);
  const code = named || (status === 401 ? 'CREDENTIAL_NOT_FOUND' : status === 400 && 'ARGUMENTS_INVALID');
  return code ? refusal(code, String(detail)) : new ProcuraError([unreachable]);
}

const REFUSALS: readonly unknown[] = ['denied', 'approval_required', 'invalid', 'duplicate', 'unavailable'];

/** The server's refusal. If it made no decision, the outcome has an id that no record has. */
function outcomeOf({ status, body }: Answer, otherId: string): Outcome<never> {
  if (REFUSALS.includes(body.outcome) && typeof body.decisionId === 'string') {
    const { outcome, decisionId, detail, approvalId, approvalUrl, reasonCodes } = body;
    return {
      status: outcome,
      decisionId,
      message: detail,
      ...(approvalId && { approvalId }),
      ...(approvalUrl && { approvalUrl }),
      ...(reasonCodes && { reasonCodes }),
    } as Outcome<never>;
  }
  if (status === 401 || status === 403) {
    return {
      status: 'denied',
      decisionId: otherId,
      message: `The call did not run, because its token was refused: ${body.detail}`,
    };
  }
  const invalid: Reason = {
    code: status === 413 ? 'REQUEST_TOO_LARGE' : 'ARGUMENTS_INVALID',
    detail: String(body.detail).replace(/\.$/, ''),
  };
  return refused(otherId, [status === 400 || status === 413 ? invalid : unreachable], false);
}
