import type { IncomingHttpHeaders } from 'node:http';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Config } from '../deployment/config/config.ts';
import { nameOf } from '../deployment/config/platform.ts';
import type { Deployment } from '../deployment/deployment.ts';
import { isAgent } from '../engine/admin/credentials.ts';
import { refusalOfAnyCall } from '../engine/between-calls.ts';
import type { WaitLimit } from '../engine/entries/wait.ts';
import { rolledBack } from '../ledger/force.ts';
import type { Role, Session } from '../ledger/rows/identity.ts';
import { ProcuraError } from '../util/errors.ts';
import { Address } from './address.ts';
import { Bodies, mayBeLarge } from './bodies.ts';
import { whenOver } from './connection.ts';
import { Apps } from './consent/apps.ts';
import { SESSION_HEADER, TENANT_HEADER } from './console/contract.ts';
import { Cookies } from './console/cookies.ts';
import { Authenticator, type Caller, credentialOf, type OperatorCaller } from './identity/authenticator.ts';
import type { Target } from './identity/dpop.ts';
import { tenantAt } from './identity/entrance.ts';
import { invalidToken, OAuthError } from './identity/error.ts';
import { type PersonCaller, rolesIn, tenantsOf } from './identity/people.ts';
import { apiOf, authorizationOf } from './identity/sdk-key.ts';
import { Sessions } from './identity/sessions.ts';
import { Intake } from './intake.ts';
import { Tenants } from './tenants.ts';
import { Throttle } from './throttle.ts';

/** What the routes of one server share. */
export class Site {
  /** Before any tenant's overrides. A route that has a caller uses `caller.engine.config`. */
  readonly config: Config;
  readonly deployment: Deployment;
  readonly tenants: Tenants;
  readonly signers: Deployment['signers'];
  readonly authenticator: Authenticator;
  readonly address: Address;
  readonly intake = new Intake();
  readonly bodies: Bodies;
  readonly sessions: Sessions;
  readonly cookies: Cookies;
  readonly apps: Apps;
  /** Run when a shutdown begins: each ends the streams that would never end by themselves. */
  readonly onDrain: (() => void)[] = [];
  /** Run when requests have finished or run out of time: each stops what it started. */
  readonly onClose: (() => Promise<void>)[] = [];
  readonly #throttle: Throttle;
  /** How long a call that needs approval waits at the gateways. */
  readonly #waitMs: number;
  isDraining = false;

  constructor(config: Config, deployment: Deployment, waitMs = 0) {
    this.#waitMs = waitMs;
    this.config = config;
    this.deployment = deployment;
    this.tenants = new Tenants(config, deployment);
    this.signers = deployment.signers;
    this.authenticator = new Authenticator(this.tenants, this.signers.token);
    this.address = new Address(config.serve);
    this.#throttle = new Throttle(config.serve);
    this.bodies = new Bodies(config.limits, this.intake);
    this.sessions = new Sessions(config, deployment);
    this.apps = new Apps(this.tenants);
    this.cookies = new Cookies(this.address, deployment.keys);
  }

  targetOf(request: FastifyRequest): Target {
    const { method, url, headers } = request;
    return {
      method,
      origin: this.address.originOf(request),
      path: url.replace(/\?.*/s, ''),
      proof: headers.dpop as string | undefined,
    };
  }

