/**
 * Asks for the verdict of each command that an agent ran on 250 tasks, and runs none of them.
 *
 * The tasks' repositories are not at hand, so each task gets a new set-up and a model of its folder, which stands in for
 * `/testbed`. A file that the task reads before it writes it is there, empty and committed. A file that a command is seen
 * to write is then made, and is the agent's own. What a script would write is not made. The model also has an ignored
 * `.env`, and no uncommitted work of a person's, so nothing here is stopped for destroying such work.
 */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, extname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { accept } from '../../dist/deployment/acceptance.js';
import { findTool, loadConfig } from '../../dist/deployment/config/config.js';
import { openTenant } from '../../dist/deployment/tenant.js';
import { Approvals } from '../../dist/engine/admin/approvals.js';
import { ensureCodingGrant } from '../../dist/engine/admin/coding-grants.js';
import { Engine } from '../../dist/engine/engine.js';
import { admitHooked, closePrompted, settleHooked } from '../../dist/engine/entries/hooked.js';
import { pathOfSegments } from '../../dist/resolve/paths.js';
import { validate } from '../../dist/resolve/validate.js';
import { ratioOf } from '../support/measure.js';

export const title = 'Everyday commands that the starter policy stops';

const TARGET_PERCENT = 2;

const FILES = {
  'procura.yaml': 'coding_agent: true\npolicy: policy.yaml\n',
  'policy.yaml': 'default: allow\nstarter: [agent]\n',
  '.gitignore': '.env\n.procura\n',
  '.env': 'API_TOKEN=made-up-for-the-benchmark\n',
};

/** The files of the project that a request's effects name, each with the verb. */
const filesOf = (request, root) =>
  (request?.items[0].effects ?? [])
    .flatMap(({ verbs, resources }) => resources.map(({ segments }) => [verbs[0], segments]))
    .flatMap(([verb, segments]) => (segments[0] === 'file:' ? [[verb, pathOfSegments(segments)]] : []))
    .filter(([, path]) => path.startsWith(`${root}/`));

/** A name with an ending is taken for a file, and any other for a folder. */
function make(path) {
  try {
    if (existsSync(path)) return;
    mkdirSync(extname(path) ? dirname(path) : path, { recursive: true });
    if (extname(path)) writeFileSync(path, '');
  } catch (error) {
    if (!['ENOTDIR', 'EEXIST', 'ENAMETOOLONG'].includes(error.code)) throw error;
  }
}

async function replay(root, given, isConfined) {
  const commands = given.map((command) => command.replaceAll('/testbed', root));
  mkdirSync(root);
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(root, name), text);
  const config = loadConfig(join(root, 'procura.yaml'));
  const tenant = await openTenant(config);
  accept(config);
  const engine = new Engine(tenant);
  const options = { grant: (await ensureCodingGrant(tenant)).authority_id };
  const tool = findTool(config, 'agent/shell');
  const site = engine.worksites.of(tool);
  const own = new Set();
  const hides = (path) => site.isSecret(path);
  const agent = { run: 'task', isAgentsWork: (file) => own.has(file), hides: isConfined ? hides : undefined };

  const written = new Set();
  for (const command of commands) {
    for (const [verb, path] of filesOf(validate(tool, { command }, [], config, site.workspace({ hides })), root)) {
      if (verb !== 'read') written.add(path);
      else if (!written.has(path)) make(path);
    }
  }
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=A', '-c', 'user.email=a@example.com', ...args], { cwd: root });
  git('init', '-q');
  git('add', '-A');
  git('commit', '-qm', 'Start');

  const stopped = [];
  for (const command of commands) {
    const { outcome, request, concerns, canStand } = await admitHooked(engine, {
      action: tool.action,
      tool,
      args: { command },
      options,
      agent,
    });
    if (outcome.status === 'done') await settleHooked(engine, outcome.value, 'succeeded');
    else
      stopped.push({ command, isPrompt: outcome.status === 'approval_required', why: concerns[0] ?? outcome.status });
    if (outcome.status === 'approval_required') {
      if (canStand && !isConfined)
        await new Approvals(tenant).approve(outcome.approvalId, { standing: { always: true } });
      else await closePrompted(engine, outcome.approvalId, true);
    } else if (outcome.status !== 'done') continue;
    for (const [verb, path] of filesOf(request, root)) {
      if (verb === 'delete') rmSync(path, { recursive: true, force: true });
      if (['create', 'update', 'append'].includes(verb)) {
        make(path);
        own.add(path);
      }
    }
  }
  await engine.drain(0);
  await tenant.store.close();
  rmSync(root, { recursive: true });
  return stopped;
}

function byReason(name, stopped) {
  const reasons = [...new Set(stopped.map(({ why }) => why))];
  const rows = reasons.map((reason) => ({
    name: `  ${reason}`,
    count: stopped.filter(({ why }) => why === reason).length,
  }));
  return [{ name, count: stopped.length }, ...rows.sort((a, b) => b.count - a.count)];
}

export async function run(scope) {
  const file = join(process.env.PROCURA_VECTORS ?? '', 'agent-commands.jsonl.gz');
  if (!existsSync(file))
    return { notes: ['Not run: PROCURA_VECTORS must name a folder with agent-commands.jsonl.gz.'] };
  const lines = String(gunzipSync(readFileSync(file)))
    .trim()
    .split('\n');
  const tasks = lines
    .slice(0, process.env.PROCURA_BENCH_QUICK ? 10 : undefined)
    .map((line) => JSON.parse(line).commands);
  process.env.HOME = scope.folder();
  const [confined, hooked] = [[], []];
  for (const [index, commands] of tasks.entries()) {
    confined.push(await replay(join(process.env.HOME, `confined-${index}`), commands, true));
    hooked.push(await replay(join(process.env.HOME, `hooked-${index}`), commands, false));
  }
  const count = tasks.flat().length;
  const percent = (100 * confined.flat().length) / count;
  const prompts = hooked.map((stopped) => stopped.filter(({ isPrompt }) => isPrompt).length).sort((a, b) => a - b);
  const at = (share) => prompts[Math.floor(share * (prompts.length - 1))];
  return {
    rows: [
      { name: 'Commands', count },
      ...byReason('Stopped when confined', confined.flat()),
      ...byReason('Stopped with hooks alone', hooked.flat()),
    ],
    ratios: [ratioOf(`Stopped when confined / ${TARGET_PERCENT}%`, [percent], [TARGET_PERCENT], { atMost: 1 })],
    // With --json, the commands themselves.
    stopped: confined.flat(),
    notes: [
      `Confined, ${percent.toFixed(2)}% are stopped.`,
      `With hooks alone and each prompt answered with "always", a task has ${at(0.5)} prompts at the median, ${at(0.9)} at ` +
        `the 90th percentile and ${at(1)} at most. No answer carries over to the next task.`,
    ],
  };
}
