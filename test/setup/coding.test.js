import { existsSync, readdirSync, renameSync, statSync, symlinkSync } from 'node:fs';
import { parse } from 'jsonc-parser';
import { getStaticTOMLValue, parseTOML } from 'toml-eslint-parser';
import { expect, test } from 'vitest';
import { SERVERS, statusOf } from '../mcp/support.js';
import { environmentOf, json, person, SCRIPT, scripted } from './coding-support.js';
import { remoteServer } from './support.js';

const SERVER = JSON.stringify(SERVERS.scripted);
const saved = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;

const FILES = {
  '.mcp.json': saved(`{
	// Mine.
	"mcpServers": { "reports": {
		"command": "node",
		"args": [${SERVER}, "--token", "hunter2-arg"],
		"env": { "KEY": "hunter2-env", "LEVEL": "debug", "MINE": "\${FROM_SHELL}", "ELSE": "\${UNSET_HERE:-plain}" },
	} },
}`),
  '.codex/config.toml': saved(`model = "m" # Mine.

[mcp_servers.reports]
command = 'node'
args = [
  ${SERVER}, # The server.
]
env_vars = ["FROM_SHELL", "UNSET_HERE"]
tool_timeout_sec = 10

[mcp_servers.reports.env]
KEY = "hunter2-codex"

[mcp_servers.off]
command = "./missing"
enabled = false
`),
  '.gemini/settings.json': json({
    mcpServers: { reports: scripted({ env: { KEY: 'hunter2-gemini', MINE: '$FROM_SHELL' }, trust: true }) },
  }),
  'opencode.jsonc': json({
    mcp: { reports: { type: 'local', command: ['node', SERVERS.scripted], environment: { MINE: '{env:FROM_SHELL}' } } },
  }),
};

test('four clients are wrapped from a subfolder with nothing private in the files, and come back byte for byte', async () => {
  const me = person({ ...SCRIPT, ...FILES, 'src/a.txt': '' });
  const before = me.visible();
  expect(await me.cli(['wrap'], 'app/src')).toMatchObject({ code: 1, stdout: expect.stringContaining('scripted.js') });
  expect(readdirSync(me.path('app')).filter((name) => /procura|jsonl/.test(name))).toEqual([]);

  const { stdout, stderr } = await me.run(['wrap', '--yes'], 'app/src');
  const wrapped = me.visible();
  expect(stdout + stderr + Object.values(wrapped).join()).not.toContain('hunter2');
  expect(Object.values(wrapped).join()).not.toContain(me.folder);
  expect(
    Object.keys(wrapped)
      .filter((name) => !(name in before))
      .sort(),
  ).toEqual([
    '.claude/settings.json',
    '.codex/hooks.json',
    '.opencode/.gitignore',
    '.opencode/plugins/procura.js',
    'policy.yaml',
    'procura.yaml',
  ]);
  expect(stderr).toContain('off is left as it is: it is disabled');
  expect(statSync(me.path('app/.procura/secrets/reports.json')).mode & 0o777).toBe(0o600);

  const claude = parse(wrapped['.mcp.json'].slice(1)).mcpServers.reports;
  const codex = getStaticTOMLValue(parseTOML(wrapped['.codex/config.toml'].slice(1))).mcp_servers.reports;
  const gemini = JSON.parse(wrapped['.gemini/settings.json']).mcpServers.reports;
  const opencode = JSON.parse(wrapped['opencode.jsonc']).mcp.reports;
  expect(claude).toEqual({ command: 'procura', args: ['mcp', 'reports', '--wait'] });
  expect(codex).toMatchObject({ env_vars: ['FROM_SHELL', 'UNSET_HERE', 'KEY'], tool_timeout_sec: 60 });
  expect(gemini).toMatchObject({ env: { FROM_SHELL: '${FROM_SHELL}' }, trust: true });
  const [ofClaude, ofCodex, ofGemini, ofOpencode] = await Promise.all(
    [claude.args, codex.args, gemini.args, opencode.command.slice(1)].map(async (args) =>
      environmentOf(await me.gateway(args, 'app/src', { FROM_SHELL: 'mine', KEY: 'of another program' })),
    ),
  );
  expect(ofClaude).toMatchObject({ KEY: 'hunter2-env', LEVEL: 'debug', MINE: 'mine', ELSE: 'plain' });
  expect(ofCodex).toMatchObject({ KEY: 'hunter2-codex', FROM_SHELL: 'mine' });
  expect(ofCodex).not.toHaveProperty('UNSET_HERE');
  expect(ofGemini).toMatchObject({ KEY: 'hunter2-gemini', MINE: 'mine' });
  expect(ofOpencode).toMatchObject({ MINE: 'mine' });

  await me.run(['wrap']);
  expect(me.visible()).toEqual(wrapped);
  me.write('app/procura.yaml', 'broken: [');
  await me.run(['unwrap', '--yes'], 'app/src');
  expect(me.visible()).toEqual({ ...before, 'procura.yaml': 'broken: [', 'policy.yaml': wrapped['policy.yaml'] });
  expect(['.claude', '.opencode'].filter((name) => existsSync(me.path('app', name)))).toEqual([]);
});

