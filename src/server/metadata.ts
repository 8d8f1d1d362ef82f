import type { FastifyInstance, FastifyRequest } from 'fastify';
import { acceptedPrincipalTypes } from '../core/grants/root.ts';
import { AUTHORITY_SOURCES } from '../core/grants/statement.ts';
import type { Config } from '../deployment/config/config.ts';
import type { Issuer } from '../deployment/config/serve.ts';
import { Grants } from '../engine/admin/grants.ts';
import { expand } from '../util/env.ts';
import { ALGORITHMS, GRANT_DETAIL } from './identity/access.ts';
import { isInForce, recordIfEnded } from './identity/authenticator.ts';
import { invalidToken } from './identity/error.ts';
import { GRANT_TYPES } from './oauth.ts';
import type { Site } from './site.ts';

const APP_METHODS = ['none', 'client_secret_basic', 'client_secret_post'];

/**
 * The issuers that the resource metadata tells strangers of. An issuer's address says who its owner is, so by default
 * these are only the deployment's own: those of its own tenant, and the one that it trusts with every tenant.
 */
function advertised({ issuers, ownTenant }: Config): string[] {
  const ofAll = issuers.filter(({ tenants }) => tenants?.includes('*'));
  const isOwn = (issuer: Issuer) =>
    (issuer.tenants ?? []).every((name) => name === ownTenant) || (ofAll.length === 1 && ofAll[0] === issuer);
  return issuers
    .filter((issuer) => issuer.advertise ?? isOwn(issuer))
    .map(({ url }) => expand(url))
    .filter((url) => url.startsWith('http'));
}

/** AADP's discovery document: what the statement of a grant may say here. It is the same for every tenant. */
const discoveryOf = ({ permitted }: Config) => ({
  aadp_version: '0.1',
  accepted_principal_types: acceptedPrincipalTypes(permitted),
  supported_authority_sources: AUTHORITY_SOURCES.filter(
    (source) => permitted.experimentalPrincipals || source !== 'experimental_ai_principal',
  ),
});

/** Clients take the first authorization server. Where people cannot log in here, that is an issuer where they can. */
async function preferred({ config, tenants }: Site, outside: string[]): Promise<string[]> {
  if (outside.length === 0 || config.console.oidc || Object.keys(config.clients).length > 0) return [];
  const vouching = config.issuers.filter(({ templates }) => templates).map(({ url }) => expand(url));
  if (vouching.length > 0) return outside.filter((url) => vouching.includes(url));
  // An agent with a key of its own takes the first too, and can log in only here.
  const mayHaveAgents =
    config.tenants ||
    config.issuers.some((issuer) => issuer.tenants) ||
    (await tenants.register()).entries.size > 0 ||
    (await tenants.peek(config.tenant, { table: 'agents', by: 'after', key: '', limit: 1 }));
  return mayHaveAgents ? [] : outside;
}

/** What a client reads to find its way: RFC 8414, RFC 9728, the public keys, AADP's discovery, and its own statement. */
export function addMetadata(app: FastifyInstance, site: Site): void {
  app.get('/.well-known/oauth-authorization-server', (request) => {
    const issuer = site.address.originOf(request);
    const endpoint = (name: string, path: string, methods: string[] = []) => ({
      [`${name}_endpoint`]: `${issuer}/oauth/${path}`,
      [`${name}_endpoint_auth_methods_supported`]: ['private_key_jwt', ...methods],
      [`${name}_endpoint_auth_signing_alg_values_supported`]: ALGORITHMS,
    });
    return {
      issuer,
      jwks_uri: `${issuer}/.well-known/jwks.json`,
      authorization_endpoint: `${issuer}/oauth/authorize`,
      registration_endpoint: `${issuer}/oauth/register`,
      client_id_metadata_document_supported: true,
      response_types_supported: ['code'],
      response_modes_supported: ['query'],
      code_challenge_methods_supported: ['S256'],
      authorization_response_iss_parameter_supported: true,
      grant_types_supported: GRANT_TYPES,
      authorization_grant_profiles_supported: ['urn:ietf:params:oauth:grant-profile:id-jag'],
      ...endpoint('token', 'token', APP_METHODS),
      ...endpoint('revocation', 'revoke', APP_METHODS),
      ...endpoint('introspection', 'introspect'),
      dpop_signing_alg_values_supported: ALGORITHMS,
      authorization_details_types_supported: [GRANT_DETAIL],
    };
  });

  const outside = advertised(site.config);
  // It answers for any name, so that it tells no stranger which services and tenants there are.
  const protectedResource = async (request: FastifyRequest) => {
    const origin = site.address.originOf(request);
    const first = request.url.includes('/t/') ? [] : await preferred(site, outside);
    return {
      resource: origin + site.targetOf(request).path.slice('/.well-known/oauth-protected-resource'.length),
      authorization_servers: [...new Set([...first, origin, ...outside])],
      bearer_methods_supported: ['header'],
      dpop_signing_alg_values_supported: ALGORITHMS,
      authorization_details_types_supported: [GRANT_DETAIL],
    };
  };
  for (const path of ['', '/mcp/:service', '/t/:entrance/mcp/:service', '/api/:service'])
    app.get(`/.well-known/oauth-protected-resource${path}`, protectedResource);

  app.get('/.well-known/jwks.json', async (request, reply) => {
    site.anonymous(request);
    const keys = [...(await site.signers.token.jwks()), ...(await site.signers.evidence.jwks())];
    return reply.type('application/jwk-set+json').send(JSON.stringify({ keys }));
  });

  app.get('/.well-known/agiright-agent-authority.json', async () => discoveryOf(site.config));

  app.get('/ai/agent-authority.json', async (request, reply) => {
    const caller = await site.agent(request, reply, undefined);
    if (await isInForce(caller)) return new Grants(caller.engine.tenant).show(caller.options.grant);
    // A statement does not say that it was revoked, so a reader would take it for authority.
    await recordIfEnded(caller);
    throw invalidToken("the token's grant is not in force");
  });
}
