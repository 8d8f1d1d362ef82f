import { readFileSync } from 'node:fs';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { guarded } from '../support/guarded.js';

/** A guarded project, with short ways to fill, export and verify its log. */
export async function audited(options = {}) {
  const world = await guarded({ ...options, config: { limits: { store_timeout: '30s' }, ...options.config } });
  const { site, procura, pay } = world;
  const { evidence } = procura;
  const key = await evidence.key();
  return {
    ...world,
    evidence,
    key,
    /** Each payment leaves three records. */
    payMany: (length) => Promise.all(Array.from({ length }, () => pay())),
    async exported(name = 'export.jsonl', part) {
      await evidence.export(site.path(name), part);
      return readFileSync(site.path(name), 'utf8').trimEnd().split('\n');
    },
    verify: (content, more) =>
      evidence.verify(site.write('given', Array.isArray(content) ? `${content.join('\n')}\n` : content), {
        key,
        ...more,
      }),
    /** Works on the project's store without the library. */
    async withTenant(work) {
      const tenant = await openTenant(loadConfig(site.path('procura.yaml')));
      return work(tenant).finally(() => tenant.store.close());
    },
  };
}

export const recordsIn = (lines) => lines.map((line) => JSON.parse(line)).filter(({ seq }) => seq !== undefined);

/** Runs `work` as a process that dies in place of its commit with this number. Resolves to whether it ended before that. */
export async function killedAt(number, tenant, work) {
  const [commit, killed] = [tenant.commit.bind(tenant), new Error('killed')];
  let commits = 0;
  tenant.commit = (operation) => (commits++ < number ? commit(operation) : Promise.reject(killed));
  return work().then(
    () => true,
    (error) => (error === killed ? false : Promise.reject(error)),
  );
}
