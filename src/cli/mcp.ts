import type { Command } from 'commander';
import { checkedName } from '../admin/operator.ts';
import { configOf, serviceNamed, withTenant } from './command.ts';

export function addMcp(program: Command): void {
  const command = program
    .command('mcp')
    .description("stand between an MCP client, on standard input and output, and a service's server")
    .argument('<service>')
    .requiredOption('--grant <id>', 'the grant that every call is made under')
    .option('--context <name>', "names this run of the agent's memory");
  command.action(async (name: string, { grant, context }: { grant: string; context?: string }) => {
    const config = await configOf(command);
    const service = serviceNamed(config, name);
    if (context !== undefined) checkedName('--context', context);
    // The server starts while the rest of Procura loads.
    const upstream = (await import('../mcp/probe.ts')).upstreamOf(service, config);
    try {
      const [{ Runtime }, { serveStdio }] = await Promise.all([
        import('../enforce/runtime.ts'),
        import('../mcp/stdio.ts'),
      ]);
      await withTenant(config, (tenant) => serveStdio(new Runtime(tenant), service, upstream, { grant, context }));
    } finally {
      await upstream.close();
    }
  });
}
