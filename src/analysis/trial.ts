/** Tries a call under any policy. It is `explain`, so it runs no tool, reserves nothing and asks for no approval. */
import { randomUUID } from 'node:crypto';
import { actorsOf } from '../core/grants/chain.ts';
import { couldCover } from '../core/grants/covers.ts';
import type { Loaded } from '../core/policy/compile.ts';
import type { ToolRequest } from '../core/request/request.ts';
import type { Tool } from '../core/request/tool.ts';
import type { Call } from '../engine/call.ts';
import type { Engine } from '../engine/engine.ts';
import { explain } from '../engine/explain.ts';
import { Worksites } from '../engine/worksites.ts';
import { byId } from '../ledger/books.ts';
import { everHeldKey } from '../ledger/holders.ts';
import type { Facts } from '../resolve/facts.ts';
import { refusal } from '../util/errors.ts';
import type { JsonObject } from '../util/json.ts';

const MAX_GRANTS_TRIED = 50;

/** The only parts of an engine that a trial replaces. */
interface Supposed {
  readonly policies: Pick<Engine['policies'], 'source' | 'whileInForce' | 'stored'>;
  readonly worksites: Worksites;
  readonly facts: Pick<Engine['facts'], 'lookUp'>;
}

/** One set stands for every item. A fact that a set lacks is one that its system of record does not know. */
export function givenFacts({ tool, items }: ToolRequest, given: readonly JsonObject[]): Facts {
  if (given.length !== 1 && given.length !== items.length)
    throw refusal('ARGUMENTS_INVALID', `there are ${given.length} sets of facts, and the call needs ${items.length}`);
  const values = items.map((_, at) => given[at] ?? (given[0] as JsonObject));
  const notFound = Object.keys(tool.facts ?? {}).filter((name) => values.some((each) => !Object.hasOwn(each, name)));
  return { values, notFound, missing: [], cached: false };
}

export class Trial {
  readonly #engine: Engine;
  readonly #call: Call;
  readonly #given: readonly JsonObject[] | undefined;
  readonly #isConfined: boolean;
  /** Looked up once, so that each policy judges the same. */
  lookedUp: Facts | undefined;

  constructor(engine: Engine, call: Call, facts: readonly JsonObject[] | undefined, isConfined: boolean) {
    this.#engine = engine;
    this.#call = call;
    this.#given = facts;
    this.#isConfined = isConfined;
  }

  async under(policy: Loaded) {
    const [engine, { tool, options }] = [this.#engine, this.#call];
    const source = { current: () => policy };
    const worksites = new Worksites(engine.config, source);
    const supposed: Supposed = {
      policies: { source, whileInForce: (_, step) => step, stored() {} },
      worksites,
      facts: { lookUp: (request) => this.#factsOf(request) },
    };
    const actors = actorsOf((await engine.tenant.authority(options.grant)).chain);
    const hides = tool && this.#isConfined ? worksites.hiddenFrom(tool, actors) : undefined;
    // In a new session, only the approvals that outlast a run stand.
    const agent = engine.config.hasCodingAgent ? { run: randomUUID(), actors, hides } : undefined;
    return explain(Object.assign(Object.create(engine), supposed), { ...this.#call, agent });
  }

  async #factsOf(request: ToolRequest): Promise<Facts> {
    if (this.#given) return givenFacts(request, this.#given);
    this.lookedUp ??= await this.#engine.facts.lookUp(request, true);
    return this.lookedUp;
  }
}

/** A grant by its id. For an agent, its newest that is in force and could cover the tool, or else its newest. */
export async function grantOf({ tenant, authorities }: Engine, name: string, tool: Tool | undefined): Promise<string> {
  if (await tenant.row('grants', name)) return name;
  const held = await tenant.rows({ table: 'holdings', by: 'lookup', key: everHeldKey(name) });
  const books = await tenant.snapshot(held.map(({ path }) => byId('grants', path.at(-1) as string)));
  const grants = books.filter('grants', () => true).sort((a, b) => b.issuedAtSeq - a.issuedAtSeq);
  for (const { id } of grants.slice(0, MAX_GRANTS_TRIED)) {
    const chain = await authorities.inForce(id);
    if (chain && tool && couldCover(chain, tool)) return id;
  }
  if (grants[0]) return grants[0].id;
  throw refusal('GRANT_NOT_FOUND', `there is no grant ${name}, and no agent of that name has held one`);
}
