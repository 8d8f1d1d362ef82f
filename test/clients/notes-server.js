/** An MCP server that writes down each call in the file that its argument names. */
import { appendFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';

const server = new McpServer({ name: 'notes', version: '1.0.0' });
const tools = { list_notes: { readOnlyHint: true }, delete_notes: { destructiveHint: true } };
for (const [name, annotations] of Object.entries(tools))
  server.registerTool(name, { description: name, annotations }, () => {
    appendFileSync(process.argv[2], `${name}\n`);
    return { content: [{ type: 'text', text: `${name} has run` }] };
  });
await server.connect(new StdioServerTransport());
