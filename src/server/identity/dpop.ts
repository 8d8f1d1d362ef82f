import { hash } from 'node:crypto';
import { calculateJwkThumbprint, EmbeddedJWK, type JWK, jwtVerify } from 'jose';
import type { Tenant } from '../../deployment/tenant.ts';
import { mark } from '../../ledger/identity/credentials.ts';
import { digest } from '../../util/json.ts';
import { ALGORITHMS, TOLERANCE_SECONDS } from './access.ts';
import { OAuthError } from './error.ts';

const MAX_AGE_SECONDS = 60;

/** The request that a proof must be for. */
export interface Target {
  readonly method: string;
  readonly origin: string;
  readonly path: string;
  /** The DPoP header. */
  readonly proof: string | undefined;
}

/** Checks an RFC 9449 proof, uses it up on every replica, and returns its key's thumbprint. */
export async function checkProof(tenant: Tenant, target: Target, accessToken?: string): Promise<string> {
  const invalid = (why: string) => new OAuthError('invalid_dpop_proof', why, accessToken === undefined ? 400 : 401);
  const { payload, protectedHeader } = await jwtVerify(target.proof ?? '', EmbeddedJWK, {
    typ: 'dpop+jwt',
    algorithms: ALGORITHMS,
    currentDate: new Date(tenant.store.nowMs()),
    maxTokenAge: MAX_AGE_SECONDS,
    clockTolerance: TOLERANCE_SECONDS,
  }).catch(() => {
    throw invalid('the DPoP proof is missing, malformed, or not recent');
  });
  const { htm, htu, ath, jti, iat = 0 } = payload;
  const claimed = typeof htu === 'string' && URL.canParse(htu) ? new URL(htu) : undefined;
  const actual = new URL(target.origin + target.path);
  if (htm !== target.method || claimed?.origin !== actual.origin || claimed.pathname !== actual.pathname) {
    throw invalid('the DPoP proof is for another request');
  }
  if (accessToken !== undefined && ath !== hash('sha256', accessToken, 'base64url'))
    throw invalid('the DPoP proof is for another token');
  const thumbprint = await calculateJwkThumbprint(protectedHeader.jwk as JWK);
  const untilMs = (iat + MAX_AGE_SECONDS + 2 * TOLERANCE_SECONDS) * 1000;
  if (typeof jti !== 'string' || !(await tenant.commit(mark(digest(['dpop', thumbprint, jti]), untilMs)))) {
    throw invalid('the DPoP proof has no jti, or was used before');
  }
  return thumbprint;
}
