/** A 2026-07-28 server on the official SDK. Each effect is a line of effects.jsonl, in its working folder. */
import { appendFileSync } from 'node:fs';
import { acceptedContent, inputRequired, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

const json = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });
const NOTES = ['notes://open/a', 'notes://closed/b'];

function build() {
  const server = new McpServer(
    { name: 'modern', version: '1' },
    { instructions: 'Pay with care.', capabilities: { resources: { subscribe: true } } },
  );
  const payment = z.object({ invoice: z.string(), amount: z.string() });
  server.registerTool('pay', { inputSchema: payment }, (args, { mcpReq }) => {
    if (!acceptedContent(mcpReq.inputResponses, 'confirm')?.sure) {
      const requestedSchema = { type: 'object', properties: { sure: { type: 'boolean' } } };
      return inputRequired({ inputRequests: { confirm: inputRequired.elicit({ message: 'Sure?', requestedSchema }) } });
    }
    appendFileSync('effects.jsonl', `${JSON.stringify(args)}\n`);
    return json('paid');
  });
  const sum = { inputSchema: z.object({ a: z.number(), b: z.number() }), outputSchema: z.object({ sum: z.number() }) };
  server.registerTool('add', sum, ({ a, b }) => ({ ...json(a + b), structuredContent: { sum: a + b } }));
  for (const [name, request] of [
    ['roots', inputRequired.listRoots()],
    ['sample', inputRequired.createMessage({ messages: [], maxTokens: 1 })],
  ]) {
    server.registerTool(name, { inputSchema: z.object({}) }, (_, { mcpReq }) =>
      mcpReq.inputResponses ? json(mcpReq.inputResponses.it) : inputRequired({ inputRequests: { it: request } }),
    );
  }
  server.registerTool('touch', { inputSchema: z.object({}) }, async () => {
    for (const uri of NOTES) await server.server.sendResourceUpdated({ uri });
    return json('touched');
  });
  for (const uri of NOTES) server.registerResource(uri, uri, {}, () => ({ contents: [{ uri, text: 'note' }] }));
  return server;
}

serveStdio(build, { legacy: 'reject' });
