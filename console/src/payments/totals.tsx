import type { PaymentTotals } from '../../../src/server/views/contract.ts';
import { counted } from '../lib/format.ts';
import { useRead } from '../lib/queries.ts';
import { queryOf } from '../lib/router.tsx';
import { Money } from '../parts/figures.tsx';
import { Notice } from '../parts/layout.tsx';
import { Loaded } from '../parts/loaded.tsx';
import type { Filter } from './filters.tsx';

const FIGURES = { spent: 'Spent, after refunds', held: 'Pending or held', refunded: 'Refunded' } as const;

export function Totals({ filter }: { filter: Filter }) {
  const query = useRead<PaymentTotals>(`/console/api/payments/totals${queryOf(filter)}`, { everyMs: false });
  return (
    <Loaded query={query}>
      {(found) =>
        found ? (
          <Sums {...found} isOfGrant={filter.grant !== undefined} />
        ) : (
          <Notice tone="plain" title="No totals">
            There are too many payments to add up here. Choose a shorter period.
          </Notice>
        )
      }
    </Loaded>
  );
}

function Sums({ totals, erased, undecided, isOfGrant }: NonNullable<PaymentTotals> & { isOfGrant: boolean }) {
  return (
    <>
      {erased > 0 && (
        <Notice tone="warn" title={`The data of ${counted(erased, 'call')} was erased`}>
          The totals lack any money of theirs, though their budgets still count it.
        </Notice>
      )}
      {undecided > 0 && (
        <Notice tone="warn" title={`The start of ${counted(undecided, 'call')} was archived`}>
          Any money of theirs is neither in this list nor in its totals.
        </Notice>
      )}
      {totals.length > 0 && (
        <section className="card" aria-label="Totals">
          {/* Only one grant's rates make one sum of all its currencies. */}
          {totals
            .filter(({ atRates }) => isOfGrant || !atRates)
            .map(({ currency, atRates, payments, ...sums }) => (
              <div key={`${currency} ${atRates}`} className="sums">
                <h2>
                  {atRates ? `In ${currency}, at the grant’s rates` : `Total in ${currency}`}
                  <small>{counted(payments, 'payment')}</small>
                </h2>
                <dl>
                  {Object.entries(FIGURES).map(([figure, name]) => (
                    <div key={figure}>
                      <dt>{name}</dt>
                      <dd>
                        <Money amount={sums[figure as keyof typeof FIGURES]} currency={currency} />
                      </dd>
                    </div>
                  ))}
                </dl>
              </div>
            ))}
        </section>
      )}
    </>
  );
}
