/** The same things, in the words of the other generation. */
import { isList, isObject, type Json, type JsonObject } from '../../../util/json.ts';
import { VERSION } from '../../../util/package.ts';
import { META, objectAt, SESSION_VERSIONS, STATELESS_VERSION } from '../jsonrpc.ts';

const PROCURA = { name: 'procura', version: VERSION };

/** Each list, the member of a subscription that asks about it, and the notification that it has changed. */
export const LISTS = ['tools', 'prompts', 'resources'].map((list) => ({
  list,
  filter: `${list}ListChanged`,
  method: `notifications/${list}/list_changed`,
}));

const CACHEABLE = /^(server\/discover|(tools|prompts|resources|resources\/templates)\/list|resources\/read)$/;
const OF_THE_NEWER: readonly string[] = Object.values(META);

/** The generations' tasks have little in common, so neither side is told of the other's. */
function withoutTasks(capabilities: Json | undefined): JsonObject {
  const { tasks, ...rest } = isObject(capabilities) ? capabilities : {};
  const { 'io.modelcontextprotocol/tasks': extension, ...extensions } = objectAt(rest, 'extensions') ?? {};
  return extension === undefined ? rest : { ...rest, extensions };
}

/** Parameters or a result, without what only the newer generation has in `_meta`. */
export function withoutEnvelope({ _meta, ...rest }: JsonObject = {}): JsonObject {
  const kept = Object.entries(isObject(_meta) ? _meta : {}).filter(([key]) => !OF_THE_NEWER.includes(key));
  return kept.length > 0 ? { ...rest, _meta: Object.fromEntries(kept) } : rest;
}

export const withMeta = (params: JsonObject | undefined, meta: JsonObject): JsonObject => ({
  ...params,
  _meta: { ...objectAt(params, '_meta'), ...meta },
});

export const envelopeFor = (handshake: JsonObject | undefined): JsonObject => ({
  [META.version]: STATELESS_VERSION,
  [META.capabilities]: withoutTasks(handshake?.capabilities),
  [META.client]: handshake?.clientInfo ?? PROCURA,
});

export function handshakeFor(params: JsonObject | undefined): JsonObject {
  const meta = objectAt(params, '_meta');
  return {
    protocolVersion: SESSION_VERSIONS[0] as string,
    capabilities: withoutTasks(meta?.[META.capabilities]),
    clientInfo: meta?.[META.client] ?? PROCURA,
  };
}

export const discoveryFor = ({ capabilities, instructions }: JsonObject): JsonObject => ({
  supportedVersions: [STATELESS_VERSION],
  capabilities: withoutTasks(capabilities),
  ...(instructions !== undefined && { instructions }),
});

export const sessionVersionFor = (wanted: Json | undefined): string =>
  SESSION_VERSIONS.find((version) => version === wanted) ?? (SESSION_VERSIONS[0] as string);

export function greetingFor({ capabilities, instructions, _meta }: JsonObject, wanted: Json | undefined): JsonObject {
  return {
    protocolVersion: sessionVersionFor(wanted),
    capabilities: withoutTasks(capabilities),
    serverInfo: objectAt(_meta, META.server) ?? PROCURA,
    ...(instructions !== undefined && { instructions }),
  };
}

/** An older server promises nothing about how long a result stays true, or for whom. */
export const newerResult = (method: string, result: JsonObject, server: Json | undefined): JsonObject => ({
  ...(server === undefined ? result : withMeta(result, { [META.server]: server })),
  ...(CACHEABLE.test(method) && { ttlMs: 0, cacheScope: 'private' }),
  resultType: 'complete',
});

/** The older generation has structured output only as an object, and its clients refuse any other. */
export function olderResult(method: string, { resultType, ttlMs, cacheScope, ...rest }: JsonObject): JsonObject {
  const result = withoutEnvelope(rest);
  if (method === 'tools/list' && isList(result.tools)) return { ...result, tools: result.tools.map(olderTool) };
  const { structuredContent, ...unstructured } = result;
  return isObject(structuredContent) ? result : unstructured;
}

export function olderTool(tool: Json): Json {
  if (!isObject(tool) || tool.outputSchema === undefined || objectAt(tool, 'outputSchema')?.type === 'object')
    return tool;
  const { outputSchema, ...rest } = tool;
  return rest;
}
