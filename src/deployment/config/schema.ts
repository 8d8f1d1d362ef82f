import * as z from 'zod';
import { ALTERNATIVES } from '../../core/grants/ceiling.ts';
import { LEVELS } from '../../core/grants/statement.ts';
import { exponents, pinDigest, stringMap } from '../../core/request/declaration.ts';
import { declaration } from '../../resolve/declaration.ts';
import { durationMs, listOf, name, oneOf, strict, textOrNumber } from '../../util/fields.ts';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { clients } from './clients.ts';
import { consoleSettings } from './console.ts';
import { endpoints } from './endpoints.ts';
import { mail, slack } from './notices.ts';
import { people } from './people.ts';
import { platform } from './platform.ts';
import { providerWebhook } from './provider.ts';
import { issuer, serve, webUrl } from './serve.ts';
import { templates } from './templates.ts';
import { webhook } from './webhook.ts';

const MIB = 1024 * 1024;

export const tenantName = z
  .string()
  .regex(/^\w[\w.-]{0,63}$/, 'must be 1 to 64 letters, digits, dots, dashes or underscores');

const serviceName = tenantName;

/** A key with nothing after it is an empty mapping. */
const mapping = <Value extends z.ZodType>(key: z.ZodType<string, string>, value: Value) =>
  z
    .record(key, value)
    .nullish()
    .transform((entries) => entries ?? {});

const pemFile = z.string().min(1).optional();

export const serviceTls = strict({ ca: pemFile, cert: pemFile, key: pemFile }).refine(
  ({ cert, key }) => (cert === undefined) === (key === undefined),
  'needs cert and key together',
);

const oauth = strict({
  client_id: textOrNumber.optional(),
  client_secret: z.string().min(1).optional(),
  scopes: listOf(z.string().min(1)).optional(),
  redirect_uri: z
    .string()
    .regex(/^http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?(\/[^\s?#]*)?$/, 'must be an http URL on loopback')
    .optional(),
  issuer: webUrl.optional(),
});

const service = strict({
  command: z.string().min(1).optional(),
  args: z.array(textOrNumber).default([]),
  env: stringMap.optional(),
  cwd: z.string().optional(),
  url: webUrl.optional(),
  api: webUrl.optional(),
  headers: stringMap.optional(),
  transport: z.literal('sse', 'must be "sse", or left out').optional(),
  oauth: z.union([z.boolean(), oauth]).optional(),
  tls: serviceTls.optional(),
  assertion: z.boolean().default(false),
  decision_point: strict({
    url: webUrl,
    headers: stringMap.optional(),
    timeout: durationMs.default(5 * SECOND_MS),
  }).optional(),
  timeout: durationMs.default(10 * MINUTE_MS),
  roots: z.literal('grant', 'must be "grant", or left out').optional(),
  labels: listOf(name).default([]),
  inspection: strict({ requires: oneOf(LEVELS), accepts: listOf(oneOf(ALTERNATIVES)).default([]) }).optional(),
  exponents: exponents.optional(),
  webhook: providerWebhook.optional(),
  profile: name.optional(),
  overrides: mapping(name, z.record(z.string(), z.unknown())),
  base: z.string().min(1).optional(),
  mounts: z
    .union([z.literal('command'), z.record(z.string().regex(/^\//, 'must be an absolute path'), z.string().nullable())])
    .optional(),
  pin: z.boolean().default(true),
  masks: z.boolean().default(true),
  pins: mapping(name, pinDigest),
  changes: oneOf(['refuse', 'ask']).default('refuse'),
  descriptions: mapping(name, z.string()),
  tools: mapping(name, declaration),
}).refine(({ command, url, api }) => [command, url, api].filter((way) => way !== undefined).length < 2, {
  error: 'has more than one of command, url and api',
});

export const configDocument = strict({
  version: z.union([z.literal(1), z.literal('1')], 'must be 1, the only version that this Procura reads').optional(),
  tenant: z.string().default('default'),
  tenants: z
    .string()
    .regex(/^[^*]+\*[^*]*$/, 'must have one * for the name, as in tenants/*.yaml')
    .optional(),
  platform,
  issuers: z.array(issuer).default([]),
  templates: templates.optional(),
  clients: clients.optional(),
  serve,
  console: consoleSettings,
  state: z.string().min(1).default('.procura'),
  store: z.string().min(1).optional(),
  keys: z.string().min(1).optional(),
  policy: z.union([z.string().min(1), z.record(z.string(), z.unknown())]).optional(),
  bundles: strict({
    keys: listOf(z.string().min(1)).refine((keys) => keys.length > 0, 'is empty, so no bundle could be trusted'),
  }).optional(),
  explain: z.boolean().default(false),
  observe: z.boolean().default(false),
  webhook: webhook.optional(),
  people: people.optional(),
  slack: slack.optional(),
  mail: mail.optional(),
  ...endpoints,
  evidence: strict({ retain: durationMs, archive: z.string().min(1) }).optional(),
  seen: strict({ window: durationMs.default(DAY_MS) }).prefault({}),
  aadp: strict({
    impersonation: z.boolean().default(false),
    experimental_principals: z.boolean().default(false),
  }).prefault({}),
  limits: strict({
    request_bytes: z
      .int()
      .min(1024)
      .max(256 * MIB)
      .default(8 * MIB),
    reply_bytes: z
      .int()
      .min(1024)
      .default(1024 * MIB),
    request_values: z.int().min(100).max(10_000_000).default(250_000),
    bytes_in_flight: z
      .int()
      .min(MIB)
      .default(64 * MIB),
    nesting: z.int().min(1).max(512).default(64),
    chain_depth: z.int().min(1).max(256).default(16),
    batch_items: z.int().min(1).max(10_000).default(1000),
    pending_approvals: z.int().min(1).max(1_000_000).default(25_000),
    holds: z.int().min(1).max(1_000_000).default(10_000),
    store_timeout: durationMs.refine((ms) => ms <= DAY_MS, 'must be 1d at most').default(5 * SECOND_MS),
  }).prefault({}),
  coding_agent: z.boolean().default(false),
  profiles: listOf(z.string().min(1)).default([]),
  services: mapping(serviceName, service),
});

export type ServiceDocument = z.output<typeof service>;
