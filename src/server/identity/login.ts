import { unmetAssurance } from '../../core/grants/assurance.ts';
import { type Chain, outOfForce } from '../../core/grants/chain.ts';
import type { Service } from '../../deployment/config/config.ts';
import { Grants } from '../../engine/admin/grants.ts';
import type { Engine } from '../../engine/engine.ts';
import { loginOf } from '../../ledger/identity/credentials.ts';
import { StoreError } from '../../store/store.ts';
import { codesOf, ProcuraError } from '../../util/errors.ts';
import { isList, isObject, type JsonObject, parseJson } from '../../util/json.ts';
import { isName } from '../../util/text.ts';
import type { Tenants } from '../tenants.ts';
import { GRANT_DETAIL, serviceOf } from './access.ts';
import { type Authenticator, type Caller, revocationId, unlessOutage } from './authenticator.ts';
import { type Client, verifyAssertion } from './clients.ts';
import { invalidGrant, invalidRequest, OAuthError } from './error.ts';
import { grantsInForce, lastEndedGrant } from './grants.ts';
import { recordRefusal } from './refusals.ts';
import type { Minting } from './tokens.ts';

export const ACCESS_TOKEN = 'urn:ietf:params:oauth:token-type:access_token';
const JWT = 'urn:ietf:params:oauth:token-type:jwt';
/** How many more exchanges may follow one login than a chain has grants. */
const SPARE_EXCHANGES = 16;

/** A request to the token endpoint, from an agent that has proved who it is. */
interface TokenRequest {
  readonly client: Client;
  readonly parameters: ReadonlyMap<string, string>;
  readonly origin: string;
  /** The key of its DPoP proof, if it sent one. */
  readonly provenKey: string | undefined;
}

/** What a token is to say, apart from what is the same for all. */
export type Granted = Pick<
  Minting,
  'audience' | 'chain' | 'context' | 'authentication' | 'boundTo' | 'logins' | 'exchangedFrom' | 'consent'
> & {
  readonly notAfterMs?: number;
};

/** What the token endpoint is to answer with. */
export interface Issued {
  readonly engine: Engine;
  readonly clientId: string;
  readonly granted: Granted;
  readonly more?: Readonly<Record<string, string | undefined>>;
}

const badDetails = (why: string) => new OAuthError('invalid_authorization_details', why);

/** `client_credentials`: an agent gets a token for a grant that it holds. */
export async function logIn(request: TokenRequest): Promise<Granted> {
  const { client, parameters, provenKey } = request;
  const { engine, agent } = client;
  const audience = audienceOf(request);
  const { identifier, ...rest } = detailOf(parameters);
  if (Object.keys(rest).length > 0) throw badDetails('a login only names its grant; exchange the token to narrow it');
  const context = parameters.get('context');
  if (context !== undefined && !isName(context)) throw invalidRequest('the context is not a valid name');
  const chain = await heldChain(engine, identifier ?? (await onlyGrant(client)), agent.id);
  // A new context has seen nothing, so an agent that could name one could shed what rules remember of it.
  if (context !== undefined && context !== chain.leaf.statement.authority_context_id && !agent.namesContexts) {
    throw new OAuthError(
      'unauthorized_client',
      'this agent may not name a context. An operator registers a host that may with "procura agents add --names-contexts"',
    );
  }
  return {
    audience,
    chain,
    context,
    authentication: { profiles: ['machine_to_machine'], atMs: engine.tenant.store.nowMs(), isSteppedUp: false },
    boundTo: provenKey,
    logins: { [agent.id]: loginOf(agent) },
  };
}

/** Grants are never combined, and never guessed. */
async function onlyGrant({ engine, agent }: Client): Promise<string> {
  const [grant, ...others] = await grantsInForce(engine.tenant, agent.id);
  if (others.length > 0) throw badDetails('the agent holds several grants: name one');
  if (grant !== undefined) return grant;
  const ended = await lastEndedGrant(engine.tenant, agent.id);
  if (ended !== undefined) await recordRefusal(engine, { actor: agent.id }, await engine.authorities.read(ended));
  throw badDetails('the agent holds no grant in force');
}

