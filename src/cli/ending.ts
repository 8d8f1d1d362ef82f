/** Commands that end authority. They work without the keys, with a broken configuration and on a full disk. */
import type { Command } from 'commander';
import type { Config } from '../deployment/config/config.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { evenOnFullDisk } from '../store/store.ts';
import { ProcuraError, refusal } from '../util/errors.ts';
import { warn } from '../util/text.ts';
import { configFile, configOf, namedTenant, perform, type Work, withTenant } from './command.ts';

const WAYS_OUT = {
  CONFIGURATION_INVALID:
    'Mend that and repeat this command, or give it --config with a file that has only "state" or "store", and "tenant".',
  STORE_UNAVAILABLE: 'Mend that and repeat this command until it succeeds.',
};

/** The configuration, or else the part of it that finds the store, with what is wrong with the rest. */
async function configToEnd(command: Command): Promise<{ config: Config; flaw?: string }> {
  try {
    return { config: await configOf(command) };
  } catch (error) {
    if (!(error instanceof ProcuraError)) throw error;
    const { salvageConfig } = await import('../deployment/config/salvage.ts');
    try {
      return { config: salvageConfig(configFile(command), namedTenant(command)), flaw: error.message };
    } catch (cause) {
      const isNew = cause instanceof ProcuraError && !error.message.includes(cause.message);
      throw isNew ? new ProcuraError([...error.reasons, ...cause.reasons]) : error;
    }
  }
}

/** A salvaged configuration has the name that was given, which an earlier tenant may have had for its id. */
async function current(tenant: Tenant): Promise<Tenant> {
  const { generationOf, nameOf, tenantId } = await import('../deployment/config/platform.ts');
  const { Register } = await import('../deployment/register.ts');
  const given = tenant.config.tenant;
  if (nameOf(given) !== given) return tenant.sibling(tenantId(nameOf(given), generationOf(given)));
  return tenant.sibling((await new Register(tenant.config, tenant).read()).idOf(given));
}

/** Like `act`. `done` says what a failure has not done, such as "revoked", and `target` to what. */
export function actToEnd<Options>(command: Command, done: string, target: string, work: Work<Options>): void {
  command.action(async () => {
    let hasBegun = false;
    try {
      const { config, flaw } = await configToEnd(command);
      const run = async (opened: Tenant) => {
        const tenant = flaw && namedTenant(command) !== undefined ? await current(opened) : opened;
        if (flaw) {
          // Without its file, only its log tells a tenant that was removed from a name that was mistyped.
          if (namedTenant(command) !== undefined && (await tenant.store.logSize(tenant.config.tenant)) === 0)
            throw refusal('CONFIGURATION_INVALID', `${flaw}\nThe store has nothing of ${config.tenant}.`);
          if (!hasBegun) warn(`going on, though the configuration needs mending: ${flaw}`);
        }
        hasBegun = true;
        await perform(command, work, tenant);
      };
      await evenOnFullDisk(() => withTenant(config, run, { toEndAuthority: true }));
    } catch (error) {
      const code = error instanceof ProcuraError && error.reasonCodes[0];
      if (code !== 'CONFIGURATION_INVALID' && code !== 'STORE_UNAVAILABLE') throw error;
      const fact = hasBegun ? `${target} MAY STILL STAND` : `NOTHING was ${done}: ${target} still stands`;
      const cause = (error as ProcuraError).message;
      throw refusal(code, `${fact}.\n${cause}\n${WAYS_OUT[code]} Until then, stop the agent's processes.`);
    }
  });
}
