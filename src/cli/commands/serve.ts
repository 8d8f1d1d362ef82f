import type { Command } from 'commander';
import type { Config } from '../../deployment/config/config.ts';
import type { Listen } from '../../server/server.ts';
import { refusal } from '../../util/errors.ts';
import { warn } from '../../util/text.ts';
import { namedTenant, sharedOf, show, WAIT_OPTION, waitFlag } from '../command.ts';

export const DEFAULT_PORT = '7411';
export const LOOPBACK = '127.0.0.1';

export function addServe(program: Command): void {
  const command = program
    .command('serve')
    .description('serve the console, login, the gateways and the decision API over HTTP')
    .option('--port <number>', '0 takes any free one', DEFAULT_PORT)
    .option('--host <address>', 'the address to listen on', LOOPBACK)
    .option(...WAIT_OPTION);
  command.action(async ({ port, host, wait }: { port: string; host: string; wait?: string | true }) => {
    const listen = { host, port: portFlag(port), waitMs: waitFlag(wait) };
    const config = await sharedOf(command);
    const tenant = namedTenant(command);
    if (tenant !== undefined && tenant !== config.tenant) {
      throw refusal('ARGUMENTS_INVALID', "serve takes no other --tenant: each request's credential names its own");
    }
    await serveUntilStopped(config, listen, (url) =>
      show(command, { json: { url }, text: () => `Listening on ${url}` }),
    );
  });
}

export function portFlag(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw refusal('ARGUMENTS_INVALID', '--port must be from 0 to 65535');
}

export async function serveUntilStopped(
  config: Config,
  listen: Listen,
  onListening: (url: string) => Promise<void>,
): Promise<void> {
  const { startServer } = await import('../../server/server.ts');
  const { observing } = await import('../../deployment/config/config.ts');
  const { observers } = await import('../../deployment/config/tenant.ts');
  const stopped = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, resolve);
  });
  const server = await startServer(config, listen);
  try {
    if (!config.serve.tls && !/^http:\/\/(127\.|\[::1\])/.test(server.url)) {
      warn('tokens will cross the network unencrypted, unless a proxy in front does TLS. See serve.tls.');
    }
    // Other tenants are opened only when they first call.
    for (const each of observers(config)) if (each.tenant !== config.tenant) warn(observing(each));
    await onListening(server.url);
    await stopped;
  } finally {
    await server.close();
  }
}
