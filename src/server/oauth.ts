import type { FastifyInstance, FastifyRequest } from 'fastify';
import { partiesOf } from '../core/records/record.ts';
import { mark } from '../ledger/identity/credentials.ts';
import type { Role } from '../ledger/rows/identity.ts';
import { SECOND_MS } from '../util/time.ts';
import type { AppRequest } from './consent/credentials.ts';
import { JWT_GRANT, vouchedFor } from './consent/enterprise.ts';
import { giveUp, redeem } from './consent/tokens.ts';
import { TOLERANCE_SECONDS } from './identity/access.ts';
import { isInForce, revocationId } from './identity/authenticator.ts';
import { type Client, verifyAssertion } from './identity/clients.ts';
import { checkProof } from './identity/dpop.ts';
import { invalidGrant, invalidRequest, OAuthError } from './identity/error.ts';
import { ACCESS_TOKEN, exchange, type Issued, logIn } from './identity/login.ts';
import { parametersIn } from './identity/parameters.ts';
import { detailsOf, mintToken } from './identity/tokens.ts';
import type { Site } from './site.ts';

const TOKEN_EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
export const GRANT_TYPES = ['client_credentials', TOKEN_EXCHANGE, 'authorization_code', 'refresh_token', JWT_GRANT];
const JWT_BEARER = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';
const FORM = { bodyLimit: 256 * 1024 };

/** The token endpoint, revocation (RFC 7009) and introspection (RFC 7662). */
export function addOAuth(app: FastifyInstance, site: Site): void {
  app.post('/oauth/token', FORM, async (request, reply) => {
    const { engine, clientId, granted, more } = await issuedFor(site, request);
    const nowMs = engine.tenant.store.nowMs();
    const expiresAtMs = Math.min(nowMs + site.config.serve.token_ttl, granted.notAfterMs ?? Infinity);
    const minting = {
      ...granted,
      issuer: site.address.originOf(request),
      tenant: engine.config.tenant,
      clientId,
      nowMs,
      expiresAtMs,
    };
    reply.header('pragma', 'no-cache');
    return {
      access_token: await mintToken(site.signers.token, minting),
      token_type: granted.boundTo ? 'DPoP' : 'Bearer',
      expires_in: Math.max(0, Math.floor((expiresAtMs - nowMs) / 1000)),
      authorization_details: detailsOf(granted.chain.leaf.id),
      ...more,
    };
  });

  app.post('/oauth/revoke', FORM, async (request, reply) => {
    if (isFromApp(request) && (await giveUp(appRequestOf(site, request)))) return reply.send();
    const { token, engine, access, holder, isAnothers, by } = await tokenInQuestion(site, request, ['operator']);
    if (isAnothers) throw invalidGrant('the token was issued to another client');
    // A token that is of no use now is revoked too: it would work again once its grant was resumed or issued.
    if (access) {
      const parties = holder ? partiesOf(holder.chain.leaf) : { principal: access.principal, actor: access.actor };
      const untilMs = access.expiresAtMs + 2 * TOLERANCE_SECONDS * SECOND_MS;
      await engine.tenant.commit(mark(revocationId(token), untilMs, { type: 'token.revoked', ...parties, ...by }));
    }
    return reply.send();
  });

  app.post('/oauth/introspect', FORM, async (request) => {
    const { holder } = await tokenInQuestion(site, request, ['operator', 'auditor', 'enforcer']);
    if (!holder || !(await isInForce(holder))) return { active: false };
    const { access, options } = holder;
    const token_type = access.boundTo ? 'DPoP' : 'Bearer';
    return { ...access.claims, authorization_details: detailsOf(options.grant), token_type, active: true };
  });
}

function appRequestOf(site: Site, request: FastifyRequest): AppRequest {
  site.anonymous(request);
  const { authorization } = request.headers;
  return { site, parameters: parametersOf(request), authorization, target: site.targetOf(request) };
}

