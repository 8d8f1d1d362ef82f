import { decodeProtectedHeader } from 'jose';
import type { Authentication } from '../../core/grants/assurance.ts';
import { type Chain, isRevoked } from '../../core/grants/chain.ts';
import { isSameParty } from '../../core/grants/party.ts';
import type { Signer } from '../../deployment/signer.ts';
import { readOperatorKey } from '../../engine/admin/credentials.ts';
import type { Engine } from '../../engine/engine.ts';
import { byId } from '../../ledger/books.ts';
import type { Authority } from '../../ledger/force.ts';
import { loginOf } from '../../ledger/identity/credentials.ts';
import type { Agent, Consent, Operator } from '../../ledger/rows/identity.ts';
import { StoreError } from '../../store/store.ts';
import { boundedCache } from '../../util/cache.ts';
import { ProcuraError, type Reason } from '../../util/errors.ts';
import { digestOfText, type JsonObject } from '../../util/json.ts';
import type { Tenants } from '../tenants.ts';
import type { Access } from './access.ts';
import { checkProof, type Target } from './dpop.ts';
import { invalidToken, OAuthError, unverified } from './error.ts';
import { grantsFor, lastEndedGrant } from './grants.ts';
import { Issuers } from './issuers.ts';
import { recordRefusal } from './refusals.ts';
import { requireAssurance } from './step-up.ts';
import { readOwnToken } from './tokens.ts';

/** An agent whose token was verified. Whether its grant is still good is for the enforcement path to say. */
export interface Caller {
  readonly engine: Engine;
  readonly access: Access;
  readonly chain: Chain;
  /** What every call of its is made with. Nothing in a request can change these. */
  readonly options: { readonly grant: string; readonly actor: string; readonly context: string | undefined };
  readonly authentication: Authentication;
}

/** An authentic token that has ended, or that names no grant and finds none in force. */
interface EndedToken {
  readonly engine: Engine;
  readonly access: Access;
  readonly ended: Reason | undefined;
  readonly grants: readonly string[];
}

export interface OperatorCaller {
  readonly engine: Engine;
  readonly operator: Pick<Operator, 'id' | 'roles' | 'service'>;
}

/** A signature can be rewritten without the key, so a token is known by what was signed. */
export const revocationId = (token: string): string => digestOfText(`token ${token.slice(0, token.lastIndexOf('.'))}`);

/** For the routes that report on a token and make no call, so that the enforcement path never sees them. */
export async function isInForce({ engine, options }: Caller): Promise<boolean> {
  return (await engine.authorities.inForce(options.grant)) !== undefined;
}

/** For a request that makes no call, and may wait for a suspended or expired grant to come back. */
export async function requireUnrevoked(caller: Caller): Promise<void> {
  if (!isRevoked((await caller.engine.authorities.read(caller.options.grant)).chain)) return;
  await recordIfEnded(caller);
  throw invalidToken("the token's grant was revoked");
}

/** Records a refusal of the caller's token if its grant is not in force. */
export async function recordIfEnded({ engine, access, options }: Caller): Promise<void> {
  await recordRefusal(engine, access, await engine.authorities.read(options.grant));
}

const anotherAudience = () => invalidToken('the token is for another audience');

type Credential = ReturnType<typeof credentialOf>;

export function credentialOf(authorization: string | undefined) {
  const [, scheme, token] = /^(bearer|dpop) +([\w.~+/-]+=*)$/i.exec(authorization ?? '') ?? [];
  // RFC 6750 gives no error code to a request that did not try.
  if (!scheme || !token) throw new OAuthError('', 'this route needs an access token', 401);
  return { scheme: scheme.toLowerCase(), token };
}

/** Step 2 on the network: turns a credential into a tenant and a caller, or throws an OAuthError. */
export class Authenticator {
  readonly #tenants: Tenants;
  readonly #signer: Signer;
  readonly #issuers: Issuers;
  /** Only the check of the signature is saved. Expiry, rotation and revocation are checked each time. */
  readonly #verified = boundedCache<{ kid: string; access: Access }>(10_000);

  constructor(tenants: Tenants, signer: Signer) {
    this.#tenants = tenants;
    this.#signer = signer;
    this.#issuers = new Issuers(tenants.shared, tenants);
  }

  /** The agent behind a request. Without `service`, its token may be for any. */
  async agent(authorization: string | undefined, target: Target, service: string | undefined): Promise<Caller> {
    const { scheme, token } = credentialOf(authorization);
    const caller = await this.token(token, target.origin);
    try {
      await this.#checkUse(caller, { scheme, token }, target, service);
      return caller;
    } catch (error) {
      // Whatever else is wrong with its use, a token whose grant has ended is evidence.
      if (error instanceof OAuthError) await recordIfEnded(caller);
      throw error;
    }
  }

