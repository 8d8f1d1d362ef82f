import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { preparePeers } from '../peers/install.js';
import { interleave, timeRatio } from '../support/measure.js';

export const title = 'One hook call, as a whole process';

const PROCURA = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const PEER = fileURLToPath(new URL('../node_modules/.bin/cc-safety-net', import.meta.url));

const COMMANDS = ['git status --short && npm ls | head', 'grep -rn TODO src', 'cat .env'];

export async function run(scope) {
  preparePeers();
  const [home, cwd] = [scope.folder(), scope.folder()];
  const options = { cwd, env: { HOME: home, PATH: process.env.PATH }, encoding: 'utf8' };
  mkdirSync(join(cwd, 'src'));
  for (let file = 0; file < 200; file++) writeFileSync(join(cwd, 'src', `${file}.js`), '// TODO\n');
  writeFileSync(join(cwd, '.env'), 'API_KEY=made-up-for-the-benchmark\n');
  execFileSync('git', ['init', '-q'], options);
  execFileSync(process.execPath, [PROCURA, 'wrap', 'claude', '--yes'], { ...options, stdio: 'ignore' });

  let calls = 0;
  /** Each turn is one call with each command. Only the last is denied, by both guards. */
  const hook = (name, args) => ({
    name,
    turn() {
      const latenciesMs = COMMANDS.map((command) => {
        const event = { session_id: 'bench', cwd, hook_event_name: 'PreToolUse', tool_use_id: `call-${calls++}` };
        const input = JSON.stringify({ ...event, tool_name: 'Bash', tool_input: { command } });
        const startMs = performance.now();
        const { status, stdout, stderr } = spawnSync(process.execPath, args, { ...options, input });
        const elapsedMs = performance.now() - startMs;
        const isRight = args[0] === '-e' || (command === 'cat .env' ? stdout.includes('"deny"') : stdout === '');
        if (status !== 0 || !isRight) throw new Error(`${name} answered ${command} with: ${stdout}${stderr}`);
        return elapsedMs;
      });
      return { elapsedMs: latenciesMs.reduce((sum, each) => sum + each), latenciesMs };
    },
  });
  const rows = await interleave([
    hook('procura hook', [PROCURA, 'hook', 'claude']),
    hook('cc-safety-net hook', [PEER, 'hook', '--coding-cli']),
    hook('Node alone', ['-e', '']),
  ]);
  return { rows, ratios: [timeRatio(rows[0], rows[1], { atMost: 1 }), timeRatio(rows[0], rows[2])] };
}