/** Whether it names a client that is no agent, or has a secret, which no agent has. */
function isFromApp(request: FastifyRequest): boolean {
  const [{ authorization }, form] = [request.headers, formOf(request)];
  if (authorization !== undefined) return /^basic /i.test(authorization);
  return form.has('client_assertion') ? /^https?:\/\//.test(form.get('client_id') ?? '') : form.has('client_id');
}

async function issuedFor(site: Site, request: FastifyRequest): Promise<Issued> {
  const type = formOf(request).get('grant_type');
  if (type === 'authorization_code') return redeem(appRequestOf(site, request), 'code');
  if (type === 'refresh_token') return redeem(appRequestOf(site, request), type);
  if (type === JWT_GRANT) return vouchedFor(appRequestOf(site, request));

  const client = await clientOf(site, request);
  const { engine, clientId } = client;
  const parameters = parametersOf(request);
  const target = site.targetOf(request);
  const provenKey = target.proof === undefined ? undefined : await checkProof(engine.tenant, target);
  const asked = { client, parameters, origin: target.origin, provenKey };
  if (type !== 'client_credentials' && type !== TOKEN_EXCHANGE)
    throw new OAuthError(
      type ? 'unsupported_grant_type' : 'invalid_request',
      `grant_type must be one of ${GRANT_TYPES.join(', ')}`,
    );
  // Ignoring it would hand out more than was asked for.
  if (parameters.has('scope')) throw new OAuthError('invalid_scope', 'there are no scopes: a token names a grant');
  if (type === 'client_credentials') return { engine, clientId, granted: await logIn(asked) };
  const granted = await exchange(asked, site.tenants, site.authenticator);
  return { engine, clientId, granted, more: { issued_token_type: ACCESS_TOKEN } };
}

const formOf = ({ body, headers }: FastifyRequest): URLSearchParams =>
  new URLSearchParams(
    /^application\/x-www-form-urlencoded/i.test(headers['content-type'] ?? '') ? String(body ?? '') : '',
  );

const parametersOf = (request: FastifyRequest) => parametersIn(formOf(request));

async function clientOf(site: Site, request: FastifyRequest): Promise<Client> {
  site.anonymous(request);
  const form = formOf(request);
  const origin = site.address.originOf(request);
  // RFC 6749 allows one way of authenticating in a request.
  const isAssertion = form.get('client_assertion_type') === JWT_BEARER && request.headers.authorization === undefined;
  const assertion = isAssertion ? form.get('client_assertion') : null;
  const client = assertion ? await verifyAssertion(site.tenants, assertion, origin) : undefined;
  if (client && (form.get('client_id') || client.clientId) === client.clientId) return client;
  throw new OAuthError(
    'invalid_client',
    `the client must authenticate with a fresh private_key_jwt assertion whose only aud is ${origin}`,
    401,
  );
}

/** The token that a request is about, if it is authentic and the asker's to know: an agent's own, or any of an operator's tenant. */
async function tokenInQuestion(site: Site, request: FastifyRequest, roles: readonly Role[]) {
  const asker =
    request.headers.authorization === undefined ? await clientOf(site, request) : await site.operator(request, roles);
  const token = parametersOf(request).get('token');
  if (token === undefined) throw invalidRequest('token is required');
  const { engine } = asker;
  const origin = site.address.originOf(request);
  const found = await site.authenticator.claimed(token, origin).catch(unlessUnauthorized);
  const by =
    'agent' in asker
      ? ({ by: asker.agent.id, as: 'actor' } as const)
      : ({ by: asker.operator.id, as: 'operator' } as const);
  const isOfTenant = found?.tenant === engine.config.tenant;
  const isTheirs = isOfTenant && (by.as === 'operator' || found.actor === by.by || Object.hasOwn(found.logins, by.by));
  const holder = isTheirs ? await site.authenticator.holder(token, origin).catch(unlessUnauthorized) : undefined;
  return { token, engine, access: isTheirs ? found : undefined, holder, isAnothers: isOfTenant && !isTheirs, by };
}

function unlessUnauthorized(error: unknown): undefined {
  if (error instanceof OAuthError && error.status === 401) return undefined;
  throw error;
}
