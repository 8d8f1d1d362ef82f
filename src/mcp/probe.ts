import { refusal } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { MINUTE_MS } from '../base/time.ts';
import type { Config, Service } from '../config/config.ts';
import { Signer } from '../store/signer.ts';
import type { Tenant } from '../store/tenant.ts';
import { bridged } from './bridge/bridge.ts';
import { envelopeFor, handshakeFor } from './bridge/translate.ts';
import { listTools } from './catalogue.ts';
import { childProcess } from './child.ts';
import { remoteServer } from './http/remote.ts';
import { encode, errorText, METHOD_NOT_FOUND } from './jsonrpc.ts';
import { Upstream } from './upstream.ts';
import type { Connect } from './wire.ts';

export const hasServer = ({ command, url }: Service): boolean => command !== undefined || url !== undefined;

function connectorOf(service: Service, config: Config, signer: Signer | undefined): Connect {
  const { command, url, name } = service;
  if (command !== undefined) return childProcess({ ...service, command }, config.folder);
  if (url !== undefined) return remoteServer({ ...service, url }, config, signer);
  throw refusal(
    'CONFIGURATION_INVALID',
    `${config.locate(['services', name])}: the service ${name} has no command to start, and no url`,
  );
}

/** Starts a service's server, or connects to it. `signer` signs the assertions that go to a `url`. */
export const upstreamOf = (service: Service, config: Config, signer?: Signer): Upstream =>
  new Upstream(service.name, bridged(connectorOf(service, config, signer), service), service.timeout);

/** Lists the tools of a server of either generation, in that generation's own words. */
export async function probe(service: Service, tenant: Tenant): Promise<Map<string, JsonObject>> {
  const connect = connectorOf(service, tenant.config, new Signer(tenant, 'token'));
  const upstream = new Upstream(service.name, connect, Math.min(service.timeout, MINUTE_MS));
  upstream.onMessage = ({ value: { id, method } }) => {
    if (id !== undefined)
      upstream.send(
        method === 'ping' ? encode({ id, result: {} }) : errorText(id, METHOD_NOT_FOUND, 'Method not found'),
      );
  };
  try {
    // The older handshake goes first: a newer server must answer it with an error, but an older one may ignore `server/discover`.
    const params = handshakeFor(undefined);
    const { value } = await upstream.within(upstream.request({ id: 0, method: 'initialize', params }));
    if (!value.result) return await listTools(upstream, { _meta: envelopeFor(undefined) });
    upstream.initialized();
    return await listTools(upstream, {});
  } finally {
    await upstream.close();
  }
}
