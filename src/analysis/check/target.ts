import { ANY, type Pattern } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import { type Tool, toolOf } from '../../core/request/tool.ts';
import type { Config } from '../../deployment/config/config.ts';
import { declaration } from '../../resolve/declaration.ts';
import { describeKinds, ITEM, Shape, walk } from '../../resolve/shape.ts';
import { isObject, type JsonObject } from '../../util/json.ts';
import { suggest } from '../../util/text.ts';
import type { Subject } from './finding.ts';

/** A declared tool, with what its schemas prove about its calls. */
export interface Target {
  readonly tool: Tool;
  /** The definition that its server gave. */
  readonly live: JsonObject | undefined;
  readonly schemas: readonly JsonObject[];
  readonly call: Shape;
  /** What its declaration reads: an item of a batch, or else the call. */
  readonly item: Shape;
  /** What rules and limits read: the item, and the call beneath it. */
  readonly layers: readonly Shape[];
  /** The resources that a call can have. One with no pattern is a URL. */
  readonly resources: readonly { readonly pattern: Pattern | undefined; readonly always: boolean }[];
}

export function targetOf(tool: Tool, subject: Pick<Subject, 'live'>): Target {
  const live = subject.live.get(tool.service)?.get(tool.name);
  const schemas = [tool.schema, live?.inputSchema].filter(isObject);
  const call = Shape.of({ type: 'object' }, ...schemas);
  const item = tool.each ? (walk([call], [...tool.each, ITEM])[tool.each.length] ?? Shape.of()) : call;
  const resources = tool.resources.map(({ shape, ifMissing }) => ({ pattern: shape, always: ifMissing !== 'skip' }));
  if (!resources.some(({ always }) => always)) {
    resources.push({
      pattern: { parts: ['mcp:', tool.service, tool.name], deep: false },
      always: resources.length === 0,
    });
  }
  return { tool, live, schemas, call, item, layers: tool.each ? [item, call] : [call], resources };
}

export const toolsOf = ({ services }: Config): Tool[] =>
  [...services.values()].flatMap(({ tools }) => [...tools.values()]);

/** What to write in place of `path`, whose walk stopped short after `steps`. */
export function nearestArgument(layers: readonly Shape[], path: readonly string[], steps: readonly Shape[]): string {
  const parent = steps.at(-1);
  if (parent && !parent.canBe('object')) return `"${path[steps.length - 1]}" is ${describeKinds(parent.kinds)}.`;
  const names = (parent ? [parent] : layers).flatMap((shape) => shape.names);
  return suggest(path[steps.length] ?? '', [...new Set(names)]);
}

/** A request other than a tool call. A gateway decides it as a tool named after its method, which nobody declares. */
export interface GatewayRequest {
  readonly action: string;
  readonly verb: Verb;
  /** It can name this, or any URL. */
  readonly prompts: Pattern;
  /** Only a rule that names it applies. */
  readonly isFromServer: boolean;
}

const VERB_OF_METHOD: Record<string, Verb> = {
  'resources/read': 'read',
  'resources/subscribe': 'subscribe',
  'prompts/get': 'read',
  'completion/complete': 'read',
  'sampling/createMessage': 'compute',
  'elicitation/create': 'communicate',
};

const FROM_SERVER = /^(sampling|elicitation)\//;

export const gatewayRequests = ({ services }: Config): GatewayRequest[] =>
  [...services.values()]
    .filter(({ command, url }) => command ?? url)
    .flatMap(({ name }) =>
      Object.entries(VERB_OF_METHOD).map(([method, verb]) => ({
        action: `${name}/${method}`,
        verb,
        prompts: {
          parts: ['mcp:', name, ...(FROM_SERVER.test(method) ? method.split('/') : ['prompts', ANY])],
          deep: false,
        },
        isFromServer: FROM_SERVER.test(method),
      })),
    );

/** One tool with the arguments of all such requests. */
export function anyGatewayRequest(): Target {
  const names = [
    'uri name arguments ref argument context',
    'messages systemPrompt modelPreferences includeContext temperature maxTokens stopSequences metadata tools toolChoice',
    'mode message requestedSchema url elicitationId task',
  ];
  const properties = Object.fromEntries(names.flatMap((line) => line.split(' ').map((name) => [name, {}])));
  const declared = declaration.parse({ verbs: Object.values(VERB_OF_METHOD), schema: { properties } });
  return targetOf(toolOf('gateway', 'request', declared, { timeout: 0 }), { live: new Map() });
}
