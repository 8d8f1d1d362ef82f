import type { Config } from '../../deployment/config/config.ts';
import { tenantName } from '../../deployment/config/schema.ts';
import { forTenant, tenantFile } from '../../deployment/config/tenant.ts';
import type { Deployment } from '../../deployment/deployment.ts';
import { type PolicySource, policySource } from '../../deployment/policy.ts';
import { Tenant } from '../../deployment/tenant.ts';
import { Engine } from '../../engine/engine.ts';
import type { Read } from '../../ledger/books.ts';
import type { Table, Tables } from '../../ledger/rows.ts';
import { boundedCache, getOrInsert } from '../../util/cache.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { FollowedFile, readContent } from '../../util/files.ts';
import { warn } from '../../util/text.ts';
import { HOUR_MS } from '../../util/time.ts';

type Entry = Engine | 'missing' | 'broken';

/** The tenants that one server serves. One is opened when a verified credential first names it, and follows its file. */
export class Tenants {
  /** Is given each engine as it is made. */
  onOpen: (engine: Engine) => void = () => {};
  readonly shared: Config;
  readonly deployment: Deployment;
  readonly #entries = new Map<string, { current(): Entry | Promise<Entry> }>();
  readonly #policies = new Map<string | object, PolicySource>();
  readonly #configs = boundedCache<Config>(10_000);
  readonly #open = new Set<Engine>();

  constructor(shared: Config, deployment: Deployment) {
    this.shared = shared;
    this.deployment = deployment;
  }

  /** Whether a call is under way in any of them. */
  get isBusy(): boolean {
    return [...this.#open].some(({ calls }) => calls.count > 0);
  }

  /** When the first policy bundle that serves any of them expires. */
  get soonestExpiryMs(): number {
    const serving = [...this.#open].filter(({ calls }) => !calls.isClosing);
    return serving.reduce(
      (soonest, { policies }) => Math.min(soonest, policies.releases?.soonestExpiryMs() ?? soonest),
      Infinity,
    );
  }

  /** A row of a tenant that an unverified credential names. Reading it opens nothing. */
  async peek<T extends Table>(tenant: string, read: Read & { table: T }): Promise<Tables[T] | undefined> {
    if (!tenantName.safeParse(tenant).success) return undefined;
    const [row] = await this.deployment.journal.read(tenant, [read]);
    return row && JSON.parse(row[1].body);
  }

  /** For a name that nobody has vouched for: it opens nothing, and a tenant that cannot be used is not there. */
  async configOf(name: string): Promise<Config | undefined> {
    try {
      const file = tenantFile(this.shared, name);
      const content = file && readContent(file);
      const read = () => forTenant(this.shared, name, content);
      return typeof content === 'string' ? getOrInsert(this.#configs, `${name} ${content}`, read) : read();
    } catch (error) {
      if (error instanceof ProcuraError) return undefined;
      throw error;
    }
  }

  /** Undefined if there is no such tenant. A changed file gives a new engine; calls under way finish on the old. */
  async engineOf(tenant: string): Promise<Engine | undefined> {
    const entry = await (this.#entries.get(tenant) ?? this.#follow(tenant))?.current();
    if (entry === 'broken') throw refusal('SERVICE_UNAVAILABLE', `the file of the tenant ${tenant} cannot be used`);
    return entry === 'missing' ? undefined : entry;
  }

  #follow(tenant: string) {
    if (!tenantName.safeParse(tenant).success) return undefined;
    const file = tenantFile(this.shared, tenant);
    const first = file === undefined ? undefined : readContent(file);
    if (typeof first === 'object' && first.isMissing && tenant !== this.shared.tenant) return undefined;
    let last: Entry = 'missing';
    const interpret = (content: typeof first): Entry => {
      if (last instanceof Engine) void this.#close(last, HOUR_MS);
      try {
        last = this.#start(forTenant(this.shared, tenant, content));
      } catch (error) {
        if (!(error instanceof ProcuraError)) throw error;
        warn(`calls of the tenant ${tenant} are refused: ${error.message}`);
        last = typeof content === 'object' && content.isMissing ? 'missing' : 'broken';
      }
      return last;
    };
    const fixed = file === undefined ? interpret(undefined) : undefined;
    const entry = fixed ? { current: () => fixed } : new FollowedFile(file as string, interpret);
    this.#entries.set(tenant, entry);
    return entry;
  }

  #start(config: Config): Engine {
    const { bundleKeys, policy, folder } = config;
    // Tenants with the same policy file follow it together.
    const source = bundleKeys ? undefined : getOrInsert(this.#policies, policy, () => policySource(policy, folder));
    const engine = new Engine(new Tenant(config, this.deployment), {}, source);
    engine.background.startNotices();
    this.#open.add(engine);
    this.onOpen(engine);
    // Upkeep starts once the process is registered. If the store is down now, the first call registers it.
    engine.background.register().catch(() => {});
    return engine;
  }

  async #close(engine: Engine, graceMs: number): Promise<void> {
    await engine.drain(graceMs);
    this.#open.delete(engine);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open].map((engine) => this.#close(engine, 0)));
  }
}
