/** Runs older.js or newer.js on standard input and output. Each payment is a line of effects.jsonl. */
import { appendFileSync } from 'node:fs';

const generation = process.argv[2];
const { build } = await import(`./${generation}.js`);
const effect = (args) => appendFileSync('effects.jsonl', `${JSON.stringify(args)}\n`);
if (generation === 'newer') {
  (await import('@modelcontextprotocol/server/stdio')).serveStdio(() => build(effect), { legacy: 'reject' });
} else {
  const { StdioServerTransport } = await import('@modelcontextprotocol/sdk/server/stdio.js');
  await build(effect).connect(new StdioServerTransport());
}
