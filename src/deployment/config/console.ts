import * as z from 'zod';
import type { Fenced } from '../../util/fence.ts';
import { durationMs, listOf, name, oneOf, strict } from '../../util/fields.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../util/time.ts';
import { webUrl } from './serve.ts';

export const CONSOLE_ROLES = ['approver', 'operator', 'auditor'] as const;

/** A claim's place in the template of a person's id. */
export const CLAIM = /\{([^{}]+)\}/g;

const oidc = strict({
  issuer: webUrl,
  client_id: z.string().min(1),
  client_secret: z.string().min(1).optional(),
  /** Asked for besides `openid`. */
  scopes: listOf(z.string().regex(/^[!#-[\]-~]+$/, 'must be one scope, without spaces or quotes')).default([]),
  person: z
    .string()
    .refine((text) => text.match(CLAIM), 'must have a claim in braces, as in "human:{email}"')
    .default('human:{sub}'),
  /** The claim that lists the person's groups. */
  groups: z.string().min(1).default('groups'),
});

/** A tenant's own provider. Its code is part of the tenant's URLs, so that strangers cannot tell that there is one. */
export const tenantLogin = strict({
  ...oidc.shape,
  code: z.string().regex(/^[\w-]{8,64}$/, 'must be 8 to 64 letters, digits or dashes that strangers will not guess'),
});

const access = strict({
  people: listOf(name).default([]),
  groups: listOf(name).default([]),
  /** The default is the configuration's own. */
  tenants: listOf(name).optional(),
  roles: listOf(oneOf(CONSOLE_ROLES)).default([]),
}).refine(
  ({ people, groups }) => people.length + groups.length > 0,
  'needs people or groups. For everyone whom the provider logs in, write people: "*"',
);

export const consoleSettings = strict({
  session: durationMs
    .refine((ms) => ms >= MINUTE_MS && ms <= 30 * DAY_MS, 'must be from 1m to 30d')
    .default(12 * HOUR_MS),
  oidc: oidc.optional(),
  access: z.array(access).default([]),
})
  .refine(({ oidc, access }) => oidc !== undefined || access.length === 0, {
    error: 'needs oidc with access: one says who a person is, and the other what they may do',
  })
  .prefault({});

export type ConsoleSettings = z.output<typeof consoleSettings>;
export type TenantLogin = Fenced<z.output<typeof tenantLogin>>;
export type Oidc = Fenced<z.output<typeof oidc>>;