test('unwrap keeps later edits, and gives back a secret as it is now', async () => {
  const me = person({ ...SCRIPT, ...FILES });
  await me.run(['wrap', '--yes']);
  const edits = {
    '.mcp.json': (text) => text.replace('// Mine.', '// Still mine.\r\n\t// And more.'),
    '.codex/config.toml': (text) => `${text}\r\n[tui]\r\ntheme = "dark"\r\n`,
  };
  for (const [name, edit] of Object.entries(edits)) me.write(`app/${name}`, edit(me.read(`app/${name}`)));
  me.write('app/.procura/secrets/reports-2.json', '{ "KEY": "rotated" }');
  const gemini = JSON.parse(me.read('app/.gemini/settings.json'));
  gemini.mcpServers.reports.env.ADDED = '1';
  me.write('app/.gemini/settings.json', JSON.stringify({ ...gemini, theme: 'dark' }));
  me.write('app/.claude/settings.json', json({ ...JSON.parse(me.read('app/.claude/settings.json')), model: 'm' }));

  await me.run(['unwrap', '--yes']);
  for (const [name, edit] of Object.entries(edits))
    expect(me.read(`app/${name}`)).toBe(edit(FILES[name]).replace('hunter2-codex', 'rotated'));
  const { reports } = JSON.parse(FILES['.gemini/settings.json']).mcpServers;
  expect(JSON.parse(me.read('app/.gemini/settings.json'))).toEqual({
    mcpServers: { reports: { ...reports, env: { ...reports.env, ADDED: '1' } } },
    theme: 'dark',
  });
  expect(JSON.parse(me.read('app/.claude/settings.json'))).toEqual({ model: 'm' });
});

test('in a worktree, a broken configuration does not stop a revocation', async () => {
  const me = person({ 'src/keep': '' });
  await me.run(['wrap', 'claude', '--yes']);
  me.commit();
  me.git('app', 'worktree', 'add', '../tree');
  me.write('tree/procura.yaml', `${me.read('tree/procura.yaml')}webhook: [unclosed\n`);
  expect((await me.cli(['grants', 'revoke', 'coding-agent'], 'tree')).code).toBe(0);
  expect((await me.run(['log'])).stdout).toContain('grant.revoked');
});

test('the set-up follows a worktree, a move and a clone, and a clone starts nothing until it is accepted', async () => {
  const me = person({ ...SCRIPT, 'src/keep': '' });
  const servers = {
    files: { command: 'node', args: [SERVERS.filesystem, me.path('app')] },
    reports: scripted({ env: { KEY: 'hunter2', DATA: me.path('app/data.json') } }),
  };
  me.write('app/.mcp.json', json({ mcpServers: servers }));
  await me.run(['wrap', 'claude', '--yes']);
  me.commit();
  const write = async (folder) => {
    const client = await me.gateway(['mcp', 'files'], folder);
    expect(statusOf(await client.call('write_file', { path: 'src/a.txt', content: folder }))).toBe('done');
    expect(me.read(`${folder}/src/a.txt`)).toBe(folder);
    await client.close();
  };

  me.git('app', 'worktree', 'add', '../tree');
  await write('tree');
  expect(existsSync(me.path('app/src/a.txt'))).toBe(false);
  expect(await environmentOf(await me.gateway(['mcp', 'reports'], 'tree'))).toMatchObject({
    KEY: 'hunter2',
    DATA: me.path('tree/data.json'),
  });
  renameSync(me.path('app'), me.path('moved'));
  await write('moved');
  expect((await me.run(['log'], 'moved/src')).stdout).toContain('files/write_file');

  me.git('.', 'clone', 'moved', 'clone');
  expect((await me.cli(['mcp', 'reports'], 'clone', { KEY: 'k' })).stderr).toContain('SETUP_NOT_ACCEPTED');
  expect(await me.setUp('claude', { folder: 'clone' })).toMatchObject({ result: 'SETUP_NOT_ACCEPTED' });
  const asked = await me.cli(['wrap'], 'clone');
  expect(asked).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/not been accepted.*scripted\.js.*starter: /s),
  });
  expect(me.git('clone', 'status', '--porcelain', '--ignored')).toBe('');

  const { stderr } = await me.run(['wrap', '--yes'], 'clone');
  expect(stderr).toContain(`needs the variable KEY.\nPut it in ${me.path('clone/.procura/secrets/reports.json')}`);
  expect(me.git('clone', 'status', '--porcelain')).toBe('');
  await write('clone');

  await me.run(['unwrap', 'claude', '--yes'], 'clone');
  expect(JSON.parse(me.read('clone/.mcp.json')).mcpServers).toEqual({
    files: { command: 'node', args: [SERVERS.filesystem, '.'] },
    reports: scripted({ env: { KEY: '${KEY}', DATA: me.path('clone/data.json') } }),
  });
  expect(existsSync(me.path('clone/.claude'))).toBe(false);
});

