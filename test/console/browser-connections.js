import { expect } from 'vitest';
import { outcomeOf } from '../mcp/support.js';
import { NEWER, OLDER, webClient } from '../mcp/web.js';
import { authorize, hostedServer, notesProject } from '../oauth/support.js';
import { records } from '../support/project.js';
import { credentials } from '../support/served.js';
import { press, sees, siteOf, submit, test, turnTo } from './browser-site.js';

test('a person connects their own account, which no other session can finish and no other principal uses', async () => {
  const hosted = await hostedServer();
  const files = await notesProject(hosted.url);
  const site = await siteOf(files);
  const { token } = await credentials(files);
  const agentOf = async (grant, version) =>
    webClient(version, { url: `${site.server.url}/mcp/notes`, token: await token(grant, 'notes') });
  const agents = await Promise.all([agentOf('owner', OLDER), agentOf('owner', NEWER), agentOf('other', OLDER)]);
  const calls = () => Promise.all(agents.map((agent) => agent.callTool({ name: 'list_notes', arguments: {} })));
  const told = async () => (await calls()).map((reply) => outcomeOf(reply)?.reasonCodes[0] ?? reply.content[0].text);
  const NONE = 'ACCOUNT_NOT_CONNECTED';
  expect(await told()).toEqual([NONE, NONE, NONE]);
  expect((await calls())[0].content[0].text).toMatch(/ at http:\S+\/console\/connections\/notes\b/);

  // Somebody begins a login, and gets the owner to open the address that it ends at.
  const other = await site.logIn('human:other', 'connections', { roles: [] });
  const leaving = other.waitForRequest(`${hosted.issuer.url}/auth?*`);
  await press(other, 'Connect');
  const stray = await authorize((await leaving).url(), 'other', (url) => url.startsWith(site.origin));
  const owner = await site.logIn('human:owner', '', { roles: [] });
  await owner.goto(stray.url);
  await sees(owner, 'was not begun in this session');
  expect(await told()).toEqual([NONE, NONE, NONE]);

  await turnTo(owner, 'Connections');
  await press(owner, 'Connect');
  await owner.getByLabel('Account', { exact: true }).fill('owner');
  await press(owner, 'Log in');
  await owner.getByText('Connected', { exact: true }).waitFor();
  expect(owner.url()).not.toContain('code');
  expect(await told()).toEqual(['notes of owner', 'notes of owner', NONE]);

  await press(owner, 'Disconnect');
  await submit(owner, 'Disconnect');
  await sees(owner, 'Not connected');
  expect(await told()).toEqual([NONE, NONE, NONE]);
  expect(hosted.calls).toHaveLength(2);
  const changes = (await records(files.procura)).filter(({ type }) => type.startsWith('account.'));
  const own = { principal: 'human:owner', service: 'notes', by: 'human:owner', as: 'principal' };
  expect(changes).toMatchObject(['connected', 'disconnected'].map((what) => ({ type: `account.${what}`, ...own })));
});
