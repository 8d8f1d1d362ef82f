/** The routes that onboard: tenants, their first operators, and agents. */

import * as z from 'zod';
import { nameOf, PLATFORM } from '../../deployment/config/platform.ts';
import { tenantName } from '../../deployment/config/schema.ts';
import { Credentials } from '../../engine/admin/credentials.ts';
import { TenantAdmin, tenantChange } from '../../engine/admin/tenants.ts';
import { ROLES, type Role } from '../../ledger/rows/identity.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { durationMs, name, oneOf, strict } from '../../util/fields.ts';
import type { JsonObject } from '../../util/json.ts';
import { DAY_MS } from '../../util/time.ts';
import type { OperatorCaller } from '../identity/authenticator.ts';
import { OAuthError } from '../identity/error.ts';
import { HttpError } from '../problem.ts';
import type { Site } from '../site.ts';
import { by } from './grants.ts';
import { type Gate, operator, overseer, route } from './route.ts';
import { anyObject } from './schemas.ts';

const isPlatform = ({ engine }: OperatorCaller): boolean => engine.config.tenant === PLATFORM;

/** An operator of the platform, or with `orOwn` one of the tenant that the path names. */
export const platform = (roles: Role[], orOwn = false): Gate<OperatorCaller> => ({
  ...operator(...roles),
  note: `Needs the role ${roles.join(' or ')} in the platform${orOwn ? ', or in this tenant' : ''}.`,
  async authenticate(site, request) {
    const who = await site.operator(request, roles);
    const { id } = request.params as { id?: string };
    if (isPlatform(who) || (orOwn && id === nameOf(who.engine.config.tenant))) return who;
    throw new OAuthError('insufficient_scope', 'this route needs a credential of the platform', 403);
  },
});

const adminOf = ({ config, deployment }: Site) => new TenantAdmin(config, deployment);

/** Here a configuration is the caller's input, so what is wrong with it is no fault of the server's. */
function asInput(error: unknown): never {
  const isInput =
    error instanceof ProcuraError && /^(CONFIGURATION|POLICY_BUNDLE)_INVALID$/.test(`${error.reasonCodes}`);
  throw isInput ? new HttpError(400, error.message.slice(0, 2000)) : error;
}

const reason = z.string().optional();
const listed = z.object({ name: z.string(), id: z.string(), source: z.enum(['configuration', 'file', 'store']) });
const tenant = listed.extend({ settings: anyObject, secrets: z.array(z.string()) });
const agent = z.object({ id: z.string(), version: z.string(), keyId: z.string(), clientId: z.string() });
const MAX_BODY = { maxBodyBytes: 2 * 1024 * 1024 };

export const TENANTS = [
  route('GET /v1/tenants', {
    summary: 'List the tenants.',
    gate: platform(['operator', 'auditor']),
    response: z.array(listed),
    handle: ({ site }) => adminOf(site).list(),
  }),
  route('POST /v1/tenants', {
    summary: 'Add a tenant, with the settings and secrets that it brings.',
    gate: platform(['operator']),
    ...MAX_BODY,
    body: tenantChange.extend({ name: tenantName, reason }),
    response: tenant,
    handle: ({ site, who, body: { name, reason, ...change } }) =>
      adminOf(site).add(name, change, by(who, { reason })).catch(asInput),
  }),
  route('GET /v1/tenants/{id}', {
    summary: "Show a tenant's settings, and the names of its secrets.",
    gate: platform(['operator', 'auditor'], true),
    response: tenant,
    handle: ({ site, id }) => adminOf(site).show(id),
  }),
  route('POST /v1/tenants/{id}', {
    summary: "Replace those of a tenant's settings and secrets that are given. One that is null is removed.",
    gate: platform(['operator'], true),
    ...MAX_BODY,
    body: tenantChange.extend({ reason }),
    response: tenant,
    handle: ({ site, who, id, body: { reason, ...change } }) =>
      adminOf(site)
        .change(id, change, by(who, { reason, own: isPlatform(who) ? undefined : who.engine.config.tenant }))
        .catch(asInput),
  }),
  route('POST /v1/tenants/{id}/remove', {
    summary: 'End a tenant and all its credentials. Its evidence stays.',
    gate: platform(['operator']),
    body: strict({ reason }),
    response: listed.omit({ source: true }),
    handle: ({ site, who, id, body }) => adminOf(site).remove(id, by(who, body)).catch(asInput),
  }),
  route('POST /v1/tenants/{id}/operators', {
    summary: "Make a credential for a tenant's operator, in place of any that they had. It is shown this once.",
    gate: platform(['operator']),
    body: strict({
      id: name,
      roles: z.array(oneOf(ROLES)).min(1).default(['operator']),
      service: name.optional(),
      for: durationMs.default(90 * DAY_MS),
    }),
    response: z.object({ id: z.string(), roles: z.array(z.string()), expiresAt: z.string(), key: z.string() }),
    async handle({ site, who, id, body }) {
      const engine = await site.tenants.named((await adminOf(site).show(id)).name);
      if (!engine) throw refusal('TENANT_NOT_FOUND', `there is no tenant ${id}`);
      const options = by(who, { service: body.service });
      return new Credentials(engine.tenant).addOperator(body.id, body.roles, body.for, options);
    },
  }),
  route('GET /v1/agents', {
    summary: 'List the agents that can log in.',
    gate: overseer,
    response: z.array(agent),
    handle: ({ who }) => new Credentials(who.engine.tenant).agents(),
  }),
  route('POST /v1/agents', {
    summary: 'Register an agent, or give it a new version or key.',
    gate: operator('operator'),
    body: strict({
      id: name,
      key: z.union([z.string(), anyObject]).describe('Its public key, as PEM or JWK.'),
      version: name.default('unversioned'),
      namesContexts: z.boolean().optional(),
    }),
    response: agent,
    handle: ({ who, body: { id, key, version, ...options } }) =>
      new Credentials(who.engine.tenant).addAgent(id, version, key as string | JsonObject, by(who, options)),
  }),
  route('POST /v1/agents/{id}/remove', {
    summary: "End an agent's logins and tokens. Its grants stay.",
    gate: operator('operator'),
    body: strict({ reason }),
    response: z.object({ id: z.string() }),
    async handle({ who, id, body }) {
      await new Credentials(who.engine.tenant).remove('agent', id, by(who, body));
      return { id };
    },
  }),
];
