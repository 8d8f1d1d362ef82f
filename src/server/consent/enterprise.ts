/** MCP's enterprise-managed authorization: the company's provider vouches with an ID-JAG, and nobody is asked. */
import { mark } from '../../ledger/identity/credentials.ts';
import { digest } from '../../util/json.ts';
import { HOUR_MS, SECOND_MS } from '../../util/time.ts';
import { type Access, parseResource, TOLERANCE_SECONDS } from '../identity/access.ts';
import { checkProof } from '../identity/dpop.ts';
import { invalidGrant, invalidRequest, OAuthError } from '../identity/error.ts';
import { grantsFor } from '../identity/grants.ts';
import { heldChain, type Issued } from '../identity/login.ts';
import { scopesIn } from '../identity/scopes.ts';
import { type AppRequest, requireApp } from './credentials.ts';

export const JWT_GRANT = 'urn:ietf:params:oauth:grant-type:jwt-bearer';

const SLACK_MS = 2 * TOLERANCE_SECONDS * SECOND_MS;

/** What is said of a token that is refused is said of the grant here. */
function asRefusal(error: unknown): never {
  throw error instanceof OAuthError && error.status === 401 ? invalidGrant(error.message) : error;
}

export async function vouchedFor(request: AppRequest): Promise<Issued> {
  const { site, parameters, target } = request;
  const assertion = parameters.get('assertion');
  if (assertion === undefined) throw invalidRequest('assertion is required');
  const wanted = parameters.get('scope');
  const access = await site.authenticator.asserted(assertion, target.origin, wanted).catch(asRefusal);
  const { iss, jti, client_id } = access.claims;
  const engine = await site.tenants.engineOf(access.tenant);
  if (!engine || !access.vouched || access.principal === undefined)
    throw invalidGrant('the issuer may not give grants here. It needs templates');
  const { tenant } = engine;
  if (
    typeof jti !== 'string' ||
    typeof client_id !== 'string' ||
    access.expiresAtMs > tenant.store.nowMs() + HOUR_MS + SLACK_MS
  )
    throw invalidGrant('the assertion needs a jti and a client_id, and must expire within an hour');
  const { actor } = await requireApp(request, tenant, client_id);
  const { resource, service } = targetOf(access, request);
  const scope = grantedScope(access, wanted);
  const boundTo = target.proof === undefined ? undefined : await checkProof(tenant, target);
  if (access.boundTo !== undefined && access.boundTo !== boundTo)
    throw invalidGrant('the assertion is bound to a key, which a DPoP proof must show');
  if (!(await tenant.commit(mark(digest(['id-jag', iss, jti]), access.expiresAtMs + SLACK_MS))))
    throw invalidGrant('the assertion was used before');

  const holder = { ...access, actor, services: [service] };
  const [grant, ...others] = await grantsFor(tenant, holder, 'enterprise_managed').catch(asRefusal);
  if (others.length > 0) throw invalidGrant('the person has given this client several grants, and none is guessed');
  if (grant === undefined) throw invalidGrant('no template is for this person and client at this service');
  const chain = await heldChain(engine, grant, actor);
  const authentication = { ...access.authentication, profiles: ['enterprise_managed'] };
  const granted = { audience: resource, chain, context: access.context, authentication, boundTo, logins: {} };
  return { engine, clientId: actor, granted, more: { scope } };
}

/** The provider may name the resources. The client may choose among them, or among all if it names none. */
function targetOf({ claims }: Access, { parameters, target }: AppRequest) {
  const placesOf = (urls: unknown) => [urls].flat().flatMap((url) => parseResource(String(url), target.origin) ?? []);
  const named = claims.resource === undefined ? undefined : placesOf(claims.resource);
  if (named?.length === 0) throw invalidGrant("the assertion's resource is not one of this server's");
  const [place, ...others] = placesOf(parameters.get('resource') ?? claims.resource);
  if (place && others.length === 0 && (named ?? [place]).some(({ resource }) => resource === place.resource))
    return place;
  throw new OAuthError(
    'invalid_target',
    `name one service that the assertion is for, as in resource=${target.origin}/mcp/SERVICE`,
  );
}

function grantedScope({ claims }: Access, wanted: string | undefined): string | undefined {
  const asserted = scopesIn(claims);
  if (asserted.length === 0) return wanted;
  const both = asserted.filter((scope) => wanted?.split(' ').includes(scope) ?? true);
  if (both.length === 0) throw new OAuthError('invalid_scope', 'the assertion has none of these scopes');
  return both.join(' ');
}
