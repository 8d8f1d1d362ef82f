import { symlinkSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { matches } from '../../src/core/grants/resource.ts';
import { fillTemplate, parseTemplate } from '../../src/resolve/kinds/template.ts';
import { ending, guarded } from '../support/guarded.js';
import { rootGrant } from '../support/project.js';

const aars_actions = ['read', 'create', 'delete'];
const tools = {
  read: { verbs: ['read'], resources: [{ path: 'path', base: './work' }] },
  write: { verbs: ['create'], resources: [{ path: 'path' }] },
  move: {
    verbs: ['create', 'delete'],
    resources: [
      { path: 'from', base: '.' },
      { path: 'to', base: '.' },
    ],
  },
  fetch: { verbs: ['read'], resources: [{ url: 'url' }] },
  repo: { verbs: ['read'], resources: ['mcp://bank/{owner:lower}/{+path}'] },
};
const FILES = { 'work/a': '', 'work/.env': '', 'work/vault/inner/key': '', 'work-old/a': '', x: '' };

const granting = (folder, options) =>
  guarded({
    tools,
    files: FILES,
    grant: (site) => ({ aars_actions, resources: [site.path(folder, '**')] }),
    ...options,
  });

test('no spelling of a path leaves the granted folder', async () => {
  const { site, call, effects } = await granting('work');
  symlinkSync(site.path('x'), site.path('work/out'));
  symlinkSync(site.path('work-old'), site.path('work/door'));
  symlinkSync('../not-yet', site.path('work/dangling'));
  const outside = [
    site.path('work-old/a'),
    '../x',
    `${site.path('work')}/../x`,
    'out',
    'door/a',
    'door/new/file',
    'dangling',
  ];
  for (const path of [...outside, ['a', '../x'], pathToFileURL(site.path('x')).href]) {
    expect(await ending(call('read', { path })), String(path)).toBe('RESOURCE_NOT_ALLOWED');
  }
  symlinkSync('loop', site.path('work/loop'));
  for (const path of ['', 'a\0', 7, [], 'loop']) expect(await ending(call('read', { path }))).toBe('ARGUMENTS_INVALID');
  expect(await ending(call('write', { path: 'work/a' }))).toBe('ARGUMENTS_INVALID');
  expect(effects).toEqual([]);

  await call('read', { path: ['./vault/../a', 'door/../new', '.'] });
  expect(effects).toEqual([{ path: [site.path('work/a'), site.path('work/new'), site.path('work')] }]);
});

test.each(['link', 'Mes données 100%'])(
  'a folder behind a link, granted as "%s", is allowed by either name',
  async (granted) => {
    const { site, procura, call, effects } = await guarded({ tools, grant: null });
    const real = site.write('Mes données 100%/é.txt', '');
    symlinkSync(site.path('Mes données 100%'), site.path('link'));
    await procura.grants.issue(rootGrant({ resources: [site.path(granted, '**')] }));
    for (const path of [real, real.normalize('NFD'), site.path('link/é.txt')]) await call('read', { path });
    expect(effects).toEqual([{ path: real }, { path: real }, { path: real }]);
  },
);

test('a denied file is not reached through a link, by another letter case, or by moving a folder above it', async () => {
  const rules = [{ name: 'no', resources: ['file:///**/.env', './work/vault/inner/**', '*.pem'], effect: 'deny' }];
  const { site, call, effects } = await granting('work', { rules });
  symlinkSync('.env', site.path('work/notes'));
  symlinkSync('a', site.path('work/named.pem'));
  for (const path of ['.env', 'notes', '.ENV', 'VAULT/Inner/key', 'deep/.hidden.pem', 'named.pem', ['a', '.env']]) {
    expect(await ending(call('read', { path })), String(path)).toBe('POLICY_DENIED');
  }
  for (const from of ['work/vault', 'work/vault/inner', 'work/.env']) {
    expect(await ending(call('move', { from, to: 'work/open' })), from).toBe('POLICY_DENIED');
  }
  expect(effects).toEqual([]);
  expect(await ending(call('move', { from: 'work/a', to: 'work/b' }))).toBe('done');
});

test("Procura's own files are denied inside a granted folder", async () => {
  const config = { state: 'work/own/state', keys: 'keys' };
  const { site, call, effects } = await granting('.', { config });
  symlinkSync(site.path('keys'), site.path('work/keys'));
  for (const name of [
    'procura.yaml',
    'POLICY.yaml',
    'keys/secret.key',
    'work/keys/secret.key',
    'work/own/state/procura.db',
  ]) {
    for (const tool of ['read', 'write']) {
      expect(await ending(call(tool, { path: site.path(name) })), name).toBe('RESOURCE_NOT_ALLOWED');
    }
  }
  site.write('work/own/note.txt', 'On PostgreSQL nothing else creates this folder.');
  expect(await ending(call('move', { from: 'work/own', to: 'work/mine' }))).toBe('RESOURCE_NOT_ALLOWED');
  expect(effects).toEqual([]);
  expect(await ending(call('read', { path: site.folder }))).toBe('done');
});

// The tool only records its arguments: none of these URLs is ever requested.
test('no spelling of a URL leaves the granted host or path', async () => {
  const { call, effects } = await guarded({
    tools,
    grant: { resources: ['https://api.example.com/v1/**'] },
    rules: [{ name: 'admin', resources: ['https://api.example.com/v1/admin/**'], effect: 'deny' }],
  });
  for (const url of [
    'https://api.example.com.evil.test/v1/a',
    'https://api.example.com@evil.test/v1/a',
    'https://evil.test\\@api.example.com/v1/a',
    'https://api.example.com:8443/v1/a',
    'http://api.example.com/v1/a',
    ...['v10', 'v1/../v2', 'v1/..%2fv2', 'v1/%2e%2e/v2', 'v1/%252e%252e/v2', 'v1/..;/v2', 'v1/..%5cv2'].map(
      (path) => `https://api.example.com/${path}`,
    ),
  ]) {
    expect(await ending(call('fetch', { url })), url).toBe('RESOURCE_NOT_ALLOWED');
  }
  for (const path of ['admin', 'ADMIN/x', '%61dmin', '/admin', 'admin;x/y', 'admin%2fx']) {
    expect(await ending(call('fetch', { url: `https://api.example.com/v1/${path}` })), path).toBe('POLICY_DENIED');
  }
  await call('fetch', { url: 'HTTPS://API.example.com:443/v1/./a?q=1' });
  expect(effects).toEqual([{ url: 'https://api.example.com/v1/a?q=1' }]);
});

test("a template's value fills one segment, unless it is declared to span several", async () => {
  const { call, pay, effects } = await guarded({
    tools,
    grant: { resources: ['mcp://bank/acme/docs/**', 'mcp://bank/suppliers/s-1/**'] },
  });
  for (const supplier of ['s-1/x', '*', '**', 's%2D1'])
    expect(await ending(pay({ supplier }))).toBe('RESOURCE_NOT_ALLOWED');
  expect(await ending(call('repo', { owner: 'acme/docs', path: 'a' }))).toBe('RESOURCE_NOT_ALLOWED');
  for (const path of ['docs/../x', 'docs//x', '/docs/x'])
    expect(await ending(call('repo', { owner: 'acme', path }))).toBe('ARGUMENTS_INVALID');
  expect(effects).toEqual([]);
  expect(await ending(call('repo', { owner: 'ACME', path: 'docs/a/b' }))).toBe('done');
});

test.each([
  ['mcp://bank/routes/{+route}', 'route', 'mcp://bank/routes'],
  ['mcp://bank{+route}', 'route', 'mcp://bank'],
  ['https://bank.example/{+path}', 'path', 'https://bank.example'],
])('the value in %s may begin with a slash', async (template, name, base) => {
  const { call } = await guarded({
    tools: { get: { verbs: ['read'], resources: [template] } },
    grant: { resources: [`${base}/todos/**`] },
  });
  const values = ['/todos', 'todos', '/todos/{todoId}', '/users', '/', '//todos', '/todos/../users'];
  expect(await Promise.all(values.map((value) => ending(call('get', { [name]: value }))))).toEqual([
    ...['done', 'done', 'done'],
    ...['RESOURCE_NOT_ALLOWED', 'RESOURCE_NOT_ALLOWED', 'ARGUMENTS_INVALID', 'ARGUMENTS_INVALID'],
  ]);
});

test("a template's shape has the root that a slash alone names", () => {
  const template = parseTemplate('https://bank.example/{+path}');
  expect(matches(template.shape, fillTemplate(template, { path: '/' })[0])).toBe(true);
});

test('a name cannot keep a glob with many stars busy', async () => {
  const { call } = await guarded({ tools, rules: [{ name: 'logs', resources: ['*-*-*-*-*.log'], effect: 'deny' }] });
  expect(await ending(call('repo', { owner: 'o', path: '-'.repeat(4096) }))).toBe('done');
  expect(await ending(call('repo', { owner: 'o', path: 'a-b-c.log-d.log' }))).toBe('done');
  expect(await ending(call('repo', { owner: 'o', path: 'a-b--c.log-d.log' }))).toBe('POLICY_DENIED');
});

test('a star in a class or after an escape is a literal, among stars that are not', async () => {
  const { call } = await guarded({ tools, rules: [{ name: 'odd', resources: ['*[*.]*%2A*z'], effect: 'deny' }] });
  expect(await ending(call('repo', { owner: 'o', path: 'a.bcz' }))).toBe('done');
  expect(await ending(call('repo', { owner: 'o', path: `${'a'.repeat(40)}.b*cz` }))).toBe('POLICY_DENIED');
});

test.each([
  ['{a,a}'.repeat(20), /more than 1000 alternatives/],
  [`{1..1000}${'/a*b'.repeat(1000)}`, /more than 262144 characters/],
  ['[[:digit:]]-a', /write \[0-9\]/],
  ['['.repeat(4096), /more than 64 stars and opening brackets/],
  ['*a'.repeat(2000), /more than 64 stars/],
  ['https://a b/**', /has no valid host/],
])('a glob that cannot be used whole is refused with the cause (%#)', async (glob, cause) => {
  const config = { policy: { default: 'allow', rules: [{ name: 'wide', resources: [glob], effect: 'deny' }] } };
  await expect(guarded({ config })).rejects.toThrow(cause);
});

test('many deep paths that do not exist are resolved, and a link after a detour through one is followed', async () => {
  const { site, call } = await granting('work');
  const path = Array.from({ length: 5000 }, (_, index) => `../new-${index}${'/a'.repeat(230)}`);
  expect(await ending(call('read', { path }))).toBe('RESOURCE_NOT_ALLOWED');
  symlinkSync(site.path('work-old'), site.path('work/door'));
  symlinkSync('none/deeper/../../door/', site.path('work/detour'));
  expect(await ending(call('read', { path: 'detour/new' }))).toBe('RESOURCE_NOT_ALLOWED');
});
