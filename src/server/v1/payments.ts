import * as z from 'zod';
import { Payments } from '../../engine/admin/payments.ts';
import { PAYMENT_STATES } from '../../evidence/payments/rows.ts';
import { strict } from '../../util/fields.ts';
import { by } from './grants.ts';
import { operator, overseer, route } from './route.ts';
import { paymentPage, paymentTotals, reversed } from './schemas.ts';

const filter = strict({
  since: z
    .string()
    .optional()
    .describe('A time with a zone, a duration back from now, or the start of a date or month.'),
  until: z.string().optional().describe('A date or a month counts to its end.'),
  timeZone: z.string().optional().describe('Where a date starts.'),
  grant: z.string().optional().describe("Only what counts against this grant's budgets."),
  ...{ actor: z.string().optional(), principal: z.string().optional(), tool: z.string().optional() },
  key: z.string().optional().describe('The value of any one argument of a business key.'),
  state: z.enum(PAYMENT_STATES).optional(),
});

export const PAYMENTS = [
  route('GET /v1/payments', {
    summary: "Read a page of a period's payments, as they stand now.",
    gate: overseer,
    query: filter.extend({
      from: z.coerce.number().int().min(0).default(0),
      limit: z.coerce.number().int().min(1).max(1000).default(1000).describe('A page never ends within a batch.'),
    }),
    response: paymentPage,
    handle: ({ who, query: { from, limit, ...rest } }) => new Payments(who.engine.tenant).page(from, limit, rest),
  }),
  route('GET /v1/payments/totals', {
    summary: "Add up a period's payments, as budgets do.",
    gate: overseer,
    query: filter,
    response: paymentTotals,
    handle: ({ who, query }) => new Payments(who.engine.tenant).totals(query),
  }),
  route('POST /v1/payments/{id}/reverse', {
    summary: 'Undo a spent payment that failed later. It is safe to repeat.',
    gate: operator('operator'),
    body: strict({
      reason: z.string(),
      items: z
        .union([z.literal('all'), z.array(z.int())])
        .optional()
        .describe('Required for a batch: those that failed, from 1.'),
    }),
    response: reversed,
    handle: ({ who, id, body }) => new Payments(who.engine.tenant).reverse(id, by(who, body)),
  }),
];
