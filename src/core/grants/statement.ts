import { isNumber } from 'lossless-json';
import * as z from 'zod';
import { isPeriod, PERIODS, parseTimeZone } from '../../util/calendar.ts';
import { durationText, instant, listOf, name, oneOf, reading, strict, textOrNumber } from '../../util/fields.ts';
import { formatMinor, isCurrency, parseCurrency, parseMinor } from '../../util/money.ts';
import { parseUnit } from '../../util/quantity.ts';
import { parseDuration } from '../../util/time.ts';
import { VERBS } from './verbs.ts';

const MAX_LIST = 1000;

const set = <Item extends z.ZodType>(item: Item) =>
  listOf(item)
    .refine((items) => items.length <= MAX_LIST, `must have at most ${MAX_LIST} entries`)
    .transform((items) => [...new Set(items)]);

const nonEmptySet = <Item extends z.ZodType>(item: Item) =>
  set(item).refine((items) => items.length > 0, 'must have at least one entry');

/** A protection that Procura always applies, so a statement cannot ask for its absence. */
const alwaysOn = z.literal(true, 'cannot be false: Procura always applies it').optional();

export const ENTITY_TYPES = [
  'human',
  'organization',
  'service',
  'agent',
  'subagent',
  'application',
  'device',
  'ai',
  'collective',
  'anonymous',
] as const;

const entityObject = strict({
  type: oneOf(ENTITY_TYPES),
  id: name,
  status: oneOf(['active', 'experimental', 'unknown']).optional(),
  issuer: z.string().optional(),
  display_name: z.string().optional(),
});

export type Entity = z.output<typeof entityObject>;

/** An entity, or just its id, whose prefix then gives the type: `agent:payables`. */
const entity = (usual: Entity['type']) =>
  z.union([
    entityObject,
    name.transform((id): Entity => ({ type: ENTITY_TYPES.find((type) => id.startsWith(`${type}:`)) ?? usual, id })),
  ]);

export const toolName = name.refine((text) => /^[^/]+\/./.test(text), 'must be written service/tool');

const bound = z
  .union([z.string(), z.number()])
  .refine((value) => isNumber(String(value)), 'must be a decimal, such as 10000 or "99.95"');

const argumentLimit = strict({
  in: z
    .array(z.union([z.string(), z.number(), z.boolean()]))
    .max(100_000)
    .optional(),
  min: bound.optional(),
  max: bound.optional(),
}).refine((limit) => Object.keys(limit).length > 0, 'needs in, min or max');

const currency = z.string().transform(reading(parseCurrency));

function parsePer(given: string): string {
  const text = given.trim();
  if (isPeriod(text.toLowerCase())) return text.toLowerCase();
  try {
    parseDuration(text);
  } catch (error) {
    throw new RangeError(`${(error as Error).message}. For a calendar period, write one of: ${PERIODS.join(', ')}`);
  }
  return text;
}

const period = {
  per: textOrNumber.transform(reading(parsePer)).optional(),
  time_zone: z.string().transform(reading(parseTimeZone)).optional(),
};

function requireZone({ per, time_zone }: z.output<z.ZodObject<typeof period>>, context: z.RefinementCtx): void {
  if (isPeriod(per) === (time_zone !== undefined)) return;
  const message = time_zone
    ? `belongs only to a limit per ${PERIODS.join(', ')}`
    : `is required, to say where the ${per} starts; write it like Europe/Berlin or UTC`;
  context.addIssue({ code: 'custom', path: ['time_zone'], message });
}

const rate = textOrNumber.refine(
  (text) => /^\d{1,12}(\.\d{1,12})?$/.test(text) && Number(text) > 0,
  'must be a decimal above zero, with a point and no separators, as in "0.92"',
);

const quota = strict({
  amount: z.int().min(0),
  unit: z
    .string()
    .transform(reading(parseUnit))
    .refine((unit) => !isCurrency(unit), 'is a currency, so it belongs under budgets'),
  ...period,
}).superRefine(requireZone);

const budget = strict({
  amount: z.union([z.string(), z.number()]),
  currency,
  ...period,
  rates: z.record(currency, rate).optional(),
})
  .superRefine(requireZone)
  .refine(({ currency, rates = {} }) => !(currency in rates), {
    path: ['rates'],
    error: "has the budget's own currency",
  })
  .transform((input, context) => {
    try {
      const minor = parseMinor(input.amount, input.currency, 'major');
      return { ...input, amount: typeof input.amount === 'string' ? input.amount : formatMinor(minor, input.currency) };
    } catch (error) {
      context.addIssue({ code: 'custom', path: ['amount'], message: (error as Error).message });
      return z.NEVER;
    }
  });

const limits = strict({
  calls: z.int().min(0).optional(),
  budgets: z.array(budget).max(32).optional(),
  quotas: z.array(quota).max(32).optional(),
  tools: set(toolName).optional(),
  /** AADP's `approval` has no place for names. */
  approvers: set(name).optional(),
  /** AADP's `assurance` holds for every call. */
  step_up: strict({ verbs: nonEmptySet(oneOf(VERBS)), within: durationText.optional() }).optional(),
  args: z.record(toolName, z.record(name, argumentLimit)).optional(),
});

