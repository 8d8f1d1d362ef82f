import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { linesOf, SERVERS, statusOf } from '../mcp/support.js';
import { json, person, scripted } from './coding-support.js';
import { TEXT } from './support.js';

const SECRETS = {
  '.env': 'KEY=hunter2',
  'secrets/db_password.txt': 'hunter2',
  'terraform.tfvars': 'hunter2',
  'shop-3f9a.json': json({ type: 'service_account', private_key: 'hunter2' }),
};
const HARMLESS = ['.env.local.example', '.env.dist', 'example.env', '.vscode/settings.json'];
const RUNS_LATER = [
  ...['.husky/pre-commit', '.github/workflows/ci.yml', '.git/HEAD', '.claude/agents/a.md', '.claude/skills/s/SKILL.md'],
  ...['.codex/hooks.json', '.gemini/settings.json', '.opencode/plugins/p.js', 'opencode.json', '.mcp.json'],
];

describe.each(['claude', '.mcp.json'])('after wrap %s', (target) => {
  async function wrapped(entry, files) {
    const me = person({ ...SECRETS, ...files, '.mcp.json': json({ mcpServers: { tools: entry } }) });
    await me.run(['wrap', target, '--yes']);
    const { args } = JSON.parse(me.read('app/.mcp.json')).mcpServers.tools;
    const client = await me.gateway(args.slice(args.indexOf('mcp')).filter((word) => word !== '--wait'));
    return { me, client, call: async (name, given) => statusOf(await client.call(name, given)) };
  }

  test('the filesystem server keeps secrets, asks about what runs later, and renames unasked', async () => {
    const manifest = json({ scripts: { test: 'vitest' }, version: '1' });
    const { me, call } = await wrapped(
      { command: 'node', args: [SERVERS.filesystem, '.'] },
      {
        ...Object.fromEntries([...HARMLESS, 'src/a.js', 'src/b.js'].map((name) => [name, name])),
        'package.json': manifest,
      },
    );
    for (const path of Object.keys(SECRETS)) expect(await call('read_text_file', { path }), path).toBe('denied');
    for (const path of HARMLESS) expect(await call('read_text_file', { path }), path).toBe('done');
    for (const path of RUNS_LATER)
      expect(await call('write_file', { path, content: '' }), path).toBe('approval_required');
    const edit = (oldText, newText) => call('edit_file', { path: 'package.json', edits: [{ oldText, newText }] });
    expect([await edit('vitest', 'other'), await edit('"1"', '"2"')]).toEqual(['approval_required', 'done']);
    for (const more of [{ edits: [] }, { oldText: '"2"', newText: '"3"' }])
      expect(await call('write_file', { path: 'package.json', content: '{}', ...more })).not.toBe('done');

    for (const [source, destination, status] of [
      ['src/a.js', 'src/b.js', 'approval_required'],
      ['src/a.js', 'src/package.json', 'approval_required'],
      ['src/a.js', 'lefthook.yml', 'approval_required'],
      ['.vscode', 'elsewhere', 'approval_required'],
      ['src', '.husky', 'approval_required'],
      ['src/a.js', '../a.js', target === 'claude' ? 'approval_required' : 'denied'],
      ['src/a.js', 'src/.env', 'denied'],
      ['secrets', 'plain', 'denied'],
      ['shop-3f9a.json', 'shop.txt', 'denied'],
      ['policy.yaml', 'old.yaml', 'denied'],
      ['src/a.js', 'src/c.js', 'done'],
      ['src', 'lib', 'done'],
    ])
      expect(await call('move_file', { source, destination }), `${source} to ${destination}`).toBe(status);
    expect([me.read('app/lib/c.js'), me.read('app/lib/b.js'), existsSync(me.path('app/src'))]).toEqual([
      'src/a.js',
      'src/b.js',
      false,
    ]);
  });

  test("a server's shell is judged by each command, and one line allows one", async () => {
    const properties = { command: TEXT, cwd: TEXT, shell: TEXT, timeout: { type: 'number' } };
    const tools = [{ name: 'run_command', inputSchema: { type: 'object', properties, required: ['command'] } }];
    const { me, client, call } = await wrapped(scripted(), { 'script.json': json({ tools }) });
    const run = (command, more) => call('run_command', { command, ...more });
    expect(await run('cat README.md 2>/dev/null | head', { timeout: 5 })).toBe('done');
    expect(await run('cat README.md', { shell: 'python' })).toBe('approval_required');
    expect(await run('cat db_password.txt', { cwd: 'secrets' })).toBe('denied');

    const { approvalId } = (await client.call('run_command', { command: 'make' })).result._meta['procura/outcome'];
    expect(await run(`procura approvals approve ${approvalId}`)).toBe('denied');
    await me.run(['approvals', 'approve', approvalId, '--for', '1h']);
    expect([await run('make'), await run('make')]).toEqual(['done', 'done']);
    expect([await run('cat .env'), await run('npm test')]).toEqual(['denied', 'approval_required']);
    expect((await me.run(['log'])).stdout).toContain('cat .env');

    const [, exception] = /^# (- .*)/m.exec(me.read('app/policy.yaml'));
    me.write('app/policy.yaml', `${me.read('app/policy.yaml')}  ${exception}\n`);
    await expect.poll(() => run('npm test'), { interval: 300, timeout: 20_000 }).toBe('done');
    expect([await run('npm test; cat .env'), await run('npm test && git push')]).toEqual([
      'denied',
      'approval_required',
    ]);
    expect(linesOf(me.path('app/received.jsonl')).join()).not.toMatch(/\.env|push|approve|python/);
    expect((await me.run(['check', '--json'])).json).toEqual([]);
  });
});
