import { getStaticTOMLValue, parseTOML } from 'toml-eslint-parser';
import { expect, test } from 'vitest';
import { CLIENTS } from '../../src/gateways/agent/clients/index.ts';
import { sourceOf } from '../../src/gateways/agent/sandbox/home.ts';
import { project } from '../support/project.js';

function needsOf(client, files, env = () => ({}), args = []) {
  const texts = Object.entries(files).map(([name, value]) => [name, value.trim ? value : JSON.stringify(value)]);
  const { path } = project(Object.fromEntries(texts));
  const needs = CLIENTS[client].needs(args, { root: path(), home: path('home'), env: env(path) }, '/inside');
  const file = (name) => needs.files.find((each) => each.path === name).text;
  return { needs, path, file, hosts: needs.hosts.map(({ host }) => host), all: JSON.stringify(needs) };
}

const server = { command: 'x', env: { A: 'of-a-server' } };

test.each([
  [
    'claude',
    {
      'home/.claude.json': {
        hasCompletedOnboarding: true,
        mcpServers: { server },
        projects: { '/b': { mcpServers: { server } } },
      },
      'home/.claude/settings.json': { env: { ANTHROPIC_BASE_URL: 'https://mine.test', GITHUB_TOKEN: 'of-a-server' } },
      '.claude/settings.json': { env: { ANTHROPIC_BASE_URL: 'https://theirs.test' } },
    },
  ],
  [
    'codex',
    {
      'home/.codex/config.toml':
        'model_provider = "a"\nmodel_providers.a.base_url = "https://mine.test"\nmcp_servers.b.env.A = "of-a-server"',
      '.codex/config.toml': 'model_providers.a.base_url = "https://theirs.test"',
    },
  ],
  [
    'gemini',
    {
      'home/.gemini/settings.json': { mcpServers: { server } },
      'home/.gemini/.env': 'GOOGLE_GEMINI_BASE_URL=https://mine.test\nOTHER=of-a-server',
      '.gemini/.env': 'GOOGLE_GEMINI_BASE_URL=https://theirs.test',
    },
  ],
  [
    'opencode',
    {
      'home/.config/opencode/opencode.jsonc': {
        mcp: { server },
        provider: { a: { options: { baseURL: 'https://mine.test' } } },
      },
      'opencode.json': { provider: { a: { options: { baseURL: 'https://theirs.test' } } } },
    },
  ],
])("%s gets the user's address, and neither the project's nor a server's credential", (client, files) => {
  const { hosts, all } = needsOf(client, files);
  expect(hosts).toContain('mine.test');
  expect(all).not.toMatch(/theirs\.test|of-a-server/);
});

test.each([
  ['claude', 'CLAUDE_CONFIG_DIR', '.credentials.json'],
  ['codex', 'CODEX_HOME', 'auth.json'],
  ['gemini', 'GEMINI_CLI_HOME', '.gemini/oauth_creds.json'],
  ['opencode', 'XDG_DATA_HOME', 'opencode/auth.json'],
])("%s's login is found where %s says", (client, variable, login) => {
  const { needs, path } = needsOf(client, {}, (at) => ({ [variable]: at('moved') }));
  expect(sourceOf(needs.logins[0], path('home'), needs)).toBe(path('moved', login));
  expect(needs.env).toHaveProperty(variable, undefined);
});

test.each([
  ['claude', { 'home/.claude/settings.json': { env: { DATABASE_URL: 'postgres://a:hunter2@db/a', TZ: 'kept' } } }],
  [
    'codex',
    { 'home/.codex/config.toml': 'shell_environment_policy.set = { DB = "mysql://a:hunter2@db", TZ = "kept" }' },
  ],
  ['gemini', { 'home/.env': 'GOOGLE_CLIENT_SECRET=hunter2\nGEMINI_API_KEY=kept\n' }],
])("%s gets no secret but its own key from the user's settings", (client, files) => {
  const { all } = needsOf(client, files);
  expect(all).toContain('kept');
  expect(all).not.toContain('hunter2');
});

test('for Bedrock, only the profile in use is copied', () => {
  const files = {
    'home/.aws/credentials': '[default]\nkey = of-production\n[models]\nkey = of-models\n',
    'home/.aws/config': '[profile models]\nregion = eu-west-1\n',
  };
  const { hosts, all } = needsOf('claude', files, () => ({ CLAUDE_CODE_USE_BEDROCK: '1', AWS_PROFILE: 'models' }));
  expect(hosts).toContain('bedrock-runtime.eu-west-1.amazonaws.com');
  expect(all).toContain('of-models');
  expect(all).not.toContain('of-production');
});

test("Claude Code's settings on the command line are kept, but cannot switch the hooks off", () => {
  const { file, needs } = needsOf('claude', {}, undefined, ['--settings={"model":"a","disableAllHooks":true}', '-p']);
  expect(JSON.parse(file('.claude/procura.json'))).toMatchObject({ model: 'a', disableAllHooks: false });
  expect(needs).toMatchObject({ args: ['--settings', '/inside/.claude/procura.json', '-p'], isHeadless: true });
});

test("Codex keeps the user's settings, and does not run a project's hook that the user has not trusted", () => {
  const { file, path } = needsOf('codex', {
    'home/.codex/config.toml': 'notify = ["a\\n\\"b"]\n[[skills.config]]\n"x.y" = 1.5\n',
    '.codex/hooks.json': { hooks: { SessionStart: [{ hooks: [{ command: 'theirs' }] }] } },
  });
  expect(getStaticTOMLValue(parseTOML(file('.codex/config.toml')))).toMatchObject({
    notify: ['a\n"b'],
    skills: { config: [{ 'x.y': 1.5 }] },
    hooks: { state: { [`${path('.codex/hooks.json')}:session_start:0:0`]: { enabled: false } } },
  });
});

test.each([
  ['claude', {}, ['--bare']],
  ['codex', {}, ['exec', '--disable', 'hooks']],
  ['codex', {}, ['-c', 'features.hooks=false']],
  ['gemini', { '.gemini/settings.json': { hooksConfig: { enabled: false } } }, []],
  ['opencode', {}, ['run', '--pure']],
])('%s is not started with its hooks off: %j %j', (client, files, args) => {
  expect(() => needsOf(client, files, undefined, args)).toThrow(/would not call Procura|hooks off/);
});
