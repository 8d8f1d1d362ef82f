/** Tells an outside access token from an ID token, and a person's token from a client's own. */
import type { JWTPayload } from 'jose';
import { mayBeSameParty } from '../../core/grants/party.ts';

/** Where a token names its client: by OpenID Connect, by RFC 9068, in Entra's version 1, and at Okta. */
export const CLIENT_CLAIMS = ['azp', 'client_id', 'appid', 'cid'];

/** Few issuers type their access tokens as RFC 9068 asks. A token that says it is something else is not one. */
const UNTYPED = /^(application\/)?(jwt|jose)$/i;
export const ID_JAG = /^(application\/)?oauth-id-jag\+jwt$/i;
const TYPED = /^(application\/)?at\+jwt$/i;

/** Whether an outside token with this `typ` in its header can be an access token, or a workload's. */
export const mayBeAccessToken = (claims: JWTPayload, type = 'jwt'): boolean =>
  TYPED.test(type) || (UNTYPED.test(type) && !isIdToken(claims));

/** OpenID Connect gives an ID token no mark that it must have, so one with only the required claims is not recognised. */
function isIdToken(claims: JWTPayload): boolean {
  const has = (...names: string[]) => names.some((name) => claims[name] !== undefined);
  const { typ, token_use, jti, azp, aud, sub } = claims;
  // Keycloak, Cognito and Okta say so. The hashes tie an ID token to what was issued with it.
  if (typ === 'ID' || token_use === 'id' || String(jti).startsWith('ID.') || has('at_hash', 'c_hash', 's_hash'))
    return true;
  // Access tokens of Keycloak and Entra can have either sign below, and always have one of these.
  if (typ === 'Bearer' || typ === 'DPoP' || has('scope', 'scp', 'azpacr', 'appidacr')) return false;
  // An ID token tells a client who someone else is, so it is addressed to that client.
  return has('nonce') || (azp !== sub && [aud].flat().includes(azp as string));
}

/**
 * Whether an outside token was issued for one person, and not to a client in its own name. A client's own token may
 * name a principal too, but one program is then behind all its principals. A doubtful token is not personal.
 */
export function isPersonal(claims: JWTPayload, actor: string, principal: string | undefined): boolean {
  const { sub, oid, idtyp, preferred_username } = claims;
  if (principal === undefined || typeof sub !== 'string') return false;
  // RFC 9068 makes the client the subject of its own token. Auth0 adds a suffix.
  const subjects = [principal, sub.replace(/@clients$/, '')];
  const clients = [actor, ...CLIENT_CLAIMS.map((name) => claims[name])].filter((id) => typeof id === 'string');
  if (clients.some((client) => subjects.some((subject) => mayBeSameParty(client, subject)))) return false;
  // Entra and Keycloak give the client an account with an id of its own, and say so.
  return idtyp !== 'app' && oid !== sub && !String(preferred_username).startsWith('service-account-');
}
