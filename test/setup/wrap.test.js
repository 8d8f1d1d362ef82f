import { chmodSync, cpSync, lstatSync, mkdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { parse } from 'jsonc-parser';
import { expect, test } from 'vitest';
import { rawClient, SERVERS, statusOf } from '../mcp/support.js';
import { BIN } from '../support/project.js';
import { remoteServer, tool, workspace } from './support.js';

const json = (value) => `${JSON.stringify(value, null, 2)}\n`;
const SCRIPT = { 'script.json': json({ tools: [tool('get_report'), tool('wipe')] }) };
const scripted = (more) => ({ command: process.execPath, args: [SERVERS.scripted], ...more });

/** Starts an entry as a client would, in a folder that has nothing to do with it. */
function launch({ command, args, env }, filled) {
  expect(command).toBe(process.execPath);
  return rawClient({ folder: tmpdir() }, args, { env: { ...env, ...filled } }).handshake();
}

/** An entry's variables as an editor fills them in. */
const filledIn = ({ env }, { folder }) =>
  Object.fromEntries(Object.entries(env).map(([key, value]) => [key, value.replace('${workspaceFolder}', folder)]));

const environmentOf = async (client) =>
  JSON.parse(Buffer.from((await client.call('get_report', { mode: 'env' })).result.content[0].text, 'hex'));

const filesWith = (site, text) =>
  Object.entries(site.files()).flatMap(([name, content]) => (content.includes(text) ? name : []));

test('a linked VS Code file with a BOM, CRLF and comments is guarded, and comes back byte for byte', async () => {
  const original = `\ufeff{
	// Mine.
	"inputs": [{ "id": "key", "type": "promptString", "password": true }],
	"servers": {
		"my files": {
			"type": "stdio",
			"command": ${JSON.stringify(process.execPath)},
			"args": [
				${JSON.stringify(SERVERS.filesystem)}, // The server.
				"\${workspaceFolder}/src",
			],
		},
		"reports": {
			"command": ${JSON.stringify(process.execPath)},
			"args": [${JSON.stringify(SERVERS.scripted)}, "--token", "hunter2-arg"],
			"envFile": "\${workspaceFolder}/reports.env",
			"env": { "KEY": "hunter2-env", "ASKED": "\${input:key}", "NODE_OPTIONS": "--no-warnings", "a-b": 7 } // Last.
		},
	},
}`.replaceAll('\n', '\r\n');
  const site = workspace({ ...SCRIPT, 'real.json': original, 'src/a.txt': 'A', 'reports.env': 'FILED=yes' });
  mkdirSync(site.path('.vscode'));
  symlinkSync('../real.json', site.path('.vscode/mcp.json'));
  chmodSync(site.path('real.json'), 0o640);

  const before = site.files();
  const asked = await site.cli(['wrap', '.vscode/mcp.json']);
  expect(asked).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
  expect(asked.stdout).toMatch(/^\+.*"mcp", "my-files"/m);
  expect(site.files()).toEqual(before);

  const { stdout, stderr } = await site.run(['wrap', '.vscode/mcp.json', '--yes']);
  expect(stdout + stderr).not.toContain('hunter2');
  expect(filesWith(site, 'hunter2')).toEqual(['real.json']);
  const wrapped = site.read('real.json');
  expect(wrapped).toMatch(/^\ufeff.*Mine\..*The server\..*Last\./s);
  expect(wrapped).not.toMatch(/(?<!\r)\n/);

  const { servers } = parse(wrapped.slice(1));
  const [files, reports] = await Promise.all([
    launch(servers['my files'], filledIn(servers['my files'], site)),
    launch(servers.reports, { ASKED: 'typed', FILED: 'yes' }),
    site.expectSound(),
  ]);
  expect((await files.call('read_text_file', { path: 'a.txt' })).result.content[0].text).toBe('A');
  expect(statusOf(await files.call('read_text_file', { path: '../reports.env' }))).toBe('denied');
  expect(statusOf(await reports.call('wipe', {}))).toBe('approval_required');
  expect(await environmentOf(reports)).toMatchObject({
    KEY: 'hunter2-env',
    ASKED: 'typed',
    FILED: 'yes',
    NODE_OPTIONS: '--no-warnings',
    'a-b': '7',
  });

  await site.run(['wrap', '.vscode/mcp.json', '--yes']);
  expect(site.read('real.json')).toBe(wrapped);
  site.write('procura.yaml', 'broken: [');
  await site.run(['unwrap', site.path('.vscode/mcp.json'), '--yes'], { cwd: tmpdir() });
  expect(site.read('real.json')).toBe(original);
  expect(lstatSync(site.path('.vscode/mcp.json')).isSymbolicLink()).toBe(true);
  expect(statSync(site.path('real.json')).mode & 0o777).toBe(0o640);
});

test("Claude Code's projects get a service each, and unwrap keeps later edits", async () => {
  const site = workspace({ 'a/script.json': SCRIPT['script.json'], 'b/script.json': SCRIPT['script.json'] });
  const entry = scripted({ args: [SERVERS.scripted, '--key=old'], env: { KEY: '${UNSET_KEY:-old}', GONE: '1' } });
  const projects = Object.fromEntries(
    ['a', 'b', 'gone'].map((name) => [site.path(name), { mcpServers: { tools: entry } }]),
  );
  site.write('.claude.json', json({ numStartups: 1, projects }));
  const { json: result } = await site.run(['wrap', '.claude.json', '-y', '--json']);
  expect(result.wrapped.map(({ service }) => service)).toEqual(['tools', 'tools-2']);
  expect(result.skipped).toEqual([{ name: expect.stringContaining('gone'), why: 'its project is gone' }]);
  expect(site.yaml('procura.yaml').services['tools-2'].cwd).toBe('./b');

  const edited = JSON.parse(site.read('.claude.json'));
  const { tools } = edited.projects[site.path('a')].mcpServers;
  tools.env = { KEY: 'new', TOOLS_ARGS_1: '--key=new', ADDED: '1' };
  tools.timeout = 5;
  site.write('.claude.json', JSON.stringify({ ...edited, numStartups: 2, mcpServers: { later: scripted() } }));
  await site.run(['unwrap', '.claude.json', '-y']);
  const restored = scripted({ args: [SERVERS.scripted, '--key=new'], env: { KEY: 'new', ADDED: '1' }, timeout: 5 });
  expect(JSON.parse(site.read('.claude.json'))).toEqual({
    numStartups: 2,
    projects: { ...projects, [site.path('a')]: { mcpServers: { tools: restored } } },
    mcpServers: { later: scripted() },
  });
});

test('what is added to a wrapped entry for its server is pointed out, and unwrap gives it to the server', async () => {
  const site = workspace({
    ...SCRIPT,
    '.mcp.json': json({ mcpServers: { reports: scripted({ env: { OLD: '1' } }) } }),
  });
  await site.run(['wrap', '.mcp.json', '-y']);
  const { reports } = JSON.parse(site.read('.mcp.json')).mcpServers;
  reports.args.push('--wait', '30s', '--context=work', '--purpose', 'reports');
  site.write('.mcp.json', json({ mcpServers: { reports } }));
  expect((await site.run(['check', '--json'])).json).toEqual([]);

  reports.args.push('--verbose', './more');
  Object.assign(reports.env, { NEW: '2', TZ: 'UTC' });
  site.write('.mcp.json', json({ mcpServers: { reports } }));
  const [checked, again] = [await site.run(['check']), await site.run(['wrap', '.mcp.json', '-y'])];
  for (const text of [checked.stdout, again.stderr]) {
    expect(text).toContain('cannot start. Move them to services.reports.args');
    expect(text).toContain('sets NEW, which its server does not get. Add NEW: "${NEW}" to services.reports.env');
  }
  const other = await site.run(['wrap', '.mcp.json', '-y', '--config', 'other/procura.yaml']);
  expect(other.stderr).toContain(`guarded already, by ${site.path('procura.yaml')}`);

  await site.run(['unwrap', '.mcp.json', '-y']);
  expect(JSON.parse(site.read('.mcp.json')).mcpServers.reports).toEqual(
    scripted({ args: [SERVERS.scripted, '--verbose', './more'], env: reports.env }),
  );
});

test('a remote server keeps its token in the client file, and what cannot be guarded is named', async () => {
  const { url, called } = await remoteServer('Bearer hunter2');
  const others = {
    login: { url, headers: { Authorization: 'Bearer ${input:token}' } },
    asked: { url: '${input:address}' },
    older: { type: 'ws', url },
    garbled: { command: 'a\0' },
    broken: { command: './no-such-program' },
    mine: { command: 'npx', args: ['procura', 'mcp', 'files', '--grant', 'coder'] },
  };
  const original = json({
    mcpServers: { remote: { type: 'http', url, headers: { Authorization: 'Bearer hunter2' } }, ...others },
  });
  const site = workspace({ '.cursor/mcp.json': original });

  const { code, stderr } = await site.cli(['wrap', '.cursor/mcp.json', '-y']);
  expect(code).toBe(1);
  expect(stderr.match(/\w+(?= is NOT GUARDED)/g)).toEqual(['older', 'garbled', 'login', 'asked', 'broken']);
  expect(stderr).toContain('Only the client knows LOGIN_AUTHORIZATION');
  expect(filesWith(site, 'hunter2')).toEqual(['.cursor/mcp.json']);
  const { remote, ...rest } = JSON.parse(site.read('.cursor/mcp.json')).mcpServers;
  expect(rest).toEqual(others);
  expect(Object.keys(remote)).toEqual(['type', 'command', 'args', 'env']);
  const client = await launch(remote);
  expect(statusOf(await client.call('get_report', {}))).toBe('done');
  expect(statusOf(await client.call('wipe', {}))).toBe('approval_required');
  expect(called).toEqual(['get_report']);

  await site.cli(['wrap', '.cursor/mcp.json', '-y'], { env: { LOGIN_AUTHORIZATION: 'Bearer hunter2' } });
  expect(Object.keys(site.yaml('procura.yaml').services)).toEqual(['remote', 'login']);
  await site.run(['unwrap', '.cursor/mcp.json', '-y']);
  expect(site.read('.cursor/mcp.json')).toBe(original);
});

test('a server that init declared is not declared again, and wrapping again undoes no revocation', async () => {
  const site = workspace({ ...SCRIPT, 'claude_desktop_config.json': json({ mcpServers: { reports: scripted() } }) });
  await site.run(['init', '--', process.execPath, SERVERS.scripted]);
  const config = site.read('procura.yaml');
  const { json: result } = await site.run(['wrap', 'claude_desktop_config.json', '-y', '--json']);
  expect(result.wrapped).toEqual([{ name: 'reports', service: 'scripted', grant: 'scripted' }]);
  expect(site.read('procura.yaml')).toBe(config);

  await (await site.open()).grants.revoke('scripted');
  site.write('other.json', json({ mcpServers: { again: scripted() } }));
  expect((await site.run(['wrap', 'other.json', '-y'])).stderr).toContain('the grant scripted is revoked');
});

test("in a colleague's clone, wrap points the entries there and issues the grant", async () => {
  const original = { mcpServers: { reports: scripted({ args: [SERVERS.scripted, '${TOKEN}'], env: { KEY: 'k' } }) } };
  const [first, clone] = [workspace({ ...SCRIPT, '.mcp.json': json(original) }), workspace()];
  await first.run(['wrap', '.mcp.json', '-y']);
  cpSync(first.folder, clone.folder, { recursive: true, filter: (path) => !path.endsWith('.procura') });
  rmSync(first.folder, { recursive: true });
  clone.write('.mcp.json', clone.read('.mcp.json').replace(BIN, '/elsewhere/dist/cli/main.js'));

  await clone.run(['wrap', '.mcp.json', '-y']);
  const client = await launch(JSON.parse(clone.read('.mcp.json')).mcpServers.reports);
  expect(await environmentOf(client)).toMatchObject({ KEY: 'k' });
  await clone.run(['unwrap', '.mcp.json', '-y']);
  expect(JSON.parse(clone.read('.mcp.json'))).toEqual(original);
});

test('a project that moves keeps its ${workspaceFolder}, and is told that its grant stayed behind', async () => {
  const servers = { files: { command: process.execPath, args: [SERVERS.filesystem, '${workspaceFolder}/my src'] } };
  const [first, moved] = [workspace({ '.vscode/mcp.json': json({ servers }), 'my src/a.txt': 'A' }), workspace()];
  await first.run(['wrap', '.vscode/mcp.json', '-y']);
  expect(first.read('procura.yaml')).not.toContain(first.folder);
  cpSync(first.folder, moved.folder, { recursive: true });
  rmSync(first.folder, { recursive: true });

  const { stderr } = await moved.run(['wrap', '.vscode/mcp.json', '-y']);
  expect(stderr).toContain(`covers ${first.path('my src')}, which is gone`);
  moved.write('grants/files.yaml', { ...moved.yaml('grants/files.yaml'), authority_id: 'files-moved' });
  await moved.run(['unwrap', '.vscode/mcp.json', '-y']);
  expect(moved.read('.vscode/mcp.json')).toBe(json({ servers }));
  expect((await moved.run(['wrap', '.vscode/mcp.json', '-y'])).stderr).not.toContain('warning');
  const { files } = JSON.parse(moved.read('.vscode/mcp.json')).servers;
  const client = await launch(files, filledIn(files, moved));
  expect((await client.call('read_text_file', { path: 'a.txt' })).result.content[0].text).toBe('A');
});

test.each([
  ['{\n"mcpServers": {"a": {"command": "x"} "b": 1}}', /mcp\.json:2: this is not JSON: comma expected/],
  ['{"mcpServers": {"a": {"command": "x"},\n"a": {"command": "y"}}}', /mcp\.json:2: "a" is here twice/],
  ['{"name": "a package"}', /has no "mcpServers"/],
  ['['.repeat(100_000), /nested too deeply/],
])('a file that cannot be wrapped is left alone: %#', async (text, why) => {
  const site = workspace({ 'mcp.json': text });
  expect(await site.cli(['wrap', 'mcp.json', '-y'])).toMatchObject({ code: 2, stderr: expect.stringMatching(why) });
  expect(site.files()).toEqual({ 'mcp.json': text });
});
