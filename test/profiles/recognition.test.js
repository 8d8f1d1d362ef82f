import { describe, expect, test } from 'vitest';
import { recognise } from '../../src/cli/setup/recognise.ts';
import { loadShared } from '../../src/deployment/config/config.ts';
import { layoutOf } from '../../src/deployment/config/layout.ts';
import { profileNamed, profileNames } from '../../src/deployment/config/profiles.ts';
import { statusOf } from '../mcp/support.js';
import { json } from '../setup/coding-support.js';
import { TEXT, tool } from '../setup/support.js';
import { lacksLists, listOf, replayed, wrapped } from './support.js';

const PROFILES = profileNames([]).map((name) => profileNamed(name, []));
const recognised = (tools, clues = '') =>
  recognise(PROFILES, new Map(tools.map((each) => [each.name, each])), clues)?.name;
const taking = (name, ...names) => tool(name, Object.fromEntries(names.map((each) => [each, TEXT])));

test('every shipped declaration loads', () => {
  const tools = PROFILES.flatMap((profile) => [...profile.tools.values()]);
  expect(tools.length).toBeGreaterThan(400);
  for (const each of tools) expect(each.declarationFor('s').verbs.length).toBeGreaterThan(0);
});

test('generic names are no evidence', () => {
  const files = [
    taking('read_file', 'path'),
    taking('write_file', 'path', 'content'),
    taking('list_directory', 'path'),
  ];
  expect(recognised(files)).toBeUndefined();
  expect(recognised(files, 'npx @modelcontextprotocol/server-filesystem')).toBe('filesystem');
  expect(recognised([taking('query', 'sql')])).toBeUndefined();
  expect(recognised([taking('list_projects'), taking('get_project', 'id'), taking('list_tables')])).toBeUndefined();
  expect(recognised([taking('create_issue', 'team', 'name'), taking('list_issues', 'team')])).toBeUndefined();
  expect(recognised([taking('deploy', 'app')], 'node /home/serena/server.js')).toBeUndefined();
});

test.each([
  ['run -v ./a:/w:ro -w /w img', { mounts: [{ inside: '/w', host: '/p/a' }], base: '/w' }],
  ['container run -itv/x:/w img -v /y:/z', { mounts: [{ inside: '/w', host: '/x' }], base: '/w' }],
  ['run --name -v --volume=data:/w img', { mounts: [{ inside: '/w', host: undefined }], base: undefined }],
  [
    'run --mount type=bind,source=/x,target=/w/,ro img --project /w/a',
    { mounts: [{ inside: '/w', host: '/x' }], base: '/w/a' },
  ],
  ['-H ssh://other run -v /x:/w img', { mounts: [] }],
  ['exec -i running server', { mounts: [] }],
])('podman %s', (line, layout) => {
  expect(layoutOf({ command: 'podman', args: line.split(' ') }, '/p', ['--project'])).toEqual(layout);
});

describe.skipIf(lacksLists)('a server that differs from its profile', () => {
  test('a subset is recognised', () => {
    const reads = (list) => listOf(list).filter(({ annotations }) => annotations?.readOnlyHint);
    for (const list of ['github', 'atlassian', 'serena', 'slack', 'supabase', 'playwright', 'git'])
      expect(recognised(reads(list).slice(0, 6)), list).toBe(list);
  });

  test('new tools and new paths are guessed, and a change breaks a pin until it is accepted', async () => {
    const tools = listOf('slack');
    const [history, replies] = tools;
    history.inputSchema.properties.export_path = TEXT;
    delete replies.inputSchema.properties.channel_id;
    const list = { files: { 'list.json': json([...tools, taking('wipe_workspace')]) } };
    const site = await wrapped('.mcp.json', { slack: replayed('list.json') }, list);
    expect(site.service('slack').profile).toBe('slack');
    expect(Object.keys(site.service('slack').tools)).toEqual([history.name, replies.name, 'wipe_workspace']);

    const before = site.service('slack').pins.channels_list;
    tools.find(({ name }) => name === 'channels_list').inputSchema.properties.save_to_file = TEXT;
    site.write('app/list.json', json([...tools, taking('wipe_workspace')]));
    expect((await site.call('slack/channels_list')).verdict).not.toBe('runs');
    await site.run(['check', '--accept']);
    expect(site.service('slack').pins.channels_list).not.toBe(before);
    await site.run(['check']);
    const { args } = JSON.parse(site.read('app/.mcp.json')).mcpServers.slack;
    const restarted = await site.gateway(args.slice(1));
    expect(statusOf(await restarted.call('channels_list', {}))).toBe('done');
    expect(statusOf(await restarted.call('channels_list', { save_to_file: 'policy.yaml' }))).not.toBe('done');
  });
});

test("a profile of one's own is recognised, protected and accepted with the set-up", async () => {
  const profile = (verb) => ({
    name: 'depot',
    groups: [{ verbs: [verb], resources: ['mcp://SERVICE/bays/{bay}'], tools: { restock_shelf: 'bay quantity' } }],
  });
  const files = {
    'list.json': json([taking('restock_shelf', 'bay', 'quantity')]),
    'procura.yaml': 'profiles: [depot.yaml]\n',
    'depot.yaml': json(profile('read')),
  };
  const site = await wrapped('claude', { stock: replayed('list.json') }, { files });
  expect(site.service('stock').profile).toBe('depot');
  const config = loadShared(site.path('app/procura.yaml'));
  expect(config.ownFiles.map((each) => each.at(-1))).toContain('depot.yaml');
  await site.expectVerdicts([['runs', 'stock/restock_shelf', { bay: 'a', quantity: '1' }]]);

  site.commit();
  site.git('.', 'clone', 'app', 'theirs');
  site.write('theirs/depot.yaml', json(profile('compute')));
  site.commit('theirs');
  site.git('app', 'pull', '../theirs');
  expect((await site.cli(['mcp', 'stock'])).stderr).toMatch(/depot.yaml has changed since it was accepted/);
});
