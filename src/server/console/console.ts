/** The web console: its page, and the routes that only that page calls. */

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fastifyStatic } from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { DIST } from '../../util/package.ts';
import { CONSENT } from '../consent/routes.ts';
import { HttpError, noSuchRoute } from '../problem.ts';
import type { Site } from '../site.ts';
import { CHALLENGE } from '../v1/answers.ts';
import { addRoute } from '../v1/route.ts';
import { addCallback, CONNECTIONS } from './connections.ts';
import { DATA } from './data.ts';
import { DOWNLOADS } from './downloads.ts';
import { LOGIN } from './login.ts';
import { addOidc } from './oidc.ts';
import { PASSKEYS } from './passkeys.ts';

const ROUTES = [...DATA, ...DOWNLOADS, ...LOGIN, ...PASSKEYS, ...CONNECTIONS, ...CONSENT, CHALLENGE];

const BUILT = join(DIST, 'console');

/** The page shows what agents wrote. Even if some of that became markup, it could run nothing and send nothing out. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "font-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

const PAGE_HEADERS = {
  'content-security-policy': POLICY,
  'x-frame-options': 'DENY',
  'referrer-policy': 'same-origin',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'permissions-policy': 'camera=(), microphone=(), geolocation=(), payment=(), usb=()',
};

/** The console's own routes. They serve its page alone, so they are not in the OpenAPI document. */
export function addConsole(app: FastifyInstance, site: Site): void {
  app.register(async (scope) => {
    scope.addHook('onRequest', async (_, reply) => void reply.headers(PAGE_HEADERS));
    scope.register(async (shell) => addShell(shell, site));
    scope.register(async (back) => addCallback(back, site));
    scope.register((login) => addOidc(login, site));
    for (const route of ROUTES) addRoute(scope, site, route);
  });
}

/** The page and its files. They are the same for everyone, and hold no data. */
function addShell(app: FastifyInstance, site: Site): void {
  app.addHook('onRequest', async (request) => site.anonymous(request));

  // Each file has its content's hash in its name.
  app.register(fastifyStatic, {
    root: join(BUILT, 'assets'),
    serve: false,
    index: false,
    dotfiles: 'ignore',
    immutable: true,
    maxAge: '1y',
  });
  app.get<{ Params: { file: string } }>('/console/assets/:file', ({ params: { file } }, reply) => {
    if (!/^\w[\w.-]{0,200}$/.test(file)) throw noSuchRoute();
    return reply.sendFile(file);
  });

  app.get('/console', (_, reply) => reply.redirect('/console/', 308));
  app.get('/console/*', async ({ url }, reply) => {
    if (/^\/console\/(api|assets|oidc|oauth)\b/.test(url)) throw noSuchRoute();
    const page = await readFile(join(BUILT, 'index.html')).catch(() => {
      throw new HttpError(404, 'This copy of Procura was built without its console. Run "npm run build".');
    });
    return reply.type('text/html; charset=utf-8').send(page);
  });
}
