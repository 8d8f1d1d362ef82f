/** A 2025-11-25 server on the official SDK, with the same tools as newer.js. `effect` is told of each payment. */
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import * as types from '@modelcontextprotocol/sdk/types.js';
import * as z from 'zod';

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
const NOTE = 'notes://open/a';

export function build(effect) {
  const capabilities = { resources: { subscribe: true }, tools: { listChanged: true }, logging: {} };
  const server = new McpServer({ name: 'peer', version: '1' }, { instructions: 'Pay with care.', capabilities });
  const subscribed = new Set();
  server.server.setRequestHandler(types.SubscribeRequestSchema, ({ params }) => subscribed.add(params.uri) && {});
  server.registerTool('pay', { inputSchema: { invoice: z.string(), amount: z.string() } }, async (args, extra) => {
    const requestedSchema = { type: 'object', properties: { sure: { type: 'boolean' } } };
    const question = { method: 'elicitation/create', params: { message: `Pay ${args.invoice}?`, requestedSchema } };
    if (!(await extra.sendRequest(question, types.ElicitResultSchema)).content?.sure) return text('declined');
    effect(args);
    return text('paid');
  });
  server.registerTool('count', { inputSchema: { to: z.number() } }, async ({ to }, extra) => {
    const { progressToken } = extra._meta;
    await extra.sendNotification({ method: 'notifications/message', params: { level: 'error', data: 'loud' } });
    await extra.sendNotification({ method: 'notifications/progress', params: { progressToken, progress: to } });
    // The official clients drop progress that arrives together with the result.
    await new Promise((resolve) => setTimeout(resolve, 100));
    return text(to);
  });
  server.registerTool('roots', { inputSchema: {} }, async (_, extra) =>
    text((await extra.sendRequest({ method: 'roots/list' }, types.ListRootsResultSchema)).roots[0].uri),
  );
  server.registerTool('touch', { inputSchema: {} }, async () => {
    for (const uri of subscribed) await server.server.sendResourceUpdated({ uri });
    server.sendToolListChanged();
    return text('touched');
  });
  server.registerResource('a', NOTE, {}, () => ({ contents: [{ uri: NOTE, text: 'note' }] }));
  return server;
}
