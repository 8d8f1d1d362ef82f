import { useInfiniteQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import type { PaymentPage, PaymentRow } from '../../../src/server/views/contract.ts';
import { Download } from '../evidence/download.tsx';
import { get } from '../lib/api.ts';
import { fullTime, secondOf } from '../lib/format.ts';
import { queryOf, usePlace } from '../lib/router.tsx';
import { useSession } from '../lib/session.ts';
import { Card, Empty, Notice, PageHead, Table } from '../parts/layout.tsx';
import { Loaded, Loading, NextPage, Problem } from '../parts/loaded.tsx';
import { type Filter, Filters, filterIn } from './filters.tsx';
import { Payment, Reverse } from './payment.tsx';
import { Totals } from './totals.tsx';
import { localZone, timeIn } from './words.ts';

const PATH = '/console/api/payments';

/** The list is of one moment, so that it agrees with its totals. It is read again after a change, and on request. */
function usePayments(filter: Filter) {
  const asked = { ...filter, timeZone: filter.timeZone ?? localZone() };
  return useInfiniteQuery({
    queryKey: [PATH, asked],
    queryFn: ({ pageParam }) => get<PaymentPage>(PATH + queryOf({ ...asked, ...pageParam })),
    initialPageParam: {},
    getNextPageParam: ({ older, asOf }) => (older === null ? undefined : { before: `${older}`, asOf: `${asOf}` }),
    gcTime: 0,
  });
}

export function PaymentsPage() {
  const { oversees } = useSession();
  const filter = filterIn(usePlace().params);
  const list = usePayments(filter);
  const [first] = list.data?.pages ?? [];
  const applied = first && { ...filter, since: first.since, until: first.until, timeZone: first.timeZone };
  return (
    <>
      <PageHead
        title="Payments"
        about={oversees ? 'Where the money went, as each payment stands now.' : 'What was paid in your name.'}
      >
        {applied && <Download filter={applied} />}
      </PageHead>
      <div className="stack">
        <Filters key={queryOf(filter)} filter={filter} />
        {first?.archivedUntil && (
          <Notice tone="warn" title={`The records up to ${fullTime(first.archivedUntil)} were archived`}>
            Payments that had ended by then are in the archive, and neither in this list nor in its totals.
          </Notice>
        )}
        <Loaded query={list}>
          {() =>
            first && (
              <>
                <Totals filter={{ ...applied, asOf: `${first.asOf}` }} />
                <Payments list={list} first={first} filter={filter} />
              </>
            )
          }
        </Loaded>
      </div>
    </>
  );
}

function Payments({
  list,
  first,
  filter,
}: {
  list: ReturnType<typeof usePayments>;
  first: PaymentPage;
  filter: Filter;
}) {
  const { data, hasNextPage, isFetching, error, fetchNextPage } = list;
  const { since, until, timeZone, readAt, archivedUntil } = first;
  const rows = data?.pages.flatMap(({ payments }) => payments) ?? [];
  // Its dialog outlasts its row, so that it can say what became of its answer.
  const [reversing, setReversing] = useState<PaymentRow>();
  // The server searches only so far for one answer.
  const isSearching = hasNextPage && !error && data?.pages.at(-1)?.payments.length === 0;
  useEffect(() => {
    if (isSearching && !isFetching) void fetchNextPage();
  }, [isSearching, isFetching, fetchNextPage]);

  const isFiltered = Object.values(filter).some(Boolean);
  const period = [since && `from ${timeIn(timeZone, since)}`, until && `before ${timeIn(timeZone, until)}`];
  return (
    <Card
      title="Newest first"
      aside={
        <span className="muted">
          As of {secondOf(readAt)}{' '}
          <button type="button" className="more" onClick={() => list.refetch()}>
            Refresh
          </button>
        </span>
      }
    >
      {rows.length > 0 && (
        <div className="payments">
          <Table label="Payments" columns={['Date', 'Payment', 'Agent', 'State', 'Amount', 'Actions']}>
            {rows.map((row) => (
              <Payment
                key={`${row.decisionId} ${row.kind} ${row.item} ${row.money?.currency}`}
                row={row}
                timeZone={timeZone}
                onReverse={() => setReversing(row)}
              />
            ))}
          </Table>
        </div>
      )}
      {rows.length === 0 && !hasNextPage && (
        <Empty
          icon="banknote"
          title={archivedUntil ? 'None outside the archive' : isFiltered ? 'No payment matches' : 'No payments yet'}
        >
          {filter.key && <p>Give the whole of one value of the key. A payment that was erased has no key to find.</p>}
          <p>A call that was refused, or still needs approval, is under Activity.</p>
        </Empty>
      )}
      {reversing && <Reverse row={reversing} onClose={() => setReversing(undefined)} />}
      {isSearching && <Loading />}
      <Problem error={error} />
      {!isSearching && <NextPage of={list}>Show older</NextPage>}
      <p className="card-note">
        Dates are in {timeZone}. {(since || until) && `This is the time ${period.filter(Boolean).join(' and ')}.`}
      </p>
    </Card>
  );
}
