import { homedir } from 'node:os';
import { describe, expect, test } from 'vitest';
import { shareable } from '../../src/cli/setup/coding/shareable.ts';
import { TOML } from '../../src/cli/setup/coding/toml.ts';
import { addToList } from '../../src/cli/setup/yaml.ts';

describe('a server in TOML', () => {
  const changes = { command: 'procura', args: ['mcp', 'a "b"'], env: undefined, cwd: undefined, env_vars: ['K'] };
  test.each([
    '[mcp_servers."a b"] # One.\n  command = "x" # Two.\n  cwd = "y" # Three.\n  keep = 1\n[z]\n[ mcp_servers."a b".env ]\nK = """\n]"""',
    '[mcp_servers]\n"a b".command = "x"\nother.command = "o"\n"a b".env.K = "v"\n"a b".keep = 1',
    '[mcp_servers]\r\n"a b" = { env = { K = "v" }, keep = 1, command = "x", cwd = "y" } # One.\r\n',
    '\ufeffmcp_servers = { other = { command = "o" }, \'a b\' = { command = "x", env.K = "v", env.L = "w", keep = 1 } }\n',
    '[mcp_servers."a b".env]\nK = "v"\n\n[mcp_servers."a b"]\nkeep = 1\ncommand = "x"\n[[list]]\nenv = 2\n',
  ])('is changed in place: %j', (text) => {
    const before = TOML.parse('f', text);
    const changed = TOML.change('f', text, ['mcp_servers', 'a b'], changes);
    const entry = { command: 'procura', args: ['mcp', 'a "b"'], env_vars: ['K'], keep: 1 };
    expect(TOML.parse('f', changed)).toEqual({ ...before, mcp_servers: { ...before.mcp_servers, 'a b': entry } });
    expect(changed.match(/# \w+/g)).toEqual(text.match(/# \w+/g));
  });
});

describe('a service that can be committed', () => {
  const ROOT = '/tmp/my app';
  test.each([
    [{ env: { DB: 'postgres://u:p@h/d', X: 'hunter2', PIN: '1234', AWS_SECRET: '/wJalr+bPx' } }, 4],
    [{ env: { REGION: 'us-east-1', MODEL: 'gpt-4o', URL: 'http://localhost:8080/api', KEY_FILE: './k.pem' } }, 0],
    [{ args: ['--api-key=abc', '--token', 'abc', 'cd x && TOKEN=abcd node y', '--port', '80', '-y'] }, 3],
    [{ env: { A: '${TOKEN:-abc}', B: 'Bearer ${TOKEN}', C: 'postgres://u:pass@${HOST}/d' } }, 2],
  ])('has only the secrets of %j taken out', (way, count) => {
    const { server, secrets } = shareable({ command: 'node', ...way }, 's', ROOT);
    expect(Object.keys(secrets)).toHaveLength(count);
    for (const secret of Object.values(secrets)) expect(JSON.stringify(server)).not.toContain(secret);
  });

  test.each([
    [`node|${ROOT}/s.js|${ROOT}|--db=${ROOT}/d|${ROOT}2`, 'node|./s.js|.|--db=${PROCURA_ROOT}/d|/tmp/my app2'],
    [`${homedir()}/bin/s|\${CLAUDE_PROJECT_DIR}/src`, '${HOME}/bin/s|./src'],
    [`docker|run|-v|${ROOT}:/w|-w|${ROOT}`, 'docker|run|-v|${PROCURA_ROOT}:/w|-w|${PROCURA_ROOT}'],
    [`uv|--directory|${ROOT}/s|run|s|${ROOT}`, 'uv|--directory|./s|run|s|${PROCURA_ROOT}'],
  ])('writes %s as %s', (line, expected) => {
    const [command, ...args] = line.split('|');
    const { server } = shareable({ command, args }, 's', ROOT);
    expect([server.command, ...server.args].join('|')).toBe(expected);
  });

  test('passes on the variables that its command line asks for', () => {
    const docker = shareable({ command: 'docker', args: ['run', '-e', 'TOKEN', '-e', 'A=1'] }, 's', ROOT);
    expect(docker).toMatchObject({ server: { env: { TOKEN: '${TOKEN:-}' } }, passed: ['TOKEN'] });
    const bridge = shareable({ command: 'npx', args: ['Authorization:${AUTH}'], env: { AUTH: 'Bearer x' } }, 's', ROOT);
    expect(bridge).toMatchObject({ server: { env: { AUTH: '${AUTH}' } }, secrets: { AUTH: 'Bearer x' }, passed: [] });
  });
});

test.each([
  ['starter: [] # c\n', 'starter: [b] # c\n'],
  ['starter: [a,] # c\n', 'starter: [a, b,] # c\n'],
  ['default: deny\r\n# c\r\nrules:\r\n', 'default: deny\r\nstarter: [b]\r\n# c\r\nrules:\r\n'],
  ['starter: a\n', 'starter: ["a", b]\n'],
  ['starter:\r\n- a\r\nrules:\r\n', 'starter:\r\n- a\r\n- b\r\nrules:\r\n'],
  ['default: deny\nrules:\n  - x\n', 'default: deny\nstarter: [b]\nrules:\n  - x\n'],
])('a service is added to the list in %j', (text, expected) => {
  expect(addToList('policy.yaml', text, ['starter'], 'b')).toBe(expected);
});
