/** What the routes answer. Objects may gain members, so none is closed. */
import * as z from 'zod';
import { PAYMENT_STATES } from '../../evidence/payments/rows.ts';
import { REASON_CODES } from '../../util/errors.ts';

// To take these from `z` as one object would keep all of it in the command line's bundle, which every start parses.
const [string, object, array] = [z.string, z.looseObject, z.array];

export const anyObject = z.record(string(), z.unknown());
const reasonCodes = array(z.enum(REASON_CODES));
const effect = z.enum(['allow', 'deny', 'approval_required']);
const approvalStatus = z.enum(['pending', 'approved', 'rejected', 'used', 'expired', 'cancelled']);
const parties = { principal: string(), actor: string(), grant: string(), chain: array(string()) };
const amount = object({ amount: string(), currency: string() });
const changes = array(object({ path: array(string()), value: z.unknown() }));

export const problem = object({
  type: string(),
  title: string(),
  status: z.int(),
  detail: string(),
  outcome: z.enum(['denied', 'approval_required', 'invalid', 'duplicate', 'unavailable']).optional(),
  decisionId: string().optional(),
  approvalId: string().optional(),
  approvalUrl: string().optional(),
  reasonCodes: reasonCodes.optional(),
}).describe('RFC 9457 problem details. A refused call has an outcome and a decisionId.');

export const evaluation = object({
  effect,
  decisionId: string(),
  status: string().optional(),
  message: string(),
  reasonCodes: reasonCodes.optional(),
  approvalId: string().optional().describe('With `ask`, while the call waits for a person.'),
  approvalUrl: string().optional(),
});

export const reserved = object({
  status: z.literal('reserved'),
  decisionId: string(),
  reservation: string().describe('The Bearer credential for /v1/dispatch and /v1/settle.'),
  input: object({
    principal: object({ id: string(), tenantId: string(), status: z.enum(['active', 'blocked']) }),
    agent: object({ id: string(), version: string() }),
    authority: object({ grantId: string(), grantDigest: string() }),
    request: object({ action: string(), resource: string(), canonicalDigest: string() }),
    context: object({ now: string(), riskClass: string(), stateVersion: string() }),
  }),
  decision: object({
    effect,
    reasonCodes,
    inputDigest: string(),
    policyDigest: string(),
    obligations: array(string()),
    expiresAt: string(),
  }),
  request: anyObject.describe('The canonical request, but for its args.'),
  rewrites: changes.describe('Apply these to your arguments: the result is what must be sent.'),
  concealed: changes.describe('Apply these too, for the digest alone.'),
  idempotencyKey: string(),
  receipt: string().optional().describe('For a service that takes signed receipts in place of an inspection.'),
  timeoutMs: z.int(),
  canHold: z.boolean(),
  noEffect: z.union([z.boolean(), array(z.union([string(), z.int()]))]),
  outcome: anyObject.optional().describe('How the declaration reads a state from a reply. Paths are lists of keys.'),
  uses: array(anyObject).optional().describe('How it reads what was used.'),
});

export const statement = object({
  aadp_version: z.literal('0.1'),
  authority_id: string(),
  principal: object({ type: string(), id: string() }),
  actor: object({ type: string(), id: string() }),
  resources: array(string()),
  aars_actions: array(string()),
  expires_at: string(),
}).describe('An AADP 0.1 authority statement.');

const left = { remaining: string(), refillsAt: string().optional().describe('When there will next be more.') };
const used = { per: string().optional(), time_zone: string().optional(), spent: string(), held: string(), ...left };

export const usage = array(
  object({
    grant: string(),
    calls: object({ used: z.int(), limit: z.int().optional() }),
    budgets: array(amount.extend({ ...used, rates: z.record(string(), string()).optional() })),
    quotas: array(object({ amount: z.int(), unit: string(), ...used })).optional(),
  }),
);

export const allowance = object({
  budgets: array(object({ currency: string(), ...left }))
    .optional()
    .describe('Absent if no budget bounds it. Otherwise it can pay in no other currency.'),
  quotas: array(object({ unit: string(), ...left })),
});

export const approvalAnswer = object({ approvalId: string(), status: approvalStatus, note: string().optional() });

export const reach = object({
  grants: array(string()),
  inFlight: array(object({ decisionId: string(), tool: string(), grant: string(), state: string() })),
  cancelledApprovals: array(string()),
  partial: z.literal(true).optional().describe('It reached more than these lists hold.'),
});

