/** How a declaration reads what became of a call, from its reply or from what its provider says later. */
import * as z from 'zod';
import { argumentPath, durationMs, listOf, strict } from '../../util/fields.ts';
import { isOversizeNumber, type Json, valueAt } from '../../util/json.ts';
import { SECOND_MS } from '../../util/time.ts';
import { lookup, stateValues } from './lookup.ts';

/** In the order in which they can follow each other. A payment that is done may yet fail. */
export const STATES = ['pending', 'done', 'failed'] as const;

export type State = (typeof STATES)[number];

const MAX_REFERENCE_LENGTH = 512;
const FIRST_LOOKUP_MS = 10 * SECOND_MS;

const values = stateValues.default([]);

export const outcomeTerms = strict({
  field: argumentPath.optional(),
  reference: argumentPath.optional(),
  done: values,
  pending: values,
  failed: values,
  events: listOf(z.string()).optional(),
  account: listOf(argumentPath).optional(),
  lookup: listOf(lookup).optional(),
  lookup_after: durationMs.optional(),
}).superRefine((terms, context) => {
  const all = STATES.flatMap((state) => [...new Set(terms[state])]);
  const twice = all.find((value, index) => all.indexOf(value) !== index);
  if (twice !== undefined) context.addIssue({ code: 'custom', message: `lists ${twice} under two states` });
  if (!terms.field && all.some((value) => typeof value !== 'number'))
    context.addIssue({ code: 'custom', path: ['field'], message: 'is required, to say where a reply has its state' });
});

export type OutcomeTerms = z.output<typeof outcomeTerms>;

/** How old a hold is when its provider is first asked about it. Undefined if it never is. */
export const firstLookupOf = (terms: OutcomeTerms | undefined): number | undefined =>
  terms?.lookup && (terms.lookup_after ?? FIRST_LOOKUP_MS);

/** Text, a number or a boolean in a reply, as text. A host's value may be anything, and may throw when it is read. */
export function scalarAt(data: unknown, path: readonly string[] | undefined): string | undefined {
  try {
    const value = path && valueAt(data as Json, path);
    return ['string', 'number', 'boolean'].includes(typeof value) || isOversizeNumber(value) ? `${value}` : undefined;
  } catch {
    return undefined;
  }
}

/** The state that the lists give a reply: by its field, or else by the protocol's own code. */
export function stateIn(terms: OutcomeTerms | undefined, data: unknown, code?: unknown): State | undefined {
  if (!terms) return undefined;
  const said = scalarAt(data, terms.field);
  return (
    STATES.find((state) => terms[state].some((value) => typeof value !== 'number' && String(value) === said)) ??
    STATES.find((state) => terms[state].some((value) => typeof value === 'number' && value === code))
  );
}

/** The provider's account that a call names. Of a path of accounts, as in `Stripe-Context`, it is the last. */
export const accountIn = (terms: OutcomeTerms, textAt: (path: string[]) => string | undefined) =>
  terms.account?.map(textAt).find(Boolean)?.split('/').at(-1);

/** What the provider calls the payment. */
export function referenceIn(terms: OutcomeTerms | undefined, data: unknown): string | undefined {
  const reference = scalarAt(data, terms?.reference);
  return reference && reference.length <= MAX_REFERENCE_LENGTH ? reference.toWellFormed() : undefined;
}
