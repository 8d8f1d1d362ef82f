import type { Loaded } from '../core/policy/compile.ts';
import { acceptedPolicy, type PolicySource, policySource, tenantSource } from '../deployment/policy.ts';
import type { Tenant } from '../deployment/tenant.ts';
import type { Books, Operation } from '../ledger/books.ts';
import type { Stale } from '../ledger/reserve.ts';
import { ReleasedPolicies } from './releases/source.ts';

/** A tenant's policy, from a file or from signed bundles, and its copy in the store for whoever replays the evidence. */
export class Policies {
  readonly source: PolicySource;
  /** The same as `source`, where the deployment requires signed bundles. */
  readonly releases: ReleasedPolicies | undefined;
  #stored = new WeakSet<Loaded>();
  #epoch = 0;

  constructor(tenant: Tenant, source?: PolicySource) {
    const { bundleKeys, policy, folder, hasCodingAgent } = tenant.config;
    this.releases = bundleKeys && new ReleasedPolicies(tenant);
    this.source =
      this.releases ??
      tenantSource(
        source ?? (hasCodingAgent ? acceptedPolicy(tenant.config) : policySource(policy, folder)),
        tenant.config,
      );
  }

  /** Runs `step` only if, in its own transaction, the policy is still the one in force. */
  whileInForce<Result>(policy: Loaded, step: Operation<Result>): Operation<Result | Stale> {
    const storing: Operation<Result | Stale> = {
      reads: step.reads,
      apply: (books) => {
        if (this.#hasChanged(policy)) return { stale: 'policy' };
        this.store(books, policy);
        return step.apply(books);
      },
    };
    return this.releases ? this.releases.guard(policy, storing) : storing;
  }

  #hasChanged(policy: Loaded): boolean {
    return !this.releases && this.source.current() !== policy;
  }

  /** Puts a policy under its digest, in the same commit as a decision that names it. Call `stored` once that is durable. */
  store(books: Books, policy: Loaded): void {
    // A store that went back in time may have lost it.
    if (books.era.isHalted || books.era.epoch !== this.#epoch)
      [this.#stored, this.#epoch] = [new WeakSet(), books.era.epoch];
    if ('rulesFor' in policy && !this.#stored.has(policy))
      books.put('policies', { id: policy.digest, text: policy.text, atMs: books.nowMs });
  }

  stored(policy: Loaded): void {
    this.#stored.add(policy);
  }
}
