import type { FactContext, FactDeclaration, FactFunction } from '../core/request/declaration.ts';
import { freeze } from '../core/request/freeze.ts';
import type { ToolRequest } from '../core/request/request.ts';
import { accountHeadersIn } from '../core/request/route.ts';
import { isOwnUrl } from '../core/request/source.ts';
import { fillUrl } from '../core/request/template.ts';
import type { Tool } from '../core/request/tool.ts';
import { boundedCache } from '../util/cache.ts';
import { LATE, within } from '../util/deadline.ts';
import { expand } from '../util/env.ts';
import { inItem, type Reason } from '../util/errors.ts';
import { digest, isObject, type Json, type JsonObject, valueAt } from '../util/json.ts';
import { type Answered, BadAnswer, jsonOf, NotFound, whyNoAnswer } from '../util/response.ts';
import { MAX_TIMER_MS, SECOND_MS } from '../util/time.ts';

const DEFAULT_TIMEOUT_MS = 5 * SECOND_MS;
const MAX_PARALLEL = 8;
const SIZE = { requestBytes: 1024 * 1024, nesting: 64 };

export interface Facts {
  /** For each item of the request, its facts by name. */
  readonly values: readonly JsonObject[];
  /** Some came from the cache, which is not good enough for an approval. */
  readonly cached: boolean;
  /** The names of those whose system of record knows nothing of an item. That item's values lack them. */
  readonly notFound: readonly string[];
  /** Why they could not all be had. */
  readonly missing: readonly Reason[];
}

/** A GET for a fact or a lookup. */
export interface Question {
  readonly url: string;
  /** The URL is a path below the `api` of the tool's service. */
  readonly isOwn: boolean;
  readonly headers: Readonly<Record<string, string>> | undefined;
  /** Those of the call, which may pick an account. */
  readonly args: JsonObject;
  readonly signal: AbortSignal;
}

type UrlFact = Extract<FactDeclaration, { url: unknown }>;

interface Reader {
  get(tool: Tool, question: Question): Promise<Answered>;
}

/** Step 4: asks the systems of record of one tenant. */
export class FactFinder {
  readonly #tenant: string;
  readonly #reader: Reader;
  readonly #functions: Readonly<Record<string, FactFunction>>;
  // Ages are wall-clock times, because a monotonic clock stands still while a laptop sleeps.
  readonly #cache = boundedCache<{ value: Json; atMs: number }>(10_000);

  constructor(tenant: string, reader: Reader, functions: Readonly<Record<string, FactFunction>> = {}) {
    this.#tenant = tenant;
    this.#reader = reader;
    this.#functions = functions;
  }

