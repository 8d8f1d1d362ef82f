/** The browser's side of a consent: the authorization endpoint, and what its page reads and sends. */
import { randomBytes } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import * as z from 'zod';
import { VERBS } from '../../core/grants/verbs.ts';
import type { Template } from '../../deployment/config/templates.ts';
import { consentedGrant, type Narrowing } from '../../engine/admin/templates.ts';
import { consentId, giveConsent } from '../../ledger/identity/consents.ts';
import { oneOf, strict } from '../../util/fields.ts';
import { digest, parseJson } from '../../util/json.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { bodyOf } from '../bodies.ts';
import { AGAIN, MAX_PAGE_LENGTH } from '../console/contract.ts';
import { loginAt, tenantAt } from '../identity/entrance.ts';
import { invalidRequest, OAuthError } from '../identity/error.ts';
import { parametersIn } from '../identity/parameters.ts';
import { HttpError } from '../problem.ts';
import type { Site } from '../site.ts';
import { anyone, person, route } from '../v1/route.ts';
import { isOnLoopback, register } from './apps.ts';
import { authenticationOf, offersFor, templatesIn, verbsOn } from './offers.ts';
import { answerTo, askerOf, authorizationOf } from './request.ts';
import { tokenOf } from './tokens.ts';

export type Question = Awaited<ReturnType<typeof questionOf>>;
export type Answer = z.input<typeof answer>;

/** What the page's address keeps of a request. */
const KEPT = /^(response_type|client_id|redirect_uri|state|resource|scope|code_challenge(_method)?|dpop_jkt)$/;

const queryOf = ({ url }: FastifyRequest) => parametersIn(url.replace(/^[^?]*/, ''));

export function addAuthorization(app: FastifyInstance, site: Site): void {
  app.get('/oauth/authorize', async (request, reply) => {
    site.anonymous(request);
    try {
      return reply.redirect(await nextAfter(site, request), 303);
    } catch (error) {
      if (!(error instanceof OAuthError)) throw error;
      if (!request.headers.accept?.includes('text/html')) throw new OAuthError(error.error, error.message);
      const text = `This app cannot connect, and was given nothing.\n\nIts maker needs to know that ${error.message}.\n`;
      return reply.code(400).type('text/plain; charset=utf-8').send(text);
    }
  });

  app.post('/oauth/register', { bodyLimit: 16 * 1024 }, async (request, reply) => {
    site.anonymous(request);
    return reply.code(201).send(register(jsonIn(request)));
  });

  app.get<{ Params: { entrance: string } }>('/t/:entrance', ({ params: { entrance } }, reply) =>
    reply.redirect(`/console/grants?${new URLSearchParams({ tenant: tenantAt(entrance), at: entrance })}`, 303),
  );
}

function jsonIn(request: FastifyRequest): unknown {
  try {
    return parseJson(String(bodyOf(request).bytes), 16);
  } catch {
    return undefined;
  }
}

async function nextAfter(site: Site, request: FastifyRequest): Promise<string> {
  const parameters = queryOf(request);
  const asker = await askerOf(site.apps, parameters, site.address.originOf(request));
  try {
    authorizationOf(asker, parameters);
    const query = new URLSearchParams([...parameters].filter(([name]) => KEPT.test(name)));
    // This tells a second request from a second answer to the same one.
    const page = `/console/consent?${query}&request=${randomBytes(12).toString('base64url')}`;
    if (`${page}${AGAIN}`.length > MAX_PAGE_LENGTH) throw invalidRequest('the request is too long');
    return page;
  } catch (error) {
    // Strangers and tenants can name any site, so only a person's click leads to one of theirs.
    const { app, redirectUri } = asker;
    const isSafe = isOnLoopback(redirectUri) || site.config.clients[app.id]?.redirect_uris?.includes(redirectUri);
    if (!(error instanceof OAuthError && isSafe)) throw error;
    return answerTo(asker, { error: error.error, error_description: error.message });
  }
}

async function askedIn(site: Site, request: FastifyRequest) {
  const parameters = queryOf(request);
  return authorizationOf(await askerOf(site.apps, parameters, site.address.originOf(request)), parameters);
}

