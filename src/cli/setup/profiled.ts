/** What the drafts of a grant, of fixtures and of a summary need to know of a tool that a profile declares. */
import { outlineOf } from '../../core/request/route.ts';
import { businessArgumentsRead, isFact, toolOf } from '../../core/request/tool.ts';
import type { Profile, ProfiledTool } from '../../deployment/config/profiles.ts';
import { type JsonObject, objectOr } from '../../util/json.ts';
import type { Operation } from './openapi/operation.ts';
import { COMMAND_RESOURCES, URLS } from './starter.ts';
import type { DraftedTool } from './tool.ts';

type Described = Pick<DraftedTool, 'name' | 'description' | 'schema'> & { readonly pin: string };

/** `isHere` says that the server takes this machine's paths as they are. */
export function profiledTool(service: string, known: ProfiledTool, tool: Described, isHere: boolean): DraftedTool {
  const { pin, ...described } = tool;
  const declared = known.declarationFor(service);
  const { verbs } = toolOf(service, tool.name, declared, { timeout: 0 });
  const has = (kind: string) => declared.resources.some((each) => each.kind === kind);
  const written = [(known.written as JsonObject).resources ?? []].flat().map(Object);
  // A sample call can be made up only where each resource is a template or a whole argument.
  const samples = written.filter(
    (each) => (each.url || (each.path && isHere)) && !each.from && !each.split && !each.pick,
  );
  const isPlain = declared.resources.every(({ finds, verbs }) => !finds && !verbs) && !has('page') && !has('uri');
  return {
    ...described,
    basis: 'profile',
    declared: { verbs, resources: isPlain ? samples : undefined, pin },
    profiled: {
      verbs: declared.verbs,
      dependsOnCall: declared.resources.some(({ finds, verbs, ifMissing }) => finds || (verbs && ifMissing === 'skip')),
      hasSample: isPlain && (isHere || !has('path')),
      hasPaths: has('path') || has('git'),
      reaches: [...(has('git') ? COMMAND_RESOURCES : []), ...(['git', 'page', 'url'].some(has) ? URLS : [])],
    },
    warnings: [],
  };
}

/** The profile's tool for an operation of an API, if it has one with that route whose money and key the operation takes. */
export function profiledOperation(service: string, profile: Profile, operation: Operation): DraftedTool | undefined {
  const { route, description, schema } = operation;
  for (const [name, known] of profile.tools) {
    const declared = known.declarationFor(service);
    if (!declared.route || outlineOf(declared.route) !== outlineOf(route)) continue;
    const taken = [...Object.keys(objectOr(schema.properties)), ...declared.route.variables];
    if (
      businessArgumentsRead(declared).some(({ path }) => !isFact(declared, path) && !taken.includes(path[0] as string))
    )
      break;
    const { verbs } = declared;
    const profiled = { verbs, dependsOnCall: false, hasSample: false, hasPaths: false, reaches: [] };
    const drafted = { verbs, route: declared.route.text };
    return { name, description, schema, basis: 'profile', declared: drafted, profiled, warnings: [] };
  }
  return undefined;
}