  async #checkUse(caller: Caller, { scheme, token }: Credential, target: Target, service?: string): Promise<void> {
    const { access, engine } = caller;
    if (service !== undefined && !access.services.includes(service)) throw anotherAudience();
    if ((scheme === 'dpop') !== (access.boundTo !== undefined)) {
      throw invalidToken(
        access.boundTo
          ? 'the token is bound to a key, so send it with the DPoP scheme'
          : 'the token is not bound to a key',
      );
    }
    if (access.boundTo && (await checkProof(engine.tenant, target, token)) !== access.boundTo) {
      throw invalidToken('the token is bound to another key');
    }
    requireAssurance(caller);
  }

  /** What a token says, if it is authentic, unexpired and for one of our services. It may still be of no use. */
  async claimed(token: string, origin: string): Promise<Access> {
    const access = await this.#read(token, origin);
    if (access.services.length === 0) throw anotherAudience();
    return access;
  }

  /** What an ID-JAG says, if it is authentic, unexpired and addressed to this server. */
  asserted(assertion: string, origin: string, scope: string | undefined): Promise<Access> {
    const nowMs = this.#tenants.deployment.store.nowMs();
    return this.#issuers.readAssertion(assertion, origin, nowMs, scope).catch(refuseToken);
  }

  /** Verifies a token that is being used, whichever of our services it is for, and without proof of possession. */
  async token(token: string, origin: string): Promise<Caller> {
    const found = await this.#examine(token, origin);
    if ('chain' in found) return found;
    const { engine, access, ended, grants } = found;
    const grant = grants[0] ?? (await lastEndedGrant(engine.tenant, access.actor, access.principal));
    const authority =
      grant === undefined || grants.length > 1 ? undefined : await engine.authorities.read(grant).catch(unlessOutage);
    await recordRefusal(engine, access, isOwn(authority, access) ? authority : undefined, ended);
    throw invalidToken(ended?.detail ?? 'no grant in force matches the token');
  }

  /** The same for a token that is only asked about, which leaves no evidence. */
  async holder(token: string, origin: string): Promise<Caller | undefined> {
    const found = await this.#examine(token, origin);
    return 'chain' in found ? found : undefined;
  }

  async #examine(token: string, origin: string): Promise<Caller | EndedToken> {
    const access = await this.claimed(token, origin);
    const engine = await this.#tenants.engineOf(access.tenant);
    if (!engine) throw invalidToken('the token is for a tenant that is not served');
    const consent = (access.consent && (await engine.tenant.row('marks', access.consent))) as Consent | undefined;
    const ended = access.consent && !consent ? gone('the consent has ended') : await whyEnded(engine, access, token);
    const grants =
      access.grant === undefined
        ? await grantsFor(engine.tenant, ended ? { ...access, vouched: undefined } : access)
        : [access.grant];
    const [grant] = grants;
    if (ended || grant === undefined) return { engine, access, ended, grants };
    // Grants are never combined, and never guessed.
    if (grants.length > 1) throw invalidToken('several grants match the token, so it must name one');

    const authority = engine.authorities.cache.get(grant) ?? (await engine.authorities.read(grant).catch(unlessOutage));
    if (!isOwn(authority, access)) throw invalidToken('the token names a grant that is not its own');
    const options = { grant, actor: access.actor, context: access.context };
    // Rules read the claims of the login that a token came from, and the token's own where it came from none.
    const claims = (consent || access).authentication.claims ?? (access.claims as JsonObject);
    return { engine, access, chain: authority.chain, options, authentication: { ...access.authentication, claims } };
  }

  async #read(token: string, origin: string): Promise<Access> {
    const nowMs = this.#tenants.deployment.store.nowMs();
    try {
      const known = this.#verified.get(token);
      const kid = known?.kid ?? decodeProtectedHeader(token).kid;
      if (!/^procura-[0-9a-f]{24}$/.test(String(kid))) return await this.#issuers.read(token, origin, nowMs);
      const key = (await this.#signer.accepted(kid)).find((each) => each.kid === kid);
      if (!key) throw invalidToken('the token was signed with a key that is not in use');
      if (known && nowMs < known.access.expiresAtMs) return known.access;
      const access = await readOwnToken(token, key, nowMs);
      this.#verified.set(token, { kid: key.kid, access });
      return access;
    } catch (error) {
      return refuseToken(error);
    }
  }

  /** The operator behind a request. An agent's token is never one, and the reverse. */
  async operator(authorization: string | undefined): Promise<OperatorCaller> {
    const { scheme, token } = credentialOf(authorization);
    const key = scheme === 'bearer' ? readOperatorKey(token) : undefined;
    const operator =
      key && (await this.#tenants.peek(key.tenant, { table: 'operators', by: 'lookup', key: key.secretDigest }));
    const isCurrent = key && operator && this.#tenants.deployment.store.nowMs() < operator.expiresAtMs;
    const engine = isCurrent ? await this.#tenants.engineOf(key.tenant) : undefined;
    if (!operator || !engine) throw invalidToken("this route needs an operator's credential");
    return { engine, operator };
  }
}

function refuseToken(error: unknown): never {
  if (error instanceof OAuthError || error instanceof ProcuraError) throw error;
  throw (error as { code?: string }).code === 'ERR_JWT_EXPIRED' ? invalidToken('the token has expired') : unverified();
}

export function unlessOutage(error: unknown): undefined {
  if (error instanceof StoreError) throw error;
  return undefined;
}

function isOwn(authority: Authority | undefined, access: Access): authority is Authority {
  if (!authority) return false;
  const { actor, principal } = authority.chain.leaf.statement;
  return actor.id === access.actor && (access.principal === undefined || isSameParty(access.principal, principal.id));
}

const gone = (detail: string): Reason => ({ code: 'CREDENTIAL_NOT_FOUND', detail });

/** Why the token itself no longer counts, whatever its grant. */
async function whyEnded({ tenant }: Engine, access: Access, token: string): Promise<Reason | undefined> {
  const logins = new Map(Object.entries(access.logins));
  const own = revocationId(token);
  const reads = [
    ...[own, ...access.exchangedFrom].map((id) => byId('marks', id)),
    ...[...logins.keys()].map((id) => byId('agents', id)),
  ];
  for (const [table, { body }] of await tenant.journal.read(tenant.config.tenant, reads)) {
    if (table === 'marks')
      return gone(
        JSON.parse(body).id === own ? 'the token was revoked' : 'the token was exchanged from one that was revoked',
      );
    const agent: Agent = JSON.parse(body);
    if (logins.get(agent.id) === loginOf(agent)) logins.delete(agent.id);
  }
  return logins.size > 0 ? gone('the agent that logged in was removed, or has a new key') : undefined;
}
