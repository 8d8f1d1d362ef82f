/** A service that people may log in to, with its variables filled in. */
import { requireAcceptedService } from '../../../deployment/acceptance.ts';
import type { Config, Service } from '../../../deployment/config/config.ts';
import { isProtected } from '../../../deployment/config/serve.ts';
import { supplied } from '../../../deployment/variables.ts';
import { expand } from '../../../util/env.ts';
import { refusal } from '../../../util/errors.ts';

export interface Target {
  readonly config: Config;
  readonly service: Service;
  /** Tokens are bound to it. */
  readonly url: string;
}

/** A service that has a credential of its own sends that, whoever calls. */
export const takesLogin = ({ url, oauth, headers = {} }: Pick<Service, 'url' | 'oauth' | 'headers'>): boolean =>
  url !== undefined && oauth !== false && !Object.keys(headers).some((name) => /^authorization$/i.test(name));

export function urlOf({ name, url = '' }: Service): string {
  const expanded = expand(url);
  if (/^https?:/.test(expanded) && URL.canParse(expanded)) return new URL(expanded).href;
  throw refusal('CONFIGURATION_INVALID', `the url of the service ${name} is not an http or https URL`);
}

/** Throws unless a person can log in to the service. */
export function targetOf(declared: Service, config: Config): Target {
  requireAcceptedService(config, declared);
  const service = supplied(declared, config);
  const cannot = (why: string) => refusal('CONFIGURATION_INVALID', `nobody can log in to ${service.name}: ${why}`);
  if (service.url === undefined) throw cannot('it has no url');
  if (!takesLogin(service)) throw cannot('it has "oauth: false", or an Authorization header of its own');
  const url = urlOf(service);
  if (!isProtected(url)) throw cannot('its url is plain http, which would show the token to the network');
  return { config, service, url };
}
