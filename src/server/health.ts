import type { FastifyInstance } from 'fastify';
import { LATE, within } from '../util/deadline.ts';
import { SECOND_MS } from '../util/time.ts';
import { HttpError } from './problem.ts';
import { Readiness } from './readiness.ts';
import type { Site } from './site.ts';

const PROBE_DEADLINE_MS = 2 * SECOND_MS;

const PROBLEMS = {
  failing: 'The store does not answer, or takes no writes.',
  keyless: 'The secret key was rotated, and this replica lacks the new file.',
  halted: 'The store has gone back in time, and waits for an operator.',
};

/** Liveness asks nothing of the store, because a restart would not cure its outage. Readiness does. */
export function addHealth(app: FastifyInstance, site: Site): void {
  const always = { config: { whileDraining: true } };
  // These routes need no credential, so however many ask, the store has one probe to answer at a time.
  let probe: ReturnType<Readiness['check']> | undefined;
  const readiness = new Readiness(site.deployment);

  app.get('/healthz', always, async () => ({ status: 'alive' }));

  app.get('/readyz', always, async (request) => {
    site.anonymous(request);
    if (site.isDraining) throw new HttpError(503, 'This server is shutting down.');
    probe ??= readiness.check(PROBE_DEADLINE_MS).finally(() => {
      probe = undefined;
    });
    const state = await within(PROBE_DEADLINE_MS, probe);
    if (state !== 'ready') throw new HttpError(503, PROBLEMS[state === LATE ? 'failing' : state]);
    return { status: 'ready' };
  });
}
