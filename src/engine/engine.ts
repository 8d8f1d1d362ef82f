import type { FactFunction } from '../core/request/declaration.ts';
import type { LookupFunction } from '../core/request/lookup.ts';
import { type Config, observing } from '../deployment/config/config.ts';
import type { PolicySource } from '../deployment/policy.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { FactFinder } from '../resolve/facts.ts';
import { boundedCache } from '../util/cache.ts';
import { warn } from '../util/text.ts';
import { Authorities } from './authorities.ts';
import { Background } from './background.ts';
import { CallsInFlight } from './in-flight.ts';
import { Policies } from './policies.ts';
import { Lookups } from './providers/lookups.ts';
import type { Obligations, ObligedCall } from './send.ts';
import type { Stopwatch, Watched } from './stopwatch.ts';
import { Worksites } from './worksites.ts';

/** What the host lends to the enforcement path. */
export interface Host {
  /** Functions that facts name with `function:`. */
  facts?: Readonly<Record<string, FactFunction>> | undefined;
  /** Functions that `outcome.lookup` names with `function:`. */
  lookups?: Readonly<Record<string, LookupFunction>> | undefined;
  /** Handlers for the obligations that rules name. Each runs before dispatch; if one throws, the call does not leave. */
  obligations?: Readonly<Record<string, (call: ObligedCall) => unknown>> | undefined;
}

/** What one tenant's calls share in one process. Each cache here is a guess, which step 6 checks. */
export class Engine {
  readonly tenant: Tenant;
  readonly config: Config;
  readonly authorities: Authorities;
  readonly policies: Policies;
  readonly worksites: Worksites;
  readonly facts: FactFinder;
  readonly lookups: Lookups;
  readonly obligations: Obligations;
  /** By context, the labels that it has seen. */
  readonly seen = boundedCache<readonly string[]>(10_000);
  readonly calls = new CallsInFlight();
  readonly background: Background;
  /** Learnt at step 6, from the first call with a business key. */
  hasErasedKeys = false;
  /** Turns a secret into what stands for it in a digest. */
  readonly conceal = (text: string): string => this.tenant.keys.conceal(this.config.tenant, text);
  startStopwatch: ((watched: Watched) => Stopwatch) | undefined;

  constructor(tenant: Tenant, host: Host = {}, policy?: PolicySource) {
    this.tenant = tenant;
    this.config = tenant.config;
    this.authorities = new Authorities(tenant);
    this.policies = new Policies(tenant, policy);
    this.worksites = new Worksites(this.config, this.policies.source);
    this.lookups = new Lookups(tenant, host.lookups);
    this.facts = new FactFinder(this.config.tenant, this.lookups.reader, host.facts);
    this.obligations = new Map(Object.entries(host.obligations ?? {}));
    this.background = new Background(tenant, this.lookups);
    if (this.config.observe) warn(observing(this.config));
  }

  /** Takes no more calls. Those under way get `graceMs` to finish; of the rest, those that have left end with an unknown outcome. */
  async drain(graceMs: number): Promise<void> {
    this.background.pause();
    await this.calls.drain(graceMs, this.config.limits.storeTimeoutMs);
    await this.lookups.close();
    await this.background.close();
    this.calls.close();
  }
}
