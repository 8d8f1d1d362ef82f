/** What routes need of a request and its connection, beyond what Fastify gives. */

import type { IncomingHttpHeaders, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyReply, FastifyRequest, RouteOptions } from 'fastify';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** The route still answers during a shutdown, because it reports on it or finishes a call that is under way. */
    whileDraining?: boolean;
    /** The route hands calls to `enforce`, and can do so for a body of which only an excerpt was kept. */
    takesCalls?: boolean;
    /** Its callers are the SDKs of other APIs, which present a key and read an error each in its own way. */
    facesSdks?: boolean;
  }
}

/** The hook and the handler of a route whose caller is authenticated before its body is read. */
export function authenticated<Who>(
  authenticate: (request: FastifyRequest, reply: FastifyReply) => Promise<Who>,
  handle: (who: Who, request: FastifyRequest, reply: FastifyReply) => Promise<unknown>,
): Pick<RouteOptions, 'onRequest' | 'handler'> {
  const callers = new WeakMap<FastifyRequest, Who>();
  return {
    onRequest: async (request, reply) => void callers.set(request, await authenticate(request, reply)),
    handler: (request, reply) => handle(callers.get(request) as Who, request, reply),
  };
}

/** The service that a route's path names. */
export const serviceIn = ({ params }: FastifyRequest): string => (params as { service: string }).service;

export const isJson = (headers: IncomingHttpHeaders): boolean =>
  /^application\/json\s*(;|$)/i.test(headers['content-type'] ?? '');

/** Runs when the response is over, whichever side ended it. */
export function whenOver({ raw }: FastifyReply, listener: () => void): void {
  if (raw.destroyed) listener();
  else raw.once('close', listener);
}

/** Aborts if the caller hangs up before it has its answer. */
export function whenGone({ raw }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  if (raw.destroyed) controller.abort();
  else raw.once('close', () => raw.writableEnded || controller.abort());
  return controller.signal;
}

/**
 * A response that waits behind another on its connection is never closed by Node if that connection is lost.
 * It would keep its place and its room for ever.
 */
export function closePipelined(server: Server): void {
  const queued = new WeakMap<Socket, Set<ServerResponse>>();
  const watch = (socket: Socket) => {
    const responses = new Set<ServerResponse>();
    queued.set(socket, responses);
    socket.once('close', () => {
      for (const response of responses) response.destroy().emit('close');
    });
    return responses;
  };
  server.prependListener('request', ({ socket }, response) => {
    if (response.socket) return;
    const responses = (queued.get(socket) ?? watch(socket)).add(response);
    response.once('socket', () => responses.delete(response));
  });
}
