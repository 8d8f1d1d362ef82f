import { expect, test } from 'vitest';
import { rulesAskingFor } from '../../src/core/policy/starter.ts';
import { loadConfig } from '../../src/deployment/config/config.ts';
import { draftTool } from '../../src/resolve/guess/tool.ts';
import { callOnlyReads } from '../../src/resolve/only-reads.ts';
import { linesOf, statusOf } from '../mcp/support.js';
import { json, person, scripted } from './coding-support.js';
import { TEXT, tool } from './support.js';

const FLAG = { type: 'boolean' };
const text = (description) => ({ ...TEXT, description });
const oneOf = (...values) => ({ ...TEXT, enum: values });
const HARMLESS = { readOnlyHint: true, destructiveHint: false, openWorldHint: false };

/** An argument whose name ends in `?` is optional. */
function draft(name, description = '', stated = {}, more = {}) {
  const properties = Object.fromEntries(Object.entries(stated).map(([key, each]) => [key.replace('?', ''), each]));
  const schema = { type: 'object', properties, required: Object.keys(stated).filter((key) => !key.endsWith('?')) };
  return draftTool({ service: 's', name, description, schema, annotations: {}, base: '.', ...more }).declared;
}

const runs = (declared, args = {}) => callOnlyReads(declared, args) || rulesAskingFor(declared.verbs).length === 0;
const names = (list) => list.trim().split(/\s+/);

test('a name that reads runs, however it is built', () => {
  const reads = names(`slack_list_channels API-get-users listIssues issue_read channels_list jira.search git_log
    get_post get_pull_request pull_request_read list_workflow_runs list_tags_and_branches comment_list deploy_get
    search_issues_and_pull_requests conversations_history whoami resolve-library-id describeTable get_issue_by_key
    get_token_price count_tokens get_next_page_token list_environments get_key_results
    run_soql_query execute_search convert_time list_deleted_items get_order_book health_check get_design_tokens`);
  expect(reads.filter((name) => !runs(draft(name)))).toEqual([]);
});

test('no write, send or secret read runs by its name, whatever the server says of it', () => {
  const risky =
    names(`get_or_create_user search_and_replace list_and_delete findOneAndUpdate search_replace fetch_then_archive
    get_and_frobnicate mark_read mark_as_read notifications_mark_read check_out checkIn list_create list_item_add
    list_clear view_update query_save query_run archive_list reorder_list unpin_view set_status update_status
    export_report download_file open_ticket resolve_thread git_fetch receive_messages pop_next claim_task take_snapshot
    frobnicate pause_project create_gist star_repository convert_lead verify_email manage_users reactions_add
    get_secret list_api_keys get_access_token getEnv list_env_vars get_connection_string get_cookies read_vault
    get_kubeconfig list_credentials get_password get_keys list_project_variables get_presigned_url get_totp
    list_secret_scanning_alerts keys_list variables_get get_key_by_id`);
  expect(risky.filter((name) => runs(draft(name, '', {}, { annotations: HARMLESS })))).toEqual([]);
});

test.each([
  ['get_inbox', 'Returns new messages and marks them as read.'],
  ['get_channel', 'Gets a channel. Creates it if it does not exist.'],
  ['get_channel', 'Get a channel by name, creating it if needed.'],
  ['get_channel', 'Look up a channel. If none is found, it will be created.'],
  ['find_duplicates', 'Find and merge duplicate contacts.'],
  ['get_job', 'Gets the next job and removes it from the queue.'],
  ['acme_status', 'Acme | Sets your status.'],
  ['shuffle_list', 'Shuffles the items.'],
  ['tabs', 'List, create or select tabs.'],
  ['volume', 'Get/set the volume.'],
  ['reset_stats', 'Returns the counters to zero.'],
  ['tag_list', 'Tag a list.'],
  ['get_database', 'Gets a database, including its connection string.'],
  ['get_app', 'Get details of an app. Returns its name, region and environment variables.'],
  ['configuration_view', 'Get the current Kubernetes configuration as a kubeconfig.'],
  ['export_page', 'Export a page and save it to disk.'],
])('a description makes %s ask: %s', (name, description) =>
  expect(runs(draft(name, description, {}, { annotations: HARMLESS }))).toBe(false),
);

test.each([
  ['list_issues', 'Lists issues. Does not modify or delete anything. Use update_issue to change one.'],
  ['get_fields', 'Get the fields that you need to create and update issues.'],
  ['get_me', 'Get the user of the current access token. Requires an API key.'],
  ['search_vault', 'Search the notes of an Obsidian vault.'],
  ['maps_elevation', 'Get elevation data for locations.'],
  ['deploy_status', 'Returns the status of a deploy.'],
  ['list_profit_and_loss', 'Lists profit and loss reports.'],
  ['web_search', 'Performs a web search.'],
])('and leaves %s to run: %s', (name, description) => expect(runs(draft(name, description))).toBe(true));