  /** Authenticates an agent for a service, or for any. Call it in `onRequest`, so that it comes before the body is read. */
  async agent(request: FastifyRequest, reply: FastifyReply, service: string | undefined): Promise<Caller> {
    const caller = await this.#counted(
      request,
      this.authenticator.agent(authorizationOf(request), this.targetOf(request), service),
    );
    const place = service ?? (request.routeOptions.config.facesSdks ? apiOf(caller) : undefined);
    const { engine, options } = caller;
    const { tenant } = engine.config;
    const { entrance } = request.params as { entrance?: string };
    if (entrance !== undefined && tenantAt(entrance) !== nameOf(tenant))
      throw invalidToken('the token is for another tenant');
    const mayGoUnread = request.routeOptions.config.takesCalls && mayBeLarge(request);
    const fault = mayGoUnread ? await refusalOfAnyCall(engine, options.grant) : undefined;
    await this.#enter(tenant, 'calls', () => {
      this.#throttle.count(`agent ${tenant} ${options.actor}`);
      whenOver(reply, this.#throttle.enter(`${tenant} ${place ?? ''}`));
      this.bodies.sentBy(request, tenant, fault);
      this.bodies.expect(request, reply);
    });
    return caller;
  }

  /** Holds a request to its limits at once, and then waits for its turn to start or to be refused. */
  async #enter(tenant: string, kind: string, check: () => void): Promise<void> {
    try {
      check();
    } catch (error) {
      await this.intake.refusal(tenant);
      throw error;
    }
    await this.intake.turn(tenant, kind);
  }

  /** Authenticates an operator, or a person at the console, who has one of the roles. */
  async operator(request: FastifyRequest, roles: readonly Role[]): Promise<OperatorCaller | PersonCaller> {
    if (SESSION_HEADER in request.headers) return withRole(await this.person(request), roles);
    return withRole(await this.#throttled(request, this.authenticator.operator(request.headers.authorization)), roles);
  }

  /** Authenticates a person at the console. No token and no operator's key is a session. A download's ticket brings its own headers. */
  async person(request: FastifyRequest, headers = request.headers): Promise<PersonCaller> {
    return this.#throttled(request, this.#personOf(request, headers));
  }

  async #personOf(request: FastifyRequest, headers: IncomingHttpHeaders): Promise<PersonCaller> {
    const session = await this.sessionOf(request, headers);
    const asked = headers[TENANT_HEADER] as string | undefined;
    const tenant = session && (asked ?? (await this.#firstTenantOf(session)));
    if (!session || tenant === undefined) throw invalidToken('this route needs a login to the console');
    const config = await this.tenants.configOf(tenant);
    const roles = config && rolesIn(config, session.person, session.startedAtMs);
    const isKnown =
      this.config.tenants || config?.isStored || (await tenantsOf(this.tenants, session.person)).includes(tenant);
    const engine = roles && isKnown ? await this.tenants.engineOf(config.tenant) : undefined;
    if (!roles || !engine) throw new OAuthError('insufficient_scope', 'this login does not reach that tenant', 403);
    // An agent may have an account at the provider, or be registered after its name was given a link.
    if (await isAgent(engine.tenant, session.person.id, ...(session.person.aliases ?? [])))
      throw new OAuthError('insufficient_scope', 'an agent cannot use the console', 403);
    return { engine, operator: { id: session.person.id, roles }, session };
  }

  async #firstTenantOf({ person, startedAtMs }: Session): Promise<string | undefined> {
    const own = await this.tenants.configOf(this.config.tenant);
    return own && rolesIn(own, person) ? own.tenant : (await tenantsOf(this.tenants, person, startedAtMs))[0];
  }

  /** Another site can make a browser send the cookie, but it cannot know the header. */
  async sessionOf(request: FastifyRequest, headers = request.headers): Promise<Session | undefined> {
    const [cookie, token] = [this.cookies.read(request, 'session'), headers[SESSION_HEADER]];
    return cookie && typeof token === 'string' ? this.sessions.find({ cookie, token }) : undefined;
  }

  async #throttled<Who extends OperatorCaller>(request: FastifyRequest, authenticating: Promise<Who>): Promise<Who> {
    const caller = await this.#counted(request, authenticating);
    const { tenant } = caller.engine.config;
    const who = `operator ${tenant} ${caller.operator.id}`;
    await this.#enter(tenant, who, () => this.#throttle.count(who));
    this.bodies.sentBy(request, tenant);
    return caller;
  }

  /** Undefined without `--wait`. */
  waitLimitOf(caller: Caller, request: FastifyRequest, reply: FastifyReply): WaitLimit | undefined {
    return this.#waitMs ? this.limitOf(this.#waitMs, caller, request, reply) : undefined;
  }

  /** A wait outlasts neither its connection nor the token that it came with. */
  limitOf(waitMs: number, { access, engine }: Caller, request: FastifyRequest, { raw }: FastifyReply): WaitLimit {
    const verify = () =>
      this.authenticator.token(credentialOf(authorizationOf(request)).token, this.address.originOf(request));
    return {
      forMs: Math.min(waitMs, access.expiresAtMs - engine.tenant.store.nowMs()),
      isOver: () => this.isDraining || raw.destroyed,
      mayGoOn: () => verify().then(Boolean, () => false),
    };
  }

  /** Counts a request that has no valid credential against its address. */
  anonymous(request: FastifyRequest): void {
    this.#throttle.count(`address ${request.ip}`);
  }

  #counted<T>(request: FastifyRequest, authenticating: Promise<T>): Promise<T> {
    return authenticating.catch(async (error: unknown) => {
      await this.intake.refusal();
      this.anonymous(request);
      // The credential may be good, and its key or its grant among what the store has lost.
      const { history } = this.deployment;
      if (history.era.isHalted && (await history.losses())) throw new ProcuraError([rolledBack]);
      throw error;
    });
  }
}

export function withRole<Who extends OperatorCaller>(caller: Who, roles: readonly Role[]): Who {
  if (caller.operator.roles.some((role) => roles.includes(role))) return caller;
  throw new OAuthError('insufficient_scope', `this needs the role ${roles.join(' or ')}`, 403);
}
