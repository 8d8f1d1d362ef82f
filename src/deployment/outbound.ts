import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SignJWT } from 'jose';
import { Agent, buildConnector, type Dispatcher, EnvHttpProxyAgent, Pool } from 'undici';
import { absolutePath } from '../resolve/paths.ts';
import { getOrInsert } from '../util/cache.ts';
import { expand, expandValues } from '../util/env.ts';
import { errorCode, ProcuraError } from '../util/errors.ts';
import { proxyFor, throughProxy, USER_AGENT } from '../util/network.ts';
import { ASSERTION_HEADER, ASSERTION_TTL_SECONDS, ASSERTION_TYPE, digestOfRequest } from './assertion.ts';
import type { Config, Service } from './config/config.ts';
import type { Signer } from './signer.ts';

/** Who acts for whom, and under which decision. */
export interface AssertedCall {
  readonly decisionId: string;
  readonly principal: string;
  readonly actor: string;
  readonly grant: string;
}

export interface OutboundRequest {
  readonly method: string;
  /** Absolute, with the environment already read. */
  readonly url: string | URL;
  /** The service's own headers replace any of the same name. */
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
  readonly body?: string | Uint8Array | undefined;
  /** The only thing that ends a wait. */
  readonly signal?: AbortSignal | undefined;
  readonly call?: AssertedCall | undefined;
}

/** The connections to one service of one tenant. A request is sent at most once, and no redirect is followed. */
export interface Outbound {
  /** Resolves with the head of the reply; its body must be read or destroyed. Rejects only with an OutboundError. */
  request(request: OutboundRequest): Promise<Dispatcher.ResponseData>;
  /** Ends every request that is still under way. */
  close(): Promise<void>;
}

/** A library's error may quote a URL or a header, and either may hold a credential. Only its code is kept. */
export class OutboundError extends Error {
  override readonly name = 'OutboundError';
  readonly code: string | undefined;
  readonly mayHaveLeft: boolean;

  constructor(service: string, cause: unknown, mayHaveLeft: boolean) {
    const code = errorCode(cause)?.match(/^[A-Z][A-Z\d_]{0,63}$/)?.[0];
    const why = cause instanceof ProcuraError ? cause.message : code;
    super(`the service ${service} ${mayHaveLeft ? 'did not answer' : 'could not be reached'}${why ? `: ${why}` : ''}`);
    this.code = code;
    this.mayHaveLeft = mayHaveLeft;
  }
}

/** Whether it is certain that no byte of the request was sent: it could not be built, or no connection was made. */
export const wasNotSent = (error: unknown): boolean => error instanceof OutboundError && !error.mayHaveLeft;

export function outboundOf(service: Service, config: Config, signer: Signer | undefined): Outbound {
  // An error's code does not say when it happened: a reset can come before or after a write. Its source does.
  const failedConnections = new WeakSet<object>();
  const watched =
    (connect: buildConnector.connector): buildConnector.connector =>
    (options, done) => {
      const fail = (error: Error) => {
        failedConnections.add(error);
        done(error, null);
      };
      try {
        connect(options, (error, socket) => (error ? fail(error) : done(null, socket)));
      } catch (error) {
        queueMicrotask(() => fail(error as Error));
      }
    };
  const tls = () => ({ ...tlsOf(service, config), timeout: 0, allowH2: false });
  const { fence } = service;
  const connect: buildConnector.connector = (options, done) =>
    buildConnector({ ...tls(), ...(fence && { lookup: fence.lookup }) })(options, done);
  const factory = (origin: string | URL, options: Pool.Options) =>
    new Pool(origin, { ...options, connect: watched(options.connect as buildConnector.connector) });
  const agents = new Map<string | undefined, Dispatcher>();
  let isClosed = false;

  function agentFor(url: URL): Dispatcher {
    if (isClosed) throw new Error('closed');
    const proxy = proxyFor(url);
    return getOrInsert(agents, proxy, () =>
      proxy
        ? new EnvHttpProxyAgent({ ...throughProxy(proxy), connect, factory, requestTls: tls() })
        : new Agent({ connect, factory }),
    );
  }

  async function prepare({ method, url, headers, body, signal, call }: OutboundRequest) {
    const target = new URL(url);
    await fence?.check(target.hostname, proxyFor(target));
    const { origin, pathname, search } = target;
    const path = pathname + search;
    const all = new Map<string, string | undefined>([['user-agent', USER_AGENT]]);
    for (const [name, value] of [...Object.entries(headers ?? {}), ...Object.entries(expandValues(service.headers))])
      if (value !== undefined) all.set(name.toLowerCase(), value);
    const claims = () => ({ aud: service.name, tenant: config.tenant, digest: digestOfRequest(method, path, body) });
    // It names a person, so only a service that asks for it gets it.
    all.set(ASSERTION_HEADER, service.assertion && signer ? await assert(signer, claims(), call) : undefined);
    signal?.throwIfAborted();
    const options = { origin, path, method, headers: Object.fromEntries(all), body, signal, idempotent: false };
    return { agent: agentFor(target), options: { headersTimeout: 0, bodyTimeout: 0, ...options } };
  }

  return {
    async request(request) {
      const { agent, options } = await prepare(request).catch((error: unknown) => {
        throw new OutboundError(service.name, error, false);
      });
      try {
        return await untilAborted(agent.request(options), request.signal);
      } catch (error) {
        // undici checks a request's headers before it queues it.
        const isUnsent = failedConnections.has(error as object) || errorCode(error) === 'UND_ERR_INVALID_ARG';
        throw new OutboundError(service.name, error, !isUnsent);
      }
    },
    async close() {
      isClosed = true;
      await Promise.all(Array.from(agents.values(), (agent) => agent.destroy()));
    },
  };
}

/** The files are read for each new connection, so a renewed certificate needs no restart, except behind a proxy. */
export function tlsOf({ tls = {} }: Service, { folder }: Config) {
  const read = (path: string | undefined) => (path ? readFileSync(absolutePath(expand(path), folder)) : undefined);
  return { ca: read(tls.ca), cert: read(tls.cert), key: read(tls.key) };
}

async function assert(signer: Signer, claims: object, call: AssertedCall | undefined): Promise<string> {
  const { kid, alg, privateKey } = await signer.current();
  // With its fraction, so that a verifier can tell whether it was made before or after its own start.
  const iat = Date.now() / 1000;
  return new SignJWT({
    ...claims,
    ...(call && { sub: call.principal, act: { sub: call.actor }, grant: call.grant, decision: call.decisionId }),
    iat,
    exp: Math.floor(iat) + ASSERTION_TTL_SECONDS,
    jti: randomUUID(),
  })
    .setProtectedHeader({ typ: ASSERTION_TYPE, alg, kid })
    .sign(privateKey);
}

/** undici notices an abort only once it has a connection, which a host that drops packets never gives it. */
function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
