import type { Budget } from '../../../src/server/views/contract.ts';
import { grouped } from '../lib/format.ts';
import { Instant, Money } from './figures.tsx';

type Props = { budget: Budget & { request?: string | undefined; after?: string | undefined } };

/** Doubles only size the bar. Every figure that is read is the server's own text. */
function Bar({ budget: { amount, currency, spent, held, free, request = '0' } }: Props) {
  const share = (part: string) => (Number(amount) > 0 ? (100 * Number(part)) / Number(amount) : 0);
  const label = `${grouped(spent)} spent, ${grouped(held)} held and ${grouped(free)} free of ${grouped(amount)} ${currency}`;
  return (
    <svg className="bar" viewBox="0 0 100 1" preserveAspectRatio="none" role="img">
      <title>{label}</title>
      <rect className="spent" height="1" width={share(spent)} />
      <rect className="held" height="1" x={share(spent)} width={share(held)} />
      <rect className="asked" height="1" x={share(spent) + share(held)} width={share(request)} />
    </svg>
  );
}

export const periodOf = ({ per, time_zone }: Pick<Budget, 'per' | 'time_zone'>): string =>
  per ? `per ${per}${time_zone ? ` in ${time_zone}` : ''}` : 'in all';

export const ratesOf = ({ rates = {}, currency }: Pick<Budget, 'rates' | 'currency'>): string[] =>
  Object.entries(rates).map(([from, rate]) => `1 ${from} counts as ${rate} ${currency}`);

export const budgetKey = (budget: Budget): string =>
  `${budget.amount} ${budget.currency} ${periodOf(budget)} ${ratesOf(budget)}`;

export const Refills = ({ at }: { at: string | undefined }) =>
  at && (
    <small>
      Refills <Instant time={at} />
    </small>
  );

export function ShortBudget({ budget }: Props) {
  return (
    <div className="budget">
      <p className="spread">
        <span>
          <Money amount={budget.free} currency={budget.currency} /> free
        </span>
        <span className="muted">
          of {grouped(budget.amount)}
          {budget.per && ` / ${budget.per}`}
        </span>
      </p>
      <Bar budget={budget} />
    </div>
  );
}

export function FullBudget({ budget }: Props) {
  const { spent, held, request, after, free } = budget;
  return (
    <div className="budget">
      <p className="spread">
        <span className={after?.startsWith('-') ? 'over' : undefined}>
          <Money amount={after ?? free} currency={budget.currency} /> {after ? 'left after this' : 'free'}
        </span>
        <span className="muted">
          of {grouped(budget.amount)} {periodOf(budget)}
        </span>
      </p>
      <Bar budget={budget} />
      <p className="legend">
        <span className="spent">Spent {grouped(spent)}</span>
        <span className="held">Held {grouped(held)}</span>
        {request && <span className="asked">This request {grouped(request)}</span>}
      </p>
      {budget.rates && <small>{ratesOf(budget).join(', ')}</small>}
      <Refills at={budget.refillsAt} />
    </div>
  );
}
