import { exactId } from '../core/grants/party.ts';
import type { Author } from '../core/records/record.ts';
import type { Tool } from '../core/request/tool.ts';
import type { Service } from '../deployment/config/config.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { byId } from '../ledger/books.ts';
import { keepPin } from '../ledger/pins.ts';
import {
  canonical,
  type Digest,
  digest,
  digestOfText,
  isList,
  isObject,
  type Json,
  type JsonObject,
  parseExact,
  stringify,
} from '../util/json.ts';

/** What a model reads of a tool, and what a call to it may hold. */
const PINNED = ['description', 'title', 'inputSchema', 'outputSchema', 'annotations'] as const;

/** The parts in which a tool's live definition differs from its pinned one. */
export const changesOf = (pinned: JsonObject, live: JsonObject): string[] =>
  PINNED.filter((part) => canonical(pinned[part]) !== canonical(live[part]));

/** A declaration's `pin`. It leaves out the output schema, which one server words differently for each generation. */
export const pinOf = ({ description, title, inputSchema, annotations }: JsonObject): Digest =>
  digest({ description, title, inputSchema, annotations });

/** The keywords of a schema that constrain a call and can hold no sentence. */
const BARE =
  /^(type|required|enum|const|format|(min|max)\w+|exclusive\w+|multipleOf|uniqueItems|nullable|x-mcp-header|\$ref)$/;
const NESTS = /^(items|prefixItems|additionalProperties|(all|any|one)Of)$/;
const NAMES = /^(properties|\$defs|definitions)$/;

const isWord = (value: Json): boolean =>
  isList(value)
    ? value.every(isWord)
    : typeof value === 'string'
      ? /^[\w.:/#$@+-]{0,64}$/.test(value)
      : !isObject(value);

function bare(schema: Json): Json {
  if (isList(schema)) return schema.map(bare);
  if (!isObject(schema)) return schema !== false;
  const kept = Object.entries(schema).flatMap(([key, value]): [string, Json][] => {
    if (NESTS.test(key)) return [[key, bare(value)]];
    if (!NAMES.test(key) || !isObject(value)) return BARE.test(key) && isWord(value) ? [[key, value]] : [];
    const named = Object.entries(value).filter(([name]) => isWord(name));
    return [[key, Object.fromEntries(named.map(([name, each]) => [name, bare(each)]))]];
  });
  return Object.fromEntries(kept);
}

/** A definition with the shape of its calls and its hints, and nothing that tells a model anything else. */
export function withoutProse({ name = '', inputSchema = {}, annotations }: JsonObject): JsonObject {
  const hints = Object.entries(isObject(annotations) ? annotations : {}).filter(
    ([key, value]) => isWord(key) && typeof value === 'boolean',
  );
  return { name, inputSchema: bare(inputSchema), ...(hints.length > 0 && { annotations: Object.fromEntries(hints) }) };
}

/**
 * The forms of a definition under one of a service's `descriptions`, which takes the place of the server's. The second is for a
 * server whose other words keep changing too.
 */
export const formsOf = (live: JsonObject, description: string): JsonObject[] =>
  [live, withoutProse(live)].map((form) => ({ ...form, description }));

/** A server's definition as the agent would be shown it. That is what a pin is the digest of. */
export function asDeclared({ descriptions }: Service, { name, pin }: Tool, live: JsonObject): JsonObject {
  if (!Object.hasOwn(descriptions, name)) return live;
  const forms = formsOf(live, descriptions[name] as string);
  return forms.find((form) => pinOf(form) === pin) ?? (forms[0] as JsonObject);
}

/** Whether the configuration pins the tool to another definition than this. */
export const breaksPin = (service: Service, tool: Tool, definition: JsonObject): boolean =>
  service.pin && tool.pin !== undefined && tool.pin !== pinOf(definition);

/**
 * What a tool that keeps its `pin` is held to. The configuration outranks the store, so a pin that
 * was accepted on another machine needs no second acceptance.
 */
export async function heldTo(
  tenant: Tenant,
  service: Service,
  tool: Tool,
  live: JsonObject,
  principal?: string,
): Promise<JsonObject> {
  const first = service.pin ? await pin(tenant, tool.action, live, undefined, principal) : live;
  return breaksPin(service, tool, first) ? live : first;
}

const idOf = (action: string, principal: string | undefined): string =>
  principal === undefined ? action : digest([action, exactId(principal)]);

/** The definition that a tool's `pin` stands for, if the store has it. */
export async function acceptedDefinition(tenant: Tenant, service: Service, tool: Tool, principal?: string) {
  const stored = await pinnedDefinition(tenant, idOf(tool.action, principal));
  return stored && !breaksPin(service, tool, stored) ? stored : undefined;
}

async function pinnedDefinition(tenant: Tenant, action: string): Promise<JsonObject | undefined> {
  const [row] = await tenant.rows(byId('pins', action));
  return row && (parseExact(row.definition) as JsonObject);
}

/**
 * The definition that a tool is held to: the first that its server gave. An operator who has read a
 * change accepts it by pinning again. What a server tells a `principal` who has logged in may be for them alone.
 */
export async function pin(
  tenant: Tenant,
  action: string,
  live: JsonObject,
  acceptedBy?: Author,
  principal?: string,
): Promise<JsonObject> {
  const id = idOf(action, principal);
  const pinned = acceptedBy ? undefined : await pinnedDefinition(tenant, id);
  if (pinned) return pinned;
  const row = { id, definition: stringify(live), of: principal === undefined ? undefined : action };
  const accepted = acceptedBy && { digest: digestOfText(canonical(live)), ...acceptedBy };
  const definition = await tenant.commit(keepPin(action, row, accepted));
  return parseExact(definition) as JsonObject;
}
