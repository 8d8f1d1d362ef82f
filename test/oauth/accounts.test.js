import { readdirSync, readFileSync } from 'node:fs';
import { DemoInMemoryAuthProvider } from '@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js';
import { requireBearerAuth } from '@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js';
import { mcpAuthRouter } from '@modelcontextprotocol/sdk/server/auth/router.js';
import { expect, test } from 'vitest';
import { gateway, rawClient } from '../mcp/support.js';
import { records, rootGrant } from '../support/project.js';
import {
  authorize,
  expressApp,
  hostedServer,
  NONE,
  notesProject,
  serveNotes,
  startLogin,
  textOf,
  told,
} from './support.js';

test('a token serves only its principal, is shown to nobody, and ends with a logout', async () => {
  const described = (account) => [
    { name: 'list_notes', description: `For ${account}`, inputSchema: { type: 'object' } },
  ];
  const hosted = await hostedServer({ toolsOf: described });
  const site = await notesProject(hosted.url, {});
  const [owner, other] = await Promise.all([site.connect(), site.connect('other')]);
  const { output } = await site.login();
  expect([await told(owner), await told(other)]).toEqual(['notes of owner', NONE]);
  expect((await other.request('tools/list')).result.tools[0].description).toContain('procura login notes');
  await site.login('other');
  expect([await told(owner), await told(other)]).toEqual(['notes of owner', 'notes of other']);
  expect((await other.request('tools/list')).result.tools[0].description).toBe('For other');
  expect(textOf(await owner.call('list_notes', { text: 'token' }))).toContain('masked');

  const { json } = await site.cli(['logout', 'notes', '--principal', 'owner', '--json']);
  expect(json.revoked).toBe(true);
  expect(await hosted.issuer.provider.RefreshToken.find(hosted.issuer.tokens[1])).toBeUndefined();
  expect([await told(owner), await told(other)]).toEqual([NONE, 'notes of other']);
  const log = await records(site.procura);
  expect(log.flatMap(({ type }) => type.match(/^account\.(.*)/)?.[1] ?? [])).toEqual([
    'connected',
    'connected',
    'disconnected',
  ]);
  const state = readdirSync(site.path('.procura'), { withFileTypes: true }).filter((each) => each.isFile());
  const stored = state.map(({ name }) => readFileSync(site.path('.procura', name), 'latin1'));
  const everything = JSON.stringify([log, stored, output, owner.lines, owner.stderr, other.lines]);
  expect(hosted.issuer.tokens.filter((token) => everything.includes(token))).toEqual([]);
});

test('a token goes with no call of another tenant, and to no changed URL', async () => {
  const hosted = await hostedServer();
  const site = await notesProject(hosted.url, {});
  expect((await site.login()).code).toBe(0);
  await (await site.open({ tenant: 'second' })).grants.issue(rootGrant({ resources: ['mcp://notes/**'] }));
  expect(await told(await rawClient(site, [...gateway('notes'), '--tenant', 'second']).handshake())).toBe(NONE);
  const config = readFileSync(site.path('procura.yaml'), 'utf8');
  site.write('procura.yaml', config.replace('/mcp', '/sse'));
  expect(await told(await site.connect())).toBe(NONE);
  expect(hosted.seen.filter(({ path, headers }) => path === '/sse' && headers.authorization)).toEqual([]);
});

test("the SDK's own authorization server connects an account", async () => {
  const web = await expressApp();
  const provider = new DemoInMemoryAuthProvider();
  const url = `${web.origin}/mcp`;
  web.app.use(mcpAuthRouter({ provider, issuerUrl: new URL(web.origin), resourceServerUrl: new URL(url) }));
  const { calls } = serveNotes(web.app, requireBearerAuth({ verifier: provider }));
  const site = await notesProject(url);
  const { code, output, url: opened } = await site.login();
  expect(code, output).toBe(0);
  expect(Object.fromEntries(new URL(opened).searchParams)).toMatchObject({
    resource: url,
    code_challenge_method: 'S256',
  });
  await (await site.connect()).call('list_notes', {});
  expect(calls).toHaveLength(1);
  expect(
    web.seen.filter(({ path, headers }) => path !== '/authorize' && !/^procura\//.test(headers['user-agent'])),
  ).toEqual([]);
});

test('a login takes no answer with another state or issuer, and says when it is refused', async () => {
  const hosted = await hostedServer();
  const site = await notesProject(hosted.url);
  const first = startLogin(site.folder, ['notes']);
  const back = new URL((await authorize(await first.url, 'owner', (url) => url.includes('/callback?'))).url);
  const changed = (name) => back.href.replace(`${name}=`, `${name}=x`);
  expect((await fetch(changed('state'))).status).toBe(400);
  expect((await fetch(changed('iss'))).status).toBe(400);
  expect(await first.ended).toMatchObject({ code: 1, output: expect.stringContaining('from another issuer') });
  expect(await site.login('nobody')).toMatchObject({ code: 1, output: expect.stringContaining('access_denied') });
  expect(hosted.issuer.tokens).toEqual([]);
});
