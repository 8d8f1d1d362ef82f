import { existsSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { gateway, linesOf, rawClient, SERVERS, sdkClient, statusOf } from '../mcp/support.js';
import { TEXT, tool, workspace } from './support.js';

const start = (server, ...args) => ['--', process.execPath, SERVERS[server], ...args];
const scripted = (tools, files) => workspace({ 'script.json': JSON.stringify({ tools }), ...files });

test('with the filesystem server, 100 reads and edits and one risky call give one prompt', async () => {
  const secrets = ['.env', 'api/.env.production', 'tls/server.pem', '.ssh/id_ed25519', '.aws/credentials', '.npmrc'];
  const site = workspace({
    ...Object.fromEntries(secrets.map((name) => [name, 'hunter2'])),
    '.env.example': 'KEY=',
    'src/environment.js': '',
  });
  symlinkSync('.env', site.path('innocent.txt'));
  symlinkSync('src/environment.js', site.path('.env.linked'));
  await site.run(['init', ...start('filesystem', '.')]);
  await site.run(['grants', 'issue', 'grants/filesystem.yaml']);
  await site.expectSound();
  expect(site.read('policy.yaml').split('\n').length).toBeLessThan(10);

  const client = await sdkClient('2025-11-25', site, gateway('filesystem', 'filesystem'));
  const call = async (name, args) => statusOf(await client.callTool({ name, arguments: args }));
  const statuses = [];
  for (let round = 0; round < 10; round++) {
    const path = `src/${round}/keys.js`;
    for (const [name, args] of [
      ['create_directory', { path: dirname(path) }],
      ['write_file', { path, content: 'old' }],
      ['edit_file', { path: site.path(path), edits: [{ oldText: 'old', newText: 'new' }] }],
      ['read_text_file', { path: round % 2 ? path : '.env.example' }],
      ['read_multiple_files', { paths: [path, 'src/environment.js'] }],
      ['list_directory', { path: '.' }],
      ['directory_tree', { path: 'src' }],
      ['search_files', { path: site.folder, pattern: '**/*.js' }],
      ['get_file_info', { path }],
      ['list_allowed_directories', {}],
    ])
      statuses.push(await call(name, args));
  }
  expect(statuses).toEqual(Array(100).fill('done'));
  expect(site.read('src/9/keys.js')).toBe('new');

  for (const path of [...secrets, 'innocent.txt', '../outside.txt', 'policy.yaml'])
    expect(await call('read_text_file', { path }), path).toBe('denied');
  expect(await call('read_multiple_files', { paths: ['.env.example', '.env'] })).toBe('denied');
  expect(await call('read_multiple_files', { paths: ['.env.example', 'api/.ENV.production'] })).toBe('denied');
  expect(await call('read_multiple_files', { paths: ['.env.example', 'src/environment.js'] })).toBe('done');
  expect(await call('read_text_file', { path: '.env.linked' })).toBe('denied');
  expect(await call('move_file', { source: 'api/.env.production', destination: '.env.sample' })).toBe('denied');
  expect(await call('move_file', { source: '.env', destination: '.env.sample' })).toBe('denied');

  expect(await call('move_file', { source: 'src/0/keys.js', destination: 'moved.js' })).toBe('done');
  expect(site.read('moved.js')).toBe('new');
  const hook = { path: 'lefthook.yml', content: 'pre-commit: {}' };
  expect(await call('write_file', hook)).toBe('approval_required');
  expect(existsSync(site.path(hook.path))).toBe(false);
  const procura = await site.open();
  const pending = await procura.approvals.list();
  expect(pending).toHaveLength(1);
  await procura.approvals.approve(pending[0].approvalId);
  expect(await call('write_file', hook)).toBe('done');
  expect(site.read(hook.path)).toBe(hook.content);

  for (const path of [
    '.mcp.json',
    '.vscode/settings.json',
    '.claude/settings.local.json',
    '.git/hooks/pre-commit',
    'grants/filesystem.yaml',
  ])
    expect(await call('write_file', { path, content: '' }), path).toBe('approval_required');
  expect(await call('move_file', { source: 'src/1', destination: 'src/one' })).toBe('done');
});

test('paths, URLs and money are recognised, and whatever is not routine asks', async () => {
  const site = scripted([
    tool('openDocument', { filePath: TEXT }, { annotations: { readOnlyHint: true } }),
    tool('fetch', { url: TEXT }),
    tool('pay_invoice', { amount: { type: 'number' }, currency: TEXT, destination: TEXT, api_key: TEXT }),
    tool('run', { command: TEXT }),
    tool('run_there', { command: TEXT, host: TEXT }),
    tool('query', { sql: TEXT }, { annotations: { readOnlyHint: true } }),
    tool('delete_row', { id: TEXT }, { annotations: { readOnlyHint: true } }),
    tool('create_issue', { owner: TEXT, repo: TEXT, path: TEXT }),
    tool('frobnicate'),
  ]);
  const { json, stderr } = await site.run(['init', '--name', 'odd', '--json', ...start('scripted')]);
  const { tools } = site.yaml('procura.yaml').services.odd;
  expect(tools.openDocument.resources).toEqual([{ path: 'filePath', base: '.', keep: true }]);
  expect(tools.fetch.resources).toEqual([{ url: 'url' }]);
  expect(tools.pay_invoice).toEqual({
    verbs: ['transact'],
    money: { amount: 'amount', currency: 'currency' },
    secret: ['api_key'],
    pin: expect.stringMatching(/^sha256:/),
  });
  expect(tools.run.resources).toEqual([{ command: 'command', base: '.' }]);
  expect(tools.create_issue.resources).toEqual([
    { remote_path: 'path', under: 'mcp://odd/repos/{owner:lower}/{repo:lower}/files' },
  ]);
  expect(json.tools.filter(({ asks }) => asks.length === 0).map(({ name }) => name)).toEqual(['openDocument', 'query']);
  expect(site.read('procura.yaml')).toContain("verbs: [read] # guessed from the server's own annotations");
  expect(stderr).toMatch(/odd\/run_there takes shell commands, so it goes round resource rules/);
  expect(tools.query.resources).toEqual([{ sql: 'sql' }]);
  await site.expectSound();
});

test('secret files are refused where a server gives files only as resources', async () => {
  const site = workspace({ '.env': 'hunter2', 'a.txt': 'A' });
  const uri = (name) => pathToFileURL(site.path(name)).href;
  const results = {
    initialize: { capabilities: { tools: {}, resources: {} } },
    'resources/list': { resources: [{ name: 'a', uri: uri('a.txt') }] },
    'resources/read': { contents: [] },
  };
  site.write('script.json', JSON.stringify({ tools: [tool('get_status')], results }));
  await site.run(['init', ...start('scripted')]);
  await site.run(['grants', 'issue', 'grants/scripted.yaml']);
  await site.expectSound();
  const client = await rawClient(site, gateway('scripted', 'scripted')).handshake();
  expect(await client.request('resources/read', { uri: uri('a.txt') })).toHaveProperty('result');
  expect(await client.request('resources/read', { uri: uri('.env') })).toHaveProperty('error');
});

test('init and check take a malformed tool as the gateway does', async () => {
  const slipped = { name: 'get_file', inputSchema: { type: 'object', properties: { path: TEXT }, required: null } };
  const flawed = { name: 'get_list', inputSchema: { type: 'array' } };
  const site = scripted([slipped, flawed]);
  const { stderr } = await site.run(['init', ...start('scripted')]);
  expect(stderr).toMatch(/"get_list" is left out.*not the schema of an object/);
  expect(Object.keys(site.yaml('procura.yaml').services.scripted.tools)).toEqual(['get_file']);
  await site.expectSound();

  site.write('procura.yaml', `${site.read('procura.yaml')}      get_list: { verbs: [read] }\n`);
  const { json } = await site.cli(['check', '--json']);
  expect(json).toMatchObject([
    { severity: 'error', message: expect.stringContaining('get_list is hidden and refused') },
  ]);
});

test("a server's words stay text in the files and on the terminal", async () => {
  const words = 'x\nobserve: true\r# \u001b[2J\u202e\u0085\u2028policy: none ${HOME} "';
  const names = ['a: b # c', 'null', '1e3', '*star', 'constructor', 'x/y', '{z}', '${HOME}'];
  const site = scripted([
    ...names.map((name) => tool(name, { [`${words}_path`]: TEXT, 'a: b_url': TEXT }, { description: words })),
    tool('read_it', { path: { type: 'string', default: words }, kind: { enum: [words] } }),
    tool(words),
    tool('__proto__'),
    { name: 'loose', inputSchema: { type: 'object', properties: { a: { type: 'nothing' } } } },
  ]);
  const { stdout, stderr } = await site.run(['init', '--name', 'odd', ...start('scripted')]);
  const config = site.yaml('procura.yaml');
  expect(Object.keys(config)).toEqual(['version', 'policy', 'services']);
  expect(Object.keys(config.services.odd.tools)).toEqual([...names, 'read_it', 'loose']);
  expect(stderr.match(/is left out/g)).toHaveLength(2);
  for (const text of [stdout, stderr, ...['procura', 'policy', 'policy.test'].map((each) => site.read(`${each}.yaml`))])
    expect(text.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}\p{Zl}]/u);
  await site.expectSound();
});

