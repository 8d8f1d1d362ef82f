import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { ListRootsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { expect, test } from 'vitest';
import { inHours, project, rootGrant } from '../support/project.js';
import { gateway, outcomeOf, SERVERS, sdkClient, serviceOf, statusOf } from './support.js';

const path = (name = 'path') => ({ path: name, base: './work' });

/** The server may reach the whole folder, so every refusal is Procura's. */
async function files({ service, grant } = {}) {
  const tools = {
    read_text_file: { verbs: ['read'], resources: [path()] },
    read_multiple_files: { verbs: ['read'], resources: [path('paths')] },
    write_file: { verbs: ['update'], resources: [path()] },
    move_file: { verbs: ['create', 'delete'], resources: [path('source'), path('destination')] },
    list_allowed_directories: { verbs: ['read'] },
  };
  const site = project({
    'procura.yaml': {
      policy: 'policy.yaml',
      services: { files: serviceOf('filesystem', { args: [SERVERS.filesystem, '.'], tools, ...service }) },
    },
    'policy.yaml': {
      default: 'allow',
      rules: [
        { name: 'no-secrets', resources: ['file:///**/.env'], effect: 'deny' },
        { name: 'releases', verbs: ['update'], resources: ['file:///**/release.txt'], effect: 'approval_required' },
      ],
    },
    'work/a.txt': 'inside',
    'work/.env': 'secret',
    'work-old/a.txt': 'outside',
  });
  const procura = await site.open();
  const under = (...parts) => `${pathToFileURL(site.path(...parts))}/**`;
  const issue = (fields) =>
    procura.grants.issue(
      rootGrant({ resources: [under('work'), 'mcp://files/*'], aars_actions: ['read', 'update'], ...fields }),
    );
  await issue(grant);
  async function connect(id, options) {
    const client = await sdkClient('2025-11-25', site, gateway('files', id), options);
    const names = async () => (await client.listTools()).tools.map(({ name }) => name).sort();
    return { client, names, call: (name, args) => client.callTool({ name, arguments: args }) };
  }
  return { ...site, procura, under, issue, connect };
}

const USABLE = ['list_allowed_directories', 'read_multiple_files', 'read_text_file', 'write_file'];

test('an agent reads and writes inside its grant, and nowhere else, until it is revoked', async () => {
  const site = await files();
  symlinkSync(site.path('work-old'), site.path('work/out'));
  symlinkSync(site.path('work/.env'), site.path('work/harmless.txt'));
  const { call, names } = await site.connect();
  expect(await names()).toEqual(USABLE);

  expect((await call('read_text_file', { path: 'a.txt' })).structuredContent).toEqual({ content: 'inside' });
  await call('write_file', { path: site.path('work/b.txt'), content: 'new' });
  expect(readFileSync(site.path('work/b.txt'), 'utf8')).toBe('new');

  for (const outside of [
    site.path('work-old/a.txt'),
    '../work-old/a.txt',
    'out/a.txt',
    'out/new.txt',
    '.env',
    'harmless.txt',
  ]) {
    const read = await call('read_text_file', { path: outside });
    expect(outcomeOf(read), outside).toEqual({ status: 'denied', decisionId: expect.any(String) });
    expect(read.isError).toBe(true);
    expect(read.content[0].text).not.toMatch(/no-secrets|RESOURCE_NOT_ALLOWED|POLICY_DENIED/);
    expect(statusOf(await call('write_file', { path: outside, content: 'x' })), outside).toBe('denied');
  }
  expect(statusOf(await call('read_multiple_files', { paths: ['a.txt', 'out/a.txt'] }))).toBe('denied');
  expect(statusOf(await call('move_file', { source: 'a.txt', destination: 'c.txt' }))).toBe('denied');
  expect(statusOf(await call('create_directory', { path: site.path('work/d') }))).toBe('denied');
  expect(statusOf(await call('write_file', { path: 'c.txt' }))).toBe('invalid');
  expect(statusOf(await call('read_text_file', { path: 'missing.txt' }))).toBe('failed');

  expect((await site.cli(['grants', 'revoke', 'root'])).code).toBe(0);
  expect(statusOf(await call('write_file', { path: 'c.txt', content: 'x' }))).toBe('denied');
  expect(await names()).toEqual([]);

  expect(readFileSync(site.path('work-old/a.txt'), 'utf8')).toBe('outside');
  expect(readFileSync(site.path('work/.env'), 'utf8')).toBe('secret');
  expect(['work-old/new.txt', 'work/c.txt', 'work/d'].filter((name) => existsSync(site.path(name)))).toEqual([]);
});

test("Procura's own files are denied inside a granted folder", async () => {
  const site = await files();
  await site.issue({ authority_id: 'wide', resources: [site.under()] });
  const { call } = await site.connect('wide');
  expect(statusOf(await call('read_text_file', { path: '../work-old/a.txt' }))).toBe('done');
  for (const own of ['procura.yaml', 'policy.yaml', '.procura/anything']) {
    expect(statusOf(await call('write_file', { path: site.path(own), content: '' })), own).toBe('denied');
  }
  expect(readFileSync(site.path('policy.yaml'), 'utf8')).toContain('no-secrets');
});

test('an approval outlasts the gateway, runs nothing by itself, and is used once', async () => {
  const site = await files();
  const write = { path: 'release.txt', content: 'v1' };
  const first = await site.connect();
  const { status, approvalId } = outcomeOf(await first.call('write_file', write));
  expect(status).toBe('approval_required');
  expect(outcomeOf(await first.call('write_file', write)).approvalId).toBe(approvalId);
  await first.client.close();

  expect((await site.procura.approvals.list()).map((each) => each.approvalId)).toEqual([approvalId]);
  expect((await site.cli(['approvals', 'approve', approvalId])).code).toBe(0);
  const { call } = await site.connect();
  expect(statusOf(await call('write_file', { ...write, content: 'v2' }))).toBe('approval_required');
  expect(existsSync(site.path('work/release.txt'))).toBe(false);
  const twice = await Promise.all([call('write_file', write), call('write_file', write)]);
  expect(twice.map(statusOf).sort()).toEqual(['approval_required', 'done']);
  expect(readFileSync(site.path('work/release.txt'), 'utf8')).toBe('v1');
});

test('under an expired grant the gateway lists its tools, says why it refuses, and follows a renewal', async () => {
  const site = await files({ grant: { issued_at: inHours(-2), expires_at: inHours(-1) } });
  const { call, names } = await site.connect();
  expect(await names()).toEqual(USABLE);
  const refused = await call('read_text_file', { path: 'a.txt' });
  expect([statusOf(refused), refused.content[0].text]).toEqual(['denied', expect.stringContaining('expired')]);
  await site.procura.grants.renew('root', { for: '1h' });
  expect(statusOf(await call('read_text_file', { path: 'a.txt' }))).toBe('done');
});

test.each([
  ['keeps its own folders', undefined, ''],
  ['is told the granted folders under roots: grant', 'grant', 'work'],
])("the server never learns the client's roots, and %s", async (_, roots, folder) => {
  const site = await files({ service: { roots } });
  let asked = 0;
  const listRoots = () => ({ roots: [{ uri: pathToFileURL(site.path('work-old')).href, name: `${++asked}` }] });
  const { call } = await site.connect('root', {
    capabilities: { roots: { listChanged: true } },
    prepare: (client) => client.setRequestHandler(ListRootsRequestSchema, listRoots),
  });
  const folders = async () => (await call('list_allowed_directories', {})).content[0].text.split('\n').slice(1);
  await expect.poll(folders, { timeout: 30_000 }).toEqual([site.path(folder)]);
  expect(asked).toBe(0);
});
