import { createPublicKey, type JsonWebKey } from 'node:crypto';
import { decodeJwt, type JWTPayload, jwtVerify } from 'jose';
import { splitClientId } from '../../engine/admin/credentials.ts';
import type { Engine } from '../../engine/engine.ts';
import { mark } from '../../ledger/identity/credentials.ts';
import type { Agent } from '../../ledger/rows/identity.ts';
import { digest } from '../../util/json.ts';
import { isName } from '../../util/text.ts';
import { HOUR_MS } from '../../util/time.ts';
import type { Tenants } from '../tenants.ts';
import { ALGORITHMS, TOLERANCE_SECONDS } from './access.ts';
import { OAuthError } from './error.ts';

/** An agent that has just proved who it is. */
export interface Client {
  readonly clientId: string;
  readonly agent: Agent;
  readonly engine: Engine;
  readonly claims: JWTPayload;
}

/**
 * Checks an RFC 7523 assertion against the agent's registered key, and uses it up. Undefined if anything is wrong with it
 * but its audience, which is refused by name before anything is looked up, so that the answer is the same for a stranger.
 * An actor token names its `delegator` and a login names none, so a parent cannot log in with what its sub-agent gave it.
 */
export async function verifyAssertion(
  tenants: Tenants,
  assertion: string,
  origin: string,
  delegator?: string,
): Promise<Client | undefined> {
  const { sub: clientId, aud } = unverifiedClaims(assertion);
  if (typeof clientId !== 'string') return undefined;
  // OAuth 2.1 allows only our issuer identifier. Another server could name our endpoint as its own, and pass on what it got.
  const [audience, ...others] = [aud].flat();
  if (audience !== origin || others.length > 0) throw wrongAudience(origin, delegator !== undefined);
  const [name, id] = splitClientId(clientId, tenants.shared.tenant);
  const tenant = await tenants.idOf(name);
  const agent = isName(id) ? await tenants.peek(tenant, { table: 'agents', by: 'id', key: id }) : undefined;
  if (!agent) return undefined;
  const nowMs = tenants.deployment.store.nowMs();
  const verified = await jwtVerify(assertion, createPublicKey({ key: agent.jwk as JsonWebKey, format: 'jwk' }), {
    algorithms: ALGORITHMS,
    issuer: clientId,
    audience: origin,
    currentDate: new Date(nowMs),
    clockTolerance: TOLERANCE_SECONDS,
  }).catch(() => undefined);
  const { jti, exp = Infinity } = verified?.payload ?? {};
  if (!verified || typeof jti !== 'string' || exp * 1000 > nowMs + HOUR_MS + TOLERANCE_SECONDS * 1000) return undefined;
  if (verified.payload.delegator !== delegator) return undefined;
  const engine = await tenants.engineOf(tenant);
  const isFirstUse = await engine?.tenant.commit(
    mark(digest(['assertion', id, jti]), (exp + 2 * TOLERANCE_SECONDS) * 1000),
  );
  return engine && isFirstUse ? { clientId, agent, engine, claims: verified.payload } : undefined;
}

function wrongAudience(origin: string, isActorToken: boolean): OAuthError {
  const fix = `has the wrong aud. Set it to exactly ${origin}, this server's issuer, and not to the token endpoint's URL`;
  return isActorToken
    ? new OAuthError('invalid_request', `the actor_token ${fix}`)
    : new OAuthError('invalid_client', `the client assertion ${fix}`, 401);
}

function unverifiedClaims(assertion: string): JWTPayload {
  try {
    return decodeJwt(assertion);
  } catch {
    return {};
  }
}
