import { error, type Finding, type Subject, warning } from './finding.ts';
import { nearestArgument, type Target } from './target.ts';

/** Holds the tools of HTTP APIs against their routes. Routes that conflict never load. */
export function* checkRoutes({ config }: Subject, targets: readonly Target[]): Generator<Finding> {
  for (const { tool, call } of targets) {
    const { service, name, action, route, each } = tool;
    if (config.services.get(service)?.api === undefined) continue;
    const at = (...field: string[]) => config.locate(['services', service, 'tools', name, ...field]);
    if (!route) {
      yield warning(at(), `${action}: it has no route, so no request to the gateway reaches it. Add route:.`);
      continue;
    }
    if (each && !route.hasBody) {
      yield error(
        at('route'),
        `${action}: a batch needs a body, and ${route.method} has none. Use POST, PUT or PATCH.`,
      );
    }
    for (const argument of [...route.variables, ...route.query].filter((named) => !call.member(named))) {
      const nearest = nearestArgument([call], [argument], []);
      yield error(at('route'), `${action}: route names the argument "${argument}", which its schema lacks. ${nearest}`);
    }
  }
}
