import { execFile, execFileSync } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { rawClient, SERVERS } from '../mcp/support.js';
import { BIN, ROOT } from '../support/project.js';
import { tool, workspace } from './support.js';

export const json = (value) => `${JSON.stringify(value, null, 2)}\n`;
export const SCRIPT = { 'script.json': json({ tools: [tool('get_report')] }), '.gitignore': '*.jsonl\npids\n' };
export const scripted = (more) => ({ command: 'node', args: [SERVERS.scripted], ...more });

/** A person with a home folder of their own, and the repository `app` beside it. Names start in the folder above both. */
export function person(files = {}) {
  const inApp = Object.entries(files).map(([name, content]) => [`app/${name}`, content]);
  const site = workspace({ 'home/.keep': '', 'app/README.md': '', ...Object.fromEntries(inApp) });
  const env = { HOME: site.path('home'), CLAUDE_CONFIG_DIR: '', CODEX_HOME: '', XDG_CONFIG_HOME: '' };
  const options = (folder, more) => ({ cwd: site.path(folder), env: { ...env, ...more } });
  const git = (folder, ...args) =>
    execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
      cwd: site.path(folder),
      env: { PATH: process.env.PATH, ...env },
      encoding: 'utf8',
      stdio: 'pipe',
    });
  git('app', 'init');
  return {
    ...site,
    git,
    commit: (folder = 'app') => git(folder, 'add', '-A') + git(folder, 'commit', '-m', 'Work'),
    cli: (args, folder = 'app', more) => site.cli(args, options(folder, more)),
    run: (args, folder = 'app', more) => site.run(args, options(folder, more)),
    /** What git would commit, by name. */
    visible: (folder = 'app') =>
      Object.fromEntries(
        git(folder, 'ls-files', '-zco', '--exclude-standard')
          .split('\0')
          .filter(Boolean)
          .map((name) => [name, site.read(`${folder}/${name}`)]),
      ),
    /** Starts a wrapped entry as its client would. */
    gateway: (args, folder = 'app', more) =>
      rawClient({ folder: site.path(folder) }, [BIN, ...args], { env: { ...env, ...more } }).handshake(),
    /** What `procura run` does first, with no terminal. */
    setUp: (client, { yes, folder = 'app' } = {}) =>
      new Promise((resolve) => {
        const program = `const { setUpToRun } = await import(${JSON.stringify(pathToFileURL(`${ROOT}/dist/cli/setup/coding/ensure.js`))});
          await setUpToRun(undefined, ${JSON.stringify(client)}, { yes: ${yes} }).then(console.log, (error) => console.log(error.reasonCodes?.[0] ?? error));`;
        const { cwd } = options(folder);
        execFile(
          process.execPath,
          ['--input-type=module', '-e', program],
          { cwd, env: { ...process.env, ...env } },
          (_, stdout, stderr) => resolve({ result: stdout.trim(), stderr }),
        );
      }),
  };
}

export const environmentOf = async (client) =>
  JSON.parse(Buffer.from((await client.call('get_report', { mode: 'env' })).result.content[0].text, 'hex'));
