import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, relative } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { project } from '../support/project.js';

/** A project with ways to read what the set-up commands wrote there. */
export function workspace(files) {
  const site = project(files);
  const read = (name) => readFileSync(site.path(name), 'utf8');
  return {
    ...site,
    read,
    yaml: (name) => parse(read(name)),
    /** The text of every file, by its name. */
    files: () =>
      Object.fromEntries(
        readdirSync(site.folder, { recursive: true, withFileTypes: true })
          .filter((entry) => entry.isFile())
          .map((entry) => relative(site.folder, join(entry.parentPath, entry.name)))
          .map((name) => [name, read(name)]),
      ),
    /** Runs the CLI, which must succeed. */
    async run(args, options) {
      const result = await site.cli(args, options);
      expect(result.code, result.stdout + result.stderr).toBe(0);
      return result;
    },
    async expectSound() {
      const [checked, tested] = await Promise.all([this.run(['check', '--json']), this.run(['policy', 'test'])]);
      expect(checked.json.filter(({ severity }) => severity === 'error')).toEqual([]);
      expect(tested.stdout).toMatch(/Passed: [1-9]/);
    },
  };
}

export const tool = (name, properties = {}, more = {}) => ({
  name,
  inputSchema: { type: 'object', properties, required: Object.keys(properties) },
  ...more,
});

export const TEXT = { type: 'string' };

/** An MCP server on loopback that wants this header. `called` has the tools that were called. */
export async function remoteServer(authorization) {
  const called = [];
  const server = createServer(async (request, response) => {
    const { id, method, params } = JSON.parse(Buffer.concat(await request.toArray()).toString() || '{}');
    if (request.headers.authorization !== authorization) return response.writeHead(401).end();
    if (id === undefined) return response.writeHead(request.method === 'POST' ? 202 : 405).end();
    if (method === 'tools/call') called.push(params.name);
    const greeting = {
      protocolVersion: '2025-11-25',
      capabilities: { tools: {} },
      serverInfo: { name: 'r', version: '1' },
    };
    const result = { initialize: greeting, 'tools/list': { tools: [tool('get_report'), tool('wipe')] } }[method];
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ jsonrpc: '2.0', id, result: result ?? { content: [] } }));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, called };
}
