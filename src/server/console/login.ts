import type { FastifyRequest } from 'fastify';
import * as z from 'zod';
import { projectOf } from '../../deployment/config/checked.ts';
import { strict } from '../../util/fields.ts';
import { formatInstant } from '../../util/time.ts';
import { invalidToken } from '../identity/error.ts';
import { isVerified, tenantsOf } from '../identity/people.ts';
import type { Site } from '../site.ts';
import { anyone, route } from '../v1/route.ts';
import { moneyTools } from '../views/payments.ts';
import { enrolledBy, shown } from './passkeys.ts';

export type Login = { token: string };
export type Session = Extract<Awaited<ReturnType<typeof describeSession>>, { authenticated: true }>;
export type Anonymous = Exclude<Awaited<ReturnType<typeof describeSession>>, Session>;

async function describeSession(site: Site, request: FastifyRequest) {
  const session = await site.sessionOf(request);
  const tenants = session ? await tenantsOf(site.tenants, session.person, session.startedAtMs) : [];
  if (!session || tenants.length === 0)
    return { authenticated: false, methods: site.config.console.oidc ? ['link', 'oidc'] : ['link'] } as const;
  const who = await site.person(request);
  const { operator, engine } = who;
  return {
    authenticated: true as const,
    id: operator.id,
    /** False for an account of the operating system, which satisfies no rule about who answers. */
    verified: isVerified(operator.id),
    tenant: engine.config.tenant,
    /** In this tenant. A principal may have none. */
    roles: operator.roles,
    /** Every tenant that TENANT_HEADER may name, this one included. */
    tenants,
    observe: engine.config.observe,
    project: projectOf(engine.config),
    movesMoney: moneyTools(engine.config).length > 0,
    passkeys: (await enrolledBy(who)).map(shown),
    expiresAt: formatInstant(session.dueAtMs),
  };
}

export const LOGIN = [
  /** Trade the secret of a one-time link for a session. */
  route('POST /console/api/login', {
    gate: anyone,
    maxBodyBytes: 1024,
    body: strict({ secret: z.string() }),
    async handle({ site, body, reply }): Promise<Login> {
      const { cookies, sessions, config } = site;
      const secrets = await sessions.redeem(body.secret, cookies.read(reply.request, 'attempt'));
      if (!secrets) throw invalidToken('This link has been used, or has expired.');
      const earlier = await site.sessionOf(reply.request);
      if (earlier) await sessions.end(earlier);
      cookies.write(reply, 'session', secrets.cookie, config.console.session);
      cookies.clear(reply, 'attempt');
      return { token: secrets.token };
    },
  }),
  /** Say who is logged in, or how to log in. */
  route('GET /console/api/session', {
    gate: anyone,
    handle: ({ site, reply }) => describeSession(site, reply.request),
  }),
  /** End the session, on every replica. */
  route('POST /console/api/logout', {
    gate: anyone,
    maxBodyBytes: 1024,
    async handle({ site, reply }) {
      const session = await site.sessionOf(reply.request);
      if (!session) return {};
      await site.sessions.end(session);
      site.cookies.clear(reply, 'session');
      return {};
    },
  }),
];
