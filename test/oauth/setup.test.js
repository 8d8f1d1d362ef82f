import { expect, test } from 'vitest';
import { rawClient, statusOf } from '../mcp/support.js';
import { json, person } from '../setup/coding-support.js';
import { TEXT, tool, workspace } from '../setup/support.js';
import { hostedServer, listening, login, textOf } from './support.js';

const started = (site, name) => {
  const { args, env } = JSON.parse(site.read('client.json')).mcpServers[name];
  return rawClient(site, args, { env }).handshake();
};

test.each([
  ['a bare URL', ({ url }) => ({ url })],
  ['an SSE entry', ({ sseUrl }) => ({ type: 'sse', url: sseUrl })],
  ['mcp-remote before an SSE server', ({ sseUrl }) => ({ command: 'npx', args: ['-y', 'mcp-remote@latest', sseUrl] })],
])('wrap FILE guards %s, and a gateway that runs takes over the first login and its tools', async (_, entryOf) => {
  const hosted = await hostedServer();
  const before = json({ mcpServers: { notes: entryOf(hosted) } });
  const site = workspace({ 'client.json': before });
  const wrapping = await site.run(['wrap', 'client.json', '--yes', '--json']);
  expect(wrapping.json).toMatchObject({ wrapped: [{ service: 'notes' }], unguarded: [] });
  expect(wrapping.stderr).toContain('"procura login notes"');

  const client = await started(site, 'notes');
  expect(client.messages[0].result.instructions).toContain('"procura login notes"');
  expect((await client.request('tools/list')).result.tools).toEqual([]);
  expect(textOf(await client.call('list_notes', {}))).toContain('"procura login notes"');

  const { code, output } = await login(site.folder, ['notes']);
  expect(code, output).toBe(0);
  await client.next(({ method }) => method === 'notifications/tools/list_changed');
  expect((await client.request('tools/list')).result.tools).toHaveLength(2);
  expect(textOf(await client.call('list_notes', {}))).toBe('notes of owner');
  expect(statusOf(await client.call('delete_note', {}))).toBe('approval_required');
  expect(hosted.calls).toEqual([{ tool: 'list_notes', account: 'owner' }]);
  await site.expectSound();
  await site.run(['unwrap', 'client.json', '--yes']);
  expect(site.read('client.json')).toBe(before);
});

/** A server that registers nobody, and a client that its operator has registered. */
async function withOwnClient(path) {
  const { server, origin } = await listening();
  server.close();
  const { port } = new URL(origin);
  const client = { client_id: 'ours', client_secret: 'MARKER-of-the-client-0123456789' };
  const registered = {
    ...client,
    redirect_uris: [`http://localhost:${port}${path}`],
    grant_types: ['authorization_code', 'refresh_token'],
  };
  return { hosted: await hostedServer({ clients: [registered], registers: false }), client, port };
}

