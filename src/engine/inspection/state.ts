import type { Level } from '../../core/grants/ceiling.ts';
import { freeze, type SizeLimits } from '../../core/request/freeze.ts';
import type { Config } from '../../deployment/config/config.ts';
import { LATE, within } from '../../util/deadline.ts';
import { refusal } from '../../util/errors.ts';
import { isList, isObject, valueAt } from '../../util/json.ts';
import { BadAnswer, jsonOf } from '../../util/response.ts';
import { SECOND_MS } from '../../util/time.ts';
import { askEndpoint } from '../endpoints/ask.ts';
import type { DisclosedItem } from './disclosure.ts';

const TIMEOUT_MS = 5 * SECOND_MS;

/** One thing that the host holds. */
export interface StateItem {
  /** Whose it is. An item with another principal, or none, is never disclosed. */
  principal?: string | undefined;
  /**
   * `session` and `root` (an MCP root) belong to a `context`: I4 in the current one, I6 in another.
   * `persistent` is I5. Anything else is I7.
   */
  scope?: 'session' | 'root' | 'persistent' | undefined;
  /** The context's name, or the root grant's id for the unnamed one. */
  context?: string | undefined;
  name: string;
  value: unknown;
}

export interface StateQuery {
  principal: string;
  actor: string;
  context: string;
  level: Level;
}

/** It may return all that it holds: Procura does the filtering. It is asked only at I4 and above, within the ceiling. */
export type StateProvider = (query: StateQuery) => Iterable<StateItem> | Promise<Iterable<StateItem>>;

export type Providers = Readonly<Record<string, StateProvider>>;

/** The configuration's providers and then the host's own, each with its deadline. A name counts once. */
export function providersOf(config: Config, own: Providers = {}): Providers {
  const overHttp = [...config.stateProviders].map(([name, endpoint]): [string, StateProvider] => [
    name,
    async (query) => {
      const question = { key: `state_providers.${name}`, type: 'state.requested', data: query } as const;
      const maxKibibytes = Math.floor(config.limits.requestBytes / 1024);
      const answer = await askEndpoint(config, endpoint, question, (response) => jsonOf(response, maxKibibytes));
      const items = valueAt(answer, ['items']);
      if (!isList(items)) throw new BadAnswer('the answer has no list of "items"');
      // Tenants can share a provider, and an id may mean someone else in another.
      const owner = config.sharedProviders.includes(endpoint) ? config.ownTenant : config.tenant;
      return items.filter((item) => isObject(item) && (item.tenant ?? owner) === config.tenant) as never;
    },
  ]);
  const inProcess = Object.entries(own).map(([name, provide]): [string, StateProvider] => [
    name,
    async (query) => {
      const items = await within(TIMEOUT_MS, provide(query));
      if (items === LATE) throw new BadAnswer(`no answer came within ${TIMEOUT_MS} ms`);
      return items;
    },
  ]);
  return Object.fromEntries([...overHttp, ...inProcess]);
}

const PLACES = { roots: 'I4', state: 'I4', persistentState: 'I5', otherContexts: 'I6', remainingState: 'I7' } as const;

type Place = keyof typeof PLACES;

function placeOf({ scope, context }: StateItem, current: string): Place {
  if (scope === 'persistent') return 'persistentState';
  if ((scope !== 'session' && scope !== 'root') || typeof context !== 'string') return 'remainingState';
  if (context !== current) return 'otherContexts';
  return scope === 'root' ? 'roots' : 'state';
}

/** This principal's items, up to the level. Throws STATE_UNAVAILABLE: part of a level must not pass for the whole. */
export async function gatherState(providers: Providers, query: StateQuery, limits: SizeLimits) {
  const gathered = new Map(Object.keys(PLACES).map((place) => [place, [] as object[]]));
  const { principal, context, level } = query;
  for (const [provider, provide] of Object.entries(providers)) {
    try {
      for (const item of await provide({ ...query })) {
        const place = item?.principal === principal ? placeOf(item, context) : undefined;
        if (place && PLACES[place] <= level)
          gathered.get(place)?.push({ provider, name: String(item.name), value: item.value ?? null });
      }
    } catch {
      // Its error could quote anyone's state.
      throw refusal('STATE_UNAVAILABLE', `the state provider "${provider}" failed`);
    }
  }
  try {
    return freeze(Object.fromEntries(gathered), limits) as unknown as Record<Place, DisclosedItem[]>;
  } catch {
    throw refusal('STATE_UNAVAILABLE', "the host's state is not JSON, or is past the limits of a request");
  }
}
