/** What `check` learns by starting each server. */

import type { Command } from 'commander';
import type { Finding } from '../../analysis/check/check.ts';
import type { Config, Service } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { flawAt, mended } from '../../gateways/mcp/catalogue/definition.ts';
import { hasServer } from '../../gateways/mcp/upstream/connect.ts';
import { probe } from '../../gateways/mcp/upstream/probe.ts';
import { loginId } from '../../ledger/identity/logins.ts';
import { ProcuraError } from '../../util/errors.ts';
import { visible } from '../../util/text.ts';
import { configIn, namedTenant, withTenant } from '../command.ts';
import { agreedTo } from '../confirm.ts';
import { type Definitions, type ToolChange, toolChanges } from './changes.ts';
import { principalFor } from './principal.ts';
import { Project } from './project.ts';
import { asWrapped } from './wrap/originals.ts';

/** Each service's tools as its gateway would list them, and what is wrong. Changes are accepted in the file `acceptIn`. */
export async function checkServers(
  tenant: Tenant,
  acceptIn: string | undefined,
): Promise<{ live: Map<string, Definitions>; findings: Finding[] }> {
  const { config } = tenant;
  const live = new Map<string, Definitions>();
  const findings = await Promise.all(
    [...config.services.values()].filter(hasServer).map(async (service): Promise<Finding[]> => {
      try {
        const { tools, changes } = await look(tenant, service);
        live.set(service.name, new Map(Array.from(tools, ([name, definition]) => [name, mended(definition)])));
        const changed = await changedTools(tenant, changes, acceptIn);
        return [...flawedTools(config, service, tools), ...changed];
      } catch (error) {
        if (!(error instanceof ProcuraError)) throw error;
        const lead = error.reasonCodes.includes('SETUP_NOT_ACCEPTED') ? `${service.name} was not started: ` : '';
        const message = lead + error.message.replace('\n', lead ? ' ' : '\n');
        // Each person has an account of their own, and CI has none.
        const severity = error.reasonCodes.includes('ACCOUNT_NOT_CONNECTED') ? 'warning' : 'error';
        return [{ severity, place: config.locate(['services', service.name]), message }];
      }
    }),
  );
  return { live, findings: findings.flat() };
}

function* flawedTools(config: Config, service: Service, tools: Definitions): Generator<Finding> {
  for (const { name, action } of service.tools.values()) {
    const definition = tools.get(name);
    const flaw = definition && flawAt(service, definition);
    if (!flaw) continue;
    const message = `${action} is hidden and refused: ${flaw}. Mend the server, or remove the declaration.`;
    yield { severity: 'error', place: config.locate(['services', service.name, 'tools', name]), message };
  }
}

/** Starts a server, and a second time if a change must be told from words that are new at each start. */
async function look(tenant: Tenant, service: Service): Promise<{ tools: Definitions; changes: ToolChange[] }> {
  const person = await principalFor(tenant, service.name);
  const list = () => probe(asWrapped(tenant.config, service), tenant, person);
  const tools = await list();
  const principal = (await tenant.row('logins', loginId(person, service.name))) && person;
  let second: Promise<Definitions> | undefined;
  const again = () => {
    second ??= list();
    return second;
  };
  return { tools, changes: await toolChanges({ tenant, service, principal, again }, tools) };
}

/** Given the configuration's file, it accepts the changes, in the store and in that file. */
async function changedTools(tenant: Tenant, changes: readonly ToolChange[], acceptIn?: string): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { path, message, isNew, needsRestart, accept } of changes) {
    if (acceptIn !== undefined) await accept(new Project(acceptIn));
    const accepted = needsRestart ? 'Accepted. Restart the client or server that uses it.' : 'Accepted.';
    findings.push({
      severity: acceptIn === undefined && !isNew ? 'error' : 'warning',
      place: tenant.config.locate(path),
      message: `${message} ${acceptIn === undefined ? 'If that is right, run "procura check --accept".' : accepted}`,
    });
  }
  return findings;
}

/**
 * For `wrap`, when it is run again: shows what the drafted ones among these services have added or changed, and accepts
 * that if the person agrees. A server that does not start is for `check` to report.
 */
export async function offerChanges(project: Project, names: readonly string[], command: Command): Promise<void> {
  const config = project.config;
  const services = names.flatMap((name) => config?.services.get(name) ?? []).filter(({ changes }) => changes === 'ask');
  if (services.length === 0) return;
  await withTenant(
    await configIn(project.file, namedTenant(command)),
    async (tenant) => {
      const found = services.filter(hasServer).map(async (service) => {
        try {
          return (await look(tenant, service)).changes;
        } catch (error) {
          if (!(error instanceof ProcuraError)) throw error;
          return [];
        }
      });
      const changes = (await Promise.all(found)).flat();
      const preview = [
        'These tools will be accepted. Restart the client afterwards.',
        ...changes.map(({ message }) => visible(message)),
      ];
      if (changes.length === 0 || !(await agreedTo(command, `${preview.join('\n\n')}\n`))) return;
      for (const { accept } of changes) await accept(project);
    },
    { isQuiet: true },
  );
}
