/** A coding agent's set-up, whose calls go to the engine as its host would send them. */
import { onTestFinished, vi } from 'vitest';
import { accept } from '../../src/deployment/acceptance.ts';
import { findTool, loadConfig } from '../../src/deployment/config/config.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { Approvals } from '../../src/engine/admin/approvals.ts';
import { ensureCodingGrant, subagentGrant } from '../../src/engine/admin/coding-grants.ts';
import { Engine } from '../../src/engine/engine.ts';
import { admitHooked, settleHooked } from '../../src/engine/entries/hooked.ts';
import { project } from './project.js';

export async function codingCalls({ rules = [], starter = ['agent'], config = {}, files: more = {} } = {}) {
  const home = project();
  vi.stubEnv('HOME', home.folder);
  onTestFinished(() => vi.unstubAllEnvs());
  const files = project({
    'procura.yaml': { coding_agent: true, policy: 'policy.yaml', ...config },
    'policy.yaml': { default: 'allow', starter, ...(rules.length > 0 && { rules }) },
    ...more,
  });
  const loaded = loadConfig(files.path('procura.yaml'));
  const tenant = await openTenant(loaded);
  accept(loaded);
  const engine = new Engine(tenant);
  onTestFinished(() => engine.drain(0).then(() => tenant.store.close()));
  const root = (await ensureCodingGrant(tenant)).authority_id;

  /** The outcome, with `verdict` as pass, ask or deny. */
  async function call(name, args, { run = 'run-1', confined = false, subagent } = {}) {
    const action = name.includes('/') ? name : `agent/${name}`;
    const grant = subagent ? await subagentGrant(tenant, root, run, { id: subagent, type: subagent }) : root;
    const agent = { run, hides: confined ? () => true : undefined };
    const tool = findTool(loaded, action);
    const { outcome } = await admitHooked(engine, { action, tool, args, options: { grant }, agent });
    if (outcome.status === 'done') await settleHooked(engine, outcome.value, 'succeeded');
    return { ...outcome, verdict: { done: 'pass', approval_required: 'ask', denied: 'deny' }[outcome.status] };
  }
  const shell = (command, options) => call('shell', { command, cwd: files.folder }, options);
  const read = (path, options) => call('read', { path: path.startsWith('/') ? path : files.path(path) }, options);
  const write = (path, options) =>
    call('edit', { files: [{ path: path.startsWith('/') ? path : files.path(path), content: 'x' }] }, options);
  return { files, home, tenant, engine, approvals: new Approvals(tenant), call, shell, read, write };
}

/** Makes the calls one after another. */
export async function verdicts(act, inputs) {
  const found = {};
  for (const input of inputs) found[input] = (await act(input)).verdict;
  return found;
}
