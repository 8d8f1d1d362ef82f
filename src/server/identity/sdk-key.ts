/** An access token in the place where another API's SDK puts its key. */
import type { FastifyRequest } from 'fastify';
import { KEY_HEADER } from '../../core/request/route.ts';
import type { Caller } from './authenticator.ts';

/** The request's credential, as an `Authorization` header would have it. Only the HTTP gateway looks elsewhere. */
export function authorizationOf({ headers, routeOptions }: FastifyRequest): string | undefined {
  const { authorization } = headers;
  if (!routeOptions.config.facesSdks) return authorization;
  if (authorization === undefined) {
    const [name, ...others] = Object.keys(headers).filter((each) => KEY_HEADER.test(each));
    return name === undefined || others.length > 0 ? undefined : `Bearer ${headers[name]}`;
  }
  const [, basic] = /^basic +(\S+)$/i.exec(authorization) ?? [];
  if (basic === undefined) return authorization.replace(/^token /i, 'Bearer ');
  const [user, password] = Buffer.from(basic, 'base64').toString().split(/:(.*)/s);
  return `Bearer ${password || user}`;
}

/** Whether the credential has the form of an access token, which an operator's key and an API's own key have not. */
export const hasToken = (request: FastifyRequest): boolean =>
  /^\w+ +[\w-]+\.[\w-]+\.[\w-]+$/.test(authorizationOf(request) ?? '');

/** The HTTP API that a token is for, if it is for exactly one. */
export function apiOf({ access, engine }: Caller): string | undefined {
  const apis = access.services.filter((name) => engine.config.services.get(name)?.api !== undefined);
  return apis.length === 1 ? apis[0] : undefined;
}
