import type { Tool } from '../../core/request/tool.ts';
import type { Service } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { breaksPin, changesOf, heldTo } from '../../engine/pins.ts';
import { refusal } from '../../util/errors.ts';
import { canonical, isList, isObject, type JsonObject } from '../../util/json.ts';
import { warn } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { flawAt, mended } from './definition.ts';
import { objectAt } from './jsonrpc.ts';
import type { Upstream } from './upstream.ts';

const MAX_PAGES = 1000;
/** A server need not announce a change, so what it said is not believed for ever. */
const BELIEVE_FOR_MS = MINUTE_MS;
const WITHDRAWN = 'Procura refuses this tool: it has changed since it was pinned. A person can run "procura check".';

/** Every tool that a server offers, by name. */
export async function listTools(upstream: Upstream, envelope: JsonObject): Promise<Map<string, JsonObject>> {
  const tools = new Map<string, JsonObject>();
  const followed = new Set<string>();
  let cursor: string | undefined;
  for (let page = 0; page < MAX_PAGES; page++) {
    const asking = upstream.call('tools/list', cursor === undefined ? envelope : { ...envelope, cursor });
    // An empty cursor is a cursor. But some servers mean the end by it, and then refuse it or start again.
    const result = await (cursor === '' ? asking.catch((): JsonObject => ({})) : asking);
    for (const tool of isList(result.tools) ? result.tools : []) {
      if (isObject(tool) && typeof tool.name === 'string') tools.set(tool.name, tool);
    }
    if (typeof result.nextCursor !== 'string' || followed.has(result.nextCursor)) return tools;
    cursor = result.nextCursor;
    followed.add(cursor);
  }
  throw upstream.unavailable(`lists more than ${MAX_PAGES} pages of tools`);
}

/** A declared tool, as the agent is shown it and as its calls are validated. */
export interface Entry {
  readonly definition: JsonObject;
  readonly schemas: readonly JsonObject[];
}

/** A tool that changed gains nothing: it keeps its pinned words, and its calls must fit both the old schema and the new. */
export function entryOf(asPinned: JsonObject, asGiven: JsonObject): Entry {
  const [pinned, live] = [mended(asPinned), mended(asGiven)];
  const [before = {}, now = {}] = [objectAt(pinned, 'inputSchema'), objectAt(live, 'inputSchema')];
  const changes = changesOf(pinned, live);
  if (changes.length === 0) return { definition: live, schemas: [now] };
  const known = objectAt(before, 'properties') ?? {};
  const added = Object.keys(objectAt(now, 'properties') ?? {}).filter((name) => !Object.hasOwn(known, name));
  const { outputSchema, ...rest } = pinned;
  return {
    // A client checks results against this schema, so an outdated one would break the tool.
    definition: changes.includes('outputSchema') ? rest : pinned,
    schemas: [{ propertyNames: added.length > 0 ? { not: { enum: added } } : true }, before, now],
  };
}

/** What one server says of its declared tools. */
export class Catalogue {
  readonly #tenant: Tenant;
  readonly #service: Service;
  readonly #upstream: Upstream;
  readonly #known = new Map<string, Entry & { live: string; atMs: number }>();
  readonly #warned = new Set<string>();
  #listing: Promise<Map<string, JsonObject>> | undefined;

  constructor(tenant: Tenant, service: Service, upstream: Upstream) {
    this.#tenant = tenant;
    this.#service = service;
    this.#upstream = upstream;
  }

  forget(): void {
    for (const entry of this.#known.values()) entry.atMs = -Infinity;
  }

  /** Takes in a definition that the server has just given. Undefined if it is too malformed to use, or to pin. */
  async learn(tool: Tool, live: JsonObject): Promise<Entry | undefined> {
    const flaw = flawAt(this.#service, live);
    if (flaw) return this.#refuse(tool, 'malformed', `is hidden and refused: ${flaw}`);
    if (breaksPin(this.#service, tool, live)) {
      this.#refuse(tool, 'changed', 'no longer matches its pin, and is refused. "procura check" shows the change');
      // The tool stays in the list, so that its absence is no riddle, but none of the server's new words do.
      return { definition: { name: tool.name, description: WITHDRAWN, inputSchema: { type: 'object' } }, schemas: [] };
    }
    const pinned = await heldTo(this.#tenant, this.#service, tool, live, this.#upstream.account?.principal);
    const before = this.#known.get(tool.name);
    const changes = changesOf(pinned, live);
    const text = canonical([pinned, live]);
    if (changes.length > 0 && before?.live !== text) {
      warn(`${tool.action} has a new ${changes.join(' and ')}. It is held to the old until "procura check --accept".`);
    }
    // The same schema objects keep their compiled validators.
    const entry = {
      ...(before?.live === text ? before : entryOf(pinned, live)),
      live: text,
      atMs: performance.now(),
    };
    this.#known.set(tool.name, entry);
    return entry;
  }

  /** Forgets a tool, and warns once for each kind of cause. */
  #refuse({ name, action }: Tool, cause: 'malformed' | 'changed', why: string): undefined {
    this.#known.delete(name);
    if (!this.#warned.has(`${cause} ${name}`)) warn(`${action} ${why}.`);
    this.#warned.add(`${cause} ${name}`);
  }

  /** The entry, if it can be had without asking the server. */
  fresh(tool: Tool): Entry | undefined {
    const entry = this.#known.get(tool.name);
    return entry && performance.now() - entry.atMs < BELIEVE_FOR_MS && this.#upstream.isReady ? entry : undefined;
  }

  async fetch(tool: Tool, envelope: JsonObject): Promise<Entry> {
    await this.#upstream.ready();
    this.#listing ??= listTools(this.#upstream, envelope).finally(() => {
      this.#listing = undefined;
    });
    const live = (await this.#listing).get(tool.name);
    if (!live) throw refusal('TOOL_NOT_DECLARED', 'the tool is declared, but its server does not offer it');
    const entry = await this.learn(tool, live);
    if (!entry) throw refusal('TOOL_NOT_DECLARED', "the tool is declared, but its server's definition is malformed");
    if (breaksPin(this.#service, tool, live))
      throw refusal('TOOL_CHANGED', "the server's definition of the tool no longer matches its pin");
    return entry;
  }
}
