import type { Inbox } from '../../gateways/agent/notifier.ts';
import type { Server } from '../../server/server.ts';
import { DEFAULT_PORT, LOOPBACK } from './serve.ts';

/** The console, started when a call first waits for a person. */
export function inboxOf(file: string): Inbox {
  let server: Promise<Server> | undefined;
  const serve = async () => {
    const [{ startServer }, { loadShared }] = await Promise.all([
      import('../../server/server.ts'),
      import('../../deployment/config/config.ts'),
    ]);
    return startServer(loadShared(file), { host: LOOPBACK, port: Number(DEFAULT_PORT), orAnyPort: true });
  };
  return {
    async open(tenant) {
      const { isServed } = await import('../../deployment/config/origin.ts');
      if (tenant.config.serve.url === undefined && !(await isServed(tenant.config, tenant.store))) server ??= serve();
      await server;
      return (
        await (await import('../../server/identity/admin.ts')).issueLink(tenant, undefined, ['approver', 'auditor'])
      ).secret;
    },
    close: async () => (await server?.catch(() => undefined))?.close(),
  };
}
