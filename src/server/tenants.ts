import type { Config } from '../deployment/config/config.ts';
import { nameOf, PLATFORM } from '../deployment/config/platform.ts';
import { tenantName } from '../deployment/config/schema.ts';
import { claimedIssuers, tenantFile } from '../deployment/config/tenant.ts';
import type { Deployment } from '../deployment/deployment.ts';
import { type PolicySource, policySource } from '../deployment/policy.ts';
import { FOLLOW_MS, Register } from '../deployment/register.ts';
import { Tenant } from '../deployment/tenant.ts';
import { Engine } from '../engine/engine.ts';
import type { Read } from '../ledger/books.ts';
import type { Table, Tables } from '../ledger/rows/tables.ts';
import { StoreError } from '../store/store.ts';
import { getOrInsert } from '../util/cache.ts';
import { ProcuraError, refusal } from '../util/errors.ts';
import { type Content, FollowedFile, readContent } from '../util/files.ts';
import { warn } from '../util/text.ts';
import { HOUR_MS, SECOND_MS } from '../util/time.ts';

const RETRY_MS = 5 * SECOND_MS;

type Found = Config | 'missing' | 'broken';

/** A tenant as one revision of the register and one text of its file make it. */
interface Entry {
  readonly revision: number | undefined;
  readonly content: Content | undefined;
  readonly found: Promise<Found>;
  engine?: Engine;
}

const isMissing = (content: Content | undefined): boolean => typeof content === 'object' && content.isMissing;

const isId = (id: string): boolean => id === PLATFORM || tenantName.safeParse(nameOf(id)).success;

/**
 * The tenants that one server serves. One is opened when a verified credential first names it, and follows its file or
 * the register. Procura's own credentials hold a tenant's id, so none outlives it. Outsiders know only its name.
 */
export class Tenants {
  /** Is given each engine as it is made. */
  onOpen: (engine: Engine) => void = () => {};
  /** Is told of a tenant whose file has gone, before any request is. */
  onMissing: (name: string) => Promise<void> = async () => {};
  readonly shared: Config;
  readonly deployment: Deployment;
  readonly #register: Register;
  readonly #files = new Map<string, FollowedFile<Content>>();
  readonly #entries = new Map<string, Entry>();
  readonly #policies = new Map<string | object, PolicySource>();
  readonly #open = new Set<Engine>();
  #issuers = { byUrl: new Map<string, string[]>(), revision: 0, untilMs: 0 };

