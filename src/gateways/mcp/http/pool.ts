import type { Config, Service } from '../../../deployment/config/config.ts';
import type { Engine } from '../../../engine/engine.ts';
import { SECOND_MS } from '../../../util/time.ts';
import { hasServer } from '../upstream/connect.ts';
import type { Instance } from './instance.ts';

/** What one party may have of a number of places, so that some are always left for the others. */
const shareOf = (places: number): number => Math.max(1, places - Math.ceil(places / 4));

const tenantOf = ({ engine }: Instance): string => engine.config.tenant;

/** The servers that one process keeps, each under a key that names all who may use it. */
export class InstancePool {
  readonly #config: Config;
  readonly #byKey = new Map<string, Instance>();
  /** Every instance, until its server has stopped. */
  readonly #all = new Set<Instance>();
  /** Instances that take no more requests, with the time at which even a call is no reason to keep them. */
  readonly #retired = new Map<Instance, number>();
  readonly #closing = new Map<Instance, Promise<void>>();
  readonly #sweeper: NodeJS.Timeout;
  #isClosed = false;

  constructor(config: Config) {
    this.#config = config;
    this.#sweeper = setInterval(() => this.#sweep(), Math.min(config.serve.idle, SECOND_MS)).unref();
  }

  /** An instance whose tenant has a new configuration is not found, except to finish its calls. */
  find(key: string, toFinish = false): Instance | undefined {
    const instance = this.#byKey.get(key);
    return instance?.engine.calls.isClosing && !toFinish ? undefined : instance;
  }

  /**
   * Hands `use` the instance under a key, which `make` makes once there is a place for it. No await comes
   * between the two, so an instance cannot be evicted before its first request. False if there is no place.
   */
  async take(key: string, engine: Engine, service: Service, make: () => Instance, use: (instance: Instance) => void) {
    while (!this.#isClosed && !engine.calls.isClosing) {
      const found = this.find(key);
      const rivals = found ? undefined : this.#rivals(engine.config, service);
      if (!rivals) {
        const instance = found ?? make();
        this.#all.add(instance);
        this.#byKey.set(key, instance);
        use(instance);
        return true;
      }
      const leaving = rivals.find((instance) => this.#closing.has(instance)) ?? rivals[0];
      if (!leaving) break;
      await this.#close(leaving);
    }
    return false;
  }

  /** Whether a new instance would take no other's place. */
  hasRoom({ config }: Engine, service: Service): boolean {
    return this.#rivals(config, service) === undefined;
  }

  /** Takes an instance out of use. Its server stops when its calls have ended, or after `graceMs`. */
  retire(instance: Instance, graceMs: number): void {
    this.#forget(instance);
    instance.endStreams();
    if (instance.gateway.isWorking) this.#retired.set(instance, performance.now() + graceMs);
    else void this.#close(instance);
  }

  endStreams(): void {
    for (const instance of this.#all) instance.endStreams();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#sweeper);
    await Promise.all([...this.#all].map((instance) => this.#close(instance)));
  }

  /** If there is no place for a new instance, those that may give theirs up, in the order in which they should. */
  #rivals({ tenant, services }: Config, { name }: Service): Instance[] | undefined {
    const { tenants, serve } = this.#config;
    const all = [...this.#all];
    const counts = new Map<string, number>();
    for (const instance of all) counts.set(tenantOf(instance), (counts.get(tenantOf(instance)) ?? 0) + 1);
    const own = all.filter((instance) => tenantOf(instance) === tenant);
    const isSame = (instance: Instance) => instance.service.name === name;
    const forTenant = (places: number) => (tenants === undefined ? places : shareOf(places));
    const hasNeighbours = [...services.values()].filter(hasServer).length > 1;
    const forService = (places: number) => (hasNeighbours ? shareOf(places) : places);
    const isFull = (instances: Instance[], places: number) => (instances.length >= places ? instances : undefined);
    const group =
      isFull(own.filter(isSame), forService(forTenant(serve.max_servers))) ??
      isFull(own, forTenant(serve.max_servers)) ??
      isFull(all.filter(isSame), forService(serve.max_servers)) ??
      isFull(all, serve.max_servers) ??
      // A tenant's share is of what the others have left, so that two busy ones do not shut out a third.
      (own.length >= forTenant(serve.max_servers - all.length + own.length) ? all : undefined);
    // No tenant loses a place to one that has more. Among equals, the one that asks gives way.
    const rank = (instance: Instance) =>
      (counts.get(tenantOf(instance)) ?? 0) + (tenantOf(instance) === tenant ? 1 : 0);
    return group
      ?.filter(
        (instance) => this.#closing.has(instance) || (!instance.gateway.isWorking && rank(instance) >= own.length),
      )
      .sort((a, b) => rank(b) - rank(a) || Number(a.isListening) - Number(b.isListening) || a.usedAtMs - b.usedAtMs);
  }

  #sweep(): void {
    const nowMs = performance.now();
    for (const instance of this.#all) {
      if (instance.engine.calls.isClosing) instance.endStreams();
      if (instance.gateway.isWorking) instance.usedAtMs = nowMs;
      const isUnwanted = instance.engine.calls.isClosing || this.#retired.has(instance);
      const isIdle = !instance.isListening && nowMs - instance.usedAtMs >= this.#config.serve.idle;
      const isOver = instance.gateway.isWorking
        ? nowMs >= (this.#retired.get(instance) ?? Infinity)
        : isUnwanted || isIdle;
      if (isOver) void this.#close(instance);
    }
  }

  #forget(instance: Instance): void {
    for (const [key, each] of this.#byKey) if (each === instance) this.#byKey.delete(key);
  }

  #close(instance: Instance): Promise<void> {
    this.#forget(instance);
    const closing =
      this.#closing.get(instance) ??
      instance.close().finally(() => {
        for (const collection of [this.#all, this.#retired, this.#closing]) collection.delete(instance);
      });
    this.#closing.set(instance, closing);
    return closing;
  }
}
