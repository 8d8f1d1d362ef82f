import { expect, test } from 'vitest';
import { hostedServer, NONE, notesProject, textOf, told } from './support.js';

test('two processes refresh a token once, an outage loses nothing, and a dead refresh token asks for a login', async () => {
  const { issuer, ...hosted } = await hostedServer();
  const site = await notesProject(hosted.url);
  await site.login();
  const clients = await Promise.all([site.connect(), site.connect()]);
  const all = () => Promise.all([...clients, ...clients].map((client) => told(client, 'delete_note')));
  const RAN = Array(4).fill('notes of owner');
  expect(await all()).toEqual(RAN);

  // The issuer is slow, so that each process wants a new token before any has one.
  issuer.beforeToken = () => new Promise((resolve) => setTimeout(resolve, 2500));
  issuer.lifeSeconds = 3;
  await issuer.end('AccessToken');
  expect(await all()).toEqual(RAN);
  expect([issuer.refreshes, hosted.calls.length]).toEqual([1, 8]);

  // This one lapses by itself, and is replaced before the server sees it again.
  const lapsed = `Bearer ${issuer.tokens.at(-2)}`;
  Object.assign(issuer, { lifeSeconds: 600, beforeToken: () => {} });
  await new Promise((resolve) => setTimeout(resolve, 3000));
  hosted.seen.length = 0;
  expect(await all()).toEqual(RAN);
  expect(issuer.refreshes).toBe(2);
  expect(hosted.seen.filter(({ headers }) => headers.authorization === lapsed)).toEqual([]);

  await issuer.end('AccessToken');
  issuer.beforeToken = () => Promise.reject(Object.assign(new Error('down'), { status: 503, expose: true }));
  expect(await told(clients[0], 'delete_note')).toBe('SERVICE_UNAVAILABLE');
  issuer.beforeToken = () => {};
  expect(await all()).toEqual(RAN);

  await Promise.all([issuer.end('AccessToken'), issuer.end('RefreshToken')]);
  expect(await all()).toEqual(Array(4).fill(NONE));
  expect(textOf(await clients[0].call('list_notes', {}))).toContain('Log in again with "procura login notes"');
  expect([issuer.refreshes, hosted.calls.length, await site.procura.holds.list()]).toEqual([4, 16, []]);
  await site.login();
  expect(await all()).toEqual(RAN);
});