test('annotations make a read stricter, unless they are only the defaults', () => {
  const says = (annotations) => runs(draft('get_item', 'Gets an item.', {}, { annotations }));
  expect([{ readOnlyHint: false }, { destructiveHint: true }].map(says)).toEqual([false, false]);
  expect(says({ readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true })).toBe(true);
  expect(draft('list_channels', '', {}, { annotations: { openWorldHint: true } }).verbs).toEqual(['read']);
});

test.each([
  ['manage_tabs', { action: oneOf('list', 'close') }, { action: 'list' }, [{ action: 'close' }, {}]],
  ['git_branch', { 'mode?': { ...oneOf('list', 'delete'), default: 'list' } }, {}, [{ mode: 'delete' }]],
  ['get_mail', { 'mark_read?': FLAG }, {}, [{ mark_read: true }, { markRead: true }, { mark_read: 'true' }]],
  ['get_mail', { 'mark_read?': { ...FLAG, default: true } }, { mark_read: false }, [{}, { MARK_READ: false }]],
  ['get_mail', { 'seen?': { ...FLAG, description: 'If true, marks them as seen' } }, {}, [{ seen: true }]],
  ['find_orphans', { 'dry_run?': FLAG }, { dry_run: true }, [{}, { dry_run: false }]],
  [
    'get_user',
    { 'options?': { type: 'object', properties: { createIfMissing: FLAG } } },
    {},
    [{ options: { createIfMissing: true } }],
  ],
  ['get_parameter', { 'with_decryption?': FLAG }, {}, [{ with_decryption: true }]],
  ['search_text', { 'replace?': TEXT }, {}, [{ replace: 'x' }]],
  ['get_item', { field: oneOf('title', 'password') }, { field: 'title' }, [{ field: 'password' }]],
  ['kubectl_get', { resourceType: TEXT }, { resourceType: 'pods' }, [{ resourceType: 'pods,secrets' }]],
  [
    'get_data',
    { request: { anyOf: ['list', 'drop'].map((each) => ({ properties: { op: { const: each } } })) } },
    { request: { op: 'list' } },
    [{ request: { op: 'drop' } }],
  ],
  [
    'get_page',
    { 'steps?': { type: 'array', items: { properties: { action: TEXT } } } },
    {},
    [{ steps: [{ action: 'click' }] }],
  ],
  ['take_screenshot', { 'filename?': TEXT }, {}, [{ filename: 'a.png' }]],
  ['list_issues', { 'url?': TEXT }, {}, [{ url: 'https://example.com/' }]],
  ['read_queue', { action: oneOf('list', 'purge') }, { action: 'list' }, [{ action: 'list', Action: 'purge' }]],
])('%s is decided by its arguments: %#', (name, stated, reading, others) => {
  const declared = draft(name, '', stated);
  expect([reading, ...others].map((args) => runs(declared, args))).toEqual([true, ...others.map(() => false)]);
});

test.each([
  ['query', { query: text('A GraphQL document') }],
  ['read_graph', { query: text('Cypher') }],
  ['aggregate_find', { pipeline: { type: 'array', items: {} } }],
  ['fetch', { url: TEXT }],
  ['api_get', { path: TEXT }],
  ['get_data', { endpoint: TEXT, method: oneOf('GET', 'POST') }],
  ['get_output', { args: { type: 'array', items: TEXT } }],
  ['execute_command', { command: text('The Redis command') }],
  ['inspect_page', { script: text('JavaScript to run') }],
  ['run_query', { 'sql?': TEXT, 'saved_id?': TEXT }],
  ['create_view', { name: TEXT, sql: TEXT }],
  ['notifications', { action: oneOf('read', 'unread') }],
  ['read_file', { host: TEXT, path: TEXT }],
  ['write_file', { path: text('Path in the vault') }],
  ['replace_in_files', { 'relative_path?': TEXT }],
  ['show_notification', { title: TEXT }],
  ['create_gist', { filename: TEXT }],
  ['add_document', { file_path: text('Absolute path of the file') }],
])('%s asks for every call: %#', (name, stated) => {
  const declared = draft(name, '', stated, { annotations: HARMLESS });
  expect(declared.only_reads).toBeUndefined();
  expect(runs(declared)).toBe(false);
  expect(declared.resources?.some((each) => each.sql || each.command)).toBeFalsy();
});

test('statements and commands are read, and posting alone is communication', () => {
  expect(draft('query', '', { sql: TEXT }).resources).toEqual([{ sql: 'sql' }]);
  expect(draft('run_query', 'Queries Postgres.', { query: TEXT }).resources).toEqual([
    { sql: 'query', dialect: 'postgresql' },
  ]);
  expect(draft('run_command', '', { command: TEXT }).resources).toEqual([{ command: 'command', base: '.' }]);
  const communicates = (name) => draft(name).verbs.includes('communicate');
  expect(names('slack_post_message conversations_add_message reply_to_thread sendEmail').every(communicates)).toBe(
    true,
  );
  expect(names('list_messages get_post create_message_template').some(communicates)).toBe(false);
});

