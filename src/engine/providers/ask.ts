/** Asks a provider about one hold, in one of the ways that its tool declares. It changes nothing. */
import { once } from 'node:events';
import {
  type HeldCall,
  isExact,
  type Lookup,
  type LookupFunction,
  type UrlLookup,
  variablesOf,
} from '../../core/request/lookup.ts';
import { STATES, scalarAt } from '../../core/request/outcome.ts';
import { isOwnUrl } from '../../core/request/source.ts';
import { fillUrl, isVariable, type Piece } from '../../core/request/template.ts';
import type { Tool } from '../../core/request/tool.ts';
import { LATE, within } from '../../util/deadline.ts';
import { expand } from '../../util/env.ts';
import { isList, type Json, type JsonObject, valueAt } from '../../util/json.ts';
import { BadAnswer, jsonOf } from '../../util/response.ts';
import { SECOND_MS } from '../../util/time.ts';
import type { Reader } from './reader.ts';

const DEFAULT_TIMEOUT_MS = 30 * SECOND_MS;
const MAX_KIBIBYTES = 4096;
const MAX_PAGES = 20;

/** What may be the call's payment, as a reply would show it. It is empty if the provider has none. */
export interface Found {
  readonly payments: readonly unknown[];
  readonly status?: number;
  /** It is not just any attempt at the same business event. */
  readonly isExact: boolean;
  readonly isFromList: boolean;
}

export interface Asker {
  readonly tenant: string;
  readonly reader: Reader;
  readonly functions: Readonly<Record<string, LookupFunction>>;
  /** One for each question under way, so that a process which ends can stop them. */
  readonly underWay: Set<AbortController>;
  readonly isClosed: boolean;
}

export interface Subject {
  readonly tool: Tool;
  readonly call: HeldCall;
  /** What its variables stand for. */
  readonly values: JsonObject;
}

/** Whether the hold has all that it would be asked by. */
export const fits = (way: Lookup, { values }: Subject): boolean =>
  !('url' in way) || variablesOf(way).every(({ path }) => scalarAt(values, path) !== undefined);

export function functionOf({ functions }: Asker, named: string | LookupFunction): LookupFunction | undefined {
  if (typeof named === 'function') return named;
  return Object.hasOwn(functions, named) ? functions[named] : undefined;
}

export async function ask(asker: Asker, way: Lookup, subject: Subject): Promise<Found> {
  if (asker.isClosed) throw new BadAnswer('Procura is closed');
  const timeoutMs = way.timeout ?? DEFAULT_TIMEOUT_MS;
  const controller = new AbortController();
  const { signal } = controller;
  const asking = 'url' in way ? askUrl(asker, way, subject, signal) : askFunction(asker, way.function, subject, signal);
  const stopped = once(signal, 'abort').then((): typeof LATE => LATE);
  asker.underWay.add(controller);
  const found = await within(timeoutMs, Promise.race([asking, stopped])).finally(() =>
    asker.underWay.delete(controller),
  );
  if (found !== LATE) return found;
  controller.abort();
  throw new BadAnswer(`no answer came within ${timeoutMs} ms`);
}

async function askFunction(asker: Asker, named: string | LookupFunction, { tool, call }: Subject, signal: AbortSignal) {
  const run = functionOf(asker, named);
  if (!run) throw new BadAnswer(`this process has no function "${named}"`);
  const payment = await run(call, { tool: tool.action, tenant: asker.tenant, signal });
  // Only null says that there is none. A function that forgot to return must not free money.
  return { payments: payment === null ? [] : [payment], isExact: call.reference !== undefined, isFromList: false };
}

async function askUrl({ reader }: Asker, way: UrlLookup, subject: Subject, signal: AbortSignal): Promise<Found> {
  const { tool, values } = subject;
  const { headers, list, where = {}, at = [], more, cursor } = way;
  const first = fillUrl(way.url, values, expand);
  const get = (url: string) =>
    reader.get(tool, { url, isOwn: isOwnUrl(way.url), headers, args: values.args as JsonObject, signal });
  const textOf = (pieces: Piece[]) => pieces.map((each) => (isVariable(each) ? scalarAt(values, each.path) : each));
  const isIt = (item: Json) =>
    Object.entries(where).every(([path, wanted]) => scalarAt(item, path.split('.')) === textOf(wanted).join(''));
  const found = (items: readonly Json[]) => ({
    payments: items.map((item) => valueAt(item, at)),
    isExact: isExact(way),
    isFromList: list !== undefined,
  });

  if (!list) {
    const answer = await get(first);
    const { status } = answer;
    // A status that the lookup lists is the whole answer.
    const isListed = status !== 200 && STATES.some((state) => way[state]?.includes(status));
    if (isListed || status === 404) {
      await answer.body?.cancel();
      return { ...found(isListed ? [null] : []), status };
    }
    const item = await jsonOf(answer, MAX_KIBIBYTES);
    if (!isIt(item)) throw new BadAnswer('the answer is about another payment');
    return { ...found([item]), status };
  }
  const matching: Json[] = [];
  for (let url = first, pages = 0; pages < MAX_PAGES; pages++) {
    const page = await jsonOf(await get(url), MAX_KIBIBYTES);
    const items = valueAt(page, list);
    if (!isList(items)) throw new BadAnswer('the answer has no list');
    matching.push(...items.filter(isIt));
    if (!more || !valueAt(page, more) || (matching.length > 0 && isExact(way))) return found(matching);
    const last = scalarAt(items.at(-1), ['id']);
    if (!cursor || last === undefined) break;
    url = `${first}${first.includes('?') ? '&' : '?'}${encodeURIComponent(cursor)}=${encodeURIComponent(last)}`;
  }
  throw new BadAnswer('the list is longer than can be read');
}
