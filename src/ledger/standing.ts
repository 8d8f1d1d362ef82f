/** Standing approvals: one answer that covers a grant's later calls of one tool, for a time or a count. */
import { contains, matches, parsePattern, type Segments } from '../core/grants/resource.ts';
import type { RecordedItem } from '../core/records/record.ts';
import { refusal } from '../util/errors.ts';
import { canonical } from '../util/json.ts';
import { type Amount, parseMinor } from '../util/money.ts';
import { formatDuration } from '../util/time.ts';
import { type Approval, type ApprovalRequest, itemsOf, type StandingTerms, standsUnder } from './rows/approvals.ts';

/** For how long all that ask let an approval stand. Zero if one of them does not, or if the request may be a repeat. */
export const longestStandingMs = ({ asks, precedents }: ApprovalRequest): number =>
  precedents ? 0 : Math.min(...asks.map(({ standingMs = 0 }) => standingMs));

/** Whether an approval that stands covers another request. It does not answer for a rule that is new or was changed. */
export function covers(approval: Approval, request: ApprovalRequest, resources: readonly Segments[]): boolean {
  const { standing, tool, asks } = approval;
  if (!standing || standsUnder(approval).at(-1) !== standsUnder(request).at(-1) || tool !== request.tool) return false;
  if (standing.run !== undefined && standing.run !== request.run) return false;
  if (!request.asks.every(({ digest }) => asks.some((answered) => answered.digest === digest))) return false;
  const patterns = standing.resources.map(parsePattern);
  if (!resources.every((segments) => patterns.some((pattern) => matches(pattern, segments)))) return false;
  const [seen, items] = [itemsOf(approval), itemsOf(request)];
  return isWithin(items, seen, standing.amount) && hasFactsOf(items, seen);
}

const minorOf = ({ amount, currency }: Amount): number => parseMinor(amount, currency, 'major');

/** For each currency, the sum of the items and the largest of them. */
export function sizesOf(items: readonly RecordedItem[]): Map<string, { total: number; largest: number }> {
  const sizes = new Map<string, { total: number; largest: number }>();
  for (const { money } of items) {
    if (!money) continue;
    const { total = 0, largest = 0 } = sizes.get(money.currency) ?? {};
    sizes.set(money.currency, { total: total + minorOf(money), largest: Math.max(largest, minorOf(money)) });
  }
  return sizes;
}

function isWithin(items: readonly RecordedItem[], seen: readonly RecordedItem[], chosen: Amount | undefined): boolean {
  const most = sizesOf(seen);
  if (chosen) most.set(chosen.currency, { total: minorOf(chosen), largest: minorOf(chosen) });
  return [...sizesOf(items)].every(([currency, { total, largest }]) => {
    const bound = most.get(currency);
    return bound !== undefined && total <= bound.total && largest <= bound.largest;
  });
}

/** Each item has the facts that the approver saw for its resources. One on other resources has facts that they saw at all. */
function hasFactsOf(items: readonly RecordedItem[], seen: readonly RecordedItem[]): boolean {
  const placeOf = ({ resources }: RecordedItem) => resources.join(' ');
  const factsOf = ({ facts = {} }: RecordedItem) => canonical(facts);
  const [places, facts] = [new Set(seen.map(placeOf)), new Set(seen.map(factsOf))];
  const pairs = new Set(seen.map((item) => factsOf(item) + placeOf(item)));
  return items.every((item) =>
    places.has(placeOf(item)) ? pairs.has(factsOf(item) + placeOf(item)) : facts.has(factsOf(item)),
  );
}

/** Throws unless the rules that asked permit these terms. */
export function requirePermitted(approval: Approval, { forMs }: StandingTerms): void {
  const longestMs = longestStandingMs(approval);
  if (forMs <= longestMs && longestMs > 0) return;
  if (approval.precedents)
    throw refusal('STANDING_NOT_ALLOWED', 'it may repeat an earlier call.\nApprove this one request, or reject it.');
  throw refusal(
    'STANDING_NOT_ALLOWED',
    longestMs > 0
      ? `the rules that ask let an approval stand for ${formatDuration(longestMs)} at most`
      : 'a rule or grant that asks permits no standing approval.\nApprove this one request, or give each rule "approval: { standing: true }".',
  );
}

export const ownResources = (request: ApprovalRequest): string[] => [
  ...new Set(request.scope ?? itemsOf(request).flatMap(({ resources }) => resources)),
];

/** What all the approvers agreed to. If one of them approved only the request itself, nothing stands. */
export function agreed(request: ApprovalRequest, answers: Approval['answers']): StandingTerms | undefined {
  const given = answers.flatMap(({ standing }) => standing ?? []);
  if (given.length < answers.length) return undefined;
  const lists = given.map(({ resources }) => resources.map(parsePattern));
  const isInAll = (text: string) => {
    const inner = parsePattern(text);
    return lists.every((list) => list.some((outer) => contains(outer, inner)));
  };
  const shared = [...new Set(given.flatMap(({ resources }) => resources))].filter(isInAll);
  // Two patterns can cross with neither inside the other. Each covers the request, so at least that stands.
  const patterns = shared.map(parsePattern);
  const left = ownResources(request).filter((uri) => {
    const own = parsePattern(uri);
    return !patterns.some((pattern) => contains(pattern, own));
  });
  const counts = given.flatMap(({ calls }) => calls ?? []);
  const amounts = given.flatMap(({ amount }) => amount ?? []).sort((a, b) => minorOf(a) - minorOf(b));
  return {
    amount: amounts.length === given.length ? amounts[0] : undefined,
    forMs: Math.min(...given.map(({ forMs }) => forMs)),
    run: given.find(({ run }) => run)?.run,
    calls: counts.length > 0 ? Math.min(...counts) : undefined,
    resources: [...shared, ...left],
  };
}
