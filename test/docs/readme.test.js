/** The README's code and commands, as they are written. CI itself runs `npm test`, and demo.test.js what `npm start` does. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, onTestFinished, test } from 'vitest';
import { project, ROOT } from '../support/project.js';
import { blocks, commandsFolder } from './markdown.js';

test("the README's library example prints what its comments say", async () => {
  const [example] = blocks('README.md', 'js');
  const { folder, path } = project({ 'example.mjs': example });
  mkdirSync(path('node_modules'));
  symlinkSync(ROOT, path('node_modules/procura'), 'junction');

  const { stdout } = await promisify(execFile)(process.execPath, ['example.mjs'], { cwd: folder });
  const promised = Array.from(example.matchAll(/^console\.log.* \/\/ (\w+)$/gm), ([, status]) => status);
  expect(promised).toHaveLength(3);
  expect(stdout.trim().split('\n')).toEqual(promised);
});

test("the README's commands guard a coding agent, and undo that", { timeout: 180_000 }, async () => {
  const [original] = blocks('README.md', 'json');
  const { folder, path } = project({ '.mcp.json': original, '.env': 'KEY=1', 'migrations/1.sql': '' });
  const options = { cwd: folder, env: { ...process.env, PATH: commandsFolder() + delimiter + process.env.PATH } };

  const commands = blocks('README.md', 'sh').flatMap((text) => text.match(/^procura [^#\n]*/gm) ?? []);
  const next = (name, flags = '') => {
    expect(commands[0]).toMatch(`procura ${name} `);
    return ['sh', ['-c', `exec ${commands.shift()} ${flags}`], options];
  };
  const run = (...command) => promisify(execFile)(...next(...command));

  await run('wrap', '--yes');
  const client = new Client({ name: 'agent', version: '1.0.0' });
  onTestFinished(() => client.close());
  const entry = JSON.parse(readFileSync(path('.mcp.json'), 'utf8')).mcpServers.files;
  await client.connect(new StdioClientTransport({ ...entry, env: options.env, stderr: 'ignore' }));
  const statusOf = async (name, args) => {
    const { isError, _meta } = await client.callTool({ name, arguments: args });
    return isError ? _meta['procura/outcome'].status : 'done';
  };
  const write = (file) => statusOf('write_file', { path: file, content: 'text' });
  expect(await write('notes.txt')).toBe('done');
  expect(await statusOf('read_text_file', { path: '.env' })).toBe('denied');
  expect(await statusOf('move_file', { source: 'notes.txt', destination: '.mcp.json' })).toBe('approval_required');
  expect(existsSync(path('notes.txt'))).toBe(true);

  const server = spawn(...next('console', '--port 0'));
  const exited = once(server, 'exit');
  onTestFinished(() => server.kill() && exited);
  const [link] = await once(createInterface(server.stdout), 'line');
  expect(await (await fetch(link)).text()).toContain('<title>Procura');
  expect((await run('log')).stdout).toMatch(/write_file.*\n(.*\n)*.*POLICY_DENIED/);
  await expect(run('explain')).rejects.toMatchObject({ code: 1, stdout: expect.stringContaining('files-secrets') });

  appendFileSync(path('policy.yaml'), blocks('README.md', 'yaml')[0].replace('rules:', ''));
  await expect.poll(() => write('migrations/1.sql'), { timeout: 30_000 }).toBe('approval_required');
  expect((await run('check')).stdout).toContain('No problems');
  await run('grants revoke');
  expect(await write('notes.txt')).toBe('denied');
  await run('unwrap', '--yes');
  expect(readFileSync(path('.mcp.json'), 'utf8')).toBe(original);
  expect(commands).toEqual([]);
});