export const approval = object({
  approvalId: string(),
  status: approvalStatus,
  decisionId: string(),
  digest: string(),
  tool: string(),
  ...parties,
  args: anyObject,
  items: array(
    object({
      summary: string().optional().describe('Its shell command, with secrets masked.'),
      resources: array(string()),
      money: amount.optional(),
      facts: anyObject.optional(),
    }),
  ),
  run: string().optional().describe('The session of the coding agent that asks.'),
  offers: array(z.enum(['once', 'run', 'always'])).describe('With `run` or `always`, `standing` may have that key.'),
  scope: array(string()).optional().describe("What it would stand for, if not all its items' resources."),
  changedFacts: object({ approvalId: string(), fields: array(string()), advice: string() })
    .optional()
    .describe('A person has approved the same call, and these fields of its facts have changed since.'),
  changesSinceSeen: array(object({ item: z.int(), field: string(), since: string(), approvalId: string().optional() }))
    .optional()
    .describe('Each fact that differs from what a person last approved, with its value `before` and `after`.'),
  cause: z.enum(['facts', 'terms', 'repeat', 'grant', 'ran', 'client']).optional().describe('Why it was cancelled.'),
  supersededBy: string().optional().describe('The request that the same call has opened since.'),
  precedents: array(
    object({ kind: z.enum(['call', 'rejection', 'item']), item: z.int(), tool: string(), key: anyObject }),
  )
    .optional()
    .describe('The earlier calls and rejections that it may repeat.'),
  standing: object({
    resources: array(string()),
    calls: z.int().optional(),
    amount: amount.optional(),
    run: string().optional(),
    always: z.boolean().optional(),
    used: z.int(),
  }).optional(),
  expiresAt: string(),
});

export const hold = object({
  holdId: string(),
  decisionId: string(),
  state: z.enum(['unknown', 'committed', 'released']),
  cause: string(),
  since: string(),
  tool: string(),
  ...parties,
  money: array(amount),
  items: array(object({ money: amount.optional() }))
    .optional()
    .describe('Those of a batch of several, in order.'),
  idempotencyKey: string(),
});

const figure = z.number().optional();

const payment = object({
  date: string().describe('When it was spent, or else asked for.'),
  key: z.record(string(), string()),
  ...{ amount: figure, currency: string().optional(), state: z.enum(PAYMENT_STATES) },
  ...{ refunded: figure, spent: figure, held: figure },
  ...{ budgetSpent: figure, budgetCurrency: string().optional(), rate: figure },
  reference: string().optional(),
  kind: z.enum(['payment', 'cost']),
  ...{ tool: string(), resources: array(string()), principal: string(), actor: string(), chain: array(string()) },
  approvers: array(string()),
  ...{ requestedAt: string(), paidAt: string().optional(), updatedAt: string() },
  decisionId: string(),
  item: z.int().optional().describe('Its place in its batch, from 1.'),
});

const period = {
  since: string().optional(),
  until: string().optional(),
  timeZone: string(),
  incomplete: array(string()).describe('Why payments may be missing or wrong. It is empty if none is.'),
};

export const paymentPage = object({
  ...period,
  payments: array(payment),
  next: z.int().optional().describe('The `from` of the next page, unless this is the last.'),
});

export const paymentTotals = object({
  ...period,
  totals: array(
    object({
      ...{ currency: string(), atRates: z.boolean(), payments: z.int() },
      ...{ spent: z.number(), refunded: z.number(), held: z.number(), heldEarlier: z.number() },
    }),
  ),
});

export const reversed = object({
  decisionId: string(),
  state: z.literal('reversed'),
  isRepeat: z.literal(true).optional().describe('It had been reversed already, so nothing was recorded.'),
  tool: string(),
  money: array(amount),
});

export const page = object({
  records: array(object({ v: z.int(), tenant: string(), seq: z.int(), time: string(), type: string() })),
  next: z.int().describe('The `from` of the next page. At the end of the log it is the one that was given.'),
  position: string().optional().describe('A `from` by which any loss of history is noticed. A search has none.'),
});

export const disclosure = object({
  disclosureId: string(),
  grant: string(),
  service: string(),
  level: string(),
  terms: object({
    retainUntil: string().nullable(),
    redisclosure: z.boolean(),
    trainingUse: z.boolean(),
    purpose: string().nullable(),
  }),
  content: anyObject,
  jws: string(),
});

export const explanation = object({
  effect,
  reasonCodes,
  steps: array(object({ step: string(), result: string(), detail: string() })),
  rules: array(string()),
  usage,
});

export const statusOf = (status: string) => object({ status: z.enum([status]) });
