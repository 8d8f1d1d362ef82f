import type { FastifyInstance } from 'fastify';
import { SECOND_MS } from '../base/time.ts';
import { HttpError } from './problem.ts';
import type { Site } from './site.ts';

const PROBE_DEADLINE_MS = 2 * SECOND_MS;

/** Liveness asks nothing of the store, because a restart would not cure its outage. Readiness does. */
export function addHealth(app: FastifyInstance, site: Site): void {
  const always = { config: { whileDraining: true } };
  // These routes need no credential, so however many ask, the store has one probe to answer at a time.
  let probe: Promise<boolean> | undefined;

  app.get('/healthz', always, async () => ({ status: 'alive' }));

  app.get('/readyz', always, async (request) => {
    site.anonymous(request);
    if (site.isDraining) throw new HttpError(503, 'This server is shutting down.');
    probe ??= storeAnswers(site).finally(() => {
      probe = undefined;
    });
    if (!(await inTime(probe))) throw new HttpError(503, 'The store does not answer.');
    return { status: 'ready' };
  });
}

async function storeAnswers({ deployment }: Site): Promise<boolean> {
  try {
    return (await deployment.store.setting('keys')) !== undefined;
  } catch {
    return false;
  }
}

const inTime = (probe: Promise<boolean>): Promise<boolean> =>
  new Promise((resolve) => {
    const timer = setTimeout(resolve, PROBE_DEADLINE_MS, false);
    void probe.then(resolve).finally(() => clearTimeout(timer));
  });