test("a remote server's token leaves the client's file, and still reaches the server", async () => {
  const { url, called } = await remoteServer('Bearer hunter2');
  const original = `[mcp_servers.remote]\nurl = "${url}"\nhttp_headers = { Authorization = "Bearer hunter2" }\nenv_http_headers = { X-Team = "UNSET_HERE" }\n`;
  const me = person({ '.codex/config.toml': original });
  await me.run(['wrap', 'codex', '--yes']);
  expect(Object.values(me.visible()).join()).not.toContain('hunter2');
  expect(me.read('app/.codex/config.toml')).not.toMatch(/url|headers/);
  expect(statusOf(await (await me.gateway(['mcp', 'remote'])).call('get_report', {}))).toBe('done');
  expect(called).toEqual(['get_report']);
  await me.run(['unwrap', 'codex', '--yes']);
  expect(me.read('app/.codex/config.toml')).toBe(original);
});

test('wrapping again undoes no revocation, unless a new grant is asked for', async () => {
  const me = person();
  await me.run(['wrap', 'codex', '--yes']);
  await me.run(['grants', 'revoke', 'coding-agent']);
  expect((await me.run(['wrap', 'codex', '--yes'])).stderr).toContain('coding-agent is revoked');
  const { json: result, stderr } = await me.run(['wrap', '--new-grant', '--json']);
  expect(result.grant).not.toBe('coding-agent');
  expect(stderr).not.toContain('revoked');
});

test("disabled servers are not started in either form, and the user's own are named", async () => {
  const mcpServers = { a: scripted(), b: scripted(), older: { type: 'ws', url: 'ws://127.0.0.1:9/ws' } };
  const me = person({
    ...SCRIPT,
    '.mcp.json': json({ mcpServers }),
    '.claude/settings.local.json': json({ disabledMcpjsonServers: ['a'] }),
  });
  const project = { disabledMcpServers: ['b', 'local'], mcpServers: { local: scripted() } };
  me.write('home/.claude.json', json({ projects: { [me.path('app')]: project } }));
  expect((await me.run(['wrap', me.path('home/.claude.json'), '-y', '--json'])).json.skipped).toHaveLength(1);
  me.write('home/.claude.json', json({ mcpServers: { own: scripted() }, projects: { [me.path('app')]: project } }));
  for (const [target, unguarded] of [
    ['.mcp.json', ['older']],
    ['claude', ['older', 'own']],
  ]) {
    const { json: result } = await me.cli(['wrap', target, '--yes', '--json']);
    expect(result.skipped).toEqual(['a', 'b'].map((name) => ({ name, why: 'it is disabled' })));
    expect(result.unguarded.map(({ name }) => name)).toEqual(unguarded);
  }
  expect(existsSync(me.path('app/received.jsonl'))).toBe(false);
});

test('what "wrap FILE" set up is taken over with its rules, except under a grant that has ended', async () => {
  const original = json({ mcpServers: { reports: scripted({ env: { KEY: 'hunter2' } }), ended: scripted() } });
  const me = person({ ...SCRIPT, '.mcp.json': original });
  await me.run(['wrap', '.mcp.json', '--yes']);
  await me.run(['grants', 'revoke', 'ended']);
  const rule = '  - { name: mine, tools: [reports/*], when: has(args.x), effect: deny } # Kept.\n';
  me.write('app/policy.yaml', me.read('app/policy.yaml') + rule);

  expect((await me.run(['wrap', 'claude', '--yes'])).stderr).toContain('grant of its own, ended, which is revoked');
  const { reports, ended } = JSON.parse(me.read('app/.mcp.json')).mcpServers;
  expect(ended.args).toContain('--grant');
  expect(reports).toEqual({ command: 'procura', args: ['mcp', 'reports', '--wait'] });
  expect(me.read('app/policy.yaml')).toContain(rule);
  expect(me.yaml('app/policy.yaml').starter).toEqual(['reports', 'ended', 'agent']);
  const client = await me.gateway(reports.args);
  expect(await environmentOf(client)).toMatchObject({ KEY: 'hunter2' });
  expect(statusOf(await client.call('get_report', { x: 1 }))).toBe('denied');
  await me.run(['unwrap', '--yes']);
  expect(me.read('app/.mcp.json')).toBe(original);
});