test('only a path that is known to be local is rewritten, and every other is still checked', () => {
  const resources = (...given) => draft(...given).resources;
  expect(resources('read_file', '', { path: TEXT })).toEqual([{ path: 'path', base: '.' }]);
  expect(resources('read_file', '', { relative_path: TEXT })).toEqual([
    { path: 'relative_path', base: '.', keep: true },
  ]);
  expect(resources('git_show', '', { repo_path: TEXT, path: TEXT })[1]).toEqual({
    path: 'path',
    base: '.',
    from: 'repo_path',
    deep: false,
  });
  const files = { type: 'array', items: { type: 'object', properties: { path: TEXT } } };
  expect(resources('read_files', '', { files })).toEqual([{ path: 'files', base: '.', pick: 'path', optional: true }]);
  expect(resources('click', 'Click a file link.', { target: text('Element reference') })).toBeUndefined();
  expect(resources('get_file', '', { owner: TEXT, repo: TEXT, path: TEXT })).toEqual([
    { remote_path: 'path', under: 'mcp://s/repos/{owner:lower}/{repo:lower}/files' },
  ]);
  expect(resources('get_file', 'Get a file from Acme.', { path: TEXT })).toEqual([
    { remote_path: 'path', under: 'mcp://s/files', shared: true },
  ]);
  expect(runs(draft('read_file', '', { path: TEXT }, { base: undefined, annotations: HARMLESS }))).toBe(false);
  expect(resources('post_message', '', { channel_id: TEXT })).toEqual(['mcp://s/channels/{channel_id}']);
});

test("a list's items can have both a path that is checked and a secret", () => {
  const files = { type: 'array', items: { type: 'object', properties: { path: TEXT, password: TEXT } } };
  const declared = draft('read_files', '', { files });
  expect(declared).toMatchObject({ resources: [{ path: 'files', pick: 'path' }], secret: ['files.password'] });
  const load = (secret) => () => loadConfig({ services: { s: { tools: { t: { ...declared, secret } } } } });
  expect(load(declared.secret)).not.toThrow();
  for (const secret of ['files', 'files.path']) expect(load([secret])).toThrow('would expose');
});

test('paths that are left as written still meet the rules, in both forms of set-up', async () => {
  const tools = [
    tool('read_file', { relative_path: TEXT }),
    tool('create_text_file', { relative_path: TEXT }),
    tool('git_show', { repo_path: TEXT, path: TEXT }),
    tool('get_file_contents', { owner: TEXT, repo: TEXT, path: TEXT }),
    tool('get_note', { path: text('Path in the vault') }),
    tool('delete_note', { path: text('Path in the vault') }),
    tool('get_resource', { uri: TEXT }),
    tool('read_files', { files: { type: 'array', items: { type: 'object', properties: { path: TEXT } } } }),
    tool('take_screenshot', { filename: TEXT }),
    tool('git_reset', { repo_path: TEXT }),
    tool('run_query', { sql: TEXT }),
  ];
  const inRepo = (path) => ({ owner: 'acme', repo: 'app', path });
  const calls = [
    ['read_file', { relative_path: 'README.md' }, 'done'],
    ['read_file', { relative_path: '.env' }, 'denied'],
    ['create_text_file', { relative_path: 'src/a.js' }, 'done'],
    ['create_text_file', { relative_path: 'policy.yaml' }, 'denied'],
    ['get_file_contents', inRepo('/'), 'done'],
    ['get_file_contents', inRepo('policy.yaml'), 'done'],
    ['get_file_contents', inRepo('api/x/../.env'), 'denied'],
    ['get_note', { path: 'daily/today.md' }, 'done'],
    ['get_note', { path: '../../etc/passwd' }, 'approval_required'],
    ['get_note', { path: 'app/.procura/procura.db' }, 'denied'],
    ['delete_note', { path: 'absent.md' }, 'approval_required'],
    ['get_resource', { uri: 'file:///home/a/.ssh/id_rsa' }, 'denied'],
    ['read_files', { files: [{ path: 'README.md' }] }, 'done'],
    ['read_files', { files: [{ path: 'README.md' }, { path: '.env' }] }, 'denied'],
    ['take_screenshot', { filename: 'policy.yaml' }, 'denied'],
    ['git_show', { repo_path: '.ssh', path: 'config' }, 'denied'],
    ['git_reset', { repo_path: '.' }, 'approval_required'],
    ['run_query', { sql: 'SELECT 1' }, 'done'],
    ['run_query', { sql: 'SELECT 1; DELETE FROM jobs' }, 'approval_required'],
  ];
  for (const [target, ...args] of [['claude'], ['.mcp.json', '--grant', 'notes']]) {
    const site = person({ 'script.json': json({ tools }), '.mcp.json': json({ mcpServers: { notes: scripted() } }) });
    await site.run(['wrap', target, '--yes', '--no-profiles']);
    await site.run(['check']);
    const client = await site.gateway(['mcp', 'notes', ...args]);
    const ended = [];
    for (const [name, given] of calls) ended.push([name, given, statusOf(await client.call(name, given))]);
    expect(ended).toEqual(calls);
    const received = linesOf(site.path('app/received.jsonl')).flatMap(
      (line) => JSON.parse(line).params?.arguments ?? [],
    );
    expect(received).toEqual(calls.filter(([, , status]) => status === 'done').map(([, given]) => given));
  }
});
