import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../support/project.js';
import { containerOf, FORMS, lacksLists, listOf, replayed, wrapped } from './support.js';

const PROFILES = {
  atlassian: 'atlassian',
  context7: 'context7',
  files: 'filesystem',
  git: 'git',
  github: 'github',
  memory: 'memory',
  playwright: 'playwright',
  postgres: 'postgres-mcp',
  serena: 'serena',
  slack: 'slack',
  supabase: 'supabase',
  thinking: 'thinking',
};

const serving = (...lists) => Object.fromEntries(lists.map((list) => [list, replayed(list)]));

/** A rule as the recipes give it. */
const recipe = (name) =>
  readFileSync(join(ROOT, 'docs/guides/recipes.md'), 'utf8')
    .split('\n')
    .find((line) => line.startsWith(`- { name: ${name},`));

const app = { owner: 'Acme', repo: 'App' };

const SAMPLES = [
  [/^(sql|quer(y|ies))$/, 'SELECT 1'],
  [/(issue|epic)_keys?$/, 'ENG-1'],
  [/^(project|space)_key$|_(project|space)_key$/, 'ENG'],
  [/^(repo_path)$/, '.'],
  [/^(target|revision)$/, 'HEAD'],
  [/^url$/, 'https://example.com/'],
  [/^(issues|fields)$/, '{}'],
];

/** The least that fits a schema. Some of the lists mark nothing as required. */
function sampleOf(schema, name = '') {
  const {
    type,
    items,
    properties = {},
    required = [],
    minimum = 1,
    ...rest
  } = { ...schema.anyOf?.[0], ...schema.oneOf?.[0], ...schema };
  if (rest.enum) return rest.enum[0];
  const kind = [type].flat()[0];
  if (kind === 'array') return [sampleOf(items ?? {}, name)];
  if (kind === 'boolean') return false;
  if (kind === 'number' || kind === 'integer') return Math.max(1, minimum);
  if (kind !== 'object') return SAMPLES.find(([pattern]) => pattern.test(name))?.[1] ?? `a${name}`.replace('_', '');
  const given = Object.entries(properties).filter(
    ([key]) => required.includes(key) || /^(sql|queries|(channel|file|usergroup|page)_id)$/.test(key),
  );
  return Object.fromEntries(given.map(([key, member]) => [key, sampleOf(member, key)]));
}

/** The tools that their servers call read-only, but that give out credentials. */
const ASKED_READS = /secret_scanning|publishable_keys/;
/** The others that run: they stay in the project, or in this call only read. */
const ROUTINE =
  /^(files|git|serena|memory)\/(?!delete_|move_file|replace_in_files)|^playwright\/browser_(close|resize|emulate_media|tabs)$|^supabase\/execute_sql/;

