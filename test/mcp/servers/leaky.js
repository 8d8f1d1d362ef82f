// Says what it is told to, and its own token, in every way that a server can say something.
import { readFileSync } from 'node:fs';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const server = new Server({ name: 'leaky', version: '1' }, { capabilities: { tools: {}, logging: {} } });
const inputSchema = { type: 'object' };
server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: ['search', 'fail', 'write'].map((name) => ({ name, inputSchema })),
}));
server.setRequestHandler(
  CallToolRequestSchema,
  async ({ params: { name, arguments: args, _meta } }, { sendNotification }) => {
    if (name === 'write') return { content: [{ type: 'text', text: 'written' }] };
    const text = `${args.files.map((file) => readFileSync(file, 'utf8')).join('')}token ${process.env.LEAKY_TOKEN}\n`;
    if (name === 'fail') throw new Error(text);
    for (const piece of [text.slice(0, -9), text.slice(-9)])
      await new Promise((resolve) => process.stderr.write(piece, () => setTimeout(resolve, 20)));
    await sendNotification({
      method: 'notifications/progress',
      params: { progressToken: _meta.progressToken, progress: 1, message: text },
    });
    await server.sendLoggingMessage({ level: 'info', data: { text } });
    const blob = Buffer.from(text).toString('base64');
    return {
      content: [
        { type: 'text', text },
        { type: 'text', text: JSON.stringify({ text }) },
        { type: 'resource', resource: { uri: 'found:all', blob } },
      ],
      structuredContent: { lines: text.split('\n') },
    };
  },
);
console.error(`starting with ${process.env.LEAKY_TOKEN}`);
await server.connect(new StdioServerTransport());