/**
 * RFC 8693. With an `actor_token`, which is the sub-agent's own signed assertion, the agent delegates to it.
 * Without one, the agent gets its own authority for another service. The context and the first login's age stay.
 */
export async function exchange(
  request: TokenRequest,
  tenants: Tenants,
  authenticator: Authenticator,
): Promise<Granted> {
  const { client, parameters, origin, provenKey } = request;
  const subject = await subjectOf(request, authenticator);
  const { access, engine, options } = subject;
  const { authentication } = access;
  if (![undefined, ACCESS_TOKEN, JWT].includes(parameters.get('requested_token_type'))) {
    throw invalidRequest('only access tokens are issued');
  }
  if ((parameters.get('context') ?? options.context) !== options.context)
    throw invalidRequest("an exchange keeps the subject token's context, so it cannot name another");
  const granted = {
    audience: audienceOf(request, access.services),
    context: options.context,
    authentication: {
      ...authentication,
      profiles: [...new Set([...authentication.profiles, 'delegated_token_exchange'])],
    },
    boundTo: provenKey,
    logins: { ...access.logins, [client.agent.id]: loginOf(client.agent) },
    exchangedFrom: lineageOf(subject, parameters.get('subject_token') as string),
    consent: access.consent,
    notAfterMs: access.expiresAtMs,
  };
  const { identifier, ...draft } = detailOf(parameters);
  const actorToken = parameters.get('actor_token');
  if (actorToken === undefined) {
    if (parameters.has('actor_token_type')) throw invalidRequest('actor_token_type needs an actor_token');
    if (Object.keys(draft).length > 0 || (identifier ?? options.grant) !== options.grant) {
      throw badDetails('another grant needs the actor_token of the agent that is to hold it');
    }
    return { ...granted, chain: subject.chain };
  }

  const isJwt = parameters.get('actor_token_type') === JWT;
  const delegate = isJwt ? await verifyAssertion(tenants, actorToken, origin, client.clientId) : undefined;
  if (delegate?.engine.config.tenant !== engine.config.tenant) {
    throw invalidRequest(
      `the actor_token must be a fresh assertion by an agent of this tenant, of the type ${JWT}, with this client's id as its delegator claim`,
    );
  }
  if (identifier !== undefined && Object.keys(draft).length > 0)
    throw badDetails('name a grant or describe a new one, not both');
  const chain = await heldChain(
    engine,
    identifier ?? (await delegateTo(delegate.agent.id, draft, subject)),
    delegate.agent.id,
  );
  if (chain.leaf.path.at(-2) !== options.grant)
    throw badDetails("the grant was not delegated from the subject token's");
  // The sub-agent may name a key of its own, so that its token is of no use to anyone who sees it on the way.
  const ownKey = (delegate.claims.cnf as { jkt?: unknown } | undefined)?.jkt;
  return {
    ...granted,
    chain,
    boundTo: typeof ownKey === 'string' ? ownKey : provenKey,
    logins: { ...granted.logins, [delegate.agent.id]: loginOf(delegate.agent) },
  };
}

/** Each entry makes the new token longer, and is one more row to read whenever it is used. */
function lineageOf({ access, engine }: Caller, subjectToken: string): string[] {
  const most = engine.config.limits.chainDepth + SPARE_EXCHANGES;
  if (access.exchangedFrom.length < most) return [...access.exchangedFrom, revocationId(subjectToken)];
  throw invalidRequest(`at most ${most} exchanges may follow one another. Exchange an earlier token, or log in again`);
}

