import { symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { CLIENTS } from '../../src/gateways/agent/clients/index.ts';
import { project } from '../support/project.js';

const BEFORE = { claude: 'PreToolUse', codex: 'PreToolUse', gemini: 'BeforeTool', opencode: 'PreToolUse' };

/** Reads events in a project that has these files. In what it returns, the project is /p and the home folder /p/home. */
function reader(client, files = {}) {
  const texts = Object.entries(files).map(([name, value]) => [name, value.trim ? value : JSON.stringify(value)]);
  const { path, write } = project(Object.fromEntries(texts));
  const where = { root: path(), home: path('home'), env: {} };
  const read = (event) => JSON.parse(JSON.stringify(CLIENTS[client].read(event, where)).replaceAll(path(), '/p'));
  const frame = { session_id: 's', cwd: path(), hook_event_name: BEFORE[client] };
  const event = (tool_name, tool_input, more) => read({ ...frame, tool_name, tool_input, ...more });
  return { path, write, read, event, call: (...args) => event(...args).call };
}

const shell = (command, cwd = '/p') => ({ tool: 'shell', args: { command, cwd } });
const search = (command) => ({ tool: 'search', args: { command, cwd: '/p' } });
const at = (tool, path) => ({ tool, args: { path } });
const edit = (...files) => ({ tool: 'edit', args: { files } });
const patch = (...lines) => ['*** Begin Patch', ...lines, '*** End Patch'].join('\n');
const ADD = patch('*** Add File: a', '+x');

test.each([
  ['claude', 'Monitor', { command: 'tail -f log' }, shell('tail -f log')],
  ['claude', 'Read', { file_path: ' ~/.ssh/id_rsa ' }, at('read', '/p/home/.ssh/id_rsa')],
  ['claude', 'NotebookEdit', { notebook_path: 'a.ipynb', new_source: '' }, edit({ path: '/p/a.ipynb' })],
  ['claude', 'Glob', { pattern: '/etc/ssl/**/*.key' }, at('list', '/etc/ssl')],
  ['claude', 'Glob', { pattern: '/*' }, at('list', '/')],
  ['claude', 'Glob', { pattern: '.env', path: 'src' }, at('list', '/p/src')],
  [
    'claude',
    'Grep',
    { pattern: "--pre=x'; y", glob: '*.js,.env *.{a,b}', output_mode: 'count' },
    search(`rg --hidden --glob '!.git' --glob '*.js' --glob .env --glob '*.{a,b}' -e '--pre=x'\\''; y' -- /p`),
  ],
  ['claude', 'Agent', { prompt: 'x' }, { tool: 'delegate', args: { type: 'general-purpose' } }],
  [
    'claude',
    'Agent',
    { isolation: 'remote' },
    { tool: 'other', args: { name: 'Agent', input: { isolation: 'remote' } } },
  ],
  ['claude', 'constructor', {}, { tool: 'other', args: { name: 'constructor', input: {} } }],
  ['codex', 'exec_command', { cmd: 'ls', workdir: 'src' }, shell('ls', '/p/src')],
  ['codex', 'shell', { command: ['bash', '-lc', 'cat .env'] }, shell("bash -lc 'cat .env'")],
  ['codex', 'write_stdin', { session_id: 1, chars: 'cat .env\n' }, shell('cat .env\n')],
  ['codex', 'write_stdin', { session_id: 1, chars: '' }, { tool: 'internal', args: { name: 'write_stdin' } }],
  ['codex', 'Bash', { command: `cd b && apply_patch <<'E'\n${ADD}\nE\n` }, edit({ path: '/p/b/a', content: 'x\n' })],
  [
    'codex',
    'apply_patch',
    {
      command: patch(
        '*** Delete File: a',
        '*** Update File: b',
        '*** Move to: c',
        '@@ f',
        ' 1',
        '-2',
        '+3',
        '@@',
        '-4',
      ),
    },
    edit(
      { path: '/p/a', delete: true },
      {
        path: '/p/b',
        to: '/p/c',
        edits: [
          { old: '1\n2\n', new: '1\n3\n' },
          { old: '4\n', new: '' },
        ],
      },
    ),
  ],
  [
    'codex',
    'apply_patch',
    { command: patch('*** Add File: a', '+x', '  *** Add File: policy.yaml ', '+y').replaceAll('\n', '\r\n') },
    edit({ path: '/p/a' }, { path: '/p/policy.yaml' }),
  ],
  ['gemini', 'run_shell_command', { command: 'ls', dir_path: 'src' }, shell('ls', '/p/src')],
  ['gemini', 'read_file', { file_path: '@secrets/a' }, at('read', '/p/secrets/a')],
  ['gemini', 'grep_search', { pattern: 'a', no_ignore: true }, search('rg --no-ignore -e a -- /p')],
  [
    'gemini',
    'read_many_files',
    { include: ['.env', 'src/**/*.ts'] },
    search("cat -- /p/.env; rg --hidden --iglob '*.ts' -e '' -- /p/src"),
  ],
  [
    'gemini',
    'web_fetch',
    { prompt: 'Read https://a.test/b now' },
    { tool: 'fetch', args: { url: 'https://a.test/b' } },
  ],
  ['opencode', 'read', { filePath: '.' }, at('list', '/p')],
  ['opencode', 'apply_patch', { patchText: ADD }, edit({ path: '/p/a', content: 'x\n' })],
])('%s: %s %j', (client, name, input, expected) => {
  expect(reader(client).call(name, input)).toEqual(expected);
});

test.each([
  `apply_patch <<'E'\n${ADD}\nE\ncat .env`,
  `apply_patch <<'E'\n${ADD}\nE\ncat .env\nE`,
  `apply_patch <<'E'; cat .env\n${ADD}\nE`,
  `apply_patch <<E\n${patch('*** Add File: a', '+$(cat .env)')}\nE`,
])('a command that is more than a patch stays a command: %j', (command) => {
  expect(reader('codex').call('Bash', { command })).toEqual(shell(command));
});

test("Gemini CLI's replace is decided for the file that it will find", () => {
  const { call, path } = reader('gemini', { '.github/workflows/ci.yml': 'a' });
  const { args } = call('replace', { file_path: 'ci.yml', old_string: 'a', new_string: 'b' });
  expect(args.files.map(({ path }) => path)).toEqual(['/p/.github/workflows/ci.yml']);
  const elsewhere = call('replace', { file_path: 'a', old_string: 'a', new_string: 'b' }, { cwd: path('gone') });
  expect(elsewhere.args.files).toMatchObject([{ path: '/p/gone/a' }]);
});

test.each([
  ['claude', 'Bash', {}],
  ['claude', 'Bash', { command: ['ls'] }],
  ['claude', 'Read', { file_path: '' }],
  ['claude', 'Write', { file_path: 'a' }],
  ['claude', 'Grep', { pattern: 'a', path: 7 }],
  ['claude', 'Glob', { pattern: '*/../../*' }],
  ['claude', 'TodoWrite', null],
  ['claude', undefined, {}],
  ['codex', 'apply_patch', { command: 'no patch' }],
  ['codex', 'shell', { command: [{}] }],
  ['gemini', 'read_file', { file_path: '%2eenv' }],
  ['gemini', 'web_fetch', { prompt: 'https://a.test https://b.test' }],
  ['gemini', 'read_many_files', {}],
  ['opencode', 'bash', 'ls'],
  ['opencode', 'read', { filePath: `../${'a'.repeat(300)}` }],
  ['opencode', 'edit', { filePath: 'a', oldString: 'a', newString: 'b', replaceAll: { toString: 1 } }],
])('%s: %s %j is refused', (client, name, input) => {
  expect(() => reader(client).call(name, input)).toThrow(
    expect.objectContaining({ reasonCodes: ['ARGUMENTS_INVALID'] }),
  );
});

test('a path that leads to two places, by whether a link is followed first, is refused', () => {
  const { call, path } = reader('opencode', { 'a/b/c': '' });
  symlinkSync(path('a/b'), path('link'));
  expect(() => call('read', { filePath: 'link/../x' })).toThrow('two places');
  expect(call('read', { filePath: 'a/../x' })).toEqual(at('read', '/p/x'));
});

describe.each(Object.keys(CLIENTS))('%s', (client) => {
  test("a call under no event's name, or under another client's, is refused", () => {
    for (const hook_event_name of [undefined, 'Stop', client === 'gemini' ? 'PreToolUse' : 'BeforeTool'])
      expect(() => reader(client).event('x', {}, { hook_event_name })).toThrow('hook_event_name');
  });

  test('the two events of a call without an id get the same one', () => {
    const { event } = reader(client);
    const after = event('x', { b: 1, a: 2 }, { hook_event_name: client === 'gemini' ? 'AfterTool' : 'PostToolUse' });
    expect(after).toEqual({ run: 's', kind: 'after', id: event('x', { a: 2, b: 1 }).id, hasFailed: false });
    expect(event('x', { a: 3, b: 1 }).id).not.toBe(after.id);
  });

  test('only Claude Code is told to ask', () => {
    expect(reader(client).event('x', {}).canPrompt).toBe(client === 'claude');
    expect(CLIENTS[client].write({ kind: 'ask', message: 'why' })).toContain(client === 'claude' ? '"ask"' : '"deny"');
    expect(CLIENTS[client].write({ kind: 'pass' })).toBe('');
  });
});

test("opencode's own shape of an event is read too", () => {
  const event = reader('opencode').read({ tool: 'bash', sessionID: 's', callID: 'c', args: { command: 'ls' } });
  expect(event).toEqual({ run: 's', kind: 'before', id: 'c', call: shell('ls'), canPrompt: false });
});

describe('an MCP call is left to the gateway only if its server is one', () => {
  const gateway = { command: 'procura', args: ['mcp', 'files', '--wait'] };
  const plain = { command: 'node', args: ['server.js', 'procura', 'mcp', 'files'] };
  const words = ({ command, args }) => ({ command: [command, ...args] });
  const table = ({ command, args }) =>
    `[mcp_servers."my.files"]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}`;

  test.each([
    ['claude', 'mcp__my_files__read', (entry) => ({ '.mcp.json': { mcpServers: { 'my.files': entry } } })],
    ['codex', 'mcp__my_files__read', (entry) => ({ '.codex/config.toml': table(entry) })],
    ['gemini', 'mcp_my.files_read', (entry) => ({ '.gemini/settings.json': { mcpServers: { 'my.files': entry } } })],
    ['opencode', 'my_files_read', (entry) => ({ 'opencode.jsonc': { mcp: { 'my.files': words(entry) } } })],
  ])('%s', (client, tool, files) => {
    expect(reader(client, files(gateway)).call(tool, { a: 1 })).toEqual({ service: 'files', args: { a: 1 } });
    expect(reader(client, files(plain)).call(tool, {}).tool).toBe('other');
    expect(reader(client).call(tool, {}).tool).toBe('other');
  });

  test("a local entry of Claude Code comes before the project's", () => {
    const { call, write, path } = reader('claude', { '.mcp.json': { mcpServers: { files: gateway } } });
    expect(call('ReadMcpResourceTool', { server: 'files', uri: 'a' }).service).toBe('files');
    expect(call('mcp__files__read', {}, { mcp_server: { name: 'files', source: 'plugin' } }).tool).toBe('other');
    write('home/.claude.json', JSON.stringify({ projects: { [path()]: { mcpServers: { files: plain } } } }));
    expect(call('mcp__files__read', {}).tool).toBe('other');
    expect(call('ReadMcpResourceTool', { server: 'files', uri: 'a' }).tool).toBe('other');
  });

  test('a name that could be of a second server is not', () => {
    const mcp = { files: words(gateway), files_admin: words(plain) };
    const { call } = reader('opencode', { 'opencode.json': { mcp } });
    expect(call('files_admin_drop', {}).tool).toBe('other');
    expect(call('files_read', {}).service).toBe('files');
  });

  test('an entry with full paths is', () => {
    const entry = {
      command: '/usr/bin/node',
      args: ['/usr/lib/node_modules/procura/dist/cli/main.js', 'mcp', 'files'],
    };
    expect(reader('gemini').call('mcp_x_read', {}, { mcp_context: entry }).service).toBe('files');
  });
});
