/** OAuth as MCP has it, through the official SDK. This is loaded only to log in, to refresh and to log out. */
import { randomBytes } from 'node:crypto';
import * as sdk from '@modelcontextprotocol/client';
import { tlsOf } from '../../../deployment/outbound.ts';
import type { Tenant } from '../../../deployment/tenant.ts';
import { lastIssuer } from '../../../engine/accounts/vault.ts';
import { expand } from '../../../util/env.ts';
import { ProcuraError, refusal } from '../../../util/errors.ts';
import { SECOND_MS } from '../../../util/time.ts';
import { challengeOf } from './challenge.ts';
import { CheckedFetcher } from './reach.ts';
import type { Target } from './target.ts';

/** What discovery and registration found. A refresh uses it as it is, so a server cannot later send the token elsewhere. */
export interface Registration {
  readonly issuer: string;
  readonly metadata: sdk.AuthorizationServerMetadata | undefined;
  readonly client: sdk.OAuthClientInformationMixed;
  readonly resource: string | undefined;
  readonly wasInternal: boolean;
}

/** A login that waits for its person to come back. */
export interface Attempt {
  readonly registration: Registration;
  readonly state: string;
  readonly verifier: string;
  readonly redirectUri: string;
}

export interface Tokens {
  readonly registration: Registration;
  readonly access: string;
  readonly refresh: string | undefined;
  readonly lifeMs: number | undefined;
}

/** What a header can carry. */
const TOKEN = /^[!-~]{1,16384}$/;

const failed = (why: string) => refusal('LOGIN_FAILED', why);

/** An error's own words may quote a token or a whole answer. Only a code of OAuth's form is kept. */
const codeIn = (text: unknown): string => (/^[a-z]+(_[a-z]+){0,4}$/.test(String(text)) ? ` (${text})` : '');

function explained(step: string, error: unknown): ProcuraError {
  if (error instanceof ProcuraError) return error;
  if (error instanceof sdk.IssuerMismatchError) return failed(`${step} failed: the answer is from another issuer`);
  if (error instanceof sdk.OAuthError) return failed(`${step} was refused${codeIn(error.code)}`);
  return failed(`${step} failed: the answer is not what OAuth prescribes`);
}

function settingsOf({ service: { oauth } }: Target) {
  const { client_id, client_secret, issuer, scopes } = typeof oauth === 'object' ? oauth : ({} as never);
  const client = () =>
    client_id === undefined
      ? undefined
      : { client_id: expand(client_id), client_secret: (client_secret && expand(client_secret)) || undefined };
  return { client, issuer: issuer && expand(issuer), scopes: scopes ?? [] };
}

const reachOf = (target: Target, wasInternal?: boolean): CheckedFetcher =>
  new CheckedFetcher({
    server: target.url,
    issuer: settingsOf(target).issuer,
    wasInternal,
    fence: target.service.fence,
    tls: tlsOf(target.service, target.config),
  });

async function discover(target: Target, reach: CheckedFetcher, resourceMetadataUrl: URL | undefined) {
  const fetchFn = reach.fetch;
  // A server of 2025-03-26 has no such document, and is its own authorization server.
  const about = await sdk
    .discoverOAuthProtectedResourceMetadata(target.url, { resourceMetadataUrl }, fetchFn)
    .catch(() => undefined);
  if (reach.refusal) throw reach.refusal;
  const requestedResource = sdk.resourceUrlFromServerUrl(target.url);
  // A token for another resource would let this server act there. A last slash makes no other resource.
  if (about && !sdk.checkResourceAllowed({ requestedResource, configuredResource: about.resource.replace(/\/$/, '') }))
    throw failed('the server asks for a token that is meant for another resource than its own url');
  const issuer = settingsOf(target).issuer ?? about?.authorization_servers?.[0] ?? new URL('/', target.url).href;
  await reach.check(new URL(issuer));
  const metadata = await sdk.discoverAuthorizationServerMetadata(issuer, { fetchFn, skipIssuerValidation: true });
  // The SDK's own check takes a last slash on one side only, and servers put one on either.
  if (metadata && metadata.issuer.replace(/\/$/, '') !== issuer.replace(/\/$/, ''))
    throw failed('discovery failed: the metadata is of another issuer than the one that the server names');
  if (!metadata && !about && !settingsOf(target).client())
    throw failed(
      'the server names no authorization server.\nIf it takes a key, give that in the service\'s "headers".',
    );
  const endpoints = [metadata?.authorization_endpoint, metadata?.token_endpoint];
  for (const endpoint of endpoints) if (endpoint !== undefined) await reach.check(new URL(endpoint));
  return { about, issuer, metadata };
}

