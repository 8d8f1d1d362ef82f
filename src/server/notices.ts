import type { FastifyInstance } from 'fastify';
import { CHANNELS } from '../ledger/outbox.ts';
import { reservationKey } from '../ledger/rows/lookups.ts';
import { MINUTE_MS } from '../util/time.ts';
import type { Site } from './site.ts';

const RESUME_EVERY_MS = 10 * MINUTE_MS;
const HELD = reservationKey('unknown');

/** A tenant is opened by its first request. What a dead server left unsent or on hold must not have to wait for one. */
export function resumeNotices(app: FastifyInstance, site: Site): void {
  let timer: NodeJS.Timeout | undefined;

  async function resume(name: string): Promise<void> {
    const outboxes = await Promise.all(
      CHANNELS.map((key) => site.tenants.peek(name, { table: 'marks', by: 'id', key })),
    );
    const hold = await site.tenants.peek(name, { table: 'reservations', by: 'prefix', key: HELD, limit: 1 });
    if ((hold || outboxes.some(Boolean)) && !site.isDraining) await site.tenants.engineOf(name);
  }

  async function resumeAll(): Promise<void> {
    // An outage or a broken file is reported where it is met, and the next round tries again.
    const register = await site.tenants.register();
    for (const name of register.names()) if (!site.isDraining) await resume(register.idOf(name)).catch(() => {});
  }

  app.addHook('onListen', async () => {
    const round = () => void resumeAll().catch(() => {});
    timer = setInterval(round, RESUME_EVERY_MS).unref();
    round();
  });
  site.onDrain.push(() => clearInterval(timer));
}
