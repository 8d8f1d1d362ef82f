import * as z from 'zod';
import { argumentPath, durationMs, listOf, name, oneOf, reading, strict } from '../../util/fields.ts';
import { parseCurrency } from '../../util/money.ts';
import { VERBS } from '../grants/verbs.ts';
import { outcomeTerms } from './outcome.ts';
import type { Resolver } from './resolver.ts';
import { httpTerms, parseRoute } from './route.ts';
import { type FactContext, sourceUrl, stringMap } from './source.ts';
import { uses } from './uses.ts';

// biome-ignore lint/suspicious/noExplicitAny: the host knows the type of its own tool's arguments
export type FactFunction = (args: any, context: FactContext) => unknown;

export { type FactContext, stringMap };

export const verbList = listOf(oneOf(VERBS)).refine((verbs) => verbs.length > 0, 'must have at least one verb');

const keyArguments = listOf(argumentPath).refine((paths) => paths.length > 0, 'must name at least one argument');

const unit = oneOf(['major', 'minor']).default('major');

const money = strict({
  amount: argumentPath,
  currency: z.union([argumentPath, strict({ const: z.string().transform(reading(parseCurrency)) })]),
  unit,
  refund: z.boolean().optional(),
  payment: keyArguments.optional(),
  rest: strict({ of: argumentPath, less: argumentPath }).optional(),
  otherwise: oneOf(['deny', 'spend']).optional(),
}).superRefine((stated, context) => {
  for (const key of ['payment', 'otherwise'] as const)
    if (stated[key] && !stated.refund)
      context.addIssue({ code: 'custom', path: [key], message: 'belongs only to a refund' });
});

export const exponents = z.record(z.string().transform(reading(parseCurrency)), z.int().min(0).max(8));

const wholeAmount = strict({ amount: argumentPath, unit, currency: argumentPath.optional() });

const businessKey = strict({
  key: keyArguments,
  scope: name.optional(),
  exact: z.boolean().optional(),
  optional: z.boolean().optional(),
  up_to: z
    .union([argumentPath.transform((amount): z.output<typeof wholeAmount> => ({ amount, unit: 'major' })), wholeAmount])
    .optional(),
  part: argumentPath.optional(),
}).refine(({ up_to, part }) => up_to || !part, { path: ['part'], error: 'names an instalment, so it needs up_to' });

const factOptions = {
  fields: listOf(argumentPath).optional(),
  max_age: durationMs.optional(),
  timeout: durationMs.optional(),
};

const factSource = { url: sourceUrl, as: z.record(name, argumentPath).optional() };

const factFunction = z.custom<FactFunction>((value) => typeof value === 'function');

const fact = z.preprocess(
  (value) => (typeof value === 'function' ? { function: value } : value),
  z.union([
    strict({ ...factSource, otherwise: strict(factSource).optional(), headers: stringMap.optional(), ...factOptions }),
    strict({ function: z.union([name, factFunction]), ...factOptions }),
  ]),
);

export const pinDigest = z
  .string()
  .regex(/^sha256:[0-9a-f]{64}$/, 'must be sha256: and 64 hex digits, as "procura init" writes it');

const onlyReads = z
  .record(z.string(), listOf(z.union([z.string(), z.number(), z.boolean(), z.null()])))
  .refine((values) => Object.keys(values).length > 0, 'must name at least one argument');

/** How the operator describes a tool. A server's own words about it never grant anything. */
export const declarationWith = (resource: z.ZodType<Resolver>) =>
  strict({
    verbs: verbList,
    route: z.string().transform(reading(parseRoute)).optional(),
    http: httpTerms.optional(),
    resources: listOf(resource).default([]),
    only_reads: onlyReads.optional(),
    labels: listOf(name).default([]),
    each: argumentPath.optional(),
    money: money.optional(),
    once: z.union([keyArguments.transform((key): z.output<typeof businessKey> => ({ key })), businessKey]).optional(),
    secret: listOf(argumentPath).default([]),
    facts: z.record(name, fact).default({}),
    errors: z.union([oneOf(['no-effect']), strict({ 'no-effect': listOf(z.union([z.int(), z.string()])) })]).optional(),
    outcome: outcomeTerms.optional(),
    uses: uses.optional(),
    timeout: durationMs.optional(),
    schema: z.record(z.string(), z.json()).optional(),
    pin: pinDigest.optional(),
  });

export type Declaration = z.output<ReturnType<typeof declarationWith>> & {
  /** For a tool of a profile: the arguments that it is known to take. */
  readonly takes?: readonly string[];
};
export type FactDeclaration = z.output<typeof fact>;
