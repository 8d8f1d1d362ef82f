import * as z from 'zod';
import { strict } from '../../util/fields.ts';
import { formatInstant } from '../../util/time.ts';
import { invalidToken } from '../identity/error.ts';
import { isVerified, tenantsOf } from '../identity/people.ts';
import { anyone, route } from '../v1/route.ts';
import type { Anonymous, ConsoleRole, Login, Session } from './contract.ts';
import { enrolledBy, shown } from './passkeys.ts';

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
    async handle({ site, reply: { request } }): Promise<Session | Anonymous> {
      const session = await site.sessionOf(request);
      const tenants = session ? tenantsOf(site.config, session.person) : [];
      if (!session || tenants.length === 0)
        return { authenticated: false, methods: site.config.console.oidc ? ['link', 'oidc'] : ['link'] };
      const who = await site.person(request);
      const { operator, engine } = who;
      return {
        authenticated: true,
        id: operator.id,
        verified: isVerified(operator.id),
        tenant: engine.config.tenant,
        roles: operator.roles as ConsoleRole[],
        tenants,
        observe: engine.config.observe,
        passkeys: (await enrolledBy(who)).map(shown),
        expiresAt: formatInstant(session.dueAtMs),
      };
    },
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