/** Finds the server's authorization server, registers there if need be, and gives the URL that the person must open. */
export async function begin(
  tenant: Tenant,
  target: Target,
  redirectUri: string,
  moreScopes: readonly string[] = [],
): Promise<{ url: string; attempt: Attempt }> {
  const settings = settingsOf(target);
  const reach = reachOf(target);
  const header = await challengeOf(target);
  const challenge = sdk.extractWWWAuthenticateParams(new Response(null, { headers: { 'www-authenticate': header } }));
  const { about, issuer, metadata } = await discover(target, reach, challenge.resourceMetadataUrl).catch((error) => {
    throw explained('discovery', error);
  });

  const isServersChoice = settings.client()?.client_secret !== undefined && !settings.issuer;
  const before = isServersChoice ? await lastIssuer(tenant, target.service.name) : undefined;
  if (before !== undefined && before !== issuer)
    throw failed(
      `the server names another authorization server than at the last login, which would get the client's secret.\nIf ${issuer} is right, give it as the service's "oauth.issuer".`,
    );

  const asked = settings.scopes.length > 0 ? settings.scopes : (challenge.scope ?? about?.scopes_supported ?? []);
  const scopes = new Set([asked, moreScopes].flat().flatMap((each) => each.split(' ').filter(Boolean)));
  if (scopes.size > 0 && metadata?.scopes_supported?.includes('offline_access')) scopes.add('offline_access');
  const scope = [...scopes].join(' ') || undefined;
  const client = settings.client() ?? (await register(issuer, metadata, redirectUri, scope, reach));

  const state = randomBytes(32).toString('base64url');
  const resource = about?.resource ?? sdk.resourceUrlFromServerUrl(target.url.replace(/\?.*/, '')).href;
  const { authorizationUrl, codeVerifier } = await sdk
    .startAuthorization(issuer, {
      metadata,
      clientInformation: client,
      redirectUrl: redirectUri,
      scope,
      state,
      resource,
    })
    .catch(() => {
      throw failed('the authorization server does not offer the code flow with PKCE');
    });
  const registration = { issuer, metadata, client, resource, wasInternal: await reach.isServerInternal() };
  return { url: authorizationUrl.href, attempt: { registration, state, verifier: codeVerifier, redirectUri } };
}

async function register(
  issuer: string,
  metadata: Registration['metadata'],
  redirectUri: string,
  scope: string | undefined,
  reach: CheckedFetcher,
): Promise<Registration['client']> {
  const fix = `Register a client there with the redirect URI ${redirectUri}, and give its id in the service's "oauth.client_id".`;
  if (metadata && !metadata.registration_endpoint)
    throw failed(`the authorization server registers no clients.\n${fix}`);
  const methods = metadata?.token_endpoint_auth_methods_supported ?? ['none'];
  const clientMetadata = {
    client_name: 'Procura',
    redirect_uris: [redirectUri],
    grant_types: ['authorization_code', 'refresh_token'].filter(
      (type, index) => index === 0 || (metadata?.grant_types_supported?.includes(type) ?? true),
    ),
    response_types: ['code'],
    application_type: redirectUri.startsWith('https:') ? 'web' : 'native',
    token_endpoint_auth_method: ['none', 'client_secret_basic', 'client_secret_post'].find((each) =>
      methods.includes(each),
    ),
  };
  return sdk.registerClient(issuer, { metadata, clientMetadata, scope, fetchFn: reach.fetch }).catch((error) => {
    throw error instanceof ProcuraError ? error : failed(`the authorization server did not register Procura.\n${fix}`);
  });
}