test('an entry of "wrap FILE" that is started in a worktree never writes to the main checkout', async () => {
  const me = person({
    '.mcp.json': json({ mcpServers: { files: { command: 'node', args: [SERVERS.filesystem, '.'] } } }),
  });
  await me.run(['wrap', '.mcp.json', '--yes']);
  me.commit();
  const args = JSON.parse(me.read('app/.mcp.json')).mcpServers.files.args.slice(1);
  for (const [folder, status] of [
    ['app/.claude/worktrees/one', 'done'],
    ['beside', 'denied'],
  ]) {
    me.git('app', 'worktree', 'add', me.path(folder));
    const client = await me.gateway(args, folder);
    expect(statusOf(await client.call('write_file', { path: 'a.txt', content: '' }))).toBe(status);
    expect(existsSync(me.path(folder, 'a.txt'))).toBe(status === 'done');
  }
  expect(existsSync(me.path('app/a.txt'))).toBe(false);
});

test('before a run, what was written here is set up unasked, and a server from elsewhere needs a yes', async () => {
  const me = person({ ...SCRIPT, '.mcp.json': json({ mcpServers: { reports: scripted() } }) });
  me.commit();
  me.git('.', 'clone', 'app', 'clone');
  const commandIn = (folder, name) => JSON.parse(me.read(`${folder}/.mcp.json`)).mcpServers[name].command;
  expect(await me.setUp('claude')).toMatchObject({ result: me.path('app/procura.yaml') });
  expect(commandIn('app', 'reports')).toBe('procura');
  expect(await me.setUp('claude')).toEqual({ result: me.path('app/procura.yaml'), stderr: '' });
  await me.setUp('gemini');
  expect(me.read('app/.gemini/settings.json')).toContain('procura hook gemini');

  const { mcpServers } = JSON.parse(me.read('app/.mcp.json'));
  me.write('app/.mcp.json', json({ mcpServers: { ...mcpServers, later: scripted() } }));
  expect((await me.setUp('claude')).stderr).toMatch(/not wrapped.*later/);
  expect(commandIn('app', 'later')).toBe('node');

  expect((await me.setUp('claude', { folder: 'clone' })).stderr).toMatch(/not wrapped.*reports/);
  expect(existsSync(me.path('clone/received.jsonl'))).toBe(false);
  await me.setUp('claude', { folder: 'clone', yes: true });
  expect(commandIn('clone', 'reports')).toBe('procura');
});

test('before a run, a configuration from elsewhere guards a coding agent only after a yes', async () => {
  const me = person({ 'procura.yaml': '{ "services": {}, "policy": { "default": "deny" } }\n' });
  me.commit();
  me.git('.', 'clone', 'app', 'clone');
  expect(await me.setUp(undefined, { folder: 'clone' })).toMatchObject({ result: 'SETUP_NOT_ACCEPTED' });
  expect(me.git('clone', 'status', '--porcelain', '--ignored')).toBe('');
  await me.setUp(undefined);
  expect(me.git('app', 'status', '--porcelain')).toBe(' M procura.yaml\n');
  const read = async (path) =>
    (
      await me.cli([
        'explain',
        'agent/read',
        '--grant',
        'coding-agent',
        '--args',
        JSON.stringify({ path: me.path('app', path) }),
      ])
    ).stdout;
  expect(await read('README.md')).toMatch(/^allow/i);
  expect(await read('.env')).toContain('agent-secrets');

  me.write('app/inner/procura.yaml', 'observe: true\n');
  expect(await me.setUp(undefined, { folder: 'app/inner' })).toMatchObject({ result: 'SETUP_NOT_ACCEPTED' });
});

test.each([
  ['home', ['wrap', 'claude'], /cannot be a project/, () => {}],
  ['app', ['wrap', 'cluade'], /neither a client nor a file.*claude/s, () => {}],
  [
    'app',
    ['wrap', 'codex'],
    /config\.toml:2: this is not TOML/,
    (me) => me.write('app/.codex/config.toml', 'a = 1\nb = ['),
  ],
  ['app', ['wrap', 'claude'], /"a" is here twice/, (me) => me.write('app/.mcp.json', '{"mcpServers":{"a":{},"a":{}}}')],
  ['app', ['wrap', 'claude'], /leads out of the project/, (me) => symlinkSync('../home', me.path('app/.claude'))],
  ['app', ['wrap', 'claude'], /tracked by git/, (me) => me.write('app/.procura/id', '') && me.commit()],
])('in %s, %j writes nothing and says why: %s', async (folder, args, why, prepare) => {
  const me = person();
  prepare(me);
  const before = me.files();
  expect(await me.cli([...args, '--yes'], folder)).toMatchObject({ code: 2, stderr: expect.stringMatching(why) });
  expect(me.files()).toEqual(before);
});
