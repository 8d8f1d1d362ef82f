import * as z from 'zod';
import { durationMs, listOf, name, oneOf, strict } from '../../util/fields.ts';
import { DAY_MS } from '../../util/time.ts';
import { groupIn } from '../grants/party.ts';
import { toolName } from '../grants/statement.ts';
import { VERBS } from '../grants/verbs.ts';

const MAX_RULES = 100_000;

/** The longest time that a rule can state for an approval to stand. */
export const MAX_STANDING_MS = 30 * DAY_MS;

/** What `standing: always` permits. In practice the grant ends first, and the approval with it. */
export const ALWAYS_MS = 3650 * DAY_MS;

/** An empty selector could mean "all" or "none", so it is refused. */
const selector = <Item extends z.ZodType>(item: Item) =>
  listOf(item)
    .refine((items) => items.length > 0, 'is empty, so the rule could never match. Leave it out to match all.')
    .optional();

const condition = z.union([z.string().max(65_536), z.boolean().transform(String)]).optional();

const approval = strict({
  ttl: durationMs.optional(),
  approvers: selector(name),
  quorum: z.int().min(1).max(100).optional(),
  exclude_principal: z.boolean().optional(),
  passkey: z.boolean().optional(),
  standing: z
    .union([
      z.boolean(),
      z.literal('always').transform(() => ALWAYS_MS),
      durationMs.refine((ms) => ms <= MAX_STANDING_MS, 'must be 30d at most'),
    ])
    .optional(),
}).refine(({ approvers, quorum = 1 }) => !approvers || approvers.some(groupIn) || new Set(approvers).size >= quorum, {
  path: ['quorum'],
  error: 'is more than the number of approvers',
});

export const ruleDocument = strict({
  name,
  description: z.string().optional(),
  tools: selector(toolName),
  verbs: selector(oneOf(VERBS)),
  resources: selector(z.string().min(1).max(4096)),
  except: selector(z.string().min(1).max(4096)),
  commands: selector(z.string().trim().min(1).max(4096)),
  actors: selector(name),
  when: condition,
  unless: condition,
  effect: oneOf(['allow', 'deny', 'approval_required']),
  approval: approval.optional(),
  obligations: listOf(name).optional(),
  overridable: z.boolean().optional(),
})
  .refine(({ except, resources, effect }) => !except || (resources && effect !== 'allow'), {
    path: ['except'],
    error: 'belongs only to a rule that denies or asks, and has resources',
  })
  .refine(({ commands = [] }) => !commands.some((command) => /[*;|&<>$`'"]/.test(command)), {
    path: ['commands'],
    error: 'takes plain words, such as "git push". It matches whatever follows them.',
  })
  .refine(({ approval, effect }) => !approval || effect === 'approval_required', {
    path: ['approval'],
    error: 'belongs only to a rule whose effect is approval_required',
  })
  .refine(({ obligations, effect }) => !obligations || effect !== 'deny', {
    path: ['obligations'],
    error: 'come with a call that runs, so a deny rule cannot have them',
  });

export const policyDocument = strict({
  version: z.literal(1, 'must be 1').optional(),
  default: oneOf(['allow', 'deny']),
  starter: listOf(name).default([]),
  rules: z
    .array(ruleDocument)
    .max(MAX_RULES)
    .nullish()
    .transform((rules) => rules ?? []),
});

export type RuleDocument = z.output<typeof ruleDocument>;
