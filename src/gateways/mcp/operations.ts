import { type Tool, toolOf } from '../../core/request/tool.ts';
import type { Service } from '../../deployment/config/config.ts';
import { declaration } from '../../resolve/declaration.ts';
import { isList, type Json, type JsonObject } from '../../util/json.ts';
import { objectAt } from './jsonrpc.ts';

/**
 * Reading a resource, subscribing, getting a prompt and completing take the same path as a tool call.
 * Each is a tool named after its method, so limits, rules and evidence treat them alike.
 */
export function operationsOf(service: Service) {
  const { name } = service;
  const tool = (method: string, verb: string, resource: unknown) =>
    toolOf(name, method, declaration.parse({ verbs: [verb], resources: [resource] }), service);
  const fromServer = (method: string, verb: string): Tool => ({
    ...toolOf(name, method, declaration.parse({ verbs: [verb], resources: [`mcp://${name}/${method}`] }), {
      timeout: service.timeout,
    }),
    isFromServer: true,
  });
  return {
    sample: fromServer('sampling/createMessage', 'compute'),
    elicit: fromServer('elicitation/create', 'communicate'),
    read: tool('resources/read', 'read', { url: 'uri' }),
    subscribe: tool('resources/subscribe', 'subscribe', { url: 'uri' }),
    prompt: tool('prompts/get', 'read', `mcp://${name}/prompts/{name}`),
    completePrompt: tool('completion/complete', 'read', `mcp://${name}/prompts/{ref.name}`),
    completeResource: tool('completion/complete', 'read', { url: 'uri' }),
  };
}

export type Operations = ReturnType<typeof operationsOf>;

/** A request in the terms of a call, and how to put its checked arguments back. */
export interface OperationCall {
  readonly tool: Tool;
  readonly args: JsonObject;
  restore(args: JsonObject): JsonObject;
}

/** A server's request in the terms of a call. Undefined unless it is for sampling or elicitation. */
export function serverRequestAsCall(
  operations: Operations,
  method: Json | undefined,
  { _meta, ...args }: JsonObject = {},
): Omit<OperationCall, 'restore'> | undefined {
  if (method === 'sampling/createMessage') return { tool: operations.sample, args };
  return method === 'elicitation/create' ? { tool: operations.elicit, args: { mode: 'form', ...args } } : undefined;
}

/** Undefined for a request that names nothing to check. */
export function asCall(
  operations: Operations,
  method: string,
  { _meta, inputResponses, requestState, ...args }: JsonObject,
): OperationCall | undefined {
  const restore = (checked: JsonObject) => checked;
  if (method === 'resources/read') return { tool: operations.read, args, restore };
  if (method === 'resources/subscribe') return { tool: operations.subscribe, args, restore };
  if (method === 'prompts/get') return { tool: operations.prompt, args, restore };
  if (method === 'completion/complete') {
    const ref = objectAt(args, 'ref');
    if (ref?.type === 'ref/prompt') return { tool: operations.completePrompt, args, restore };
    // Completions reveal values for a template's variables, so the grant must cover any value there.
    const uri = typeof ref?.uri === 'string' ? ref.uri.replace(/\{[^{}]*\}/g, '_') : null;
    return { tool: operations.completeResource, args: { ...args, uri }, restore: ({ uri, ...checked }) => checked };
  }
  const filter = objectAt(args, 'notifications');
  const uris = filter?.resourceSubscriptions;
  if (method !== 'subscriptions/listen' || uris === undefined || (isList(uris) && uris.length === 0)) return undefined;
  return {
    tool: operations.subscribe,
    args: { uri: uris },
    restore: ({ uri }) => ({ notifications: { ...filter, resourceSubscriptions: uri as Json } }),
  };
}
