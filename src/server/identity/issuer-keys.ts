/** Finds an outside issuer's keys, and verifies a token with them. */
import { createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { type Issuer, isProtected } from '../../deployment/config/serve.ts';
import { expand } from '../../util/env.ts';
import { webFetch } from '../../util/network.ts';
import { readAtMost } from '../../util/response.ts';
import { warn } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { ALGORITHMS, TOLERANCE_SECONDS } from './access.ts';
import { OAuthError } from './error.ts';

const FETCH_TIMEOUT_MS = 5 * SECOND_MS;
const RETRY_AFTER_MS = SECOND_MS;
const MAX_DOCUMENT_BYTES = 1024 * 1024;

/** An issuer as one configuration has it. Two that name the same URL share nothing, not even keys. */
export interface Entry {
  readonly url: string;
  readonly issuer: Issuer;
  /** The name of the tenant that brought it, and that alone it speaks for. */
  readonly of: string | undefined;
  readonly ask: Ask;
  keys?: Promise<JWTVerifyGetKey> | undefined;
}

export const entryOf = (issuer: Issuer, of?: string): Entry => ({
  url: expand(issuer.url),
  issuer,
  of,
  ask: withPauses(issuer),
});

export function verify(entry: Entry, token: string, nowMs: number) {
  const getKey: JWTVerifyGetKey = async (...parts) => {
    try {
      entry.keys ??= keysOf(entry.url, entry.issuer, entry.ask);
      const keys = await entry.keys.catch((error: unknown) => {
        entry.keys = undefined;
        throw error;
      });
      return await keys(...parts);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      throw new OAuthError('temporarily_unavailable', "the issuer's keys could not be fetched", 503);
    }
  };
  const options = {
    algorithms: ALGORITHMS,
    currentDate: new Date(nowMs),
    clockTolerance: TOLERANCE_SECONDS,
    requiredClaims: ['exp', 'aud'],
  };
  return jwtVerify(token, getKey, options);
}

type Ask = <T>(work: () => Promise<T>) => Promise<T>;

/** Anyone can send a token that names an issuer, so one that has just failed is left alone for a while. */
function withPauses({ url }: Issuer): Ask {
  let pausedUntilMs = 0;
  return async (work) => {
    if (performance.now() < pausedUntilMs) throw new Error('the issuer has just failed');
    return work().catch((error: unknown) => {
      pausedUntilMs = performance.now() + RETRY_AFTER_MS;
      warn(`the keys of the issuer ${url} could not be fetched`);
      throw error;
    });
  };
}

async function keysOf(url: string, { jwks, fence }: Issuer, ask: Ask): Promise<JWTVerifyGetKey> {
  const place = await ask(async () => new URL(jwks === undefined ? await discover(url, fence) : expand(jwks)));
  return createRemoteJWKSet(place, {
    timeoutDuration: FETCH_TIMEOUT_MS,
    cooldownDuration: 5 * SECOND_MS,
    [customFetch]: (address, options) => ask(() => fetchKeys(address, options, fence)),
  });
}

async function documentIn<Document>({ body }: Response): Promise<Document> {
  const bytes = await readAtMost(body, MAX_DOCUMENT_BYTES);
  if (!bytes) throw new Error("the issuer's answer is too large");
  return JSON.parse(new TextDecoder().decode(bytes));
}

/** A SPIFFE bundle is a JWK Set whose token keys have a `use` of their own. */
async function fetchKeys(address: string, options: RequestInit, fence: Issuer['fence']): Promise<Response> {
  const response = await webFetch(address, options, fence);
  const { keys } = await documentIn<{ keys: { use?: string }[] }>(response);
  if (!response.ok) throw new Error('the issuer answered with an error');
  return Response.json({ keys: keys.map((key) => (key.use === 'jwt-svid' ? { ...key, use: 'sig' } : key)) });
}

/** Finds an issuer's keys by OpenID Connect Discovery, or else by RFC 8414. */
async function discover(issuer: string, fence: Issuer['fence']): Promise<string> {
  const { origin, pathname } = new URL(issuer);
  const path = pathname.replace(/\/$/, '');
  for (const address of [
    `${origin}${path}/.well-known/openid-configuration`,
    `${origin}/.well-known/oauth-authorization-server${path}`,
  ]) {
    const response = await webFetch(
      address,
      { redirect: 'manual', signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) },
      fence,
    );
    const metadata = await documentIn<{ issuer?: string; jwks_uri?: string }>(response).catch(() => undefined);
    if (response.ok && metadata?.issuer === issuer && metadata.jwks_uri && isProtected(metadata.jwks_uri))
      return metadata.jwks_uri;
  }
  throw new Error('the issuer has no metadata');
}
