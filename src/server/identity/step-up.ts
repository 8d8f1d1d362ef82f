/** The enforcement path would refuse these calls too. Asking first lets the caller have an RFC 9470 challenge. */

import { type Authentication, assuranceFor, unmetAssurance } from '../../core/grants/assurance.ts';
import type { Chain } from '../../core/grants/chain.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Config } from '../../deployment/config/config.ts';
import { nameOf } from '../../deployment/config/platform.ts';
import { speaksFor } from '../../deployment/config/serve.ts';
import type { Engine } from '../../engine/engine.ts';
import { expand } from '../../util/env.ts';
import { OAuthError } from './error.ts';

interface LoggedIn {
  readonly engine: Engine;
  readonly chain: Chain;
  readonly authentication: Authentication;
}

/** The classes of login that count as a step up at a provider, as its entry among the issuers has them. */
export const stepUpClasses = ({ issuers, tenantIssuers }: Config, provider: string): string[] =>
  [...issuers, ...tenantIssuers]
    .filter(({ url }) => expand(url) === provider)
    .flatMap(({ step_up_acr }) => step_up_acr);

/** Throws unless the login is good enough for any call, and for the verbs that every call of `tool` has. */
export function requireAssurance({ engine, chain, authentication }: LoggedIn, tool?: Tool): void {
  const verbs = tool?.requiredVerbs ?? [];
  if (unmetAssurance(chain, authentication, engine.tenant.store.nowMs(), verbs).length === 0) return;
  const { issuers, tenantIssuers, tenant, ownTenant } = engine.config;
  const terms = chain.links.map(({ statement }) => assuranceFor(statement, verbs) ?? {});
  const maxAge = Math.min(...terms.map(({ freshness_seconds = Infinity }) => freshness_seconds));
  const classes = terms.some(({ step_up_required }) => step_up_required)
    ? [...issuers.filter((issuer) => speaksFor(issuer, nameOf(tenant), ownTenant)), ...tenantIssuers].flatMap(
        ({ step_up_acr }) => step_up_acr,
      )
    : [];
  throw new OAuthError('insufficient_user_authentication', 'the grant needs a stronger or more recent login', 401, {
    max_age: maxAge === Infinity ? undefined : String(maxAge),
    acr_values: [...new Set(classes)].join(' ') || undefined,
  });
}
