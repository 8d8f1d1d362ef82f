/** A 2026-07-28 server on the official SDK, with the same tools as older.js. `effect` is told of each payment. */
import { acceptedContent, inputRequired, McpServer } from '@modelcontextprotocol/server';
import * as z from 'zod';

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
const NOTE = 'notes://open/a';

/** Over HTTP each request has a server of its own, so `notify` reaches those that listen. */
export function build(effect, notify) {
  const capabilities = { resources: { subscribe: true }, tools: { listChanged: true }, logging: {} };
  const server = new McpServer({ name: 'peer', version: '1' }, { instructions: 'Pay with care.', capabilities });
  const payment = z.object({ invoice: z.string().meta({ 'x-mcp-header': 'Invoice' }), amount: z.string() });
  server.registerTool('pay', { inputSchema: payment }, (args, { mcpReq }) => {
    if (!acceptedContent(mcpReq.inputResponses, 'confirm')?.sure) {
      const requestedSchema = { type: 'object', properties: { sure: { type: 'boolean' } } };
      const confirm = inputRequired.elicit({ message: `Pay ${args.invoice}?`, requestedSchema });
      return inputRequired({ inputRequests: { confirm } });
    }
    effect(args);
    return text('paid');
  });
  server.registerTool('count', { inputSchema: z.object({ to: z.number() }) }, async ({ to }, { mcpReq }) => {
    const { progressToken } = mcpReq._meta;
    await mcpReq.log('debug', 'quiet');
    await mcpReq.log('error', 'loud');
    await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: to } });
    // The official clients drop progress that arrives together with the result.
    await new Promise((resolve) => setTimeout(resolve, 100));
    return text(to);
  });
  server.registerTool('roots', { inputSchema: z.object({}) }, (_, { mcpReq }) =>
    mcpReq.inputResponses
      ? text(mcpReq.inputResponses.it.roots[0].uri)
      : inputRequired({ inputRequests: { it: inputRequired.listRoots() } }),
  );
  server.registerTool('touch', { inputSchema: z.object({}) }, async () => {
    await (notify ? notify().resourceUpdated(NOTE) : server.server.sendResourceUpdated({ uri: NOTE }));
    await (notify ? notify().toolsChanged() : server.sendToolListChanged());
    return text('touched');
  });
  server.registerResource('a', NOTE, {}, () => ({ contents: [{ uri: NOTE, text: 'note' }] }));
  return server;
}
