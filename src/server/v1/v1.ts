/** The routes of `/v1`, and the OpenAPI document that is made from them. */

import type { FastifyInstance } from 'fastify';
import * as z from 'zod';
import { VERSION } from '../../util/package.ts';
import type { Site } from '../site.ts';
import { ENFORCEMENT } from './enforcement.ts';
import { GRANTS } from './grants.ts';
import { OVERSIGHT } from './oversight.ts';
import { OWN } from './own.ts';
import { PAYMENTS } from './payments.ts';
import { addRoute, type Route } from './route.ts';
import { problem } from './schemas.ts';
import { TENANTS } from './tenants.ts';

const ROUTES = [...ENFORCEMENT, ...OWN, ...GRANTS, ...OVERSIGHT, ...PAYMENTS, ...TENANTS];

export function addV1(app: FastifyInstance, site: Site): void {
  for (const route of ROUTES) addRoute(app, site, route);
  let document: object | undefined;
  app.get('/v1/openapi.json', () => {
    document ??= openApi();
    return document;
  });
}

function openApi(): object {
  const paths: Record<string, object> = {};
  for (const each of ROUTES) paths[each.path] = { ...paths[each.path], [each.method.toLowerCase()]: operationOf(each) };
  return {
    openapi: '3.1.0',
    info: { title: 'Procura', version: VERSION },
    paths,
    components: {
      responses: {
        Problem: { description: 'Refused.', content: { 'application/problem+json': { schema: jsonSchema(problem) } } },
      },
      securitySchemes: {
        agent: bearer(
          "An agent's access token for the tool's service. One that is bound to a key uses the DPoP scheme.",
        ),
        operator: bearer('A credential from `procura operators add`.'),
        reservation: bearer('The `reservation` that /v1/reserve returned.'),
      },
    },
  };
}

function operationOf({ method, path, summary, gate, body, query, response }: Route) {
  const inQuery = Object.entries((query && jsonSchema(query).properties) ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    schema,
  }));
  const inPath = path.includes('{id}') ? [{ name: 'id', in: 'path', required: true, schema: { type: 'string' } }] : [];
  return {
    operationId:
      method.toLowerCase() + path.slice('/v1'.length).replace(/\W+(\w?)/g, (_, letter: string) => letter.toUpperCase()),
    summary,
    description: gate.note,
    security: [{ [gate.scheme]: [] }],
    parameters: [...inPath, ...inQuery],
    requestBody: body && {
      required: !body.safeParse({}).success,
      content: { 'application/json': { schema: jsonSchema(body) } },
    },
    responses: {
      200: { description: 'Done.', content: { 'application/json': { schema: response && jsonSchema(response) } } },
      default: { $ref: '#/components/responses/Problem' },
    },
  };
}

function jsonSchema(schema: z.ZodType) {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest;
}

const bearer = (description: string) => ({ type: 'http', scheme: 'bearer', description });
