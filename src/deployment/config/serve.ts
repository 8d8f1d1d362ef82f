import * as z from 'zod';
import { PROFILES } from '../../core/grants/statement.ts';
import { VERBS } from '../../core/grants/verbs.ts';
import { expand } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import type { Fenced } from '../../util/fence.ts';
import { durationMs, listOf, oneOf, strict } from '../../util/fields.ts';
import { isLoopback } from '../../util/network.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../util/time.ts';

/** A signing key is accepted for this long after its rotation, so no token from a login may live longer. */
export const MAX_TOKEN_TTL_MS = HOUR_MS;

/** An API's SDK holds one key and cannot log in. An operator may give it a longer token, which a rotation cuts short. */
export const MAX_SDK_KEY_TTL_MS = 90 * DAY_MS;

/** An http or https URL, or text that the environment will turn into one. */
export const webUrl = z.string().regex(/^(https?:\/\/\S+|\$\{\w+\}\S*)$/, 'must be an http or https URL');

/** Whether nobody on the network can change what this URL gives. */
export function isProtected(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname));
}

export const serve = strict({
  /** Where callers reach it, if that is not the address that it listens on. */
  url: webUrl.optional(),
  hosts: listOf(z.string().min(1)).default([]),
  origins: listOf(
    z.string().regex(/^[a-z][\w+.-]*:\/\/[^/]+$/, 'must be an origin, such as https://app.example'),
  ).default([]),
  tls: strict({ cert: z.string().min(1), key: z.string().min(1) }).optional(),
  token_ttl: durationMs
    .refine((ms) => ms >= SECOND_MS && ms <= MAX_TOKEN_TTL_MS, 'must be from 1s to 1h')
    .default(15 * MINUTE_MS),
  /** Requests a second, for each agent, operator, and address that has not authenticated. */
  rate: z.int().min(1).default(5000),
  /** Requests under way at one service of one tenant. */
  max_in_flight: z.int().min(1).default(1024),
  /** Connections to MCP servers, which for a `command` are processes. */
  max_servers: z.int().min(1).default(64),
  idle: durationMs.default(10 * MINUTE_MS),
  drain: durationMs.default(25 * SECOND_MS),
  /** What a scraper sends to get the figures of all tenants. */
  metrics_token: z.string().min(1).optional(),
}).prefault({});

export const NEEDS_JWKS: [(issuer: { url: string; jwks?: unknown }) => boolean, { path: string[]; error: string }] = [
  ({ url, jwks }) => jwks !== undefined || webUrl.safeParse(url).success,
  {
    path: ['jwks'],
    error: "is required unless url is an http or https URL. For a SPIFFE trust domain, give its bundle's URL",
  },
];

/** An outside issuer of tokens, and the claims in which it says what. */
export const issuer = strict({
  url: z.string().min(1),
  jwks: webUrl.optional(),
  audience: listOf(z.string().min(1)).optional(),
  tenant: z.string().min(1).optional(),
  tenants: listOf(z.string()).optional(),
  advertise: z.boolean().optional(),
  principal: z.string().min(1).optional(),
  actor: z.string().min(1).default('azp'),
  context: z.string().min(1).optional(),
  groups: z.string().min(1).default('groups'),
  scopes: z.record(z.string(), z.union([z.literal('all'), listOf(oneOf(VERBS))])).optional(),
  templates: listOf(z.string().min(1)).optional(),
  profile: oneOf(PROFILES).default('other'),
  step_up_acr: listOf(z.string().regex(/^[!#-[\]-~]+$/, 'must be printable ASCII without spaces or quotes')).default(
    [],
  ),
})
  .refine(...NEEDS_JWKS)
  .refine(({ tenant, tenants = [] }) => tenant === undefined || tenants.length > 0, {
    path: ['tenants'],
    error:
      'is required with tenant. List the tenants that this issuer may name, or write tenants: "*" to trust it with all of them',
  });

export type Serve = z.output<typeof serve>;
export type Issuer = Fenced<z.output<typeof issuer>>;

/** Undefined for an issuer of workloads' tokens, which name only their actor. */
export const principalClaim = ({ principal, actor }: Issuer): string | undefined =>
  principal ?? (actor === 'sub' ? undefined : 'sub');

/** Whether an issuer's tokens count in a tenant. One that maps no claim speaks for the configuration's own alone. */
export const speaksFor = ({ tenant: claim, tenants = ['*'] }: Issuer, tenant: string, ownTenant: string): boolean =>
  (claim !== undefined || tenant === ownTenant) && (tenants.includes('*') || tenants.includes(tenant));

export const audienceFor = (audience: string, service: string) => expand(audience).replaceAll('{service}', service);

/** Whoever can change an issuer's keys on their way here can be any agent. */
function checkTransport(url: string, { jwks }: Issuer): void {
  if (isProtected(jwks === undefined ? url : expand(jwks))) return;
  throw refusal(
    'CONFIGURATION_INVALID',
    jwks === undefined
      ? `the issuer ${url} must be https, unless it is on loopback or has jwks`
      : `the jwks of the issuer ${url} must be https, or whoever is on the network could forge its tokens.\nUse an https URL, with NODE_EXTRA_CA_CERTS for a private authority, or a proxy on loopback.`,
  );
}

/** The console's ID tokens are addressed to its client id. */
function checkAudience(url: string, { audience }: Issuer, { console: { oidc }, services }: Served): void {
  if (audience === undefined || !oidc || expand(oidc.issuer) !== url) return;
  const audiences = audience.flatMap((each) => [
    expand(each),
    ...Array.from(services.keys(), (name) => audienceFor(each, name)),
  ]);
  if (!audiences.includes(expand(oidc.client_id))) return;
  throw refusal(
    'CONFIGURATION_INVALID',
    `the audience of the issuer ${url} is the console's client_id, so a login to the console could pass for an agent's.\nRegister the API at the provider apart from the console, and give its identifier as audience.`,
  );
}

interface Served {
  readonly console: { readonly oidc?: { readonly issuer: string; readonly client_id: string } | undefined };
  readonly services: ReadonlyMap<string, unknown>;
}

/** Throws for an issuer whose tokens could be forged, or confused with others. */
export function checkIssuer(issuer: Issuer, config: Served): void {
  checkTransport(expand(issuer.url), issuer);
  checkAudience(expand(issuer.url), issuer, config);
}
