/** The console as an OpenID Connect relying party: the code flow, with PKCE, state and nonce. */

import * as client from 'openid-client';
import { CLAIM, type Oidc } from '../../deployment/config/console.ts';
import { type Issuer, isProtected, principalClaim } from '../../deployment/config/serve.ts';
import type { Person } from '../../ledger/rows/identity.ts';
import { expand } from '../../util/env.ts';
import { messageOf, refusal } from '../../util/errors.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import { webFetch } from '../../util/network.ts';
import { isName } from '../../util/text.ts';
import { HOUR_MS, SECOND_MS } from '../../util/time.ts';
import { ProviderOutage } from './error.ts';
import { omitsGroups, omittedGroups } from './groups.ts';
import { isVerified } from './people.ts';

const TIMEOUT_SECONDS = 10;
const MAX_GROUPS = 1000;

/**
 * The standard claims that name a person, each with the scope that asks for it. Entra's `oid` and `upn` need `profile` too.
 * An agent's token may name a person by any of them. People can choose some, so an alias only ever excludes its person,
 * and admits nobody.
 */
const ALIASES = { sub: 'openid', email: 'email', preferred_username: 'profile' };

/** What ties a provider's answer to the browser that asked for it. */
export interface Attempt {
  readonly state: string;
  readonly nonce: string;
  readonly verifier: string;
}

export class Provider {
  readonly #settings: Oidc;
  /** The claims by which agents' tokens name people. */
  readonly #principalClaims: string[];
  /** The claims that hold aliases. */
  readonly #aliasClaims: string[];
  readonly #issuer: string;
  readonly #clientId: string;
  readonly #secret: string | undefined;
  #discovery: { configuration: Promise<client.Configuration>; untilMs: number } | undefined;

