/** The two navigations of a login at a provider. The server keeps nothing between them, so any replica can take either. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Oidc } from '../../deployment/config/console.ts';
import { nameOf } from '../../deployment/config/platform.ts';
import { getOrInsert } from '../../util/cache.ts';
import { expand } from '../../util/env.ts';
import { messageOf } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { type Login, loginAt } from '../identity/entrance.ts';
import { ProviderOutage } from '../identity/error.ts';
import { tenantsOf } from '../identity/people.ts';
import type { Attempt, Provider } from '../identity/provider.ts';
import { stepUpClasses } from '../identity/step-up.ts';
import { noSuchRoute } from '../problem.ts';
import type { Site } from '../site.ts';
import { type LoginError, MAX_PAGE_LENGTH } from './contract.ts';

const CALLBACK = '/console/oidc/callback';
const HOME = '/console/';
const ATTEMPT_TTL_MS = 10 * MINUTE_MS;
const ENCRYPTED_AS = 'console login v1';

interface Pending extends Attempt {
  readonly next: string;
  readonly entrance: string | undefined;
  readonly expiresAtMs: number;
}

export async function addOidc(app: FastifyInstance, site: Site): Promise<void> {
  const { address, cookies, deployment, tenants } = site;
  const providers = new WeakMap<Oidc, Promise<Provider>>();
  const providerOf = ({ settings, config }: Login) =>
    getOrInsert(providers, settings, async () => {
      const { Provider } = await import('../identity/provider.ts');
      return new Provider(settings, [...config.issuers, ...config.tenantIssuers]);
    });
  // A mistake in the console's own settings stops the server from starting.
  const usual = await loginAt(tenants);
  if (usual) await providerOf(usual);

  const failed = (next: string, error: LoginError, why?: string) => {
    if (why) warn(`a login to the console failed: ${why}`);
    return `${next}#error=${error}`;
  };
  const failedWith = (next: string, error: unknown) =>
    failed(next, error instanceof ProviderOutage ? 'unavailable' : 'refused', messageOf(error));
  app.addHook('onRequest', async (request) => site.anonymous(request));

  app.get<{ Querystring: Record<string, unknown> }>('/console/oidc/start', async (request, reply) => {
    const { at, again } = request.query;
    const [next, entrance] = [pageOf(request.query.next), typeof at === 'string' ? at.slice(0, 129) : undefined];
    const login = await loginAt(tenants, entrance);
    if (!login) throw noSuchRoute();
    try {
      const provider = await providerOf(login);
      const { url, attempt } = await provider.begin(
        address.originOf(request) + callbackOf(login),
        again ? afresh(login) : {},
      );
      const pending: Pending = { ...attempt, next, entrance, expiresAtMs: deployment.store.nowMs() + ATTEMPT_TTL_MS };
      cookies.write(reply, 'attempt', deployment.keys.encrypt(JSON.stringify(pending), ENCRYPTED_AS), ATTEMPT_TTL_MS);
      return reply.redirect(url.href, 303);
    } catch (error) {
      return reply.redirect(failedWith(next, error), 303);
    }
  });

  async function landing(request: FastifyRequest): Promise<string> {
    const cookie = cookies.read(request, 'attempt');
    const pending = pendingIn(site, cookie);
    if (!pending) return failed(HOME, 'expired');
    const { next } = pending;
    const login = await loginAt(tenants, pending.entrance);
    const callback = new URL(address.originOf(request) + request.url);
    if (!login || callback.pathname !== callbackOf(login))
      return failed(next, 'refused', 'the answer came from another provider than the one that was asked');
    const found = await providerOf(login)
      .then((provider) => provider.finish(callback, pending))
      .catch((error: unknown) => failedWith(next, error));
    if (typeof found === 'string') return found;
    const person = { ...found, home: login.home };
    if ((await tenantsOf(tenants, person)).length === 0)
      return failed(next, 'no_access', `no entry of console.access admits ${person.id}, and no template does`);
    // A redirect cannot hand the page its token, so it hands over a link that only this browser can use.
    return `${next}#login=${(await site.sessions.link(person, cookie)).secret}`;
  }

  for (const path of [CALLBACK, `${CALLBACK}/:tenant`])
    app.get(path, async (request, reply) => reply.redirect(await landing(request), 303));
}

/** Each provider has a way back of its own. Otherwise one could send a person on to another, and be given that one's code. */
const callbackOf = ({ home }: Login): string => (home === undefined ? CALLBACK : `${CALLBACK}/${nameOf(home)}`);

/** Has the provider ask who they are although it knows, and for a stronger login if it has one. */
function afresh({ settings, config }: Login): Record<string, string> {
  const classes = stepUpClasses(config, expand(settings.issuer));
  return { prompt: 'login', max_age: '0', ...(classes.length > 0 && { acr_values: classes.join(' ') }) };
}

/** A page of the console, and so never another site, whatever was asked for. */
function pageOf(next: unknown): string {
  if (typeof next !== 'string' || next.length > MAX_PAGE_LENGTH || !next.startsWith(HOME)) return HOME;
  const { pathname, search } = new URL(next, 'http://localhost');
  const page = pathname + search;
  return /^\/console\/(?!api|assets|oidc|oauth)/.test(page) && page.length <= MAX_PAGE_LENGTH ? page : HOME;
}

function pendingIn({ deployment: { keys, store } }: Site, cookie = ''): Pending | undefined {
  try {
    const pending: Pending = JSON.parse(keys.decrypt(cookie, ENCRYPTED_AS));
    return store.nowMs() < pending.expiresAtMs ? pending : undefined;
  } catch {
    return undefined;
  }
}
