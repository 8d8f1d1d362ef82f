import type { Source } from '../base/document.ts';
import { refusal } from '../base/errors.ts';
import { type Route, routesOverlap } from '../request/route.ts';
import type { ServiceDocument } from './schema.ts';

/** Which tool a request is must never depend on the order of the declarations, or on how an API ranks its routes. */
export function refuseUnclearRoutes(service: string, { api, tools }: ServiceDocument, source: Source): void {
  const earlier: [string, Route][] = [];
  for (const [tool, { route, secret }] of Object.entries(tools)) {
    if (!route) continue;
    const problem = (what: string) =>
      refusal('CONFIGURATION_INVALID', `${source.locate(['services', service, 'tools', tool, 'route'])}: ${what}`);
    if (api === undefined) throw problem(`a route needs an HTTP API.\nGive the service ${service} an api.`);
    const [rival, its] = earlier.find(([, other]) => routesOverlap(route, other)) ?? [];
    if (its) throw problem(`one request could match both this route and "${its.text}" of ${service}/${rival}`);
    // The path of a request that matches no route is recorded, so a slip in the method would record the secret.
    const exposed = route.variables.find((name) => secret.some(([first]) => first === name));
    if (exposed) throw problem(`route would expose the secret argument "${exposed}"`);
    earlier.push([tool, route]);
  }
}
