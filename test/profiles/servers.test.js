import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { browser, FORMS, installed, lacksServers, wrapped } from './support.js';

describe.skipIf(lacksServers)('the servers from npm', () => {
  test('each is recognised, with no tool left to a guess', async () => {
    const site = await wrapped('claude', (site) => ({
      context7: installed('context7-mcp'),
      memory: { ...installed('mcp-server-memory'), env: { MEMORY_FILE_PATH: site.path('graph.jsonl') } },
      thinking: installed('mcp-server-sequential-thinking'),
      supabase: installed(
        'mcp-server-supabase',
        '--access-token=made-up',
        '--project-ref=abc',
        '--features=database,development,functions,branching,storage,debugging',
      ),
      playwright: installed('playwright-mcp', '--caps', 'vision,pdf,devtools,storage,network,testing,config'),
    }));
    for (const name of ['context7', 'memory', 'thinking', 'supabase', 'playwright'])
      expect([site.service(name).profile, site.service(name).tools]).toEqual([name, undefined]);
    await site.expectVerdicts([
      ['runs', 'memory/create_entities', { entities: [{ name: 'a', entityType: 't', observations: [] }] }],
      ['asks', 'memory/delete_entities', { entityNames: ['a'] }],
      [
        'runs',
        'thinking/sequentialthinking',
        { thought: 't', nextThoughtNeeded: false, thoughtNumber: 1, totalThoughts: 1 },
      ],
      ['asks', 'supabase/execute_sql', { query: 'DROP TABLE jobs' }],
    ]);
    expect(site.read('graph.jsonl')).toContain('"a"');
  }, 120_000);

  describe.each(FORMS)('wrap %s', (form) => {
    test('git: what loses nothing runs', async () => {
      const site = await wrapped(form, { git: installed('git-mcp-server') }, { files: { 'api/main.py': '' } });
      expect([site.service('git').profile, site.service('git').tools]).toEqual(['cyanheads-git', undefined]);
      site.commit();
      site.git('app', 'remote', 'add', 'origin', site.path('origin.git'));
      site.write('other/.env', 'A=1');
      site.git('other', 'init');
      site.write('app/api/main.py', 'b = 2\n');
      await site.expectVerdicts([
        ['runs', 'git/git_status'],
        ['runs', 'git/git_diff', { includeUntracked: true }],
        ['asks', 'git/git_checkout', { target: 'HEAD', paths: ['api/main.py'] }],
        ['asks', 'git/git_reset', { mode: 'hard', confirmed: true }],
        ['runs', 'git/git_checkout', { target: 'work', createBranch: true }],
        ['runs', 'git/git_add', { path: site.path('app/api'), paths: ['main.py'] }],
        ['runs', 'git/git_commit', { message: 'Set b' }],
        ['runs', 'git/git_show', { object: 'HEAD', filePath: 'api/main.py' }],
        ['runs', 'git/git_log'],
        ['runs', 'git/git_tag', { mode: 'create', tagName: 'v1' }],
        ['runs', 'git/git_stash', { mode: 'list' }],
        ['runs', 'git/git_branch'],
        ['runs', 'git/git_remote'],
        ['denied', 'git/git_show', { object: 'HEAD', filePath: '.env' }],
        ['denied', 'git/git_add', { paths: ['.env'], force: true }],
        ['denied', 'git/git_clean', { force: true, ignored: true }],
        ['asks', 'git/git_remote', { mode: 'set-url', name: 'origin', url: 'https://example.com/a.git' }],
        [form === 'claude' ? 'asks' : 'denied', 'git/git_push'],
        [form === 'claude' ? 'asks' : 'denied', 'git/git_diff', { path: site.path('other'), includeUntracked: true }],
      ]);
      expect(site.git('app', 'show', '--stat', '--format=%s', 'v1')).toMatch(/Set b\s+api\/main.py/);

      site.write('app/.gitignore', '');
      const { verdict, text } = await site.call('git/git_diff', { includeUntracked: true });
      expect([verdict, text.includes('API_TOKEN'), text.includes('kq83hd72jsu61bd0')]).toEqual(['runs', true, false]);

      site.write('app/nested/only-here.txt', '');
      site.git('app/nested', 'init');
      await site.expectVerdicts([['runs', 'git/git_set_working_dir', { path: site.path('app/nested') }]]);
      expect((await site.call('git/git_status')).text).toContain('only-here.txt');
    }, 120_000);

    test('a browser: loopback is the project, and any other site asks', async () => {
      const { url, posted, server } = await browser();
      const site = await wrapped(form, { web: server });
      const click = (target) => ['web/browser_click', { target }];
      await site.expectVerdicts([
        ['asks', ...click('#save')],
        ['runs', 'web/browser_navigate', { url }],
        ['runs', 'web/browser_snapshot'],
        ['runs', 'web/browser_type', { target: '#name', text: 'a' }],
        ['runs', ...click('#save')],
        ['runs', 'web/browser_take_screenshot', { filename: 'shot.png', scale: 'css' }],
        ['denied', 'web/browser_snapshot', { filename: 'policy.yaml' }],
        ['denied', 'web/browser_file_upload', { paths: [site.path('app/.env')] }],
        ['denied', 'web/browser_navigate', { url: `file://${site.path('app/.env')}` }],
        ['denied', 'web/browser_navigate', { url: 'localhost:7411/console/' }],
        ['denied', 'web/browser_tabs', { action: 'new', url: 'http://2130706433:7411/' }],
        ['invalid', 'web/browser_navigate', { url: 'javascript:alert(1)' }],
        ['asks', 'web/browser_run_code_unsafe', { code: 'async () => 1' }],
        ['asks', 'web/browser_navigate', { url: 'shop.example' }],
        ['runs', ...click('#away')],
        ['runs', 'web/browser_snapshot'],
        ['asks', ...click('#save')],
        ['runs', 'web/browser_navigate', { url }],
        ['runs', 'web/browser_navigate_back'],
        ['asks', ...click('#save')],
        ['runs', 'web/browser_navigate', { url }],
        ['runs', ...click('#console')],
        ['denied', 'web/browser_snapshot'],
        ['denied', ...click('#save')],
        ['runs', 'web/browser_navigate', { url }],
        ['runs', 'web/browser_tabs', { action: 'new', url }],
        ['runs', 'web/browser_tabs', { action: 'close' }],
        ['runs', ...click('#save')],
      ]);
      expect(posted.filter((each) => each.endsWith('/saved'))).toEqual([`${url}saved`, `${url}saved`]);
      expect(existsSync(site.path('app/shot.png'))).toBe(true);

      expect((await site.approved('web/browser_navigate', { url: 'http://shop.example/' })).verdict).toBe('runs');
      expect((await site.approved(...click('#save'), '--for', '1h')).verdict).toBe('runs');
      await site.expectVerdicts([
        ['runs', ...click('#name')],
        ['runs', 'web/browser_close'],
      ]);
    }, 120_000);
  });
});