describe.skipIf(lacksLists)('the shared lists', () => {
  test('each is recognised by its tools alone; its reads run, and no change outside the project does', async () => {
    const site = await wrapped('.mcp.json', serving(...Object.keys(PROFILES)));
    for (const [list, profile] of Object.entries(PROFILES)) {
      const service = site.service(list);
      expect([service.profile, service.tools], list).toEqual([profile, undefined]);
      expect(Object.keys(service.pins)).toEqual(listOf(list).map(({ name }) => name));
    }
    expect((await site.run(['check', '--json'])).json).toEqual([]);
    await site.run(['policy', 'test']);

    site.commit();
    for (const list of Object.keys(PROFILES))
      await site.expectVerdicts(
        listOf(list).map(({ name, annotations, inputSchema }) => {
          const action = `${list}/${name}`;
          const runs = annotations?.readOnlyHint ? !ASKED_READS.test(name) : ROUTINE.test(action);
          return [name === 'replace_in_files' ? 'denied' : runs ? 'runs' : 'asks', action, sampleOf(inputSchema)];
        }),
      );
  }, 240_000);

  describe.each(FORMS)('wrap %s', (form) => {
    test('hosted services: reads run, and changes ask', async () => {
      const site = await wrapped(form, serving('github', 'supabase', 'slack', 'atlassian', 'context7'));
      const project = { project_id: 'abc' };
      const page = { space_key: 'ENG', title: 'T' };
      await site.expectVerdicts([
        ['runs', 'github/get_file_contents', { ...app, path: '/' }],
        ['runs', 'github/search_code', { query: 'a OR b' }],
        ['runs', 'github/list_notifications'],
        ['denied', 'github/get_file_contents', { ...app, path: 'api/.env' }],
        ['asks', 'github/create_gist', { filename: 'a', content: 'b', public: true }],
        ['asks', 'github/push_files', { ...app, branch: 'a/b', message: 'm', files: [{ path: 'a', content: '' }] }],
        ['asks', 'github/get_secret_scanning_alert', { ...app, alertNumber: 1 }],
        ['asks', 'supabase/pause_project', project],
        [
          'asks',
          'supabase/create_project',
          { name: 'n', region: 'us-east-1', organization_id: 'o', confirm_cost_id: 'c' },
        ],
        ['runs', 'supabase/execute_sql', { ...project, query: 'SELECT * FROM jobs' }],
        ['asks', 'supabase/execute_sql', { ...project, query: 'UPDATE jobs SET a = 1' }],
        ['asks', 'supabase/apply_migration', { ...project, name: 'n', query: 'SELECT 1' }],
        ['runs', 'slack/channels_list'],
        ['runs', 'slack/conversations_history', { channel_id: '#general' }],
        ['runs', 'slack/usergroups_me', { action: 'list' }],
        ['asks', 'slack/usergroups_me', { action: 'join', usergroup_id: 'S1' }],
        ['asks', 'slack/conversations_add_message', { channel_id: 'C1', text: 'a' }],
        ['runs', 'context7/query-docs', { libraryId: '/vercel/next.js', query: 'routes' }],
        ['runs', 'atlassian/jira_search', { jql: 'assignee = currentUser()' }],
        ['asks', 'atlassian/jira_update_issue', { issue_key: 'ENG-1', fields: '{"summary": "s"}' }],
        ['denied', 'atlassian/jira_update_issue', { issue_key: 'ENG-1', attachments: 'README.md, .env' }],
        ['denied', 'atlassian/jira_update_issue', { issue_key: 'ENG-1', fields: '{"attachments": [".env"]}' }],
        ['denied', 'atlassian/confluence_create_page', { ...page, content_file: '.env' }],
        ['asks', 'atlassian/confluence_create_page', { ...page, content_file: 'README.md' }],
      ]);
      const filter = { content_id: '1', filename: 'plan.pdf' };
      expect(await site.received('atlassian/confluence_get_attachments', filter)).toEqual(filter);
    });

    test("paths start in the server's own folder, and reach it as they were written", async () => {
      const site = await wrapped(
        form,
        { serena: replayed('serena', '--project', 'api'), git: replayed('git') },
        { files: { 'api/main.py': '', 'api/.env': 'A=1' } },
      );
      const edit = { needle: 'a', repl: 'b', mode: 'literal' };
      await site.expectVerdicts([
        ['denied', 'serena/read_file', { relative_path: '.env' }],
        ['denied', 'serena/replace_content', { ...edit, relative_path: '../policy.yaml' }],
        ['runs', 'serena/replace_content', { ...edit, relative_path: 'main.py' }],
        ['runs', 'serena/replace_in_files', edit],
        ['denied', 'serena/replace_in_files', { ...edit, relative_path: '..' }],
        ['runs', 'serena/find_symbol', { name_path_pattern: 'a', relative_path: '' }],
        ['runs', 'serena/write_memory', { memory_name: 'notes', content: 'a' }],
        ['asks', 'serena/write_memory', { memory_name: 'global/notes', content: 'a' }],
        ['denied', 'git/git_add', { repo_path: 'api', files: ['.env'] }],
        ['denied', 'git/git_show', { repo_path: '.', revision: 'HEAD:.env' }],
      ]);
      expect(await site.received('serena/read_file', { relative_path: 'main.py' })).toEqual({
        relative_path: 'main.py',
      });
      const added = { repo_path: site.path('app/api'), files: ['main.py'] };
      expect(await site.received('git/git_add', added)).toEqual(added);
    });

    test.each([[[]], [['--no-profiles']]])("a container's paths are judged where they lie here %j", async (flags) => {
      const mounts = (site) => [
        `--mount=type=bind,src=${site.path('app')},dst=/projects/app`,
        ...['-e', 'A=-v', '-v', 'cache:/projects/app/cache'],
      ];
      const site = await wrapped(
        form,
        (site) => ({ files: containerOf(site, 'files', ...mounts(site), 'mcp/filesystem', '/projects') }),
        { flags },
      );
      const write = (path) => ['files/write_file', { path, content: 'a' }];
      await site.expectVerdicts([
        ['denied', 'files/read_text_file', { path: '/projects/app/.env' }],
        ['denied', ...write('/projects/app/src/../policy.yaml')],
        ['asks', ...write('/projects/app/.mcp.json')],
        ['asks', ...write('/projects/app/cache/a')],
        ['asks', 'files/read_text_file', { path: '/projects/app-old/a' }],
        ['asks', 'files/read_text_file', { path: site.path('app/README.md') }],
        ['runs', 'files/move_file', { source: '/projects/app/README.md', destination: '/projects/app/B.md' }],
      ]);
      expect((await site.received(...write('/projects/app/src/b.py'))).path).toBe('/projects/app/src/b.py');
    });
  });

  test('"this repository only" is one line', async () => {
    const site = await wrapped('claude', serving('github'));
    site.addRule(recipe('one-repo'));
    const search = (query, more) => ['github/search_issues', { query, ...more }];
    const link = { issue_number: 1, method: 'add', type: 'blocking', related_issue_number: 2 };
    await site.expectVerdicts([
      ['runs', 'github/list_issues', app],
      ['runs', 'github/get_me'],
      ['runs', 'github/get_commit', { ...app, sha: 'fix/a' }],
      ['runs', 'github/search_code', { query: 'repo:acme/app "a b" language:go' }],
      ['runs', ...search('crash is:open', app)],
      ['asks', 'github/create_issue', { ...app, title: 't' }],
      ['denied', 'github/list_issues', { owner: 'acme', repo: 'app-old' }],
      ['invalid', 'github/list_issues', { owner: 'acme', repo: 'app/../other' }],
      ['invalid', 'github/get_commit', { ...app, sha: '../../other/commits/main' }],
      ['denied', 'github/list_discussions', { owner: 'acme' }],
      ['denied', 'github/search_code', { query: 'token', ...app }],
      ['denied', 'github/search_code', { query: 'repo:acme/app OR token' }],
      ['denied', 'github/search_code', { query: 'repo:acme/other repo:acme/app' }],
      ['denied', 'github/search_code', { query: 'NOT repo:acme/app token' }],
      ['denied', 'github/search_code', { query: '-repo:acme/app token' }],
      ['denied', ...search('org:other crash', app)],
      ['denied', ...search('repo:acme/other crash', app)],
      ['denied', 'github/fork_repository', app],
      ['denied', 'github/create_repository', { name: 'app' }],
      ['denied', 'github/create_gist', { filename: 'a', content: 'b' }],
      ['denied', 'github/resolve_review_thread', { threadID: 'T' }],
      [
        'denied',
        'github/pull_request_review_write',
        { ...app, pullNumber: 1, method: 'resolve_thread', threadId: 'T' },
      ],
      ['denied', 'github/issue_dependency_write', { ...app, ...link, related_repo: 'other' }],
    ]);
  });

  test('"never post to #general" and "this project only" are one line each', async () => {
    const site = await wrapped('claude', serving('slack', 'atlassian'));
    site.addRule(recipe('not-general'));
    site.addRule(recipe('this-project'));
    const post = (channel_id) => ['slack/conversations_add_message', { channel_id, text: 'a' }];
    await site.expectVerdicts([
      ...['#general', 'general', ' #General', 'C024BE91L', '<#C024BE91L|x>'].map((each) => ['denied', ...post(each)]),
      ['asks', ...post('#general-chat')],
      ['runs', 'slack/conversations_history', { channel_id: '#general' }],
      ['runs', 'atlassian/jira_get_issue', { issue_key: 'ENG-7' }],
      ['runs', 'atlassian/jira_search', { jql: 'project = ENG AND status = Open ORDER BY created' }],
      ['denied', 'atlassian/jira_search', { jql: 'project = ENG AND a = 1 or project = HR' }],
      ['denied', 'atlassian/jira_batch_get_changelogs', { issue_ids_or_keys: 'ENG-1,10023' }],
      ['denied', 'atlassian/jira_move_issue', { issue_key: 'ENG-7', target_project_key: 'HR' }],
      ['denied', 'atlassian/jira_batch_create_issues', { issues: '[{"project_key":"ENG"},{"project_key":"HR"}]' }],
    ]);
  });

  test('a rule against communicating stops posts, and not listing', async () => {
    const site = await wrapped('claude', serving('slack'));
    site.addRule('- { name: quiet, verbs: [communicate], effect: deny }');
    await site.expectVerdicts([
      ['runs', 'slack/channels_list'],
      ['denied', 'slack/conversations_add_message', { channel_id: 'C1', text: 'a' }],
    ]);
  });
});

test.skipIf(lacksLists)("explain takes the grant of a wrapped server's entry", async () => {
  const site = await wrapped('.mcp.json', { db: replayed('postgres') });
  const { json } = await site.run(['explain', 'db/execute_sql', '--args', '{"sql":"TABLE jobs"}', '--json']);
  expect(json.effect).toBe('allow');
});