function tokensOf(registration: Registration, given: sdk.OAuthTokens): Tokens {
  const { access_token: access, refresh_token: refresh, expires_in: life, token_type: type } = given;
  if (!TOKEN.test(access) || /^dpop$/i.test(type)) throw failed('the authorization server gave no bearer token');
  return { registration, access, refresh: refresh || undefined, lifeMs: life ? life * SECOND_MS : undefined };
}

/** Trades the code that a person has come back with. The caller has checked `state`. */
export async function finish(target: Target, attempt: Attempt, answer: URLSearchParams): Promise<Tokens> {
  const { registration, verifier, redirectUri } = attempt;
  const { issuer, metadata, client, resource, wasInternal } = registration;
  const code = answer.get('code');
  if (!code) throw failed(`the login was refused${codeIn(answer.get('error'))}`);
  const given = await sdk
    .exchangeAuthorization(issuer, {
      ...{ metadata, clientInformation: client, resource, redirectUri },
      authorizationCode: code,
      iss: answer.get('iss') ?? undefined,
      codeVerifier: verifier,
      fetchFn: reachOf(target, wasInternal).fetch,
    })
    .catch((error) => {
      throw explained('the exchange of the code', error);
    });
  return tokensOf(registration, given);
}

/** A configured client's secret may have been changed since the login. */
function clientOf(target: Target, { client }: Registration) {
  const configured = settingsOf(target).client();
  return configured?.client_id === client.client_id ? configured : client;
}

/** Undefined if the refresh token is dead. Throws if it may still be good. */
export async function refresh(
  target: Target,
  { registration, refresh: token = '' }: Tokens,
): Promise<Tokens | undefined> {
  const { issuer, metadata, resource, wasInternal } = registration;
  const clientInformation = clientOf(target, registration);
  const fetchFn = reachOf(target, wasInternal).fetch;
  try {
    const options = { metadata, clientInformation, refreshToken: token, resource, fetchFn };
    return tokensOf(registration, await sdk.refreshAuthorization(issuer, options));
  } catch (error) {
    const code = error instanceof sdk.OAuthError ? error.code : '';
    // An operator can mend a configured client, and then every login works again.
    const isClientGone = /^(invalid|unauthorized)_client$/.test(code) && clientInformation === registration.client;
    if (isClientGone || /^(invalid_(grant|token|scope|target)|access_denied|bad_refresh_token)$/.test(code))
      return undefined;
    throw explained('the refresh', error);
  }
}

/** Asks the issuer to end a token, as RFC 7009 has it. False if it did not say that it has. */
export async function revoke(target: Target, { registration, access, refresh }: Tokens): Promise<boolean> {
  const { metadata, wasInternal } = registration;
  const endpoint = (metadata as sdk.OAuthMetadata | undefined)?.revocation_endpoint;
  if (endpoint === undefined) return false;
  const client = clientOf(target, registration);
  const { client_id, client_secret = '' } = client;
  const method = sdk.selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  const basic = Buffer.from([client_id, client_secret].map(encodeURIComponent).join(':')).toString('base64');
  const { ok } = await reachOf(target, wasInternal).fetch(endpoint, {
    method: 'POST',
    headers: {
      'content-type': 'application/x-www-form-urlencoded',
      ...(method === 'client_secret_basic' && { authorization: `Basic ${basic}` }),
    },
    body: new URLSearchParams({
      token: refresh ?? access,
      ...(method !== 'client_secret_basic' && { client_id }),
      ...(method === 'client_secret_post' && { client_secret }),
    }),
  });
  return ok;
}