  constructor(shared: Config, deployment: Deployment) {
    this.shared = shared;
    this.deployment = deployment;
    this.#register = new Register(shared, deployment);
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

  register(): Promise<Register> {
    return this.#register.read(FOLLOW_MS);
  }

  /** The id that a name stands for now. */
  async idOf(name: string): Promise<string> {
    return name === this.shared.ownTenant ? name : (await this.register()).idOf(name);
  }

  /** A row of a tenant whose id an unverified credential names. Reading it opens nothing. */
  async peek<T extends Table>(id: string, read: Read & { table: T }): Promise<Tables[T] | undefined> {
    const [row] = isId(id) ? await this.deployment.journal.read(id, [read]) : [];
    return row && JSON.parse(row[1].body);
  }

  /** The names of the tenants that bring each issuer. With thousands of files, they are read less often. */
  async byIssuer(): Promise<ReadonlyMap<string, readonly string[]>> {
    const { entries, revision } = await this.register();
    const startedMs = performance.now();
    if (revision !== this.#issuers.revision || startedMs >= this.#issuers.untilMs) {
      const byUrl = claimedIssuers(this.shared, entries.values());
      const restMs = Math.max(FOLLOW_MS, 20 * (performance.now() - startedMs));
      this.#issuers = { byUrl, revision, untilMs: startedMs + restMs };
    }
    return this.#issuers.byUrl;
  }

  /** For a name or id that nobody has vouched for: the tenant that has the name now, if it can be used. It opens nothing. */
  async configOf(given: string): Promise<Config | undefined> {
    const name = nameOf(given);
    if (!tenantName.safeParse(name).success) return undefined;
    const isKnown = this.shared.tenants || name === this.shared.tenant || (await this.register()).entries.has(name);
    // Any name is a tenant then, and strangers must not fill the memory with them.
    if (!isKnown) return this.#register.configOf(name);
    const found = await (await this.#entryOf(name))?.found;
    return typeof found === 'object' ? found : undefined;
  }

  /** The tenant that has this name now. */
  async named(name: string): Promise<Engine | undefined> {
    return tenantName.safeParse(name).success ? this.engineOf(await this.idOf(name)) : undefined;
  }

  /** Undefined if no tenant has this id now. A change gives a new engine; calls under way finish on the old. */
  async engineOf(id: string): Promise<Engine | undefined> {
    const name = nameOf(id);
    const entry = this.#entries.has(name) || isId(id) ? await this.#entryOf(name) : undefined;
    const config = await entry?.found;
    if (config === 'broken') throw refusal('SERVICE_UNAVAILABLE', `the settings of the tenant ${name} cannot be used`);
    if (!entry || typeof config !== 'object' || config.tenant !== id) return undefined;
    if (entry !== this.#entries.get(name)) return this.engineOf(id);
    entry.engine ??= this.#start(config);
    return entry.engine;
  }

  async #entryOf(name: string): Promise<Entry | undefined> {
    const isFixed = name === this.shared.ownTenant || name === PLATFORM;
    const isStored = name === PLATFORM || (!isFixed && (await this.register()).entries.get(name)?.isStored);
    const content = isStored ? undefined : await this.#contentOf(name);
    const last = this.#entries.get(name);
    if (!last && !isFixed && isMissing(content)) return undefined;
    const revision = isFixed ? undefined : this.#register.entries.get(name)?.revision;
    if (last && last.revision === revision && last.content === content) return last;
    if (last?.engine) void this.#close(last.engine, HOUR_MS);
    const entry = { revision, content, found: this.#load(name, content) };
    this.#entries.set(name, entry);
    const forget = () => this.#entries.get(name) === entry && this.#entries.delete(name);
    // Stored settings may be unreadable only until a rotated key has reached this replica.
    entry.found.then((found) => isStored && found === 'broken' && setTimeout(forget, RETRY_MS).unref(), forget);
    return entry;
  }

  #contentOf(name: string): Content | Promise<Content> | undefined {
    const followed = this.#files.get(name);
    if (followed) return followed.current();
    const file = tenantFile(this.shared, name);
    const first = file && readContent(file);
    if (file === undefined || (isMissing(first) && name !== this.shared.tenant)) return first;
    return getOrInsert(this.#files, name, () => new FollowedFile(file, (content) => content)).current();
  }

  async #load(name: string, content: Content | undefined): Promise<Found> {
    try {
      return await this.#register.configOf(name, content);
    } catch (error) {
      if (!(error instanceof ProcuraError) || error instanceof StoreError) throw error;
      warn(`calls of the tenant ${name} are refused: ${error.message}`);
      if (isMissing(content)) await this.onMissing(name);
      const isGone = content === undefined ? !this.#register.entries.get(name)?.isStored : isMissing(content);
      return isGone ? 'missing' : 'broken';
    }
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

  /** Brings the open tenants up to date with the register, so that one which gets no request stops its notices too. */
  async follow(): Promise<void> {
    const open = [...this.#entries].filter(([name, { engine }]) => engine && name !== this.shared.ownTenant);
    if (open.length === 0) return;
    const { entries } = await this.register();
    for (const [name, { revision }] of open) if (entries.get(name)?.revision !== revision) await this.named(name);
  }

  async #close(engine: Engine, graceMs: number): Promise<void> {
    await engine.drain(graceMs);
    this.#open.delete(engine);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open].map((engine) => this.#close(engine, 0)));
  }
}
