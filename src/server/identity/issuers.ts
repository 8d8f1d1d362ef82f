/** Tokens of outside issuers: whose keys verify them, which are access tokens, and what their claims mean. */

import {
  createRemoteJWKSet,
  customFetch,
  decodeJwt,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  jwtVerify,
} from 'jose';
import { mayBeSameParty } from '../../core/grants/party.ts';
import { allowedByBoth } from '../../core/grants/scope.ts';
import type { Config } from '../../deployment/config/config.ts';
import { nameOf } from '../../deployment/config/platform.ts';
import { tenantName } from '../../deployment/config/schema.ts';
import {
  audienceFor,
  checkIssuer,
  type Issuer,
  isProtected,
  principalClaim,
  speaksFor,
} from '../../deployment/config/serve.ts';
import { getOrInsert } from '../../util/cache.ts';
import { expand } from '../../util/env.ts';
import { ProcuraError } from '../../util/errors.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import { webFetch } from '../../util/network.ts';
import { readAtMost } from '../../util/response.ts';
import { isName, warn } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { type Access, ALGORITHMS, grantsNamed, placeOf, serviceOf, TOLERANCE_SECONDS } from './access.ts';
import { tenantAt } from './entrance.ts';
import { invalidToken, OAuthError, unverified } from './error.ts';
import { groupsIn } from './groups.ts';
import { allowancesOf, scopesIn } from './scopes.ts';
import type { Tenants } from './tenants.ts';

const FETCH_TIMEOUT_MS = 5 * SECOND_MS;
const RETRY_AFTER_MS = SECOND_MS;
const MAX_DOCUMENT_BYTES = 1024 * 1024;

/** An issuer as one configuration has it. Two that name the same URL share nothing, not even keys. */
interface Entry {
  readonly url: string;
  readonly issuer: Issuer;
  /** The name of the tenant that brought it, and that alone it speaks for. */
  readonly of: string | undefined;
  readonly ask: Ask;
  keys?: Promise<JWTVerifyGetKey> | undefined;
}

const entryOf = (issuer: Issuer, of?: string): Entry => ({
  url: expand(issuer.url),
  issuer,
  of,
  ask: withPauses(issuer),
});

/** The outside issuers of the configuration and its tenants. Nothing in a token can make Procura fetch from any other place. */
export class Issuers {
  readonly #config: Config;
  readonly #tenants: Tenants;
  readonly #issuers: Entry[];
  readonly #brought = new WeakMap<Config, Entry[]>();

  constructor(config: Config, tenants: Tenants) {
    this.#config = config;
    this.#tenants = tenants;
    this.#issuers = config.issuers.map((issuer) => entryOf(issuer));
    for (const issuer of config.issuers) checkIssuer(issuer, config);
  }

  async read(token: string, origin: string, nowMs: number): Promise<Access> {
    const entries = await this.#entriesFor(decodeJwt(token), origin);
    return theOne(
      entries.map(async (entry) => {
        const { payload, protectedHeader } = await verify(entry, token, nowMs);
        if (!mayBeAccessToken(payload, protectedHeader.typ))
          throw invalidToken('the token is not an access token, but an ID token or of another type');
        return this.#interpret(entry, payload, origin);
      }),
    );
  }

  /** An ID-JAG, which is addressed to this server as a whole, bounded also by the scopes that its client asks for. */
  async readAssertion(token: string, origin: string, nowMs: number, wanted: string | undefined): Promise<Access> {
    const entries = await this.#namedBy(decodeJwt(token));
    return theOne(
      entries.map(async (entry) => {
        const { payload, protectedHeader } = await verify(entry, token, nowMs);
        if (!ID_JAG.test(protectedHeader.typ ?? '') || payload.iat === undefined)
          throw invalidToken('the assertion must have the typ oauth-id-jag+jwt, and an iat');
        if (![origin, `${origin}/`].includes([payload.aud].flat().join(' ')))
          throw invalidToken(`the assertion's only aud must be ${origin}`);
        const access = await this.#interpret(entry, payload, origin);
        const entrances = [payload.resource].flat().flatMap((url) => placeOf(String(url), origin)?.entrance ?? []);
        if (entrances.some((entrance) => tenantAt(entrance) !== nameOf(access.tenant)))
          throw invalidToken('the issuer is not trusted for this tenant');
        if (wanted === undefined) return access;
        const asked = await this.#interpret(entry, { ...payload, scope: wanted }, origin);
        const scope = allowedByBoth(access.authentication.scope, asked.authentication.scope);
        return { ...access, authentication: { ...access.authentication, scope } };
      }),
    );
  }

