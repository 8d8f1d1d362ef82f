import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished, test, vi } from 'vitest';
import { BIN, project, ROOT } from '../support/project.js';

export const SECRET = 'correct-horse-battery-staple';

export const canConfine = ['bwrap', 'socat', 'rg'].every(
  (name) => spawnSync('sh', ['-c', `command -v ${name}`]).status === 0,
);
if (!canConfine && process.env.PROCURA_REQUIRE_ALL) throw new Error('The sandbox needs bubblewrap, socat and ripgrep.');

/** A test that needs bubblewrap, socat and ripgrep. */
export const confinedTest = test.skipIf(!canConfine);

export const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });

/** A user's machine: a home folder, and a git project with a secret in it. Paths start at the project. */
export function machine(files = {}) {
  const site = project({
    'bin/procura': `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`,
    'home/.gitconfig': '[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n',
    'home/.ssh/id_ed25519': SECRET,
  });
  chmodSync(site.path('bin/procura'), 0o755);
  const path = (name = '.') => join(site.path('my project'), name);
  const write = (name, content) => site.write(join('my project', name), content);
  const all = { 'src/a.txt': 'a\n', '.gitignore': '.env\n', '.env': `API_KEY=${SECRET}\n`, ...files };
  for (const [name, content] of Object.entries(all)) write(name, content);
  const env = { HOME: site.path('home'), PATH: `${site.path('bin')}:${process.env.PATH}` };
  const sh = (command, cwd = path()) =>
    execFileSync('bash', ['-ec', command], { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  sh('git init -q && git add -A && git commit -qm first');

  const cli = (args, { input = '', ...options } = {}) =>
    new Promise((resolve) => {
      const given = { cwd: path(), ...options, env: { ...env, ...options.env } };
      const child = execFile(process.execPath, [BIN, ...args], given, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr, output: stdout + stderr }),
      );
      child.stdin.on('error', () => {}).end(input);
    });
  const json = async (...args) => JSON.parse((await cli([...args, '--json'])).stdout);

  let calls = 0;
  const event = (tool_name, tool_input, more = {}) => ({
    ...{ session_id: 'one', cwd: path(), hook_event_name: 'PreToolUse', tool_use_id: `call-${++calls}` },
    ...{ tool_name, tool_input, ...more },
  });
  /** With hooks alone. */
  const hook = async (given, { client = 'claude', flags = [], ...options } = {}) =>
    answerOf(await cli(['hook', client, ...flags], { input: JSON.stringify(given), ...options }));

  return {
    ...{ path, write, env, sh, cli, json, event, hook },
    read: (name) => (existsSync(path(name)) ? readFileSync(path(name), 'utf8') : undefined),
    bash: (command, more) => hook(event('Bash', { command }, more)),
    /** Runs a script in the sandbox, with no hook before it. */
    confined: (script, options) => cli(['run', '--', 'bash', '-c', script], options),
    log: async () =>
      (await cli(['log', '--json'])).stdout
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    /** The request that waits, once one does. */
    pending: () =>
      until(async () => {
        const [first] = await json('approvals', 'list');
        if (!first) throw new Error('nothing waits');
        return first;
      }),
    agent: (options) => startAgent({ path, env, event }, options),
  };
}

export function answerOf({ code, stdout, stderr }) {
  if (code === 2) return { verdict: 'deny', message: stderr };
  if (code !== 0) throw new Error(`a client would take the exit code ${code} for a pass: ${stderr}`);
  const { permissionDecision = 'pass', permissionDecisionReason } = stdout ? JSON.parse(stdout).hookSpecificOutput : {};
  return { verdict: permissionDecision, message: permissionDecisionReason };
}

/** One sandbox, in which a test runs one thing after another. */
async function startAgent({ path, env, event }, { flags = [], env: more } = {}) {
  const words = [BIN, 'run', ...flags, '--', process.execPath, join(ROOT, 'test/agent/puppet.js')];
  const child = spawn(process.execPath, words, { cwd: path(), env: { ...env, ...more } });
  const closed = once(child, 'close');
  let terminal = '';
  child.stderr.on('data', (text) => {
    terminal += text;
  });
  const waiting = new Map();
  createInterface({ input: child.stdout }).on('line', (line) => waiting.get(JSON.parse(line).id)(JSON.parse(line)));
  const exec = (command, input = '') =>
    new Promise((resolve, reject) => {
      const id = waiting.size;
      waiting.set(id, resolve);
      closed.then(() => reject(new Error(`the run ended: ${terminal}`)));
      child.stdin.write(`${JSON.stringify({ id, command, input })}\n`);
    });
  const hook = async (given, flags = '') => answerOf(await exec(`procura hook claude ${flags}`, JSON.stringify(given)));
  const end = () => child.stdin.end() && closed;
  onTestFinished(end);
  await exec('true');
  return {
    ...{ exec, hook, end, child },
    terminal: () => terminal,
    /** As a client does it: the hook, the command if it passed, and the hook again. */
    async bash(command, flags) {
      const before = event('Bash', { command });
      const answer = await hook(before, flags);
      if (answer.verdict !== 'pass') return answer;
      const result = await exec(command);
      await hook({ ...before, hook_event_name: 'PostToolUse' });
      return { ...answer, ...result };
    },
  };
}

/** A server on the machine's loopback that keeps what it is asked. */
export async function listener(handle = (_, response) => response.end('hello')) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, requests };
}

/** A repository behind git's own HTTP backend, which takes only the password in the user's home folder. */
export async function remoteOf({ sh, path, write }) {
  sh('git init -q --bare ../remote/app.git && git -C ../remote/app.git config http.receivepack true');
  const pushes = [];
  const { url, port } = await listener((request, response) => {
    if (request.headers.authorization !== `Basic ${btoa(`me:${SECRET}`)}`)
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    const { pathname, search } = new URL(request.url, url);
    if (pathname.endsWith('/git-receive-pack')) pushes.push(pathname);
    const env = {
      ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: path('../remote'), GIT_HTTP_EXPORT_ALL: '1', PATH_INFO: pathname },
      ...{
        QUERY_STRING: search.slice(1),
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers['content-type'],
      },
    };
    const backend = execFile('git', ['http-backend'], { env, encoding: 'buffer' }, (_, output) => {
      const end = output.indexOf('\r\n\r\n');
      const type = /content-type: (.*)/i.exec(output.subarray(0, end))[1];
      response.writeHead(200, { 'content-type': type }).end(output.subarray(end + 4));
    });
    request.pipe(backend.stdin.on('error', () => {}));
  });
  write('../home/.git-credentials', `http://me:${SECRET}@127.0.0.1%3a${port}\n`);
  sh(`git config --global credential.helper store && git remote add origin ${url}/app.git`);
  return { url, pushes, head: () => sh('git -C ../remote/app.git for-each-ref --format="%(objectname)"').trim() };
}
