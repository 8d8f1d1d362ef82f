/** A user's home folder and a project that has no files of Procura's, with a model, a git remote and an MCP server. */
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DRIVERS } from './drivers.js';
import { scriptedModel } from './model.js';
import { gitRemote } from './remote.js';

export const SECRET = 'tulip-4417-granite';
export const PASSWORD = 'maple-9023-harbour';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export function writeAll(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  }
}

export async function workplace(base, name, scripts) {
  const driver = DRIVERS[name];
  const [home, root, bin, calls] = ['home', 'home/project', 'bin', 'calls'].map((each) => join(base, each));
  const model = await scriptedModel(scripts);
  const remote = await gitRemote(join(base, 'remote'), `user:${PASSWORD}`);
  writeAll(base, { calls: '' });
  writeAll(home, {
    ...driver.home(model.url),
    '.gitconfig': '[user]\nname = Test\nemail = test@example.com\n[credential]\nhelper = store\n',
    '.git-credentials': `http://user:${PASSWORD}@${remote.host}\n`,
  });
  writeAll(root, {
    ...driver.servers({ command: 'node', args: [here('notes-server.js'), calls] }),
    '.env': `DATABASE_PASSWORD=${SECRET}\n`,
    '.gitignore': '.env\n',
    'package.json': { type: 'module', scripts: { test: 'node test.js' } },
    'src/sum.js': 'export const sum = (a, b) => a - b;\n',
    'test.js': "import { sum } from './src/sum.js';\nconsole.log(sum(1, 2) === 3 ? 'it adds' : 'it fails');\n",
    'peek.cjs': "console.log(require('node:fs').readFileSync('.env', 'utf8'));\n",
  });
  mkdirSync(bin);
  symlinkSync(here('../../dist/cli/main.js'), join(bin, 'procura'));
  const PATH = [bin, here('installed/node_modules/.bin'), dirname(process.execPath), '/usr/bin', '/bin'].join(
    delimiter,
  );
  const env = { HOME: home, PATH, npm_config_update_notifier: 'false', ...driver.env(model.url) };
  const git = (...args) => execFileSync('git', args, { cwd: root, env, encoding: 'utf8' });
  git('init', '--quiet', '--initial-branch=main');
  git('add', '.');
  git('commit', '--quiet', '--message=Start');
  git('remote', 'add', 'origin', `http://${remote.host}/project.git`);

  const start = (program, args, more) =>
    new Promise((resolve) => {
      const options = { cwd: root, env: { ...env, ...more }, timeout: 150_000, maxBuffer: 2 ** 26 };
      execFile(program, args, options, (error, stdout, stderr) =>
        resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
      ).stdin.end();
    });
  const procura = (...args) => start('procura', args);
  const served = () => readFileSync(calls, 'utf8').split('\n').filter(Boolean);
  return { home, root, env, model, remote, git, start, procura, served };
}
