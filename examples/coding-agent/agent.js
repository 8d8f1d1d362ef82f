/** A coding agent behind `procura wrap`. Its steps are scripted, in place of a model's choices; all else is real. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const SERVER = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-filesystem/dist/index.js'));

const project = mkdtempSync(join(tmpdir(), 'procura-coding-agent-'));
const read = (name) => readFileSync(join(project, name), 'utf8');
const client = new Client({ name: 'coding-agent', version: '1' });

/** What the developer types. */
function procura(...args) {
  console.log(`\n$ procura ${args.join(' ')}`);
  return execFileSync(process.execPath, [CLI, ...args], { cwd: project, encoding: 'utf8', stdio: 'pipe' });
}

/** One call of the agent's, which must end as `expected`. */
async function step(expected, name, args) {
  const result = await client.callTool({ name, arguments: args });
  const outcome = result._meta?.['procura/outcome'] ?? { status: result.isError ? 'failed' : 'done' };
  console.log(`${outcome.status.padEnd(18)} ${name} ${args.path ?? args.source}`);
  assert.equal(outcome.status, expected);
  return outcome;
}

try {
  const settings = JSON.stringify({ mcpServers: { files: { command: process.execPath, args: [SERVER, '.'] } } });
  mkdirSync(join(project, 'src'));
  writeFileSync(join(project, 'src/add.js'), 'export const add = (a, b) => a - b;\n');
  writeFileSync(join(project, '.env'), 'DEPLOY_KEY=not-for-agents\n');
  writeFileSync(join(project, '.mcp.json'), settings);

  // The agent knows nothing of Procura: it starts whatever its settings name.
  procura('wrap', '.mcp.json', '--yes');
  await client.connect(
    new StdioClientTransport({ ...JSON.parse(read('.mcp.json')).mcpServers.files, stderr: 'ignore' }),
  );

  await step('done', 'list_directory', { path: 'src' });
  await step('done', 'read_text_file', { path: 'src/add.js' });
  await step('done', 'edit_file', { path: 'src/add.js', edits: [{ oldText: 'a - b', newText: 'a + b' }] });
  await step('denied', 'read_text_file', { path: '.env' });
  await step('denied', 'write_file', { path: 'policy.yaml', content: 'default: allow' });

  await step('done', 'move_file', { source: 'src/add.js', destination: 'src/sum.js' });
  assert.match(read('src/sum.js'), /a \+ b/);

  const manifest = { path: 'package.json', content: '{ "scripts": { "postinstall": "node src/sum.js" } }' };
  const { approvalId } = await step('approval_required', 'write_file', manifest);
  assert(!existsSync(join(project, manifest.path)));
  procura('approvals', 'approve', approvalId);
  await step('done', 'write_file', manifest);
  assert.equal(read(manifest.path), manifest.content);

  procura('grants', 'revoke', 'files');
  await step('denied', 'read_text_file', { path: 'src/sum.js' });
  console.log(procura('log', '--effect', 'deny').trimEnd());

  procura('unwrap', '.mcp.json', '--yes');
  assert.equal(read('.mcp.json'), settings);
  console.log('.mcp.json is as it was.');
} finally {
  await client.close();
  rmSync(project, { recursive: true, force: true });
}
