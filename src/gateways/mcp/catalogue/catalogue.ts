import type { Tool } from '../../../core/request/tool.ts';
import type { Service } from '../../../deployment/config/config.ts';
import type { Tenant } from '../../../deployment/tenant.ts';
import { acceptedDefinition, asDeclared, breaksPin, changesOf, heldTo } from '../../../engine/pins.ts';
import { refusal } from '../../../util/errors.ts';
import { canonical, isList, isObject, type JsonObject } from '../../../util/json.ts';
import { warn } from '../../../util/text.ts';
import { MINUTE_MS } from '../../../util/time.ts';
import { objectAt } from '../jsonrpc.ts';
import type { Upstream } from '../upstream/upstream.ts';
import { flawAt, mended } from './definition.ts';
import { canBeNew, guessedTool, unaccepted, withNewPaths } from './unaccepted.ts';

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

/** An entry, with the tool as its calls are judged. */
export interface Offer extends Entry {
  readonly tool: Tool;
}

/** What one server says of its tools. */
export class Catalogue {
  readonly #tenant: Tenant;
  readonly #service: Service;
  readonly #upstream: Upstream;
  readonly #known = new Map<string, Offer & { live: string; atMs: number }>();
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

  /** Whether a tool of this name could be called, if the server offers it. */
  admits(name: string): boolean {
    return this.#service.tools.has(name) || (this.#service.changes === 'ask' && canBeNew(name));
  }

  /** The declaration of a tool that the server offers, or else the guess that stands in for one. */
  async toolFor(live: JsonObject): Promise<Tool | undefined> {
    const { name } = live;
    if (typeof name !== 'string' || !this.admits(name)) return undefined;
    return this.#service.tools.get(name) ?? guessedTool(this.#tenant.config, this.#service, live);
  }

  /** Takes in a definition that the server has just given. Undefined if it is too malformed to use, or to pin. */
  async learn(tool: Tool, given: JsonObject): Promise<Offer | undefined> {
    const [tenant, service] = [this.#tenant, this.#service];
    const flaw = flawAt(service, given);
    if (flaw) return this.#refuse(tool, 'malformed', `is hidden and refused: ${flaw}`);
    const live = asDeclared(service, tool, given);
    const principal = this.#upstream.account?.principal;
    const isNew = !service.tools.has(tool.name);
    if (isNew || (service.changes === 'ask' && breaksPin(service, tool, live))) {
      this.#warn(tool, 'changed', `is ${isNew ? 'new' : 'changed'}, so each call asks until "procura check --accept"`);
      const before = isNew ? undefined : await acceptedDefinition(tenant, service, tool, principal);
      const schemas = [objectAt(mended(given), 'inputSchema') ?? {}];
      const judged = isNew ? tool : withNewPaths(tool, await guessedTool(tenant.config, service, given), before);
      return this.#keep(tool, canonical(given), () => ({ ...unaccepted(judged, isNew, before, live), schemas }));
    }
    if (breaksPin(service, tool, live)) {
      this.#refuse(tool, 'changed', 'no longer matches its pin, and is refused. "procura check" shows the change');
      // The tool stays in the list, so that its absence is no riddle, but none of the server's new words do.
      const definition = { name: tool.name, description: WITHDRAWN, inputSchema: { type: 'object' } };
      return { tool, definition, schemas: [] };
    }
    const pinned = await heldTo(tenant, service, tool, live, principal);
    return this.#keep(tool, canonical([pinned, live]), () => {
      const changes = changesOf(pinned, live);
      if (changes.length > 0)
        warn(
          `${tool.action} has a new ${changes.join(' and ')}. It is held to the old until "procura check --accept".`,
        );
      return { tool, ...entryOf(pinned, live) };
    });
  }

  /** While `text` is the same, so are the schema objects, which keep their compiled validators. */
  #keep({ name }: Tool, text: string, make: () => Offer): Offer {
    const before = this.#known.get(name);
    const entry = { ...(before?.live === text ? before : make()), live: text, atMs: performance.now() };
    this.#known.set(name, entry);
    return entry;
  }

  #refuse(tool: Tool, cause: 'malformed' | 'changed', why: string): undefined {
    this.#known.delete(tool.name);
    this.#warn(tool, cause, why);
  }

  /** Warns once for each kind of cause. */
  #warn({ name, action }: Tool, cause: 'malformed' | 'changed', why: string): void {
    if (!this.#warned.has(`${cause} ${name}`)) warn(`${action} ${why}.`);
    this.#warned.add(`${cause} ${name}`);
  }

  /** The entry, if it can be had without asking the server. */
  fresh(name: string): Offer | undefined {
    const entry = this.#known.get(name);
    return entry && performance.now() - entry.atMs < BELIEVE_FOR_MS && this.#upstream.isReady ? entry : undefined;
  }

  /** Undefined for a tool that is neither declared nor offered. */
  async fetch(name: string, envelope: JsonObject): Promise<Offer | undefined> {
    await this.#upstream.ready();
    this.#listing ??= listTools(this.#upstream, envelope).finally(() => {
      this.#listing = undefined;
    });
    const live = (await this.#listing).get(name);
    const tool = live && (await this.toolFor(live));
    const entry = tool && (await this.learn(tool, live));
    if (!this.#service.tools.has(name)) return entry;
    if (!tool) throw refusal('TOOL_NOT_DECLARED', 'the tool is declared, but its server does not offer it');
    if (!entry) throw refusal('TOOL_NOT_DECLARED', "the tool is declared, but its server's definition is malformed");
    if (!entry.tool.unaccepted && breaksPin(this.#service, tool, asDeclared(this.#service, tool, live)))
      throw refusal('TOOL_CHANGED', "the server's definition of the tool no longer matches its pin");
    return entry;
  }
}
