/** Tokens of outside issuers: which issuer and tenant they belong to, and what their claims mean. */

import { decodeJwt, type JWTPayload } from 'jose';
import { allowedByBoth } from '../../core/grants/scope.ts';
import type { Config } from '../../deployment/config/config.ts';
import { nameOf } from '../../deployment/config/platform.ts';
import { tenantName } from '../../deployment/config/schema.ts';
import { audienceFor, checkIssuer, type Issuer, principalClaim, speaksFor } from '../../deployment/config/serve.ts';
import { getOrInsert } from '../../util/cache.ts';
import { expand } from '../../util/env.ts';
import { ProcuraError } from '../../util/errors.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import { isName } from '../../util/text.ts';
import type { Tenants } from '../tenants.ts';
import { type Access, grantsNamed, parseResource, serviceOf } from './access.ts';
import { tenantAt } from './entrance.ts';
import { invalidToken, OAuthError, unverified } from './error.ts';
import { groupsIn } from './groups.ts';
import { type Entry, entryOf, verify } from './issuer-keys.ts';
import { allowancesOf, scopesIn } from './scopes.ts';
import { CLIENT_CLAIMS, ID_JAG, isPersonal, mayBeAccessToken } from './token-kinds.ts';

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
        const entrances = [payload.resource]
          .flat()
          .flatMap((url) => parseResource(String(url), origin)?.entrance ?? []);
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