test("wrap claude takes over the entry's client, and commits none of its secrets", async () => {
  const { hosted, client, port } = await withOwnClient('/callback');
  const oauth = { clientId: 'ours', clientSecret: client.client_secret, callbackPort: +port, scopes: 'notes admin' };
  const before = json({ mcpServers: { notes: { type: 'http', url: hosted.url, oauth } } });
  const site = person({ '.mcp.json': before });
  expect((await site.run(['wrap', 'claude', '--yes'])).stderr).toContain('"procura login notes"');
  const gateway = await site.gateway(['mcp', 'notes']);

  const env = { HOME: site.path('home'), XDG_CONFIG_HOME: '' };
  const { code, output, url } = await login(site.path('app'), ['notes'], { env });
  expect(code, output).toBe(0);
  expect(new URL(url).searchParams.get('scope')).toBe('notes admin offline_access');
  expect(textOf(await gateway.call('list_notes', {}))).toBe('notes of owner');
  expect(textOf(await (await site.gateway(['mcp', 'notes'])).call('list_notes', {}))).toBe('notes of owner');
  expect(JSON.stringify(site.visible())).not.toContain('MARKER');
  expect((await site.run(['wrap', 'claude', '--yes'])).stderr).not.toContain('login');

  hosted.metadata.authorization_servers = [(await hostedServer()).issuer.url];
  expect(await site.cli(['login', 'notes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the client's secret"),
  });
  await site.run(['unwrap', '--yes']);
  expect(site.read('app/.mcp.json')).toBe(before);
});

test("wrap FILE takes mcp-remote's client and headers apart, and unwrap puts them together", async () => {
  const { hosted, client, port } = await withOwnClient('/oauth/callback');
  const options = ['--static-oauth-client-info', JSON.stringify(client), '--header', 'X-Team:${TEAM}'];
  const entry = { command: 'npx', args: ['mcp-remote', hosted.url, port, ...options], env: { TEAM: 'blue' } };
  const before = json({ mcpServers: { notes: entry } });
  const site = workspace({ 'client.json': before });
  const { stdout } = await site.run(['wrap', 'client.json', '--yes']);
  const { code, output } = await login(site.folder, ['notes']);
  expect(code, output).toBe(0);
  expect(textOf(await (await started(site, 'notes')).call('list_notes', {}))).toBe('notes of owner');
  expect(hosted.seen.at(-1).headers['x-team']).toBe('blue');
  const { 'client.json': _, ...others } = site.files();
  expect(JSON.stringify([others, stdout])).not.toContain('MARKER');
  await site.run(['unwrap', 'client.json', '--yes']);
  expect(site.read('client.json')).toBe(before);
});

test.each([
  ['codex', '.codex/config.toml', ({ url }) => `[mcp_servers.notes]\nurl = "${url}"\nscopes = ["notes"]\n`],
  [
    'gemini',
    '.gemini/settings.json',
    ({ sseUrl }) => json({ mcpServers: { notes: { url: sseUrl, oauth: { enabled: true, scopes: ['notes'] } } } }),
  ],
  [
    'opencode',
    'opencode.json',
    ({ url }) => json({ mcp: { notes: { type: 'remote', url, oauth: { scope: 'notes' } } } }),
  ],
])('wrap %s leaves no server that needs a login unguarded', async (name, file, textFor) => {
  const before = textFor(await hostedServer());
  const site = person({ [file]: before });
  expect((await site.run(['wrap', name, '--yes', '--json'])).json.unguarded).toEqual([]);
  expect(site.yaml('app/procura.yaml').services.notes.oauth).toEqual({ scopes: ['notes'] });
  expect(site.read(`app/${file}`)).not.toMatch(/scope|127\.0\.0\.1/);
  await site.run(['unwrap', '--yes']);
  expect(site.read(`app/${file}`)).toBe(before);
});

test('init takes a URL, and says to log in', async () => {
  const hosted = await hostedServer();
  const site = workspace({});
  expect((await site.run(['init', '--name', 'notes', '--', hosted.url])).stdout).toContain('procura login notes');
  expect((await site.run(['check'])).stdout).toContain('procura login notes');
  expect((await login(site.folder, ['notes'])).code).toBe(0);
  expect(Object.keys(site.yaml('procura.yaml').services.notes.tools)).toEqual(['list_notes', 'delete_note']);
  await site.expectSound();
});

test('the first login recognises a server that has a profile', async () => {
  const tools = [
    tool('resolve-library-id', { query: TEXT, libraryName: TEXT }),
    tool('query-docs', { libraryId: TEXT, query: TEXT }),
  ];
  const hosted = await hostedServer({ toolsOf: () => tools });
  const site = workspace({ 'client.json': json({ mcpServers: { docs: { url: `${hosted.url}#context7` } } }) });
  await site.run(['wrap', 'client.json', '--yes']);
  const client = await started(site, 'docs');
  expect((await login(site.folder, ['docs'])).code).toBe(0);
  expect(site.yaml('procura.yaml').services.docs.profile).toBe('context7');
  expect(textOf(await client.call('query-docs', { libraryId: '/a/b', query: 'c' }))).toBe('notes of owner');
});
