/** The terms that an approver gives a standing approval, checked against the request that they answer. */
import * as z from 'zod';
import { contains, parsePattern } from '../../core/grants/resource.ts';
import { ALWAYS_MS } from '../../core/policy/rules.ts';
import { type Approval, itemsOf, type StandingTerms } from '../../ledger/rows/approvals.ts';
import { longestStandingMs, ownResources, sizesOf } from '../../ledger/standing.ts';
import { realPattern } from '../../resolve/paths.ts';
import { conform, objectSource } from '../../util/document.ts';
import { messageOf, refusal } from '../../util/errors.ts';
import { durationText, strict } from '../../util/fields.ts';
import { type Amount, parseMinor, toAmount } from '../../util/money.ts';
import { DAY_MS, parseDuration } from '../../util/time.ts';

const MAX_PATTERNS = 100;

/** How far an approval reaches beyond its request. It needs a time, a count, `run` or `always`. */
export interface StandingOptions {
  /** Such as `1h`. With only a count, it is a day, or less if a rule says so. */
  for?: string | undefined;
  /** In all, the request itself included. */
  calls?: number | undefined;
  /** Patterns as in a grant. The default is exactly the request's resources. */
  resources?: readonly string[] | undefined;
  /** The most that one call may move, in the request's currency. The default is the request's own amount. */
  amount?: string | number | undefined;
  /** Only for the session of the coding agent that asks, and for a day unless `for` says otherwise. */
  run?: boolean | undefined;
  /** For as long as the grant lasts. Each rule that asks must have `standing: always`. */
  always?: boolean | undefined;
}

export const standingOptions = strict({
  for: durationText.optional(),
  calls: z.int().min(1).optional(),
  resources: z.array(z.string().max(4096)).min(1).max(MAX_PATTERNS).optional(),
  amount: z.union([z.string(), z.number()]).optional(),
  run: z.boolean().optional(),
  always: z.boolean().optional(),
})
  .refine(
    (options) => options.for !== undefined || options.calls !== undefined || options.run || options.always,
    'needs a time or a count of calls',
  )
  .refine(
    ({ always, run, for: time }) => !always || (!run && time === undefined),
    'cannot be for always and for a time or a run',
  );

export function standingTerms(options: StandingOptions, approval: Approval): StandingTerms {
  const given = conform(objectSource(options, 'the standing approval'), standingOptions, 'ARGUMENTS_INVALID');
  const own = ownResources(approval);
  try {
    const resources = given.resources?.map((text) => realPattern(text, process.cwd(), (part) => part.includes('*')));
    const patterns = (resources ?? own).map(parsePattern);
    // Otherwise the approver would be looking at one thing and approving another.
    const outside = resources && own.find((uri) => !patterns.some((pattern) => contains(pattern, parsePattern(uri))));
    if (outside) throw new RangeError(`none of its patterns covers ${outside}, which the request is for`);
    if (given.run && approval.run === undefined) throw new RangeError('only the request of a coding agent has a run');
    const forMs = given.always
      ? ALWAYS_MS
      : given.for
        ? parseDuration(given.for)
        : Math.min(DAY_MS, longestStandingMs(approval));
    const amount = given.amount === undefined ? undefined : amountOf(given.amount, approval);
    return {
      forMs,
      calls: given.calls,
      resources: resources ?? own,
      amount,
      run: given.run ? approval.run : undefined,
    };
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `the standing approval: ${messageOf(error)}`);
  }
}

function amountOf(given: string | number, approval: Approval): Amount {
  const [only, ...others] = sizesOf(itemsOf(approval));
  if (!only || others.length > 0)
    throw new RangeError('an amount fits only a request that moves money in one currency');
  const [currency, { total }] = only;
  let minor: number;
  try {
    minor = parseMinor(given, currency, 'major');
  } catch (error) {
    throw new RangeError(`its amount ${messageOf(error)}`);
  }
  const amount = toAmount({ minor, currency });
  // Much of the world writes ten thousand as 10.000.
  if (/\.\d{3}$/.test(String(given)) && amount.amount !== String(given))
    throw new RangeError(
      `its amount ${given} is malformed for ${currency}; write no separators, as in ${String(given).replace('.', '')}`,
    );
  if (minor < total) throw new RangeError("its amount is below the request's own");
  return amount;
}
