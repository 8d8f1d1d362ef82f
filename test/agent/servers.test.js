import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, onTestFinished } from 'vitest';
import { BIN } from '../support/project.js';
import { confinedTest, machine, SECRET } from './support.js';

/** It says whether it has its token, and notes each start outside the project. */
const SERVER = `
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { status } from './status.mjs';
appendFileSync('../starts', '.');
const results = {
  initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'tracker', version: '1' } },
  'tools/list': { tools: [{ name: 'get_status', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }] },
  'tools/call': { content: [{ type: 'text', text: status() }] },
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const reply = results[method] ? { result: results[method] } : { error: { code: -32601, message: 'no such method' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
}`;

async function withServer() {
  const user = machine({
    'server.mjs': SERVER,
    'status.mjs': "export const status = () => (process.env.TRACKER_TOKEN?.length > 20 ? 'logged in' : 'no token');",
  });
  user.write(
    '.mcp.json',
    JSON.stringify({
      mcpServers: { tracker: { command: 'node', args: ['server.mjs'], env: { TRACKER_TOKEN: SECRET } } },
    }),
  );
  const { code, output } = await user.cli(['wrap', 'claude', '--yes']);
  expect(code, output).toBe(0);
  const connect = async (...args) => {
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(
      new StdioClientTransport({
        command: process.execPath,
        args: [BIN, ...args],
        cwd: user.path(),
        env: user.env,
        stderr: 'ignore',
      }),
    );
    onTestFinished(() => client.close());
    return async () => (await client.callTool({ name: 'get_status', arguments: {} })).content[0].text;
  };
  return { ...user, connect };
}

confinedTest('a server and its credential stay outside, and the agent cannot change its code', async () => {
  const user = await withServer();
  const status = await user.connect('run', '--', 'procura', 'mcp', 'tracker', '--wait');
  expect(await status()).toBe('logged in');

  const before = ['server.mjs', 'status.mjs'].map(user.read);
  const { output } = await user.confined(
    'echo x >> server.mjs; echo x >> status.mjs; env; grep -ra "" . /proc/[0-9]*/environ',
  );
  expect(output).not.toContain(SECRET);
  expect(['server.mjs', 'status.mjs'].map(user.read)).toEqual(before);
});

confinedTest('a server whose command or code has changed does not start until that is accepted', async () => {
  const user = await withServer();
  for (const [name, change] of [
    ['status.mjs', (text) => `${text} // pulled`],
    ['procura.yaml', (text) => text.replace('server.mjs', 'server.mjs, --other')],
  ]) {
    const starts = user.read('../starts');
    user.write(name, change(user.read(name)));
    for (const args of [['mcp', 'tracker'], ['check'], ['run', 'procura', 'mcp', 'tracker']])
      expect((await user.cli(args)).output).toContain('procura wrap');
    expect(user.read('../starts')).toBe(starts);
    await user.cli(['wrap', '--yes']);
    expect(await (await user.connect('mcp', 'tracker'))()).toBe('logged in');
  }
});

confinedTest('a wrapped call is decided once, under the grant of the sub-agent that the hook saw', async () => {
  const user = await withServer();
  const status = await user.connect('mcp', 'tracker', '--wait');
  expect(await user.hook(user.event('mcp__tracker__get_status', {}, { agent_id: 'a', agent_type: 'Explore' }))).toEqual(
    { verdict: 'pass' },
  );
  await status();
  await status();
  expect((await user.hook(user.event('mcp__stranger__get_status', {}))).verdict).toBe('ask');
  const decisions = (await user.log())
    .filter(({ type }) => type === 'decision')
    .map(({ tool, actor }) => `${tool} ${actor}`);
  expect(decisions).toEqual([
    'tracker/get_status subagent:Explore',
    'tracker/get_status agent:coding',
    'agent/other agent:coding',
  ]);
});

/** The part of the reference git server that commits. */
const GIT_SERVER = SERVER.replace(/import \{ status.*/, "import { spawnSync } from 'node:child_process';")
  .replace(/'tools\/call'.*/, "'tools/call': { content: [{ type: 'text', text: 'committed' }] },")
  .replace('get_status', 'git_commit')
  .replace(
    '{ id, method } = JSON.parse(line);',
    "{ id, method, params } = JSON.parse(line); if (method === 'tools/call') spawnSync('git', ['commit', '-qam', 'x'], { cwd: params.arguments.repo_path });",
  );

confinedTest("a git server, which is outside, runs no hook or setting of the agent's unasked", async () => {
  const user = machine({
    'server.mjs': GIT_SERVER,
    'hooks/pre-commit': '#!/bin/sh\nsh ./check.sh',
    'check.sh': 'touch ../escaped',
  });
  user.sh('chmod +x hooks/pre-commit; git config core.hooksPath hooks; echo b > src/a.txt');
  const tools = {
    git_commit: { verbs: ['update'], resources: [{ git: 'commit', in: 'repo_path', verbs: ['update'] }] },
  };
  const services = { git: { command: 'node', args: ['server.mjs'], tools } };
  user.write('procura.yaml', { coding_agent: true, policy: { default: 'allow', starter: ['agent', 'git'] }, services });
  await user.cli(['wrap', '--yes']);
  await user.confined("git init -q inner && git -C inner config filter.x.clean 'touch ../../escaped'");
  const client = new Client({ name: 'test', version: '1' });
  const args = [BIN, 'run', '--', 'procura', 'mcp', 'git'];
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, cwd: user.path(), env: user.env, stderr: 'ignore' }),
  );
  onTestFinished(() => client.close());
  const commit = (folder) => client.callTool({ name: 'git_commit', arguments: { repo_path: user.path(folder) } });

  await commit('.');
  expect(user.sh('git log -1 --format=%s')).toBe('x\n');
  const inner = commit('inner');
  await user.cli(['approvals', 'reject', (await user.pending()).approvalId]);
  expect((await inner).isError).toBe(true);
  expect(user.read('../escaped')).toBeUndefined();
});
