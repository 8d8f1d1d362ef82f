import { refusal } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { MINUTE_MS } from '../base/time.ts';
import { VERSION } from '../base/version.ts';
import type { Config, Service } from '../config/config.ts';
import { listTools } from './catalogue.ts';
import { childProcess } from './child.ts';
import { encode, errorText, META, METHOD_NOT_FOUND } from './jsonrpc.ts';
import { Upstream } from './upstream.ts';

const CLIENT = { name: 'procura', version: VERSION };

export const hasServer = (service: Service): boolean => service.command !== undefined;

/** Starts a service's server. */
export function upstreamOf(service: Service, { folder, locate }: Config, timeoutMs = service.timeout): Upstream {
  const { command, name } = service;
  if (command === undefined) {
    throw refusal(
      'CONFIGURATION_INVALID',
      `${locate(['services', name])}: the service ${name} has no command to start`,
    );
  }
  return new Upstream(name, childProcess({ ...service, command }, folder), timeoutMs);
}

/** Starts a server of either generation, lists its tools, and stops it. */
export async function probe(service: Service, config: Config): Promise<Map<string, JsonObject>> {
  const upstream = upstreamOf(service, config, Math.min(service.timeout, MINUTE_MS));
  upstream.onMessage = ({ value: { id, method } }) => {
    if (id !== undefined)
      upstream.send(
        method === 'ping' ? encode({ id, result: {} }) : errorText(id, METHOD_NOT_FOUND, 'Method not found'),
      );
  };
  try {
    // The older handshake goes first: a newer server must answer it with an error, but an older one may ignore `server/discover`.
    const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: CLIENT };
    const { value } = await upstream.within(upstream.request({ id: 0, method: 'initialize', params }));
    if (!value.result) {
      return await listTools(upstream, {
        _meta: { [META.version]: '2026-07-28', [META.capabilities]: {}, [META.client]: CLIENT },
      });
    }
    upstream.initialized();
    return await listTools(upstream, {});
  } finally {
    await upstream.close();
  }
}
