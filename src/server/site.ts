import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Config } from '../config/config.ts';
import { Authenticator, type Caller, type OperatorCaller } from '../identity/authenticator.ts';
import type { Target } from '../identity/dpop.ts';
import { OAuthError } from '../identity/error.ts';
import { Tenants } from '../identity/tenants.ts';
import type { Role } from '../ledger/rows.ts';
import type { Deployment } from '../store/deployment.ts';
import { Address } from './address.ts';
import { Throttle } from './throttle.ts';

/** What the routes of one server share. */
export class Site {
  /** Before any tenant's overrides. A route that has a caller uses `caller.runtime.config`. */
  readonly config: Config;
  readonly deployment: Deployment;
  readonly tenants: Tenants;
  readonly signers: Deployment['signers'];
  readonly authenticator: Authenticator;
  readonly address: Address;
  readonly throttle: Throttle;
  /** Run when a shutdown begins: each ends the streams that would never end by themselves. */
  readonly onDrain: (() => void)[] = [];
  /** Run when requests have finished or run out of time: each stops what it started. */
  readonly onClose: (() => Promise<void>)[] = [];
  isDraining = false;

  constructor(config: Config, deployment: Deployment) {
    this.config = config;
    this.deployment = deployment;
    this.tenants = new Tenants(config, deployment);
    this.signers = deployment.signers;
    this.authenticator = new Authenticator(this.tenants, this.signers.token);
    this.address = new Address(config.serve);
    this.throttle = new Throttle(config.serve);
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
      this.authenticator.agent(request.headers.authorization, this.targetOf(request), service),
    );
    const { tenant } = caller.runtime.config;
    this.throttle.admit(`agent ${tenant} ${caller.options.actor}`);
    const leave = this.throttle.enter(`${tenant} ${service ?? ''}`);
    if (reply.raw.destroyed) leave();
    else reply.raw.once('close', leave);
    return caller;
  }

  /** Authenticates an operator who has one of the roles. */
  async operator(request: FastifyRequest, roles: readonly Role[]): Promise<OperatorCaller> {
    const caller = await this.#counted(request, this.authenticator.operator(request.headers.authorization));
    this.throttle.admit(`operator ${caller.runtime.config.tenant} ${caller.operator.id}`);
    if (caller.operator.roles.some((role) => roles.includes(role))) return caller;
    throw new OAuthError('insufficient_scope', `this route needs the role ${roles.join(' or ')}`, 403);
  }

  /** Counts a request that has no valid credential against its address. */
  anonymous(request: FastifyRequest): void {
    this.throttle.admit(`address ${request.ip}`);
  }

  #counted<T>(request: FastifyRequest, authenticating: Promise<T>): Promise<T> {
    return authenticating.catch((error: unknown) => {
      this.anonymous(request);
      throw error;
    });
  }
}
