import type { IncomingHttpHeaders } from 'node:http';
import { canBeHeld, readsReply } from '../../core/request/tool.ts';
import type { Config, Service } from '../../deployment/config/config.ts';
import {
  type AssertedCall,
  type Outbound,
  type OutboundRequest,
  outboundOf,
  wasNotSent,
} from '../../deployment/outbound.ts';
import type { Signer } from '../../deployment/signer.ts';
import type { Dispatch } from '../../engine/call.ts';
import { reasonsFor } from '../../engine/refusal.ts';
import { neverLeft, type Reply } from '../../engine/reply.ts';
import { messageOf, type Reason } from '../../util/errors.ts';
import type { Json, JsonObject } from '../../util/json.ts';
import { warn } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import type { Share } from '../message.ts';
import { type Answer, formatOf, readAnswer } from './answer.ts';
import { type RoutedRequest, readArguments, writeArguments } from './arguments.ts';
import { DataReader } from './data.ts';
import { keysOf } from './echo.ts';
import { baseOf } from './links.ts';

/** No rule sees these, so they only choose the API's version or a reply's form, or make a request conditional. */
const PASSED_HEADER =
  /^(accept(-language)?|if-((none-)?match|(un)?modified-since|range)|range|last-event-id|[a-z-]+-(version|beta))$/;

/** How long a connection stays open, after its caller has stopped waiting, for a reply that settles its hold or answers its retry. */
const LATE_REPLY_MS = 5 * MINUTE_MS;

/** Passes a reply on before its call is settled, and shows `watch` each chunk. False if it broke off at either end. */
export type Relay = (answer: Answer, decisionId: string, watch: (chunk: Buffer) => void) => Promise<boolean>;

/** A call that was allowed. */
interface Forwarded {
  readonly config: Config;
  readonly routed: RoutedRequest;
  readonly headers: IncomingHttpHeaders;
  /** Counts the reply until its caller has read it. */
  readonly share: Share;
  readonly relay: Relay;
  readonly parties: Omit<AssertedCall, 'decisionId'>;
}

interface Link {
  readonly outbound: Outbound;
  /** Requests that stay open only for a late reply. */
  lingering: number;
}

/** Step 8 for HTTP APIs. */
export class Forwarder {
  readonly #signer: Signer;
  /** A tenant's changed file gives a new configuration. The old one's connections close by themselves when idle. */
  readonly #links = new WeakMap<Config, Map<string, Link>>();
  readonly #underWay = new Set<AbortController>();

  constructor(signer: Signer) {
    this.#signer = signer;
  }

  async send(call: Forwarded, args: JsonObject, dispatch: Dispatch): Promise<Reply<Answer>> {
    const { config } = call;
    const { tool } = call.routed;
    const service = config.services.get(tool.service) as Service;
    let request: OutboundRequest;
    try {
      request = await requestOf(call, service, args, dispatch);
    } catch (error) {
      const { code, detail } = reasonsFor(error)[0] as Reason;
      if (code === 'CONFIGURATION_INVALID') return unreachable(detail);
      return neverLeft([{ code, detail }]);
    }

    const link = this.#linkTo(service, config);
    const controller = new AbortController();
    let lingering: NodeJS.Timeout | undefined;
    const onAbandoned = () => {
      const isAwaited = canBeHeld(tool) || 'idempotency-key' in call.headers;
      if (!isAwaited || link.lingering >= config.serve.max_in_flight) return controller.abort();
      link.lingering++;
      lingering = setTimeout(() => controller.abort(), LATE_REPLY_MS).unref();
    };
    dispatch.signal.addEventListener('abort', onAbandoned);
    this.#underWay.add(controller);
    try {
      const response = await link.outbound.request({ signal: controller.signal, ...request });
      const { data, ...answer } = await withData(
        call,
        await readAnswer(response, request.method, config.limits, call.share, keysOf(service)),
        dispatch,
      );
      return answer.status < 400
        ? { ended: 'succeeded', value: answer, code: answer.status, data }
        : { ended: 'error_reply', error: answer, code: answer.status, data };
    } catch (error) {
      return wasNotSent(error) ? unreachable(messageOf(error)) : { ended: 'lost' };
    } finally {
      dispatch.signal.removeEventListener('abort', onAbandoned);
      this.#underWay.delete(controller);
      if (dispatch.signal.aborted) call.share.set(0);
      if (lingering) link.lingering--;
      clearTimeout(lingering);
    }
  }

  /** Stops waiting for every reply. */
  close(): void {
    for (const controller of this.#underWay) controller.abort();
  }

  #linkTo(service: Service, config: Config): Link {
    const links = this.#links.get(config) ?? new Map<string, Link>();
    const link = links.get(service.name) ?? { outbound: outboundOf(service, config, this.#signer), lingering: 0 };
    this.#links.set(config, links.set(service.name, link));
    return link;
  }
}

async function requestOf(
  call: Forwarded,
  service: Service,
  args: JsonObject,
  dispatch: Dispatch,
): Promise<OutboundRequest> {
  const { routed, headers, parties } = call;
  const { tool } = routed;
  const message = writeArguments(routed, args);
  // Step 1 may have rewritten an argument, so what was built is read back and held against the decision.
  dispatch.verify((await readArguments(routed, message)).args);
  return {
    method: tool.route.method,
    url: `${baseOf(service, tool)}/${message.segments.join('/')}${message.query && `?${message.query}`}`,
    headers: {
      ...Object.fromEntries(Object.entries(headers).filter(([name]) => PASSED_HEADER.test(name))),
      ...message.headers,
      'content-type': message.body?.type || undefined,
      'idempotency-key': dispatch.idempotencyKey,
      'procura-receipt': dispatch.receipt,
    },
    body: message.body?.bytes,
    call: { decisionId: dispatch.decisionId, ...parties },
  };
}

/** Reads the reply if its tool's declaration does. A stream is passed on meanwhile, since its end says what was used. */
async function withData(
  call: Forwarded,
  answer: Answer,
  dispatch: Dispatch,
): Promise<Answer & { data?: Json | undefined }> {
  const { status, headers, body } = answer;
  if (body?.rest && dispatch.signal.aborted) {
    body.rest.destroy();
    return { ...answer, body: undefined };
  }
  if (!body || !readsReply(call.routed.tool)) return answer;
  const reader = new DataReader(headers, call.config.limits);
  if (!body.rest) {
    for (const chunk of body.chunks) reader.add(chunk);
    return { ...answer, data: reader.end() };
  }
  if (status >= 300 || formatOf(headers) === 'json') return answer;
  const isWhole = await call.relay(answer, dispatch.decisionId, (chunk) => {
    dispatch.progress();
    reader.add(chunk);
  });
  return isWhole ? { ...answer, data: reader.end() } : answer;
}

function unreachable(detail: string): Reply<never> {
  warn(detail);
  return neverLeft([{ code: 'SERVICE_UNAVAILABLE', detail }]);
}
