import { dirname } from 'node:path';
import type { FastifyInstance } from 'fastify';
import { nameOf } from '../deployment/config/platform.ts';
import { tenantName } from '../deployment/config/schema.ts';
import { allTenants } from '../deployment/config/tenant.ts';
import { TenantAdmin } from '../engine/admin/tenants.ts';
import { isFolder } from '../resolve/paths.ts';
import { StoreError } from '../store/store.ts';
import { ProcuraError } from '../util/errors.ts';
import { warn } from '../util/text.ts';
import type { Site } from './site.ts';

const LOOK_EVERY_MS = 500;

/** Notices tenants that have gone, though no request names them, so that a name which comes back is a new tenant. */
export function watchDepartures(app: FastifyInstance, site: Site): void {
  const { config, deployment, tenants } = site;
  /** The names that had a file or records, and those of them whose file the last look did not find. */
  let [known, missing] = [new Set<string>(), new Set<string>()];
  let timer: NodeJS.Timeout | undefined;

  tenants.onMissing = async (name) => {
    // A folder that is not mounted says nothing of who has left.
    if (!isFolder(dirname(`${config.tenants?.before}_`))) return;
    try {
      await new TenantAdmin(config, deployment).noteMissing(name);
      warn(`${name} has no file, so it is removed. If that is an accident, see "procura tenants restore --help".`);
    } catch (error) {
      // Otherwise it was removed already, has left nothing, or is back.
      if (!(error instanceof ProcuraError) || error instanceof StoreError) throw error;
    }
  };

  async function look(): Promise<void> {
    const present = new Set(allTenants(config));
    const absent = [...known].filter((name) => !present.has(name));
    // An editor may save by removing a file and writing another.
    for (const name of absent) if (missing.has(name) && !site.isDraining) await tenants.onMissing(name);
    missing = new Set(absent.filter((name) => !missing.has(name)));
    known = new Set([...present, ...missing]);
    await tenants.follow();
  }

  function lookAfter(restMs: number): void {
    const again = async () => {
      const startedMs = performance.now();
      // An outage is reported where it is met, and the next look tries again.
      await look().catch(() => {});
      lookAfter(Math.min(20 * (performance.now() - startedMs), 10 * LOOK_EVERY_MS));
    };
    if (!site.isDraining) timer = setTimeout(again, Math.max(restMs, LOOK_EVERY_MS)).unref();
  }

  app.addHook('onReady', async () => {
    if (config.tenants) {
      known = new Set(allTenants(config));
      const { entries } = await tenants.register();
      for (const id of await deployment.store.tenants()) {
        const name = nameOf(id);
        const isLeft = !known.has(name) && !entries.get(name)?.isStored && tenantName.safeParse(name).success;
        if (isLeft && id === (await tenants.idOf(name))) missing.add(name);
      }
      known = new Set([...known, ...missing]);
    }
    lookAfter(0);
  });
  site.onDrain.push(() => clearTimeout(timer));
}
