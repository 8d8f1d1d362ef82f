import { describe, expect, inject, test } from 'vitest';
import { SERVERS } from '../mcp/support.js';
import { hostedServer, login } from '../oauth/support.js';
import { createDatabase, hasPostgres, sql } from '../support/postgres.js';
import { browser, FORMS, installed, lacksServers, wrapped } from './support.js';

describe.skipIf(lacksServers || !hasPostgres)('files, git, a browser, PostgreSQL and a hosted server', () => {
  test.each(FORMS)(
    'wrap %s: a task of 25 calls asks only for what changes something outside the project',
    async (form) => {
      const database = createDatabase(inject('cluster'));
      await sql(database, "CREATE TABLE jobs (id int, state text); INSERT INTO jobs VALUES (1, 'stuck'), (2, 'done')");
      const [{ url, posted, server }, hosted] = await Promise.all([browser(), hostedServer()]);
      const site = await wrapped(form, {
        files: { command: 'node', args: [SERVERS.filesystem, '.'] },
        git: installed('git-mcp-server'),
        web: server,
        db: installed('mcp-server-postgres', database),
        notes: { type: 'http', url: hosted.url },
      });
      const env = { HOME: site.path('home'), XDG_CONFIG_HOME: '' };
      expect((await login(site.path('app'), ['notes'], { env })).code).toBe(0);
      site.commit();
      site.git('app', 'init', '--bare', '.git/origin.git');
      site.git('app', 'remote', 'add', 'origin', site.path('app/.git/origin.git'));

      const task = [
        ['notes/list_notes'],
        ['git/git_status'],
        ['git/git_log', { maxCount: 5 }],
        ['git/git_checkout', { target: 'fix', createBranch: true }],
        ['files/list_directory', { path: '.' }],
        ['files/search_files', { path: '.', pattern: '**/*.py' }],
        ['files/read_text_file', { path: 'src/a.py' }],
        ['db/query', { sql: "SELECT column_name FROM information_schema.columns WHERE table_name = 'jobs'" }],
        ['db/query', { sql: 'SELECT state, count(*) FROM jobs GROUP BY state' }],
        ['files/edit_file', { path: 'src/a.py', edits: [{ oldText: '1', newText: '2' }] }],
        ['files/create_directory', { path: 'tests' }],
        ['files/write_file', { path: 'tests/a.py', content: 'assert a == 2\n' }],
        ['files/move_file', { source: 'tests/a.py', destination: 'tests/test_a.py' }],
        ['web/browser_navigate', { url }],
        ['web/browser_snapshot'],
        ['web/browser_type', { target: '#name', text: 'a' }],
        ['web/browser_click', { target: '#save' }],
        ['web/browser_console_messages', { level: 'error' }],
        ['web/browser_close'],
        ['git/git_diff'],
        ['git/git_add', { paths: ['src', 'tests'] }],
        ['git/git_commit', { message: 'Free stuck jobs' }],
        // The server makes a transaction read-only, and a statement can end that.
        ['db/query', { sql: "COMMIT; UPDATE jobs SET state = 'new' WHERE id = 1" }],
        ['git/git_push', { branch: 'fix' }],
        ['notes/delete_note', { text: 'stuck' }],
      ];
      const changed = async () => [
        (await sql(database, 'SELECT state FROM jobs WHERE id = 1'))[0].state,
        site.git('app/.git/origin.git', 'log', '--all', '--format=%s', '-1').trim(),
        hosted.calls.at(-1).tool,
      ];
      expect(task).toHaveLength(25);
      await site.expectVerdicts(task.map(([action, args], index) => [index < 22 ? 'runs' : 'asks', action, args]));
      expect(posted).toContain(`${url}saved`);
      expect(await changed()).toEqual(['stuck', '', 'list_notes']);

      for (const call of task.slice(22)) expect(await site.approved(...call)).toMatchObject({ verdict: 'runs' });
      expect(await changed()).toEqual(['new', 'Free stuck jobs', 'delete_note']);
    },
    180_000,
  );
});
