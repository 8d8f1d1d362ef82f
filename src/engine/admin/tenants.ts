import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { type Brought, refuseInternal, withBrought } from '../../deployment/config/brought.ts';
import type { Config } from '../../deployment/config/config.ts';
import { PLATFORM, tenantId } from '../../deployment/config/platform.ts';
import { tenantName } from '../../deployment/config/schema.ts';
import { claimedIssuers, tenantFile, withoutServices } from '../../deployment/config/tenant.ts';
import type { Deployment } from '../../deployment/deployment.ts';
import { FOLLOW_MS, Register } from '../../deployment/register.ts';
import { Tenant } from '../../deployment/tenant.ts';
import { type Registering, register } from '../../ledger/identity/tenants.ts';
import { conform, objectSource } from '../../util/document.ts';
import { expand } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import { Fence } from '../../util/fence.ts';
import { strict } from '../../util/fields.ts';
import { type JsonObject, stringify } from '../../util/json.ts';
import { Grants } from './grants.ts';
import { type ChangeOptions, changeOf } from './operator.ts';

const MAX_BYTES = 1024 * 1024;

/** Each key replaces the one that is there, whole. One that is null removes it. */
export const tenantChange = strict({
  settings: z.record(z.string(), z.unknown()).default({}),
  secrets: z
    .record(
      z.string().regex(/^[A-Za-z_]\w{0,63}$/, 'must be letters, digits and underscores'),
      z.string().max(16_384).nullable(),
    )
    .default({}),
});

export type TenantChange = z.input<typeof tenantChange>;

const merged = <Value>(old: Readonly<Record<string, Value>>, changes: Record<string, unknown>) =>
  Object.fromEntries(Object.entries({ ...old, ...changes }).filter(([, value]) => value !== null)) as typeof old;

/** Adds, changes and removes the tenants of a deployment. Each change is a record of the platform's, and of the tenant's. */
export class TenantAdmin {
  readonly #shared: Config;
  readonly #platform: Tenant;
  readonly #register: Register;

  constructor(shared: Config, deployment: Deployment) {
    this.#shared = shared;
    this.#platform = new Tenant(withoutServices(shared, PLATFORM), deployment);
    this.#register = new Register(shared, deployment);
  }

