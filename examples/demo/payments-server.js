/** An MCP server that "pays" by adding a line to a file. It checks nothing: it would pay one invoice twice. */
import { appendFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

const file = process.env.PAYMENTS_FILE ?? 'payments.jsonl';

const inputSchema = z.object({
  supplier: z.string(),
  invoice: z.string(),
  amount: z.string().describe('A decimal, such as 120.00'),
  currency: z.string().describe('An ISO 4217 code, such as EUR'),
  memo: z.string().optional(),
});

serveStdio(() => {
  const server = new McpServer({ name: 'payments', version: '1.0.0' });
  server.registerTool('pay', { description: "Pays a supplier's invoice.", inputSchema }, (payment) => {
    appendFileSync(file, `${JSON.stringify(payment)}\n`);
    return { content: [{ type: 'text', text: `Paid ${payment.amount} ${payment.currency} to ${payment.supplier}.` }] };
  });
  return server;
});
