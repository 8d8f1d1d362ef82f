/** A person connects their own accounts at the services that need one. No route here can name another person. */
import type { FastifyInstance } from 'fastify';
import * as z from 'zod';
import type { Author } from '../../core/records/record.ts';
import type { Attempt } from '../../gateways/mcp/oauth/flow.ts';
import { connectAccount, disconnectAccount, vaultOf } from '../../gateways/mcp/oauth/logins.ts';
import { takesLogin, targetOf } from '../../gateways/mcp/oauth/target.ts';
import { attemptId, keepAttempt, loginId, takeAttempt } from '../../ledger/identity/logins.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { strict } from '../../util/fields.ts';
import { formatInstant, MINUTE_MS } from '../../util/time.ts';
import type { PersonCaller } from '../identity/people.ts';
import { HttpError } from '../problem.ts';
import type { Site } from '../site.ts';
import { person, route } from '../v1/route.ts';

const CALLBACK = '/console/oauth/callback';
const PAGE = '/console/connections';
const ATTEMPT_TTL_MS = 10 * MINUTE_MS;

export interface Connection {
  readonly service: string;
  /** False for a service that does not say `oauth`, and may be open to all. */
  readonly isNeeded: boolean;
  readonly state: 'connected' | 'lapsed' | 'none';
  readonly connectedAt: string | undefined;
}

/** Whoever made a link for an account of the operating system could run `procura login`, which knows it by this name. */
const principalOf = ({ operator }: PersonCaller): string => operator.id.replace(/^os:/, 'human:');

const authorOf = ({ operator }: PersonCaller): Author => ({ by: operator.id, as: 'principal' });

/** An attempt opens only for the session that began it, in its tenant and for the server that it was made for. */
const associatedData = ({ session, engine }: PersonCaller, service: string, url: string): string =>
  JSON.stringify(['attempt', session.id, engine.config.tenant, service, url]);

function targetIn({ engine: { config } }: PersonCaller, name: string) {
  const service = config.services.get(name);
  if (!service || !takesLogin(service)) throw new HttpError(404, 'No such service takes an account.');
  return targetOf(service, config);
}

async function connectionOf(who: PersonCaller, service: string, isNeeded: boolean): Promise<Connection> {
  const { tenant } = who.engine;
  const row = await tenant.row('logins', loginId(principalOf(who), service));
  const opens = () => {
    try {
      return vaultOf(tenant, targetIn(who, service), principalOf(who)).open(row) !== undefined;
    } catch (error) {
      if (error instanceof ProcuraError) return false;
      throw error;
    }
  };
  const state = row ? (opens() ? 'connected' : 'lapsed') : 'none';
  return { service, isNeeded, state, connectedAt: row && formatInstant(row.connectedAtMs) };
}

export const CONNECTIONS = [
  route('GET /console/api/connections', {
    gate: person,
    handle: ({ who }): Promise<Connection[]> =>
      Promise.all(
        [...who.engine.config.services.values()]
          .filter(takesLogin)
          .map(({ name, oauth }) => connectionOf(who, name, Boolean(oauth))),
      ),
  }),
  /** Gives the URL that the page must go to. */
  route('POST /console/api/connections/{id}/begin', {
    gate: person,
    maxBodyBytes: 1024,
    async handle({ site, who, id, reply }) {
      const target = targetIn(who, id);
      const { begin } = await import('../../gateways/mcp/oauth/flow.ts');
      const { url, attempt } = await begin(who.engine.tenant, target, site.address.originOf(reply.request) + CALLBACK);
      const sealed = site.deployment.keys.encrypt(JSON.stringify(attempt), associatedData(who, id, target.url));
      const kept = { id: attemptId(attempt.state), tenant: who.engine.config.tenant, service: id, sealed };
      // It is kept where the sessions are, because the way back names no tenant.
      await site.sessions.home.commit(keepAttempt(kept, ATTEMPT_TTL_MS));
      return { url };
    },
  }),
  /** Takes the query that the person came back with. */
  route('POST /console/api/connections/{id}/finish', {
    gate: person,
    maxBodyBytes: 16_384,
    body: strict({ answer: z.string() }),
    async handle({ site, who, id, body }) {
      const [target, home, answer] = [targetIn(who, id), site.sessions.home, new URLSearchParams(body.answer)];
      // It is spent even if it is another's, so that a code which has gone astray is of no use to anyone.
      const kept = await home.commit(takeAttempt(attemptId(answer.get('state') ?? '')));
      let attempt: Attempt;
      try {
        attempt = JSON.parse(home.keys.decrypt(kept?.sealed ?? '', associatedData(who, id, target.url)));
      } catch {
        throw refusal('LOGIN_FAILED', 'this login has expired, or was not begun in this session. Connect again.');
      }
      const tokens = await (await import('../../gateways/mcp/oauth/flow.ts')).finish(target, attempt, answer);
      await connectAccount(vaultOf(who.engine.tenant, target, principalOf(who)), tokens, authorOf(who));
      return {};
    },
  }),
  route('POST /console/api/connections/{id}/disconnect', {
    gate: person,
    maxBodyBytes: 1024,
    async handle({ who, id }) {
      const { tenant, config } = who.engine;
      const ended = await disconnectAccount(tenant, id, config.services.get(id), principalOf(who), authorOf(who));
      if (!ended) throw new HttpError(404, 'You have no account connected there.');
      return ended;
    },
  }),
];

/** A navigation from another site brings no session, so this only hands the answer to the page, which has one. */
export function addCallback(app: FastifyInstance, site: Site): void {
  app.addHook('onRequest', async (request) => site.anonymous(request));
  app.get(CALLBACK, async (request, reply) => {
    const answer = new URLSearchParams(request.url.replace(/^[^?]*/, ''));
    const kept = await site.sessions.home.row('marks', attemptId(answer.get('state') ?? ''));
    const page = kept && 'service' in kept ? `${PAGE}/${kept.service}?tenant=${kept.tenant}` : PAGE;
    return reply.redirect(`${page}#${new URLSearchParams({ answer: String(answer) })}`, 303);
  });
}
