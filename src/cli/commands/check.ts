import type { Command } from 'commander';
import type { Finding } from '../../analysis/check/check.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { messageOf } from '../../util/errors.ts';
import { visible } from '../../util/text.ts';
import { act, configFile, configOf, namedTenant, REFUSED, type Result, sharedOf } from '../command.ts';
import { expiring } from '../print/grants.ts';

const error = (place: string, message: string): Finding => ({ severity: 'error', place, message });

const isError = ({ severity }: Finding): boolean => severity === 'error';

async function storeFindings({ store, history, config }: Tenant): Promise<Finding[]> {
  const { HALTED } = await import('../../store/history.ts');
  const { UNWITNESSED } = await import('../../store/witness.ts');
  const findings: Finding[] = history.witness.outlastsState
    ? []
    : [{ severity: 'warning', place: 'store', message: UNWITNESSED }];
  try {
    if (!store.isReadOnly) await history.look(config.limits.storeTimeoutMs);
    if (await history.losses()) findings.push(error('store', `${HALTED} (STORE_ROLLED_BACK)`));
  } catch (failure) {
    findings.push(error('store', messageOf(failure)));
  }
  return findings;
}

/** What is not accepted, unless a server's finding has said so already. */
async function acceptanceFindings(config: Config, said: readonly Finding[]): Promise<Finding[]> {
  if (!config.hasCodingAgent) return [];
  const { unaccepted } = await import('../../deployment/acceptance.ts');
  return unaccepted(config)
    .filter((problem) => !said.some(({ message }) => message.includes(problem)))
    .map((problem) => error('set-up', `${problem} Read it, and accept it with "procura wrap".`));
}

/** What stops the other tenants' calls: settings or a policy of their own that cannot be used. */
async function tenantFindings(
  command: Command,
  tenant: Tenant,
  errorsIn: (config: Config) => Finding[],
): Promise<Finding[]> {
  if (namedTenant(command) !== undefined) return [];
  const { Register } = await import('../../deployment/register.ts');
  const shared = await sharedOf(command);
  const register = await new Register(shared, tenant).read();
  const findings: Finding[] = [];
  for (const name of register.names().filter((each) => each !== shared.tenant)) {
    try {
      const config = await register.configOf(name);
      if (config.policy === shared.policy && !config.tenantPolicy) continue;
      findings.push(...errorsIn(config).map(({ place, message }) => error(`tenant ${name}`, `${place}: ${message}`)));
    } catch (failure) {
      findings.push(error(`tenant ${name}`, messageOf(failure)));
    }
  }
  return findings;
}

export function addCheck(program: Command): void {
  const command = program
    .command('check')
    .description("hold the configuration, rules and grants against the servers' live tools")
    .option('--accept', 'accept the tools that their servers have added or changed');
  act<{ accept?: boolean }>(command, (tenant, _, { accept }) => checkAll(command, tenant, accept), { isQuiet: true });
}

async function checkAll(command: Command, tenant: Tenant, accept = false): Promise<Result> {
  const { check } = await import('../../analysis/check/check.ts');
  const { Grants } = await import('../../engine/admin/grants.ts');
  const { checkServers } = await import('../setup/live.ts');
  const { strayFindings } = await import('../setup/wrap/strays.ts');
  const { live, findings: fromServers } = await checkServers(tenant, accept ? configFile(command) : undefined);
  // What was accepted is in the file now.
  const config = accept ? await configOf(command) : tenant.config;
  const grants = (await new Grants(tenant).list()).filter(
    ({ revocation }) => !['revoked', 'superseded'].includes(revocation?.status ?? ''),
  );
  const lapsing = (await expiring(tenant, grants)).map(
    ({ id, notice }): Finding => ({ severity: 'warning', place: `grant ${id}`, message: notice }),
  );
  const strays = strayFindings(config, configFile(command));
  const findings = [
    ...(await storeFindings(tenant)),
    ...(await acceptanceFindings(config, fromServers)),
    ...fromServers,
    ...strays,
    ...check({ config, live, grants }),
    ...lapsing,
    ...(await tenantFindings(command, tenant, (other) => check({ config: other, live, grants: [] }).filter(isError))),
  ];
  const errors = findings.filter(isError).length;
  const lines = findings.map(({ severity, place, message }) => visible(`${place}: ${severity}: ${message}`));
  const summary =
    findings.length === 0 ? 'No problems found.' : `Errors: ${errors}. Warnings: ${findings.length - errors}.`;
  return { json: findings, text: () => [...lines, summary].join('\n'), exitCode: errors > 0 ? REFUSED : 0 };
}
