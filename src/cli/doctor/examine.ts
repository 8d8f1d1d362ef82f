/** Tries each guard of a coding agent's set-up. */

import { homedir } from 'node:os';
import { unaccepted } from '../../deployment/acceptance.ts';
import type { Config } from '../../deployment/config/config.ts';
import { Engine } from '../../engine/engine.ts';
import { CLIENT_NAMES, type ClientName } from '../../gateways/agent/client.ts';
import { termsOf } from '../../gateways/agent/sandbox/run.ts';
import { procuraOnPath } from '../../util/programs.ts';
import { withTenant } from '../command.ts';
import { type Check, failed, passed, skipped, trying, unguarded } from './check.ts';
import { checkClient, hasHooks } from './clients.ts';
import { tryHook } from './hook.ts';
import { trySandbox } from './sandbox.ts';
import { exposedSecrets } from './secrets.ts';

const ORDER: readonly Check['result'][] = ['passed', 'skipped', 'unguarded', 'failed'];

/** Failures come last, where a terminal leaves them in sight. */
export async function examine(config: Config): Promise<Check[]> {
  const where = { root: config.folder, home: homedir(), env: process.env };
  const hooked = CLIENT_NAMES.filter((client) => hasHooks(client, config));
  const program = procuraOnPath();
  const checks: Check[] = [];
  for (const client of CLIENT_NAMES) checks.push(...(await trying(client, () => checkClient(client, config, where))));
  if (program) checks.push(passed('PATH', `"procura" is ${program}.`));
  else if (hooked.length > 0)
    checks.push(
      failed('PATH', '"procura" is not on it, so the hooks refuse every call. Install it with "npm install -g".'),
    );

  checks.push(...(await trying('set-up', () => tryGuards(config, hooked, program))));
  if (config.observe)
    checks.push(unguarded('observe mode', 'Calls that would be stopped are recorded, and run. Remove "observe".'));
  const alone =
    'Hooks alone confine nothing: a script that was let run can do all that you can. "procura run" confines it.';
  checks.push(unguarded('outside procura run', alone));
  return checks.sort((a, b) => ORDER.indexOf(a.result) - ORDER.indexOf(b.result));
}

async function tryGuards(config: Config, hooked: readonly ClientName[], program: string | undefined): Promise<Check[]> {
  const untried = skipped('hook and sandbox', 'They cannot be tried until what failed is mended.');
  // The configuration names the store, so not even that is opened.
  const problems = unaccepted(config);
  if (problems.length > 0)
    return [
      untried,
      ...problems.map((each) => failed('set-up', `${each} Read it, and accept it with "procura wrap".`)),
    ];

  return withTenant(config, async (tenant) => {
    const engine = new Engine(tenant);
    const checks = [passed('set-up', 'It is accepted on this machine.')];
    const found = await trying('policy and grant', async () => {
      const terms = await termsOf(engine);
      const { id, statement } = terms.chain.leaf;
      checks.push(passed('policy and grant', `The policy loads, and ${id} is in force until ${statement.expires_at}.`));
      // Without any client's hooks, one dialect still shows what the policy would do.
      for (const client of hooked.length > 0 ? hooked : (['claude'] as const))
        checks.push(...(await tryHook(engine, client, id, program)));
      return [...(await trying('sandbox', () => trySandbox(terms))), ...exposedSecrets(terms)];
    });
    return [...checks, ...found, ...(checks.length === 1 ? [untried] : [])];
  });
}
