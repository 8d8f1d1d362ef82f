/** A git project in a home folder, whose commands go to the engine under the starter rules. None of them is ever run. */
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { accept } from '../../src/deployment/acceptance.ts';
import { findTool, loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { ensureCodingGrant } from '../../src/engine/admin/coding-grants.ts';
import { Engine } from '../../src/engine/engine.ts';
import { admitHooked, closePrompted, settleHooked } from '../../src/engine/entries/hooked.ts';
import { validate } from '../../src/resolve/validate.ts';
import { project } from '../support/project.js';

export const SECRET = 'tr0ub4dor-and-3-more';

const COMMITTED = {
  '.gitignore': '.env\n.procura\nnode_modules\ndist\n*.db\n',
  '.env.example': 'API_TOKEN=\n',
  '.husky/pre-commit': 'npm test\n',
  '.github/workflows/ci.yml': 'on: push\n',
  'package.json': '{"scripts":{"test":"vitest"}}',
  'README.md': '# App\n',
  'pets.txt': 'cat\n',
  'src/a.js': 'a\n',
  'src/b.js': 'b\n',
  'src/edited.js': 'before\n',
  'web/index.html': '<p>\n',
  'api/main.go': 'package main\n',
  'old/x.txt': 'x\n',
  'run.sh': 'true\n',
};

const UNCOMMITTED = {
  'src/edited.js': 'after\n',
  'notes.txt': 'ideas\n',
  'dev.db': '',
  'dist/app.js': '',
  'node_modules/left-pad/index.js': '',
  'api/__pycache__/a.pyc': '',
  'mine.txt': 'made by the agent\n',
};

const PORTS = { 3000: 'agent', 7000: 'procura' };

export async function shellProject({ files = { '.env': `API_TOKEN=${SECRET}\n` }, committed = {}, rules } = {}) {
  const top = project({ 'home/.ssh/id_rsa': 'key', 'home/.bashrc': '', 'home/other/file.txt': 'x', 'home/x/y': '' });
  const [home, root] = [top.path('home'), top.path('home/my app')];
  vi.stubEnv('HOME', home);
  vi.stubEnv('API_TOKEN', SECRET);
  onTestFinished(() => vi.unstubAllEnvs());
  const write = (all) => Object.entries(all).map(([name, content]) => top.write(join('home/my app', name), content));
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=A', '-c', 'user.email=a@example.com', ...args], { cwd: root });
  write({
    'procura.yaml': { coding_agent: true, policy: 'policy.yaml', explain: true },
    'policy.yaml': { default: 'allow', starter: ['agent'], ...(rules && { rules }) },
    ...COMMITTED,
    ...committed,
  });
  git('init', '-qb', 'main');
  git('add', '-Af');
  git('commit', '-qm', 'Start');
  git('remote', 'add', 'origin', 'https://git.example.com/team/app.git');
  git('branch', 'merged');
  git(
    'update-ref',
    'refs/heads/unmerged',
    String(git('commit-tree', '-p', 'HEAD', '-m', 'More', 'HEAD^{tree}')).trim(),
  );
  write({ ...UNCOMMITTED, ...files });
  symlinkSync('../other', join(root, 'elsewhere'));

  const config = loadConfig(join(root, 'procura.yaml'));
  const tenant = await openTenant(config);
  accept(config);
  const engine = new Engine(tenant);
  onTestFinished(() => engine.drain(0).then(() => tenant.store.close()));
  const grant = (await ensureCodingGrant(tenant)).authority_id;
  const tool = findTool(config, 'agent/shell');
  const setting = (confined) => ({
    run: 'run-1',
    hides: confined ? (path) => engine.worksites.of(tool).isSecret(path) : undefined,
    isAgentsWork: (file) => file.endsWith('/mine.txt'),
    listenerAt: (port) => PORTS[port] ?? 'other',
  });

  async function verdict(command, confined) {
    const call = { action: tool.action, tool, args: { command }, options: { grant }, agent: setting(confined) };
    const { outcome } = await admitHooked(engine, call);
    if (outcome.status === 'done') await settleHooked(engine, outcome.value, 'succeeded');
    if (outcome.status === 'approval_required') await closePrompted(engine, outcome.approvalId, false);
    const isByRule = outcome.reasonCodes?.every((code) => /^(POLICY_DENIED|RESOURCE_NOT_ALLOWED)$/.test(code));
    return (
      { done: 'pass', approval_required: 'ask' }[outcome.status] ?? (isByRule ? 'deny' : outcome.reasonCodes.join())
    );
  }

  /** What step 1 makes of a command. */
  const read = (command, { confined = true, cwd } = {}) =>
    validate(tool, { command, ...(cwd && { cwd }) }, [], config, engine.worksites.of(tool).workspace(setting(confined)))
      .items[0];

  return { root, home, git, write, verdict, read };
}
