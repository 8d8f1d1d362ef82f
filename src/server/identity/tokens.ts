import { randomUUID } from 'node:crypto';
import { type JWTPayload, jwtVerify, SignJWT } from 'jose';
import type { Authentication } from '../../core/grants/assurance.ts';
import type { Chain } from '../../core/grants/chain.ts';
import type { Signer, SigningKey } from '../../deployment/signer.ts';
import { type Access, GRANT_DETAIL, grantsNamed, serviceOf } from './access.ts';

/** RFC 9068. No other thing that Procura signs has this type, so none can pass for an access token. */
const TYPE = 'at+jwt';

/** The issuer of a token from the command line, which does not know where the server will listen. */
export const LOCAL_ISSUER = 'urn:procura';

export interface Minting {
  readonly issuer: string;
  readonly audience: string;
  readonly tenant: string;
  readonly clientId: string;
  readonly chain: Chain;
  readonly context?: string | undefined;
  readonly authentication: Authentication;
  readonly boundTo?: string | undefined;
  readonly logins: Access['logins'];
  readonly exchangedFrom?: Access['exchangedFrom'];
  readonly consent?: string | undefined;
  readonly nowMs: number;
  readonly expiresAtMs: number;
}

interface Act {
  sub: string;
  act?: Act | undefined;
}

interface Claims extends JWTPayload {
  act: Act;
  authorization_details: unknown;
  auth_time: number;
  cnf?: { jkt: string } | undefined;
  tenant: string;
  context?: string | undefined;
  procura: {
    profiles: readonly string[];
    stepped_up: boolean;
    personal?: true | undefined;
    scope?: Authentication['scope'];
    /** Those of the login that it came from. */
    claims?: Authentication['claims'];
    logins: Access['logins'];
    consent?: string | undefined;
    exchanged_from?: Access['exchangedFrom'] | undefined;
  };
}

const seconds = (ms: number) => Math.floor(ms / 1000);

export const detailsOf = (grant: string) => [{ type: GRANT_DETAIL, identifier: grant }];

export async function mintToken(signer: Signer, minting: Minting): Promise<string> {
  const { chain, authentication, boundTo } = minting;
  const { kid, alg, privateKey } = await signer.current();
  const claims: Claims = {
    iss: minting.issuer,
    aud: minting.audience,
    sub: chain.leaf.statement.principal.id,
    // Earlier actors are nested for readers, as RFC 8693 has it. It is the stored chain that decides.
    act: chain.links.reduce<Act | undefined>(
      (act, { statement }) => ({ sub: statement.actor.id, act }),
      undefined,
    ) as Act,
    client_id: minting.clientId,
    authorization_details: detailsOf(chain.leaf.id),
    tenant: minting.tenant,
    context: minting.context,
    cnf: boundTo === undefined ? undefined : { jkt: boundTo },
    auth_time: seconds(authentication.atMs),
    iat: seconds(minting.nowMs),
    exp: seconds(minting.expiresAtMs),
    jti: randomUUID(),
    procura: {
      profiles: authentication.profiles,
      stepped_up: authentication.isSteppedUp,
      personal: authentication.isPersonal,
      scope: authentication.scope,
      claims: authentication.claims,
      logins: minting.logins,
      consent: minting.consent,
      exchanged_from: minting.exchangedFrom,
    },
  };
  return new SignJWT(claims).setProtectedHeader({ typ: TYPE, alg, kid }).sign(privateKey);
}

/**
 * Verifies a token of Procura's. Only this deployment holds the key, so the signature settles the
 * issuer and the audience's origin: replicas take each other's tokens at whatever address they listen.
 */
export async function readOwnToken(token: string, { publicKey, alg }: SigningKey, nowMs: number): Promise<Access> {
  const options = { typ: TYPE, algorithms: [alg], currentDate: new Date(nowMs), requiredClaims: ['exp'] };
  const { payload } = await jwtVerify<Claims>(token, publicKey, options);
  const { procura, ...claims } = payload;
  return {
    tenant: claims.tenant,
    services: [serviceOf(claims.aud as string) as string],
    actor: claims.act.sub,
    principal: claims.sub,
    grant: grantsNamed(claims.authorization_details)[0] as string,
    context: claims.context,
    authentication: {
      profiles: procura.profiles,
      atMs: claims.auth_time * 1000,
      isSteppedUp: procura.stepped_up,
      ...(procura.personal && { isPersonal: true }),
      scope: procura.scope,
      claims: procura.claims,
    },
    expiresAtMs: (claims.exp as number) * 1000,
    boundTo: claims.cnf?.jkt,
    logins: procura.logins,
    consent: procura.consent,
    exchangedFrom: procura.exchanged_from ?? [],
    claims,
  };
}