async function questionOf(site: Site, request: FastifyRequest) {
  const asked = await askedIn(site, request);
  const { app, redirectUri, service, entrance } = asked;
  const login = await loginAt(site.tenants, entrance);
  const found = await site.sessionOf(request);
  // A session from another provider than this URL's is somebody else's business.
  const isHere = found && (!('issuer' in found.person) || found.person.home === login?.home);
  const { protocol, host } = new URL(redirectUri);
  return {
    app: { name: app.name, isConfigured: app.isConfigured, publisher: app.publisher },
    /** Undefined for a program on the person's own machine. */
    returnsTo: isOnLoopback(redirectUri) ? undefined : protocol === 'https:' ? host : `${protocol}//${host}`,
    declineUrl: answerTo(asked, { error: 'access_denied' }),
    service,
    entrance,
    hasProvider: login !== undefined,
    /** Undefined until they have logged in. */
    person: isHere ? found.person.id : undefined,
    offers: isHere ? await offersFor(site, found, asked) : [],
  };
}

const count = z.int().min(0);

/** The lists of amounts are in the order of the offer's. */
const answer = strict({
  template: z.string(),
  terms: z.string(),
  verbs: z.array(oneOf(VERBS)).min(1, 'must allow at least one thing'),
  forMs: z.int().min(MINUTE_MS).optional(),
  budgets: z.array(z.string()).max(32).default([]),
  quotas: z.array(count).max(32).default([]),
  calls: count.optional(),
});

function narrowingOf({ grant: { limits } }: Template, chosen: z.output<typeof answer>): Narrowing {
  const budgets = limits?.budgets?.map((each, at) => ({ ...each, amount: chosen.budgets[at] ?? each.amount }));
  const quotas = limits?.quotas?.map((each, at) => ({ ...each, amount: chosen.quotas[at] ?? each.amount }));
  return {
    aars_actions: [...new Set(chosen.verbs)],
    forMs: chosen.forMs,
    limits: {
      ...(budgets && { budgets }),
      ...(quotas && { quotas }),
      ...(chosen.calls !== undefined && { calls: chosen.calls }),
    },
  };
}

/** Both take the page's own query. */
export const CONSENT = [
  route('GET /console/api/consent', { gate: anyone, handle: ({ site, reply }) => questionOf(site, reply.request) }),
  /** Says yes, and gives the URL that the page must go to. */
  route('POST /console/api/consent', {
    gate: person,
    maxBodyBytes: 8192,
    body: answer,
    async handle({ site, who: { session, engine }, body, reply }) {
      const asked = await askedIn(site, reply.request);
      const { app, service, redirectUri, resource, challenge, boundTo, scope } = asked;
      const { tenant, config } = engine;
      const template = (await templatesIn(tenant, session, asked)).find(({ name }) => name === body.template);
      if (!template) throw new HttpError(403, 'You cannot give this access.');
      if (digest(template) !== body.terms) throw new HttpError(409, 'The terms have changed. Load this page again.');
      const authentication = authenticationOf(config, session, asked);
      if (!body.verbs.every((verb) => verbsOn(template, authentication, service).includes(verb)))
        throw new HttpError(403, 'That is more than was offered.');

      const { id: principal } = session.person;
      const source = { type: 'oauth_authorization', issuer: asked.origin } as const;
      const narrowing = narrowingOf(template, body);
      const issuing = consentedGrant(tenant, { template, principal, actor: app.actor, source, narrowing });
      const id = consentId(
        digest([principal, app.id, redirectUri, challenge, queryOf(reply.request).get('request') ?? '']),
      );
      const given = {
        id,
        person: { ...session.person, claims: undefined },
        template: template.name,
        answer: digest(body),
        authentication,
      };
      const request = { client: app.id, redirectUri, resource, challenge, boundTo, scope };
      const consent = await tenant.commit(giveConsent({ ...given, ...request }, issuing));
      if (consent.step > 0 || consent.answer !== given.answer)
        throw new HttpError(409, 'You have answered this already. To change it, connect again from your app.');
      return { url: answerTo(asked, { code: tokenOf(tenant, consent) }) };
    },
  }),
];
