import type { Command } from 'commander';
import { refusal } from '../base/errors.ts';
import { warn } from '../base/text.ts';
import { configFile, wantsJson } from './command.ts';
import { print, printJson } from './output.ts';

export function addServe(program: Command): void {
  const command = program
    .command('serve')
    .description('serve login, the gateways and the decision API over HTTP')
    .option('--port <number>', '0 takes any free one', '7411')
    .option('--host <address>', 'the address to listen on', '127.0.0.1');
  command.action(async ({ port, host }: { port: string; host: string }) => {
    if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535)
      throw refusal('ARGUMENTS_INVALID', '--port must be from 0 to 65535');
    const [{ loadShared }, { startServer }] = await Promise.all([
      import('../config/config.ts'),
      import('../server/server.ts'),
    ]);
    const config = loadShared(configFile(command));
    const { tenant } = command.optsWithGlobals<{ tenant?: string }>();
    if (tenant !== undefined && tenant !== config.tenant) {
      throw refusal('ARGUMENTS_INVALID', "serve takes no other --tenant: each request's credential names its own");
    }
    const stopped = new Promise((resolve) => {
      for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, resolve);
    });
    const server = await startServer(config, { host, port: Number(port) });
    if (!config.serve.tls && !/^http:\/\/(127\.|\[::1\])/.test(server.url)) {
      warn('tokens will cross the network unencrypted, unless a proxy in front does TLS. See serve.tls.');
    }
    await (wantsJson(command) ? printJson({ url: server.url }) : print(`Listening on ${server.url}`));
    await stopped;
    await server.close();
  });
}