  constructor(settings: Oidc, agentIssuers: readonly Issuer[]) {
    this.#settings = settings;
    this.#principalClaims = agentIssuers.flatMap((issuer) => principalClaim(issuer) ?? []);
    this.#aliasClaims = [...new Set([...Object.keys(ALIASES), ...this.#principalClaims])];
    this.#issuer = expand(settings.issuer);
    this.#clientId = expand(settings.client_id);
    this.#secret = settings.client_secret && expand(settings.client_secret);
    // Given the address of the metadata itself, the library would believe whichever issuer it names.
    if (!isProtected(this.#issuer) || /[?#]|\/\.well-known\//.test(this.#issuer)) {
      throw refusal(
        'CONFIGURATION_INVALID',
        "console.oidc.issuer must be the provider's issuer: https unless on loopback, with no query and no /.well-known/ part",
      );
    }
  }

  /** Where to send the person, and what their browser must bring back. */
  async begin(redirectUri: string, demands: Record<string, string> = {}): Promise<{ url: URL; attempt: Attempt }> {
    if (!isProtected(redirectUri))
      throw new Error('a code must not come back over plain http. Set serve.url to https.');
    const [state, nonce, verifier] = [client.randomState(), client.randomNonce(), client.randomPKCECodeVerifier()];
    const configuration = await this.#configuration();
    const url = client.buildAuthorizationUrl(configuration, {
      ...demands,
      redirect_uri: redirectUri,
      scope: this.#scopesAt(configuration).join(' '),
      state,
      nonce,
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    });
    return { url, attempt: { state, nonce, verifier } };
  }

  /** The person whom the provider's answer names. None of its tokens is kept. */
  async finish(callback: URL, { state, nonce, verifier }: Attempt): Promise<Extract<Person, { issuer: string }>> {
    const configuration = await this.#configuration();
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const tokens = await client.authorizationCodeGrant(configuration, callback, checks).catch(explained);
    const signed = tokens.claims() as client.IDToken;
    if (signed.iss !== this.#issuer) throw new Error("the ID token is another issuer's");
    if (signed.azp !== undefined && signed.azp !== this.#clientId) throw new Error("the ID token is another client's");
    const sources = [signed as JsonObject];
    // In this flow a provider may keep the claims of a scope for its UserInfo endpoint.
    const scopes = this.#scopesAt(configuration);
    const needed = [
      ...Array.from(this.#settings.person.matchAll(CLAIM), ([, name]) => name),
      this.#settings.groups,
      ...this.#aliasClaims.filter((name) => isInScope(name, scopes)),
    ];
    const isLacking = needed.some((name) => claimIn(signed as JsonObject, name as string) === undefined);
    if (isLacking && configuration.serverMetadata().userinfo_endpoint) {
      const info = await client.fetchUserInfo(configuration, tokens.access_token, signed.sub).catch(explained);
      sources.push(info as JsonObject);
    }
    const { groups } = this.#settings;
    if (omitsGroups(signed as JsonObject, groups))
      sources.push({
        [groups]: await omittedGroups(signed as JsonObject, groups, tokens.access_token, this.#settings.fence),
      });
    return {
      id: this.#idIn(sources),
      aliases: this.#aliasesIn(sources),
      issuer: this.#issuer,
      groups: this.#groupsIn(sources),
      claims: Object.assign({}, ...sources.toReversed()),
    };
  }

  /** A provider may refuse a login that asks for a scope which it does not have. */
  #scopesAt(configuration: client.Configuration): string[] {
    const { scopes_supported: offered = [] } = configuration.serverMetadata();
    // Even a token's `sub` may be the ID token's `email`, as at Okta.
    const wanted = this.#principalClaims.length > 0 ? Object.values(ALIASES) : [];
    const forAliases = wanted.filter((scope) => offered.includes(scope));
    return [...new Set(['openid', ...this.#settings.scopes, ...forAliases])];
  }

  #aliasesIn(sources: readonly JsonObject[]): string[] {
    const values = this.#aliasClaims.flatMap((name) => sources.map((claims) => claimIn(claims, name)));
    return [...new Set(values.filter(isName))];
  }

  #idIn(sources: readonly JsonObject[]): string {
    const id = this.#settings.person.replace(CLAIM, (_, name: string) => {
      const source = sources.find((claims) => claimIn(claims, name) !== undefined) ?? {};
      const value = claimIn(source, name);
      if (!isName(value)) throw new Error(`the provider gave no usable "${name}" claim. See console.oidc.scopes.`);
      // Many providers let people type in any address, and one sends this claim as text.
      if (name === 'email' && String(source.email_verified) !== 'true')
        throw new Error('the provider does not say that the email address is verified');
      return value;
    });
    if (isName(id) && isVerified(id)) return id;
    throw new Error('console.oidc.person gives an id that is too long, or begins with "os:"');
  }

  #groupsIn(sources: readonly JsonObject[]): string[] {
    const claim = sources.map((claims) => claimIn(claims, this.#settings.groups)).find((value) => value !== undefined);
    const groups = [claim].flat().filter(isName);
    if (groups.length > MAX_GROUPS) throw new Error(`the provider names more than ${MAX_GROUPS} groups`);
    return groups;
  }

  /** Anyone can start a login, so a failure is remembered for a moment too. */
  #configuration(): Promise<client.Configuration> {
    if (this.#discovery && performance.now() < this.#discovery.untilMs) return this.#discovery.configuration;
    const discovery = {
      untilMs: performance.now() + HOUR_MS,
      configuration: this.#discover().catch((error: unknown) => {
        discovery.untilMs = performance.now() + SECOND_MS;
        throw new ProviderOutage(`the metadata of ${this.#issuer} cannot be used: ${describe(error)}`);
      }),
    };
    this.#discovery = discovery;
    return discovery.configuration;
  }

  async #discover(): Promise<client.Configuration> {
    const issuer = new URL(this.#issuer);
    const configuration = await client.discovery(issuer, this.#clientId, undefined, authenticationWith(this.#secret), {
      timeout: TIMEOUT_SECONDS,
      [client.customFetch]: reach(this.#settings),
      // Without the first, the library takes the connection's word for an ID token and checks no signature.
      execute: [
        client.enableNonRepudiationChecks,
        ...(issuer.protocol === 'http:' ? [client.allowInsecureRequests] : []),
      ],
    });
    // The library lets a few providers name another, and then takes the people of all their customers.
    const named = configuration.serverMetadata().issuer;
    if (named !== this.#issuer) throw new Error(`console.oidc.issuer must be exactly "${named.slice(0, 200)}"`);
    return configuration;
  }
}

const claimIn = (claims: JsonObject, name: string): unknown =>
  (Object.hasOwn(claims, name) ? claims[name] : valueAt(claims, name.split('.'))) ?? undefined;

/** Providers disagree on how a Basic credential is escaped, so the secret goes in the body wherever it may. */
function authenticationWith(secret: string | undefined): client.ClientAuth {
  if (!secret) return client.None();
  return (server, ...request) => {
    const takesPost = server.token_endpoint_auth_methods_supported?.includes('client_secret_post');
    return (takesPost ? client.ClientSecretPost : client.ClientSecretBasic)(secret)(server, ...request);
  };
}

const reach =
  ({ fence }: Oidc): client.CustomFetch =>
  async (url, options) => {
    const { origin } = new URL(url);
    const response = await webFetch(url, options as RequestInit, fence).catch(() => {
      throw new ProviderOutage(`${origin} did not answer`);
    });
    if (response.status < 500) return response;
    await response.body?.cancel();
    throw new ProviderOutage(`${origin} answered with the status ${response.status}`);
  };

/** The library wraps what went wrong in an error of a general kind. */
function describe(error: unknown): string {
  const { cause, error: code } = error as { cause?: unknown; error?: unknown };
  if (typeof code === 'string') return `the provider answered "${code.slice(0, 100)}"`;
  return messageOf(cause instanceof Error ? cause : error);
}

function explained(error: unknown): never {
  const { cause } = error as Error;
  throw cause instanceof ProviderOutage ? cause : new Error(describe(error));
}

/** Whether a login with these scopes can be expected to give the claim. */
const isInScope = (claim: string, scopes: readonly string[]): boolean =>
  Object.entries(ALIASES).every(([name, scope]) => name !== claim || scopes.includes(scope));
