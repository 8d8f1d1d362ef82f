/** The demo's temporary folder, with an operator's command line and agents' MCP clients in it. */
import { execFile } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const HERE = dirname(fileURLToPath(import.meta.url));
const CHECKOUT = resolve(HERE, '../..');

export const BIN = join(CHECKOUT, 'dist/cli/main.js');

export function openStage(files) {
  const folder = mkdtempSync(join(tmpdir(), 'procura-demo-'));
  // On exit, so that the folder goes after a failure or an interrupt too.
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

  for (const name of ['procura.yaml', 'policy.yaml']) copyFileSync(join(HERE, name), join(folder, name));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }

  const options = { cwd: folder, env: { ...process.env, CHECKOUT, PROCURA_CONFIG: join(folder, 'procura.yaml') } };
  const clients = [];
  let diagnostics = '';

  return {
    folder,
    diagnostics: () => diagnostics,

    /** Runs a command of the CLI, and returns what it printed. It throws if the command fails. */
    procura: async (...args) => (await promisify(execFile)(process.execPath, [BIN, ...args], options)).stdout,

    /** An ordinary MCP client, which starts `procura mcp` in place of the server. */
    async connect(service, grant) {
      const args = [BIN, 'mcp', service, '--grant', grant];
      const transport = new StdioClientTransport({ command: process.execPath, args, stderr: 'pipe', ...options });
      transport.stderr.on('data', (text) => {
        diagnostics += text;
      });
      const client = new Client({ name: 'demo-agent', version: '1.0.0' });
      clients.push(client);
      await client.connect(transport);
      return client;
    },

    close: () => Promise.all(clients.map((client) => client.close())),
  };
}
