/** Remote servers that need no login: SSE, redirects, and statuses that show a call had no effect. */
import { expect, test } from 'vitest';
import { eventually, gateway, outcomeOf, sdkClient, statusOf } from '../mcp/support.js';
import { expressApp, listening, notesProject, serveNotes } from './support.js';

async function open() {
  const web = await expressApp();
  return Object.assign(web, serveNotes(web.app));
}

const remove = async (client, text) => statusOf(await client.call('delete_note', { text }));

test.each(['/mcp', '/sse'])('at %s, 401, 403 and 429 leave no hold, and 500 does', async (path) => {
  const web = await open();
  const site = await notesProject(web.origin + path, { headers: { authorization: 'Bearer key' } });
  const client = await site.connect();
  expect(await remove(client, 'first')).toBe('done');
  const statuses = [];
  for (const status of [401, 403, 429, 500]) {
    web.intercept = ({ body }, response) =>
      body?.method === 'tools/call' &&
      response
        .status(status)
        .json(status === 500 ? {} : { jsonrpc: '2.0', id: body.id, error: { code: 1, message: 'No' } });
    statuses.push(await remove(client, 'same'));
  }
  expect(statuses).toEqual(['unavailable', 'unavailable', 'unavailable', 'outcome_unknown']);
  expect([web.calls.length, (await site.procura.holds.list()).length]).toEqual([1, 1]);
});

test('a server that wants a login for one tool still serves the others without one', async () => {
  const web = await open();
  web.intercept = ({ method, body }, response) =>
    (method === 'GET' || body?.params?.name === 'delete_note') && response.status(401).end();
  const client = await (await notesProject(`${web.origin}/mcp`, {})).connect();
  expect(outcomeOf(await client.call('delete_note', { text: 'a' })).reasonCodes).toEqual(['ACCOUNT_NOT_CONNECTED']);
  expect(statusOf(await client.call('list_notes', {}))).toBe('done');
});

test.each([307, 301])('a redirect within the origin is followed, with %i', async (status) => {
  const web = await open();
  web.intercept = ({ path }, response) => path === '/mcp' && (response.redirect(status, '/mcp/') ?? true);
  const client = await (await notesProject(`${web.origin}/mcp`, {})).connect();
  expect([await remove(client, 'a'), await remove(client, 'a')]).toEqual(['done', 'duplicate']);
  expect(web.calls).toHaveLength(1);
});

test('an SSE server serves a client of the newer generation, and is met again after its stream ends', async () => {
  const web = await open();
  const site = await notesProject(`${web.origin}/sse`, {});
  const client = await sdkClient('2026-07-28', site, gateway('notes', 'owner'));
  const list = async () => statusOf(await client.callTool({ name: 'list_notes', arguments: {} }));
  expect(await list()).toBe('done');
  const before = web.sessions.size;
  for (const session of web.sessions.values()) await session.close();
  await eventually(async () => expect(await list()).toBe('done'));
  expect(web.sessions.size).toBe(before + 1);
});

test('an SSE server cannot name an endpoint at another origin', async () => {
  const seen = [];
  const elsewhere = await listening((request, response) => seen.push(request.url) && response.end());
  const { origin } = await listening((_, response) =>
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .write(`event: endpoint\ndata: ${elsewhere.origin}\n\n`),
  );
  const client = await (await notesProject(origin, { transport: 'sse' })).connect();
  expect(client.messages[0].error.message).toContain('an endpoint at another origin');
  expect(seen).toEqual([]);
});
