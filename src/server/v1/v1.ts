import type { FastifyInstance } from 'fastify';
import type { Site } from '../site.ts';
import { ENFORCEMENT } from './enforcement.ts';
import { GRANTS } from './grants.ts';
import { INSPECTION } from './inspection.ts';
import { openApiOf } from './openapi.ts';
import { OVERSIGHT } from './oversight.ts';
import { addRoute } from './route.ts';

const ROUTES = [...ENFORCEMENT, ...GRANTS, ...OVERSIGHT, INSPECTION];

export function addV1(app: FastifyInstance, site: Site): void {
  for (const route of ROUTES) addRoute(app, site, route);
  let document: object | undefined;
  app.get('/v1/openapi.json', () => {
    document ??= openApiOf(ROUTES);
    return document;
  });
}