  async list() {
    return (await this.#register.read()).names().map((name) => this.#viewOf(name));
  }

  #viewOf(name: string) {
    const isStored = this.#register.entries.get(name)?.isStored;
    const source = name === this.#shared.ownTenant ? 'configuration' : isStored ? 'store' : 'file';
    return { name, id: this.#register.idOf(name), source };
  }

  /** Secrets are given by name alone. */
  async show(name: string) {
    if (!(await this.#register.read()).names().includes(name)) throw notFound(name);
    const view = this.#viewOf(name);
    const { settings = {}, secrets = {} } = view.source === 'store' ? await this.#register.broughtBy(name) : {};
    return { ...view, settings, secrets: Object.keys(secrets).sort() };
  }

  async add(name: string, change: TenantChange, options?: ChangeOptions) {
    await this.#commit(name, async () => {
      const entry = this.#register.entries.get(name);
      const isUsed = await this.#hasRecords(this.#register.idOf(name));
      // Without tenants' files, any name that has been used is a tenant.
      if (entry?.isStored || this.#isOperators(name) || (isUsed && !entry && !this.#shared.tenants))
        throw refusal('TENANT_EXISTS', `there is a tenant ${name} already`);
      // Its file went while nothing was looking. What it left is not the newcomer's.
      const generation = isUsed ? (entry?.nextGeneration ?? 2) : (entry?.generation ?? 1);
      return this.#storing(name, generation, { settings: {}, secrets: {} }, change, 'tenant.added', options);
    });
    return this.show(name);
  }

  /** `own` is the id of the tenant whose operator asks, unless the platform does. */
  async change(name: string, change: TenantChange, options: ChangeOptions & { own?: string | undefined } = {}) {
    await this.#commit(name, async () => {
      const entry = this.#register.entries.get(name);
      if (!entry?.isStored) throw this.#isOperators(name) ? inFile(name, 'Change it there.') : notFound(name);
      if (options.own && options.own !== this.#register.idOf(name)) throw notFound(name);
      const before = await this.#register.broughtBy(name);
      const next = this.#storing(name, entry.generation, before, change, 'tenant.changed', options);
      const issuers = next.issuers.filter((url) => !entry.issuers.includes(url));
      if (options.own) this.#requirePermitted(change, issuers);
      return next;
    });
    return this.show(name);
  }

  /** Whoever could name another tenant's issuer could make its tokens ambiguous, and so have them refused. */
  #requirePermitted({ settings = {}, secrets = {} }: TenantChange, newIssuers: readonly string[]): void {
    const { platform, issuers } = this.#shared;
    const parts = [...Object.keys(settings), ...(Object.keys(secrets).length > 0 ? ['secrets'] : [])];
    const kept = parts.find((part) => platform.tenants_bring?.includes(part) === false);
    if (kept) throw refusal('ACTION_NOT_ALLOWED', `only the platform can change a tenant's ${kept}`);
    if (newIssuers.length === 0) return;
    const taken = [
      ...issuers.map(({ url }) => expand(url)),
      ...claimedIssuers(this.#shared, this.#register.entries.values()).keys(),
    ];
    const shared = newIssuers.find((url) => taken.includes(url));
    if (shared) throw refusal('ACTION_NOT_ALLOWED', `${shared} is in use here, so only the platform can add it`);
  }

  #storing(
    name: string,
    generation: number,
    before: Brought,
    change: TenantChange,
    type: Registering['evidence']['type'],
    options: ChangeOptions | undefined,
  ): Registering {
    const { settings, secrets } = conform(objectSource(change, 'the tenant'), tenantChange, 'ARGUMENTS_INVALID');
    const text = stringify({ settings: merged(before.settings, settings), secrets: merged(before.secrets, secrets) });
    if (Buffer.byteLength(text) > MAX_BYTES)
      throw refusal('REQUEST_TOO_LARGE', "a tenant's settings and secrets may have 1 MiB together");
    const [id, brought]: [string, Brought] = [tenantId(name, generation), JSON.parse(text)];
    const { tenantIssuers } = withBrought(this.#shared, id, brought, 'unlent');
    refuseInternal(settings as JsonObject, new Fence(this.#shared.platform.tenants_reach));
    const changed = { settings: Object.keys(settings), secrets: Object.keys(secrets) };
    const digest = this.#platform.keys.conceal(id, text);
    const evidence = { type, ...changeOf(options), of: id, ...changed, digest };
    const issuers = tenantIssuers.map(({ url }) => url);
    return { name, generation, issuers, sealed: this.#register.seal(id, brought), evidence };
  }

  /** Ends the tenant for good, and revokes its grants for the sake of programs that have it open. Its evidence stays. */
  async remove(name: string, options?: ChangeOptions): Promise<{ name: string; id: string }> {
    if (!(await this.#register.read()).entries.get(name)?.isStored && this.#isOperators(name))
      throw inFile(name, 'Remove it there.');
    const id = await this.#vacate(name, options, async (id) => {
      const tenant = this.#platform.sibling(id);
      for (const { id, path, state } of (await tenant.grants()).values())
        if (path.length === 1 && state !== 'revoked' && state !== 'superseded')
          await new Grants(tenant).revoke(id, { ...options, reason: 'its tenant was removed' });
    });
    return { name, id };
  }

  /** Notes that a tenant's file has gone. That may be an accident, so nothing is revoked, and `restore` undoes it. */
  async noteMissing(name: string): Promise<void> {
    await this.#vacate(name, { by: 'procura', reason: 'its file has gone' }, async () => {
      if (this.#isOperators(name) || this.#register.entries.get(name)?.isStored) throw inFile(name, 'It is back.');
    });
  }

  #vacate(name: string, options: ChangeOptions | undefined, first: (id: string) => Promise<void>): Promise<string> {
    return this.#commit(name, async () => {
      const [entry, id] = [this.#register.entries.get(name), this.#register.idOf(name)];
      if (!entry?.isStored && !(await this.#hasRecords(id))) throw notFound(name);
      await first(id);
      const evidence = { type: 'tenant.removed', ...changeOf(options), of: id } as const;
      return { name, generation: entry?.nextGeneration ?? 2, issuers: [], sealed: undefined, evidence };
    });
  }

  /** Makes a name that has a file stand again for an earlier tenant of that name. */
  async restore(name: string, generation: number, options?: ChangeOptions) {
    const id = tenantId(name, generation);
    await this.#commit(name, async () => {
      const entry = this.#register.entries.get(name);
      if (!entry || !(await this.#hasRecords(id))) throw notFound(`${name}~${generation} that was removed`);
      if (entry.isStored || !this.#isOperators(name))
        throw refusal('CONFIGURATION_INVALID', `only a tenant with a file is restored. Put back that of ${name}.`);
      const evidence = { type: 'tenant.restored', ...changeOf(options), of: id } as const;
      return { name, generation, issuers: [], sealed: undefined, evidence };
    });
    return this.show(name);
  }

  /** Resolves to the id of the tenant that it was about, once every replica follows. */
  async #commit(name: string, prepare: () => Promise<Registering>): Promise<string> {
    conform(objectSource(name, "the tenant's name"), tenantName, 'ARGUMENTS_INVALID');
    while (true) {
      const { revision } = await this.#register.read();
      const next = await prepare();
      if (!(await this.#platform.commit(register(revision, next)))) continue;
      await Promise.all([this.#platform.sibling(next.evidence.of).record(next.evidence), sleep(FOLLOW_MS)]);
      return next.evidence.of;
    }
  }

  /** Whether the operator's files make it a tenant. */
  #isOperators(name: string): boolean {
    const file = tenantFile(this.#shared, name);
    return name === this.#shared.ownTenant || (file !== undefined && existsSync(file));
  }

  async #hasRecords(id: string): Promise<boolean> {
    return (await this.#platform.store.logSize(id)) > 0;
  }
}

const notFound = (name: string) => refusal('TENANT_NOT_FOUND', `there is no tenant ${name}`);

const inFile = (name: string, fix: string) =>
  refusal('ACTION_NOT_ALLOWED', `the tenant ${name} is in the operator's files. ${fix}`);
