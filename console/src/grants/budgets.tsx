import type { Budget, GrantRow } from '../../../src/server/views/contract.ts';
import { grouped } from '../lib/format.ts';
import { budgetKey, FullBudget, periodOf, ShortBudget } from '../parts/budget.tsx';
import { Amounts, Money } from '../parts/figures.tsx';
import { Field } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';

interface Props {
  grant: GrantRow;
  /** Root first. */
  ancestors: readonly GrantRow[];
}

const isSome = (amount: string): boolean => Number(amount) > 0;

/** A call is charged to every ancestor too, so a grant may be unable to spend what its own budget has free. */
function Tighter({ budget, ancestors }: { budget: Budget } & Pick<Props, 'ancestors'>) {
  const [least] = ancestors
    .flatMap(({ id, budgets }) => budgets.map((each) => ({ id, ...each })))
    .filter(({ currency, free }) => currency === budget.currency && Number(free) < Number(budget.free))
    .sort((a, b) => Number(a.free) - Number(b.free));
  if (!least) return null;
  return (
    <small>
      <Text>{least.id}</Text> has only {grouped(least.free)} {least.currency} free
    </small>
  );
}

/** Nothing is free under a grant that cannot be used. */
const Limit = (budget: Budget) => (
  <small key={budgetKey(budget)}>
    Its limit of {grouped(budget.amount)} {budget.currency} {periodOf(budget)} cannot be used now
  </small>
);

/** For a row of the tree, where an untouched copy of the parent's budgets would only look like more money. */
export function ShortBudgets({ grant: { budgets, status }, ancestors }: Props) {
  const inherited = ancestors.at(-1)?.budgets.map(budgetKey) ?? [];
  const isShared = (budget: Budget) => inherited.includes(budgetKey(budget)) && budget.free === budget.amount;
  if (status !== 'active') return null;
  if (budgets.length > 0 && budgets.every(isShared)) return <small>Shares its parent’s budget</small>;
  return budgets.map((budget) => (
    <div key={budgetKey(budget)}>
      <ShortBudget budget={budget} />
      <Tighter budget={budget} ancestors={ancestors} />
    </div>
  ));
}

export const FullBudgets = ({ grant: { budgets, status }, ancestors }: Props) =>
  status !== 'active'
    ? budgets.map(Limit)
    : budgets.map((budget) => (
        <div key={budgetKey(budget)}>
          <FullBudget budget={budget} />
          <Tighter budget={budget} ancestors={ancestors} />
        </div>
      ));

const sharedWith = ({ origin }: GrantRow): string =>
  origin
    ? 'Counted together with this person’s other grants from the template'
    : 'Counted together with the grants that it replaced, or that replaced it';

export function ShortSpending({ grant }: { grant: GrantRow }) {
  const spending = grant.spending.filter(({ spent, held }) => isSome(spent) || isSome(held));
  if (spending.length === 0) return grant.verbs.includes('transact') && <small>Nothing spent</small>;
  return (
    <div className="spending">
      {spending.map(({ currency, spent, own, held }) => (
        <p key={currency}>
          Spent <Money amount={spent} currency={currency} />
          {own !== spent && (
            <small>
              with its descendants; {grouped(own)} {currency} itself
            </small>
          )}
          {isSome(held) && (
            <small>
              Pending or held: {grouped(held)} {currency}
            </small>
          )}
        </p>
      ))}
      {grant.sharesAccount && <small>{sharedWith(grant)}</small>}
    </div>
  );
}

/** Lines of `Fields`. */
export function Spending({ grant }: { grant: GrantRow }) {
  const { spending, children, sharesAccount } = grant;
  function amounts(figure: 'spent' | 'own' | 'held') {
    const some = spending.filter((each) => isSome(each[figure]));
    if (some.length === 0) return 'Nothing';
    return <Amounts amounts={some.map((each) => ({ amount: each[figure], currency: each.currency }))} />;
  }
  const hasDescendants = children > 0 || spending.some(({ own, spent }) => own !== spent);
  return (
    <>
      <Field name="Spent">
        {amounts('spent')}
        {spending.length > 0 && (
          <small>
            In all{hasDescendants && ', with its descendants'}, less what was reversed or refunded.
            {sharesAccount && ` ${sharedWith(grant)}.`}
          </small>
        )}
      </Field>
      <Field name="Spent itself">{hasDescendants && amounts('own')}</Field>
      <Field name="Pending or held">{spending.some(({ held }) => isSome(held)) && amounts('held')}</Field>
    </>
  );
}
