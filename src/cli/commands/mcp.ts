import { Socket } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { checkedName } from '../../engine/admin/operator.ts';
import { connected, currentRun, relay } from '../../gateways/agent/relay.ts';
import { configOf, REFUSED, serviceNamed, WAIT_OPTION, waitFlag, withTenant } from '../command.ts';

interface Flags {
  grant?: string;
  context?: string;
  purpose?: string;
  wait?: string | true;
}

/**
 * A client keeps a gateway open for each of its servers. Left alone, V8 lets a busy one's heap grow to four times what it
 * holds. These flags trade up to a fifth of its speed for that memory. They are read at each collection, so they take
 * effect in a running process.
 */
const SMALL_HEAP = '--optimize-for-size --heap-growing-percent=15 --semi-space-growth-factor=1';

const UNREAD_FOR_MS = 3000;

export function addMcp(program: Command): void {
  const command = program
    .command('mcp')
    .description("stand between an MCP client, on standard input and output, and a service's server")
    .usage('[options] <service>')
    .argument('[service]')
    .option('--grant <id>', "the grant that every call is made under (default: the coding agent's, if there is one)")
    .option('--context <name>', "names this run of the agent's memory")
    .option('--purpose <purpose>', 'that of every call, for a client that cannot name one')
    .option(...WAIT_OPTION);
  command.action(async (given: string | undefined, { grant, context, purpose, wait }: Flags) => {
    // In `mcp --wait bank`, the flag has taken the service for its duration.
    const name = given ?? (typeof wait === 'string' && !/^\d/.test(wait) ? wait : undefined);
    if (name === undefined) return command.error("error: missing required argument 'service'");
    const waitMs = waitFlag(given === undefined || wait);
    const run = currentRun();
    if (run) {
      const opening = { kind: 'mcp', service: name, token: run.token } as const;
      const code = await relay(await connected(run.port), opening, () => process.stdin);
      return void process.stdout.write('', () => process.exit(code ?? REFUSED));
    }
    const config = (await import('../../deployment/config/config.ts')).inWorktree(
      await configOf(command),
      process.cwd(),
    );
    if (grant === undefined && !config.hasCodingAgent)
      return command.error("error: required option '--grant <id>' not specified");
    (await import('../../deployment/acceptance.ts')).requireAccepted(config);
    const service = serviceNamed(config, name);
    if (context !== undefined) checkedName('--context', context);
    if (purpose !== undefined) checkedName('--purpose', purpose);
    const { credentialsOf, upstreamOf } = await import('../../gateways/mcp/upstream/connect.ts');
    // A process starts while the rest of Procura loads. A url needs the store first, for its credentials.
    let upstream = service.url === undefined ? upstreamOf(service, config) : undefined;
    try {
      const { Engine } = await import('../../engine/engine.ts');
      const { serveStdio } = await import('../../gateways/mcp/stdio.ts');
      await withTenant(config, async (tenant) => {
        const caller =
          grant === undefined
            ? await (await import('../../gateways/agent/caller.ts')).codingCaller(tenant, name)
            : { grant };
        const principalOf = async () => (await tenant.grant(caller.grant)).statement.principal.id;
        upstream ??= upstreamOf(service, config, credentialsOf(service, tenant, await principalOf(), 'terminal'));
        const engine = new Engine(tenant);
        // Not before now: reading a large policy in a small heap is slow.
        setFlagsFromString(SMALL_HEAP);
        return serveStdio(engine, service, upstream, { ...caller, context, purpose }, waitMs);
      });
    } finally {
      await upstream?.close();
    }
    // What a client never reads would keep the process for ever.
    if (process.stdout instanceof Socket) process.stdout.setTimeout(UNREAD_FOR_MS, () => process.exit());
  });
}
