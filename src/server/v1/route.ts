/** A route of `/v1` or the console: how it is declared and added, and the gates that say who may call it. */

import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type * as z from 'zod';
import type { SizeLimits } from '../../core/request/freeze.ts';
import { knownAs } from '../../deployment/config/people.ts';
import type { Engine } from '../../engine/engine.ts';
import { type Handle, readHandle } from '../../engine/entries/remote.ts';
import { type Excerpt, excerptOf, parseMessage, tooLarge } from '../../gateways/message.ts';
import type { Role } from '../../ledger/rows/identity.ts';
import { conform, objectSource } from '../../util/document.ts';
import { messageOf, ProcuraError } from '../../util/errors.ts';
import { JsonError, stringify } from '../../util/json.ts';
import { bodyOf } from '../bodies.ts';
import { authenticated } from '../connection.ts';
import { SESSION_HEADER } from '../console/contract.ts';
import type { Caller, OperatorCaller } from '../identity/authenticator.ts';
import { invalidToken } from '../identity/error.ts';
import { isVerified, type PersonCaller } from '../identity/people.ts';
import { HttpError, httpStatusOf, sendProblem } from '../problem.ts';
import type { Site } from '../site.ts';
import type { Viewer } from '../views/viewer.ts';

/** One kind of credential. */
export interface Gate<Who> {
  readonly scheme: 'agent' | 'operator' | 'reservation' | 'session' | 'none';
  readonly note?: string;
  /** Whether those who pass may be told the detail of a refused change. */
  readonly seesDetail?: boolean;
  readonly whileDraining?: boolean;
  authenticate(site: Site, request: FastifyRequest, reply: FastifyReply): Promise<Who>;
}

/** What a route is given. */
export interface Asked<Who, Body = unknown, Query = unknown> {
  who: Who;
  id: string;
  body: Body;
  fault: ProcuraError | undefined;
  query: Query;
  site: Site;
  reply: FastifyReply;
}

/** The same schemas check a route's input and make its entry in the OpenAPI document. */
interface Definition<Who, Body, Query> {
  /** For that document, which leaves out the console's routes. */
  readonly summary?: string;
  readonly response?: z.ZodType;
  readonly gate: Gate<Who>;
  readonly maxBodyBytes?: number;
  readonly body?: z.ZodType<Body>;
  readonly query?: z.ZodType<Query>;
  /** For a route that takes calls: what stands for a body that was not read. It comes with the call's `fault`. */
  fromExcerpt?(excerpt: Excerpt): unknown;
  handle(asked: Asked<Who, Body, Query>): Promise<unknown>;
}

/** A path has `{id}` for its one parameter. */
export type RouteName = `${'GET' | 'POST'} /${string}`;

export type Route = Definition<unknown, unknown, unknown> & { readonly method: string; readonly path: string };

export function route<Who, Body, Query>(name: RouteName, definition: Definition<Who, Body, Query>) {
  const [method, path] = name.split(' ');
  return { method, path, ...definition } as Route;
}

export function addRoute(app: FastifyInstance, site: Site, route: Route): void {
  const { method, path, gate, maxBodyBytes, query, handle } = route;
  const authenticate = (request: FastifyRequest, reply: FastifyReply) => gate.authenticate(site, request, reply);
  app.route({
    method,
    url: path.replace('{id}', ':id'),
    ...(maxBodyBytes && { bodyLimit: maxBodyBytes }),
    config: { whileDraining: gate.whileDraining === true, takesCalls: route.fromExcerpt !== undefined },
    ...authenticated(authenticate, async (who, request, reply) => {
      const { id = '' } = request.params as { id?: string };
      const input = {
        ...readBody(route, request, site.config.limits),
        query: query && checked(query, 'the query', () => ({ ...(request.query as object) })),
      };
      try {
        const handling = handle({ ...input, who, id, site, reply });
        const result = await site.bodies.during(request, handling);
        return reply.sent ? reply : reply.type('application/json').send(stringify(result));
      } catch (error) {
        if (!(error instanceof ProcuraError && gate.seesDetail)) throw error;
        return sendProblem(reply, httpStatusOf(error), error.message, { reasonCodes: error.reasonCodes });
      }
    }),
  });
}

function readBody({ body: schema, fromExcerpt }: Route, request: FastifyRequest, limits: SizeLimits) {
  const { bytes, unread } = bodyOf(request);
  let fault = unread?.fault;
  const read = () => {
    try {
      if (unread) return fromExcerpt?.(unread.excerpt);
      return bytes?.length ? parseMessage(bytes, limits) : {};
    } catch (error) {
      if (!(fromExcerpt && bytes && error instanceof JsonError && error.isTooLarge)) throw error;
      fault = tooLarge(error, limits);
      return fromExcerpt(excerptOf(bytes));
    }
  };
  return { body: schema && checked(schema, 'the body', read), fault };
}

function checked<T>(schema: z.ZodType<T>, label: string, read: () => unknown): T {
  try {
    return conform(objectSource(read(), label), schema, 'ARGUMENTS_INVALID');
  } catch (error) {
    throw new HttpError(
      400,
      (error instanceof ProcuraError ? error.message : `${label} cannot be read: ${messageOf(error)}`).slice(0, 2000),
    );
  }
}

export const agent: Gate<Caller> = {
  scheme: 'agent',
  authenticate: (site, request, reply) => site.agent(request, reply, undefined),
};

export const operator = (...roles: Role[]): Gate<OperatorCaller> => ({
  scheme: 'operator',
  note: `Needs the role ${roles.join(' or ')}.`,
  seesDetail: true,
  authenticate: (site, request) => site.operator(request, roles),
});

/** Anyone with a session of the console, whatever their roles. The route decides what is theirs to see. */
export const person: Gate<PersonCaller> = {
  scheme: 'session',
  seesDetail: true,
  authenticate: (site, request) => site.person(request),
};

/** Someone who has one of the roles, or any person at the console, whom a rule may name. */
export const operatorOrPerson = (...roles: Role[]): Gate<OperatorCaller | PersonCaller> => ({
  ...operator(...roles),
  authenticate: (site, request) =>
    SESSION_HEADER in request.headers ? site.person(request) : site.operator(request, roles),
});

/** A key is an operator's word for who holds it. A login may be only an account's name. */
export function viewerOf(who: OperatorCaller | PersonCaller): Viewer {
  const { id } = who.operator;
  const person = 'session' in who ? who.session.person : undefined;
  return {
    ...who.operator,
    ...knownAs(who.engine.config.people, id, person),
    verified: !person || isVerified(id),
  };
}

export const anyone: Gate<void> = { scheme: 'none', authenticate: async (site, request) => site.anonymous(request) };

/** Whoever reserved a call. It is not rate limited, and works during a shutdown: a call that has begun must be able to end. */
export const reserver: Gate<{ engine: Engine; handle: Handle }> = {
  scheme: 'reservation',
  whileDraining: true,
  async authenticate(site, request) {
    const handle = readHandle(
      site.deployment.keys,
      /^bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '',
    );
    const engine = handle && (await site.tenants.engineOf(handle.tenant));
    await (handle && engine ? site.intake.turn(handle.tenant, 'reports') : site.intake.refusal());
    if (handle && engine) return { engine, handle };
    site.anonymous(request);
    throw invalidToken('this route needs the reservation that /v1/reserve returned');
  },
};

export const overseer = operator('operator', 'auditor');