export const LEVELS = ['I0', 'I1', 'I2', 'I3', 'I4', 'I5', 'I6', 'I7'] as const;

const inspection = strict({
  required: oneOf(LEVELS),
  ceiling: oneOf(LEVELS),
  retention: durationText.optional(),
  redisclosure: z.boolean(),
  training_use: z.boolean(),
  purpose: z.string().optional(),
  third_party_isolation: alwaysOn,
});

const delegation = strict({
  redelegation: z.boolean(),
  max_depth: z.int().min(0),
  current_depth: z.int().min(0).optional(),
  attenuation_required: alwaysOn,
});

export const PROFILES = [
  'public',
  'human_interactive',
  'machine_to_machine',
  'enterprise_managed',
  'delegated_token_exchange',
  'independent_ai_experimental',
  'other',
] as const;

const assurance = strict({
  authentication_profile: oneOf(PROFILES).optional(),
  step_up_required: z.boolean().optional(),
  freshness_seconds: z.int().min(0).optional(),
  alternative_assurance: set(
    oneOf([
      'signed_receipt',
      'remote_attestation',
      'third_party_audit',
      'zero_knowledge_proof',
      'trusted_execution_evidence',
      'policy_certificate',
      'human_confirmation',
      'organization_attestation',
    ]),
  ).optional(),
});

const approval = strict({
  required: z.boolean().optional(),
  type: oneOf([
    'none',
    'principal',
    'user',
    'organization',
    'reviewer',
    'multi_party',
    'external_authority',
  ]).optional(),
  threshold: z.int().min(1).optional(),
});

const renewal = strict({
  required: z.boolean().optional(),
  interval: durationText.optional(),
  max_continuous_duration: durationText.optional(),
  on_failure: oneOf(['stop', 'pause', 'finish_atomic_step', 'request_new_authority']).optional(),
});

export const AUTHORITY_SOURCES = [
  'principal_consent',
  'organization_policy',
  'service_policy',
  'oauth_authorization',
  'oauth_token_exchange',
  'client_credentials',
  'enterprise_managed',
  'signed_delegation',
  'local_runtime_policy',
  'external_authority',
  'public_policy',
  'experimental_ai_principal',
] as const;

const authoritySource = strict({
  type: oneOf(AUTHORITY_SOURCES),
  issuer: z.string().optional(),
  reference: z.string().optional(),
  profile: z.string().optional(),
});

const proofReference = strict({
  type: oneOf([
    'oauth_token',
    'dpop_token',
    'service_credential',
    'signed_delegation',
    'enterprise_assertion',
    'workload_identity',
    'local_runtime_identity',
    'authority_receipt',
    'other',
  ]),
  reference: z.string().min(1),
  issuer: z.string().optional(),
});

const STATUSES = ['active', 'suspended', 'revoked', 'expired', 'superseded'] as const;

export type GrantStatus = (typeof STATUSES)[number];

const statement = strict({
  aadp_version: textOrNumber.pipe(z.literal('0.1', 'must be "0.1"')),
  authority_id: name,
  authority_context_id: name.optional(),
  relationship: oneOf(['direct', 'delegated', 'impersonated']),
  principal: entity('human'),
  actor: entity('agent'),
  authority_source: authoritySource,
  resources: nonEmptySet(z.string().min(1).max(8192)),
  aars_actions: nonEmptySet(oneOf(VERBS)),
  purposes: set(name).optional(),
  limits: limits.optional(),
  delegation,
  inspection,
  assurance: assurance.optional(),
  approval: approval.optional(),
  proof_references: z.array(proofReference).optional(),
  issued_at: instant,
  not_before: instant.optional(),
  expires_at: instant,
  renewal: renewal.optional(),
  revocation: strict({
    status: oneOf(STATUSES).optional(),
    propagate_to_descendants: alwaysOn,
    reference: z.string().optional(),
  }).optional(),
  parent_authority_id: z.string().optional(),
  metadata: z.record(z.string(), z.json()).optional(),
});

/** One step of a delegation chain. Procura writes these; it never takes them from input. */
export interface Hop {
  delegator: Entity;
  delegate: Entity;
  authority_id: string;
  issued_at: string;
  expires_at: string;
}

/** A complete AADP 0.1 authority statement. */
export type Statement = z.output<typeof statement> & { delegation_chain?: Hop[] };
export type Limits = z.output<typeof limits>;
export type Budget = z.output<typeof budget>;
export type Quota = z.output<typeof quota>;
export type ArgumentLimit = z.output<typeof argumentLimit>;

/** What a child must state: its actor. It inherits the rest. */
export const childDraft = statement
  .extend({
    delegation: delegation.partial(),
    inspection: inspection.partial(),
    delegation_chain: z.array(z.unknown()),
  })
  .partial()
  .extend({ actor: statement.shape.actor });

const { principal, resources, aars_actions, expires_at } = statement.shape;

/** What a root must state. Procura fills in the rest. */
export const rootDraft = childDraft.extend({ principal, resources, aars_actions, expires_at });

export type ChildDraft = z.output<typeof childDraft>;
export type RootDraft = z.output<typeof rootDraft>;
