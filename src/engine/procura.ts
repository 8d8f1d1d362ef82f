import type { JsonWebKey } from 'node:crypto';
import { findTool, loadShared } from '../deployment/config/config.ts';
import { findTenant } from '../deployment/register.ts';
import { openTenant } from '../deployment/tenant.ts';
import { Approvals } from './admin/approvals.ts';
import { Blocks } from './admin/blocks.ts';
import { Evidence } from './admin/evidence.ts';
import { Grants } from './admin/grants.ts';
import { Holds } from './admin/holds.ts';
import { Payments } from './admin/payments.ts';
import type { Call, CallOptions, Dispatch } from './call.ts';
import { Engine, type Host } from './engine.ts';
import { type Asked, ask } from './entries/questions.ts';
import { type Explanation, explain } from './explain.ts';
import { type Inspection, type InspectOptions, inspect } from './inspection/inspect.ts';
import type { StateProvider } from './inspection/state.ts';
import type { Outcome } from './outcome.ts';
import { type OwnGrant, ownGrant } from './own-grant.ts';
import { enforce } from './pipeline.ts';
import { sendBy } from './send.ts';

const CLOSING_GRACE_MS = 2000;

export interface OpenOptions extends Host {
  /** In place of the configuration's. */
  tenant?: string | undefined;
  /** What the agent's host holds, for inspections at I4 and above. */
  state?: Readonly<Record<string, StateProvider>> | undefined;
}

/** One tenant's grants, approvals, holds and evidence, and the guard in front of its tools. */
export class Procura {
  readonly grants: Grants;
  readonly principals: Blocks;
  readonly actors: Blocks;
  readonly approvals: Approvals;
  readonly holds: Holds;
  readonly payments: Payments;
  readonly evidence: Evidence;
  readonly #engine: Engine;
  readonly #state: OpenOptions['state'];
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(engine: Engine, state: OpenOptions['state']) {
    const { tenant } = engine;
    this.#engine = engine;
    this.#state = { ...state };
    this.grants = new Grants(tenant);
    this.principals = new Blocks(tenant, 'principal');
    this.actors = new Blocks(tenant, 'actor');
    this.approvals = new Approvals(tenant);
    this.holds = new Holds(tenant, engine.lookups);
    this.payments = new Payments(tenant);
    this.evidence = new Evidence(tenant);
  }

  /**
   * Puts `handler` behind the declared tool `service/tool`. The handler gets the checked arguments, frozen.
   * The function that this returns never rejects: a refusal or a failure is an outcome.
   */
  // biome-ignore lint/suspicious/noExplicitAny: a handler without a type takes any arguments
  guard<Args = any, Value = unknown>(
    tool: string,
    handler: (args: Args, dispatch: Dispatch) => Value,
  ): (args: Args, options: CallOptions) => Promise<Outcome<Awaited<Value>>> {
    const send = sendBy(handler);
    return (args, options) => enforce(this.#engine, this.#call(tool, args, options), send);
  }

  /** What the agent of a grant may learn and do about it. Unlike `grants` and `approvals`, this is safe to give a model. */
  own({ grant, actor }: Pick<CallOptions, 'grant' | 'actor'>): OwnGrant {
    return ownGrant(this.#engine, { grant, actor });
  }

  /** What would happen to a call now, step by step. It reserves nothing. */
  explain(tool: string, args: unknown, options: CallOptions): Promise<Explanation> {
    return explain(this.#engine, this.#call(tool, args, options));
  }

  /** @internal */
  ask(tool: string, args: unknown, options: CallOptions): Promise<Asked> {
    return ask(this.#engine, this.#call(tool, args, options));
  }

  /** Answers a service that asks to see into the agent of a grant: a signed disclosure of exactly that level, or a refusal. */
  inspect(grant: string, options: InspectOptions): Promise<Inspection> {
    return inspect(this.#engine.tenant, grant, { ...options }, { providers: this.#state });
  }

  /** The JWK Set that verifies disclosures and receipts. */
  async publicKeys(): Promise<{ keys: JsonWebKey[] }> {
    return { keys: await this.#engine.tenant.signers.evidence.jwks() };
  }

  #call(action: string, args: unknown, options: CallOptions): Call {
    return { action, tool: findTool(this.#engine.config, action), args, options: { ...options } };
  }

  /** Takes no more calls. After two seconds, one that has not left never does, and one that has ends with an unknown outcome. */
  close(): Promise<void> {
    this.#closing ??= this.#engine.drain(CLOSING_GRACE_MS).then(() => this.#engine.tenant.store.close());
    return this.#closing;
  }
}

/** Opens Procura with a configuration file, or the same configuration as an object. State is created on first use. */
export async function open(
  configuration: string | object = process.env.PROCURA_CONFIG || 'procura.yaml',
  { tenant: name, state, ...host }: OpenOptions = {},
): Promise<Procura> {
  const tenant = await openTenant(await findTenant(loadShared(configuration), name));
  try {
    const engine = new Engine(tenant, host);
    engine.background.startNotices();
    return new Procura(engine, state);
  } catch (error) {
    await tenant.store.close();
    throw error;
  }
}
