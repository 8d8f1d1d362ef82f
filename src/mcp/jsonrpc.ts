import { stringify } from '../base/canonical.ts';
import { isObject, isOversizeNumber, type Json, type JsonObject, replaceMember } from '../base/json.ts';

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INTERNAL_ERROR = -32603;
/** Procura stopped or lost a request that has no tool result to say so in. */
export const REFUSED = -32010;

/** A message, with the text that it came as. Passing on the text keeps every number and field as it was. */
export interface Message {
  readonly text: string;
  readonly value: JsonObject;
}

export interface Request {
  readonly id: Json;
  readonly method: string;
  readonly params: JsonObject | undefined;
}

export const isId = (id: Json | undefined): id is Json =>
  typeof id === 'string' || typeof id === 'number' || isOversizeNumber(id);

export const objectAt = (value: Json | undefined, key: string): JsonObject | undefined => {
  const member = isObject(value) ? value[key] : undefined;
  return isObject(member) ? member : undefined;
};

export const encode = (fields: object): string => stringify({ jsonrpc: '2.0', ...fields });

export const errorText = (id: Json | undefined, code: number, message: string, data?: object): string =>
  encode({ id: id ?? null, error: { code, message, data } });

/** A reply under the id that its asker used. */
export function addressed({ text, value }: Message, id: Json): string {
  return value.id === id ? text : replaceMember(text, 'id', stringify(id));
}

/** The same reply with another result. */
export function withResult({ value }: Message, result: JsonObject): Message {
  const changed = { ...value, result };
  return { text: stringify(changed), value: changed };
}

/** The keys of `_meta` with which 2026-07-28 replaces the handshake. */
export const META = {
  version: 'io.modelcontextprotocol/protocolVersion',
  capabilities: 'io.modelcontextprotocol/clientCapabilities',
  client: 'io.modelcontextprotocol/clientInfo',
  subscription: 'io.modelcontextprotocol/subscriptionId',
} as const;

export const isStateless = (params: JsonObject | undefined): boolean =>
  objectAt(params, '_meta')?.[META.version] !== undefined;

/** What a request of Procura's own must carry to be of the same generation as this one. */
export function envelopeOf(params: JsonObject | undefined): JsonObject {
  if (!isStateless(params)) return {};
  const kept: readonly string[] = [META.version, META.capabilities, META.client];
  return {
    _meta: Object.fromEntries(Object.entries(objectAt(params, '_meta') ?? {}).filter(([key]) => kept.includes(key))),
  };
}
