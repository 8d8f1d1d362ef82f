/** How an app says at the token endpoint who it is: by its id alone, with its secret, or with an assertion. */

import { createLocalJWKSet, jwtVerify } from 'jose';
import type { Tenant } from '../../deployment/tenant.ts';
import { mark } from '../../ledger/identity/credentials.ts';
import { isSameSecret } from '../../util/crypto.ts';
import { digest } from '../../util/json.ts';
import { HOUR_MS } from '../../util/time.ts';
import { ALGORITHMS, TOLERANCE_SECONDS } from '../identity/access.ts';
import type { Target } from '../identity/dpop.ts';

import { invalidGrant } from '../identity/error.ts';
import type { Site } from '../site.ts';
import { type App, unknownApp } from './apps.ts';

/** A request from an app, which has yet to prove anything. */
export interface AppRequest {
  readonly site: Site;
  readonly parameters: ReadonlyMap<string, string>;
  readonly authorization: string | undefined;
  readonly target: Target;
}

/** RFC 6749 has both parts of a Basic credential escaped. MCP's own SDK does not do that, so either spelling counts. */
function basicIn(authorization: string): { id: string; secret: string }[] {
  const text = Buffer.from(/^basic +(\S+)$/i.exec(authorization)?.[1] ?? '', 'base64').toString();
  const [, id = '', secret = ''] = /^([^:]*):(.*)$/s.exec(text) ?? [];
  const unescaped = (part: string) => new URLSearchParams(`=${part.replaceAll('&', '%26')}`).get('') ?? '';
  return [
    { id, secret },
    { id: unescaped(id), secret: unescaped(secret) },
  ];
}

/** The app that a code, a refresh token or an assertion was made for, if the request is that app's. */
export async function requireApp(request: AppRequest, tenant: Tenant, id: string): Promise<App> {
  const { site, parameters, authorization, target } = request;
  const assertion = parameters.get('client_assertion');
  const inForm = {
    id: parameters.get('client_id') ?? (assertion && id),
    secret: parameters.get('client_secret') ?? '',
  };
  const claims = (authorization === undefined ? [inForm] : basicIn(authorization)).filter((each) => each.id === id);
  if (claims.length === 0 || (inForm.id ?? id) !== id) throw invalidGrant('it was issued to another client');
  const app = await site.apps.find(id, tenant.config.tenant);
  const { secret, keys } = app;
  if (secret !== undefined && !claims.some((each) => each.secret !== '' && isSameSecret(each.secret, secret)))
    throw unknownApp("the client's secret is missing or wrong");
  if (keys && !(await isAsserted(tenant, { id, keys }, assertion ?? '', target.origin)))
    throw unknownApp(
      `the client must authenticate with a fresh private_key_jwt assertion whose only aud is ${target.origin}`,
    );
  return app;
}

async function isAsserted(
  tenant: Tenant,
  { id, keys }: { id: string; keys: NonNullable<App['keys']> },
  assertion: string,
  origin: string,
): Promise<boolean> {
  const nowMs = tenant.store.nowMs();
  const set = await keys();
  const verified = await jwtVerify(assertion, (...parts) => createLocalJWKSet(set)(...parts), {
    ...{ algorithms: ALGORITHMS, issuer: id, subject: id, audience: origin },
    ...{ currentDate: new Date(nowMs), clockTolerance: TOLERANCE_SECONDS },
  }).catch(() => undefined);
  const { jti, aud, exp = Infinity } = verified?.payload ?? {};
  const untilMs = (exp + 2 * TOLERANCE_SECONDS) * 1000;
  if (typeof jti !== 'string' || [aud].flat().length > 1 || (exp - TOLERANCE_SECONDS) * 1000 > nowMs + HOUR_MS)
    return false;
  return tenant.commit(mark(digest(['app assertion', id, jti]), untilMs));
}