  /** Those that a token says it is from. If there are several, those of them that it is addressed to. */
  async #entriesFor(claims: JWTPayload, origin: string): Promise<Entry[]> {
    const named = await this.#namedBy(claims);
    if (named.length < 2) return named;
    const readings = await Promise.all(
      named.map((entry) => this.#interpret(entry, claims, origin).catch(unlessRefused)),
    );
    const addressed = named.filter((_, index) => readings[index]?.services.length);
    return addressed.length > 0 ? addressed : named.slice(0, 1);
  }

  async #namedBy({ iss, sub }: JWTPayload): Promise<Entry[]> {
    // A SPIFFE token need not name an issuer: its subject says which trust domain signs.
    const isNamed = ({ url }: Entry) => (url.startsWith('spiffe:') ? String(sub).startsWith(`${url}/`) : url === iss);
    const byIssuer = await this.#tenants.byIssuer();
    const urls = [iss, /^spiffe:\/\/[^/]+/.exec(String(sub))?.[0]];
    const named = this.#issuers.filter(isNamed).slice(0, 1);
    for (const name of new Set(urls.flatMap((url) => byIssuer.get(url as string) ?? []))) {
      const config = await this.#tenants.configOf(name);
      const own =
        config && getOrInsert(this.#brought, config, () => config.tenantIssuers.map((each) => entryOf(each, name)));
      named.push(...(own?.filter(isNamed).slice(0, 1) ?? []));
    }
    return named;
  }

  async #interpret({ issuer, of }: Entry, claims: JWTPayload, origin: string): Promise<Access> {
    const claim = (name: string): string => {
      const value = claims[name] ?? valueAt(claims as JsonObject, name.split('.'));
      if (isName(value)) return value;
      throw invalidToken(`the token has no usable "${name}" claim`);
    };
    const { ownTenant } = this.#config;
    const name = issuer.tenant === undefined ? (of ?? ownTenant) : claim(issuer.tenant);
    const isTrusted = of === undefined ? speaksFor(issuer, name, ownTenant) : name === of;
    if (!isTrusted) throw invalidToken('the issuer is not trusted for this tenant');
    if (!tenantName.safeParse(name).success) throw invalidToken('the token is for a tenant that is not served');
    const own = await this.#tenants.configOf(name);
    const [tenant, config] = [own?.tenant ?? (await this.#tenants.idOf(name)), own ?? this.#config];
    if (config.addedAtMs && !((claims.iat ?? 0) >= Math.floor(config.addedAtMs / 1000)))
      throw invalidToken('the token is older than its tenant, or does not say when it was issued');
    const named = grantsNamed(claims.authorization_details);
    if (named.length > 1 || !named.every(isName)) throw invalidToken('a token names at most one grant');
    // Keycloak says beside the thumbprint which kind of proof it is for.
    const { jkt, 'kc-jkt-type': proof = 'DPoP', ...otherBindings } = (claims.cnf ?? {}) as Record<string, unknown>;
    const isUnclear = jkt === undefined ? claims.typ === 'DPoP' : typeof jkt !== 'string';
    if (Object.keys(otherBindings).length > 0 || proof !== 'DPoP' || isUnclear) {
      throw invalidToken('the token is bound in a way that cannot be checked here');
    }
    const principalIn = principalClaim(issuer);
    // Many providers let people type in any address. Few access tokens say whether it was verified.
    if (principalIn === 'email' && String(claims.email_verified) === 'false')
      throw invalidToken("the token's email address is not verified");
    // A token's issue says nothing of when its user logged in; a refreshed one is always new.
    const loggedInAt = claims.auth_time ?? (principalIn === undefined ? claims.iat : undefined);
    const actor = claim(
      (issuer.actor === 'azp' && CLIENT_CLAIMS.find((name) => claims[name] !== undefined)) || issuer.actor,
    );
    const principal = principalIn && claim(principalIn);
    return {
      tenant,
      services: this.#servicesOf(config, issuer, [claims.aud ?? []].flat(), origin),
      actor,
      principal,
      grant: named[0] as string | undefined,
      context: issuer.context === undefined ? undefined : claim(issuer.context),
      authentication: {
        profiles: [issuer.profile],
        atMs: typeof loggedInAt === 'number' ? loggedInAt * 1000 : 0,
        // Entra lists the authentication contexts that the login has met.
        isSteppedUp: [claims.acr, claims.acrs].flat().some((acr) => issuer.step_up_acr.includes(acr as string)),
        scope: allowancesOf(scopesIn(claims), issuer, config),
        claims: claims as JsonObject,
        ...(isPersonal(claims, actor, principal) && { isPersonal: true }),
      },
      expiresAtMs: (claims.exp as number) * 1000,
      boundTo: jkt as string | undefined,
      logins: {},
      exchangedFrom: [],
      claims,
      ...(issuer.templates && {
        vouched: {
          issuer: expand(issuer.url),
          templates: issuer.templates,
          groups: groupsIn(claims as JsonObject, issuer.groups),
        },
      }),
    };
  }

  #servicesOf({ services }: Config, { audience }: Issuer, audiences: readonly unknown[], origin: string): string[] {
    const names = [...services.keys()];
    if (audience) return names.filter((name) => audience.some((each) => audiences.includes(audienceFor(each, name))));
    // The URN is the same at every deployment, so from outside only this one's own address counts.
    const addressed = audiences.filter((each): each is string => typeof each === 'string' && each.startsWith(origin));
    return names.filter((name) => addressed.some((each) => serviceOf(each, origin) === name));
  }
}

