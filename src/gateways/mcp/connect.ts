import { requireAcceptedService } from '../../deployment/acceptance.ts';
import type { Config, Service } from '../../deployment/config/config.ts';
import type { Signer } from '../../deployment/signer.ts';
import { supplied } from '../../deployment/variables.ts';
import { refusal } from '../../util/errors.ts';
import { bridged } from './bridge/bridge.ts';
import { childProcess } from './child.ts';
import { streamableHttp } from './http/client.ts';
import type { Connect } from './transport.ts';
import { Upstream } from './upstream.ts';

export const hasServer = ({ command, url }: Service): boolean => command !== undefined || url !== undefined;

export function connectorOf(declared: Service, config: Config, signer: Signer | undefined): Connect {
  requireAcceptedService(config, declared);
  const service = supplied(declared, config);
  const { command, url, name } = service;
  if (command !== undefined) return childProcess({ ...service, command }, config.folder);
  if (url !== undefined) return streamableHttp({ ...service, url }, config, signer);
  throw refusal(
    'CONFIGURATION_INVALID',
    `${config.locate(['services', name])}: the service ${name} has no command to start, and no url`,
  );
}

/** Starts a service's server, or connects to it. `signer` signs the assertions that go to a `url`. */
export const upstreamOf = (service: Service, config: Config, signer?: Signer): Upstream =>
  new Upstream(service.name, bridged(connectorOf(service, config, signer), service), service.timeout);
