/** Which tenant each name stands for now, and what those that live in the store have brought. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { byId, type Read } from '../ledger/books.ts';
import { REVISION, settingsId } from '../ledger/identity/tenants.ts';
import { REGISTERED } from '../ledger/rows/lookups.ts';
import type { Registration } from '../ledger/rows/upkeep.ts';
import { DATABASE_FILE } from '../store/store.ts';
import { sharing } from '../util/cache.ts';
import { refusal } from '../util/errors.ts';
import { type Content, readContent } from '../util/files.ts';
import { digest } from '../util/json.ts';
import type { Brought } from './config/brought.ts';
import type { Config } from './config/config.ts';
import { generationOf, nameOf, PLATFORM, tenantId } from './config/platform.ts';
import { allTenants, forTenant, loadTenant, tenantFile, withoutServices } from './config/tenant.ts';
import { type Deployment, openDeployment } from './deployment.ts';

/** A server's view of the register is never older. Whoever changes it waits this long, and every replica then follows. */
export const FOLLOW_MS = 250;

export class Register {
  readonly #shared: Config;
  readonly #deployment: Deployment;
  /** As of the last reading. A name without an entry has never been stored or removed. */
  entries: ReadonlyMap<string, Registration> = new Map();
  revision = 0;
  #readAtMs = -Infinity;

  constructor(shared: Config, deployment: Deployment) {
    this.#shared = shared;
    this.#deployment = deployment;
  }

  async #rows<Row>(...reads: Read[]): Promise<Row[]> {
    return Array.from(await this.#deployment.journal.read(PLATFORM, reads), ([, { body }]) => JSON.parse(body));
  }

  readonly #read = sharing(async () => {
    const startedMs = performance.now();
    const [{ revision = 0 } = {}] = await this.#rows<Registration>(byId('marks', REVISION));
    if (revision !== this.revision) {
      const rows = await this.#rows<Registration>({ table: 'marks', by: 'lookup', key: REGISTERED });
      [this.entries, this.revision] = [new Map(rows.map((row) => [row.name, row])), revision];
    }
    this.#readAtMs = startedMs;
  });

  async read(maxAgeMs = 0): Promise<this> {
    if (performance.now() - this.#readAtMs >= maxAgeMs) await this.#read('');
    return this;
  }

  idOf(name: string): string {
    return tenantId(name, this.entries.get(name)?.generation);
  }

  /** The configuration's own tenant, those with a file, and those in the store. */
  names(): string[] {
    const stored = [...this.entries.values()].flatMap(({ name, isStored }) => (isStored ? name : []));
    return [...new Set([...allTenants(this.#shared), ...stored])].sort();
  }

  seal(id: string, brought: Brought): string {
    return this.#deployment.keys.encrypt(JSON.stringify(brought), placeOf(id));
  }

  async broughtBy(name: string): Promise<Brought> {
    const [row] = await this.#rows<{ sealed: string }>(byId('marks', settingsId(name)));
    try {
      return JSON.parse(this.#deployment.keys.decrypt(row?.sealed ?? '', placeOf(this.idOf(name))));
    } catch {
      throw refusal('CONFIGURATION_INVALID', `the settings of the tenant ${name} cannot be read with these keys`);
    }
  }

  /** `name` may be an id, such as `acme~1`, which also reaches what a removed tenant has left. */
  async configOf(given: string, content?: Content): Promise<Config> {
    const [shared, name] = [this.#shared, nameOf(given)];
    if (given === PLATFORM) return withoutServices(shared, PLATFORM);
    const entry = this.entries.get(name);
    const id = this.idOf(name);
    const asked = given === name ? id : tenantId(name, generationOf(given));
    if (generationOf(asked) >= (entry?.nextGeneration ?? 2))
      throw refusal('CONFIGURATION_INVALID', `there has been no tenant ${given}`);
    if (asked !== id) return withoutServices(shared, asked);
    if (entry?.isStored) {
      const { lendSecrets, withBrought } = await import('./config/brought.ts');
      const brought = await this.broughtBy(name);
      const scope = digest([this.#deployment.keys.fingerprint, id]).slice(-16);
      const config = withBrought(shared, id, brought, scope);
      lendSecrets(brought, scope);
      return { ...config, addedAtMs: entry.generation > 1 ? entry.sinceMs : 0 };
    }
    const file = tenantFile(shared, name);
    if (entry && !(file && existsSync(file))) {
      const left = `What it left is under --tenant ${name}~${Math.max(1, entry.generation - 1)}.`;
      throw refusal('CONFIGURATION_INVALID', `the tenant ${name} was removed.\n${left}`);
    }
    const config = forTenant(shared, name, content ?? (file && readContent(file)));
    return { ...config, tenant: id, addedAtMs: entry && entry.generation > 1 ? entry.sinceMs : 0 };
  }
}

const placeOf = (id: string): string => JSON.stringify(['tenant', id]);

/** Lends `work` the register, from a store that is opened for no more than that. */
async function withRegister<T>(shared: Config, work: (register: Register) => Promise<T> | T): Promise<T> {
  const deployment = await openDeployment(shared, { toEndAuthority: true, isQuiet: true });
  try {
    return await work(await new Register(shared, deployment).read());
  } finally {
    await deployment.store.close();
  }
}

/** The configuration of the tenant that a command or a program names, wherever that tenant lives. */
export async function findTenant(shared: Config, name = shared.tenant): Promise<Config> {
  if (name === PLATFORM) return withoutServices(shared, PLATFORM);
  const hasStore = shared.store !== undefined || existsSync(join(shared.state, DATABASE_FILE));
  if (name === shared.ownTenant || !hasStore) return loadTenant(shared, name);
  return withRegister(shared, (register) => register.configOf(name));
}
