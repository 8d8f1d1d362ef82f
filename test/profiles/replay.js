/** A server that offers the tools in a file, and answers each call with the arguments that it was given. */
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const listed = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const tools = (listed.tools ?? listed).map(({ outputSchema, ...tool }) => tool);

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
    'tools/list': { tools },
    'tools/call': { content: [{ type: 'text', text: JSON.stringify(params?.arguments ?? {}) }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: result ?? {} }));
}
