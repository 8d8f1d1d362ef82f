import type { Level } from '../../core/grants/ceiling.ts';
import { freeze, type SizeLimits } from '../../core/request/freeze.ts';
import { LATE, within } from '../../util/deadline.ts';
import { refusal } from '../../util/errors.ts';
import { SECOND_MS } from '../../util/time.ts';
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

const PLACES = { roots: 'I4', state: 'I4', persistentState: 'I5', otherContexts: 'I6', remainingState: 'I7' } as const;

type Place = keyof typeof PLACES;

function placeOf({ scope, context }: StateItem, current: string): Place {
  if (scope === 'persistent') return 'persistentState';
  if ((scope !== 'session' && scope !== 'root') || typeof context !== 'string') return 'remainingState';
  if (context !== current) return 'otherContexts';
  return scope === 'root' ? 'roots' : 'state';
}

/** This principal's items, up to the level. Throws STATE_UNAVAILABLE: part of a level must not pass for the whole. */
export async function gatherState(
  providers: Readonly<Record<string, StateProvider>>,
  query: StateQuery,
  limits: SizeLimits,
) {
  const gathered = new Map(Object.keys(PLACES).map((place) => [place, [] as object[]]));
  const { principal, context, level } = query;
  for (const [provider, provide] of Object.entries(providers)) {
    try {
      const items = await within(TIMEOUT_MS, provide({ ...query }));
      if (items === LATE) throw new Error('it took too long');
      for (const item of items) {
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
