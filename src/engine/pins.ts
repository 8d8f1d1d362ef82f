import { exactId } from '../core/grants/party.ts';
import type { Author } from '../core/records/record.ts';
import type { Tool } from '../core/request/tool.ts';
import type { Service } from '../deployment/config/config.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { byId } from '../ledger/books.ts';
import { canonical, type Digest, digest, digestOfText, type JsonObject, parseJson, stringify } from '../util/json.ts';

/** What a model reads of a tool, and what a call to it may hold. */
const PINNED = ['description', 'title', 'inputSchema', 'outputSchema', 'annotations'] as const;

/** The parts in which a tool's live definition differs from its pinned one. */
export const changesOf = (pinned: JsonObject, live: JsonObject): string[] =>
  PINNED.filter((part) => canonical(pinned[part]) !== canonical(live[part]));

/** A declaration's `pin`. It leaves out the output schema, which one server words differently for each generation. */
export const pinOf = ({ description, title, inputSchema, annotations }: JsonObject): Digest =>
  digest({ description, title, inputSchema, annotations });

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

export async function pinnedDefinition(tenant: Tenant, action: string): Promise<JsonObject | undefined> {
  const [row] = await tenant.rows(byId('pins', action));
  return row && (parseJson(row.definition, Infinity) as JsonObject);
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
  const id = principal === undefined ? action : digest([action, exactId(principal)]);
  const pinned = acceptedBy ? undefined : await pinnedDefinition(tenant, id);
  if (pinned) return pinned;
  const definition = await tenant.commit({
    reads: [byId('pins', id), { table: 'pins', by: 'lookup', key: action }],
    apply(books) {
      const first = books.get('pins', id);
      if (first && !acceptedBy) return first.definition;
      if (acceptedBy) for (const personal of books.find('pins', action)) books.remove('pins', personal.id);
      const row = { id, definition: stringify(live), of: principal === undefined ? undefined : action };
      books.put('pins', row);
      if (acceptedBy)
        books.record({ type: 'tool.pinned', tool: action, digest: digestOfText(canonical(live)), ...acceptedBy });
      return row.definition;
    },
  });
  return parseJson(definition, Infinity) as JsonObject;
}
