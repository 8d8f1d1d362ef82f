/** `procura/upstream`: lets a service refuse every request that did not come through the gateway. */
import {
  createLocalJWKSet,
  createRemoteJWKSet,
  errors,
  type JSONWebKeySet,
  type JWTVerifyGetKey,
  jwtVerify,
} from 'jose';
import { ASSERTION_HEADER, ASSERTION_TTL_SECONDS, ASSERTION_TYPE, digestOfRequest } from './deployment/assertion.ts';

const CLOCK_TOLERANCE_SECONDS = 5;
const KEYS_MAX_AGE_MS = 5000;
const KEYS_COOLDOWN_MS = 1000;

/** Resolves to true the first time that it is given an id, and to false from then until `untilMs`. It must be atomic. */
export type FirstUse = (id: string, untilMs: number) => boolean | Promise<boolean>;

export interface VerifierOptions {
  /** The URL of the gateway's `/.well-known/jwks.json`, or the keys themselves. */
  keys: string | URL | JSONWebKeySet;
  /** The service's name in the gateway's configuration. */
  service: string;
  /** Without it any tenant is accepted, and the service must keep them apart by the one that is returned. */
  tenant?: string | undefined;
  /** Instances of one service must share this. The default is the memory of this process. */
  firstUse?: FirstUse | undefined;
}

/** A request of node:http, Express or Fastify. */
export interface ReceivedRequest {
  readonly method?: string | undefined;
  readonly url?: string | undefined;
  readonly originalUrl?: string | undefined;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
}

/** What the gateway vouches for. A request that is no call, such as MCP's `initialize`, has only a tenant. */
export interface Assertion {
  readonly tenant: string;
  readonly principal: string | undefined;
  readonly actor: string | undefined;
  readonly grant: string | undefined;
  readonly decisionId: string | undefined;
}

export class RefusedError extends Error {
  override readonly name = 'RefusedError';
  readonly code: 'MISSING' | 'INVALID' | 'EXPIRED' | 'ALTERED' | 'REPLAYED' | 'UNAVAILABLE';
  /** The status to answer with. Express and Fastify use it by themselves. */
  readonly statusCode: 401 | 503;

  constructor(code: RefusedError['code'], options?: ErrorOptions) {
    super(
      code === 'UNAVAILABLE' ? 'the assertion cannot be checked now' : `the assertion is ${code.toLowerCase()}`,
      options,
    );
    this.code = code;
    this.statusCode = code === 'UNAVAILABLE' ? 503 : 401;
  }
}

interface Claims {
  iat: number;
  exp: number;
  jti: string;
  tenant: string;
  digest: string;
  act?: { sub: string };
  grant?: string;
  decision?: string;
}

/** Make one when the service starts. Give it each request with its raw body; it rejects with a RefusedError. */
export function createVerifier({ keys, service, tenant, firstUse = inMemory() }: VerifierOptions) {
  // To jose, an audience that is left out means any.
  if (typeof service !== 'string' || service === '') throw new TypeError("service must be the service's name");
  const findKey =
    typeof keys === 'string' || keys instanceof URL ? fetchedKeys(new URL(keys)) : createLocalJWKSet(keys);
  const startedAt = Date.now() / 1000;
  const expected = {
    audience: service,
    typ: ASSERTION_TYPE,
    algorithms: ['ES256'],
    requiredClaims: ['exp', 'jti', 'tenant', 'digest'],
    maxTokenAge: ASSERTION_TTL_SECONDS,
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
  };

  return async function verify(request: ReceivedRequest, body?: string | Uint8Array): Promise<Assertion> {
    const { method = '', url = '', originalUrl = url, headers } = request;
    const token = headers[ASSERTION_HEADER];
    if (typeof token !== 'string') throw new RefusedError('MISSING');
    // Otherwise a body that was never handed over would pass for the empty one of the request that was signed.
    if (body === undefined && (headers['transfer-encoding'] || Number(headers['content-length']) > 0))
      throw new RefusedError('ALTERED');
    const { payload } = await jwtVerify<Claims>(token, findKey, expected).catch((cause: unknown) => {
      if (cause instanceof RefusedError) throw cause;
      throw new RefusedError(cause instanceof errors.JWTExpired ? 'EXPIRED' : 'INVALID');
    });
    if (tenant !== undefined && payload.tenant !== tenant) throw new RefusedError('INVALID');
    // A restart forgets what was used before it.
    if (payload.iat < startedAt) throw new RefusedError('EXPIRED');
    if (payload.digest !== digestOfRequest(method, originalUrl, body)) throw new RefusedError('ALTERED');
    let isFirst: boolean;
    try {
      isFirst = await firstUse(payload.jti, (payload.exp + 2 * CLOCK_TOLERANCE_SECONDS) * 1000);
    } catch (cause) {
      throw new RefusedError('UNAVAILABLE', { cause });
    }
    if (isFirst !== true) throw new RefusedError('REPLAYED');
    const { sub: principal, act, grant, decision: decisionId } = payload;
    return { tenant: payload.tenant, principal, actor: act?.sub, grant, decisionId };
  };
}

function fetchedKeys(url: URL): JWTVerifyGetKey {
  const find = createRemoteJWKSet(url, { cacheMaxAge: KEYS_MAX_AGE_MS, cooldownDuration: KEYS_COOLDOWN_MS });
  const isUnknown = (error: unknown) =>
    error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys;
  return (header, token) =>
    find(header, token)
      .catch(async (error: unknown) => {
        if (!isUnknown(error)) throw error;
        // The key may be newer than the last fetch. Waiting for the next one saves a good call from being refused.
        await new Promise((resolve) => setTimeout(resolve, KEYS_COOLDOWN_MS + 10));
        return find(header, token);
      })
      .catch((cause: unknown) => {
        throw isUnknown(cause) ? new RefusedError('INVALID') : new RefusedError('UNAVAILABLE', { cause });
      });
}

/** Remembers up to `capacity` assertions. When it is full it refuses, because one that it forgot could be replayed. */
export function inMemory(capacity = 500_000): FirstUse {
  const byDeadline = new Map<number, Set<string>>();
  return (id, untilMs) => {
    let count = 0;
    for (const [deadlineMs, ids] of byDeadline) {
      if (deadlineMs < Date.now()) byDeadline.delete(deadlineMs);
      else if (ids.has(id)) return false;
      else count += ids.size;
    }
    if (count >= capacity) throw new RangeError(`more than ${capacity} assertions are in force`);
    byDeadline.set(untilMs, (byDeadline.get(untilMs) ?? new Set<string>()).add(id));
    return true;
  };
}