function verify(entry: Entry, token: string, nowMs: number) {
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

/** What a token says, of the readings of all the issuers that it could be from. */
async function theOne(readings: readonly Promise<Access>[]): Promise<Access> {
  const results = await Promise.allSettled(readings);
  const accepted = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const failures = results.flatMap((result) => (result.status === 'rejected' ? result.reason : []));
  // An issuer that could not be asked might have claimed the token too.
  const outage = failures.find((error) => error instanceof ProcuraError || error?.status === 503);
  const [access] = accepted;
  if (outage || !access) throw outage ?? failures[0] ?? unverified();
  if (accepted.some(({ tenant }) => tenant !== access.tenant))
    throw invalidToken('the token fits several tenants, so each must give this issuer an audience or a tenant claim');
  return access;
}

function unlessRefused(error: unknown): undefined {
  if (!(error instanceof OAuthError)) throw error;
}

/** Where a token names its client: by OpenID Connect, by RFC 9068, in Entra's version 1, and at Okta. */
const CLIENT_CLAIMS = ['azp', 'client_id', 'appid', 'cid'];

/** Few issuers type their access tokens as RFC 9068 asks. A token that says it is something else is not one. */
const UNTYPED = /^(application\/)?(jwt|jose)$/i;
const ID_JAG = /^(application\/)?oauth-id-jag\+jwt$/i;
const TYPED = /^(application\/)?at\+jwt$/i;

/** Whether an outside token with this `typ` in its header can be an access token, or a workload's. */
const mayBeAccessToken = (claims: JWTPayload, type = 'jwt'): boolean =>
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
function isPersonal(claims: JWTPayload, actor: string, principal: string | undefined): boolean {
  const { sub, oid, idtyp, preferred_username } = claims;
  if (principal === undefined || typeof sub !== 'string') return false;
  // RFC 9068 makes the client the subject of its own token. Auth0 adds a suffix.
  const subjects = [principal, sub.replace(/@clients$/, '')];
  const clients = [actor, ...CLIENT_CLAIMS.map((name) => claims[name])].filter((id) => typeof id === 'string');
  if (clients.some((client) => subjects.some((subject) => mayBeSameParty(client, subject)))) return false;
  // Entra and Keycloak give the client an account with an id of its own, and say so.
  return idtyp !== 'app' && oid !== sub && !String(preferred_username).startsWith('service-account-');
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

/**
 * The issuers that the resource metadata tells strangers of. An issuer's address says who its owner is, so by default
 * these are only the deployment's own: those of its own tenant, and the one that it trusts with every tenant.
 */
export function advertised({ issuers, ownTenant }: Config): string[] {
  const ofAll = issuers.filter(({ tenants }) => tenants?.includes('*'));
  const isOwn = (issuer: Issuer) =>
    (issuer.tenants ?? []).every((name) => name === ownTenant) || (ofAll.length === 1 && ofAll[0] === issuer);
  return issuers
    .filter((issuer) => issuer.advertise ?? isOwn(issuer))
    .map(({ url }) => expand(url))
    .filter((url) => url.startsWith('http'));
}