  /** Each lookup has its own deadline, and the first failure ends the rest. */
  async lookUp({ tool, items, args: whole }: ToolRequest, mustBeFresh: boolean): Promise<Facts> {
    const values = items.map((): Record<string, Json> => ({}));
    const waiting = new Map<string, { name: string; fact: FactDeclaration; args: JsonObject; into: typeof values }>();
    let cached = false;
    const accounts = tool.route ? JSON.stringify(accountHeadersIn(whole)) : '';
    for (const [name, fact] of Object.entries(tool.facts)) {
      items.forEach(({ args }, index) => {
        const target = values[index] as Record<string, Json>;
        const subject = 'url' in fact ? fillUrl(fact.url, args, String) : fact.max_age ? digest(args) : index;
        const key = `${tool.action}\n${name}\n${subject}\n${accounts}`;
        const known = fact.max_age && !mustBeFresh ? this.#cache.get(key) : undefined;
        if (known && Math.abs(Date.now() - known.atMs) < (fact.max_age ?? 0)) {
          target[name] = known.value;
          cached = true;
        } else if (waiting.has(key)) waiting.get(key)?.into.push(target);
        else waiting.set(key, { name, fact, args, into: [target] });
      });
    }
    // Every call with facts comes this way, and p-limit would add a quarter to a batch's lookups.
    const queue = [...waiting];
    const missing: Reason[] = [];
    const notFound = new Set<string>();
    const work = async () => {
      for (let next = queue.pop(); next; next = queue.pop()) {
        const [key, { name, fact, args, into }] = next;
        const atMs = Date.now();
        try {
          const value = pick(await this.#ask(fact, args, tool, whole), fact.fields);
          for (const target of into) target[name] = value;
          if (fact.max_age) this.#cache.set(key, { value, atMs });
        } catch (error) {
          if (error instanceof NotFound) {
            notFound.add(name);
            continue;
          }
          queue.length = 0;
          const item = items.length > 1 ? values.indexOf(into[0] as Record<string, Json>) + 1 : undefined;
          missing[0] ??= {
            code: 'FACTS_UNAVAILABLE',
            detail: inItem(item, `the fact "${name}" could not be looked up: ${whyNoAnswer(error)}`),
          };
        }
      }
    };
    await (queue.length === 1 ? work() : Promise.all(queue.slice(0, MAX_PARALLEL).map(work)));
    return { values: missing.length > 0 ? [] : values, cached, notFound: [...notFound].sort(), missing };
  }

  async #ask(fact: FactDeclaration, args: JsonObject, tool: Tool, whole: JsonObject): Promise<Json> {
    const timeoutMs = Math.min(fact.timeout ?? DEFAULT_TIMEOUT_MS, MAX_TIMER_MS);
    let controller: AbortController | undefined;
    const context: FactContext = {
      tool: tool.action,
      tenant: this.#tenant,
      get signal() {
        controller ??= new AbortController();
        return controller.signal;
      },
    };
    const answer =
      'url' in fact
        ? this.#fetch(tool, fact, { url: fillUrl(fact.url, args, expand), args: whole, signal: context.signal })
        : this.#call(fact.function, args, context);
    if (typeof (answer as Partial<PromiseLike<unknown>> | undefined)?.then !== 'function') return freeze(answer, SIZE);
    const value = await within(timeoutMs, answer);
    if (value !== LATE) return freeze(value, SIZE);
    controller?.abort();
    throw new BadAnswer(`no answer came within ${timeoutMs} ms`);
  }

  async #fetch(tool: Tool, fact: UrlFact, asked: Pick<Question, 'url' | 'args' | 'signal'>): Promise<Json> {
    const response = await this.#reader.get(tool, { ...asked, isOwn: isOwnUrl(fact.url), headers: fact.headers });
    const answer = await jsonOf(response, SIZE.requestBytes / 1024);
    return fact.as ? renamed(answer, fact.as) : answer;
  }

  #call(named: string | FactFunction, args: JsonObject, context: FactContext): unknown {
    if (typeof named === 'function') return named(args, context);
    if (!Object.hasOwn(this.#functions, named)) throw new BadAnswer(`the host registered no function "${named}"`);
    return this.#functions[named]?.(args, context);
  }
}

/** Gives values of an answer other names, so that two sources can give one fact. What is not there is null. */
const renamed = (answer: Json, names: Readonly<Record<string, readonly string[]>>): Json =>
  Object.fromEntries(Object.entries(names).map(([name, path]) => [name, valueAt(answer, path) ?? null]));

/** Keeps only the named fields, so that no other reaches a rule, an approver or the evidence. */
function pick(value: Json, fields: readonly (readonly string[])[] | undefined): Json {
  if (!fields || fields.some((path) => path.length === 0)) return value;
  if (!isObject(value)) throw new BadAnswer('the answer is not an object');
  const kept = [...new Set(fields.map(([key]) => key as string))].flatMap((key) => {
    const member = valueAt(value, [key]);
    const inner = fields.filter(([first]) => first === key).map((path) => path.slice(1));
    if (member === undefined) return [];
    return [[key, member === null ? null : pick(member, inner)]];
  });
  return Object.fromEntries(kept);
}
