import { isList, type Json, type JsonObject } from '../../../util/json.ts';
import { META, type Message, objectAt, written } from '../jsonrpc.ts';
import { isFailure, type Outgoing, type TransportEvents } from '../upstream/transport.ts';
import { CANCELLED, type Link } from './link.ts';
import { LISTS, withMeta } from './translate.ts';

interface Listener {
  readonly methods: readonly string[];
  uris: readonly string[];
  isAcknowledged: boolean;
}

/** The streams of `subscriptions/listen`, fed from the one session that an older server has. */
export class Subscriptions {
  readonly #link: Link;
  readonly #events: TransportEvents;
  readonly #capabilities: Json | undefined;
  readonly #listeners = new Map<Json, Listener>();

  constructor(link: Link, events: TransportEvents, capabilities: Json | undefined) {
    this.#link = link;
    this.#events = events;
    this.#capabilities = capabilities;
  }

  async open({ id, params, call }: Outgoing): Promise<void> {
    const { resourceSubscriptions: named, ...wanted } = objectAt(params, 'notifications') ?? {};
    const lists = LISTS.filter(({ list, filter }) => wanted[filter] && objectAt(this.#capabilities, list)?.listChanged);
    const asked = isList(named) && objectAt(this.#capabilities, 'resources')?.subscribe ? named.map(String) : [];
    const listener: Listener = { methods: lists.map(({ method }) => method), uris: asked, isAcknowledged: false };
    this.#listeners.set(id, listener);
    const endings = await Promise.all(
      asked.map((uri) => this.#link.ask({ method: 'resources/subscribe', params: { uri }, call })),
    );
    if (this.#listeners.get(id) !== listener) return;
    listener.uris = asked.filter((_, at) => endings[at] && !isFailure(endings[at]) && endings[at].value.result);
    listener.isAcknowledged = true;
    const notifications = {
      ...Object.fromEntries(lists.map(({ filter }) => [filter, true])),
      ...(listener.uris.length > 0 && { resourceSubscriptions: listener.uris }),
    };
    this.#tell(id, 'notifications/subscriptions/acknowledged', { notifications });
  }

  /** False if there is no such stream. */
  close(id: Json): boolean {
    const listener = this.#listeners.get(id);
    if (!listener) return false;
    this.#listeners.delete(id);
    const stillWanted = new Set([...this.#listeners.values()].flatMap(({ uris }) => uris));
    for (const uri of listener.uris)
      if (!stillWanted.has(uri)) void this.#link.ask({ method: 'resources/unsubscribe', params: { uri } });
    this.#events.onFailure(id, CANCELLED);
    return true;
  }

  /** Gives a notification to each stream that asked for it. An update may be of a part of what was subscribed to. */
  publish({ value }: Message): void {
    const method = String(value.method);
    const params = objectAt(value, 'params');
    const isAbout = (uri: string) => `${params?.uri}/`.startsWith(uri.endsWith('/') ? uri : `${uri}/`);
    for (const [id, { methods, uris, isAcknowledged }] of this.#listeners) {
      const isWanted = method === 'notifications/resources/updated' ? uris.some(isAbout) : methods.includes(method);
      if (isWanted && isAcknowledged) this.#tell(id, method, params);
    }
  }

  #tell(id: Json, method: string, params: JsonObject | undefined): void {
    this.#events.onMessage(written({ method, params: withMeta(params, { [META.subscription]: id }) }));
  }
}