async function subjectOf(
  { client, parameters, origin, provenKey }: TokenRequest,
  authenticator: Authenticator,
): Promise<Caller> {
  const refused = (why: string) => invalidRequest(`the subject_token is refused: ${why}`);
  if (![ACCESS_TOKEN, JWT].includes(parameters.get('subject_token_type') ?? ''))
    throw refused(`its type must be ${ACCESS_TOKEN}`);
  const subject = await authenticator.token(parameters.get('subject_token') ?? '', origin).catch((error: unknown) => {
    throw error instanceof OAuthError && error.status === 401 ? refused(error.message) : error;
  });
  const { access, chain, engine, authentication } = subject;
  if (access.tenant !== client.engine.config.tenant || access.actor !== client.agent.id)
    throw refused("it is another agent's");
  await heldChain(engine, subject.options.grant, access.actor);
  // An outside issuer's clock is given some slack, but what is issued here ends when its subject does.
  if (access.expiresAtMs <= engine.tenant.store.nowMs()) throw refused('the token has expired');
  if (access.boundTo !== undefined && access.boundTo !== provenKey)
    throw refused('it is bound to a key, which a DPoP proof must show');
  if (unmetAssurance(chain, authentication, engine.tenant.store.nowMs()).length > 0)
    throw refused('its grant needs another login');
  return subject;
}

async function delegateTo(id: string, draft: JsonObject, { engine, options }: Caller): Promise<string> {
  if (draft.actor !== undefined) throw badDetails('the actor is the agent that signed the actor_token');
  // An id is never reused, so an agent that could choose one could take it from an operator for good.
  if (draft.authority_id !== undefined) throw badDetails('Procura chooses the id of the new grant');
  try {
    const child = { ...draft, actor: { type: 'subagent', id } };
    return (await new Grants(engine.tenant).delegate(options.grant, child, options)).authority_id;
  } catch (error) {
    if (!(error instanceof ProcuraError) || error instanceof StoreError) throw error;
    // An agent can read its own statement, so the codes tell it nothing new. The details could name this machine's paths.
    throw badDetails(`the delegation was refused: ${error.reasonCodes.join(', ')}`);
  }
}

export async function heldChain(engine: Engine, grant: unknown, actor: string): Promise<Chain> {
  const authority = await engine.tenant.authority(grant).catch(unlessOutage);
  if (!authority || authority.chain.leaf.statement.actor.id !== actor)
    throw badDetails('the agent holds no such grant');
  const reasons = outOfForce(authority.chain.links, authority.blocks, engine.tenant.store.nowMs());
  if (reasons.length === 0) return authority.chain;
  await recordRefusal(engine, { actor }, authority);
  throw invalidGrant(`the grant is not in force: ${codesOf(reasons).join(', ')}`);
}

/** The one entry of `authorization_details`, without its type. */
function detailOf(parameters: TokenRequest['parameters']): JsonObject {
  const text = parameters.get('authorization_details');
  if (text === undefined) return {};
  let details: unknown;
  try {
    details = parseJson(text, 16);
  } catch {
    throw badDetails('authorization_details is not valid JSON');
  }
  const [detail] = isList(details) && details.length === 1 ? details : [];
  if (!isObject(detail) || detail.type !== GRANT_DETAIL)
    throw badDetails(`authorization_details must have one entry, of the type ${GRANT_DETAIL}`);
  const { type, ...rest } = detail;
  return rest;
}

const resourceUrl = (origin: string, { name, api }: Service): string =>
  `${origin}/${api === undefined ? 'mcp' : 'api'}/${name}`;

/** A token is for one service: the `resource` (RFC 8707), the `audience` by name, or else the only one there is. */
function audienceOf({ client, parameters, origin }: TokenRequest, usual?: readonly string[]): string {
  const { services } = client.engine.config;
  const [resource, audience] = [parameters.get('resource'), parameters.get('audience')];
  const named = [
    resource && (serviceOf(resource, origin) ?? ''),
    audience && (serviceOf(audience, origin) ?? audience),
  ];
  const given = new Set(named.filter((name) => name !== undefined));
  const [name, ...others] = given.size > 0 ? given : (usual ?? services.keys());
  const service = others.length === 0 ? services.get(name ?? '') : undefined;
  if (service) return resourceUrl(origin, service);
  throw new OAuthError('invalid_target', `name one service, as in resource=${origin}/mcp/SERVICE`);
}
