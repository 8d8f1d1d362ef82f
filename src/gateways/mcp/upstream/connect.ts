import { requireAcceptedService } from '../../../deployment/acceptance.ts';
import type { Config, Service } from '../../../deployment/config/config.ts';
import { isProtected } from '../../../deployment/config/serve.ts';
import type { Tenant } from '../../../deployment/tenant.ts';
import { supplied } from '../../../deployment/variables.ts';
import { refusal } from '../../../util/errors.ts';
import { bridged } from '../bridge/bridge.ts';
import { Account, type Desk } from '../oauth/account.ts';
import { takesLogin, urlOf } from '../oauth/target.ts';
import { childProcess } from './child.ts';
import type { Connect } from './transport.ts';
import { Upstream } from './upstream.ts';
import { overHttp } from './url.ts';
import type { Credentials } from './wire.ts';

export const hasServer = ({ command, url }: Service): boolean => command !== undefined || url !== undefined;

export function connectorOf(declared: Service, config: Config, credentials: Credentials): Connect {
  requireAcceptedService(config, declared);
  const service = supplied(declared, config);
  const { command, url, name } = service;
  if (command !== undefined) return childProcess({ ...service, command }, config.folder);
  if (url !== undefined) return overHttp(service, config, credentials);
  throw refusal(
    'CONFIGURATION_INVALID',
    `${config.locate(['services', name])}: the service ${name} has no command to start, and no url`,
  );
}

/** What a connection to a `url` has when it is made for one principal. It must serve no other. */
export function credentialsOf(declared: Service, tenant: Tenant, principal: string, desk: Desk): Credentials<Account> {
  const { config, signers } = tenant;
  requireAcceptedService(config, declared);
  const service = supplied(declared, config);
  const url = takesLogin(service) ? urlOf(service) : undefined;
  const account = url && isProtected(url) ? new Account(tenant, { config, service, url }, principal, desk) : undefined;
  return { signer: signers.token, account };
}

/** Starts a service's server, or connects to it. */
export function upstreamOf(service: Service, config: Config, credentials: Credentials<Account> = {}): Upstream {
  const connect = bridged(connectorOf(service, config, credentials), service);
  return new Upstream(service.name, connect, service.timeout, credentials.account);
}
