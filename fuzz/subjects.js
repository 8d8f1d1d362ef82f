/** Procura's parts, put together without a store where none is needed. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { chainOf, linkOf } from '../dist/core/grants/chain.js';
import { completeRoot } from '../dist/core/grants/root.js';
import { rootDraft } from '../dist/core/grants/statement.js';
import { inputOf } from '../dist/core/policy/contract.js';
import { decide } from '../dist/core/policy/decide.js';
import { loadConfig } from '../dist/deployment/config/config.js';
import { loadPolicy } from '../dist/deployment/policy.js';
import { worksiteOf } from '../dist/deployment/worksite.js';
import { readDraft } from '../dist/engine/admin/draft.js';
import { open, ProcuraError } from '../dist/index.js';
import { validate } from '../dist/resolve/validate.js';
import { unlessRefused } from './inputs.js';

export const NOW_MS = Date.parse('2030-01-01T00:00:00Z');

export const GRANT = {
  authority_id: 'root',
  principal: 'human:owner',
  actor: 'agent:worker',
  resources: ['**'],
  aars_actions: ['read'],
  expires_at: '2099-01-01T00:00:00Z',
};

const settingsOf = (declared, rules = []) => ({
  policy: { default: 'allow', rules },
  services: { s: { tools: { t: { verbs: ['read'], ...declared } } } },
});

export const CONFIG = loadConfig(settingsOf({}));

export const rootOf = (draft) =>
  completeRoot(readDraft(draft, rootDraft, CONFIG), { id: 'root', nowMs: NOW_MS }, CONFIG.permitted);

export const linkFor = (statement) =>
  linkOf({ id: statement.authority_id, statement }, { state: 'active', endsAtMs: Infinity });

export const policyOf = (value) => loadPolicy({ value, locate: () => 'policy' }, '/');

/** Steps 1 and 5 for one tool. The function gives the request and its reason codes, or undefined if it is invalid. */
export function caller(declared, { rules, grant } = {}) {
  const config = loadConfig(settingsOf(declared, rules));
  return callerOf(config, config.services.get('s').tools.get('t'), grant);
}

/** `isConfined` puts the call in a sandbox. No program is started: git knows nothing, and a file named `kept` is safe in it. */
export function callerOf(config, tool, grant) {
  const policy = loadPolicy({ value: config.policy, locate: () => 'policy' }, config.folder);
  const chain = chainOf([linkFor(rootOf({ ...GRANT, ...grant }))]);
  const site = worksiteOf(config, policy, tool);
  return (args, isConfined = false) => {
    const workspace = Object.assign(site.workspace(isConfined ? { hides: (path) => site.isSecret(path) } : {}), {
      git: () => undefined,
      isRecoverable: (path) => path.includes('/kept'),
    });
    const request = unlessRefused(ProcuraError, () => validate(tool, args, [], config, workspace));
    if (!request) return undefined;
    const call = {
      request,
      requestDigest: '',
      chain,
      policy,
      blocks: [],
      facts: [],
      seen: [],
      hints: {},
      missing: [],
      notFound: [],
      history: [],
      isConfined,
    };
    return {
      request,
      codes: decide(inputOf(config.tenant, { id: GRANT.actor, version: '1' }, call, NOW_MS), call).decision.reasonCodes,
    };
  };
}

/** A real log of a few calls: its key, the receipt of one call, and the file that `write` makes of it. */
export async function evidenceIn(folder, write = (evidence, file) => evidence.export(file)) {
  const procura = await open({ ...settingsOf({}), state: join(folder, 'state'), limits: { store_timeout: '1m' } });
  await procura.grants.issue(GRANT);
  const call = procura.guard('s/t', () => 'done');
  const { decisionId } = await call({}, { grant: 'root' });
  await call({}, { grant: 'none' });
  const [key, { receipt }] = [await procura.evidence.key(), await procura.evidence.receipt(decisionId)];
  await write(procura.evidence, join(folder, 'export'));
  await procura.close();
  return { key, receipt, exported: readFileSync(join(folder, 'export'), 'utf8') };
}
