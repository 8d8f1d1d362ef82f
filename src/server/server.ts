import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import Fastify, { type FastifyInstance, type FastifyRequest } from 'fastify';
import type { Config } from '../deployment/config/config.ts';
import { announce } from '../deployment/config/origin.ts';
import { openDeployment } from '../deployment/deployment.ts';
import { maxMessageBytes } from '../gateways/message.ts';
import { absolutePath } from '../resolve/paths.ts';
import { expand } from '../util/env.ts';
import { errorCode, messageOf, refusal } from '../util/errors.ts';
import { MINUTE_MS } from '../util/time.ts';
import { addApi } from './api.ts';
import { addAuthzen } from './authzen/route.ts';
import { closePipelined } from './connection.ts';
import { addAuthorization } from './consent/routes.ts';
import { addConsole } from './console/console.ts';
import { watchDepartures } from './departures.ts';
import { sendError } from './errors.ts';
import { addHealth } from './health.ts';
import { addOwnMcp } from './mcp/own.ts';
import { addMcp } from './mcp/route.ts';
import { addMetadata } from './metadata.ts';
import { addMonitoring } from './monitoring.ts';
import { resumeNotices } from './notices.ts';
import { addOAuth } from './oauth.ts';
import { HttpError, noSuchRoute, shuttingDown } from './problem.ts';
import { addProviderWebhooks } from './providers/route.ts';
import { Site } from './site.ts';
import { addSlack } from './slack.ts';
import { addV1 } from './v1/v1.ts';

/** Each adds its routes, or its work in the background. None decides anything: calls go to `enforce`. */
const PARTS: readonly ((app: FastifyInstance, site: Site) => void)[] = [
  addMonitoring,
  addHealth,
  addMetadata,
  addOAuth,
  addAuthorization,
  addAuthzen,
  addV1,
  addConsole,
  addApi,
  addProviderWebhooks,
  addMcp,
  addOwnMcp,
  addSlack,
  resumeNotices,
  watchDepartures,
];

/** Beyond this the kernel drops a new connection unanswered. Node's default is below `serve.max_in_flight`'s. */
const BACKLOG = 4096;

export interface Server {
  readonly url: string;
  /** Takes no more requests, gives those under way `serve.drain` to finish, and stops all that it started. */
  close(): Promise<void>;
}

export interface Listen {
  readonly host: string;
  readonly port: number;
  /** If the port is taken. */
  readonly orAnyPort?: boolean;
  /** How long a call that needs approval waits at the gateways. */
  readonly waitMs?: number;
}

export async function startServer(config: Config, listen: Listen): Promise<Server> {
  const deployment = await openDeployment(config);
  try {
    const site = new Site(config, deployment, listen.waitMs);
    const app = createApp(site);
    const underWay = countRequests(app);
    app.server.on('connection', () => site.intake.onConnection());
    for (const add of PARTS) add(app, site);
    await app.ready();
    await deployment.history.look(config.limits.storeTimeoutMs).catch(() => {});
    await (await site.tenants.engineOf(config.tenant))?.tenant.recover();
    const processId = await deployment.store.register();
    const listenOn = (port: number) => app.listen({ host: listen.host, port, backlog: BACKLOG });
    await listenOn(listen.port).catch((error: unknown) => {
      if (listen.orAnyPort && errorCode(error) === 'EADDRINUSE') return listenOn(0);
      throw refusal(
        'CONFIGURATION_INVALID',
        `cannot listen on ${listen.host}:${listen.port}: ${errorCode(error) ?? messageOf(error)}`,
      );
    });
    const { address, port } = app.server.address() as AddressInfo;
    const url = `${config.serve.tls ? 'https' : 'http'}://${address.includes(':') ? `[${address}]` : address}:${port}`;
    // Passkeys work under a name, and never under an address.
    announce(config, url.replace(/(?<=\/\/)(127\.0\.0\.1|0\.0\.0\.0|\[::1?\])(?=:)/, 'localhost'), processId);
    let closing: Promise<void> | undefined;
    return {
      url,
      close() {
        closing ??= drain(app, site, underWay);
        return closing;
      },
    };
  } catch (error) {
    await deployment.store.close();
    throw error;
  }
}

function createApp(site: Site): FastifyInstance {
  const app = Fastify({
    ...tlsOf(site.config),
    bodyLimit: maxMessageBytes(site.config.limits),
    requestTimeout: MINUTE_MS,
    return503OnClosing: false,
    forceCloseConnections: true,
    exposeHeadRoutes: false,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: (error, request, reply) => void sendError(site, error, request, reply),
  });
  closePipelined(app.server);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (request: FastifyRequest, stream: IncomingMessage) =>
    site.bodies.read(request, stream),
  );
  app.addHook('preParsing', async (request, reply) => site.bodies.expect(request, reply));
  app.setErrorHandler((error, request, reply) => sendError(site, error, request, reply));

  app.addHook('onRequest', async (request, reply) => {
    // They go on the raw response, so that a route which streams its answer has them too.
    const set = (name: string, value: string) => reply.raw.setHeader(name, value);
    set('cache-control', 'no-store');
    set('x-content-type-options', 'nosniff');
    site.address.originOf(request);
    // The router would take a whole URL too, whose host was not checked and whose path a route would misread.
    if (!request.url.startsWith('/')) throw new HttpError(400, 'The target of a request must be a path.');
    if (site.isDraining) set('connection', 'close');
    if (site.isDraining && !request.routeOptions.config.whileDraining) throw shuttingDown();
    const { origin, 'access-control-request-headers': asked = '' } = request.headers;
    if (site.address.shares(origin)) {
      set('access-control-allow-origin', origin);
      set('access-control-expose-headers', '*');
      if (request.method === 'OPTIONS') {
        return reply
          .headers({ 'access-control-allow-methods': '*', 'access-control-allow-headers': asked })
          .code(204)
          .send();
      }
    }
    if (request.is404) throw noSuchRoute();
    // A login names its tenant only in its body.
    if (request.routeOptions.url?.startsWith('/oauth/')) await site.intake.turn(undefined, 'logins');
    return undefined;
  });
  return app;
}

function tlsOf({ serve: { tls }, folder }: Config): object {
  try {
    const read = (path: string) => readFileSync(absolutePath(expand(path), folder));
    const https = tls && { cert: read(tls.cert), key: read(tls.key) };
    // This throws for a key that is not the certificate's, while the error can still name the setting.
    if (https) createSecureContext(https);
    return https ? { https } : {};
  } catch (error) {
    throw refusal('CONFIGURATION_INVALID', `serve.tls: ${messageOf(error)}`);
  }
}

function countRequests(app: FastifyInstance): () => number {
  let count = 0;
  app.server.on('request', (_, response) => {
    count++;
    response.once('close', () => count--);
  });
  return () => count;
}

async function drain(app: FastifyInstance, site: Site, underWay: () => number): Promise<void> {
  site.isDraining = true;
  for (const end of site.onDrain) end();
  const deadlineMs = performance.now() + site.config.serve.drain;
  while ((underWay() > 0 || site.tenants.isBusy) && performance.now() < deadlineMs) await sleep(10);
  // Calls that are still out end as unknown, and their callers are told so before the connections go.
  await Promise.all(site.onClose.map((stop) => stop()));
  await site.tenants.close();
  await sleep(10);
  await app.close();
  await site.deployment.store.close();
}