test("a second init adds a service, and keeps every line of the user's files", async () => {
  const mine = {
    'procura.yaml': '\ufeff# Mine.\r\nservices:\r\n    own:\r\n        tools: { look: { verbs: [read] } } # Kept.',
    'policy.yaml': 'of another program',
    'grants/everything.yaml': 'mine too',
  };
  const site = workspace(mine);
  await site.run(['init', ...start('everything')]);
  await site.run(['init', ...start('modern')]);
  expect(Object.keys(site.yaml('procura.yaml').services)).toEqual(['own', 'everything-2', 'modern']);
  expect(site.read('procura.yaml').startsWith(mine['procura.yaml'])).toBe(true);
  expect(site.read('procura.yaml')).not.toMatch(/(?<!\r)\n/);
  expect(site.files()).toMatchObject({ 'policy.yaml': 'of another program', 'grants/everything.yaml': 'mine too' });

  const before = site.files();
  expect((await site.run(['init', ...start('modern')])).stdout).toContain('already declared, as modern');
  expect(await site.cli(['init', '--observe', ...start('filesystem', '.')])).toMatchObject({ code: 2 });
  expect(site.files()).toEqual(before);
  await site.expectSound();
});

test('--observe lets a risky call run and says so, and --env passes a variable without writing it', async () => {
  const site = scripted([tool('wipe')]);
  const env = { WIPE_KEY: 'hunter2' };
  const { stderr } = await site.run(['init', '--observe', '--env', 'WIPE_KEY', ...start('scripted')], { env });
  expect(stderr).toContain('OBSERVE MODE');
  expect(site.yaml('procura.yaml').services.scripted.env).toEqual({ WIPE_KEY: '${WIPE_KEY}' });
  const procura = await site.open();
  await procura.grants.issue(site.path('grants/scripted.yaml'));
  expect(await procura.guard('scripted/wipe', () => 'ran')({}, { grant: 'scripted' })).toMatchObject({ value: 'ran' });
  expect(linesOf(site.path('received.jsonl')).join()).not.toContain('tools/call');
});

test.each([
  [['--', './no-such-program'], /^procura: [^\n]* could not be started[^\n]*\n$/],
  [['--', 'node server.js .'], /without the quotes/],
  [['--', 'http://127.0.0.1:9/mcp'], /could not be reached/],
  [['node', '--no-warnings', 'server.js'], /Put -- before/],
  [['--openapi', 'api.yaml', '--env', 'KEY'], /--env is for a command/],
  [['--', process.execPath, '-e', 'process.exit(3)'], /status 3/],
  [['--env', 'KEY=value', '--', 'x'], /only a name/],
  [['--name', 'a/b', '--', 'x'], /--name a-b/],
])('init %j writes nothing, and says why', async (args, why) => {
  const site = workspace();
  const { code, stderr } = await site.cli(['init', ...args]);
  expect(code).not.toBe(0);
  expect(stderr).toMatch(why);
  expect(site.files()).toEqual({});
});
