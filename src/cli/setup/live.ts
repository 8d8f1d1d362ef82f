/** What `check` learns by starting each server. */

import type { Finding } from '../../analysis/check/check.ts';
import type { Config, Service } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { changeOf } from '../../engine/admin/operator.ts';
import { breaksPin, changesOf, heldTo, pin, pinnedDefinition, pinOf } from '../../engine/pins.ts';
import { hasServer } from '../../gateways/mcp/connect.ts';
import { flawAt, mended } from '../../gateways/mcp/definition.ts';
import { probe } from '../../gateways/mcp/probe.ts';
import { loginId } from '../../ledger/logins.ts';
import { ProcuraError } from '../../util/errors.ts';
import type { JsonObject } from '../../util/json.ts';
import { readExact, writeWhole } from './files.ts';
import { asWrapped } from './originals.ts';
import { principalFor } from './principal.ts';
import { replaceScalar } from './yaml.ts';

type Definitions = ReadonlyMap<string, JsonObject>;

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
        const principal = await principalFor(tenant, service.name);
        const tools = await probe(asWrapped(config, service), tenant, principal);
        const hasLogin = await tenant.row('logins', loginId(principal, service.name));
        live.set(service.name, new Map(Array.from(tools, ([name, definition]) => [name, mended(definition)])));
        const changed = service.pin ? await changedTools(tenant, service, tools, acceptIn, hasLogin && principal) : [];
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

/**
 * Pins the declared tools that are seen for the first time, and reports those that differ from their pins.
 * Given the configuration's file, it accepts them, in the store and in that file.
 */
async function changedTools(
  tenant: Tenant,
  service: Service,
  live: Definitions,
  acceptIn: string | undefined,
  principal: string | undefined,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const tool of service.tools.values()) {
    const { name, action } = tool;
    const definition = live.get(name);
    if (!definition) continue;
    const isRefused = breaksPin(service, tool, definition);
    const before = await (isRefused
      ? pinnedDefinition(tenant, action)
      : heldTo(tenant, service, tool, definition, principal));
    // A digest does not say what changed. Where the store lacks the words that it stood for, all are shown.
    const changes = changesOf(before && !breaksPin(service, tool, before) ? before : {}, definition);
    if (!isRefused && changes.length === 0) continue;
    const isProfiled = service.profiled.has(name);
    const path = ['services', service.name, isProfiled ? 'pins' : 'tools', name];
    if (acceptIn !== undefined) {
      const repinned =
        isRefused &&
        replaceScalar(acceptIn, readExact(acceptIn), isProfiled ? path : [...path, 'pin'], pinOf(definition));
      if (repinned) writeWhole(acceptIn, repinned);
      await pin(tenant, action, definition, changeOf(), principal);
    }
    const since = isRefused ? 'it was pinned' : 'it was first seen';
    const now = changes.map((part) => `${part} is now ${JSON.stringify(definition[part]) ?? 'gone'}`).join('; ');
    const accepted = isRefused ? 'Accepted. Restart the client or server that uses it.' : 'Accepted.';
    const next = acceptIn === undefined ? 'If that is right, run "procura check --accept".' : accepted;
    findings.push({
      severity: acceptIn === undefined ? 'error' : 'warning',
      place: tenant.config.locate(path),
      message: `${action} has changed since ${since}: its ${now}. ${next}`,
    });
  }
  return findings;
}
