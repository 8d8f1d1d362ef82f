import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { parse } from 'jsonc-parser';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { HOOKS } from '../../src/cli/setup/hooks/index.ts';
import { project } from '../support/project.js';

const OWN = '{ "matcher": "x", "hooks": [{ "type": "command", "command": "lint" }] }';

describe.each([
  ['claude', 'PreToolUse'],
  ['codex', 'PreToolUse'],
  ['gemini', 'BeforeTool'],
])('the hooks of %s', (client, event) => {
  const [file] = HOOKS[client].files;
  const deciding = (text) => parse(text.replace('\ufeff', '')).hooks[event].at(-1).hooks[0].command;

  test.each([
    '{\n  "a": 1\n}\n',
    '{"a":1}',
    '\ufeff{\r\n\t// Ours.\r\n\t"a": 1\r\n}\r\n',
    `{\n  "hooks": {\n    "${event}": [\n      ${OWN}\n    ]\n  },\n  "a": 1\n}\n`,
    `{ "hooks": { "Stop": [${OWN}] } }`,
  ])('go into %j once, and come out again', (before) => {
    const installed = file.install(before);
    expect(deciding(installed)).toBe(`procura hook ${client} --wait 4m || exit 2`);
    expect(file.install(installed)).toBe(installed);
    expect(file.remove(installed)).toBe(before);
  });

  test('leave no file behind that held nothing else', () => {
    expect(file.remove(file.install(undefined))).toBeUndefined();
  });

  test('replace one of ours that sees only some tools, and keep its neighbour', () => {
    const hooks = [{ command: 'lint' }, { command: `procura hook ${client}` }];
    const groups = parse(file.install(JSON.stringify({ hooks: { [event]: [{ matcher: 'x', hooks }] } }))).hooks[event];
    expect(groups).toEqual([{ matcher: 'x', hooks: [hooks[0]] }, { hooks: [expect.any(Object)] }]);
  });

  test.each([
    ['{ "hooks": [] }', 'must be an object'],
    ['{ "hooks": {}, "hooks": {} }', 'is here twice'],
    ['{ "a": ', 'not JSON'],
  ])('are not put into %j', (text, why) => {
    expect(() => file.install(text)).toThrow(why);
  });

  test('block when procura is not installed', () => {
    expect(spawnSync('/bin/sh', ['-c', deciding(file.install(undefined))], { env: { PATH: '/none' } }).status).toBe(2);
  });
});

test.each([
  ['is not installed', undefined, 'could not be asked'],
  ['fails', 'echo broken >&2; exit 1', 'broken'],
  ['prints something else', 'echo what', 'JSON'],
  ['denies', `echo '{"decision":"deny","reason":"not this"}'`, 'not this'],
])("opencode's plugin stops a call when procura %s", async (_, script, why) => {
  const { path, write } = project({ 'plugin.mjs': HOOKS.opencode.files[0].install(undefined) });
  if (script) chmodSync(write('procura', `#!/bin/sh\n${script}\n`), 0o700);
  vi.stubEnv('PATH', path());
  onTestFinished(() => vi.unstubAllEnvs());
  const { Procura } = await import(pathToFileURL(path('plugin.mjs')));
  const plugin = await Procura({ directory: path(), client: { session: { get: async () => ({ data: {} }) } } });
  await expect(plugin['tool.execute.before']({ tool: 'bash', sessionID: 's' }, { args: {} })).rejects.toThrow(why);
});

test.each([
  ['claude', { '.claude/settings.local.json': '{ "disableAllHooks": true }' }, {}, ['disableAllHooks']],
  [
    'claude',
    {
      'home/.claude/settings.json': '{ "disableAllHooks": true }',
      '.claude/settings.json': '{ "disableAllHooks": false }',
    },
    {},
    [],
  ],
  ['codex', { '.codex/config.toml': 'features.hooks = false' }, {}, ['trust the folder', '/hooks', 'hooks = false']],
  [
    'gemini',
    { '.gemini/settings.json': '{ "hooksConfig": { "enabled": false } }' },
    {},
    ['trust the folder', 'hooksConfig'],
  ],
  ['gemini', { 'home/.gemini/trustedFolders.json': '{ "/": "TRUST_FOLDER" }' }, {}, []],
  ['opencode', {}, { OPENCODE_PURE: '1' }, ['OPENCODE_PURE']],
])('what keeps %s from calling its hooks is named: %j', (client, files, env, expected) => {
  const { path } = project(files);
  const obstacles = HOOKS[client].obstacles({ root: path(), home: path('home'), env });
  expect(obstacles).toEqual(expected.map((words) => expect.stringContaining(words)));
});
