/** A URL may begin with `/t/TENANT`, or with `/t/TENANT:CODE` for a tenant whose people have a provider of their own. */

import type { Config } from '../../deployment/config/config.ts';
import type { Oidc } from '../../deployment/config/console.ts';
import { isSameSecret } from '../../util/crypto.ts';
import type { Tenants } from '../tenants.ts';

export interface Login {
  readonly settings: Oidc;
  readonly config: Config;
  /** The tenant whose own provider it is. */
  readonly home?: string;
}

/** Where a route for agents may stand. */
export const PREFIXES = ['', '/t/:entrance'];

export const tenantAt = (entrance: string): string => entrance.replace(/:.*/s, '');

/** Where people log in. Without its code, a tenant that has a provider looks like one that does not exist. */
export async function loginAt(tenants: Tenants, entrance = ''): Promise<Login | undefined> {
  const [, name, code = ''] = /^([^:]+):(.+)$/.exec(entrance) ?? [];
  const config = name === undefined ? undefined : await tenants.configOf(name);
  if (config?.login && isSameSecret(config.login.code, code))
    return { settings: config.login, config, home: config.tenant };
  const { shared } = tenants;
  return shared.console.oidc && { settings: shared.console.oidc, config: shared };
}
